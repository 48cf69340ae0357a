//! How far a run has got, for those who look on from another process.

use std::collections::{BTreeMap, HashMap};
use std::fs;
use std::path::Path;

use loadloom_core::TaskId;
use serde::{Deserialize, Serialize};

use crate::backend::wall_clock;
use crate::definition::assemble;
use crate::plan::match_up;
use crate::{AttemptId, Error, Local, RunInfo, Status, Store};

/// Where the controller keeps what the journal does not have.
const FILE: &str = "under-way.json";

/// What an engine has said of an open attempt.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Whereabouts {
    /// It has not begun, for this reason if that is not empty.
    Pending(String),
    /// It runs on these machines, since this many seconds after 1970.
    Running(Vec<String>, f64),
}

/// What a controller knows beyond the journal.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct UnderWay {
    pub(crate) run: i64,
    pub(crate) attempts: BTreeMap<AttemptId, Whereabouts>,
    /// The attempts up to this one whose tasks, at these positions, are to be done again.
    pub(crate) outdated: (i64, Vec<usize>),
    /// The positions of the tasks that can never run, with the reasons.
    pub(crate) rejected: Vec<usize>,
}

impl UnderWay {
    /// It is only for show, so a run goes on if it cannot be written.
    pub(crate) fn write(&self, folder: &Path) {
        let draft = folder.join(FILE).with_extension("draft");
        let written = serde_json::to_vec(self).map_err(Into::into).and_then(|json| fs::write(&draft, json));
        let _ = written.and_then(|()| fs::rename(draft, folder.join(FILE)));
    }

    fn read(folder: &Path) -> Option<Self> {
        serde_json::from_slice(&fs::read(folder.join(FILE)).ok()?).ok()
    }
}

/// Where a task stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Stage {
    /// Its command runs.
    Running,
    /// It waits in the engine's queue.
    Pending,
    /// Its last attempt failed, or it is too large for the machines.
    Failed,
    /// It has yet to be started.
    Waiting,
    /// Its result stands.
    Finished,
}

/// A task at one moment.
#[derive(Clone, Debug, Serialize)]
pub struct TaskStatus {
    /// Its id.
    pub id: String,
    /// Where it stands.
    pub state: Stage,
    /// Where it runs or ran.
    pub machines: Vec<String>,
    /// How long it has run, or has been pending.
    pub seconds: Option<f64>,
    /// Why it is pending, or has failed.
    pub reason: Option<String>,
}

/// The run that a controller last worked on.
pub fn latest_run(store: &Store) -> Result<Option<RunInfo>, Error> {
    let noted = UnderWay::read(store.folder()).map(|known| store.run(Some(known.run))).transpose()?.flatten();
    noted.map_or_else(|| store.run(None), |run| Ok(Some(run)))
}

/// Each task of a run. `is_going` says whether its controller is alive.
pub fn task_statuses(store: &Store, run: &RunInfo, is_going: bool) -> Result<Vec<TaskStatus>, Error> {
    let tasks = store.tasks(run)?;
    let unsound = |error| store.damaged(format!("the tasks of run {} make no workload: {error:?}", run.id));
    let whole = assemble(&tasks, |_| true).map_err(unsound)?;
    let known = UnderWay::read(store.folder()).filter(|known| known.run == run.id).unwrap_or_default();
    let outdated: HashMap<usize, i64> = known.outdated.1.iter().map(|&at| (at, known.outdated.0)).collect();
    let stands = |task: TaskId, last: &crate::Entry| {
        last.status == Status::Open || outdated.get(&task.index()).is_none_or(|&until| last.id.0 > until)
    };
    let (attempts, current) = match_up(&tasks, &whole, store.attempts(Some(run.id))?, stands);
    let status = |(at, task): (usize, &crate::definition::Definition)| {
        let mut status = TaskStatus {
            id: task.id.clone(),
            state: Stage::Waiting,
            machines: Vec::new(),
            seconds: None,
            reason: None,
        };
        if known.rejected.binary_search(&at).is_ok() {
            (status.state, status.reason) = (Stage::Failed, Some("no machine can run it".to_owned()));
        }
        let Some(last) = attempts[at].last().filter(|_| current[at]) else { return status };
        let machines = last.machines.iter().map(|(name, _)| name.clone()).collect();
        let seconds = Some(last.finish.unwrap_or(wall_clock() - run.origin) - last.start);
        match (last.status, known.attempts.get(&last.id)) {
            // Local tasks end with their controller.
            (Status::Open, _) if !is_going && last.engine == Local::NAME => status,
            (Status::Open, Some(Whereabouts::Running(machines, since))) => {
                let (machines, seconds) = (machines.clone(), Some((wall_clock() - since).max(0.0)));
                TaskStatus { state: Stage::Running, machines, seconds, ..status }
            }
            (Status::Open, Some(Whereabouts::Pending(reason))) => {
                let reason = Some(reason.clone()).filter(|reason| !reason.is_empty());
                TaskStatus { state: Stage::Pending, seconds, reason, ..status }
            }
            (Status::Open, None) if last.engine != Local::NAME => {
                TaskStatus { state: Stage::Pending, seconds, ..status }
            }
            (Status::Open, None) => TaskStatus { state: Stage::Running, machines, seconds, ..status },
            (Status::Finished, _) => TaskStatus { state: Stage::Finished, machines, seconds, ..status },
            (Status::Interrupted | Status::Withdrawn, _) => status,
            _ => TaskStatus { state: Stage::Failed, machines, seconds, reason: last.reason.clone(), ..status },
        }
    };
    Ok(tasks.iter().enumerate().map(status).collect())
}
