//! Drafts plans, and keeps the best.
//!
//! Tasks are taken in order of their latest starts. In a *pool*, each goes where it ends first, on up to so many machines of
//! each type; the search finds the smallest pool of each type that is in time, and then trades machines for cheaper ones.
//! A *paced* draft gives each task a share of the time, and puts it where it adds least to the bill within that. The best
//! drafts are then polished, lease by lease, and the best of those is [annealed](super::anneal).

use std::collections::BTreeSet;

use loadloom_core::index::sortable;

use super::anneal::walk;
use super::dues::{Dues, Score};
use super::rehearsal::rehearse;
use super::seeds::seed;
use super::timetable::{Draft, Line, Timetable};
use crate::leasing::follow::Follower;
use crate::leasing::situation::Situation;

/// The parts of the time until the deadline that paced drafts aim at.
const PACES: [f64; 6] = [1.0, 0.9, 0.8, 0.65, 0.5, 0.3];
/// How many drafts are polished and rehearsed, and how often the search is repeated with what those showed.
const FINALISTS: usize = 4;
const ROUNDS: (u64, u64) = (3, 9);

#[derive(Clone, Copy)]
pub(super) enum Goal {
    Deadlines,
    /// What may still be spent.
    Budget(f64),
}

/// The longest chain of seconds before each task ends, and after that; on one kind where it can run there, and else on its fastest.
fn chains(kind: Option<usize>, situation: &Situation<'_>) -> [Vec<f64>; 3] {
    let nodes = &situation.nodes;
    let kinds = Vec::from_iter(
        nodes
            .iter()
            .map(|node| kind.filter(|&kind| node.seconds[kind].0.is_finite()).unwrap_or_else(|| node.fastest())),
    );
    let own = Vec::from_iter(nodes.iter().zip(&kinds).map(|(node, &kind)| node.seconds[kind].0));
    let lag = |from: usize, to: usize, size: f64| {
        if kind.is_some() { situation.way(kinds[from], kinds[to]).seconds(size) } else { 0.0 }
    };
    let (mut before, mut after) = (vec![0.0; nodes.len()], vec![0.0; nodes.len()]);
    for (at, node) in nodes.iter().enumerate() {
        let placed = node.data.iter().map(|data| data.ready.time - situation.now).fold(0.0, f64::max);
        before[at] = own[at]
            + node.parents.iter().map(|&(parent, size)| before[parent] + lag(parent, at, size)).fold(placed, f64::max);
    }
    for (at, node) in nodes.iter().enumerate().rev() {
        after[at] = node
            .children
            .iter()
            .map(|&(child, size)| lag(at, child, size) + own[child] + after[child])
            .fold(0.0, f64::max);
    }
    [own, before, after]
}

/// The seconds until some machine can run a task.
fn first_boot(situation: &Situation<'_>) -> f64 {
    let boots = situation.kinds.iter().filter(|kind| kind.quota > 0).map(|kind| kind.boot);
    boots.chain(situation.present.iter().map(|own| own.ready - situation.now)).fold(f64::INFINITY, f64::min)
}

/// The tasks in the order of their latest starts on one kind, and the share of the time that has passed when each ends.
struct Order {
    tasks: Vec<usize>,
    shares: Vec<(f64, f64)>,
}

impl Order {
    fn new(kind: usize, dues: &Dues, situation: &Situation<'_>) -> Self {
        let ([own, before, after], nodes) = (chains(Some(kind), situation), &situation.nodes);
        let (mut latest, mut due) = (vec![0.0; nodes.len()], dues.times.clone());
        for (at, node) in nodes.iter().enumerate().rev() {
            due[at] = node.children.iter().map(|child| due[child.0]).fold(due[at], f64::min);
            let last = due[at].min(situation.now + 2.0 * dues.span);
            latest[at] = node.children.iter().map(|child| latest[child.0]).fold(last - after[at] - own[at], f64::min);
        }
        let mut tasks = Vec::from_iter(0..nodes.len());
        tasks.sort_by_key(|&task| sortable(latest[task]));
        Self {
            tasks,
            shares: (0..nodes.len()).map(|at| (due[at], before[at] / (before[at] + after[at]).max(1e-9))).collect(),
        }
    }
}

struct Search<'a> {
    situation: &'a Situation<'a>,
    dues: Dues,
    steps: i64,
    /// The best drafts, each better than the next.
    best: Vec<(Score, Timetable)>,
}

