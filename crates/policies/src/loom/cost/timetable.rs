//! A quick model of what a plan comes to, task by task.
//!
//! Each machine starts its tasks in order, as the follower does. Transfers take turns on a link, where the simulator shares it.

use loadloom_core::{Amounts, Origin, TaskId};

use crate::leasing::follow::Script;
use crate::leasing::situation::{At, Situation};

/// Data is sent ahead for so many of a machine's next tasks. That of later ones would only be in their way.
pub(super) const SENT_AHEAD: usize = 2;
/// A plan is not given up before this part of the time that is left has passed, or for less than this part of the room that it leaves.
const PATIENCE: (f64, f64) = (0.02, 0.3);

/// Leases by their kinds, of which the first are the present machines; and each task with its lease, parents first.
#[derive(Clone, Default, PartialEq)]
pub(super) struct Draft {
    pub(super) kinds: Vec<usize>,
    pub(super) steps: Vec<(usize, usize)>,
}

#[derive(Clone)]
pub(super) struct Line {
    pub(super) kind: usize,
    /// When it is rented. None while it has no task and is not present.
    pub(super) from: Option<f64>,
    pub(super) until: At,
    /// When its last tasks start, the latest first.
    starts: [At; SENT_AHEAD],
    /// Those that may still run then, by their ends.
    running: Vec<(At, Amounts)>,
    /// Until when its link is busy, inwards and outwards.
    link: [f64; 2],
}

/// A task on a line.
#[derive(Clone, Copy)]
pub(super) struct Slot {
    pub(super) start: At,
    pub(super) end: At,
    from: f64,
    link_until: f64,
    data_cost: f64,
    /// What it adds to the bill, data included.
    pub(super) cost: f64,
}

/// Data that a task needs.
#[derive(Clone, Copy)]
struct Incoming {
    ready: At,
    size: f64,
    line: Option<usize>,
    /// Where it comes from, unless that is a line.
    origin: Origin,
}

#[derive(Clone)]
pub(super) struct Timetable {
    pub(super) draft: Draft,
    pub(super) lines: Vec<Line>,
    /// By task.
    pub(super) starts: Vec<At>,
    pub(super) ends: Vec<At>,
    on: Vec<usize>,
    pub(super) data_cost: f64,
    /// Of the task whose turn it is, in order of time.
    incoming: Vec<Incoming>,
}

impl Line {
    pub(super) fn new(kind: usize, situation: &Situation<'_>) -> Self {
        let (now, ready) = (situation.now, At::sure(situation.now + situation.kinds[kind].boot));
        let mut starts = [At::sure(now); SENT_AHEAD];
        starts[0] = ready;
        Self { kind, from: None, until: At::sure(now), starts, running: Vec::new(), link: [f64::NEG_INFINITY; 2] }
    }

    /// When it has room for `want`, after its last start.
    #[inline]
    pub(super) fn room_for(&self, want: &Amounts, situation: &Situation<'_>) -> At {
        let mut room = situation.kinds[self.kind].capacity;
        for (end, held) in self.running.iter().rev() {
            room = room.less(held);
            if !room.covers(want) {
                return self.starts[0].max(*end);
            }
        }
        self.starts[0]
    }
}

impl Timetable {
    pub(super) fn new(situation: &Situation<'_>) -> Self {
        let line = |own: &crate::leasing::situation::Present| {
            let mut line = Line::new(own.kind, situation);
            line.running.extend(own.running.iter().map(|&(_, end, held)| (end, held)));
            line.running.sort_by(|a, b| a.0.time.total_cmp(&b.0.time));
            line.starts[0] = At::sure(own.ready);
            Line {
                from: Some(own.from),
                until: line.running.iter().fold(line.until, |until, it| until.max(it.0)),
                ..line
            }
        };
        let (count, kinds) = (situation.nodes.len(), situation.present.iter().map(|own| own.kind).collect());
        Self {
            draft: Draft { kinds, steps: Vec::with_capacity(count) },
            lines: situation.present.iter().map(line).collect(),
            starts: vec![At::default(); count],
            ends: vec![At::default(); count],
            on: vec![0; count],
            data_cost: 0.0,
            incoming: Vec::new(),
        }
    }

    /// None if a task cannot run on its lease, or a quota is passed.
    pub(super) fn of(draft: &Draft, situation: &Situation<'_>) -> Option<Self> {
        let (mut table, mut counts) = (Self::new(situation), vec![0; situation.kinds.len()]);
        for &kind in &draft.kinds[table.lines.len()..] {
            counts[kind] += 1;
            (counts[kind] <= situation.kinds[kind].quota).then_some(())?;
        }
        draft.kinds[table.lines.len()..].iter().for_each(|&kind| _ = table.open(kind, situation));
        for &(task, line) in &draft.steps {
            table.turn_to(task, situation);
            let slot = table.slot(task, line, &table.lines[line], situation)?;
            table.commit(task, line, slot, situation);
        }
        Some(table)
    }

