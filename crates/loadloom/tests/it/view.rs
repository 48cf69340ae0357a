//! What the view shows of machines, of data, and of the room to come.

use loadloom::{Prefer, Resource, TaskId, TaskView};
use proptest::prelude::*;

use crate::properties::{config, input};
use crate::support::{Watched, simulation};

fn names<'a>(tasks: impl Iterator<Item = TaskView<'a>>) -> String {
    tasks.map(|task| task.name()).collect()
}

#[test]
fn a_machine_shows_its_tasks_its_price_its_host_and_its_link() {
    let machines =
        "name,role,host,cores,price_per_hour,bandwidth,latency,boot_time\nh,host,,8,,,,\nv,vm,h,1,0.5,100,0.25,30";
    let mut seen = Vec::new();
    Watched::run(&simulation("id,work,after\na,1,\nb,1,\nc,1,a:7", machines), "round-robin", |view| {
        let machine = view.machines().next().unwrap();
        assert_eq!((machine.host(), machine.price_per_hour()), (Some("h"), Some(0.5)));
        assert_eq!([machine.bandwidth(), machine.latency(), machine.boot_time()], [100.0, 0.25, 30.0]);
        let [a, b, c] = [0, 1, 2].map(TaskId::from_index);
        assert_eq!([a, b].map(|parent| view.task(c).data_from(parent)), [Some(7.0), None]);
        seen.push(format!("{}/{}", names(machine.tasks()), names(view.tasks())));
    });
    assert_eq!(seen, ["ab/abc", "bc/bc", "c/c", "/"]);
}

#[test]
fn the_room_to_come_follows_from_the_estimates() {
    let tasks = "work,estimate,cores\n7,100,3\n7,40,1\n1,1,2";
    let mut starts = Vec::new();
    Watched::run(&simulation(tasks, "cores\n4"), "fcfs", |view| {
        let machine = view.machines().next().unwrap();
        if view.now() == 0.0 {
            assert_eq!([39.0, 40.0, 100.0].map(|time| machine.free_at(Resource::Cores, time)), [0.0, 1.0, 4.0]);
            assert_eq!(Vec::from_iter(view.tasks().map(|task| task.expected_end())), [Some(100.0), Some(40.0), None]);
        }
        starts.push(view.earliest_start(TaskId::from_index(2)).unwrap().0);
    });
    // At 7 s the others have ended early and the task itself runs, which leaves 2 cores.
    assert_eq!(starts, [100.0, 7.0, 8.0]);
}

proptest! {
    #![proptest_config(config(60))]

    #[test]
    fn the_lists_and_the_profile_agree_with_the_rest_of_the_view((tasks, cluster) in input(), queues in any::<bool>()) {
        let set_up = simulation(&tasks, &cluster).failures(25.0, 4.0);
        Watched::run(&set_up, if queues { "round-robin" } else { "fcfs" }, |view| {
            for machine in view.machines() {
                assert_eq!(machine.tasks().len(), machine.running() + machine.queued());
                assert_eq!(machine.free_at(Resource::Cores, -1.0), machine.free(Resource::Cores));
            }
            for task in view.tasks().filter(|task| task.placement().is_none()) {
                let (earliest, fits) = (view.earliest_start(task.id()), view.place(task.id(), Prefer::First).is_some());
                assert!(!fits || earliest.as_ref().is_some_and(|(time, _)| *time == view.now()));
                for (time, placement) in earliest.iter().filter(|_| !fits) {
                    assert!(*time == view.now() || view.tasks().any(|other| other.expected_end() == Some(*time)));
                    for (machine, share) in placement.shares() {
                        assert!(view.machine(machine).free_at(Resource::Cores, *time) >= share * task.request(Resource::Cores) - 1e-6);
                    }
                }
            }
        });
    }
}
