//! Locates the workspace and its build artifacts.

use std::path::{Path, PathBuf};

use aws_lc_rs::digest::{SHA256, digest};

/// Returns the root of the checkout.
pub fn get_workspace_root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("the tests are in the workspace")
}

/// Finds the `warren` binary of the same Cargo profile as the current executable.
pub fn find_binary() -> PathBuf {
    let current_exe = std::env::current_exe().expect("the path of the current executable");
    let binary_path = current_exe.ancestors().map(|directory| directory.join("warren")).find(|path| path.is_file());
    binary_path.expect("`warren` is built: run `make test`")
}

/// Returns the path of a plugin or test guest that `make plugins` built.
pub fn get_plugin_path(name: &str) -> PathBuf {
    get_workspace_root().join(format!("target/plugins/{name}.wasm"))
}

/// Reads a plugin or test guest that `make plugins` built.
pub fn read_plugin(name: &str) -> Vec<u8> {
    std::fs::read(get_plugin_path(name)).unwrap_or_else(|_| panic!("{name}.wasm is built: run `make test`"))
}

/// Returns the digest in hex, the format of plugin versions and hashed keys.
pub fn compute_sha256(bytes: impl AsRef<[u8]>) -> String {
    hex::encode(digest(&SHA256, bytes.as_ref()))
}
