//! A queue that finds its first task that fits, without looking at those that do not.
//!
//! Tasks of about the same size share a B-tree in queue order. Each branch knows the least that any task below it
//! needs, so a search skips the branches in which even that is too much. It is written by hand because the standard
//! maps cannot carry such summaries.

use crate::{Amounts, Demand, Scope, Span, TaskId};

/// The most entries or branches in a node.
const FANOUT: usize = 16;

/// A place in a queue: lower goes first.
pub type Rank = [u64; 3];

/// Maps numbers to integers of the same order.
#[inline]
pub fn sortable(value: f64) -> u64 {
    let bits = (value + 0.0).to_bits();
    if bits >> 63 == 0 { bits | 1 << 63 } else { !bits }
}

/// What a task needs; or the least of each of these among some tasks.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Need {
    /// The total request.
    pub amounts: Amounts,
    /// The estimated work.
    pub estimate: f64,
}

impl Need {
    const UNMEETABLE: Self = Self { amounts: Amounts::EVERYTHING, estimate: f64::INFINITY };

    #[inline]
    fn least(&self, other: &Self) -> Self {
        let estimate = if other.estimate < self.estimate { other.estimate } else { self.estimate };
        Self { amounts: self.amounts.least(&other.amounts), estimate }
    }
}

/// A task in a [`Backlog`].
#[derive(Clone, Copy, Debug)]
pub struct Waiting {
    /// Its place; ties go by id.
    pub key: (Rank, TaskId),
    /// What it needs.
    pub need: Need,
    class: Class,
}

impl Waiting {
    /// Describes a task for the queue.
    #[inline]
    pub fn new(task: TaskId, rank: Rank, demand: &Demand, estimate: f64) -> Self {
        // Powers of two for cores, of eight for the rest.
        let [cores, memory, io, gpus] = demand.total.0;
        let coarse = |ticks: u64| ticks.checked_ilog2().map_or(0, |log| log as u8 / 3 + 1);
        let spans = if demand.span == Span::One { 0 } else { SPANS };
        let named = if demand.total.has_named() { NAMED } else { 0 };
        let class =
            Class([cores.ilog2() as u8, coarse(memory), coarse(io), coarse(gpus) | named | spans], demand.scope);
        Self { key: (rank, task), need: Need { amounts: demand.total, estimate }, class }
    }

    /// The task.
    #[inline]
    pub fn task(&self) -> TaskId {
        self.key.1
    }

    /// The machines that it may use.
    #[inline]
    pub fn scope(&self) -> Scope {
        self.class.1
    }
}

/// Set in the last byte of a class if its tasks may span machines.
const SPANS: u8 = 0x80;

/// Set there if they ask for a named resource.
const NAMED: u8 = 0x40;

/// The rough size of a task, and the machines that it may use.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Class([u8; 4], Scope);

#[derive(Clone, Debug)]
struct Node {
    /// The lowest key below.
    first: (Rank, TaskId),
    least: Need,
    below: Below,
}

#[derive(Clone, Debug)]
enum Below {
    Tasks(Vec<Waiting>),
    Nodes(Vec<Node>),
}

impl Node {
    fn new(below: Below) -> Self {
        let mut node = Self { first: ([0; 3], TaskId::from_index(0)), least: Need::UNMEETABLE, below };
        node.refresh();
        node
    }

    fn is_empty(&self) -> bool {
        match &self.below {
            Below::Tasks(tasks) => tasks.is_empty(),
            Below::Nodes(nodes) => nodes.is_empty(),
        }
    }