    pub(super) fn open(&mut self, kind: usize, situation: &Situation<'_>) -> usize {
        self.lines.push(Line::new(kind, situation));
        self.draft.kinds.push(kind);
        self.lines.len() - 1
    }

    /// Gathers the task's data. Returns when its last parent ends, and how many parts there are.
    pub(super) fn turn_to(&mut self, task: usize, situation: &Situation<'_>) -> (f64, usize) {
        let node = &situation.nodes[task];
        self.incoming.clear();
        self.incoming.extend(node.data.iter().map(|it| Incoming {
            ready: it.ready,
            size: it.size,
            line: it.holder,
            origin: it.origin,
        }));
        let of_parent = |&(parent, size): &(usize, f64)| Incoming {
            ready: self.ends[parent],
            size,
            line: Some(self.on[parent]),
            origin: Origin::Site(None),
        };
        self.incoming.extend(node.parents.iter().map(of_parent));
        self.incoming.sort_unstable_by(|a, b| a.ready.time.total_cmp(&b.ready.time));
        (self.incoming.last().map_or(0.0, |last| last.ready.time), self.incoming.len())
    }

    /// From when data can flow to a line.
    fn gate(task: usize, at: usize, line: &Line, situation: &Situation<'_>) -> f64 {
        let sent = situation.nodes[task].sent.filter(|&(to, _)| to == at).map(|(_, since)| since);
        sent.unwrap_or(if line.from.is_some() { line.starts[SENT_AHEAD - 1].time } else { situation.now })
    }

    /// The task whose turn it is, on this line, which is or would be at the position `at`.
    #[inline]
    pub(super) fn slot(&self, task: usize, at: usize, line: &Line, situation: &Situation<'_>) -> Option<Slot> {
        let (node, kind) = (&situation.nodes[task], &situation.kinds[line.kind]);
        let (seconds, risk) = Some(node.seconds[line.kind]).filter(|own| own.0.is_finite())?;
        let (mut start, gate) = (line.room_for(&node.want, situation), Self::gate(task, at, line, situation));
        let (mut link_until, mut lead, mut data_cost) = (line.link[0].max(gate), 0.0, 0.0);
        for data in &self.incoming {
            if data.line == Some(at) || data.size == 0.0 {
                start = start.max(data.ready);
                continue;
            }
            let (way, busy) = match data.line.map(|from| &self.lines[from]) {
                Some(sender) => (*situation.way(sender.kind, line.kind), sender.link[1]),
                None => (situation.cluster.way(data.origin, kind.sample), f64::NEG_INFINITY),
            };
            let (begin, alone) = (data.ready.time.max(gate), way.seconds(data.size));
            link_until = link_until.max(begin) + data.size / kind.bandwidth;
            let arrival = link_until.max(begin.max(busy) + alone);
            start = start.max(At { time: arrival, late: arrival.max(data.ready.late + alone) });
            (lead, data_cost) = (lead + alone, data_cost + way.cost(data.size));
        }
        let (end, from) =
            (start.after(seconds, risk), line.from.unwrap_or((start.time - kind.boot.max(lead)).max(situation.now)));
        let before = line.from.map_or(0.0, |from| kind.bill(line.until.time - from));
        let cost = kind.bill(end.time.max(line.until.time) - from) - before + data_cost;
        Some(Slot { start, end, from, link_until, data_cost, cost })
    }

    pub(super) fn commit(&mut self, task: usize, at: usize, slot: Slot, situation: &Situation<'_>) {
        let gate = Self::gate(task, at, &self.lines[at], situation).max(slot.from);
        for data in self.incoming.iter().filter(|data| data.line != Some(at) && data.size > 0.0) {
            let Some(sender) = data.line.map(|from| &mut self.lines[from]) else { continue };
            sender.link[1] =
                sender.link[1].max(data.ready.time.max(gate)) + data.size / situation.kinds[sender.kind].bandwidth;
        }
        let line = &mut self.lines[at];
        if line.from.replace(slot.from).is_none() {
            line.starts = [At::sure(slot.from); SENT_AHEAD];
        }
        line.starts.rotate_right(1);
        (line.starts[0], line.until, line.link[0]) = (slot.start, line.until.max(slot.end), slot.link_until);
        line.running.retain(|(end, _)| end.time > slot.start.time);
        let place = line.running.partition_point(|(end, _)| end.time <= slot.end.time);
        line.running.insert(place, (slot.end, situation.nodes[task].want));
        (self.starts[task], self.ends[task], self.on[task]) = (slot.start, slot.end, at);
        self.data_cost += slot.data_cost;
        self.draft.steps.push((task, at));
    }

