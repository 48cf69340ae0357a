//! The policies `genetic`, `anneal` and `swarm`, and the ETC matrices on which they are measured.

use loadloom::{Simulation, Workload};

use crate::hierarchy::{makespan, searched};
use crate::support::{Sandbox, assert_close, checked, finish, finishes, machines, simulation, traces};

const SEARCHES: [&str; 3] = ["genetic", "anneal", "swarm"];

#[test]
fn each_search_finds_the_split_that_longest_first_misses() {
    // Longest first gives 3 + 2 + 2 = 7; the best is 3 + 3 and 2 + 2 + 2.
    let set_up = simulation("work\n3\n3\n2\n2\n2\n", "count,cores\n2,1\n");
    assert_eq!(makespan(&set_up, "max-min"), 7.0);
    for (policy, start) in SEARCHES.into_iter().flat_map(|policy| [(policy, "greedy"), (policy, "random")]) {
        let (run, findings) = searched(&set_up, &format!("{policy}:steps=500,start={start}"));
        let figures = [run.metrics().makespan.unwrap(), findings.numbers["expected"], findings.numbers["evaluations"]];
        assert_eq!(figures, [6.0, 6.0, 500.0], "{policy} from {start}");
        let curve = &findings.tables["convergence"].rows;
        assert!(curve.is_sorted_by(|a, b| a.1[0] <= b.1[0] && a.1[1] >= b.1[1]), "{curve:?}");
    }
}

#[test]
fn each_search_follows_its_objective() {
    let cluster = "name,cores,speed,idle_watts,peak_watts\nfast,1,2,0,100\nfrugal,1,1,0,10\n";
    let set_up = simulation("work,deadline\n2,\n6,3\n4,\n", cluster);
    for policy in SEARCHES {
        let run = |objective| checked(&set_up, &format!("{policy}:steps=400,objective={objective}"));
        // A unit of work takes 10 J on `frugal`, and 50 J on `fast`.
        assert_eq!(machines(&run("energy")), ["frugal"; 3], "{policy}");
        assert_eq!(run("misses").metrics().deadline_miss_rate, Some(0.0), "{policy}");
        // Such as 2 alone on `frugal`, and 4 before 6 on `fast`: 2 + 2 + 5.
        assert_close(&[finishes(&run("response")).iter().sum()], &[9.0]);
    }
}

#[test]
fn the_expected_energy_and_cost_are_those_of_the_run() {
    let cluster = "name,cores,speed,idle_watts,peak_watts,price_per_hour\nfast,1,2,50,100,3600\ncheap,1,1,5,10,360\n";
    let always_on = simulation("work\n2\n6\n4\n", cluster);
    // Left on, both are paid for until the end, at best after 4 s. Turned off when idle, `cheap` does all in 12 s.
    for (set_up, cheapest) in [(always_on.clone(), 4.4), (always_on.power_off_after(0.0), 1.2)] {
        for policy in ["anneal:steps=400,", "hierarchy:groups=2,"] {
            let (run, findings) = searched(&set_up, &format!("{policy}objective=energy"));
            assert_close(&[findings.numbers["expected"]], &[run.metrics().energy_joules.unwrap()]);
        }
        let (run, findings) = searched(&set_up, "genetic:steps=400,objective=cost");
        assert_close(&[findings.numbers["expected"], run.metrics().machine_cost.unwrap()], &[cheapest; 2]);
    }
}

#[test]
fn results_are_the_same_on_any_number_of_threads() {
    let sandbox = Sandbox::new();
    sandbox.run("generate tasks --count 1200 --work uniform:1,99 -o t.csv").ok();
    sandbox.run("generate cluster --count 8 --cores 1 --speed uniform:1,9 -o c.csv").ok();
    for policy in [
        "genetic:steps=500,start=random",
        "swarm:steps=500,start=random",
        "anneal:steps=100000,chains=5",
        "hierarchy:search=brute",
        "hierarchy:levels=min-min,steps=8",
    ] {
        let [one, three, other_seed] = [("1", 1), ("3", 1), ("3", 2)].map(|(threads, seed)| {
            let arguments = format!("simulate t.csv --cluster c.csv --policy {policy} --seed {seed} --json");
            finish(sandbox.command(&arguments).env("RAYON_NUM_THREADS", threads), b"").json()
        });
        assert_eq!(one, three, "{policy}");
        assert_eq!(one["findings"] == other_seed["findings"], policy.ends_with("brute"), "{policy}");
    }
}

#[test]
fn an_etc_matrix_is_read_task_by_task_with_its_machines() {
    for text in ["3 2 0\n4\n1\n2\n9\n5\n7\n", "# a note\r\n3\t2\r\n4 1\r\n\r\n2.0 9\r\n5e0 7"] {
        let run = checked(&Simulation::new(&Workload::parse(text).unwrap()), "min-min");
        // The third task would end at 2 + 5 on m0, and at 1 + 7 on m1.
        assert_eq!(
            (machines(&run), finishes(&run)),
            (["m1", "m0", "m0"].map(String::from).into(), vec![1.0, 2.0, 7.0])
        );
    }
}

#[test]
fn a_faulty_etc_matrix_is_refused_at_its_line() {
    for (text, words) in [
        ("2 2\n1\n2\n3\n", ["m.etc:4", "the file has 3"]),
        ("1 2\n1\n2\n3\n", ["m.etc:4", "the file has more"]),
        ("1 2\n1\n-2\n", ["m.etc:3", "-2"]),
        ("1 2\nnan\n2\n", ["m.etc:2", "nan"]),
        ("0 2\n", ["m.etc:1", "tasks"]),
        ("99999999 99999\n", ["m.etc:1", "more than"]),
        ("1.5\n2.5\n", ["m.etc:1", "512 16"]),
    ] {
        Sandbox::new().with("m.etc", text).run("simulate m.etc --format etc").refused(&words);
    }
}

#[test]
fn on_the_etc_instances_min_min_is_as_published_and_a_short_anneal_beats_it() {
    let Some((folder, facts)) = traces() else { return };
    let instances: Vec<_> = facts.iter().filter(|(_, entry)| entry["facts"]["min_min_makespan"].is_f64()).collect();
    assert!(!instances.is_empty());
    for (name, entry) in instances {
        let set_up = Simulation::new(&Workload::read(folder.join(name)).unwrap());
        let [min_min, best] =
            ["min_min_makespan", "published_makespan"].map(|key| entry["facts"][key].as_f64().unwrap());
        // The reference has two decimals.
        assert!((makespan(&set_up, "min-min") - min_min).abs() <= 0.0051, "{name}");
        // A hundredth of the default budget. The benchmark measures the whole.
        let annealed = makespan(&set_up, "anneal:steps=3200000");
        assert!(annealed <= 1.03 * best, "{name}: {annealed} against {best}");
    }
}
