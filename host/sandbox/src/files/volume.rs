//! A tree of virtual files. Paths are normalized, relative to the volume's root, which is the empty path.

use std::{collections::BTreeMap, ops::Bound, sync::Arc};

use parking_lot::RwLock;
use warren_host_compiler::MAX_PATH_BYTES;
use wasmtime_wasi::p2::{FsError, FsResult, bindings::filesystem::types::ErrorCode};

use super::file::File;
use crate::memory::MemoryAccount;

/// Renaming a directory moves each entry below it without yielding.
const MAX_TEMPORARY_ENTRY_COUNT: usize = 20_000;
/// The memory overhead of an entry, excluding its path.
const ENTRY_OVERHEAD_BYTES: usize = 256;

#[derive(Clone)]
pub enum Entry {
    Directory,
    File(Arc<File>),
}

/// A parent's path and a name, so that the entries of a directory are adjacent.
type Key = (Box<str>, Box<str>);

pub struct Volume {
    entries: RwLock<BTreeMap<Key, Entry>>,
    /// None if the volume is read-only.
    memory: Option<Arc<MemoryAccount>>,
}

fn split_path(path: &str) -> Key {
    let (parent, name) = path.rsplit_once('/').unwrap_or(("", path));
    (parent.into(), name.into())
}

fn get_entry_size((parent, name): &Key) -> u64 {
    (parent.len() + name.len() + ENTRY_OVERHEAD_BYTES) as u64
}

/// Resolves `relative` from the directory `base`, which it may not leave. There are no symbolic links to follow.
pub fn join_path(base: &str, relative: &str) -> FsResult<String> {
    if base.len() + relative.len() >= MAX_PATH_BYTES {
        return Err(ErrorCode::NameTooLong.into());
    }
    if relative.starts_with('/') {
        return Err(ErrorCode::NotPermitted.into());
    }
    let mut names = Vec::new();
    for name in relative.split('/') {
        match name {
            "" | "." => {}
            ".." => drop(names.pop().ok_or(ErrorCode::NotPermitted)?),
            _ => names.push(name),
        }
    }
    Ok((!base.is_empty()).then_some(base).into_iter().chain(names).collect::<Vec<_>>().join("/"))
}

impl Volume {
    /// `entries` must include every ancestor of its paths.
    pub(super) fn new_read_only(entries: impl Iterator<Item = (String, Entry)>) -> Self {
        Self { entries: RwLock::new(entries.map(|(path, entry)| (split_path(&path), entry)).collect()), memory: None }
    }

    pub(crate) fn new_temporary(memory: Arc<MemoryAccount>) -> Self {
        Self { entries: RwLock::default(), memory: Some(memory) }
    }

    fn get_memory(&self) -> FsResult<&Arc<MemoryAccount>> {
        Ok(self.memory.as_ref().ok_or(ErrorCode::ReadOnly)?)
    }

    pub fn is_writable(&self) -> bool {
        self.memory.is_some()
    }

    pub fn find_entry(&self, path: &str) -> Option<Entry> {
        if path.is_empty() { Some(Entry::Directory) } else { self.entries.read().get(&split_path(path)).cloned() }
    }

    /// The first entry of `directory` whose name sorts after `previous_name`.
    pub fn find_next_child(&self, directory: &str, previous_name: &str) -> Option<(String, Entry)> {
        let start = Bound::Excluded((directory.into(), previous_name.into()));
        let entries = self.entries.read();
        let ((parent, name), entry) = entries.range((start, Bound::Unbounded)).next()?;
        (**parent == *directory).then(|| (name.to_string(), entry.clone()))
    }

    pub fn create_file(&self, path: &str) -> FsResult<Entry> {
        let entry = Entry::File(Arc::new(File::new_temporary(self.get_memory()?.clone())));
        self.create_entry(path, entry.clone())?;
        Ok(entry)
    }

    pub fn create_entry(&self, path: &str, entry: Entry) -> FsResult<()> {
        if self.find_entry(path).is_some() {
            return Err(ErrorCode::Exist.into());
        }
        self.check_parent(path)?;
        if self.entries.read().len() >= MAX_TEMPORARY_ENTRY_COUNT && self.is_writable() {
            return Err(ErrorCode::InsufficientSpace.into());
        }
        self.insert_entry(split_path(path), entry)
    }

    fn check_parent(&self, path: &str) -> FsResult<()> {
        match self.find_entry(&split_path(path).0).ok_or(ErrorCode::NoEntry)? {
            Entry::Directory => Ok(()),
            Entry::File(_) => Err(ErrorCode::NotDirectory.into()),
        }
    }

    fn insert_entry(&self, key: Key, entry: Entry) -> FsResult<()> {
        self.get_memory()?.reserve_bytes(get_entry_size(&key)).map_err(FsError::trap)?;
        self.entries.write().insert(key, entry);
        Ok(())
    }

    fn take_entry(&self, key: &Key) -> FsResult<Entry> {
        let memory = self.get_memory()?;
        // Only the root exists without an entry.
        let entry = self.entries.write().remove(key).ok_or(ErrorCode::Busy)?;
        memory.release_bytes(get_entry_size(key));
        Ok(entry)
    }

    /// Removes a file, or with `is_directory` an empty directory. An open file keeps its contents.
    pub fn remove_entry(&self, path: &str, is_directory: bool) -> FsResult<()> {
        self.get_memory()?;
        match self.find_entry(path).ok_or(ErrorCode::NoEntry)? {
            Entry::Directory if !is_directory => Err(ErrorCode::IsDirectory.into()),
            Entry::Directory if self.find_next_child(path, "").is_some() => Err(ErrorCode::NotEmpty.into()),
            Entry::File(_) if is_directory => Err(ErrorCode::NotDirectory.into()),
            _ => self.take_entry(&split_path(path)).map(drop),
        }
    }

    pub fn rename_entry(&self, old_path: &str, new_path: &str) -> FsResult<()> {
        self.get_memory()?;
        let is_directory = matches!(self.find_entry(old_path).ok_or(ErrorCode::NoEntry)?, Entry::Directory);
        if old_path == new_path {
            return Ok(());
        }
        self.check_parent(new_path)?;
        let is_inside =
            |path: &str| path.strip_prefix(old_path).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'));
        if old_path.is_empty() || is_inside(new_path) {
            return Err(ErrorCode::Invalid.into());
        }
        let descendants: Vec<Key> = {
            let entries = self.entries.read();
            let candidates = entries.range((old_path.into(), "".into())..).map(|(key, _)| key);
            candidates.take_while(|key| key.0.starts_with(old_path)).filter(|key| is_inside(&key.0)).cloned().collect()
        };
        if descendants
            .iter()
            .any(|(parent, name)| parent.len() - old_path.len() + new_path.len() + name.len() >= MAX_PATH_BYTES)
        {
            return Err(ErrorCode::NameTooLong.into());
        }
        if self.find_entry(new_path).is_some() {
            self.remove_entry(new_path, is_directory)?;
        }
        self.insert_entry(split_path(new_path), self.take_entry(&split_path(old_path))?)?;
        for key in descendants {
            let entry = self.take_entry(&key)?;
            self.insert_entry((format!("{new_path}{}", &key.0[old_path.len()..]).into(), key.1), entry)?;
        }
        Ok(())
    }
}
