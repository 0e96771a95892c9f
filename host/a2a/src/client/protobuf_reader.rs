//! Transcodes a protobuf response to ProtoJSON. Fields outside the schema, such as the history, are not parsed.

use prost::{
    Message as _,
    encoding::{DecodeContext, WireType, decode_key, decode_varint, skip_field},
};
use serde::Serialize;

use super::{
    decoder::DecodeError,
    protobuf_schema::{Field, Kind, Schema, get_response_schema},
};
use crate::{json::MAX_DEPTH, operation::Operation, protojson::Base64, timestamp::Timestamp, version::Version};

type Result<T> = std::result::Result<T, DecodeError>;

/// Every integer up to this magnitude is exact in a double.
const MAX_EXACT_INTEGER: f64 = (1_u64 << 53) as f64;

/// Returns the ProtoJSON of one response message of `operation`. Fails if the JSON exceeds `max_bytes`.
pub fn transcode_response(version: Version, operation: Operation, message: &[u8], max_bytes: usize) -> Result<String> {
    let mut writer = JsonWriter { output: Vec::new(), max_bytes };
    writer.write_message(get_response_schema(version, operation), message)?;
    writer.check_size()?;
    Ok(String::from_utf8_lossy_owned(writer.output))
}

#[derive(Clone, Copy)]
enum WireValue<'a> {
    Varint(u64),
    Double(f64),
    Bytes(&'a [u8]),
    /// A wire type that no A2A field has.
    Other,
}

/// Reads the next field's number and value, and advances `input`.
fn read_field<'a>(input: &mut &'a [u8]) -> Result<Option<(u32, WireValue<'a>)>> {
    let read_value = |input: &mut &'a [u8]| {
        let (number, wire_type) = decode_key(input).ok()?;
        let value = match wire_type {
            WireType::Varint => WireValue::Varint(decode_varint(input).ok()?),
            WireType::SixtyFourBit => WireValue::Double(f64::from_le_bytes(input.split_off(..8)?.try_into().ok()?)),
            WireType::LengthDelimited => {
                let length = usize::try_from(decode_varint(input).ok()?).ok()?;
                WireValue::Bytes(input.split_off(..length)?)
            }
            _ => skip_field(wire_type, number, input, DecodeContext::default()).ok().map(|()| WireValue::Other)?,
        };
        Some((number, value))
    };
    if input.is_empty() { Ok(None) } else { read_value(input).map(Some).ok_or(DecodeError::Protobuf) }
}

/// Returns the last occurrence of a length-delimited field, or its default, which is empty.
fn find_bytes(mut message: &[u8], field_number: u32) -> Result<&[u8]> {
    let mut last_bytes = &[][..];
    while let Some(field) = read_field(&mut message)? {
        if let (number, WireValue::Bytes(bytes)) = field
            && number == field_number
        {
            last_bytes = bytes;
        }
    }
    Ok(last_bytes)
}

struct JsonWriter {
    output: Vec<u8>,
    max_bytes: usize,
}

impl JsonWriter {
    fn write_message(&mut self, schema: Schema, message: &[u8]) -> Result<()> {
        self.output.push(b'{');
        for field in schema {
            self.write_field(field, message)?;
        }
        self.output.push(b'}');
        Ok(())
    }

    /// The items of a repeated field need not be adjacent, so each field takes one pass over `message`.
    fn write_field(&mut self, field: &Field, mut message: &[u8]) -> Result<()> {
        let mut last_value = None;
        while let Some((number, value)) = read_field(&mut message)? {
            if number != field.number {
                continue;
            }
            if field.is_repeated {
                if last_value.is_none() {
                    self.write_key(field.name)?;
                    self.output.push(b'[');
                }
                self.start_item()?;
                self.write_field_value(field.kind, value)?;
            }
            last_value = Some(value);
        }
        match last_value {
            Some(_) if field.is_repeated => self.output.push(b']'),
            Some(value) => {
                self.write_key(field.name)?;
                self.write_field_value(field.kind, value)?;
            }
            None => {}
        }
        Ok(())
    }

