//! Shares a bounded resource fairly between tenants.

mod budget;
mod refusals;
mod shares;
#[cfg(test)]
mod tests;

pub use budget::{Budget, BudgetUsage, Permit, get_budget_usage};
pub use refusals::{BudgetExhausted, RefusalCount, get_refusal_counts, record_refusal};
