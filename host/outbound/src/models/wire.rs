//! A JSON tree for request bodies that can embed JSON text verbatim.
//!
//! [`Value`] sorts members and rounds large numbers. Schemas and tool arguments must keep both, because models generate
//! properties in schema order.

use std::collections::BTreeMap;

use serde::{Serialize, Serializer};
use serde_json::{Map, Value, value::RawValue};
use warren_host_a2a::Json;

#[derive(Serialize)]
#[serde(untagged)]
pub(super) enum Wire {
    Value(Value),
    Json(Json),
    Raw(Box<RawValue>),
    Array(Vec<Wire>),
    Object(BTreeMap<String, Wire>),
    #[serde(serialize_with = "serialize_members")]
    OrderedObject(Vec<(String, Wire)>),
}

fn serialize_members<S: Serializer>(members: &[(String, Wire)], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_map(members.iter().map(|(name, value)| (name, value)))
}

/// Builds a [`Wire::Object`] from `"name": value` pairs.
macro_rules! object {
    ($($name:literal: $value:expr),* $(,)?) => {
        Wire::Object([$(($name.to_owned(), Wire::from($value))),*].into())
    };
}
pub(super) use object;

impl Wire {
    /// Sets the member at `path`. Missing parents are created, and a parent that is not an object is replaced.
    pub fn set_member(&mut self, path: &[&str], value: impl Into<Self>) {
        let Some((name, remaining_path)) = path.split_first() else { return *self = value.into() };
        let mut members = match std::mem::replace(self, Self::Value(Value::Null)) {
            Self::Object(members) => members,
            Self::Value(Value::Object(members)) => convert_members(members),
            _ => BTreeMap::new(),
        };
        members.entry((*name).into()).or_insert(Self::Value(Value::Null)).set_member(remaining_path, value);
        *self = Self::Object(members);
    }

    pub fn with_member(mut self, path: &[&str], value: impl Into<Self>) -> Self {
        self.set_member(path, value);
        self
    }
}

fn convert_members(members: Map<String, Value>) -> BTreeMap<String, Wire> {
    members.into_iter().map(|(name, value)| (name, Wire::Value(value))).collect()
}

macro_rules! convert_through_value {
    ($($source:ty),*) => {$(
        impl From<$source> for Wire {
            fn from(value: $source) -> Self {
                Self::Value(Value::from(value))
            }
        }
    )*};
}
convert_through_value!(Value, Map<String, Value>, String, &str, bool);

impl From<Json> for Wire {
    fn from(json: Json) -> Self {
        Self::Json(json)
    }
}

impl From<Vec<Wire>> for Wire {
    fn from(items: Vec<Wire>) -> Self {
        Self::Array(items)
    }
}
