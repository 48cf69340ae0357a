//! A pass of the main scheduler: it starts jobs in order, and stops in each partition at the first that has no room.

use loadloom_core::{Internals, MachineId, Prefer, Resource, TresKind, View};

use super::place::has_nodes;
use super::{Scheduler, Step, preempt};
use crate::parts::lines::Walk;

pub(super) struct MainPass {
    walk: Walk,
    /// How many more jobs it may look at, and how many of each partition it has looked at.
    depth: u64,
    looked_at: Vec<u64>,
    /// The partitions in which a job is blocked. Later jobs may use none of their nodes.
    blocked: Vec<usize>,
    /// Whether it has stopped for its depth.
    pub(super) is_cut_short: bool,
}

impl MainPass {
    pub(super) fn new(scheduler: &Scheduler, depth: u64) -> Self {
        let looked_at = vec![0; scheduler.order.partitions.len()];
        Self { walk: Walk::default(), depth, looked_at, blocked: Vec::new(), is_cut_short: false }
    }

    /// The next job to start, or to make room for.
    pub(super) fn step(&mut self, scheduler: &Scheduler, view: &View<'_>) -> Option<Step> {
        let (internals, settings, partitions) = (Internals::of(view), &scheduler.settings, &scheduler.order.partitions);
        while let Some((at, waiting)) = self.walk.next(&scheduler.lines, view) {
            let (task, line) = (waiting.task(), scheduler.lines.line(at));
            let (class, is_reserved) =
                (&scheduler.order.classes[line.group], internals.own_reservation(task).is_some());
            if !class.may_preempt && internals.rooms(Prefer::First).total()[Resource::Cores] == 0 {
                return None;
            }
            self.looked_at[class.partition] += 1;
            let is_blocked = !is_reserved && self.blocked.contains(&class.partition);
            let limit = internals.limit_in_way(task);
            if is_blocked
                || self.looked_at[class.partition] > settings.partition_depth
                || limit.is_some_and(|limit| limit.kind == TresKind::Jobs && !settings.stops_at_limits)
            {
                self.walk.skip_line();
                continue;
            }
            let Some(depth) = self.depth.checked_sub(1) else {
                self.is_cut_short = true;
                return None;
            };
            self.depth = depth;
            let is_open = |machine: MachineId| {
                is_reserved || !self.blocked.iter().any(|&partition| partitions[partition].machines.contains(machine))
            };
            let blocks = match (scheduler.nodes.place_now(task, class.is_exclusive, is_open, view), limit) {
                (Some(placement), None) => return Some(Step::Start(at, waiting, placement)),
                // Slurm looks at what a job would hold only once it has found nodes for it.
                (Some(_), Some(_)) => {
                    if !line.waiting.may_fit(&internals.headroom(task)) {
                        self.walk.skip_line();
                    }
                    settings.stops_at_limits
                }
                (None, _) => {
                    let may_preempt = class.may_preempt && limit.is_none() && !scheduler.have_preempted.contains(&task);
                    if let Some(victims) =
                        may_preempt.then(|| preempt::victims(task, line.group, scheduler, view)).flatten()
                    {
                        return Some(Step::Preempt(at, waiting, victims));
                    }
                    scheduler.may_reserve(at, &waiting, view) && has_nodes(task, view)
                }
            };
            if blocks && is_reserved {
                self.walk.skip_line();
            } else if blocks && partitions[class.partition].machines.count() == internals.cluster().count() {
                return None;
            } else if blocks {
                self.blocked.push(class.partition);
            }
        }
        None
    }
}
