//! The virtual file systems of a sandbox: its plugin's read-only bundled files, and a private `/tmp`.

mod bundle;
mod file;
mod volume;

pub use bundle::{Bundle, BundleSize};

pub use file::File;
pub use volume::{Entry, Volume, join_path};
