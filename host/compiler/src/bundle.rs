//! The format of a plugin's bundled files, which are zstd-compressed tar archives in custom sections.
//!
//! The compiler's process unpacks them after the compiled code, so that one cache entry holds both and sandboxes share
//! them through the page cache. The layout is: code, file contents, a JSON index, and the offsets of the
//! contents and of the index, each a little-endian `u64`.

use std::{
    fs,
    io::{self, Read as _, Write},
    os::unix::fs::FileExt as _,
    path::{Component, Path},
};

use anyhow::{Context as _, bail, ensure};
use warren_host_config::Size;
use wasmparser::{Chunk, Parser, Payload};

pub const SECTION_NAME: &str = "warren:files";

/// Linux's `PATH_MAX`.
pub const MAX_PATH_BYTES: usize = 4096;

/// Source code compresses about fivefold. The ratio stops a decompression bomb.
const MAX_EXPANSION_RATIO: u64 = 20;
/// Added to the limit, so that a small plugin can bundle highly compressible files.
const EXPANSION_ALLOWANCE: Size = Size::from_mebibytes(64);
/// The index stays in the host's memory. The largest agent frameworks take about 4 MiB.
const MAX_INDEX_SIZE: Size = Size::from_mebibytes(32);
/// The memory overhead of an index entry, excluding its path.
pub const INDEX_ENTRY_OVERHEAD_BYTES: u64 = 128;
/// Each top-level directory is preopened, and counts toward `limits.resources`.
const MAX_ROOT_COUNT: usize = 16;

/// A path, and for a file the offset and size of its contents in the compiled file.
pub type BundleEntry = (String, Option<(u64, u64)>);

/// Reads the index that `append_files` wrote to `compiled_file`. Also returns the size of the file contents.
pub fn read_bundle_index(compiled_file: &fs::File) -> anyhow::Result<(Vec<BundleEntry>, u64)> {
    let mut trailer = [[0; size_of::<u64>()]; 2];
    let index_end = compiled_file.metadata()?.len().saturating_sub(size_of_val(&trailer) as u64);
    compiled_file.read_exact_at(trailer.as_flattened_mut(), index_end)?;
    let [contents_start, index_start] = trailer.map(u64::from_le_bytes);
    // JSON takes up to six bytes for one byte of a path.
    let index_size = index_end.checked_sub(index_start).filter(|size| *size <= 6 * MAX_INDEX_SIZE.0);
    let index_size = index_size.with_context(|| format!("the index offset {index_start} is out of range"))?;
    let mut index = vec![0; index_size as usize];
    compiled_file.read_exact_at(&mut index, index_start)?;
    Ok((serde_json::from_slice(&index)?, index_start.saturating_sub(contents_start)))
}

/// Writes the files of `component` to `output`, which already holds `offset` bytes of compiled code. The outer error
/// means that `component` is invalid; the inner error is a failed write to `output`.
pub(crate) fn append_files(component: &[u8], output: &mut impl Write, offset: u64) -> anyhow::Result<io::Result<()>> {
    let limit = Size(component.len() as u64 * MAX_EXPANSION_RATIO + EXPANSION_ALLOWANCE.0);
    let mut unpacker =
        Unpacker { output, offset, limit, remaining_bytes: limit.0, index: Default::default(), index_bytes: 0 };
    for section in find_sections(component)? {
        if let Err(error) =
            unpacker.unpack_archive(section).with_context(|| format!("the {SECTION_NAME} section is not valid"))?
        {
            return Ok(Err(error));
        }
    }
    let root_count = unpacker.index.keys().filter(|path| !path.contains('/')).count();
    ensure!(
        root_count <= MAX_ROOT_COUNT,
        "the plugin bundles {root_count} top-level directories; the limit is {MAX_ROOT_COUNT}"
    );
    let mut trailer = serde_json::to_vec(&Vec::from_iter(unpacker.index))?;
    trailer.extend(offset.to_le_bytes());
    trailer.extend(unpacker.offset.to_le_bytes());
    Ok(output.write_all(&trailer))
}

