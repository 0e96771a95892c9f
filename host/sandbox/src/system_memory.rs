//! Finds the memory limit of this process: the smallest of the physical memory and its cgroups' limits.

use std::path::{Path, PathBuf};

/// Assumed on a system without `/proc`.
const FALLBACK_LIMIT: u64 = 16 << 30;

pub(crate) fn detect_memory_limit() -> u64 {
    find_memory_limit(&|path| std::fs::read_to_string(path).ok()).unwrap_or(FALLBACK_LIMIT)
}

type ReadFile<'a> = &'a dyn Fn(&Path) -> Option<String>;

fn find_memory_limit(read_file: ReadFile<'_>) -> Option<u64> {
    let read_text = |path: &str| read_file(Path::new(path)).unwrap_or_default();
    let physical_bytes = find_number(&read_text("/proc/meminfo"), "MemTotal:").map(|kibibytes| kibibytes << 10);
    let memberships = read_text("/proc/self/cgroup");
    let mount_table = read_text("/proc/self/mountinfo");
    let mounts = mount_table.lines().filter_map(CgroupMount::parse);
    mounts.filter_map(|mount| mount.find_limit(&memberships, read_file)).chain(physical_bytes).min()
}

/// Returns the number that follows `key` at the start of a line.
fn find_number(text: &str, key: &str) -> Option<u64> {
    text.lines().find_map(|line| line.strip_prefix(key)?.split_whitespace().next()?.parse().ok())
}

/// A mounted cgroup v2 hierarchy, or the v1 hierarchy of the memory controller.
struct CgroupMount {
    is_v2: bool,
    /// The cgroup that `mount_point` shows. A container without a cgroup namespace has its own cgroup here.
    root: PathBuf,
    mount_point: PathBuf,
}

impl CgroupMount {
    /// `line` is in the format of proc_pid_mountinfo(5).
    fn parse(line: &str) -> Option<Self> {
        let (mount_fields, filesystem_fields) = line.split_once(" - ")?;
        let is_v2 = match filesystem_fields.split(' ').collect::<Vec<_>>()[..] {
            ["cgroup2", ..] => true,
            ["cgroup", _, options] if has_memory_controller(options) => false,
            _ => return None,
        };
        // systemd's unit names contain backslashes, which the kernel escapes.
        let mut paths = mount_fields.split(' ').skip(3).map(|path| path.replace("\\040", " ").replace("\\134", "\\"));
        Some(Self { is_v2, root: paths.next()?.into(), mount_point: paths.next()?.into() })
    }

    /// Returns the smallest limit of the process's cgroup and its ancestors. `memberships` is `/proc/self/cgroup`.
    fn find_limit(&self, memberships: &str, read_file: ReadFile<'_>) -> Option<u64> {
        let cgroup = memberships.lines().find_map(|line| {
            let (controllers, path) = line.split_once(':')?.1.split_once(':')?;
            let is_match = if self.is_v2 { controllers.is_empty() } else { has_memory_controller(controllers) };
            is_match.then_some(Path::new(path))
        })?;
        // Above `memory.high` the kernel throttles the process. `memory.stat` includes the ancestors that are not visible.
        let sources = if self.is_v2 {
            [("memory.max", ""), ("memory.high", "")]
        } else {
            [("memory.limit_in_bytes", ""), ("memory.stat", "hierarchical_memory_limit ")]
        };
        let directories = cgroup.strip_prefix(&self.root).unwrap_or(Path::new("")).ancestors();
        let limits = directories.flat_map(|directory| {
            sources.map(|(name, key)| find_number(&read_file(&self.mount_point.join(directory).join(name))?, key))
        });
        limits.flatten().min()
    }
}

fn has_memory_controller(names: &str) -> bool {
    names.split(',').any(|name| name == "memory")
}

#[cfg(test)]
mod tests {
    use super::*;

    const V2_MOUNT: &str = "30 23 0:26 / /sys/fs/cgroup rw,nosuid shared:4 - cgroup2 cgroup2 rw,nsdelegate";

    /// The machine has 8,192,000 bytes. The paths of `cgroup_files` are relative to `/sys/fs/cgroup`.
    fn find_limit(mounts: &str, memberships: &str, cgroup_files: &[(&str, &str)]) -> Option<u64> {
        find_memory_limit(&|path| {
            let text = match path.to_str()? {
                "/proc/meminfo" => "MemTotal:    8000 kB\nMemFree:     10 kB\n",
                "/proc/self/mountinfo" => mounts,
                "/proc/self/cgroup" => memberships,
                _ => cgroup_files.iter().find(|(name, _)| Path::new("/sys/fs/cgroup").join(name) == path)?.1,
            };
            Some(text.into())
        })
    }

    #[test]
    fn v2_limit_is_found_in_a_cgroup_namespace() {
        assert_eq!(find_limit(V2_MOUNT, "0::/\n", &[("memory.max", "4096\n")]), Some(4096));
        assert_eq!(find_limit(V2_MOUNT, "0::/\n", &[("memory.max", "4096\n"), ("memory.high", "2048\n")]), Some(2048));
        assert_eq!(find_limit(V2_MOUNT, "0::/\n", &[("memory.max", "max\n")]), Some(8_192_000));
    }

    #[test]
    fn v2_limit_is_the_smallest_of_all_ancestors() {
        let files = [
            ("a.slice/b.slice/warren.service/memory.max", "max\n"),
            ("a.slice/b.slice/memory.max", "9000\n"),
            ("a.slice/memory.max", "5000\n"),
            ("other.slice/memory.max", "1\n"),
        ];
        assert_eq!(find_limit(V2_MOUNT, "0::/a.slice/b.slice/warren.service\n", &files), Some(5000));
    }

    #[test]
    fn v1_limit_is_found_on_a_hybrid_host_and_in_a_container() {
        let memberships = "5:cpu,cpuacct:/other\n4:memory:/docker/abc\n0::/\n";
        let build_mounts = |root: &str| {
            format!(
                "37 36 0:33 / /sys/fs/cgroup/cpu rw - cgroup cgroup rw,cpu,cpuacct\n\
                 40 36 0:36 {root} /sys/fs/cgroup/memory rw - cgroup cgroup rw,memory\n\
                 46 36 0:42 / /sys/fs/cgroup/unified rw - cgroup2 cgroup2 rw\n"
            )
        };
        let unlimited = ("memory/memory.limit_in_bytes", "9223372036854771712\n");
        let files = [unlimited, ("memory/docker/abc/memory.limit_in_bytes", "3000\n")];
        assert_eq!(find_limit(&build_mounts("/"), memberships, &files), Some(3000));
        let files = [unlimited, ("memory/memory.stat", "cache 1\nhierarchical_memory_limit 7000\n")];
        assert_eq!(find_limit(&build_mounts("/docker/abc"), memberships, &files), Some(7000));
        assert_eq!(find_limit(&build_mounts("/docker/abc"), memberships, &[unlimited]), Some(8_192_000));
    }
}
