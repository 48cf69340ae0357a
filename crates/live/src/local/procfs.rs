//! Figures from Linux's /proc. Any process may be gone by the time that it is read, and then counts as nothing.

use std::collections::HashMap;
use std::fs::{read_dir, read_to_string};
use std::path::{Path, PathBuf};

use procfs_core::process::{Io, Schedstat, SmapsRollup, Stat, Status};
use procfs_core::{
    ExplicitSystemInfo, FromRead, FromReadSI, KernelStats, Meminfo, ProcessCGroup, ProcessCGroups, VmStat,
};

const KIB_PER_MIB: f64 = 1024.0;
const BYTES_PER_MIB: f64 = 1024.0 * 1024.0;

fn numbered(folder: &str) -> impl Iterator<Item = i32> + use<> {
    read_dir(folder).into_iter().flatten().flatten().filter_map(|entry| entry.file_name().to_str()?.parse().ok())
}

/// The file at this path below /proc.
fn read<T: FromRead>(path: impl std::fmt::Display) -> Option<T> {
    T::from_file(format!("/proc/{path}")).ok()
}

fn seconds(ticks: u64) -> f64 {
    ticks as f64 / rustix::param::clock_ticks_per_second() as f64
}

/// Finds children: in the kernel's lists where it keeps them, or else by looking at every process.
pub(super) struct Family(Option<HashMap<i32, Vec<i32>>>);

impl Family {
    pub(super) fn now() -> Self {
        Self((!Path::new("/proc/thread-self/children").exists()).then(|| {
            let mut children = HashMap::<i32, Vec<i32>>::new();
            for (pid, parent) in
                numbered("/proc").filter_map(|pid| Some((pid, read::<Stat>(format!("{pid}/stat"))?.ppid)))
            {
                children.entry(parent).or_default().push(pid);
            }
            children
        }))
    }

    pub(super) fn children(&self, pid: i32) -> Vec<i32> {
        if let Some(children) = &self.0 {
            return children.get(&pid).cloned().unwrap_or_default();
        }
        let threads = numbered(&format!("/proc/{pid}/task"));
        let lists = threads.filter_map(|thread| read_to_string(format!("/proc/{pid}/task/{thread}/children")).ok());
        lists.collect::<Vec<_>>().join(" ").split_whitespace().filter_map(|child| child.parse().ok()).collect()
    }

    /// Parents come before their children.
    pub(super) fn descendants(&self, pid: i32) -> Vec<i32> {
        let (mut found, mut next) = (self.children(pid), 0);
        while let Some(&pid) = found.get(next) {
            found.extend(self.children(pid));
            next += 1;
        }
        found
    }
}

/// What the descendants of a process hold now, and have used so far with the children that they have reaped.
#[derive(Debug, Default)]
pub(super) struct Sample {
    /// MiB. A page that several processes share is split among them.
    pub(super) memory: f64,
    /// Seconds.
    pub(super) cpu: f64,
    /// MiB.
    pub(super) io: f64,
    /// By thread: its seconds on a core, and its seconds waiting for one.
    pub(super) threads: HashMap<i32, (f64, f64)>,
}

impl Sample {
    pub(super) fn below(root: i32) -> Self {
        let mut sample = Self::default();
        for pid in Family::now().descendants(root) {
            let Some(stat) = read::<Stat>(format!("{pid}/stat")) else { continue };
            let rollup = read::<SmapsRollup>(format!("{pid}/smaps_rollup"));
            let shared_out =
                rollup.and_then(|it| it.memory_map_rollup.iter().next()?.extension.map.get("Pss").copied());
            sample.memory += shared_out.unwrap_or(stat.rss * rustix::param::page_size() as u64) as f64 / BYTES_PER_MIB;
            sample.cpu += seconds(stat.utime + stat.stime + (stat.cutime + stat.cstime).unsigned_abs());
            sample.io +=
                read::<Io>(format!("{pid}/io")).map_or(0, |io| io.read_bytes + io.write_bytes) as f64 / BYTES_PER_MIB;
            sample.threads.extend(numbered(&format!("/proc/{pid}/task")).filter_map(|id| {
                let thread = read::<Schedstat>(format!("{pid}/task/{id}/schedstat"))?;
                Some((id, (thread.sum_exec_runtime as f64 / 1e9, thread.run_delay as f64 / 1e9)))
            }));
        }
        sample
    }
}

/// The most MiB that this program has held. Unlike `ru_maxrss`, it is not inherited.
pub(super) fn own_peak() -> Option<f64> {
    Some(read::<Status>("self/status")?.vmhwm? as f64 / KIB_PER_MIB)
}

/// A control group that limits memory.
struct Limited {
    folder: PathBuf,
    /// In bytes.
    limit: u64,
    /// The file of its use, and the prefix of the totals in `memory.stat`.
    names: (&'static str, &'static str),
}

