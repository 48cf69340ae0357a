//! A keeper: a small process that runs one task at a time for the controller.
//!
//! It is a subreaper, so every process of the task stays below it, even one that detaches itself. That lets it measure
//! and end them all without control groups, also when the controller is killed. To end them it signals only children
//! that it has not yet reaped, and the process group of one: their ids cannot have passed to a stranger.

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, WaitOptions, kill_process, kill_process_group, wait};
use signal_hook::consts::{SIGCHLD, SIGHUP, SIGINT, SIGTERM};

use super::line::{Job, Line, Order, Report, readable};
use super::meter::{Meter, Reaped};
use super::procfs::{Family, own_peak};
use super::shell::Shell;
use crate::{Ending, Pause, Usage};

/// The time from SIGTERM to SIGKILL, and that which processes have to end by themselves after a command has succeeded.
const GRACE: Duration = Duration::from_secs(2);

/// How often to look for more processes while a task is being ended.
const SWEEP_GAP: Duration = Duration::from_millis(20);

/// How long processes are given to take in that they are stopped.
const SETTLING_TIME: Duration = Duration::from_millis(5);

/// MiB by which a keeper may outgrow its size at the start.
const GROWTH: f64 = 2.0;

/// Serves the controller at the other end of standard input, until that is gone.
pub fn keep() -> io::Result<()> {
    // Away from the terminal, whose signals are for the controller alone.
    rustix::process::setsid()?;
    #[cfg(target_os = "linux")]
    rustix::process::set_child_subreaper(Some(rustix::process::getpid()))?;
    let (signals, bell) = UnixStream::pair()?;
    let told_to_go = Arc::new(AtomicBool::new(false));
    for signal in [SIGTERM, SIGINT, SIGHUP] {
        signal_hook::flag::register(signal, Arc::clone(&told_to_go))?;
    }
    signal_hook::low_level::pipe::register(SIGCHLD, bell)?;
    let line = Line::new(io::stdin().as_fd().try_clone_to_owned()?.into());
    let inherited = own_peak().unwrap_or(0.0) + GROWTH;
    let mut keeper = Keeper { line, shell: Shell::new()?, signals, told_to_go, orphaned: false, inherited };
    while !keeper.must_go() {
        match keeper.line.take()? {
            Some(Order::Run(job)) => {
                let report = keeper.run(&job);
                keeper.line.send(&report)?;
            }
            Some(_) => {}
            None => keeper.listen(Duration::MAX),
        }
    }
    Ok(())
}

struct Keeper {
    line: Line,
    shell: Shell,
    /// Readable when a child has ended.
    signals: UnixStream,
    told_to_go: Arc<AtomicBool>,
    /// Whether the controller is gone.
    orphaned: bool,
    /// The MiB that a child may seem to have held only because the keeper did.
    inherited: f64,
}

/// The processes of a task.
struct Tree {
    /// The shell, until it is reaped.
    shell: Option<Pid>,
    /// When the shell exited with 0. The task has finished once its other processes are gone too.
    succeeded: Option<Instant>,
    /// The first thing that ended the task, and when.
    ending: Option<(Ending, Instant)>,
    /// The children that have had their SIGTERM.
    warned: Vec<Pid>,
}

impl Tree {
    fn end(&mut self, ending: Ending) {
        self.ending.get_or_insert((ending, Instant::now()));
    }

    /// Reaps what has ended. Returns whether any process is left.
    fn reap(&mut self) -> bool {
        loop {
            match wait(WaitOptions::NOHANG) {
                Ok(Some((pid, status))) if self.shell == Some(pid) => {
                    self.shell = None;
                    let exited = || Ending::of_exit(status.exit_status().unwrap_or(-1));
                    match status.terminating_signal().map_or_else(exited, Ending::of_signal) {
                        Ending::Finished => self.succeeded = Some(Instant::now()),
                        ending => self.end(ending),
                    }
                }
                Ok(Some(_)) | Err(rustix::io::Errno::INTR) => {}
                Ok(None) => return true,
                Err(_) => return false,
            }
        }
    }

    /// Signals the children. Theirs become the keeper's as they die, and are met by a later call.
    fn sweep(&mut self, signal: Signal) {
        for child in Family::now().children(std::process::id() as i32).into_iter().filter_map(Pid::from_raw) {
            if signal == Signal::TERM {
                if self.warned.contains(&child) {
                    continue;
                }
                self.warned.push(child);
            }
            if self.shell != Some(child) || kill_process_group(child, signal).is_err() {
                // It fails only for a process that has changed its user, which is then waited for.
                let _ = kill_process(child, signal);
            }
        }
    }
}

fn time_limit(job: &Job, meter: &Meter) -> Option<Instant> {
    meter.began.checked_add(Duration::try_from_secs_f64(job.time_limit?).ok()?)
}

impl Keeper {
    fn must_go(&self) -> bool {
        self.orphaned || self.told_to_go.load(Ordering::Relaxed)
    }

