//! Decodes and validates query parameters.

use std::{fmt::Display, sync::Arc};

use axum::extract::FromRequestParts;
use http::request::Parts;
use serde_json::Value;
use warren_host_a2a::{self as a2a, Error, ErrorKind, Id, Timestamp};
use warren_host_config::{ConfigDuration, Name};

use crate::{
    admin_api::AdminQuery,
    request::Request,
    router::{HandlerError, HandlerResult},
};

/// Extracts the query. Unless [`AdminQuery::IS_VERBATIM`] is set, values are trimmed and an empty one is ignored. An
/// unknown parameter is an error, because a misspelled filter would otherwise match everything.
pub(super) struct Query<T>(pub T);

impl<T: AdminQuery, S: Sync> FromRequestParts<S> for Query<T> {
    type Rejection = HandlerError;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> HandlerResult<Self> {
        let request = parts.extensions.get::<Arc<Request>>().ok_or(ErrorKind::Internal)?;
        Ok(Self(decode_query(request.parse_query())?))
    }
}

fn decode_query<T: AdminQuery>(pairs: form_urlencoded::Parse<'_>) -> a2a::Result<T> {
    let Ok(Value::Object(mut fields)) = serde_json::to_value(T::default()) else {
        return Err(ErrorKind::Internal.into());
    };
    for (name, value) in pairs {
        let Some(field) = fields.get_mut(&*name) else {
            let names = Vec::from_iter(fields.keys().map(String::as_str)).join(", ");
            let names = if names.is_empty() { "none" } else { &names };
            return Err(Error::invalid_field(name, format_args!("no such parameter; this route accepts {names}")));
        };
        if T::IS_VERBATIM {
            *field = value.into();
            continue;
        }
        if value.contains(char::is_control) {
            return Err(Error::invalid_field(name, "the value contains a control character"));
        }
        *field = Some(value.trim()).filter(|value| !value.is_empty()).into();
    }
    serde_json::from_value(fields.into()).map_err(|_| ErrorKind::Internal.into())
}

/// Applies `parse` to the value of the parameter `name`, if it is set.
pub(super) fn parse_param<T, E: Display>(
    name: &str,
    value: Option<String>,
    parse: impl Fn(&str) -> Result<T, E>,
) -> a2a::Result<Option<T>> {
    value.as_deref().map(parse).transpose().map_err(|message| Error::invalid_field(name, message))
}

/// The tenant need not be in the catalog, because its data outlives its configuration.
pub(super) fn parse_tenant(text: String) -> a2a::Result<Id> {
    let name = Name::try_from(text).map_err(|message| Error::invalid_field("tenant", message))?;
    Ok(name.as_str().into())
}

pub(super) fn parse_limit(value: Option<String>, default_limit: u32, max_limit: u32) -> a2a::Result<u32> {
    let limit = parse_param("limit", value, |text| {
        let limit = text.parse().ok().filter(|limit| (1..=max_limit).contains(limit));
        limit.ok_or_else(|| format!("it must be 1 to {max_limit}, not {text:?}"))
    })?;
    Ok(limit.unwrap_or(default_limit))
}

/// Accepts a timestamp, a date in UTC, or a duration before now.
pub(super) fn parse_since(value: Option<String>) -> a2a::Result<Option<Timestamp>> {
    parse_param("since", value, |text| {
        text.parse::<Timestamp>()
            .or_else(|_| format!("{text}T00:00:00Z").parse())
            .or_else(|_| ConfigDuration::try_from(text.to_owned()).map(|age| Timestamp::now().saturating_sub(age.0)))
            .map_err(|_| format!("{text:?} is not a duration, date or time such as 24h or 2026-01-02T03:04:05Z"))
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::admin_api::TaskQuery;

    fn decode_task_query(query: &str) -> a2a::Result<TaskQuery> {
        decode_query(form_urlencoded::parse(query.as_bytes()))
    }

    #[test]
    fn decodes_the_query_that_a_client_encodes() {
        let query = TaskQuery { caller: Some("a&b=c".into()), page_token: Some("t".into()), ..TaskQuery::default() };
        let decoded = decode_task_query(&query.to_query_string()).unwrap();
        assert_eq!((decoded.caller, decoded.page_token, decoded.tenant), (query.caller, query.page_token, None));
    }

    #[test]
    fn trims_values_and_ignores_empty_ones() {
        let query = decode_task_query("tenant=+acme+&agent=").unwrap();
        assert_eq!((query.tenant.as_deref(), query.agent), (Some("acme"), None));
    }

    #[test]
    fn rejects_unknown_parameters_and_control_characters() {
        for (query, expected_field) in [("tennant=", "tennant"), ("agent=a%00", "agent")] {
            assert_eq!(decode_task_query(query).unwrap_err().field.as_deref(), Some(expected_field));
        }
    }
}
