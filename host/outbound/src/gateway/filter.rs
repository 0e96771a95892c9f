//! Rebuilds a request body from the fields that a [`Schema`] allows.

use super::{
    object_ids::ObjectIdSigner,
    raw_json::{RawObject, build_syntax_error, contains_object, encode_string, parse_members, visit_elements},
};
use crate::{
    error::{Code, Error, Result},
    models::BYTES_PER_TOKEN,
};

/// Above the nesting of any valid request, not counting the values that are copied verbatim.
const MAX_DEPTH: usize = 16;
/// The estimate for an inline image or file, whose size says little about its tokens.
const TOKENS_PER_FILE: usize = 1000;

const UNLISTED_REASON: &str = "is not a field that a plugin may send; the operator can set it in the model's `options`";

/// The members that an object may have.
pub struct Schema {
    /// Space-separated names of the members that are copied verbatim, since no value in them refers to anything.
    pub verbatim: &'static str,
    pub checked: &'static [(&'static str, Rule)],
    /// Whether other members are removed instead of refused. For objects that libraries copy from a response to the
    /// next request, with annotations of their own.
    pub removes_unlisted: bool,
}

impl Schema {
    pub fn has_member(&self, name: &str) -> bool {
        is_listed(self.verbatim, name) || self.checked.iter().any(|(checked_name, _)| *checked_name == name)
    }
}

