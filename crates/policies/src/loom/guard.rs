//! The guard against starvation: who has waited long enough, and for whom room is kept.
//!
//! Its times are parts of the longest wait so far, so it needs no setting, whether tasks take seconds or days.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use foldhash::fast::FixedState;
use hashbrown::HashMap;
use loadloom_core::index::{Rank, sortable};
use loadloom_core::{TaskId, View};

use super::order::size;

/// A task is overdue after this part of the longest wait, and no claim of its is for an earlier time.
pub(super) const PROMISED: f64 = 2.0 / 3.0;

/// Tasks are told apart by so many steps of their size, and those of the lowest step are not wide.
const WIDTHS: f64 = 4.0;

/// The less of the cluster a wide task needs, the less a single long task can be in its way, and the later its claim.
const LEEWAY: f64 = 3.0;

/// A task for which room is kept, and the time before which it need not start.
pub(super) type Claim = (TaskId, f64);

/// By priority, then by deadline if that is to be met, then by submit time, then by the rest of the rank.
type Seniority = ([u64; 5], TaskId);

/// By priority, then the widest first, then by submit time.
type Width = (u64, Reverse<u64>, u64, TaskId);

struct Member {
    seniority: Seniority,
    width: Option<Width>,
    /// Now, less the time that it has waited.
    since: f64,
    size: f64,
}

#[derive(Default)]
pub(super) struct Guard {
    members: HashMap<TaskId, Member, FixedState>,
    seniors: BTreeSet<Seniority>,
    wide: BTreeSet<Width>,
    pub(super) longest_wait: f64,
}

impl Guard {
    /// Adds a task that has waited `since` then, or changes its rank.
    pub(super) fn insert(&mut self, task: TaskId, rank: Rank, deadline: Option<f64>, since: f64, view: &View<'_>) {
        let (known, since) = (view.task(task), self.remove(task).unwrap_or(since));
        let [deadline, submit] = [deadline.unwrap_or(f64::INFINITY), known.submit() + known.time_run()].map(sortable);
        let seniority = ([rank[0], deadline, submit, rank[1], rank[2]], task);
        let class = (size(&known, view) * WIDTHS) as u64;
        let width = (class > 0).then_some((rank[0], Reverse(class), submit, task));
        self.seniors.insert(seniority);
        self.wide.extend(width);
        self.members.insert(task, Member { seniority, width, since, size: size(&known, view) });
    }

    fn remove(&mut self, task: TaskId) -> Option<f64> {
        let Member { seniority, width, since, .. } = self.members.remove(&task)?;
        self.seniors.remove(&seniority);
        width.inspect(|width| _ = self.wide.remove(width));
        Some(since)
    }

    /// The task waits no longer.
    pub(super) fn end_wait(&mut self, task: TaskId, now: f64) {
        self.longest_wait = self.remove(task).map_or(0.0, |since| now - since).max(self.longest_wait);
    }

    pub(super) fn is_empty(&self) -> bool {
        self.members.is_empty()
    }

    /// The most senior task, if it has a deadline to meet or has waited for `share` of the longest wait.
    pub(super) fn overdue(&self, share: f64, now: f64) -> Option<Claim> {
        let &([_, deadline, ..], task) = self.seniors.first()?;
        if deadline != sortable(f64::INFINITY) {
            return Some((task, now));
        }
        let since = self.members[&task].since;
        (now - since > share * self.longest_wait).then_some((task, since + PROMISED * self.longest_wait))
    }

    /// The oldest of the widest tasks, unless it has a lower priority than another. Room for it takes long to gather, so it
    /// has a claim from the first, which draws nearer as it waits.
    ///
    /// With a longest wait of 3 days, a task for two thirds of the cluster is promised day 6 when it arrives, day 5 a day
    /// later, and in the end day 2. One for the whole cluster is promised day 3 at first.
    pub(super) fn widest(&self, now: f64) -> Option<Claim> {
        let &(priority, .., task) = self.wide.first()?;
        let Member { since, size, .. } = self.members[&task];
        let within =
            ((1.0 + LEEWAY * (1.0 - size)) * self.longest_wait - (now - since)).max(PROMISED * self.longest_wait);
        (self.seniors.first()?.0[0] == priority).then_some((task, since + within))
    }
}
