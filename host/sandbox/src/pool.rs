//! Configures and sizes Wasmtime's pooling allocator.

use warren_host_compiler::{TABLES_PER_SLOT, create_engine_config};
use wasmtime::{Enabled, Engine, InstanceAllocationStrategy, PoolingAllocationConfig};

use crate::fault::to_anyhow_error;

/// The most linear memories, and therefore slots, that one component may use.
pub const MAX_MEMORIES: u32 = 8;

/// A live sandbox takes six mappings: two for its stack and four for its memory.
const MAPPINGS_PER_SLOT: u32 = 6;
/// The mappings reserved for the allocator, threads and loaded plugins.
const RESERVED_MAPPINGS: u32 = 8_000;
/// Each slot reserves 4 GiB of address space, and the pool takes longer to set up as it grows.
const MAX_SLOTS: u32 = 16_000;
const MIN_SLOTS: u32 = 32;

/// An interpreter recurses on this stack: QuickJS takes about 1 KiB for each JavaScript call, and its own limit
/// (`build/stack-limit.ts` in the SDK) must be reached first.
const MAX_WASM_STACK_BYTES: usize = 2560 << 10;
/// The rest of a sandbox's stack, for the imports that it calls.
const HOST_STACK_BYTES: usize = 1536 << 10;
pub(crate) const STACK_BYTES: usize = MAX_WASM_STACK_BYTES + HOST_STACK_BYTES;
/// The top of a stack is zeroed in place, and the rest is released to the kernel. This covers a small turn, which then
/// has no page fault on its stack.
const STACK_KEEP_RESIDENT_BYTES: usize = 32 << 10;

/// Creates an engine with the largest pool that can be reserved. Returns it with its slot count.
pub fn create_engine() -> anyhow::Result<(Engine, usize)> {
    let mut slot_count = get_max_slot_count();
    loop {
        match create_pooled_engine(slot_count) {
            Ok(engine) => return Ok((engine, slot_count as usize)),
            // Containers and small address spaces impose limits on the reservation that cannot be queried.
            Err(error) if slot_count > MIN_SLOTS => {
                tracing::warn!("cannot reserve {slot_count} sandboxes; retrying with {}: {error:#}", slot_count / 4);
                slot_count /= 4;
            }
            Err(error) => return Err(to_anyhow_error(error).context("cannot reserve memory for sandboxes")),
        }
    }
}

fn get_max_slot_count() -> u32 {
    let limit = std::fs::read_to_string("/proc/sys/vm/max_map_count").ok().and_then(|text| text.trim().parse().ok());
    (limit.unwrap_or(65_530_u32).saturating_sub(RESERVED_MAPPINGS) / MAPPINGS_PER_SLOT).clamp(MIN_SLOTS, MAX_SLOTS)
}

fn create_pooled_engine(slot_count: u32) -> wasmtime::Result<Engine> {
    const INSTANCES_PER_COMPONENT: u32 = 200;
    let mut pool = PoolingAllocationConfig::new();
    pool.total_component_instances(slot_count)
        .total_stacks(slot_count)
        .total_memories(slot_count)
        .total_tables(slot_count * TABLES_PER_SLOT)
        .total_core_instances(slot_count * INSTANCES_PER_COMPONENT)
        .max_core_instances_per_component(INSTANCES_PER_COMPONENT)
        // Merging makes all of a plugin's libraries one large instance.
        .max_core_instance_size(16 << 20)
        .max_memories_per_component(MAX_MEMORIES)
        .max_memories_per_module(MAX_MEMORIES)
        .max_tables_per_component(MAX_MEMORIES * TABLES_PER_SLOT)
        .max_tables_per_module(TABLES_PER_SLOT)
        .table_elements(100_000)
        .async_stack_keep_resident(STACK_KEEP_RESIDENT_BYTES)
        .max_unused_warm_slots(1000);
    // With `PAGEMAP_SCAN`, resetting only the dirty pages is cheaper than releasing them to the kernel. Without it, the
    // whole range is reset, which is slower. The sizes bound the resident memory of an unused slot.
    if PoolingAllocationConfig::is_pagemap_scan_available() {
        pool.pagemap_scan(Enabled::Yes).linear_memory_keep_resident(2 << 20).table_keep_resident(256 << 10);
    }
    let mut config = create_engine_config();
    config.max_wasm_stack(MAX_WASM_STACK_BYTES).async_stack_size(STACK_BYTES);
    // Without this, a stack's pages would stay resident after its sandbox ends, and hold that sandbox's data.
    config.async_stack_zeroing(true);
    config.allocation_strategy(InstanceAllocationStrategy::Pooling(pool));
    Engine::new(&config)
}
