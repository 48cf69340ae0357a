//! VMs that migrate, arrive and leave, and hosts that go off and on.

use loadloom::{Decision, MachineId, Simulation, View};

use super::{Scripted, Step, host, joules};
use crate::support::{Sandbox, assert_close, finishes, run, simulation, starts};

const HEADER: &str =
    "role,name,host,cores,speed,memory,sharing,bandwidth,idle_watts,peak_watts,boot_time,memory_overcommit";

/// `v` is on `h1`, and `h2` has these cells from its speed on.
fn two_hosts(tasks: &str, second: &str) -> Simulation {
    simulation(
        tasks,
        &format!("{HEADER}\nhost,h1,,2,1000,4000,time,100,100,200,,\nhost,h2,,2,{second}\nvm,v,h1,1,1000,1000,,,,,,"),
    )
}

fn first(view: &View<'_>) -> MachineId {
    view.machines().next().unwrap().id()
}

const MOVE: [Step; 2] = [
    (0.0, |view| Decision::PowerOffHost(host(view, "h2"))),
    (10.0, |view| Decision::Migrate(first(view), host(view, "h2"))),
];
const TASK: &str = "work,machine\n100000,v";

#[test]
fn a_migration_takes_half_the_link_and_a_tenth_of_the_vm() {
    // 1000 MiB at 50 MiB/s take 20 s, in which the task loses 2 s. `h1` draws 150 W for 30 s. `h2` draws 105 W for 20 s,
    // and then 150 W for 72 s.
    let run = Scripted::run(&two_hosts(TASK, "1000,4000,time,1000,100,200,,"), &MOVE);
    let metrics = run.metrics();
    assert_close(&[finishes(&run)[0], joules(&run), metrics.migrations as f64], &[102.0, 17_400.0, 1.0]);
    let (slatah, pdm) = (20.0 / (30.0 + 92.0), 2.0 / 102.0);
    assert_close(
        &[metrics.slatah, metrics.pdm, metrics.slav, metrics.overloaded_share].map(Option::unwrap),
        &[slatah, pdm, slatah * pdm, 0.0],
    );
}

#[test]
fn a_host_boots_before_a_vm_comes() {
    // All is 5 s later, in which `h2` draws 200 W.
    let run = Scripted::run(&two_hosts(TASK, "1000,4000,time,100,100,200,5,"), &MOVE);
    assert_close(&[finishes(&run)[0], joules(&run)], &[102.0, 18_400.0]);
}

#[test]
fn a_vm_gets_no_more_than_a_core_of_a_slower_host() {
    // 28,000 are done at 30 s, and the other 72,000 go at 800.
    let run = Scripted::run(&two_hosts(TASK, "800,4000,time,100,100,200,,"), &MOVE);
    assert_close(&[finishes(&run)[0], run.metrics().slatah.unwrap()], &[120.0, 110.0 / 140.0]);
}

#[test]
fn memory_is_overcommitted_only_where_the_host_says_so() {
    let set_up = |overcommit: &str| {
        let hosts = format!("host,h1,,2,,2000,time,100,,,,\nhost,h2,,2,,1500,time,100,,,,{overcommit}");
        simulation("work,machine\n100,v", &format!("{HEADER}\n{hosts}\nvm,v,h1,1,,1000,,,,,,\nvm,w,h2,1,,1000,,,,,,"))
    };
    for overcommit in ["", "1.3"] {
        let error = set_up(overcommit).run_policy(&mut Scripted::new(&MOVE[1..])).unwrap_err().to_string();
        assert!(error.contains("migrated `v` to `h2`, but that host has too little memory left"), "{error}");
    }
    for overcommit in ["1.4", "unlimited"] {
        assert_eq!(Scripted::run(&set_up(overcommit), &MOVE[1..]).metrics().migrations, 1);
    }
}

#[test]
fn impossible_decisions_on_hosts_end_the_run() {
    let cases: [(&[Step], &str); 3] = [
        (&[MOVE[1], MOVE[1]], "the VM is migrating already"),
        (&[(0.0, |view| Decision::PowerOffHost(host(view, "h1")))], "turned off the host `h1`, which has VMs"),
        (&[MOVE[1], (20.0, |view| Decision::PowerOffHost(host(view, "h1")))], "turned off the host `h1`"),
    ];
    for (steps, words) in cases {
        let error =
            two_hosts(TASK, "1000,,time,100,,,,").run_policy(&mut Scripted::new(steps)).unwrap_err().to_string();
        assert!(error.contains(words), "{error}");
    }
}

const ON_DEMAND: &str = "role,name,host,count,cores,memory,idle_watts,peak_watts,boot_time\nhost,h,,1,2,1000,100,200,7\nvm,v,on-demand,2,1,800,,,3";

#[test]
fn a_vm_on_demand_waits_for_room_and_leaves_with_its_last_task() {
    // The second VM gets the first's memory at 13 s, and boots.
    let tasks = "id,work,machine\na,10,v-1\nb,10,v-2";
    assert_eq!(starts(&run(tasks, ON_DEMAND, "pinned")), [3.0, 16.0]);
    let said =
        Sandbox::new().with("t", tasks).with("c", ON_DEMAND).run("explain t -c c -p pinned --task b --json").json();
    let causes = Vec::from_iter(
        said["waits"]
            .as_array()
            .unwrap()
            .iter()
            .map(|it| (it["cause"].as_str().unwrap(), it["seconds"].as_f64().unwrap())),
    );
    assert_eq!(causes, [("no_host", 13.0), ("boot", 3.0)]);
}

#[test]
fn a_host_that_was_left_empty_and_turned_off_boots_for_the_next_vm() {
    // Twice 3 s at 100 W and 10 s at 150 W, and a boot of 7 s at 200 W.
    let run = Scripted::run(&simulation("submit,work,machine\n0,10,v-1\n100,10,v-2", ON_DEMAND), &[]);
    assert_eq!((starts(&run), joules(&run)), (vec![3.0, 110.0], 5000.0));
}

#[test]
fn hosts_share_a_migrated_task_by_its_time_on_each() {
    let run = Scripted::run(&two_hosts(TASK, "1000,4000,time,100,100,200,,"), &MOVE);
    let hosts = loadloom_study::breakdown::hosts(&run.run.outcome, run.metrics().makespan, None);
    assert_close(
        &Vec::from_iter(hosts.iter().map(|host| host.core_seconds)),
        &[100.0 * 30.0 / 102.0, 100.0 * 72.0 / 102.0],
    );
}
