//! The policy `hierarchy`.

use loadloom::{Run, Simulation};
use loadloom_core::Findings;
use loadloom_policies::PolicySpec;
use proptest::prelude::*;

use crate::properties::{config, input};
use crate::support::{
    Sandbox, assert_close, checked, finishes, general_policies, machines, run, set_up, simulation, starts,
};

/// A checked run, with what its policy reports.
pub(crate) fn searched(simulation: &Simulation, spec: &str) -> (Run, Findings) {
    let mut policy = spec.parse::<PolicySpec>().unwrap().build(1);
    let run = simulation.run_policy(policy.as_mut()).unwrap();
    run.check().unwrap();
    (run, policy.findings())
}

pub(crate) fn makespan(simulation: &Simulation, spec: &str) -> f64 {
    checked(simulation, spec).metrics().makespan.unwrap()
}

fn equal_tasks(count: usize) -> String {
    format!("work\n{}", "12\n".repeat(count))
}

fn servers(speeds: &[u32]) -> String {
    let rows: String = speeds.iter().enumerate().map(|(at, speed)| format!("s{at},1,{speed}\n")).collect();
    format!("name,cores,speed\n{rows}")
}

#[test]
fn a_fixed_pattern_deals_in_turn_at_both_levels() {
    // The paper's example. Sub-scheduler 0 has s1 and s3, 1 has s2 and s4, and 2 has s0.
    let run = run(&equal_tasks(7), &servers(&[1; 5]), "hierarchy:pattern=2-0-1-0-1");
    assert_eq!(machines(&run), ["s1", "s2", "s0", "s3", "s4", "s0", "s1"]);
}

#[test]
fn a_second_layer_divides_a_share_again() {
    // s0 has half the tasks; s1 and s2 have a sub-scheduler each, under one parent.
    let run = run(&equal_tasks(4), &servers(&[1; 3]), "hierarchy:pattern=0-1-2/0-1-1,latency=0.5");
    assert_eq!(machines(&run), ["s0", "s1", "s0", "s2"]);
    // Three hops.
    assert_close(&starts(&run), &[1.5, 1.5, 13.5, 1.5]);
}

#[test]
fn brute_force_visits_each_surjection_once() {
    for (groups, count, patterns) in [(3, 5, 150.0), (4, 9, 186_480.0), (4, 4, 24.0), (1, 9, 1.0)] {
        let set_up = simulation(&equal_tasks(30), &servers(&vec![1; count]));
        let (_, findings) = searched(&set_up, &format!("hierarchy:search=brute,groups={groups}"));
        assert_eq!(findings.numbers["evaluations"], patterns);
    }
}

#[test]
fn every_search_gives_the_fast_server_a_group_of_its_own() {
    // 24 tasks of 12: half on s2 at speed 3 take 48 s, and so do four on each of the others. Flat, they take 72 s.
    let set_up = simulation(&equal_tasks(24), &servers(&[1, 1, 3, 1]));
    for search in ["brute", "ga", "sa", "sa,candidate=neighbour", "sorted"] {
        for groups in ["2", "auto"] {
            assert_eq!(makespan(&set_up, &format!("hierarchy:groups={groups},search={search}")), 48.0, "{search}");
        }
    }
}

#[test]
fn a_further_layer_is_chosen_only_if_it_pays_for_its_hop() {
    let set_up = simulation(&equal_tasks(96), &servers(&[2, 2, 2, 1, 1]));
    let chosen = |latency| {
        let spec = format!("hierarchy:search=brute,groups=2,layers=auto,latency={latency}");
        let (run, findings) = searched(&set_up, &spec);
        (findings.numbers["layers"], run.metrics().makespan.unwrap())
    };
    // Two layers give quarters and eighths: 144 s, and three hops. One gives a slow server a sixth: 192 s, and two hops.
    assert_eq!([chosen(10), chosen(60)], [(2.0, 174.0), (1.0, 312.0)]);
}

#[test]
fn each_level_runs_its_own_policy() {
    let (tasks, cluster) = ("work\n1\n1\n2\n8\n", servers(&[1, 1, 1]));
    // Max-Min on top: 8 to the pair (ends at 4), then 2, 1 and 1 to s2, where the last ends at 4 rather than 4.5.
    let top = run(tasks, &cluster, "hierarchy:pattern=0-0-1,levels=max-min/round-robin");
    assert_eq!(machines(&top), ["s2", "s2", "s2", "s0"]);
    // Round robin on top gives the pair 1 and 2, and Max-Min there takes the 2 first.
    let below = run(tasks, &cluster, "hierarchy:pattern=0-0-1,levels=round-robin/max-min");
    assert_eq!(machines(&below), ["s1", "s2", "s0", "s2"]);
}

