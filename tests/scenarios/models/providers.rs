//! The model clients, against strict mocks of each provider.

mod anthropic_mock;
mod chat_mocks;
mod fixture;
mod formats;
mod gemini_mock;
mod mock;
mod options;
mod reasoning_state;
mod responses_mock;
mod tool_loop;
