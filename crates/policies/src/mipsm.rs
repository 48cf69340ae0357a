//! Multi-queue interlacing peak scheduling (Zuo, Dong, Shu, Zhu and Han, IEEE Systems Journal, 2016).
//!
//! Tasks are put in three queues by the resource that they need most, and machines are sorted three times, by their
//! load on each. The task queues take turns, and each task goes to the machine that is idlest in what it needs most.
//!
//! Where the paper is silent or slips:
//! - A demand is measured against the mean machine's capacity.
//! - Its `L / C` is a duration and not I/O. We use declared I/O. A task without any gets `L / C` over the mean of that,
//!   times the mean demand for cores and memory, and is counted under `derived_io_tasks`.
//! - Algorithm 1 picks a queue and never a machine. We walk down the queue, a machine to a task, in batches of ⌊N/3⌋
//!   if there are more tasks than machines, and of a third of the rest once that is less. Placements count in the loads
//!   until the next report.
//! - It sorts by I/O waiting time, which the model does not have apart from the load: a task waits for I/O as far as that
//!   is above 1. Sorting by this wait, and machines without any by their load, is sorting by the load.
//! - Machines that are equally idle in one resource go by their load on all.

use std::collections::VecDeque;

use loadloom_core::index::sortable;
use loadloom_core::{Decision, Demand, Event, Findings, Internals, MachineId, Policy, Resource, TaskId, View};

use crate::parts::classes::Classes;
use crate::parts::dispatch::{WithSpanning, no_machine};
use crate::parts::ranking::{Ranking, affected_machines};
use crate::{Entry, Kind, Param};

/// The queues, in the order in which they take turns.
const QUEUES: [Resource; 3] = [Resource::Cores, Resource::Io, Resource::Memory];
const CPU: usize = 0;
const IO: usize = 1;
const MEMORY: usize = 2;

/// How many recent tasks the k-means classes are learned from.
const WINDOW: usize = 500;

/// Added to the key of a machine that has had its task in this batch, which sends it to the back.
const SERVED: u64 = 1 << 63;

const CLASSIFIER: Param = Param {
    name: "classifier",
    kind: Kind::Choice(&["ratios", "kmeans"]),
    default: "ratios",
    help: "How a task's queue is found: its largest demand, or its class among three by cores and memory",
};

pub(crate) const ENTRY: Entry = Entry {
    relevant_on: crate::registry::offers_choice,
    params: &[CLASSIFIER],
    ..Entry::new(
        "mipsm",
        "Each task to the machine that is idlest in the resource that the task needs most",
        |spec, seed| {
            let classes = (spec.word(&CLASSIFIER) == "kmeans").then(|| Classes::new(Some(QUEUES.len()), WINDOW, seed));
            WithSpanning::boxed(
                spec,
                Mipsm { classifier: Classifier { classes, ..Classifier::default() }, ..Mipsm::default() },
            )
        },
    )
};

#[derive(Default)]
struct Classifier {
    classes: Option<Classes<2>>,
    /// The sums, over the tasks so far, of `L / C` and of the demand for cores and memory.
    sums: [f64; 2],
    counts: [usize; 3],
    derived: usize,
}

impl Classifier {
    fn queue_of(&mut self, task: TaskId, view: &View<'_>) -> usize {
        let (known, cluster) = (view.task(task), Internals::of(view).cluster());
        let mut ratios = QUEUES.map(|resource| {
            known.request(resource) * cluster.count() as f64 / cluster.total(resource).max(f64::MIN_POSITIVE)
        });
        let queue = if let Some(classes) = &mut self.classes {
            by_class(classes, [known.request(Resource::Cores), known.request(Resource::Memory)])
        } else {
            let length = known.estimate() / known.request(Resource::Cores);
            self.sums = [self.sums[0] + length, self.sums[1] + (ratios[CPU] + ratios[MEMORY]) / 2.0];
            if known.request(Resource::Io) == 0.0 && self.sums[0] > 0.0 {
                ratios[IO] = length / self.sums[0] * self.sums[1];
                self.derived += 1;
            }
            [IO, MEMORY].into_iter().fold(CPU, |best, queue| if ratios[queue] > ratios[best] { queue } else { best })
        };
        self.counts[queue] += 1;
        queue
    }
}

/// As in the paper's comparison: the class with the most cores is CPU-intensive, the other with the most memory is
/// memory-intensive, and the rest goes to the I/O queue.
fn by_class(classes: &mut Classes<2>, point: [f64; 2]) -> usize {
    classes.add(point);
    if classes.is_outdated() {
        classes.train();
    }
    let largest = |feature: usize, but: Option<usize>| {
        let others = classes.centroids().enumerate().filter(|&(class, _)| Some(class) != but);
        others.max_by_key(|(_, centroid)| sortable(centroid[feature])).map(|(class, _)| class)
    };
    let (class, most_cores) = (Some(classes.of(&point)), largest(0, None));
    [(most_cores, CPU), (largest(1, most_cores), MEMORY)]
        .into_iter()
        .find(|&(own, _)| own == class)
        .map_or(IO, |(_, queue)| queue)
}

/// The machines by their load on one resource, and then on all. One that cannot run short leaves only the latter.
struct MachineQueue {
    resource: Option<usize>,
    ranking: Ranking,
    /// The machines that have had a task in this batch.
    served: Vec<MachineId>,
}

#[inline]
fn loads(machine: MachineId, view: &View<'_>) -> [f32; 3] {
    let tracked = Internals::of(view).tracked();
    QUEUES.map(|resource| if tracked.contains(&resource) { view.machine(machine).load(resource) as f32 } else { 0.0 })
}

