//! Many workflows that arrive over time.

use loadloom_core::{MAX_SECONDS, Resource, TaskRow, Workload, WorkloadBuilder, WorkloadError};

use super::tidy;

/// Adds a copy of `workflow` as the job `name`. With a `deadline_factor`, it is due after that many critical paths.
pub(super) fn add_job(
    builder: &mut WorkloadBuilder,
    workflow: &Workload,
    name: &str,
    submit: f64,
    deadline_factor: Option<f64>,
) -> Result<(), WorkloadError> {
    // Spaces separate the ids in `after`, so an id with one gives way to the task's number.
    let id = |task| match workflow.name(task) {
        own if own.contains(char::is_whitespace) => format!("{name}#{}", task.index() + 1),
        own => format!("{name}.{own}"),
    };
    let deadline = deadline_factor.map(|factor| tidy(factor * workflow.critical_path()).min(MAX_SECONDS));
    for task in workflow.ids() {
        let (shape, used) = (*workflow.shape(task), workflow.constant_use(task));
        let used = |resource| (used[resource] != shape.request[resource]).then(|| used.get(resource));
        let copy = builder.push(&TaskRow {
            id: &id(task),
            job: name,
            kind: workflow.kinds().get(task).unwrap_or_default(),
            user: workflow.users().get(task).unwrap_or_default(),
            machine: workflow.pins().get(task).unwrap_or_default(),
            command: workflow.commands().get(task).unwrap_or_default(),
            submit: (submit + (workflow.submit(task) - workflow.submit_range().0)).min(MAX_SECONDS),
            work: workflow.work(task),
            shape,
            estimate: workflow.estimate(task),
            fallback: workflow.fallback(task),
            endless: workflow.is_endless(task),
            service: workflow.is_service(task),
            forbids_preemption: !workflow.is_preemptible(task),
            used_cores: used(Resource::Cores),
            used_memory: used(Resource::Memory),
            time_limit: workflow.time_limit(task),
            deadline: deadline.or(workflow.deadline(task)),
            priority: workflow.has_priorities().then(|| workflow.priority(task)),
            ..TaskRow::default()
        })?;
        builder.set_use(copy, workflow.use_steps(task));
        builder.constrain(copy, workflow.constraint(task).clone());
        for (kind, at) in workflow.machine_types().iter().zip(0..) {
            workflow
                .run_time(task, at)
                .into_iter()
                .try_for_each(|seconds| builder.set_run_time(copy, kind, seconds))?;
        }
        workflow.parents(task).iter().try_for_each(|edge| builder.link(copy, &id(edge.task), Some(edge.data)))?;
    }
    Ok(())
}
