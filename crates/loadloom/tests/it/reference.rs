//! The indexed policies against slow, obvious versions that scan everything.

use proptest::prelude::*;

use crate::properties::config;
use crate::support::{finishes, run, starts};

#[derive(Clone, Copy, Debug)]
struct Job {
    submit: u32,
    work: u32,
    estimate: u32,
    cores: u32,
}

const POOL: u32 = 12;

fn jobs() -> impl Strategy<Value = Vec<Job>> {
    let job = (0..150u32, 1..30u32, 1..40u32, prop_oneof![1..3u32, 1..=POOL]);
    prop::collection::vec(job.prop_map(|(submit, work, estimate, cores)| Job { submit, work, estimate, cores }), 1..120)
}

fn table(jobs: &[Job]) -> String {
    let rows = jobs.iter().map(|job| format!("{},{},{},{},any\n", job.submit, job.work, job.estimate, job.cores));
    format!("submit,work,estimate,cores,nodes\n{}", rows.collect::<String>())
}

/// Second by second on one pool. With `reserve` it is EASY, and otherwise any job that fits starts.
fn plain_starts(jobs: &[Job], reserve: bool) -> Vec<f64> {
    let (mut started, mut queue) = (vec![None::<u32>; jobs.len()], Vec::new());
    for now in 0..5000 {
        let ended = jobs.iter().zip(&started).any(|(job, start)| start.is_some_and(|start| start + job.work == now));
        let waiting = queue.len();
        queue.extend((0..jobs.len()).filter(|&i| jobs[i].submit == now));
        if !ended && queue.len() == waiting {
            continue;
        }
        let mut reservation = None;
        queue.retain(|&i| {
            let running = jobs
                .iter()
                .zip(&started)
                .filter_map(|(job, &start)| Some((job, start.filter(|start| start + job.work > now)?)));
            let ends: Vec<(u32, u32)> =
                running.map(|(job, start)| ((start + job.estimate).max(now), job.cores)).collect();
            let free_at = |time| POOL - ends.iter().filter(|end| end.0 > time).map(|end| end.1).sum::<u32>();
            let fits = jobs[i].cores <= POOL - ends.iter().map(|end| end.1).sum::<u32>();
            let harmless = |(time, cores)| now + jobs[i].estimate <= time || free_at(time) >= cores + jobs[i].cores;
            if fits && reservation.is_none_or(harmless) {
                started[i] = Some(now);
            } else if reserve && reservation.is_none() {
                reservation = (now..).find(|&time| free_at(time) >= jobs[i].cores).map(|time| (time, jobs[i].cores));
            }
            started[i].is_none()
        });
    }
    started.into_iter().map(|start| f64::from(start.unwrap())).collect()
}

/// Second by second on one pool. At each instant the first `depth` blocked jobs book, in order, the first time that they fit.
fn plain_conservative(jobs: &[Job], depth: usize) -> Vec<f64> {
    let (mut started, mut queue) = (vec![None::<u32>; jobs.len()], Vec::new());
    for now in 0..5000 {
        let (ended, waiting) =
            (jobs.iter().zip(&started).any(|(job, start)| start.is_some_and(|at| at + job.work == now)), queue.len());
        queue.extend((0..jobs.len()).filter(|&i| jobs[i].submit == now));
        if !ended && queue.len() == waiting {
            continue;
        }
        // By second from now on: the cores that are expected to be free.
        let (mut free, mut really_free, mut booked) = (vec![POOL; 5000], POOL, 0);
        for (job, start) in
            jobs.iter().zip(&started).filter_map(|(job, &at)| Some((job, at.filter(|at| at + job.work > now)?)))
        {
            free[..(start + job.estimate).saturating_sub(now) as usize].iter_mut().for_each(|free| *free -= job.cores);
            really_free -= job.cores;
        }
        queue.retain(|&i| {
            let Job { cores, estimate, .. } = jobs[i];
            let first =
                free.windows(estimate as usize).position(|window| window.iter().all(|&free| free >= cores)).unwrap();
            if first == 0 && really_free >= cores {
                (started[i], really_free) = (Some(now), really_free - cores);
            } else if booked < depth {
                booked += 1;
            } else {
                return true;
            }
            free[first..first + estimate as usize].iter_mut().for_each(|free| *free -= cores);
            started[i].is_none()
        });
    }
    started.into_iter().map(|start| f64::from(start.unwrap())).collect()
}

