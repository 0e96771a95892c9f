//! Divides the container's memory limit between the host's consumers, so that together they fit it.

use std::sync::LazyLock;

use warren_host_config::{Config, Size};

use crate::system_memory::detect_memory_limit;

/// Lowers the detected limit, for a host that shares its machine or whose platform hides the cgroup.
const LIMIT_VARIABLE: &str = "WARREN_MEMORY_LIMIT";

const MIB: u64 = 1 << 20;
const GIB: u64 = 1 << 30;

/// The smallest buffer capacity that a small `server.memory` results in: several bodies of the default maximum size.
const MIN_SCALED_BUFFER_BYTES: u64 = 128 * MIB;

#[derive(Clone, Copy, Debug)]
pub struct MemoryPlan {
    limit: u64,
}

impl MemoryPlan {
    /// Returns the plan for this process. The limit is read once.
    pub fn detect() -> Self {
        static PLAN: LazyLock<MemoryPlan> = LazyLock::new(|| {
            let variable_limit = std::env::var(LIMIT_VARIABLE).ok().and_then(|text| {
                Size::try_from(text).inspect_err(|error| tracing::warn!("ignoring {LIMIT_VARIABLE}: {error}")).ok()
            });
            MemoryPlan::new(detect_memory_limit().min(variable_limit.map_or(u64::MAX, |size| size.0)))
        });
        *PLAN
    }

    pub(crate) fn new(limit: u64) -> Self {
        Self { limit }
    }

    /// All compiler processes, with the plugins that the host holds for them.
    pub fn get_compiler_bytes(self) -> u64 {
        (self.limit / 4).min(4 * GIB)
    }

    /// Connections, request bodies and response bodies.
    pub fn get_buffer_bytes(self, config: &Config) -> u64 {
        let scaled_bytes = config.server.memory.map_or(u64::MAX, |size| (size.0 / 4).max(MIN_SCALED_BUFFER_BYTES));
        self.get_max_buffer_bytes().min(scaled_bytes)
    }

    /// The task logs that webhook deliveries hold.
    pub fn get_webhook_bytes(self) -> u64 {
        (self.limit / 32).min(512 * MIB)
    }

    /// The messages of the turns that wait for a sandbox.
    pub(crate) fn get_queue_bytes(self) -> u64 {
        (self.limit / 32).min(GIB)
    }

    /// The default and the upper bound of `server.memory`: all that remains, which is at least half of the limit.
    pub fn get_max_sandbox_bytes(self) -> u64 {
        // For the host's own code and heap, the store's cache and idle pool slots.
        let host_bytes = self.limit / 16;
        let buffered_bytes = self.get_max_buffer_bytes() + self.get_webhook_bytes() + self.get_queue_bytes();
        self.limit - host_bytes - buffered_bytes - self.get_compiler_bytes()
    }

    /// Returns a warning if `server.memory` is above what the limit leaves for sandboxes.
    pub fn find_config_warning(self, config: &Config) -> Option<String> {
        let max_bytes = self.get_max_sandbox_bytes();
        let configured = config.server.memory.filter(|size| size.0 > max_bytes)?;
        Some(format!(
            "server.memory is {configured}, but sandboxes get {}: buffers and compilers must also fit the memory limit \
             of {}",
            Size(max_bytes),
            Size(self.limit)
        ))
    }

    fn get_max_buffer_bytes(self) -> u64 {
        (self.limit / 8).min(2 * GIB)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse_config(text: &str) -> Config {
        Config::parse(text, "warren.toml".as_ref()).unwrap()
    }

    #[test]
    fn consumers_together_fit_the_limit() {
        for limit in [64 * MIB, 512 * MIB, 4 * GIB, 24 * GIB, 1024 * GIB] {
            let plan = MemoryPlan::new(limit);
            let total = plan.get_max_sandbox_bytes()
                + plan.get_buffer_bytes(&parse_config("server.memory = '2TiB'"))
                + plan.get_compiler_bytes()
                + plan.get_webhook_bytes()
                + plan.get_queue_bytes();
            assert!(total < limit && plan.get_max_sandbox_bytes() >= limit / 2, "{limit}");
        }
    }

    #[test]
    fn buffers_scale_with_server_memory() {
        let get_buffer_bytes = |text| MemoryPlan::new(8 * GIB).get_buffer_bytes(&parse_config(text));
        assert_eq!(get_buffer_bytes(""), GIB);
        assert_eq!(get_buffer_bytes("server.memory = '1GiB'"), 256 * MIB);
        assert_eq!(get_buffer_bytes("server.memory = '32MiB'"), 128 * MIB);
    }
}
