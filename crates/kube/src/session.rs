//! One instance of the policy, with its ledger, for as long as the nodes stay the same.
//!
//! Our pods are its tasks. Other pods are what has been taken from a machine, and part of its load.

use std::collections::{HashMap, VecDeque};
use std::rc::Rc;
use std::sync::Arc;

use loadloom_core::pods::{Occupancy, PodRules};
use loadloom_core::{
    Amounts, ClusterBuilder, Constraint, Decision, Effect, Estimates, Input, Ledger, MachineId, Members,
    MissingEstimates, PastTask, Policy, Reason, Rules, TaskId, TaskRow, Timeline, Workload, YEAR,
};
use loadloom_formats::kubernetes::Pod;
use loadloom_live::{Error, PolicyDriver};

use crate::Settings;
use crate::nodes::{Name, Nodes};

/// What other pods do to a machine.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) struct Outside {
    pub(crate) taken: Amounts,
    /// The same, with our pods whose end a policy cannot wait for.
    pub(crate) lasting: Amounts,
    pub(crate) load: Amounts,
}

pub(crate) struct Session {
    ledger: Ledger,
    now: f64,
    policy: Box<dyn Policy>,
    driver: PolicyDriver,
    /// The pod of each task that is not over.
    pods: HashMap<TaskId, Name>,
    /// The tasks that have got a machine, of which the scheduler has yet to hear.
    started: VecDeque<TaskId>,
    /// The machines that each constraint allows.
    allowed: HashMap<Constraint, Members>,
    /// By machine: its node, and what the ledger was last told.
    machines: Vec<(Name, Outside)>,
}

impl Session {
    /// A session on the present nodes, whose clock begins at `since`; none if there are no nodes.
    pub(crate) fn new(
        nodes: &Nodes,
        Settings { policy: spec, pack_replicas, .. }: &Settings,
        seed: u64,
        past: Vec<PastTask>,
        since: f64,
    ) -> Result<Option<Self>, Error> {
        let (mut cluster, mut machines) = (ClusterBuilder::default(), Vec::new());
        for (name, _, node) in nodes.present() {
            cluster
                .add_with(name, 1, node.spec, node.attributes.clone())
                .map_err(|error| Error::run(error.to_string(), "use fewer nodes"))?;
            machines.push((Rc::clone(name), Outside::default()));
        }
        let Ok(cluster) = cluster.build() else { return Ok(None) };
        let workload = Arc::new(Workload::default().with_past_tasks(past));
        spec.check(&workload, &cluster).map_err(|unsuited| Error::input(unsuited.cause, unsuited.cure))?;
        let estimates =
            Estimates::new(&workload, &cluster, Some(MissingEstimates::Learned), 1.0, 0).recalling(&workload);
        let (timeline, rules) = (
            Timeline::new(&workload, 1.0),
            Rules { retries: Some(0), grows: true, packs_replicas: *pack_replicas, ..Rules::default() },
        );
        let ledger = Ledger::new(workload, &Arc::new(cluster), timeline, estimates, rules);
        let (driver, pods, started, allowed) = Default::default();
        let mut session =
            Self { ledger, now: since, policy: spec.build(seed), driver, pods, started, allowed, machines };
        // Policies set up at their first event, and take the cluster to be empty then.
        session.handle(Input::ForeignLoad(MachineId::from_index(0), Amounts::ZERO));
        Ok(Some(session))
    }

    /// Tells the ledger of something that has happened, and the policy of what follows from it.
    pub(crate) fn handle(&mut self, input: Input) {
        self.ledger.handle(self.now, input);
        self.tell();
    }

