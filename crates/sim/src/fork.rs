//! A private simulation in which a policy tries out what comes next.
//!
//! A fork is made from a [`View`], and this crate can see no more through one than a policy can. So a fork's tasks take
//! as long as their estimates, none is still to arrive, no machine fails, and there are no limits or reservations.

use std::sync::Arc;

use loadloom_core::{
    Amounts, Cluster, Constraint, Decision, Event, Input, Internals, Interruptions, MachineId, MachineView, Members,
    Outcome, Placement, Policy, PowerState, Shape, TaskId, TaskRow, TaskView, View, Workload, WorkloadBuilder,
    WorkloadError,
};

use crate::{Engine, Error, Options, UNWATCHED};

/// Brings a fork into the state in which it begins.
#[derive(Clone, Debug)]
enum SetupStep {
    Decision(Decision),
    Input(Input),
}

/// Tasks on machines, ready to be run under any number of policies.
#[derive(Clone, Debug)]
pub struct Fork {
    workload: Arc<Workload>,
    cluster: Arc<Cluster>,
    /// The real task of each copy, in order. Empty if the tasks are no copies.
    originals: Vec<TaskId>,
    /// The time of the view at which the fork's clock is zero, and the time on that clock at which it begins.
    origin: f64,
    start: f64,
    interruptions: Interruptions,
    setup: Vec<SetupStep>,
    /// Whether machines for rent have to be rented, and are not there like any other.
    rents: bool,
}

/// Puts a [`Fork`] together.
#[derive(Debug)]
pub struct ForkBuilder {
    tasks: WorkloadBuilder,
    cluster: Arc<Cluster>,
    setup: Vec<SetupStep>,
}

impl ForkBuilder {
    /// For these machines, which are idle.
    pub fn new(cluster: Arc<Cluster>) -> Self {
        Self { tasks: WorkloadBuilder::default(), cluster, setup: Vec::new() }
    }

    /// Adds a task. One without an id is named by its position. `seconds` gives its run time on each machine, where
    /// that does not follow from the speed.
    pub fn add(
        &mut self,
        row: TaskRow<'_>,
        seconds: Option<impl Fn(MachineId) -> f64>,
    ) -> Result<TaskId, WorkloadError> {
        let position = if row.id.is_empty() { self.tasks.count().to_string() } else { String::new() };
        let task = self.tasks.push(&TaskRow { id: if row.id.is_empty() { &position } else { row.id }, ..row })?;
        if let Some(seconds) = seconds {
            let mut machines = self.cluster.ids();
            machines
                .try_for_each(|machine| self.tasks.set_run_time(task, self.cluster.name(machine), seconds(machine)))?;
        }
        Ok(task)
    }

    /// Has `child` wait for `parent`, which was added without an id, and for so many MiB from it.
    pub fn link(&mut self, child: TaskId, parent: TaskId, size: f64) -> Result<(), WorkloadError> {
        self.tasks.link(child, &parent.index().to_string(), Some(size))
    }

    /// Has a task run from the beginning. The policy hears only that it starts and ends.
    pub fn start(&mut self, task: TaskId, placement: Placement) {
        self.setup.push(SetupStep::Decision(Decision::Start(task, placement)));
    }

    /// The fork, whose clock begins at zero.
    pub fn build(self) -> Result<Fork, WorkloadError> {
        let (workload, cluster, setup) = (Arc::new(self.tasks.build()?), self.cluster, self.setup);
        Ok(Fork {
            workload,
            cluster,
            originals: Vec::new(),
            origin: 0.0,
            start: 0.0,
            interruptions: Interruptions::default(),
            rents: false,
            setup,
        })
    }

