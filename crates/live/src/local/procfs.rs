//! Figures from Linux's /proc. Any process may be gone by the time that it is read, and then counts as nothing.

use std::collections::HashMap;
use std::fs::{read_dir, read_to_string};
use std::path::Path;

use super::proc_text::{Stat, Ticks, field, limit_files, queueing};

const KIB_PER_MIB: f64 = 1024.0;
const BYTES_PER_MIB: f64 = 1024.0 * 1024.0;

fn numbered(folder: &str) -> impl Iterator<Item = i32> + use<> {
    read_dir(folder).into_iter().flatten().flatten().filter_map(|entry| entry.file_name().to_str()?.parse().ok())
}

fn stat(pid: i32) -> Option<Stat> {
    Stat::read(&String::from_utf8_lossy(&std::fs::read(format!("/proc/{pid}/stat")).ok()?))
}

fn ticks_per_second() -> f64 {
    rustix::param::clock_ticks_per_second() as f64
}

/// Finds children: in the kernel's lists where it keeps them, or else by looking at every process.
pub(super) struct Family(Option<HashMap<i32, Vec<i32>>>);

impl Family {
    pub(super) fn now() -> Self {
        Self((!Path::new("/proc/thread-self/children").exists()).then(|| {
            let mut children = HashMap::<i32, Vec<i32>>::new();
            for (pid, parent) in numbered("/proc").filter_map(|pid| Some((pid, stat(pid)?.parent))) {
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

    fn descendants(&self, pid: i32) -> Vec<i32> {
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
            let Some(stat) = stat(pid) else { continue };
            let resident = stat.pages * rustix::param::page_size() as f64 / BYTES_PER_MIB;
            let shared_out = read_to_string(format!("/proc/{pid}/smaps_rollup")).ok().and_then(|s| field(&s, "Pss:"));
            sample.memory += shared_out.map_or(resident, |kib| kib / KIB_PER_MIB);
            sample.cpu += stat.ticks / ticks_per_second();
            sample.io += storage_io(pid).unwrap_or(0.0);
            let thread = |id| Some((id, queueing(&read_to_string(format!("/proc/{pid}/task/{id}/schedstat")).ok()?)?));
            sample.threads.extend(numbered(&format!("/proc/{pid}/task")).filter_map(thread));
        }
        sample
    }
}

fn storage_io(pid: i32) -> Option<f64> {
    let text = read_to_string(format!("/proc/{pid}/io")).ok()?;
    Some((field(&text, "read_bytes:")? + field(&text, "write_bytes:")?) / BYTES_PER_MIB)
}

/// The most MiB that this program has held. Unlike `ru_maxrss`, it is not inherited.
pub(super) fn own_peak() -> Option<f64> {
    Some(field(&read_to_string("/proc/self/status").ok()?, "VmHWM:")? / KIB_PER_MIB)
}

/// The MiB that this process may use: the machine's, or the least limit of its control groups.
pub(super) fn memory_size() -> Option<f64> {
    let total = field(&read_to_string("/proc/meminfo").ok()?, "MemTotal:")? / KIB_PER_MIB;
    let groups = read_to_string("/proc/self/cgroup").unwrap_or_default();
    let least = |(folder, name): (String, &str)| {
        let limit = |folder: &Path| field(&read_to_string(folder.join(name)).ok()?, "");
        Path::new(&folder).ancestors().filter_map(limit).reduce(f64::min)
    };
    Some(limit_files(&groups).filter_map(least).map(|bytes| bytes / BYTES_PER_MIB).fold(total, f64::min).floor())
}

/// The counters of the whole machine.
#[derive(Clone, Copy, Debug)]
pub(super) struct Counters {
    /// Seconds of all cores together, so far.
    pub(super) busy: f64,
    /// The same, with the idle ones.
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
        let (stat, memory) = (read_to_string("/proc/stat").ok()?, read_to_string("/proc/meminfo").ok()?);
        let ticks = Ticks::read(&stat)?;
        let paging = read_to_string("/proc/vmstat").unwrap_or_default();
        let memory_size = field(&memory, "MemTotal:")? / KIB_PER_MIB;
        Some(Self {
            busy: ticks.busy / ticks_per_second(),
            all: ticks.all / ticks_per_second(),
            cores: ticks.cores as f64,
            memory: memory_size - field(&memory, "MemAvailable:")? / KIB_PER_MIB,
            memory_size,
            io: ["pgpgin ", "pgpgout "].iter().filter_map(|key| field(&paging, key)).sum::<f64>() / KIB_PER_MIB,
        })
    }
}