impl Search<'_> {
    fn consider(&mut self, table: Timetable) -> Score {
        let score = self.dues.score(&table, self.situation);
        if let Err(place @ ..FINALISTS) = self.best.binary_search_by_key(&score, |own| own.0) {
            self.best.insert(place, (score, table));
            self.best.truncate(FINALISTS);
        }
        score
    }

    /// Drafts a plan with up to so many new machines of each kind; more only for a task that none of them can run.
    fn draft(&mut self, order: &Order, limits: &[usize], pace: Option<f64>) -> Option<Timetable> {
        let situation = self.situation;
        let (mut table, mut counts) = (Timetable::new(situation), vec![0; limits.len()]);
        let fresh = Vec::from_iter((0..limits.len()).map(|kind| Line::new(kind, situation)));
        let begin = situation.now + first_boot(situation);
        for &task in &order.tasks {
            let ((ready, parts), node, (due, share)) =
                (table.turn_to(task, situation), &situation.nodes[task], order.shares[task]);
            let due = pace.map_or(f64::NEG_INFINITY, |pace| {
                if due.is_finite() { begin + (due - begin) * pace * share } else { due }
            });
            let mut best: Option<([f64; 2], usize, usize, super::timetable::Slot)> = None;
            for is_forced in [false, true] {
                let is_open = |line: &&Line| {
                    counts[line.kind]
                        < if is_forced { usize::MAX } else { limits[line.kind] }.min(situation.kinds[line.kind].quota)
                };
                let old = table.lines.iter().enumerate().take(if is_forced { 0 } else { usize::MAX });
                for (at, line) in old.chain(fresh.iter().filter(is_open).map(|line| (table.lines.len(), line))) {
                    let soonest = line.room_for(&node.want, situation).time.max(ready) + node.seconds[line.kind].0;
                    self.steps -= 1;
                    if soonest > due && best.as_ref().is_some_and(|best| soonest > best.0[0].max(due)) {
                        continue;
                    }
                    self.steps -= 1 + parts as i64;
                    let Some(slot) = table.slot(task, at, line, situation) else { continue };
                    // Within its share of the time, only the bill counts.
                    let key = [
                        slot.end.time.midpoint(slot.end.late).max(due).min(f64::MAX),
                        slot.cost + 1e-12 * (slot.end.time - situation.now),
                    ];
                    let key = if is_forced { [0.0, key[1]] } else { key };
                    if best.as_ref().is_none_or(|best| key < best.0) {
                        best = Some((key, at, line.kind, slot));
                    }
                }
                if best.is_some() {
                    break;
                }
            }
            let (_, at, kind, slot) = best?;
            if at == table.lines.len() {
                counts[kind] += 1;
                table.open(kind, situation);
            }
            table.commit(task, at, slot, situation);
        }
        Some(table)
    }

    /// Returns the score of a pool, whether it is in time with room to spare, and how many machines it took.
    fn pool(&mut self, order: &Order, limits: &[usize]) -> Option<(Score, bool, usize)> {
        let table = self.draft(order, limits, None)?;
        let ((late, short), taken) = (self.dues.misses(&table), table.lines.len() - self.situation.present.len());
        Some((self.consider(table), late <= 0.0 && short == 0.0, taken))
    }

    /// The best pool of one kind.
    fn smallest_pool(&mut self, kind: usize, order: &Order, floor: i64) -> Option<(Score, Vec<usize>)> {
        let (mut limits, mut best) = (vec![0; self.situation.kinds.len()], None::<(Score, Vec<usize>)>);
        let (mut fails, mut meets, mut count) = (None, None, 0);
        loop {
            limits[kind] = count;
            let (score, is_in_time, taken) = self.pool(order, &limits)?;
            best = best.into_iter().chain([(score, limits.clone())]).min();
            *if is_in_time { &mut meets } else { &mut fails } = Some(count);
            count = match (fails, meets) {
                (Some(fails), Some(meets)) if fails + 1 + meets / 64 < meets => fails.midpoint(meets),
                (Some(_), None) if taken >= count => (2 * count).max(1),
                _ => return best,
            };
            if self.steps < floor {
                return best;
            }
        }
    }

    /// Gives up machines of a pool, or trades them for cheaper ones, for as long as that is better.
    fn trade(&mut self, (mut score, mut pool): (Score, Vec<usize>), order: &Order, floor: i64) {
        let kinds = &self.situation.kinds;
        let (mut tried, mut step) = (BTreeSet::new(), pool.iter().sum::<usize>().div_ceil(8).max(1));
        while step > 0 {
            let (mut near, hire) = (Vec::new(), |kind: usize| kinds[kind].bill(self.dues.span).max(1e-12));
            for from in (0..kinds.len()).filter(|&from| pool[from] > 0) {
                for to in (0..kinds.len()).filter(|&to| to != from && kinds[to].quota > 0) {
                    let sold = step.max((hire(to) / hire(from)) as usize + 1).min(pool[from]);
                    for sold in [step.min(pool[from]), sold] {
                        let bought = (sold as f64 * hire(from) / hire(to) * (1.0 - 1e-9)).min(1e6) as usize;
                        let mut traded = pool.clone();
                        (traded[from], traded[to]) = (traded[from] - sold, traded[to] + bought);
                        near.push(traded);
                    }
                }
            }
            let before = score;
            for other in near {
                if self.steps < floor {
                    return;
                } else if let Some((own, ..)) =
                    tried.insert(other.clone()).then(|| self.pool(order, &other)).flatten().filter(|own| own.0 < score)
                {
                    (score, pool) = (own, other);
                }
            }
            step = if score < before { step } else { step / 2 };
        }
    }

    fn evaluate(&mut self, draft: &Draft) -> Option<(Score, Timetable)> {
        self.steps -= 8 * draft.steps.len() as i64;
        let situation = self.situation;
        let table = Timetable::of(draft, situation)?;
        Some((self.dues.score(&table, situation), table))
    }

    /// Tries each lease on each other type, joined to another lease, and cut in two at its longest pause.
    fn polish(&mut self, mut best: (Score, Timetable), floor: i64) {
        let (situation, mut line, mut since_gain) = (self.situation, 0, 0);
        while since_gain < best.1.lines.len() && self.steps > floor {
            let (draft, tasks) = (best.1.draft.clone(), std::mem::take(&mut best.1.tasks()[line]));
            let moved = |from_nth: usize, to: usize, kind: Option<usize>| {
                let mut other = draft.clone();
                other.kinds.extend(kind);
                other.steps.iter_mut().filter(|step| step.1 == line).skip(from_nth).for_each(|step| step.1 = to);
                other
            };
            let rented = (0..situation.kinds.len()).filter(|&kind| situation.kinds[kind].quota > 0);
            let retyped =
                rented.filter(|&kind| kind != draft.kinds[line]).map(|kind| match situation.present.get(line) {
                    Some(_) => moved(0, draft.kinds.len(), Some(kind)),
                    None => {
                        let mut other = draft.clone();
                        other.kinds[line] = kind;
                        other
                    }
                });
            let pause = |&nth: &usize| sortable(best.1.starts[tasks[nth]].time - best.1.ends[tasks[nth - 1]].time);
            let cut =
                (1..tasks.len()).max_by_key(pause).map(|nth| moved(nth, draft.kinds.len(), Some(draft.kinds[line])));
            let mut others = Vec::from_iter(
                (0..draft.kinds.len()).filter(|&other| other != line && best.1.lines[other].from.is_some()),
            );
            others.sort_by_key(|&other| sortable(best.1.lines[other].until.time));
            let joined = others.into_iter().take(3).map(|other| moved(0, other, None));
            since_gain += 1;
            for other in
                Vec::from_iter(retyped.chain(cut).chain(joined).take(if tasks.is_empty() { 0 } else { usize::MAX }))
            {
                if let Some(better) = self.evaluate(&other).filter(|own| own.0 < best.0) {
                    (best, since_gain) = (better, 0);
                }
            }
            line = (line + 1) % best.1.lines.len();
        }
        self.consider(best.1);
    }

    fn run(&mut self, seeds: &[Draft]) {
        let (situation, all) = (self.situation, self.steps);
        let floor = |part: f64| (all as f64 * (1.0 - 0.5 * part)) as i64;
        seeds.iter().filter_map(|draft| Timetable::of(draft, situation)).for_each(|table| _ = self.consider(table));
        let work = |kind: usize| situation.nodes.iter().map(|node| node.seconds[kind].0.min(1e30)).sum::<f64>();
        let mut kinds = Vec::from_iter((0..situation.kinds.len()).map(|kind| (work(kind), kind)));
        kinds.sort_by(|a, b| a.0.total_cmp(&b.0));
        let mut pools = Vec::new();
        for (nth, &(_, kind)) in kinds.iter().enumerate() {
            if nth > 0 && self.steps < floor(0.6) {
                break;
            }
            let (order, share) =
                (Order::new(kind, &self.dues, situation), 0.6 * (nth + 1) as f64 / kinds.len().min(6) as f64);
            let mut limits = vec![0; kinds.len()];
            kinds[..=nth].iter().for_each(|&(_, faster)| limits[faster] = usize::MAX);
            for pace in PACES {
                let Some(table) = self.draft(&order, &limits, Some(pace)) else { break };
                let (late, short) = self.dues.misses(&table);
                self.consider(table);
                if late <= 0.0 && short == 0.0 || self.steps < floor(share - 0.05) {
                    break;
                }
            }
            pools.extend(self.smallest_pool(kind, &order, floor(share)).map(|pool| (pool, order)));
        }
        pools.sort_by_key(|(pool, _)| pool.0);
        for (nth, (pool, order)) in pools.into_iter().take(2).enumerate() {
            self.trade(pool, &order, floor(0.75 + 0.05 * nth as f64));
        }
        self.best.clone().into_iter().for_each(|best| self.polish(best, floor(1.0)));
        let count = situation.nodes.len();
        let tries = (self.steps.max(0) as usize / (4 * count + 40)).min(100 * count * count);
        let (mut found, first) = (None, self.best.first().map(|best| best.1.clone()));
        first
            .into_iter()
            .for_each(|table| walk(table, &self.dues, situation, tries, |table| found = Some(table.clone())));
        found.into_iter().for_each(|table| _ = self.consider(table));
    }
}

