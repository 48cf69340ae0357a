//! The checker accepts a right schedule, and notices each kind of wrong one.

use loadloom_check::{
    End, Host, Link, Machine, Part, Quota, Rental, Reservation, Residence, Schedule, Segment, Stopping, Task, check,
};

fn task(name: &str, work: f64, machine: usize, start: f64, finish: f64) -> Task<'_> {
    let (one_core, parts) = (
        [1.0, 0.0, 0.0, 0.0],
        vec![Part { machine, share: 1.0, run_time: None, time_shared: machine == 1, allowed: true, card: None }],
    );
    let (end, segment) = (
        End::Finished,
        Some(Segment { placed: start, start, finish, work_done: Some(1.0), preempted: false, steps: vec![], parts }),
    );
    Task {
        name,
        submit: 0.0,
        work,
        asked: one_core,
        request: one_core,
        named: vec![1.0],
        used: one_core,
        steps: vec![],
        service: false,
        nodes: Some(1),
        time_limit: None,
        parents: vec![],
        expected: None,
        input: None,
        was_running: false,
        preemptible: true,
        previous: None,
        end,
        segment,
    }
}

/// `a` and then `b` on a space-shared core; `c` and `d` share the other, so both go at half speed until 20 s.
fn schedule() -> Schedule<'static> {
    let machine = |name| Machine {
        name,
        capacity: [1.0, 100.0, f64::INFINITY, 0.0],
        background: [0.0; 4],
        named: vec![2.0],
        speed: 1.0,
        bandwidth: 10.0,
        latency: 0.0,
        residences: vec![],
        frequencies: vec![],
        down: vec![],
        dark: vec![],
        rental: None,
        site: None,
    };
    let tasks = vec![
        task("a", 5.0, 0, 0.0, 5.0),
        task("b", 5.0, 0, 5.0, 10.0),
        task("c", 10.0, 1, 0.0, 20.0),
        task("d", 11.0, 1, 0.0, 21.0),
    ];
    Schedule {
        machines: vec![machine("space"), machine("time")],
        hosts: vec![],
        tasks,
        named: vec!["licence"],
        enforce: false,
        preemption: Stopping::Never,
        resume_cost: 0.0,
        checkpoint_period: None,
        quotas: vec![],
        reservations: vec![],
        start_delay: 0.0,
        uplinks: vec![],
        links: Default::default(),
        rent: 0.0,
        data_cost: 0.0,
    }
}