/// Returns the `SECTION_NAME` sections of the outermost component.
fn find_sections(mut remaining: &[u8]) -> anyhow::Result<Vec<&[u8]>> {
    let mut parser = Parser::new(0);
    let mut sections = Vec::new();
    while let Chunk::Parsed { mut consumed, payload } = parser.parse(remaining, true)? {
        match payload {
            Payload::CustomSection(section) if section.name() == SECTION_NAME => sections.push(section.data()),
            Payload::ModuleSection { unchecked_range, .. } | Payload::ComponentSection { unchecked_range, .. } => {
                consumed += (unchecked_range.end - unchecked_range.start) as usize;
            }
            Payload::End(_) => break,
            _ => {}
        }
        remaining = remaining.get(consumed..).context("a section extends past the end of the component")?;
    }
    Ok(sections)
}

struct Unpacker<'a, W> {
    output: &'a mut W,
    offset: u64,
    limit: Size,
    remaining_bytes: u64,
    index: std::collections::BTreeMap<String, Option<(u64, u64)>>,
    index_bytes: u64,
}

impl<W: Write> Unpacker<'_, W> {
    fn unpack_archive(&mut self, section: &[u8]) -> anyhow::Result<io::Result<()>> {
        let mut decoder = zstd::Decoder::with_buffer(section)?.take(self.remaining_bytes);
        let unpacked = self.unpack_entries(&mut tar::Archive::new(&mut decoder));
        self.remaining_bytes = decoder.limit();
        ensure!(self.remaining_bytes > 0, "the files expand to more than the limit of {}", self.limit);
        unpacked
    }

    fn unpack_entries(&mut self, archive: &mut tar::Archive<impl io::Read>) -> anyhow::Result<io::Result<()>> {
        let mut buffer = vec![0; 64 << 10];
        for entry in archive.entries()? {
            let mut entry = entry?;
            let path = normalize_path(&entry.path()?)?;
            let start = self.offset;
            match entry.header().entry_type() {
                tar::EntryType::Directory => self.add_entry(&path, None)?,
                tar::EntryType::Regular if path.contains('/') => {
                    while let count @ 1.. = entry.read(&mut buffer)? {
                        if let Err(error) = self.output.write_all(&buffer[..count]) {
                            return Ok(Err(error));
                        }
                        self.offset += count as u64;
                    }
                    ensure!(self.offset - start == entry.size(), "{path:?} is truncated");
                    self.add_entry(&path, Some((start, entry.size())))?;
                }
                _ => bail!("{path:?} must be a directory, or a regular file inside one"),
            }
        }
        Ok(Ok(()))
    }

    /// Adds `path` and its missing ancestors. A later file replaces an earlier one.
    fn add_entry(&mut self, mut path: &str, mut extent: Option<(u64, u64)>) -> anyhow::Result<()> {
        while !path.is_empty() {
            if let Some(previous) = self.index.insert(path.to_owned(), extent) {
                ensure!(previous.is_some() == extent.is_some(), "{path:?} is both a file and a directory");
                break;
            }
            self.index_bytes += path.len() as u64 + INDEX_ENTRY_OVERHEAD_BYTES;
            ensure!(
                self.index_bytes <= MAX_INDEX_SIZE.0,
                "the index of the bundled files exceeds the limit of {MAX_INDEX_SIZE}"
            );
            path = path.rsplit_once('/').map_or("", |(parent, _)| parent);
            extent = None;
        }
        Ok(())
    }
}

fn normalize_path(path: &Path) -> anyhow::Result<String> {
    ensure!(path.as_os_str().len() <= MAX_PATH_BYTES, "a path is longer than {MAX_PATH_BYTES} bytes");
    let names =
        path.components().filter(|component| *component != Component::CurDir).map(|component| match component {
            Component::Normal(name) => name.to_str(),
            _ => None,
        });
    let names = names.collect::<Option<Vec<_>>>();
    Ok(names.with_context(|| format!("{path:?} must be a relative UTF-8 path without `..`"))?.join("/"))
}
