//! Reading the folder that `collect` writes.

use loadloom::{Simulation, Workload};
use serde_json::json;

use crate::support::{Sandbox, checked, starts};

/// When the period of [`folder`] begins.
pub(crate) const SINCE: i64 = 1_800_000_000;

/// Two nodes of two cores, and a scheduler that acts within a second.
pub(crate) const CONF: &str =
    "ClusterName=c\nAccountingStorageEnforce=limits\nSchedulerParameters=batch_sched_delay=0,bf_interval=1
NodeName=n[1-2] CPUs=2\nPartitionName=main Nodes=ALL\n";

pub(super) const ASSOCIATIONS: &str = "Account,User,ParentName,Share\nroot,,,1\nlab,,root,1\nlab,ann,,1\nlab,bob,,1\n";

/// Each job is `submit wait seconds cores`, and then any of its other columns as `Name=value`.
pub(super) fn folder(conf: &str, jobs: &[&str]) -> Sandbox {
    let others = [
        ("TimelimitRaw", "1"),
        ("NNodes", "1"),
        ("User", "ann"),
        ("Account", "lab"),
        ("QOS", "normal"),
        ("Partition", "main"),
        ("Reservation", ""),
        ("NodeList", ""),
        ("Constraints", ""),
        ("ReqTRES", ""),
    ];
    let mut table = format!("JobID,Submit,Start,ElapsedRaw,NCPUS,{}\n", others.map(|(name, _)| name).join(","));
    for (job, id) in jobs.iter().zip(1..) {
        let words = Vec::from_iter(job.split(' '));
        let [submit, wait, seconds, cores] = [0, 1, 2, 3].map(|at| words[at].parse::<i64>().unwrap());
        let cells = others.map(|(name, usual)| {
            words.iter().find_map(|word| word.strip_prefix(name)?.strip_prefix('=')).unwrap_or(usual)
        });
        table += &format!("{id},{},{},{seconds},{cores},{}\n", SINCE + submit, SINCE + submit + wait, cells.join(","));
    }
    let about = format!("Schema=1\nSince={SINCE}\nUntil={}\n", SINCE + 86_400);
    Sandbox::new().with("collected.txt", about).with("cluster.txt", conf).with("jobs.csv", table)
}

/// Eight bursts, in each of which both users submit long jobs and then short ones.
pub(crate) fn bursts(conf: &str) -> Sandbox {
    let job = |at: i64| {
        let (seconds, minutes) = if at % 20 < 6 { (60 + at % 7, 30) } else { (5 + at % 3, 1) };
        format!("{} 0 {seconds} 2 TimelimitRaw={minutes} User={}", 900 * (at / 20), ["ann", "bob"][at as usize % 2])
    };
    folder(conf, &Vec::from_iter(Vec::from_iter((0..160).map(job)).iter().map(String::as_str)))
}

pub(super) fn replay(folder: &Sandbox) -> Simulation {
    Simulation::new(&Workload::read(folder.path("")).unwrap())
}

/// The start of each job under a policy, in seconds from the first submit.
#[track_caller]
pub(super) fn started(folder: &Sandbox, policy: &str) -> Vec<f64> {
    let run = checked(&replay(folder), policy);
    let first = run.schedule().map(|row| row.submit).fold(f64::INFINITY, f64::min);
    starts(&run).iter().map(|start| start - first).collect()
}

#[test]
fn jobs_from_before_the_period_keep_their_nodes_and_their_places_and_are_not_measured() {
    let jobs = [
        "-100 0 130 2 NodeList=n2 TimelimitRaw=5",
        "-50 80 20 4 NNodes=2 NodeList=n[1-2]",
        "9 41 10 2 TimelimitRaw=9",
        "-90 0 5 1",
    ];
    let folder = folder(CONF, &jobs);
    // The clock begins a second before the period.
    assert_eq!(started(&folder, "fcfs"), [0.0, 31.0, 51.0]);
    assert_eq!(crate::support::machines(&checked(&replay(&folder), "fcfs"))[0], "n2");
    let got = folder.run("simulate . -p slurm --json").json();
    assert_eq!((&got["mean_wait"], &got["tasks"]["skipped"]), (&json!(42.0), &json!(1)));
    assert_eq!(got["fidelity"]["all"], json!({"name": "all", "tasks": 1, "logged": 41.0, "replayed": 42.0}));
}

