//! `run --only`: some of the tasks, with all that they wait for.

use glob::Pattern;
use loadloom_core::{TaskId, Workload, did_you_mean};

use crate::Error;

/// The task of this id, or else those of this kind, or else those whose ids match this pattern.
fn named(tasks: &Workload, name: &str) -> Result<Vec<TaskId>, Error> {
    let pattern = Pattern::new(name).ok();
    let tests: [&dyn Fn(TaskId) -> bool; 3] =
        [&|task| tasks.name(task) == name, &|task| tasks.kinds().get(task) == Some(name), &|task| {
            pattern.as_ref().is_some_and(|pattern| pattern.matches(tasks.name(task)))
        }];
    let mut found = tests.into_iter().map(|test| Vec::from_iter(tasks.ids().filter(|&task| test(task))));
    found.find(|found| !found.is_empty()).ok_or_else(|| {
        let known = tasks.ids().flat_map(|task| [Some(tasks.name(task)), tasks.kinds().get(task)]).flatten();
        let known: std::collections::BTreeSet<_> = known.take(10_000).collect();
        Error::input(
            format!("--only: no task has the id or the kind `{name}`, or matches it"),
            did_you_mean(name, known),
        )
    })
}

/// The tasks that `names` stand for with their ancestors, and where the former are among them.
pub(super) fn select(tasks: &Workload, names: &[String]) -> Result<(Workload, Vec<TaskId>), Error> {
    let mut chosen = names.iter().map(|name| named(tasks, name)).collect::<Result<Vec<_>, _>>()?.concat();
    chosen.sort_unstable();
    let (mut is_needed, mut next) = (vec![false; tasks.count()], chosen.clone());
    while let Some(task) = next.pop() {
        if !std::mem::replace(&mut is_needed[task.index()], true) {
            next.extend(tasks.parents(task).iter().map(|edge| edge.task));
        }
    }
    let needed: Vec<_> = tasks.ids().filter(|task| is_needed[task.index()]).collect();
    let places = chosen.iter().filter_map(|task| needed.binary_search(task).ok()).map(TaskId::from_index).collect();
    let part = tasks.part(needed).unwrap_or_else(|error| unreachable!("a part of a workload is one too: {error:?}"));
    Ok((part, places))
}
