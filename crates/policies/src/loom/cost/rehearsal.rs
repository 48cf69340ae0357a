//! Plays a plan in the simulator, on a cluster of just its leases, where transfers share the links as they will.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::sync::Arc;

use loadloom_core::{
    Amounts, ClusterBuilder, Decision, Event, MachineId, MachineSpec, NodeAttributes, Origin, Policy, Rental, Shape,
    Sharing, Sites, Span, TaskId, TaskRow, View,
};
use loadloom_sim::{Autoscaler, ForkBuilder, Options};

use super::timetable::{SENT_AHEAD, Timetable};
use crate::leasing::follow::{Follower, Script, Source};
use crate::leasing::situation::Situation;

/// Follows a script, with which nothing goes wrong.
struct Rehearsed {
    script: Script,
    follower: Option<Follower>,
}

impl Policy for Rehearsed {
    fn observe(&mut self, event: Event, view: &View<'_>) {
        self.follower.iter_mut().for_each(|follower| _ = follower.observe(event, view));
    }

    fn decide(&mut self, view: &View<'_>) -> Option<Decision> {
        self.follower
            .get_or_insert_with(|| Follower::new(std::mem::take(&mut self.script), SENT_AHEAD, None, view))
            .decide(view)
    }
}

/// Tasks and the lines of a script, on a clock that begins now.
struct Stage {
    fork: ForkBuilder,
    lines: Vec<Vec<TaskId>>,
}

impl Stage {
    /// Adds a task that takes so many seconds on its line.
    fn add(&mut self, line: usize, seconds: f64, request: Amounts, row: TaskRow<'_>) -> Option<TaskId> {
        let row = TaskRow { work: seconds.max(0.0), shape: Shape { request, span: Span::One }, ..row };
        let task = self.fork.add(row, None::<fn(MachineId) -> f64>).ok()?;
        self.lines[line].push(task);
        Some(task)
    }
}

/// Gives the timetable the times of a run. Every machine has the speed 1, and each task its time there as its work. A parent
/// that has a place is a task of what is left of it; if its machine has gone, on one of its own.
pub(super) fn rehearse(table: &mut Timetable, situation: &Situation<'_>) -> Option<()> {
    let (cluster, now) = (situation.cluster, situation.now);
    let all_data = || situation.nodes.iter().flat_map(|node| &node.data);
    let gone = all_data().filter(|data| data.holder.is_none());
    let mut gone =
        Vec::from_iter(gone.filter_map(|data| if let Origin::Machine(id) = data.origin { Some(id) } else { None }));
    gone.sort_unstable();
    gone.dedup();
    let of_line = table.lines.iter().enumerate().map(|(at, line)| {
        let kind = &situation.kinds[line.kind];
        let (boot, from) =
            situation.present.get(at).map_or((kind.boot, line.from.unwrap_or(now)), |own| (own.ready - now, now));
        (kind.sample, kind.capacity, boot, from - now)
    });
    let machines = Vec::from_iter(of_line.chain(gone.iter().map(|&id| (id, cluster.spec(id).capacity, 0.0, 0.0))));
    let mut builder = ClusterBuilder::default();
    for (at, &(like, capacity, boot, _)) in machines.iter().enumerate() {
        let own = cluster.spec(like);
        let mut spec = MachineSpec {
            capacity,
            bandwidth: own.bandwidth,
            latency: own.latency,
            sharing: Sharing::Space,
            ..MachineSpec::with_cores(1.0)
        };
        spec.capacity.1 = Default::default();
        // A price of its own makes each machine a type.
        (spec.rental, spec.power.boot_time, spec.power.price_per_hour) =
            (Some(Rental::default()), Some(boot), Some(at as f64));
        builder
            .add_with(
                &at.to_string(),
                1,
                spec,
                NodeAttributes { site: cluster.attributes(like).site.clone(), ..NodeAttributes::default() },
            )
            .ok()?;
    }
    let small = Arc::new(builder.build().ok()?.with_sites(Sites::clone(cluster.sites())));
    let mut stage = Stage { fork: ForkBuilder::new(small), lines: vec![Vec::new(); machines.len()] };
    let (mut placed, speck) = (BTreeMap::new(), Amounts::new([1, 0, 0, 0]));
    for data in all_data().filter(|data| data.holder.is_none() || data.ready.time <= now) {
        let (Some(parent), Origin::Machine(id)) = (data.parent, data.origin) else { continue };
        let line = data.holder.or_else(|| Some(table.lines.len() + gone.binary_search(&id).ok()?))?;
        if let Entry::Vacant(entry) = placed.entry(parent) {
            entry.insert(stage.add(line, data.ready.time - now, speck, TaskRow::default())?);
        }
    }
    for (line, own) in situation.present.iter().enumerate() {
        for &(task, end, held) in &own.running {
            let copy = stage.add(line, end.time - now, Amounts::new(held.0), TaskRow::default())?;
            placed.entry(task).or_insert(copy);
        }
    }
    let mut copies = vec![TaskId::from_index(0); situation.nodes.len()];
    for &(task, line) in &table.draft.steps {
        let node = &situation.nodes[task];
        // What has been on its way for long enough is there.
        let left = |data: &crate::leasing::situation::Data| {
            let since = node.sent.filter(|&(to, _)| to == line).map_or(now, |(_, since)| since.max(data.ready.time));
            let parts = node.data.iter().filter(|other| other.holder != Some(line)).count().max(1) as f64;
            let rate = cluster.way(data.origin, machines[line].0).link.bandwidth / parts;
            if since < now { (data.size - rate * (now - since)).max(0.0) } else { data.size }
        };
        let input = node.data.iter().find(|data| data.parent.is_none());
        let site = input.and_then(|data| if let Origin::Site(site) = data.origin { site } else { None });
        let row = TaskRow {
            input_size: input.map(left),
            input_site: site.map_or("", |at| &cluster.sites().list()[at].name),
            ..TaskRow::default()
        };
        copies[task] = stage.add(line, node.seconds[table.lines[line].kind].0, Amounts::new(node.want.0), row)?;
        let earlier = node.data.iter().filter_map(|data| Some((*placed.get(&data.parent?)?, left(data))));
        for (parent, size) in earlier.chain(node.parents.iter().map(|&(parent, size)| (copies[parent], size))) {
            stage.fork.link(copies[task], parent, size).ok()?;
        }
    }
    let lines = stage.lines.into_iter().enumerate().filter(|(_, tasks)| !tasks.is_empty());
    let script = lines.map(|(at, tasks)| (Source::New(at, machines[at].3), tasks)).collect();
    let options = Options { autoscaler: Autoscaler::None, ..Options::default() };
    let outcome =
        stage.fork.build().ok()?.renting().run_with(&mut Rehearsed { script, follower: None }, &options).ok()?;
    let times = copies.iter().map(|&copy| outcome.last_segment(copy).map(|last| (now + last.start, now + last.finish)));
    table.correct(times.collect::<Option<Vec<_>>>()?.into_iter(), situation);
    Some(())
}
