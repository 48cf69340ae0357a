//! A B-tree of waiting tasks in queue order, in which a search skips the branches that have nothing for it.
//!
//! It is written by hand because the standard maps cannot carry summaries of their branches.

use std::cell::{Cell, RefCell};

use super::need::{Front, Need};
use super::{Key, Waiting};
use crate::{Amounts, TaskId, steps};

/// The most entries or branches in a node.
const FANOUT: usize = 16;

#[derive(Clone, Debug)]
pub(super) struct Node {
    /// The lowest key below.
    pub(super) first: Key,
    /// The least request below, of each resource.
    pub(super) least: Amounts,
    /// The least [`Need::extra`] below.
    least_extra: f64,
    /// It may still have the needs of tasks that have left. It is made anew once that has misled a search.
    front: RefCell<Front>,
    is_stale: Cell<bool>,
    below: Below,
}

#[derive(Clone, Debug)]
enum Below {
    Tasks(Vec<Waiting>),
    Nodes(Vec<Node>),
}

/// A search for the first task that `accept` takes.
pub(super) struct Search<'a, P, A> {
    /// Only tasks before this are looked at.
    pub(super) before: Option<&'a Key>,
    /// False if nothing is to be found among tasks that need at least this much, from this key on.
    pub(super) possible: P,
    pub(super) accept: A,
}

impl<P, A> Search<'_, P, A> {
    #[inline]
    fn reaches(&self, key: &Key) -> bool {
        self.before.is_none_or(|before| key < before)
    }
}

impl Default for Node {
    fn default() -> Self {
        let (first, below) = (([0; 3], TaskId::from_index(0)), Below::Tasks(Vec::new()));
        Self {
            first,
            least: Amounts::EVERYTHING,
            least_extra: f64::INFINITY,
            front: RefCell::default(),
            is_stale: Cell::new(false),
            below,
        }
    }
}

