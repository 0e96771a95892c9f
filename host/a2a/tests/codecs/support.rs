//! Helpers shared by the codec tests.

use serde::Serialize;
use warren_host_a2a::{Content, Part};

use crate::sampler::Sampler;

pub const SEED_COUNT: u64 = 1000;

pub fn create_samplers() -> impl Iterator<Item = (u64, Sampler)> {
    (0..SEED_COUNT).map(|seed| (seed, Sampler::new(seed)))
}

/// Also asserts that the JSON is one line, as the data of a server-sent event must be.
pub fn serialize_single_line(value: &impl Serialize) -> String {
    let json = serde_json::to_string(value).unwrap();
    assert!(!json.contains(['\n', '\r']), "{json}");
    json
}

/// In 0.3, only a file part has a media type and a filename.
pub fn strip_fields_absent_from_0_3(parts: &mut [Part]) {
    for part in parts.iter_mut().filter(|part| matches!(part.content, Content::Text(_) | Content::Data(_))) {
        part.media_type = None;
        part.filename = None;
    }
}
