//! The waiting tasks, by priorities that change with time and with their users' use.
//!
//! A user who runs something, or has many tasks, has a [`Line`] for each age. The tasks of all others are in a [`Crowd`].
//! A decision looks at each line and each crowd, and so not at each task, nor at each user.

use std::cell::Cell;
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, BinaryHeap};

use foldhash::{HashMap, HashSet};
use loadloom_core::index::{Backlog, Need, Rooms, Waiting};
use loadloom_core::{Demand, Scope, Span, TaskId, Time, steps};

use super::crowd::{Crowd, Scores, member};
use super::line::{Line, Place};
use super::shares::Shares;
use crate::parts::factors::{Age, Factors};
use crate::parts::lines::rank;

/// The most tasks that a user has in crowds. They all move when one of them starts.
const FEW: usize = 16;
/// Up to so many tasks that might start are compared one by one, where that is less than to search each line and crowd.
const HANDFUL: usize = 24;

struct Entry {
    user: usize,
    age: Age,
    /// The part of its priority that never changes, and from when its age counts.
    fixed: f64,
    since: f64,
    /// As it stands in a line.
    waiting: Waiting,
}

#[derive(Default)]
struct User {
    /// How many tasks they have.
    count: usize,
    /// The positions of their young line and their old one; or else all their tasks, which are in crowds.
    lines: [Option<usize>; 2],
    crowded: Vec<TaskId>,
}

impl User {
    fn line(&mut self, age: Age) -> &mut Option<usize> {
        &mut self.lines[usize::from(age == Age::Old)]
    }
}

pub(super) struct Queue {
    factors: Factors,
    shares: Shares,
    users: Vec<User>,
    entries: HashMap<TaskId, Entry>,
    /// All tasks, by file order. It tells at once when few of them or none could start.
    all: Backlog,
    /// None of either is empty.
    lines: Vec<Line>,
    crowds: BTreeMap<(Scope, Age), Crowd>,
    /// The last line that became empty, kept for its memory.
    spare: Option<Line>,
    /// From the oldest on.
    young: BTreeSet<(Time, TaskId)>,
    /// How many tasks each scope has, if any.
    scopes: HashMap<Scope, usize>,
    /// The time of the priorities, and the version of the shares that they are from; none if a task or a line has come since.
    now: f64,
    scored: Option<u64>,
    /// The first task by those, once it is known.
    first: Cell<Option<TaskId>>,
}

impl Queue {
    pub(super) fn new(factors: Factors) -> Self {
        let (users, entries, all, lines, crowds, young, scopes) = Default::default();
        let shares = Shares::new(factors.half_life);
        Self {
            factors,
            shares,
            users,
            entries,
            all,
            lines,
            crowds,
            spare: None,
            young,
            scopes,
            now: 0.0,
            scored: None,
            first: Cell::new(None),
        }
    }

    /// Adds a user, and returns their number.
    pub(super) fn add_user(&mut self) -> usize {
        self.users.push(User::default());
        self.shares.add();
        self.users.len() - 1
    }

    pub(super) fn waiting(&self, task: TaskId) -> &Waiting {
        &self.entries[&task].waiting
    }

    /// Adds a task with this demand and estimate, whose age counts `since` then.
    pub(super) fn insert(&mut self, task: TaskId, user: usize, asks: (&Demand, f64), fixed: f64, since: f64, now: f64) {
        self.remove(task);
        let waiting = Waiting::new(task, [0; 3], asks.0, asks.1);
        self.all.insert(waiting);
        self.enter(Entry { user, age: self.factors.age_of(since, now), fixed, since, waiting });
    }

    /// The part of a task's priority that the others of its user and age do not share.
    fn own(&self, entry: &Entry) -> f64 {
        entry.fixed - if entry.age == Age::Old { 0.0 } else { self.factors.gain(entry.since) }
    }

    fn enter(&mut self, mut entry: Entry) {
        entry.waiting.key.0 = rank(self.own(&entry), entry.since);
        let (task, user) = (entry.waiting.task(), entry.user);
        self.scored = None;
        self.young.extend((entry.age != Age::Old).then_some((Time::new(entry.since), task)));
        *self.scopes.entry(entry.waiting.scope()).or_default() += 1;
        self.entries.insert(task, entry);
        self.users[user].count += 1;
        if self.may_be_in_crowds(user) && self.users[user].lines == [None; 2] {
            return self.join_crowd(task);
        }
        self.line_up(user);
        self.join_line(task);
    }

