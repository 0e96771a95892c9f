//! Tests of the public API that need no guest.

mod routing;
mod routing_accuracy;
