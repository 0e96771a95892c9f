//! Merges artifact chunks into artifacts.

use std::collections::{BTreeMap, HashMap};

use serde_json::value::RawValue;

use crate::{id::Id, json::JsonObject, message::Artifact, task::ArtifactChunk};

/// Merges chunks by artifact id, in time linear in their total size.
#[derive(Clone, Debug, Default)]
pub(crate) struct ArtifactMerger {
    artifacts: Vec<Artifact>,
    index_by_id: HashMap<Id, usize>,
    /// Metadata of appended chunks, merged by key. [`Self::finish`] encodes it once, so appending stays linear.
    merged_metadata: HashMap<usize, BTreeMap<String, Box<RawValue>>>,
}

impl ArtifactMerger {
    pub fn add_chunk(&mut self, ArtifactChunk { artifact, append, .. }: ArtifactChunk) {
        let Some(&index) = self.index_by_id.get(&artifact.artifact_id) else {
            self.index_by_id.insert(artifact.artifact_id.clone(), self.artifacts.len());
            return self.artifacts.push(artifact);
        };
        let existing = &mut self.artifacts[index];
        if !append {
            self.merged_metadata.remove(&index);
            *existing = artifact;
            return;
        }
        existing.parts.extend(artifact.parts);
        if let Some(metadata) = artifact.metadata {
            let merged_metadata = self.merged_metadata.entry(index).or_default();
            for object in existing.metadata.take().iter().chain([&metadata]) {
                merged_metadata.extend(object.parse_members().into_iter().map(|(key, value)| (key, value.to_owned())));
            }
        }
    }

    pub fn finish(mut self) -> Vec<Artifact> {
        for (index, members) in self.merged_metadata {
            self.artifacts[index].metadata = JsonObject::encode(&members).ok();
        }
        self.artifacts
    }
}