    /// Takes a task out, if it is there.
    pub(super) fn remove(&mut self, task: TaskId) {
        if let Some(Entry { mut waiting, .. }) = self.take(task) {
            waiting.key.0 = [0; 3];
            self.all.remove(&waiting);
        }
    }

    fn take(&mut self, task: TaskId) -> Option<Entry> {
        let user = &mut self.users[self.entries.get(&task)?.user];
        user.count -= 1;
        self.first.get_mut().take_if(|first| *first == task);
        if user.crowded.is_empty() {
            self.leave_line(task);
        } else {
            user.crowded.retain(|&other| other != task);
            self.leave_crowd(task);
        }
        let entry = self.entries.remove(&task)?;
        self.young.remove(&(Time::new(entry.since), task));
        let left = self.scopes.get_mut(&entry.waiting.scope())?;
        *left -= 1;
        if *left == 0 {
            self.scopes.remove(&entry.waiting.scope());
        }
        Some(entry)
    }

    fn may_be_in_crowds(&self, user: usize) -> bool {
        self.users[user].count <= FEW && self.shares.is_resting(user)
    }

    fn join_line(&mut self, task: TaskId) {
        let &Entry { user, age, waiting, .. } = &self.entries[&task];
        let at = *self.users[user].line(age).get_or_insert(self.lines.len());
        if at == self.lines.len() {
            let mut line = self.spare.take().unwrap_or_else(|| Line::new(user, age));
            (line.user, line.age, line.share) = (user, age, (0.0, 0));
            self.lines.push(line);
            self.scored = None;
        }
        self.lines[at].insert(waiting);
    }

    fn leave_line(&mut self, task: TaskId) {
        let Entry { user, age, waiting, .. } = &self.entries[&task];
        let Some(at) = *self.users[*user].line(*age) else { return };
        self.lines[at].remove(waiting);
        if self.lines[at].waiting.is_empty() {
            (*self.users[*user].line(*age), self.spare) = (None, Some(self.lines.swap_remove(at)));
            self.lines.get(at).inspect(|moved| *self.users[moved.user].line(moved.age) = Some(at));
        }
    }

    /// The task's crowd, and the task as it stands there.
    fn as_member(&self, task: TaskId) -> ((Scope, Age), Waiting) {
        let entry = &self.entries[&task];
        ((entry.waiting.scope(), entry.age), member(entry.waiting, self.own(entry), self.shares.standing(entry.user)))
    }

    fn join_crowd(&mut self, task: TaskId) {
        let (crowd, member) = self.as_member(task);
        let scores = Scores { shares: &self.shares, fairshare: self.factors.fairshare, gain: self.gain(crowd.1) };
        self.crowds.entry(crowd).or_default().insert(member, scores);
        self.users[self.entries[&task].user].crowded.push(task);
    }

    fn leave_crowd(&mut self, task: TaskId) {
        let (name, member) = self.as_member(task);
        let Some(crowd) = self.crowds.get_mut(&name) else { return };
        crowd.remove(&member);
        if crowd.waiting.is_empty() {
            self.crowds.remove(&name);
        }
    }

    /// Moves the user's tasks from crowds to lines.
    fn line_up(&mut self, user: usize) {
        while let Some(task) = self.users[user].crowded.pop() {
            self.leave_crowd(task);
            self.join_line(task);
        }
    }

    fn update_shares(&mut self, now: f64) {
        for user in self.shares.update(now) {
            while self.may_be_in_crowds(user)
                && let Some(&at) = self.users[user].lines.iter().flatten().next()
                && let Some(task) = self.lines[at].waiting.head().map(Waiting::task)
            {
                self.leave_line(task);
                self.join_crowd(task);
            }
        }
    }

    /// Records that a user has begun to use so many cores, or has ceased to.
    pub(super) fn charge(&mut self, user: usize, cores: f64, taken: bool, now: f64) {
        self.update_shares(now);
        self.line_up(user);
        self.shares.charge(user, cores, taken, now);
    }

    /// All tasks, in file order.
    pub(super) fn all(&self) -> &Backlog {
        &self.all
    }

    /// What all tasks of this age have gained from it.
    fn gain(&self, age: Age) -> f64 {
        if age == Age::Old { self.factors.age } else { self.factors.gain(self.now) }
    }

