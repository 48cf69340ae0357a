//! What is known of every pod, and how each of ours gets from pending to bound.
//!
//! `intake` takes in what the watches report, `placing` lets the policy decide, `review` looks after the pods that are
//! left waiting, and `binding` follows a decision until the API server has it. `preemption` makes room for a pod, `gangs`
//! sees to it that none stays half bound, and `requests` has what those ask of the API server.

mod binding;
mod gangs;
mod intake;
mod placing;
mod preemption;
mod requests;
mod review;
mod victims;

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet, VecDeque};
use std::rc::Rc;
use std::sync::Arc;

pub use binding::{Binding, Reply};
pub use intake::Usage;
use loadloom_core::pods::{PodRules, Presence};
use loadloom_core::{Amounts, Input, MachineId, PastTask, TaskId, Time};
use loadloom_formats::kubernetes::{Catalog, Kind, Pod};
use loadloom_live::Error;
use loadloom_policies::{Entry, POLICIES, PolicySpec};
pub use requests::Request;
pub use review::{Condition, Note, Verdict, Wait};

use self::binding::Step;
use self::gangs::GroupState;
use crate::nodes::{Name, Nodes};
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
    /// Whether replicas of one owner may share a node as readily as any other pods.
    pub pack_replicas: bool,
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
    /// It must not be placed: it is gated, is being deleted, or has a [bar](OwnPod::bar).
    Barred,
    /// Its binding was refused, and it waits for another try.
    Resting,
    /// It is about to be offered to the policy.
    New,
    /// The policy has it.
    Offered,
    /// It is kept from the policy until some node may make room for it.
    Aside,
    /// It is counted on a node that other pods are leaving for it.
    Nominated,
    /// It is counted on a node, and its binding is to be sent, or has no certain reply yet.
    Assumed(Step),
    Bound,
}

/// What is known of a pod only if it is ours.
struct OwnPod {
    stage: Stage,
    turn: Turn,
    /// Why it cannot be placed on any node, whatever other pods do.
    bar: Option<Wait>,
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
    /// Without its rules.
    pod: Pod,
    rules: Arc<PodRules>,
    /// The node on which it is counted.
    node: Option<Name>,
    /// Whether we have asked for its eviction.
    is_evicted: bool,
    own: Option<Box<OwnPod>>,
}

impl PodState {
    fn stage(&self) -> Option<Stage> {
        self.own.as_ref().map(|own| own.stage)
    }

    fn is_leaving(&self) -> bool {
        self.pod.leaving || self.is_evicted
    }
}

/// Decides where pods go. Times are seconds since 1970, and never go back.
pub struct Scheduler {
    settings: Settings,
    now: f64,
    nodes: Nodes,
    pods: HashMap<Name, PodState>,
    catalog: Catalog,
    /// The kinds of which the catalog has news that the pods' rules lack.
    outdated: BTreeSet<Kind>,
    /// The distinct rules, which pods share.
    classes: HashSet<Arc<PodRules>>,
    /// The pods that are new, offered, aside or nominated, and those that have a bar.
    waiting: BTreeMap<Turn, Name>,
    /// The pods, ours or not, that are only nominated for the node on which they count.
    nominees: BTreeSet<Name>,
    /// By name.
    groups: BTreeMap<String, GroupState>,
    arrivals: u64,
    /// For each kind that is being listed: the objects so far.
    listings: BTreeMap<Kind, HashSet<String>>,
    has_listed_pods: bool,
    session: Option<Session>,
    sessions: u64,
    /// Our last pods that finished. A new session learns from them.
    history: VecDeque<PastTask>,
    /// The pods whose bindings are to be sent, and those to be tried again, by time.
    outbox: VecDeque<Name>,
    retries: BTreeSet<(Time, Name)>,
    requests: VecDeque<Request>,
    notes: VecDeque<Note>,
    /// Whether a pod has become new, and whether anything has changed since all waiting pods were reviewed.
    has_new: bool,
    unsettled: bool,
    next_review: f64,
    /// No pod is evicted before this time, because an eviction has failed.
    next_eviction: f64,
}

