//! The JSON codecs of A2A 1.0 and 0.3.

use serde::Deserialize;
use serde_json::{Value, json};
use warren_host_a2a::{
    self as a2a, ArtifactChunk, ErrorKind, Json, JsonError, ListTasksRequest, MAX_DEPTH, PushConfig,
    SendMessageRequest, TaskEventRef, TaskStatus, Timestamp, decode_request,
    v03::{self, Wire},
};

use crate::support::{SEED_COUNT, create_samplers, serialize_single_line, strip_fields_absent_from_0_3};

#[test]
fn json_1_0_round_trips() {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct ArtifactEvent {
        artifact_update: ArtifactChunk,
    }
    for (seed, mut sampler) in create_samplers() {
        let request = sampler.generate_send_request();
        let status = sampler.generate_status();
        let chunk = sampler.generate_chunk();
        assert_eq!(
            decode_request::<SendMessageRequest>(&serialize_single_line(&request)).unwrap(),
            request,
            "seed {seed}"
        );
        assert_eq!(decode_request::<TaskStatus>(&serialize_single_line(&status)).unwrap(), status, "seed {seed}");
        let event =
            serialize_single_line(&TaskEventRef::ArtifactUpdate { task_id: "t", context_id: "c", chunk: &chunk });
        assert_eq!(decode_request::<ArtifactEvent>(&event).unwrap().artifact_update, chunk, "seed {seed}");
    }
}

#[test]
fn json_0_3_round_trips_representable_fields() {
    for (seed, mut sampler) in create_samplers() {
        let mut request = sampler.generate_send_request();
        let decoded = decode_request::<v03::read::SendMessageRequest>(&serialize_single_line(
            &v03::client::SendMessageRequest::from(&request),
        ))
        .unwrap();
        strip_fields_absent_from_0_3(&mut request.message.parts);
        // The 0.3 client does not encode a push config.
        request.configuration.push = None;
        assert_eq!(SendMessageRequest::from(decoded), request, "seed {seed}");

        let config = sampler.generate_push_config();
        let decoded =
            decode_request::<v03::read::SetPushConfigRequest>(&serialize_single_line(&Wire(&config))).unwrap();
        assert_eq!(PushConfig::from(decoded), config, "seed {seed}");
    }
}

#[test]
fn corrupted_json_is_rejected_or_round_trips() {
    type Decoder = fn(&str) -> a2a::Result<SendMessageRequest>;
    let mut accepted_count = 0;
    let mut rejected_count = 0;
    for (seed, mut sampler) in create_samplers() {
        let request = sampler.generate_send_request();
        let codecs: [(String, Decoder); 2] = [
            (serialize_single_line(&request), |json| decode_request(json)),
            (serialize_single_line(&v03::client::SendMessageRequest::from(&request)), |json| {
                decode_request::<v03::read::SendMessageRequest>(json).map(Into::into)
            }),
        ];
        for (json, decode_json) in codecs.iter().cycle().take(10) {
            match decode_json(&String::from_utf8_lossy(&sampler.corrupt_bytes(json.as_bytes()))) {
                Ok(request) => {
                    accepted_count += 1;
                    assert_eq!(
                        decode_request::<SendMessageRequest>(&serialize_single_line(&request)).unwrap(),
                        request,
                        "seed {seed}"
                    );
                    decode_request::<v03::read::Message>(&serialize_single_line(&Wire(&request.message))).unwrap();
                }
                Err(error) => {
                    rejected_count += 1;
                    assert_eq!(error.kind, ErrorKind::InvalidParams, "seed {seed}");
                }
            }
        }
    }
    assert!(
        accepted_count > SEED_COUNT && rejected_count > SEED_COUNT,
        "{accepted_count} accepted and {rejected_count} rejected"
    );
}

#[test]
fn type_error_names_the_field() {
    let fields = ["contextId", "status", "pageSize", "pageToken", "statusTimestampAfter", "includeArtifacts"];
    let mut rejected_count = 0;
    for (seed, mut sampler) in create_samplers() {
        let field = sampler.choose_one(&fields);
        if let Err(error) =
            decode_request::<ListTasksRequest>(&format!(r#"{{"{field}":{}}}"#, sampler.generate_json(2)))
        {
            rejected_count += 1;
            assert_eq!(error.field.as_deref(), Some(field), "seed {seed}: {error}");
        }
    }
    assert!(rejected_count > SEED_COUNT / 2, "{rejected_count} rejected");
}

#[test]
fn multiline_json_is_normalized_to_one_line() {
    for (seed, mut sampler) in create_samplers() {
        sampler.is_protobuf_safe = true;
        let value: Value = serde_json::from_str(&sampler.generate_json(3)).unwrap();
        let json = Json::parse(format!(" {value:#}\n").replace('\n', "\r\n")).unwrap();
        assert_eq!(serde_json::from_str::<Value>(&serialize_single_line(&json)).unwrap(), value, "seed {seed}");
        assert_eq!(json.is_object(), value.is_object(), "seed {seed}");
    }
}

#[test]
fn depth_limit_ignores_brackets_in_strings() {
    for (seed, mut sampler) in create_samplers().take(50) {
        let mut value = json!("[[\\");
        for depth in 1..=MAX_DEPTH + 1 {
            let key = sampler.choose_one(&["\\", "\"]}", "\\\"[{", "]"]);
            value = if sampler.choose_one(&[true, false]) { json!([key, value]) } else { json!({ key: value }) };
            if depth >= MAX_DEPTH {
                assert_eq!(matches!(Json::encode(&value), Err(JsonError::TooDeep)), depth > MAX_DEPTH, "seed {seed}");
            }
        }
    }
}

#[test]
fn timestamp_parses_any_precision_and_offset_and_formats_milliseconds() {
    for (input, expected) in [
        ("2026-01-02T03:04:05Z", "2026-01-02T03:04:05.000Z"),
        ("2026-01-02T03:04:05.678000Z", "2026-01-02T03:04:05.678Z"),
        ("2026-01-02T03:04:05.678000001Z", "2026-01-02T03:04:05.679Z"),
        ("2026-01-02t04:04:05.6+01:00", "2026-01-02T03:04:05.600Z"),
    ] {
        assert_eq!(input.parse::<Timestamp>().unwrap().to_string(), expected);
    }
    assert!("2026-01-02T03:04:05".parse::<Timestamp>().is_err());
}
