//! The engine and the ledger as parts: stepped, cloned, cancelled, and refusing a decision without a trace.

use std::ops::ControlFlow;

use loadloom::{Decision, Prefer, Resource, TaskId};
use loadloom_core::{Outcome, Policy};
use loadloom_policies::PolicySpec;
use loadloom_sim::{Engine, Error, UNWATCHED};

use crate::support::simulation;

fn engine(tasks: &str, machines: &str) -> Engine {
    simulation(tasks, machines).scenario().unwrap().engine()
}

fn fcfs() -> Box<dyn Policy> {
    "fcfs".parse::<PolicySpec>().unwrap().build(1)
}

/// A policy that is never asked.
struct Silent;

impl Policy for Silent {
    fn observe(&mut self, _: loadloom::Event, _: &loadloom::View<'_>) {}

    fn decide(&mut self, _: &loadloom::View<'_>) -> Option<Decision> {
        None
    }
}

fn ends(outcome: &Outcome) -> Vec<f64> {
    outcome.all_segments().map(|segment| segment.finish).collect()
}

#[test]
fn a_clone_goes_its_own_way() {
    let mut one = engine("work\n10\n1", "cores\n1");
    assert!(one.advance(&mut Silent).unwrap());
    let ([a, b], machine) = ([0, 1].map(TaskId::from_index), one.view().machines().next().unwrap().id());
    let finish = |mut engine: Engine, order: [TaskId; 2]| {
        order.into_iter().for_each(|task| engine.apply(Decision::Enqueue(task, machine), &mut Silent).unwrap());
        ends(&engine.run(&mut Silent, UNWATCHED).unwrap())
    };
    assert_eq!([finish(one.clone(), [a, b]), finish(one, [b, a])], [[10.0, 11.0], [11.0, 1.0]]);
}

#[test]
fn a_refused_start_takes_nothing() {
    let mut engine = engine("work,cores,nodes\n5,2,2\n5,1,", "cores\n1\n1");
    assert!(engine.advance(&mut Silent).unwrap());
    let ([wide, narrow], last) = ([0, 1].map(TaskId::from_index), engine.view().machines().last().unwrap().id());
    let both = engine.view().place(wide, Prefer::First).unwrap();
    engine.apply(Decision::Start(narrow, last.into()), &mut Silent).unwrap();
    // The first machine has room for its half, and the second has not.
    let refused = engine.apply(Decision::Start(wide, both), &mut Silent).unwrap_err();
    assert!(refused.to_string().contains("needs 1 core and 0 are free"), "{refused}");
    assert_eq!(Vec::from_iter(engine.view().machines().map(|machine| machine.free(Resource::Cores))), [1.0, 0.0]);
    assert!(engine.view().task(wide).placement().is_none());
}

#[test]
fn a_run_is_cancelled_by_its_watcher() {
    let cancelled = engine("work\n1", "cores\n1").run(fcfs().as_mut(), &|_| ControlFlow::Break(()));
    assert_eq!(cancelled.unwrap_err(), Error::Cancelled);
}

#[test]
fn a_segment_that_is_cut_short_has_the_work_that_it_did() {
    // Both go at half speed until `b` is killed at 8 s, after 4 of its 16 s. `a` then has 6 s left.
    let set_up = simulation("id,work,time_limit\na,10,\nb,16,8", "cores,sharing\n1,time").enforce(true);
    let outcome = set_up.run("round-robin").unwrap().run.outcome;
    let segments: Vec<_> = outcome.all_segments().map(|segment| (segment.finish, segment.work_done)).collect();
    assert_eq!(segments, [(14.0, Some(1.0)), (8.0, Some(0.25))]);
}
