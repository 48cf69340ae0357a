//! Plans for deadlines and budgets.

use loadloom::{Cluster, Simulation, Workload};

use super::{cost, rented};
use crate::support::{assert_close, checked, machines, project, simulation, skip, starts};

/// The example of Abrishami et al. (2013): periods of 10 s at 5, 2 and 1, and a MiB a second.
fn nine_tasks() -> Simulation {
    let tasks = "id,work.S1,work.S2,work.S3,after\n1,2,5,8,\n2,5,12,16,\n3,3,5,9,\n4,4,6,10,1:1\n5,3,8,11,2:2\n\
                 6,4,8,11,2:2 3:2\n7,5,8,11,4:1\n8,3,6,8,4:1 5:4\n9,5,8,14,6:3";
    let types = "name,count,cores,bandwidth,price_per_hour,rented,billing_period\nS1,9,1,1,1800,true,10\nS2,9,1,1,720,true,10\nS3,9,1,1,360,true,10";
    simulation(tasks, types)
}

fn with(set_up: &Simulation, key: &str, value: f64) -> Simulation {
    set_up.clone().option(key, value).unwrap()
}

#[test]
fn icpcp_gives_the_papers_plan() {
    let set_up = with(&nine_tasks(), "deadline", 30.0);
    let run = checked(&set_up, "icpcp");
    assert_eq!(starts(&run), [0.0, 0.0, 0.0, 8.0, 14.0, 12.0, 18.0, 22.0, 20.0]);
    assert_eq!(
        Vec::from_iter(machines(&run).iter().map(|name| &name[..2])),
        ["S3", "S2", "S3", "S3", "S2", "S2", "S3", "S2", "S2"]
    );
    let ours = checked(&set_up, "loom:objective=cost");
    assert_close(&[cost(&run), cost(&ours), ours.metrics().deadline_miss_rate.unwrap()], &[14.0, 14.0, 0.0]);
}

#[test]
fn both_plan_with_the_boot() {
    let types = "name,count,cores,speed,price_per_hour,rented,boot_time,billing_period\nslow,2,1,1,1,1,60,1h\nfast,2,1,2,3,1,60,1h";
    for (deadline, machine) in [(160.0, "slow-1"), (159.0, "fast-1")] {
        for policy in ["icpcp", "loom:objective=cost"] {
            assert_eq!(
                machines(&checked(&with(&simulation("work\n100", types), "deadline", deadline), policy)),
                [machine]
            );
        }
    }
}

#[test]
fn loom_fills_the_cores_of_a_machine() {
    let run = checked(
        &with(&rented(&format!("work\n{}", "100\n".repeat(16)), &["9,4,10,,"]), "deadline", 215.0),
        "loom:objective=cost",
    );
    assert_eq!((run.metrics().rentals, cost(&run)), (2, 420.0));
}

#[test]
fn a_budget_buys_the_shortest_run() {
    // n machines take 10 + 1200 / n seconds each.
    let set_up = rented(&format!("work\n{}", "100\n".repeat(12)), &["20,1,10,,"]);
    for (budget, makespan) in [(1210.0, 1210.0), (1245.0, 310.0), (1270.0, 210.0), (5000.0, 110.0)] {
        let run = checked(&with(&set_up, "budget", budget), "loom:objective=cost");
        assert_eq!((run.metrics().makespan, run.warnings()), (Some(makespan), vec![]));
    }
    let short = checked(&with(&set_up, "budget", 1000.0), "loom:objective=cost");
    assert_eq!(short.warnings(), ["the cost of 1,210 is over the budget of 1,000; the work itself costs 1,200"]);
}

#[test]
fn a_deadline_that_cannot_be_met_is_said_so_and_spoils_no_other() {
    let set_up = rented("id,job,work,after,deadline\na,x,50,,\nb,x,50,a,90\nc,y,40,,\nd,y,40,,", &["9,1,10,1h,"]);
    let run = checked(&with(&set_up, "deadline", 60.0), "loom:objective=cost");
    assert_eq!((run.metrics().job_deadline_miss_rate, starts(&run)), (Some(0.5), vec![10.0, 60.0, 10.0, 10.0]));
    assert!(
        run.warnings()[0].contains("cannot be met: on the fastest machines, task `b` ends no sooner than after 110 s")
    );
}

#[test]
fn loom_plans_again_when_a_task_is_late_or_a_machine_is_evicted() {
    let tasks = format!("work,estimate\n{}", "150,100\n".repeat(8));
    let run = checked(&with(&rented(&tasks, &["9,1,10,1h,"]), "deadline", 1100.0), "loom:objective=cost");
    assert!(super::leases(&run)[1].0 > 100.0 && run.metrics().deadline_miss_rate == Some(0.0), "{run}");

    let spot = "count,cores,rented,price_per_hour,boot_time,eviction_mtbf,eviction_notice\n30,1,true,1,30,20min,10";
    let set_up = with(&simulation(&format!("work\n{}", "100\n".repeat(60)), spot), "deadline", 1500.0);
    let run = checked(&set_up, "loom:objective=cost");
    assert!(run.metrics().evictions > 0 && run.metrics().deadline_miss_rate == Some(0.0), "{run}");
}

#[test]
fn dpds_finishes_the_jobs_of_highest_priority_within_the_budget() {
    // 4 × 50 pay for two machines for 100 s, and each of those runs three tasks.
    let tasks = String::from_iter([1, 4, 2, 3].map(|priority| format!("j{priority},30,{priority}\n").repeat(2)));
    let set_up = with(
        &with(&rented(&format!("job,work,priority\n{tasks}"), &["9,1,5,100,"]), "deadline", 100.0),
        "budget",
        50.0,
    );
    for policy in ["dpds", "dpds:admit=affordable"] {
        let run = checked(&set_up, policy);
        let started = Vec::from_iter(run.schedule().map(|row| row.start));
        assert_eq!(
            (&started[..], cost(&run)),
            (&[None, None, Some(5.0), Some(5.0), Some(65.0), Some(65.0), Some(35.0), Some(35.0)][..], 200.0)
        );
    }
}

#[test]
fn a_ranking_by_cost_puts_runs_that_are_late_last() {
    let set_up = with(&rented(&format!("work\n{}", "10\n".repeat(30)), &["30,1,10,1h,"]), "deadline", 70.0);
    let comparison = set_up.compare(&["fcfs", "loom:objective=cost"], None).unwrap();
    let ranked = Vec::from_iter(comparison.results().map(|run| (run.policy.as_str(), run.rentals)));
    assert_eq!(ranked, [("loom:objective=cost", 5), ("fcfs", 1)]);
    assert!(comparison.to_string().contains("miss more deadlines"), "{comparison}");
}

#[test]
fn on_public_workflows_loom_is_in_time_and_cheaper_than_icpcp() {
    let Ok(types) = Cluster::read(project("../shared/cases/rented-types.csv")) else { return skip("../shared/cases") };
    // Twice the sum of the boot and HEFT's makespan.
    for (name, deadline, most) in
        [("Montage_25", 139.4, 0.9), ("Inspiral_100", 453.2, 0.85), ("CyberShake_100", 394.2, 1.3)]
    {
        let workflow = Workload::read(project(&format!("../shared/traces/dax/{name}.xml"))).unwrap();
        let set_up = with(&Simulation::new(&workflow).cluster(&types), "deadline", deadline);
        let [ours, theirs] = ["loom:objective=cost", "icpcp"].map(|policy| checked(&set_up, policy));
        assert!(ours.warnings().is_empty() && cost(&ours) <= most * cost(&theirs), "{name}\n{ours}\n{theirs}");
    }
}
