//! What a task without an estimate is expected to take.

use loadloom::MissingEstimates;

use crate::support::{Sandbox, checked, simulation, starts};

/// On one core, a job of 100 s runs while one of 50 s and then one of 10 s arrive. None has an estimate.
const LOGS: [&str; 4] = [
    "1 0 0 100 1 -1 -1 1 -1 -1 1 1 1 1 1 1 -1 -1\n2 1 0 50 1 -1 -1 1 -1 -1 1 1 1 1 1 1 -1 -1\n\
     3 2 0 10 1 -1 -1 1 -1 -1 1 1 1 1 1 1 -1 -1",
    "JobID|Submit|Elapsed|NCPUS\n1|2024-05-01T00:00:00|01:40|1\n2|2024-05-01T00:00:01|00:50|1\n\
     3|2024-05-01T00:00:02|00:10|1",
    "task_id\tname\tsubmit\trealtime\tcpus\n1\ta\t2024-05-01 00:00:00\t100s\t1\n2\ta\t2024-05-01 00:00:01\t50s\t1\n\
     3\ta\t2024-05-01 00:00:02\t10s\t1",
    "M1,1,j_1,1,Terminated,10,110,100,0\nM1,1,j_2,1,Terminated,11,61,100,0\nM1,1,j_3,1,Terminated,12,22,100,0",
];

fn order(content: &str, source: Option<MissingEstimates>) -> Vec<f64> {
    let set_up = simulation(content, "cores\n1");
    let starts = starts(&checked(&source.map_or(set_up.clone(), |source| set_up.missing_estimates(source)), "sjf"));
    starts.iter().map(|start| start - starts[0]).collect()
}

#[test]
fn a_policy_does_not_see_the_true_run_times_of_a_log_unless_it_is_told_to() {
    for log in LOGS {
        let converted = Sandbox::new().with("t", log).run("convert t").ok().stdout;
        for content in [log, &converted] {
            assert_eq!(order(content, None), [0.0, 100.0, 150.0], "{content}");
            assert_eq!(order(content, Some(MissingEstimates::Exact)), [0.0, 110.0, 100.0], "{content}");
        }
    }
}

#[test]
fn the_work_of_a_table_is_its_stated_input() {
    assert_eq!(order("submit,work\n0,100\n1,50\n2,10", None), [0.0, 110.0, 100.0]);
}
