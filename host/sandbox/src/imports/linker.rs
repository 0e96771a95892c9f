//! Registers every import with the linker.

use wasmtime::{
    Engine,
    component::{HasSelf, Linker},
};

use super::{agents, filesystem, http, models, tools, wasi_http};
use crate::{bindings, guest::Guest};

pub fn create_linker(engine: &Engine) -> wasmtime::Result<Linker<Guest>> {
    let mut linker = Linker::new(engine);
    wasmtime_wasi::p2::add_to_linker_async(&mut linker)?;
    bindings::task::add_to_linker::<_, HasSelf<_>>(&mut linker, |guest| guest)?;
    bindings::log::add_to_linker::<_, HasSelf<_>>(&mut linker, |guest| guest)?;
    bindings::settings::add_to_linker::<_, HasSelf<_>>(&mut linker, |guest| guest)?;
    bindings::state::add_to_linker::<_, HasSelf<_>>(&mut linker, |guest| guest)?;
    bindings::system::add_to_linker::<_, HasSelf<_>>(&mut linker, |guest| guest)?;
    bindings::poll::add_to_linker::<_, HasSelf<_>>(&mut linker, |guest| guest)?;
    filesystem::add_to_linker(&mut linker)?;
    http::add_to_linker(&mut linker)?;
    wasi_http::add_to_linker(&mut linker)?;
    models::add_to_linker(&mut linker)?;
    tools::add_to_linker(&mut linker)?;
    agents::add_to_linker(&mut linker)?;
    Ok(linker)
}