    /// Adds a copy of a task that is `among` these, with the part of its work that is `left`, and with its edges from the
    /// others among them. `row` has what else is to be known of it.
    fn copy(
        &mut self,
        task: TaskView<'_>,
        (row, left): (TaskRow<'_>, f64),
        (among, data_factor): (&[TaskId], f64),
        view: &View<'_>,
    ) -> Result<TaskId, WorkloadError> {
        let internals = Internals::of(view);
        let demand = internals.demand(task.id());
        let shape = Shape { request: demand.total, span: demand.span };
        let (work, service) = (task.estimate() * left, internals.is_service(task.id()));
        // The copy of a service is placed like any other, so it names no machine.
        let machine = if service { "" } else { row.machine };
        let input_size =
            (task.input_size() > 0.0 && task.placement().is_none()).then(|| task.input_size() * data_factor);
        let row = TaskRow { input_size, input_site: task.input_site().unwrap_or_default(), ..row };
        let row = TaskRow { id: task.name(), work, service, machine, shape, priority: Some(task.priority()), ..row };
        let copy = self.add(row, internals.has_typed_times().then_some(|machine| task.estimate_on(machine) * left))?;
        let everywhere = || self.cluster.has_attributes().then(|| Members::of(self.cluster.ids().map(|_| true)));
        if let Some(members) = internals.members(demand.scope).or_else(everywhere) {
            self.tasks.constrain(copy, Constraint::on(members));
        }
        for edge in internals.parents(task.id()).iter().filter(|edge| among.binary_search(&edge.task).is_ok()) {
            self.tasks.link(copy, view.task(edge.task).name(), Some(edge.data * data_factor))?;
        }
        Ok(copy)
    }

    fn for_view(view: &View<'_>) -> Self {
        let mut cluster = Arc::clone(Internals::of(view).cluster());
        let bound_for = |vm: MachineView<'_>| vm.migrating_to().or(vm.host_id());
        if let Some(hosts) =
            cluster.hosts().filter(|hosts| view.machines().any(|vm| bound_for(vm) != hosts.of(vm.id())))
        {
            let hosts = hosts.with_vms_on(view.machines().map(bound_for).collect());
            cluster = Arc::new(Cluster::clone(&cluster).on_hosts(hosts));
        }
        let mut builder = Self::new(cluster);
        builder.tasks.resource_names().clone_from(Internals::of(view).resource_names());
        builder
    }

    /// Makes a machine as it is in the view, once its tasks run.
    fn restore(&mut self, machine: MachineView<'_>, view: &View<'_>) {
        let (id, internals) = (machine.id(), Internals::of(view));
        let taken = internals.capacity_when_up(id).less(internals.bookable(id));
        if !machine.is_up() {
            self.setup.push(SetupStep::Input(Input::Down { machine: id, failed: false, for_good: true }));
        } else if taken != Amounts::ZERO {
            let down = Input::Down { machine: id, failed: false, for_good: false };
            self.setup.extend([down, Input::Up(id, taken)].map(SetupStep::Input));
        } else if machine.power() == PowerState::Off {
            self.setup.push(SetupStep::Decision(Decision::PowerOff(id)));
        }
    }
}

/// The live tasks, without those that wait, however indirectly, for one that has not been submitted.
fn foreseeable(view: &View<'_>) -> Vec<TaskId> {
    let live: Vec<TaskId> = view.tasks().map(|task| task.id()).collect();
    let is_to_come = |parent| view.task(parent).state().is_none() && live.binary_search(&parent).is_err();
    let mut open: Vec<TaskId> =
        live.iter().copied().filter(|&task| view.task(task).parents().any(is_to_come)).collect();
    let mut is_left_out = vec![false; live.len()];
    while let Some(task) = open.pop() {
        if live.binary_search(&task).is_ok_and(|at| !std::mem::replace(&mut is_left_out[at], true)) {
            open.extend(view.task(task).children());
        }
    }
    live.into_iter().zip(is_left_out).filter(|&(_, is_left_out)| !is_left_out).map(|(task, _)| task).collect()
}

impl Fork {
    /// The run from now on, as far as the view shows it. It costs as much as there are live tasks and machines.
    ///
    /// A running task has what is left of its estimate, and ends at once if it is overdue. The data of parents that have
    /// finished is taken to be there, a machine that boots to be on, a VM that migrates to have arrived, and one that is down or not yet rented to stay so. A preempted task
    /// is a new one with what is left of its estimate, and holds nothing.
    pub fn of(view: &View<'_>) -> Result<Self, WorkloadError> {
        let (originals, mut builder, mut inbound) = (foreseeable(view), ForkBuilder::for_view(view), Vec::new());
        let since = |task: TaskView<'_>| task.ready().unwrap_or(task.submit());
        let origin = originals.iter().map(|&task| since(view.task(task))).fold(view.now(), f64::min);
        for machine in view.machines().filter(MachineView::is_switchable) {
            builder.setup.push(SetupStep::Decision(Decision::SetSharing(machine.id(), machine.sharing())));
        }
        for task in originals.iter().map(|&task| view.task(task)) {
            let row = TaskRow {
                job: task.job().unwrap_or_default(),
                kind: task.kind().unwrap_or_default(),
                user: task.user().unwrap_or_default(),
                machine: task.pinned().map_or("", |machine| view.machine(machine).name()),
                submit: since(task) - origin,
                deadline: task.deadline().map(|time| (time - since(task)).max(0.0)),
                forbids_preemption: !Internals::of(view).is_preemptible(task.id()),
                ..TaskRow::default()
            };
            let run = task.expected_end().zip(task.placement());
            let left = match &run {
                Some((end, _)) if *end <= view.now() => 0.0,
                Some((end, placement)) => (end - view.now()) / task.estimate_across(placement),
                None if task.estimate() > 0.0 => task.estimate_left() / task.estimate(),
                None => 1.0,
            };
            let left = if left.is_finite() { left } else { 1.0 };
            let copy = builder.copy(task, (row, left), (&originals, 1.0), view)?;
            match task.placement() {
                Some(placement) if run.is_some() => builder.start(copy, placement.into_owned()),
                Some(placement) if Internals::of(view).is_inbound(task.id()) => {
                    inbound.push((task.id(), placement.first()))
                }
                _ => {}
            }
        }
        view.machines().for_each(|machine| builder.restore(machine, view));
        let queue = |machine| Internals::of(view).queue(machine).into_iter().map(move |task| (task, machine));
        for (task, machine) in view.machines().flat_map(|machine| queue(machine.id())).chain(inbound) {
            if let Ok(copy) = originals.binary_search(&task)
                && view.machine(machine).can_hold(task)
            {
                builder.setup.push(SetupStep::Decision(Decision::Enqueue(TaskId::from_index(copy), machine)));
            }
        }
        let interruptions = Internals::of(view).interruptions();
        Ok(Self { originals, origin, start: view.now() - origin, interruptions, ..builder.build()? })
    }

