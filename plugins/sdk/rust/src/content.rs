//! Building and reading parts, messages and artifacts.

use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;

use crate::error::Result;
use crate::types::content::{Artifact, Content, Message, Part, Reply, Role};

impl Part {
    pub fn text(text: impl Into<String>) -> Self {
        Content::Text(text.into()).into()
    }

    /// A file by value.
    pub fn bytes(bytes: impl Into<Vec<u8>>) -> Self {
        Content::Bytes(bytes.into()).into()
    }

    /// A file by reference.
    pub fn url(url: impl Into<String>) -> Self {
        Content::Url(url.into()).into()
    }

    /// Structured data. A [`Value`] also converts with `into`, which cannot fail.
    pub fn data(data: &impl Serialize) -> serde_json::Result<Self> {
        Ok(Content::Data(serde_json::to_string(data)?).into())
    }

    pub fn media_type(self, media_type: impl Into<String>) -> Self {
        Self { media_type: Some(media_type.into()), ..self }
    }

    pub fn filename(self, filename: impl Into<String>) -> Self {
        Self { filename: Some(filename.into()), ..self }
    }
}

impl From<Content> for Part {
    fn from(content: Content) -> Self {
        Self { content, media_type: None, filename: None, metadata: None }
    }
}

impl From<&str> for Part {
    fn from(text: &str) -> Self {
        Self::text(text)
    }
}

impl From<&String> for Part {
    fn from(text: &String) -> Self {
        Self::text(text)
    }
}

impl From<String> for Part {
    fn from(text: String) -> Self {
        Self::text(text)
    }
}

impl From<Value> for Part {
    fn from(data: Value) -> Self {
        Content::Data(data.to_string()).into()
    }
}

impl From<Vec<Part>> for Reply {
    fn from(parts: Vec<Part>) -> Self {
        Self { parts, metadata: None, extensions: Vec::new() }
    }
}

impl From<Vec<Part>> for Artifact {
    fn from(parts: Vec<Part>) -> Self {
        Self { id: String::new(), name: None, description: None, parts, metadata: None, extensions: Vec::new() }
    }
}

/// A user's message, as a test would send it.
impl From<Vec<Part>> for Message {
    fn from(parts: Vec<Part>) -> Self {
        Self {
            id: String::new(),
            role: Role::User,
            parts,
            metadata: None,
            extensions: Vec::new(),
            reference_task_ids: Vec::new(),
        }
    }
}

macro_rules! impl_metadata_setter {
    ($($type:ty),*) => {$(
        impl $type {
            /// Sets the metadata, a JSON object.
            pub fn metadata(self, metadata: Value) -> Self {
                Self { metadata: Some(metadata.to_string()), ..self }
            }
        }
    )*};
}

impl_metadata_setter!(Part, Reply, Artifact, Message);

macro_rules! impl_part_container {
    ($($type:ty: $separator:literal),*) => {$(
        impl<P: Into<Part>> From<P> for $type {
            fn from(part: P) -> Self {
                vec![part.into()].into()
            }
        }

        impl $type {
            /// The text parts: a message's joined by line breaks, and an artifact's chunks with nothing between.
            pub fn text(&self) -> String {
                iterate_texts(&self.parts).collect::<Vec<_>>().join($separator)
            }

            /// The first data part, if there is one.
            pub fn data<T: DeserializeOwned>(&self) -> Result<Option<T>> {
                parse_first_data(&self.parts)
            }

            /// Marks this as using the extension with the given URI.
            pub fn extension(mut self, uri: impl Into<String>) -> Self {
                self.extensions.push(uri.into());
                self
            }
        }
    )*};
}

impl_part_container!(Reply: "\n", Artifact: "", Message: "\n");

pub(crate) fn iterate_texts(parts: &[Part]) -> impl Iterator<Item = &str> {
    parts.iter().filter_map(|part| match &part.content {
        Content::Text(text) => Some(text.as_str()),
        _ => None,
    })
}

pub(crate) fn parse_first_data<T: DeserializeOwned>(parts: &[Part]) -> Result<Option<T>> {
    let data = parts.iter().find_map(|part| match &part.content {
        Content::Data(json) => Some(serde_json::from_str(json)),
        _ => None,
    });
    Ok(data.transpose().map_err(|error| format!("cannot deserialize the data part: {error}"))?)
}

impl Artifact {
    /// Sets the id, which is unique in the task. Without one the host chooses.
    pub fn id(self, id: impl Into<String>) -> Self {
        Self { id: id.into(), ..self }
    }

    pub fn name(self, name: impl Into<String>) -> Self {
        Self { name: Some(name.into()), ..self }
    }

    pub fn description(self, description: impl Into<String>) -> Self {
        Self { description: Some(description.into()), ..self }
    }
}
