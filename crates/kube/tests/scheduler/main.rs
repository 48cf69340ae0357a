//! The scheduler's logic, on a virtual clock and against a plain model of a cluster.

mod gangs;
mod preemption;
mod volumes;

use std::collections::BTreeMap;

use loadloom_core::{Amounts, Stream, seeded};
use loadloom_formats::kubernetes::{Kind, NodeObject, Pod, PodObject};
use loadloom_kube::{Binding, Reply, Request, Scheduler, Settings, Usage, check_policy};
use loadloom_policies::{POLICIES, PolicySpec};
use rand::Rng;
use serde_json::{Value, json};

const MAX_HOLD: f64 = 60.0;

#[derive(Clone, Copy, Debug)]
struct Host {
    millis: u64,
    pods: usize,
    zone: u32,
}

#[derive(Clone, Debug, Default)]
struct Guest {
    millis: u64,
    port: bool,
    zone: Option<u32>,
    service: bool,
    foreign: bool,
    priority: i32,
    kind: &'static str,
    node: Option<String>,
    /// Further fields of its object.
    more: Vec<Value>,
}

struct World {
    scheduler: Scheduler,
    now: f64,
    nodes: BTreeMap<String, Host>,
    pods: BTreeMap<String, Guest>,
}

fn pod(name: &str, guest: &Guest, status: Value) -> Pod {
    let ports = if guest.port { json!([{"hostPort": 80}]) } else { json!([]) };
    let object = json!({
        "metadata": {"name": name, "uid": name, "labels": {"app": name.trim_end_matches(char::is_numeric)}, "annotations": {"loadloom/kind": guest.kind}},
        "spec": {
            "schedulerName": if guest.foreign { "other" } else { "loadloom" },
            "nodeName": guest.node.clone().unwrap_or_default(),
            "priority": guest.priority,
            "restartPolicy": if guest.service { "Always" } else { "Never" },
            "nodeSelector": guest.zone.map_or(json!({}), |zone| json!({"zone": zone.to_string()})),
            "containers": [{"ports": ports, "resources": {"requests": {"cpu": format!("{}m", guest.millis)}}}],
        },
        "status": status,
    });
    serde_json::from_value::<PodObject>(guest.more.iter().cloned().fold(object, with)).unwrap().into()
}

/// `object` with the fields of `more`, at any depth.
fn with(mut object: Value, more: Value) -> Value {
    let Value::Object(fields) = more else { return more };
    fields.into_iter().for_each(|(key, value)| object[&key] = with(object[&key].take(), value));
    object
}

impl Guest {
    fn on(self, node: &str) -> Self {
        Self { node: Some(node.to_owned()), ..self }
    }

    fn ranked(self, priority: i32) -> Self {
        Self { priority, ..self }
    }

    fn with(mut self, more: Value) -> Self {
        self.more.push(more);
        self
    }
}

fn guest(millis: u64) -> Guest {
    Guest { millis, ..Guest::default() }
}

impl World {
    fn new(policy: &str, millis: &[u64]) -> Self {
        let settings = Settings {
            name: "loadloom".to_owned(),
            policy: policy.parse().unwrap(),
            seed: 1,
            max_hold: MAX_HOLD,
            pack_replicas: false,
        };
        let mut world =
            Self { scheduler: Scheduler::new(settings), now: 1.8e9, nodes: BTreeMap::new(), pods: BTreeMap::new() };
        world.scheduler.advance(world.now);
        world.scheduler.end_listing(Kind::Pods);
        for (at, &millis) in millis.iter().enumerate() {
            world.put_node(&format!("n{at}"), Host { millis, pods: 110, zone: 0 });
        }
        world
    }

    fn put_node(&mut self, name: &str, host: Host) {
        let object = json!({
            "metadata": {"name": name, "labels": {"zone": host.zone.to_string()}},
            "status": {"allocatable": {"cpu": format!("{}m", host.millis), "memory": "1Gi", "pods": host.pods}},
        });
        self.scheduler.put_node(serde_json::from_value::<NodeObject>(object).unwrap().into());
        self.nodes.insert(name.to_owned(), host);
    }

    fn put(&mut self, name: &str, guest: Guest) {
        self.scheduler.put_pod(pod(name, &guest, json!({})));
        self.pods.insert(name.to_owned(), guest);
    }

    fn put_other(&mut self, kind: Kind, name: &str, fields: Value) {
        let namespace = if [Kind::Volumes, Kind::StorageClasses].contains(&kind) { "" } else { "default" };
        let object = with(json!({"metadata": {"name": name, "namespace": namespace}}), fields);
        self.scheduler.put_other(kind, serde_json::from_value(object).unwrap());
    }