#[test]
fn slurm_is_the_baseline_and_what_it_does_not_follow_is_named() {
    let conf = CONF.replace("bf_interval=1", "bf_interval=1,pack_serial_at_end") + "TopologyPlugin=topology/tree\n";
    let folder = folder(&conf, &["0 1 10 2", "0 1 10 2", "0 10 10 2"]);
    let folder = folder.with("qos.csv", "Name,GrpTRESMins,GraceTime\nnormal,cpu=100,\nunused,,00:01:00\n");
    let got = folder.run("compare . --json --report r.html").json();
    assert_eq!(got["baseline"]["policy"], "slurm");
    assert_eq!(got["fidelity"]["not_followed"], json!(["TopologyPlugin", "pack_serial_at_end", "GrpTRESMins"]));
    for text in [folder.run("compare .").ok().stdout, folder.read("r.html")] {
        assert!(text.contains("does not follow TopologyPlugin, pack_serial_at_end and GrpTRESMins"), "{text}");
    }
}

#[test]
fn an_edited_slurm_conf_keeps_the_folders_limits() {
    let folder = folder(CONF, &["0 0 10 1", "0 10 10 1"]).with("qos.csv", "Name,MaxJobsPU\nnormal,1\n");
    let folder = folder.with("more", CONF.replace("n[1-2]", "n[1-9]")).with("lax", CONF.replace("=limits", "=none"));
    let wait = |conf| folder.run(&format!("simulate . -c {conf} -p easy --json")).json()["max_wait"].clone();
    assert_eq!([wait("more"), wait("lax")], [10.0, 0.0]);
}

#[test]
fn the_order_of_the_rows_does_not_matter() {
    let folder = folder(CONF, &Vec::from_iter((0..11).map(|at| if at == 9 { "0 0 50 2" } else { "0 0 5 2" })));
    let (before, text) = (started(&folder, "fcfs"), folder.read("jobs.csv"));
    let mut rows = Vec::from_iter(text.lines());
    rows[1..].sort_unstable();
    assert_eq!(started(&folder.with("jobs.csv", rows.join("\n")), "fcfs"), before);
}

#[test]
fn an_edit_that_cannot_act_gets_a_warning_and_a_changed_cluster_has_no_fidelity() {
    let folder = folder(CONF, &["0 0 10 1"]).with("qos.csv", "Name;MaxWall;UsageFactor\nnormal;00:00:30;1,5\n");
    let folder = folder.with("outages.csv", format!("NodeName,Start\nn22,{SINCE}\n")).with("conf", CONF);
    let said = folder.run("simulate .").ok().stderr;
    assert!(said.contains("QOSMaxWallDurationPerJobLimit") && said.contains("`n22`"), "{said}");
    assert!(folder.run("simulate . -p slurm -c conf --json").json()["fidelity"].is_null());
}

#[test]
fn a_sweep_takes_a_folder_and_sees_a_change_to_any_of_its_files() {
    let folder = folder(CONF, &["0 0 10 1", "0 10 10 1"]);
    let folder = folder.with("study.toml", "policies = ['slurm']\nmetrics = ['max_wait']\n[[workload]]\nfile = '.'");
    let said = |folder: &Sandbox| folder.run("sweep study.toml").ok().stdout.contains("11.0");
    assert!(!said(&folder));
    assert!(said(&folder.with("qos.csv", "Name,MaxJobsPU\nnormal,1\n")));
}

#[test]
fn a_fault_in_a_folder_is_refused_with_its_file_and_line() {
    let faults = [
        ("qos.csv", "Name,MaxJobsPU\nnormal,many\n", "qos.csv:2", "MaxJobsPU"),
        ("associations.csv", "Account,ParentName\na,b\nb,a\n", "associations.csv", "go in a circle"),
        ("outages.csv", "NodeName,Start,End\nn1,1800000009,1800000001\n", "outages.csv:2", "before `Start`"),
        ("reservations.csv", "Name,Start,NodeName\nr,1800000009,n[1-\n", "reservations.csv:2", "NodeName"),
        ("collected.txt", "Schema=2\n", "collected.txt:1", "a later Loadloom"),
    ];
    for (file, text, place, cause) in faults {
        folder(CONF, &["0 0 10 1"]).with(file, text).run("simulate .").refused(&[place, cause]);
    }
}

#[test]
fn a_setting_with_pairs_in_its_value_is_read_from_scontrol_show_config() {
    let conf = "ClusterName = c\nSchedulerParameters = bf_min_age_reserve=2592000\nNodeName=n1 CPUs=2\n";
    let got = Sandbox::new().with("conf", conf).run("inspect conf --json").json();
    assert_eq!(got["policy"], "multifactor:age=0,fairshare=0,size=0,backfill=greedy");
}
