//! Units of size.

pub const MIB: usize = 1 << 20;