#[test]
fn a_policy_at_a_level_sees_the_backlog() {
    let run = run("submit,work\n0,100\n1,5\n2,5\n", &servers(&[1, 1]), "hierarchy:pattern=0-0,levels=max-min");
    assert_close(&finishes(&run), &[100.0, 6.0, 11.0]);
}

#[test]
fn a_new_job_is_wired_around_the_backlog() {
    // Two groups over three servers give one server half the tasks. The first job leaves it 36 s, and the others 18 s.
    let tasks = format!("submit,work\n{}{}", "0,9\n".repeat(8), "1,9\n".repeat(8));
    let set_up = simulation(&tasks, &servers(&[1, 1, 1]));
    assert_eq!(makespan(&set_up, "hierarchy:groups=2,rewire=false"), 72.0);
    // Rewired, another server takes the half: 36 + 18.
    assert_eq!(makespan(&set_up, "hierarchy:groups=2"), 54.0);
}

#[test]
fn tasks_not_yet_sent_are_rewired_when_a_machine_joins_or_leaves() {
    let outcome = |event: &str| {
        let sandbox = Sandbox::new().with("e.csv", format!("time,machine,event\n1,s2,{event}\n"));
        let set_up = simulation(&equal_tasks(16), &servers(&[1, 1, 3])).events(sandbox.path("e.csv"));
        let (run, findings) = searched(&set_up, "hierarchy:groups=2");
        let on_s2 = machines(&run).iter().filter(|machine| *machine == "s2").count();
        (findings.numbers["searches"], on_s2, run.metrics().makespan.unwrap())
    };
    // s0 and s1 have been sent two tasks each. Of the other twelve, s2 gets six, and they get three more each.
    assert_eq!(outcome("join"), (2.0, 6, 60.0));
    // s2 finishes the task that it runs. Of the other fifteen, one machine has eight.
    assert_eq!(outcome("leave"), (2.0, 1, 96.0));
}

#[test]
fn the_objective_decides_the_pattern() {
    let cluster = "name,cores,speed,idle_watts,peak_watts\nfast,1,2,0,100\nfrugal,1,1,0,10\nplain,1,1,0,40\n";
    let set_up = simulation(&equal_tasks(8), cluster);
    let busiest = |objective| machines(&checked(&set_up, &format!("hierarchy:groups=2,objective={objective}")));
    let has_half = |objective, name| busiest(objective).iter().filter(|machine| *machine == name).count() == 4;
    assert!(has_half("makespan", "fast") && has_half("response", "fast") && has_half("energy", "frugal"));
    // From `fast` to `frugal`, the makespan doubles, and the energy falls from 3,600 to 2,640 J.
    assert!(has_half("makespan+energy", "fast") && has_half("makespan+20*energy", "frugal"));
}

#[test]
fn impossible_hierarchies_are_refused_with_the_reason() {
    let sandbox = Sandbox::new().with("t.csv", equal_tasks(3)).with("100.csv", "count,cores\n100,1\n");
    let sandbox = sandbox.with("3.csv", servers(&[1; 3])).with("20.csv", "count,cores\n20,1\n");
    for (cluster, spec, words) in [
        // 4²⁰ − 4 × 3²⁰ + 6 × 2²⁰ − 4
        (20, "search=brute", "1085570781624 patterns"),
        (100, "search=brute", "1.61e60 patterns"),
        (3, "groups=4", "4 sub-schedulers need a server each"),
        (3, "groups=2,layers=2", "4 sub-schedulers need a server each"),
        (3, "groups=0", "from 1 to"),
        (3, "pattern=0-1", "connects 2 server(s)"),
        (3, "pattern=0-2-2", "sub-scheduler 1"),
        (3, "pattern=0-1-1/0", "each of 2"),
        (3, "pattern=0-1-1,search=sa", "fixed `pattern`"),
        (3, "levels=max-mni", "did you mean `max-min`"),
        (3, "levels=fcfs/fcfs/fcfs", "has 2 levels"),
        (3, "objective=energy", "no machine has"),
        (3, "objective=-1*makespan", "positive number"),
    ] {
        sandbox.run(&format!("simulate t.csv --cluster {cluster}.csv --policy hierarchy:{spec}")).refused(&[words]);
    }
}

#[test]
fn the_report_draws_the_tree_and_the_convergence() {
    let cluster = servers(&[1, 1, 3, 1]).replace("s2", "<b>&s2");
    let sandbox = Sandbox::new().with("t.csv", equal_tasks(24)).with("c.csv", cluster);
    let json = sandbox.run("simulate t.csv --cluster c.csv --policy hierarchy:groups=2 --export out --json").json();
    // The scheduler, two groups and four servers.
    assert_eq!(json["findings"]["tree"].as_array().unwrap().len(), 7);
    assert_eq!(json["findings"]["convergence"].as_array().unwrap().last().unwrap()["makespan"], 48.0);
    assert!(sandbox.read("out/the-tree-found.svg").contains("&lt;b&gt;&amp;s2"));
    assert!(sandbox.read("out/convergence.svg").contains("Candidates evaluated"));
    assert!(sandbox.read("out/groups.md").contains("group 1"));
}

