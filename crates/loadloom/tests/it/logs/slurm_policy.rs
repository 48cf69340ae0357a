//! The policy `slurm`, on cases worked by hand. It sees an arrival or an end after half a second.

use super::folder::{ASSOCIATIONS, CONF, folder, replay, started};
use crate::support::{checked, finishes, machines, run, starts};

const WEIGHTED: &str = "PriorityType=priority/multifactor\n";

#[test]
fn every_job_that_is_tested_gets_a_reservation_within_the_window() {
    // The last job fits beside the second, and would delay the third.
    let tasks = "work,cores\n600,3\n600,2\n600,4\n1800,1\n";
    let last = |options| starts(&run(tasks, "cores\n4", &format!("slurm:size=0,bf_resolution=1{options}")))[3];
    assert_eq!(last("").floor(), 1801.0);
    for fewer in [",bf_job_part_count_reserve=1", ",bf_window=15", ",bf_min_age_reserve=60"] {
        assert_eq!(last(fewer), 0.5, "{fewer}");
    }
}

#[test]
fn backfilling_runs_on_its_timer_and_only_to_its_depth() {
    let tasks = "submit,work,cores\n0,600,3\n0,600,4\n0,60,1\n70,60,1\n";
    let late = |options| starts(&run(tasks, "cores\n4", &format!("slurm:size=0,{options}")))[2..].to_vec();
    assert_eq!(late("bf_interval=100"), [0.5, 100.5]);
    for none in ["bf_max_job_test=1", "bf_max_job_user=1", "backfill=false"] {
        assert_eq!(late(none)[0].floor(), 1201.0, "{none}");
    }
}

#[test]
fn arrivals_wait_for_the_batch_delay() {
    let tasks = "submit,work\n0,100\n1,100\n";
    assert_eq!(starts(&run(tasks, "cores\n4", "slurm:backfill=false,batch_sched_delay=20")), [0.5, 20.5]);
}

#[test]
fn a_higher_tier_goes_before_any_priority() {
    let conf = format!("{CONF}{WEIGHTED}PriorityWeightJobSize=9000\nPartitionName=fast Nodes=ALL PriorityTier=2\n");
    assert_eq!(started(&folder(&conf, &["0 0 10 4 NNodes=2", "0 0 10 1 Partition=fast"]), "slurm"), [11.0, 0.5]);
}

#[test]
fn past_use_and_the_qos_order_the_queue() {
    let conf = format!("{CONF}{WEIGHTED}PriorityWeightFairshare=1000\nPriorityWeightQOS=100\n");
    let jobs = ["0 0 10 4 NNodes=2", "0 0 10 4 NNodes=2 QOS=high", "0 0 10 4 NNodes=2 User=bob"];
    let fresh = folder(&conf, &jobs)
        .with("associations.csv", ASSOCIATIONS)
        .with("qos.csv", "Name,Priority\nhigh,5\nnormal,0\n");
    assert_eq!(started(&fresh, "slurm"), [11.0, 0.5, 21.5]);
    let used = fresh.with("shares.csv", "Account,User,RawUsage\nroot,,9000\nlab,,9000\nlab,ann,8960\nlab,bob,40\n");
    assert_eq!(started(&used, "slurm"), [21.5, 11.0, 0.5]);
    assert_eq!(started(&used, "slurm:fairshare=0"), [11.0, 0.5, 21.5]);
}

#[test]
fn nodes_are_chosen_by_weight_feature_and_type_of_gpu() {
    let conf = "ClusterName=c\nNodeName=old CPUs=8 Gres=gpu:k80:1 Weight=9\nNodeName=new CPUs=8 Gres=gpu:a100:1 Feature=ib Weight=5
NodeName=plain CPUs=9\nPartitionName=main Nodes=ALL\n";
    let jobs = ["0 0 9 1", "0 0 9 1 Constraints=ib|other", "0 0 9 1 ReqTRES=gres/gpu:k80=1"];
    assert_eq!(machines(&checked(&replay(&folder(conf, &jobs)), "slurm")), ["plain", "new", "old"]);
}

#[test]
fn in_an_exclusive_partition_a_job_has_its_node_to_itself() {
    let conf = CONF.replace("Nodes=ALL", "Nodes=ALL OverSubscribe=EXCLUSIVE");
    assert_eq!(started(&folder(&conf, &["0 0 10 1"; 3]), "slurm"), [0.5, 0.5, 11.0]);
}

#[test]
fn a_victim_is_requeued_suspended_or_cancelled_as_the_cluster_says() {
    let ends = |mode| {
        let conf = format!("{CONF}PreemptType=preempt/qos\nPreemptMode={mode}\n");
        let folder = folder(&conf, &["0 0 50 4 NNodes=2", "10 0 5 2 QOS=high"]);
        let run = checked(&replay(&folder.with("qos.csv", "Name,Preempt\nnormal,\nhigh,normal\n")), "slurm");
        let first = run.schedule().next().unwrap().submit;
        (Vec::from_iter(finishes(&run).iter().map(|end| end - first)), run.metrics().tasks.finished)
    };
    // The victim has two segments. A requeued job is held for 121 s.
    assert_eq!(ends("REQUEUE"), (vec![10.5, 182.0, 15.5], 2));
    assert_eq!(ends("SUSPEND,GANG"), (vec![10.5, 55.5, 15.5], 2));
    assert_eq!(ends("OFF"), (vec![50.5, 56.0], 2));
    assert_eq!(ends("CANCEL").1, 1);
}

#[test]
fn a_requeued_job_goes_behind_those_that_were_submitted_before_that() {
    let conf = format!("{CONF}PreemptType=preempt/qos\nPreemptMode=REQUEUE\nAuthInfo=cred_expire=5\n");
    let folder = folder(&conf, &["0 0 50 4 NNodes=2", "5 0 9 4 NNodes=2", "10 0 20 4 NNodes=2 QOS=high"]);
    assert_eq!(
        started(&folder.with("qos.csv", "Name,Preempt\nnormal,\nhigh,normal\n"), "slurm"),
        [0.5, 40.5, 31.0, 10.5]
    );
}

#[test]
fn explain_has_slurms_words() {
    let jobs = ["0 0 10 2", "0 0 10 1", "0 0 10 4 NNodes=2 User=bob", "0 0 10 1 User=cy TimelimitRaw=9"];
    let folder = folder(CONF, &jobs).with("qos.csv", "Name,MaxJobsPU\nnormal,1\n");
    for (task, reason) in [(2, "QOSMaxJobsPerUserLimit"), (3, "Resources"), (4, "Priority")] {
        let got = folder.run(&format!("explain . -p slurm --task {task} --json")).json();
        assert_eq!(got["waits"][0]["reason"], reason, "{got}");
    }
    let text = folder.run("explain . -p first-fit --task 2").ok().stdout;
    assert!(text.contains("(QOSMaxJobsPerUserLimit)"), "{text}");
}

#[test]
fn an_end_a_rounding_error_before_priorities_are_worked_out_is_one_instant_with_that() {
    // The last job has room on the nodes together, and on none alone, so the queue is looked at again at 300 s.
    let tasks = "work,cores\n1000,3\n1000,3\n1000,3\n299.49999999999994,1\n10,2\n";
    let exact = tasks.replace("299.49999999999994", "299.5");
    let [rounded, exact] = [tasks, &exact].map(|tasks| starts(&run(tasks, "count,cores\n3,4", "slurm")));
    assert_eq!(rounded, exact);
    assert_eq!(exact[4].floor(), 1001.0);
}
