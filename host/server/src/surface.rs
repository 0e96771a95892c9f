//! The `surface` label of metrics and traces.

/// The kind of endpoint that served a request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Surface {
    JsonRpc,
    Rest,
    Grpc,
    Mcp,
    Card,
    /// Health checks, metrics, the admin API and the console.
    Operations,
}

impl Surface {
    /// In declaration order, so that `surface as usize` is an index.
    pub const ALL: [Self; 6] = [Self::JsonRpc, Self::Rest, Self::Grpc, Self::Mcp, Self::Card, Self::Operations];

    pub fn as_label(self) -> &'static str {
        match self {
            Self::JsonRpc => "jsonrpc",
            Self::Rest => "rest",
            Self::Grpc => "grpc",
            Self::Mcp => "mcp",
            Self::Card => "card",
            Self::Operations => "operations",
        }
    }
}
