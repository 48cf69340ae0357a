//! Which types of machine to rent for the tasks that have found no room.

use loadloom_core::{Amounts, Decision, Internals, MachineId, MachineSpec};

use super::Scan;
use super::layout::takes;
use super::pending::Wanted;

/// One new machine, filled with pending slices.
pub(super) struct Filling<'a> {
    pub(super) kind: usize,
    /// A machine of that type.
    pub(super) machine: MachineId,
    pub(super) spec: &'a MachineSpec,
    pub(super) taken: Amounts,
    /// The position of each class among those that are left, with its slices here.
    pub(super) slices: Vec<(usize, u64)>,
}

impl Filling<'_> {
    pub(super) fn price(&self) -> f64 {
        self.spec.power.price_per_hour.unwrap_or(0.0)
    }
}

/// The machines that one scan picks, and the slices that are still without room.
#[derive(Clone)]
pub(super) struct Order<'a> {
    internals: Internals<'a>,
    pub(super) left: Vec<Wanted>,
    /// By type: how many have been picked.
    counts: Vec<usize>,
    /// Each with its type, and what it is to hold.
    pub(super) picked: Vec<(usize, Amounts)>,
}

impl<'a> Order<'a> {
    pub(super) fn new(left: Vec<Wanted>, scan: &Scan<'a>) -> Self {
        let internals = Internals::of(&scan.view);
        let mut counts = vec![0; internals.rented_types().len()];
        scan.layout
            .added
            .iter()
            .filter_map(|&machine| internals.rented_type(machine))
            .for_each(|kind| counts[kind] += 1);
        Self { internals, left, counts, picked: Vec::new() }
    }

    /// Fills a machine of this type, if there is one left and it takes anything.
    pub(super) fn fill(&self, kind: usize) -> Option<Filling<'a>> {
        let free = &self.internals.rented_types()[kind].free;
        let &machine = free.first().filter(|_| free.len() > self.counts[kind])?;
        let spec = self.internals.cluster().spec(machine);
        let (capacity, mut taken, mut slices) = (spec.bookable(spec.sharing), Amounts::ZERO, Vec::new());
        for (at, wanted) in self.left.iter().enumerate() {
            let count = takes(wanted, &capacity, &taken);
            if count > 0 && self.internals.allows(wanted.demand.scope, machine) {
                taken += wanted.demand.slice.times(count as u32);
                slices.push((at, count));
            }
        }
        (!slices.is_empty()).then_some(Filling { kind, machine, spec, taken, slices })
    }

    /// A filling of each type.
    pub(super) fn fillings(&self) -> Vec<Filling<'a>> {
        (0..self.counts.len()).filter_map(|kind| self.fill(kind)).collect()
    }

    /// Picks as many machines that are filled so as there are slices for, up to `most` in all.
    pub(super) fn pick(&mut self, filling: &Filling<'_>, most: usize) {
        let free = self.internals.rented_types()[filling.kind].free.len() - self.counts[filling.kind];
        let repeats = filling.slices.iter().map(|&(at, count)| (self.left[at].slices / count) as usize);
        let repeats = repeats.fold(free.min(most - self.picked.len()), usize::min);
        filling.slices.iter().for_each(|&(at, count)| self.left[at].slices -= count * repeats as u64);
        self.left.retain(|wanted| wanted.slices > 0);
        self.counts[filling.kind] += repeats;
        self.picked.extend(std::iter::repeat_n((filling.kind, filling.taken), repeats));
    }

    /// Picks up to `most` machines, each as `choose` says, unless the policy wishes for a type.
    pub(super) fn complete(&mut self, most: usize, choose: impl Fn(&Self) -> Option<Filling<'a>>) {
        while !self.left.is_empty() && self.picked.len() < most {
            let wished = self.left[0].types.iter().filter_map(|&kind| self.fill(kind)).find(|it| it.slices[0].0 == 0);
            let Some(filling) = wished.or_else(|| choose(self)) else { return };
            self.pick(&filling, most);
        }
    }

    /// Rents what has been picked.
    pub(super) fn rent(self, scan: &mut Scan<'_>) {
        let mut free = Vec::from_iter(self.internals.rented_types().iter().map(|kind| kind.free.iter()));
        for (kind, taken) in self.picked {
            let Some(&machine) = free[kind].find(|&&machine| !scan.layout.uses(machine)) else { continue };
            scan.layout.add(machine, taken);
            scan.decisions.push(Decision::Rent(machine));
        }
    }
}
