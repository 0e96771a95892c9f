//! The interface through which the suite calls each official client.

use serde_json::Value;

/// An official client, called with A2A 1.0 JSON. An error is the SDK's error name followed by its message.
///
/// It accepts the A2A methods, `connect` and `next`. `connect` takes `{url, binding, key, verify}` and returns the card
/// at `url`. A streaming method returns its first event; `next` returns each later event and then null.
pub trait SdkClient {
    async fn try_call_method(&mut self, method: &str, params: Value) -> Result<Value, String>;

    async fn call_method(&mut self, method: &str, params: Value) -> Value {
        self.try_call_method(method, params.clone()).await.unwrap_or_else(|error| panic!("{method} {params}: {error}"))
    }
}
