//! What others have of each node, as of the last survey.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use loadloom_core::{Amounts, Cluster, MachineId, Resource};

use super::answers::Node;
use super::job::Job;
use crate::Update;

/// How long a survey is gone by.
const FRESH: Duration = Duration::from_secs(10);

pub(super) struct Rooms {
    /// By machine: whether it is open, and what others have of it.
    nodes: Vec<(bool, Amounts)>,
    pub(super) surveyed: Instant,
}

/// By machine: what these jobs hold, or are about to.
fn held<'a>(jobs: impl Iterator<Item = &'a Job>, cluster: &Cluster) -> Vec<Amounts> {
    let mut held = vec![Amounts::ZERO; cluster.count()];
    jobs.flat_map(|job| &job.shares).for_each(|&(machine, share)| held[machine.index()] += share);
    held
}

impl Rooms {
    pub(super) fn new(cluster: &Cluster) -> Self {
        Self { nodes: vec![(true, Amounts::ZERO); cluster.count()], surveyed: Instant::now() }
    }

    pub(super) fn is_stale(&self) -> bool {
        self.surveyed.elapsed() > FRESH
    }

    pub(super) fn all_are_open(&self) -> bool {
        self.nodes.iter().all(|&(open, _)| open)
    }

    /// Takes in a survey, and tells of the nodes whose state, or whose allocation to others, has changed.
    pub(super) fn survey<'a>(
        &mut self,
        nodes: &[Node],
        jobs: impl Iterator<Item = &'a Job>,
        cluster: &Cluster,
        updates: &mut Vec<Update>,
    ) {
        let ours = held(jobs.filter(|job| !job.is_over()), cluster);
        let nodes: HashMap<_, _> = nodes.iter().map(|node| (node.name.as_str(), node)).collect();
        for machine in cluster.ids() {
            let (node, capacity) = (nodes.get(cluster.name(machine)), cluster.spec(machine).capacity);
            // Others fill the part of the node that the cluster file leaves out before they touch ours.
            let taken = |node: &&Node| node.allocated.less(&ours[machine.index()]).less(&node.has.less(&capacity));
            let mut now = (node.is_some_and(|node| node.open), node.map_or(Amounts::ZERO, taken));
            // Memory without cores is what the site's default has given to our own jobs.
            if capacity[Resource::Memory] == Amounts::UNLIMITED || now.1[Resource::Cores] == 0 {
                now.1[Resource::Memory] = 0;
            }
            let before = std::mem::replace(&mut self.nodes[machine.index()], now);
            updates.extend((now.0 != before.0).then_some(Update::Open(machine, now.0)));
            updates.extend((now.1 != before.1).then_some(Update::Taken(machine, now.1)));
        }
        self.surveyed = Instant::now();
    }

    /// What is left beside others and those of `jobs` that have an attempt. The rest make way.
    pub(super) fn left<'a>(&self, jobs: impl Iterator<Item = &'a Job>, cluster: &Cluster) -> Left {
        let ours = held(jobs.filter(|job| job.attempt.is_some() && !job.is_over()), cluster);
        let left = |(machine, &(open, taken)): (MachineId, &(bool, Amounts))| match open {
            true => cluster.spec(machine).capacity.less(&taken).less(&ours[machine.index()]),
            false => Amounts::ZERO,
        };
        Left(cluster.ids().zip(&self.nodes).map(left).collect())
    }
}

/// The room on each machine.
pub(super) struct Left(Vec<Amounts>);

impl Left {
    /// Takes the room for these shares, if there is that much.
    pub(super) fn take(&mut self, shares: &[(MachineId, Amounts)]) -> bool {
        let known = [Resource::Cores, Resource::Memory, Resource::Gpus];
        let fits =
            shares.iter().all(|(machine, share)| known.iter().all(|&it| share[it] <= self.0[machine.index()][it]));
        if fits {
            shares.iter().for_each(|(machine, share)| self.0[machine.index()] = self.0[machine.index()].less(share));
        }
        fits
    }
}
