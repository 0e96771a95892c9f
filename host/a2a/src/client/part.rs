//! Decodes a part of a remote agent's response, in any dialect.

use super::{
    dialect::Dialect,
    lenient_json::{Fields, parse_string},
};
use crate::{
    json::{Json, JsonObject},
    message::{Content, Part},
    protojson::Base64,
    v03::read::unwrap_data,
};

/// The fields of a part that are not its content.
const ATTRIBUTE_NAMES: [&str; 6] = ["kind", "type", "metadata", "mediaType", "mimeType", "filename"];

/// Returns `None` for a part without content. A part whose content is malformed, or of a type that a later protocol
/// version added, becomes a data part that holds the part's JSON, so no content is dropped silently.
pub(super) fn decode_part(dialect: Dialect, json: &str) -> Option<Part> {
    let Ok(fields) = Fields::parse(json) else {
        return (json != "null").then(|| parse_string(json).map_or_else(|| Part::new(decode_data(json)), Part::text));
    };
    let file = fields.get_object("file").unwrap_or_default();
    let mut metadata = fields.get_metadata();
    let Some(content) = decode_content(dialect, &fields, &file, &mut metadata) else {
        return fields.has_field_except(&ATTRIBUTE_NAMES).then(|| Part::new(decode_data(json)));
    };
    Some(Part {
        content,
        media_type: fields.get_string("mediaType").or_else(|| file.get_string("mimeType")),
        filename: fields.get_string("filename").or_else(|| file.get_string("name")),
        metadata,
    })
}

fn decode_content(
    dialect: Dialect,
    fields: &Fields<'_>,
    file: &Fields<'_>,
    metadata: &mut Option<JsonObject>,
) -> Option<Content> {
    let text = fields.get_json("text").and_then(parse_string).map(Content::Text);
    let raw = fields.get_json("raw").or_else(|| file.get_json("bytes")).or_else(|| file.get_json("fileWithBytes"));
    let bytes = raw.and_then(|json| serde_json::from_str::<Base64<Vec<u8>>>(json).ok());
    let url = fields.get_json("url").or_else(|| file.get_json("uri")).or_else(|| file.get_json("fileWithUri"));
    let data = fields.get_json("data").map(|json| decode_part_data(dialect, fields, json, metadata));
    let contents =
        [text, bytes.map(|bytes| Content::Bytes(bytes.0)), url.and_then(parse_string).map(Content::Url), data];
    // Some serializers write unset fields as empty strings, so an empty field has the lowest precedence.
    let content = contents.into_iter().flatten().min_by_key(|content| match content {
        Content::Text(text) | Content::Url(text) => text.is_empty(),
        Content::Bytes(bytes) => bytes.is_empty(),
        Content::Data(_) => false,
    });
    let is_null_data = || fields.has_null_data() && !fields.has_field_except(&ATTRIBUTE_NAMES);
    content.or_else(|| is_null_data().then(|| decode_data("null")))
}

fn decode_part_data(dialect: Dialect, fields: &Fields<'_>, json: &str, metadata: &mut Option<JsonObject>) -> Content {
    if dialect == Dialect::V1 {
        return decode_data(json);
    }
    // The 0.3 protobuf schema nests the value in a `DataPart` message. Some HTTP+JSON servers send tagged parts instead.
    let is_nested = dialect == Dialect::V03ProtoJson && fields.get_json("kind").is_none();
    let nested_json = is_nested.then(|| fields.get_object("data")?.get_json("data")).flatten();
    let json = nested_json.unwrap_or(json);
    let object = metadata.as_ref().and_then(|_| JsonObject::parse(json.to_owned()).ok());
    object.and_then(|object| unwrap_data(&object, metadata)).map_or_else(|| decode_data(json), Content::Data)
}

/// JSON that exceeds the depth limit is kept as text.
fn decode_data(json: &str) -> Content {
    Json::parse(json.to_owned()).map_or_else(|_| Content::Text(json.to_owned()), Content::Data)
}
