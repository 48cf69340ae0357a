//! A workload of some of another's tasks.

use foldhash::HashMap;

use super::{TaskRow, Workload, WorkloadBuilder, WorkloadError};
use crate::{Amounts, Cluster, Constraint, TaskId};

impl WorkloadBuilder {
    /// Adds a task of another workload as `edit` leaves it, without its dependencies and not carried over.
    pub fn copy<'a>(
        &mut self,
        from: &'a Workload,
        task: TaskId,
        edit: impl FnOnce(&mut TaskRow<'a>),
    ) -> Result<TaskId, WorkloadError> {
        let [job, kind, user, machine, command] = [&from.job, &from.kind, &from.user, &from.machine, &from.command]
            .map(|labels| labels.get(task).unwrap_or_default());
        let mut row = TaskRow {
            id: from.name(task),
            job,
            kind,
            user,
            machine,
            command,
            submit: from.submit(task),
            work: from.work(task),
            shape: *from.shape(task),
            estimate: from.estimate.get(task),
            fallback: from.fallback(task),
            endless: from.is_endless(task),
            service: from.is_service(task),
            forbids_preemption: !from.is_preemptible(task),
            used_cores: from.used_cores.get(task),
            used_memory: from.used_memory.get(task),
            time_limit: from.time_limit.get(task),
            deadline: from.deadline.get(task),
            budget: from.budget.get(task),
            input_size: from.input_size.get(task),
            input_site: from.input_site.get(task).unwrap_or_default(),
            priority: from.priority.get(task),
            output: None,
            logged_wait: from.logged_wait(task),
            pod: from.pod(task),
        };
        edit(&mut row);
        let copy = self.push(&row)?;
        self.set_use(copy, from.use_steps(task));
        self.constrain(copy, from.constraint(task).clone());
        self.set_job(copy, &from.job_row(task))?;
        self.set_run_details(copy, from.run_details(task).clone());
        for (machine_type, times) in from.machine_types.iter().zip(&from.run_times) {
            times.get(task).map(|seconds| self.set_run_time(copy, machine_type, seconds)).transpose()?;
        }
        Ok(copy)
    }
}

impl Workload {
    /// These tasks, in file order, with the dependencies among them. They have no logged waits, since those were caused by
    /// tasks that the part may lack.
    pub fn part(&self, tasks: impl IntoIterator<Item = TaskId>) -> Result<Self, WorkloadError> {
        self.edited(tasks, |row| row.logged_wait = None)
    }

    /// The tasks that are submitted before `time`.
    pub fn before(&self, time: f64) -> Result<Self, WorkloadError> {
        self.edited(self.ids().filter(|&task| self.submit(task) < time), |_| {})
    }

    /// The same tasks, but that a pod which names its node may be there, whatever has become of the node since and whatever
    /// its rules say. Where those that stay have more than the node, as when it has lost its GPUs, the later ones are given
    /// what is left; to other pods they still count in full.
    #[must_use]
    pub fn as_recorded(&self, cluster: &Cluster) -> Self {
        let (mut changed, mut shapes) = (Self { is_recorded: true, ..self.clone() }, HashMap::default());
        let mut left = Vec::from_iter(cluster.ids().map(|node| cluster.spec(node).capacity));
        changed.constraints = [self.constraints(), &[Constraint::tolerating_all()]].concat();
        changed.constraint_of.resize(self.shapes.len(), 0);
        changed.shape_of.resize(self.count(), 0);
        for task in self.arrivals().filter(|&task| self.pod(task).is_some()) {
            let Some(node) = self.machine.get(task).and_then(|name| cluster.find(name)) else { continue };
            let (mut shape, left) = (*self.shape(task), &mut left[node.index()]);
            let room = if self.is_endless(task) { *left } else { cluster.spec(node).capacity };
            shape.request = shape.request.least(&room).most(&Amounts::new([1, 0, 0, 0]));
            *left = if self.is_endless(task) { left.less(&shape.request) } else { *left };

            changed.shape_of[task.index()] = *shapes.entry(shape).or_insert_with(|| {
                changed.shapes.push(shape);
                changed.constraint_of.push(self.constraints().len() as u32);
                changed.shapes.len() as u32 - 1
            });
        }
        changed
    }

    /// Whether the task is such a pod, in a workload [as it was recorded](Self::as_recorded).
    pub fn is_recorded(&self, task: TaskId) -> bool {
        self.is_recorded && self.pod(task).is_some() && self.machine.symbol(task).is_some()
    }

    fn edited(
        &self,
        tasks: impl IntoIterator<Item = TaskId>,
        edit: fn(&mut TaskRow<'_>),
    ) -> Result<Self, WorkloadError> {
        let (mut tasks, mut builder) = (Vec::from_iter(tasks), WorkloadBuilder::default());
        tasks.sort_unstable();
        builder.resource_names().clone_from(&self.resource_names);
        for &task in &tasks {
            let copy = builder.copy(self, task, edit)?;
            self.carried_over(task).into_iter().for_each(|how| builder.carry_over(how.clone()));
            for edge in self.parents(task).iter().filter(|edge| tasks.binary_search(&edge.task).is_ok()) {
                builder.link(copy, self.name(edge.task), Some(edge.data))?;
            }
        }
        builder.build()
    }
}
