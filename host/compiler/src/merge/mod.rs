//! Links a plugin's shared libraries into one module before it is compiled.
//!
//! The Python and JavaScript toolchains build an interpreter as shared libraries, which import their function table.
//! Wasmtime initializes a module's own table lazily, but an imported table eagerly for every sandbox, and it resolves
//! every import for each instance. That would take most of a turn's time. The result is validated like any other
//! component, so a bug here can affect only the plugin itself.

mod component;
mod error;
mod index_spaces;
mod linker;
mod module_builder;
mod parsed_module;
mod sections;

use wasmparser::{Parser, Payload, Validator};

/// Returns a component equivalent to `wasm`, or `None` if `wasm` is invalid, has no shared library or cannot be merged.
pub(super) fn merge_libraries(wasm: &[u8]) -> Option<Vec<u8>> {
    let is_library = |payload| matches!(payload, Payload::CustomSection(section) if section.name() == "dylink.0");
    if !Parser::new(0).parse_all(wasm).map_while(|payload| payload.ok()).any(is_library) {
        return None;
    }
    // Validation guarantees that every index is in range.
    Validator::new().validate_all(wasm).ok()?;
    component::rewrite_component(wasm).ok()
}
