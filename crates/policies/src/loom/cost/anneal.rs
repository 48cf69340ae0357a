//! Improves a plan task by task, by simulated annealing.
//!
//! Bills rise in steps, so most moves of a task change nothing. The walk therefore pays for lateness in place of refusing it,
//! which lets it give up a machine first and make room for its tasks afterwards.

use loadloom_core::{Stream, seeded};
use rand::Rng;

use super::dues::Dues;
use super::timetable::{Draft, Timetable};
use crate::leasing::situation::Situation;

/// The temperature at first and at last, and the price of a machine that is late by all the time that there is: each in mean bills of a lease.
const TEMPERATURE: (f64, f64) = (0.06, 0.003);
const LATENESS: (f64, f64) = (2.5, 12.0);
/// The weight of the time that machines are rented, beside that which is billed.
const TIDINESS: f64 = 0.05;

fn moved(table: &Timetable, late: &[usize], situation: &Situation<'_>, rng: &mut impl Rng) -> Draft {
    let (mut draft, count) = (table.draft.clone(), table.draft.steps.len());
    let mut at = rng.random_range(0..count);
    if !late.is_empty() && rng.random_bool(0.5) {
        let line = late[rng.random_range(0..late.len())];
        at = (at..count).chain(0..at).find(|&at| draft.steps[at].1 == line).unwrap_or(at);
    }
    let ((task, line), near) =
        (draft.steps[at], (at + rng.random_range(0..count.min(48)) + count - count.min(48) / 2) % count);
    let (other, kind) = (draft.steps[near].1, rng.random_range(0..situation.kinds.len()));
    let choice = rng.random_range(0..16);
    // A task takes along the chain of those that only it leads to, and that only lead to it.
    let mut send = |draft: &mut Draft, task: usize, to: usize| {
        let only = |edges: &[(usize, f64)]| if let [(other, _)] = edges { Some(*other) } else { None };
        let nodes = &situation.nodes;
        let up = std::iter::successors(Some(task), |&at| {
            only(&nodes[at].parents).filter(|&it| nodes[it].children.len() == 1)
        });
        let down = std::iter::successors(Some(task), |&at| {
            only(&nodes[at].children).filter(|&it| nodes[it].parents.len() == 1)
        });
        let chain = Vec::from_iter(up.chain(down).take(if rng.random_bool(0.7) { 16 } else { 1 }));
        draft.steps.iter_mut().filter(|step| chain.contains(&step.0)).for_each(|step| step.1 = to);
    };
    match choice {
        0..=5 => send(&mut draft, task, other),
        6..=10 => {
            let second = draft.steps[near].0;
            send(&mut draft, task, other);
            send(&mut draft, second, line);
        }
        11 | 12 if line >= situation.present.len() => draft.kinds[line] = kind,
        11..=13 => {
            let unused = (situation.present.len()..draft.kinds.len()).find(|&at| table.lines[at].from.is_none());
            let new = unused.unwrap_or(draft.kinds.len());
            draft.kinds.resize(draft.kinds.len().max(new + 1), kind);
            draft.kinds[new] = kind;
            send(&mut draft, task, new);
        }
        // It goes earlier in the order, as far as its parents allow.
        _ => {
            let is_parent =
                |step: &(usize, usize)| situation.nodes[task].parents.iter().any(|parent| parent.0 == step.0);
            let first = draft.steps[..at].iter().rposition(is_parent).map_or(0, |parent| parent + 1);
            draft.steps[rng.random_range(first..=at)..=at].rotate_right(1);
        }
    }
    draft
}

/// Shows `keep` each plan of a walk of so many `tries` that is in time and cheaper than all before it.
pub(super) fn walk(
    mut table: Timetable,
    dues: &Dues,
    situation: &Situation<'_>,
    tries: usize,
    mut keep: impl FnMut(&Timetable),
) {
    let (mut rng, mut least) = (seeded(tries as u64, Stream::Policy), f64::INFINITY);
    let unit =
        table.cost(false, situation) / table.lines.iter().filter(|line| line.from.is_some()).count().max(1) as f64;
    let weigh = |table: &Timetable| {
        let mut lateness = vec![0.0f64; table.lines.len()];
        for &(task, line) in &table.draft.steps {
            lateness[line] = lateness[line].max(table.ends[task].late - dues.times[task]);
        }
        let rented = table
            .lines
            .iter()
            .filter_map(|line| Some((line.until.time - line.from?) * situation.kinds[line.kind].price));
        let (cost, late) =
            (table.cost(false, situation), Vec::from_iter((0..lateness.len()).filter(|&line| lateness[line] > 0.0)));
        (cost, cost + TIDINESS * rented.sum::<f64>(), unit * lateness.iter().sum::<f64>() / dues.span, late)
    };
    let mut own = weigh(&table);
    for nth in 0..if table.draft.steps.is_empty() || unit == 0.0 { 0 } else { tries } {
        let between = |(first, last): (f64, f64)| first * libm::pow(last / first, nth as f64 / tries as f64);
        let Some(other) = Timetable::of(&moved(&table, &own.3, situation, &mut rng), situation) else { continue };
        let theirs = weigh(&other);
        let rise = theirs.1 - own.1 + between(LATENESS) * (theirs.2 - own.2);
        if rise <= -unit * between(TEMPERATURE) * libm::log(1.0 - rng.random::<f64>()) {
            (table, own) = (other, theirs);
            if own.3.is_empty() && own.0 < least * (1.0 - 1e-9) {
                least = own.0;
                keep(&table);
            }
        }
    }
}
