//! The client's codecs, tested against the server's and against the official protobuf types.

use a2a_pb as pb;
use prost::Message as _;
use warren_host_a2a::{
    ArtifactChunk, Operation, RemoteTaskEvent, TaskEventRef, TaskStatus, Version,
    client::{ClientRequest, DecodeError, Dialect, decode_event, transcode_request, transcode_response},
    protobuf,
    v03::Wire,
};

use crate::support::{create_samplers, serialize_single_line, strip_fields_absent_from_0_3};

fn build_events<'a>(status: &'a TaskStatus, chunk: &'a ArtifactChunk) -> [TaskEventRef<'a>; 2] {
    [
        TaskEventRef::StatusUpdate { task_id: "t", context_id: "c", status },
        TaskEventRef::ArtifactUpdate { task_id: "t", context_id: "c", chunk },
    ]
}

fn transcode_event(version: Version, message: &[u8]) -> Result<String, DecodeError> {
    transcode_response(version, Operation::SendStreamingMessage, message, 1 << 20)
}

fn assert_decodes_to(dialect: Dialect, json: &str, expected: TaskEventRef<'_>, seed: u64) {
    let event = decode_event(dialect, json).unwrap().unwrap();
    assert_eq!(serialize_single_line(&event), serialize_single_line(&expected), "seed {seed}: {json}");
}

#[test]
fn json_events_round_trip() {
    for (seed, mut sampler) in create_samplers() {
        let mut status = sampler.generate_status();
        let mut chunk = sampler.generate_chunk();
        for event in build_events(&status, &chunk) {
            assert_decodes_to(Dialect::V1, &serialize_single_line(&event), event, seed);
        }
        status.message.iter_mut().for_each(|message| strip_fields_absent_from_0_3(&mut message.parts));
        strip_fields_absent_from_0_3(&mut chunk.artifact.parts);
        for event in build_events(&status, &chunk) {
            assert_decodes_to(Dialect::V03JsonRpc, &serialize_single_line(&Wire(&event)), event, seed);
        }
    }
}

#[test]
fn transcoding_matches_the_official_protobuf_types() {
    for (seed, mut sampler) in create_samplers() {
        sampler.is_protobuf_safe = true;
        for event in build_events(&sampler.generate_status(), &sampler.generate_chunk()) {
            let message = protobuf::write::encode_event(event).unwrap().encode_to_vec();
            assert_decodes_to(Dialect::V1, &transcode_event(Version::V1, &message).unwrap(), event, seed);
        }

        let mut request = sampler.generate_send_request();
        // The client does not encode a push config.
        request.configuration.push = None;
        let params = ClientRequest::SendMessage(&request).encode_params(Dialect::V1, Some("north")).unwrap();
        let message = transcode_request(Version::V1, Operation::SendMessage, params.get()).unwrap();
        let decoded = pb::SendMessageRequest::decode(&*message).unwrap();
        assert_eq!(decoded.tenant, "north");
        assert_eq!(protobuf::read::decode_send_request(decoded).unwrap(), request, "seed {seed}");
    }
}

#[test]
fn protobuf_0_3_message_round_trips() {
    for (seed, mut sampler) in create_samplers() {
        sampler.is_protobuf_safe = true;
        let mut request = sampler.generate_send_request();
        let params = ClientRequest::SendMessage(&request).encode_params(Dialect::V03ProtoJson, None).unwrap();
        let mut bytes = transcode_request(Version::V03, Operation::SendMessage, params.get()).unwrap();
        // The message is field 1 of the request and field 2 of a response, so only its key and the later fields differ.
        let message_length = prost::decode_length_delimiter(&bytes[1..]).unwrap();
        bytes.truncate(1 + prost::length_delimiter_len(message_length) + message_length);
        bytes[0] = 0x12;
        let event = decode_event(Dialect::V03ProtoJson, &transcode_event(Version::V03, &bytes).unwrap()).unwrap();
        strip_fields_absent_from_0_3(&mut request.message.parts);
        request.message.reference_task_ids.clear();
        assert_eq!(event, Some(RemoteTaskEvent::Message(request.message)), "seed {seed}");
    }
}

#[test]
fn corrupted_protobuf_is_rejected_or_transcodes_to_valid_json() {
    let mut accepted_count = 0;
    for (seed, mut sampler) in create_samplers() {
        for event in build_events(&sampler.generate_status(), &sampler.generate_chunk()) {
            let message = sampler.corrupt_bytes(&protobuf::write::encode_event(event).unwrap().encode_to_vec());
            for (version, dialect) in [(Version::V1, Dialect::V1), (Version::V03, Dialect::V03ProtoJson)] {
                if let Ok(json) = transcode_event(version, &message) {
                    accepted_count += 1;
                    decode_event(dialect, &json).unwrap_or_else(|error| panic!("seed {seed}: {error}: {json}"));
                }
            }
        }
    }
    assert!(accepted_count > 100, "{accepted_count} accepted");
}

#[test]
fn oversized_responses_are_rejected() {
    let json = format!(r#"{{"message":{{"parts":[{}0]}}}}"#, "0,".repeat(1_000_000));
    assert!(matches!(decode_event(Dialect::V1, &json), Err(DecodeError::TooManyItems)));

    // JSON escapes each control character as six bytes.
    let message = pb::Message { message_id: "\u{1}".repeat(200_000), ..Default::default() };
    let response = pb::StreamResponse { payload: Some(pb::stream_response::Payload::Message(message)) };
    assert!(matches!(transcode_event(Version::V1, &response.encode_to_vec()), Err(DecodeError::TooLarge(_))));
}
