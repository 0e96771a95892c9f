//! The query parameters of each route. Values stay text, which the server parses and validates.

use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::Value;

/// A struct of optional text fields that is sent as a URL query.
pub trait AdminQuery: Default + Serialize + DeserializeOwned {
    /// Whether values are matched exactly as sent. In a deletion, ignoring an empty filter would widen it.
    const IS_VERBATIM: bool = false;

    /// Encodes the fields that are set, without a leading `?`.
    fn to_query_string(&self) -> String {
        let Ok(Value::Object(fields)) = serde_json::to_value(self) else { return String::new() };
        let pairs = fields.iter().filter_map(|(name, value)| Some((name, value.as_str()?)));
        form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish()
    }
}

/// The query of a route that has no parameters.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct EmptyQuery {}

/// `GET /admin/tenants`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct TenantQuery {
    pub tenant: Option<String>,
}

/// `POST /admin/tenants/T/plugins/NAME/rollback`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct RollbackQuery {
    /// A digest prefix.
    pub version: Option<String>,
}

/// `GET /admin/tasks`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct TaskQuery {
    pub tenant: Option<String>,
    pub agent: Option<String>,
    pub caller: Option<String>,
    pub context: Option<String>,
    pub state: Option<String>,
    pub since: Option<String>,
    pub limit: Option<String>,
    pub page_token: Option<String>,
}

/// `GET /admin/tasks/ID/timeline`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct TimelineQuery {
    /// The `next` of the previous page.
    pub after: Option<String>,
}

/// `GET /admin/logs`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct LogQuery {
    pub tenant: Option<String>,
    pub agent: Option<String>,
    pub task: Option<String>,
    pub level: Option<String>,
    pub limit: Option<String>,
    /// The `cursor` of the previous page.
    pub after: Option<String>,
}

/// `GET /admin/usage`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct UsageQuery {
    pub tenant: Option<String>,
    pub since: Option<String>,
    pub step: Option<String>,
}

/// `GET` and `DELETE /admin/tenants/T/state`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct StateQuery {
    pub agent: Option<String>,
    /// Empty for the anonymous caller.
    pub caller: Option<String>,
    /// Empty for state that all of an agent's tasks share.
    pub context: Option<String>,
    pub key: Option<String>,
    pub prefix: Option<String>,
    pub limit: Option<String>,
    pub page_token: Option<String>,
}

/// `DELETE /admin/tenants/T/data`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ErasureQuery {
    /// Empty for the anonymous caller, and unset for the whole tenant.
    pub caller: Option<String>,
}

impl AdminQuery for StateQuery {
    const IS_VERBATIM: bool = true;
}

impl AdminQuery for ErasureQuery {
    const IS_VERBATIM: bool = true;
}

impl AdminQuery for EmptyQuery {}
impl AdminQuery for TenantQuery {}
impl AdminQuery for RollbackQuery {}
impl AdminQuery for TaskQuery {}
impl AdminQuery for TimelineQuery {}
impl AdminQuery for LogQuery {}
impl AdminQuery for UsageQuery {}
