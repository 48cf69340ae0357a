//! Claims that wait for their first consumer.

use super::*;

/// With a pod `p` whose claim `c` is open.
fn world() -> World {
    let mut world = World::new("best-fit", &[1000]);
    world.put_other(
        Kind::StorageClasses,
        "s",
        json!({"provisioner": "csi", "volumeBindingMode": "WaitForFirstConsumer"}),
    );
    put_claim(&mut world, json!({}));
    world.put("p", guest(1000).with(json!({"spec": {"volumes": [{"persistentVolumeClaim": {"claimName": "c"}}]}})));
    world
}

fn put_claim(world: &mut World, more: Value) {
    world.put_other(Kind::Claims, "c", with(json!({"spec": {"storageClassName": "s"}}), more));
}

fn selected() -> Value {
    json!({"metadata": {"annotations": {"volume.kubernetes.io/selected-node": "n0"}}})
}

#[test]
fn a_pod_keeps_its_room_while_its_volume_is_made_and_is_bound_after() {
    let mut world = world();
    assert!(world.step(0.0).is_empty());
    assert!(
        matches!(&world.requests()[..], [Request::SelectNode { claim, node, .. }] if claim == "default/c" && node == "n0")
    );
    put_claim(&mut world, selected());
    world.put("other", guest(1000));
    assert!(world.step(MAX_HOLD).is_empty() && world.requests().is_empty());
    world.put_other(Kind::Volumes, "v", json!({}));
    put_claim(&mut world, json!({"spec": {"volumeName": "v"}, "status": {"phase": "Bound"}}));
    assert_eq!(world.step(0.0), ["p n0"]);
}

#[test]
fn it_gives_the_room_up_if_the_volume_cannot_be_made_or_takes_too_long() {
    for is_turned_down in [true, false] {
        let mut world = world();
        world.step(0.0);
        put_claim(&mut world, selected());
        world.put("other", guest(1000));
        assert!(world.step(1.0).is_empty());
        is_turned_down.then(|| put_claim(&mut world, json!({})));
        assert_eq!(world.step(if is_turned_down { 0.0 } else { 600.0 }), ["other n0"]);
    }
}
