//! `hybrid`, `heft` and `peft`.

use loadloom::{Cluster, Simulation, Workload};
use proptest::prelude::*;
use proptest::sample::Index;

use crate::properties::config;
use crate::support::{assert_close, checked, finishes, machines, run, set_up, starts};

const VMS: &str = "name,cores,speed,sharing\nslow,1,1,either\nfast,1,4,either\nmid,1,2,either";

#[test]
fn with_few_tasks_hybrid_pairs_the_longest_with_the_fastest() {
    assert_eq!(machines(&run("work\n8\n40", VMS, "hybrid")), ["mid", "fast"]);
    assert_eq!(machines(&run("work\n8\n40", "name,cores,speed\nslow,4,1\nfast,4,2", "hybrid")), ["slow", "fast"]);
}

#[test]
fn hybrid_shares_time_with_few_tasks_and_space_with_many() {
    // The task uses twice the core that it asks for, which slows it only under time sharing.
    let ends = |tasks| finishes(&run(tasks, "cores,sharing\n1,either", "hybrid"));
    assert_eq!(ends("submit,work,used_cores\n0,5,2\n20,5,2\n20,5,2"), [10.0, 25.0, 30.0]);
}

#[test]
fn hybrid_takes_its_priority_as_a_parameter() {
    // `many` has three descendants, counted once each; `deep` has two, and the longest path.
    let tasks = "id,work,after\nfirst,1,\nmany,1,\ndeep,1,\nl,1,many\nr,1,many\nj,1,l r\nd1,9,deep\nd2,9,d1";
    let leader =
        |policy| run(tasks, "cores\n1", policy).schedule().find(|row| row.start == Some(0.0)).unwrap().id.to_owned();
    assert_eq!(
        ["hybrid", "hybrid:priority=upward-rank", "hybrid:priority=arrival"].map(leader),
        ["many", "deep", "first"]
    );
}

#[test]
fn hybrid_leaves_the_fast_vm_to_the_task_that_needs_it_for_its_deadline() {
    let tasks = "work,deadline\n40,50\n20,6";
    assert_eq!(machines(&run(tasks, VMS, "hybrid")), ["mid", "fast"]);
    assert_eq!(run(tasks, VMS, "hybrid:deadlines=false").metrics().deadline_miss_rate, Some(0.5));
}

#[test]
fn heft_inserts_a_late_task_into_an_earlier_gap() {
    // `c` waits on the second machine until 10 s, and `filler`, planned last, fits before it.
    let run = run("id,work,after\na,10,\nb,9,a\nc,8,a\nfiller,5,", "count,cores\n2,1", "heft");
    assert_eq!((starts(&run), run.metrics().makespan), (vec![0.0, 10.0, 10.0, 0.0], Some(19.0)));
}

#[test]
fn peft_looks_ahead_where_heft_takes_the_earliest_end() {
    // Only `big` holds the child, so the parent's 1 s gain on `fast` costs 10 s of transfer.
    let (tasks, cluster) =
        ("id,work,cores,after\np,2,1,\nc,2,2,p:100", "name,cores,speed,bandwidth\nfast,1,2,10\nbig,2,1,10");
    assert_eq!(["heft", "peft"].map(|policy| run(tasks, cluster, policy).metrics().makespan), [Some(13.0), Some(4.0)]);
}

#[test]
fn heft_gives_the_makespan_that_other_implementations_do() {
    let Some(layers) = set_up("layers", "--tasks 1000 --seed 3") else { return };
    assert_close(&[checked(&layers, "heft").metrics().makespan.unwrap()], &[954.574133]);
}

#[test]
fn a_long_chain_needs_no_deep_recursion() {
    let rows: String = (1..200_000).map(|i| format!("{i},1,{}\n", i - 1)).collect();
    let workload = Workload::parse(format!("id,work,after\n0,1,\n{rows}")).unwrap();
    let simulation = Simulation::new(&workload).cluster(&Cluster::parse(VMS).unwrap());
    for policy in ["hybrid", "heft", "peft"] {
        assert_eq!(simulation.run(policy).unwrap().metrics().makespan, Some(50_000.0));
    }
}

