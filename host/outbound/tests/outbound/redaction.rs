//! Secret redaction.

use base64::{Engine as _, engine::general_purpose::STANDARD};
use rand::{RngExt as _, SeedableRng as _, rngs::StdRng};
use warren_host_config::Secret;
use warren_host_outbound::Redactor;

fn create_redactor(secret: &str) -> Redactor {
    Redactor::new([&Secret::from(secret.to_owned())])
}

#[test]
fn secret_is_redacted_across_any_chunk_boundary() {
    let mut rng = StdRng::seed_from_u64(7);
    for secret in ["sk-0123456789", "pass phrase é"] {
        let text = format!("héllo {secret}{secret} 世界\nBearer {secret}");
        let expected = text.replace(secret, &"*".repeat(secret.len()));
        for _ in 0..500 {
            let mut stream = create_redactor(secret).create_stream_redactor();
            let mut remaining = text.as_str();
            let mut output = String::new();
            while !remaining.is_empty() {
                let (chunk, tail) = remaining.split_at(remaining.ceil_char_boundary(rng.random_range(1..20)));
                output += str::from_utf8(&stream.push(chunk.as_bytes())).unwrap();
                remaining = tail;
            }
            assert_eq!(output + str::from_utf8(&stream.finish()).unwrap(), expected);
        }
    }
}

#[test]
fn buffering_does_not_leak_secret_prefix() {
    let count_emitted_bytes =
        |text: &str| create_redactor("sk-0123456789").create_stream_redactor().push(text.as_bytes()).len();
    assert_eq!(count_emitted_bytes("guess sk-01"), count_emitted_bytes("guess zz-99"));
    assert_eq!(count_emitted_bytes("data: 1\n\n"), 9, "a whole event is not delayed");
}

#[test]
fn common_encodings_are_redacted() {
    let secret = "s3cr3t/\"key\"+0123456789";
    let mut encodings =
        vec![serde_json::to_string(secret).unwrap(), hex::encode(secret), "s3cr3t%2F%22key%22%2B0123456789".into()];
    encodings.extend(["", "a", "ab"].map(|prefix| STANDARD.encode(format!("{prefix}{secret}"))));
    for encoding in encodings {
        let redacted = create_redactor(secret).redact_text(encoding.clone());
        assert!(redacted.replace('*', "").len() <= 8, "{encoding} became {redacted}");
    }
}
