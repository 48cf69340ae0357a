//! PEFT (Arabnejad and Barbosa, 2014): like HEFT, but it looks ahead with an optimistic cost table.
//!
//! The table gives, for a task on a machine, the shortest time from its end to the end of the workflow if every machine
//! were free. Machines of one description have the same entries, so they share a column. With more than
//! [`MAX_COLUMNS`] descriptions, we depart from the paper, and machines of about the same speed share one.

use loadloom_core::{Internals, MachineId, TaskId, View};

use crate::Entry;
use crate::parts::dag::{MeanCosts, PerTask};
use crate::parts::dispatch::must_span;
use crate::parts::planner::{Heuristic, Planner};

const MAX_COLUMNS: usize = 64;

pub(crate) const ENTRY: Entry = Entry {
    online: false,
    holds_back: Some(crate::parts::planner::PLANNED),
    relevant_on: crate::registry::is_fixed,
    relevant: |workload| workload.edge_count() > 0,
    ..Entry::new(
        "peft",
        "Plans a workflow like heft, and looks ahead to where a task's children would run",
        |spec, _| spec.boxed(Planner::<CostTable>::default()),
    )
};

#[derive(Default)]
struct CostTable {
    /// A machine of each column, and how many there are.
    columns: Vec<(MachineId, f64)>,
    column_of: Vec<usize>,
    /// Where each task's row begins. Tasks without children share the first, which is zeros.
    row_of: PerTask<usize>,
    cells: Vec<f64>,
}

impl CostTable {
    fn form_columns(&mut self, view: &View<'_>) {
        let cluster = Internals::of(view).cluster();
        let typed = Internals::of(view).has_typed_times();
        let kinds = if typed { cluster.count() } else { cluster.specs().len() };
        let mut found = vec![None; kinds.min(MAX_COLUMNS)];
        self.column_of = vec![0; cluster.count()];
        for (at, machine) in cluster.fastest_first().into_iter().enumerate() {
            let column = if kinds <= MAX_COLUMNS && !typed {
                cluster.spec_index(machine)
            } else {
                at * found.len() / cluster.count()
            };
            found[column].get_or_insert((machine, 0.0)).1 += 1.0;
            self.column_of[machine.index()] = column;
        }
        self.columns = found.into_iter().flatten().collect();
        self.cells = vec![0.0; self.columns.len()];
    }

    fn row(&self, task: TaskId) -> &[f64] {
        &self.cells[self.row_of.get(task)..][..self.columns.len()]
    }
}

impl Heuristic for CostTable {
    fn rank(&mut self, order: &[TaskId], costs: &MeanCosts, view: &View<'_>, ranks: &mut PerTask<f64>) {
        if self.columns.is_empty() {
            self.form_columns(view);
        }
        let (mut row, mut via_child) = (Vec::new(), Vec::new());
        for &task in order.iter().rev().filter(|&&task| view.task(task).children().len() > 0) {
            row.clear();
            row.resize(self.columns.len(), 0.0f64);
            for edge in Internals::of(view).children(task) {
                let holds = |machine| view.machine(machine).can_hold(edge.task);
                let anywhere = must_span(edge.task, view) || !self.columns.iter().any(|&(machine, _)| holds(machine));
                via_child.clear();
                via_child.extend(self.columns.iter().zip(self.row(edge.task)).map(|(&(machine, _), rest)| {
                    if anywhere || holds(machine) {
                        view.task(edge.task).estimate_on(machine) + rest
                    } else {
                        f64::INFINITY
                    }
                }));
                let elsewhere = via_child.iter().copied().fold(f64::INFINITY, f64::min) + costs.transfer(edge.data);
                row.iter_mut().zip(&via_child).for_each(|(cell, here)| *cell = cell.max(here.min(elsewhere)));
            }
            let sum: f64 = row.iter().zip(&self.columns).map(|(cell, (_, machines))| cell * machines).sum();
            *ranks.at(task) = sum / self.column_of.len() as f64;
            *self.row_of.at(task) = self.cells.len();
            self.cells.extend(&row);
        }
    }

    #[inline]
    fn outlook(&self, task: TaskId, machine: MachineId) -> f64 {
        self.cells[self.row_of.get(task) + self.column_of[machine.index()]]
    }
}
