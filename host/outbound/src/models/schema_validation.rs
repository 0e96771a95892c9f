//! Checks a model's reply against the structural keywords of its output schema.
//!
//! The schema comes from a guest and is evaluated on the host's threads, so a general validator, with regular
//! expressions and unbounded `$ref` expansion, is unsuitable. What exceeds the limits here is accepted unchecked.

use serde_json::Value;

const MAX_SCHEMA_BYTES: usize = 128 << 10;
const MAX_DEPTH: usize = 64;
/// In bytes compared: a few milliseconds.
const MAX_COST: usize = 4 << 20;
const COST_PER_SUBSCHEMA: usize = 128;

/// Returns a description of the first violation, if `reply` is not JSON or violates `schema`.
pub(super) fn validate_reply(schema: &str, reply: &str) -> Result<(), String> {
    let instance: Value = serde_json::from_str(reply).map_err(|error| format!("it is not JSON: {error}"))?;
    let Some(Ok(root)) = (schema.len() <= MAX_SCHEMA_BYTES).then(|| serde_json::from_str(schema)) else {
        return Ok(());
    };
    let mut validator = Validator { root: &root, remaining_cost: MAX_COST };
    validator
        .validate_instance(&root, &instance, 0)
        .map_err(|Violation { pointer, keyword }| format!("the value at \"{pointer:.200}\" violates `{keyword}`"))
}

struct Violation {
    pointer: String,
    keyword: &'static str,
}

struct Validator<'a> {
    root: &'a Value,
    remaining_cost: usize,
}

impl Validator<'_> {
    fn validate_instance(&mut self, schema: &Value, instance: &Value, depth: usize) -> Result<(), Violation> {
        if depth > MAX_DEPTH || self.remaining_cost == 0 {
            return Ok(());
        }
        let compared_keywords = ["type", "enum", "const", "required", "$ref"];
        let keyword_cost: usize = compared_keywords.iter().map(|keyword| estimate_cost(&schema[keyword])).sum();
        self.remaining_cost = self.remaining_cost.saturating_sub(COST_PER_SUBSCHEMA + keyword_cost);
        let build_violation = |keyword| Violation { pointer: String::new(), keyword };
        if let Some(keyword) = find_violated_keyword(schema, instance) {
            return Err(build_violation(keyword));
        }
        let root = self.root;
        let referenced = schema["$ref"].as_str().and_then(|reference| root.pointer(reference.strip_prefix('#')?));
        for subschema in referenced.into_iter().chain(get_items(&schema["allOf"])) {
            if self.remaining_cost == 0 {
                break;
            }
            self.validate_instance(subschema, instance, depth + 1)?;
        }
        // Alternatives of `oneOf` may differ only in keywords that are not checked, so it is treated as `anyOf`.
        for keyword in ["anyOf", "oneOf"] {
            if let Some(alternatives) = schema[keyword].as_array()
                && !alternatives.iter().any(|subschema| self.validate_instance(subschema, instance, depth + 1).is_ok())
            {
                return Err(build_violation(keyword));
            }
        }
        self.validate_children(schema, instance, depth + 1)
    }

    fn validate_children(&mut self, schema: &Value, instance: &Value, depth: usize) -> Result<(), Violation> {
        let prefix_items = get_items(&schema["prefixItems"]);
        let items = get_items(instance).iter().enumerate();
        let items =
            items.map(|(index, item)| (index.to_string(), prefix_items.get(index).unwrap_or(&schema["items"]), item));
        let additional_schema =
            if schema["patternProperties"].is_null() { &schema["additionalProperties"] } else { &Value::Null };
        let members = instance.as_object().into_iter().flatten();
        let members = members
            .map(|(name, member)| (name.clone(), schema["properties"].get(name).unwrap_or(additional_schema), member));
        for (segment, subschema, child) in items.chain(members) {
            self.remaining_cost = self.remaining_cost.saturating_sub(segment.len());
            if self.remaining_cost == 0 {
                break;
            }
            self.validate_instance(subschema, child, depth).map_err(|Violation { pointer, keyword }| Violation {
                pointer: format!("/{segment:.100}{pointer:.200}"),
                keyword,
            })?;
        }
        Ok(())
    }
}

fn find_violated_keyword(schema: &Value, instance: &Value) -> Option<&'static str> {
    let has_type = match &schema["type"] {
        Value::String(name) => is_of_type(instance, name),
        Value::Array(names) => names.iter().filter_map(Value::as_str).any(|name| is_of_type(instance, name)),
        _ => true,
    };
    let is_equal =
        |expected: &Value| expected == instance || (expected.is_number() && expected.as_f64() == instance.as_f64());
    let is_missing = |name: &Value| name.as_str().is_some_and(|name| instance.get(name).is_none());
    let is_below =
        |value: Option<f64>, bound: Option<f64>| value.zip(bound).is_some_and(|(value, bound)| value < bound);
    let item_count = instance.as_array().map(|items| items.len() as f64);
    let violations = [
        ("false", *schema == false),
        ("type", !has_type),
        ("const", schema.get("const").is_some_and(|expected| !is_equal(expected))),
        ("enum", schema["enum"].as_array().is_some_and(|values| !values.iter().any(is_equal))),
        ("required", instance.is_object() && get_items(&schema["required"]).iter().any(is_missing)),
        ("minimum", is_below(instance.as_f64(), schema["minimum"].as_f64())),
        ("maximum", is_below(schema["maximum"].as_f64(), instance.as_f64())),
        ("minItems", is_below(item_count, schema["minItems"].as_f64())),
        ("maxItems", is_below(schema["maxItems"].as_f64(), item_count)),
    ];
    violations.into_iter().find_map(|(keyword, is_violated)| is_violated.then_some(keyword))
}

fn is_of_type(instance: &Value, type_name: &str) -> bool {
    match instance {
        Value::Null => type_name == "null",
        Value::Bool(_) => type_name == "boolean",
        Value::Number(number) => {
            type_name == "number"
                || (type_name == "integer" && number.as_f64().is_some_and(|number| number.fract() == 0.0))
        }
        Value::String(_) => type_name == "string",
        Value::Array(_) => type_name == "array",
        Value::Object(_) => type_name == "object",
    }
}

fn get_items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// An upper bound on the cost of comparing `value` with any instance.
fn estimate_cost(value: &Value) -> usize {
    8 + match value {
        Value::String(text) => text.len(),
        Value::Array(items) => items.iter().map(estimate_cost).sum(),
        Value::Object(members) => members.iter().map(|(name, member)| name.len() + estimate_cost(member)).sum(),
        _ => 0,
    }
}
