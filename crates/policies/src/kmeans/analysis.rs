//! The paper's task analysis, monitor and analyzer: classes of tasks, retrained on what finished tasks measured.
//!
//! Everything here is held in windows of a fixed size, so memory stays bounded however long it runs.

use std::collections::{BTreeMap, VecDeque};
use std::rc::Rc;

use loadloom_core::{Amounts, Findings, FindingsTable, PastTask, Resource, State, TaskId, View, did_you_mean};

use super::fleet::Fleet;
use super::{FEATURES, K, LEARN, MONITOR, RETRAIN, WINDOW, next_tick};
use crate::parts::classes::{Classes, Point};
use crate::{PolicySpec, Unsuited};

const NAMES: [&str; 7] = ["cores", "memory", "io", "priority", "time", "delay", "energy"];
const PRIORITY: usize = 3;

/// How many machine types the findings have a column for.
const TYPES_SHOWN: usize = 12;

type Features = Point<{ NAMES.len() }>;

/// Which features are wanted.
pub(super) fn features(text: &str) -> Result<[bool; NAMES.len()], Unsuited> {
    match text.split('+').find(|name| !NAMES.contains(name)) {
        Some(name) => Err(Unsuited {
            task: None,
            cause: format!("policy `kmeans` has no feature `{name}`"),
            cure: did_you_mean(name, NAMES),
        }),
        None => Ok(NAMES.map(|name| text.split('+').any(|own| own == name))),
    }
}

/// A task as it is expected to be, or as it was measured.
#[derive(Clone, Debug)]
pub(super) struct Sample {
    features: Features,
    /// Its cores and memory.
    pub(super) amounts: Amounts,
    kind: Option<String>,
}

impl Sample {
    fn new(features: Features, kind: Option<&str>) -> Self {
        let amounts = Amounts::new([
            Amounts::ticks(Resource::Cores, features[0]),
            Amounts::ticks(Resource::Memory, features[1]),
            0,
            0,
        ]);
        Self { features, amounts, kind: kind.map(str::to_owned) }
    }
}

fn push_bounded<T>(window: &mut VecDeque<T>, size: usize, item: T) {
    if window.len() == size {
        window.pop_front();
    }
    window.push_back(item);
}

pub(super) struct Analysis {
    wanted: [bool; NAMES.len()],
    learn: bool,
    window: usize,
    monitor: f64,
    retrain: f64,
    classes: Classes<{ NAMES.len() }>,
    /// What the classes are trained on: requests, until there are measurements.
    training: VecDeque<Sample>,
    measured: usize,
    /// Measurements, each with the time at which the monitor collects it.
    collected: VecDeque<(f64, Sample)>,
    next_training: f64,
    trainings: usize,
    /// By kind: the largest cores, memory and I/O among the training samples, and the means of the rest.
    kinds: BTreeMap<String, Features>,
    routes: Vec<Rc<[usize]>>,
    /// The last tasks placed, with their machine types.
    placed: VecDeque<(Sample, usize)>,
}

impl Analysis {
    pub(super) fn new(spec: &PolicySpec, seed: u64) -> Self {
        let (k, window) = (Some(spec.number(&K)).filter(|k| !k.is_nan()), spec.number(&WINDOW) as usize);
        Self {
            wanted: features(spec.word(&FEATURES)).unwrap_or_default(),
            learn: spec.switch(&LEARN),
            window,
            monitor: spec.number(&MONITOR),
            retrain: spec.number(&RETRAIN),
            classes: Classes::new(k.map(|k| k as usize), window, seed),
            training: VecDeque::new(),
            measured: 0,
            collected: VecDeque::new(),
            next_training: 0.0,
            trainings: 0,
            kinds: BTreeMap::new(),
            routes: Vec::new(),
            placed: VecDeque::new(),
        }
    }

    fn point(&self, sample: &Sample) -> Features {
        std::array::from_fn(|i| if self.wanted[i] { sample.features[i] } else { f64::NAN })
    }

    /// A ready task: like the finished ones of its kind, or else as it describes itself.
    pub(super) fn expect(&self, task: TaskId, view: &View<'_>) -> Sample {
        let known = view.task(task);
        let [cores, memory, io] =
            [Resource::Cores, Resource::Memory, Resource::Io].map(|resource| known.request(resource));
        let stated = [cores, memory, io, known.priority(), known.estimate(), f64::NAN, f64::NAN];
        let mut features = known.kind().and_then(|kind| self.kinds.get(kind)).copied().unwrap_or(stated);
        features[PRIORITY] = known.priority();
        Sample::new(features, known.kind())
    }

    /// Takes the measurements of a task that has ended.
    pub(super) fn measure(&mut self, task: TaskId, view: &View<'_>) {
        let known = view.task(task);
        let (true, Some(State::Finished), Some(start), Some(placement)) =
            (self.learn, known.state(), known.start(), known.placement())
        else {
            return;
        };
        let [cores, memory, io] =
            [Resource::Cores, Resource::Memory, Resource::Io].map(|resource| known.used(resource).unwrap_or(0.0));
        let machine = view.machine(placement.first());
        let watts = machine.watts(1.0).zip(machine.watts(0.0)).map_or(f64::NAN, |(peak, idle)| peak - idle);
        let energy = watts * cores / machine.capacity(Resource::Cores) * (view.now() - start);
        let features = [
            cores,
            memory,
            io,
            known.priority(),
            known.work().unwrap_or(0.0),
            start - known.ready().unwrap_or(start),
            energy,
        ];
        push_bounded(
            &mut self.collected,
            self.window,
            (next_tick(view.now(), self.monitor), Sample::new(features, known.kind())),
        );
    }

