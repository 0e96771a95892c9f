//! Generates seeded random model values, biased towards codec edge cases.

use rand::{RngExt as _, SeedableRng as _, rngs::StdRng, seq::IndexedRandom as _};
use warren_host_a2a::{
    Artifact, ArtifactChunk, Authentication, Content, Json, JsonObject, Message, Part, PushConfig, Role,
    SendConfiguration, SendMessageRequest, State, TaskStatus, Timestamp,
};

const TEXT_FRAGMENTS: &[&str] = &[
    "a", "kind", "value", "task_id", "null", " ", "\"", "\\", "\n", "\r\n", "\0", "\u{7f}", "\u{2028}", "\u{feff}",
    "é", "世界", "🦀", "[{", "}]", "data: ",
];

/// Numbers that round-trip through an `f64` with the same text.
const DOUBLE_SAFE_NUMBERS: &[&str] = &["0", "1", "-7", "0.5", "-2.25", "9007199254740991"];
const EDGE_CASE_VALUES: &[&str] =
    &["9007199254740993", "123456789012345678901234567890", "1.0", "1.10", "-0", "1E+2", "1e999", r#""\ud800""#, "[ ]"];

pub struct Sampler {
    pub rng: StdRng,
    /// Generates only JSON that round-trips through protobuf with the same text.
    pub is_protobuf_safe: bool,
}

impl Sampler {
    pub fn new(seed: u64) -> Self {
        Self { rng: StdRng::seed_from_u64(seed), is_protobuf_safe: false }
    }

    pub fn choose_one<T: Copy>(&mut self, choices: &[T]) -> T {
        *choices.choose(&mut self.rng).unwrap()
    }

    fn generate_option<T>(&mut self, generate: impl FnOnce(&mut Self) -> T) -> Option<T> {
        self.rng.random_bool(0.5).then(|| generate(self))
    }

    fn generate_vec<T>(&mut self, min_length: usize, mut generate: impl FnMut(&mut Self) -> T) -> Vec<T> {
        (0..self.rng.random_range(min_length..4)).map(|_| generate(self)).collect()
    }

    fn generate_text(&mut self) -> String {
        self.generate_vec(0, |sampler| sampler.choose_one(TEXT_FRAGMENTS)).concat()
    }

    /// Never empty, because an empty name is decoded as absent.
    fn generate_name<T: From<String>>(&mut self) -> T {
        self.generate_vec(1, |sampler| sampler.choose_one(TEXT_FRAGMENTS)).concat().into()
    }

    pub fn generate_json(&mut self, depth: u32) -> String {
        match self.rng.random_range(0..if depth == 0 { 4 } else { 6 }) {
            0 => self.choose_one(&["null", "true", "false"]).into(),
            1 if !self.is_protobuf_safe => self.choose_one(EDGE_CASE_VALUES).into(),
            1 | 2 => self.choose_one(DOUBLE_SAFE_NUMBERS).into(),
            3 => serde_json::to_string(&self.generate_text()).unwrap(),
            4 => format!("[{}]", self.generate_vec(0, |sampler| sampler.generate_json(depth - 1)).join(",")),
            _ => self.generate_object(0, depth - 1),
        }
    }

    /// The keys are sorted and unique.
    fn generate_object(&mut self, min_length: usize, depth: u32) -> String {
        let members = std::collections::BTreeMap::from_iter(
            self.generate_vec(min_length, |sampler| (sampler.generate_text(), sampler.generate_json(depth))),
        );
        let serialized_members =
            members.iter().map(|(key, value)| format!("{}:{value}", serde_json::to_string(key).unwrap()));
        format!("{{{}}}", Vec::from_iter(serialized_members).join(","))
    }

    fn generate_metadata(&mut self) -> Option<JsonObject> {
        self.generate_option(|sampler| JsonObject::parse(sampler.generate_object(1, 2)).unwrap())
    }

    pub fn generate_part(&mut self) -> Part {
        let content = match self.rng.random_range(0..4) {
            0 => Content::Text(self.generate_text()),
            1 => Content::Bytes(self.generate_vec(0, |sampler| sampler.rng.random::<[u8; 5]>()).concat()),
            2 => Content::Url(self.generate_text()),
            _ => Content::Data(Json::parse(self.generate_json(3)).unwrap()),
        };
        Part {
            content,
            media_type: self.generate_option(Self::generate_name),
            filename: self.generate_option(Self::generate_name),
            metadata: self.generate_metadata(),
        }
    }

    pub fn generate_message(&mut self) -> Message {
        Message {
            message_id: self.generate_name(),
            context_id: self.generate_option(Self::generate_name),
            task_id: self.generate_option(Self::generate_name),
            role: self.choose_one(&[Role::User, Role::Agent]),
            parts: self.generate_vec(1, Self::generate_part),
            metadata: self.generate_metadata(),
            extensions: self.generate_vec(0, Self::generate_text),
            reference_task_ids: self.generate_vec(0, Self::generate_text),
        }
    }

    pub fn generate_chunk(&mut self) -> ArtifactChunk {
        let artifact = Artifact {
            artifact_id: self.generate_name(),
            name: self.generate_option(Self::generate_name),
            description: self.generate_option(Self::generate_name),
            parts: self.generate_vec(1, Self::generate_part),
            metadata: self.generate_metadata(),
            extensions: self.generate_vec(0, Self::generate_text),
        };
        ArtifactChunk { artifact, append: self.rng.random(), last_chunk: self.rng.random() }
    }

    pub fn generate_status(&mut self) -> TaskStatus {
        let timestamp = Timestamp::from_millis(self.rng.random_range(0..1 << 45));
        TaskStatus {
            state: self.choose_one(&State::ALL),
            message: self.generate_option(Self::generate_message),
            timestamp,
        }
    }

    pub fn generate_push_config(&mut self) -> PushConfig {
        let generate_authentication = |sampler: &mut Self| Authentication {
            scheme: sampler.generate_text(),
            credentials: sampler.generate_option(Self::generate_name),
        };
        PushConfig {
            id: self.generate_option(Self::generate_name),
            task_id: Some(self.generate_name()),
            url: self.generate_text(),
            token: self.generate_option(Self::generate_name),
            authentication: self.generate_option(generate_authentication),
        }
    }

    pub fn generate_send_request(&mut self) -> SendMessageRequest {
        let configuration = SendConfiguration {
            accepted_output_modes: self.generate_vec(0, Self::generate_text),
            push: self.generate_option(Self::generate_push_config),
            history_length: self.generate_option(|sampler| sampler.choose_one(&[0, 1, -1, i32::MAX, i32::MIN])),
            return_immediately: self.rng.random(),
        };
        SendMessageRequest { message: self.generate_message(), configuration, metadata: self.generate_metadata() }
    }

    /// Returns `bytes` with one or two ranges deleted, repeated or replaced.
    pub fn corrupt_bytes(&mut self, bytes: &[u8]) -> Vec<u8> {
        let mut bytes = bytes.to_vec();
        for _ in 0..self.rng.random_range(1..3) {
            let start = self.rng.random_range(0..=bytes.len());
            let end = bytes.len().min(start + self.choose_one(&[0, 1, 1, 4, 30]));
            let replacement = match self.rng.random_range(0..4) {
                0 => Vec::new(),
                1 => bytes[start..end].repeat(self.choose_one(&[2, 200])),
                2 => vec![self.rng.random()],
                _ => self.generate_json(1).into(),
            };
            bytes.splice(start..end, replacement);
        }
        bytes
    }
}
