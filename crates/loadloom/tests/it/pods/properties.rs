//! Every policy on random pods with every rule, against the checker.

use loadloom::{Cluster, Simulation};
use proptest::prelude::*;
use proptest::sample::{select, subsequence};
use serde_json::{Value, json};

use super::*;
use crate::properties::{check_overbooked, config, specs};
use crate::support::general_policies;

fn rules() -> Vec<Value> {
    let specs = [
        apart("x", HOSTNAME),
        apart("y", ZONE),
        near("x", ZONE),
        near("y", HOSTNAME),
        spread("x", ZONE, "DoNotSchedule"),
        spread("y", HOSTNAME, "DoNotSchedule"),
        spread("x", HOSTNAME, "ScheduleAnyway"),
        port(),
        claiming("bound"),
        claiming("sole"),
        claiming("open"),
        json!({"nodeSelector": {ZONE: "a"}}),
        json!({"priority": 5}),
        json!({"nodeName": "n0"}),
    ];
    let others = [in_group("g"), in_group("g"), in_group("h"), owned(json!({}), "ReplicaSet", "r")];
    specs.into_iter().map(|spec| json!({"spec": spec})).chain(others).collect()
}

/// A dump, and the number of its pods.
fn input(estimates: &'static [&'static str]) -> impl Strategy<Value = (Vec<Value>, usize)> {
    let nodes =
        prop::collection::vec((select(&["a", "b"][..]), select(&["2", "4"][..]), select(&["3", "110"][..])), 1..5);
    let times = (select(&[0, 0, 0, 5, 20, 45][..]), select(estimates));
    let pods = (select(&["x", "y", "z"][..]), select(&["0", "500m", "1", "2"][..]), times, subsequence(rules(), 0..3));
    (nodes, prop::collection::vec(pods, 1..25)).prop_map(|(nodes, pods)| {
        let count = pods.len();
        let nodes = nodes.into_iter().zip(0..).map(|((zone, cpu, pods), at)| {
            with(node(&format!("n{at}"), zone), json!({"status": {"allocatable": {"cpu": cpu, "pods": pods}}}))
        });
        let pods = pods.into_iter().zip(0..).map(|((app, cpu, (second, estimate), rules), at)| {
            let hints = (!estimate.is_empty()).then(|| json!({"loadloom/estimate": estimate}));
            let times = json!({"metadata": {"creationTimestamp": format!("1970-01-01T00:00:{second:02}Z"), "annotations": hints}});
            rules.into_iter().chain([times]).fold(service(&format!("{app}{at}"), cpu, json!({})), with)
        });
        let sole = with(claim("sole", "1Gi", "v1"), json!({"spec": {"accessModes": ["ReadWriteOncePod"]}}));
        let storage = [class("csi"), volume("v0", "1Gi", "a"), volume("v1", "1Gi", "b"), claim("bound", "1Gi", "v0"), sole];
        let others = [claim("open", "5Gi", ""), attach_limit("n0", 1), group("g", 2), group("h", 3)];
        (nodes.chain(pods).chain(storage).chain(others).collect(), count)
    })
}

/// A pod that asks for no CPU has a billionth of a core, also on a full node, and a node has at least two cores.
fn check_policy(set_up: &Simulation, spec: &str, pods: usize) -> Result<usize, TestCaseError> {
    check_overbooked(set_up, spec, pods, pods as f64 * 1e-9 / 2.0)
}

const FINITE: &[&str] = &["0", "3", "10", "40"];

proptest! {
    #![proptest_config(config(40))]

    #[test]
    fn every_policy_keeps_to_the_rules_and_loses_no_pod((items, count) in input(&["0", "3", "10", "40", "40", ""])) {
        let set_up = dump(&items);
        specs().iter().filter(|spec| !spec.contains("energy")).try_for_each(|spec| check_policy(&set_up, spec, count).map(drop))?;
    }

    #[test]
    fn so_it_does_when_pods_are_preempted_and_nodes_fail(
        (items, count) in input(FINITE),
        mode in select(&["none", "suspend", "checkpoint", "requeue"][..]),
        (seed, fails) in (0..9u64, any::<bool>()),
    ) {
        let set_up = dump(&items).seed(seed).option("preemption", mode).unwrap();
        let set_up = if fails { set_up.failures(40.0, 4.0) } else { set_up };
        general_policies().try_for_each(|entry| check_policy(&set_up, entry.name, count).map(drop))?;
    }

    #[test]
    fn and_on_machines_that_are_rented((items, count) in input(FINITE), autoscaler in select(&["loom", "cluster-autoscaler", "karpenter", "slurm"][..])) {
        let machines = "name,count,cores,rented,price_per_hour,boot_time,eviction_mtbf\nown,1,2,,0,,\nsmall,3,2,true,1,5,\nspot,2,4,true,1,0,90";
        let set_up = dump(&items).cluster(&Cluster::parse(machines).unwrap()).option("autoscaler", autoscaler).unwrap();
        let names = general_policies().map(|entry| entry.name).filter(|&name| name != "pinned");
        names.chain(["loom:objective=cost"]).try_for_each(|name| check_policy(&set_up, name, count).map(drop))?;
    }
}
