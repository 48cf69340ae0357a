//! Slurm's JSON, its tables for people, and its log of completed jobs. `live/slurm_log.rs` has them from a real cluster.

use serde_json::json;

use super::{assert_notes, assert_read, inspect, seed};
use crate::support::Sandbox;

#[test]
fn the_json_of_sacct_is_read_alike_in_old_and_new_versions() {
    // Job 7 used 1,200 s of CPU in 600 s, and 2^30 bytes.
    let tasks = "id,job,user,account,submit,logged_wait,work,time_limit,missing_estimate,cores,memory,gpus,used_cores,used_memory
        7,,ann,bio,1714521630,30,600,3600,,4,2048,1,2,1024
        8_0,8,bob,bio,1714521630,60,60,,limit,1,300,0,,";
    for dump in ["22.05", "24.05"].map(|version| seed(&format!("sacct_json/{version}.json"))) {
        assert_read(&dump, "sacct", tasks);
        assert_notes(&dump, &["file:4: skipped 1 row: a job that has not started"]);
        // As `jq .jobs` and `jq -c .jobs[]` leave it.
        let jobs = Vec::from_iter(dump.lines().skip(1).take(3).map(|line| line.trim_end_matches(',')));
        assert_read(&format!("[{}]", jobs.join(",")), "sacct", tasks);
        assert_read(&jobs.join("\n"), "sacct", tasks);
        inspect(&dump[..dump.len() - 100]).refused(&["file:4:", "not valid JSON", "in full"]);
    }
    inspect(r#"{"meta": {}, "errors": [], "jobs": []}"#).refused(&["no tasks"]);
}

#[test]
fn the_table_for_people_is_read_unless_a_needed_value_is_cut() {
    let table = seed("sacct_table/jobs.txt");
    let tasks = "id,kind,user,logged_wait,work,time_limit,cores,memory
        7,fit a b,ann,60,600,3600,4,2048
        8_1,C++,bob,90,60,,1,0";
    assert_read(&table, "sacct", tasks);
    assert_notes(&table, &[]);
    for name in ["fit ä b", "  fit ä b"] {
        // sacct pads the first by bytes, and the second has been saved in another encoding and back.
        let old = if name.starts_with(' ') { "  fit a b" } else { " fit a b" };
        assert_read(&table.replace(old, name), "sacct", &tasks.replace("fit a b", "fit ä b"));
    }
    assert_notes(&table.replace("      ann", "annabell+"), &["file:3: sacct has cut values of User short"]);
    inspect(&table.replace("8_1         ", "12345678_10+")).refused(&["file:5:", "`JobID`", "cut", "JobID%40"]);
    inspect(&table.replace("  00:01:00", "100-00:01+")).refused(&["file:5:", "`Elapsed`", "--parsable2"]);
    inspect(&table.replace("8_1   ", "8_1")).refused(&["file:5:", "below their headings"]);
}

#[test]
fn the_log_of_completed_jobs_is_put_in_the_order_of_their_submits() {
    let log = seed("jobcomp/jobcomp.txt");
    let tasks = "id,kind,user,partition,account,submit,logged_wait,work,time_limit,cores,nodes,memory,gpus
        7,fit Partition=x,ann,short,bio,1714521600,60,600,600,8,any,2048,2
        8_1,scan,bob,main,bio,1714521630,30,60,,1,1,300,0";
    assert_read(&log, "slurm-jobcomp", tasks);
    inspect(&log[..log.rfind("JobState").unwrap()]).refused(&["file:3:", "does not end"]);
    let old = Vec::from_iter(log.lines().take(2).filter_map(|line| line.split(" ReservationName").next())).join("\n");
    assert_read(&old, "slurm-jobcomp", "id,submit,work\n7,1714521660,600\n9,1714521660,60");
    assert_notes(&old, &["file:1: this job has no SubmitTime"]);
}

#[test]
fn each_list_of_sinfo_gives_the_same_nodes() {
    for name in ["long.txt", "bars.txt", "22.05.json", "24.05.json", "scontrol-24.05.json"] {
        let list = seed(&format!("sinfo/{name}"));
        let (got, gpus) = (inspect(&list).json(), if name == "long.txt" { 0.0 } else { 2.0 });
        let figures =
            json!(["format", "machines", "cores", "memory", "gpus", "partitions", "skipped"].map(|key| &got[key]));
        assert_eq!(figures, json!(["slurm-nodes", 3, 24.0, 80_000.0, gpus, {"main": 3, "short": 2}, 0]), "{name}");
        assert_notes(&list, &["1 of the nodes are down"]);
    }
}

#[test]
fn a_partitions_time_limit_is_taken_from_sinfo() {
    // The third job has no limit. Within half an hour it is backfilled, and only the second waits.
    for list in [
        "NODELIST PARTITION CPUS TIMELIMIT\nn1 p 4 30:00".to_owned(),
        json!({"sinfo": [{"nodes": {"nodes": ["n1"]}, "cpus": {"total": 4}, "partition": {"name": "p", "maximums": {"time": 30}}}]}).to_string(),
    ] {
        let folder = Sandbox::of("field/sacct-no-time-limit").with("nodes", list);
        assert_eq!(folder.run("simulate jobs.psv -c nodes -p easy --json").json()["max_wait"], 3599.0);
    }
}

#[test]
fn a_list_of_sinfo_that_hides_the_sizes_is_refused() {
    for (list, words) in [
        ("PARTITION AVAIL  TIMELIMIT  NODES  STATE NODELIST\nmain* up infinite 2 idle n[1-2]", "how many CPUs"),
        ("NODELIST CPUS MEMORY\nn[1-2] 2+ 2000", "differ in size"),
        ("NODELIST CPUS(A/I/O/T)\nn[1-2] 0/5/0/5", "differ in size"),
        ("NODELIST NODES CPUS\na,b 3 2", "cut `a,b` short"),
        ("NODELIST CPUS GRES\nn1 2 gpu:nvidia_a100_80gb", "cut `gpu:nvidia_a100_80gb` short"),
        ("NODELIST GRES CPUS\nn1 gpu:a100:4(S:0-1),mp64", "too wide"),
        ("NODELIST PARTITION CPUS\ncompute-0 p 2\ncompute-0 p 2", "listed twice"),
    ] {
        inspect(list).refused(&["file:", words, "sinfo -N -o"]);
    }
    inspect("NODELIST|CPUS|MEMORY\nn1|4|8.000").refused(&["file:2:", "`8.000` is no whole number"]);
    assert_eq!(inspect("NODELIST|CPUS\nn[1-2]|4\nTotal|8").json()["cores"], 8.0);
    inspect(&seed("sinfo/24.05.json").replacen("\"maximum\": 4", "\"maximum\": 8", 1)).refused(&["file:2:", "differ"]);
}
