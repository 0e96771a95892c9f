//! Limits what a tenant's plugins occupy: the components in the store, and their bundled files once unpacked.

use warren_host_config::Size;
use warren_host_sandbox::BundleSize;

use crate::deployment::error::DeploymentError;

/// Without `quota.storage`. A plugin's files can expand to twenty times its size.
const DEFAULT_MAX_BUNDLED_FILES: Size = Size::from_mebibytes(4096);

/// The indexes are in memory. That of a plugin with a large agent framework takes about 4 MiB.
const MAX_BUNDLE_INDEXES: Size = Size::from_mebibytes(128);

/// A tenant's usage, without the bundled files of the version that a deployment replaces.
pub(super) struct StorageUsage {
    pub quota: Option<Size>,
    pub stored_bytes: u64,
    pub bundles: BundleSize,
}

impl StorageUsage {
    /// Checks that a component of `plugin_bytes`, with `bundle` unpacked, can be added.
    pub fn check_addition(&self, plugin_bytes: u64, bundle: BundleSize) -> Result<(), DeploymentError> {
        let file_bytes = self.bundles.file_bytes + bundle.file_bytes;
        if let Some(quota) = self.quota.filter(|quota| self.stored_bytes + plugin_bytes + file_bytes > quota.0) {
            return Err(DeploymentError::StorageQuotaExceeded {
                plugin_size: Size(plugin_bytes + bundle.file_bytes),
                stored_size: Size(self.stored_bytes + self.bundles.file_bytes),
                quota,
            });
        }
        if self.quota.is_none() && bundle.file_bytes > 0 && file_bytes > DEFAULT_MAX_BUNDLED_FILES.0 {
            return Err(DeploymentError::BundledFilesTooLarge {
                size: Size(file_bytes),
                limit: DEFAULT_MAX_BUNDLED_FILES,
            });
        }
        let index_bytes = self.bundles.index_bytes + bundle.index_bytes;
        if bundle.index_bytes > 0 && index_bytes > MAX_BUNDLE_INDEXES.0 {
            return Err(DeploymentError::BundleIndexesTooLarge { size: Size(index_bytes), limit: MAX_BUNDLE_INDEXES });
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bundled_files_and_their_indexes_are_bounded_without_a_quota() {
        let bundles = BundleSize { file_bytes: DEFAULT_MAX_BUNDLED_FILES.0 - 1, index_bytes: MAX_BUNDLE_INDEXES.0 - 1 };
        let usage = StorageUsage { quota: None, stored_bytes: 0, bundles };
        let check_bundle = |file_bytes, index_bytes| usage.check_addition(1, BundleSize { file_bytes, index_bytes });
        assert!(check_bundle(1, 1).is_ok());
        assert!(matches!(check_bundle(2, 1), Err(DeploymentError::BundledFilesTooLarge { .. })));
        assert!(matches!(check_bundle(1, 2), Err(DeploymentError::BundleIndexesTooLarge { .. })));
    }
}
