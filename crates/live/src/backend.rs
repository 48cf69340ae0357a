//! What the controller needs from an engine that runs tasks.

use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use loadloom_core::{Amounts, MachineId, Resource};
use serde::{Deserialize, Serialize};

use crate::Error;

/// One try at a task. It is the row's number in the store, and is never used twice.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct AttemptId(pub i64);

/// The variables from which common libraries and languages take their number of threads.
const THREAD_VARIABLES: [&str; 11] = [
    "OMP_NUM_THREADS",
    "MKL_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "BLIS_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
    "NUMEXPR_NUM_THREADS",
    "NUMBA_NUM_THREADS",
    "POLARS_MAX_THREADS",
    "RAYON_NUM_THREADS",
    "JULIA_NUM_THREADS",
    "GOMAXPROCS",
];

/// An attempt to be started.
#[derive(Clone, Debug)]
pub struct Launch {
    /// Its id.
    pub attempt: AttemptId,
    /// The task's id.
    pub task: String,
    /// Its kind, or nothing.
    pub kind: String,
    /// What `sh -c` gets.
    pub command: String,
    /// The machines that the policy chose, with what it holds on each.
    pub shares: Vec<(MachineId, Amounts)>,
    /// Whether the task can run on no others.
    pub is_fixed: bool,
    /// The partitions in which it may run.
    pub partitions: Vec<String>,
    /// Whether its cores are stated, and not the default.
    pub states_cores: bool,
    /// Seconds after which it is killed.
    pub time_limit: Option<f64>,
    /// MiB above which it is killed.
    pub memory_limit: Option<f64>,
    /// The files for its standard output and error.
    pub output: [PathBuf; 2],
}

impl Launch {
    /// What it holds on all its machines together.
    pub(crate) fn total(&self, resource: Resource) -> u64 {
        self.shares.iter().map(|(_, share)| share[resource]).sum()
    }

    /// What the command finds in its environment, besides its machines.
    pub(crate) fn variables(&self) -> impl Iterator<Item = (&'static str, String)> {
        let whole = |ticks: u64| ticks.div_ceil(Amounts::ONE).to_string();
        // Across machines in unequal parts, there is a process for each core.
        let first = self.shares.first().map_or(0, |(_, share)| share[Resource::Cores]);
        let threads = if self.shares.iter().all(|(_, share)| share[Resource::Cores] == first) { first } else { 1 };
        let unset = THREAD_VARIABLES.into_iter().filter(|name| self.states_cores && std::env::var_os(name).is_none());
        let own = [("LOADLOOM_TASK", self.task.clone()), ("LOADLOOM_CORES", whole(self.total(Resource::Cores)))];
        own.into_iter().chain(unset.map(move |name| (name, whole(threads))))
    }
}

/// How an attempt ended.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Ending {
    /// Its command exited with 0.
    Finished,
    /// It failed, as this says.
    Failed(String),
    /// It ran past its time limit.
    TimeLimit,
    /// It outgrew its memory.
    MemoryLimit,
    /// It was stopped when the machine ran short of memory, since it was the furthest over its request.
    Evicted,
    /// The engine lost it, through no fault of the task.
    Lost(String),
    /// It never began, and never will: the task is to be placed anew.
    Withdrawn,
    /// [`Backend::cancel`] ended it.
    Cancelled,
}

impl Ending {
    pub(crate) fn of_exit(code: i32) -> Self {
        if code == 0 { Self::Finished } else { Self::Failed(format!("its command exited with {code}")) }
    }

    /// Of a command that exited with 0 while work that it had started went on.
    pub(crate) fn unwaited() -> Self {
        let cure = "end the command with `wait`, or stop them in it";
        Self::Failed(format!("its command exited and left processes in the background, which were ended; {cure}"))
    }

    pub(crate) fn of_signal(signal: i32) -> Self {
        let name = signal_hook::low_level::signal_name(signal).map_or(format!("signal {signal}"), str::to_owned);
        Self::Failed(format!("its command was killed by {name}"))
    }
}

/// What an attempt took, with all its processes. What could not be measured is `None`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Usage {
    /// From its start to its end.
    pub seconds: f64,
    /// Seconds on a core.
    pub cpu: Option<f64>,
    /// Seconds for which its processes were kept waiting for a core.
    pub cpu_wait: f64,
    /// The peak, in MiB.
    pub memory: Option<f64>,
    /// MiB read from and written to storage.
    pub io: Option<f64>,
}

