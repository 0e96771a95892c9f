//! Streams large tasks from the store in bounded memory.
//!
//! A response is not in log order: chunks merge into artifacts, and protobuf needs each length before its content. So a
//! first pass over the log computes a [`layout`], and a second copies each range of it from an encoded [`page`].
//! Concurrent readers of one task share both.

mod body;
mod encoder;
mod format;
mod layout;
mod page;
mod shared_values;

pub(crate) use body::PagedBody;
pub(crate) use encoder::{Envelope, PagedEncoder, Payload};
pub(crate) use format::TaskFormat;
