//! Gangs start whole, and do not stay half bound.

use super::*;

fn member() -> Guest {
    guest(1000).with(json!({"spec": {"schedulingGroup": {"podGroupName": "g"}}}))
}

/// With a group of three, and nodes that each take one pod.
fn world(policy: &str, nodes: usize) -> World {
    let mut world = World::new(policy, &vec![1000; nodes]);
    world.put_other(Kind::PodGroups, "g", json!({"spec": {"schedulingPolicy": {"gang": {"minCount": 3}}}}));
    world
}

#[test]
fn under_every_policy_no_pod_of_a_gang_is_bound_until_all_fit() {
    for entry in POLICIES.iter().filter(|entry| check_policy(&PolicySpec::of(entry)).is_ok()) {
        let mut world = world(entry.name, 3);
        let settle = |world: &mut World| (0..3).flat_map(|_| world.step(MAX_HOLD)).count();
        world.put("other", guest(1000).on("n0"));
        ["g0", "g1", "g2"].into_iter().for_each(|name| world.put(name, member()));
        assert_eq!(settle(&mut world), 0, "{}", entry.name);
        assert_eq!(world.reason("g1"), "its gang needs 3 pods at once, and the nodes take fewer");
        world.finish("other", 1);
        assert_eq!(settle(&mut world), 3, "{}", entry.name);
    }
}

#[test]
fn a_gang_waits_for_its_group_and_for_all_its_pods() {
    let mut world = World::new("loom", &[4000]);
    ["g0", "g1"].into_iter().for_each(|name| world.put(name, member()));
    assert!(world.step(1.0).is_empty());
    assert_eq!(world.reason("g0"), "its pod group `default/g` does not exist");
    world.put_other(Kind::PodGroups, "g", json!({"spec": {"schedulingPolicy": {"gang": {"minCount": 3}}}}));
    assert!(world.step(1.0).is_empty());
    assert_eq!(world.reason("g0"), "its gang needs 3 pods at once, and has 2");
    world.put("g2", member());
    assert_eq!(world.step(0.0).len(), 3);
    // Those that have succeeded still count, so a later one goes alone.
    ["g0", "g1", "g2"].into_iter().for_each(|name| world.finish(name, 1));
    world.put("g3", member());
    assert_eq!(world.step(0.0), ["g3 n0"]);
}

#[test]
fn a_half_bound_gang_is_completed_before_older_pods_or_else_given_up() {
    for (nodes, bound, evicted) in [(3, &["g1 n1", "g2 n2"][..], &[][..]), (2, &["older n1"], &["g0"])] {
        let mut world = world("fcfs", nodes);
        world.put("older", guest(1000));
        world.put("g0", member().on("n0"));
        ["g1", "g2"].into_iter().for_each(|name| world.put(name, member()));
        assert_eq!(world.step(0.0), bound);
        (0..15).for_each(|_| drop(world.step(1.0)));
        assert_eq!(world.evictions(), evicted);
    }
}

#[test]
fn a_gang_that_has_run_and_lost_a_pod_is_left_to_run() {
    let mut world = world("loom", 2);
    let created =
        |time: &str| member().with(json!({"metadata": {"creationTimestamp": format!("2020-01-01T{time}:00Z")}}));
    world.put("g0", created("00:00").on("n0"));
    world.put("g1", created("00:00").on("n1"));
    world.put("replacement", created("09:00"));
    (0..5).for_each(|_| drop(world.step(MAX_HOLD)));
    assert!(world.evictions().is_empty());
}

#[test]
fn a_gang_preempts_only_if_all_of_it_then_fits_and_is_preempted_whole() {
    let mut world = world("loom", 3);
    [0, 0, 5]
        .into_iter()
        .enumerate()
        .for_each(|(at, rank)| world.put(&format!("p{at}"), guest(1000).ranked(rank).on(&format!("n{at}"))));
    ["g0", "g1", "g2"].into_iter().for_each(|name| world.put(name, member().ranked(5)));
    assert!(world.step(2.0).is_empty() && world.evictions().is_empty());
    world.delete("p2");
    assert!(world.step(2.0).is_empty());
    assert_eq!(world.evictions(), ["p0", "p1"]);
    world.delete("p0");
    assert!(world.step(2.0).is_empty());
    world.delete("p1");
    assert_eq!(world.step(0.0).len(), 3);
    world.put("urgent", guest(1000).ranked(9));
    world.step(2.0);
    assert_eq!(world.evictions(), ["g0", "g1", "g2"]);
}
