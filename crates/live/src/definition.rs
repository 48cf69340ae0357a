//! A task as plain values, which can be stored, changed, and made into a workload again.

use std::collections::BTreeMap;

use loadloom_core::{
    Amounts, Constraint, Resource, RunDetails, Shape, Span, TaskId, TaskRow, Workload, WorkloadBuilder, WorkloadError,
};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

/// 16 hexadecimal digits that stand for these texts. They are stored, so the recipe cannot change.
pub(crate) fn digest<'a>(texts: impl IntoIterator<Item = &'a str>) -> String {
    let add = |hash: Sha256, text: &str| hash.chain_update((text.len() as u64).to_le_bytes()).chain_update(text);
    let mut digits = format!("{:x}", texts.into_iter().fold(Sha256::new(), add).finalize());
    digits.truncate(16);
    digits
}

/// The fields are the columns of the task table. Its JSON is in the store, so fields may be added but not renamed.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Definition {
    pub(crate) id: String,
    pub(crate) job: String,
    pub(crate) kind: String,
    pub(crate) user: String,
    pub(crate) machine: String,
    pub(crate) command: String,
    pub(crate) submit: f64,
    pub(crate) estimate: Option<f64>,
    pub(crate) cores: f64,
    pub(crate) memory: f64,
    pub(crate) io: f64,
    pub(crate) gpus: f64,
    /// `None` is `any`.
    pub(crate) nodes: Option<u32>,
    pub(crate) time_limit: Option<f64>,
    pub(crate) deadline: Option<f64>,
    pub(crate) priority: Option<f64>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) partitions: Vec<String>,
    /// The columns `resource.NAME`.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) resources: BTreeMap<String, u64>,
    /// The MiB from each parent.
    pub(crate) after: BTreeMap<String, f64>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) inputs: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) outputs: Vec<String>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(crate) forbids_preemption: bool,
    #[serde(skip)]
    pub(crate) swept: Vec<String>,
    #[serde(skip)]
    pub(crate) states_cores: bool,
    #[serde(skip)]
    pub(crate) work: f64,
    #[serde(skip)]
    pub(crate) used: Option<Amounts>,
}

impl Definition {
    /// A stated `work` is only a guess at what the command will take, and so counts as an estimate.
    pub(crate) fn of(workload: &Workload, task: TaskId) -> Self {
        let labels = [workload.jobs(), workload.kinds(), workload.users(), workload.pins(), workload.commands()];
        let [job, kind, user, machine, command] = labels.map(|labels| labels.get(task).unwrap_or_default().to_owned());
        let request = &workload.shape(task).request;
        let named = workload.resource_names().iter().map(|(resource, name)| (name, request.ticks_of(resource)));
        let RunDetails { inputs, outputs, swept, states_cores } = workload.run_details(task).clone();
        let mut definition = Self {
            inputs,
            outputs,
            swept,
            states_cores,
            forbids_preemption: !workload.is_preemptible(task),
            id: workload.name(task).to_owned(),
            job,
            kind,
            user,
            machine,
            command,
            submit: workload.submit(task),
            estimate: workload.estimate(task).or(Some(workload.work(task)).filter(|&work| work > 0.0)),
            time_limit: workload.time_limit(task),
            deadline: workload.deadline(task),
            priority: workload.has_priorities().then(|| workload.priority(task)),
            partitions: workload.constraint(task).partitions.clone(),
            resources: named.map(|(name, count)| (name.to_owned(), count)).filter(|&(_, count)| count > 0).collect(),
            after: workload.parents(task).iter().map(|edge| (workload.name(edge.task).to_owned(), edge.data)).collect(),
            ..Self::default()
        };
        definition.set_shape(*workload.shape(task));
        definition
    }

    /// Without the named resources, which only a workload numbers.
    pub(crate) fn shape(&self) -> Shape {
        let amounts = [self.cores, self.memory, self.io, self.gpus];
        let request = Amounts::new(std::array::from_fn(|at| Amounts::ticks(Amounts::RESOURCES[at], amounts[at])));
        let span = self.nodes.map_or(Span::Any, |nodes| if nodes > 1 { Span::Exactly(nodes) } else { Span::One });
        Shape { request, span }
    }

    pub(crate) fn set_shape(&mut self, shape: Shape) {
        [self.cores, self.memory, self.io, self.gpus] = Amounts::RESOURCES.map(|resource| shape.request.get(resource));
        self.nodes = match shape.span {
            Span::One => Some(1),
            Span::Exactly(nodes) => Some(nodes),
            Span::Any => None,
        };
    }

    pub(crate) fn has_files(&self) -> bool {
        !(self.inputs.is_empty() && self.outputs.is_empty() && self.swept.is_empty())
    }

    /// What must be the same for an earlier result to stand: the command and the parents.
    pub(crate) fn fingerprint(&self) -> String {
        digest([&self.command].into_iter().chain(self.after.keys()).map(String::as_str))
    }

    fn row(&self) -> TaskRow<'_> {
        let Self { id, job, kind, user, machine, command, .. } = self;
        let Self { submit, work, estimate, time_limit, deadline, priority, .. } = *self;
        let [used_cores, used_memory] = [Resource::Cores, Resource::Memory].map(|r| self.used.map(|used| used.get(r)));
        TaskRow {
            id,
            job,
            kind,
            user,
            machine,
            command,
            submit,
            work,
            shape: self.shape(),
            forbids_preemption: self.forbids_preemption,
            estimate,
            used_cores,
            used_memory,
            time_limit,
            deadline,
            priority,
            ..TaskRow::default()
        }
    }
}

/// The tasks as a workload, with the dependencies on those parents for which `keep` holds.
pub(crate) fn assemble(tasks: &[Definition], keep: impl Fn(&str) -> bool) -> Result<Workload, WorkloadError> {
    let mut builder = WorkloadBuilder::default();
    for definition in tasks {
        let mut row = definition.row();
        for (name, &count) in &definition.resources {
            row.shape.request.set(builder.resource_names().add(name).ok_or(WorkloadError::TooLarge)?, count);
        }
        let task = builder.push(&row)?;
        builder.constrain(task, Constraint::in_partitions(definition.partitions.iter().map(String::as_str)));
        let mut parents = definition.after.iter().filter(|(parent, _)| keep(parent));
        parents.try_for_each(|(parent, &data)| builder.link(task, parent, Some(data)))?;
    }
    builder.build()
}
