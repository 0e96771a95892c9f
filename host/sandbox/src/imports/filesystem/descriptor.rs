//! An open file or directory of a virtual volume, and its streams.

use std::{
    hash::{BuildHasher as _, RandomState},
    sync::{Arc, LazyLock},
    time::{Duration, SystemTime},
};

use bytes::Bytes;
use wasmtime_wasi::p2::{
    FsError, FsResult, InputStream, OutputStream, Pollable, StreamError, StreamResult,
    bindings::{
        clocks::wall_clock::Datetime,
        filesystem::types::{
            DescriptorFlags, DescriptorStat, DescriptorType, DirectoryEntry, ErrorCode, MetadataHashValue,
            NewTimestamp, OpenFlags,
        },
    },
};

use crate::files::{Entry, File, Volume, join_path};

const MAX_WRITE_BYTES: usize = 1 << 20;

/// Keyed, so that inode numbers do not reveal the host's addresses.
static INODE_HASHER: LazyLock<RandomState> = LazyLock::new(RandomState::new);

#[derive(Clone)]
pub(super) struct VirtualDescriptor {
    pub volume: Arc<Volume>,
    pub path: String,
    pub entry: Entry,
    pub flags: DescriptorFlags,
}

pub(super) fn get_entry_type(entry: &Entry) -> DescriptorType {
    match entry {
        Entry::Directory => DescriptorType::Directory,
        Entry::File(_) => DescriptorType::RegularFile,
    }
}

impl VirtualDescriptor {
    pub fn open_root(volume: Arc<Volume>, path: String) -> Self {
        let mutate_flag =
            if volume.is_writable() { DescriptorFlags::MUTATE_DIRECTORY } else { DescriptorFlags::empty() };
        Self { volume, path, entry: Entry::Directory, flags: DescriptorFlags::READ | mutate_flag }
    }

    pub fn resolve_path(&self, relative_path: &str) -> FsResult<String> {
        match self.entry {
            Entry::Directory => join_path(&self.path, relative_path),
            Entry::File(_) => Err(ErrorCode::NotDirectory.into()),
        }
    }

    pub fn open_for_reading(&self, relative_path: &str) -> FsResult<Self> {
        self.open_path(relative_path, OpenFlags::empty(), DescriptorFlags::READ)
    }

    pub fn open_path(&self, relative_path: &str, open_flags: OpenFlags, flags: DescriptorFlags) -> FsResult<Self> {
        let path = self.resolve_path(relative_path)?;
        let needs_directory = open_flags.contains(OpenFlags::DIRECTORY) || relative_path.ends_with('/');
        let is_modifying = flags.contains(DescriptorFlags::WRITE) || open_flags.contains(OpenFlags::TRUNCATE);
        let entry = match self.volume.find_entry(&path) {
            Some(_) if open_flags.contains(OpenFlags::CREATE | OpenFlags::EXCLUSIVE) => {
                return Err(ErrorCode::Exist.into());
            }
            Some(entry) => entry,
            None if open_flags.contains(OpenFlags::CREATE) && !needs_directory => self.volume.create_file(&path)?,
            None => return Err(ErrorCode::NoEntry.into()),
        };
        match &entry {
            Entry::Directory if is_modifying => return Err(ErrorCode::IsDirectory.into()),
            Entry::Directory => return Ok(Self::open_root(self.volume.clone(), path)),
            Entry::File(_) if needs_directory => return Err(ErrorCode::NotDirectory.into()),
            Entry::File(_) if is_modifying && !self.volume.is_writable() => return Err(ErrorCode::ReadOnly.into()),
            Entry::File(file) if open_flags.contains(OpenFlags::TRUNCATE) => file.set_size(0)?,
            Entry::File(_) => {}
        }
        Ok(Self { volume: self.volume.clone(), path, entry, flags })
    }

    /// Returns the file if the descriptor was opened with `access`.
    pub fn get_file(&self, access: DescriptorFlags) -> FsResult<&Arc<File>> {
        match &self.entry {
            Entry::File(file) if self.flags.contains(access) => Ok(file),
            Entry::File(_) => Err(ErrorCode::BadDescriptor.into()),
            Entry::Directory => Err(ErrorCode::IsDirectory.into()),
        }
    }

