//! Assignments evaluated for an optimiser, and `nsga2`.

use std::fmt::Write;

use loadloom::Simulation;
use loadloom_study::problem::{Goal, Model, OBJECTIVES, Problem, WORST, optimising};
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::TestRunner;

use crate::properties::config;
use crate::support::{Sandbox, checked, finishes, simulation};

/// What a case may have that plain ones lack: a column of the tasks or of the machines with its values, or an option.
#[derive(Clone, Copy, Debug)]
enum Twist {
    Tasks(&'static str, &'static [&'static str]),
    Machines(&'static str, &'static [&'static str]),
    Option(&'static str, &'static str),
    Parents,
}

const TWISTS: &[Twist] = &[
    Twist::Tasks("submit", &["100", "100.1", "100.3", "103", "140"]),
    Twist::Tasks("priority", &["0", "1", "-2"]),
    Twist::Tasks("cores", &["1", "2", "0.5"]),
    Twist::Tasks("cores", &["2"]),
    Twist::Tasks("cores", &["0.3"]),
    Twist::Tasks("used_cores", &["0.5", "1"]),
    Twist::Tasks("memory", &["100", "600"]),
    Twist::Tasks("gpus", &["0", "1"]),
    Twist::Tasks("work.m0", &["", "4", "9"]),
    Twist::Tasks("estimate", &["1", "50"]),
    Twist::Tasks("output", &["0", "30"]),
    Twist::Tasks("resource.licence", &["", "1"]),
    Twist::Tasks("partition", &["", "a"]),
    Twist::Machines("cores", &["1", "2", "4", "2.5"]),
    Twist::Machines("cores", &["2", "3"]),
    Twist::Machines("sharing", &["time"]),
    Twist::Machines("sharing", &["time", "space", "either"]),
    Twist::Machines("background_cores", &["", "0.5"]),
    Twist::Machines("memory_power_share", &["0.5"]),
    Twist::Machines("boot_time", &["2"]),
    Twist::Option("load", "1.7"),
    Twist::Option("warm_up", "1"),
    Twist::Option("power_off_after", "3"),
    Twist::Option("mtbf", "200"),
    Twist::Option("electricity_price", "0.3"),
    Twist::Option("monitor_period", "2"),
    Twist::Option("estimate_error", "2"),
    Twist::Parents,
];

const TASKS: &[(&str, &[&str])] = &[("work", &["0", "0.1", "0.2", "7", "7", "31.5"])];

const MACHINES: &[(&str, &[&str])] = &[
    ("speed", &["1", "1", "0.3", "3"]),
    ("memory", &["", "1000", "500"]),
    ("gpus", &["2", "1", "0"]),
    ("resource.licence", &["2", "1"]),
    ("partition", &["a", "a", "b"]),
    ("bandwidth", &["10"]),
    ("idle_watts", &["50", "80"]),
    ("peak_watts", &["100", "200"]),
    ("price_per_hour", &["1", "0.25"]),
];

/// A table whose rows are called `prefix` and a number. Of two columns of one name, the first counts.
fn table(first: &str, prefix: &str, columns: &[(&str, &[&str])], draws: &[Vec<Index>]) -> Vec<String> {
    let columns = || columns.iter().enumerate().filter(|&(at, it)| columns[..at].iter().all(|other| other.0 != it.0));
    let header = columns().fold(first.to_owned(), |line, (_, (name, _))| format!("{line},{name}"));
    let row = |(row, draws): (usize, &Vec<Index>)| {
        columns().fold(format!("{prefix}{row}"), |line, (at, (_, values))| format!("{line},{}", draws[at].get(values)))
    };
    [header].into_iter().chain(draws.iter().enumerate().map(row)).collect()
}

#[test]
fn an_assignment_has_the_figures_of_its_run_under_pinned() {
    let draws = |rows| prop::collection::vec(prop::collection::vec(any::<Index>(), 16), rows);
    let cases = (prop::collection::vec(select(TWISTS), 0..5), draws(1..25), draws(1..5));
    // How often there was a closed form, and how often none.
    let compared = [std::cell::Cell::new(0), std::cell::Cell::new(0)];
    let result = TestRunner::new(config(2000)).run(&cases, |(twists, task_draws, machine_draws)| {
        let (mut tasks, mut machines, mut options) = (TASKS.to_vec(), MACHINES.to_vec(), Vec::new());
        for &twist in &twists {
            match twist {
                Twist::Tasks(name, values) => tasks.push((name, values)),
                Twist::Machines(name, values) => machines.push((name, values)),
                Twist::Option(key, value) => options.push((key, value)),
                Twist::Parents => {}
            }
        }
        machines.push(("cores", &["1"]));
        let assignment: Vec<i64> = task_draws.iter().map(|it| it[15].index(machine_draws.len()) as i64).collect();
        let (mut rows, has_parents) =
            (table("id", "t", &tasks, &task_draws), twists.iter().any(|it| matches!(it, Twist::Parents)));
        rows[0] += ",machine,after";
        for (at, row) in rows[1..].iter_mut().enumerate() {
            let parent = Some(task_draws[at][14].index(2 * at + 1)).filter(|&parent| has_parents && parent < at);
            write!(row, ",m{},{}", assignment[at], parent.map_or(String::new(), |parent| format!("t{parent}")))?;
        }
        let plain = simulation(&rows.join("\n"), &table("name", "m", &machines, &machine_draws).join("\n"));
        let replay = options.into_iter().try_fold(plain, |it, (key, value)| it.option(key, value))?;
        let Ok(scenario) = replay.scenario() else { return Ok(()) };
        let run = checked(&replay, "pinned");
        let is_whole = run.metrics().tasks.finished == assignment.len();
        let Ok(model) = Model::of(&scenario) else {
            prop_assert!(!is_whole);
            return Ok(());
        };
        let figures = model.evaluate(&assignment).unwrap()[0];
        if !is_whole {
            prop_assert_eq!(figures, WORST);
            return Ok(());
        }
        for (value, (metric, _)) in figures.into_iter().zip(OBJECTIVES) {
            let close = |expected: f64| (value - expected).abs() <= 1e-9 * expected.max(1.0);
            let expected = (metric.of)(run.metrics());
            prop_assert!(expected.map_or(value.is_nan(), close), "{}: {value} for {expected:?}\n{rows:#?}", metric.key);
        }
        compared[usize::from(model.has_closed_form())].update(|count| count + 1);
        Ok(())
    });
    result.unwrap();
    assert!(compared.iter().all(|count| count.get() > 300), "{compared:?}");
}

fn goal(objectives: &[&str], budget: u64) -> Goal {
    Goal::new(&Vec::from_iter(objectives.iter().map(|&name| name.to_owned())), Some(budget)).unwrap()
}

/// Every assignment, one after another.
fn all_assignments(tasks: u32, machines: i64) -> Vec<i64> {
    let digits = |number: i64| (0..tasks).map(move |place| number / machines.pow(place) % machines);
    (0..machines.pow(tasks)).flat_map(digits).collect()
}

fn try_all(problem: &Problem) {
    let all = all_assignments(problem.model.task_count() as u32, problem.model.machine_names().len() as i64);
    problem.count(&all, &mut problem.model.evaluate(&all).unwrap());
}

fn optimised(replay: &Simulation, objective: &str) -> loadloom::Run {
    let options = replay.scenario().unwrap().options;
    let run = replay.run_policy(&mut optimising(goal(&[objective], 1000), &options, |it| try_all(it.unwrap())));
    run.inspect(|run| run.check().unwrap()).unwrap()
}

#[test]
fn an_optimiser_goes_by_estimates_and_plans_around_what_is_under_way() {
    // `a` is expected to take 100 s on `fast`, so `b` takes `slow` although `a` will be over in a second.
    let tasks = "id,submit,work,estimate,after\na,0,4,200,\nb,1,10,10,\nc,1,10,10,b";
    assert_eq!(
        finishes(&optimised(&simulation(tasks, "name,speed,cores\nslow,1,1\nfast,2,1"), "response")),
        [2.0, 11.0, 21.0]
    );
}

#[test]
fn an_optimiser_knows_that_idle_machines_go_off() {
    // While both stay on, ending soon saves most. Otherwise the frugal machine does all.
    let replay = simulation("work\n10\n10", "name,cores,idle_watts,peak_watts\nfrugal,1,10,10\nhungry,1,90,100");
    assert_eq!(finishes(&optimised(&replay, "energy")), [10.0, 10.0]);
    assert_eq!(finishes(&optimised(&replay.option("power_off_after", 0.0).unwrap(), "energy")), [10.0, 20.0]);
}

const TRADE_OFF: [&str; 2] =
    ["work\n9\n5\n7\n2\n12\n4\n3", "name,cores,speed,idle_watts,peak_watts\na,1,1,1,10\nb,1,2,1,60\nc,1,3,1,200"];

#[test]
fn nsga2_finds_the_front_of_all_assignments() {
    let replay = simulation(TRADE_OFF[0], TRADE_OFF[1]);
    let problem = Problem::new(Model::of(&replay.scenario().unwrap()).unwrap(), goal(&["makespan", "energy"], 9999));
    let problem = problem.inspect(try_all).unwrap();
    let run = checked(&replay, "nsga2:steps=20000,start=random");
    let rounded = |point: &Vec<f64>| Vec::from_iter(point.iter().map(|value| (value * 1e6).round()));
    let distinct = |points: Vec<Vec<f64>>| {
        let front = loadloom_policies::pareto::fronts(&points, 1).remove(0);
        let mut front = Vec::from_iter(front.into_iter().map(|at| points[at].clone()));
        front.dedup();
        front
    };
    let front = &run.run.findings.tables["front"].rows;
    let expected = distinct(problem.record().front.members().iter().map(|(point, _)| rounded(point)).collect());
    assert!(expected.len() > 10);
    assert_eq!(distinct(front.iter().map(|(_, point)| rounded(point)).collect()), expected);
    let measured = vec![run.metrics().makespan.unwrap(), run.metrics().energy_joules.unwrap()];
    assert_eq!(rounded(&front[run.run.findings.numbers["picked"] as usize - 1].1), rounded(&measured));
}

#[test]
fn tables_say_that_a_search_began_from_a_greedy_plan() {
    // Longest first gives 3 + 2 + 2 = 7, and the best is 6.
    let folder = Sandbox::new().with("tasks.csv", "work\n3\n3\n2\n2\n2").with("two.csv", "count,cores\n2,1");
    let policies = "-p swarm:steps=1 -p genetic:steps=500 -p genetic:start=random";
    let table = folder.run(&format!("compare tasks.csv --cluster two.csv {policies}")).ok().stdout;
    let row =
        |policy: &str| table.lines().find(|line| line.starts_with(char::is_numeric) && line.contains(policy)).unwrap();
    assert!(row("swarm").ends_with("greedy, not bettered") && row("steps=500").ends_with("greedy, bettered by"));
    assert!(table.lines().any(|line| line.trim() == "14.3%"), "{table}");
    assert!(!row("start=random").contains("greedy"), "{table}");
}

#[test]
fn the_imbalance_goes_by_each_machines_cores() {
    // The busy times are 6, 3 and 0 seconds.
    let replay = simulation("work,cores,machine\n6,1,a\n6,2,b", "name,cores\na,1\nb,4\nc,1");
    assert_eq!(checked(&replay, "pinned").metrics().degree_of_imbalance, Some(2.0));
    let replay = simulation("work\n3\n3\n2\n2\n2", "count,cores\n2,1");
    for policy in ["genetic", "anneal", "swarm"] {
        let run = checked(&replay, &format!("{policy}:objective=imbalance,steps=2000"));
        assert_eq!(run.metrics().degree_of_imbalance, Some(0.0), "{policy}");
    }
}
