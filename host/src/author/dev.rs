//! `warren dev`: serves the project directory and rebuilds on changes. The host hot-reloads each built plugin.

use std::{
    collections::BTreeMap,
    fs,
    os::unix::fs::MetadataExt as _,
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

use super::{
    build::build_project,
    project::{Project, get_agent_name},
    project_config::ProjectConfig,
};
use crate::serve;

/// Polling a few source files is cheaper than a file system event for every change in `target` or `node_modules`.
const POLL_INTERVAL: Duration = Duration::from_millis(200);

/// Build outputs, and the config file, which the host reloads. Any other file may be source code or bundled data.
const IGNORED_NAMES: [&str; 6] =
    ["target", "node_modules", "__pycache__", "package-lock.json", "Cargo.lock", "warren.toml"];
/// Plugins, logs, and editors' backups.
const IGNORED_SUFFIXES: [&str; 4] = [".wasm", ".log", "~", "#"];

type SourceSnapshot = BTreeMap<PathBuf, (Option<SystemTime>, u64)>;

pub async fn run_dev_server(project: Project, listen_address: String) -> anyhow::Result<()> {
    get_agent_name(&project.directory)?;
    let mut built_snapshot = rebuild_project(&project).await;
    let watch_loop = async {
        loop {
            tokio::time::sleep(POLL_INTERVAL).await;
            if scan_sources(&project.directory) != built_snapshot {
                built_snapshot = rebuild_project(&project).await;
            }
        }
    };
    let options = serve::ServeOptions {
        dir: project.directory.clone(),
        listen: listen_address,
        data: None,
        config: None,
        cache: None,
    };
    tokio::select! {
        result = serve::serve_directory(options) => result,
        never = watch_loop => never,
    }
}

/// Returns the snapshot taken before the build, so that an edit during the build triggers another one.
async fn rebuild_project(project: &Project) -> SourceSnapshot {
    let snapshot = scan_sources(&project.directory);
    let build = async { build_project(project, &ProjectConfig::load(project)?, None).await };
    if let Err(error) = build.await {
        eprintln!("error: {error:#}\nWaiting for a change; the last good build, if any, is still served.");
    }
    snapshot
}

fn scan_sources(root: &Path) -> SourceSnapshot {
    let mut snapshot = SourceSnapshot::new();
    let mut pending_directories = vec![root.to_owned()];
    // Ignore files that stdout or stderr is redirected to: otherwise each build would trigger the next.
    let output_file_ids =
        ["/dev/stdout", "/dev/stderr"].map(|stream| fs::metadata(stream).ok().as_ref().map(get_file_id));
    while let Some(directory) = pending_directories.pop() {
        for entry in fs::read_dir(directory).into_iter().flatten().flatten() {
            let path = entry.path();
            if !is_source_candidate(&entry.file_name().to_string_lossy()) {
                continue;
            }
            if entry.file_type().is_ok_and(|file_type| file_type.is_dir()) {
                let is_python_environment = path.join("pyvenv.cfg").exists();
                pending_directories.extend((!is_python_environment).then_some(path));
            } else if let Ok(metadata) = fs::metadata(&path)
                && metadata.is_file()
                && !output_file_ids.contains(&Some(get_file_id(&metadata)))
            {
                snapshot.insert(path, (metadata.modified().ok(), metadata.len()));
            }
        }
    }
    snapshot
}

fn is_source_candidate(name: &str) -> bool {
    !(name.starts_with('.')
        || IGNORED_NAMES.contains(&name)
        || IGNORED_SUFFIXES.iter().any(|suffix| name.ends_with(suffix)))
}

fn get_file_id(metadata: &fs::Metadata) -> (u64, u64) {
    (metadata.dev(), metadata.ino())
}
