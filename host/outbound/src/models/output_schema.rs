//! Converts an output schema to the subset that providers enforce in strict mode.

use std::{collections::HashSet, fmt};

use serde::{
    Deserialize, Deserializer,
    de::{MapAccess, Visitor},
};
use serde_json::value::RawValue;
use warren_host_a2a::Json;

use super::wire::Wire;

/// Each level of nesting is parsed again, so these two limits bound the cost. Providers accept little more.
const MAX_SCHEMA_BYTES: usize = 128 << 10;
const MAX_SCHEMA_DEPTH: usize = 16;

/// Keywords whose meaning would change if the objects under them were closed.
const UNSUPPORTED_KEYWORDS: [&str; 6] = ["allOf", "oneOf", "not", "if", "patternProperties", "prefixItems"];

#[derive(Clone, Copy, PartialEq)]
pub(super) enum OptionalProperties {
    Allowed,
    Unsupported,
}

/// Returns `schema` with `additionalProperties: false` in every object, so that whatever follows the result also
/// follows `schema`. Returns `None` if `schema` has no such equivalent, as with a free-form object.
pub(super) fn convert_to_strict(schema: &Json, optional_properties: OptionalProperties) -> Option<Wire> {
    (schema.as_str().len() <= MAX_SCHEMA_BYTES).then(|| close_objects(schema.as_str(), optional_properties, 0))?
}

/// The instruction for a model that cannot enforce `schema`.
pub(super) fn format_schema_instruction(schema: &Json) -> String {
    format!("Reply with JSON only, without Markdown fences, that follows this JSON Schema: {}", schema.as_str())
}

fn close_objects(schema: &str, optional_properties: OptionalProperties, depth: usize) -> Option<Wire> {
    let members = parse_members(schema).filter(|_| depth <= MAX_SCHEMA_DEPTH)?;
    let get_member = |keyword: &str| members.iter().find(|(name, _)| name == keyword).map(|(_, value)| value.get());
    let close_subschema = |subschema: &RawValue| close_objects(subschema.get(), optional_properties, depth + 1);
    let is_object =
        get_member("properties").is_some() || get_member("type").is_some_and(|names| names.contains("object"));
    if is_object {
        let properties = parse_members(get_member("properties")?)?;
        let required: HashSet<String> = serde_json::from_str(get_member("required").unwrap_or("[]")).ok()?;
        let defined_required_count = properties.iter().filter(|(name, _)| required.contains(name)).count();
        let has_unsupported_optional =
            optional_properties == OptionalProperties::Unsupported && defined_required_count < properties.len();
        let is_open = get_member("additionalProperties").is_some_and(|value| value != "false");
        let is_composed = get_member("anyOf").or(get_member("$ref")).is_some();
        if has_unsupported_optional || is_open || is_composed || defined_required_count < required.len() {
            return None;
        }
    }
    let mut closed_members = Vec::new();
    for (keyword, value) in &members {
        let closed_value = match keyword.as_str() {
            "properties" | "$defs" | "definitions" => {
                let subschemas = parse_members(value.get())?.into_iter();
                let subschemas = subschemas.map(|(name, subschema)| Some((name, close_subschema(subschema)?)));
                Wire::OrderedObject(subschemas.collect::<Option<_>>()?)
            }
            "anyOf" => {
                let subschemas: Vec<&RawValue> = serde_json::from_str(value.get()).ok()?;
                Wire::Array(subschemas.into_iter().map(close_subschema).collect::<Option<_>>()?)
            }
            "items" => close_subschema(value)?,
            keyword if UNSUPPORTED_KEYWORDS.contains(&keyword) => return None,
            _ => Wire::Raw((*value).to_owned()),
        };
        closed_members.push((keyword.clone(), closed_value));
    }
    if is_object && get_member("additionalProperties").is_none() {
        closed_members.push(("additionalProperties".into(), false.into()));
    }
    Some(Wire::OrderedObject(closed_members))
}

/// Returns the members of `object` in their order, or `None` if it is not an object.
fn parse_members(object: &str) -> Option<Vec<(String, &RawValue)>> {
    serde_json::from_str(object).ok().map(|OrderedMembers(members)| members)
}

struct OrderedMembers<'a>(Vec<(String, &'a RawValue)>);

impl<'de> Deserialize<'de> for OrderedMembers<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self(Vec::new()))
    }
}

impl<'de> Visitor<'de> for OrderedMembers<'de> {
    type Value = Self;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a JSON object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(member) = map.next_entry()? {
            self.0.push(member);
        }
        Ok(self)
    }
}
