//! Shares the compiler processes fairly between tenants, within the memory that the host's plan gives them.

use std::{path::Path, sync::Arc, time::Duration};

use warren_host_a2a::Id;
use warren_host_budget::{Budget, BudgetExhausted, Permit};
use warren_host_compiler::{CompileError, MAX_COMPILER_MEMORY, compile_component};
use warren_host_config::Size;
use warren_host_sandbox::{Admission, MemoryPlan};

/// With at least two compilers, one tenant cannot hold them all.
const MIN_COMPILER_COUNT: u64 = 2;
const MAX_COMPILER_COUNT: u64 = 4;

/// Enough for a Python plugin without large dependencies.
const PREFERRED_COMPILER_BYTES: u64 = 768 << 20;

/// Measured: a plugin of 0.1 MB takes 70 MiB to compile, one of 2 MB takes 135 MiB, and one of 22 MB takes 530 MiB.
const BASE_ESTIMATE_BYTES: u64 = 192 << 20;
const ESTIMATE_PER_PLUGIN_BYTE: u64 = 24;

pub(crate) struct CompilerPool {
    budget: Budget,
    /// The memory that each permit guarantees. A compiler that needs more borrows it from `admission`.
    bytes_per_compiler: u64,
    admission: Arc<Admission>,
}

/// The right to hold one plugin in memory, compile it and run its `describe` export.
pub(crate) struct CompilerPermit {
    _permit: Permit,
}

impl CompilerPool {
    pub fn new(plan: MemoryPlan, admission: Arc<Admission>) -> Self {
        let total_bytes = plan.get_compiler_bytes();
        let compiler_count = (total_bytes / PREFERRED_COMPILER_BYTES).clamp(MIN_COMPILER_COUNT, MAX_COMPILER_COUNT);
        let budget = Budget::new("compilers", compiler_count);
        Self { budget, bytes_per_compiler: total_bytes / compiler_count, admission }
    }

    pub async fn acquire_permit(&self, tenant: &Id, timeout: Duration) -> Result<CompilerPermit, BudgetExhausted> {
        Ok(CompilerPermit { _permit: self.budget.acquire(tenant, 1, timeout).await? })
    }

    /// Compiles with the estimated memory and then, if that is too little, with the most that this host can give. So
    /// a rejection never depends on the host's load.
    pub async fn compile_plugin(
        &self,
        _permit: &CompilerPermit,
        wasm: &[u8],
        output_path: &Path,
    ) -> Result<(), CompileError> {
        let plugin_bytes = wasm.len() as u64;
        let max_bytes =
            (self.bytes_per_compiler + self.admission.get_max_loan_bytes()).min(MAX_COMPILER_MEMORY.0 + plugin_bytes);
        let estimated_bytes =
            (BASE_ESTIMATE_BYTES + plugin_bytes * ESTIMATE_PER_PLUGIN_BYTE).clamp(self.bytes_per_compiler, max_bytes);
        let compile_with_memory = async |total_bytes: u64| {
            let _loan = self.admission.borrow_memory(total_bytes - self.bytes_per_compiler)?;
            // The host's copy of the plugin counts too.
            Some(compile_component(wasm, output_path, Size(total_bytes.saturating_sub(plugin_bytes))).await)
        };
        let mut failed_bytes = 0;
        for total_bytes in [estimated_bytes, self.bytes_per_compiler, max_bytes] {
            if total_bytes <= failed_bytes {
                continue;
            }
            match compile_with_memory(total_bytes).await {
                Some(Err(CompileError::MemoryLimit(_))) if total_bytes < max_bytes => failed_bytes = total_bytes,
                Some(result) => return result,
                None => {}
            }
        }
        Err(CompileError::Unavailable("sandboxes or other compilers hold the memory that the compiler needs".into()))
    }
}
