//! Dependencies in both directions, and an order that respects them.

use std::sync::OnceLock;

use crate::TaskId;

/// A dependency, seen from one of its ends.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Edge {
    /// The task at the other end.
    pub task: TaskId,
    /// The MiB that the parent sends to the child.
    pub data: f64,
}

/// The edges of every task, end to end.
#[derive(Clone, Debug, Default)]
pub(super) struct Adjacency {
    /// Where each task's edges begin, and where the last one's end. Empty if there are no edges.
    starts: Vec<u32>,
    edges: Vec<Edge>,
}

impl Adjacency {
    fn new(tasks: usize, edges: impl Iterator<Item = (TaskId, Edge)> + Clone) -> Self {
        let mut starts = vec![0u32; tasks + 1];
        edges.clone().for_each(|(owner, _)| starts[owner.index() + 1] += 1);
        (0..tasks).for_each(|i| starts[i + 1] += starts[i]);
        let mut next = starts.clone();
        let mut sorted = vec![Edge { task: TaskId::from_index(0), data: 0.0 }; starts[tasks] as usize];
        for (owner, edge) in edges {
            sorted[next[owner.index()] as usize] = edge;
            next[owner.index()] += 1;
        }
        Self { starts, edges: sorted }
    }

    #[inline]
    pub(super) fn of(&self, task: TaskId) -> &[Edge] {
        match self.starts.get(task.index()..task.index() + 2) {
            Some(&[start, end]) => &self.edges[start as usize..end as usize],
            _ => &[],
        }
    }

    #[inline]
    pub(super) fn count(&self) -> usize {
        self.edges.len()
    }
}

#[derive(Clone, Debug, Default)]
pub(super) struct Graph {
    pub(super) parents: Adjacency,
    pub(super) children: Adjacency,
    /// Whether each parent stands before its children in the file. Then there is no cycle, and the order can wait.
    pub(super) parents_come_first: bool,
    order: OnceLock<Vec<TaskId>>,
}

impl Graph {
    /// Builds the graph from each child with the edge to a parent. An edge given twice counts once.
    ///
    /// The error is a cycle: each task in it waits for the next, and the last for the first.
    pub(super) fn new(tasks: usize, mut edges: Vec<(TaskId, Edge)>) -> Result<Self, Vec<TaskId>> {
        if edges.is_empty() {
            return Ok(Self::default());
        }
        edges.sort_by_key(|(child, edge)| (*child, edge.task));
        edges.dedup_by(|(child, edge), (kept_child, kept)| {
            let repeated = (*child, edge.task) == (*kept_child, kept.task);
            if repeated {
                kept.data = kept.data.max(edge.data);
            }
            repeated
        });
        let parents = Adjacency::new(tasks, edges.iter().copied());
        let children =
            Adjacency::new(tasks, edges.iter().map(|&(child, edge)| (edge.task, Edge { task: child, ..edge })));
        let parents_come_first = edges.iter().all(|(child, edge)| edge.task < *child);
        let graph = Self { parents, children, parents_come_first, order: OnceLock::new() };
        if parents_come_first {
            return Ok(graph);
        }
        match graph.walk() {
            (order, unmet) if order.len() < tasks => Err(find_cycle(&graph.parents, &unmet)),
            (order, _) => Ok(Self { order: order.into(), ..graph }),
        }
    }

    /// Parents before children, breadth first. Empty if there are no edges.
    pub(super) fn order(&self) -> &[TaskId] {
        self.order.get_or_init(|| self.walk().0)
    }

    /// The tasks that no cycle holds up, in order, and for each task how many of its parents are held up.
    fn walk(&self) -> (Vec<TaskId>, Vec<u32>) {
        let Self { parents, children, .. } = self;
        let ids = (0..parents.starts.len().saturating_sub(1)).map(TaskId::from_index);
        let mut unmet: Vec<u32> = ids.clone().map(|task| parents.of(task).len() as u32).collect();
        let mut order: Vec<TaskId> = ids.filter(|task| unmet[task.index()] == 0).collect();
        let mut next = 0;
        while let Some(&task) = order.get(next) {
            next += 1;
            for edge in children.of(task) {
                unmet[edge.task.index()] -= 1;
                if unmet[edge.task.index()] == 0 {
                    order.push(edge.task);
                }
            }
        }
        (order, unmet)
    }
}

/// Every task with unmet parents has a parent with unmet parents, so walking up among them must come round.
fn find_cycle(parents: &Adjacency, unmet: &[u32]) -> Vec<TaskId> {
    let mut step_of = vec![usize::MAX; unmet.len()];
    let mut path = Vec::new();
    let mut at = unmet.iter().position(|&count| count > 0).map(TaskId::from_index);
    while let Some(task) = at {
        if step_of[task.index()] != usize::MAX {
            return path.split_off(step_of[task.index()]);
        }
        step_of[task.index()] = path.len();
        path.push(task);
        at = parents.of(task).iter().map(|edge| edge.task).find(|parent| unmet[parent.index()] > 0);
    }
    path
}
