//! Transcodes a request from ProtoJSON to protobuf.

use a2a_pb::pbconv::json_value_to_proto_value;
use prost::encoding::{bytes, int32, message, string};
use prost_types::value::Kind as ValueKind;
use serde::{Deserialize, de::Error as _};

use super::{
    lenient_json::{Fields, split_items},
    protobuf_schema::{Kind, Schema, get_request_schema},
};
use crate::{message::Role, operation::Operation, protojson::Base64, version::Version};

/// The limit on the JSON values of one request. Two bytes of JSON can take 100 bytes during conversion.
const MAX_JSON_VALUES: usize = 1_000_000;

/// Returns the protobuf encoding of `params`, the result of [`super::ClientRequest::encode_params`]. Fails for JSON
/// that protobuf cannot represent, such as `1e999`.
pub fn transcode_request(version: Version, operation: Operation, params: &str) -> serde_json::Result<Vec<u8>> {
    ProtobufWriter { value_count: 0 }.encode_message(get_request_schema(version, operation), params)
}

struct ProtobufWriter {
    value_count: usize,
}

impl ProtobufWriter {
    fn encode_message(&mut self, schema: Schema, json: &str) -> serde_json::Result<Vec<u8>> {
        let fields = Fields::parse(json)?;
        let mut output = Vec::new();
        for field in schema {
            let null_data = (matches!(field.kind, Kind::Value) && fields.has_null_data()).then_some("null");
            let Some(json) = fields.get_json(field.name).or(null_data) else { continue };
            let items = if field.is_repeated { split_items(json, usize::MAX) } else { vec![json] };
            for item in items {
                self.write_field(field.number, field.kind, item, &mut output)?;
            }
        }
        Ok(output)
    }

    fn write_field(&mut self, number: u32, kind: Kind, json: &str, output: &mut Vec<u8>) -> serde_json::Result<()> {
        match kind {
            Kind::String => string::encode(number, &parse_json(json)?, output),
            Kind::Bytes => bytes::encode(number, &parse_json::<Base64<Vec<u8>>>(json)?.0, output),
            Kind::Bool => prost::encoding::bool::encode(number, &parse_json(json)?, output),
            Kind::Integer => int32::encode(number, &parse_json(json)?, output),
            Kind::Role => int32::encode(number, &if parse_json::<Role>(json)? == Role::User { 1 } else { 2 }, output),
            Kind::Value => message::encode(number, &self.convert_value(json)?, output),
            Kind::Metadata | Kind::Struct => {
                if let Some(ValueKind::StructValue(object)) = self.convert_value(json)?.kind {
                    message::encode(number, &object, output);
                }
            }
            Kind::Message(schema) => bytes::encode(number, &self.encode_message(schema, json)?, output),
            // No request has a timestamp.
            Kind::Timestamp => {}
        }
        Ok(())
    }

    fn convert_value(&mut self, json: &str) -> serde_json::Result<prost_types::Value> {
        self.value_count += memchr::memchr3_iter(b',', b'[', b'{', json.as_bytes()).count();
        if self.value_count > MAX_JSON_VALUES {
            return Err(serde_json::Error::custom(format_args!("it has more than {MAX_JSON_VALUES} JSON values")));
        }
        Ok(json_value_to_proto_value(&parse_json(json)?))
    }
}

fn parse_json<'a, T: Deserialize<'a>>(json: &'a str) -> serde_json::Result<T> {
    serde_json::from_str(json)
}