    /// The bill, if tasks end as expected or else late.
    pub(super) fn cost(&self, is_late: bool, situation: &Situation<'_>) -> f64 {
        let bill = |line: &Line| {
            Some(situation.kinds[line.kind].bill(if is_late { line.until.late } else { line.until.time } - line.from?))
        };
        self.data_cost + self.lines.iter().filter_map(bill).sum::<f64>()
    }

    /// Takes these ends for true. The room for running long stays.
    pub(super) fn correct(&mut self, times: impl Iterator<Item = (f64, f64)>, situation: &Situation<'_>) {
        self.lines.iter_mut().zip(0..).for_each(|(line, at)| {
            let running = situation.present.get(at).into_iter().flat_map(|own| &own.running);
            line.until = running.fold(At::sure(situation.now), |until, it| until.max(it.1));
        });
        for (task, (start, end)) in times.enumerate() {
            self.starts[task] = self.starts[task].plus(start - self.starts[task].time);
            self.ends[task] = self.ends[task].plus(end - self.ends[task].time);
            self.lines[self.on[task]].until = self.lines[self.on[task]].until.max(self.ends[task]);
        }
    }

    /// By line: its tasks in order.
    pub(super) fn tasks(&self) -> Vec<Vec<usize>> {
        let mut tasks = vec![Vec::new(); self.lines.len()];
        self.draft.steps.iter().for_each(|&(task, line)| tasks[line].push(task));
        tasks
    }

    pub(super) fn script(&self, situation: &Situation<'_>) -> Script {
        let lease = |((at, line), tasks): ((usize, &Line), Vec<usize>)| {
            Some((
                situation.source(at, line.kind, line.from?),
                tasks.into_iter().map(|task| situation.nodes[task].id).collect(),
            ))
        };
        self.lines.iter().enumerate().zip(self.tasks()).filter_map(lease).collect()
    }

    /// For each task that runs or is planned, the time at which it has used up too much of what those after it can spare.
    pub(super) fn alarms(&self, situation: &Situation<'_>) -> impl Iterator<Item = (f64, TaskId)> {
        // The latest that a task may start or end: at all, and with the room that the tasks from it on may need.
        let never = At::sure(f64::INFINITY);
        let earlier = |a: At, b: At| At { time: a.time.min(b.time), late: a.late.min(b.late) };
        let (mut latest_starts, mut next_on, mut alarms) =
            (vec![never; self.ends.len()], vec![never; self.lines.len()], Vec::new());
        let mut note = |id: TaskId, end: At, latest: At| {
            let soonest = end.time + PATIENCE.0 * (latest.time - situation.now).abs() + 1e-3;
            let wanted = latest.late + PATIENCE.1 * (latest.time - latest.late);
            alarms.extend(latest.time.is_finite().then(|| (wanted.max(soonest).max(situation.now * (1.0 + 1e-9)), id)));
        };
        let mut of_placed = std::collections::BTreeMap::new();
        for &(task, line) in self.draft.steps.iter().rev() {
            let (node, end) = (&situation.nodes[task], self.ends[task]);
            let lag = |child: usize, size: f64| {
                if self.on[child] == line {
                    0.0
                } else {
                    situation.way(self.lines[line].kind, self.lines[self.on[child]].kind).seconds(size)
                }
            };
            let children = node.children.iter().map(|&(child, size)| latest_starts[child].plus(-lag(child, size)));
            let latest = children.fold(next_on[line], earlier);
            note(node.id, end, latest);
            let (latest, (seconds, risk)) =
                (earlier(latest, At::sure(node.deadline)), node.seconds[self.lines[line].kind]);
            let room = if latest.time.is_finite() { libm::hypot(latest.time - latest.late, risk) } else { 0.0 };
            latest_starts[task] = At { time: latest.time - seconds, late: latest.time - seconds - room };
            next_on[line] = latest_starts[task];
            for parent in node.data.iter().filter_map(|data| data.parent) {
                let own = of_placed.entry(parent).or_insert(never);
                *own = earlier(*own, latest_starts[task]);
            }
        }
        for (own, next) in situation.present.iter().zip(next_on) {
            own.running
                .iter()
                .for_each(|&(id, end, _)| note(id, end, earlier(next, of_placed.get(&id).copied().unwrap_or(never))));
        }
        alarms.into_iter()
    }
}
