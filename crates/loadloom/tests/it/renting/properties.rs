//! Random workflows on random mixes of owned, rented and spot machines: every policy and autoscaler gives a valid run.

use loadloom::{Preemption, Simulation};
use loadloom_policies::POLICIES;
use proptest::prelude::*;
use proptest::sample::select;

use crate::properties::{check_policy, config, rows};
use crate::support::simulation;

const TASKS: (&str, &[&[&str]]) = (
    "submit,work,estimate,cores,nodes,job,priority,output,input_size,input_site",
    &[
        &["0", "0", "0", "40", "700"],
        &["0", "7", "90", "200"],
        &["", "", "50"],
        &["1", "1", "0.5", "2", "4"],
        &["", "", "", "", "", "any", "2"],
        &["", "a", "b"],
        &["", "1"],
        &["", "200"],
        &["", "", "100"],
        &["", "x"],
    ],
);
const TYPES: (&str, &[&[&str]]) = (
    "count,cores,speed,sharing,rented,price_per_hour,boot_time,billing_period,minimum_billed,eviction_mtbf,eviction_notice,bandwidth,site",
    &[
        &["1", "3"],
        &["1", "2", "4"],
        &["1", "2"],
        &["", "", "time"],
        &["true", "true", ""],
        &["36", "100"],
        &["", "30"],
        &["", "100"],
        &["", "60"],
        &["", "", "500"],
        &["", "20"],
        &["", "20"],
        &["", "x", "y"],
    ],
);

fn input() -> impl Strategy<Value = (Simulation, usize)> {
    let autoscalers = select(&["loom", "loom", "cluster-autoscaler", "karpenter", "slurm"][..]);
    let modes = select(&[Preemption::None, Preemption::None, Preemption::Checkpoint, Preemption::Suspend][..]);
    (rows(TASKS.1, 1..10), rows(TYPES.1, 0..3), autoscalers, modes, any::<(u32, [u8; 3])>()).prop_map(|(tasks, types, autoscaler, mode, (edges, draws))| {
        let after = |at: usize| Vec::from_iter((0..at).filter(|parent| edges.rotate_left((5 * at + 3 * parent) as u32) % 4 == 0).map(|parent| (parent + 1).to_string())).join(" ");
        let table = String::from_iter(tasks.iter().enumerate().map(|(at, row)| format!("{row},{}\n", after(at))));
        let machines = String::from_iter(types.iter().map(|row| format!(",,100,200,{row}\n")));
        let cluster = format!("role,price_per_gib,idle_watts,peak_watts,{}\n{machines},,100,200,2,4,1,,true,200,30,,,,,50,y\nsite,0.5,,,,,,,,,,,,,,10,x", TYPES.0);
        let mut set_up = simulation(&format!("{},after\n{table}", TASKS.0), &cluster).seed(edges.into()).preemption(mode).retries(100);
        set_up = if draws[0] % 4 == 0 { set_up.failures(900.0, 50.0) } else { set_up };
        set_up = if draws[1] % 4 == 0 { set_up.power_off_after(45.0) } else { set_up };
        let terms = [("deadline", [100.0, 600.0][usize::from(draws[2] % 2)]), ("budget", 20.0)];
        (terms.into_iter().fold(set_up.option("autoscaler", autoscaler).unwrap(), |set_up, (key, value)| set_up.option(key, value).unwrap()), tasks.len())
    })
}

proptest! {
    #![proptest_config(ProptestConfig { max_shrink_time: 20_000, ..config(80) })]

    #[test]
    fn every_policy_finishes_what_fits_and_pays_at_least_for_the_work((set_up, tasks) in input()) {
        let feasible = check_policy(&set_up, "fcfs", tasks)?;
        for spec in POLICIES.iter().filter(|entry| entry.chooses_machines).map(|entry| entry.name).chain(["loom:objective=energy", "first-fit:cap=0.8"]) {
            let finished = check_policy(&set_up, spec, tasks)?;
            prop_assert!(finished == feasible || spec == "dpds", "{} finished {} of {}", spec, finished, feasible);
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig { max_shrink_time: 20_000, ..config(40) })]

    #[test]
    fn so_do_the_plans_of_loom((set_up, tasks) in input()) {
        prop_assert_eq!(check_policy(&set_up, "loom:objective=cost", tasks)?, check_policy(&set_up, "fcfs", tasks)?);
    }
}
