//! Inputs as they come from the field, each with its right answer. The files are in `tests/field`.

use serde_json::Value;

use crate::convert::assert_converts;
use crate::support::{Sandbox, assert_close, finish, project, skip};

fn case(name: &str) -> Sandbox {
    Sandbox::of(&format!("field/{name}"))
}

#[track_caller]
fn assert_figures(name: &str, command: &str, figures: &[(&str, f64)]) {
    let got = case(name).run(&format!("{command} --json")).json();
    for &(key, expected) in figures {
        let close = got[key].as_f64().is_some_and(|got| (got - expected).abs() < 1e-6);
        assert!(close, "{name}: {key} is {}, not {expected}", got[key]);
    }
}

#[test]
fn files_are_read_with_the_right_figures() {
    for (name, file, figures) in [
        // 60 s on 8 cores, and 30 s on 4.
        ("table-cpus-heading", "tasks.csv", &[("core_seconds", 600.0)][..]),
        ("table-depends-on", "tasks.csv", &[("edges", 1.0)]),
        ("table-total-row", "tasks.csv", &[("tasks", 2.0), ("total_work", 90.0), ("skipped", 1.0)]),
        ("table-start-end", "tasks.csv", &[("tasks", 2.0), ("total_work", 90.0)]),
        ("table-unknown-work", "empty.csv", &[("tasks", 1.0), ("skipped", 1.0)]),
        ("table-unknown-work", "minus.csv", &[("tasks", 1.0), ("skipped", 1.0)]),
        ("sacct-requeue-without-start", "jobs.psv", &[("tasks", 3.0), ("total_work", 2100.0)]),
        ("slurm-include", "slurm.conf", &[("machines", 4.0), ("cores", 32.0)]),
        ("slurm-corespec-cores-only", "slurm.conf", &[("cores", 30.0)]),
        ("nextflow-repeated-rows", "trace.txt", &[("tasks", 2.0), ("total_work", 900.0)]),
        ("nextflow-script", "trace.txt", &[("tasks", 1.0), ("total_work", 600.0), ("core_seconds", 2400.0)]),
        ("nextflow-decimal-comma", "trace.txt", &[("tasks", 2.0), ("total_work", 30.5)]),
        ("kubernetes-evicted", "pods.json", &[("tasks", 1.0), ("skipped", 1.0)]),
        ("etc-header", "matrix.txt", &[("tasks", 2.0)]),
        ("sacct-fixed-width", "jobs.txt", &[("tasks", 2.0), ("total_work", 900.0)]),
        ("sacct-json", "jobs.json", &[("tasks", 1.0), ("total_work", 600.0), ("core_seconds", 2400.0)]),
        ("batsim-json", "workload.json", &[("tasks", 2.0), ("total_work", 120.0), ("core_seconds", 360.0)]),
        ("other-logs", "pbs.log", &[("tasks", 1.0), ("total_work", 600.0), ("max_cores", 4.0)]),
        ("other-logs", "vms.csv", &[("tasks", 2.0), ("total_work", 1800.0)]),
    ] {
        assert_figures(name, &format!("inspect {file}"), figures);
    }
}

#[test]
fn real_files_give_their_figures_and_convert() {
    let folder = project("../shared/field/files");
    if !folder.is_dir() {
        return skip("../shared/field");
    }
    for (name, figures) in [
        ("mila-sacct.json", &[("tasks", 2.0), ("total_work", 106_922.0)][..]),
        ("mila-sinfo.json", &[("machines", 2.0), ("cores", 4.0)]),
        ("xdmod-lsf.log", &[("tasks", 1.0), ("total_work", 40_368.0)]),
        ("xdmod-sge.log", &[("tasks", 1.0), ("total_work", 60.0)]),
        ("batsim-seed1.json", &[("tasks", 250.0)]),
        ("google-2011-task-events.csv", &[("tasks", 10.0)]),
        ("azure-vmtable.csv.gz", &[("tasks", 10.0), ("total_work", 17_109_900.0)]),
        ("gwf-trace.gwf", &[("tasks", 70.0), ("total_work", 693.0)]),
        #[cfg(feature = "parquet")]
        ("opendc-surf_month.parquet", &[("tasks", 68_648.0), ("total_work", 310_586_735.0)]),
        ("factorio.joblog", &[("tasks", 40.0), ("total_work", 3963.165)]),
        ("slurmsim-jobs500.csv", &[("tasks", 437.0), ("total_work", 193_759.0)]),
    ] {
        let got = finish(Sandbox::new().command("inspect --json").arg(folder.join(name)), b"").json();
        let (got, expected): (Vec<_>, Vec<_>) =
            figures.iter().map(|&(key, value)| (got[key].as_f64().unwrap(), value)).unzip();
        assert_close(&got, &expected);
        // All of Mila's nodes are down, and its jobs ask for features.
        if !name.starts_with("mila") {
            assert_eq!(assert_converts(&folder.join(name), &["-p fcfs"]), [""; 0], "{name}");
        }
    }
}

#[test]
fn start_and_end_give_the_logged_waits() {
    let waits = &case("table-start-end").run("inspect tasks.csv --json").json()["logged_wait"];
    // 5 and 55 s.
    assert_eq!((&waits["mean"], &waits["max"]), (&Value::from(30.0), &Value::from(55.0)));
}