    fn tell(&mut self) {
        let effects = self.driver.tell(self.policy.as_mut(), &mut self.ledger).into_iter();
        self.started
            .extend(effects.filter_map(|effect| if let Effect::Run(task) = effect { Some(task) } else { None }));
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

    /// The pods on the nodes.
    pub(crate) fn occupancy(&mut self) -> &mut Occupancy {
        self.ledger.occupancy_mut().expect("the tasks of a ledger that grows are pods")
    }

    /// How many pods have to get a node together with this one, itself included.
    pub(crate) fn needed_with(&self, rules: &PodRules) -> usize {
        rules.gang.as_ref().map_or(1, |gang| self.ledger.missing_of(gang).max(1))
    }

    pub(crate) fn ledger(&self) -> &Ledger {
        &self.ledger
    }

    /// Whether the machine will have room for the pod, once those have ended whose end a policy can wait for.
    pub(crate) fn may_make_room(&self, rules: &PodRules, machine: MachineId) -> bool {
        let cluster = self.ledger.cluster();
        cluster.spec(machine).capacity.less(&self.machines[machine.index()].1.lasting).covers(&rules.stated_request())
            && cluster.admits(&rules.constraint, machine)
    }

    /// The machines that the pod's selectors and tolerations allow.
    fn allowed_by(&mut self, constraint: &Constraint) -> Members {
        if let Some(members) = self.allowed.get(constraint) {
            return members.clone();
        }
        let cluster = self.ledger.cluster();
        let members = Members::of(cluster.ids().map(|machine| cluster.admits(constraint, machine)));
        self.allowed.insert(constraint.clone(), members.clone());
        members
    }

    fn add(&mut self, pod: &Pod, rules: &Arc<PodRules>, allowed: Option<Members>) -> Option<TaskId> {
        let mut row = TaskRow {
            id: &pod.id,
            job: &pod.hints.job,
            kind: &pod.hints.kind,
            user: pod.namespace(),
            submit: pod.created.map_or(self.now, |created| created.min(self.now)),
            estimate: pod.hints.estimate.or(pod.service.then_some(YEAR)),
            deadline: pod.hints.deadline,
            priority: Some(pod.priority.into()),
            pod: Some(rules),
            ..TaskRow::default()
        };
        row.shape.request = rules.request;
        self.ledger.add_task(&row, allowed).ok()
    }

    /// Gives the policy a pod to place.
    pub(crate) fn offer(&mut self, uid: &Name, pod: &Pod, rules: &Arc<PodRules>) -> Option<TaskId> {
        let allowed = self.allowed_by(&rules.constraint);
        let task = self.add(pod, rules, Some(allowed))?;
        self.pods.insert(task, Rc::clone(uid));
        self.handle(Input::Submit(task));
        Some(task)
    }

    /// Shows the policy a pod that it did not place, unless the ledger has no room for it.
    pub(crate) fn adopt(&mut self, uid: &Name, pod: &Pod, rules: &Arc<PodRules>, machine: MachineId) -> Option<TaskId> {
        let task = self.add(pod, rules, None)?;
        self.handle(Input::Adopt(task, machine));
        self.started.retain(|&started| started != task);
        self.ledger.is_running(task).then(|| {
            self.pods.insert(task, Rc::clone(uid));
            task
        })
    }

    /// Takes a task out of the run, with the work and the use that were measured if it has finished.
    pub(crate) fn end(&mut self, task: TaskId, finished: Option<&PastTask>) {
        self.pods.remove(&task);
        match finished {
            _ if !self.ledger.is_running(task) => self.handle(Input::Cancel(task)),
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
    pub(crate) fn update(&mut self, machine: MachineId, mut outside: Outside, held: &Amounts) {
        // An overcommitted node still takes a pod that does not ask for what it lacks.
        outside.taken = outside.taken.least(&self.ledger.cluster().spec(machine).capacity.less(held));
        let before = std::mem::replace(&mut self.machines[machine.index()].1, outside);
        if before.load != outside.load {
            self.handle(Input::ForeignLoad(machine, outside.load));
        }
        if before.taken != outside.taken {
            self.handle(Input::Down { machine, failed: false, for_good: false });
            self.handle(Input::Up(machine, outside.taken));
        }
    }

    fn blame(&self, what: impl std::fmt::Display) -> Error {
        Error::run(format!("policy `{}` {what}", self.policy.name()), "start the scheduler with another --policy")
    }

    /// The next pod that has got a node, or that the policy has given up on.
    pub(crate) fn next_choice(&mut self) -> Result<Option<(Name, Option<MachineId>)>, Error> {
        loop {
            let (task, machine) = match self.started.pop_front() {
                Some(task) => (task, self.ledger.machine(task)),
                None => {
                    match self.driver.decide(self.policy.as_mut(), &self.ledger).map_err(|what| self.blame(what))? {
                        None => return Ok(None),
                        Some(Decision::Reject(task, _)) => (task, None),
                        Some(Decision::Start(task, _) | Decision::Enqueue(task, _))
                            if !self.pods.contains_key(&task) =>
                        {
                            continue;
                        }
                        Some(decision @ (Decision::Start(..) | Decision::Enqueue(..) | Decision::WakeAt(_))) => {
                            self.ledger.apply(decision).map_err(|error| self.blame(error))?;
                            self.tell();
                            continue;
                        }
                        // Nodes are never turned off, or shared in another way.
                        Some(_) => continue,
                    }
                }
            };
            if let Some(uid) = self.pods.get(&task) {
                return Ok(Some((Rc::clone(uid), machine)));
            }
        }
    }
}
