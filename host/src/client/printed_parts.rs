//! Records what has been printed of an artifact, so that content that the agent repeats is printed once.

use std::hash::{DefaultHasher, Hash as _, Hasher as _};

use warren_host_a2a::{Content, Part};

/// Text is compared without regard to part boundaries, because agents merge streamed chunks when they repeat them.
#[derive(Default)]
pub struct PrintedParts {
    text: String,
    /// One hash per part that is not text.
    content_hashes: Vec<u64>,
}

impl PrintedParts {
    pub fn record_parts(&mut self, parts: &[Part]) {
        for part in parts {
            match part.as_text() {
                Some(text) => self.text.push_str(text),
                None => self.content_hashes.push(hash_content(&part.content)),
            }
        }
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    /// Whether `part` equals the whole printed text, apart from surrounding whitespace, or equals another printed part.
    pub fn contains_part(&self, part: &Part) -> bool {
        match part.as_text() {
            Some(text) => text.trim() == self.text.trim(),
            None => self.content_hashes.contains(&hash_content(&part.content)),
        }
    }

    /// Returns the remainder of `parts` after the printed content, or `None` if `parts` does not start with it.
    pub fn strip_printed_prefix(&self, parts: &[Part]) -> Option<Vec<Part>> {
        let mut unmatched_text = self.text.as_str();
        let mut unmatched_hashes = self.content_hashes.iter();
        let mut remainder = Vec::new();
        for part in parts {
            if let Some(text) = part.as_text() {
                if let Some(suffix) = unmatched_text.strip_prefix(text) {
                    unmatched_text = suffix;
                } else {
                    remainder.push(Part::text(text.strip_prefix(std::mem::take(&mut unmatched_text))?));
                }
            } else if let Some(hash) = unmatched_hashes.next() {
                (*hash == hash_content(&part.content)).then_some(())?;
            } else {
                remainder.push(part.clone());
            }
        }
        (unmatched_text.is_empty() && unmatched_hashes.len() == 0).then_some(remainder)
    }
}

fn hash_content(content: &Content) -> u64 {
    let mut hasher = DefaultHasher::new();
    std::mem::discriminant(content).hash(&mut hasher);
    match content {
        Content::Text(text) | Content::Url(text) => text.hash(&mut hasher),
        Content::Data(data) => data.as_str().hash(&mut hasher),
        Content::Bytes(bytes) => bytes.hash(&mut hasher),
    }
    hasher.finish()
}
