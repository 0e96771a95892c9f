//! `warren build`.

use std::{
    fs::{self, File},
    path::Path,
    time::Instant,
};

use anyhow::Context as _;

use super::{
    assets, javascript, language::Language, project::Project, project_config::ProjectConfig, python, rust, toolchain,
};

/// Builds `project` into `output_path`, which defaults to `NAME.wasm` in the project directory.
pub async fn build_project(
    project: &Project,
    config: &ProjectConfig,
    output_path: Option<&Path>,
) -> anyhow::Result<()> {
    let start_time = Instant::now();
    let output_path = output_path.map_or_else(|| project.get_plugin_path(), |path| Ok(std::path::absolute(path)?))?;
    assets::write_sdk(&project.directory, project.language)?;
    let work_directory = assets::get_work_directory(&project.directory);
    let _build_lock = toolchain::acquire_file_lock(&work_directory.join("build.lock")).await?;
    let built_path = work_directory.join("plugin.wasm");
    match project.language {
        Language::Rust => rust::build_plugin(project, &built_path).await?,
        Language::Python => python::build_plugin(project, config, &built_path).await?,
        Language::Js | Language::Ts => javascript::build_plugin(project, config, &built_path).await?,
    }
    config.check_plugin_size(fs::metadata(&built_path)?.len())?;
    let size = move_atomically(&built_path, &output_path)
        .with_context(|| format!("cannot write {}", output_path.display()))?;
    eprintln!("Built {} ({}) in {:.1?}", output_path.display(), bytesize::ByteSize(size), start_time.elapsed());
    Ok(())
}

/// Renames into place, so that a host that watches `output_path` never reads a partial file. Returns the size in bytes.
fn move_atomically(built_path: &Path, output_path: &Path) -> std::io::Result<u64> {
    let directory = output_path.parent().unwrap_or(output_path);
    fs::create_dir_all(directory)?;
    let temporary_file = tempfile::Builder::new().make_in(directory, |path| File::create_new(path))?;
    let size = fs::copy(built_path, temporary_file.path())?;
    temporary_file.persist(output_path)?;
    fs::remove_file(built_path)?;
    Ok(size)
}
