//! The waiting tasks, by priorities that change with time.
//!
//! Tasks of one group, such as a user's, gain priority at the same pace until they reach the greatest age, and not at
//! all from then on. So the young and the old of each group and partition are two lines, each in an order that never
//! changes. Those that came since ages were last worked out are a third. The lines are kept in the order of their first
//! tasks, and sorted again only when ages or fair shares have been worked out.

use std::cmp::Reverse;
use std::collections::binary_heap::PeekMut;
use std::collections::{BTreeMap, BinaryHeap};
use std::ops::{Bound, Range};

use foldhash::HashMap;
use loadloom_core::index::{Backlog, Key, Rank, Waiting, sortable};
use loadloom_core::{Amounts, Internals, Resource, Scope, TaskId, View, steps};

use super::factors::{Age, Factors};

/// A place in the whole queue at one instant: by tier, by priority, by the time of becoming ready, and by file order.
type Place = (Reverse<u64>, u64, u64, TaskId);

/// The place of a task, with the number of its line.
type Listing = (Place, usize);

/// A walk fetches so many tasks of a line at a time.
const FETCHED: usize = 12;

/// A line's group, scope and age.
type Name = (usize, Scope, Age);

/// In a line, for a task that has so much priority of its `own`, and has waited `since` then.
pub(crate) fn rank(own: f64, since: f64) -> Rank {
    // The last word repeats the first in a form that can be read back, and so changes no order.
    [sortable(-own), sortable(since), own.to_bits()]
}

/// What a task's place depends on.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Entrant {
    /// Tasks of one group have the same tier and fair share.
    pub(crate) group: usize,
    /// The part of its priority that never changes.
    pub(crate) own: f64,
    /// From when its age counts.
    pub(crate) since: f64,
}

pub(crate) struct Line {
    pub(crate) group: usize,
    scope: Scope,
    age: Age,
    pub(crate) waiting: Backlog,
    pub(crate) head: Waiting,
    /// The others, for a walk.
    rest: BTreeMap<Key, Waiting>,
    /// As of the last [`Lines::score`]: the tier, and the part of the priority that all in the line have.
    tier: u64,
    shared: f64,
}

impl Line {
    fn name(&self) -> Name {
        (self.group, self.scope, self.age)
    }

    pub(crate) fn priority(&self, waiting: &Waiting) -> f64 {
        f64::from_bits(waiting.key.0[2]) + self.shared
    }

    fn place(&self, waiting: &Waiting) -> Place {
        (Reverse(self.tier), sortable(-self.priority(waiting)), waiting.key.0[1], waiting.task())
    }
}

pub(crate) struct Lines {
    factors: Factors,
    /// None is empty.
    lines: Vec<Line>,
    positions: HashMap<Name, usize>,
    /// Of each line's first task, in order.
    order: Vec<Listing>,
    /// The lines that are new or have lost their first task since the last [`Self::score`], and what that went by.
    touched: Vec<Name>,
    scored: Option<(f64, u64)>,
    /// Whether a task in any line may have ceased to be ready.
    has_losses: bool,
    /// The tasks of the new lines and of the young ones, from the oldest on.
    aging: [BTreeMap<(u64, TaskId), (Entrant, Waiting)>; 2],
}

impl Lines {
    pub(crate) fn new(factors: &Factors) -> Self {
        let (lines, positions, order, touched, aging) = Default::default();
        Self { factors: *factors, lines, positions, order, touched, scored: None, has_losses: false, aging }
    }

    /// How many lines there are.
    pub(crate) fn count(&self) -> usize {
        self.lines.len()
    }

    pub(crate) fn line(&self, at: usize) -> &Line {
        &self.lines[at]
    }

    fn entry(&self, at: usize) -> Listing {
        (self.lines[at].place(&self.lines[at].head), at)
    }

    /// Puts a line into the order. It must be taken out for any change of its number or its first place.
    fn list(&mut self, at: usize) {
        let entry = self.entry(at);
        self.order.insert(self.order.partition_point(|other| *other < entry), entry);
    }

    fn unlist(&mut self, at: usize) {
        let entry = self.entry(at);
        self.order.remove(self.order.partition_point(|other| *other < entry));
    }

