//! HEFT (Topcuoglu, Hariri and Wu, 2002), with insertion: tasks by upward rank, each where it ends first.
//!
//! Beyond the paper, a machine can run several tasks at once, up to its cores, memory and GPUs; workflows can arrive
//! over time; and a task's own priority goes before its rank. The plan takes each transfer to have the links to itself.

use loadloom_core::{TaskId, View};

use crate::Entry;
use crate::parts::dag::{MeanCosts, PerTask};
use crate::parts::planner::{Heuristic, Planner};

pub(crate) const ENTRY: Entry = Entry {
    online: false,
    holds_back: Some(crate::parts::planner::PLANNED),
    relevant_on: crate::registry::is_fixed,
    relevant: |workload| workload.edge_count() > 0,
    ..Entry::new(
        "heft",
        "Plans a workflow: the longest remaining path first, each task where it ends first",
        |spec, _| spec.boxed(Planner::<UpwardRank>::default()),
    )
};

#[derive(Default)]
struct UpwardRank;

impl Heuristic for UpwardRank {
    fn rank(&mut self, order: &[TaskId], costs: &MeanCosts, view: &View<'_>, ranks: &mut PerTask<f64>) {
        costs.rank_upward(order, view, ranks);
    }
}
