//! User-supplied JSON, validated once and then carried as text through the server, the guest and the store.

use std::collections::BTreeMap;

use bytes::Bytes;
use serde::{Deserialize, Deserializer, Serialize, de::Error as _};
use serde_json::value::RawValue;

/// Above the depth of realistic documents, and below the recursion limit of every downstream parser.
pub const MAX_DEPTH: usize = 100;

#[derive(Debug, thiserror::Error)]
pub enum JsonError {
    #[error("not valid JSON: {0}")]
    Syntax(#[from] serde_json::Error),
    #[error("JSON is nested deeper than the limit of {MAX_DEPTH} levels")]
    TooDeep,
    #[error("expected a JSON object")]
    NotAnObject,
}

/// One line of valid JSON, no deeper than [`MAX_DEPTH`].
#[derive(Clone, Debug, Serialize)]
#[serde(transparent)]
pub struct Json(Box<RawValue>);

impl Json {
    pub fn parse(text: String) -> Result<Self, JsonError> {
        Self::from_raw_value(RawValue::from_string(text)?)
    }

    pub fn encode(value: &impl Serialize) -> Result<Self, JsonError> {
        Self::from_raw_value(serde_json::value::to_raw_value(value)?)
    }

    pub fn as_str(&self) -> &str {
        self.0.get()
    }

    pub fn is_object(&self) -> bool {
        self.as_str().starts_with('{')
    }

    fn from_raw_value(raw_value: Box<RawValue>) -> Result<Self, JsonError> {
        let text = raw_value.get();
        if is_too_deep(text.as_bytes()) {
            return Err(JsonError::TooDeep);
        }
        // The data of a server-sent event must be one line. In valid JSON, a raw line break is always whitespace.
        if memchr::memchr2(b'\n', b'\r', text.as_bytes()).is_some() {
            return Ok(Self(RawValue::from_string(text.replace(['\n', '\r'], ""))?));
        }
        Ok(Self(raw_value))
    }
}

fn is_too_deep(json: &[u8]) -> bool {
    if memchr::memchr2_iter(b'[', b'{', json).nth(MAX_DEPTH).is_none() {
        return false;
    }
    // The loop is branchless, because documents with many short strings cause branch mispredictions.
    const DEPTH_DELTA: [i8; 256] = {
        let mut deltas = [0; 256];
        deltas[b'[' as usize] = 1;
        deltas[b'{' as usize] = 1;
        deltas[b']' as usize] = -1;
        deltas[b'}' as usize] = -1;
        deltas
    };
    let mut depth = 0;
    let mut max_depth = 0;
    let mut in_string = false;
    let mut is_escaped = false;
    for &byte in json {
        in_string ^= (byte == b'"') & !is_escaped;
        is_escaped = (byte == b'\\') & !is_escaped;
        depth += isize::from(DEPTH_DELTA[usize::from(byte)]) * isize::from(!in_string);
        max_depth = max_depth.max(depth);
    }
    max_depth > MAX_DEPTH as isize
}

impl PartialEq for Json {
    fn eq(&self, other: &Self) -> bool {
        self.as_str() == other.as_str()
    }
}

impl From<Json> for String {
    fn from(json: Json) -> Self {
        Box::<str>::from(json.0).into()
    }
}

impl<'de> Deserialize<'de> for Json {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::from_raw_value(Deserialize::deserialize(deserializer)?).map_err(D::Error::custom)
    }
}

/// [`Json`] that is an object: the type of every `metadata` field.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Json")]
pub struct JsonObject(Json);

/// An object's members, with their values as JSON text.
pub type Members<'a> = BTreeMap<String, &'a RawValue>;

impl JsonObject {
    pub fn parse(text: String) -> Result<Self, JsonError> {
        Json::parse(text)?.try_into()
    }

    pub fn encode(value: &impl Serialize) -> Result<Self, JsonError> {
        Json::encode(value)?.try_into()
    }

    pub fn as_str(&self) -> &str {
        self.0.as_str()
    }

    /// Returns the value of `key` as JSON text.
    pub fn get_member(&self, key: &str) -> Option<&str> {
        self.parse_members().remove(key).map(RawValue::get)
    }

    pub fn parse_members(&self) -> Members<'_> {
        // Keys are parsed as bytes, because an unpaired surrogate is valid JSON but not a valid `String`.
        let members: BTreeMap<Bytes, &RawValue> = serde_json::from_str(self.as_str()).unwrap_or_default();
        members.into_iter().map(|(key, value)| (String::from_utf8_lossy(&key).into(), value)).collect()
    }
}

impl TryFrom<Json> for JsonObject {
    type Error = JsonError;

    fn try_from(json: Json) -> Result<Self, JsonError> {
        if json.is_object() { Ok(Self(json)) } else { Err(JsonError::NotAnObject) }
    }
}

impl From<JsonObject> for String {
    fn from(object: JsonObject) -> Self {
        object.0.into()
    }
}

impl From<JsonObject> for Json {
    fn from(object: JsonObject) -> Self {
        object.0
    }
}
