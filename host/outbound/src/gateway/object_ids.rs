//! Binds the ids of stored Responses API objects to the tenant that created them.
//!
//! Any holder of the provider's key can read a stored response or item by its id, and libraries refer to earlier output
//! in this way by default. So the host appends an HMAC to each id that a guest receives, and forwards only ids with
//! a valid one. No state is kept, so an id stays valid across restarts and on other hosts.

use std::sync::LazyLock;

use aws_lc_rs::{constant_time::verify_slices_are_equal, hmac};
use serde_json::Value;
use warren_host_config::ModelConfig;

/// In hexadecimal digits. A 64-bit tag suffices, since each guess costs a request to the host.
const TAG_LENGTH: usize = 16;

/// Signs the ids of a server that has no key. They are valid only in this process.
static PROCESS_SECRET: LazyLock<[u8; 32]> = LazyLock::new(rand::random);

pub struct ObjectIdSigner(hmac::Key);

impl ObjectIdSigner {
    pub fn new(model: &ModelConfig, tenant: &str) -> Self {
        let secret = model.endpoint.key.as_ref().map_or(&PROCESS_SECRET[..], |key| key.secret.expose().as_bytes());
        let tenant_secret = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, secret), tenant.as_bytes());
        Self(hmac::Key::new(hmac::HMAC_SHA256, tenant_secret.as_ref()))
    }

    fn compute_tag(&self, id: &str) -> String {
        hex::encode(&hmac::sign(&self.0, id.as_bytes()).as_ref()[..TAG_LENGTH / 2])
    }

    /// Returns the provider's id if `signed_id` was issued to this tenant.
    pub fn verify_id<'a>(&self, signed_id: &'a str) -> Option<&'a str> {
        let (id, tag) = signed_id.split_at_checked(signed_id.len().checked_sub(TAG_LENGTH)?)?;
        verify_slices_are_equal(self.compute_tag(id).as_bytes(), tag.as_bytes()).is_ok().then_some(id)
    }

    /// Signs the ids in a response object, or in an event of its stream. The content of an item is left alone: a model
    /// writes it, so a guest could choose the ids in it.
    pub fn sign_ids(&self, object: &mut Value) {
        for name in ["id", "item_id", "previous_response_id"] {
            self.sign_member(object, name);
        }
        if let Some(response) = object.get_mut("response") {
            self.sign_ids(response);
        }
        if let Some(item) = object.get_mut("item") {
            self.sign_member(item, "id");
        }
        let items = object.get_mut("output").and_then(Value::as_array_mut);
        items.into_iter().flatten().for_each(|item| self.sign_member(item, "id"));
    }

    fn sign_member(&self, object: &mut Value, name: &str) {
        if let Some(Value::String(id)) = object.get_mut(name)
            && !id.is_empty()
        {
            let tag = self.compute_tag(id);
            id.push_str(&tag);
        }
    }
}
