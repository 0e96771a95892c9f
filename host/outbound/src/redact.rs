//! Redacts secrets that a server echoes in its response.

use std::sync::Arc;

use base64::{
    Engine as _,
    engine::general_purpose::{STANDARD_NO_PAD, URL_SAFE_NO_PAD},
};
use memchr::memmem::Finder;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;
use warren_host_config::{Endpoint, Secret};

use crate::error::Error;

/// Shorter patterns would cause false positives in ordinary text.
const MIN_SECRET_LENGTH: usize = 8;
const URL_RESERVED_CHARACTERS: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

/// Replaces each byte of a secret with an asterisk, which preserves lengths and offsets. Cheap to clone.
#[derive(Clone, Default)]
pub struct Redactor(Arc<[Finder<'static>]>);

impl Redactor {
    pub fn new<'a>(secrets: impl IntoIterator<Item = &'a Secret>) -> Self {
        let mut patterns: Vec<_> = secrets.into_iter().flat_map(|secret| generate_encodings(secret.expose())).collect();
        // Longest first, so that a secret that contains another is redacted completely.
        patterns.sort_by(|left, right| right.len().cmp(&left.len()).then_with(|| left.cmp(right)));
        patterns.dedup();
        Self(patterns.iter().map(|pattern| Finder::new(pattern).into_owned()).collect())
    }

    /// Redacts the key of `endpoint`, unless it is a short placeholder such as `ollama`.
    pub fn from_endpoint(endpoint: &Endpoint) -> Self {
        Self::new(
            endpoint.key.iter().map(|key| &key.secret).filter(|secret| secret.expose().len() >= MIN_SECRET_LENGTH),
        )
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn redact_bytes(&self, bytes: &mut [u8]) {
        for finder in &*self.0 {
            let mut offset = 0;
            while let Some(match_offset) = finder.find(&bytes[offset..]) {
                let start = offset + match_offset;
                offset = start + finder.needle().len();
                bytes[start..offset].fill(b'*');
            }
        }
    }

    pub fn redact_text(&self, text: String) -> String {
        if self.is_empty() {
            return text;
        }
        let mut bytes = text.into_bytes();
        self.redact_bytes(&mut bytes);
        // Patterns are valid UTF-8, so only whole characters were overwritten.
        String::from_utf8(bytes).unwrap_or_default()
    }

    pub fn redact_json(&self, value: Value) -> Value {
        match value {
            Value::String(text) => self.redact_text(text).into(),
            Value::Array(items) => items.into_iter().map(|item| self.redact_json(item)).collect(),
            Value::Object(members) => {
                members.into_iter().map(|(key, value)| (self.redact_text(key), self.redact_json(value))).collect()
            }
            other => other,
        }
    }

    pub fn redact_error(&self, error: Error) -> Error {
        Error { message: self.redact_text(error.message), ..error }
    }

    pub fn create_stream_redactor(&self) -> StreamRedactor {
        let iter_patterns = || self.0.iter().map(Finder::needle);
        StreamRedactor {
            max_pattern_length: iter_patterns().map(<[u8]>::len).max().unwrap_or(0),
            has_only_graphic_patterns: iter_patterns().flatten().all(u8::is_ascii_graphic),
            redactor: self.clone(),
            buffer: Vec::new(),
        }
    }
}

/// The encodings in which servers commonly echo a secret: plaintext, JSON, percent, HTML, hex and base64.
fn generate_encodings(secret: &str) -> impl Iterator<Item = String> {
    let quoted = Value::from(secret).to_string();
    let json = &quoted[1..quoted.len() - 1];
    let mut encodings = vec![
        json.to_owned(),
        json.replace('/', "\\/"),
        utf8_percent_encode(secret, URL_RESERVED_CHARACTERS).to_string(),
        secret.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;"),
        hex::encode(secret),
        hex::encode_upper(secret),
    ];
    // Base64 has three encodings of a secret, one per alignment. Only whole 3-byte groups are independent of the
    // surrounding data.
    for remainder in (0..3).filter_map(|skipped_bytes| secret.as_bytes().get(skipped_bytes..)) {
        let groups = &remainder[..remainder.len() / 3 * 3];
        encodings.extend([STANDARD_NO_PAD.encode(groups), URL_SAFE_NO_PAD.encode(groups)]);
    }
    let plaintext = (!secret.is_empty()).then(|| secret.to_owned());
    encodings.into_iter().filter(|pattern| pattern.len() >= MIN_SECRET_LENGTH).chain(plaintext)
}

/// Redacts a streamed body, including secrets that span chunk boundaries.
pub struct StreamRedactor {
    redactor: Redactor,
    max_pattern_length: usize,
    has_only_graphic_patterns: bool,
    buffer: Vec<u8>,
}

impl StreamRedactor {
    /// Adds `chunk` and returns the redacted bytes that are safe to emit, ending on a character boundary.
    ///
    /// The trailing partial word is always buffered. Buffering only the prefix of a secret would be an oracle: a plugin
    /// that controls the echoed text could guess the secret one byte at a time.
    pub fn push(&mut self, chunk: &[u8]) -> Vec<u8> {
        self.buffer.extend_from_slice(chunk);
        self.redactor.redact_bytes(&mut self.buffer);
        let could_continue_pattern =
            |byte: &&u8| if self.has_only_graphic_patterns { byte.is_ascii_graphic() } else { **byte != b'\n' };
        let retained_length =
            self.buffer.iter().rev().take(self.max_pattern_length).take_while(could_continue_pattern).count();
        let split_index = self.buffer.len() - retained_length;
        let is_char_boundary = |index: &usize| self.buffer.get(*index).is_none_or(|byte| byte & 0xc0 != 0x80);
        let remainder = self
            .buffer
            .split_off((split_index.saturating_sub(3)..=split_index).rfind(is_char_boundary).unwrap_or(split_index));
        std::mem::replace(&mut self.buffer, remainder)
    }

    /// Returns the buffered bytes. Call it at the end of the body.
    pub fn finish(&mut self) -> Vec<u8> {
        std::mem::take(&mut self.buffer)
    }
}
