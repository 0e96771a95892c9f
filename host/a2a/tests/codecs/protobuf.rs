//! The protobuf codec, including a differential test against the official crate's JSON mapping.

use a2a_pb as pb;
use prost::Message;
use warren_host_a2a::{self as a2a, ErrorKind, SendMessageRequest, TaskEventRef, decode_request, protobuf};

use crate::support::{SEED_COUNT, create_samplers, serialize_single_line};

/// The official mapping has its own copy of every message type.
fn encode_with_official_mapping(request: &SendMessageRequest) -> Vec<u8> {
    serde_json::from_str::<pb::protojson::SendMessageRequest>(&serialize_single_line(request)).unwrap().encode_to_vec()
}

fn decode_send_request(bytes: &[u8]) -> Option<a2a::Result<SendMessageRequest>> {
    pb::SendMessageRequest::decode(bytes).ok().map(protobuf::read::decode_send_request)
}

fn encode_send_request(message: &a2a::Message) -> Vec<u8> {
    let message = Some(protobuf::write::encode_message(message.clone()));
    pb::SendMessageRequest { message, ..Default::default() }.encode_to_vec()
}

fn round_trip_message(message: &a2a::Message) -> a2a::Message {
    decode_send_request(&encode_send_request(message)).unwrap().unwrap().message
}

#[test]
fn protobuf_round_trips_and_matches_official_mapping() {
    for (seed, mut sampler) in create_samplers() {
        sampler.is_protobuf_safe = true;
        let mut request = sampler.generate_send_request();
        let config = sampler.generate_push_config();
        let status = sampler.generate_status();
        assert_eq!(round_trip_message(&request.message), request.message, "seed {seed}");
        assert_eq!(
            protobuf::read::decode_push_config(protobuf::write::encode_push_config(config.clone())),
            config,
            "seed {seed}"
        );

        // The official mapping reads `"data": null` as no content.
        let is_representable =
            |part: &a2a::Part| !matches!(&part.content, a2a::Content::Data(data) if data.as_str() == "null");
        request.message.parts.retain(is_representable);
        assert_eq!(
            decode_send_request(&encode_with_official_mapping(&request)).unwrap().unwrap(),
            request,
            "seed {seed}"
        );

        let status = a2a::TaskStatus { message: None, ..status };
        let event = protobuf::write::encode_event(TaskEventRef::StatusUpdate {
            task_id: "t",
            context_id: "c",
            status: &status,
        })
        .unwrap();
        let official_json = serde_json::json!(pb::protojson::StreamResponse::decode(&*event.encode_to_vec()).unwrap());
        assert_eq!(
            decode_request::<a2a::TaskStatus>(&official_json["statusUpdate"]["status"].to_string()).unwrap(),
            status,
            "seed {seed}"
        );
    }
}

#[test]
fn conversion_of_unrepresentable_json_is_idempotent() {
    for (seed, mut sampler) in create_samplers() {
        let converted = round_trip_message(&sampler.generate_message());
        assert_eq!(round_trip_message(&converted), converted, "seed {seed}");
    }
}

#[test]
fn corrupted_protobuf_is_rejected_or_round_trips() {
    let mut accepted_count = 0;
    for (seed, mut sampler) in create_samplers() {
        let bytes = encode_send_request(&sampler.generate_message());
        for result in (0..20).filter_map(|_| decode_send_request(&sampler.corrupt_bytes(&bytes))) {
            match result {
                Ok(request) => {
                    accepted_count += 1;
                    assert_eq!(round_trip_message(&request.message), request.message, "seed {seed}");
                }
                Err(error) => assert_eq!(error.kind, ErrorKind::InvalidParams, "seed {seed}"),
            }
        }
    }
    assert!(accepted_count > SEED_COUNT, "{accepted_count} accepted");
}
