//! The Gantt chart: a lane for each machine, in which a task is as tall as the cores that it holds.
//!
//! A run that is too large for a page is shown truly in part, rather than blurred as a whole: every nth machine, and
//! if that is still too much, only the first tasks to start. The tasks that the page names are always there. The heat map
//! beside it covers everything.

use std::cmp::Reverse;
use std::collections::{BTreeSet, BinaryHeap};
use std::ops::Range;

use loadloom_core::{Amounts, Demand, MachineId, Outcome, Resource, Segment, TaskId, Time};
use loadloom_study::Run;
use loadloom_study::series::segments;

use super::lanes::Lane;
use super::over_time::time_axis;
use crate::chart::{Axis, Bar, Chart, Gantt, Tile};
use crate::explain::RunStory;
use crate::units::{count, duration};

/// The bytes that the tasks may take in the page, and the most that a task's numbers and a rectangle take.
const BUDGET: usize = 7_000_000;
/// The charts of other policies share what the first leaves of this.
const ALL_BUDGETS: usize = 9_000_000;
const BAR_BYTES: usize = 36;
const TILE_BYTES: usize = 22;

const MOST_LANES: usize = 2000;
const LONGEST_ID: usize = 80;

/// Durations that can part the classes of wait.
const ROUND: [(f64, &str); 8] = [
    (0.1, "0.1 s"),
    (1.0, "1 s"),
    (10.0, "10 s"),
    (60.0, "1 min"),
    (600.0, "10 min"),
    (3600.0, "1 h"),
    (21_600.0, "6 h"),
    (86_400.0, "1 day"),
];

/// From no wait to the longest, and the colour of a task that was killed.
const SHADES: [&str; 4] = ["#b9d8ea", "#6baed6", "#2171b5", "#08306b"];
const KILLED: &str = "#d55e00";
const PREEMPTED: &str = "#009e73";
const CRITICAL: &str = "#e69f00";
pub(super) const CHAIN: &str = "Set the makespan";

/// A rectangle before the lanes have their places.
struct Piece {
    stay: usize,
    lane: usize,
    ticks: Range<u64>,
}

fn id(outcome: &Outcome, segment: &Segment<'_>) -> String {
    outcome.workload().name(segment.task).chars().take(LONGEST_ID).collect()
}

/// The most bytes that a segment takes in the page, apart from its rectangles.
fn bytes(outcome: &Outcome, segment: &Segment<'_>) -> usize {
    let escaped = |c: char| if c.is_control() || "<\"\\".contains(c) { 6 } else { c.len_utf8() };
    BAR_BYTES + outcome.workload().name(segment.task).chars().take(LONGEST_ID).map(escaped).sum::<usize>()
}

/// A chart for each run. `story` is that of the first.
pub(super) fn charts(runs: &[&Run], story: &RunStory<'_>) -> Vec<Chart> {
    let (first, size) = chart(runs[0], story, BUDGET);
    let share = (ALL_BUDGETS - size.min(BUDGET)) / (runs.len() - 1).max(1);
    let others = runs[1..].iter().map(|run| chart(run, &RunStory::of(run), share.min(BUDGET)).0);
    [first.filed_as("Gantt chart")].into_iter().chain(others).collect()
}

