//! Selects the project files to bundle, and appends them to a built component as archives.

use std::{
    collections::HashSet,
    fs::{self, File},
    io::Write as _,
    path::{Path, PathBuf},
};

use anyhow::Context as _;
use ignore::{DirEntry, WalkBuilder};
use warren_host_compiler::SECTION_NAME;
use wasm_encoder::{ComponentSection as _, CustomSection};

/// In gitignore syntax. It takes precedence over `.gitignore`, so `!PATTERN` adds files.
const IGNORE_FILE: &str = ".warrenignore";
/// Tool directories, and the config file, which may contain secrets.
const EXCLUDED_NAMES: [&str; 5] = [".git", ".warren", "__pycache__", "node_modules", "warren.toml"];

/// A project's files, relative to its directory.
pub struct ProjectFiles {
    /// Readable by top-level code at build time.
    pub visible: Vec<PathBuf>,
    /// Readable in a turn. Hidden and ignored files often contain credentials, so they are excluded unless they
    /// are code.
    pub bundled: Vec<PathBuf>,
}

fn is_excluded(entry: &DirEntry) -> bool {
    let name = entry.file_name().to_string_lossy();
    // `load_dotenv()` would copy the keys in `.env` into the snapshot.
    let is_dotenv = name == ".env" || name.starts_with(".env.");
    let is_python_environment = ["pyvenv.cfg", "conda-meta"].iter().any(|marker| entry.path().join(marker).exists());
    let is_plugin = entry.depth() == 1 && name.ends_with(".wasm");
    EXCLUDED_NAMES.contains(&&*name) || is_dotenv || is_python_environment || is_plugin
}

fn list_files(root: &Path, skips_ignored: bool) -> anyhow::Result<Vec<PathBuf>> {
    let mut walker = WalkBuilder::new(root);
    walker.standard_filters(skips_ignored).git_global(false).git_exclude(false).ignore(false).require_git(false);
    walker.add_custom_ignore_filename(IGNORE_FILE).sort_by_file_name(Ord::cmp).follow_links(true);
    let mut files = Vec::new();
    for entry in walker.filter_entry(|entry| !is_excluded(entry)).build() {
        match entry {
            Ok(entry) if entry.path().is_file() => files.push(entry.path().strip_prefix(root)?.to_owned()),
            // Editors keep dangling links as lock files.
            Err(error) if error.io_error().is_none_or(|error| error.kind() != std::io::ErrorKind::NotFound) => {
                return Err(error).with_context(|| format!("cannot list the files of {}", root.display()));
            }
            _ => {}
        }
    }
    Ok(files)
}

pub fn list_project_files(root: &Path, code_extension: &str) -> anyhow::Result<ProjectFiles> {
    let unignored_files: HashSet<_> = list_files(root, true)?.into_iter().collect();
    let visible = list_files(root, false)?;
    let is_hidden = |path: &Path| path.iter().any(|name| name.as_encoded_bytes().starts_with(b"."));
    let is_code =
        |path: &Path| path.extension().is_some_and(|extension| extension == code_extension) && !is_hidden(path);
    let bundled = visible.iter().filter(|path| unignored_files.contains(*path) || is_code(path)).cloned().collect();
    Ok(ProjectFiles { visible, bundled })
}

/// Mirrors `files` in `target`, with hard links where the file system allows.
pub fn stage_files(root: &Path, files: &[PathBuf], target: &Path) -> anyhow::Result<()> {
    for file in files {
        let link_file = || {
            let source = root.join(file).canonicalize()?;
            let destination = target.join(file);
            fs::create_dir_all(destination.parent().unwrap_or(target))?;
            fs::hard_link(&source, &destination).or_else(|_| fs::copy(&source, &destination).map(drop))
        };
        link_file().with_context(|| format!("cannot copy {} for the build", file.display()))?;
    }
    Ok(())
}

/// Creates a tar.zst archive of `files`, which are relative to `root`, under the guest path `directory`.
pub fn create_archive(root: &Path, files: &[PathBuf], directory: &str) -> anyhow::Result<Vec<u8>> {
    let mut archive = tar::Builder::new(zstd::Encoder::new(Vec::new(), zstd::DEFAULT_COMPRESSION_LEVEL)?);
    archive.mode(tar::HeaderMode::Deterministic);
    archive.sparse(false);
    for file in files {
        let append_result = archive.append_path_with_name(root.join(file), Path::new(directory).join(file));
        append_result.with_context(|| format!("cannot bundle {}", file.display()))?;
    }
    Ok(archive.into_inner()?.finish()?)
}

pub fn append_archive(plugin_path: &Path, archive: &[u8]) -> anyhow::Result<()> {
    let mut section = Vec::new();
    CustomSection { name: SECTION_NAME.into(), data: archive.into() }.append_to_component(&mut section);
    Ok(File::options().append(true).open(plugin_path)?.write_all(&section)?)
}
