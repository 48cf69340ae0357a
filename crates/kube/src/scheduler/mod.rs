//! What is known of every pod, and how each of ours gets from pending to bound.
//!
//! `intake` takes in what the watches report, `placing` lets the policy decide, `review` looks after the pods that are
//! left waiting, and `binding` follows a decision until the API server has it.

mod binding;
mod intake;
mod placing;
mod review;

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet, VecDeque};
use std::rc::Rc;

use loadloom_core::{Amounts, PastTask, TaskId, Time};
use loadloom_formats::kubernetes::{Needs, Pod};
use loadloom_live::Error;
use loadloom_policies::{Entry, POLICIES, PolicySpec};

pub use binding::{Binding, Reply};
pub use intake::{Kind, Usage};
pub use review::{Note, Verdict, Wait};

use crate::nodes::{Horizon, Name, Nodes};
use crate::session::Session;

/// How to schedule.
#[derive(Clone, Debug)]
pub struct Settings {
    /// The `schedulerName` of our pods.
    pub name: String,
    /// The policy.
    pub policy: PolicySpec,
    /// The seed of its random choices.
    pub seed: u64,
    /// The seconds for which it may hold back a pod that some node could take.
    pub max_hold: f64,
}

/// Refuses a policy that cannot place pods as they come.
pub fn check_policy(spec: &PolicySpec) -> Result<(), Error> {
    let suits = |entry: &&Entry| entry.online && entry.chooses_machines && !entry.needs_prices;
    if suits(&spec.entry()) {
        return Ok(());
    }
    let lack = if spec.entry().needs_prices {
        "the prices of a simulated cluster"
    } else if spec.entry().online {
        "a machine for each task"
    } else {
        "the whole workload"
    };
    let names: Vec<_> = POLICIES.iter().filter(suits).map(|entry| entry.name).collect();
    Err(Error::input(
        format!("policy `{}` needs {lack} in advance, and pods come one by one", spec.entry().name),
        format!("use one of {}", names.join(", ")),
    ))
}

/// By priority, then by age, then as they were first seen.
type Turn = (Reverse<i32>, Time, u64);

/// Where one of our pods stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Stage {
    /// It must not be placed: it is gated, being deleted, or has a constraint that we do not implement.
    Barred,
    /// Its binding was refused, and it waits for another try.
    Resting,
    /// It is about to be offered to the policy.
    New,
    /// The policy has it.
    Offered,
    /// It is kept from the policy until some node takes it, with the pods that count at this horizon.
    Aside(Horizon),
    /// It is counted on a node, and its binding is to be sent, or has no certain reply yet.
    Assumed,
    Bound,
}

/// One of our pods.
struct OwnPod {
    /// Without its needs.
    pod: Pod,
    stage: Stage,
    turn: Turn,
    /// Its task in the present session.
    task: Option<TaskId>,
    /// What it was last measured to use, and the most of that.
    used: Option<(Amounts, Amounts)>,
    /// Since when some node could have taken it.
    held_since: Option<f64>,
    /// Whether its prospects have been looked at since it last began to wait.
    reviewed: bool,
    /// Why it waits, and when its condition was last set to say so.
    wait: Option<Wait>,
    told_at: f64,
    /// How many of its bindings have failed.
    failures: u32,
}

/// A pod that is ours, or takes room.
struct PodState {
    needs: Rc<Needs>,
    /// The node on which it is counted.
    node: Option<Name>,
    /// The number of the last listing that had it.
    listing: u64,
    own: Option<Box<OwnPod>>,
}

impl PodState {
    fn is_permanent(&self) -> bool {
        self.own.as_ref().is_none_or(|own| own.pod.service)
    }
}

