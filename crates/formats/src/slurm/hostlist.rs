//! Lists of nodes, such as `login,rack[1-2]n[01-16,20]`.

use std::fmt::Write;

use loadloom_core::{Cluster, MAX_MACHINES, MachineId, TaskId, Workload};

use crate::Problem;
use crate::error::quoted;

/// The longest name. Linux allows a host 64 bytes.
const MAX_NAME: usize = 100;

/// Numbers from `first` to `last`, with leading zeros up to `width`.
#[derive(Debug)]
struct Range {
    first: u64,
    last: u64,
    width: usize,
}

/// A name with ranges in it: each group of ranges with the text before it, and the text after the last.
#[derive(Debug)]
struct Pattern<'a> {
    groups: Vec<(&'a str, Vec<Range>)>,
    end: &'a str,
}

/// A list that has been checked and counted, and not yet spelled out.
#[derive(Debug)]
pub(crate) struct HostList<'a> {
    patterns: Vec<Pattern<'a>>,
    /// At most [`MAX_MACHINES`].
    pub(crate) count: usize,
}

impl Range {
    fn parse(text: &str) -> Option<Self> {
        let (first, last) = text.split_once('-').unwrap_or((text, text));
        // A number too large to hold is past the limit all the same.
        let number = |text: &str| {
            (!text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit()))
                .then(|| text.parse().unwrap_or(u64::MAX))
        };
        Some(Self { first: number(first)?, last: number(last)?, width: first.len() }).filter(|r| r.first <= r.last)
    }
}

impl<'a> Pattern<'a> {
    fn parse(mut text: &'a str) -> Option<Self> {
        let mut groups = Vec::new();
        while let Some((before, rest)) = text.split_once('[') {
            let (ranges, after) = rest.split_once(']').filter(|_| !before.contains(']'))?;
            groups.push((before, ranges.split(',').map(Range::parse).collect::<Option<_>>()?));
            text = after;
        }
        (!text.contains(']')).then_some(Self { groups, end: text })
    }

    fn count(&self) -> u64 {
        let size = |range: &Range| (range.last - range.first).saturating_add(1);
        let sizes = self.groups.iter().map(|(_, ranges)| ranges.iter().map(size).fold(0, u64::saturating_add));
        sizes.fold(1, u64::saturating_mul)
    }

    fn longest_name(&self) -> usize {
        let digits = |range: &Range| range.width.max(range.last.checked_ilog10().unwrap_or(0) as usize + 1);
        let groups = self.groups.iter().map(|(text, ranges)| text.len() + ranges.iter().map(digits).max().unwrap_or(0));
        groups.sum::<usize>() + self.end.len()
    }

    /// Spells out the groups from `group` on, after `name`. [`MAX_NAME`] bounds the depth.
    fn spell<E>(
        &self,
        group: usize,
        name: &mut String,
        visit: &mut impl FnMut(&str) -> Result<(), E>,
    ) -> Result<(), E> {
        let Some((text, ranges)) = self.groups.get(group) else {
            name.push_str(self.end);
            return visit(name);
        };
        let stem = name.len();
        for &Range { first, last, width } in ranges {
            for number in first..=last {
                name.truncate(stem);
                let _ = write!(name, "{text}{number:0width$}");
                self.spell(group + 1, name, visit)?;
            }
        }
        Ok(())
    }
}

impl<'a> HostList<'a> {
    pub(crate) fn parse(text: &'a str) -> Result<Self, Problem> {
        let mut inside = false;
        let between_names = |c: char| {
            inside = c == '[' || inside && c != ']';
            c == ',' && !inside
        };
        let (mut patterns, mut count) = (Vec::new(), 0u64);
        for name in text.split(between_names).filter(|name| !name.is_empty()) {
            let Some(pattern) = Pattern::parse(name).filter(|_| !name.contains(char::is_whitespace)) else {
                let cure = "write it like node[01-16,20], with each range rising";
                return Err(Problem::new(format!("{} is not a list of nodes", quoted(name)), cure));
            };
            count = count.saturating_add(pattern.count());
            if count > MAX_MACHINES as u64 {
                let cause = format!("{} names more nodes than the limit of {MAX_MACHINES}", quoted(text));
                return Err(Problem::new(cause, "check its ranges"));
            }
            if pattern.longest_name() > MAX_NAME {
                let cause = format!("{} gives a name over the limit of {MAX_NAME} bytes", quoted(name));
                return Err(Problem::new(cause, "shorten it"));
            }
            patterns.push(pattern);
        }
        Ok(Self { patterns, count: count as usize })
    }

    /// Calls `visit` with each name, in order.
    pub(crate) fn for_each(&self, mut visit: impl FnMut(&str)) {
        let Ok(()) = self.try_for_each(|name| {
            visit(name);
            Ok::<(), std::convert::Infallible>(())
        });
    }

    /// Calls `visit` with each name, until it fails.
    pub(crate) fn try_for_each<E>(&self, mut visit: impl FnMut(&str) -> Result<(), E>) -> Result<(), E> {
        self.patterns.iter().try_for_each(|pattern| pattern.spell(0, &mut String::new(), &mut visit))
    }
}

/// The machines of `cluster` that a list names. A text that is no list of its nodes names none.
pub(crate) fn machines_in(list: &str, cluster: &Cluster) -> Vec<MachineId> {
    let (list, mut machines) = (HostList::parse(list).ok().filter(|list| list.count <= cluster.count()), Vec::new());
    list.iter().for_each(|list| list.for_each(|name| machines.extend(cluster.find(name))));
    machines
}

/// The machines of `cluster` on which its log has the task.
pub fn logged_machines(workload: &Workload, task: TaskId, cluster: &Cluster) -> Vec<MachineId> {
    machines_in(workload.logged_nodes().get(task).unwrap_or_default(), cluster)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranges_keep_their_zeros_and_multiply() {
        let (list, mut names) = (HostList::parse("a,r[1-2]n[09-10,7],b[9-10]x").unwrap(), Vec::new());
        let keep = |name: &str| {
            names.push(name.to_owned());
            Ok::<(), ()>(())
        };
        list.try_for_each(keep).unwrap();
        assert_eq!(names, ["a", "r1n09", "r1n10", "r1n7", "r2n09", "r2n10", "r2n7", "b9x", "b10x"]);
        assert_eq!(list.count, names.len());
    }

    #[test]
    fn huge_and_broken_lists_are_refused() {
        for (text, cause) in [
            ("n[1-5000001]", "limit"),
            ("n[0-99999999999999999999999]", "limit"),
            ("r[1-9999]n[1-9999]", "limit"),
            (&"[1]".repeat(300), "limit"),
            ("n[4-1]", "not a list"),
            ("n[1-4", "not a list"),
            ("n[]", "not a list"),
            ("n1 CPUs=2", "not a list"),
        ] {
            assert!(HostList::parse(text).unwrap_err().cause.contains(cause), "{text}");
        }
    }
}