    fn requests(&mut self) -> Vec<Request> {
        std::iter::from_fn(|| self.scheduler.next_request()).collect()
    }

    /// The pods whose eviction has been asked for.
    fn evictions(&mut self) -> Vec<String> {
        let evicted = |request| if let Request::Evict { uid, .. } = request { Some(uid) } else { None };
        self.requests().into_iter().filter_map(evicted).collect()
    }

    /// Why a pod waits.
    fn reason(&self, name: &str) -> String {
        let verdict = self.scheduler.verdicts().into_iter().find(|verdict| verdict.id == format!("default/{name}"));
        verdict.unwrap().place.unwrap_err().message
    }

    /// Carries out the evictions, each of which must be for a waiting pod of higher priority.
    fn evict(&mut self) {
        for victim in self.evictions() {
            let priority = self.pods[&victim].priority;
            assert!(self.pods.values().any(|other| other.node.is_none() && other.priority > priority), "{victim}");
            self.delete(&victim);
        }
    }

    fn delete(&mut self, name: &str) {
        self.scheduler.remove_pod(&pod(name, &self.pods.remove(name).unwrap(), json!({})));
    }

    fn finish(&mut self, name: &str, seconds: u32) {
        let ended = json!([{"state": {"terminated": {"finishedAt": format!("1970-01-01T00:00:{seconds:02}Z")}}}]);
        let status = json!({"phase": "Succeeded", "startTime": "1970-01-01T00:00:00Z", "containerStatuses": ended});
        self.scheduler.put_pod(pod(name, &self.pods.remove(name).unwrap(), status));
    }

    fn fits(&self, guest: &Guest, node: &str) -> bool {
        let there = || self.pods.values().filter(|other| other.node.as_deref() == Some(node));
        self.nodes.get(node).is_some_and(|host| {
            (guest.millis == 0 || there().map(|other| other.millis).sum::<u64>() + guest.millis <= host.millis)
                && there().count() < host.pods
                && guest.zone.is_none_or(|zone| zone == host.zone)
                && !(guest.port && there().any(|other| other.port))
        })
    }

    fn decide(&mut self, seconds: f64) -> Vec<Binding> {
        self.now += seconds;
        self.scheduler.advance(self.now);
        self.scheduler.round().unwrap();
        std::iter::from_fn(|| self.scheduler.next_binding()).collect()
    }

    #[track_caller]
    fn bind(&mut self, binding: &Binding, reply: Reply) {
        let guest = self.pods[&binding.uid].clone();
        assert!(guest.node.is_none() && self.fits(&guest, &binding.node), "{binding:?} of {guest:?}");
        self.scheduler.settle(binding, reply);
        self.put(&binding.uid, Guest { node: Some(binding.node.clone()), ..guest });
    }

    /// Lets time pass and carries out all bindings, which it returns as `pod node`.
    fn step(&mut self, seconds: f64) -> Vec<String> {
        let bindings = self.decide(seconds);
        bindings.iter().for_each(|binding| self.bind(binding, Reply::Bound));
        bindings.iter().map(|binding| format!("{} {}", binding.uid, binding.node)).collect()
    }

    fn gauge(&self, name: &str) -> usize {
        self.scheduler.gauges().into_iter().find(|gauge| gauge.0 == name).unwrap().1
    }
}

