//! Property tests of the codecs over seeded random values: each codec round-trips, and no input causes a panic.

mod client;
mod json;
mod protobuf;
mod sampler;
mod support;
