//! The back end for a Slurm cluster that others use too.

mod answers;
mod client;
mod job;
mod site;
mod ticket;

use std::collections::{BTreeMap, HashMap};
use std::fs;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use loadloom_core::{Amounts, Cluster, MachineId, Resource};

pub use site::{Site, rounded_up};

use crate::backend::wall_clock;
use crate::{AttemptId, Backend, Ended, Ending, Error, Launch, Store, Update, Usage};
use answers::Node;
use job::Job;
use ticket::Ticket;

/// Polls are a fifth of the time since the last change apart, within these bounds, to go easy on Slurm's controller.
const SHORTEST_GAP: Duration = Duration::from_millis(250);
const LONGEST_GAP: Duration = Duration::from_secs(10);

/// How long to go on submitting before the controller is heard again.
const SUBMIT_TIME_LIMIT: Duration = Duration::from_secs(1);

/// What `sbatch` says, in lower case, when the same job may be accepted later.
const PASSING: [&str; 9] = [
    "unable to contact",
    "timed out",
    "temporarily",
    "zero bytes",
    "connection",
    "standby",
    "maxsubmit",
    "not available (down",
    "authentication",
];

/// What it says when no job will be.
const PERMANENT_ERRORS: [&str; 4] = ["invalid account", "invalid partition", "invalid qos", "permission denied"];

/// Runs tasks as Slurm jobs, each on the nodes that the policy chose.
pub struct Slurm {
    site: Site,
    cluster: Arc<Cluster>,
    /// Where the script and the tickets are.
    folder: PathBuf,
    /// What sets this store's jobs apart from all others.
    token: String,
    jobs: BTreeMap<AttemptId, Job>,
    /// By machine, as last told: whether it is open, and what others have of it.
    told: Vec<(bool, Amounts)>,
    changed: Instant,
    next_poll: Instant,
    /// Slurm's last complaint, while it lasts.
    trouble: Option<String>,
    accounting: bool,
}

impl Slurm {
    /// Its name in the store.
    pub const NAME: &str = "slurm";

    /// `cluster` comes from [`Site::discover`].
    pub fn new(site: Site, cluster: Arc<Cluster>, store: &Store) -> Result<Self, Error> {
        let folder = store.folder().join("slurm");
        let written =
            fs::create_dir_all(&folder).and_then(|()| fs::write(folder.join("job.sh"), include_str!("job.sh")));
        written.map_err(|error| Error::unwritable(&folder, error))?;
        let (told, now) = (vec![(true, Amounts::ZERO); cluster.count()], Instant::now());
        let (token, jobs) = (store.token()?, BTreeMap::new());
        Ok(Self {
            site,
            cluster,
            folder,
            token,
            jobs,
            told,
            changed: now,
            next_poll: now,
            trouble: None,
            accounting: true,
        })
    }

    fn job_name(&self, attempt: AttemptId) -> String {
        format!("loadloom-{}-{}", self.token, attempt.0)
    }

    fn ticket(&self, attempt: AttemptId) -> Ticket {
        Ticket(self.folder.join(self.job_name(attempt)))
    }

    fn stir(&mut self) {
        self.changed = Instant::now();
        self.next_poll = self.next_poll.min(self.changed + SHORTEST_GAP);
    }

    fn complain(&mut self, trouble: String, updates: &mut Vec<Update>) {
        if self.trouble.as_ref() != Some(&trouble) {
            updates.push(Update::Warning(format!("waiting for Slurm, which says: {trouble}")));
        }
        self.trouble = Some(trouble);
    }

    /// Returns false if Slurm takes no more for now.
    fn submit(&mut self, attempt: AttemptId, updates: &mut Vec<Update>) -> Result<bool, Error> {
        let Some(job) = self.jobs.get_mut(&attempt) else { return Ok(true) };
        let Some(launch) = &job.launch else { return Ok(true) };
        let script = self.folder.join("job.sh");
        let Err(complaint) = client::submit(self.site.arguments(launch, &self.cluster, &job.ticket.0, &script)) else {
            job.submitted = Some(Instant::now());
            return Ok(true);
        };
        let says = |words: &[&str]| words.iter().any(|words| complaint.to_lowercase().contains(words));
        if says(&PASSING) {
            self.complain(complaint, updates);
            return Ok(false);
        }
        if says(&PERMANENT_ERRORS) {
            return Err(Error::input(
                format!("Slurm refuses the jobs: {complaint}"),
                "check --partition and --account",
            ));
        }
        job.doom = Some(Ending::Failed(format!("Slurm refused it: {complaint}")));
        Ok(true)
    }

