//! One instance of the policy, with its ledger, for as long as the nodes stay the same.
//!
//! Our pods are its tasks. Other pods are what has been taken from a machine, and part of its load.

use std::collections::HashMap;
use std::rc::Rc;
use std::sync::Arc;

use loadloom_core::{
    Amounts, ClusterBuilder, Constraint, Decision, Internals, Ledger, MachineId, OpenLedger, Policy, Precedent, Reason,
    Resource, Scope, TaskId, TaskRow, Workload, YEAR,
};
use loadloom_formats::kubernetes::{Needs, Pod};
use loadloom_live::{Error, Prompter};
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
    ledger: OpenLedger,
    policy: Box<dyn Policy>,
    prompter: Prompter,
    /// The pod of each task that is not over.
    pods: HashMap<TaskId, Name>,
    scopes: HashMap<Constraint, Scope>,
    /// By machine: its node, and what the ledger was last told.
    machines: Vec<(Name, Outside)>,
}

impl Session {
    /// A session on the present nodes, whose clock begins at `since`; none if there are no nodes.
    pub(crate) fn new(
        nodes: &Nodes,
        spec: &PolicySpec,
        seed: u64,
        past: Vec<Precedent>,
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
        spec.check(&Workload::default(), &cluster).map_err(|unsuited| Error::input(unsuited.cause, unsuited.cure))?;
        let (ledger, policy) = (OpenLedger::new(Arc::new(cluster), past), spec.build(seed));
        let (prompter, pods, scopes) = Default::default();
        let mut session = Self { ledger, policy, prompter, pods, scopes, machines };
        // Policies set up at their first event, and take the cluster to be empty then.
        session.advance(since);
        session.act(|ledger| ledger.set_foreign_load(MachineId::from_index(0), Amounts::ZERO));
        Ok(Some(session))
    }