    fn scores(&self, age: Age) -> Scores<'_> {
        Scores { shares: &self.shares, fairshare: self.factors.fairshare, gain: self.gain(age) }
    }

    /// Brings the priorities up to date. The methods below go by those.
    pub(super) fn score(&mut self, now: f64) {
        self.update_shares(now);
        if (std::mem::replace(&mut self.now, now), self.scored) == (now, Some(self.shares.version)) {
            return;
        }
        while let Some(&(since, task)) = self.young.first()
            && self.factors.age_of(since.seconds(), now) == Age::Old
            && let Some(entry) = self.take(task)
        {
            self.enter(Entry { age: Age::Old, ..entry });
        }
        let (young, old, shares) = (self.gain(Age::Young), self.gain(Age::Old), &self.shares);
        self.scored = Some(shares.version);
        self.first.set(None);
        steps::count(self.lines.len());
        for line in &mut self.lines {
            if line.share.1 != shares.version {
                line.share = (self.factors.fairshare * shares.factor(shares.standing(line.user)), shares.version);
            }
            line.shared = if line.age == Age::Old { old } else { young } + line.share.0;
        }
    }

    fn place(&self, task: TaskId) -> Place {
        let entry = &self.entries[&task];
        self.scores(entry.age).place(&self.as_member(task).1)
    }

    fn firsts_of_crowds(&self) -> impl Iterator<Item = (Place, Scope)> {
        self.crowds.iter().filter_map(|(&(scope, age), crowd)| Some((crowd.first(self.scores(age))?, scope)))
    }

    pub(super) fn first(&self) -> Option<TaskId> {
        let of_crowds = self.firsts_of_crowds().map(|(place, _)| place);
        let search = || self.lines.iter().filter_map(Line::first).chain(of_crowds).min().map(|(.., task)| task);
        self.first.set(self.first.get().or_else(search));
        self.first.get()
    }

    /// Whether all tasks may use the same machines.
    pub(super) fn has_one_scope(&self) -> bool {
        self.scopes.len() == 1
    }

    /// The first task of each scope, in order.
    pub(super) fn firsts(&self) -> impl Iterator<Item = TaskId> {
        let mut lines = Vec::from_iter(self.lines.iter().map(Line::firsts));
        let of_lines = lines.iter_mut().enumerate().filter_map(|(at, line)| Some((line.next()?, Some(at))));
        let mut next = BinaryHeap::from_iter(of_lines.chain(self.firsts_of_crowds().map(|it| (it, None))).map(Reverse));
        let all = std::iter::from_fn(move || {
            steps::count(1);
            let Reverse((first, line)) = next.pop()?;
            next.extend(line.and_then(|at| Some(Reverse((lines[at].next()?, line)))));
            Some(first)
        });
        let mut seen = HashSet::default();
        all.filter(move |&(_, scope)| seen.insert(scope)).map(|((.., task), _)| task).take(self.scopes.len())
    }

    /// The first task that `accept` takes, with what it returned. The rest is as in [`Backlog::find_on`].
    ///
    /// [`Backlog::find_on`]: loadloom_core::index::Backlog::find_on
    pub(super) fn find<T>(
        &self,
        rooms: &Rooms,
        possible: impl Fn(&Need, Span, Scope) -> bool,
        accept: impl Fn(&Waiting) -> Option<T>,
    ) -> Option<(TaskId, T)> {
        let (mut hopeful, handful) = (Vec::new(), HANDFUL.min(self.lines.len() / 2 + 4 * self.crowds.len()));
        let note = |task: &Waiting| {
            hopeful.push(task.task());
            (hopeful.len() > handful).then_some(())
        };
        if self.all.find_on(rooms, &possible, note).is_none() {
            hopeful.sort_by_cached_key(|&task| self.place(task));
            return hopeful.into_iter().find_map(|task| Some((task, accept(self.waiting(task))?)));
        }
        let (room, mut best) = (rooms.total(), None::<(Place, T)>);
        for line in self.lines.iter().filter(|line| line.waiting.may_fit(&room)) {
            let leads = |place: Place| best.as_ref().is_none_or(|best| place < best.0);
            if line.first().is_some_and(leads)
                && let Some((waiting, value)) = line.waiting.find_on(rooms, &possible, &accept)
                && leads(line.place(&waiting.key))
            {
                best = Some((line.place(&waiting.key), value));
            }
        }
        for (&(_, age), crowd) in &self.crowds {
            best = crowd.find(self.scores(age), best.as_ref().map(|best| best.0), &room, &possible, &accept).or(best);
        }
        best.map(|((.., task), value)| (task, value))
    }
}
