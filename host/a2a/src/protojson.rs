//! The ProtoJSON rules that differ from serde's defaults.

use std::{fmt, marker::PhantomData};

use base64::{
    Engine as _, alphabet,
    engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig, general_purpose::STANDARD},
};
use serde::{
    Deserialize, Deserializer, Serialize, Serializer,
    de::{self, Visitor},
};

use crate::{
    error::{Error, ErrorKind, Result},
    json::Json,
};

/// Decodes a request object. An error names the invalid field.
pub fn decode_request<'a, T: Deserialize<'a>>(json: &'a str) -> Result<T> {
    if !json.trim_start().starts_with('{') {
        return Err(ErrorKind::InvalidParams.with_message("expected a JSON object"));
    }
    serde_json::from_str(json).map_err(|error| {
        // Path tracking is slow, so it runs only in a second pass over a request that failed.
        let tracked_result = serde_path_to_error::deserialize::<_, T>(&mut serde_json::Deserializer::from_str(json));
        match tracked_result.err().filter(|tracked_error| tracked_error.path().iter().next().is_some()) {
            Some(tracked_error) => Error::invalid_field(tracked_error.path().to_string(), error),
            None => ErrorKind::InvalidParams.with_message(error),
        }
    })
}

/// Deserializes `T` from a JSON object only. A derived `Deserialize` also accepts an array of the fields.
pub struct ObjectOnly<T>(pub T);

impl<'de, T: Deserialize<'de>> Deserialize<'de> for ObjectOnly<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct ObjectVisitor<T>(PhantomData<T>);

        impl<'de, T: Deserialize<'de>> Visitor<'de> for ObjectVisitor<T> {
            type Value = T;

            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str("a JSON object")
            }

            fn visit_map<A: de::MapAccess<'de>>(self, members: A) -> Result<T, A::Error> {
                T::deserialize(de::value::MapAccessDeserializer::new(members))
            }
        }

        deserializer.deserialize_map(ObjectVisitor(PhantomData)).map(Self)
    }
}

pub(crate) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// Deserializes `null` as the default value.
pub(crate) fn deserialize_nullable<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(
    deserializer: D,
) -> Result<T, D::Error> {
    Ok(Option::deserialize(deserializer)?.unwrap_or_default())
}

/// Deserializes `null` and `""` as `None`.
pub(crate) fn deserialize_non_empty<'de, D, T>(deserializer: D) -> Result<Option<T>, D::Error>
where
    D: Deserializer<'de>,
    T: Deserialize<'de> + AsRef<str>,
{
    Ok(Option::<T>::deserialize(deserializer)?.filter(|text| !text.as_ref().is_empty()))
}

/// Deserializes `null` as a JSON value, not as `None`.
pub(crate) fn deserialize_present<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Json>, D::Error> {
    Json::deserialize(deserializer).map(Some)
}

/// Deserializes a 32-bit integer from a number or a string.
pub(crate) fn deserialize_integer<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<i32>, D::Error> {
    let Some(json) = Option::<Json>::deserialize(deserializer)? else { return Ok(None) };
    match json.as_str().trim_matches('"').parse::<f64>() {
        Ok(number) if number == f64::from(number as i32) => Ok(Some(number as i32)),
        _ => Err(de::Error::custom(format_args!("expected a 32-bit integer, not {}", json.as_str()))),
    }
}

/// Deserializes an enum from its name or number, and returns its index in `names`.
pub(crate) fn deserialize_enum_number<'de, D: Deserializer<'de>>(
    deserializer: D,
    names: &'static [&str],
) -> Result<usize, D::Error> {
    struct EnumVisitor(&'static [&'static str]);

    impl Visitor<'_> for EnumVisitor {
        type Value = usize;

        fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
            write!(f, "one of {}", self.0[1..].join(", "))
        }

        fn visit_str<E: de::Error>(self, name: &str) -> Result<usize, E> {
            let index = self.0.iter().position(|candidate| *candidate == name);
            index.ok_or_else(|| E::invalid_value(de::Unexpected::Str(name), &self))
        }

        fn visit_u64<E: de::Error>(self, number: u64) -> Result<usize, E> {
            let index = usize::try_from(number).ok().filter(|number| *number < self.0.len());
            index.ok_or_else(|| E::invalid_value(de::Unexpected::Unsigned(number), &self))
        }
    }

    deserializer.deserialize_any(EnumVisitor(names))
}

/// Serializes as padded standard base64. Deserializes the standard or URL-safe alphabet, with or without padding.
pub(crate) struct Base64<T>(pub T);

impl Serialize for Base64<&[u8]> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&STANDARD.encode(self.0))
    }
}

impl<'de> Deserialize<'de> for Base64<Vec<u8>> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        const LENIENT_PADDING: GeneralPurposeConfig =
            GeneralPurposeConfig::new().with_decode_padding_mode(DecodePaddingMode::Indifferent);
        const STANDARD_ENGINE: GeneralPurpose = GeneralPurpose::new(&alphabet::STANDARD, LENIENT_PADDING);
        const URL_SAFE_ENGINE: GeneralPurpose = GeneralPurpose::new(&alphabet::URL_SAFE, LENIENT_PADDING);

        let mut text = String::deserialize(deserializer)?.into_bytes();
        // The `base64` command inserts line breaks.
        if memchr::memchr(b'\n', &text).is_some() {
            text.retain(|byte| !byte.is_ascii_whitespace());
        }
        let engine = if memchr::memchr2(b'-', b'_', &text).is_some() { &URL_SAFE_ENGINE } else { &STANDARD_ENGINE };
        engine.decode(text).map(Self).map_err(|error| de::Error::custom(format_args!("not base64: {error}")))
    }
}
