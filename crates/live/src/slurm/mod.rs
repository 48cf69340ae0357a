//! The back end for a Slurm cluster that others use too.
//!
//! A job is an allocation with a small shell script, which runs the tickets that it is handed through the state folder.
//! So an attempt can go to a job that has just finished another, or to one that already has a place in the queue.

mod answers;
mod attempt;
mod client;
mod dispatch;
mod job;
mod refusals;
mod request;
mod rooms;
mod site;
mod ticket;
mod watch;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use loadloom_core::Cluster;

pub use client::ask_slurm;
pub use site::{Site, Survey, rounded_up};

use crate::definition::digest;
use crate::{AttemptId, Backend, Ending, Error, Launch, RunKey, Store, Update};
use attempt::Attempt;
use client::{LISTING_COST, Pace};
use dispatch::{LARGEST_ARRAY, Refused};
use job::{Job, Stage};
use request::Request;
use rooms::Rooms;
use ticket::Ticket;

/// The least time between looks at the tickets.
const SHORTEST_SLEEP: Duration = Duration::from_millis(4);

/// How long Slurm chooses all nodes after a job could not start on those that seemed to have room.
const UNPINNED_TIME: Duration = Duration::from_secs(60);

/// Runs tasks in Slurm jobs: on the nodes that the policy chose if those have room, and otherwise where Slurm does.
pub struct Slurm {
    survey: Survey,
    cluster: Arc<Cluster>,
    /// Where the script, the inboxes and the tickets are.
    folder: PathBuf,
    /// What sets this store's tickets apart from all others.
    token: String,
    /// What sets the jobs of this task file, in this working folder, apart from all others.
    owner: String,
    /// The task file's name.
    name: String,
    attempts: BTreeMap<AttemptId, Attempt>,
    /// By the name of the inbox.
    jobs: BTreeMap<String, Job>,
    /// The tickets that earlier controllers have left open, by name.
    left_open: HashMap<OsString, PathBuf>,
    /// The tasks that must have a job to themselves.
    need_all_time: HashSet<String>,
    /// How many tasks the controller has yet to start.
    unstarted: usize,
    rooms: Rooms,
    /// What the controller has yet to hear.
    news: Vec<Update>,
    pace: Pace,
    /// When the queue and the accounts were last listed.
    polled: Instant,
    accounted: Instant,
    accounting: bool,
    submissions: u64,
    array_size: usize,
    pin_failed: Option<Instant>,
    /// The room of a reservation's nodes cannot be told from their state.
    has_reservation: bool,
    refused: Option<Refused>,
    /// Slurm's last complaint, while it lasts.
    trouble: Option<String>,
}

fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}

impl Slurm {
    /// Its name in the store.
    pub const NAME: &str = "slurm";

    /// `cluster` comes from [`Survey::cluster`].
    pub fn new(survey: Survey, cluster: Arc<Cluster>, store: &Store, key: &RunKey) -> Result<Self, Error> {
        let folder = store.folder().join("slurm");
        let written =
            fs::create_dir_all(&folder).and_then(|()| fs::write(folder.join("job.sh"), include_str!("job.sh")));
        written.map_err(|error| Error::unwritable(&folder, error))?;
        let (token, now) = (store.token()?, Instant::now());
        let owner = digest([token.as_str(), &folder.to_string_lossy()].into_iter().chain(key.params()));
        let all = entries(&folder).flat_map(|path| entries(&path).chain([path]));
        let (mut left_open, mut jobs) = (HashMap::new(), BTreeMap::new());
        for path in all {
            let name = path.file_name().unwrap_or_default().to_owned();
            if path.extension().is_some_and(|extension| extension == "open") {
                left_open.insert(name, path);
            } else if let Some(name) = name.to_str().filter(|name| name.starts_with(&owner)) {
                jobs.insert(name.to_owned(), Job::new(path, true));
            }
        }
        let (mut rooms, mut news) = (Rooms::new(&cluster), Vec::new());
        rooms.survey(&survey.nodes, [].into_iter(), &cluster, &mut news);
        Ok(Self {
            survey,
            cluster,
            folder,
            token,
            owner,
            name: key.file_name().to_owned(),
            attempts: BTreeMap::new(),
            jobs,
            left_open,
            need_all_time: HashSet::new(),
            unstarted: usize::MAX,
            rooms,
            news,
            pace: Pace(now),
            polled: now,
            accounted: now,
            accounting: true,
            submissions: 0,
            array_size: LARGEST_ARRAY,
            pin_failed: None,
            has_reservation: site::setting("SBATCH_RESERVATION").is_some(),
            refused: None,
            trouble: None,
        })
    }

