//! The contents of one virtual file.

use std::{
    fs,
    os::unix::fs::FileExt as _,
    sync::Arc,
    time::{Duration, SystemTime},
};

use parking_lot::Mutex;
use wasmtime_wasi::p2::{FsError, FsResult, bindings::filesystem::types::ErrorCode};

use crate::memory::MemoryAccount;

/// A read copies without yielding, so its size is bounded.
const MAX_READ_BYTES: u64 = 1 << 20;
/// 2000-01-01: the same in every build, and late enough for ZIP archives to store.
const BUNDLED_MODIFICATION_TIME: Duration = Duration::from_secs(946_684_800);

pub enum File {
    Bundled { source: Arc<fs::File>, offset: u64, size: u64 },
    Temporary(Mutex<Buffer>),
}

pub struct Buffer {
    bytes: Vec<u8>,
    modified: SystemTime,
    memory: Arc<MemoryAccount>,
}

impl Buffer {
    fn resize(&mut self, size: u64) -> FsResult<()> {
        let current = self.bytes.len() as u64;
        if size >= current {
            self.memory.reserve_bytes(size - current).map_err(FsError::trap)?;
            self.bytes.resize(size as usize, 0);
        } else {
            self.bytes.truncate(size as usize);
            self.bytes.shrink_to_fit();
            self.memory.release_bytes(current - size);
        }
        Ok(())
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        self.memory.release_bytes(self.bytes.len() as u64);
    }
}

impl File {
    pub(super) fn new_bundled(source: Arc<fs::File>, offset: u64, size: u64) -> Self {
        Self::Bundled { source, offset, size }
    }

    pub(super) fn new_temporary(memory: Arc<MemoryAccount>) -> Self {
        Self::Temporary(Mutex::new(Buffer { bytes: Vec::new(), modified: SystemTime::now(), memory }))
    }

    pub fn get_size(&self) -> u64 {
        match self {
            Self::Bundled { size, .. } => *size,
            Self::Temporary(buffer) => buffer.lock().bytes.len() as u64,
        }
    }

    pub fn get_modification_time(&self) -> SystemTime {
        match self {
            Self::Bundled { .. } => SystemTime::UNIX_EPOCH + BUNDLED_MODIFICATION_TIME,
            Self::Temporary(buffer) => buffer.lock().modified,
        }
    }

    /// Up to `length` bytes from `position`; none at the end of the file.
    pub fn read_at(&self, position: u64, length: u64) -> std::io::Result<Vec<u8>> {
        let file_size = self.get_size();
        let start = position.min(file_size);
        let count = length.min(MAX_READ_BYTES).min(file_size - start) as usize;
        match self {
            Self::Bundled { source, offset, .. } => {
                let mut bytes = vec![0; count];
                source.read_exact_at(&mut bytes, offset + start)?;
                Ok(bytes)
            }
            Self::Temporary(buffer) => Ok(buffer.lock().bytes[start as usize..][..count].to_vec()),
        }
    }

    pub fn write_at(&self, position: u64, bytes: &[u8]) -> FsResult<()> {
        let end = position.saturating_add(bytes.len() as u64);
        self.modify_buffer(|buffer| {
            if !bytes.is_empty() {
                buffer.resize(end.max(buffer.bytes.len() as u64))?;
                buffer.bytes[position as usize..end as usize].copy_from_slice(bytes);
            }
            Ok(())
        })
    }

    pub fn set_size(&self, size: u64) -> FsResult<()> {
        self.modify_buffer(|buffer| buffer.resize(size))
    }

    pub fn set_modification_time(&self, time: SystemTime) -> FsResult<()> {
        self.modify_buffer(|buffer| {
            buffer.modified = time;
            Ok(())
        })
    }

    fn modify_buffer(&self, modify: impl FnOnce(&mut Buffer) -> FsResult<()>) -> FsResult<()> {
        let Self::Temporary(buffer) = self else { return Err(ErrorCode::ReadOnly.into()) };
        let mut buffer = buffer.lock();
        buffer.modified = SystemTime::now();
        modify(&mut buffer)
    }
}
