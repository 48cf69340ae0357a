//! A heading that may mean one of our columns is read as that, or refused. It is never dropped.

use loadloom::{Cluster, Workload};

use crate::support::{Sandbox, finish};

#[track_caller]
fn converted(content: &str) -> String {
    Sandbox::new().with("t", content).run("convert t").ok().stdout
}

#[test]
fn common_names_give_the_same_tasks_as_ours() {
    let rows = "\na,0,60,8,2048,\nb,5,30,4,1024,a";
    let expected = converted(&format!("id,submit,work,cores,memory,after{rows}"));
    for header in [
        "Task ID,Arrival Time,Duration,CPUs,Mem,Depends On",
        "name,submit_time,runtime,num_cpus,ram,parents",
        "jobId,releaseTime,executionTime,nCores,memoryMiB,dependencies",
        "cloudlet_id,arrival,length,pes,req_mem,predecessors",
    ] {
        assert_eq!(converted(&format!("{header}{rows}")), expected, "{header}");
    }
    let units = "id,arrival_ms,duration_min,vcpus,mem_gib,deps\na,0,1,8,2,\nb,5000,0.5,4,1,\"['a']\"";
    assert_eq!(converted(units), expected);
}

#[test]
fn common_names_give_the_same_machines_as_ours() {
    let expected = converted("name,count,cores,memory,price_per_hour\nn,2,8,4096,0.4");
    assert_eq!(converted("Hostname,Quantity,vCPUs,RAM (GiB),Hourly Cost\nn,2,8,4,0.4"), expected);
    assert_eq!(converted("name,count,cpu,cores,memory,price\nn,2,Xeon 6130,8,4096,0.4"), expected);
}

#[test]
fn a_doubtful_heading_is_refused_and_both_cures_work() {
    for (heading, ours) in [("memroy", "memory"), ("cpu_limit", "cores"), ("gpu_share", "gpus")] {
        let folder = Sandbox::new().with("t", format!("work,{heading}\n1,5"));
        let (read, ignore) = (format!("{ours}={heading}"), format!("ignore={heading}"));
        folder.run("convert t").refused(&["t:1:", &read, &ignore]);
        assert_eq!(folder.run(&format!("convert t --columns {read}")).ok().stdout, format!("id,work,{ours}\n1,1,5\n"));
        assert_eq!(folder.run(&format!("convert t --columns {ignore}")).ok().stdout, "id,work\n1,1\n");
    }
    assert_eq!(
        Workload::parse("work,colour\n1,red").unwrap().warnings(),
        ["<workload>:1: unknown column `colour` is ignored"]
    );
}

#[test]
fn a_column_in_another_unit_or_direction_is_not_offered_as_it_stands() {
    for content in ["work,successors\n1,", "work,cpu_milli\n1,500", "work,ppn\n1,8", "cores,Power (kW)\n8,0.4"] {
        let output = Sandbox::new().with("t", content).run("inspect t");
        assert_eq!(output.stderr.matches("--columns").count(), output.stderr.matches("'ignore=").count(), "{output:?}");
        output.refused(&["the values"]);
    }
}

#[test]
fn our_own_heading_settles_what_another_may_mean() {
    assert_eq!(converted("submit,work,timestamp,length,start_node\n1,2,3,4,5"), "id,submit,work\n1,1,2\n");
}

#[test]
fn two_headings_for_one_amount_are_refused() {
    Sandbox::new().with("t", "work,cpus,threads\n1,2,4").run("inspect t").refused(&["two columns for `cores`"]);
}

#[test]
fn a_live_run_waits_for_parents_under_another_heading() {
    let tasks = "name,depends_on,cmd\nb,a,test -e a\na,,sleep 0.1; touch a";
    let output = finish(&mut Sandbox::new().with("t", tasks).command("run t -j 2 --json"), b"");
    assert_eq!(output.json()["tasks"]["finished"], 2);
}

#[test]
fn a_row_of_sums_is_no_task_and_no_machine() {
    for (content, tasks) in [
        ("id,work\na,1\nb,2\nTotal:,3\n,", 2),
        ("id,submit,work\na,2024-01-01,1\nTotal,,1", 1),
        ("id,work\na,1\nb,3\nSum,4\nAverage,2\nMedian,2\nStd,1.4", 2),
        // These are tasks: one comes first, and the other has parents.
        ("id,work\nsum,1\nb,2", 2),
        ("id,work,after\na,1,\nb,2,\ntotal,3,a b", 3),
    ] {
        assert_eq!(Workload::parse(content).unwrap().task_count(), tasks, "{content}");
    }
    assert_eq!(Cluster::parse("name,cores\na,2\nb,4\nTOTAL,6").unwrap().machine_count(), 2);
    Sandbox::new().with("t", "id,work\na,1\nb,2\nTotal,9").run("inspect t").refused(&["t:4:", "not the sum"]);
    Sandbox::new().with("t", "id,work\nTotal,3\na,1\nb,2").run("inspect t").refused(&["t:2:", "those below"]);
}

#[test]
fn run_times_for_a_misspelled_machine_are_refused() {
    let folder = Sandbox::new().with("c", "name,cores\nsmall,1\nlarge,1");
    let simulate = |folder: Sandbox, tasks| folder.with("t", tasks).run("simulate t -c c --json");
    simulate(folder, "work,work.lrage\n9,1").refused(&["`work.lrage`", "`large`"]);
    let folder = Sandbox::new().with("c", "name,cores\nsmall,1");
    assert_eq!(simulate(folder, "work,work.large\n9,1").json()["makespan"], 9.0);
}
