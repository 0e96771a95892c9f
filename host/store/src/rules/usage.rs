//! Decides how usage counters are stored and grouped.

use std::time::Duration;

use crate::records::Usage;

pub const COUNTER_COUNT: usize = 7;

/// Returns the counters in column order, saturated to the databases' signed integers, because a model server may
/// report any token count.
pub fn encode_counters(usage: Usage) -> [i64; COUNTER_COUNT] {
    let Usage { tasks, turns, failures, cpu_micros, bytes_in, bytes_out, tokens } = usage;
    [tasks, turns, failures, cpu_micros, bytes_in, bytes_out, tokens]
        .map(|counter| i64::try_from(counter).unwrap_or(i64::MAX))
}

/// Builds a [`Usage`] from `read_counter`, which is called with each counter's index, in column order.
pub fn decode_counters<E>(mut read_counter: impl FnMut(usize) -> Result<u64, E>) -> Result<Usage, E> {
    Ok(Usage {
        tasks: read_counter(0)?,
        turns: read_counter(1)?,
        failures: read_counter(2)?,
        cpu_micros: read_counter(3)?,
        bytes_in: read_counter(4)?,
        bytes_out: read_counter(5)?,
        tokens: read_counter(6)?,
    })
}

/// Returns the width of an aggregation bucket. It is a divisor, so it is at least 1.
pub fn to_bucket_millis(interval: Duration) -> i64 {
    i64::try_from(interval.as_millis()).unwrap_or(i64::MAX).max(1)
}
