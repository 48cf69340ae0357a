//! Ids as the task table can hold them.

use std::collections::{HashMap, HashSet};

use loadloom_core::{TaskId, Workload};

/// Whether a cell gives `text` back as it is.
pub(super) fn survives(text: &str) -> bool {
    text.trim().len() == text.len() && !text.contains(['\0', '\r'])
}

/// The id of each task in a written table: its own, unless that would not be read back.
pub(super) struct Ids<'a> {
    workload: &'a Workload,
    changed: HashMap<TaskId, String>,
    /// The ids that could be mistaken for an id with a size.
    with_colons: HashSet<String>,
}

impl<'a> Ids<'a> {
    pub(super) fn new(workload: &'a Workload) -> Self {
        // Spaces separate the ids in `after`.
        let needs_change = |&task: &TaskId| match workload.name(task) {
            name if !workload.children(task).is_empty() && name.contains(char::is_whitespace) => true,
            name => !survives(name),
        };
        let mut ids = Self { workload, changed: HashMap::new(), with_colons: HashSet::new() };
        let mut taken: Option<HashSet<String>> = None;
        for task in workload.ids().filter(needs_change) {
            let taken =
                taken.get_or_insert_with(|| workload.ids().map(|task| workload.name(task).to_owned()).collect());
            let mut id = workload.name(task).replace(|c: char| c.is_whitespace() || c == '\0', "_");
            while !taken.insert(id.clone()) {
                id += &format!("_{}", task.index() + 1);
            }
            ids.changed.insert(task, id);
        }
        if workload.has_data() {
            ids.with_colons =
                workload.ids().map(|task| ids.of(task)).filter(|id| id.contains(':')).map(Into::into).collect();
        }
        ids
    }

    pub(super) fn of(&self, task: TaskId) -> &str {
        self.changed.get(&task).map_or(self.workload.name(task), String::as_str)
    }

    /// The task's `after` cell.
    pub(super) fn parents(&self, task: TaskId) -> String {
        let parents = self.workload.parents(task).iter().map(|edge| {
            let id = self.of(edge.task);
            let mut spellings = (0..).map(|zeros| format!("{id}:{}{}", "0".repeat(zeros), edge.data));
            let sized = (edge.data > 0.0).then(|| spellings.find(|text| !self.with_colons.contains(text)));
            sized.flatten().unwrap_or_else(|| id.to_owned())
        });
        parents.collect::<Vec<_>>().join(" ")
    }

    /// How many ids are changed, and the first of them with what it becomes.
    pub(super) fn changes(&self) -> Option<(usize, &str, &str)> {
        let (&task, id) = self.changed.iter().min_by_key(|&(task, _)| task)?;
        Some((self.changed.len(), self.workload.name(task), id))
    }
}
