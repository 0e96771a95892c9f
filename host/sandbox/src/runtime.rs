//! The Wasmtime engine, its linker and its epoch thread.

use std::{
    hash::{DefaultHasher, Hash as _, Hasher as _},
    path::Path,
    sync::Arc,
};

use warren_host_compiler::CompileError;
use wasmtime::{
    Engine,
    component::{Component, Linker},
};

use crate::{
    epoch::EpochTicker,
    fault::to_anyhow_error,
    guest::Guest,
    imports::create_linker,
    pool::create_engine,
    program::{Program, classify_load_error},
};

pub struct Runtime {
    engine: Engine,
    linker: Linker<Guest>,
    epoch_ticker: EpochTicker,
    slot_count: usize,
}

impl Runtime {
    pub fn new() -> anyhow::Result<Arc<Self>> {
        let (engine, slot_count) = create_engine()?;
        let linker = create_linker(&engine).map_err(to_anyhow_error)?;
        let epoch_ticker = EpochTicker::start(&engine)?;
        Ok(Arc::new(Self { engine, linker, epoch_ticker, slot_count }))
    }

    /// The capacity of the pooling allocator.
    pub fn slot_count(&self) -> usize {
        self.slot_count
    }

    /// Returns a hash that differs between engines that cannot load each other's compiled code.
    pub fn get_compatibility_hash(&self) -> u64 {
        let mut hasher = DefaultHasher::new();
        self.engine.precompile_compatibility_hash().hash(&mut hasher);
        hasher.finish()
    }

    /// Memory-maps and links a file that [`warren_host_compiler::compile_component`] wrote.
    ///
    /// # Safety
    /// The file runs as native code. Only the host may have written it, and it must not change while it is loaded.
    #[allow(unsafe_code)]
    pub unsafe fn load_program(&self, compiled_path: &Path) -> Result<Program, CompileError> {
        // SAFETY: the caller guarantees that the file is trusted and immutable.
        let component = unsafe { Component::deserialize_file(&self.engine, compiled_path) };
        let component = component.map_err(|error| classify_load_error(&error))?;
        Program::link_component(&self.linker, &component, compiled_path)
    }

    pub(crate) fn engine(&self) -> &Engine {
        &self.engine
    }

    pub(crate) fn acquire_epoch_guard(&self) -> impl Send + use<> {
        self.epoch_ticker.acquire_guard()
    }
}
