//! Stopping, resuming and moving tasks: the model, and the policies that use it.

use loadloom::{Decision, Event, Policy, Preemption, Prefer, Run, Simulation, TaskId, View};
use proptest::prelude::*;
use proptest::sample::select;
use serde_json::json;

use crate::properties::{check_policy, config, input, specs};
use crate::support::{Sandbox, checked, finishes, general_policies, machines, simulation};

const MODES: [Preemption; 3] = [Preemption::Suspend, Preemption::Checkpoint, Preemption::Requeue];

/// `low` has done 10 of its 100 s when `high` comes for 20 s.
const TWO: &str = "id,submit,work,priority\nlow,0,100,0\nhigh,10,20,1";

/// Each row's id, state, start and finish.
fn rows(run: &Run) -> Vec<String> {
    let time = |time: Option<f64>| time.map_or("-".to_owned(), |time| format!("{:.0}", time));
    run.schedule()
        .map(|row| format!("{} {} {} {}", row.id, row.state.as_str(), time(row.start), time(row.finish)))
        .collect()
}

fn end_of_first(set_up: &Simulation, policy: &str) -> f64 {
    let run = checked(set_up, policy);
    let first = run.schedule().next().unwrap().id;
    run.schedule().filter(|row| row.id == first).last().unwrap().finish.unwrap().round()
}

#[test]
fn each_mode_keeps_what_it_says_and_the_time_in_between_is_waiting() {
    let set_up = simulation(TWO, "cores\n1").resume_cost(5.0);
    // As the mode, the second start and the end of `low`, its wait, and the core-seconds lost.
    for (mode, start, end, wait, lost) in
        [(MODES[0], 30, 120, 20.0, 0.0), (MODES[1], 35, 125, 25.0, 0.0), (MODES[2], 30, 130, 20.0, 10.0)]
    {
        for policy in ["easy", "sjf", "first-fit", "conservative", "fcfs:priority=true", "srpt", "las", "loom"] {
            let run = checked(&set_up.clone().preemption(mode), policy);
            let expected = ["low preempted 0 10", &format!("low finished {start} {end}"), "high finished 10 30"];
            assert_eq!(rows(&run), expected, "{policy}");
            let m = run.metrics();
            assert_eq!((m.preemptions, m.retries, m.max_wait, m.lost_core_seconds), (1, 0, Some(wait), lost));
            let (slowdown, used) = (1.0 + f64::from(end - 100) / 100.0 / 2.0, 120.0 / f64::from(end));
            crate::support::assert_close(
                &[m.mean_bounded_slowdown.unwrap(), m.utilisation.unwrap()],
                &[slowdown, used],
            );
        }
        assert_eq!(finishes(&checked(&set_up.clone().preemption(mode), "fcfs")), [100.0, 120.0]);
    }
    assert_eq!(finishes(&checked(&set_up, "srpt")), [100.0, 120.0]);
}

#[test]
fn a_task_may_forbid_it() {
    let tasks = "id,submit,work,priority,preemptible\nlow,0,100,0,no\nhigh,10,20,1,";
    for policy in ["easy", "srpt", "las", "loom"] {
        assert_eq!(finishes(&checked(&simulation(tasks, "cores\n1").preemption(MODES[1]), policy)), [100.0, 120.0]);
    }
    let folder = Sandbox::new().with("tasks", tasks);
    assert!(folder.run("convert tasks -o -").ok().stdout.contains("false"));
}

#[test]
fn a_suspended_task_keeps_its_memory_and_its_machine() {
    // `high` fits only without the memory of `low`.
    let tasks = "id,submit,work,memory,priority\nlow,0,100,60,0\nhigh,10,20,60,1";
    let set_up = simulation(tasks, "cores,memory\n1,100");
    assert_eq!(MODES.map(|mode| end_of_first(&set_up.clone().preemption(mode), "easy")), [100.0, 120.0, 130.0]);
    // The other machine is free from 15 s on, which helps only a task that may move.
    let tasks = "id,submit,work,priority\nlow,0,100,0\nother,1,14,1\nhigh,10,20,1";
    let set_up = simulation(tasks, "count,cores\n2,1");
    assert_eq!(MODES.map(|mode| end_of_first(&set_up.clone().preemption(mode), "easy")), [120.0, 105.0, 115.0]);
}