    /// Takes the measurements of earlier runs, for the first training.
    pub(super) fn recall(&mut self, past_tasks: &[PastTask]) {
        for past in past_tasks[past_tasks.len().saturating_sub(self.window)..].iter().filter(|_| self.learn) {
            let [cores, memory, io] = [Resource::Cores, Resource::Memory, Resource::Io].map(|r| past.used.get(r));
            let kind = Some(past.kind.as_str()).filter(|kind| !kind.is_empty());
            let features = [cores, memory, io, 0.0, past.work, f64::NAN, f64::NAN];
            self.collected.push_back((f64::NEG_INFINITY, Sample::new(features, kind)));
        }
    }

    fn add(&mut self, sample: Sample) {
        self.classes.add(self.point(&sample));
        push_bounded(&mut self.training, self.window, sample);
    }

    /// Until there are measurements, the classes are those of the requests.
    pub(super) fn note_arrivals<'a>(&mut self, arrivals: impl Iterator<Item = &'a Sample>, fleet: &Fleet) {
        if self.measured == 0 {
            arrivals.for_each(|sample| self.add(sample.clone()));
        }
        if self.classes.is_outdated() {
            self.train(fleet);
        }
    }

    /// Trains on the measurements that have been collected, if a period has passed.
    pub(super) fn retrain(&mut self, fleet: &Fleet, now: f64) {
        let due = self.collected.partition_point(|(time, _)| *time <= now);
        if now < self.next_training || due == 0 {
            return;
        }
        self.next_training = next_tick(now, self.retrain);
        if self.measured == 0 {
            self.training.clear();
            self.classes.forget();
        }
        self.measured += due;
        self.collected.drain(..due).collect::<Vec<_>>().into_iter().for_each(|(_, sample)| self.add(sample));
        self.summarise_kinds();
        self.train(fleet);
    }

    fn train(&mut self, fleet: &Fleet) {
        self.classes.train();
        self.trainings += 1;
        let mut largest = vec![Amounts::ZERO; self.classes.centroids().len().max(1)];
        for sample in &self.training {
            let most = &mut largest[self.classes.of(&self.point(sample))];
            *most = most.most(&sample.amounts);
        }
        self.routes = largest.iter().map(|largest| fleet.route(largest)).collect();
    }

    fn summarise_kinds(&mut self) {
        let mut kinds = BTreeMap::<&str, (Features, f64)>::new();
        for (kind, features) in
            self.training.iter().filter_map(|sample| Some((sample.kind.as_deref()?, sample.features)))
        {
            let (summary, count) = kinds.entry(kind).or_insert((features, 0.0));
            *count += 1.0;
            *summary = std::array::from_fn(|i| {
                if i < PRIORITY {
                    summary[i].max(features[i])
                } else {
                    summary[i] + (features[i] - summary[i]) / *count
                }
            });
        }
        self.kinds = kinds.into_iter().map(|(kind, (summary, _))| (kind.to_owned(), summary)).collect();
    }

    /// The groups of machines in the order in which the task's class tries them.
    pub(super) fn route(&self, sample: &Sample) -> Rc<[usize]> {
        self.routes.get(self.classes.of(&self.point(sample))).cloned().unwrap_or_default()
    }

    pub(super) fn placed(&mut self, sample: Sample, machine_type: usize) {
        push_bounded(&mut self.placed, self.window, (sample, machine_type));
    }

    /// The last classes, and where the last tasks of each went.
    pub(super) fn findings(&self, fleet: &Fleet) -> Findings {
        let types: Vec<&str> = fleet.type_names().take(TYPES_SHOWN).collect();
        let known = |&i: &usize| self.classes.centroids().all(|centroid| !centroid[i].is_nan());
        let shown: Vec<usize> = (0..NAMES.len()).filter(known).collect();
        let rows = self.classes.centroids().enumerate().map(|(class, centroid)| {
            let went = |kind| {
                self.placed
                    .iter()
                    .filter(|(sample, own)| *own == kind && self.classes.of(&self.point(sample)) == class)
                    .count() as f64
            };
            (
                format!("class {}", class + 1),
                shown.iter().map(|&i| centroid[i]).chain((0..types.len()).map(went)).collect(),
            )
        });
        let columns = ["class"].into_iter().chain(shown.iter().map(|&i| NAMES[i])).map(str::to_owned);
        let table = FindingsTable {
            columns: columns.chain(types.iter().map(|name| format!("tasks on {name}"))).collect(),
            rows: rows.collect(),
        };
        let numbers =
            [("class_count", table.rows.len()), ("trainings", self.trainings), ("measured_tasks", self.measured)];
        Findings {
            numbers: numbers.into_iter().map(|(name, count)| (name.to_owned(), count as f64)).collect(),
            tables: [("classes".to_owned(), table)].into(),
        }
    }
}
