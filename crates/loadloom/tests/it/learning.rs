//! Learning from finished tasks: `kmeans`, right-sizing, and the Nextflow traces that show real use.

use loadloom::{Cluster, Simulation, Workload};

use crate::support::{Sandbox, assert_close, checked, finish, finishes, machines, run, simulation, starts, traces};

const TYPES: &str = "name,count,cores,memory\nlarge,2,10,1000\nsmall,2,2,200";

#[test]
fn kmeans_maps_each_class_to_the_nearest_type_and_spills_when_that_is_full() {
    let tasks = "work,cores,memory\n9,7,700\n9,1.5,150\n9,1.5,150\n9,1.5,150";
    assert_eq!(machines(&run(tasks, TYPES, "kmeans:k=2")), ["large-1", "small-1", "small-2", "large-2"]);
}

#[test]
fn within_a_type_kmeans_takes_the_most_efficient_and_then_the_fullest() {
    let cluster = "name,cores,peak_watts\nhungry,10,300\nlean-a,10,100\nlean-b,10,100";
    assert_eq!(machines(&run("work,cores\n9,5\n9,6\n9,2", cluster, "kmeans")), ["lean-a", "lean-b", "lean-b"]);
    // By cores alone the first would be fuller, with 50% against 40%. With memory it is 55% against 110%.
    let (tasks, cluster) = ("work,cores,memory\n9,5,5\n9,4,70\n9,1,1", "name,count,cores,memory\nm,2,10,100");
    assert_eq!(machines(&run(tasks, cluster, "kmeans:k=1")), ["m-1", "m-2", "m-2"]);
}

#[test]
fn the_cap_applies_after_placing_and_a_task_past_it_everywhere_runs_alone() {
    for policy in ["first-fit:cap=0.8", "kmeans:poll=0"] {
        assert_eq!(starts(&run("work,cores\n9,4\n9,4\n9,1", "cores\n10", policy)), [0.0, 0.0, 9.0], "{policy}");
        assert_eq!(
            starts(&run("work,cores,memory\n9,1,90\n9,1,", "cores,memory\n10,100", policy)),
            [0.0, 9.0],
            "{policy}"
        );
    }
}

#[test]
fn no_lower_priority_starts_once_a_task_is_past_its_tolerance() {
    // The wide task is ready at 1 s and overdue at 11 s. Small ones keep the machine half busy.
    let small: String = (0..10).map(|i| format!("{},6,1,1\n", 4 * i)).collect();
    let begun = starts(&run(
        &format!("submit,work,cores,priority\n1,5,2,3\n{small}"),
        "cores\n2",
        "kmeans:cap=1,poll=0,tolerance=1h+1h+10s",
    ));
    assert_eq!(begun[..5], [14.0, 0.0, 4.0, 8.0, 19.0]);
}

#[test]
fn retraining_moves_tasks_that_ask_too_much_to_smaller_machines() {
    let rows: String = (0..5).map(|i| format!("{},10,2,0.5,k\n", 100 * i)).collect();
    let tasks = format!("submit,work,cores,used_cores,kind\n{rows}");
    assert_eq!(machines(&run(&tasks, TYPES, "kmeans")), ["large-1", "small-1", "small-1", "small-1", "small-1"]);
    assert_eq!(machines(&run(&tasks, TYPES, "kmeans:learn=false")), ["large-1"; 5]);
}

#[test]
fn kmeans_copes_with_identical_tasks_and_more_classes_than_tasks_and_reports_them() {
    let sandbox = Sandbox::new().with("t", "work\n5\n5\n5").with("c", TYPES);
    let result = sandbox.run("simulate t -c c -p kmeans:k=9,features=cores+io --check --export out --json").json();
    assert!(
        result["findings"]["class_count"] == 1.0 && result["findings"]["classes"][0]["tasks on small"] == 2.0,
        "{result}"
    );
    assert!(sandbox.read("out/classes.md").contains("class 1"));
    sandbox.run("simulate t -p kmeans:features=cores+memroy").refused(&["did you mean `memory`?"]);
}

