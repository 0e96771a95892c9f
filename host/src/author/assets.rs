//! The templates, SDKs and WIT embedded in the binary. `cargo package` excludes any directory with a `Cargo.toml`, and
//! other tools act on similar manifests, so such files are stored with an `.in` suffix.

use std::{
    fs::{self, DirBuilder},
    os::unix::fs::DirBuilderExt as _,
    path::{Path, PathBuf},
};

use anyhow::Context as _;
use include_dir::{Dir, DirEntry, include_dir};

use super::language::Language;
use crate::serve::DEFAULT_DATA_DIRECTORY;

static WIT: Dir = include_dir!("$CARGO_MANIFEST_DIR/assets/wit");
static SDKS: Dir = include_dir!("$CARGO_MANIFEST_DIR/assets/sdk");
static TEMPLATES: Dir = include_dir!("$CARGO_MANIFEST_DIR/assets/templates");
/// One symbolic link for each file of `examples/frameworks`, so that an example's build outputs are never embedded.
static FRAMEWORKS: Dir = include_dir!("$CARGO_MANIFEST_DIR/assets/frameworks");

/// The directory for a project's generated files.
pub fn get_work_directory(project_directory: &Path) -> PathBuf {
    project_directory.join(DEFAULT_DATA_DIRECTORY)
}

pub fn get_sdk_directory(project_directory: &Path) -> PathBuf {
    get_work_directory(project_directory).join("sdk")
}

pub fn get_wit_directory(project_directory: &Path) -> PathBuf {
    get_sdk_directory(project_directory).join("wit")
}

pub fn write_sdk(project_directory: &Path, language: Language) -> anyhow::Result<()> {
    // Mode 0700, because this is also the data directory of a host that serves the project.
    let create_result = DirBuilder::new().recursive(true).mode(0o700).create(get_work_directory(project_directory));
    create_result.with_context(|| format!("cannot write in {}", project_directory.display()))?;
    let sdk_name = if language == Language::Ts { Language::Js } else { language }.as_str();
    write_directory(
        SDKS.get_dir(sdk_name).expect("each language has an SDK"),
        &get_sdk_directory(project_directory),
        &str::to_owned,
    )?;
    write_directory(&WIT, &get_wit_directory(project_directory), &str::to_owned)
}

pub fn write_template(
    project_directory: &Path,
    language: Language,
    substitute: &dyn Fn(&str) -> String,
) -> anyhow::Result<()> {
    write_directory(
        TEMPLATES.get_dir(language.as_str()).expect("each language has a template"),
        project_directory,
        substitute,
    )
}

pub fn list_frameworks() -> impl Iterator<Item = &'static str> {
    FRAMEWORKS.dirs().filter_map(|directory| directory.path().to_str())
}

pub fn get_framework_language(framework: &str) -> Language {
    let is_python = FRAMEWORKS.contains(Path::new(framework).join(Language::Python.get_marker_file()));
    if is_python { Language::Python } else { Language::Ts }
}

pub fn write_framework(
    project_directory: &Path,
    framework: &str,
    substitute: &dyn Fn(&str) -> String,
) -> anyhow::Result<()> {
    write_directory(
        FRAMEWORKS.get_dir(framework).with_context(|| format!("no template is named {framework}"))?,
        project_directory,
        substitute,
    )
}

fn write_directory(source: &Dir, target: &Path, substitute: &dyn Fn(&str) -> String) -> anyhow::Result<()> {
    fs::create_dir_all(target).with_context(|| format!("cannot create {}", target.display()))?;
    for entry in source.entries() {
        let file_name = entry.path().file_name().unwrap_or_default().to_string_lossy();
        let path = target.join(file_name.strip_suffix(".in").unwrap_or(&file_name));
        match entry {
            DirEntry::Dir(_) if file_name == "__pycache__" => {}
            DirEntry::Dir(subdirectory) => write_directory(subdirectory, &path, substitute)?,
            DirEntry::File(file) => {
                let content = substitute(&String::from_utf8_lossy(file.contents()));
                // Preserve the mtime of an unchanged file, so that incremental builds stay valid.
                if fs::read_to_string(&path).ok().as_ref() != Some(&content) {
                    fs::write(&path, content).with_context(|| format!("cannot write {}", path.display()))?;
                }
            }
        }
    }
    Ok(())
}
