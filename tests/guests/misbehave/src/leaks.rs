//! Leaks linear memory, or host memory through WASI resources.

use std::hint::black_box;
use std::mem::forget;

use warren_sdk::Result;
use wasip2::http::types::{Fields, Method, OutgoingRequest};

use crate::units::MIB;

pub fn leak_memory(mebibytes: usize) {
    for _ in 0..mebibytes {
        forget(black_box(vec![1_u8; MIB]));
    }
}

pub fn leak_pollables() -> ! {
    loop {
        forget(wasip2::clocks::monotonic_clock::subscribe_duration(u64::from(u32::MAX)));
    }
}

pub fn leak_output_streams() -> ! {
    loop {
        forget(wasip2::cli::stdout::get_stdout());
    }
}

/// Fills each set of fields nearly to its bound, past which wasmtime traps, then starts another.
pub fn leak_http_fields() -> Result<()> {
    let value = [b'x'; 8192];
    loop {
        let fields = Fields::new();
        for _ in 0..3 {
            fields.append("x-filler", &value)?;
        }
        forget(fields);
    }
}

pub fn leak_http_methods() -> Result<()> {
    let method = Method::Other("X".repeat(8 * MIB));
    loop {
        let request = OutgoingRequest::new(Fields::new());
        request.set_method(&method).map_err(|()| "the method was rejected")?;
        forget(request);
    }
}

/// Fills the buffers of requests that are never sent.
pub fn leak_http_bodies() -> Result<()> {
    let padding = vec![1; MIB];
    loop {
        let request = OutgoingRequest::new(Fields::new());
        let body = request.body().map_err(|()| "the body was rejected")?;
        let stream = body.write().map_err(|()| "the body's stream was rejected")?;
        while let capacity @ 1.. = stream.check_write()? {
            stream.write(&padding[..MIB.min(capacity as usize)])?;
        }
        forget((stream, body, request));
    }
}