    /// Changes the ledger, and tells the policy.
    fn act<T>(&mut self, change: impl FnOnce(&mut Ledger<'_>) -> T) -> T {
        self.ledger.with(|ledger| {
            let result = change(ledger);
            while let Some(event) = ledger.next_event() {
                self.prompter.observe(self.policy.as_mut(), event, ledger);
            }
            while ledger.next_power_change().is_some() {}
            result
        })
    }

    pub(crate) fn advance(&mut self, now: f64) {
        self.ledger.with(|ledger| ledger.advance(now));
    }

    /// Wakes the policy if it has asked for that by `now`.
    pub(crate) fn ring(&mut self, now: f64) {
        if self.prompter.is_due(now) {
            self.act(|ledger| ledger.wake());
        }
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
    pub(crate) fn scope_of(&mut self, constraint: &Constraint, nodes: &Nodes) -> Scope {
        if let Some(&scope) = self.scopes.get(constraint) {
            return scope;
        }
        let allows = |marks| constraint.selects(marks) && constraint.repelled_by(marks).is_none();
        let scope = self.scope(&nodes.present().map(|(_, _, node)| allows(&node.marks)).collect::<Vec<_>>());
        self.scopes.insert(constraint.clone(), scope);
        scope
    }

    /// The machines for which `allowed` is true.
    pub(crate) fn scope(&mut self, allowed: &[bool]) -> Scope {
        self.ledger.scope(|machine| allowed[machine.index()])
    }

    fn add(&mut self, pod: &Pod, needs: &Needs, scope: Scope) -> Option<TaskId> {
        let now = self.ledger.with(|ledger| ledger.view().now());
        let mut row = TaskRow {
            id: &pod.id,
            job: &pod.hints.job,
            kind: &pod.hints.kind,
            user: pod.namespace(),
            submit: pod.created.map_or(now, |created| created.min(now)),
            estimate: pod.hints.estimate.or(pod.service.then_some(YEAR)),
            deadline: pod.hints.deadline,
            priority: Some(pod.priority.into()),
            ..TaskRow::default()
        };
        row.shape.request = needs.resources.amounts();
        row.shape.request[Resource::Cores] = row.shape.request[Resource::Cores].max(1);
        self.ledger.add(&row, scope).ok()
    }

    /// Gives the policy a pod to place.
    pub(crate) fn offer(&mut self, uid: &Name, pod: &Pod, needs: &Needs, scope: Scope) -> Option<TaskId> {
        let task = self.add(pod, needs, scope)?;
        self.pods.insert(task, Rc::clone(uid));
        self.act(|ledger| {
            ledger.submit(task);
            ledger.announce_ready();
        });
        Some(task)
    }

    /// Shows the policy a pod that it did not place. One for which the ledger has no room stays outside.
    pub(crate) fn adopt(&mut self, uid: &Name, pod: &Pod, needs: &Needs, node: &str) -> Option<TaskId> {
        let (machine, task) = (self.machine(node)?, self.add(pod, needs, Scope::ANYWHERE)?);
        self.act(|ledger| ledger.adopt(task, machine)).then(|| {
            self.pods.insert(task, Rc::clone(uid));
            task
        })
    }

    /// Takes a task out of the run, with the work and the use that were measured if it has finished.
    pub(crate) fn end(&mut self, task: TaskId, finished: Option<&Precedent>) {
        self.pods.remove(&task);
        self.act(|ledger| match finished {
            _ if !ledger.is_running(task) => drop(ledger.apply(Decision::Reject(task, String::new()))),
            Some(done) => {
                ledger.measure(task, done.work, done.used);
                ledger.end(task, None);
            }
            None => ledger.end(task, Some(Reason::Engine(String::new()))),
        });
    }

    /// The running task now uses this much.
    pub(crate) fn sample(&mut self, task: TaskId, used: Amounts) {
        self.act(|ledger| ledger.sample(task, used));
    }

    /// Tells the ledger what has changed for a machine. To the policy, it leaves and comes back with what is left of it.
    /// With `refresh` it does so anyway, which makes a policy forget what it had planned there.
    pub(crate) fn update(&mut self, machine: MachineId, mut outside: Outside, held: &Amounts, refresh: bool) {
        // An overcommitted node still takes a pod that does not ask for what it lacks.
        let most = self.ledger.cluster().spec(machine).capacity.less(held).less(&Amounts([SLACK / 2, 0, 0, 0]));
        outside.taken = outside.taken.zip(&most, u64::min);
        let before = std::mem::replace(&mut self.machines[machine.index()].1, outside);
        if before.load != outside.load {
            self.act(|ledger| ledger.set_foreign_load(machine, outside.load));
        }
        if refresh || (before.closed, before.taken) != (outside.closed, outside.taken) {
            self.act(|ledger| ledger.take_down(machine, false));
            if !outside.closed {
                self.act(|ledger| {
                    ledger.bring_up_without(machine, outside.taken);
                    // No task is ever queued, so this only clears the ledger's list of machines to look at.
                    drop(ledger.start_queued());
                });
            }
        }
    }

    /// Whether the ledger would let the task start on each machine now, if its scope did.
    pub(crate) fn rooms_for(&mut self, task: TaskId) -> Vec<bool> {
        self.ledger.with(|ledger| {
            let (view, want) = (ledger.view(), &ledger.demand(task).total);
            view.machines().map(|machine| Internals::of(&view).room(machine.id()).covers(want)).collect()
        })
    }

    /// Starts the task, if the ledger has room for it.
    pub(crate) fn start(&mut self, task: TaskId, machine: MachineId) -> Result<bool, Error> {
        let started = self.act(|ledger| {
            let known = ledger.view().machine(machine);
            let lacks_room = known.allows(task) && !known.has_room(task);
            if lacks_room { Ok(false) } else { ledger.apply(Decision::Start(task, machine.into())).map(|()| true) }
        });
        started.map_err(|error| self.blame(error))
    }

    fn blame(&self, what: impl std::fmt::Display) -> Error {
        Error::run(format!("policy `{}` {what}", self.policy.name()), "start the scheduler with another --policy")
    }

    /// The policy's next wish for a pod that still waits. Nodes have no queues, so to enqueue is to start.
    pub(crate) fn next_choice(&mut self) -> Result<Option<(Name, TaskId, Choice)>, Error> {
        loop {
            let allowance = self.ledger.size() + self.machines.len();
            let decided = self.ledger.with(|ledger| self.prompter.decide(self.policy.as_mut(), ledger, allowance));
            let (task, choice) = match decided.map_err(|what| self.blame(what))? {
                None => return Ok(None),
                Some(Decision::Start(task, placement)) => (task, Choice::Place(placement.first())),
                Some(Decision::Enqueue(task, machine)) => (task, Choice::Place(machine)),
                Some(Decision::Reject(task, _)) => (task, Choice::Reject),
                // Nodes are never turned off, or shared in another way.
                Some(_) => continue,
            };
            if let Some(uid) = self.pods.get(&task) {
                return Ok(Some((Rc::clone(uid), task, choice)));
            }
        }
    }
}
