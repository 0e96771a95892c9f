//! Reloads keys and certificates when their files change.

use std::{
    path::PathBuf,
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::Context as _;
use parking_lot::Mutex;

/// Polling on use needs no file watcher, and also detects symlink swaps and mounts.
const RECHECK_INTERVAL: Duration = Duration::from_secs(1);

type Parser<T, const FILE_COUNT: usize> = fn([&[u8]; FILE_COUNT]) -> anyhow::Result<T>;

/// A value parsed from the files that a setting names. After an invalid edit, the previous value stays in use.
pub(crate) struct ReloadingFiles<T, const FILE_COUNT: usize = 1> {
    setting: &'static str,
    parse: Parser<T, FILE_COUNT>,
    state: Mutex<State<T, FILE_COUNT>>,
}

struct State<T, const FILE_COUNT: usize> {
    value: Option<Arc<T>>,
    /// The paths and time of the last read.
    last_read: Option<([PathBuf; FILE_COUNT], Instant)>,
    /// The result of the last read, valid or not, so that each change is parsed and logged once.
    contents: Result<[Vec<u8>; FILE_COUNT], String>,
}

impl<T, const FILE_COUNT: usize> ReloadingFiles<T, FILE_COUNT> {
    /// `paths` is `None` while the setting is unset.
    pub fn new(
        setting: &'static str,
        paths: Option<[PathBuf; FILE_COUNT]>,
        parse: Parser<T, FILE_COUNT>,
    ) -> anyhow::Result<Self> {
        let state = Mutex::new(State { value: None, last_read: None, contents: Err(String::new()) });
        let files = Self { setting, parse, state };
        if let Some(paths) = paths {
            files.reload(&mut files.state.lock(), paths)?;
        }
        Ok(files)
    }

    pub fn get_current(&self, paths: Option<[PathBuf; FILE_COUNT]>) -> Option<Arc<T>> {
        let paths = paths?;
        let mut state = self.state.lock();
        if state
            .last_read
            .as_ref()
            .is_none_or(|(last_paths, read_at)| *last_paths != paths || read_at.elapsed() >= RECHECK_INTERVAL)
        {
            match self.reload(&mut state, paths) {
                Ok(false) => {}
                Ok(true) => tracing::info!("loaded {}", self.setting),
                Err(error) => tracing::warn!("{error:#}\nThe previously loaded value stays in use."),
            }
        }
        state.value.clone()
    }

    /// Returns whether the files had changed.
    fn reload(&self, state: &mut State<T, FILE_COUNT>, paths: [PathBuf; FILE_COUNT]) -> anyhow::Result<bool> {
        let contents = read_files(&paths);
        let names = paths.each_ref().map(|path| path.display().to_string()).join(" and ");
        state.last_read = Some((paths, Instant::now()));
        if contents == state.contents {
            return Ok(false);
        }
        state.contents = contents;
        let parsed = match &state.contents {
            Ok(files) => (self.parse)(files.each_ref().map(|pem| pem.strip_prefix(b"\xef\xbb\xbf").unwrap_or(pem))),
            Err(message) => Err(anyhow::Error::msg(message.clone())),
        };
        state.value = Some(parsed.with_context(|| format!("cannot load {} from {names}", self.setting))?.into());
        Ok(true)
    }
}

fn read_files<const FILE_COUNT: usize>(paths: &[PathBuf; FILE_COUNT]) -> Result<[Vec<u8>; FILE_COUNT], String> {
    let mut contents = [const { Vec::new() }; FILE_COUNT];
    for (path, content) in paths.iter().zip(&mut contents) {
        *content = std::fs::read(path).map_err(|error| format!("{}: {error}", path.display()))?;
    }
    Ok(contents)
}
