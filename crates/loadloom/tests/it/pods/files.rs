//! The output of `kubectl get -o json`, and Alibaba's GPU lists.

use loadloom::{Cluster, Simulation, Workload};
use loadloom_core::pods::{CPU, MEMORY};
use loadloom_formats::kubernetes::{Pod, PodObject};
use serde_json::{Value, json};

use super::list;
use crate::support::{Sandbox, checked, finish, finishes, machines, run, traces};

fn node(name: &str, metadata: Value, spec: Value) -> Value {
    let mut node = json!({"kind": "Node", "metadata": metadata, "spec": spec});
    node["metadata"]["name"] = name.into();
    node["status"] = json!({"capacity": {"cpu": "4"}, "allocatable": {"cpu": "2", "memory": "1Gi", "pods": "110"}});
    node
}

/// A pod of two cores that was created at midnight, and ran for a minute.
fn pod(name: &str, mut spec: Value) -> Value {
    spec["containers"] = json!([{"name": "main", "resources": {"requests": {"cpu": "2"}}}]);
    let ended = json!([{"state": {"terminated": {"finishedAt": "1970-01-01T00:06:00Z"}}}]);
    json!({
        "kind": "Pod",
        "metadata": {"name": name, "namespace": "lab", "creationTimestamp": "1970-01-01T00:00:00Z"},
        "spec": spec,
        "status": {"phase": "Succeeded", "startTime": "1970-01-01T00:05:00Z", "containerStatuses": ended},
    })
}

#[test]
fn pods_replay_on_the_nodes_that_they_may_use() {
    let taints = json!({"taints": [{"key": "gpu", "effect": "NoSchedule"}]});
    let nodes = [
        node("cordoned", json!({}), json!({"unschedulable": true})),
        node("tainted", json!({"labels": {"zone": "b"}, "annotations": {"loadloom/speed": "2"}}), taints),
        node("plain", json!({"labels": {"zone": "a"}}), json!({})),
    ];
    let pods = [
        pod("first", json!({})),
        pod("second", json!({})),
        pod("tolerant", json!({"nodeSelector": {"zone": "b"}, "tolerations": [{"key": "gpu", "operator": "Exists"}]})),
        pod("homeless", json!({"nodeSelector": {"zone": "c"}})),
    ];
    let apart = run(&list(&pods), &list(&nodes), "best-fit");
    assert_eq!(machines(&apart), ["plain", "plain", "tainted", ""]);
    assert_eq!(finishes(&apart), [60.0, 120.0, 30.0]);
    // `kubectl get nodes,pods` gives both in one file.
    let both = Simulation::new(&Workload::parse(list(&[&nodes[..], &pods].concat())).unwrap());
    assert_eq!(finishes(&checked(&both, "best-fit")), finishes(&apart));
}

#[test]
fn requests_add_up_as_in_kubernetes() {
    let container = |cpu| json!({"name": "c", "resources": {"requests": {"cpu": cpu}}});
    let sidecar = |cpu| json!({"restartPolicy": "Always", "resources": {"requests": {"cpu": cpu}}});
    let requests = |pod: Value| -> (u64, u64) {
        let resources = Pod::from(serde_json::from_value::<PodObject>(pod).unwrap()).rules.amounts;
        [CPU, MEMORY].map(|name| resources.get(name).copied().unwrap_or(0)).into()
    };
    // The second init container runs beside the first sidecar: 900 + 200. That is more than 1000 alone, or 300 + 200 + 50.
    let init = [container("1"), sidecar("200m"), container("900m"), sidecar("50m")];
    let spec = json!({"initContainers": init, "containers": [container("0.3")], "overhead": {"cpu": "10m"}});
    assert_eq!(requests(json!({"spec": spec})), (1110, 0));
    // 2000 + 250 is now the most.
    assert_eq!(requests(json!({"spec": {"initContainers": init, "containers": [container("2")]}})), (2250, 0));
    // The pod's own request replaces the sum, and a limit stands in for a request.
    let limited = json!({"resources": {"limits": {"memory": "1.5Ki"}}});
    let spec = json!({"resources": {"requests": {"cpu": 3}}, "containers": [container("1"), limited]});
    assert_eq!(requests(json!({"spec": spec})), (3000, 1536));
    // A watch's bookmark is a pod like this.
    assert_eq!(requests(json!({"spec": {"containers": null}})), (0, 0));
    // A container that is being shrunk still holds what it had.
    let status = json!({"containerStatuses": [container("2")]});
    assert_eq!(requests(json!({"spec": {"containers": [container("1")]}, "status": status})), (2000, 0));
    // So does a pod that is resized as a whole; but what its node can never grant does not count.
    let resized =
        |wanted, status| requests(json!({"spec": {"resources": {"requests": {"cpu": wanted}}}, "status": status}));
    let mut status =
        json!({"resources": {"requests": {"cpu": "2", "memory": "1"}}, "allocatedResources": {"cpu": "3"}});
    assert_eq!([resized("1", status.clone()), resized("4", status.clone())], [(3000, 0), (4000, 0)]);
    status["conditions"] = json!([{"type": "PodResizePending", "reason": "Infeasible"}]);
    assert_eq!(resized("4", status), (3000, 0));
}

