//! Selects the agent and skill for a message. `docs/routing.md` specifies the rules.

mod embedding;
pub mod explain;
pub mod lexical;
pub mod media;
pub mod models;
pub mod query;
mod ranking;
mod rerank;
pub mod route;
pub mod router;
mod skill_table;
mod tokenizer;
