//! The deadlines and budgets of jobs. For budgets, the tasks that have no `job` are one together.

use super::Workload;
use super::column::Numbers;
use crate::TaskId;

impl Workload {
    /// The position of the task's job. That of the tasks without one is the last.
    pub fn job_position(&self, task: TaskId) -> usize {
        self.job.symbol(task).unwrap_or(self.job.symbols().count())
    }

    /// The money that the task says its job may cost.
    pub fn budget(&self, task: TaskId) -> Option<f64> {
        self.budget.get(task)
    }

    /// Whether any task says so.
    pub fn has_budgets(&self) -> bool {
        self.budget.count() > 0
    }

    /// By job: the values of its tasks, combined.
    fn by_job(&self, value: impl Fn(TaskId) -> Option<f64>, combine: fn(f64, f64) -> f64) -> Vec<Option<f64>> {
        let mut jobs = vec![None; self.job.symbols().count() + 1];
        for task in self.ids() {
            let job = &mut jobs[self.job_position(task)];
            *job = job.iter().copied().chain(value(task)).reduce(combine);
        }
        jobs
    }

    /// The sum of the jobs' budgets, if each has one. A job's is the largest that its tasks state.
    pub fn total_budget(&self) -> Option<f64> {
        let budgets = self.has_budgets().then(|| self.by_job(|task| self.budget(task), f64::max))?;
        self.ids().all(|task| budgets[self.job_position(task)].is_some()).then(|| budgets.iter().flatten().sum())
    }

    /// The same tasks, with this deadline and this budget for each job that states none. The deadline counts from the job's
    /// first submit, with tasks arriving `load` times as fast; for a task without a job, from its own.
    #[must_use]
    pub fn with_terms(&self, deadline: Option<f64>, budget: Option<f64>, load: f64) -> Self {
        let (submits, deadlines, budgets) = (
            self.by_job(|task| Some(self.submit(task)), f64::min),
            self.by_job(|task| self.deadline(task), f64::max),
            self.by_job(|task| self.budget(task), f64::max),
        );
        let mut changed = Self { deadline: Numbers::default(), budget: Numbers::default(), ..self.clone() };
        for task in self.ids() {
            let of_job = |job: usize| {
                let since = (self.submit(task) - submits[job]?) / load;
                deadline.filter(|_| deadlines[job].is_none()).map(|seconds| (seconds - since).max(0.0))
            };
            changed.deadline.set(task, self.deadline(task).or(self.job.symbol(task).map_or(deadline, of_job)));
            changed.budget.set(task, budgets[self.job_position(task)].or(budget));
        }
        changed
    }
}
