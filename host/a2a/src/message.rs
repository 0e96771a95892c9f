//! Parts, messages and artifacts.

use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error as _, ser::SerializeMap};

use crate::{
    id::{Id, generate_id},
    json::{Json, JsonObject},
    protojson::{Base64, deserialize_enum_number, deserialize_non_empty, deserialize_nullable, deserialize_present},
};

#[derive(Clone, Debug, PartialEq)]
pub enum Content {
    Text(String),
    Bytes(Vec<u8>),
    Url(String),
    Data(Json),
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(try_from = "WirePart")]
pub struct Part {
    pub content: Content,
    pub media_type: Option<String>,
    pub filename: Option<String>,
    pub metadata: Option<JsonObject>,
}

impl Part {
    pub fn new(content: Content) -> Self {
        Self { content, media_type: None, filename: None, metadata: None }
    }

    pub fn text(text: impl Into<String>) -> Self {
        Self::new(Content::Text(text.into()))
    }

    pub fn as_text(&self) -> Option<&str> {
        match &self.content {
            Content::Text(text) => Some(text),
            _ => None,
        }
    }

    /// The declared media type, or the default for the content's type.
    pub fn effective_media_type(&self) -> &str {
        self.media_type.as_deref().unwrap_or(match self.content {
            Content::Text(_) => "text/plain",
            Content::Data(_) => "application/json",
            Content::Bytes(_) | Content::Url(_) => "application/octet-stream",
        })
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", expecting = "a part object")]
struct WirePart {
    text: Option<String>,
    raw: Option<Base64<Vec<u8>>>,
    url: Option<String>,
    #[serde(default, deserialize_with = "deserialize_present")]
    data: Option<Json>,
    #[serde(default, alias = "media_type", deserialize_with = "deserialize_non_empty")]
    media_type: Option<String>,
    #[serde(default, deserialize_with = "deserialize_non_empty")]
    filename: Option<String>,
    metadata: Option<JsonObject>,
}

impl TryFrom<WirePart> for Part {
    type Error = &'static str;

    fn try_from(wire_part: WirePart) -> Result<Self, Self::Error> {
        // Some clients serialize unset fields as null, so ignore `"data": null` if other content is present.
        let has_other_content = wire_part.text.is_some() || wire_part.raw.is_some() || wire_part.url.is_some();
        let data = wire_part.data.filter(|data| !has_other_content || data.as_str() != "null");
        let content = match (wire_part.text, wire_part.raw, wire_part.url, data) {
            (Some(text), None, None, None) => Content::Text(text),
            (None, Some(raw), None, None) => Content::Bytes(raw.0),
            (None, None, Some(url), None) => Content::Url(url),
            (None, None, None, Some(data)) => Content::Data(data),
            _ => return Err("a part needs exactly one of text, raw, url and data"),
        };
        Ok(Self {
            content,
            media_type: wire_part.media_type,
            filename: wire_part.filename,
            metadata: wire_part.metadata,
        })
    }
}

impl Serialize for Part {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        match &self.content {
            Content::Text(text) => map.serialize_entry("text", text),
            Content::Bytes(bytes) => map.serialize_entry("raw", &Base64(bytes.as_slice())),
            Content::Url(url) => map.serialize_entry("url", url),
            Content::Data(data) => map.serialize_entry("data", data),
        }?;
        if let Some(media_type) = &self.media_type {
            map.serialize_entry("mediaType", media_type)?;
        }
        if let Some(filename) = &self.filename {
            map.serialize_entry("filename", filename)?;
        }
        if let Some(metadata) = &self.metadata {
            map.serialize_entry("metadata", metadata)?;
        }
        map.end()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum Role {
    #[serde(rename = "ROLE_USER")]
    User,
    #[serde(rename = "ROLE_AGENT")]
    Agent,
}

impl<'de> Deserialize<'de> for Role {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match deserialize_enum_number(deserializer, &["ROLE_UNSPECIFIED", "ROLE_USER", "ROLE_AGENT"])? {
            1 => Ok(Self::User),
            2 => Ok(Self::Agent),
            _ => Err(D::Error::custom("expected ROLE_USER or ROLE_AGENT")),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", expecting = "a message object")]
pub struct Message {
    #[serde(alias = "message_id")]
    pub message_id: Id,
    #[serde(
        default,
        alias = "context_id",
        deserialize_with = "deserialize_non_empty",
        skip_serializing_if = "Option::is_none"
    )]
    pub context_id: Option<Id>,
    #[serde(
        default,
        alias = "task_id",
        deserialize_with = "deserialize_non_empty",
        skip_serializing_if = "Option::is_none"
    )]
    pub task_id: Option<Id>,
    pub role: Role,
    pub parts: Vec<Part>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub metadata: Option<JsonObject>,
    #[serde(default, deserialize_with = "deserialize_nullable", skip_serializing_if = "Vec::is_empty")]
    pub extensions: Vec<String>,
    #[serde(default, alias = "reference_task_ids", deserialize_with = "deserialize_nullable")]
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub reference_task_ids: Vec<String>,
}

impl Message {
    /// Creates a message with a new id, and no task id or context id.
    pub fn new(role: Role, parts: Vec<Part>) -> Self {
        Self {
            message_id: generate_id(),
            context_id: None,
            task_id: None,
            role,
            parts,
            metadata: None,
            extensions: Vec::new(),
            reference_task_ids: Vec::new(),
        }
    }

    pub fn iter_texts(&self) -> impl Iterator<Item = &str> {
        self.parts.iter().filter_map(Part::as_text)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Artifact {
    #[serde(alias = "artifact_id")]
    pub artifact_id: Id,
    #[serde(default, deserialize_with = "deserialize_non_empty", skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    #[serde(default, deserialize_with = "deserialize_non_empty", skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    #[serde(default, deserialize_with = "deserialize_nullable")]
    pub parts: Vec<Part>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub metadata: Option<JsonObject>,
    #[serde(default, deserialize_with = "deserialize_nullable", skip_serializing_if = "Vec::is_empty")]
    pub extensions: Vec<String>,
}
