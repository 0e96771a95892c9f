//! Limits each tenant to one upload at a time.

use std::collections::HashSet;

use parking_lot::Mutex;
use warren_host_a2a::Id;

use crate::{deployment::error::DeploymentError, registry::plugin_id::PluginId};

#[derive(Default)]
pub(super) struct UploadLimiter {
    uploading_tenants: Mutex<HashSet<Id>>,
}

/// The right to upload one plugin, released on drop.
pub struct UploadPermit<'a> {
    limiter: &'a UploadLimiter,
    plugin: &'a PluginId,
}

impl UploadLimiter {
    pub fn try_acquire<'a>(&'a self, plugin: &'a PluginId) -> Result<UploadPermit<'a>, DeploymentError> {
        if !self.uploading_tenants.lock().insert(plugin.tenant.clone()) {
            return Err(DeploymentError::UploadInProgress { tenant: plugin.tenant.clone() });
        }
        Ok(UploadPermit { limiter: self, plugin })
    }
}

impl UploadPermit<'_> {
    pub(super) fn plugin(&self) -> &PluginId {
        self.plugin
    }
}

impl Drop for UploadPermit<'_> {
    fn drop(&mut self) {
        self.limiter.uploading_tenants.lock().remove(&self.plugin.tenant);
    }
}
