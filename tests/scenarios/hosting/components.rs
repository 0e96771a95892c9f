//! Derives test components from the built plugins.

use tar::EntryType;
use warren_tests::read_plugin;
use wasm_encoder::{ComponentSection as _, CustomSection};

pub type ArchiveEntry<'a> = (&'a str, EntryType, &'a [u8]);

/// Returns plugin `name` with a custom section that changes its digest.
pub fn build_variant(name: &str, marker: u8) -> Vec<u8> {
    let custom_section = [0, 3, 1, b'x', marker];
    [read_plugin(name).as_slice(), &custom_section].concat()
}

/// Returns plugin `name`, extended to instantiate a core module with `fields`. A nested component has separate index
/// spaces, so only its own component index, the last one, must be known.
pub fn add_module(name: &str, fields: &str) -> Vec<u8> {
    let component = read_plugin(name);
    let module = wat::parse_str(format!("(module {fields})")).unwrap();
    let encode_section = |id: u8, content: &[u8]| [&[id, u8::try_from(content.len()).unwrap()], content].concat();
    let encode_instance = |index: u8| [1, 0, index, 0];
    let nested = [&component[..8], &encode_section(1, &module), &encode_section(2, &encode_instance(0))].concat();
    // The toolchain leaves one nested component, which wraps the exports.
    [&component[..], &encode_section(4, &nested), &encode_section(5, &encode_instance(1))].concat()
}

/// Writes entry paths without validation, so that a test can include `..`.
pub fn create_archive(entries: &[ArchiveEntry<'_>]) -> Vec<u8> {
    let mut archive = tar::Builder::new(Vec::new());
    for (path, entry_type, content) in entries {
        let mut header = tar::Header::new_gnu();
        header.as_old_mut().name[..path.len()].copy_from_slice(path.as_bytes());
        header.set_entry_type(*entry_type);
        header.set_size(content.len() as u64);
        header.set_cksum();
        archive.append(&header, *content).unwrap();
    }
    zstd::encode_all(&*archive.into_inner().unwrap(), 1).unwrap()
}

pub fn add_archives(plugin: &str, archives: &[Vec<u8>]) -> Vec<u8> {
    let mut component = read_plugin(plugin);
    for archive in archives {
        CustomSection { name: "warren:files".into(), data: archive.into() }.append_to_component(&mut component);
    }
    component
}
