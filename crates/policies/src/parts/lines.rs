//! The waiting tasks, by priorities that change with time.
//!
//! Tasks of one group, such as a user's, gain priority at the same pace until they reach the greatest age, and not at
//! all from then on. So the young and the old of each group and partition are two lines, each in an order that never
//! changes. Those that came since ages were last worked out are a third. A decision looks at each line, and not at
//! each task.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};

use foldhash::HashMap;
use loadloom_core::index::{Backlog, Waiting, sortable};
use loadloom_core::{Amounts, Internals, Scope, TaskId, View, steps};

use super::factors::{Age, Factors};

/// A place in the whole queue at one instant: by tier, by priority, by the time of becoming ready, and by file order.
type Place = (Reverse<u64>, u64, u64, TaskId);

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
    /// As of the last [`Lines::score`]: the tier, and the part of the priority that all in the line have.
    tier: u64,
    shared: f64,
}

impl Line {
    fn name(&self) -> (usize, Scope, Age) {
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
    /// By group, scope and age.
    positions: HashMap<(usize, Scope, Age), usize>,
    /// The tasks of the new lines and of the young ones, from the oldest on.
    aging: [BTreeMap<(u64, TaskId), (Entrant, Waiting)>; 2],
}

impl Lines {
    pub(crate) fn new(factors: &Factors) -> Self {
        Self { factors: *factors, lines: Vec::new(), positions: HashMap::default(), aging: Default::default() }
    }

    /// How many lines there are.
    pub(crate) fn count(&self) -> usize {
        self.lines.len()
    }

    pub(crate) fn line(&self, at: usize) -> &Line {
        &self.lines[at]
    }

    /// Adds a task. Ages are `as_of` this time.
    pub(crate) fn insert(&mut self, task: TaskId, entrant: Entrant, as_of: f64, view: &View<'_>) {
        let (age, since) = (self.factors.age_of(entrant.since, as_of), sortable(entrant.since));
        let own = entrant.own - if age == Age::Young { self.factors.gain(entrant.since) } else { 0.0 };
        // The last word repeats the first in a form that can be read back, and so changes no order.
        let rank = [sortable(-own), since, own.to_bits()];
        let waiting = Waiting::new(task, rank, Internals::of(view).demand(task), view.task(task).estimate());
        if let Some(aging) = self.aging.get_mut(age as usize) {
            aging.insert((since, task), (entrant, waiting));
        }
        let (group, scope) = (entrant.group, waiting.scope());
        let at = self.line_of(group, scope, age).unwrap_or_else(|| {
            self.positions.insert((group, scope, age), self.lines.len());
            self.lines.push(Line {
                group,
                scope,
                age,
                waiting: Backlog::default(),
                head: waiting,
                tier: 0,
                shared: 0.0,
            });
            self.lines.len() - 1
        });
        let line = &mut self.lines[at];
        line.waiting.insert(waiting);
        line.head = std::cmp::min_by_key(line.head, waiting, |waiting| waiting.key);
    }

    fn line_of(&self, group: usize, scope: Scope, age: Age) -> Option<usize> {
        self.positions.get(&(group, scope, age)).copied()
    }

    /// Takes a task out of its line. If that was its last, the last line takes its number.
    pub(crate) fn remove(&mut self, at: usize, waiting: &Waiting) {
        let line = &mut self.lines[at];
        line.waiting.remove(waiting);
        if let Some(aging) = self.aging.get_mut(line.age as usize) {
            aging.remove(&(waiting.key.0[1], waiting.task()));
        }
        match line.waiting.head() {
            Some(head) => line.head = *head,
            None => {
                self.positions.remove(&self.lines.swap_remove(at).name());
                self.positions.extend(self.lines.get(at).map(|moved| (moved.name(), at)));
            }
        }
    }

    /// False if surely no task fits in `room`.
    pub(crate) fn may_fit(&self, room: &Amounts) -> bool {
        self.lines.iter().any(|line| line.waiting.may_fit(room))
    }

    /// Moves tasks to the lines of their ages `as_of` this time, and takes out those at the heads that were dropped.
    pub(crate) fn age(&mut self, as_of: f64, view: &View<'_>) {
        for age in [Age::New, Age::Young] {
            while let Some((_, &(entrant, waiting))) = self.aging[age as usize].first_key_value()
                && self.factors.age_of(entrant.since, as_of) != age
                && let Some(at) = self.line_of(entrant.group, waiting.scope(), age)
            {
                self.remove(at, &waiting);
                if Internals::of(view).is_ready(waiting.task()) {
                    self.insert(waiting.task(), entrant, as_of, view);
                }
            }
        }
        for at in (0..self.lines.len()).rev() {
            while let Some(head) = self.lines.get(at).map(|line| line.head)
                && !Internals::of(view).is_ready(head.task())
            {
                self.remove(at, &head);
            }
        }
    }

    /// Sets the priorities for that same time. `standing` gives the tier and the weighted fair share of a group.
    pub(crate) fn score(&mut self, as_of: f64, standing: impl Fn(usize) -> (u64, f64)) {
        let gains = [0.0, self.factors.gain(as_of), self.factors.age];
        steps::count(self.lines.len());
        for line in &mut self.lines {
            let (tier, share) = standing(line.group);
            (line.tier, line.shared) = (tier, gains[line.age as usize] + share);
        }
    }

    /// A walk through all tasks in order. It is good until a task is added or taken out.
    pub(crate) fn walk(&self) -> Walk {
        let heads = self.lines.iter().enumerate().map(|(at, line)| Reverse((line.place(&line.head), at)));
        Walk { heads: heads.collect(), coming: Vec::new(), last: None }
    }
}

/// Goes through the tasks of all lines in order.
pub(crate) struct Walk {
    /// The place of the next task of each line that is still in the walk, but for the line of the last.
    heads: BinaryHeap<Reverse<(Place, usize)>>,
    /// By line: its next few tasks with the first last, once its head is passed.
    coming: Vec<Vec<Waiting>>,
    last: Option<(usize, Waiting)>,
}

impl Walk {
    /// The next task that is ready, with its line.
    pub(crate) fn next(&mut self, lines: &Lines, view: &View<'_>) -> Option<(usize, Waiting)> {
        loop {
            let own = self.last.take().and_then(|(at, last)| {
                self.coming.resize(self.coming.len().max(at + 1), Vec::new());
                let (line, coming) = (&lines.lines[at], &mut self.coming[at]);
                if coming.is_empty() {
                    coming.extend(line.waiting.after(&last).iter().rev());
                }
                Some(Reverse((line.place(coming.last()?), at)))
            });
            let Reverse((_, at)) = match own {
                Some(own) => self
                    .heads
                    .peek_mut()
                    .filter(|top| **top > own)
                    .map_or(own, |mut top| std::mem::replace(&mut *top, own)),
                None => self.heads.pop()?,
            };
            let waiting = self.coming.get_mut(at).and_then(Vec::pop).unwrap_or(lines.lines[at].head);
            self.last = Some((at, waiting));
            if Internals::of(view).is_ready(waiting.task()) {
                return self.last;
            }
        }
    }

    /// Passes over the rest of the last task's line.
    pub(crate) fn skip_line(&mut self) {
        self.last = None;
    }

    /// The lines that are still in the walk.
    pub(crate) fn lines(&self) -> impl Iterator<Item = usize> {
        self.heads.iter().map(|&Reverse((_, at))| at).chain(self.last.map(|(at, _)| at))
    }
}
