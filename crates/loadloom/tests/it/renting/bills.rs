//! Bills that are worked out by hand, and the decisions to rent and release.

use loadloom::{Decision, Event, Policy, TaskId, View};

use super::{cost, leases, rented};
use crate::support::{assert_close, checked, simulation, starts};

#[test]
fn a_lease_pays_for_its_boot_and_for_each_period_that_is_begun() {
    for (work, terms, bill) in [
        ("40", "100,", 100.0),
        ("40.001", "100,", 200.0),
        ("140", "100,", 200.0),
        ("0.5", ",", 61.0),
        ("5", ",90", 90.0),
        ("5", "50,120", 150.0),
    ] {
        for policy in ["loom", "fcfs", "round-robin", "heft", "kmeans", "loom:objective=cost"] {
            let run = checked(&rented(&format!("work\n{work}"), &[&format!("40,1,60,{terms}")]), policy);
            assert_close(&[cost(&run), starts(&run)[0], run.metrics().rentals as f64], &[bill, 60.0, 1.0]);
        }
    }
}

#[test]
fn a_machine_stays_while_it_is_paid_for() {
    let run = checked(&rented("submit,work\n0,10\n95,1\n150,10", &["5,1,20,100,"]), "fcfs");
    assert_eq!((leases(&run), starts(&run)), (vec![(0.0, 100.0), (150.0, 180.0)], vec![20.0, 95.0, 170.0]));
    // 21 s of work in 130 s of leases.
    assert_close(
        &[cost(&run), run.metrics().cost_lower_bound.unwrap(), run.metrics().utilisation.unwrap()],
        &[200.0, 21.0, 21.0 / 130.0],
    );
}

#[test]
fn owned_machines_are_used_first_and_need_no_price() {
    let cluster = "name,count,cores,speed,rented,price_per_hour,boot_time,billing_period\ncloud,9,1,2,yes,36,10,100\nown,2,1,1,no,,,";
    for policy in ["loom", "easy", "first-fit", "best-fit"] {
        let run = checked(&simulation("submit,work\n0,20\n0,20\n0,20\n50,5", cluster), policy);
        assert_eq!(
            (crate::support::machines(&run), cost(&run)),
            (["own-1", "own-2", "cloud-1", "own-1"].map(String::from).to_vec(), 1.0)
        );
    }
}

#[test]
fn the_terms_count_only_for_machines_that_are_rented() {
    let run =
        checked(&simulation("work\n10", "count,cores,boot_time,price_per_hour,billing_period\n2,1,60,3600,1h"), "fcfs");
    assert_eq!((cost(&run), starts(&run), run.metrics().rentals), (20.0, vec![0.0], 0));
}

#[test]
fn evictions_come_after_their_notice_and_alike_under_every_policy() {
    let cluster = "name,cores,rented,price_per_hour,boot_time,billing_period,eviction_mtbf,eviction_notice\nspot,1,true,3600,10,50,400,30";
    let set_up = simulation("work,machine\n1000,spot", cluster).retries(100);
    let run = checked(&set_up, "fcfs");
    let (all, evictions) = (leases(&run), run.metrics().evictions);
    assert!(evictions >= 2 && run.metrics().tasks.finished == 1, "{all:?}");
    let downs =
        Vec::from_iter(run.run.outcome.presence_changes().iter().filter(|change| !change.2).map(|change| change.0));
    for (lease, next) in all.iter().zip(&all[1..]) {
        let was_booting = lease.1 - lease.0 < 40.0;
        assert!(
            next.0 == lease.1 && (was_booting || downs.iter().any(|notice| (notice + 30.0 - lease.1).abs() < 1e-9))
        );
    }
    assert_close(&[cost(&run)], &[all.iter().map(|(from, until)| ((until - from) / 50.0).ceil() * 50.0).sum()]);
    for policy in ["loom", "pinned", "round-robin"] {
        assert_eq!(leases(&checked(&set_up, policy)), all, "{policy}");
    }
    // With checkpoints, the task is saved at the notice.
    let saved = checked(&set_up.preemption(loadloom::Preemption::Checkpoint), "fcfs");
    assert!(saved.metrics().lost_core_seconds < 1e-6 && cost(&saved) < cost(&run));
}

#[test]
fn notices_come_at_the_stated_rate() {
    let run = checked(
        &simulation("work\n1e6", "cores,rented,price_per_hour,eviction_mtbf,eviction_notice\n1,true,1,500,1")
            .preemption(loadloom::Preemption::Checkpoint),
        "fcfs",
    );
    assert!((1850..2150).contains(&run.metrics().evictions), "{}", run.metrics().evictions);
}

/// Rents a machine for each task, and releases it as soon as the task has started.
#[derive(Default)]
struct OneEach {
    waiting: Vec<TaskId>,
    next: Vec<Decision>,
    unrented: usize,
}

impl Policy for OneEach {
    fn observe(&mut self, event: Event, _: &View<'_>) {
        match event {
            Event::Ready(task) => (_, self.unrented) = (self.waiting.push(task), self.unrented + 1),
            Event::MachineUp(id) => {
                self.next.extend([Decision::Release(id), Decision::Start(self.waiting.remove(0), id.into())])
            }
            _ => {}
        }
    }

    fn decide(&mut self, view: &View<'_>) -> Option<Decision> {
        self.next.pop().or_else(|| {
            let machine = view.for_rent().next().filter(|_| self.unrented > 0)?;
            self.unrented -= 1;
            Some(Decision::Rent(machine.id()))
        })
    }
}

#[test]
fn a_policy_rents_within_the_quota_and_a_released_machine_ends_its_task() {
    let run = rented("work\n5\n7\n1", &["2,4,10,,"]).run_policy(&mut OneEach::default()).unwrap();
    run.check().unwrap();
    assert_eq!((leases(&run), cost(&run)), (vec![(0.0, 15.0), (0.0, 17.0), (15.0, 26.0)], 43.0));
}

#[test]
fn impossible_leases_are_errors() {
    struct Once(Option<fn(&View<'_>) -> Decision>);
    impl Policy for Once {
        fn observe(&mut self, _: Event, _: &View<'_>) {}
        fn decide(&mut self, view: &View<'_>) -> Option<Decision> {
            self.0.take().map(|decide| decide(view))
        }
    }
    let set_up = simulation("work\n1", "name,cores,rented\ncloud,1,true\nown,1,");
    let error = |decide| set_up.run_policy(&mut Once(Some(decide))).unwrap_err().to_string();
    assert!(
        error(|view| Decision::Rent(view.machines().nth(1).unwrap().id()))
            .contains("rented `own`, but it is not for rent")
    );
    assert!(error(|view| Decision::Release(view.for_rent().next().unwrap().id())).contains("it is not rented"));
    assert!(
        error(|view| Decision::Start(view.tasks().next().unwrap().id(), view.for_rent().next().unwrap().id().into()))
            .contains("not rented or still boots")
    );
}
