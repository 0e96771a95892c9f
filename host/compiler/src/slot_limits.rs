//! The limits of the sandbox pool that a merged module must respect.

/// A slot of the pooling allocator holds one memory, one stack and this many tables.
pub const TABLES_PER_SLOT: u32 = 4;
