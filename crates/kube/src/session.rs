//! One instance of the policy, with its ledger, for as long as the nodes stay the same.
//!
//! Our pods are its tasks. Other pods are what has been taken from a machine, and part of its load.

use std::collections::HashMap;
use std::rc::Rc;
use std::sync::Arc;

use loadloom_core::{
    Amounts, ClusterBuilder, Constraint, Decision, Estimates, Input, Internals, Ledger, MachineId, Members,
    MissingEstimates, PastTask, Policy, Reason, Resource, Rules, TaskId, TaskRow, Timeline, Workload, YEAR,
};
use loadloom_formats::kubernetes::{Needs, Pod};
use loadloom_live::{Error, PolicyDriver};
use loadloom_policies::PolicySpec;

use crate::nodes::{Name, Nodes};

/// Ticks added to each machine's cores, far below the thousandth of a core in which pods count. Every task takes at
/// least one, and a pod that asks for no CPU must still fit a node that has none left.
const SLACK: u64 = 100_000;

/// What other pods do to a machine.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) struct Outside {
    pub(crate) closed: bool,
    pub(crate) taken: Amounts,
    pub(crate) load: Amounts,
}

/// What the policy wants for a pod.
pub(crate) enum Choice {
    Place(MachineId),
    Reject,
}

pub(crate) struct Session {
    ledger: Ledger,
    now: f64,
    policy: Box<dyn Policy>,
    driver: PolicyDriver,
    /// The pod of each task that is not over.
    pods: HashMap<TaskId, Name>,
    /// The machines that each constraint allows.
    allowed: HashMap<Constraint, Members>,
    /// By machine: its node, and what the ledger was last told.
    machines: Vec<(Name, Outside)>,
}

impl Session {
    /// A session on the present nodes, whose clock begins at `since`; none if there are no nodes.
    pub(crate) fn new(
        nodes: &Nodes,
        spec: &PolicySpec,
        seed: u64,
        past: Vec<PastTask>,
        since: f64,
    ) -> Result<Option<Self>, Error> {
        let (mut cluster, mut machines) = (ClusterBuilder::default(), Vec::new());
        for (name, _, node) in nodes.present() {
            let mut machine = node.spec;
            machine.capacity[Resource::Cores] += SLACK;
            cluster.add(name, 1, machine).map_err(|error| Error::run(error.to_string(), "use fewer nodes"))?;
            machines.push((Rc::clone(name), Outside::default()));
        }
        let Ok(cluster) = cluster.build() else { return Ok(None) };
        let workload = Arc::new(Workload::default().with_past_tasks(past));
        spec.check(&workload, &cluster).map_err(|unsuited| Error::input(unsuited.cause, unsuited.cure))?;
        let estimates =
            Estimates::new(&workload, &cluster, Some(MissingEstimates::Learned), 1.0, 0).recalling(&workload);
        let (timeline, rules) =
            (Timeline::new(&workload, 1.0), Rules { retries: Some(0), grows: true, ..Rules::default() });
        let ledger = Ledger::new(workload, &Arc::new(cluster), timeline, estimates, rules);
        let (driver, pods, allowed) = Default::default();
        let mut session = Self { ledger, now: since, policy: spec.build(seed), driver, pods, allowed, machines };
        // Policies set up at their first event, and take the cluster to be empty then.
        session.handle(Input::ForeignLoad(MachineId::from_index(0), Amounts::ZERO));
        Ok(Some(session))
    }

    /// Tells the ledger of something that has happened, and the policy of what follows from it.
    fn handle(&mut self, input: Input) {
        self.ledger.handle(self.now, input);
        self.tell();
    }

    /// A pod runs once it is bound, so the tasks that the ledger sets going need nothing more.
    fn tell(&mut self) {
        self.driver.tell(self.policy.as_mut(), &mut self.ledger);
    }

    fn apply(&mut self, decision: Decision) -> Result<(), Error> {
        self.ledger.apply(decision).map(|()| self.tell()).map_err(|error| self.blame(error))
    }

    pub(crate) fn advance(&mut self, now: f64) {
        self.now = now;
        self.handle(Input::Tick);
    }

    /// Wakes the policy if it has asked for that by now.
    pub(crate) fn wake_if_due(&mut self) {
        self.driver.wake_if_due(&mut self.ledger, self.now);
        self.tell();
    }

    /// How many records it holds, and how many of them are of pods that are still there.
    pub(crate) fn size(&self) -> (usize, usize) {
        (self.ledger.size(), self.pods.len())
    }

    pub(crate) fn machine(&self, node: &str) -> Option<MachineId> {
        self.ledger.cluster().find(node)
    }

    pub(crate) fn node(&self, machine: MachineId) -> &Name {
        &self.machines[machine.index()].0
    }

    /// The machines that the pod's selectors and tolerations allow.
    pub(crate) fn allowed_by(&mut self, constraint: &Constraint, nodes: &Nodes) -> Members {
        if let Some(members) = self.allowed.get(constraint) {
            return members.clone();
        }
        let allows = |attributes| constraint.selects(attributes) && constraint.repelled_by(attributes).is_none();
        let members =
            Members::of(Vec::from_iter(nodes.present().map(|(.., node)| allows(&node.attributes))).into_iter());
        self.allowed.insert(constraint.clone(), members.clone());
        members
    }

