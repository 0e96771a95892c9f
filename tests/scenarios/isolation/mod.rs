//! One tenant overloads a shared resource, and another is still served.

mod compilers;
mod connections;
mod outbound;
mod storage;
mod webhooks;