    fn change(&mut self, at: usize, change: impl FnOnce(&mut Line)) {
        self.unlist(at);
        change(&mut self.lines[at]);
        self.list(at);
    }

    /// Adds a task. Ages are `as_of` this time.
    pub(crate) fn insert(&mut self, task: TaskId, entrant: Entrant, as_of: f64, view: &View<'_>) {
        let Entrant { group, own, since } = entrant;
        let age = self.factors.age_of(since, as_of);
        let rank = rank(own - if age == Age::Young { self.factors.gain(since) } else { 0.0 }, since);
        let waiting = Waiting::new(task, rank, Internals::of(view).demand(task), view.task(task).estimate());
        if let Some(aging) = self.aging.get_mut(age as usize) {
            aging.insert((sortable(since), task), (entrant, waiting));
        }
        let scope = waiting.scope();
        let at = *self.positions.entry((group, scope, age)).or_insert(self.lines.len());
        if at == self.lines.len() {
            self.lines.push(Line {
                group,
                scope,
                age,
                waiting: Backlog::default(),
                head: waiting,
                rest: BTreeMap::new(),
                tier: 0,
                shared: 0.0,
            });
            self.touched.push((group, scope, age));
            self.list(at);
        } else if waiting.key < self.lines[at].head.key {
            self.change(at, |line| _ = line.rest.insert(line.head.key, std::mem::replace(&mut line.head, waiting)));
        } else {
            self.lines[at].rest.insert(waiting.key, waiting);
        }
        self.lines[at].waiting.insert(waiting);
    }

    /// Takes a task out of its line. If that was its last, the last line takes its number.
    pub(crate) fn remove(&mut self, at: usize, waiting: &Waiting) {
        let line = &mut self.lines[at];
        line.waiting.remove(waiting);
        if let Some(aging) = self.aging.get_mut(line.age as usize) {
            aging.remove(&(waiting.key.0[1], waiting.task()));
        }
        if line.rest.remove(&waiting.key).is_some() || waiting.key != line.head.key {
            return;
        }
        match line.rest.pop_first() {
            Some((_, head)) => {
                self.touched.push(line.name());
                self.change(at, |line| line.head = head);
            }
            None => self.close(at),
        }
    }

    fn close(&mut self, at: usize) {
        let last = self.lines.len() - 1;
        self.unlist(at);
        if at < last {
            self.unlist(last);
        }
        self.positions.remove(&self.lines.swap_remove(at).name());
        if at < last {
            self.positions.insert(self.lines[at].name(), at);
            self.list(at);
        }
    }

    /// Notes that some task has ceased to be ready, and is not going to be [removed](Self::remove).
    pub(crate) fn note_loss(&mut self) {
        self.has_losses = true;
    }

    /// False if surely no task fits in `room`.
    pub(crate) fn may_fit(&self, room: &Amounts) -> bool {
        room[Resource::Cores] > 0 && self.lines.iter().any(|line| line.waiting.may_fit(room))
    }

    /// Moves tasks to the lines of their ages `as_of` this time, and takes out those at the heads that were dropped.
    pub(crate) fn age(&mut self, as_of: f64, view: &View<'_>) {
        let internals = Internals::of(view);
        for age in [Age::New, Age::Young] {
            while let Some((_, &(entrant, waiting))) = self.aging[age as usize].first_key_value()
                && self.factors.age_of(entrant.since, as_of) != age
                && let Some(&at) = self.positions.get(&(entrant.group, waiting.scope(), age))
            {
                self.remove(at, &waiting);
                if internals.is_ready(waiting.task()) {
                    self.insert(waiting.task(), entrant, as_of, view);
                }
            }
        }
        if std::mem::take(&mut self.has_losses) {
            let lines = self.lines.iter().inspect(|_| steps::count(1));
            self.touched.extend(lines.filter(|line| !internals.is_ready(line.head.task())).map(Line::name));
        }
        // A line that loses its first task is added again.
        let mut next = 0;
        while let Some(name) = self.touched.get(next) {
            next += 1;
            if let Some(&at) = self.positions.get(name).filter(|&&at| !internals.is_ready(self.lines[at].head.task())) {
                self.remove(at, &{ self.lines[at].head });
            }
        }
    }

