//! The locations of a host's files.

use std::path::PathBuf;

#[derive(Clone, Debug)]
pub struct Paths {
    pub plugins: PathBuf,
    pub config: PathBuf,
    pub data: PathBuf,
    /// Compiled code. Only the host may write to this directory.
    pub cache: PathBuf,
}
