//! A tool's input schema, and the conversion of its arguments to an A2A message.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Value, json};
use warren_host_a2a::{
    self as a2a, Content, Error, ErrorKind, Json, JsonObject, Message, Part, Role, SendMessageRequest,
};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Arguments {
    message: Option<String>,
    data: Option<Json>,
    /// Each file has the format of an A2A part.
    files: Option<Vec<Part>>,
    metadata: Option<BTreeMap<String, Json>>,
    task_id: Option<String>,
    context_id: Option<String>,
}

/// Includes only the content types that the skill accepts.
pub(super) fn build_input_schema(input_modes: &[String]) -> Value {
    let string_schema = |description: &str| json!({ "type": "string", "description": description });
    let object_schema = |description: &str| json!({ "type": "object", "description": description });
    let accepts = |media_type: &str| a2a::accepts_media_type(input_modes, media_type);
    let mut properties = json!({
        "task_id": string_schema("Only to answer a question that this tool asked: the task_id that came with it"),
        "context_id": string_schema("To continue a conversation: the context_id of an earlier result"),
        "metadata": object_schema("Request metadata, if the skill's description asks for any"),
    });
    if accepts("text/plain") {
        properties["message"] = string_schema("The request, with all the facts that it needs");
    }
    if accepts("application/json") {
        properties["data"] = object_schema("Structured input");
    }
    if input_modes.iter().any(|mode| !["text/plain", "application/json"].contains(&mode.as_str())) {
        let file = json!({
            "raw": string_schema("The content, in base64"),
            "url": string_schema("The file's address, in place of raw"),
            "mediaType": string_schema(&format!("One of: {}", input_modes.join(", "))),
            "filename": string_schema("The file's name"),
        });
        let items = json!({ "type": "object", "properties": file, "required": ["mediaType"] });
        properties["files"] = json!({ "type": "array", "items": items });
    }
    json!({ "type": "object", "properties": properties, "additionalProperties": false })
}

pub(super) fn build_send_request(arguments: Option<JsonObject>, skill: &str) -> a2a::Result<SendMessageRequest> {
    let Arguments { message, data, files, metadata, task_id, context_id } =
        a2a::decode_request(arguments.as_ref().map_or("{}", JsonObject::as_str))?;
    // Models often send every field, with empty values for the unused ones.
    let non_blank = |text: Option<String>| text.filter(|text| !text.trim().is_empty());
    let mut parts: Vec<_> = non_blank(message).map(Part::text).into_iter().collect();
    let data = data.filter(|data| parts.is_empty() || data.as_str() != "{}");
    parts.extend(data.map(|data| Part::new(Content::Data(data))).into_iter().chain(files.into_iter().flatten()));
    if parts.is_empty() {
        return Err(ErrorKind::InvalidParams.with_message("give `message`, `data` or `files`"));
    }
    let parse_id = |text| non_blank(text).map(|text| text.trim().into());
    let message =
        Message { task_id: parse_id(task_id), context_id: parse_id(context_id), ..Message::new(Role::User, parts) };

    let invalid_metadata = |error| Error::invalid_field("metadata", error);
    let mut metadata = metadata.unwrap_or_default();
    metadata.insert("skill".into(), Json::encode(&skill).map_err(invalid_metadata)?);
    let metadata = Some(JsonObject::encode(&metadata).map_err(invalid_metadata)?);
    Ok(SendMessageRequest { message, configuration: Default::default(), metadata })
}
