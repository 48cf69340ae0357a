//! What a batch system knows of a task, beyond its request.

use super::column::{Labels, Numbers};
use super::{Workload, WorkloadBuilder, WorkloadError};
use crate::{Resource, Span, TaskId, Tres};

/// Those details, as a reader found them. Empty text is absent.
#[derive(Clone, Copy, Debug, Default)]
pub struct JobRow<'a> {
    /// The account that it is charged to.
    pub account: &'a str,
    /// Its quality of service.
    pub qos: &'a str,
    /// The reservation that it names.
    pub reservation: &'a str,
    /// The cores that it asked for, where it was given more.
    pub asked_cores: Option<f64>,
    /// The least number of machines that it asked for.
    pub asked_nodes: Option<f64>,
    /// The machines on which its log has it, in a list such as `n[1-4],gpu1`.
    pub logged_nodes: &'a str,
}

/// A task that was there before the workload begins. It is submitted first, and no figure of waiting counts it.
#[derive(Clone, Debug, PartialEq)]
pub enum CarriedOver {
    /// It had waited so many seconds.
    Pending(f64),
    /// It ran on the machines of these names, and goes on there. Its work and its estimate are what was left.
    Running(Vec<String>),
}

/// A task as a batch system sees it. Nothing here tells how long it will run.
#[derive(Clone, Copy, Debug)]
#[expect(missing_docs, reason = "the names say it")]
pub struct Job<'a> {
    pub user: &'a str,
    pub account: &'a str,
    pub qos: &'a str,
    pub reservation: &'a str,
    /// The first that it names.
    pub partition: &'a str,
    /// What it holds while it runs, but for its billing.
    pub held: Tres,
    pub asked_cores: f64,
    /// Not known of every task that may span machines.
    pub asked_nodes: Option<f64>,
    /// The seconds that it had waited when the workload begins.
    pub waited: f64,
}

#[derive(Clone, Debug, Default)]
pub(super) struct JobColumns {
    account: Labels,
    qos: Labels,
    reservation: Labels,
    asked_cores: Numbers,
    asked_nodes: Numbers,
    logged_nodes: Labels,
    /// By task. These tasks come first in the file.
    carried_over: Vec<CarriedOver>,
}

impl WorkloadBuilder {
    /// Gives the task added last what a batch system knows of it.
    pub fn set_job(&mut self, task: TaskId, row: &JobRow<'_>) -> Result<(), WorkloadError> {
        let columns = &mut self.tasks.job_columns;
        columns.asked_cores.set(task, row.asked_cores);
        columns.asked_nodes.set(task, row.asked_nodes);
        columns.account.set(task, row.account)?;
        columns.qos.set(task, row.qos)?;
        columns.reservation.set(task, row.reservation)?;
        Ok(columns.logged_nodes.set(task, row.logged_nodes)?)
    }

    /// Says that the task added last was carried over, as all before it must have been.
    pub fn carry_over(&mut self, how: CarriedOver) {
        self.tasks.job_columns.carried_over.push(how);
    }
}

impl Workload {
    /// The account of each task.
    pub fn accounts(&self) -> &Labels {
        &self.job_columns.account
    }

    /// The quality of service of each task.
    pub fn qos(&self) -> &Labels {
        &self.job_columns.qos
    }

    /// The reservation that each task names.
    pub fn reservations(&self) -> &Labels {
        &self.job_columns.reservation
    }

    /// The list of the machines on which each task ran, if its log says. Policies never see it.
    pub fn logged_nodes(&self) -> &Labels {
        &self.job_columns.logged_nodes
    }

    /// How the task was carried over, if it was.
    #[inline]
    pub fn carried_over(&self, task: TaskId) -> Option<&CarriedOver> {
        self.job_columns.carried_over.get(task.index())
    }

    /// How many tasks were carried over.
    pub fn carried_over_count(&self) -> usize {
        self.job_columns.carried_over.len()
    }

    /// The submit time from which tasks are measured, after a warm-up of so many seconds.
    pub fn measured_from(&self, warm_up: f64) -> f64 {
        let (first, _) = self.submit_range();
        (first + warm_up).max(if self.carried_over_count() > 0 { first.next_up() } else { first })
    }

    pub(super) fn job_row(&self, task: TaskId) -> JobRow<'_> {
        let columns = &self.job_columns;
        let [account, qos, reservation, logged_nodes] =
            [&columns.account, &columns.qos, &columns.reservation, &columns.logged_nodes]
                .map(|labels| labels.get(task).unwrap_or_default());
        let (asked_cores, asked_nodes) = (columns.asked_cores.get(task), columns.asked_nodes.get(task));
        JobRow { account, qos, reservation, asked_cores, asked_nodes, logged_nodes }
    }

    /// The task as a batch system sees it.
    pub fn job(&self, task: TaskId) -> Job<'_> {
        let (row, shape) = (self.job_row(task), self.shape(task));
        let [cores, memory, gpus] = [Resource::Cores, Resource::Memory, Resource::Gpus].map(|it| shape.request.get(it));
        let asked_nodes = row.asked_nodes.or(match shape.span {
            Span::One => Some(1.0),
            Span::Exactly(nodes) => Some(nodes.into()),
            Span::Any => None,
        });
        Job {
            user: self.user.get(task).unwrap_or_default(),
            account: row.account,
            qos: row.qos,
            reservation: row.reservation,
            partition: self.constraint(task).partitions.first().map_or("", String::as_str),
            held: Tres([1.0, cores, memory, gpus, asked_nodes.unwrap_or(1.0), 0.0]),
            asked_cores: row.asked_cores.unwrap_or(cores),
            asked_nodes,
            waited: if let Some(&CarriedOver::Pending(seconds)) = self.carried_over(task) { seconds } else { 0.0 },
        }
    }

    /// Tasks for which this is the same have one user, account, QOS, reservation and partition.
    #[inline]
    pub fn job_class(&self, task: TaskId) -> [u32; 5] {
        let columns = &self.job_columns;
        let [user, account, qos, reservation] = [&self.user, &columns.account, &columns.qos, &columns.reservation]
            .map(|labels| labels.symbol(task).map_or(0, |symbol| symbol as u32 + 1));
        [user, account, qos, reservation, self.constraint_index(self.shape_index(task)) as u32]
    }
}
