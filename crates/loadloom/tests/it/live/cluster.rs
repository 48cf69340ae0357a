//! The real cluster of `.ci/slurm-cluster.sh`: n1, n2 and n3, with 2, 3 and 4 cores, and 2,000, 4,000 and 8,000 MiB.

use std::io::Write;
use std::path::PathBuf;
use std::process::Command;
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::{Controller, until};
use crate::support::{Output, Sandbox, finish, project, skip};

/// The test cluster, for one test at a time. It is left idle, without the partition `side` and the reservation `ours`.
pub(crate) struct Cluster {
    pub(super) folder: PathBuf,
    _turn: MutexGuard<'static, ()>,
}

impl Cluster {
    pub(crate) fn take() -> Option<Self> {
        static TURN: Mutex<()> = Mutex::new(());
        let Some(folder) = std::env::var_os("LOADLOOM_TEST_SLURM") else {
            skip("the Slurm of .ci/slurm-cluster.sh");
            return None;
        };
        Some(Self { folder: folder.into(), _turn: TURN.lock().unwrap_or_else(PoisonError::into_inner) })
    }

    pub(crate) fn aimed(&self, mut command: Command) -> Command {
        command.env("SLURM_CONF", self.folder.join("slurm.conf"));
        command
    }

    fn shell(&self, line: &str) -> Output {
        finish(self.aimed(Command::new("sh")).args(["-c", line]), b"")
    }

    #[track_caller]
    pub(super) fn ask(&self, line: &str) -> String {
        self.shell(line).ok().stdout.trim().to_owned()
    }

    pub(super) fn script(&self, action: &str) {
        finish(Command::new(project(".ci/slurm-cluster.sh")).arg(action).arg(&self.folder), b"").ok();
    }

    pub(super) fn command(&self, folder: &Sandbox, options: &str) -> Command {
        self.aimed(folder.command(&format!("run tasks --on slurm --json {options}")))
    }

    pub(super) fn start<'a>(&self, folder: &'a Sandbox, options: &str) -> Controller<'a> {
        Controller::start(folder, self.command(folder, options))
    }

    /// How many submissions and how many queries the controller has had since `sdiag --reset`.
    pub(super) fn calls(&self) -> (u32, u32) {
        let listing = self.ask("sdiag");
        let count = |is_meant: &dyn Fn(&str) -> bool| {
            let rows = listing.lines().filter_map(|line| Some((line.split_whitespace().next()?, line)));
            let counts = rows.filter(|(name, _)| is_meant(name)).filter_map(|(_, line)| line.split_once("count:"));
            counts.map(|(_, rest)| rest.split_whitespace().next().unwrap().parse::<u32>().unwrap()).sum()
        };
        let is_query = |name: &str| name.starts_with("REQUEST_") && name.contains("_INFO") && !name.contains("STATS");
        (count(&|name| name == "REQUEST_SUBMIT_BATCH_JOB"), count(&is_query))
    }

    /// Starts someone else's job, and waits until it runs.
    pub(super) fn compete(&self, options: &str) -> String {
        let job = self.ask(&format!("sbatch --parsable -D / -o /dev/null {options} --wrap 'sleep 600'"));
        until("the other job runs", || self.ask(&format!("squeue -h -j {job} -o %T")) == "RUNNING");
        job
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        let tidy = "scontrol update node=n[1-3] state=resume; squeue -h -o %F | xargs -r scancel; \
                    for _ in $(seq 300); do [ -z \"$(squeue -h)\" ] && break; sleep 0.1; done; \
                    scontrol delete partition=side; scontrol delete reservation=ours; [ -z \"$(squeue -h)\" ]";
        if self.shell(tidy).code != Some(0) {
            let _ = writeln!(std::io::stderr(), "the test cluster still has jobs");
        }
    }
}

/// Gives the test cluster other settings, until it is dropped.
pub(super) struct Reconfigured<'a>(&'a Cluster, String);

impl<'a> Reconfigured<'a> {
    pub(super) fn new(slurm: &'a Cluster, edit: impl FnOnce(String) -> String) -> Self {
        let this = Self(slurm, slurm.ask("cat \"$SLURM_CONF\"") + "\n");
        this.restart(&(edit(this.1.clone()) + "\n"));
        this
    }

    fn restart(&self, conf: &str) {
        // The script waits for all nodes to be up.
        self.0.shell("scontrol update node=n[1-3] state=resume");
        self.0.script("outage");
        std::fs::write(self.0.folder.join("slurm.conf"), conf).unwrap();
        self.0.script("up");
    }
}

impl Drop for Reconfigured<'_> {
    fn drop(&mut self) {
        self.restart(&self.1);
    }
}