    fn submit_some(&mut self, updates: &mut Vec<Update>) -> Result<(), Error> {
        let unsent = self.jobs.iter().filter(|(_, job)| job.submitted.is_none() && job.doom.is_none());
        let began = Instant::now();
        for attempt in unsent.map(|(&attempt, _)| attempt).collect::<Vec<_>>() {
            if self.trouble.is_some() || began.elapsed() > SUBMIT_TIME_LIMIT || !self.submit(attempt, updates)? {
                break;
            }
            self.stir();
        }
        Ok(())
    }

    fn poll(&mut self, updates: &mut Vec<Update>) -> Result<(), Error> {
        // Jobs first: one that starts between the two calls then counts twice for a moment, rather than not at all.
        let (mut queue, nodes) = match client::queue().and_then(|queue| Ok((queue, client::nodes()?))) {
            Ok(both) => both,
            Err(trouble) => {
                self.complain(trouble, updates);
                return self.give_up_on_untaken(updates);
            }
        };
        self.trouble = None;
        let names: Vec<String> = self.jobs.keys().map(|&attempt| self.job_name(attempt)).collect();
        for (job, name) in self.jobs.values_mut().zip(names) {
            job.queued = queue.remove(&name).unwrap_or_default();
        }
        self.survey(&nodes, updates);
        self.review()?;
        // What is left under this store's name is pending for a ticket that is gone, or belongs to another run.
        let prefix = format!("loadloom-{}-", self.token);
        let is_void = |name: &str| name.starts_with(&prefix) && Ticket(self.folder.join(name)).is_void();
        let strays = queue.iter().filter(|(_, jobs)| jobs.iter().any(|job| job.state == "PENDING"));
        let strays = strays.filter(|(name, _)| is_void(name)).flat_map(|(_, jobs)| jobs);
        let doomed = self.jobs.values().filter(|job| job.doom.is_some()).flat_map(Job::alive);
        let unwanted = strays.chain(doomed).filter(|job| job.state != "COMPLETING");
        client::cancel(&unwanted.map(|job| job.id.as_str()).collect::<Vec<_>>());
        self.settle(updates)
    }

    /// Without Slurm, only a doomed job that cannot run any more is known to be over.
    fn give_up_on_untaken(&mut self, updates: &mut Vec<Update>) -> Result<(), Error> {
        let doomed = self.jobs.iter().filter_map(|(&attempt, job)| Some((attempt, job.doom.clone()?)));
        for (attempt, ending) in doomed.collect::<Vec<_>>() {
            if self.ticket(attempt).withdraw()? {
                self.jobs.remove(&attempt);
                let usage = Usage::default();
                updates.push(Update::Ended(Ended { attempt, ending, at: wall_clock(), usage, handle: None }));
            }
        }
        Ok(())
    }

    /// Tells of the nodes whose state, or whose allocation to others, has changed.
    fn survey(&mut self, nodes: &[Node], updates: &mut Vec<Update>) {
        let mut ours = vec![Amounts::ZERO; self.cluster.count()];
        let holding = self.jobs.values().filter(|job| job.alive().any(|job| job.state != "PENDING"));
        for &(machine, share) in holding.filter_map(|job| job.launch.as_ref()).flat_map(|launch| &launch.shares) {
            ours[machine.index()] += share;
        }
        let nodes: HashMap<_, _> =
            nodes.iter().filter(|n| self.site.includes(n)).map(|n| (n.name.as_str(), n)).collect();
        for machine in self.cluster.ids() {
            let (node, capacity) = (nodes.get(self.cluster.name(machine)), self.cluster.spec(machine).capacity);
            // Others fill the part of the node that the cluster file leaves out before they touch ours.
            let taken = |node: &&Node| node.allocated.less(&ours[machine.index()]).less(&node.has.less(&capacity));
            let mut now = (node.is_some_and(|node| node.open), node.map_or(Amounts::ZERO, taken));
            if capacity[Resource::Memory] == Amounts::UNLIMITED {
                now.1[Resource::Memory] = 0;
            }
            let before = std::mem::replace(&mut self.told[machine.index()], now);
            updates.extend((now.0 != before.0).then_some(Update::Open(machine, now.0)));
            updates.extend((now.1 != before.1).then_some(Update::Taken(machine, now.1)));
        }
    }

