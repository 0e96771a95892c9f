//! The `system` import.

use std::time::Duration;

use crate::{
    bindings::system,
    guest::{Guest, MAX_RANDOM_BYTES},
};

impl system::Host for Guest {
    async fn sleep(&mut self, milliseconds: u32) -> wasmtime::Result<()> {
        tokio::time::sleep(Duration::from_millis(milliseconds.into())).await;
        Ok(())
    }

    fn random(&mut self, length: u32) -> wasmtime::Result<Vec<u8>> {
        wasmtime::ensure!(
            length <= MAX_RANDOM_BYTES,
            "`system.random` was called with length {length}; the limit is {MAX_RANDOM_BYTES}"
        );
        let mut bytes = vec![0; length as usize];
        rand::fill(bytes.as_mut_slice());
        Ok(bytes)
    }
}
