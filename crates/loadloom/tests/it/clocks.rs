//! Every time in a second file or column is on the workload's clock.

use proptest::prelude::*;
use proptest::sample::select;

use crate::properties::config;
use crate::support::{Sandbox, assert_close, simulation};

const MACHINES: &str = "name,cores,idle_watts\na,1,1000\nb,1,500";

/// 2024-03-14, in seconds since 1970.
const DAY: u32 = 1_710_374_400;

/// A time so many minutes into that day: as a duration in two ways, as seconds since 1970, and as a date in two ways.
fn spelled(minutes: u32, way: usize) -> String {
    let (hour, minute) = (minutes / 60, minutes % 60);
    match way {
        0 => (minutes * 60).to_string(),
        1 => format!("{minutes}min"),
        2 => (DAY + minutes * 60).to_string(),
        3 => format!("2024-03-14 {hour:02}:{minute:02}"),
        _ => format!("2024-03-14T{:02}:{minute:02}:00+02:00", hour + 2),
    }
}

/// The makespan, the retries and the energy's cost, with the times of the tasks, the events and the prices in these ways.
fn figures(ways: [usize; 3], events: &[(u32, &str)], prices: &[u32], end: &str) -> Vec<f64> {
    let tasks = [0, 7, 50].map(|minutes| format!("{},1h\n", spelled(minutes, ways[0]))).concat();
    let events: String = events.iter().map(|&(at, event)| format!("{},a,{event}{end}", spelled(at, ways[1]))).collect();
    let prices: String =
        prices.iter().zip(0..).map(|(price, nth)| format!("{},{price}{end}", spelled(25 * nth, ways[2]))).collect();
    let folder = Sandbox::new()
        .with("t", format!("submit,work\n{tasks}"))
        .with("c", MACHINES)
        .with("e", format!("time,machine,event{end}{events}"))
        .with("p", format!("time,value{end}{prices}"));
    let run = folder.run("simulate t -c c -p fcfs --events e --electricity-price p --check --json").json();
    ["makespan", "retries", "energy_cost"].map(|key| run[key].as_f64().unwrap()).to_vec()
}

proptest! {
    #![proptest_config(config(30))]

    #[test]
    fn events_and_prices_give_the_same_run_however_their_times_are_written(
        ways in (2..5usize, 0..5usize, 0..5usize),
        events in prop::collection::vec((0..200u32, select(&["fail", "leave", "return"][..])), 1..5),
        prices in prop::collection::vec(0..9u32, 1..6),
        end in select(&["\n", "\r\n"][..]),
    ) {
        assert_close(&figures(ways.into(), &events, &prices, end), &figures([0; 3], &events, &prices, "\n"));
    }
}

#[test]
fn dates_beside_a_workload_without_any_are_refused() {
    let folder = Sandbox::new()
        .with("t", "work\n60")
        .with("c", MACHINES)
        .with("e", "time,machine,event\n2024-03-14,a,fail")
        .with("p", "time,value\n1710374400,1");
    folder.run("simulate t -c c --events e").refused(&["e:2:", "the workload has no dates"]);
    folder.run("simulate t -c c --electricity-price p").refused(&["p:2:", "the workload has no dates"]);
}

#[test]
fn prices_of_another_year_are_refused() {
    let folder = Sandbox::new().with("t", "submit,work\n2024-03-14,60").with("c", MACHINES);
    let folder = folder.with("p", "time,value\n2023-03-14 00:00,1\n2023-03-14 01:00,2");
    folder.run("simulate t -c c --electricity-price p").refused(&["p:3:", "ends long before the first submit"]);
}

#[test]
fn an_event_outside_the_run_is_told_of() {
    for (events, words) in [
        ("2024-03-13,a,fail\n2024-03-13 01:00,a,return", Some("`a` (and 1 more) is outside the run: it comes before")),
        ("2h,b,fail", Some("`b` is outside the run: it comes after")),
        // The outage begins within the run.
        ("10s,b,fail\n2h,b,return", None),
    ] {
        let (tasks, events) = ("submit,work\n2024-03-14,60", format!("time,machine,event\n{events}"));
        let folder = Sandbox::new().with("t", tasks).with("c", MACHINES).with("e", events);
        let library = simulation(tasks, MACHINES).events(folder.path("e")).run("fcfs").unwrap().warnings().concat();
        let told = ["simulate --report r", "compare", "explain", "explain --task 1"]
            .map(|command| folder.run(&format!("{command} t -c c -p fcfs --events e")).ok().stderr);
        for text in told.iter().chain([&library]) {
            assert_eq!(
                text.matches(words.unwrap_or("outside the run")).count(),
                usize::from(words.is_some()),
                "{text}"
            );
        }
        assert_eq!(folder.read("r").contains("outside the run"), words.is_some());
    }
}

#[test]
fn what_could_be_a_duration_or_a_point_in_time_is_refused() {
    for (time, words) in [("09:00:00", "a time of day"), ("45365.375", "a spreadsheet's number")] {
        let folder = Sandbox::new().with("t", "submit,work\n2024-03-14 08:00,2h").with("c", MACHINES);
        let folder = folder.with("e", format!("time,machine,event\n{time},a,fail"));
        folder.run("simulate t -c c --events e").refused(&["e:2:", words]);
    }
}

#[test]
fn the_header_of_a_log_puts_dates_on_its_clock() {
    let log = format!("; UnixStartTime: {DAY}\n1 0 0 3600 1 -1 -1 1 -1 -1 1 1 1 1 1 1 -1 -1");
    let prices = "time,value\n2024-03-14 00:00,1\n2024-03-14 00:30,3";
    let folder = Sandbox::new().with("t", log).with("c", MACHINES).with("p", prices);
    // 1.5 kWh at a mean of 2.
    assert_eq!(folder.run("simulate t -c c --electricity-price p --json").json()["energy_cost"], 3.0);
}

#[test]
fn columns_that_may_be_on_another_clock_are_refused_and_the_cures_work() {
    let deadlines = "\n1000,100,1050\n2000,100,2050\n3000,100,3200\n4000,100,4200";
    let misses = |name| Sandbox::new().with("t", format!("submit,work,{name}{deadlines}")).run("simulate t --json");
    misses("deadline").refused(&["`due`", "`deadline (s)`"]);
    assert_eq!([misses("due"), misses("deadline (s)")].map(|run| run.json()["deadline_miss_rate"].clone()), [0.5, 0.0]);
    let total =
        |name| Sandbox::new().with("t", format!("start,end,{name}\n0,5400,90\n60,180,2")).run("inspect t --json");
    total("duration").refused(&["`work (min)`"]);
    assert_eq!([total("work (min)"), total("work (s)")].map(|run| run.json()["total_work"].clone()), [5520.0, 92.0]);
    let split = Sandbox::new().with("t", "Day,Time,work\n2024-03-01,08:00:00,1");
    split.run("inspect t --columns submit=Time").refused(&["one column"]);
    Sandbox::new().with("t", "work,start\n1,\n1,2024-03-01").run("inspect t").refused(&["t:2:", "no submit"]);
}