#[track_caller]
fn assert_caught(expected: &str, spoil: impl FnOnce(&mut Schedule<'static>)) {
    let mut schedule = schedule();
    spoil(&mut schedule);
    let violation = check(&schedule).unwrap_err().to_string();
    assert!(violation.contains(expected), "{violation}");
}

#[test]
fn a_right_schedule_passes() {
    assert_eq!(check(&schedule()), Ok(()));
}

#[test]
fn overlap_and_oversized_tasks_break_capacity() {
    assert_caught("2 cores of 1", |s| s.tasks[1] = task("b", 5.0, 0, 4.0, 9.0));
    assert_caught("200 memory of 100", |s| s.tasks[2].request[1] = 200.0);
    assert_caught("1 GPUs of 0", |s| s.tasks[2].request[3] = 1.0);
    assert_caught("2 `licence` of 1", |s| s.machines[1].named = vec![1.0]);
    assert_caught("1 cores of 0.5", |s| s.machines[0].background[0] = 0.5);
}

#[test]
fn early_starts_break_order() {
    assert_caught("before its submit", |s| s.tasks[1].submit = 6.0);
    assert_caught("before its parent `c`", |s| s.tasks[1].parents = vec![(2, 0.0)]);
    assert_caught("before its data can be there, at 22", |s| {
        s.tasks[1] = Task { parents: vec![(2, 20.0)], ..task("b", 5.0, 0, 21.0, 26.0) };
    });
}

#[test]
fn a_machine_that_is_down_or_off_runs_nothing() {
    assert_caught("while that is down", |s| s.machines[0].down = vec![(4.0, 6.0)]);
    assert_caught("while that is not on", |s| s.machines[0].dark = vec![(7.0, 8.0)]);
}

#[test]
fn the_clusters_rules_must_be_kept() {
    let quota =
        |most, steps| vec![Quota { name: "the cap".to_owned(), tasks: vec![(1, 1.0, most), (2, 1.0, most)], steps }];
    assert_caught("brings the cap to 2 of 1, at 5", |s| s.quotas = quota(1.0, vec![]));
    assert_caught("brings the cap to 2 of 1.5, at 5", |s| s.quotas = quota(9.0, vec![(3.0, 1.5)]));
    let reserved = |tasks| vec![Reservation { machines: vec![0], tasks, known_from: 0.0, from: 12.0, until: 30.0 }];
    assert_caught("outside its reservation", |s| s.reservations = reserved(vec![1]));
    assert_caught("reserved for others", |s| (s.reservations, s.tasks[1].expected) = (reserved(vec![]), Some(8.0)));
    assert_caught("within the delay", |s| s.start_delay = 1.0);
}

#[test]
fn a_task_must_keep_to_its_own_machines() {
    assert_caught("`space`, which it may not use", |s| s.tasks[0].segment.as_mut().unwrap().parts[0].allowed = false);
}

#[test]
fn too_much_or_too_little_work_is_noticed() {
    assert_caught("does 5 s of its 5.001 s", |s| s.tasks[0].work = 5.001);
    assert_caught("does 10.5 s of its 11 s", |s| s.tasks[3] = task("d", 11.0, 1, 0.0, 20.5));
    assert_caught("does 2.5 s of its 5 s", |s| s.machines[0].frequencies = vec![(0.0, 0.5)]);
    assert_caught("is said to do 2.5 s", |s| s.tasks[0].segment.as_mut().unwrap().work_done = Some(0.5));
    assert_caught("does 5 s of its 2.5 s", |s| s.machines[0].speed = 2.0);
}

#[test]
fn every_task_must_be_accounted_for() {
    assert_caught("never ran", |s| s.tasks[0].segment = None);
    assert_caught("rejected, but ran", |s| s.tasks[0].end = End::Rejected);
    assert_caught("killed within its limits", |s| s.tasks[0].end = End::Failed);
    assert_caught("not spread", |s| s.tasks[0].nodes = Some(2));
    assert_caught("past its time limit", |s| (s.enforce, s.tasks[0].time_limit) = (true, Some(4.0)));
}

/// `a` has 5 s of work and 60 MiB. It runs for 3 s, makes way for `b` for 5 s, and then runs from `start` to `finish`.
fn preempted(preemption: Stopping, start: f64, finish: f64) -> Schedule<'static> {
    let mut tasks = vec![task("a", 5.0, 0, 0.0, 3.0), task("b", 5.0, 0, 3.0, 8.0), task("a", 5.0, 0, start, finish)];
    (tasks[0].end, tasks[0].request[1], tasks[2].previous) = (End::Failed, 60.0, Some(0));
    tasks.iter_mut().for_each(|task| task.segment.as_mut().unwrap().work_done = None);
    tasks[0].segment.as_mut().unwrap().preempted = true;
    tasks[2].segment.as_mut().unwrap().placed = 8.0;
    Schedule { tasks, preemption, ..schedule() }
}

#[test]
fn segments_must_add_up_to_the_work_under_the_rules_of_the_preemption() {
    use Stopping::{Checkpoint, Never, Requeue, Suspend};
    let saving = |finish| Schedule { checkpoint_period: Some(2.0), ..preempted(Requeue, 8.0, finish) };
    let costly = |start| Schedule { resume_cost: 1.0, ..preempted(Checkpoint, start, start + 2.0) };
    for right in [preempted(Suspend, 8.0, 10.0), preempted(Requeue, 8.0, 13.0), saving(11.0), costly(9.0)] {
        assert_eq!(check(&right), Ok(()));
    }
    assert_caught("does 5 s of its 2 s", |s| *s = preempted(Checkpoint, 8.0, 13.0));
    assert_caught("does 2 s of its 5 s", |s| *s = preempted(Requeue, 8.0, 10.0));
    assert_caught("does 2 s of its 3 s", |s| *s = saving(10.0));
    assert_caught("without the cost", |s| *s = costly(8.5));
    assert_caught("not allowed", |s| *s = preempted(Never, 8.0, 10.0));
    let suspended = |expected, spoil: fn(&mut Schedule<'_>)| {
        assert_caught(expected, |s| {
            *s = preempted(Suspend, 8.0, 10.0);
            spoil(s);
        });
    };
    suspended("not allowed", |s| s.tasks[0].preemptible = false);
    suspended("110 memory of 100", |s| s.tasks[1].request[1] = 50.0);
    suspended("away from where", |s| s.tasks[2].segment.as_mut().unwrap().parts[0].machine = 1);
    suspended("past its time limit", |s| (s.enforce, s.tasks[2].time_limit) = (true, Some(4.0)));
    suspended("does 2 s of its 5 s", |s| s.machines[0].down = vec![(4.0, 6.0)]);
}

