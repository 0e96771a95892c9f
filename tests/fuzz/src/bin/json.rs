//! The JSON scanner agrees with a full parse, and a request survives a round trip.
#![no_main]

use serde_json::Value;
use warren_host_a2a::{Json, JsonError, JsonObject, MAX_DEPTH, Message, SendMessageRequest, decode_request};

fn measure_depth(value: &Value) -> usize {
    match value {
        Value::Array(items) => 1 + items.iter().map(measure_depth).max().unwrap_or(0),
        Value::Object(members) => 1 + members.values().map(measure_depth).max().unwrap_or(0),
        _ => 0,
    }
}

libfuzzer_sys::fuzz_target!(|text: &str| {
    let scanned = Json::parse(text.into());
    if let Ok(json) = &scanned {
        assert!(!json.as_str().contains(['\n', '\r']));
    }
    if let Ok(value) = serde_json::from_str::<Value>(text) {
        match scanned {
            Ok(json) => {
                assert!(measure_depth(&value) <= MAX_DEPTH);
                assert_eq!(serde_json::from_str::<Value>(json.as_str()).unwrap(), value);
                assert_eq!(json.is_object(), value.is_object());
            }
            // `Value` drops a duplicate key's earlier value, which may be the deep one.
            Err(JsonError::TooDeep) => assert!(measure_depth(&value) > MAX_DEPTH || text.contains('{')),
            Err(error) => panic!("valid JSON was rejected: {error}"),
        }
        if let (Ok(object), Some(members)) = (JsonObject::parse(text.into()), value.as_object()) {
            assert!(object.parse_members().keys().eq(members.keys()));
        }
    }
    if let Ok(request) = decode_request::<SendMessageRequest>(text) {
        let encoded = serde_json::to_string(&request.message).unwrap();
        assert_eq!(decode_request::<Message>(&encoded).unwrap(), request.message);
    }
});