    /// Recomputes the summary after a removal, which can only raise the least need.
    fn refresh(&mut self) {
        fn least<'a>(needs: impl Iterator<Item = &'a Need>, floor: &Need) -> Need {
            let mut least = Need::UNMEETABLE;
            for need in needs {
                least = least.least(need);
                if least == *floor {
                    break;
                }
            }
            least
        }
        let (first, least) = match &self.below {
            Below::Tasks(tasks) => (tasks.first().map(|t| t.key), least(tasks.iter().map(|t| &t.need), &self.least)),
            Below::Nodes(nodes) => (nodes.first().map(|n| n.first), least(nodes.iter().map(|n| &n.least), &self.least)),
        };
        (self.first, self.least) = (first.unwrap_or(self.first), least);
    }

    /// Returns the upper half if the node had to split.
    fn insert(&mut self, task: Waiting) -> Option<Node> {
        if self.is_empty() || task.key < self.first {
            self.first = task.key;
        }
        self.least = self.least.least(&task.need);
        let upper = match &mut self.below {
            Below::Tasks(tasks) => {
                let at = count_up_to(tasks, |other| other.key <= task.key);
                insert_or_split(tasks, at, task).map(Below::Tasks)
            }
            Below::Nodes(nodes) => {
                let at = count_up_to(nodes, |node| node.first <= task.key).saturating_sub(1);
                let upper = nodes[at].insert(task)?;
                insert_or_split(nodes, at + 1, upper).map(Below::Nodes)
            }
        }?;
        self.refresh();
        Some(Node::new(upper))
    }

    fn remove(&mut self, key: &(Rank, TaskId)) {
        match &mut self.below {
            Below::Tasks(tasks) => {
                if let Some(at) = tasks.iter().position(|task| task.key.1 == key.1) {
                    tasks.remove(at);
                }
            }
            Below::Nodes(nodes) => {
                let at = nodes[1..].iter().take_while(|node| node.first <= *key).count();
                nodes[at].remove(key);
                if nodes[at].is_empty() {
                    nodes.remove(at);
                }
                if let [only] = &mut nodes[..] {
                    self.below = std::mem::replace(&mut only.below, Below::Tasks(Vec::new()));
                }
            }
        }
        self.refresh();
    }

    fn find<T>(
        &self,
        before: Option<&(Rank, TaskId)>,
        possible: &mut impl FnMut(&Need) -> bool,
        accept: &mut impl FnMut(&Waiting) -> Option<T>,
    ) -> Option<(&Waiting, T)> {
        let early = |key: &(Rank, TaskId)| before.is_none_or(|before| key < before);
        match &self.below {
            Below::Tasks(tasks) => tasks
                .iter()
                .take_while(|task| early(&task.key))
                .find_map(|task| possible(&task.need).then(|| Some((task, accept(task)?))).flatten()),
            Below::Nodes(nodes) => nodes
                .iter()
                .take_while(|node| early(&node.first))
                .find_map(|node| possible(&node.least).then(|| node.find(before, possible, accept)).flatten()),
        }
    }

    fn after(&self, key: &(Rank, TaskId)) -> &[Waiting] {
        match &self.below {
            Below::Tasks(tasks) => &tasks[tasks.partition_point(|task| task.key <= *key)..],
            Below::Nodes(nodes) => {
                let from = nodes.partition_point(|node| node.first <= *key).saturating_sub(1);
                nodes[from..].iter().map(|node| node.after(key)).find(|run| !run.is_empty()).unwrap_or_default()
            }
        }
    }

    fn head(&self) -> Option<&Waiting> {
        match &self.below {
            Below::Tasks(tasks) => tasks.first(),
            Below::Nodes(nodes) => nodes.first()?.head(),
        }
    }
}

/// The length of the prefix for which `before` holds. Most tasks join at the back, so that is tried first.
#[inline]
fn count_up_to<T>(items: &[T], before: impl Fn(&T) -> bool) -> usize {
    if items.last().is_none_or(&before) { items.len() } else { items.partition_point(before) }
}

/// Inserts `item`, and returns the upper part of `items` if they were full.
fn insert_or_split<T>(items: &mut Vec<T>, at: usize, item: T) -> Option<Vec<T>> {
    if items.len() < FANOUT {
        items.insert(at, item);
        return None;
    }
    // A queue that only grows at the back leaves its nodes full.
    let keep = if at == FANOUT { FANOUT } else { FANOUT / 2 };
    let mut upper = Vec::with_capacity(FANOUT);
    upper.extend(items.drain(keep..));
    if at < keep {
        items.insert(at, item)
    } else {
        upper.insert(at - keep, item)
    }
    Some(upper)
}

/// Waiting tasks in queue order.
#[derive(Clone, Debug, Default)]
pub struct Backlog {
    /// The classes that have tasks, from the fewest cores up.
    classes: Vec<(Class, Node)>,
    /// The last tree that became empty, kept for its memory.
    spare: Option<Node>,
}