    /// Writes null, which the decoder treats as absent, for a value of the wrong wire type or for malformed metadata.
    fn write_field_value(&mut self, kind: Kind, value: WireValue<'_>) -> Result<()> {
        match (kind, value) {
            (Kind::String, WireValue::Bytes(bytes)) => self.write_json(&String::from_utf8_lossy(bytes)),
            (Kind::Bytes, WireValue::Bytes(bytes)) => self.write_json(&Base64(bytes)),
            (Kind::Bool, WireValue::Varint(number)) => self.write_json(&(number != 0)),
            (Kind::Integer | Kind::Role, WireValue::Varint(number)) => self.write_json(&number),
            (Kind::Timestamp, WireValue::Bytes(bytes)) => {
                let timestamp = prost_types::Timestamp::decode(bytes).ok();
                let instant = timestamp.and_then(|time| jiff::Timestamp::new(time.seconds, time.nanos).ok());
                self.write_json(&instant.map(Timestamp::from_instant_rounded_up))
            }
            (Kind::Metadata, WireValue::Bytes(bytes)) => {
                let start_offset = self.output.len();
                match self.write_struct(bytes, 0) {
                    Err(DecodeError::Protobuf) => {
                        self.output.truncate(start_offset);
                        self.write_json(&())
                    }
                    result => result,
                }
            }
            (Kind::Struct, WireValue::Bytes(bytes)) => self.write_struct(bytes, 0),
            (Kind::Value, WireValue::Bytes(bytes)) => self.write_value(bytes, 0),
            (Kind::Message(schema), WireValue::Bytes(bytes)) => self.write_message(schema, bytes),
            _ => self.write_json(&()),
        }
    }

    fn write_struct(&mut self, mut message: &[u8], depth: usize) -> Result<()> {
        self.output.push(b'{');
        while let Some(field) = read_field(&mut message)? {
            if let (1, WireValue::Bytes(entry)) = field {
                self.write_key(&String::from_utf8_lossy(find_bytes(entry, 1)?))?;
                self.write_value(find_bytes(entry, 2)?, depth + 1)?;
            }
        }
        self.output.push(b'}');
        Ok(())
    }

    fn write_list(&mut self, mut message: &[u8], depth: usize) -> Result<()> {
        self.output.push(b'[');
        while let Some(field) = read_field(&mut message)? {
            if let (1, WireValue::Bytes(item)) = field {
                self.start_item()?;
                self.write_value(item, depth + 1)?;
            }
        }
        self.output.push(b']');
        Ok(())
    }

    fn write_value(&mut self, mut message: &[u8], depth: usize) -> Result<()> {
        if depth > MAX_DEPTH {
            return Err(DecodeError::Protobuf);
        }
        let mut last_field = None;
        while let Some(field) = read_field(&mut message)? {
            last_field = Some(field);
        }
        match last_field {
            Some((2, WireValue::Double(number))) if number.fract() == 0.0 && number.abs() <= MAX_EXACT_INTEGER => {
                self.write_json(&(number as i64))
            }
            Some((2, WireValue::Double(number))) => self.write_json(&number),
            Some((3, value)) => self.write_field_value(Kind::String, value),
            Some((4, value)) => self.write_field_value(Kind::Bool, value),
            Some((5, WireValue::Bytes(bytes))) => self.write_struct(bytes, depth),
            Some((6, WireValue::Bytes(bytes))) => self.write_list(bytes, depth),
            _ => self.write_json(&()),
        }
    }

    fn write_key(&mut self, name: &str) -> Result<()> {
        self.start_item()?;
        self.write_json(&name)?;
        self.output.push(b':');
        Ok(())
    }

    /// Writes the separator, unless the item is the first of its object or array.
    fn start_item(&mut self) -> Result<()> {
        if !matches!(self.output.last(), Some(b'{' | b'[')) {
            self.output.push(b',');
        }
        self.check_size()
    }

    fn check_size(&self) -> Result<()> {
        if self.output.len() > self.max_bytes { Err(DecodeError::TooLarge(self.max_bytes)) } else { Ok(()) }
    }

    fn write_json(&mut self, value: &impl Serialize) -> Result<()> {
        Ok(serde_json::to_writer(&mut self.output, value)?)
    }
}