    /// Dooms the jobs that have been pending or running for too long.
    fn review(&mut self) -> Result<(), Error> {
        let closed = |&(machine, _): &(MachineId, Amounts)| !self.told[machine.index()].0;
        for job in self.jobs.values_mut() {
            if job.submitted.is_none() && !job.queued.is_empty() {
                job.submitted = Some(Instant::now());
            }
            if job.alive().any(|job| job.state == "RUNNING") {
                job.running.get_or_insert_with(Instant::now);
            }
            let stuck = job.submitted.is_some_and(|since| since.elapsed() > self.site.patience)
                || job.launch.iter().flat_map(|launch| &launch.shares).any(closed);
            if job.doom.is_some() {
                job.ticket.withdraw()?;
            } else if job.is_pending() && stuck && job.ticket.withdraw()? {
                job.doom = Some(Ending::Withdrawn);
            } else if job.is_overdue() && job.alive().next().is_some() {
                job.doom = Some(Ending::TimeLimit);
            }
        }
        Ok(())
    }

    /// Tells of the jobs that are over.
    fn settle(&mut self, updates: &mut Vec<Update>) -> Result<(), Error> {
        let mut over = Vec::new();
        for (&attempt, job) in &mut self.jobs {
            if (job.submitted.is_some() || job.doom.is_some()) && job.alive().next().is_none() {
                job.over.get_or_insert_with(Instant::now);
                job.ticket.withdraw()?;
                over.push((attempt, job.ticket.notes()));
            }
        }
        let ids: Vec<&str> = over.iter().filter_map(|(attempt, notes)| self.jobs[attempt].id(notes.as_ref())).collect();
        let accounts = if self.accounting { client::accounts(&ids) } else { Ok(HashMap::new()) };
        if accounts.as_ref().is_err_and(|error| error.contains("disabled") || error.starts_with("cannot run")) {
            updates.push(Update::Warning("this Slurm keeps no accounts, so only run times are measured".to_owned()));
            self.accounting = false;
        }
        let accounts = accounts.unwrap_or_default();
        for (attempt, notes) in over {
            let job = &self.jobs[&attempt];
            let account = job.id(notes.as_ref()).and_then(|id| accounts.get(id));
            if let Some(ended) = job.verdict(attempt, notes.as_ref(), account, self.accounting) {
                self.jobs.remove(&attempt);
                updates.push(Update::Ended(ended));
            }
            self.stir();
        }
        Ok(())
    }
}

impl Backend for Slurm {
    fn name(&self) -> &'static str {
        Self::NAME
    }

    fn has_whole_cores(&self) -> bool {
        true
    }

    fn recover(&mut self, attempt: AttemptId) -> Result<bool, Error> {
        let ticket = self.ticket(attempt);
        let taken = !ticket.withdraw()?;
        if taken {
            self.jobs.insert(attempt, Job::new(ticket, Some(Instant::now())));
        }
        Ok(taken)
    }

    fn start(&mut self, launch: Launch) -> Result<(), Error> {
        let (attempt, ticket) = (launch.attempt, self.ticket(launch.attempt));
        if !self.jobs.contains_key(&attempt) {
            ticket.issue()?;
        }
        self.jobs.entry(attempt).or_insert_with(|| Job::new(ticket, None)).launch = Some(launch);
        Ok(())
    }

    fn cancel(&mut self, attempt: AttemptId) {
        if let Some(job) = self.jobs.get_mut(&attempt) {
            job.doom.get_or_insert(Ending::Cancelled);
            (self.changed, self.next_poll) = (Instant::now(), Instant::now());
        }
    }

    fn is_busy(&self) -> bool {
        !self.jobs.is_empty()
    }

    fn wait(&mut self, timeout: Duration, updates: &mut Vec<Update>) -> Result<(), Error> {
        self.submit_some(updates)?;
        std::thread::sleep(timeout.min(self.next_poll.saturating_duration_since(Instant::now())));
        if Instant::now() >= self.next_poll {
            self.poll(updates)?;
            self.next_poll = Instant::now() + (self.changed.elapsed() / 5).clamp(SHORTEST_GAP, LONGEST_GAP);
        }
        Ok(())
    }

    fn forget(&mut self, attempt: AttemptId) {
        self.ticket(attempt).discard();
    }
}
