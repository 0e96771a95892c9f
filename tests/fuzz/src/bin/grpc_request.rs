//! gRPC framing and the field counter never panic, and the counter rejects no valid protobuf as malformed.
#![no_main]

// By path, so that the rest of the server is not compiled with instrumentation.
#[path = "../../../../host/server/src/grpc/field_limit.rs"]
mod field_limit;
#[path = "../../../../host/server/src/grpc/request_frame.rs"]
mod request_frame;

use a2a_pb::proto as pb;
use bytes::Bytes;
use prost::{Message as _, encoding};
use warren_host_a2a::Operation;

/// The counter skips messages that are too short to reach its limit, so this unknown field is prepended.
const PADDING_BYTES: usize = 500_000;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    drop(request_frame::peek_frame(bytes));
    let Ok(message) = request_frame::decode_frame(Bytes::copy_from_slice(bytes)) else { return };
    assert_eq!(message, bytes[5..5 + message.len()]);
    let mut padded = Vec::new();
    encoding::encode_key(1000, encoding::WireType::LengthDelimited, &mut padded);
    encoding::encode_varint(PADDING_BYTES as u64, &mut padded);
    let padded = [padded, vec![0; PADDING_BYTES], message.to_vec()].concat();
    let is_accepted = field_limit::check_field_count(Operation::SendMessage, &padded).is_ok();
    assert!(is_accepted || pb::SendMessageRequest::decode(message).is_err());
    drop(field_limit::check_field_count(Operation::CancelTask, &padded));
});
