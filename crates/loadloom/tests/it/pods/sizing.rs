//! `size` on a dump.

use serde_json::{Value, json};

use super::*;
use crate::support::Sandbox;

fn on(node: &str, pod: Value) -> Value {
    with(pod, json!({"spec": {"nodeName": node}}))
}

/// Six nodes that differ a little in memory, each with a daemon of one core, and one that runs the control plane.
fn cluster(pods: impl IntoIterator<Item = Value>) -> Sandbox {
    let nodes = (0..6).flat_map(|at| {
        let name = format!("n{at}");
        let memory = json!({"status": {"allocatable": {"memory": format!("{}Ki", 8_000_000 + 4 * at)}}});
        let tie = json!([{"matchFields": [{"key": "metadata.name", "operator": "In", "values": [name]}]}]);
        let daemon = service(
            &format!("agent{at}"),
            "1",
            json!({"affinity": {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": tie}}}}),
        );
        [with(node(&name, "a"), memory), on(&name, owned(daemon, "DaemonSet", "agent"))]
    });
    let role = "node-role.kubernetes.io/control-plane";
    let master =
        json!({"metadata": {"labels": {role: ""}}, "spec": {"taints": [{"key": role, "effect": "NoSchedule"}]}});
    Sandbox::new().with("dump", list(&Vec::from_iter(nodes.chain([with(node("master", "a"), master)]).chain(pods))))
}

fn spare(sandbox: &Sandbox) -> Value {
    sandbox.run("size dump --json").json()["spare_nodes"].take()
}

#[test]
fn the_emptiest_nodes_can_go_as_far_as_daemons_leave_room_on_the_rest() {
    // A node has 3 cores beside its daemon, so 7 pods of one core need 3 nodes.
    let sandbox = cluster(
        [5, 5, 5, 3, 3, 1, 1]
            .into_iter()
            .zip(0..)
            .map(|(node, at)| on(&format!("n{node}"), service(&format!("p{at}"), "1", json!({})))),
    );
    assert_eq!(spare(&sandbox), json!(["n0", "n2", "n4"]));
    assert!(sandbox.run("size dump").ok().stdout.contains("These nodes can go: n0, n2, n4."));
}

#[test]
fn nodes_stay_for_pods_that_must_be_apart_or_that_name_them() {
    let pods =
        |spec: Value| (0..4).map(move |at| on(&format!("n{at}"), service(&format!("p{at}"), "100m", spec.clone())));
    assert_eq!(spare(&cluster(pods(apart("p", HOSTNAME)))), json!(["n4", "n5"]));
    assert_eq!(spare(&cluster(pods(port()))), json!(["n4", "n5"]));
    let tied = service("tied", "0", json!({"nodeSelector": {HOSTNAME: "n5"}}));
    assert_eq!(spare(&cluster(pods(json!({})).chain([tied]))), json!(["n0", "n1", "n2", "n3", "n4"]));
}

#[test]
fn machines_to_buy_each_run_the_daemons_and_count_as_nodes_of_their_own() {
    let sandbox = cluster((0..5).map(|at| service(&format!("p{at}"), "2", apart("p", HOSTNAME))));
    let sandbox = sandbox.with("types.csv", "name,count,cores,price_per_hour\nsmall,9,2,1\nmedium,9,3,2\nhuge,9,64,3");
    let answer = sandbox.run("size dump -c types.csv -g max_wait<1 --json").json();
    assert_eq!(answer["best"]["machines"], json!({"small": 0, "medium": 5, "huge": 0}));
}
