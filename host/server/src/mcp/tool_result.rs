//! Converts the outcome of a turn to an MCP tool result.

use base64::{Engine as _, engine::general_purpose::STANDARD};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Serialize;
use warren_host_a2a::{self as a2a, AccumulatedTask, Content, Id, Json, Part, State};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct ToolResult {
    content: Vec<ContentBlock>,
    #[serde(skip_serializing_if = "Option::is_none")]
    structured_content: Option<StructuredContent>,
    is_error: bool,
}

/// Repeats the text, because some clients pass only the structured content to the model.
#[derive(Serialize)]
struct StructuredContent {
    state: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    task_id: Option<Id>,
    context_id: Id,
    text: String,
    data: Vec<Json>,
}

#[derive(PartialEq, Serialize)]
#[serde(tag = "type", rename_all = "snake_case", rename_all_fields = "camelCase")]
enum ContentBlock {
    Text {
        text: String,
    },
    #[serde(rename = "text")]
    Data {
        text: String,
    },
    Image {
        data: String,
        mime_type: String,
    },
    Audio {
        data: String,
        mime_type: String,
    },
    Resource {
        resource: Blob,
    },
    ResourceLink {
        uri: String,
        name: String,
        mime_type: String,
    },
}

#[derive(PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
struct Blob {
    uri: String,
    mime_type: String,
    blob: String,
}

impl From<&Part> for ContentBlock {
    fn from(part: &Part) -> Self {
        let mime_type = part.effective_media_type().to_owned();
        let name = part.filename.as_deref();
        let has_media_type = |range: &str| a2a::accepts_media_type(&[range.into()], part.effective_media_type());
        match &part.content {
            Content::Text(text) => Self::Text { text: text.clone() },
            Content::Data(data) => Self::Data { text: data.as_str().into() },
            Content::Url(url) => Self::ResourceLink { uri: url.clone(), name: name.unwrap_or(url).into(), mime_type },
            Content::Bytes(bytes) if has_media_type("image/*") => {
                Self::Image { data: STANDARD.encode(bytes), mime_type }
            }
            Content::Bytes(bytes) if has_media_type("audio/*") => {
                Self::Audio { data: STANDARD.encode(bytes), mime_type }
            }
            Content::Bytes(bytes) => {
                const ESCAPED_CHARACTERS: &percent_encoding::AsciiSet =
                    &NON_ALPHANUMERIC.remove(b'.').remove(b'-').remove(b'_');
                let uri = format!("attachment:{}", utf8_percent_encode(name.unwrap_or("file"), ESCAPED_CHARACTERS));
                Self::Resource { resource: Blob { uri, mime_type, blob: STANDARD.encode(bytes) } }
            }
        }
    }
}

/// Concatenates adjacent text parts, because streamed text arrives as many parts.
fn build_blocks(parts: &[Part]) -> Vec<ContentBlock> {
    let runs = parts.chunk_by(|previous, next| previous.as_text().is_some() && next.as_text().is_some());
    runs.map(|run| match run {
        [part] => part.into(),
        texts => ContentBlock::Text { text: texts.iter().filter_map(Part::as_text).collect() },
    })
    .collect()
}

impl ToolResult {
    pub fn from_task(AccumulatedTask { task_id, context_id, status, artifacts, .. }: AccumulatedTask) -> Self {
        let mut content: Vec<_> = artifacts.iter().flat_map(|artifact| build_blocks(&artifact.parts)).collect();
        let mut parts: Vec<_> = artifacts.iter().flat_map(|artifact| &artifact.parts).collect();
        let status_parts = status.message.as_ref().map_or(&[][..], |message| &message.parts);
        let status_blocks = build_blocks(status_parts);
        // Deduplicates: many agents repeat their artifact's text in the final status message.
        if !content.ends_with(&status_blocks) {
            content.extend(status_blocks);
            parts.extend(status_parts);
        }
        let state = status.state;
        if let Some(id) = task_id.as_ref().filter(|_| state.is_interrupted()) {
            let text = format!("The agent is waiting for an answer. Call this tool again with task_id \"{id}\".");
            content.push(ContentBlock::Text { text });
        } else if state != State::Completed || content.is_empty() {
            content.push(ContentBlock::Text { text: format!("The task ended as {}.", state.as_label()) });
        }
        let texts = content
            .iter()
            .filter_map(|block| if let ContentBlock::Text { text } = block { Some(&**text) } else { None });
        let data =
            parts.iter().filter_map(|part| if let Content::Data(data) = &part.content { Some(data) } else { None });
        let text = texts.collect::<Vec<_>>().join("\n");
        let data = data.cloned().collect();
        Self {
            content,
            structured_content: Some(StructuredContent { state: state.as_label(), task_id, context_id, text, data }),
            is_error: state.is_terminal() && state != State::Completed,
        }
    }

    /// An error is returned as a tool result, so that the model sees it and can correct its call.
    pub fn from_error(error: &a2a::Error) -> Self {
        Self { content: vec![ContentBlock::Text { text: error.to_string() }], structured_content: None, is_error: true }
    }
}