#[test]
fn only_the_tasks_that_make_the_room_are_preempted() {
    // `wide` needs all of one machine. `c` started last and so goes first, but `b` beside it cannot be preempted.
    let tasks = "id,submit,work,cores,priority\na,0,99,2,0\nb,1,99,1,2\nc,2,99,1,0\nwide,3,10,2,1";
    let run = checked(&simulation(tasks, "count,cores\n2,2").preemption(MODES[1]), "easy");
    assert_eq!(Vec::from_iter(rows(&run).into_iter().filter(|row| row.contains("preempted"))), ["a preempted 0 3"]);
}

#[test]
fn a_time_limit_counts_only_the_time_run_that_is_kept() {
    let end = |limit, mode| {
        let tasks = format!("id,submit,work,priority,time_limit\nlow,0,100,0,{limit}\nhigh,10,20,1,");
        end_of_first(&simulation(&tasks, "cores\n1").preemption(mode).resume_cost(5.0).enforce(true), "easy")
    };
    assert_eq!(MODES.map(|mode| end(100, mode)), [120.0, 125.0, 130.0]);
    assert_eq!(MODES.map(|mode| end(50, mode)), [70.0, 75.0, 80.0]);
}

#[test]
fn with_periodic_checkpoints_a_failure_loses_only_the_work_since_the_last() {
    // The machine fails at 70 s and returns at 80 s. The checkpoint is of 60 s, so 40 s are left after 5 s to resume.
    let folder = Sandbox::new().with("events", "time,machine,event\n70,m,fail\n80,m,return");
    let set_up = simulation("work\n100", "name,cores\nm,1").events(folder.path("events")).resume_cost(5.0);
    let run = checked(&set_up.clone().checkpoint_every(30.0), "fcfs");
    assert_eq!(rows(&run), ["1 failed 0 70", "1 finished 85 125"]);
    assert!((run.metrics().lost_core_seconds - 10.0).abs() < 1e-9 && run.metrics().retries == 1);
    assert_eq!(end_of_first(&set_up, "fcfs"), 180.0);
    // What is suspended goes with the machine, here at 70 s too, while a checkpoint outlasts it.
    let tasks = "id,submit,work,priority\nlow,0,100,0\nhigh,65,10,1";
    let set_up = simulation(tasks, "name,cores\nm,1").events(folder.path("events"));
    assert_eq!(MODES.map(|mode| end_of_first(&set_up.clone().preemption(mode), "easy")), [190.0, 125.0, 190.0]);
    assert_eq!(end_of_first(&set_up.preemption(MODES[0]).checkpoint_every(30.0), "easy"), 130.0);
}

/// Makes these decisions in turn, each as soon as the last has been applied.
struct Script<F>(Option<TaskId>, usize, F);

impl<F: FnMut(usize, TaskId, &View<'_>) -> Option<Decision>> Policy for Script<F> {
    fn observe(&mut self, event: Event, _: &View<'_>) {
        if let Event::Ready(task) = event {
            self.0 = Some(task);
        }
    }

    fn decide(&mut self, view: &View<'_>) -> Option<Decision> {
        self.1 += 1;
        (self.2)(self.1 - 1, self.0?, view)
    }
}

fn on(nth: usize, view: &View<'_>) -> loadloom::Placement {
    view.machines().nth(nth).unwrap().id().into()
}

