//! Limits, reservations and outages belong to the cluster, and bind every policy.

use loadloom::Preemption;
use proptest::prelude::*;
use proptest::sample::select;

use super::folder::{ASSOCIATIONS, CONF, SINCE, folder, replay, started};
use crate::properties::{check_policy, config, specs};

#[test]
fn limits_of_a_qos_and_of_the_accounts_above_a_user_hold() {
    let jobs = ["0 0 10 1", "0 0 10 1", "0 0 10 1 User=bob"];
    let with = |file, text: &str| started(&folder(CONF, &jobs).with(file, text), "easy");
    assert_eq!(with("qos.csv", "Name,MaxJobsPU\nnormal,1\n"), [0.0, 10.0, 0.0]);
    assert_eq!(with("qos.csv", "Name,MaxTRESPA\nnormal,cpu=2\n"), [0.0, 0.0, 10.0]);
    let tree = "Account,User,ParentName,GrpJobs\nall,,root,1\nlab,,all,\nlab,ann,,\nlab,bob,,\n";
    assert_eq!(with("associations.csv", tree), [0.0, 10.0, 20.0]);
}

#[test]
fn a_reservation_keeps_out_the_jobs_that_could_run_into_it() {
    let jobs = ["0 0 20 2", "0 0 20 2", "0 30 20 2 Reservation=r"];
    let reserved = format!("Name,Start,End,NodeName\nr,{},{},n1\n", SINCE + 30, SINCE + 300);
    let folder = folder(CONF, &jobs).with("reservations.csv", reserved);
    assert_eq!(started(&folder, "easy"), [0.0, 20.0, 30.0]);
    assert_eq!(started(&folder, "slurm"), [0.5, 21.0, 30.5]);
}

#[test]
fn a_reservation_of_slurms_is_known_only_after_the_last_job_that_crossed_it_and_a_users_all_along() {
    let with = |cores| {
        let reserved = format!("Name,Start,End,NodeName,TRES\nr,{},{},n[1-2],{cores}\n", SINCE + 30, SINCE + 300);
        started(&folder(CONF, &["0 0 20 2 NodeList=n1"]).with("reservations.csv", reserved), "easy")
    };
    assert_eq!([with("cpu=4"), with("")], [[0.0], [300.0]]);
}

#[test]
fn a_drained_node_finishes_its_job_and_takes_no_other() {
    let drained = format!("NodeName,Start,End,State\nn[1-2],{},{},DRAIN\n", SINCE + 5, SINCE + 40);
    assert_eq!(started(&folder(CONF, &["0 0 20 2", "9 31 20 2"]).with("outages.csv", drained), "loom"), [0.0, 40.0]);
}

fn words(choices: &'static [&'static [&'static str]]) -> impl Strategy<Value = Vec<&'static str>> {
    Vec::from_iter(choices.iter().map(|&choice| select(choice)))
}

const JOB: &[&[&str]] = &[
    &["-40", "0", "0", "0", "3", "10", "31", "90"],
    &["0", "5", "45", "200"],
    &["1", "7", "30", "55"],
    &["1", "1", "2", "3 NNodes=2", "4 NNodes=2"],
    &["User=ann", "User=ann", "User=bob", "User=cy Account=other"],
    &["QOS=normal", "QOS=normal", "QOS=high"],
    &["Partition=main", "Partition=main", "Partition=side"],
    &["TimelimitRaw=1", "TimelimitRaw=3"],
    &["Reservation=", "Reservation=", "Reservation=", "Reservation=", "Reservation=r"],
    &["NodeList=", "NodeList=n1", "NodeList=n[2-3]"],
];

const SETTINGS: &[&[&str]] = &[
    &["", "PriorityType=priority/multifactor\nPriorityWeightFairshare=1000\nPriorityWeightAge=10"],
    &["", "", "PreemptType=preempt/qos", "PreemptType=preempt/partition_prio"],
    &["PreemptMode=REQUEUE", "PreemptMode=SUSPEND,GANG"],
    &[
        "PartitionName=side Nodes=n[2-3] PriorityTier=2 QOS=high",
        "PartitionName=side Nodes=ALL OverSubscribe=EXCLUSIVE",
    ],
    &["", "SchedulerParameters=assoc_limit_stop,default_queue_depth=1", "SchedulerParameters=bf_max_job_test=2"],
];

const LIMITS: &[&[&str]] = &[&["", "1", "2"], &["", "cpu=3", "node=2"], &["", "cpu=5", "billing=2"]];

proptest! {
    #![proptest_config(config(120))]

    #[test]
    fn every_policy_keeps_to_the_rules_and_loses_no_job(
        jobs in prop::collection::vec(words(JOB), 1..25),
        settings in words(SETTINGS),
        limits in [words(LIMITS), words(LIMITS)],
        periods in prop::collection::vec((0..100i64, 1..200i64, select(&["n1", "n3", "n[2-3]", "n[1-3]"][..]), select(&["r", "q", ""][..])), 0..4),
        twist in 0..6,
    ) {
        let jobs = Vec::from_iter(jobs.iter().map(|job| job.join(" ")).chain(["0 0 5 1".to_owned()]));
        let conf = CONF.replace("n[1-2] CPUs=2", "n[1-2] CPUs=2\nNodeName=n3 CPUs=4") + &settings.join("\n");
        let qos = format!("Name,Preempt,MaxJobsPU,MaxTRESPU,GrpTRES\nnormal,,{}\nhigh,normal,{}\n", limits[0].join(","), limits[1].join(","));
        let table = |is_outage: bool| {
            let rows = periods.iter().filter(|period| period.3.is_empty() == is_outage);
            rows.map(|(from, length, nodes, name)| format!("{nodes},{},{},{name}\n", SINCE + from, SINCE + from + length)).collect::<String>()
        };
        let folder = folder(&conf, &Vec::from_iter(jobs.iter().map(String::as_str)))
            .with("qos.csv", qos)
            .with("associations.csv", ASSOCIATIONS)
            .with("reservations.csv", format!("NodeName,Start,End,Name\n{}", table(false)))
            .with("outages.csv", format!("NodeName,Start,End,State\n{}", table(true)));
        let set_up = match twist {
            0 => replay(&folder).calibrate(true),
            1 => replay(&folder).preemption(Preemption::Checkpoint).load(1.3),
            2 => replay(&folder).failures(200.0, 20.0).retries(50),
            _ => replay(&folder),
        };
        let tasks = loadloom::Workload::read(folder.path("")).unwrap().task_count();
        for spec in specs().iter().filter(|spec| !["pinned", "loom:objective=energy"].contains(&spec.as_str())) {
            prop_assert_eq!(check_policy(&set_up, spec, tasks)?, tasks, "{}", spec);
        }
    }

    #[test]
    fn every_policy_keeps_to_what_is_inferred_on_a_pool(jobs in prop::collection::vec((0..9000, 0..5000, 1..4000, 1..9, 0..3), 1..30)) {
        let rows = jobs.iter().map(|(submit, wait, work, cores, user)| format!("{submit},{wait},{work},{cores},u{user}\n"));
        let tasks = format!("submit,logged_wait,work,cores,user\n{}", rows.collect::<String>());
        let set_up = crate::support::simulation(&tasks, "cores\n16").calibrate(true);
        for entry in crate::support::general_policies().filter(|entry| entry.name != "pinned") {
            prop_assert_eq!(check_policy(&set_up, entry.name, jobs.len())?, jobs.len(), "{}", entry.name);
        }
    }
}
