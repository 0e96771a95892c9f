//! The module merger never panics, and turns a valid component into a valid one.
#![no_main]

// By path, so that Wasmtime is not compiled with instrumentation.
#[path = "../../../../host/compiler/src/merge/mod.rs"]
mod merge;
#[path = "../../../../host/compiler/src/slot_limits.rs"]
mod slot_limits;

/// An empty custom section that marks a component as having a shared library.
const DYLINK_SECTION: &[u8] = b"\0\x09\x08dylink.0";

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok(component) = wat::parse_bytes(bytes) else { return };
    if let Some(merged) = merge::merge_libraries(&[&component, DYLINK_SECTION].concat()) {
        wasmparser::Validator::new().validate_all(&merged).map(drop).unwrap();
    }
});