#[test]
fn a_task_is_moved_with_its_progress() {
    // 10 of its 100 are done on `slow`. The rest take 30 s on `fast`, after 5 s to resume.
    let set_up = simulation("work\n100", "name,cores,speed\nslow,1,1\nfast,1,3").preemption(MODES[1]).resume_cost(5.0);
    let script = |step, task, view: &View<'_>| match step {
        0 => Some(Decision::Start(task, on(0, view))),
        1 => Some(Decision::WakeAt(10.0)),
        3 => Some(Decision::Move(task, on(1, view))),
        4 => {
            let known = view.task(task);
            assert_eq!((known.time_run(), known.estimate_left(), known.expected_end()), (10.0, 90.0, Some(45.0)));
            None
        }
        _ => None,
    };
    let run = set_up.run_policy(&mut Script(None, 0, script)).unwrap();
    run.check().unwrap();
    assert_eq!(rows(&run), ["1 preempted 0 10", "1 finished 15 45"]);
    assert_eq!(
        (machines(&run), run.metrics().mean_bounded_slowdown),
        (vec!["slow".into(), "fast".into()], Some(1.125))
    );
}

#[test]
fn an_impossible_preemption_and_a_circle_end_with_a_diagnosis() {
    type Step = fn(usize, TaskId, &View<'_>) -> Decision;
    let cases: [(Preemption, Step, &str); 6] = [
        (Preemption::None, |_, task, _| Decision::Preempt(task), "give --preemption"),
        (MODES[0], |_, task, _| Decision::Preempt(task), "it is not running"),
        (MODES[0], |_, task, view| Decision::Move(task, on(1, view)), "keeps its machines"),
        (MODES[1], |_, task, view| Decision::Move(task, on(0, view)), "and 0 are free"),
        (
            MODES[0],
            |step, task, view| if step == 1 { Decision::Preempt(task) } else { Decision::Start(task, on(1, view)) },
            "is suspended",
        ),
        (
            MODES[1],
            |step, task, _| if step % 2 == 1 { Decision::Preempt(task) } else { Decision::Resume(task) },
            "round in circles",
        ),
    ];
    for (mode, then, words) in cases {
        let script = |step, task, view: &View<'_>| {
            Some(if step == 0 { Decision::Start(task, on(0, view)) } else { then(step, task, view) })
        };
        let set_up = simulation("work\n100", "count,cores\n2,1").preemption(mode);
        let error = set_up.run_policy(&mut Script(None, 0, script)).err().unwrap().to_string();
        assert!(error.contains(words), "{error}");
    }
    // It is requeued every 10 s, and so never ends.
    let script = |step, task, view: &View<'_>| match step % 4 {
        0 => Some(Decision::Start(task, on(0, view))),
        1 => Some(Decision::WakeAt(view.now() + 10.0)),
        2 => None,
        _ => Some(Decision::Preempt(task)),
    };
    let error = simulation("work\n100", "cores\n1")
        .preemption(MODES[2])
        .run_policy(&mut Script(None, 0, script))
        .err()
        .unwrap();
    assert!(error.to_string().contains("round in circles"), "{error}");
}

#[test]
fn the_commands_show_it() {
    let folder = Sandbox::new().with("t", TWO).with("c", "cores\n1");
    let options = "t -c c --preemption checkpoint --resume-cost 5s";
    let output = folder.run(&format!("simulate {options} --check --schedule s.csv --report r.html")).ok();
    assert!(output.stdout.contains("preemptions 1") && folder.read("s.csv").contains("low,1,preempted"), "{output:?}");
    assert!(folder.read("r.html").contains("Preempted"));
    let story = folder.run(&format!("explain {options} -t low --json")).json();
    let waits = story["waits"].as_array().unwrap().iter().map(|wait| json!([wait["cause"], wait["seconds"]]));
    assert_eq!(
        json!([story["preemptions"], Vec::from_iter(waits)]),
        json!([1, [["no_room", 20.0], ["resuming", 5.0]]])
    );
    assert!(folder.run("explain t -c c --preemption suspend -t low").ok().stdout.contains("After 1 preemption"));
    let has_srpt = |options| folder.run(&format!("compare {options} --json")).ok().stdout.contains("\"srpt\"");
    assert!(has_srpt(options) && !has_srpt("t -c c"));
    let study =
        "seeds = 1\n[[workload]]\nfile = 't'\n[[cluster]]\nfile = 'c'\n[replay]\npreemption = ['none', 'suspend']";
    let folder = folder.with("study.toml", study);
    assert!(folder.run("sweep study.toml").ok().stdout.contains("srpt"));
    let unused = folder.run("simulate t -c c --preemption suspend --resume-cost 5s").ok().stderr;
    assert!(unused.contains("--resume-cost") && unused.contains("no effect"), "{unused}");
    folder.run("simulate t -c c -p las:thresholds=1h+1min").refused(&["rising"]);
}

