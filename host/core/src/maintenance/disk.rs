//! Decides which tenants stop writing when the store's disk is nearly full.

use warren_host_store::DiskSpace;

/// The disk is nearly full once less than a tenth of it, or this, is available.
const MAX_RESERVE_BYTES: u64 = 2 << 30;

/// A tenant this small is never the cause of a full disk.
const MIN_LIMIT_BYTES: u64 = 16 << 20;

/// The largest consumer stops at the reserve, the second at half of it, the third at a quarter, and all others here.
const MAX_RESERVE_HALVINGS: usize = 3;

/// Returns the stored size at which a tenant is refused. `rank` is the number of tenants with no `quota.storage` that
/// store more than its `stored_bytes`.
///
/// The limit includes what the tenant may still write, so a burst stops in time even between two measurements.
pub(super) fn compute_disk_limit(space: DiskSpace, rank: usize, stored_bytes: u64) -> u64 {
    let reserve = (space.total_bytes / 10).min(MAX_RESERVE_BYTES) >> rank.min(MAX_RESERVE_HALVINGS);
    let size_at_full_disk = stored_bytes.saturating_add(space.available_bytes);
    // On a disk that other files have filled, a tenant may still grow until it stores as much as remains available.
    size_at_full_disk.saturating_sub(reserve).max(size_at_full_disk / 2).max(MIN_LIMIT_BYTES)
}

#[cfg(test)]
mod tests {
    use super::*;

    const MIB: u64 = 1 << 20;

    /// Returns, for tenants with `sizes` in descending order, whether each is refused. All sizes are in MiB.
    fn find_refusals<const N: usize>(available: u64, sizes: [u64; N]) -> [bool; N] {
        let space = DiskSpace { available_bytes: available * MIB, total_bytes: 100_000 * MIB };
        std::array::from_fn(|rank| sizes[rank] * MIB >= compute_disk_limit(space, rank, sizes[rank] * MIB))
    }

    #[test]
    fn tenants_are_refused_in_order_of_size() {
        let sizes = [50_000, 40_000, 5000, 3000, 10];
        assert_eq!(find_refusals(2049, sizes), [false; 5]);
        assert_eq!(find_refusals(2048, sizes), [true, false, false, false, false]);
        assert_eq!(find_refusals(1000, sizes), [true, true, false, false, false]);
        assert_eq!(find_refusals(500, sizes), [true, true, true, false, false]);
        assert_eq!(find_refusals(0, sizes), [true, true, true, true, false]);
    }

    #[test]
    fn tenant_smaller_than_the_available_space_is_not_refused() {
        assert_eq!(find_refusals(1000, [999]), [false]);
        assert_eq!(find_refusals(1000, [1000]), [true]);
    }
}
