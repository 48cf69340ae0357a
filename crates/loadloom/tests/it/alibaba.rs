//! `batch_task` of Alibaba's 2018 trace.

use loadloom::{Simulation, Workload};

use crate::reading::gzip;
use crate::support::{Sandbox, checked, finishes};

pub(crate) const TRACE: &str = "\
R3_1_2,1,j_1,1,Terminated,105,107,100,0.5
task_MTI_3==,1,j_2,12,Terminated,200,201,50,
M1,4,j_1,1,Terminated,100,110,50,0.25
M2_Stg1,1,j_1,1,Terminated,101,104,100,101
";

#[test]
fn names_give_the_dependencies_and_instances_the_request() {
    let expected = "\
id,job,kind,submit,work,cores,memory,nodes,after,missing_estimate
j_1.R3_1_2,j_1,1,100,2,1,512,1,j_1.M1 j_1.M2_Stg1,learned
j_1.M1,j_1,1,100,10,2,1024,any,,learned
j_1.M2_Stg1,j_1,1,100,3,1,0,1,,learned
j_2.task_MTI_3==,j_2,12,200,1,0.5,0,1,,learned
";
    let header = "task_name,instance_num,job_name,task_type,status,start_time,end_time,plan_cpu,plan_mem\n";
    for content in [TRACE.to_owned(), header.to_owned() + &TRACE.replace(",4,", ",4.0,")] {
        assert_eq!(Sandbox::new().with("t", content).run("convert t").ok().stdout, expected);
    }
    // The pool has the 3 cores that were in use at 101, so only the parents hold a task back.
    let run = checked(&Simulation::new(&Workload::parse(TRACE).unwrap()), "fcfs");
    assert_eq!(finishes(&run), [112.0, 110.0, 103.0, 201.0]);
}

#[test]
fn what_cannot_be_used_is_counted() {
    // The name is cut in the middle of `_12`, and task 1 waits for it.
    let cut = format!("M22{}_1", "_3".repeat(22)).replacen("M", "MR", 1);
    assert_eq!(cut.len(), 50);
    let rows = [
        "M3,1,j_1,1,Terminated,1,2,100,1",
        &format!("{cut},1,j_1,1,Terminated,1,2,100,1"),
        "R1_22_9,1,j_1,1,Terminated,1,2,100,1",
        "M9,1,j_1,1,Running,1,0,100,1",
        "M8,1,j_1,1,Waiting,1,2,,",
        "M3,1,j_1,1,Terminated,5,6,100,1",
        "M1_2,1,j_2,1,Terminated,1,2,100,1",
        "M2_1,1,j_2,1,Terminated,1,2,100,1",
    ];
    let output = Sandbox::new().with("t", rows.join("\n")).run("inspect t --json");
    for words in [
        "t:2: 1 name(s), the first here, are cut",
        "t:3: 1 dependencies",
        "t:4: skipped 1 row: a task with no run time",
        "t:5: skipped 1 row: a task with no request",
        "t:6: skipped 1 row: a repeat",
        "t:7: skipped 2 rows, the first here: a task of a job whose dependencies form a cycle",
    ] {
        assert!(output.stderr.contains(words), "{words}: {output:?}");
    }
    let facts = output.json();
    assert_eq!(["tasks", "skipped", "edges"].map(|key| facts[key].as_u64().unwrap()), [3, 5, 2]);
    Sandbox::new().with("t", TRACE.replace("110", "soon")).run("inspect t").refused(&["t:3:", "`end_time`"]);
}

fn tar(names: &[&str]) -> Vec<u8> {
    let mut archive = tar::Builder::new(Vec::new());
    for name in names {
        let mut header = tar::Header::new_gnu();
        header.set_size(TRACE.len() as u64);
        archive.append_data(&mut header, name, TRACE.as_bytes()).unwrap();
    }
    archive.into_inner().unwrap()
}

#[test]
fn the_trace_is_read_from_its_tar_archive() {
    let packed = gzip(&tar(&["._batch_task.csv", &("long/".repeat(40) + "batch_task.csv")]));
    assert_eq!(Workload::parse(&packed).unwrap().task_count(), 4);
    Sandbox::new().with("t", &packed[..packed.len() - 3]).run("inspect t").refused(&["truncated"]);
    Sandbox::new().with("t", tar(&["a", "b"])).run("inspect t").refused(&["several files"]);
}
