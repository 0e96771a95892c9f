//! Identifiers.

use std::sync::Arc;

use crate::timestamp::Timestamp;

/// A name or identifier. Cloning it increments a reference count.
pub type Id = Arc<str>;

/// Generates a UUIDv7. Ids sort by creation time, which keeps the store's indexes append-only, and the 74 random bits
/// make them unguessable.
pub fn generate_id() -> Id {
    let millis = Timestamp::now().as_millis().unsigned_abs();
    let id = uuid::Builder::from_unix_timestamp_millis(millis, &rand::random()).into_uuid();
    Id::from(&*id.hyphenated().encode_lower(&mut uuid::Uuid::encode_buffer()))
}
