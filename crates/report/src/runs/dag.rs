//! A small workflow as a graph.

use loadloom_core::{TaskId, Workload};

use crate::chart::{Axis, Chart, Point, Series};

/// A larger graph is a tangle.
const MOST_TASKS: usize = 150;
const MOST_EDGES: usize = 600;

/// Each task's step, which is one past that of its latest parent, and its place among the tasks of that step.
fn layout(workload: &Workload) -> Vec<(f64, f64)> {
    let (mut step_of, mut steps) = (vec![0; workload.count()], Vec::<Vec<TaskId>>::new());
    for task in workload.topological() {
        let step = workload.parents(task).iter().map(|edge| step_of[edge.task.index()] + 1).max().unwrap_or(0);
        step_of[task.index()] = step;
        steps.resize(steps.len().max(step + 1), Vec::new());
        steps[step].push(task);
    }
    let mut places = vec![(0.0, 0.0); workload.count()];
    for (step, tasks) in steps.iter_mut().enumerate() {
        // Near its parents, so that few edges cross.
        let pull = |task: TaskId| {
            let parents = workload.parents(task);
            parents.iter().map(|edge| places[edge.task.index()].1).sum::<f64>() / parents.len().max(1) as f64
        };
        tasks.sort_by(|&a, &b| pull(a).total_cmp(&pull(b)));
        for (nth, task) in tasks.iter().enumerate() {
            places[task.index()] = ((step + 1) as f64, (nth as f64 + 0.5) / tasks.len() as f64);
        }
    }
    places
}

pub(super) fn chart(workload: &Workload, chain: &[TaskId]) -> Option<Chart> {
    if workload.count() > MOST_TASKS || !(1..=MOST_EDGES).contains(&workload.edge_count()) {
        return None;
    }
    let places = layout(workload);
    let point = |task: TaskId| Point::new(places[task.index()].0, places[task.index()].1);
    let named = |task: TaskId| point(task).label(workload.name(task));
    let edges = workload.ids().flat_map(|task| workload.parents(task).iter().map(move |edge| (edge.task, task)));
    let steps = places.iter().map(|place| place.0 as usize).max()?;
    let x =
        Axis::names_at("step", (1..=steps).map(|step| (step as f64, step.to_string()))).range(0.5, steps as f64 + 0.5);
    let series = [
        Series::dots("Tasks", workload.ids().filter(|task| !chain.contains(task)).map(named)),
        Series::line(super::gantt::CHAIN, chain.iter().copied().map(named)),
        Series::links("Dependencies", edges.map(|(parent, child)| [point(parent), point(child)])),
    ];
    let chart = Chart::new("The workflow", x, Axis::names_at("", []).range(0.0, 1.0)).series(series);
    Some(chart.caption(
        "Tasks wait for those to their left. The line follows the chain that set the makespan in this schedule.",
    ))
}