/// The best plan that so many steps find. None if the quotas allow none.
pub(super) fn best(
    situation: &Situation<'_>,
    goal: Goal,
    follower: Option<&Follower>,
    steps: u64,
    moves_data: bool,
) -> Option<Timetable> {
    let (now, mut seeds) = (situation.now, Vec::from_iter(seed(follower, situation)));
    let [_, soonest, _] =
        chains(None, situation).map(|chain| Vec::from_iter(chain.iter().map(|it| now + first_boot(situation) + it)));
    // A deadline that cannot be met must not hide those that can.
    let deadlines = Dues::new(
        situation.nodes.iter().zip(&soonest).map(|(node, &end)| node.deadline.max(end * (1.0 + 1e-12))).collect(),
        now,
    );
    let last = |table: &Timetable| table.ends.iter().map(|end| end.late).fold(now, f64::max);
    let judge = |table: &Timetable| match (goal, table.cost(true, situation)) {
        (Goal::Deadlines, _) => deadlines.score(table, situation),
        (Goal::Budget(money), cost) if cost > money * (1.0 + 1e-9) => (true, sortable(cost + 1e-12 * last(table))),
        _ => (false, sortable(last(table))),
    };
    let rounds = match goal {
        Goal::Deadlines if moves_data && deadlines.span > 1e-9 => ROUNDS.0,
        Goal::Deadlines => 1,
        Goal::Budget(_) => ROUNDS.1,
    };
    let (mut best, mut margin) = (None::<(Score, Timetable)>, 0.0);
    // For a budget: the seconds in which it can surely not be done, and those in which it can.
    let mut range = (soonest.iter().fold(1e-9, |span: f64, end| span.max(end - now)), f64::INFINITY);
    for round in 0..2 * rounds {
        let aim = (range.0 * range.1).sqrt();
        let times = deadlines.times.iter().map(|due| if let Goal::Budget(_) = goal { now + aim } else { due - margin });
        let mut search = Search {
            situation,
            dues: Dues::new(times.collect(), now),
            steps: (steps / rounds) as i64,
            best: Vec::new(),
        };
        search.run(&seeds);
        seeds.extend(search.best.first().map(|best| best.1.draft.clone()));
        let mut first = None;
        for (_, mut table) in search.best {
            let modelled = deadlines.misses(&table).0;
            if moves_data {
                rehearse(&mut table, situation);
            }
            first = first.or(Some((deadlines.misses(&table).0 - modelled, judge(&table).0, last(&table) - now)));
            best = best.into_iter().chain([(judge(&table), table)]).min_by_key(|own| own.0);
        }
        let ((error, fails, span), is_late) = (first?, best.as_ref()?.0.0);
        match goal {
            Goal::Budget(_) if round + 1 == rounds || round == 0 && fails => break,
            Goal::Budget(_) => range = if fails { (aim, range.1) } else { (range.0, span.min(aim)) },
            Goal::Deadlines if rounds == 1 || !is_late && (round + 1 >= rounds || follower.is_some()) => {
                break;
            }
            Goal::Deadlines if is_late => margin = error.max(margin) + 0.004 * deadlines.span * 3f64.powi(round as i32),
            Goal::Deadlines => margin = error + 0.002 * deadlines.span,
        }
    }
    best.map(|best| best.1)
}