/// The chart, and the bytes that it would take with every task.
fn chart(run: &Run, story: &RunStory<'_>, budget: usize) -> (Chart, usize) {
    let (outcome, cluster) = (&run.outcome, run.outcome.cluster());
    let named =
        BTreeSet::from_iter(story.longest_waits.iter().map(|&(task, _)| task).chain(story.chain.listed_tasks()));
    let (mut busy, mut size, mut all) = (vec![false; cluster.count()], 0, 0);
    for segment in segments(outcome) {
        let machines = segment.placement.machines().inspect(|machine| busy[machine.index()] = true).count();
        (size, all) = (size + bytes(outcome, &segment) + machines * TILE_BYTES, all + 1);
    }
    // Idle machines are worth seeing, unless they would crowd out the busy ones.
    let candidates: Vec<_> = cluster.ids().filter(|m| cluster.count() <= MOST_LANES || busy[m.index()]).collect();
    let stride = size.div_ceil(budget).max(candidates.len().div_ceil(MOST_LANES)).max(1);
    let mut machines =
        BTreeSet::from_iter(named.iter().filter_map(|&task| Some(outcome.last_segment(task)?.placement.first())));
    let lanes = candidates.len().div_ceil(stride);
    for machine in candidates.into_iter().step_by(stride) {
        machines.extend((machines.len() < lanes).then_some(machine));
    }
    let machines = Vec::from_iter(machines);

    let on_show = |segment: &Segment<'_>| segment.placement.machines().any(|m| machines.binary_search(&m).is_ok());
    let mut shown: Vec<_> = segments(outcome).filter(on_show).collect();
    shown.sort_by(|a, b| a.start.total_cmp(&b.start));
    let (lanes, pieces, cut) = stack(outcome, &machines, &mut shown, &named, budget);
    let whole = || segments(outcome).map(|segment| segment.finish).fold(0.0, f64::max);
    let (cut, fitted) = (cut.filter(|&time| time > 0.0), shown.len());
    let span = cut.unwrap_or_else(whole);

    let mut caption =
        "Each block is a task, as tall as the cores that it holds. Point at it, or tap it, to see which.".to_owned();
    if fitted < all {
        let some = (machines.len() < cluster.count())
            .then(|| format!(", on {} of the {} machines", count(machines.len()), count(cluster.count())));
        let early = cut.map(|time| format!(", in the first {}", duration(time)));
        let part: String = some.into_iter().chain(early).collect();
        caption += &format!(" To keep the file small, it shows {} of {} tasks{part}.", count(fitted), count(all));
    } else if machines.len() < cluster.count() {
        caption += &format!(" The {} machines that ran no task are left out.", count(cluster.count() - machines.len()));
    }
    let (y, offsets) = lane_axis(outcome, &machines, &lanes);
    let tile =
        |Piece { stay, lane, ticks }| Tile { stay, y: [ticks.start, ticks.end].map(|at| offsets[lane] + cores(at)) };
    let (classes, stays) = coloured(outcome, &shown, story.chain.tasks());
    let gantt = Gantt { classes, stays, tiles: pieces.into_iter().map(tile).collect() };
    let title = format!("Gantt chart under {}", run.metrics.policy);
    (Chart::new(title, time_axis(span), y).caption(caption).gantt(gantt), size)
}

fn cores(ticks: u64) -> f64 {
    Amounts::value(Resource::Cores, ticks)
}

/// Places segments, which are in order of start, until the budget is spent, and then only those of `named` tasks.
/// It keeps those that it has placed, and also returns the start of the first that it has not.
fn stack(
    outcome: &Outcome,
    machines: &[MachineId],
    segments: &mut Vec<Segment<'_>>,
    named: &BTreeSet<TaskId>,
    budget: usize,
) -> (Vec<Lane>, Vec<Piece>, Option<f64>) {
    let lane = |&machine: &MachineId| Lane::new(outcome.cluster().spec(machine).capacity[Resource::Cores]);
    let mut lanes: Vec<Lane> = machines.iter().map(lane).collect();
    let (mut pieces, mut running, mut spent) = (Vec::<Piece>::new(), BinaryHeap::new(), 0);
    let (mut stay, mut cut) = (0, None);
    segments.retain(|segment| {
        spent += bytes(outcome, segment);
        if spent + pieces.len() * TILE_BYTES > budget && !(named.contains(&segment.task) && segment.is_finished()) {
            cut.get_or_insert(segment.start);
            return false;
        }
        while let Some(&Reverse((end, piece))) = running.peek()
            && end <= Time::new(segment.start)
        {
            let Piece { lane, ticks, .. }: &Piece = &pieces[piece];
            lanes[*lane].give_back(ticks.clone());
            running.pop();
        }
        let demand = Demand::new(segment.shape, [true; 4]);
        for (machine, share) in demand.shares(segment.placement) {
            let Ok(lane) = machines.binary_search(&machine) else { continue };
            for ticks in lanes[lane].take(share[Resource::Cores]) {
                running.push(Reverse((Time::new(segment.finish), pieces.len())));
                pieces.push(Piece { stay, lane, ticks });
            }
        }
        stay += 1;
        true
    });
    (lanes, pieces, cut)
}

