//! The JSON encodings of A2A.

use crate::version::Version;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    /// The ProtoJSON of A2A 1.x, in every binding.
    V1,
    /// A2A 0.3 over JSON-RPC, where objects have a `kind` tag.
    V03JsonRpc,
    /// A2A 0.3 over HTTP+JSON or gRPC, whose protobuf schema differs from the JSON-RPC schema.
    V03ProtoJson,
}

impl Dialect {
    pub fn version(self) -> Version {
        if self == Self::V1 { Version::V1 } else { Version::V03 }
    }
}