    fn listen(&mut self, timeout: Duration) {
        let line = (!self.orphaned).then_some(&self.line.socket);
        let ready = readable([&self.signals].into_iter().chain(line), timeout);
        if ready[0] {
            let _ = self.signals.read(&mut [0; 256]);
        }
        if ready.get(1) == Some(&true) {
            self.orphaned = !self.line.fill();
        }
    }

    fn run(&mut self, job: &Job) -> Report {
        let create =
            |path| File::create(path).map_err(|error| Report::Unwritable(Clone::clone(path), error.to_string()));
        let output = match job.output.each_ref().map(create) {
            [Ok(out), Ok(err)] => [out, err],
            [Err(report), _] | [_, Err(report)] => return report,
        };
        let mut meter = Meter::start();
        match self.shell.start(job, &output) {
            Ok(shell) => {
                drop(output);
                let mut pauses = Vec::new();
                let ending = self.watch(shell, job, &mut meter, &mut pauses);
                let after = Reaped::read();
                let usage = meter.finish(meter.began.elapsed().as_secs_f64(), &after, self.inherited);
                // The kernel's peak never falls again, so it would hide that of a later, smaller task.
                Report::Ended { ending, usage, pauses, spent: after.largest > self.inherited || self.must_go() }
            }
            Err(error) => {
                let ending = Ending::Failed(format!("its command could not be started: {error}"));
                Report::Ended { ending, usage: Usage::default(), pauses: Vec::new(), spent: false }
            }
        }
    }

    /// Returns when no process of the task is left.
    fn watch(&mut self, shell: Pid, job: &Job, meter: &mut Meter, pauses: &mut Vec<Pause>) -> Ending {
        let mut tree = Tree { shell: Some(shell), succeeded: None, ending: None, warned: Vec::new() };
        loop {
            let next = time_limit(job, meter).map_or(meter.next_sample, |limit| limit.min(meter.next_sample));
            let is_ending = tree.ending.is_some() || tree.succeeded.is_some();
            let gap = if is_ending { SWEEP_GAP } else { next.saturating_duration_since(Instant::now()) };
            self.listen(if self.line.has_message() && !is_ending { Duration::ZERO } else { gap });
            if !tree.reap() {
                let unseen = || Ending::Lost("its exit code was not seen".to_owned());
                let finished = tree.succeeded.map(|_| Ending::Finished);
                return tree.ending.map(|(ending, _)| ending).or(finished).unwrap_or_else(unseen);
            }
            if tree.succeeded.is_some_and(|since| since.elapsed() > GRACE) {
                tree.end(Ending::unwaited());
            }
            if tree.ending.is_none()
                && let Some(ending) = self.cause_to_end(job, meter, pauses)
            {
                tree.end(ending);
            }
            if let Some((ending, since)) = &tree.ending {
                let has_grace = since.elapsed() < GRACE && *ending != Ending::Evicted;
                tree.sweep(if has_grace { Signal::TERM } else { Signal::KILL });
            }
        }
    }

    /// Stops every process of the task until the next order, which it returns. The task's clock stands still meanwhile.
    fn suspend(&mut self, meter: &mut Meter, pauses: &mut Vec<Pause>) -> io::Result<Option<Order>> {
        let (since, mut stopped) = (Instant::now(), Vec::new());
        let all = || Family::now().descendants(std::process::id() as i32).into_iter().filter_map(Pid::from_raw);
        // Parents come first, so that they cannot start or reap any more children. One that was about to may still have.
        while let new @ [_, ..] = &Vec::from_iter(all().filter(|pid| !stopped.contains(pid)))[..] {
            new.iter().for_each(|&pid| _ = kill_process(pid, Signal::STOP));
            stopped.extend(new);
            std::thread::sleep(SETTLING_TIME);
        }
        let order = loop {
            match self.line.take() {
                Ok(None) if !self.must_go() => self.listen(Duration::from_secs(1)),
                order => break order,
            }
        };
        all().rev().for_each(|pid| _ = kill_process(pid, Signal::CONT));
        pauses.push(Pause { after: (since - meter.began).as_secs_f64(), seconds: since.elapsed().as_secs_f64() });
        meter.began += since.elapsed();
        order
    }

    fn cause_to_end(&mut self, job: &Job, meter: &mut Meter, pauses: &mut Vec<Pause>) -> Option<Ending> {
        if Instant::now() >= meter.next_sample
            && let Some(demand) = meter.sample()
        {
            self.orphaned |= self.line.send(&Report::Using(demand)).is_err();
        }
        let order = match self.line.take() {
            Ok(Some(Order::Suspend)) => self.suspend(meter, pauses),
            order => order,
        };
        if matches!(order, Ok(Some(Order::Cancel))) || self.must_go() {
            Some(Ending::Cancelled)
        } else if matches!(order, Ok(Some(Order::Evict))) {
            Some(Ending::Evicted)
        } else if time_limit(job, meter).is_some_and(|limit| Instant::now() >= limit) {
            Some(Ending::TimeLimit)
        } else {
            (meter.peak? > job.memory_limit?).then_some(Ending::MemoryLimit)
        }
    }
}