impl Scheduler {
    /// A scheduler that knows of nothing yet.
    pub fn new(settings: Settings) -> Self {
        Self {
            settings,
            now: 0.0,
            nodes: Nodes::default(),
            pods: HashMap::new(),
            catalog: Catalog::default(),
            outdated: BTreeSet::new(),
            classes: HashSet::new(),
            waiting: BTreeMap::new(),
            nominees: BTreeSet::new(),
            groups: BTreeMap::new(),
            arrivals: 0,
            listings: BTreeMap::new(),
            has_listed_pods: false,
            session: None,
            sessions: 0,
            history: VecDeque::new(),
            outbox: VecDeque::new(),
            retries: BTreeSet::new(),
            requests: VecDeque::new(),
            notes: VecDeque::new(),
            has_new: false,
            unsettled: false,
            next_review: 0.0,
            next_eviction: 0.0,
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

    fn stage(&self, uid: &str) -> Option<Stage> {
        self.pods.get(uid)?.stage()
    }

    /// The machine on which a pod counts in the present session.
    fn machine_of(&self, uid: &str) -> Option<MachineId> {
        self.session.as_ref()?.machine(self.pods.get(uid)?.node.as_ref()?)
    }

    /// The one place where a stage changes, so that `waiting` follows.
    fn set_stage(&mut self, uid: &Name, stage: Stage) {
        let Some(PodState { pod, own: Some(own), .. }) = self.pods.get_mut(uid) else { return };
        own.stage = stage;
        let listed = match stage {
            Stage::New | Stage::Offered | Stage::Aside | Stage::Nominated => true,
            Stage::Barred => !pod.gated && !pod.leaving,
            Stage::Resting | Stage::Assumed(_) | Stage::Bound => false,
        };
        if listed {
            self.waiting.insert(own.turn, Rc::clone(uid));
        } else {
            self.waiting.remove(&own.turn);
            (own.held_since, own.reviewed) = (None, false);
        }
        self.has_new |= matches!(stage, Stage::New | Stage::Barred | Stage::Nominated);
        self.unsettled = true;
    }

    fn share(&mut self, rules: PodRules) -> Arc<PodRules> {
        if self.classes.len() > 64 + 2 * self.pods.len() && !self.classes.contains(&rules) {
            self.classes = self.pods.values().map(|state| Arc::clone(&state.rules)).collect();
        }
        rules.share(&mut self.classes)
    }

    /// For a pod that counts on no node.
    fn set_presence(&mut self, uid: &Name, presence: Presence) {
        let rules = self.pods.get(uid).map(|state| &state.rules).filter(|rules| rules.presence != presence);
        if let Some(rules) = rules.map(|rules| PodRules { presence, ..PodRules::clone(rules) }).map(|it| self.share(it))
        {
            self.pods.get_mut(uid).into_iter().for_each(|state| state.rules = Arc::clone(&rules));
        }
    }

    /// Counts a pod on a node, where the policy may already have put it.
    fn occupy(&mut self, uid: &Name, node: Name) {
        let Some(state) = self.pods.get_mut(uid) else { return };
        self.nodes.edit(&node, |node_state| node_state.pods.insert(Rc::clone(uid)));
        self.nominees.extend((state.rules.presence == Presence::Nominated).then(|| Rc::clone(uid)));
        (state.node, self.unsettled) = (Some(node), true);
        if state.own.as_ref().is_none_or(|own| own.task.is_none()) {
            self.show(uid);
        }
    }

    /// Tells the session of a pod that is on a node: as a task if it is ours to run there, and the ledger has room.
    fn show(&mut self, uid: &Name) {
        let (Some(machine), Some(PodState { pod, rules, own, .. }), Some(session)) =
            (self.machine_of(uid), self.pods.get_mut(uid), &mut self.session)
        else {
            return;
        };
        let task = own.as_mut().filter(|_| rules.presence != Presence::Nominated).and_then(|own| {
            own.task = session.adopt(uid, pod, rules, machine);
            own.task.zip(own.used).into_iter().for_each(|(task, (used, _))| session.sample(task, used));
            own.task
        });
        if task.is_none() {
            session.handle(Input::PodCame(Arc::clone(rules), machine));
        }
    }

    /// Takes a pod off its node and out of the session.
    fn vacate(&mut self, uid: &Name, finished: Option<&PastTask>) {
        let (machine, Some(state)) = (self.machine_of(uid), self.pods.get_mut(uid)) else { return };
        if let Some(node) = state.node.take() {
            self.nodes.edit(&node, |node_state| node_state.pods.remove(uid));
            self.nodes.freed.insert(node);
            self.unsettled = true;
        }
        match (&mut self.session, state.own.as_mut().and_then(|own| own.task.take()), machine) {
            (Some(session), Some(task), _) => session.end(task, finished),
            (Some(session), None, Some(machine)) => session.handle(Input::PodWent(Arc::clone(&state.rules), machine)),
            _ => {}
        }
        if self.nominees.remove(uid) {
            self.set_presence(uid, Presence::Placed);
        }
    }
}
