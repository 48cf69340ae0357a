//! Running commands on the real cluster of `.ci/slurm-cluster.sh`: n1, n2 and n3, with 2, 3 and 4 cores.

use std::io::Write;
use std::path::PathBuf;
use std::process::Command;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use super::crashes::survives_fifty_kills;
use super::learning::holding;
use super::local::{HOSTILE, assert_contained};
use super::{
    Controller, DIAMOND, GATE, POLICIES, attempts, failed, figure, is_free, latest, lines, touch, until, with_tasks,
};
use crate::support::{Output, Sandbox, finish, project, skip};

/// The test cluster, for one test at a time. It is left idle.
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

    pub(super) fn start<'a>(&self, folder: &'a Sandbox, options: &str) -> Controller<'a> {
        Controller::start(folder, self.aimed(folder.command(&format!("run tasks --on slurm --json {options}"))))
    }

    /// Starts someone else's job, and waits until it runs.
    fn compete(&self, options: &str) -> String {
        let job = self.ask(&format!("sbatch --parsable -D / -o /dev/null {options} --wrap 'sleep 600'"));
        until("the other job runs", || self.ask(&format!("squeue -h -j {job} -o %T")) == "RUNNING");
        job
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        let tidy = "scontrol update node=n[1-3] state=resume; scancel --partition=main; \
                    for _ in $(seq 300); do [ -z \"$(squeue -h)\" ] && exit; sleep 0.1; done; exit 1";
        if self.shell(tidy).code != Some(0) {
            let _ = writeln!(std::io::stderr(), "the test cluster still has jobs");
        }
    }
}

#[test]
fn each_job_runs_on_the_node_that_the_policy_chose_while_others_compete() {
    let Some(slurm) = Cluster::take() else { return };
    slurm.compete("-w n1 -c 2");
    slurm.compete("-w n3 -c 3");
    for policy in POLICIES {
        let folder = with_tasks(DIAMOND);
        let output = slurm.start(&folder, &format!("-p {policy} --partition main --max-pending 3s")).end();
        assert!(output.stderr.contains("time sharing is unavailable"), "{output:?}");
        assert_eq!((&output.json()["tasks"]["finished"], folder.read("e").trim()), (&5.into(), "9"), "{policy}");
        for (task, attempt) in latest(&folder) {
            let chosen = folder.read(&format!(".loadloom/output/1/{task}.out"));
            let account = format!("sacct -nPX -o NodeList,ReqMem -j {}", attempt["slurm_job"].as_str().unwrap());
            until("the accounting has the request", || slurm.ask(&account).contains("|50M"));
            assert_eq!(slurm.ask(&account).split('|').next(), Some(chosen.trim()), "{policy}");
            assert!(attempt["machines"][0] == chosen.trim() && chosen.trim() != "n1", "{policy}: {attempt}");
        }
    }
}

#[test]
fn use_comes_from_the_accounting_and_every_kind_of_end_is_told_apart() {
    let Some(slurm) = Cluster::take() else { return };
    let folder = with_tasks(format!(
        "id,cores,nodes,memory,time_limit,command\nbig,0.5,,300,,{}\nbad,,,,,exit 3\nendless,,,,1,{GATE}\n\
         victim,,,,,scancel $SLURM_JOB_ID; {GATE}\nwide,2,2,,,echo $SLURM_JOB_NUM_NODES >nodes",
        holding(200, "sleep 4")
    ));
    let output = slurm.start(&folder, "").end();
    assert!(failed(&output)["tasks"]["finished"] == 2 && output.stderr.contains("rounded up for 1 task"), "{output:?}");
    let last = latest(&folder);
    assert!((180.0..=220.0).contains(&figure(&last["big"]["used_memory"])), "{}", last["big"]);
    let reasons = ["bad", "endless", "victim"].map(|task| last[task]["reason"].as_str().unwrap());
    assert_eq!(
        reasons,
        ["its command exited with 3", "it ran past its time limit", "its job was cancelled by someone else"]
    );
    assert_eq!(folder.read("nodes"), "2\n");

    let folder = with_tasks(HOSTILE);
    finish(&mut slurm.aimed(folder.command("run tasks --on slurm")), b"").ok();
    assert_contained(&folder);
    slurm.start(&folder, "--partition mian").end().refused(&["no partition `mian`", "did you mean `main`"]);
    let folder = with_tasks("id,partition,command\na,gpu main,touch ran\nb,gpu,touch ran");
    slurm.start(&folder, "").end().refused(&[":3:", "partition is `gpu`, and this run is in `main`", "--partition"]);
    assert!(!folder.path("ran").exists());
}

#[test]
fn a_task_spans_nodes_in_unequal_parts() {
    let Some(slurm) = Cluster::take() else { return };
    // The nodes have 2, 3 and 4 cores.
    let rows = [5, 9].map(|cores| format!("{cores},any,90,echo $SLURM_NTASKS >>got\n")).concat();
    let folder = with_tasks(format!("cores,nodes,memory,command\n{rows}"));
    slurm.start(&folder, "-p fcfs").end().ok();
    assert_eq!(folder.read("got"), "5\n9\n");
}

