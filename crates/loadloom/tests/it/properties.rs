//! Invariants of every registered policy on random input. A new policy gets these by being in the registry.

use loadloom::{MissingEstimates, Simulation};
use loadloom_policies::Kind;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;

use crate::support::{finishes, general_policies, machines, simulation};

pub(crate) fn config(cases: u32) -> ProptestConfig {
    let cases = std::env::var("PROPTEST_CASES").map_or(cases, |cases| cases.parse().unwrap());
    ProptestConfig { cases, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..ProptestConfig::default() }
}

/// Each policy with its defaults, and with each other value of each parameter.
pub(crate) fn specs() -> Vec<String> {
    let mut specs = vec!["first-fit:cap=0.6".to_owned()];
    for entry in general_policies() {
        specs.push(entry.name.to_owned());
        for param in entry.params {
            let Kind::Choice(words) = param.kind else { continue };
            specs.extend(
                words
                    .iter()
                    .filter(|&&word| word != param.default)
                    .map(|word| format!("{}:{}={word}", entry.name, param.name)),
            );
        }
    }
    // It needs machines that are rented.
    specs.retain(|spec| spec != "loom:objective=cost");
    specs
}

/// A table with a row per element of `rows`. Each column draws from its own few values, so ties are common.
fn table(
    columns: &'static [(&str, &[&str])],
    rows: std::ops::Range<usize>,
) -> impl Strategy<Value = (String, Vec<String>)> {
    let row: Vec<_> = columns.iter().map(|&(_, values)| select(values)).collect();
    let header = columns.iter().map(|column| column.0).collect::<Vec<_>>().join(",");
    prop::collection::vec(row.prop_map(|cells| cells.join(",")), rows).prop_map(move |rows| (header.clone(), rows))
}

const MACHINE_COLUMNS: &[(&str, &[&str])] = &[
    ("cores", &["1", "2", "4", "4", "8", "2.5"]),
    ("speed", &["1", "1", "0.5", "3"]),
    ("memory", &["", "1000", "4000"]),
    ("io", &["", "100"]),
    ("gpus", &["0", "0", "2"]),
    ("sharing", &["space", "space", "time", "either"]),
    ("background_cores", &["", "", "0.5"]),
    ("background_io", &["", "30"]),
    ("bandwidth", &["", "", "10", "25"]),
    ("latency", &["", "", "", "0.5"]),
    ("boot_time", &["", "2"]),
    ("idle_watts", &["50", "80"]),
    ("peak_watts", &["100", "200"]),
    ("memory_power_share", &["", "0.5"]),
    ("resource.licence", &["", "2", "5"]),
];

const TASK_COLUMNS: &[(&str, &[&str])] = &[
    ("submit", &["0", "0", "0", "0.1", "0.3", "1", "5", "7.77", "20", "60"]),
    ("work", &["0", "0.2", "1", "3", "5", "10", "12.345", "40"]),
    ("estimate", &["", "", "0", "2", "10", "100"]),
    ("cores", &["1", "1", "1", "0.3", "2", "3", "4", "9"]),
    ("memory", &["", "", "300", "900", "3000"]),
    ("io", &["", "", "60"]),
    ("gpus", &["", "", "", "", "1", "0.5"]),
    ("nodes", &["", "", "", "any", "2"]),
    ("used_cores", &["", "", "0.25", "2"]),
    ("used_memory", &["", "", "500"]),
    ("time_limit", &["", "", "", "5", "30"]),
    ("deadline", &["", "10", "50"]),
    ("priority", &["", "", "1", "-1"]),
    ("output", &["", "20", "75"]),
    ("work.m2", &["", "", "", "", "", "", "", "", "", "", "", "", "", "", "", "0", "7"]),
    ("kind", &["", "a", "b"]),
    ("resource.licence", &["", "", "", "2"]),
];

/// Tasks and machines as tables.
pub(crate) fn input() -> impl Strategy<Value = (String, String)> {
    let links = prop::collection::vec((any::<Index>(), prop::collection::vec(any::<Index>(), 0..3), 0..3), 40);
    (table(TASK_COLUMNS, 1..40), table(MACHINE_COLUMNS, 1..6), links, 0..6usize).prop_map(
        |((columns, tasks), (keys, machines), links, hosted)| {
            // One cluster in three is of VMs on a time-shared host, which may state a speed.
            let host = ["\n8,,,,10,time,,,,,,,,,,host", "\n8,3,,,10,time,,,,,,,,,,host"].get(hosted).unwrap_or(&"");
            let rows = tasks.iter().zip(links).enumerate().map(|(i, (row, (pin, parents, linked)))| {
                // Parents come later in the file, so that file order is no topological order.
                let later = tasks.len() - i - 1;
                let parents = parents
                    .iter()
                    .filter(|_| linked == 0 && later > 0)
                    .map(|parent| format!("t{} ", i + 1 + parent.index(later)));
                format!("t{i},m{},{},{row}\n", 1 + pin.index(machines.len()), parents.collect::<String>())
            });
            (
                format!("id,machine,after,{columns}\n{}", rows.collect::<String>()),
                format!("{keys},role\n{},{host}", machines.join(",\n")),
            )
        },
    )
}

pub(crate) fn check_policy(set_up: &Simulation, spec: &str, tasks: usize) -> Result<usize, TestCaseError> {
    check_overbooked(set_up, spec, tasks, 0.0)
}