/// Starts what fits, and now and then preempts or moves a running task.
struct Restless {
    random: u64,
    /// How many more tasks it may stop.
    left: usize,
}

impl Policy for Restless {
    fn observe(&mut self, _: Event, _: &View<'_>) {}

    fn decide(&mut self, view: &View<'_>) -> Option<Decision> {
        self.random = self.random.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        let (draw, running) =
            ((self.random >> 40) as usize, Vec::from_iter(view.tasks().filter(|task| task.can_be_preempted())));
        if self.left > 0 && draw % 3 == 0 && !running.is_empty() {
            let task = running[draw / 8 % running.len()].id();
            let to = view.place(task, Prefer::Tightest).filter(|_| draw % 2 == 0 && view.preemption() != MODES[0]);
            self.left -= 1;
            return Some(if draw % 5 == 0 {
                Decision::WakeAt(view.now() + 0.7)
            } else {
                to.map_or(Decision::Preempt(task), |to| Decision::Move(task, to))
            });
        }
        let ready = view.tasks().filter(|task| task.ready().is_some() && task.placement().is_none());
        ready.into_iter().find_map(|task| Some(Decision::Start(task.id(), view.place(task.id(), Prefer::First)?)))
    }
}

/// Each flag adds one more thing that can happen to a task.
fn eventful(set_up: Simulation, flags: [bool; 5]) -> Simulation {
    let set_up = if flags[0] { set_up.failures(40.0, 4.0).retries(2) } else { set_up };
    let set_up = if flags[1] { set_up.checkpoint_every(1.3) } else { set_up };
    let set_up = if flags[2] { set_up.power_off_after(1.0).monitor_period(3.0) } else { set_up };
    set_up.enforce(flags[3]).right_size(flags[4]).resume_cost(0.5)
}

proptest! {
    #![proptest_config(config(120))]

    #[test]
    fn under_every_policy_and_mode_each_task_gets_exactly_its_work((tasks, cluster) in input(), mode in select(&MODES[..])) {
        let (set_up, count) = (simulation(&tasks, &cluster).preemption(mode).resume_cost(0.5), tasks.lines().count() - 1);
        let feasible = check_policy(&set_up, "fcfs", count)?;
        let preempting = specs().into_iter().filter(|spec| !spec.contains(':') || spec.starts_with("loo") || spec.contains("backfill"));
        for spec in preempting.chain(["las:thresholds=1+5".to_owned()]) {
            prop_assert!(check_policy(&set_up, &spec, count)? == feasible || spec == "pinned", "{}", spec);
        }
    }

    #[test]
    fn so_it_does_with_failures_limits_and_checkpoints((tasks, cluster) in input(), mode in select(&MODES[..]), flags in any::<[bool; 5]>()) {
        let set_up = eventful(simulation(&tasks, &cluster).preemption(mode), flags);
        for spec in general_policies().map(|entry| entry.name).chain(["las:thresholds=1+5"]) {
            check_policy(&set_up, spec, tasks.lines().count() - 1)?;
        }
    }

    #[test]
    fn so_it_does_when_tasks_are_stopped_at_random((tasks, cluster) in input(), flags in any::<[bool; 5]>(), random in any::<u64>()) {
        for mode in MODES {
            let run = eventful(simulation(&tasks, &cluster).preemption(mode), flags).run_policy(&mut Restless { random, left: 100 });
            let run = run.map_err(|error| TestCaseError::fail(error.to_string()))?;
            prop_assert_eq!(run.check().map_err(|error| error.to_string()), Ok(()), "{:?}", mode);
            prop_assert!(run.metrics().makespan_lower_bound <= run.metrics().makespan);
        }
    }
}
