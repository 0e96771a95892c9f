//! A protobuf request decodes without a panic, and every accepted message encodes to valid protobuf and JSON.
#![no_main]

use a2a_pb::proto as pb;
use prost::Message as _;
use warren_host_a2a::{Message, Operation, SendMessageRequest, Version, client, decode_request, protobuf};

fn check_encodings(message: Message) {
    decode_request::<Message>(&serde_json::to_string(&message).unwrap()).unwrap();
    pb::Message::decode(&*protobuf::write::encode_message(message).encode_to_vec()).unwrap();
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Ok(Ok(request)) = pb::SendMessageRequest::decode(bytes).map(protobuf::read::decode_send_request) {
        check_encodings(request.message);
    }
    drop(pb::ListTasksRequest::decode(bytes).map(protobuf::read::decode_list_request));
    for version in [Version::V1, Version::V03] {
        for operation in [Operation::SendStreamingMessage, Operation::GetTask] {
            if let Ok(json) = client::transcode_response(version, operation, bytes, 1 << 20) {
                serde_json::from_str::<&serde_json::value::RawValue>(&json).unwrap();
            }
        }
    }
    // A message that arrived as JSON can be read over gRPC.
    if let Ok(Ok(request)) = str::from_utf8(bytes).map(decode_request::<SendMessageRequest>) {
        check_encodings(request.message);
    }
});
