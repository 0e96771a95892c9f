//! Admission control: accounts for sandbox slots and memory by tenant and for the host, and queues the turns that
//! exceed a limit.

mod capacity;
mod controller;
mod queue;
#[cfg(test)]
mod tests;

pub use capacity::ResourceRequest;
pub use controller::{Admission, MemoryLoan, Permit, Priority, TenantLoad, Ticket};
