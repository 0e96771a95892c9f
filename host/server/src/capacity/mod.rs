//! Shares connections, open requests and request bodies fairly between tenants.

mod budgets;
mod connections;
mod lease;

pub(crate) use budgets::ServerBudgets;
pub(crate) use connections::{CONNECTION_BYTES, ConnectionEntry, ConnectionSlot};
pub(crate) use lease::RequestLease;
