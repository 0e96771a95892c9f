//! A plugin project: its directory, language and build options.

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context as _, anyhow, bail};
use warren_host_config::Name;

use super::language::{Engine, Language};

#[derive(clap::Args)]
pub struct BuildOptions {
    /// The project: a directory with agent.py, agent.ts, agent.js or Cargo.toml
    #[arg(default_value = ".")]
    dir: PathBuf,
    /// The JavaScript engine [default: warren.engine in package.json, or the one that suits the project]
    #[arg(long, value_enum, ignore_case = true)]
    engine: Option<Engine>,
    /// The cache directory for toolchains and compiled packages [default: ~/.cache/warren/toolchains]
    #[arg(long, value_name = "DIR", env = "WARREN_TOOLCHAINS")]
    toolchains: Option<PathBuf>,
}

pub struct Project {
    pub directory: PathBuf,
    pub language: Language,
    pub engine: Option<Engine>,
    pub toolchain_directory: PathBuf,
}

pub fn get_agent_name(directory: &Path) -> anyhow::Result<String> {
    let name = directory.file_name().unwrap_or_default().to_string_lossy().into_owned();
    Name::try_from(name.clone()).map_err(|error| anyhow!("the directory name is used as the agent name: {error}"))?;
    Ok(name)
}

/// In the user's cache directory, as the XDG base directory specification defines it.
fn get_default_toolchain_directory() -> anyhow::Result<PathBuf> {
    let xdg_cache_home = std::env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
    let cache_directory = xdg_cache_home.or_else(|| Some(std::env::home_dir()?.join(".cache")));
    Ok(cache_directory.context("cannot find the home directory; pass --toolchains")?.join("warren/toolchains"))
}

impl Project {
    pub fn open(BuildOptions { dir, engine, toolchains }: BuildOptions) -> anyhow::Result<Self> {
        let directory = dir.canonicalize().with_context(|| format!("cannot open {}", dir.display()))?;
        let languages = [Language::Python, Language::Ts, Language::Js, Language::Rust];
        let Some(language) =
            languages.into_iter().find(|language| directory.join(language.get_marker_file()).is_file())
        else {
            bail!(
                "{} is not a project: it has none of {}; `warren new NAME --lang LANG` creates one",
                directory.display(),
                languages.map(Language::get_marker_file).join(", ")
            );
        };
        let toolchain_directory = std::path::absolute(toolchains.map_or_else(get_default_toolchain_directory, Ok)?)?;
        Ok(Self { directory, language, engine, toolchain_directory })
    }

    /// Returns the default output path of a build.
    pub fn get_plugin_path(&self) -> anyhow::Result<PathBuf> {
        Ok(self.directory.join(format!("{}.wasm", get_agent_name(&self.directory)?)))
    }

    /// Reads a project file and strips its byte order mark. Returns `None` if the file does not exist.
    pub fn read_file(&self, name: &str) -> anyhow::Result<Option<String>> {
        let path = self.directory.join(name);
        let text = path.exists().then(|| fs::read_to_string(&path)).transpose();
        Ok(text.with_context(|| format!("cannot read {name}"))?.map(|text| text.trim_start_matches('\u{feff}').into()))
    }
}
