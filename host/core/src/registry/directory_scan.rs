//! Lists the plugin files in the plugin directory.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs, io,
    os::unix::fs::MetadataExt as _,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};

/// Inode, size, mtime and ctime, each time as seconds and nanoseconds. Changes whenever a file's content may have
/// changed, including when a symlink in its path is retargeted. Stored as a JSON array.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct FileFingerprint(u64, u64, i64, i64, i64, i64);

impl FileFingerprint {
    /// Returns `None` if `path` is not a regular file.
    pub fn from_path(path: &Path) -> Option<Self> {
        let stat = fs::metadata(path).ok().filter(fs::Metadata::is_file)?;
        Some(Self(stat.ino(), stat.size(), stat.mtime(), stat.mtime_nsec(), stat.ctime(), stat.ctime_nsec()))
    }

    pub fn get_size(self) -> u64 {
        self.1
    }
}

#[derive(Default)]
pub(super) struct DirectoryScan {
    /// Keyed by path relative to the plugin directory.
    pub files: BTreeMap<PathBuf, FileFingerprint>,
    pub directories: BTreeSet<PathBuf>,
}

/// Finds `NAME.wasm` and `TENANT/NAME.wasm`. Skips dotfiles, which editors and volume mounts create.
pub(super) fn scan_directory(root: &Path) -> io::Result<DirectoryScan> {
    let mut scan = DirectoryScan::default();
    let mut pending_directories = vec![PathBuf::new()];
    while let Some(directory) = pending_directories.pop() {
        let is_root = directory.as_os_str().is_empty();
        let entries = match fs::read_dir(root.join(&directory)) {
            // For example `lost+found`.
            Err(error) if !is_root && error.kind() == io::ErrorKind::PermissionDenied => continue,
            entries => entries?,
        };
        for entry in entries {
            let file_name = entry?.file_name();
            if file_name.as_encoded_bytes().starts_with(b".") {
                continue;
            }
            let path = directory.join(file_name);
            if path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("wasm")) {
                scan.files.extend(FileFingerprint::from_path(&root.join(&path)).map(|fingerprint| (path, fingerprint)));
            } else if is_root && root.join(&path).is_dir() {
                pending_directories.push(path);
            }
        }
        scan.directories.insert(root.join(directory));
    }
    Ok(scan)
}
