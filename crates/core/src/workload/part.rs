//! A workload of some of another's tasks.

use super::{TaskRow, Workload, WorkloadBuilder, WorkloadError};
use crate::TaskId;

impl Workload {
    /// These tasks, in file order, with the dependencies among them.
    pub fn part(&self, tasks: impl IntoIterator<Item = TaskId>) -> Result<Self, WorkloadError> {
        let (mut tasks, mut builder) = (Vec::from_iter(tasks), WorkloadBuilder::default());
        tasks.sort_unstable();
        builder.resource_names().clone_from(&self.resource_names);
        for &task in &tasks {
            let [job, kind, user, machine, command] = [&self.job, &self.kind, &self.user, &self.machine, &self.command]
                .map(|labels| labels.get(task).unwrap_or_default());
            let copy = builder.push(&TaskRow {
                id: self.name(task),
                job,
                kind,
                user,
                machine,
                command,
                submit: self.submit(task),
                work: self.work(task),
                shape: *self.shape(task),
                estimate: self.estimate.get(task),
                fallback: self.fallback(task),
                endless: self.is_endless(task),
                forbids_preemption: !self.is_preemptible(task),
                used_cores: self.used_cores.get(task),
                used_memory: self.used_memory.get(task),
                time_limit: self.time_limit.get(task),
                deadline: self.deadline.get(task),
                priority: self.priority.get(task),
                output: None,
                // It was caused by tasks that the part may lack.
                logged_wait: None,
            })?;
            builder.constrain(copy, self.constraint(task).clone());
            builder.set_job(copy, &self.job_row(task))?;
            self.carried_over(task).into_iter().for_each(|how| builder.carry_over(how.clone()));
            builder.set_run_details(copy, self.run_details(task).clone());
            for (machine_type, times) in self.machine_types.iter().zip(&self.run_times) {
                times.get(task).map(|seconds| builder.set_run_time(copy, machine_type, seconds)).transpose()?;
            }
            for edge in self.parents(task).iter().filter(|edge| tasks.binary_search(&edge.task).is_ok()) {
                builder.link(copy, self.name(edge.task), Some(edge.data))?;
            }
        }
        builder.build()
    }
}