/// Tasks with their work and their parents, which come earlier.
fn dag(tasks: std::ops::Range<usize>) -> impl Strategy<Value = Vec<(u32, Vec<usize>)>> {
    prop::collection::vec((1..100_000u32, prop::collection::vec(any::<Index>(), 0..3)), tasks).prop_map(|tasks| {
        let parents = |at: usize, picks: &[Index]| picks.iter().filter(|_| at > 0).map(|pick| pick.index(at)).collect();
        tasks.iter().enumerate().map(|(at, (work, picks))| (*work, parents(at, picks))).collect()
    })
}

fn table(dag: &[(u32, Vec<usize>)]) -> String {
    let row = |(at, (work, parents)): (usize, &(u32, Vec<usize>))| {
        format!("{at},{work},{}\n", parents.iter().map(|parent| format!("{parent} ")).collect::<String>())
    };
    format!("id,work,after\n{}", dag.iter().enumerate().map(row).collect::<String>())
}

/// The textbook method, on one-core machines given fastest first. Returns each task's end.
fn plain_heft(dag: &[(u32, Vec<usize>)], speeds: &[f64]) -> Vec<f64> {
    let mut ranks: Vec<u64> = dag.iter().map(|task| task.0.into()).collect();
    for at in (0..dag.len()).rev() {
        dag[at].1.iter().for_each(|&parent| ranks[parent] = ranks[parent].max(u64::from(dag[parent].0) + ranks[at]));
    }
    let mut order: Vec<usize> = (0..dag.len()).collect();
    order.sort_by_key(|&at| std::cmp::Reverse(ranks[at]));
    let (mut busy, mut ends) = (vec![Vec::<(f64, f64)>::new(); speeds.len()], vec![0.0; dag.len()]);
    for at in order {
        let ready = dag[at].1.iter().map(|&parent| ends[parent]).fold(0.0, f64::max);
        let offer = |m: usize| {
            let length = f64::from(dag[at].0) / speeds[m];
            let start = busy[m]
                .iter()
                .fold(ready, |start, &(from, to)| if start + length <= from { start } else { start.max(to) });
            (start + length, start, m)
        };
        let (end, start, m) = (0..speeds.len()).map(offer).min_by(|a, b| a.0.total_cmp(&b.0)).unwrap();
        busy[m].push((start, end));
        busy[m].sort_by(|a, b| a.0.total_cmp(&b.0));
        ends[at] = end;
    }
    ends
}

proptest! {
    #![proptest_config(config(20))]

    #[test]
    fn heft_equals_the_textbook_method(dag in dag(1..900), width in 1..60usize) {
        let speeds: Vec<f64> = (0..width).map(|m| 4.0 / (1.0 + m as f64 * 0.37)).collect();
        let cluster = format!("cores,speed\n{}", speeds.iter().map(|speed| format!("1,{speed}\n")).collect::<String>());
        assert_close(&finishes(&run(&table(&dag), &cluster, "heft")), &plain_heft(&dag, &speeds));
    }

    #[test]
    fn hybrid_starts_the_ready_task_with_the_most_descendants(dag in dag(2..1200)) {
        let mut below = vec![std::collections::BTreeSet::new(); dag.len()];
        for at in (0..dag.len()).rev() {
            let own: Vec<usize> = below[at].iter().copied().chain([at]).collect();
            dag[at].1.iter().for_each(|&parent| below[parent].extend(&own));
        }
        // A parent has more descendants than its child, so on one core the order is that of the priority.
        let starts = starts(&run(&table(&dag), "cores\n1", "hybrid"));
        let mut order: Vec<usize> = (0..dag.len()).collect();
        order.sort_by_key(|&at| std::cmp::Reverse((below[at].len(), dag[at].0)));
        prop_assert!(order.iter().map(|&at| starts[at]).is_sorted());
    }
}
