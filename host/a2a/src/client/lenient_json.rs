//! Reads JSON one level at a time, so that a malformed value affects only the code that accesses it.

use std::fmt;

use bytes::Bytes;
use serde::{
    Deserializer as _,
    de::{IgnoredAny, MapAccess, SeqAccess, Visitor},
};
use serde_json::value::RawValue;

use crate::json::JsonObject;

/// No A2A object has a tenth as many fields. Further members are skipped, which bounds memory.
const MAX_MEMBERS: usize = 256;

/// The non-null members of an object, as JSON text.
#[derive(Default)]
pub(super) struct Fields<'a> {
    members: Vec<(Bytes, &'a str)>,
    /// Null is a valid value of a part's `data`, and means "absent" in every other field.
    has_null_data: bool,
}

impl<'a> Fields<'a> {
    /// Fails if `json` is not an object.
    pub fn parse(json: &'a str) -> serde_json::Result<Self> {
        serde_json::Deserializer::from_str(json).deserialize_map(FieldsVisitor)
    }

    /// Returns the JSON text of the field whose camelCase name is `name`. ProtoJSON also allows snake_case.
    pub fn get_json(&self, name: &str) -> Option<&'a str> {
        self.members.iter().rfind(|(key, _)| is_field_name(key, name)).map(|(_, json)| *json)
    }

    pub fn get_object(&self, name: &str) -> Option<Self> {
        Self::parse(self.get_json(name)?).ok()
    }

    /// Returns `None` for an empty string, which protobuf does not distinguish from an absent one.
    pub fn get_string(&self, name: &str) -> Option<String> {
        parse_string(self.get_json(name)?).filter(|text| !text.is_empty())
    }

    /// Like [`Self::get_string`], but also accepts an integer, as its digits.
    pub fn get_scalar<T: From<String>>(&self, name: &str) -> Option<T> {
        let digits = || self.get_json(name).filter(|json| json.bytes().all(|byte| byte.is_ascii_digit()));
        self.get_string(name).or_else(|| digits().map(str::to_owned)).map(Into::into)
    }

    pub fn is_true(&self, name: &str) -> bool {
        matches!(self.get_json(name), Some("true" | "\"true\"" | "1"))
    }

    pub fn get_metadata(&self) -> Option<JsonObject> {
        JsonObject::parse(self.get_json("metadata")?.to_owned()).ok()
    }

    pub fn has_null_data(&self) -> bool {
        self.has_null_data
    }

    pub fn has_field_except(&self, names: &[&str]) -> bool {
        self.members.iter().any(|(key, _)| !names.iter().any(|name| is_field_name(key, name)))
    }
}

fn is_field_name(key: &[u8], name: &str) -> bool {
    let key_letters = key.iter().filter(|byte| **byte != b'_').map(u8::to_ascii_lowercase);
    key_letters.eq(name.bytes().map(|byte| byte.to_ascii_lowercase()))
}

struct FieldsVisitor;

impl<'a> Visitor<'a> for FieldsVisitor {
    type Value = Fields<'a>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a JSON object")
    }

    fn visit_map<A: MapAccess<'a>>(self, mut map: A) -> Result<Fields<'a>, A::Error> {
        let mut fields = Fields::default();
        while let Some((key, value)) = map.next_entry::<Bytes, &RawValue>()? {
            if value.get() == "null" {
                fields.has_null_data |= key == "data";
            } else if fields.members.len() < MAX_MEMBERS {
                fields.members.push((key, value.get()));
            }
        }
        Ok(fields)
    }
}

/// Returns `None` if `json` is not a string. An unpaired surrogate becomes replacement characters.
pub(super) fn parse_string(json: &str) -> Option<String> {
    let bytes: Bytes = json.starts_with('"').then(|| serde_json::from_str(json).ok())??;
    Some(String::from_utf8_lossy_owned(bytes.into()))
}

/// Returns the JSON text of the first `max_count` items of an array. Any other value is a list of one item.
pub(super) fn split_items(json: &str, max_count: usize) -> Vec<&str> {
    struct ItemsVisitor(usize);

    impl<'a> Visitor<'a> for ItemsVisitor {
        type Value = Vec<&'a str>;

        fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
            f.write_str("a JSON array")
        }

        fn visit_seq<A: SeqAccess<'a>>(self, mut sequence: A) -> Result<Self::Value, A::Error> {
            let mut items = Vec::new();
            while items.len() < self.0 {
                let Some(item) = sequence.next_element::<&RawValue>()? else { return Ok(items) };
                items.push(item.get());
            }
            while sequence.next_element::<IgnoredAny>()?.is_some() {}
            Ok(items)
        }
    }

    serde_json::Deserializer::from_str(json).deserialize_seq(ItemsVisitor(max_count)).unwrap_or_else(|_| vec![json])
}
