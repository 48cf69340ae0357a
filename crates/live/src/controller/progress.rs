//! What the user is shown of a run.

use loadloom_core::Resource;

use super::Controller;

/// Whatever shows a run.
pub trait Watcher {
    /// Whether it wants [`Self::show`] to be called now.
    fn is_due(&self) -> bool;
    /// The state of the run.
    fn show(&mut self, progress: Progress<'_>);
    /// Something worth knowing.
    fn note(&mut self, text: String);
    /// Something that went wrong.
    fn warn(&mut self, text: String);
}

/// A machine at one moment.
#[derive(Clone, Debug)]
pub struct MachineState<'a> {
    /// Its name.
    pub name: &'a str,
    /// Whether it takes tasks.
    pub open: bool,
    /// How many tasks are on it.
    pub tasks: usize,
    /// Its cores.
    pub cores: f64,
    /// Those that its tasks hold.
    pub held_cores: f64,
    /// Those that are allocated to others.
    pub taken_cores: f64,
    /// The demand for them, where that is measured.
    pub load_cores: Option<f64>,
}

/// A run at one moment.
#[derive(Clone, Debug)]
pub struct Progress<'a> {
    /// How many tasks there are.
    pub total: usize,
    /// How many have finished, before a resume too.
    pub finished: usize,
    /// How many have failed or were rejected.
    pub unfinished: usize,
    /// How many have been started and are not over.
    pub running: usize,
    /// A guess, once there is something to go by.
    pub seconds_left: Option<f64>,
    /// The machines.
    pub machines: Vec<MachineState<'a>>,
}

impl Controller<'_> {
    pub(super) fn show(&mut self) {
        let (view, cluster) = (self.ledger.view(), self.cluster);
        let mut held = vec![0.0; cluster.count()];
        for (machine, share) in self.running.values().flat_map(|&task| self.shares(task)) {
            held[machine.index()] += share.get(Resource::Cores);
        }
        let machines = cluster.ids().zip(&self.outside).zip(held).map(|((id, outside), held_cores)| {
            let machine = view.machine(id);
            let (name, tasks, cores) = (cluster.name(id), machine.running(), machine.capacity(Resource::Cores));
            let load_cores = outside.load.map(|_| machine.load(Resource::Cores) * cores);
            let taken_cores = outside.taken.get(Resource::Cores);
            MachineState { name, open: !outside.closed, tasks, cores, held_cores, taken_cores, load_cores }
        });
        let (total, over) = (self.journal.plan.tasks.len(), self.workload.count() - self.ledger.open());
        let progress = Progress {
            total,
            finished: total - self.workload.count() + self.finished.0,
            unfinished: over - self.finished.0,
            running: self.running.len(),
            seconds_left: self.seconds_left(),
            machines: machines.collect(),
        };
        self.watcher.show(progress);
    }

    /// The longer of the longest chain that is left, and of all that is left spread over all cores.
    fn seconds_left(&self) -> Option<f64> {
        let (view, workload, cluster) = (self.ledger.view(), self.workload, self.cluster);
        let (count, work) = self.finished;
        let typical = (count > 0).then(|| work / count as f64);
        let cores = cluster.total(Resource::Cores);
        let speed =
            cluster.ids().map(|id| cluster.spec(id)).map(|spec| spec.speed * spec.capacity.get(Resource::Cores));
        let speed = speed.sum::<f64>() / cores;
        let (mut ends, mut core_seconds) = (vec![0.0; workload.count()], 0.0);
        for id in workload.topological().filter(|&id| view.task(id).state().is_none()) {
            let age = view.task(id).start().map_or(0.0, |start| view.now() - start);
            let left = (workload.estimate(id).or(typical)? / speed - age).max(0.0);
            let arrival = (self.timeline.submit(workload.submit(id)) - view.now()).max(0.0);
            ends[id.index()] =
                workload.parents(id).iter().map(|edge| ends[edge.task.index()]).fold(arrival, f64::max) + left;
            core_seconds += left * self.ledger.request(id).get(Resource::Cores);
        }
        let taken: f64 = self.outside.iter().map(|outside| outside.taken.get(Resource::Cores)).sum();
        Some(ends.into_iter().fold(core_seconds / (cores - taken).max(cores.min(1.0)), f64::max))
    }
}
