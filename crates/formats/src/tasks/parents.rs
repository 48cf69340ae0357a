//! The parents that a task table gives other than by id: by kind, by pattern and through files.

use std::collections::HashMap;

use glob::Pattern;
use loadloom_core::{TaskId, Workload};

use super::files::Writers;
use crate::Problem;

/// The most dependencies that kinds, patterns and files may add up to.
const MAX_IMPLIED: usize = 20_000_000;

/// A child and its parent.
type Links = Vec<(TaskId, TaskId)>;

/// Refuses a table in which every task of one large group waits for every task of another.
fn add(links: &mut Links, child: TaskId, parents: &[TaskId]) -> Result<(), (TaskId, Problem)> {
    if links.len() + parents.len() > MAX_IMPLIED {
        let cause = format!("kinds, patterns and files come to more than {MAX_IMPLIED} dependencies");
        return Err((child, Problem::new(cause, "put one task between the two groups, with `true` as its command")));
    }
    links.extend(parents.iter().filter(|&&parent| parent != child).map(|&parent| (child, parent)));
    Ok(())
}

/// The dependencies of `tasks` through their files, and through those of `named` that are kinds, patterns or the ids
/// of `swept` rows. Such names leave `named`.
pub(super) fn implied(
    tasks: &Workload,
    named: &mut Vec<(TaskId, &str)>,
    swept: &HashMap<String, Vec<TaskId>>,
) -> Result<Links, (TaskId, Problem)> {
    let (mut links, mut kinds) = (Links::new(), HashMap::<&str, Vec<TaskId>>::new());
    for task in tasks.ids().take_while(|_| !named.is_empty()) {
        tasks.kinds().get(task).into_iter().for_each(|kind| kinds.entry(kind).or_default().push(task));
    }
    let mut groups = HashMap::new();
    for (child, name) in std::mem::take(named) {
        let group: &Vec<TaskId> = groups.entry(name).or_insert_with(|| {
            let pattern = Pattern::new(name).ok().filter(|_| name.contains(['*', '?', '[']));
            let matching = |pattern: Pattern| tasks.ids().filter(|&task| pattern.matches(tasks.name(task))).collect();
            swept.get(name).or(kinds.get(name)).cloned().or_else(|| pattern.map(matching)).unwrap_or_default()
        });
        if group.iter().all(|&parent| parent == child) {
            named.push((child, name));
            return Ok(links);
        }
        add(&mut links, child, group)?;
    }
    if tasks.has_run_details() {
        let (writers, mut known) = (Writers::of(tasks)?, HashMap::new());
        for task in tasks.ids() {
            for input in &tasks.run_details(task).inputs {
                add(&mut links, task, known.entry(input).or_insert_with(|| writers.of_input(input)))?;
            }
        }
    }
    Ok(links)
}
