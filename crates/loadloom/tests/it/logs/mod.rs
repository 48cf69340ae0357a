//! Public cluster logs against independently computed figures. The modules are about each kind of log, and advice from logs.

mod advice;
mod batch_systems;
mod calibration;
mod cluster_rules;
pub(crate) mod folder;
mod forecast;
mod foreign;
mod groups;
mod local_time;
mod multifactor;
mod research;
mod slurm_conf;
pub(crate) mod slurm_files;
mod slurm_forms;
mod slurm_policy;
mod tune;

use loadloom::{Simulation, Workload};

use crate::support::{Output, Sandbox, checked, finish, project, traces};

/// A small file of some format, from those that the fuzz targets start with.
fn seed(path: &str) -> String {
    std::fs::read_to_string(project("fuzz/seeds").join(path)).unwrap()
}

fn inspect(content: &str) -> Output {
    Sandbox::new().with("file", content).run("inspect file --json")
}

/// Asserts the format of `content`, and its tasks as the columns that `table` begins with.
#[track_caller]
fn assert_read(content: &str, format: &str, table: &str) {
    assert_eq!(inspect(content).json()["format"], format);
    let mut rows = table.lines().map(str::trim);
    assert_eq!(slurm_files::tasks_of(content, rows.next().unwrap()), Vec::from_iter(rows));
}

/// Asserts that `inspect` says each of these things on the side.
#[track_caller]
fn assert_notes(content: &str, notes: &[&str]) {
    let said = inspect(content).ok().stderr;
    assert!(notes.iter().all(|note| said.contains(note)) && said.lines().count() == notes.len(), "{said}");
}

#[test]
fn fcfs_and_easy_give_the_reference_waits() {
    let Some((folder, facts)) = traces() else { return };
    let logs: Vec<_> = facts.iter().filter(|(_, entry)| entry["replay"].is_object()).collect();
    assert!(!logs.is_empty());
    for (name, entry) in logs {
        let simulation = Simulation::new(&Workload::read(folder.join(name)).unwrap());
        // The reference gives a job without an estimate its run time.
        let simulation = simulation.missing_estimates(loadloom::MissingEstimates::Exact);
        for policy in ["fcfs", "easy"] {
            let run = checked(&simulation, policy);
            let m = run.metrics();
            for (key, got) in [
                ("mean_wait", m.mean_wait),
                ("max_wait", m.max_wait),
                ("mean_bounded_slowdown", m.mean_bounded_slowdown),
            ] {
                // The reference has four decimals.
                let expected = entry["replay"][policy][key].as_f64().unwrap();
                assert!((got.unwrap() - expected).abs() <= 5.1e-5, "{name} {policy} {key}: {got:?}, not {expected}");
            }
        }
    }
}

#[test]
fn every_log_loads_with_the_reference_counts() {
    let Some((folder, facts)) = traces() else { return };
    for (name, entry) in facts.iter().filter(|(name, _)| name.starts_with("swf/")) {
        let got = finish(Sandbox::new().command("inspect --json").arg(folder.join(name)), b"").json();
        let fact = |key| entry["facts"][key].as_f64().unwrap();
        let figures = ["tasks", "skipped", "core_seconds", "max_cores"].map(|key| got[key].as_f64().unwrap());
        assert_eq!(
            figures,
            [fact("usable_jobs"), fact("rows") - fact("usable_jobs"), fact("total_core_seconds"), fact("max_cores")],
            "{name}"
        );
    }
}
