//! The inference endpoints of each API.

use url::Url;
use warren_host_config::{ModelApi, ModelConfig};

/// Libraries disagree on whether a base URL includes the version segment.
const VERSION_PREFIXES: [&str; 3] = ["v1/", "v1beta/", "v1alpha/"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    ChatCompletions,
    Responses,
    Embeddings,
    Messages,
    GenerateContent,
    StreamGenerateContent,
    EmbedContent,
    BatchEmbedContents,
}

impl Operation {
    const ALL: [Self; 8] = [
        Self::ChatCompletions,
        Self::Responses,
        Self::Embeddings,
        Self::Messages,
        Self::GenerateContent,
        Self::StreamGenerateContent,
        Self::EmbedContent,
        Self::BatchEmbedContents,
    ];

    /// Parses a path that is relative to a base URL. Also returns the model's name, which Gemini has in the path.
    pub fn parse_path(path: &str) -> Option<(Self, Option<&str>)> {
        let path = path.trim_matches('/');
        let path = VERSION_PREFIXES.iter().find_map(|prefix| path.strip_prefix(prefix)).unwrap_or(path);
        let (model_name, suffix) = match path.strip_prefix("models/").and_then(|rest| rest.rsplit_once(':')) {
            Some((model_name, method)) => (Some(model_name), method),
            None => (None, path),
        };
        let is_match = |operation: &Self| {
            operation.get_suffix() == suffix && (operation.get_api() == ModelApi::Gemini) == model_name.is_some()
        };
        Some((Self::ALL.into_iter().find(is_match)?, model_name))
    }

    /// Returns the path or, for Gemini, the method that follows the model's name.
    fn get_suffix(self) -> &'static str {
        match self {
            Self::ChatCompletions => "chat/completions",
            Self::Responses => "responses",
            Self::Embeddings => "embeddings",
            Self::Messages => "messages",
            Self::GenerateContent => "generateContent",
            Self::StreamGenerateContent => "streamGenerateContent",
            Self::EmbedContent => "embedContent",
            Self::BatchEmbedContents => "batchEmbedContents",
        }
    }

    pub fn get_api(self) -> ModelApi {
        match self {
            Self::ChatCompletions | Self::Embeddings => ModelApi::OpenaiChat,
            Self::Responses => ModelApi::OpenaiResponses,
            Self::Messages => ModelApi::Anthropic,
            Self::GenerateContent | Self::StreamGenerateContent | Self::EmbedContent | Self::BatchEmbedContents => {
                ModelApi::Gemini
            }
        }
    }

    pub fn is_embedding(self) -> bool {
        matches!(self, Self::Embeddings | Self::EmbedContent | Self::BatchEmbedContents)
    }

    pub fn build_url(self, model: &ModelConfig) -> Url {
        match self.get_api() {
            ModelApi::Gemini => {
                model.endpoint.join_path(&format!("{}:{}", format_gemini_model_name(model), self.get_suffix()))
            }
            _ => model.endpoint.join_path(self.get_suffix()),
        }
    }
}

/// Returns the resource name, such as `models/gemini-flash`.
pub fn format_gemini_model_name(model: &ModelConfig) -> String {
    if model.model.contains('/') { model.model.clone() } else { format!("models/{}", model.model) }
}