/// The y axis, and where on it each lane begins.
fn lane_axis(outcome: &Outcome, machines: &[MachineId], lanes: &[Lane]) -> (Axis, Vec<f64>) {
    if let ([lane], 1) = (lanes, outcome.cluster().count()) {
        return (Axis::number("cores").range(0.0, cores(lane.height)), vec![0.0]);
    }
    let gap = 0.12 * lanes.iter().map(|lane| cores(lane.height)).sum::<f64>() / lanes.len() as f64;
    let (mut offsets, mut names, mut next) = (Vec::new(), Vec::new(), 0.0);
    for (&machine, lane) in machines.iter().zip(lanes) {
        offsets.push(next);
        names.push((next + cores(lane.height) / 2.0, outcome.cluster().name(machine).to_owned()));
        next += cores(lane.height) + gap;
    }
    (Axis::names_at("", names).range(0.0, next).downwards(), offsets)
}

/// The legend, and the segments, each in the class of its wait.
fn coloured(
    outcome: &Outcome,
    segments: &[Segment<'_>],
    mut path: Vec<TaskId>,
) -> (Vec<(String, &'static str)>, Vec<Bar>) {
    let mut waits: Vec<f64> =
        segments.iter().map(|segment| segment.start - segment.ready).filter(|&wait| wait > 0.0).collect();
    waits.sort_by(f64::total_cmp);
    // The darkest class holds at least a tenth of the tasks that waited.
    let long = waits.get(waits.len() * 9 / 10).copied().unwrap_or(0.0);
    let upper = ROUND.partition_point(|&(seconds, _)| seconds < long).max(2) - 1;
    let [(low, low_name), (high, high_name)] = [ROUND[upper - 1], ROUND[upper]];
    let names =
        ["No wait".to_owned(), format!("Waited up to {low_name}"), format!("Up to {high_name}"), "Longer".to_owned()];
    // With nothing to set it apart from, the palest shade would only be faint.
    let shades = if waits.is_empty() { &SHADES[1..2] } else { &SHADES[..] };
    let mut classes: Vec<_> = names.into_iter().zip(shades.iter().copied()).collect();
    let killed = classes.len();
    let is_killed = |segment: &Segment<'_>| !segment.is_finished() && !segment.is_preempted();
    classes.extend(segments.iter().any(is_killed).then(|| ("Killed".to_owned(), KILLED)));
    let preempted = classes.len();
    classes.extend(segments.iter().any(Segment::is_preempted).then(|| ("Preempted".to_owned(), PREEMPTED)));

    path.sort_unstable();
    let critical = classes.len();
    classes.extend((!path.is_empty()).then(|| (CHAIN.to_owned(), CRITICAL)));
    let stay = |segment: &Segment<'_>| {
        let wait = segment.start - segment.ready;
        let class = match segment.is_finished() {
            true if path.binary_search(&segment.task).is_ok() => critical,
            true => [0.0, low, high].partition_point(|&limit| limit < wait),
            false if segment.is_preempted() => preempted,
            false => killed,
        };
        Bar { name: id(outcome, segment), x: [segment.start, segment.finish], wait, class }
    };
    (classes, segments.iter().map(stay).collect())
}
