//! Argument parsing that several operator commands share.

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context as _, bail, ensure};
use bytes::Bytes;
use warren_host_config::{MAX_STORABLE_PLUGIN_SIZE, Name};

use crate::serve::DEFAULT_DATA_DIRECTORY;

pub fn parse_name(text: &str) -> Result<Name, String> {
    text.trim().to_owned().try_into()
}

pub fn read_plugin(file: &Path) -> anyhow::Result<Bytes> {
    let format_read_error = || format!("cannot read {}", file.display());
    let length = fs::metadata(file).with_context(format_read_error)?.len();
    let limit = MAX_STORABLE_PLUGIN_SIZE;
    ensure!(length <= limit.0, "{} is larger than {limit}, the highest server.max_plugin_size", file.display());
    Ok(fs::read(file).with_context(format_read_error)?.into())
}

pub fn get_plugin_name(file: &Path) -> Result<Name, String> {
    file.file_stem().unwrap_or_default().to_string_lossy().into_owned().try_into()
}

/// Resolves `explicit_path` if set. Otherwise searches for `.warren` in the current directory, then in its children,
/// then in its ancestors.
pub fn find_data_directory(explicit_path: Option<PathBuf>) -> anyhow::Result<PathBuf> {
    let find_in = |directory: &Path| Some(directory.join(DEFAULT_DATA_DIRECTORY)).filter(|data| data.is_dir());
    if let Some(explicit_path) = explicit_path {
        ensure!(
            explicit_path.is_dir(),
            "{} is not a directory; set --data to the host's data directory",
            explicit_path.display()
        );
        return Ok(find_in(&explicit_path).unwrap_or(explicit_path));
    }
    let current_directory = std::env::current_dir()?;
    if let Some(data) = find_in(&current_directory) {
        return Ok(data);
    }
    let candidates: Vec<_> =
        fs::read_dir(&current_directory)?.flatten().filter_map(|entry| find_in(&entry.path())).collect();
    if let [first, second, ..] = candidates.as_slice() {
        bail!("both {} and {} are data directories; choose with --data", first.display(), second.display());
    }
    let data_directory = candidates.into_iter().next().or_else(|| current_directory.ancestors().find_map(find_in));
    data_directory.with_context(|| {
        format!(
            "there is no {DEFAULT_DATA_DIRECTORY} directory in the current directory, its children or its \
             ancestors; set --data to the host's data directory"
        )
    })
}
