//! Standard `wasi:http`, under the same grants and bounds as the `http` import.

use wasmtime::{
    StoreContextMut,
    component::{ComponentType, Lift, Linker, LinkerInstance, Resource},
};
use wasmtime_wasi_http::{
    WasiHttpCtxView, WasiHttpView,
    p2::bindings::http::types::{HostOutgoingRequest as _, Method, OutgoingRequest},
};

use crate::{
    guest::Guest,
    network::{
        limits::{MAX_METHOD_BYTES, MAX_URL_BYTES},
        wasi_hooks::WasiHttpState,
    },
};

/// The version that `wasmtime-wasi-http` links. A test fails if the length limits below stop applying.
const TYPES_INTERFACE: &str = "wasi:http/types@0.2.12";

pub fn add_to_linker(linker: &mut Linker<Guest>) -> wasmtime::Result<()> {
    wasmtime_wasi_http::p2::add_only_http_to_linker_async(linker)?;
    // Wasmtime stores these strings in host memory, with no length limit.
    let mut types = linker.allow_shadowing(true).instance(TYPES_INTERFACE)?;
    let is_valid_length = |text: &Option<String>| text.as_ref().is_none_or(|text| text.len() <= MAX_URL_BYTES);
    let is_valid_method_length =
        |method: &Method| !matches!(method, Method::Other(name) if name.len() > MAX_METHOD_BYTES);
    limit_setter(&mut types, "set-method", is_valid_method_length, |view, request, value| {
        view.set_method(request, value)
    })?;
    limit_setter(&mut types, "set-authority", is_valid_length, |view, request, value| {
        view.set_authority(request, value)
    })?;
    limit_setter(&mut types, "set-path-with-query", is_valid_length, |view, request, value| {
        view.set_path_with_query(request, value)
    })?;
    linker.allow_shadowing(false);
    Ok(())
}

type Setter<T> = fn(&mut WasiHttpCtxView<'_>, Resource<OutgoingRequest>, T) -> wasmtime::Result<Result<(), ()>>;

/// Shadows the `outgoing-request` setter `name` with one that rejects a value that fails `is_valid`.
fn limit_setter<T: ComponentType + Lift + 'static>(
    types: &mut LinkerInstance<'_, Guest>,
    name: &str,
    is_valid: fn(&T) -> bool,
    setter: Setter<T>,
) -> wasmtime::Result<()> {
    types.func_wrap(
        &format!("[method]outgoing-request.{name}"),
        move |mut store: StoreContextMut<'_, Guest>, (request, value): (Resource<OutgoingRequest>, T)| {
            Ok((if is_valid(&value) { setter(&mut store.data_mut().http(), request, value)? } else { Err(()) },))
        },
    )
}

impl WasiHttpView for Guest {
    fn http(&mut self) -> WasiHttpCtxView<'_> {
        let state = self.network.wasi.take().unwrap_or_else(|| {
            Box::new(WasiHttpState::new(self.get_outbound_client().clone(), self.get_log().clone()))
        });
        self.network.wasi.insert(state).create_view(&mut self.table)
    }
}
