//! Each rule of pods, worked out by hand.

use std::collections::BTreeSet;

use loadloom::Run;
use serde_json::{Value, json};

use super::*;
use crate::support::{Sandbox, checked, general_policies, machines, starts};

/// `a1` and `a2` in one zone, and `b1` in another.
fn on_three(others: impl IntoIterator<Item = Value>) -> Vec<Value> {
    [node("a1", "a"), node("a2", "a"), node("b1", "b")].into_iter().chain(others).collect()
}

fn times(count: usize, name: &str, cpu: &str, spec: &Value) -> Vec<Value> {
    (0..count).map(|at| pod(&format!("{name}{at}"), cpu, spec.clone())).collect()
}

fn first_fit(items: &[Value]) -> Run {
    checked(&dump(items), "first-fit")
}

fn reasons(run: &Run) -> Vec<String> {
    run.schedule().filter_map(|row| row.reason).collect()
}

#[test]
fn six_replicas_go_to_six_nodes_under_every_policy_unless_packing_is_asked_for() {
    let nodes = (0..6).map(|at| node(&format!("n{at}"), if at == 0 { "lone" } else { "rest" }));
    let replicas = times(6, "web", "100m", &json!({})).into_iter().map(|pod| owned(pod, "ReplicaSet", "web-1"));
    let set_up = dump(&Vec::from_iter(nodes.chain(replicas)));
    let used = |run: Run| BTreeSet::from_iter(machines(&run)).len();
    general_policies().for_each(|entry| assert_eq!(used(checked(&set_up, entry.name)), 6, "{}", entry.name));
    assert_eq!(used(checked(&set_up.option("pack_replicas", "true").unwrap(), "best-fit")), 1);
}

#[test]
fn a_second_replica_goes_to_another_zone_and_the_pods_of_a_job_stay_together() {
    let run = |kind| first_fit(&on_three(times(2, "p", "1", &json!({})).into_iter().map(|pod| owned(pod, kind, "x"))));
    assert_eq!([machines(&run("StatefulSet")), machines(&run("Job"))], [["a1", "b1"], ["a1", "a1"]]);
}

#[test]
fn anti_affinity_host_ports_and_the_limit_on_pods_make_a_pod_wait() {
    let run = first_fit(&on_three(times(3, "p", "1", &apart("p", ZONE))));
    assert_eq!((machines(&run), starts(&run)), (["a1", "b1", "a1"].map(String::from).into(), vec![0.0, 0.0, 100.0]));
    assert_eq!(starts(&first_fit(&on_three(times(4, "p", "1", &port())))), [0.0, 0.0, 0.0, 100.0]);
    let small = with(node("n", "a"), json!({"status": {"allocatable": {"pods": "2"}}}));
    assert_eq!(starts(&first_fit(&[times(3, "p", "0", &json!({})), vec![small]].concat())), [0.0, 0.0, 100.0]);
}

#[test]
fn a_pod_waits_for_the_one_that_it_must_be_near_and_is_rejected_if_none_comes() {
    let late = with(
        pod("db", "1", json!({"nodeSelector": {ZONE: "b"}})),
        json!({"metadata": {"creationTimestamp": "1970-01-01T00:00:30Z"}}),
    );
    let items = on_three([
        pod("web", "1", near("db", ZONE)),
        pod("lost", "1", near("none", ZONE)),
        pod("free", "1", json!({})),
        late,
    ]);
    for policy in ["fcfs", "loom", "round-robin"] {
        let run = checked(&dump(&items), policy);
        assert_eq!((&machines(&run)[0][..], starts(&run)), ("b1", vec![30.0, 0.0, 30.0]), "{policy}");
        assert_eq!(reasons(&run), ["0 of 3 nodes can take it: 3 outside its pod affinity"]);
    }
    let told = Sandbox::new().with("dump", list(&items)).run("explain dump --task default/web").ok().stdout;
    assert!(
        told.contains("30.0 s (100%): there was room, but there were only nodes outside its pod affinity"),
        "{told}"
    );
}

