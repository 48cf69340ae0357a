//! Who is evicted for whom.

use super::*;

/// Nodes of 4 cores, each with pods of these cores and priorities. They are called `p0`, `p1` and so on.
fn full(nodes: &[&[(u64, i32)]]) -> World {
    let mut world = World::new("loom", &vec![4000; nodes.len()]);
    let pods = nodes.iter().enumerate().flat_map(|(at, pods)| pods.iter().map(move |pod| (at, pod)));
    for (serial, (at, &(cores, priority))) in pods.enumerate() {
        world.put(&format!("p{serial}"), guest(1000 * cores).ranked(priority).on(&format!("n{at}")));
    }
    world
}

fn victims(mut world: World, cores: u64) -> Vec<String> {
    world.put("urgent", guest(1000 * cores).ranked(10));
    assert!(world.step(1.0).is_empty());
    world.evictions()
}

#[test]
fn the_victims_are_the_lowest_and_then_the_fewest() {
    assert_eq!(victims(full(&[&[(4, 5)], &[(1, 1), (1, 1), (2, 9)]]), 2), ["p1", "p2"]);
    assert_eq!(victims(full(&[&[(1, 1), (1, 1), (2, 9)], &[(2, 1), (2, 9)]]), 2), ["p3"]);
    assert_eq!(victims(full(&[&[(2, 1), (1, 1), (1, 1)]]), 2), ["p0"]);
}

#[test]
fn no_pod_is_evicted_for_an_equal_nor_in_vain_nor_for_one_that_never_preempts() {
    assert!(victims(full(&[&[(4, 10)], &[(3, 11), (1, 0)]]), 2).is_empty());
    let mut world = full(&[&[(4, 0)]]);
    world.put("polite", guest(1000).ranked(10).with(json!({"spec": {"preemptionPolicy": "Never"}})));
    assert!(world.step(5.0).is_empty() && world.evictions().is_empty());
}

#[test]
fn a_budget_is_broken_only_if_there_is_no_other_way() {
    let guarded = |others: i32| {
        let mut world = full(&[&[], &[(4, others)]]);
        world.put("db", guest(4000).on("n0"));
        world.put_other(Kind::Budgets, "db", json!({"spec": {"selector": {"matchLabels": {"app": "db"}}}}));
        victims(world, 1)
    };
    assert_eq!([guarded(9), guarded(10)], [["p0"], ["db"]]);
}

#[test]
fn the_room_is_kept_for_the_nominee_and_nobody_else_is_evicted_while_it_waits() {
    let mut world = full(&[&[(2, 0), (2, 0)], &[(4, 1)]]);
    world.put("urgent", guest(4000).ranked(10));
    world.step(1.0);
    assert_eq!(world.evictions(), ["p0", "p1"]);
    let mut notes = std::iter::from_fn(|| world.scheduler.next_note());
    assert_eq!(notes.find_map(|note| note.condition?.nominated).unwrap(), "n0");
    world.delete("p0");
    world.put("small", guest(1000));
    assert!(world.step(2.0 * MAX_HOLD).is_empty() && world.evictions().is_empty());
    assert_eq!(world.reason("urgent"), "it goes to n0 once it has preempted default/p1");
    world.delete("p1");
    assert_eq!(world.step(0.0), ["urgent n0"]);
}

#[test]
fn a_nomination_outlasts_a_restart_and_ends_if_room_comes_elsewhere() {
    let mut world = full(&[&[], &[(4, 0)]]);
    world.put("leaving", guest(4000).on("n0").with(json!({"metadata": {"deletionTimestamp": "2030-01-01T00:00:00Z"}})));
    world.put("urgent", guest(4000).ranked(10).with(json!({"status": {"nominatedNodeName": "n0"}})));
    assert!(world.step(1.0).is_empty() && world.evictions().is_empty());
    world.finish("p0", 1);
    assert_eq!(world.step(0.0), ["urgent n1"]);
}

#[test]
fn a_pod_that_only_holds_a_port_is_a_victim_too() {
    let mut world = full(&[&[(1, 0)]]);
    world.put("listener", Guest { port: true, ..guest(0).on("n0") });
    world.put("urgent", Guest { port: true, ..guest(1000).ranked(1) });
    world.step(1.0);
    assert_eq!(world.evictions(), ["listener"]);
}