#[inline]
fn key(resource: Option<usize>, loads: [f32; 3]) -> u64 {
    let all: f32 = loads.iter().sum();
    u64::from(resource.map_or(all, |resource| loads[resource]).to_bits()) << 32 | u64::from(all.to_bits())
}

#[derive(Default)]
struct Mipsm {
    classifier: Classifier,
    ready: Vec<TaskId>,
    tasks: [VecDeque<TaskId>; 3],
    /// One for each task queue; or one for all, if only cores can run short.
    machines: Vec<MachineQueue>,
    /// By machine: a bit for each queue that has it in `served`.
    served: Vec<u8>,
    turn: usize,
    /// How many tasks of one queue a batch has, and whether it is the last batch.
    batch: usize,
    is_last: bool,
    /// The machine of the last decision, whose load has changed since.
    last: Option<MachineId>,
}

impl Mipsm {
    fn sort_machines(&mut self, view: &View<'_>) {
        let tracked = QUEUES.map(|resource| Internals::of(view).tracked().contains(&resource));
        let queues = (0..if tracked[IO] || tracked[MEMORY] { QUEUES.len() } else { 1 }).map(|at| {
            let resource = tracked[at].then_some(at);
            MachineQueue {
                resource,
                ranking: Ranking::new(view, true, |machine| key(resource, loads(machine, view))),
                served: Vec::new(),
            }
        });
        (self.machines, self.served) = (queues.collect(), vec![0; view.machines().len()]);
    }

    fn refresh(&mut self, machine: MachineId, view: &View<'_>) {
        let loads = loads(machine, view);
        for (at, queue) in self.machines.iter_mut().enumerate() {
            let back = if self.served[machine.index()] >> at & 1 == 1 { SERVED } else { 0 };
            queue.ranking.set(machine, key(queue.resource, loads) | back, view);
        }
    }

    fn end_batch(&mut self, at: usize, view: &View<'_>) {
        while let Some(machine) = self.machines[at].served.pop() {
            self.served[machine.index()] &= !(1 << at);
            self.refresh(machine, view);
        }
    }

    fn fill_queues(&mut self, view: &View<'_>) {
        let machines = view.machines().len();
        self.is_last = self.ready.len() <= machines;
        self.batch = if self.is_last { machines } else { (machines / QUEUES.len()).max(1) };
        self.ready.sort_by_key(|&task| sortable(-view.task(task).priority()));
        for task in self.ready.drain(..) {
            self.tasks[self.classifier.queue_of(task, view)].push_back(task);
        }
    }

    /// The task queue whose turn it is, among those whose next task has the highest priority.
    fn next_queue(&mut self, view: &View<'_>) -> Option<usize> {
        let in_turn = (0..QUEUES.len()).map(|nth| (self.turn + nth) % QUEUES.len());
        let heads = in_turn.filter_map(|at| Some((at, sortable(-view.task(*self.tasks[at].front()?).priority()))));
        let (at, _) = heads.min_by_key(|&(_, priority)| priority)?;
        self.turn = at + 1;
        Some(at)
    }

    fn walk(&mut self, queue: usize, demand: &Demand, view: &View<'_>) -> Option<MachineId> {
        let at = queue % self.machines.len();
        let machine = self.machines[at].ranking.least(view, demand)?;
        self.last = Some(machine);
        if self.tasks.iter().all(VecDeque::is_empty) {
            (0..self.machines.len()).for_each(|at| self.end_batch(at, view));
        } else if self.machines[at].served.len() + 1 >= self.batch {
            self.end_batch(at, view);
            let left: usize = self.tasks.iter().map(VecDeque::len).sum();
            if !self.is_last && left < self.served.len() {
                (self.batch, self.is_last) = (left.div_ceil(QUEUES.len()).min(self.batch), true);
            }
        } else {
            self.machines[at].served.push(machine);
            self.served[machine.index()] |= 1 << at;
        }
        Some(machine)
    }
}

impl Policy for Mipsm {
    fn observe(&mut self, event: Event, view: &View<'_>) {
        if self.machines.is_empty() {
            self.sort_machines(view);
        }
        match event {
            Event::Ready(task) => self.ready.push(task),
            Event::Started(task)
                if self.last.is_some() && view.task(task).placement().is_some_and(|own| own.single() == self.last) => {}
            _ => affected_machines(event, view, |machine| self.refresh(machine, view)),
        }
    }

    fn decide(&mut self, view: &View<'_>) -> Option<Decision> {
        if let Some(machine) = self.last.take() {
            self.refresh(machine, view);
        }
        if !self.ready.is_empty() {
            self.fill_queues(view);
        }
        let queue = self.next_queue(view)?;
        let task = self.tasks[queue].pop_front()?;
        Some(match self.walk(queue, Internals::of(view).demand(task), view) {
            Some(machine) => Decision::Enqueue(task, machine),
            None => Decision::Reject(task, no_machine()),
        })
    }

    fn findings(&self) -> Findings {
        let Classifier { counts: [cpu, io, memory], derived, .. } = self.classifier;
        let numbers = [
            ("cpu_intensive_tasks", cpu),
            ("io_intensive_tasks", io),
            ("memory_intensive_tasks", memory),
            ("derived_io_tasks", derived),
        ];
        Findings {
            numbers: numbers.into_iter().map(|(name, count)| (name.to_owned(), count as f64)).collect(),
            ..Findings::default()
        }
    }
}