#[test]
fn a_required_spread_waits_for_the_full_zone_and_a_preferred_one_does_not() {
    // Zone b has room for two, so zone a may take three, though it has room for four.
    let run = |when| first_fit(&on_three(times(6, "p", "2", &spread("p", ZONE, when))));
    assert_eq!(machines(&run("DoNotSchedule"))[..5], ["a1", "b1", "a1", "b1", "a2"]);
    assert_eq!([starts(&run("DoNotSchedule"))[5], starts(&run("ScheduleAnyway"))[5]], [100.0, 0.0]);
}

#[test]
fn preferences_go_before_the_policy() {
    let zone =
        json!({"weight": 1, "preference": {"matchExpressions": [{"key": ZONE, "operator": "In", "values": ["b"]}]}});
    let of_db = |which: &str| json!({"affinity": {which: {PREFERRED: [{"weight": 5, "podAffinityTerm": term("db", HOSTNAME)}]}}});
    let mut items = on_three([
        pod("db", "1", json!({"affinity": {"nodeAffinity": {PREFERRED: [zone]}}})),
        pod("friend", "1", of_db("podAffinity")),
        pod("foe", "1", of_db("podAntiAffinity")),
    ]);
    items[0]["spec"] = json!({"taints": [{"key": "old", "effect": "PreferNoSchedule"}]});
    for policy in ["best-fit", "loom", "round-robin", "random"] {
        assert_eq!(machines(&checked(&dump(&items), policy)), ["b1", "b1", "a2"], "{policy}");
    }
}

#[test]
fn every_resource_counts_exactly_and_a_pod_without_cpu_fits_a_full_node() {
    let asking = |name, requests| pod(name, "0", json!({"containers": [{"resources": {"requests": requests}}]}));
    let disk = with(node("n", "a"), json!({"status": {"allocatable": {"ephemeral-storage": "10Gi"}}}));
    let run = first_fit(&[
        disk,
        asking("all", json!({"cpu": "4", "memory": "7Gi", "ephemeral-storage": "6Gi"})),
        asking("byte", json!({"memory": "1073741825"})),
        asking("disk", json!({"ephemeral-storage": "5Gi"})),
        asking("fits", json!({"memory": "1Gi"})),
        asking("pages", json!({"hugepages-2Mi": "2Mi"})),
    ]);
    assert_eq!(starts(&run), [0.0, 100.0, 100.0, 0.0]);
    assert_eq!(reasons(&run), ["0 of 1 nodes can take it: 1 with too little free hugepages-2Mi"]);
}

#[test]
fn a_pod_goes_where_its_volume_is_within_the_limit_on_attachments() {
    let storage =
        [volume("v0", "1Gi", "b"), volume("v1", "1Gi", "b"), claim("c0", "1Gi", "v0"), claim("c1", "1Gi", "v1")];
    let pods = ["c0", "c1", "c0"].into_iter().zip(0..).map(|(claim, at)| pod(&format!("p{at}"), "1", claiming(claim)));
    let run = first_fit(&on_three(storage.into_iter().chain([attach_limit("b1", 1)]).chain(pods)));
    assert_eq!((machines(&run), starts(&run)), (vec!["b1".to_owned(); 3], vec![0.0, 100.0, 0.0]));
}

#[test]
fn claims_that_wait_for_a_consumer_get_a_volume_each() {
    let storage = [class("kubernetes.io/no-provisioner"), volume("small", "1Gi", "a"), volume("large", "9Gi", "b")];
    let claims = [("c0", "5Gi"), ("c1", "1Gi"), ("c2", "1Gi")];
    let pods = claims.iter().flat_map(|(name, size)| [claim(name, size, ""), service(name, "1", claiming(name))]);
    let run = first_fit(&on_three(storage.into_iter().chain(pods)));
    assert_eq!(machines(&run), ["b1", "a1", ""]);
    assert_eq!(reasons(&run), ["0 of 3 nodes can take it: 3 out of reach of its volumes"]);
}

