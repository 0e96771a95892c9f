//! `[models.*]`.

use serde::Deserialize;
use serde_json::{Map, Value};
use url::Url;

use crate::{endpoint::Endpoint, secret::Secret, units::ConfigDuration};

/// The wire protocol of a model's provider.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ModelApi {
    OpenaiChat,
    OpenaiResponses,
    Anthropic,
    Gemini,
}

#[derive(Debug, PartialEq, Deserialize)]
#[serde(try_from = "ModelTable")]
pub struct ModelConfig {
    /// The base URL, including the version segment, and the key in the header of `api`.
    pub endpoint: Endpoint,
    pub api: ModelApi,
    pub model: String,
    /// The timeout for the start of the response, and for each later chunk.
    pub timeout: ConfigDuration,
    pub retries: u8,
    /// Fields added to every chat request. They override the plugin's.
    pub options: Map<String, Value>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ModelTable {
    url: String,
    api: Option<ModelApi>,
    model: String,
    key: Option<Secret>,
    header: Option<String>,
    timeout: Option<ConfigDuration>,
    retries: Option<u8>,
    #[serde(default)]
    options: Map<String, Value>,
}

impl TryFrom<ModelTable> for ModelConfig {
    type Error = String;

    fn try_from(table: ModelTable) -> Result<Self, String> {
        let mut url = Endpoint::new(table.url.trim(), None, None)?.url;
        let path = url.path().trim_end_matches('/').to_owned();
        // Provider documentation often shows the URL of an operation instead of the base URL.
        let operation = split_operation_path(&path);
        let default_api = if is_openai_url(&url) { ModelApi::OpenaiResponses } else { ModelApi::OpenaiChat };
        let api = table.api.or(operation.map(|(_, api)| api)).unwrap_or(default_api);
        url.set_path(&operation.map_or_else(|| api.complete_base_path(&path), |(base_path, _)| base_path.to_owned()));
        let header = table.header.as_deref().or(table.key.as_ref().and(api.get_key_header()));
        Ok(Self {
            endpoint: Endpoint::new(url.as_str(), table.key, header)?,
            api,
            model: table.model,
            // A local model may have to load before its first token.
            timeout: table.timeout.unwrap_or(ConfigDuration::from_secs(120)),
            retries: table.retries.unwrap_or(3),
            options: table.options,
        })
    }
}

impl ModelConfig {
    /// Returns the URL of the chat operation of `api`. Only Gemini's depends on `is_streaming`.
    pub fn get_chat_url(&self, is_streaming: bool) -> Url {
        match self.api {
            ModelApi::OpenaiChat => self.endpoint.join_path("chat/completions"),
            ModelApi::OpenaiResponses => self.endpoint.join_path("responses"),
            ModelApi::Anthropic => self.endpoint.join_path("messages"),
            ModelApi::Gemini => {
                let collection = if self.model.contains('/') { "" } else { "models/" };
                let method = if is_streaming { "streamGenerateContent" } else { "generateContent" };
                let mut url = self.endpoint.join_path(&format!("{collection}{}:{method}", self.model));
                if is_streaming && !url.query_pairs().any(|(name, _)| name == "alt") {
                    url.query_pairs_mut().append_pair("alt", "sse");
                }
                url
            }
        }
    }
}

impl ModelApi {
    /// Returns the header whose whole value is the key, or `None` if the API takes a bearer token.
    fn get_key_header(self) -> Option<&'static str> {
        match self {
            Self::OpenaiChat | Self::OpenaiResponses => None,
            Self::Anthropic => Some("x-api-key"),
            Self::Gemini => Some("x-goog-api-key"),
        }
    }

    /// Appends the version segment, which the base URLs of Anthropic's and Google's libraries omit.
    fn complete_base_path(self, path: &str) -> String {
        let version = path.rsplit('/').next().and_then(|segment| segment.strip_prefix('v'));
        let has_version = version.is_some_and(|version| version.starts_with(|first: char| first.is_ascii_digit()));
        match self {
            Self::Anthropic if !has_version => format!("{path}/v1"),
            // A Vertex AI base path has its version first, and ends in `/publishers/google`.
            Self::Gemini if !has_version && !path.contains("/publishers/") => format!("{path}/v1beta"),
            _ => path.to_owned(),
        }
    }
}

/// If `path` names an operation, returns its base path and the API that the operation belongs to.
fn split_operation_path(path: &str) -> Option<(&str, ModelApi)> {
    if path.ends_with(":generateContent") || path.ends_with(":streamGenerateContent") {
        return path.rsplit_once("/models/").map(|(base_path, _)| (base_path, ModelApi::Gemini));
    }
    let operations = [
        ("/chat/completions", ModelApi::OpenaiChat),
        ("/embeddings", ModelApi::OpenaiChat),
        ("/responses", ModelApi::OpenaiResponses),
        ("/messages", ModelApi::Anthropic),
    ];
    operations.into_iter().find_map(|(suffix, api)| Some((path.strip_suffix(suffix)?, api)))
}

/// Includes the data residency hosts, such as `eu.api.openai.com`.
fn is_openai_url(url: &Url) -> bool {
    url.host_str().is_some_and(|host| host == "api.openai.com" || host.ends_with(".api.openai.com"))
}
