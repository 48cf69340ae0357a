//! The text of the files in Linux's /proc, as proc(5) describes it.
//!
//! A fuzz target includes this file, so it uses nothing of the crate.

/// All that is read here is a count.
fn count(word: &str) -> Option<f64> {
    word.parse::<u64>().ok().map(|count| count as f64)
}

/// The number after `key` at the start of a line.
pub(super) fn field(text: &str, key: &str) -> Option<f64> {
    count(text.lines().find_map(|line| line.strip_prefix(key))?.split_whitespace().next()?)
}

/// A process's `stat`.
#[derive(Debug, PartialEq)]
pub(super) struct Stat {
    pub(super) parent: i32,
    /// On a core, with those of the children that it has reaped.
    pub(super) ticks: f64,
    /// In memory.
    pub(super) pages: f64,
}

impl Stat {
    pub(super) fn read(text: &str) -> Option<Self> {
        // From the third on. The second is the process's name in brackets, which may hold anything.
        let fields: Vec<&str> = text.rsplit_once(')')?.1.split_whitespace().collect();
        let at = |at: usize| fields.get(at).map(|word| count(word).unwrap_or(0.0));
        Some(Self { parent: fields.get(1)?.parse().ok()?, ticks: (11..15).map(at).sum::<Option<_>>()?, pages: at(21)? })
    }
}

/// From a thread's `schedstat`: its seconds on a core, and its seconds waiting for one.
pub(super) fn queueing(text: &str) -> Option<(f64, f64)> {
    let mut seconds = text.split_whitespace().map(|nanoseconds| Some(count(nanoseconds)? / 1e9));
    seconds.next()?.zip(seconds.next()?)
}

/// From a process's `cgroup`: the folder of each group that can limit its memory, and the file that has the limit.
pub(super) fn limit_files(text: &str) -> impl Iterator<Item = (String, &'static str)> {
    text.lines().filter_map(|line| match line.splitn(3, ':').collect::<Vec<_>>()[..] {
        [_, "", path] => Some((format!("/sys/fs/cgroup{path}"), "memory.max")),
        [_, "memory", path] => Some((format!("/sys/fs/cgroup/memory{path}"), "memory.limit_in_bytes")),
        _ => None,
    })
}

/// The machine's `stat`: the ticks of all cores together.
#[derive(Debug, PartialEq)]
pub(super) struct Ticks {
    pub(super) busy: f64,
    pub(super) all: f64,
    pub(super) cores: usize,
}

impl Ticks {
    pub(super) fn read(text: &str) -> Option<Self> {
        let ticks: Vec<f64> = text.lines().next()?.split_whitespace().filter_map(count).take(8).collect();
        // The rest are two kinds of interrupt, and what was stolen.
        let [user, nice, system, idle, io_wait, ref rest @ ..] = ticks[..] else { return None };
        let busy = user + nice + system + rest.iter().sum::<f64>();
        let cores = text.lines().skip(1).filter(|line| line.starts_with("cpu")).count();
        Some(Self { busy, all: busy + idle + io_wait, cores })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_process_name_may_hold_brackets_and_numbers() {
        let text = "9 (a) S 1 (\nb) R 7 9 9 0 -1 4194304 90 0 0 0 1 20 300 4000 20 0 1 0 55 8192 12 0";
        assert_eq!(Stat::read(text), Some(Stat { parent: 7, ticks: 4321.0, pages: 12.0 }));
        assert_eq!(Stat::read("9 (a) R 7 9"), None);
    }

    #[test]
    fn waiting_for_io_is_idle_and_guests_are_not_counted_twice() {
        let text = "cpu  1 2 4 100 200 8 16 32 1 2\ncpu0 0\ncpu1 0\nctxt 9\n";
        assert_eq!(Ticks::read(text), Some(Ticks { busy: 63.0, all: 363.0, cores: 2 }));
    }

    #[test]
    fn a_group_without_a_limit_has_none() {
        assert_eq!(["max\n", "4096\n"].map(|text| field(text, "")), [None, Some(4096.0)]);
    }
}