#[test]
fn a_gang_of_any_kind_starts_whole_and_holds_nothing_until_then() {
    let gang = json!({"gang": {"minCount": 3}});
    let made = |kind, version: &str, spec| object(kind, "g", json!({"apiVersion": version, "spec": spec}));
    for (object, member) in [
        (group("g", 3), in_group("g")),
        (
            made("PodGroup", "scheduling.volcano.sh/v1beta1", json!({"minMember": 3})),
            json!({"metadata": {"annotations": {"scheduling.k8s.io/group-name": "g"}}}),
        ),
        (
            made("PodGroup", "scheduling.k8s.io/v1alpha2", json!({"schedulingPolicy": gang})),
            json!({"spec": {"schedulingGroup": {"podGroupName": "g"}}}),
        ),
        (
            made("Workload", "scheduling.k8s.io/v1alpha1", json!({"podGroups": [{"name": "w", "policy": gang}]})),
            json!({"spec": {"workloadRef": {"name": "g", "podGroup": "w"}}}),
        ),
        // Without its pod group, all of its pods are needed.
        (class("none"), in_group("g")),
    ] {
        let members = times(3, "g", "4", &json!({})).into_iter().map(|pod| with(pod, member.clone()));
        let items = on_three([object, pod("first", "4", json!({}))].into_iter().chain(members).chain([pod(
            "last",
            "4",
            json!({}),
        )]));
        assert_eq!(starts(&first_fit(&items)), [0.0, 100.0, 100.0, 100.0, 0.0]);
    }
    let members = times(4, "g", "4", &json!({})).into_iter().map(|pod| with(pod, in_group("g")));
    let run = first_fit(&on_three(members.chain([group("g", 4)])));
    assert_eq!(reasons(&run), ["its gang needs 4 pods at once, and the nodes take fewer"; 4]);
}

#[test]
fn pinned_leaves_pods_on_a_cordoned_node_and_gives_pending_ones_what_is_left() {
    let on = |name, node| {
        let pod = service(name, "3", with(apart("old", ZONE), json!({"nodeName": node})));
        with(pod, json!({"metadata": {"creationTimestamp": "1970-01-01T00:00:10Z"}}))
    };
    let mut items = on_three([
        service("pending0", "3", json!({})),
        service("pending1", "3", json!({})),
        on("old0", "a1"),
        on("old1", "a2"),
    ]);
    items[0]["spec"] = json!({"unschedulable": true});
    let run = checked(&dump(&items), "pinned");
    assert_eq!((machines(&run), starts(&run)), (["b1", "", "a1", "a2"].map(String::from).into(), vec![10.0; 3]));
    assert_eq!(reasons(&run), ["0 of 3 nodes can take it: 2 with too little free cpu, 1 cordoned"]);
}

#[test]
fn pinned_keeps_the_pods_of_a_node_that_has_less_than_they_hold() {
    let on_it = |name| service(name, "3", json!({"nodeName": "n"}));
    let run = checked(
        &dump(&[node("n", "a"), on_it("a"), on_it("b"), service("c", "1m", json!({})), service("d", "0", json!({}))]),
        "pinned",
    );
    assert_eq!(machines(&run), ["n", "n", "", "n"]);
}

#[test]
fn what_the_file_lacks_or_a_table_cannot_hold_is_told() {
    let sandbox = Sandbox::new().with("dump", list(&on_three([pod("p", "1", with(claiming("c"), port()))])));
    let told = sandbox.run("convert dump").ok().stderr;
    assert!(told.contains("1 pod(s), the first here, need persistentvolumeclaims that the file lacks"), "{told}");
    assert!(told.contains("the rules of pods have no columns"), "{told}");
}