/// `a` runs for 30 s on a VM that migrates from 10 s to 30 s: 100 MiB at half of 10 MiB/s. It does 10 + 0.9 × 20 s of work.
fn migrated(s: &mut Schedule<'static>) {
    let host = |name| Host {
        name,
        capacity: [1.0, 100.0, f64::INFINITY, 0.0],
        speed: None,
        time_shared: true,
        memory_overcommit: 2.0,
        bandwidth: 10.0,
        latency: 0.0,
        dark: vec![],
        frequencies: vec![],
    };
    let at = |from, host, target| Residence { from, host: Some(host), target };
    (s.hosts, s.tasks) = (vec![host("h0"), host("h1")], vec![task("a", 28.0, 0, 0.0, 30.0)]);
    s.machines[0].residences = vec![at(f64::NEG_INFINITY, 0, None), at(10.0, 0, Some(1)), at(30.0, 1, None)];
    s.machines[1].residences = vec![at(f64::NEG_INFINITY, 1, None)];
}

#[test]
fn a_migration_takes_its_time_holds_room_at_both_ends_and_slows_the_vm() {
    let mut right = schedule();
    migrated(&mut right);
    assert_eq!(check(&right), Ok(()));
    let spoiled = |expected, spoil: fn(&mut Schedule<'static>)| {
        assert_caught(expected, |s| {
            migrated(s);
            spoil(s);
        });
    };
    spoiled("does 28 s of its 30 s", |s| s.tasks[0].work = 30.0);
    spoiled("and not at 50", |s| s.hosts[1].bandwidth = 5.0);
    spoiled("200 memory of 100, at 10", |s| s.hosts[1].memory_overcommit = 1.0);
    spoiled("2 cores of 1, at 10", |s| s.hosts[1].time_shared = false);
    spoiled("while that is not on", |s| s.hosts[1].dark = vec![(0.0, 11.0)]);
    spoiled("no host that is on", |s| s.hosts[0].dark = vec![(20.0, 40.0)]);
    spoiled("without migrating", |s| _ = s.machines[0].residences.remove(1));
    // Sharing its source with another busy VM for 5 s, it loses 2.5 s.
    spoiled("does 25.5 s of its 28 s", |s| {
        s.machines[1].residences[0].host = Some(0);
        s.tasks.push(task("b", 2.5, 1, 0.0, 5.0));
    });
}

#[test]
fn each_step_of_use_must_come_when_its_work_does() {
    // `d` uses nothing after 2 s of its work, which it reaches at 4 s. `c` then has the core, and ends at 12 s.
    let stepped = |s: &mut Schedule<'static>, at| {
        (s.tasks[2], s.tasks[3]) = (task("c", 10.0, 1, 0.0, 10.0 + at / 2.0), task("d", 11.0, 1, 0.0, 11.0 + at / 2.0));
        s.tasks[3].steps = vec![(0.0, [1.0, 0.0, 0.0, 0.0]), (2.0 / 11.0, [0.0; 4])];
        s.tasks[3].segment.as_mut().unwrap().steps = vec![(0.0, 0), (at, 1)];
    };
    let mut right = schedule();
    stepped(&mut right, 4.0);
    assert_eq!(check(&right), Ok(()));
    assert_caught("the use of its step 1 from 1 s", |s| stepped(s, 2.0));
    assert_caught("the use of its step 0 from 0 s to 3 s", |s| stepped(s, 6.0));
}

#[test]
fn leases_must_hold_their_tasks_and_come_to_the_rent() {
    // Two periods of 8 s at 1 a second.
    let rent = |s: &mut Schedule<'_>, lease, boot, rent| {
        s.machines[0].rental = Some(Rental { price: 3600.0, period: 8.0, minimum: 0.0, boot, leases: vec![lease] });
        s.rent = rent;
    };
    let mut right = schedule();
    rent(&mut right, (-2.0, 10.0), 2.0, 16.0);
    assert_eq!(check(&right), Ok(()));
    assert_caught("the leases come to 16", |s| rent(s, (-2.0, 10.0), 2.0, 12.0));
    assert_caught("still boots", |s| rent(s, (-2.0, 10.0), 3.0, 16.0));
    assert_caught("not rented", |s| rent(s, (-2.0, 9.0), 2.0, 16.0));
}

