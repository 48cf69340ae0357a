//! The back end for this machine.

mod keeper;
mod line;
mod meter;
mod procfs;

use std::ffi::OsString;
use std::io;
use std::net::Shutdown;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::time::{Duration, Instant};

use loadloom_core::{Amounts, Cluster, MachineSpec, Resource};

pub use keeper::keep;

use crate::backend::wall_clock;
use crate::{AttemptId, Backend, Ended, Ending, Error, Launch, Update, Usage};
use line::{Job, Line, Order, Report, readable};
use procfs::Counters;

/// How often the machines report their load.
const LOAD_PERIOD: Duration = Duration::from_millis(500);

/// What a load is made of.
const MEASURED: [Resource; 3] = [Resource::Cores, Resource::Memory, Resource::Io];

fn amounts(demand: [f64; 3]) -> Amounts {
    let mut amounts = Amounts::ZERO;
    MEASURED.into_iter().zip(demand).for_each(|(resource, value)| amounts[resource] = Amounts::ticks(resource, value));
    amounts
}

/// This machine, with `cores` in place of those that it has.
pub fn this_machine(cores: Option<f64>) -> Cluster {
    let detected = || std::thread::available_parallelism().map_or(1.0, |cores| cores.get() as f64);
    let mut spec = MachineSpec::with_cores(cores.unwrap_or_else(detected));
    if let Some(memory) = procfs::memory_size() {
        spec.capacity[Resource::Memory] = Amounts::ticks(Resource::Memory, memory);
    }
    Cluster::uniform("local", 1, spec).unwrap_or_else(|error| unreachable!("one machine is a cluster: {error}"))
}

struct Keeper {
    process: Child,
    line: Line,
}

impl Drop for Keeper {
    /// A keeper whose line closes ends its task and then itself.
    fn drop(&mut self) {
        let _ = self.line.socket.shutdown(Shutdown::Both);
        let _ = self.process.wait();
    }
}

struct Busy {
    keeper: Keeper,
    attempt: AttemptId,
    /// Its demand for cores, memory and I/O. Until that is measured, its request stands for it.
    using: [f64; 3],
}

/// Runs tasks as processes here. The cluster's machines are shares of this one.
pub struct Local {
    cluster: Arc<Cluster>,
    keeper_command: Vec<OsString>,
    idle: Vec<Keeper>,
    busy: Vec<Busy>,
    unstarted: Vec<Update>,
    counters: Option<Counters>,
    counted: Instant,
    /// The seconds on a core since then of the tasks that have ended.
    ended_cpu: f64,
}

impl Local {
    /// Its name in the store.
    pub const NAME: &str = "local";

    /// `keeper_command` is a program, and its arguments, that calls [`keep`].
    pub fn new(cluster: Arc<Cluster>, keeper_command: Vec<OsString>) -> Result<Self, Error> {
        let Some(counters) = Counters::read() else {
            return Err(Error::input("running commands here needs Linux and its /proc", "use Linux, or --on slurm"));
        };
        let (idle, busy, unstarted) = Default::default();
        Ok(Self {
            cluster,
            keeper_command,
            idle,
            busy,
            unstarted,
            counters: Some(counters),
            counted: Instant::now(),
            ended_cpu: 0.0,
        })
    }

    fn hire(&self) -> io::Result<Keeper> {
        let (ours, theirs) = UnixStream::pair()?;
        let (program, arguments) = self.keeper_command.split_first().ok_or(io::ErrorKind::NotFound)?;
        let process =
            Command::new(program).args(arguments).stdin(OwnedFd::from(theirs)).stdout(Stdio::null()).spawn()?;
        Ok(Keeper { process, line: Line::new(ours) })
    }

    fn hand_over(&mut self, order: &Order) -> io::Result<Keeper> {
        while let Some(mut keeper) = self.idle.pop() {
            if keeper.line.send(order).is_ok() {
                return Ok(keeper);
            }
        }
        let mut keeper = self.hire()?;
        keeper.line.send(order).map(|()| keeper)
    }

