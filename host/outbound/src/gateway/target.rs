//! Decides whether a guest's HTTP request is a model call, and which granted models could serve it. Does no I/O.

use std::sync::Arc;

use http::{Method, request::Parts};
use url::Url;
use warren_host_config::{AgentConfig, Config, ModelApi, ModelConfig};

use super::operation::Operation;
use crate::{
    egress::{origin::Origin, policy::EgressPolicy},
    error::{Code, Result},
    guest_http::should_send_secret,
};

/// The value of `OPENAI_API_KEY` and similar variables in a guest.
pub const API_KEY_PLACEHOLDER: &str = "warren-placeholder";

/// A library's default host, which stands for any granted model with one of these APIs. So a client that is created
/// with no arguments works, and a plugin's snapshot does not depend on the operator's URL.
struct DefaultHost {
    host: &'static str,
    apis: &'static [ModelApi],
    api_description: &'static str,
}

const DEFAULT_HOSTS: [DefaultHost; 3] = [
    DefaultHost {
        host: "api.openai.com",
        apis: &[ModelApi::OpenaiChat, ModelApi::OpenaiResponses],
        api_description: "\"openai-chat\" or \"openai-responses\"",
    },
    DefaultHost { host: "api.anthropic.com", apis: &[ModelApi::Anthropic], api_description: "\"anthropic\"" },
    DefaultHost { host: "generativelanguage.googleapis.com", apis: &[ModelApi::Gemini], api_description: "\"gemini\"" },
];

/// The operation that a request addresses, and the granted models that serve it.
pub struct ModelTarget {
    operation: Operation,
    path_model_name: Option<String>,
    /// Table names and models, in order of preference. Not empty.
    candidates: Vec<(String, Arc<ModelConfig>)>,
}

impl ModelTarget {
    /// Returns `None` for a request that is governed by `allow_hosts`. `format_grant_hint` receives a missing
    /// configuration line.
    pub fn resolve(
        config: &Config,
        grants: &AgentConfig,
        head: &Parts,
        format_grant_hint: impl Fn(&str) -> String,
    ) -> Result<Option<Self>> {
        let Ok(origin) = Origin::from_uri(&head.uri) else { return Ok(None) };
        let is_allowed_host = EgressPolicy::AllowList(&grants.allow_hosts).check_origin(&origin).is_ok();
        let has_own_secret = || grants.secrets.values().any(|secret| should_send_secret(grants, secret, &origin));
        if is_allowed_host && (grants.models.is_empty() || has_own_secret()) {
            return Ok(None);
        }
        // `Url` removes dot segments, as the server would.
        let Ok(url) = Url::parse(&head.uri.to_string()) else { return Ok(None) };
        let iter_granted = || grants.models.iter().filter_map(|name| config.models.get_key_value(name));
        let parse_operation = |path| Operation::parse_path(path).filter(|_| head.method == Method::POST);

        let relative_paths: Vec<_> =
            iter_granted().filter_map(|entry| Some((entry, strip_base_url(entry.1, &origin, url.path())?))).collect();
        let mut matches: Vec<_> =
            relative_paths.iter().filter_map(|(entry, path)| Some((*entry, parse_operation(*path)?))).collect();

        // An agent that may reach the provider itself and brings its own key is not redirected.
        let default_host = DEFAULT_HOSTS.iter().find(|default| {
            origin.tls
                && origin.port == 443
                && origin.host == default.host
                && (!is_allowed_host || has_placeholder(head))
        });
        let default_operation = default_host.zip(parse_operation(url.path()));
        if let Some((default_host, operation)) = default_operation {
            let compatible_models = iter_granted().filter(|(_, model)| default_host.apis.contains(&model.api));
            matches.extend(compatible_models.map(|entry| (entry, operation)));
        }

        if let Some(&(_, (operation, path_model_name))) = matches.first() {
            let candidates = matches.iter().map(|((name, model), _)| (name.to_string(), Arc::clone(model))).collect();
            return Ok(Some(Self { operation, path_model_name: path_model_name.map(Into::into), candidates }));
        }
        if let Some(((name, _), _)) = relative_paths.first() {
            return Err(Code::Denied.with_message(format_args!(
                "{} {:.200} is not an inference endpoint; the grant of the model {name:?} covers only POST requests \
                 for chat, responses, messages, content generation and embeddings",
                head.method,
                url.path()
            )));
        }
        match default_operation {
            Some((default_host, _)) if !is_allowed_host => Err(Code::Denied.with_message(format_args!(
                "a request to {origin} needs a granted model whose `api` is {}; {}",
                default_host.api_description,
                format_grant_hint("models = [\"NAME\"]")
            ))),
            _ => Ok(None),
        }
    }

    pub(super) fn operation(&self) -> Operation {
        self.operation
    }

    /// Returns the candidate whose table name or `model` the request names, or else the first.
    pub(super) fn select_model(&self, body_model_name: Option<&str>) -> &(String, Arc<ModelConfig>) {
        let requested_name = self.path_model_name.as_deref().or(body_model_name);
        let find_by_table = || self.candidates.iter().find(|(name, _)| Some(name.as_str()) == requested_name);
        let find_by_model = || self.candidates.iter().find(|(_, model)| Some(model.model.as_str()) == requested_name);
        find_by_table().or_else(find_by_model).unwrap_or(&self.candidates[0])
    }
}

/// Returns the rest of `path` if the request is under the URL of `model`.
fn strip_base_url<'a>(model: &ModelConfig, origin: &Origin, path: &'a str) -> Option<&'a str> {
    let base_url = &model.endpoint.url;
    let base_origin = Origin::from_uri(&base_url.as_str().parse().ok()?).ok()?;
    let relative_path = path.strip_prefix(base_url.path().trim_end_matches('/'))?;
    (base_origin == *origin && (relative_path.is_empty() || relative_path.starts_with('/'))).then_some(relative_path)
}

fn has_placeholder(head: &Parts) -> bool {
    head.headers.values().any(|value| value.as_bytes().ends_with(API_KEY_PLACEHOLDER.as_bytes()))
}

#[cfg(test)]
mod tests {
    use warren_host_config::Config;

    use crate::gateway::target::{API_KEY_PLACEHOLDER, ModelTarget};

    /// Not a scenario, since a host with these grants could connect to the provider.
    #[test]
    fn allowed_default_host_is_redirected_only_without_a_key_of_the_agent() {
        let config_text = "models.local = { url = 'http://127.0.0.1:1/v1', model = 'm' }\n\
            tenants.default.agents.a = { models = ['local'], allow_hosts = ['https://api.openai.com'] }";
        let config = Config::parse(config_text, "warren.toml".as_ref()).unwrap();
        for (key, is_model_call) in [(API_KEY_PLACEHOLDER, true), ("key-of-the-agent", false)] {
            let request = http::Request::post("https://api.openai.com/v1/responses");
            let (head, ()) = request.header("authorization", format!("Bearer {key}")).body(()).unwrap().into_parts();
            let target = ModelTarget::resolve(&config, &config.tenants["default"].agents["a"], &head, str::to_owned);
            assert_eq!(target.unwrap().is_some(), is_model_call, "{key}");
        }
    }
}
