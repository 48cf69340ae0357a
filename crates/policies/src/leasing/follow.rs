//! Carries out a script: rents each machine at its time, starts its tasks in order, and releases it when it is paid no further.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap, VecDeque};

use loadloom_core::{Decision, Event, Internals, MachineId, TaskId, Time, View};

use crate::parts::due_by;

/// Which machine a lease of a script is.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Source {
    /// One that is owned, or rented already.
    Present(MachineId),
    /// One of the type at this position, from this time on.
    New(usize, f64),
}

/// Machines, each with its tasks in order. No task waits for one that waits for it, so following it cannot deadlock.
pub(crate) type Script = Vec<(Source, Vec<TaskId>)>;

struct Line {
    source: Source,
    tasks: VecDeque<TaskId>,
    /// For how many of them data has been asked.
    sent: usize,
}

pub(crate) struct Follower {
    lines: Vec<Line>,
    /// For how many of a machine's next tasks data is sent ahead.
    ahead: usize,
    line_of: BTreeMap<TaskId, usize>,
    on: BTreeMap<MachineId, usize>,
    /// For the tasks that have not started: where their data goes, and since when.
    sent: BTreeMap<TaskId, (MachineId, f64)>,
    /// Lines that may have something to do now, later, and when a machine is for rent again.
    stirred: Vec<usize>,
    timed: BinaryHeap<Reverse<(Time, usize)>>,
    blocked: Vec<usize>,
    alarm: f64,
}

impl Follower {
    /// The data that the follower `before` it has sent still counts.
    pub(crate) fn new(script: Script, ahead: usize, before: Option<Self>, view: &View<'_>) -> Self {
        let tasks = script.iter().enumerate().flat_map(|(at, (_, tasks))| tasks.iter().map(move |&task| (task, at)));
        let machine = |(at, (source, _)): (usize, &(Source, _))| {
            if let &Source::Present(id) = source { Some((id, at)) } else { None }
        };
        let mut sent = before.map(|before| before.sent).unwrap_or_default();
        sent.retain(|_, (machine, since)| view.machine(*machine).rented_since().is_none_or(|from| from <= *since));
        Self {
            line_of: tasks.collect(),
            ahead,
            on: script.iter().enumerate().filter_map(machine).collect(),
            stirred: (0..script.len()).rev().collect(),
            lines: script.into_iter().map(|(source, tasks)| Line { source, tasks: tasks.into(), sent: 0 }).collect(),
            sent,
            timed: BinaryHeap::new(),
            blocked: Vec::new(),
            alarm: f64::NEG_INFINITY,
        }
    }

    /// What is left of the script.
    pub(crate) fn rest(&self) -> impl Iterator<Item = (Source, &VecDeque<TaskId>)> {
        self.lines.iter().filter(|line| !line.tasks.is_empty()).map(|line| (line.source, &line.tasks))
    }

    /// Where a task's data has been sent, and since when.
    pub(crate) fn sent(&self, task: TaskId) -> Option<(MachineId, f64)> {
        self.sent.get(&task).copied()
    }

    /// Returns whether the script can no longer be followed.
    pub(crate) fn observe(&mut self, event: Event, view: &View<'_>) -> bool {
        match event {
            Event::Ready(task) => return self.line_of.get(&task).map(|&line| self.stirred.push(line)).is_none(),
            Event::Dropped(task) => return self.line_of.contains_key(&task),
            Event::MachineDown(machine) | Event::Released(machine) => {
                self.stirred.append(&mut self.blocked);
                return self.on.remove(&machine).is_some_and(|line| !self.lines[line].tasks.is_empty());
            }
            Event::MachineUp(machine) => self.stirred.extend(self.on.get(&machine)),
            Event::Ended(task) => {
                let placement = view.task(task).placement();
                self.stirred.extend(placement.iter().flat_map(|own| own.machines()).filter_map(|id| self.on.get(&id)));
            }
            _ => {}
        }
        false
    }

    pub(crate) fn decide(&mut self, view: &View<'_>) -> Option<Decision> {
        while let Some(&Reverse((_, line))) = self.timed.peek().filter(|first| first.0.0.seconds() <= due_by(view)) {
            self.timed.pop();
            self.stirred.push(line);
        }
        while let Some(&line) = self.stirred.last() {
            if let Some(decision) = self.step(line, view) {
                return Some(decision);
            }
            self.stirred.pop();
        }
        let time = self.timed.peek()?.0.0.seconds();
        (std::mem::replace(&mut self.alarm, time) != time).then_some(Decision::WakeAt(time))
    }

    fn step(&mut self, at: usize, view: &View<'_>) -> Option<Decision> {
        let (line, internals) = (&mut self.lines[at], Internals::of(view));
        let mut has_come = |time: f64| {
            self.timed.extend((time > due_by(view)).then_some(Reverse((Time::new(time), at))));
            (time <= due_by(view)).then_some(())
        };
        let id = match line.source {
            Source::Present(id) => (self.on.get(&id) == Some(&at)).then_some(id)?,
            Source::New(kind, from) => {
                has_come(from)?;
                let free = internals.rented_types()[kind].free.first().copied();
                self.blocked.extend(free.is_none().then_some(at));
                line.source = Source::Present(free?);
                self.on.insert(free?, at);
                return free.map(Decision::Rent);
            }
        };
        let Some(&next) = line.tasks.front() else {
            has_come(view.machine(id).paid_until().filter(|_| internals.is_idle(id))?)?;
            self.on.remove(&id);
            return Some(Decision::Release(id));
        };
        if internals.is_ready(next) && view.machine(id).has_room(next) {
            line.tasks.pop_front();
            line.sent = line.sent.saturating_sub(1);
            self.line_of.remove(&next);
            self.sent.remove(&next);
            return Some(Decision::Start(next, id.into()));
        }
        let &task = line.tasks.get(line.sent).filter(|_| line.sent < self.ahead && internals.moves_data())?;
        line.sent += 1;
        if self.sent.get(&task).is_none_or(|&(machine, _)| machine != id) {
            self.sent.insert(task, (id, view.now()));
        }
        Some(Decision::Prefetch(task, id))
    }
}