#[test]
fn an_input_takes_its_time_and_its_price() {
    let far = |s: &mut Schedule<'_>, bandwidth| {
        s.uplinks = vec![Link { bandwidth, latency: 0.0, price: 1024.0 }];
        s.tasks[1].input = Some((0.0, 10.0, Some(0)));
    };
    assert_caught("before its data can be there, at 10", |s| far(s, 1.0));
    assert_caught("what was needed costs 10", |s| far(s, 2.0));
}

#[test]
fn parts_of_gpus_have_to_fit_card_by_card() {
    let with_parts = |gpus: [f64; 2], cards: [usize; 2], has: f64| {
        move |s: &mut Schedule<'static>| {
            s.machines[1].capacity[3] = has;
            for (task, (gpus, card)) in s.tasks[2..].iter_mut().zip(gpus.into_iter().zip(cards)) {
                (task.request[3], task.segment.as_mut().unwrap().parts[0].card) = (gpus, Some(card));
            }
        }
    };
    assert_caught("card 0 of `time` to 1.2", with_parts([0.6, 0.6], [0, 0], 2.0));
    assert_caught("3 cards in use", with_parts([1.2, 0.2], [0, 1], 2.0));
}

#[test]
fn a_pod_that_breaks_any_of_its_rules_is_caught() {
    use loadloom_check::pods::{Class, Condition, Move, Node, Spread, Term, check_pods};

    let (labels, values) = ([("app".to_owned(), "x".to_owned())].into(), ["x".to_owned()]);
    let (namespaces, domains) = (vec![vec![]], &[Some("a"), Some("b")]);
    let term = Term { labels: vec![Condition { key: "app", values: &values, negated: false }], namespaces, domains };
    let (amounts, ports, affinity, anti_affinity, spreads, volumes, exclusive, reaches, gang, is_leaving) =
        Default::default();
    let plain = Class {
        labels: &labels,
        namespace: &labels,
        amounts,
        ports,
        affinity,
        anti_affinity,
        spreads,
        volumes,
        exclusive,
        reaches,
        gang,
        is_leaving,
    };
    let node = Node { name: "n", limits: [("pods", 1)].into(), lists_all: true, volume_limits: [("csi", 1)].into() };
    // One pod comes to the first node, and a second later another to the node `at`.
    let verdict = |classes: [&Class<'_>; 2], at| {
        let come = |class, node| Move { name: "p", time: class as f64, class, node, arrives: true, is_given: false };
        check_pods(&classes.map(Class::clone), &[node.clone(), node.clone()], &[come(0, 0), come(1, at)])
            .map_err(|it| it.to_string())
    };
    let spread = Spread { term: term.clone(), max_skew: 1, min_domains: 0, counts: vec![true; 2] };
    let averse = Class { anti_affinity: vec![term.clone()], ..plain.clone() };
    assert!(verdict([&averse, &plain], 0).is_err_and(|it| it.contains("anti-affinity")));
    for (words, class, bad) in [
        ("limit on pods", Class { amounts: vec![("pods", 1)], ..plain.clone() }, 0),
        ("host port", Class { ports: vec![(80, "TCP", None)], ..plain.clone() }, 0),
        ("anti-affinity", averse, 0),
        ("its affinity", Class { affinity: vec![term], ..plain.clone() }, 1),
        ("spread", Class { spreads: vec![spread], ..plain.clone() }, 0),
        ("reach", Class { reaches: vec![true, false], ..plain.clone() }, 1),
    ] {
        assert!(verdict([&class, &class], bad).is_err_and(|it| it.contains(words)), "{words}");
        assert_eq!(verdict([&class, &class], 1 - bad), Ok(()), "{words}");
    }
    let [one, other] = ["v", "w"].map(|name| Class { volumes: vec![("csi", name)], ..plain.clone() });
    assert!(
        verdict([&one, &one], 0).is_ok() && verdict([&one, &other], 0).is_err_and(|it| it.contains("volumes of csi"))
    );
    let (sole, ganged) = (Class { exclusive: vec!["c"], ..plain.clone() }, Class { gang: Some(("g", 2)), ..plain });
    assert!(verdict([&sole, &sole], 1).is_err_and(|it| it.contains("sole use")));
    assert!(verdict([&ganged, &ganged], 1).is_err_and(|it| it.contains("1 of the 2 pods")));
}
