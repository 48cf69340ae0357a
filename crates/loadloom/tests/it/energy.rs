//! Power, energy and money.

use proptest::prelude::*;
use serde_json::Value;

use crate::properties::{config, input};
use crate::support::{Sandbox, assert_close, checked, run, set_up, simulation, starts};

fn joules(tasks: &str, machines: &str) -> f64 {
    run(tasks, machines, "first-fit").metrics().energy_joules.unwrap()
}

fn sum(list: &Value) -> f64 {
    list.as_array().unwrap().iter().filter_map(|row| row["energy_joules"].as_f64()).sum()
}

#[test]
fn a_machine_draws_its_peak_when_busy_and_its_idle_watts_between() {
    assert_close(&[joules("submit,work\n0,10\n25,5", "cores,idle_watts,peak_watts\n1,100,200")], &[4500.0]);
}

#[test]
fn a_killed_job_draws_until_it_is_killed() {
    let set_up = simulation("work,cores,nodes,time_limit\n4,2,2,3", "count,cores,idle_watts,peak_watts\n2,1,95,203")
        .enforce(true);
    assert_eq!(checked(&set_up, "fcfs").metrics().energy_joules, Some(1218.0));
}

#[test]
fn the_shares_of_three_equal_tasks_and_the_idle_share_add_up() {
    let sandbox =
        Sandbox::new().with("t", "work\n3520\n3520\n3520").with("c", "cores,idle_watts,peak_watts\n3,100,217");
    let result = sandbox.run("simulate t -c c --by task --json").json();
    let figures = [&result["energy_joules"], &result["idle_energy_joules"], &result["by_task"][0]["energy_joules"]]
        .map(|value| value.as_f64().unwrap());
    assert_close(&figures, &[763_840.0, 352_000.0, 39.0 * 3520.0]);
    assert_close(&[sum(&result["by_task"]) + figures[1]], &[763_840.0]);
}

#[test]
fn power_follows_use_along_a_curve_or_partly_by_memory() {
    let columns: String = (0..=10).map(|tenth| format!(",watts_{}", 10 * tenth)).collect();
    // A quarter of the cores is halfway between 20% and 30%.
    let curve = joules(
        "work,cores,used_cores\n10,4,1",
        &format!("cores{columns}\n4,50,90,100,120,130,135,140,145,150,155,160"),
    );
    // Half of a quarter of the cores, and half of three quarters of the memory.
    let mixed =
        joules("work,memory\n10,75", "cores,memory,idle_watts,peak_watts,memory_power_share\n4,100,100,200,0.5");
    let hosted = joules("work\n10\n10", "role,cores,idle_watts,peak_watts\nhost,4,100,200\nvm,1,,\nvm,1,,");
    assert_close(&[curve, mixed, hosted], &[1100.0, 1500.0, 1500.0]);
}

#[test]
fn an_idle_machine_goes_off_and_boots_when_needed() {
    let machine = "cores,idle_watts,peak_watts,off_watts,boot_time,boot_watts,price_per_hour\n1,100,200,5,20,150,3600";
    let run = checked(&simulation("submit,work\n0,10\n100,10", machine).power_off_after(30.0), "fcfs");
    // Busy 10 s, idle 30, off 60, booting 20, busy 10.
    assert_eq!(starts(&run), [0.0, 120.0]);
    assert_close(
        &[run.metrics().energy_joules.unwrap(), run.metrics().machine_cost.unwrap()],
        &[2000.0 + 3000.0 + 300.0 + 3000.0 + 2000.0, 70.0],
    );
}

#[test]
fn explain_names_a_boot() {
    let sandbox = Sandbox::new().with("t", "id,submit,work\na,0,1\nb,9,1").with("c", "cores,boot_time\n1,20");
    let story = sandbox.run("explain t -c c --power-off-after 0s --task b --json").json();
    assert!(story["waits"][0]["cause"] == "boot" && story["waits"][0]["seconds"] == 20.0, "{story}");
}

#[test]
fn prices_and_carbon_follow_their_series_and_are_projected() {
    // 1 kW for 2 h: half an hour at 0.1, and the rest at 0.3.
    let sandbox = Sandbox::new()
        .with("t", "work\n2h")
        .with("c", "cores,peak_watts,price_per_hour\n1,1000,2")
        .with("p", "time,price\n0,0.1\n30min,0.3");
    let result = sandbox.run("simulate t -c c --electricity-price p --carbon-intensity 400 --fleet 10 --json").json();
    let figures =
        [&result["energy_cost"], &result["cost"], &result["carbon_grams"], &result["projection"]["energy_kwh"]];
    assert_close(&figures.map(|value| value.as_f64().unwrap()), &[0.5, 4.5, 800.0, 10.0 * 720.0]);
    assert!(sandbox.run("simulate t -c c").ok().stdout.contains("projection"));
}

#[test]
fn unknown_energy_is_null_and_cannot_be_ranked_by() {
    let sandbox = Sandbox::new().with("t", "work\n1").with("c", "cores,idle_watts\n1,5\n1,");
    assert_eq!(
        sandbox.run("simulate t -c c -p kmeans --power-off-after 0 --json").json()["energy_joules"],
        Value::Null
    );
    sandbox.run("compare t -c c --objective energy_joules").refused(&["`idle_watts` and `peak_watts`"]);
}

#[test]
fn powering_off_saves_much_and_kmeans_alone_nothing_and_runs_repeat() {
    let Some(set_up) = set_up("energy", "") else { return };
    let energy = |set_up: &loadloom::Simulation, policy| checked(set_up, policy).metrics().energy_joules.unwrap();
    let on = energy(&set_up, "first-fit");
    assert!((energy(&set_up, "kmeans") / on - 1.0).abs() < 0.01);
    assert!(energy(&set_up.clone().power_off_after(0.0), "first-fit") < 0.55 * on);
    assert!(energy(&set_up.clone().power_off_after(300.0), "first-fit") < 0.7 * on);
    let outputs = [(); 6].map(|()| checked(&set_up.clone().power_off_after(60.0), "kmeans").to_json());
    assert!(outputs.iter().all(|output| *output == outputs[0]));
}

proptest! {
    #![proptest_config(config(40))]

    #[test]
    fn the_shares_and_the_machines_each_add_up_to_the_total((tasks, machines) in input()) {
        let sandbox = Sandbox::new().with("t", tasks).with("c", machines);
        let result = sandbox.run("simulate t -c c -p least-connections --power-off-after 3 --mtbf 40 --mttr 5 --by task,machine --json").json();
        if let Some(total) = result["energy_joules"].as_f64() {
            assert_close(&[sum(&result["by_task"]) + result["idle_energy_joules"].as_f64().unwrap(), sum(&result["machines"])], &[total; 2]);
        }
    }
}

#[test]
fn a_machine_that_draws_less_when_busy_is_refused() {
    Sandbox::new().with("c", "cores,idle_watts,peak_watts\n1,100,50").run("inspect c").refused(&["c:2:", "swapped"]);
}