    fn ticket_name(&self, attempt: AttemptId) -> String {
        format!("loadloom-{}-{}", self.token, attempt.0)
    }

    fn ticket(&self, attempt: AttemptId) -> Ticket {
        Ticket::new(&self.folder, &self.ticket_name(attempt))
    }

    fn may_pin(&self) -> bool {
        !self.has_reservation && self.pin_failed.is_none_or(|failed| failed.elapsed() > UNPINNED_TIME)
    }

    fn complain(&mut self, trouble: String, updates: &mut Vec<Update>) {
        if self.trouble.as_ref() != Some(&trouble) {
            updates.push(Update::Warning(format!("waiting for Slurm, which says: {trouble}")));
        }
        self.trouble = Some(trouble);
    }

    /// Looks at the nodes again if the last look is old.
    fn resurvey(&mut self, updates: &mut Vec<Update>) {
        if self.rooms.is_stale() && self.pace.allows(LISTING_COST) {
            match client::nodes() {
                Ok(nodes) => self.rooms.survey(&nodes, self.jobs.values(), &self.cluster, updates),
                Err(trouble) => {
                    self.rooms.surveyed = Instant::now();
                    self.complain(trouble, updates);
                }
            }
        }
    }
}

impl Backend for Slurm {
    fn name(&self) -> &'static str {
        Self::NAME
    }

    fn has_whole_cores(&self) -> bool {
        true
    }

    fn has_queue(&self) -> bool {
        true
    }

    fn recover(&mut self, id: AttemptId) -> Result<bool, Error> {
        let mut attempt = Attempt::new(self.ticket(id));
        attempt.ticket.open = self.left_open.remove(&OsString::from(self.ticket_name(id) + ".open"));
        if attempt.ticket.withdraw()? {
            return Ok(false);
        }
        let notes = attempt.ticket.notes()?.unwrap_or_default();
        let name = notes.inbox.unwrap_or_else(|| self.ticket_name(id));
        let (inbox, stage) = (self.folder.join(&name), Stage::Running(Instant::now()));
        self.jobs.insert(name.clone(), Job { id: notes.job, stage, attempt: Some(id), ..Job::new(inbox, true) });
        self.attempts.insert(id, Attempt { job: Some(name), ..attempt });
        Ok(true)
    }

    fn start(&mut self, launch: Launch) -> Result<(), Error> {
        let (id, ticket) = (launch.attempt, self.ticket(launch.attempt));
        let request = Request::of(&launch, &self.survey, &self.cluster);
        self.attempts.entry(id).or_insert_with(|| Attempt::new(ticket)).order = Some((launch, request));
        Ok(())
    }

    fn cancel(&mut self, attempt: AttemptId) {
        if let Some(attempt) = self.attempts.get_mut(&attempt) {
            attempt.doom.get_or_insert(Ending::Cancelled);
            attempt.next_look = Instant::now();
        }
    }

    fn expect(&mut self, unstarted: usize) {
        self.unstarted = unstarted;
    }

    fn is_busy(&self) -> bool {
        !self.attempts.is_empty()
    }

    fn is_tidy(&self) -> bool {
        self.jobs.is_empty()
    }

    fn wait(&mut self, timeout: Duration, updates: &mut Vec<Update>) -> Result<(), Error> {
        let deadline = Instant::now() + timeout;
        updates.append(&mut self.news);
        // The policy has had its turn, so jobs that are still free are not needed at once.
        self.dispatch(updates)?;
        loop {
            self.follow(updates)?;
            let has_ends = updates.iter().any(|update| matches!(update, Update::Ended(_)));
            if has_ends && self.unstarted > 0 {
                self.resurvey(updates);
            }
            self.enquire(updates);
            if has_ends || Instant::now() >= deadline {
                return Ok(());
            }
            let next = self.attempts.values().map(|attempt| attempt.next_look).fold(deadline, Instant::min);
            std::thread::sleep(next.saturating_duration_since(Instant::now()).max(SHORTEST_SLEEP));
        }
    }

    fn forget(&mut self, attempt: AttemptId) {
        self.ticket(attempt).discard();
    }
}
