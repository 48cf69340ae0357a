//! The back end for this machine.

mod gpus;
mod keeper;
mod line;
mod memory;
mod meter;
mod procfs;
mod shell;

use std::collections::{BTreeSet, VecDeque};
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

pub use gpus::find_gpus;
pub use keeper::keep;

use crate::{AttemptId, Backend, Ended, Ending, Error, Launch, Update};
use gpus::{Gpus, Grant};
use line::{Job, Line, Order, Report, readable};
use memory::{Footprint, Guard};
use procfs::{Counters, MemoryGauge, Sample};

/// How often the machines report their load.
const LOAD_PERIOD: Duration = Duration::from_millis(500);

/// What a load is made of.
const MEASURED: [Resource; 3] = [Resource::Cores, Resource::Memory, Resource::Io];

fn amounts(demand: [f64; 3]) -> Amounts {
    let mut amounts = Amounts::ZERO;
    MEASURED.into_iter().zip(demand).for_each(|(resource, value)| amounts[resource] = Amounts::ticks(resource, value));
    amounts
}

/// This machine, with `cores` in place of those that it has, and so many `gpus`.
pub fn this_machine(cores: Option<f64>, gpus: usize) -> Cluster {
    let detected = || std::thread::available_parallelism().map_or(1.0, |cores| cores.get() as f64);
    let mut spec = MachineSpec::with_cores(cores.unwrap_or_else(detected));
    spec.capacity[Resource::Gpus] = Amounts::ticks(Resource::Gpus, gpus as f64);
    if let Some(memory) = MemoryGauge::new().size() {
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
    /// The MiB that it asked for.
    memory: f64,
    /// What its need for memory is remembered under.
    group: String,
    gpus: Grant,
    is_evicted: bool,
}

impl Busy {
    fn footprint(&self) -> Footprint {
        Footprint { asked: self.memory, used: self.using[1] }
    }
}

fn group_of(launch: &Launch) -> &str {
    if launch.kind.is_empty() { &launch.task } else { &launch.kind }
}

/// Runs tasks as processes here. The cluster's machines are shares of this one.
pub struct Local {
    cluster: Arc<Cluster>,
    keeper_command: Vec<OsString>,
    idle: Vec<Keeper>,
    busy: Vec<Busy>,
    /// The attempts that wait for memory or for a GPU, and those that have come after them.
    held: VecDeque<Launch>,
    suspended: BTreeSet<AttemptId>,
    /// What the controller has yet to hear.
    news: Vec<Update>,
    gpus: Gpus,
    guard: Guard,
    counters: Option<Counters>,
    counted: Instant,
    /// The seconds on a core since then of the tasks that have ended.
    ended_cpu: f64,
}

impl Local {
    /// Its name in the store.
    pub const NAME: &str = "local";

    /// `keeper_command` is a program, and its arguments, that calls [`keep`]. `gpus` are handed out to the tasks.
    pub fn new(cluster: Arc<Cluster>, keeper_command: Vec<OsString>, gpus: Vec<String>) -> Result<Self, Error> {
        let Some(counters) = Counters::read() else {
            return Err(Error::input("running commands here needs Linux and its /proc", "use Linux, or --on slurm"));
        };
        let (idle, busy, held, suspended, news) = Default::default();
        let allowed = cluster.limits(Resource::Memory).then(|| cluster.total(Resource::Memory));
        Ok(Self {
            cluster,
            keeper_command,
            idle,
            busy,
            held,
            suspended,
            news,
            gpus: Gpus::new(gpus),
            guard: Guard::new(allowed.unwrap_or(f64::INFINITY)),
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

    /// Gives the launch back if it has to wait.
    fn try_to_start(&mut self, launch: Launch) -> Option<Launch> {
        let running = self.busy.iter().map(|busy| (busy.group.as_str(), busy.footprint()));
        let has_memory = self.busy.iter().all(|busy| self.suspended.contains(&busy.attempt))
            || self.guard.admits(group_of(&launch), running);
        let Some(gpus) = has_memory.then(|| self.gpus.take(launch.total(Resource::Gpus))).flatten() else {
            return Some(launch);
        };
        let own =
            [("LOADLOOM_MACHINE", Some(self.machines(&launch).join(" "))), (gpus::VARIABLE, self.gpus.visible(&gpus))];
        let own = own.into_iter().filter_map(|(name, value)| Some((name, value?)));
        let variables = launch.variables().chain(own).map(|(name, value)| (name.to_owned(), value)).collect();
        let using = MEASURED.map(|resource| Amounts::value(resource, launch.total(resource)));
        let group = group_of(&launch).to_owned();
        let Launch { attempt, command, output, time_limit, memory_limit, .. } = launch;
        let job = Job { command, variables, output: output.map(Into::into), time_limit, memory_limit };
        match self.hand_over(&Order::Run(job)) {
            Ok(keeper) => {
                self.busy.push(Busy { keeper, attempt, using, memory: using[1], group, gpus, is_evicted: false });
            }
            Err(error) => {
                self.gpus.give_back(&gpus);
                let ending = Ending::Failed(format!("its command could not be started: {error}"));
                self.news.push(Update::Ended(Ended::now(attempt, ending)));
            }
        }
        None
    }

    fn machines(&self, launch: &Launch) -> Vec<String> {
        launch.shares.iter().map(|&(machine, _)| self.cluster.name(machine).to_owned()).collect()
    }

    /// Starts what no longer has to wait, in order.
    fn start_held(&mut self) {
        while let Some(place) = self.held.iter().position(|launch| !self.suspended.contains(&launch.attempt))
            && let Some(launch) = self.held.remove(place)
        {
            let began = Update::Began(launch.attempt, self.machines(&launch));
            let at = self.news.len();
            match self.try_to_start(launch) {
                Some(launch) => return self.held.insert(place, launch),
                None => self.news.insert(at, began),
            }
        }
    }

    /// When memory runs short, kills the task that is furthest over its request. One goes at a time.
    fn guard_memory(&mut self) {
        let used = self.busy.iter().map(|busy| busy.using[1]).sum();
        if !self.guard.is_short(used) || self.busy.iter().any(|busy| busy.is_evicted) {
            return;
        }
        self.busy.iter_mut().for_each(|busy| busy.using[1] = Sample::below(busy.keeper.process.id() as i32).memory);
        let footprints: Vec<_> = self.busy.iter().map(Busy::footprint).collect();
        if let Some(busy) = self.guard.victim(&footprints).map(|at| &mut self.busy[at]) {
            self.guard.learn(&busy.group, busy.using[1]);
            busy.is_evicted = busy.keeper.line.send(&Order::Evict).is_ok();
        }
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
                Ok(Some(Report::Ended { ending, usage, pauses, spent })) => {
                    let Busy { keeper, attempt, using, gpus, .. } = self.busy.swap_remove(at);
                    self.gpus.give_back(&gpus);
                    self.ended_cpu += usage.cpu.unwrap_or(0.0).min(LOAD_PERIOD.as_secs_f64() * using[0].max(1.0));
                    self.idle.extend((!spent).then_some(keeper));
                    updates.push(Update::Ended(Ended { usage, pauses, ..Ended::now(attempt, ending) }));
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
        let launch = if self.held.is_empty() { self.try_to_start(launch) } else { Some(launch) };
        if let Some(launch) = launch {
            self.news.push(Update::Waiting(launch.attempt, "no room in memory or on a GPU".to_owned()));
            self.held.push_back(launch);
        }
        Ok(())
    }

    fn cancel(&mut self, attempt: AttemptId) {
        if let Some(busy) = self.busy.iter_mut().find(|busy| busy.attempt == attempt) {
            // A keeper that is gone shows in the next wait.
            let _ = busy.keeper.line.send(&Order::Cancel);
        } else if let Some(at) = self.held.iter().position(|launch| launch.attempt == attempt) {
            self.held.remove(at);
            self.news.push(Update::Ended(Ended::now(attempt, Ending::Withdrawn)));
        }
    }

    fn set_suspended(&mut self, attempt: AttemptId, suspended: bool) {
        _ = if suspended { self.suspended.insert(attempt) } else { self.suspended.remove(&attempt) };
        if let Some(busy) = self.busy.iter_mut().find(|busy| busy.attempt == attempt) {
            busy.using = [0.0, busy.using[1], 0.0];
            let _ = busy.keeper.line.send(&if suspended { Order::Suspend } else { Order::Resume });
        }
    }

    fn is_busy(&self) -> bool {
        !self.busy.is_empty() || !self.held.is_empty() || !self.news.is_empty()
    }

    fn wait(&mut self, mut timeout: Duration, updates: &mut Vec<Update>) -> Result<(), Error> {
        self.start_held();
        if self.busy.len() > 1 {
            self.guard_memory();
            timeout = timeout.min(memory::PERIOD);
        }
        let timeout = if self.news.is_empty() { timeout } else { Duration::ZERO };
        updates.append(&mut self.news);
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
