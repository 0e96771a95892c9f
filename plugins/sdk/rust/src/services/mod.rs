pub mod agents;
pub mod http;
pub mod log;
pub mod models;
pub mod settings;
pub mod state;
pub mod system;
pub mod tools;
