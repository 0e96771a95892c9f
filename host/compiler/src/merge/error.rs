//! The error that abandons a merge.

/// The component uses a construct that interpreter snapshots do not use.
#[derive(Debug)]
pub struct Unsupported;

pub type Error = wasm_encoder::reencode::Error<Unsupported>;
pub type Result<T> = std::result::Result<T, Error>;

pub const UNSUPPORTED: Error = Error::UserError(Unsupported);