#[test]
fn right_sizing_learns_only_from_tasks_that_have_ended_and_charges_a_retry() {
    // The second task is given 100 × 2.1 + 64 = 274 MiB, and passes it a quarter of the way to 1,096. It passes 548
    // halfway, and then gets all.
    let tasks = "submit,work,memory,used_memory,kind\n0,3600,2048,100,k\n4000,3600,2048,1096,k";
    let run = checked(&simulation(tasks, "cores,memory\n1,2048").right_size(true), "fcfs");
    let run_times: Vec<f64> = run.schedule().map(|row| row.finish.unwrap() - row.start.unwrap()).collect();
    assert!(
        run_times.iter().zip([3600.0, 900.0, 1800.0, 3600.0]).all(|(got, about)| (got / about - 1.0).abs() < 0.01),
        "{run_times:?}"
    );
    let wasted = (1948.0 + 274.0 / 4.0 + 548.0 / 2.0 + 952.0) / 1024.0;
    assert!(run.metrics().retries == 2 && (run.metrics().wasted_memory_gib_hours.unwrap() / wasted - 1.0).abs() < 0.01);
}

#[test]
fn lowered_cores_let_more_tasks_run_and_slow_one_that_uses_more() {
    // After the first, each asks for 1.1 + 1 / 1 cores. The last uses 4.2, and takes twice as long.
    let tasks = "submit,work,cores,used_cores,kind\n0,10,8,1,k\n20,10,8,1,k\n20,10,8,4.2,k";
    let ends = finishes(&checked(&simulation(tasks, "cores\n8").right_size(true), "fcfs"));
    assert!(ends[1] == 30.0 && (ends[2] - 40.0).abs() < 0.1, "{ends:?}");
}

#[test]
fn a_task_that_runs_out_of_time_on_lowered_cores_is_retried_with_its_own() {
    // On 2.1 of the 4 cores that it uses, b would take 19 s.
    let tasks = "id,kind,submit,work,cores,used_cores,time_limit\na,k,0,10,4,1,15\nb,k,20,10,4,4,15";
    let output = Sandbox::new().with("t", tasks).run("simulate t --right-size --enforce --check --schedule -").ok();
    assert!(output.stdout.ends_with("b,1,failed,node-1,20,20,35\nb,2,finished,node-1,20,35,45\n"), "{output:?}");
}

#[test]
fn a_nextflow_trace_reads_the_same_raw_and_for_people() {
    let header = "task_id\tname\tsubmit\trealtime\tcpus\t%cpu\tmemory\tpeak_rss\textra\n";
    let raw = "1\tA (x)\t86400000\t80000\t2\t150\t2147483648\t1073741824.0\tz\n2\tB\t86400000\t-\t-\t-\t-\t-\t-";
    let human = "1\tA (x)\t1970-01-02 00:00:00.000\t1m 20s\t2\t150.0%\t2 GB\t1024 MB\tz\n2\tB\t-\t-\t-\t-\t-\t-\t-";
    for rows in [raw, human] {
        let run = run(&format!("{header}{rows}"), "cores\n2", "fcfs");
        let m = run.metrics();
        assert_close(
            &[
                finishes(&run)[0],
                m.core_use.unwrap(),
                m.wasted_memory_gib_hours.unwrap() * 3600.0,
                m.tasks.skipped as f64,
            ],
            &[86_480.0, 0.75, 80.0, 1.0],
        );
    }
}

#[test]
fn public_nextflow_traces_load_and_right_sizing_cuts_their_waste() {
    let Some((folder, facts)) = traces() else { return };
    let mut cuts = Vec::new();
    for (name, entry) in facts.iter().filter(|(name, _)| name.starts_with("nextflow/")) {
        let got = finish(Sandbox::new().command("inspect --json").arg(folder.join(name)), b"").json();
        assert_eq!(got["tasks"], entry["facts"]["usable_jobs"], "{name}");
        assert!(
            (got["total_work"].as_f64().unwrap() - entry["facts"]["total_runtime_s"].as_f64().unwrap()).abs() < 0.1,
            "{name}"
        );
        if name.contains("sizey") {
            let set_up = Simulation::new(&Workload::read(folder.join(name)).unwrap())
                .cluster(&Cluster::parse("cores,memory\n32,256GiB").unwrap());
            let [plain, sized] =
                [false, true].map(|on| checked(&set_up.clone().right_size(on), "easy").metrics().clone());
            assert!(
                sized.tasks == plain.tasks && sized.retried_tasks * 50 <= sized.tasks.finished,
                "{name}: {sized:?}"
            );
            cuts.push(1.0 - sized.wasted_memory_gib_hours.unwrap() / plain.wasted_memory_gib_hours.unwrap());
        }
    }
    assert!(cuts.len() == 3 && cuts.iter().sum::<f64>() / 3.0 >= 0.7, "{cuts:?}");
}
