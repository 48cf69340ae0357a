//! Sharing, power, limits and right-sizing follow a task's use step by step.

use loadloom::{Preemption, Resource};

use super::joules;
use crate::support::{Sandbox, Watched, assert_close, checked, finishes, run, simulation};

#[test]
fn a_step_comes_when_its_work_is_done_and_changes_the_sharing() {
    // Both go at half speed until `a` has done 10, at 20 s; then at 1 / 1.5 for its other 10, until 35 s.
    let run = run("id,work,use_steps\na,20,0=1 10=0.5\nb,30,", "cores,sharing\n1,time", "round-robin");
    assert_close(&finishes(&run), &[35.0, 45.0]);
}

#[test]
fn power_follows_each_step() {
    // At speed 2 each step takes 5 s, at 200, 125 and 150 W.
    let run =
        run("work,cores,use_steps\n30,2,0=2 10=0.5 20=1", "cores,speed,idle_watts,peak_watts\n2,2,100,200", "fcfs");
    let metrics = run.metrics();
    assert_close(
        &[joules(&run), metrics.idle_energy_joules.unwrap(), metrics.core_use.unwrap()],
        &[2375.0, 1500.0, 3.5 / 6.0],
    );
    // 35 core-seconds of work, at best for 200 W / (2 cores × speed 2).
    assert_close(&[metrics.energy_lower_bound.unwrap()], &[1750.0]);
}

#[test]
fn a_service_lasts_as_long_under_any_load_and_slows_the_others() {
    // `b` does 5 in the 10 s beside `a` at full use, and 10 in the 10 s in which `a` uses nothing.
    let tasks = "id,work,fixed_duration,use_steps\na,30,true,0=1 10=0 20=1\nb,34,,";
    assert_close(&finishes(&run(tasks, "cores,speed,sharing\n1,2,time", "round-robin")), &[30.0, 24.0]);
}

#[test]
fn a_task_is_killed_at_the_step_that_passes_its_memory() {
    let set_up = simulation("work,memory,use_steps\n10,100,0=1/50 8=1/150 9=1/50", "cores\n1").enforce(true);
    let run = checked(&set_up, "fcfs");
    assert_eq!((finishes(&run), run.metrics().tasks.failed), (vec![8.0], 1));
}

#[test]
fn right_sizing_goes_by_the_peak_and_slows_only_the_steps_above_it() {
    // After a peak of 1 the request is 1 × (1.1 + 1) cores. The second task's step of 4.2 cores then takes twice as long.
    let tasks = "kind,submit,work,cores,use_steps\nk,0,10,8,0=0.1 9=1\nk,20,10,8,0=2 5=4.2";
    assert_close(&finishes(&checked(&simulation(tasks, "cores\n8").right_size(true), "fcfs")), &[10.0, 35.0]);
}

#[test]
fn a_preempted_task_goes_on_in_its_step() {
    // `a` draws 200 W for 4 s and 150 W for 2 s; `b` 200 W for 5 s; and `a` 150 W for its last 4 s.
    let tasks = "id,submit,work,priority,use_steps\na,0,10,0,0=1 4=0.5\nb,6,5,1,";
    let set_up = simulation(tasks, "cores,idle_watts,peak_watts\n1,100,200").preemption(Preemption::Checkpoint);
    assert_close(&[joules(&checked(&set_up, "easy"))], &[2700.0]);
}

#[test]
fn a_policy_sees_each_step_when_it_begins() {
    let mut seen = Vec::new();
    Watched::run(&simulation("work,use_steps\n30,0=1 10=0.25 20=0.5", "cores\n1"), "fcfs", |view| {
        seen.push((view.now(), view.machines().next().unwrap().load(Resource::Cores)));
    });
    assert_eq!(seen, [(0.0, 1.0), (10.0, 0.25), (20.0, 0.5), (30.0, 0.0)]);
}

#[test]
fn a_long_table_gives_tasks_the_same_steps_as_their_column() {
    let folder = Sandbox::new()
        .with("m", "cores,idle_watts,peak_watts\n2,100,200")
        .with("plain", "id,submit,work,cores\na,100,30,2")
        .with("steps", "id,submit,work,cores,use_steps\na,100,30,2,0=2 10=0.5 20s=1")
        .with("cores", "id,time,used_cores\na,120,1\na,100,2\na,110,0.5\na,110,0.5")
        .with("percent", "Task;Timestamp;CPU Percent\na;2024-01-01 00:00:00;100\na;2024-01-01 00:00:10;25,0\na;2024-01-01 00:00:20;50%")
        .with("twice", "id,time,used_cores\na,0,1\na,0,2")
        .with("other", "id,time,used_cores\nb,0,1");
    let expected = folder.run("simulate steps -c m --json").json();
    assert_eq!(expected["energy_joules"], 4750.0);
    for trace in ["cores", "percent"] {
        assert_eq!(folder.run(&format!("simulate plain -c m --json --use-trace {trace}")).json(), expected, "{trace}");
    }
    folder.run("simulate plain --use-trace twice").refused(&["twice:3", "another use at this time on line 2"]);
    folder.run("simulate plain --use-trace other").refused(&["other:2", "no task `b`"]);
    folder.with("bad", "work,use_steps\n9,5=1 2=1").run("inspect bad").refused(&["bad:2", "`2=1` is not after"]);
}

#[test]
fn the_generator_draws_the_use_anew_each_period() {
    let table =
        Sandbox::new().run("generate tasks --count 1 --work 25 --used-cores uniform:0,1 --use-period 10s").ok().stdout;
    let steps = Vec::from_iter(
        table.lines().nth(1).unwrap().rsplit(',').next().unwrap().split(' ').map(|it| it.split_once('=').unwrap()),
    );
    assert_eq!(Vec::from_iter(steps.iter().map(|step| step.0)), ["0", "10", "20"]);
    assert!(steps[0].1 != steps[1].1 && steps[1].1 != steps[2].1);
}