    /// Sets the priorities for that same time. `standing` gives the tier and the weighted fair share of a group, and
    /// gives the same for as long as `version` is.
    pub(crate) fn score(&mut self, as_of: f64, version: u64, standing: impl Fn(usize) -> (u64, f64)) {
        let gains = [0.0, self.factors.gain(as_of), self.factors.age];
        let score = |line: &Line| {
            let (tier, share) = standing(line.group);
            (tier, gains[line.age as usize] + share)
        };
        if self.scored.replace((as_of, version)) != Some((as_of, version)) {
            steps::count(self.lines.len());
            for (place, at) in &mut self.order {
                let line = &mut self.lines[*at];
                (line.tier, line.shared) = score(line);
                *place = line.place(&line.head);
            }
            // The order changes little from one time to the next, which the stable sort makes use of.
            self.order.sort();
            self.touched.clear();
        }
        while let Some(name) = self.touched.pop() {
            let Some(&at) = self.positions.get(&name) else { continue };
            let new = score(&self.lines[at]);
            if new != (self.lines[at].tier, self.lines[at].shared) {
                self.change(at, |line| (line.tier, line.shared) = new);
            }
        }
    }
}

/// Goes through the tasks of all lines in order. It is good until a task is added or taken out.
#[derive(Default)]
pub(crate) struct Walk {
    /// How many lines it has entered.
    entered: usize,
    /// For each of those that is still in the walk, but for the line of the last task: the listing of its next
    /// task, and from where to where its next few are in `coming`.
    followers: BinaryHeap<Reverse<(Listing, [usize; 2])>>,
    coming: Vec<Waiting>,
    /// The line and the key of the last task, and those after it in `coming`.
    last: Option<(usize, Key, Range<usize>)>,
}

impl Walk {
    /// The next task that is ready, with its line.
    pub(crate) fn next(&mut self, lines: &Lines, view: &View<'_>) -> Option<(usize, Waiting)> {
        loop {
            steps::count(1);
            let own = self.last.take().and_then(|(at, last, mut run)| {
                if run.is_empty() {
                    let (after, start) =
                        (lines.lines[at].rest.range((Bound::Excluded(last), Bound::Unbounded)), self.coming.len());
                    self.coming.extend(after.take(FETCHED).map(|(_, next)| *next));
                    run = start..self.coming.len();
                }
                Some(((lines.lines[at].place(self.coming[run.clone()].first()?), at), [run.start, run.end]))
            });
            let head = lines.order.get(self.entered);
            let leads = |entry: &Listing| head.is_none_or(|head| entry < head);
            let follower = match own {
                Some(own) if leads(&own.0) && self.followers.peek().is_none_or(|first| own < first.0) => Some(own),
                _ => {
                    self.followers.extend(own.map(Reverse));
                    self.followers.peek_mut().filter(|first| leads(&first.0.0)).map(|first| PeekMut::pop(first).0)
                }
            };
            let (at, waiting, run) = match follower {
                Some(((_, at), [next, end])) => (at, self.coming[next], next + 1..end),
                None => {
                    let &(_, at) = head?;
                    self.entered += 1;
                    (at, lines.lines[at].head, 0..0)
                }
            };
            self.last = Some((at, waiting.key, run));
            if Internals::of(view).is_ready(waiting.task()) {
                return Some((at, waiting));
            }
        }
    }

    /// Passes over the rest of the last task's line.
    pub(crate) fn skip_line(&mut self) {
        self.last = None;
    }

    /// The lines that it has entered and not left.
    pub(crate) fn lines_begun(&self) -> impl Iterator<Item = usize> {
        let followed = self.followers.iter().map(|&Reverse(((_, at), _))| at);
        followed.chain(self.last.as_ref().map(|last| last.0))
    }

    /// The lines that it has yet to enter, in order.
    pub(crate) fn lines_ahead(&self, lines: &Lines) -> impl Iterator<Item = usize> {
        lines.order[self.entered..].iter().map(|&(_, at)| at)
    }
}