    /// These tasks, in file order, as if they had just been submitted to the idle cluster, with `data_factor` times their
    /// data. They have no job, kind, user or pin.
    pub fn of_batch(view: &View<'_>, tasks: &[TaskId], data_factor: f64) -> Result<Self, WorkloadError> {
        let mut builder = ForkBuilder::for_view(view);
        for task in tasks.iter().map(|&task| view.task(task)) {
            let row =
                TaskRow { deadline: task.deadline().map(|time| (time - view.now()).max(0.0)), ..TaskRow::default() };
            builder.copy(task, (row, 1.0), (tasks, data_factor), view)?;
        }
        Ok(Self { originals: tasks.to_vec(), origin: view.now(), ..builder.build()? })
    }

    /// The same, but that the policy has to rent the machines that are for rent.
    #[must_use]
    pub fn renting(self) -> Self {
        Self { rents: true, ..self }
    }

    /// The copies.
    pub fn workload(&self) -> &Workload {
        &self.workload
    }

    /// The machines, which have the ids that they have in the view.
    pub fn cluster(&self) -> &Cluster {
        &self.cluster
    }

    /// The copies and the machines, to be shared.
    pub fn input(&self) -> (Arc<Workload>, Arc<Cluster>) {
        (Arc::clone(&self.workload), Arc::clone(&self.cluster))
    }

    /// The real task of each copy, in order.
    pub fn originals(&self) -> &[TaskId] {
        &self.originals
    }

    /// Whether it is like a run of its copies on its machines from the start: nothing is placed, down, off or switched.
    pub fn begins_idle(&self) -> bool {
        let changes_nothing = |step: &SetupStep| match *step {
            SetupStep::Decision(Decision::SetSharing(machine, sharing)) => {
                self.cluster.spec(machine).sharing == sharing
            }
            _ => false,
        };
        self.start == 0.0 && self.setup.iter().all(changes_nothing)
    }

    /// The time of the view at which the fork's clock is zero.
    pub fn origin(&self) -> f64 {
        self.origin
    }

    /// Runs it to its end under a new `policy`.
    pub fn run(&self, policy: &mut dyn Policy, seed: u64) -> Result<Outcome, Error> {
        let Interruptions { preemption, resume_cost, checkpoint_period } = self.interruptions;
        let options =
            Options { seed, preemption, resume_cost, checkpoint_every: checkpoint_period, ..Options::default() };
        self.run_with(policy, &options)
    }

    /// Like [`Self::run`], with options that add no arrivals or outages.
    pub fn run_with(&self, policy: &mut dyn Policy, options: &Options) -> Result<Outcome, Error> {
        let can_lose_machines = self.setup.iter().any(|step| matches!(step, SetupStep::Input(_)));
        let mut engine =
            Engine::with_outages(&self.workload, &self.cluster, options, can_lose_machines, (false, self.rents));
        engine.begin_at(self.start);
        if self.setup.is_empty() {
            return engine.run(policy, UNWATCHED);
        }
        let recorder = &mut Recorder { name: policy.name(), events: Vec::new() };
        if engine.advance(recorder)? {
            for step in self.setup.iter().cloned() {
                match step {
                    SetupStep::Decision(decision) => engine.apply(decision, recorder)?,
                    SetupStep::Input(input) => engine.inject(input, recorder),
                }
            }
            // The policy hears nothing of the tasks that can no longer run, nor of the arrival of those with a place.
            let view = engine.view();
            let is_news = |event: &Event| match *event {
                Event::Submitted(task) | Event::Ready(task) => {
                    view.task(task).state().is_none() && view.task(task).placement().is_none()
                }
                Event::Dropped(_) => false,
                _ => true,
            };
            recorder.events.drain(..).filter(is_news).for_each(|event| policy.observe(event, &view));
            while let Some(decision) = policy.decide(&engine.view()) {
                engine.apply(decision, policy)?;
            }
        }
        engine.run(policy, UNWATCHED)
    }
}

/// Stands in for the policy while a fork is set up, and keeps the events for it.
struct Recorder {
    name: String,
    events: Vec<Event>,
}

impl Policy for Recorder {
    fn observe(&mut self, event: Event, _: &View<'_>) {
        self.events.push(event);
    }

    fn decide(&mut self, _: &View<'_>) -> Option<Decision> {
        None
    }

    fn name(&self) -> String {
        self.name.clone()
    }
}
