//! `--by`: the figures of a run for each machine, host, job, task, user, account or partition.

pub(crate) mod tables;

use loadloom_core::Findings;
use loadloom_study::breakdown::{self, JobFigures, MachineFigures, TaskFigures};
use loadloom_study::energy::Energy;
use loadloom_study::groups::Grouping;
use loadloom_study::{Fidelity, Lacks, Metrics, Run, Scenario};
use serde::Serialize;
use serde_json::{Map, Value};

use crate::groups::{Groups, lack};

/// A table that was not asked for is cut off after this many rows.
const UNASKED_ROWS: usize = 20;

/// What a list of figures has a row for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "the names say it")]
pub enum By {
    Machine,
    Host,
    Job,
    Task,
    Group(Grouping),
}

impl By {
    /// Each with its word.
    pub const ALL: [(&str, Self); 7] = [
        ("machine", Self::Machine),
        ("host", Self::Host),
        ("job", Self::Job),
        ("task", Self::Task),
        ("user", Self::Group(Grouping::User)),
        ("account", Self::Group(Grouping::Account)),
        ("partition", Self::Group(Grouping::Partition)),
    ];

    /// The one of this word.
    pub fn named(word: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|&(own, _)| own == word).map(|(_, by)| by)
    }

    /// Says what the scenario lacks for this list, if it would be empty.
    pub fn lack(self, scenario: &Scenario) -> Option<String> {
        match self {
            Self::Host if scenario.cluster.hosts().is_none() => {
                Some(Lacks::no_effect("--by host", "machines that are hosts"))
            }
            Self::Job if scenario.workload.jobs().count() == 0 => {
                Some(Lacks::no_effect("--by job", "tasks that have a `job`"))
            }
            Self::Group(grouping) => lack(grouping, &scenario.workload),
            _ => None,
        }
    }

    /// What it groups tasks by, if it does.
    pub fn grouping(self) -> Option<Grouping> {
        if let Self::Group(grouping) = self { Some(grouping) } else { None }
    }
}

/// A run's metrics, with the lists that were asked for. A cluster with hosts lists machines and hosts without asking.
#[derive(Serialize)]
pub struct Breakdown<'a> {
    #[serde(flatten)]
    metrics: &'a Metrics,
    #[serde(skip_serializing_if = "Option::is_none")]
    machines: Option<Vec<MachineFigures<'a>>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    hosts: Option<Vec<MachineFigures<'a>>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    jobs: Option<Vec<JobFigures<'a>>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    by_task: Option<Vec<TaskFigures<'a>>>,
    #[serde(flatten)]
    groups: Groups,
    #[serde(skip_serializing_if = "Option::is_none")]
    fidelity: Option<Fidelity>,
    #[serde(skip_serializing_if = "Map::is_empty")]
    findings: Map<String, Value>,
    #[serde(skip)]
    asked: &'a [By],
    /// Whether the lists of machines and hosts are shown without asking. For a trace of VMs they would say little.
    #[serde(skip)]
    is_listed: bool,
}

/// The numbers, and each table as a list of objects.
fn findings(findings: &Findings) -> Map<String, Value> {
    let tables = findings.tables.iter().map(|(name, table)| {
        let rows = table.rows.iter().map(|(label, numbers)| {
            let cells = std::iter::once(Value::from(label.as_str())).chain(numbers.iter().map(|&number| number.into()));
            Value::Object(table.columns.iter().cloned().zip(cells).collect())
        });
        (name.clone(), rows.collect())
    });
    findings.numbers.iter().map(|(name, &number)| (name.clone(), number.into())).chain(tables).collect()
}

impl<'a> Breakdown<'a> {
    /// The figures of a run of `scenario`.
    pub fn of(run: &'a Run, scenario: &Scenario, asked: &'a [By]) -> Self {
        let (outcome, makespan, hosted) = (&run.outcome, run.metrics.makespan, run.outcome.cluster().hosts().is_some());
        let energy = makespan
            .filter(|_| hosted || !asked.is_empty())
            .and_then(|makespan| Energy::of(outcome, &scenario.options, makespan, 0));
        Self {
            by_task: asked.contains(&By::Task).then(|| breakdown::tasks(outcome, energy.as_ref())),
            metrics: &run.metrics,
            machines: (hosted || asked.contains(&By::Machine))
                .then(|| breakdown::machines(outcome, makespan, energy.as_ref())),
            hosts: (hosted || asked.contains(&By::Host)).then(|| breakdown::hosts(outcome, makespan, energy.as_ref())),
            jobs: asked.contains(&By::Job).then(|| breakdown::jobs(outcome)),
            groups: Groups::new(asked.iter().filter_map(|by| by.grouping()), |by| by.of_run(run, scenario)),
            fidelity: scenario.fidelity(run),
            findings: findings(&run.findings),
            is_listed: !outcome.workload().is_all_resident(),
            asked,
        }
    }

    /// The lists as tables, each after an empty line.
    pub fn tables(&self) -> String {
        let most = |by| if self.asked.contains(&by) { usize::MAX } else { UNASKED_ROWS };
        let is_shown = |by| self.is_listed || self.asked.contains(&by);
        let tables = [
            self.fidelity.as_ref().map(crate::fidelity),
            self.hosts
                .as_ref()
                .filter(|_| is_shown(By::Host))
                .map(|hosts| tables::machines("host", hosts, most(By::Host))),
            self.machines
                .as_ref()
                .filter(|_| is_shown(By::Machine))
                .map(|machines| tables::machines("machine", machines, most(By::Machine))),
            self.jobs.as_deref().map(tables::jobs),
            self.by_task.as_deref().map(tables::tasks),
        ];
        tables.into_iter().flatten().map(|table| format!("\n{table}")).collect::<String>() + &self.groups.tables()
    }
}
