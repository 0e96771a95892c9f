//! The read-only files that are bundled with a plugin.

use std::{fs, path::Path, sync::Arc};

use warren_host_compiler::{INDEX_ENTRY_OVERHEAD_BYTES, read_bundle_index};

use super::{
    file::File,
    volume::{Entry, Volume},
};

pub struct Bundle {
    pub volume: Arc<Volume>,
    pub size: BundleSize,
}

/// What a plugin's bundled files occupy once unpacked.
#[derive(Clone, Copy, Debug, Default, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct BundleSize {
    /// In the code cache.
    pub file_bytes: u64,
    /// In memory, while the plugin is loaded.
    pub index_bytes: u64,
}

impl std::iter::Sum for BundleSize {
    fn sum<I: Iterator<Item = Self>>(sizes: I) -> Self {
        sizes.fold(Self::default(), |total, size| Self {
            file_bytes: total.file_bytes + size.file_bytes,
            index_bytes: total.index_bytes + size.index_bytes,
        })
    }
}

impl Bundle {
    /// Opens the files that the compiler appended to the code in `compiled_path`.
    pub fn open(compiled_path: &Path) -> anyhow::Result<Self> {
        let source = Arc::new(fs::File::open(compiled_path)?);
        let (index, file_bytes) = read_bundle_index(&source)?;
        let index_bytes = index.iter().map(|(path, _)| path.len() as u64 + INDEX_ENTRY_OVERHEAD_BYTES).sum();
        let entries = index.into_iter().map(|(path, extent)| {
            let create_file = |(offset, size)| Entry::File(Arc::new(File::new_bundled(source.clone(), offset, size)));
            (path, extent.map_or(Entry::Directory, create_file))
        });
        Ok(Self { volume: Arc::new(Volume::new_read_only(entries)), size: BundleSize { file_bytes, index_bytes } })
    }
}