#[test]
fn a_pod_that_still_runs_has_no_end_unless_it_states_one() {
    let [done, mut running, mut pending, mut estimated] = ["a", "b", "c", "d"].map(|name| pod(name, json!({})));
    running["status"] = json!({"phase": "Running", "startTime": "1970-01-01T00:01:00Z"});
    (pending["status"], estimated["status"]) = (json!({}), json!({}));
    estimated["metadata"]["annotations"] = json!({"loadloom/estimate": "10s"});
    let pods = list(&[done, running, pending, estimated]);
    let run = crate::support::run(&pods, "cores\n8", "fcfs");
    let lengths: Vec<f64> = run.schedule().map(|row| row.finish.unwrap() - row.start.unwrap()).collect();
    // The pending pod never started and has no estimate. All were created at once, so the running one stays for a year.
    assert_eq!((lengths, run.metrics().tasks.skipped), (vec![60.0, 365.0 * 86_400.0, 10.0], 1));
    let misspelled = Sandbox::new().with("pods", pods.replace("loadloom/estimate", "loadloom/estimat"));
    misspelled.run("inspect pods").refused(&["did you mean `estimate`?"]);
}

#[test]
fn faulty_lists_are_refused_at_their_line() {
    let nodes = list(&[node("a", json!({}), json!({}))]);
    let line = nodes.lines().position(|line| line.contains("1Gi")).unwrap() + 1;
    for (text, words) in [
        (nodes.replace("1Gi", "1GB"), &[&format!("f:{line}:"), "`1GB` is not a quantity"][..]),
        (nodes.replace("\"Node\"", "\"Service\""), &["f:4:", "`Service`"]),
        (nodes[..nodes.len() - 9].to_owned(), &["EOF"]),
        (list(&[]), &["the list is empty"]),
        (list(&[pod("a", json!({})), pod("a", json!({}))]), &["duplicate id `lab/a`"]),
    ] {
        Sandbox::new().with("f", text).run("inspect f").refused(words);
    }
}

#[test]
fn a_policy_that_plans_ahead_is_refused_with_those_that_fit() {
    let refusal = |policy| Sandbox::new().run(&format!("schedule-pods --kubeconfig missing --policy {policy}"));
    refusal("heft").refused(&["the whole workload", "best-fit", "mipsm", "kmeans"]);
    refusal("pinned").refused(&["a machine for each task"]);
    refusal("mipsm").refused(&[if cfg!(feature = "kubernetes") { "missing" } else { "--features kubernetes" }]);
}

#[test]
fn a_pod_of_alibaba_keeps_to_its_models_of_gpu() {
    let nodes = "sn,cpu_milli,memory_mib,gpu,model\nn0,8000,1024,0,\nn1,8000,1024,1,T4\nn2,8000,1024,1,A10\n";
    let pods = "name,cpu_milli,memory_mib,num_gpu,gpu_milli,gpu_spec,creation_time,deletion_time,scheduled_time\n\
                a,500,1,1,500,A10|G2,0,15,5\nb,500,1,1,500,A10,0,10,0\nc,500,1,1,500,A10,0,10,0\nd,500,1,1,1000,nan,0,1,0\n";
    let replay = run(pods, nodes, "first-fit");
    assert_eq!(machines(&replay), ["n2", "n2", "n2", "n1"]);
    assert_eq!(finishes(&replay), [10.0, 10.0, 20.0, 1.0]);
    let summed = Sandbox::new().with("f", format!("{nodes}Total,24000,3072,2,\n")).run("inspect f").ok();
    assert!(summed.stderr.contains("f:5:"), "{summed:?}");
}

#[test]
fn the_lists_of_alibaba_load_with_the_reference_figures() {
    let Some((folder, facts)) = traces() else { return };
    let name = |file| format!("alibaba-gpu-2023/openb_{file}.csv");
    for (file, pairs) in [
        ("node_list_all_node", &[("machines", "rows"), ("cores", "total_cores"), ("gpus", "gpus")][..]),
        ("pod_list_multigpu50", &[("tasks", "rows"), ("max_cores", "max_cores")]),
        (
            "pod_list_default",
            &[("tasks", "usable_jobs"), ("skipped", "unknown_runtime"), ("core_seconds", "total_core_seconds")],
        ),
    ] {
        let got = finish(Sandbox::new().command("inspect --json").arg(folder.join(name(file))), b"").json();
        for (key, fact) in pairs {
            let (got, fact) = (got[key].as_f64().unwrap(), facts[&name(file)]["facts"][fact].as_f64().unwrap());
            // The reference's core-seconds are rounded to a whole number.
            assert!(
                (got - fact).abs() <= if *key == "core_seconds" { 0.5 } else { 0.0 },
                "{file} {key}: {got}, not {fact}"
            );
        }
    }
    let cluster = Cluster::read(folder.join(name("node_list_all_node"))).unwrap();
    let pods = Workload::read(folder.join(name("pod_list_default"))).unwrap();
    assert_eq!(checked(&Simulation::new(&pods).cluster(&cluster), "best-fit").metrics().tasks.finished, 7255);
}

#[test]
fn yaml_is_refused_with_the_flag_for_json() {
    Sandbox::new().with("p", "apiVersion: v1\nitems: []\nkind: List").run("inspect p").refused(&["YAML", "-o json"]);
}
