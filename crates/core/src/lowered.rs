//! The requests that right-sizing has lowered.

use crate::text::Distinct;
use crate::{Amounts, Resource, Scope, Shape, TaskId, Workload};

#[derive(Clone, Debug, Default)]
pub(crate) struct Lowered {
    /// Whether requests are lowered in this run.
    pub(crate) is_on: bool,
    shapes: Distinct<(Shape, Scope)>,
    /// By task: a position in `shapes`. Only as long as the last task that has one.
    positions: Vec<Option<u32>>,
}

impl Lowered {
    /// The position of a request, which is the next one if the request is new.
    pub(crate) fn intern(&mut self, shape: Shape, scope: Scope) -> u32 {
        self.shapes.intern(&(shape, scope))
    }

    /// The position of the task's request now; `None` if it has its own.
    #[inline]
    pub(crate) fn get(&self, task: TaskId) -> Option<u32> {
        *self.positions.get(task.index())?
    }

    pub(crate) fn set(&mut self, task: TaskId, position: Option<u32>) {
        if position.is_some() && self.positions.len() <= task.index() {
            self.positions.resize(task.index() + 1, None);
        }
        self.positions.get_mut(task.index()).into_iter().for_each(|own| *own = position);
    }

    /// The request at a position, or else the task's own.
    #[inline]
    pub(crate) fn shape<'a>(&'a self, workload: &'a Workload, task: TaskId, position: Option<u32>) -> &'a Shape {
        position.map_or_else(|| workload.shape(task), |at| &self.shapes.values[at as usize].0)
    }

    /// What a task with that request gets of what it would have `used`, and the factor by which it is slowed for cores
    /// that were taken from it.
    #[inline]
    pub(crate) fn use_under(
        &self,
        workload: &Workload,
        task: TaskId,
        position: Option<u32>,
        mut used: Amounts,
    ) -> (Amounts, f64) {
        if position.is_none() {
            return (used, 1.0);
        }
        let given = self.shape(workload, task, position).request[Resource::Cores];
        let needed = used[Resource::Cores].min(workload.shape(task).request[Resource::Cores]);
        if given >= needed {
            return (used, 1.0);
        }
        used[Resource::Cores] = given;
        (used, if workload.is_service(task) { 1.0 } else { needed as f64 / given as f64 })
    }
}