pub enum Rule {
    Boolean,
    False,
    /// Strings or numbers in arrays of any depth.
    Scalars,
    /// Any string, but not an object that could refer to a stored resource.
    Text,
    /// One of these space-separated strings. A trailing `*` matches any suffix.
    OneOf(&'static str),
    /// Base64 data, bare or as a `data:` URL.
    InlineData,
    /// Base64 data or plain text, which the provider never treats as a URL.
    FileContent,
    /// An id that this tenant received in a response.
    OwnedId,
    /// As `OwnedId`, but another id is removed if the item carries its content inline.
    ItemId,
    /// A reference to a URL or to a stored object.
    Reference,
    /// An object or a string, or an array of those.
    Content(&'static Schema),
    /// An object, or the `InlineData` that abbreviates it.
    Media(&'static Schema),
    /// An object, or an array of objects.
    Object(&'static Schema),
}

pub struct BodyFilter<'a> {
    signer: &'a ObjectIdSigner,
    /// Gemini accepts each field under both its `snake_case` and its `camelCase` name.
    accepts_snake_case: bool,
    /// The names that lead to the current value.
    path: Vec<String>,
    file_count: usize,
    file_bytes: usize,
}

impl<'a> BodyFilter<'a> {
    pub fn new(signer: &'a ObjectIdSigner, accepts_snake_case: bool) -> Self {
        Self { signer, accepts_snake_case, path: Vec::new(), file_count: 0, file_bytes: 0 }
    }

    /// Estimates the input tokens of the filtered body, which takes `body_bytes`.
    pub fn estimate_tokens(&self, body_bytes: usize) -> u64 {
        (body_bytes.saturating_sub(self.file_bytes).div_ceil(BYTES_PER_TOKEN) + self.file_count * TOKENS_PER_FILE)
            as u64
    }

    pub fn filter_members(&mut self, schema: &Schema, mut members: Vec<(String, &str)>) -> Result<RawObject> {
        if self.accepts_snake_case {
            members.iter_mut().for_each(|(name, _)| *name = to_camel_case(name));
        }
        let has_inline_content = members.iter().any(|(name, value)| name != "id" && name != "type" && *value != "null");
        let mut object = RawObject::default();
        for (index, (name, value)) in members.iter().enumerate() {
            self.path.push(format!("{name:.100}"));
            // Parsers disagree on which duplicate wins.
            if members[..index].iter().any(|(earlier_name, _)| earlier_name == name) {
                return Err(self.build_error(Code::Invalid, "appears twice"));
            }
            let filtered_value = match schema.checked.iter().find(|(checked_name, _)| checked_name == name) {
                Some((_, Rule::ItemId)) if has_inline_content => self.filter_value(&Rule::ItemId, value).ok(),
                Some((_, rule)) => Some(self.filter_value(rule, value)?),
                None if is_listed(schema.verbatim, name) => Some(value.to_string()),
                // Some libraries serialize the fields that are unset.
                None if schema.removes_unlisted || ["null", "[]"].contains(value) => None,
                None => return Err(self.build_error(Code::Denied, UNLISTED_REASON)),
            };
            if let Some(value) = filtered_value {
                object.insert(name, value);
            }
            self.path.pop();
        }
        Ok(object)
    }

    fn filter_value(&mut self, rule: &Rule, value: &str) -> Result<String> {
        if self.path.len() > MAX_DEPTH {
            return Err(self.build_error(Code::Invalid, "is nested too deeply"));
        }
        match (rule, value.as_bytes().first()) {
            (_, Some(b'n'))
            | (Rule::Boolean, Some(b't' | b'f'))
            | (Rule::False, Some(b'f'))
            | (Rule::Text | Rule::Content(_), Some(b'"')) => Ok(value.to_owned()),
            (Rule::False, _) => Err(self.build_error(Code::Denied, "must be false")),
            (Rule::Scalars, _) if !contains_object(value) => Ok(value.to_owned()),
            (Rule::Reference, _) => Err(self.build_error(
                Code::Denied,
                "refers to a URL or to an object stored at the provider; send the content inline",
            )),
            (Rule::Content(schema) | Rule::Media(schema) | Rule::Object(schema), Some(b'{')) => {
                Ok(self.filter_members(schema, parse_members(value)?)?.encode())
            }
            (Rule::Content(_) | Rule::Object(_), Some(b'[')) => self.filter_array(rule, value),
            (_, Some(b'"')) => {
                let text: String = serde_json::from_str(value).map_err(build_syntax_error)?;
                self.filter_string(rule, &text).map(encode_string)
            }
            _ => Err(self.build_type_error()),
        }
    }

    fn filter_array(&mut self, rule: &Rule, array: &str) -> Result<String> {
        let mut output = String::from("[");
        visit_elements(array, &mut |element| {
            if element.starts_with('[') {
                return Err(self.build_type_error());
            }
            if output.len() > 1 {
                output.push(',');
            }
            output += &self.filter_value(rule, element)?;
            Ok(())
        })?;
        Ok(output + "]")
    }

    fn filter_string<'t>(&mut self, rule: &Rule, text: &'t str) -> Result<&'t str> {
        match rule {
            Rule::OneOf(choices) if is_listed(choices, text) => Ok(text),
            Rule::OneOf(choices) => Err(self.build_error(
                Code::Denied,
                &format!("is {:?}, but a plugin may send only: {}", format!("{text:.100}"), choices.replace(' ', ", ")),
            )),
            Rule::InlineData | Rule::Media(_) | Rule::FileContent if is_inline_data(text) => {
                self.file_count += 1;
                self.file_bytes += text.len();
                Ok(text)
            }
            Rule::FileContent => Ok(text),
            Rule::InlineData | Rule::Media(_) => Err(self.build_error(
                Code::Denied,
                "must be base64 data or a base64 `data:` URL, since the provider would fetch any other URL",
            )),
            Rule::OwnedId | Rule::ItemId => self.signer.verify_id(text).ok_or_else(|| {
                self.build_error(Code::Denied, "is not an id that this tenant received under the model's current key")
            }),
            _ => Err(self.build_type_error()),
        }
    }

    fn build_type_error(&self) -> Error {
        self.build_error(Code::Invalid, "has the wrong type")
    }

    fn build_error(&self, code: Code, reason: &str) -> Error {
        code.with_message(format_args!("`{}` {reason}", self.path.join(".")))
    }
}

fn is_listed(patterns: &str, text: &str) -> bool {
    patterns
        .split_ascii_whitespace()
        .any(|pattern| pattern.strip_suffix('*').map_or(pattern == text, |prefix| text.starts_with(prefix)))
}

/// Checks the whole string, since some servers treat anything that contains `://` or ends in `.png` as a location.
fn is_inline_data(text: &str) -> bool {
    let (media_type, data) =
        text.strip_prefix("data:").and_then(|url| url.split_once(";base64,")).unwrap_or(("", text));
    !media_type.contains(':') && data.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+/=-_\r\n".contains(&byte))
}

pub fn to_camel_case(name: &str) -> String {
    let mut words = name.split('_');
    let mut camel_case_name = words.next().unwrap_or_default().to_owned();
    for mut characters in words.map(str::chars) {
        camel_case_name.extend(characters.next().map(|first| first.to_ascii_uppercase()));
        camel_case_name.extend(characters);
    }
    camel_case_name
}