/// Decides where pods go. Times are seconds since 1970, and never go back.
pub struct Scheduler {
    settings: Settings,
    now: f64,
    nodes: Nodes,
    pods: HashMap<Name, PodState>,
    /// The distinct needs, which pods share.
    needs: HashSet<Rc<Needs>>,
    /// The pods that are new, offered or aside, and those that have a constraint that we do not implement.
    waiting: BTreeMap<Turn, Name>,
    /// Other schedulers' pods that are only nominated for the node on which they count, with their priorities.
    nominees: BTreeMap<Name, i32>,
    arrivals: u64,
    /// The number of the present listing of nodes, and of pods.
    listings: [u64; 2],
    has_listed_pods: bool,
    session: Option<Session>,
    sessions: u64,
    /// Our last pods that finished. A new session learns from them.
    history: VecDeque<PastTask>,
    /// The pods whose bindings are to be sent, and those to be tried again, by time.
    outbox: VecDeque<Name>,
    retries: BTreeSet<(Time, Name)>,
    notes: VecDeque<Note>,
    /// Whether a pod has become new, and whether anything has changed since all waiting pods were reviewed.
    has_new: bool,
    unsettled: bool,
    next_review: f64,
}

impl Scheduler {
    /// A scheduler that knows of nothing yet.
    pub fn new(settings: Settings) -> Self {
        Self {
            settings,
            now: 0.0,
            nodes: Nodes::default(),
            pods: HashMap::new(),
            needs: HashSet::new(),
            waiting: BTreeMap::new(),
            nominees: BTreeMap::new(),
            arrivals: 0,
            listings: [0; 2],
            has_listed_pods: false,
            session: None,
            sessions: 0,
            history: VecDeque::new(),
            outbox: VecDeque::new(),
            retries: BTreeSet::new(),
            notes: VecDeque::new(),
            has_new: false,
            unsettled: false,
            next_review: 0.0,
        }
    }

    /// Names and values for monitoring: how much it holds now.
    pub fn gauges(&self) -> [(&'static str, usize); 5] {
        [
            ("nodes", self.nodes.present().count()),
            ("pods", self.pods.len()),
            ("waiting_pods", self.waiting.len()),
            ("learned_pods", self.history.len()),
            ("ledger_records", self.session.as_ref().map_or(0, |session| session.size().0)),
        ]
    }

    fn own(&mut self, uid: &str) -> Option<&mut OwnPod> {
        self.pods.get_mut(uid)?.own.as_deref_mut()
    }

    /// The one place where a stage changes, so that `waiting` follows.
    fn set_stage(&mut self, uid: &Name, stage: Stage) {
        let Some(own) = self.pods.get_mut(uid).and_then(|state| state.own.as_deref_mut()) else { return };
        own.stage = stage;
        let listed = match stage {
            Stage::New | Stage::Offered | Stage::Aside(_) => true,
            Stage::Barred => !own.pod.gated && !own.pod.leaving,
            Stage::Resting | Stage::Assumed | Stage::Bound => false,
        };
        if listed {
            self.waiting.insert(own.turn, Rc::clone(uid));
        } else {
            self.waiting.remove(&own.turn);
            (own.held_since, own.reviewed) = (None, false);
        }
        self.has_new |= matches!(stage, Stage::New | Stage::Barred);
        self.unsettled = true;
    }

    /// Counts a pod on a node.
    fn occupy(&mut self, uid: &Name, node: Name) {
        let Some(state) = self.pods.get_mut(uid) else { return };
        self.nodes.add(&node, uid, &state.needs, state.is_permanent());
        (state.node, self.unsettled) = (Some(node), true);
    }

    /// Takes a pod off its node and out of the session.
    fn vacate(&mut self, uid: &Name, finished: Option<&PastTask>) {
        let Some(state) = self.pods.get_mut(uid) else { return };
        if let Some(node) = state.node.take() {
            self.nodes.remove(&node, uid, &state.needs, state.is_permanent());
            self.unsettled = true;
        }
        if let (Some(task), Some(session)) = (state.own.as_mut().and_then(|own| own.task.take()), &mut self.session) {
            session.end(task, finished);
        }
    }

    /// Shows the policy one of our pods that has come onto a node without it.
    fn adopt(&mut self, uid: &Name) {
        if let (Some(PodState { needs, node: Some(node), own: Some(own), .. }), Some(session)) =
            (self.pods.get_mut(uid), &mut self.session)
        {
            own.task = session.adopt(uid, &own.pod, needs, node);
            own.task.zip(own.used).into_iter().for_each(|(task, (used, _))| session.sample(task, used));
        }
    }
}
