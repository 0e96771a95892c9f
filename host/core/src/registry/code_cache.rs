//! The on-disk cache of compiled code.

use std::{
    cmp::Reverse,
    collections::HashSet,
    fs, io,
    os::unix::fs::{DirBuilderExt as _, MetadataExt as _},
    path::{Path, PathBuf},
};

use anyhow::Context as _;

/// Unused code that is kept for rollbacks and for interrupted tasks on an earlier version: about twenty Python guests.
const MAX_UNUSED_BYTES: u64 = 1 << 30;

/// Increment this when the compiler's input or output format changes, to invalidate the cached code.
const CACHE_REVISION: u32 = 4;

const FILE_EXTENSION: &str = "cwasm";

#[derive(Clone)]
pub(super) struct CodeCache {
    directory: PathBuf,
    compatibility_hash: u64,
}

impl CodeCache {
    pub fn open(directory: &Path, compatibility_hash: u64) -> anyhow::Result<Self> {
        let result = fs::DirBuilder::new().recursive(true).mode(0o700).create(directory);
        result.with_context(|| format!("cannot create {}", directory.display()))?;
        Ok(Self { directory: directory.to_owned(), compatibility_hash })
    }

    pub fn get_path(&self, digest: &str) -> PathBuf {
        self.directory.join(format!("{digest}-{CACHE_REVISION}-{:016x}.{FILE_EXTENSION}", self.compatibility_hash))
    }

    /// Evicts the oldest files that are not in `used_paths`. Evicted code is recompiled on demand.
    pub fn evict_unused(&self, used_paths: &HashSet<PathBuf>) -> io::Result<()> {
        let mut unused_files: Vec<_> = fs::read_dir(&self.directory)?
            .filter_map(|entry| entry.and_then(|entry| Ok((entry.path(), entry.metadata()?))).ok())
            .filter(|(path, _)| path.extension().is_some_and(|extension| extension == FILE_EXTENSION))
            .filter(|(path, _)| !used_paths.contains(path))
            .collect();
        unused_files.sort_by_key(|(_, metadata)| Reverse(metadata.mtime()));
        let mut total_bytes = 0;
        for (path, metadata) in unused_files {
            total_bytes += metadata.size();
            if total_bytes > MAX_UNUSED_BYTES {
                fs::remove_file(path)?;
            }
        }
        Ok(())
    }
}