impl Limited {
    /// The group and those above it, as far as they have a limit.
    fn from(group: ProcessCGroup) -> Vec<Self> {
        let (root, file, names) = match &group.controllers[..] {
            [] => ("/sys/fs/cgroup", "memory.max", ("memory.current", "")),
            [only] if only == "memory" => {
                ("/sys/fs/cgroup/memory", "memory.limit_in_bytes", ("memory.usage_in_bytes", "total_"))
            }
            _ => return Vec::new(),
        };
        let limited = |folder: &Path| Some(Self { folder: folder.to_owned(), limit: number(folder, file)?, names });
        Path::new(&format!("{root}{}", group.pathname)).ancestors().filter_map(limited).collect()
    }

    /// The cache of files counts as free, since the kernel gives it up first.
    fn free(&self) -> Option<u64> {
        let ((used, prefix), stat) = (self.names, read_to_string(self.folder.join("memory.stat")).ok()?);
        let cache = stat.lines().filter_map(|line| line.strip_prefix(prefix)?.split_once(' '));
        let cache = cache.filter(|(key, _)| ["active_file", "inactive_file"].contains(key));
        let cache: u64 = cache.filter_map(|(_, bytes)| bytes.parse::<u64>().ok()).sum();
        Some(self.limit.saturating_sub(number(&self.folder, used)?.saturating_sub(cache)))
    }
}

fn number(folder: &Path, file: &str) -> Option<u64> {
    read_to_string(folder.join(file)).ok()?.trim().parse().ok()
}

/// The memory that this process may use: the machine's, within the limits of its control groups.
pub(super) struct MemoryGauge(Vec<Limited>);

impl MemoryGauge {
    pub(super) fn new() -> Self {
        let all = read::<Meminfo>("meminfo").map_or(u64::MAX, |memory| memory.mem_total);
        let groups = read::<ProcessCGroups>("self/cgroup").into_iter().flatten().flat_map(Limited::from);
        Self(groups.filter(|group| group.limit < all).collect())
    }

    /// In MiB.
    pub(super) fn size(&self) -> Option<f64> {
        let limits = self.0.iter().map(|group| group.limit);
        Some((limits.chain(read::<Meminfo>("meminfo").map(|it| it.mem_total)).min()? as f64 / BYTES_PER_MIB).floor())
    }

    /// In MiB.
    pub(super) fn free(&self) -> Option<f64> {
        let own = self.0.iter().filter_map(Limited::free);
        Some(own.chain(read::<Meminfo>("meminfo").and_then(|it| it.mem_available)).min()? as f64 / BYTES_PER_MIB)
    }
}

/// The counters of the whole machine.
#[derive(Clone, Copy, Debug)]
pub(super) struct Counters {
    /// Seconds of all cores together, so far.
    pub(super) busy: f64,
    /// The busy and the idle seconds together.
    pub(super) all: f64,
    pub(super) cores: f64,
    /// MiB in use now.
    pub(super) memory: f64,
    pub(super) memory_size: f64,
    /// MiB so far.
    pub(super) io: f64,
}

impl Counters {
    pub(super) fn read() -> Option<Self> {
        let system = ExplicitSystemInfo {
            boot_time_secs: 0,
            ticks_per_second: rustix::param::clock_ticks_per_second(),
            page_size: rustix::param::page_size() as u64,
            is_little_endian: cfg!(target_endian = "little"),
        };
        let KernelStats { total, cpu_time, .. } = KernelStats::from_file("/proc/stat", &system).ok()?;
        let (memory, paging) =
            (read::<Meminfo>("meminfo")?, read::<VmStat>("vmstat").map(|it| it.0).unwrap_or_default());
        // Waiting for I/O is idle time, and the time of guests is already in that of users.
        let busy = total.user
            + total.nice
            + total.system
            + [total.irq, total.softirq, total.steal].iter().flatten().sum::<u64>();
        Some(Self {
            busy: seconds(busy),
            all: seconds(busy + total.idle + total.iowait.unwrap_or(0)),
            cores: cpu_time.len() as f64,
            memory: memory.mem_total.saturating_sub(memory.mem_available?) as f64 / BYTES_PER_MIB,
            memory_size: memory.mem_total as f64 / BYTES_PER_MIB,
            io: ["pgpgin", "pgpgout"].iter().filter_map(|&key| paging.get(key)).sum::<i64>() as f64 / KIB_PER_MIB,
        })
    }
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;

    #[test]
    fn a_child_and_the_machine_can_be_measured() {
        let mut child = std::process::Command::new("sleep").arg("30").spawn().unwrap();
        let sample = Sample::below(std::process::id() as i32);
        child.kill().and_then(|()| child.wait()).unwrap();
        assert!(sample.memory > 0.0 && sample.threads.contains_key(&(child.id() as i32)), "{sample:?}");
        let machine = Counters::read().unwrap();
        assert!(machine.cores >= 1.0 && machine.busy <= machine.all && machine.memory < machine.memory_size);
        let (size, free) = (MemoryGauge::new().size().unwrap(), MemoryGauge::new().free().unwrap());
        assert!(own_peak().unwrap() < size && free < size && size <= machine.memory_size);
    }
}