    /// Reads what the keeper of `busy[at]` has sent.
    fn hear(&mut self, at: usize, updates: &mut Vec<Update>) -> Result<(), Error> {
        let busy = &mut self.busy[at];
        let alive = busy.keeper.line.fill();
        loop {
            match busy.keeper.line.take() {
                Ok(Some(Report::Using(demand))) => {
                    busy.using = demand;
                    updates.push(Update::Using(busy.attempt, amounts(demand)));
                }
                Ok(Some(Report::Ended { ending, usage, spent })) => {
                    let Busy { keeper, attempt, using } = self.busy.swap_remove(at);
                    self.ended_cpu += usage.cpu.unwrap_or(0.0).min(LOAD_PERIOD.as_secs_f64() * using[0].max(1.0));
                    self.idle.extend((!spent).then_some(keeper));
                    updates.push(Update::Ended(Ended { attempt, ending, at: wall_clock(), usage, handle: None }));
                    return Ok(());
                }
                Ok(Some(Report::Unwritable(path, error))) => {
                    self.busy.swap_remove(at);
                    return Err(Error::unwritable(Path::new(&path), error));
                }
                Ok(None) if alive => return Ok(()),
                // Its task may live on, and so cannot be tried again before the lock that it holds is free.
                Ok(None) | Err(_) => {
                    self.busy.swap_remove(at);
                    let cause = "a process of Loadloom that was watching a task has been killed";
                    return Err(Error::run(cause, "run the same command again to resume"));
                }
            }
        }
    }

    /// Each machine bears its part of what other programs use.
    fn report_loads(&mut self, updates: &mut Vec<Update>) {
        let seconds = std::mem::replace(&mut self.counted, Instant::now()).elapsed().as_secs_f64();
        let (Some(before), Some(now)) = (std::mem::replace(&mut self.counters, Counters::read()), self.counters) else {
            return;
        };
        let ours = self.busy.iter().fold([0.0; 3], |sum, busy| std::array::from_fn(|at| sum[at] + busy.using[at]));
        let busy_cores = now.cores * (now.busy - before.busy) / (now.all - before.all).max(f64::EPSILON);
        let all =
            [busy_cores - std::mem::take(&mut self.ended_cpu) / seconds, now.memory, (now.io - before.io) / seconds];
        let all_cores = self.cluster.total(Resource::Cores);
        for machine in self.cluster.ids() {
            let has = self.cluster.spec(machine).capacity;
            let by_cores = has.get(Resource::Cores) / all_cores.max(now.cores);
            let parts = [by_cores, (has.get(Resource::Memory) / now.memory_size).min(by_cores), by_cores];
            let others = std::array::from_fn(|at| (all[at] - ours[at]).max(0.0) * parts[at]);
            updates.push(Update::Load(machine, amounts(others)));
        }
    }
}

impl Backend for Local {
    fn name(&self) -> &'static str {
        Self::NAME
    }

    /// Keepers end their tasks when the controller dies, and the store is not opened before they have.
    fn recover(&mut self, _: AttemptId) -> Result<bool, Error> {
        Ok(false)
    }

    fn start(&mut self, launch: Launch) -> Result<(), Error> {
        let Launch { attempt, command, time_limit, memory_limit, .. } = launch.clone();
        let variables = launch.variables(&self.cluster).map(|(name, value)| (name.to_owned(), value)).into();
        let using = MEASURED.map(|resource| launch.shares.iter().map(|(_, share)| share.get(resource)).sum());
        let job = Job { command, variables, output: launch.output.map(Into::into), time_limit, memory_limit };
        match self.hand_over(&Order::Run(job)) {
            Ok(keeper) => self.busy.push(Busy { keeper, attempt, using }),
            Err(error) => {
                let ending = Ending::Failed(format!("its command could not be started: {error}"));
                let ended = Ended { attempt, ending, at: wall_clock(), usage: Usage::default(), handle: None };
                self.unstarted.push(Update::Ended(ended));
            }
        }
        Ok(())
    }

    fn cancel(&mut self, attempt: AttemptId) {
        if let Some(busy) = self.busy.iter_mut().find(|busy| busy.attempt == attempt) {
            // A keeper that is gone shows in the next wait.
            let _ = busy.keeper.line.send(&Order::Cancel);
        }
    }

    fn is_busy(&self) -> bool {
        !self.busy.is_empty() || !self.unstarted.is_empty()
    }

    fn wait(&mut self, timeout: Duration, updates: &mut Vec<Update>) -> Result<(), Error> {
        let timeout = if self.unstarted.is_empty() { timeout } else { Duration::ZERO };
        updates.append(&mut self.unstarted);
        let ready = readable(self.busy.iter().map(|busy| &busy.keeper.line.socket), timeout);
        // From the back, since a keeper that is done changes places with the last.
        (0..ready.len()).rev().filter(|&at| ready[at]).try_for_each(|at| self.hear(at, updates))?;
        if self.counted.elapsed() >= LOAD_PERIOD {
            self.report_loads(updates);
        }
        Ok(())
    }
}

impl Drop for Local {
    /// Closes all lines first, so that the keepers end their tasks side by side.
    fn drop(&mut self) {
        for keeper in self.idle.iter().chain(self.busy.iter().map(|busy| &busy.keeper)) {
            let _ = keeper.line.socket.shutdown(Shutdown::Both);
        }
    }
}