impl Usage {
    /// How long it would have taken had it never waited for a core.
    pub(crate) fn undisturbed(&self) -> f64 {
        let busy = self.cpu.unwrap_or(0.0) + self.cpu_wait;
        if busy > 0.0 { self.seconds - self.cpu_wait * (self.seconds / busy).min(1.0) } else { self.seconds }
    }
}

/// A time for which an attempt was suspended. Its JSON is stored, so fields may be added but not renamed.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Pause {
    /// The seconds that it had run by then.
    pub after: f64,
    /// How long it lasted.
    pub seconds: f64,
}

/// An attempt of which no process is left.
#[derive(Clone, Debug)]
pub struct Ended {
    /// Which.
    pub attempt: AttemptId,
    /// How.
    pub ending: Ending,
    /// When, in seconds since 1970.
    pub at: f64,
    /// What it took.
    pub usage: Usage,
    /// When it was suspended, which is no part of that.
    pub pauses: Vec<Pause>,
    /// The engine's own name for it, such as a job id.
    pub handle: Option<String>,
    /// The machines on which it ran, with its cores on each; none if they are those of its launch.
    pub machines: Vec<(String, f64)>,
}

impl Ended {
    /// An attempt that ends now, and has taken nothing.
    pub(crate) fn now(attempt: AttemptId, ending: Ending) -> Self {
        Self {
            attempt,
            ending,
            at: wall_clock(),
            usage: Usage::default(),
            pauses: Vec::new(),
            handle: None,
            machines: Vec::new(),
        }
    }
}

/// News from an engine.
#[derive(Clone, Debug)]
pub enum Update {
    /// An attempt is over.
    Ended(Ended),
    /// An attempt has not begun, for this reason.
    Waiting(AttemptId, String),
    /// An attempt that may have waited has begun, on these machines.
    Began(AttemptId, Vec<String>),
    /// This much of a machine is now allocated to others.
    Taken(MachineId, Amounts),
    /// Whether the machine takes new tasks. Those that it has go on.
    Open(MachineId, bool),
    /// What other programs use of a machine.
    Load(MachineId, Amounts),
    /// What a running attempt uses now.
    Using(AttemptId, Amounts),
    /// Something that the user should know.
    Warning(String),
}

/// An engine that runs attempts. Each that it is given, or that it recovers, ends in one [`Update::Ended`].
pub trait Backend {
    /// Its name in the store.
    fn name(&self) -> &'static str;

    /// Whether it grants only whole cores.
    fn has_whole_cores(&self) -> bool {
        false
    }

    /// Whether it queues an attempt for which others leave no room.
    fn has_queue(&self) -> bool {
        false
    }

    /// Says how many tasks have yet to be started.
    fn expect(&mut self, _unstarted: usize) {}

    /// Takes charge of an attempt that an earlier controller left open. Returns false if it has no result to give,
    /// and nothing of it runs or ever will.
    fn recover(&mut self, attempt: AttemptId) -> Result<bool, Error>;

    /// Starts an attempt. If it is a recovered one, that goes on where it is.
    fn start(&mut self, launch: Launch) -> Result<(), Error>;

    /// Begins to end an attempt.
    fn cancel(&mut self, attempt: AttemptId);

    /// Suspends an attempt, or lets it go on. Only an engine whose runs allow preemption is asked to.
    fn set_suspended(&mut self, _attempt: AttemptId, _suspended: bool) {}

    /// Waits for news, for about `timeout` at most.
    fn wait(&mut self, timeout: Duration, updates: &mut Vec<Update>) -> Result<(), Error>;

    /// Whether any attempt has yet to end.
    fn is_busy(&self) -> bool;

    /// Whether it has given up all that it held for attempts to come.
    fn is_tidy(&self) -> bool {
        true
    }

    /// The end of the attempt is in the journal, so the engine's own evidence of it may go.
    fn forget(&mut self, _attempt: AttemptId) {}
}

/// Seconds since 1970.
pub(crate) fn wall_clock() -> f64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs_f64()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn waiting_for_a_core_is_no_part_of_the_work() {
        let alone =
            |seconds, cpu, cpu_wait| Usage { seconds, cpu: Some(cpu), cpu_wait, ..Usage::default() }.undisturbed();
        // One process slept for 4 s, ran for 3 and waited for 3.
        assert_eq!(alone(10.0, 3.0, 3.0), 7.0);
        // Four processes each ran for 5 s and waited for 5.
        assert_eq!(alone(10.0, 20.0, 20.0), 5.0);
        assert_eq!(alone(10.0, 0.0, 0.0), 10.0);
    }
}
