//! A2A 0.3 input and peers' responses decode without a panic, and encoding a decoded message is idempotent.
#![no_main]

use warren_host_a2a::{Message, SendMessageRequest, client, decode_request, v03};

libfuzzer_sys::fuzz_target!(|text: &str| {
    if let Ok(request) = decode_request::<v03::read::SendMessageRequest>(text) {
        let encoded = serde_json::to_string(&v03::Wire(&SendMessageRequest::from(request).message)).unwrap();
        let decoded = Message::from(decode_request::<v03::read::Message>(&encoded).unwrap());
        assert_eq!(serde_json::to_string(&v03::Wire(&decoded)).unwrap(), encoded);
    }
    drop(decode_request::<v03::read::SetPushConfigRequest>(text));
    for dialect in [client::Dialect::V1, client::Dialect::V03JsonRpc, client::Dialect::V03ProtoJson] {
        drop(client::decode_task(dialect, text));
        drop(client::decode_event(dialect, text));
    }
    if let Ok(mut card) = serde_json::from_str(text) {
        v03::client::upgrade_card(&mut card);
    }
});
