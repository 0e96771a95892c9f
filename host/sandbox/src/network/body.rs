//! The response body that a guest reads.

use warren_host_outbound::{RedactedBody, Result};

use super::metered_body::MeteredBody;

pub enum GuestResponseBody {
    Http(RedactedBody),
    Model(MeteredBody),
}

impl GuestResponseBody {
    /// Returns the next non-empty chunk, or `None` at the end of the body. Cancel-safe.
    pub async fn read_chunk(&mut self) -> Result<Option<Vec<u8>>> {
        match self {
            Self::Http(body) => body.read_chunk().await,
            Self::Model(body) => body.read_chunk().await,
        }
    }
}
