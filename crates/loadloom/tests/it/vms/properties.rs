//! Random tasks with steps, on VMs that a policy moves at random: the checker accepts each run, and the energies add up.

use loadloom::{Decision, Event, Policy, PowerState, Simulation, View};
use loadloom_policies::PolicySpec;
use loadloom_study::energy::Energy;
use proptest::prelude::*;
use proptest::sample::select;

use crate::properties::{check_policy, config, rows};
use crate::support::{general_policies, simulation};

const TASKS: (&str, &[&[&str]]) = (
    "submit,work,cores,memory,machine,fixed_duration,time_limit,priority,kind,use_steps",
    &[
        &["0", "0", "5", "40", "300", "610"],
        &["0", "7", "90", "700"],
        &["1", "1", "0.5", "2"],
        &["", "100"],
        &["", "m1", "m2"],
        &["", "", "true"],
        &["", "", "60"],
        &["", "1"],
        &["", "k"],
        &["", "0=0.2 3=1 50=0 60=0 300=0.7", "5=0.1/150 6=2/20", "0=0"],
    ],
);
const HOSTS: (&str, &[&[&str]]) = (
    "role,cores,speed,memory,sharing,memory_overcommit,bandwidth,boot_time,host,idle_watts,peak_watts,frequency_levels",
    &[
        &["host"],
        &["2", "4"],
        &["2", "3"],
        &["1000", "3000"],
        &["time", "time", "space"],
        &["", "2"],
        &["", "20"],
        &["", "9"],
        &[""],
        &["50", "90"],
        &["100", "300"],
        &["", "1=40/60 1.5=45/80"],
    ],
);
const VMS: &[&[&str]] = &[
    &["vm"],
    &["1", "2"],
    &["1", "2"],
    &["200", "900"],
    &["space", "time"],
    &[""],
    &[""],
    &["", "4"],
    &["on-demand", "on-demand", "big"],
    &[""],
    &[""],
    &[""],
];

fn input() -> impl Strategy<Value = (Simulation, usize)> {
    let governors = select(&["", "", "ondemand", "conservative", "powersave"][..]);
    (rows(TASKS.1, 1..14), rows(HOSTS.1, 1..4), rows(VMS, 2..6), governors, any::<[bool; 5]>()).prop_map(
        |(tasks, hosts, vms, governor, flags)| {
            let named = vms.iter().zip(1..).map(|(row, number)| format!("m{number},{row}\n"));
            let hosts = hosts.iter().zip(1..).map(|(row, number)| format!("h{number},{row}\n"));
            let cluster = format!(
                "name,{}\n{}big,host,3,2,6000,time,,50,,,80,200,\n{}",
                HOSTS.0,
                String::from_iter(hosts),
                String::from_iter(named)
            );
            let mut set_up = simulation(&format!("{}\n{}", TASKS.0, tasks.join("\n")), &cluster)
                .enforce(flags[0])
                .right_size(flags[1]);
            set_up = if flags[2] { set_up.failures(200.0, 20.0) } else { set_up };
            set_up = if flags[3] { set_up.power_off_after(3.0) } else { set_up };
            set_up = if flags[4] { set_up.preemption(loadloom::Preemption::Checkpoint) } else { set_up };
            (if governor.is_empty() { set_up } else { set_up.option("governor", governor).unwrap() }, tasks.len())
        },
    )
}

/// `easy`, which after each event takes the next of these numbers for a decision on a VM and a host.
struct Restless(Box<dyn Policy>, Vec<[usize; 3]>, bool);

impl Policy for Restless {
    fn observe(&mut self, event: Event, view: &View<'_>) {
        self.0.observe(event, view);
        self.2 = true;
    }

    fn decide(&mut self, view: &View<'_>) -> Option<Decision> {
        self.0.decide(view).or_else(|| {
            let [what, vm, host] = std::mem::take(&mut self.2).then(|| self.1.pop())??;
            let (vm, host) = (view.machines().cycle().nth(vm)?.id(), view.hosts().cycle().nth(host)?);
            match what {
                0 => (host.is_empty() && host.power() == PowerState::On).then(|| Decision::PowerOffHost(host.id())),
                1 => Some(Decision::PowerOnHost(host.id())),
                2 => Some(Decision::SetHostLevel(host.id(), vm.index() % host.speeds().len())),
                _ => host.can_take(vm).then(|| Decision::Migrate(vm, host.id())),
            }
        })
    }
}

proptest! {
    #![proptest_config(config(300))]

    #[test]
    fn any_migrations_give_a_valid_run_whose_energy_adds_up((set_up, _) in input(), draws in prop::collection::vec([0..8usize, 0..6, 0..5], 60)) {
        let run = set_up.run_policy(&mut Restless("easy".parse::<PolicySpec>().unwrap().build(1), draws, false));
        let run = run.map_err(|error| TestCaseError::fail(error.to_string()))?;
        run.check().map_err(|error| TestCaseError::fail(error.to_string()))?;
        let metrics = run.metrics();
        let Some(makespan) = metrics.makespan else { return Ok(()) };
        let energy = Energy::of(&run.run.outcome, &set_up.scenario().unwrap().options, makespan, 0).unwrap();
        prop_assert!((energy.idle + energy.by_task.iter().sum::<f64>() - energy.total).abs() <= 1e-6 * (1.0 + energy.total), "{:?}", energy);
        prop_assert!(metrics.energy_lower_bound <= metrics.energy_joules, "{:?}", metrics);
        prop_assert!([metrics.slatah, metrics.pdm, metrics.overloaded_share].iter().all(|share| (0.0..=1.0).contains(&share.unwrap())), "{:?}", metrics);
    }
}

proptest! {
    #![proptest_config(config(60))]

    #[test]
    fn every_policy_runs_services_and_steps_on_vms((set_up, tasks) in input()) {
        let own = ["loom:objective=energy", "consolidate:period=20s,select=mc", "consolidate:period=7s,detect=iqr,waking=free"];
        for spec in general_policies().filter(|entry| entry.chooses_machines).map(|entry| entry.name).chain(own) {
            check_policy(&set_up, spec, tasks)?;
        }
    }
}
