//! `wasi:filesystem`. This module implements the descriptors of the bundled files and `/tmp`, and Wasmtime those of
//! granted directories. Both kinds have the same resource type, and differ in the type of their table entry.

mod descriptor;
mod directories;
mod handles;
mod types;

use wasmtime::component::{HasSelf, Linker};
use wasmtime_wasi::p2::bindings::filesystem as wit;

use crate::guest::Guest;

pub fn add_to_linker(linker: &mut Linker<Guest>) -> wasmtime::Result<()> {
    linker.allow_shadowing(true);
    wit::types::add_to_linker::<_, HasSelf<_>>(linker, |guest| guest)?;
    wit::preopens::add_to_linker::<_, HasSelf<_>>(linker, |guest| guest)?;
    linker.allow_shadowing(false);
    Ok(())
}