    pub fn get_stat(&self) -> DescriptorStat {
        let (size, modified) = match &self.entry {
            Entry::File(file) => (file.get_size(), file.get_modification_time()),
            // Caches of directory listings compare this time, and entries can be added at any moment.
            Entry::Directory if self.volume.is_writable() => (0, SystemTime::now()),
            Entry::Directory => (0, SystemTime::UNIX_EPOCH),
        };
        let since_epoch = modified.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
        let time = Some(Datetime { seconds: since_epoch.as_secs(), nanoseconds: since_epoch.subsec_nanos() });
        DescriptorStat {
            type_: get_entry_type(&self.entry),
            link_count: 1,
            size,
            data_access_timestamp: time,
            data_modification_timestamp: time,
            status_change_timestamp: time,
        }
    }

    /// Only files store a timestamp, and only the modification time.
    pub fn set_modification_time(&self, time: NewTimestamp) -> FsResult<()> {
        let time = match time {
            NewTimestamp::NoChange => return Ok(()),
            NewTimestamp::Now => SystemTime::now(),
            NewTimestamp::Timestamp(Datetime { seconds, nanoseconds }) => Duration::from_secs(seconds)
                .checked_add(Duration::from_nanos(nanoseconds.into()))
                .and_then(|since_epoch| SystemTime::UNIX_EPOCH.checked_add(since_epoch))
                .ok_or(ErrorCode::Overflow)?,
        };
        match &self.entry {
            Entry::File(file) => file.set_modification_time(time),
            Entry::Directory if self.volume.is_writable() => Ok(()),
            Entry::Directory => Err(ErrorCode::ReadOnly.into()),
        }
    }

    pub fn get_inode(&self) -> MetadataHashValue {
        let lower = match &self.entry {
            Entry::File(file) => INODE_HASHER.hash_one(Arc::as_ptr(file)),
            Entry::Directory => INODE_HASHER.hash_one((Arc::as_ptr(&self.volume), &self.path)),
        };
        MetadataHashValue { lower, upper: 0 }
    }
}

/// A cursor by name, so that a listing holds no copy of its directory and survives removals.
pub(super) struct DirectoryStream {
    pub directory: VirtualDescriptor,
    pub previous_name: String,
}

impl DirectoryStream {
    pub fn read_entry(&mut self) -> Option<DirectoryEntry> {
        let (name, entry) = self.directory.volume.find_next_child(&self.directory.path, &self.previous_name)?;
        self.previous_name.clone_from(&name);
        Some(DirectoryEntry { type_: get_entry_type(&entry), name })
    }
}

pub(super) struct FileStream {
    pub file: Arc<File>,
    /// `None` in append mode.
    pub position: Option<u64>,
}

impl InputStream for FileStream {
    fn read(&mut self, length: usize) -> StreamResult<Bytes> {
        let position = self.position.get_or_insert_default();
        let bytes = self
            .file
            .read_at(*position, length as u64)
            .map_err(|error| StreamError::LastOperationFailed(error.into()))?;
        if bytes.is_empty() && length > 0 {
            return Err(StreamError::Closed);
        }
        *position += bytes.len() as u64;
        Ok(bytes.into())
    }
}

impl OutputStream for FileStream {
    fn write(&mut self, bytes: Bytes) -> StreamResult<()> {
        let to_stream_error = |error: FsError| match error.downcast() {
            Ok(code) => StreamError::LastOperationFailed(code.into()),
            Err(trap) => StreamError::Trap(trap),
        };
        self.file.write_at(self.position.unwrap_or_else(|| self.file.get_size()), &bytes).map_err(to_stream_error)?;
        self.position = self.position.map(|position| position + bytes.len() as u64);
        Ok(())
    }

    fn flush(&mut self) -> StreamResult<()> {
        Ok(())
    }

    fn check_write(&mut self) -> StreamResult<usize> {
        Ok(MAX_WRITE_BYTES)
    }
}

#[async_trait::async_trait]
impl Pollable for FileStream {
    async fn ready(&mut self) {}
}
