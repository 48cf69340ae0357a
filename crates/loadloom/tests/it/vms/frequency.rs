//! Levels of frequency, and the governors.

use loadloom::Decision;

use super::{Scripted, host, joules};
use crate::support::{Sandbox, assert_close, checked, finishes, simulation};

const MACHINE: &str = "cores,speed,idle_watts,peak_watts,frequency_levels\n1,100,50,200,25=20/40 75=40/120 50=30/70";

#[test]
fn a_level_slows_busy_tasks_and_has_its_own_watts() {
    // 400 are done after 4 s at 200 W. The other 600 go at 50, for 12 s at 70 W.
    let set_up = simulation("work,machine\n1000,m1", MACHINE);
    let run = Scripted::run(&set_up, &[(4.0, |view| Decision::SetLevel(view.machines().next().unwrap().id(), 2))]);
    // At 50 it needs the fewest joules: 70 / 50 for each of the 1000.
    assert_close(
        &[finishes(&run)[0], joules(&run), run.metrics().energy_lower_bound.unwrap()],
        &[16.0, 1640.0, 1400.0],
    );
    let mut beyond = Scripted::new(&[(0.0, |view| Decision::SetLevel(view.machines().next().unwrap().id(), 4))]);
    assert!(set_up.run_policy(&mut beyond).unwrap_err().to_string().contains("its last level is 3"));
}

#[test]
fn each_governor_settles_where_linux_would() {
    // A service wants 35% of the core for 10 s, then 70%, then 10%. Each figure is idle + (peak − idle) × load there.
    let tasks = "work,fixed_duration,use_steps\n30,true,0=0.35 10=0.7 20=0.1";
    let (full, three_quarters, half) =
        (|load: f64| 50.0 + 150.0 * load, |load: f64| 40.0 + 80.0 * load / 0.75, |load: f64| 30.0 + 40.0 * load / 0.5);
    let quarter = |load: f64| 20.0 + 20.0 * (load / 0.25).min(1.0);
    for (governor, watts, unmet) in [
        ("performance", [full(0.35), full(0.7), full(0.1)], 0.0),
        ("powersave", [quarter(0.35), quarter(0.7), quarter(0.1)], 2.0 / 3.0),
        // 1.25 times the load is 44%, 88% and 13%.
        ("schedutil", [half(0.35), full(0.7), quarter(0.1)], 0.0),
        // 25% + 75% of the load is 51%, 78% and 33%.
        ("ondemand", [three_quarters(0.35), full(0.7), half(0.1)], 0.0),
        // It rises from the lowest level, where it idled, and falls only until the load is 20%.
        ("conservative", [half(0.35), full(0.7), half(0.1)], 0.0),
    ] {
        let run = checked(&simulation(tasks, MACHINE).option("governor", governor).unwrap(), "fcfs");
        assert_close(&[joules(&run), run.metrics().slatah.unwrap()], &[10.0 * watts.iter().sum::<f64>(), unmet]);
    }
}

#[test]
fn a_lower_level_of_a_host_slows_its_vms_only_once_it_is_full() {
    let cluster = "role,name,count,cores,speed,sharing,idle_watts,peak_watts,frequency_levels\n\
                   host,h,1,1,100,time,50,200,50=30/70\nvm,v,2,1,40,,,,";
    let lower: super::Step = (0.0, |view| Decision::SetHostLevel(host(view, "h"), 1));
    // Both VMs want 80 of 50 until 16 s, and the second then 40 for another 10 s, at 30 + 40 × 0.8 W.
    let run = Scripted::run(&simulation("work,machine\n400,v-1\n800,v-2", cluster), &[lower]);
    assert_close(&[finishes(&run), vec![joules(&run)]].concat(), &[16.0, 26.0, 16.0 * 70.0 + 620.0]);
}

#[test]
fn levels_that_make_no_sense_are_refused() {
    for (cells, words) in [
        ("100,50,200,100=1/2", "only lower ones"),
        ("100,,,50=1/2", "no watts at its full speed"),
        ("100,50,200,50:1:2", "is no level"),
    ] {
        let table = format!("cores,speed,idle_watts,peak_watts,frequency_levels\n1,{cells}");
        Sandbox::new().with("c", table).run("inspect c").refused(&["c:2", words]);
    }
}