#[test]
fn in_experiment_1_ga_and_sa_come_within_1_percent_of_brute_force() {
    let sandbox = Sandbox::new();
    let study = sandbox.run("reproduce hierarchy --print searches").ok().stdout.replace("seeds = 20", "seeds = 3");
    let sandbox = sandbox.with("s.toml", study);
    let claims = sandbox.run("sweep s.toml --json -o out").json()["claims"].clone();
    let judged = |at: usize| [&claims[at]["metric"], &claims[at]["verdict"]].map(|text| text.as_str().unwrap());
    assert_eq!([judged(0), judged(1)], [["makespan", "holds"], ["evaluations", "holds"]]);
    // Wall-clock time stays out of the files that repeat exactly.
    assert!(!sandbox.read("out/summary.json").contains("\"seconds\""));
    assert!(sandbox.read("out/timings.json").contains("take less time than brute force"));
}

#[test]
fn on_mixed_servers_each_refinement_ends_sooner() {
    let policies =
        ["round-robin", "hierarchy:search=ga", "hierarchy:search=sorted", "hierarchy:levels=max-min,steps=2"];
    let ([mut flat, mut ga, mut sorted, mut max_min], mut bound) = ([0.0; 4], 0.0);
    for seed in 1..=20 {
        let Some(set_up) = set_up("hierarchy", &format!("--seed {seed}")) else { return };
        let runs = policies.map(|policy| checked(&set_up, policy).metrics().clone());
        bound += runs[0].makespan_lower_bound.unwrap();
        for (sum, run) in [&mut flat, &mut ga, &mut sorted, &mut max_min].into_iter().zip(&runs) {
            *sum += run.makespan.unwrap();
        }
    }
    assert!(
        ga <= 0.55 * flat && sorted <= 0.95 * ga && max_min <= 1.01 * bound,
        "{:?}",
        [flat, ga, sorted, max_min, bound]
    );
}

proptest! {
    #![proptest_config(config(200))]

    #[test]
    fn any_policy_at_the_levels_finishes_what_fits_while_machines_fail(
        (tasks, cluster) in input(),
        levels in any::<[prop::sample::Index; 2]>(),
        objective in prop::sample::select(&["makespan", "response", "makespan+2*response"]),
    ) {
        let names: Vec<_> = general_policies().map(|entry| entry.name).filter(|name| !["hierarchy", "pinned"].contains(name)).collect();
        let [top, below] = levels.map(|level| *level.get(&names));
        let set_up = simulation(&tasks, &cluster).failures(200.0, 5.0).retries(100);
        let feasible = checked(&set_up, "fcfs").metrics().tasks.finished;
        for spec in [
            format!("hierarchy:groups=auto,layers=auto,latency=0.1,steps=2,levels={top}/{below},objective={objective}"),
            format!("anneal:objective={objective}"),
        ] {
            prop_assert_eq!(checked(&set_up, &spec).metrics().tasks.finished, feasible, "{}", spec);
        }
    }

    /// The second job is the larger, so its search is the one reported, and it meets the first one's backlog.
    #[test]
    fn the_evaluation_of_a_pattern_is_what_the_simulator_gives(
        speeds in prop::collection::vec(1..40u32, 1..12),
        first in prop::collection::vec(1..240u32, 0..12),
        second in prop::collection::vec(1..240u32, 12..150),
        (groups, layers, latency) in (1..5usize, 1..4usize, 0..3u32),
        objective in prop::sample::select(&["makespan", "response"]),
    ) {
        // A task on its way is not yet part of a server's backlog in the simulator, so the two are tried apart.
        let first = if latency == 0 { &first[..] } else { &[] };
        let rows = |submit, works: &[u32]| works.iter().map(|work| format!("{submit},{work}\n")).collect::<String>();
        let set_up = simulation(&format!("submit,work\n{}{}", rows(0, first), rows(3, &second)), &servers(&speeds));
        let spec = format!("hierarchy:groups={groups},layers={layers},latency={latency},steps=3,objective={objective}");
        let (run, findings) = searched(&set_up, &spec);
        let ends = finishes(&run).into_iter().skip(first.len()).map(|end| end - 3.0);
        let real = if objective == "makespan" { ends.fold(0.0, f64::max) } else { ends.sum::<f64>() / second.len() as f64 };
        prop_assert!((findings.numbers["expected"] - real).abs() <= 1e-9 * real, "{:?} and {}", findings.numbers, real);
    }
}