/// The same where tasks may hold this share of the cores beyond all that there are.
pub(crate) fn check_overbooked(
    set_up: &Simulation,
    spec: &str,
    tasks: usize,
    overbooked: f64,
) -> Result<usize, TestCaseError> {
    let fail = |error| TestCaseError::fail(format!("{spec}: {error}"));
    let run = set_up.run(spec).map_err(fail)?;
    run.check().map_err(fail)?;
    let m = run.metrics();
    prop_assert_eq!(m.tasks.finished + m.tasks.failed + m.tasks.rejected, tasks);
    prop_assert!(m.makespan_lower_bound <= m.makespan && m.energy_lower_bound <= m.energy_joules, "{}: {:?}", spec, m);
    prop_assert!(m.utilisation.is_none_or(|used| used <= 1.0 + 1e-9 + overbooked), "{}: {:?}", spec, m);
    prop_assert!(m.cost_lower_bound <= m.machine_cost, "{}: {:?}", spec, m);
    prop_assert!(m.mean_bounded_slowdown.is_none_or(|slowdown| slowdown >= 1.0));
    prop_assert!(
        m.idle_energy_joules.zip(m.energy_joules).is_none_or(|(idle, all)| (-1e-6..=all + 1e-6).contains(&idle))
    );
    prop_assert!(m.p50_wait <= m.p95_wait && m.p95_wait <= m.p99_wait && m.p99_wait <= m.max_wait);
    Ok(m.tasks.finished)
}

proptest! {
    #![proptest_config(config(150))]

    #[test]
    fn every_policy_gives_a_valid_schedule_and_drops_nothing_that_fits((tasks, cluster) in input()) {
        let (set_up, count) = (simulation(&tasks, &cluster), tasks.lines().count() - 1);
        let feasible = check_policy(&set_up, "fcfs", count)?;
        for spec in specs() {
            let finished = check_policy(&set_up, &spec, count)?;
            prop_assert!(finished == feasible || spec == "pinned", "{} finished {} of {}", spec, finished, feasible);
        }
    }

    #[test]
    fn schedules_stay_valid_with_kills_noise_and_load((tasks, cluster) in input(), seed in 0..9u64) {
        let set_up = simulation(&tasks, &cluster).seed(seed).enforce(true).load(1.7).estimate_error(3.0);
        for entry in general_policies() {
            check_policy(&set_up.clone().missing_estimates(MissingEstimates::Learned), entry.name, tasks.lines().count() - 1)?;
        }
    }

    #[test]
    fn no_task_is_lost_when_machines_fail_sleep_and_report_late((tasks, cluster) in input(), seed in 0..9u64, flags in any::<[bool; 3]>()) {
        let mut set_up = simulation(&tasks, &cluster).seed(seed).failures(25.0, 4.0).retries(2).right_size(flags[0]).enforce(seed == 0);
        set_up = if flags[1] { set_up.power_off_after(seed as f64) } else { set_up };
        set_up = if flags[2] { set_up.monitor_period(3.0) } else { set_up };
        for entry in general_policies() {
            check_policy(&set_up, entry.name, tasks.lines().count() - 1)?;
        }
    }

    #[test]
    fn no_task_is_lost_when_machines_come_and_go_for_good(
        (tasks, cluster) in input(),
        events in prop::collection::vec((0..70u32, any::<Index>(), select(&["join", "leave", "fail", "return"][..])), 1..8),
    ) {
        let machines = loadloom::Cluster::parse(&cluster).unwrap().machine_count();
        let rows: String = events.iter().map(|(time, machine, event)| format!("{time},m{},{event}\n", 1 + machine.index(machines))).collect();
        let sandbox = crate::support::Sandbox::new().with("events", format!("time,machine,event\n{rows}"));
        let set_up = simulation(&tasks, &cluster).events(sandbox.path("events"));
        for spec in general_policies().map(|entry| entry.name).chain(["first-fit:cap=0.8"]) {
            check_policy(&set_up, spec, tasks.lines().count() - 1)?;
        }
    }

    #[test]
    fn tasks_without_an_end_or_an_estimate_leave_no_policy_stuck((tasks, cluster) in input(), marks in prop::collection::vec((0..6, select(&["exact", "learned", "limit"][..])), 40)) {
        let cells = marks.iter().map(|&(draw, fallback)| format!("{},{fallback}", draw == 0));
        let rows = tasks.lines().zip(["endless,missing_estimate".to_owned()].into_iter().chain(cells));
        let tasks: String = rows.map(|(row, cells)| format!("{row},{cells}\n")).collect();
        for entry in general_policies() {
            check_policy(&simulation(&tasks, &cluster), entry.name, tasks.lines().count() - 1)?;
        }
    }
}

proptest! {
    #![proptest_config(config(40))]

    #[test]
    fn a_run_repeats_exactly((tasks, cluster) in input()) {
        for entry in general_policies() {
            let [a, b] = [(); 2].map(|()| simulation(&tasks, &cluster).run(entry.name).unwrap());
            prop_assert_eq!((a.to_json(), finishes(&a), machines(&a)), (b.to_json(), finishes(&b), machines(&b)));
        }
    }
}

/// Rows of a table, with each cell drawn from the values of its column.
pub(crate) fn rows(columns: &'static [&[&str]], count: std::ops::Range<usize>) -> impl Strategy<Value = Vec<String>> {
    let row = Vec::from_iter(columns.iter().map(|&values| prop::sample::select(values)));
    prop::collection::vec(row.prop_map(|cells| cells.join(",")), count)
}
