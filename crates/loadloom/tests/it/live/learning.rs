//! What is measured, and what later runs make of it.

use super::{attempts, figure, latest, lines, with_tasks};

/// A command whose `dd` holds this many MiB, blocked on its pipe, while `meanwhile` runs.
pub(super) fn holding(mebibytes: u32, meanwhile: &str) -> String {
    format!("dd if=/dev/zero bs={mebibytes}M count=1 | (head -c 1; {meanwhile})")
}

#[test]
fn memory_is_that_of_the_whole_tree_and_of_nothing_else() {
    let half = |own, other| holding(100, &format!("touch {own}; until [ -e {other} ]; do sleep 0.1; done; sleep 3"));
    let folder = with_tasks(format!(
        "id,command\ngrandchild,sh -c '{}; true'; true\nbrief,dd if=/dev/zero of=/dev/null bs=200M count=1\n\
         halves,({}) & {}; wait\nsmall,true",
        holding(200, "sleep 0.5"),
        half("a", "b"),
        half("b", "a"),
    ));
    folder.run("run tasks -j 1").ok();
    let last = latest(&folder);
    for task in ["grandchild", "brief", "halves"] {
        assert!((180.0..=220.0).contains(&figure(&last[task]["used_memory"])), "{}", last[task]);
    }
    assert!(figure(&last["small"]["used_memory"]) < 20.0, "{}", last["small"]);
}

#[test]
fn cpu_time_includes_a_process_that_nobody_waits_for() {
    // The orphan spins until the kernel kills it, after a second on a core as its ticks roughly count it.
    let folder = with_tasks("id,command\norphan,((ulimit -t 1; while :; do :; done) &) | cat\nsleeper,sleep 0.5");
    folder.run("run tasks").ok();
    let last = latest(&folder);
    assert!((0.5..2.0).contains(&figure(&last["orphan"]["cpu_seconds"])), "{}", last["orphan"]);
    assert!(figure(&last["sleeper"]["cpu_seconds"]) < 0.2 && figure(&last["sleeper"]["work"]) >= 0.5);
}

#[test]
fn the_next_run_goes_by_measured_times_rather_than_stated_ones() {
    let folder = with_tasks("id,estimate,command\nlong,1,echo long >>ran; sleep 3\nshort,100,echo short >>ran");
    folder.run("run tasks -j 1 -p sjf").ok();
    folder.run("run tasks -j 1 -p sjf --again").ok();
    assert_eq!(lines(&folder, "ran"), ["long", "short", "short", "long"]);
}

#[test]
fn a_dry_run_and_an_export_replay_what_was_measured() {
    let folder = with_tasks("id,after,kind,estimate,command\na,,nap,10,sleep 0.2; echo a >>ran\nb,a,nap,20,sleep 0.1");
    assert_eq!(folder.run("run tasks --dry-run --json").json()["makespan"], 30.0);
    assert!(!folder.path("ran").exists() && !folder.path(".loadloom").exists());

    let real = figure(&folder.run("run tasks --json").json()["makespan"]);
    let work: f64 = attempts(&folder).iter().map(|attempt| figure(&attempt["work"])).sum();
    assert!(0.3 <= work && work <= real);
    let predicted = figure(&folder.run("run tasks --dry-run --json").json()["makespan"]);
    assert!(work <= predicted && predicted <= 2.0 * real && lines(&folder, "ran").len() == 1);
    folder.run("history --export measured.csv").ok();
    assert!((figure(&folder.run("simulate measured.csv --json").json()["makespan"]) - work).abs() < 1e-9);

    let nap = &folder.run("history --json").json()["groups"][0];
    assert!(nap["name"] == "nap" && nap["finished"] == 2 && nap["estimate"] == 15.0, "{nap}");
    assert!(folder.run("history --by task").ok().stdout.contains("2 attempts in 1 run"));
}

#[test]
fn right_sizing_learns_from_an_earlier_run_and_retries_a_task_that_outgrows_it() {
    let small: String = (0..30).map(|task| format!("t{task},k,2000,{}\n", holding(20, "true"))).collect();
    let machine = "name,cores,memory\nm,2,4000";
    let folder = with_tasks(format!("id,kind,memory,command\n{small}")).with("m.csv", machine);
    folder.run("run tasks -c m.csv").ok();
    let folder = folder.with("more", format!("id,kind,memory,command\nbig,k,2000,{}", holding(600, "sleep 3")));
    let result = folder.run("run more -c m.csv --right-size --json").json();
    let tries = &attempts(&folder)[30..];
    let (first, last) = (&tries[0], &tries[tries.len() - 1]);
    assert!(figure(&first["granted_memory"]) < 500.0 && first["state"] == "outgrown", "{first}");
    assert!((600.0..=2000.0).contains(&figure(&last["granted_memory"])) && last["state"] == "finished", "{last}");
    assert_eq!(result["retries"], tries.len() - 1);
}

#[test]
fn kmeans_starts_from_the_use_that_an_earlier_run_measured() {
    let folder = with_tasks("sleep 1\n".repeat(4));
    folder.run("run tasks -j 4").ok();
    // Four requests of a core pass the cap of 0.8 × 4 cores. Four tasks that are known to sleep do not.
    let wait = |policy| figure(&folder.run(&format!("run tasks -j 4 --dry-run --json -p {policy}")).json()["max_wait"]);
    assert!(wait("kmeans:learn=false") > 0.0 && wait("kmeans") == 0.0);
}
