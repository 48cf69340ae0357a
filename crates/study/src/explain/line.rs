//! The queue of a policy that can hold a task back although there is room for it.
//!
//! A policy does not tell who is first in its queue, so this keeps the same order beside it. The tests of `explain`
//! check on random workloads that the two agree.

use std::collections::{BTreeMap, BTreeSet};

use loadloom_core::index::{Rank, sortable};
use loadloom_core::{Event, TaskId, TaskView, View};
use loadloom_policies::PolicySpec;

use super::Cause;

pub(super) struct Line {
    /// Why a task that fits waits behind one that does not.
    pub(super) rule: Cause,
    measure: fn(&TaskView<'_>) -> f64,
    by_priority: bool,
    waiting: BTreeSet<(Rank, TaskId)>,
    ranks: BTreeMap<TaskId, Rank>,
}

/// The value of a parameter, as given or by default; `None` if the policy has no such parameter.
fn setting(spec: &PolicySpec, key: &str) -> Option<String> {
    let text = spec.to_string();
    let given = text.split([':', ',']).find_map(|setting| setting.strip_prefix(key)?.strip_prefix('='));
    let default = || spec.entry().params.iter().find(|param| param.name == key).map(|param| param.default);
    given.or_else(default).map(str::to_owned)
}

impl Line {
    /// The queue of `spec`, if it has one that holds tasks back.
    pub(super) fn of(spec: &PolicySpec) -> Option<Self> {
        let (order, backfill) = match spec.entry().name {
            "fcfs" => ("arrival".to_owned(), "none".to_owned()),
            "easy" => (setting(spec, "order")?, "easy".to_owned()),
            "sjf" => ("shortest".to_owned(), setting(spec, "backfill")?),
            "edf" => ("deadline".to_owned(), setting(spec, "backfill")?),
            _ => return None,
        };
        let rule = match backfill.as_str() {
            "none" => Cause::Behind,
            "easy" => Cause::Reservation,
            _ => return None,
        };
        let measure: fn(&TaskView<'_>) -> f64 = match order.as_str() {
            "arrival" => |_| 0.0,
            "shortest" => |task| task.estimate(),
            "longest" => |task| -task.estimate(),
            "deadline" => |task| task.deadline().unwrap_or(f64::INFINITY),
            _ => return None,
        };
        let by_priority = setting(spec, "priority")? == "true";
        Some(Self { rule, measure, by_priority, waiting: BTreeSet::new(), ranks: BTreeMap::new() })
    }

    pub(super) fn observe(&mut self, event: Event, view: &View<'_>) {
        match event {
            Event::Ready(id) => {
                let task = view.task(id);
                let priority = if self.by_priority { -task.priority() } else { 0.0 };
                let rank = [priority, (self.measure)(&task), task.ready().unwrap_or(view.now())].map(sortable);
                self.waiting.insert((rank, id));
                self.ranks.insert(id, rank);
            }
            Event::Started(id) | Event::Dropped(id) => {
                if let Some(rank) = self.ranks.remove(&id) {
                    self.waiting.remove(&(rank, id));
                }
            }
            _ => {}
        }
    }

    pub(super) fn first(&self) -> Option<TaskId> {
        self.waiting.first().map(|&(_, task)| task)
    }
}
