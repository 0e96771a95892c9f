//! The request fields that a guest may send, for each operation.
//!
//! A field is left out if it makes the provider fetch a URL or run a hosted tool, reads an object stored under the
//! shared key, selects another model, or incurs charges that the response's token counts omit.

mod anthropic;
mod gemini;
mod openai_chat;
mod openai_responses;

use super::{filter::Schema, operation::Operation};

pub fn get_request_schema(operation: Operation) -> &'static Schema {
    match operation {
        Operation::ChatCompletions => &openai_chat::REQUEST,
        Operation::Embeddings => &openai_chat::EMBEDDINGS_REQUEST,
        Operation::Responses => &openai_responses::REQUEST,
        Operation::Messages => &anthropic::REQUEST,
        Operation::GenerateContent | Operation::StreamGenerateContent => &gemini::REQUEST,
        Operation::EmbedContent => &gemini::EMBEDDING_REQUEST,
        Operation::BatchEmbedContents => &gemini::BATCH_EMBEDDING_REQUEST,
    }
}
