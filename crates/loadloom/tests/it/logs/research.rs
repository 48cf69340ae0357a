//! The traces and workloads that researchers publish, and the logs of small tools.

use super::{assert_notes, assert_read, inspect, seed};
use crate::support::Sandbox;

#[test]
fn googles_events_fold_into_tasks_whose_attempts_add_up() {
    // The first runs from 610 to 620 and from 630 to 690. The second doubles its request, and runs from 650 until the
    // last event at 700.
    let tasks = "id,job,submit,logged_wait,work,cores,memory,priority
        7.0,7,600,10,70,0.25,128,9
        7.1,7,600,50,50,0.5,128,9";
    assert_read(&seed("google/task_events.csv"), "google-2011", tasks);
    assert_notes(
        &seed("google/task_events.csv"),
        &["1 of the jobs had not ended", "file:10: skipped 1 row: a job that has not"],
    );
    let header = "timestamp,missing,job ID,task index,machine,event type,user,class,priority,CPU request,memory request,disk,other\n";
    assert_read(&(header.to_owned() + &seed("google/task_events.csv")), "google-2011", tasks);
    assert_read(&seed("google/instance_events.csv"), "google-2019", tasks);
    // This one is in no order, and has an event after the trace and an alloc set.
    assert_read(&seed("google/instance_events.json"), "google-2019", tasks);
    inspect(&seed("google/task_events.csv").replace(",,4,u", ",,12,u")).refused(&["file:11:", "`12` is no type"]);
}

#[test]
fn googles_whole_numbers_may_have_a_point() {
    let events = "time,type,collection_id,instance_index,cpus,collection_type
        0,3.0,70.0,0.0,0.5,0.0
        0,3.0,70.0,10.0,0.5,0.0
        0,3.0,8.0,0.0,0.5,1.0
        5000000,6,70,0,0.5,0
        9000000,6,70,10,0.5,0";
    assert_read(events, "google-2019", "id,job,work\n70.0,70,5\n70.10,70,9");
}

#[test]
fn phillys_attempts_add_up() {
    let tasks = "id,partition,logged_wait,work,cores,gpus,nodes
        application_1_1,v1,120,60,1,1,1
        application_1_2,v1,60,660,4,4,any";
    assert_read(&seed("philly/cluster_job_log"), "philly", tasks);
    assert_notes(&seed("philly/cluster_job_log"), &["file:4: skipped 2 rows"]);
}

#[test]
fn batsims_delays_and_sequences_are_run_times() {
    let workload = seed("batsim/workload.json");
    assert_read(&workload, "batsim", "id,submit,work,estimate,cores,after\na,0,50.5,100,4,\n2,10.5,20.25,,2,a");
    let said = Sandbox::new().with("w", &workload).run("simulate w").ok().stdout;
    assert!(said.contains("8 cores (the workload's nb_res)"), "{said}");
    for (old, new, words) in [
        ("\"profile\": \"p20\"", "\"profile\": \"unused\"", ["file:3:", "`parallel_homogeneous`"]),
        ("\"profile\": \"p20\"", "\"profile\": \"p21\"", ["file:3:", "`p21` is missing"]),
        ("\"p5\"]", "\"twice\"]", ["file:2:", "100 deep"]),
        ("\"id\": 2", "\"id\": \"a\"", ["file:3:", "duplicate id"]),
        ("\"res\": 4, ", "", ["file:2:", "`res`"]),
    ] {
        inspect(&workload.replace(old, new)).refused(&words);
    }
}

#[test]
fn azures_vms_are_services_of_their_size() {
    let tasks = "id,user,submit,work,cores,memory,used_cores,fixed_duration
        a=,s=,0,600,2,3584,0.5,true
        b=,s=,300,1200,30,71680,3,true";
    let header = "vmid,subscriptionid,deploymentid,vmcreated,vmdeleted,maxcpu,avgcpu,p95maxcpu,vmcategory,vmcorecountbucket,vmmemorybucket\n";
    for header in ["", header] {
        assert_read(&(header.to_owned() + &seed("mappings/vmtable.csv")), "azure", tasks);
    }
    inspect(&seed("mappings/vmtable.csv").replace("1500", "1.5")).refused(&["file:2:", "ends before it begins"]);
}

#[test]
fn the_grid_workloads_format_is_read_with_a_header_and_without() {
    let workflow = seed("mappings/workflow.gwf");
    assert_read(&workflow, "gwf", "id,job,submit,work,cores,after\n1,0,16,11,2,\n2,0,16,0,3,1\n3,0,40,5,1,1 2");
    inspect(&workflow.replace("1 2", "1 4")).refused(&["file:4:", "`4`, on line 5, has no run time"]);
    let archive =
        format!("# JobID SubmitTime\n1\t100\t5\t60\t2\t-1\t-1\t2\t600\t1024\t1\tU7\tG1\tX1{}", "\t-1".repeat(15));
    assert_read(&archive, "swf", "user,logged_wait,work,cores,estimate,memory\nU7,5,60,2,600,2");
    assert_eq!(Sandbox::new().with("f", archive).run("inspect f --format gwf --json").json()["tasks"], 1);
}

#[test]
fn opendcs_times_are_milliseconds_or_dates() {
    let tasks = "id,submit,work,cores,memory,gpus,after\n1,1714521600,1.5,16,1000,0,\n2,1714521630,60,2,500,1,1";
    assert_read(&seed("mappings/opendc.csv"), "opendc", tasks);
}

#[test]
fn the_commands_of_one_call_of_parallel_come_at_once() {
    // The outer quotes of a cell are not compared.
    let tasks = "id,submit,work,command
        1,1714521600.25,10,cut -d'\t' -f1 a
        2,1714521600.25,5.25,./my fit\"\" \"\"b
        3,1714521600.25,4,true
        2.run2,1714525200,6,./my fit\"\" \"\"b";
    assert_read(&seed("mappings/joblog"), "parallel", tasks);
    inspect(&seed("mappings/joblog").replace(".500", "500")).refused(&["file:2:", "year 5000"]);
    // Two ran at once, so the third follows the second.
    let got = Sandbox::new().with("f", seed("mappings/joblog")).run("simulate f -p fcfs --json").json();
    assert_eq!(got["max_wait"], 5.25);
}

#[test]
fn a_bare_array_of_pods_is_read_with_or_without_their_kind() {
    let pods = seed("workflows/pod-array.json");
    for pods in [pods.replace("\"apiVersion\": \"v1\", \"kind\": \"Pod\", ", ""), pods] {
        assert_read(&pods, "kubernetes", "id,work,cores\nlab/a,60,2\nlab/b,60,2");
    }
}

#[test]
fn with_columns_such_a_table_is_a_task_table() {
    let folder = Sandbox::new().with("f", seed("mappings/joblog").replace("\t' -", "' -").replace('"', ""));
    let got = folder.run("inspect f --json --columns work=JobRuntime,ignore=Host").json();
    assert_eq!((got["format"].as_str(), got["total_work"].as_f64()), (Some("tasks"), Some(25.25)));
}