impl Node {
    fn of(below: Below) -> Self {
        let mut node = Self { least: Amounts::ZERO, least_extra: f64::NEG_INFINITY, below, ..Self::default() };
        node.summarise();
        node.renew_front();
        node
    }

    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        match &self.below {
            Below::Tasks(tasks) => tasks.is_empty(),
            Below::Nodes(nodes) => nodes.is_empty(),
        }
    }

    /// After tasks have left, which can only raise the least request.
    #[inline]
    fn summarise(&mut self) {
        fn least<'a>(needs: impl Iterator<Item = (&'a Amounts, f64)>, floor: &mut Amounts, least_extra: &mut f64) {
            let (mut least, mut extra) = (Amounts::EVERYTHING, f64::INFINITY);
            for (request, own) in needs {
                (least, extra) = (least.least(request), extra.min(own));
                if extra <= *least_extra && floor.covers(&least) {
                    return;
                }
            }
            (*floor, *least_extra) = (least, extra);
        }
        let Self { first, least: floor, least_extra, below, .. } = self;
        match below {
            Below::Tasks(tasks) => {
                *first = tasks.first().map_or(*first, |it| it.key);
                least(tasks.iter().map(|it| (&it.need.amounts, it.need.extra)), floor, least_extra);
            }
            Below::Nodes(nodes) => {
                *first = nodes.first().map_or(*first, |it| it.first);
                least(nodes.iter().map(|it| (&it.least, it.least_extra)), floor, least_extra);
            }
        }
        self.is_stale.set(true);
    }

    fn renew_front(&self) {
        let mut front = self.front.borrow_mut();
        front.clear();
        match &self.below {
            Below::Tasks(tasks) => tasks.iter().for_each(|task| front.add(&task.need)),
            Below::Nodes(nodes) => {
                for node in nodes {
                    node.front.borrow().needs().iter().for_each(|need| front.add(need));
                }
            }
        }
        self.is_stale.set(false);
    }

    /// Adds a task to the tree of which this is the root.
    #[inline]
    pub(super) fn insert(&mut self, task: &Waiting) {
        if let Some(upper) = self.insert_below(task) {
            *self = Self::of(Below::Nodes(vec![std::mem::take(self), upper]));
        }
    }

    /// Returns the upper half if the node had to split.
    fn insert_below(&mut self, task: &Waiting) -> Option<Node> {
        if self.is_empty() || task.key < self.first {
            self.first = task.key;
        }
        self.least = self.least.least(&task.need.amounts);
        self.least_extra = self.least_extra.min(task.need.extra);
        self.front.get_mut().add(&task.need);
        let upper = match &mut self.below {
            Below::Tasks(tasks) => {
                let at = count_up_to(tasks, |other| other.key <= task.key);
                insert_or_split(tasks, at, *task).map(Below::Tasks)
            }
            Below::Nodes(nodes) => {
                let at = count_up_to(nodes, |node| node.first <= task.key).saturating_sub(1);
                let upper = nodes[at].insert_below(task)?;
                insert_or_split(nodes, at + 1, upper).map(Below::Nodes)
            }
        }?;
        self.summarise();
        Some(Node::of(upper))
    }

    pub(super) fn remove(&mut self, key: &Key) {
        steps::count(1);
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
                } else if nodes.is_empty() {
                    self.below = Below::Tasks(Vec::new());
                }
            }
        }
        if self.is_empty() {
            self.front.get_mut().clear();
        }
        self.summarise();
    }

    /// False if no task's request `fits`, which if false must be so for all larger ones.
    #[inline]
    pub(super) fn has_any(&self, fits: impl Fn(&Amounts) -> bool) -> bool {
        self.front.borrow().any(|need| {
            steps::count(1);
            fits(&need.amounts)
        })
    }

    /// Whether a search of it can be ended at a glance.
    #[inline]
    pub(super) fn is_plain(&self) -> bool {
        self.front.borrow().needs().len() < 3
    }

    #[inline]
    pub(super) fn find<T, P, A>(&self, search: &mut Search<'_, P, A>) -> Option<(&Waiting, T)>
    where
        P: FnMut(&Need, &Key) -> bool,
        A: FnMut(&Waiting) -> Option<T>,
    {
        self.is_promising(search).then(|| self.find_below(search, &mut false)).flatten()
    }

    #[inline]
    fn is_promising<A>(&self, search: &mut Search<'_, impl FnMut(&Need, &Key) -> bool, A>) -> bool {
        steps::count(1);
        search.reaches(&self.first) && self.front.borrow().any(|need| (search.possible)(need, &self.first))
    }

    /// Sets `is_renewed` if its front has been made anew, which puts that of the node above out of date.
    fn find_below<T, P, A>(&self, search: &mut Search<'_, P, A>, is_renewed: &mut bool) -> Option<(&Waiting, T)>
    where
        P: FnMut(&Need, &Key) -> bool,
        A: FnMut(&Waiting) -> Option<T>,
    {
        match &self.below {
            Below::Tasks(tasks) => {
                for task in tasks {
                    if !search.reaches(&task.key) {
                        return None;
                    }
                    if (search.possible)(&task.need, &task.key)
                        && let Some(value) = (search.accept)(task)
                    {
                        return Some((task, value));
                    }
                }
            }
            Below::Nodes(nodes) => {
                for node in nodes {
                    if !search.reaches(&node.first) {
                        return None;
                    }
                    let mut is_stale = self.is_stale.get();
                    let found = node.is_promising(search).then(|| node.find_below(search, &mut is_stale)).flatten();
                    self.is_stale.set(is_stale);
                    if found.is_some() {
                        return found;
                    }
                }
            }
        }
        if self.is_stale.get() {
            self.renew_front();
            *is_renewed = true;
        }
        None
    }

    /// Calls `visit` with each task, but for those whose extra figure is not `wanted` from some key on.
    pub(super) fn visit_by_extra(&self, wanted: &impl Fn(f64, &Key) -> bool, visit: &mut impl FnMut(&Waiting)) {
        steps::count(1);
        match &self.below {
            _ if !wanted(self.least_extra, &self.first) => {}
            Below::Tasks(tasks) => tasks.iter().filter(|task| wanted(task.need.extra, &task.key)).for_each(visit),
            Below::Nodes(nodes) => nodes.iter().for_each(|node| node.visit_by_extra(wanted, visit)),
        }
    }

    pub(super) fn head(&self) -> Option<&Waiting> {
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
#[inline]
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
