//! Reads and writes one level of a JSON document at a time.
//!
//! A `Value` tree would reorder the properties of a schema, which models generate in order. It would also take up to
//! 16 times the size of a guest's text.

use std::fmt;

use serde::{
    Deserializer as _,
    de::{Error as _, MapAccess, SeqAccess, Visitor},
};
use serde_json::{Value, value::RawValue};

use crate::error::{Code, Error, Result};

/// Above the number of fields in any object that an API defines.
const MAX_MEMBERS: usize = 128;

/// An object under construction: its member names, with their values as JSON text.
#[derive(Default)]
pub struct RawObject(Vec<(String, String)>);

impl RawObject {
    pub fn parse(text: &str) -> Result<Self> {
        Ok(Self(parse_members(text)?.into_iter().map(|(name, value)| (name, value.to_owned())).collect()))
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.iter().find(|(key, _)| key == name).map(|(_, value)| value.as_str())
    }

    pub fn insert(&mut self, name: &str, value: String) {
        self.remove(name);
        self.0.push((name.to_owned(), value));
    }

    pub fn remove(&mut self, name: &str) {
        self.0.retain(|(key, _)| key != name);
    }

    pub fn count_bytes(&self) -> usize {
        self.0.iter().map(|(name, value)| name.len() + value.len()).sum()
    }

    pub fn encode(&self) -> String {
        let mut text = String::from("{");
        for (index, (name, value)) in self.0.iter().enumerate() {
            text.extend([if index > 0 { "," } else { "" }, &encode_string(name), ":", value]);
        }
        text + "}"
    }
}

pub fn encode_string(text: &str) -> String {
    Value::from(text).to_string()
}

/// Returns the members of the object `text` in order, including duplicates.
pub fn parse_members(text: &str) -> Result<Vec<(String, &str)>> {
    struct MemberVisitor;

    impl<'de> Visitor<'de> for MemberVisitor {
        type Value = Vec<(String, &'de str)>;

        fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
            formatter.write_str("an object")
        }

        fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
            let mut members = Vec::new();
            while let Some((name, value)) = map.next_entry::<String, &RawValue>()? {
                if members.len() == MAX_MEMBERS {
                    return Err(A::Error::custom(format_args!("an object has over {MAX_MEMBERS} members")));
                }
                members.push((name, value.get()));
            }
            Ok(members)
        }
    }

    let mut deserializer = serde_json::Deserializer::from_str(text);
    let members = deserializer.deserialize_map(MemberVisitor).map_err(build_syntax_error)?;
    deserializer.end().map_err(build_syntax_error)?;
    Ok(members)
}

/// Calls `callback` with each element of the array `text`, until it fails.
pub fn visit_elements(text: &str, callback: &mut dyn FnMut(&str) -> Result<()>) -> Result<()> {
    struct ElementVisitor<'a>(&'a mut dyn FnMut(&str) -> Result<()>);

    impl<'de> Visitor<'de> for ElementVisitor<'_> {
        type Value = Result<()>;

        fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
            formatter.write_str("an array")
        }

        fn visit_seq<A: SeqAccess<'de>>(self, mut elements: A) -> Result<Self::Value, A::Error> {
            let mut result = Ok(());
            // The deserializer requires every element to be consumed.
            while let Some(element) = elements.next_element::<&RawValue>()? {
                result = result.and_then(|()| (self.0)(element.get()));
            }
            Ok(result)
        }
    }

    serde_json::Deserializer::from_str(text).deserialize_seq(ElementVisitor(callback)).map_err(build_syntax_error)?
}

pub fn build_syntax_error(error: impl fmt::Display) -> Error {
    Code::Invalid.with_message(format_args!("the body of a model call is not valid JSON: {:.200}", error.to_string()))
}

/// Whether the valid JSON `text` has an object at any depth.
pub fn contains_object(text: &str) -> bool {
    let mut is_in_string = false;
    let mut is_escaped = false;
    text.bytes().any(|byte| {
        is_in_string ^= byte == b'"' && !is_escaped;
        is_escaped = byte == b'\\' && !is_escaped;
        byte == b'{' && !is_in_string
    })
}