/// The textbook method on one-core machines: `sign` 1 is Min-Min, and -1 Max-Min. Returns each task's end.
fn plain_min_min(tasks: &[(u32, u32)], machines: &[(u32, u32)], sign: f64) -> Vec<f64> {
    let (mut free_at, mut ends) = (vec![0.0; machines.len()], vec![None; tasks.len()]);
    for _ in tasks {
        let best = |task: usize| {
            let able = (0..machines.len()).filter(|&m| machines[m].1 >= tasks[task].1);
            able.map(|m| (free_at[m] + f64::from(tasks[task].0) / f64::from(machines[m].0), m, task))
                .min_by(|a, b| a.0.total_cmp(&b.0))
                .unwrap()
        };
        let offers = (0..tasks.len()).filter(|&task| ends[task].is_none()).map(best);
        let (end, machine, task) = offers.min_by(|a, b| (sign * a.0).total_cmp(&(sign * b.0))).unwrap();
        (free_at[machine], ends[task]) = (end, Some(end));
    }
    ends.into_iter().flatten().collect()
}

proptest! {
    #![proptest_config(config(60))]

    #[test]
    fn easy_equals_a_plain_scan_however_the_pool_is_cut_into_machines(jobs in jobs()) {
        for cluster in ["cores\n12", "cores,count\n1,12", "cores,count\n4,3"] {
            prop_assert_eq!(starts(&run(&table(&jobs), cluster, "easy")), plain_starts(&jobs, true), "{}", cluster);
        }
    }

    #[test]
    fn conservative_equals_a_plain_scan_at_any_depth(jobs in jobs(), depth in 2..6usize) {
        for (policy, depth) in [("conservative".to_owned(), usize::MAX), (format!("conservative:depth={depth}"), depth)] {
            prop_assert_eq!(starts(&run(&table(&jobs), "cores\n12", &policy)), plain_conservative(&jobs, depth), "{}", policy);
        }
    }

    #[test]
    fn with_exact_estimates_conservative_delays_no_job_for_a_later_one(mut jobs in jobs(), kept in 1..120usize) {
        jobs.iter_mut().for_each(|job| job.estimate = job.work);
        jobs.sort_by_key(|job| job.submit);
        let [all, early] = [&jobs[..], &jobs[..kept.min(jobs.len())]].map(|jobs| starts(&run(&table(jobs), "cores\n12", "conservative")));
        prop_assert_eq!(&all[..early.len()], early);
    }

    #[test]
    fn first_fit_equals_a_plain_scan(jobs in jobs()) {
        prop_assert_eq!(starts(&run(&table(&jobs), "cores,count\n3,4", "first-fit")), plain_starts(&jobs, false));
    }

    #[test]
    fn a_machines_own_queue_equals_a_plain_scan(jobs in jobs()) {
        prop_assert_eq!(starts(&run(&table(&jobs), "cores\n12", "round-robin")), plain_starts(&jobs, false));
    }

    #[test]
    fn min_min_and_max_min_equal_the_textbook_method(
        tasks in prop::collection::vec((1..50u32, 1..4u32), 1..40),
        mut machines in prop::collection::vec((1..9u32, 1..4u32), 1..12),
    ) {
        machines[0].1 = 3;
        let rows = |rows: &[(u32, u32)]| rows.iter().map(|(a, b)| format!("{a},{b},1\n")).collect::<String>();
        let (work, cluster) = (format!("work,memory,cores\n{}", rows(&tasks)), format!("speed,memory,cores\n{}", rows(&machines)));
        for (policy, sign) in [("min-min", 1.0), ("max-min", -1.0)] {
            crate::support::assert_close(&finishes(&run(&work, &cluster, policy)), &plain_min_min(&tasks, &machines, sign));
        }
    }
}