fn churn(policy: &str, seed: u64) -> usize {
    let (mut world, mut rng, mut bound) = (World::new(policy, &[]), seeded(seed, Stream::Policy), 0);
    for serial in 0..400 {
        let mut below = |count: usize| rng.random_range(0..count.max(1) as u32) as usize;
        let (node, some) = (format!("n{}", below(6)), world.pods.keys().nth(below(world.pods.len())).cloned());
        let new = Guest {
            millis: [0, 100, 500, 1000, 1000, 2000, 3900][below(7)],
            port: below(5) == 0,
            zone: (below(4) == 0).then(|| below(3) as u32),
            service: below(4) == 0,
            priority: below(3) as i32 - 1,
            kind: ["", "a", "b"][below(3)],
            ..Guest::default()
        };
        match (below(30), some) {
            (0..=1, _) => world.put_node(
                &node,
                Host { millis: [1000, 2000, 4000][below(3)], pods: 2 + below(5), zone: below(2) as u32 },
            ),
            (2, _) if world.nodes.remove(&node).is_some() => world.scheduler.remove_node(&node),
            // These come without asking, and may overcommit their node.
            (3..=4, _) => world.put(&format!("p{serial}"), Guest { foreign: below(3) > 0, node: Some(node), ..new }),
            (5..=9, Some(name)) => world.delete(&name),
            (10..=18, Some(name)) if world.pods[&name].node.is_some() => world.finish(&name, below(60) as u32),
            _ => world.put(&format!("p{serial}"), new),
        }
        if below(3) > 0 {
            continue;
        }
        for binding in world.decide([0.01, 1.0, 9.0][below(3)]) {
            match below(12) {
                0 => world.scheduler.settle(&binding, Reply::Refused("denied".to_owned())),
                1 => world.scheduler.settle(&binding, Reply::Unsure("lost on the way there".to_owned())),
                2 => world.bind(&binding, Reply::Unsure("lost on the way back".to_owned())),
                _ => world.bind(&binding, Reply::Bound),
            }
            bound += 1;
        }
        if below(4) > 0 {
            world.evict();
        } else {
            world.requests().iter().for_each(|request| world.scheduler.fail_request(request, "denied"));
        }
    }
    for _ in 0..12 {
        world.step(MAX_HOLD);
        world.evict();
    }
    for (name, guest) in world.pods.iter().filter(|(_, guest)| guest.node.is_none()) {
        assert!(
            !world.nodes.keys().any(|node| world.fits(guest, node)),
            "{policy}, seed {seed}: {name} fits and waits"
        );
    }
    bound
}

#[test]
fn through_any_churn_every_policy_binds_what_fits_and_nothing_else() {
    let suited = POLICIES.iter().filter(|entry| check_policy(&PolicySpec::of(entry)).is_ok()).map(|entry| entry.name);
    let seeds = std::env::var("PROPTEST_CASES").map_or(4, |cases| cases.parse().unwrap());
    for policy in suited.chain(["first-fit:cap=0.5", "hierarchy:latency=2s", "mipsm:classifier=kmeans"]) {
        println!("{policy}");
        assert!((0..seeds).map(|seed| churn(policy, seed)).sum::<usize>() > 20 * seeds as usize, "{policy}");
    }
}

#[test]
fn a_policy_keeps_its_state_from_one_pod_to_the_next() {
    let mut world = World::new("round-robin", &[4000; 3]);
    for (name, expected) in [("a", "a n0"), ("b", "b n1"), ("c", "c n2"), ("d", "d n0")] {
        world.put(name, guest(100));
        assert_eq!(world.step(1.0), [expected]);
    }
}

#[test]
fn a_pod_is_not_queued_on_a_full_node_while_another_has_room() {
    let mut world = World::new("round-robin", &[1000, 3000]);
    ["a", "b", "c", "d", "e"].into_iter().for_each(|name| world.put(name, guest(1000)));
    assert_eq!(world.step(0.0).len(), 4);
    world.finish("a", 1);
    assert_eq!(world.step(0.0), ["e n0"]);
}

#[test]
fn the_highest_priority_gets_the_room() {
    for policy in ["best-fit", "mipsm", "kmeans", "easy", loadloom_policies::DEFAULT] {
        let mut world = World::new(policy, &[1000]);
        for (name, priority) in [("low", -5), ("middle", 0), ("high", 1000)] {
            world.put(name, Guest { priority, ..guest(600) });
        }
        assert_eq!(world.step(0.0), ["high n0"], "{policy}");
        world.finish("high", 1);
        assert_eq!(world.step(6.0), ["middle n0"], "{policy}");
    }
}

#[test]
fn a_hold_is_told_of_and_ends() {
    let mut world = World::new("kmeans", &[1000]);
    ["a", "b"].into_iter().for_each(|name| world.put(name, guest(450)));
    // The second would take the node past the cap of 0.8.
    assert_eq!(world.step(0.0), ["a n0"]);
    assert!(world.step(MAX_HOLD - 1.0).is_empty());
    let notes: Vec<_> = std::iter::from_fn(|| world.scheduler.next_note()).filter_map(|note| note.condition).collect();
    assert!(matches!(&notes[..], [only] if only.reason == "HeldByPolicy"), "{notes:?}");
    assert_eq!(world.step(2.0), ["b n0"]);
}

#[test]
fn a_pod_that_only_a_service_could_make_room_for_blocks_no_queue() {
    let mut world = World::new("fcfs", &[2000]);
    world.put("service", Guest { service: true, ..guest(1000) });
    world.put("wide", guest(2000));
    world.put("small", guest(500));
    assert_eq!(world.step(0.0), ["service n0", "small n0"]);
    // Now the wide one is worth waiting for, and nothing passes it.
    world.delete("service");
    world.step(1.0);
    world.put("late", guest(500));
    assert!(world.step(1.0).is_empty());
    world.finish("small", 1);
    assert_eq!(world.step(1.0), ["wide n0"]);
}

