//! A log as it ran: who waited and who ran, from one change to the next.

use std::collections::{BTreeMap, BTreeSet};

use loadloom_core::{Cluster, Resource, Time, Workload};

/// At one time they come in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Change {
    End,
    Submit,
    /// The job has waited out the delay.
    Due,
    Start,
}

pub(super) struct Job {
    /// Its place among the history's users.
    pub(super) user: usize,
    pub(super) cores: f64,
    pub(super) submit: f64,
    pub(super) start: f64,
}

pub(super) struct History {
    /// Those of the whole cluster.
    pub(super) cores: f64,
    /// The name and the QOS of each. One person counts once for each QOS, since that is how most caps are set.
    pub(super) users: Vec<[String; 2]>,
    delay: f64,
    /// In order of arrival.
    pub(super) jobs: Vec<Job>,
    /// In order of time, each with the position of its job.
    pub(super) changes: Vec<(Time, Change, usize)>,
}

/// What one user has at some time.
#[derive(Clone, Default)]
pub(super) struct Holding {
    pub(super) jobs: f64,
    pub(super) cores: f64,
}

/// One user's waiting jobs: their positions, by the bits of their cores.
#[derive(Default)]
pub(super) struct Waiting(BTreeMap<u64, BTreeSet<usize>>);

impl Waiting {
    /// From the smallest, each with the oldest job of that size.
    pub(super) fn sizes(&self) -> impl Iterator<Item = (f64, usize)> {
        self.0.iter().filter_map(|(&cores, jobs)| Some((f64::from_bits(cores), *jobs.first()?)))
    }

    /// Returns whether none is left.
    fn remove(&mut self, cores: f64, job: usize) -> bool {
        if self.0.get_mut(&cores.to_bits()).is_some_and(|jobs| jobs.remove(&job) && jobs.is_empty()) {
            self.0.remove(&cores.to_bits());
        }
        self.0.is_empty()
    }
}

/// The state of a log between two changes.
pub(super) struct Moment {
    pub(super) used: f64,
    /// By user.
    pub(super) running: Vec<Holding>,
    /// Of the users who have any: the jobs that have waited out the delay.
    pub(super) waiting: BTreeMap<usize, Waiting>,
}

impl History {
    /// `None` if no task has a logged wait.
    pub(super) fn of(workload: &Workload, cluster: &Cluster, delay: f64) -> Option<Self> {
        let (mut users, mut jobs, mut changes) = (Vec::new(), Vec::new(), Vec::new());
        let mut numbers = BTreeMap::new();
        for (task, wait) in workload.arrivals().filter_map(|task| Some((task, workload.logged_wait(task)?))) {
            let (submit, cores) = (workload.submit(task), workload.shape(task).request.get(Resource::Cores));
            let start = submit + wait;
            let times = [
                (submit, Change::Submit),
                (start, Change::Start),
                ((start + workload.work(task)).max(start.next_up()), Change::End),
            ];
            let due = (wait > delay).then_some((submit + delay, Change::Due));
            changes.extend(times.into_iter().chain(due).map(|(time, change)| (Time::new(time), change, jobs.len())));
            let names = [workload.users(), workload.qos()].map(|labels| labels.get(task).unwrap_or_default());
            let user = *numbers.entry(names).or_insert_with(|| {
                users.push(names.map(str::to_owned));
                users.len() - 1
            });
            jobs.push(Job { user, cores, submit, start });
        }
        changes.sort_unstable();
        (!jobs.is_empty()).then(|| Self { cores: cluster.total(Resource::Cores), users, delay, jobs, changes })
    }

    /// The first submit and the last start.
    pub(super) fn span(&self) -> (f64, f64) {
        (self.jobs[0].submit, self.jobs.iter().map(|job| job.start).fold(self.jobs[0].submit, f64::max))
    }

    /// The seconds within which a start is no sign of anything: the delay, and the rounding of a log's times.
    pub(super) fn noise(&self) -> f64 {
        self.delay + 2.0
    }

    /// Calls `visit` for each stretch between changes, with its beginning, its end, and the changes that began it.
    pub(super) fn walk(&self, mut visit: impl FnMut(f64, f64, &Moment, &[(Time, Change, usize)])) {
        let mut moment =
            Moment { used: 0.0, running: vec![Holding::default(); self.users.len()], waiting: BTreeMap::new() };
        let mut instants = self.changes.chunk_by(|a, b| a.0 == b.0).peekable();
        while let Some(instant) = instants.next() {
            for &(_, change, at) in instant {
                let Job { user, cores, .. } = self.jobs[at];
                let sign = match change {
                    Change::Submit => continue,
                    Change::Due => {
                        moment.waiting.entry(user).or_default().0.entry(cores.to_bits()).or_default().insert(at);
                        continue;
                    }
                    Change::Start => 1.0,
                    Change::End => -1.0,
                };
                if moment.waiting.get_mut(&user).is_some_and(|own| own.remove(cores, at)) {
                    moment.waiting.remove(&user);
                }
                let own = &mut moment.running[user];
                (own.jobs, own.cores, moment.used) =
                    (own.jobs + sign, own.cores + sign * cores, moment.used + sign * cores);
            }
            let Some(next) = instants.peek() else { break };
            visit(instant[0].0.seconds(), next[0].0.seconds(), &moment, instant);
        }
    }
}