#[test]
fn milliseconds_are_refused_with_a_cure_that_works() {
    let folder = case("table-milliseconds");
    folder.run("inspect tasks.csv").refused(&["tasks.csv:2:", "milliseconds", "`submit (ms)`"]);
    let cured = finish(folder.command("simulate tasks.csv --json --columns").arg("submit=submit (ms)"), b"");
    // The second task of 60 s comes 30 s after the first.
    assert_eq!(cured.json()["makespan"], 90.0);
}

#[test]
fn pods_queue_for_a_mig_slice() {
    // Three pods of 100 s each, and one slice.
    assert_figures("kubernetes-mig", "simulate list.json --check", &[("makespan", 300.0)]);
}

#[test]
fn a_deadline_since_1970_is_a_point_in_time() {
    assert_figures("table-absolute-deadline", "simulate tasks.csv", &[("deadline_miss_rate", 1.0)]);
}

#[test]
fn durations_beside_a_dated_workload_count_from_its_first_submit() {
    // The task starts over at 20 min and takes an hour. The machine draws 1 kW for 10 min and that hour, at 0.1.
    assert_figures(
        "clocks",
        "simulate tasks.csv -c cluster.csv --events events.csv --electricity-price prices.csv",
        &[("makespan", 4800.0), ("retries", 1.0), ("energy_cost", 0.1 * 70.0 / 60.0)],
    );
}

#[test]
fn a_vm_takes_from_its_host_what_it_uses_at_its_own_speed() {
    // Two VMs of 500 fill a core of 1,000, at 200 W for 10,000 / 500 seconds.
    let figures = [("makespan", 20.0), ("energy_joules", 4000.0)];
    assert_figures("host-speed", "simulate tasks.csv -c shared.csv --check", &figures);
    // One alone takes half of the core: 150 W.
    let alone = case("host-speed").with("one", "work\n10000").run("simulate one -c shared.csv --check --json").json();
    assert_close(&[alone["energy_joules"].as_f64().unwrap()], &[3000.0]);
    case("host-speed").run("simulate tasks.csv -c too-fast.csv").refused(&["too-fast.csv:3:", "5000"]);
}

#[test]
fn a_job_without_a_time_limit_is_expected_to_take_its_partitions() {
    // Job 3 would still run at 3,600 s, when job 2 needs its core, and so waits until that ends.
    assert_figures("sacct-no-time-limit", "simulate jobs.psv -c slurm.conf -p easy", &[("max_wait", 7198.0)]);
    assert_figures("sacct-no-time-limit", "simulate jobs.psv -p easy", &[("max_wait", 7198.0)]);
    // Within a limit of half an hour it is backfilled, and only job 2 waits.
    let folder = case("sacct-no-time-limit").with("short", "NodeName=n1 CPUs=4\nPartitionName=p Nodes=n1 MaxTime=30");
    assert_eq!(folder.run("simulate jobs.psv -c short -p easy --json").json()["max_wait"], 3599.0);
}

#[test]
fn memory_that_is_marked_as_per_cpu_is_multiplied() {
    let table = case("sacct-mem-per-cpu-flag").run("convert jobs.psv").ok().stdout;
    assert!(table.contains(",24000,"), "{table}");
}

#[test]
fn the_last_value_of_a_repeated_key_counts() {
    let policy = &case("slurm-repeated-key").run("inspect slurm.conf --json").json()["policy"];
    assert_eq!(policy, "multifactor:age=5000,fairshare=0,size=0");
}

#[test]
fn a_trace_without_requests_asks_for_what_was_used() {
    // Each of four tasks of 10 min fills the box.
    assert_figures("nextflow-default-columns", "simulate trace.txt -c box.csv -p fcfs", &[("makespan", 2400.0)]);
}

#[test]
fn use_a_little_over_whole_cores_asks_for_those_and_a_script_may_begin_with_a_quote() {
    let trace = "task_id\trealtime\t%cpu\tscript\n1\t10m\t803.0%\t\"$JAVA\" -jar x\n2\t10m\t150.0%\ttrue";
    assert_eq!(Sandbox::new().with("t", trace).run("inspect t --json").json()["core_seconds"], 600.0 * 9.5);
}

#[test]
fn a_cached_task_is_not_submitted_at_the_time_of_an_earlier_run() {
    let makespan = case("nextflow-cached-submit").run("simulate trace.txt --json").json()["makespan"].as_f64();
    assert!(makespan.is_some_and(|makespan| makespan <= 900.0), "{makespan:?}");
}

#[test]
fn size_holds_all_services_at_once() {
    // Ten pods of 2 cores need three machines of 8, however long they may wait.
    for goal in ["max wait under 1min", "max wait under 1000d"] {
        let folder = case("kubernetes-services");
        let sizing = finish(folder.command("size pods.json -c types.csv --json -g").arg(goal), b"").json();
        assert_eq!(sizing["best"]["machines"]["std"], 3, "{goal}");
    }
}

#[test]
fn size_counts_a_daemon_on_every_machine() {
    // One of the ten pods is now on every node, which leaves room for three of the other nine on each.
    let folder = case("kubernetes-services");
    let owner = r#""ownerReferences": [{"kind": "DaemonSet", "name": "agent"}], "name": "web-0""#;
    let pods = folder.read("pods.json").replace(r#""name": "web-0""#, owner);
    let folder = folder.with("pods.json", pods);
    for (cores, machines) in [(8, 3), (6, 5)] {
        std::fs::write(folder.path("types.csv"), format!("name,count,cores,price_per_hour\nstd,10,{cores},1")).unwrap();
        let sizing = folder.run("size pods.json -c types.csv --json -g max_wait<1min").json();
        assert_eq!(sizing["best"]["machines"]["std"], machines);
    }
}