#[test]
fn run_times_that_were_learned_outlast_a_change_of_nodes() {
    let mut world = World::new("sjf", &[1000]);
    for (kind, seconds) in [("slow", 50), ("quick", 2)] {
        world.put(kind, Guest { kind, ..guest(1000) });
        world.step(1.0);
        world.finish(kind, seconds);
    }
    world.put_node("tiny", Host { millis: 1, pods: 1, zone: 0 });
    world.put("first", Guest { kind: "slow", ..guest(1000) });
    world.put("second", Guest { kind: "quick", ..guest(1000) });
    assert_eq!(world.step(1.0), ["second n0"]);
}

#[test]
fn measured_load_counts_where_there_is_any_and_requests_otherwise() {
    let mut world = World::new("mipsm", &[4000, 4000]);
    world.put("other", Guest { foreign: true, node: Some("n0".to_owned()), ..guest(2000) });
    world.put("a", guest(100));
    assert_eq!(world.step(1.0), ["a n1"]);
    let nodes =
        [("n0", 0), ("n1", 3)].map(|(name, cores)| (name.to_owned(), Amounts::new([cores * Amounts::ONE, 0, 0, 0])));
    world.scheduler.put_usage(&Usage { nodes: nodes.into(), ..Usage::default() });
    world.put("b", guest(100));
    assert_eq!(world.step(1.0), ["b n0"]);
    world.scheduler.put_usage(&Usage::default());
    world.put("c", guest(100));
    assert_eq!(world.step(1.0), ["c n1"]);
}

#[test]
fn a_binding_that_may_have_happened_keeps_its_room() {
    let mut world = World::new("best-fit", &[1000]);
    ["a", "b"].into_iter().for_each(|name| world.put(name, guest(1000)));
    let first = world.decide(0.0).remove(0);
    world.scheduler.settle(&first, Reply::Unsure("no reply".to_owned()));
    // A listing from before the binding changes nothing.
    world.scheduler.begin_listing(Kind::Pods);
    ["a", "b"].into_iter().for_each(|name| world.put(name, guest(1000)));
    world.scheduler.end_listing(Kind::Pods);
    assert!(world.decide(0.5).is_empty());
    let again = world.decide(1.0).remove(0);
    assert_eq!(again.uid, "a");
    world.scheduler.settle(&again, Reply::Refused("denied".to_owned()));
    assert_eq!(world.step(0.0), ["b n0"]);
}

#[test]
fn what_is_kept_stays_bounded() {
    let (mut world, mut most) = (World::new("best-fit", &[1000]), 0);
    for serial in 0..25_000 {
        let name = serial.to_string();
        world.put(&name, guest(1 + serial % 1000));
        assert_eq!(world.step(1.0).len(), 1);
        world.finish(&name, 1);
        most = most.max(world.gauge("ledger_records"));
    }
    assert_eq!([most, world.gauge("learned_pods"), world.gauge("pods")], [20_001, 10_000, 0]);
}

#[test]
fn a_nomination_keeps_room_only_from_pods_of_no_higher_priority() {
    for policy in ["loom", "fcfs", "best-fit", "round-robin"] {
        let mut world = World::new(policy, &[4000]);
        let nominee = Guest { foreign: true, ..guest(4000) };
        world.scheduler.put_pod(pod("nominee", &nominee, json!({"nominatedNodeName": "n0"})));
        world.put("equal", guest(3000));
        assert_eq!(world.step(1.0), [""; 0], "{policy}");
        world.put("higher", Guest { priority: 1, ..guest(1000) });
        assert_eq!(world.step(1.0), ["higher n0"], "{policy}");
        assert_eq!(world.step(2.0 * MAX_HOLD), [""; 0], "{policy}");
    }
}

#[test]
fn a_pod_that_was_held_too_long_leaves_the_node_that_the_first_waits_for() {
    let mut world = World::new("fcfs", &[4000]);
    world.put_node("zoned", Host { millis: 4000, pods: 110, zone: 1 });
    for (name, millis, zone) in [("job", 3000, Some(1)), ("wide", 4000, Some(1)), ("small", 1000, None)] {
        world.put(name, Guest { zone, ..guest(millis) });
        world.step(1.0);
    }
    assert_eq!(world.step(MAX_HOLD + 2.0), ["small n0"]);
}