    fn add(&mut self, pod: &Pod, needs: &Needs, allowed: Option<Members>) -> Option<TaskId> {
        let mut row = TaskRow {
            id: &pod.id,
            job: &pod.hints.job,
            kind: &pod.hints.kind,
            user: pod.namespace(),
            submit: pod.created.map_or(self.now, |created| created.min(self.now)),
            estimate: pod.hints.estimate.or(pod.service.then_some(YEAR)),
            deadline: pod.hints.deadline,
            priority: Some(pod.priority.into()),
            ..TaskRow::default()
        };
        row.shape.request = needs.resources.amounts();
        row.shape.request[Resource::Cores] = row.shape.request[Resource::Cores].max(1);
        self.ledger.add_task(&row, allowed).ok()
    }

    /// Gives the policy a pod to place.
    pub(crate) fn offer(&mut self, uid: &Name, pod: &Pod, needs: &Needs, allowed: Members) -> Option<TaskId> {
        let task = self.add(pod, needs, Some(allowed))?;
        self.pods.insert(task, Rc::clone(uid));
        self.handle(Input::Submit(task));
        Some(task)
    }

    /// Shows the policy a pod that it did not place. One for which the ledger has no room stays outside.
    pub(crate) fn adopt(&mut self, uid: &Name, pod: &Pod, needs: &Needs, node: &str) -> Option<TaskId> {
        let (machine, task) = (self.machine(node)?, self.add(pod, needs, None)?);
        self.handle(Input::Adopt(task, machine));
        self.ledger.is_running(task).then(|| {
            self.pods.insert(task, Rc::clone(uid));
            task
        })
    }

    /// Takes a task out of the run, with the work and the use that were measured if it has finished.
    pub(crate) fn end(&mut self, task: TaskId, finished: Option<&PastTask>) {
        self.pods.remove(&task);
        match finished {
            _ if !self.ledger.is_running(task) => drop(self.apply(Decision::Reject(task, String::new()))),
            Some(done) => {
                self.handle(Input::Measured(task, done.work, done.used));
                self.handle(Input::Finished(task));
            }
            None => self.handle(Input::Failed(task, Reason::Engine(String::new()), None)),
        }
    }

    /// The running task now uses this much.
    pub(crate) fn sample(&mut self, task: TaskId, used: Amounts) {
        self.handle(Input::Sampled(task, used));
    }

    /// Tells the ledger what has changed for a machine. To the policy, it leaves and comes back with what is left of it.
    /// With `refresh` it does so anyway, which makes a policy forget what it had planned there.
    pub(crate) fn update(&mut self, machine: MachineId, mut outside: Outside, held: &Amounts, refresh: bool) {
        // An overcommitted node still takes a pod that does not ask for what it lacks.
        let most = self.ledger.cluster().spec(machine).capacity.less(held).less(&Amounts::new([SLACK / 2, 0, 0, 0]));
        outside.taken = outside.taken.least(&most);
        let before = std::mem::replace(&mut self.machines[machine.index()].1, outside);
        if before.load != outside.load {
            self.handle(Input::ForeignLoad(machine, outside.load));
        }
        if refresh || (before.closed, before.taken) != (outside.closed, outside.taken) {
            self.handle(Input::Down { machine, failed: false, for_good: false });
            if !outside.closed {
                self.handle(Input::Up(machine, outside.taken));
            }
        }
    }

    /// Whether the ledger would let the task start on each machine now, if it were allowed there.
    pub(crate) fn rooms_for(&self, task: TaskId) -> Vec<bool> {
        let (view, want) = (self.ledger.view(), &self.ledger.demand(task).total);
        view.machines().map(|machine| Internals::of(&view).room(machine.id()).covers(want)).collect()
    }

    /// Starts the task, if the ledger has room for it.
    pub(crate) fn start(&mut self, task: TaskId, machine: MachineId) -> Result<bool, Error> {
        let known = self.ledger.view().machine(machine);
        let lacks_room = known.allows(task) && !known.has_room(task);
        if lacks_room { Ok(false) } else { self.apply(Decision::Start(task, machine.into())).map(|()| true) }
    }

    fn blame(&self, what: impl std::fmt::Display) -> Error {
        Error::run(format!("policy `{}` {what}", self.policy.name()), "start the scheduler with another --policy")
    }

    /// The policy's next wish for a pod that still waits. Nodes have no queues, so to enqueue is to start.
    pub(crate) fn next_choice(&mut self) -> Result<Option<(Name, TaskId, Choice)>, Error> {
        loop {
            let decided = self.driver.decide(self.policy.as_mut(), &self.ledger);
            let (task, choice) = match decided.map_err(|what| self.blame(what))? {
                None => return Ok(None),
                Some(Decision::Start(task, placement)) => (task, Choice::Place(placement.first())),
                Some(Decision::Enqueue(task, machine)) => (task, Choice::Place(machine)),
                Some(Decision::Reject(task, _)) => (task, Choice::Reject),
                Some(wake @ Decision::WakeAt(_)) => {
                    self.apply(wake)?;
                    continue;
                }
                // Nodes are never turned off, or shared in another way.
                Some(_) => continue,
            };
            if let Some(uid) = self.pods.get(&task) {
                return Ok(Some((Rc::clone(uid), task, choice)));
            }
        }
    }
}