impl Backlog {
    /// Whether no task waits.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.classes.is_empty()
    }

    /// Adds a task.
    pub fn insert(&mut self, task: Waiting) {
        let at = self.classes.binary_search_by_key(&task.class, |(class, _)| *class).unwrap_or_else(|at| {
            let root = self.spare.take().unwrap_or_else(|| Node::new(Below::Tasks(Vec::new())));
            self.classes.insert(at, (task.class, root));
            at
        });
        let root = &mut self.classes[at].1;
        if let Some(upper) = root.insert(task) {
            let lower = std::mem::replace(root, Node::new(Below::Tasks(Vec::new())));
            *root = Node::new(Below::Nodes(vec![lower, upper]));
        }
    }

    /// Removes a task that is in the queue.
    pub fn remove(&mut self, task: &Waiting) {
        if let Ok(at) = self.classes.binary_search_by_key(&task.class, |(class, _)| *class) {
            self.classes[at].1.remove(&task.key);
            if self.classes[at].1.is_empty() {
                let (_, root) = self.classes.remove(at);
                self.spare = matches!(root.below, Below::Tasks(_)).then_some(root);
            }
        }
    }

    /// The first task.
    pub fn head(&self) -> Option<&Waiting> {
        self.classes.iter().map(|(_, root)| root).min_by_key(|root| root.first)?.head()
    }

    /// The next few tasks behind `task`, in order; at least one, if there is any.
    pub fn after(&self, task: &Waiting) -> &[Waiting] {
        let runs = self.classes.iter().map(|(_, root)| root.after(&task.key)).filter(|run| !run.is_empty());
        let earlier = runs.reduce(|a, b| {
            let (first, other) = if a[0].key < b[0].key { (a, b) } else { (b, a) };
            &first[..count_up_to(first, |task| task.key < other[0].key)]
        });
        earlier.unwrap_or_default()
    }

    /// False if surely no task fits in `room`.
    #[inline]
    pub fn may_fit(&self, room: &Amounts) -> bool {
        room.0[0] > 0 && self.classes.iter().any(|(_, root)| room.covers(&root.least.amounts))
    }

    /// The first task that `accept` takes, with what it returned.
    ///
    /// `room` bounds what any task can get. `possible` is given a need and whether such tasks may span machines; if it
    /// is false, it must be so for all larger needs.
    #[inline]
    pub fn find<T>(
        &self,
        room: &Amounts,
        mut possible: impl FnMut(&Need, bool) -> bool,
        accept: impl FnMut(&Waiting) -> Option<T>,
    ) -> Option<(Waiting, T)> {
        self.find_scoped(room, |need, spans, _| possible(need, spans), accept)
    }

    /// Like [`Self::find`]. `possible` is also given the tasks' scope, so that it can pass over those whose own
    /// machines are full.
    pub fn find_scoped<T>(
        &self,
        room: &Amounts,
        mut possible: impl FnMut(&Need, bool, Scope) -> bool,
        mut accept: impl FnMut(&Waiting) -> Option<T>,
    ) -> Option<(Waiting, T)> {
        let mut best: Option<(&Waiting, T)> = None;
        for (Class(size, scope), root) in &self.classes {
            if 1 << size[0] > room.0[0] {
                break;
            }
            let before = best.as_ref().map(|(task, _)| task.key);
            let mut possible = |need: &Need| room.covers(&need.amounts) && possible(need, size[3] & SPANS != 0, *scope);
            if before.is_none_or(|before| root.first < before) && possible(&root.least) {
                best = root.find(before.as_ref(), &mut possible, &mut accept).or(best);
            }
        }
        best.map(|(task, value)| (*task, value))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::Shape;

    proptest! {
        #![proptest_config(ProptestConfig { cases: 40, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn finds_what_a_scan_of_the_queue_finds(
            steps in prop::collection::vec((0..40u64, 1..8u64, 0..50u64, 0..20u32), 1..3000),
        ) {
            let (mut backlog, mut plain) = (Backlog::default(), Vec::<Waiting>::new());
            let filling = steps.len() * 2 / 3;
            for (i, (rank, cores, memory, estimate)) in steps.into_iter().enumerate() {
                let amounts = Amounts::new([cores, memory, 0, 0]);
                if (i < filling) == (i % 8 != 0) {
                    let demand = Demand::new(&Shape { request: amounts, span: Span::One }, [true; 4]);
                    let task = Waiting::new(TaskId::from_index(i), [rank, 0, 0], &demand, estimate.into());
                    backlog.insert(task);
                    plain.insert(plain.partition_point(|other| other.key < task.key), task);
                } else {
                    let short = |need: &Need| need.estimate <= estimate.into();
                    let found = backlog.find(&amounts, |need, _| short(need), |_| Some(())).map(|(task, ())| task);
                    let at = plain.iter().position(|task| amounts.covers(&task.need.amounts) && short(&task.need));
                    prop_assert_eq!(found.map(|task| task.key), at.map(|at| plain.remove(at).key));
                    found.inspect(|task| backlog.remove(task));
                }
                if let Some(middle) = plain.get(plain.len() / 2) {
                    let next = plain.get(plain.len() / 2 + 1);
                    prop_assert_eq!(backlog.after(middle).first().map(|task| task.key), next.map(|task| task.key));
                }
                prop_assert_eq!(backlog.head().map(|task| task.key), plain.first().map(|task| task.key));
            }
        }
    }

    #[test]
    fn sortable_keeps_the_order_of_numbers() {
        assert!([-2.0, -1.5, 0.0, 1e-300, 3.0, f64::INFINITY].map(sortable).is_sorted());
        assert_eq!(sortable(-0.0), sortable(0.0));
    }
}