#[test]
fn a_drained_node_is_avoided_and_a_job_left_pending_is_placed_anew() {
    let Some(slurm) = Cluster::take() else { return };
    slurm.ask("scontrol update node=n1 state=drain reason=test");
    let folder = with_tasks("id,command\na,echo $SLURMD_NODENAME >>ran");
    // Jobs wait for a reservation that is an hour away, as if others were always ahead of them.
    let mut command = slurm.aimed(folder.command("run tasks --on slurm -p round-robin --max-pending 1s"));
    command.env("SBATCH_RESERVATION", "later");
    slurm.ask("scontrol create reservation reservation=later start=now+1hour duration=5 users=$(id -un) nodes=n2,n3");
    let controller = Controller::start(&folder, command);
    until("a job is pending on n2", || slurm.ask("squeue -h -t PD -o %n") == "n2");
    until("one is pending on n3 instead", || slurm.ask("squeue -h -t PD -o %n") == "n3");
    controller.interrupt();
    controller.end();
    assert_eq!(slurm.ask("squeue -h; scontrol delete reservation=later"), "");
    slurm.start(&folder, "-p round-robin").end().ok();
    assert_eq!(lines(&folder, "ran"), ["n2"]);
}

#[test]
fn a_run_outlasts_an_outage_of_slurm() {
    let Some(slurm) = Cluster::take() else { return };
    let folder = with_tasks(format!("id,after,command\na,,echo a >>ran; {GATE}\nb,a,echo b >>ran"));
    let controller = slurm.start(&folder, "");
    until("the first task has started", || folder.path("ran").exists());
    slurm.script("outage");
    until("the outage is noticed", || folder.read("stderr").contains("waiting for Slurm"));
    slurm.script("up");
    touch(&folder, "go");
    controller.end().ok();
    assert_eq!(lines(&folder, "ran"), ["a", "b"]);
}

#[test]
fn jobs_go_on_without_a_controller_and_count_even_when_slurm_has_forgotten_them() {
    let Some(slurm) = Cluster::take() else { return };
    let folder = with_tasks(format!("id,after,command\na,,echo a >>ran; {GATE}\nb,a,echo b >>ran"));
    let controller = slurm.start(&folder, "");
    until("the first task has started", || folder.path("ran").exists());
    drop(controller);
    folder.run("run tasks").refused(&["still", "--on slurm"]);
    // Under another name the job is lost to Loadloom, as when Slurm has purged it.
    slurm.ask("scontrol update job=$(squeue -h -o %i) name=forgotten");
    touch(&folder, "go");
    until("the job has ended", || slurm.ask("squeue -h").is_empty());
    slurm.start(&folder, "").end().ok();
    assert_eq!((lines(&folder, "ran"), attempts(&folder).len()), (vec!["a".to_owned(), "b".to_owned()], 2));
}

#[test]
fn ctrl_c_leaves_no_job_of_ours_and_all_of_the_others() {
    let Some(slurm) = Cluster::take() else { return };
    let other = slurm.compete("-w n1");
    let folder = with_tasks(format!("echo x >>ran; flock -s held.lock sh -c '{GATE}'\n").repeat(12));
    let controller = slurm.start(&folder, "");
    until("a task has started", || folder.path("ran").exists());
    controller.interrupt();
    assert_eq!(controller.end().code, None);
    assert!(slurm.ask("squeue -h -o %i") == other && is_free(&folder, "held.lock"));
}

#[test]
fn fifty_kills_lose_no_task_and_never_run_one_twice() {
    let Some(slurm) = Cluster::take() else { return };
    survives_fifty_kills(48, Duration::from_millis(700), |folder| {
        slurm.aimed(folder.command("run tasks --on slurm --json"))
    });
}

#[test]
fn a_sweep_gives_the_same_bytes_as_here() {
    let Some(slurm) = Cluster::take() else { return };
    let folder = Sandbox::new().with("it's.toml", std::fs::read(project("examples/studies/load.toml")).unwrap());
    let here = folder.run("sweep it's.toml --out here --report here.html").ok();
    let sweep = folder.command("sweep it's.toml --out there --report there.html --on slurm --parts 3");
    let there = finish(&mut slurm.aimed(sweep), b"").ok();
    assert!(there.stderr.contains("of 3 tasks") && !there.stderr.contains("done here"), "{there:?}");
    assert_eq!(here.stdout, there.stdout);
    for file in ["/runs.csv", "/summary.csv", "/summary.json", ".html"] {
        assert!(folder.read(&format!("here{file}")) == folder.read(&format!("there{file}")), "{file}");
    }
}

#[test]
fn work_in_the_background_ends_in_time_or_fails_its_task() {
    let Some(cluster) = Cluster::take() else { return };
    let folder = with_tasks(format!("id,command\nshort,sleep 0.2 && touch done &\nlong,({GATE}) &"));
    failed(&cluster.start(&folder, "").end());
    touch(&folder, "go");
    let attempts = latest(&folder);
    assert!(attempts["short"]["state"] == "finished" && folder.path("done").exists());
    assert!(attempts["long"]["reason"].as_str().unwrap().contains("in the background"), "{attempts:?}");
}
