//! A request as the cluster sees it, and the machines that serve it.
//!
//! A task that may span machines is cut into equal slices. A placement says how many slices each machine takes.

use crate::{Amounts, MAX_COUNT, MachineId, Resource, Scope, Shape};

/// How a task may spread over machines.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Span {
    /// All of it on one machine.
    #[default]
    One,
    /// In equal parts on exactly this many machines, at least two.
    Exactly(u32),
    /// Core by core, on as many machines as it takes.
    Any,
}

/// What a task needs from the cluster.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Demand {
    /// The whole request: `slice` times `slices`.
    pub total: Amounts,
    /// The smallest part that a machine can take.
    pub slice: Amounts,
    /// How many slices there are.
    pub slices: u32,
    /// How the slices may spread.
    pub span: Span,
    /// The machines that may take them.
    pub scope: Scope,
}

impl Demand {
    /// The demand of a request, without the resources that nothing limits.
    pub fn new(shape: &Shape, limited: [bool; 4]) -> Self {
        let request =
            Amounts(std::array::from_fn(|i| if limited[i] { shape.request.0[i] } else { 0 }), shape.request.1);
        let whole = |resource| request[resource].div_ceil(Amounts::ONE) as u32;
        let mut slices = match shape.span {
            Span::One => 1,
            Span::Exactly(machines) => machines,
            // A GPU cannot be cut in two, so a GPU job goes GPU by GPU.
            Span::Any if whole(Resource::Gpus) > 0 => whole(Resource::Cores).min(whole(Resource::Gpus)),
            Span::Any => whole(Resource::Cores),
        };
        if shape.span == Span::Any && request.has_named() {
            // Nor can one of a named resource, and all slices are equal.
            let divides = |&slices: &u32| request.1.iter().all(|&count| u32::from(count) % slices == 0);
            slices = (1..=slices.min(MAX_COUNT.into())).rfind(divides).unwrap_or(1);
        }
        let counts = request.1.map(|count| u32::from(count).div_ceil(slices) as u16);
        let mut slice = Amounts(request.0.map(|ticks| ticks / u64::from(slices)), counts);
        slice[Resource::Cores] = slice[Resource::Cores].max(1);
        let span = if slices == 1 { Span::One } else { shape.span };
        Self { total: slice.times(slices), slice, slices, span, scope: Scope::ANYWHERE }
    }

    /// The demand of a task that takes `total` on one machine.
    #[inline]
    pub fn whole(total: Amounts) -> Self {
        Self { total, slice: total, slices: 1, span: Span::One, scope: Scope::ANYWHERE }
    }

    /// The same demand, on these machines only.
    #[inline]
    #[must_use]
    pub fn within(self, scope: Scope) -> Self {
        Self { scope, ..self }
    }

    /// The most slices that one machine may take.
    #[inline]
    pub fn per_machine(&self) -> u32 {
        if matches!(self.span, Span::Exactly(_)) { 1 } else { self.slices }
    }

    /// Whether one machine may take all of it.
    #[inline]
    pub fn may_be_whole(&self) -> bool {
        !matches!(self.span, Span::Exactly(_))
    }

    /// What a task on `placement` holds on `machine`; nothing if it is not there.
    #[inline]
    pub fn share_on(&self, placement: &Placement, machine: MachineId) -> Amounts {
        let (whole, parts) = placement.layout();
        match parts.binary_search_by_key(&machine, |part| part.machine) {
            Ok(at) => self.slice.times(parts[at].slices),
            Err(_) if whole == Some(machine) => self.total,
            Err(_) => Amounts::ZERO,
        }
    }

    /// Each machine of `placement` with what the task holds there.
    #[inline]
    pub fn shares<'a>(&'a self, placement: &'a Placement) -> impl Iterator<Item = (MachineId, Amounts)> + 'a {
        let (whole, parts) = placement.layout();
        let parts = parts.iter().map(|part| (part.machine, self.slice.times(part.slices)));
        whole.map(|machine| (machine, self.total)).into_iter().chain(parts)
    }
}

/// One machine's part of a spanning task.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Part {
    /// The machine.
    pub machine: MachineId,
    /// How many slices it takes.
    pub slices: u32,
}

/// Where a task runs: one machine, or several for a task that spans machines.
///
/// Convert a [`MachineId`] into one, or get one from [`View::place`](crate::View::place).
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Placement(Layout);

#[derive(Clone, Debug, PartialEq, Eq)]
enum Layout {
    Whole(MachineId),
    /// At least two parts, on distinct machines, in file order.
    Split(Box<[Part]>),
}

impl Placement {
    /// `parts` must not be empty, nor name a machine twice.
    pub(crate) fn from_parts(mut parts: Vec<Part>) -> Self {
        if let [only] = parts[..] {
            return only.machine.into();
        }
        parts.sort_unstable();
        Self(Layout::Split(parts[..].into()))
    }

    /// The one machine, or else the parts.
    #[inline]
    pub(crate) fn layout(&self) -> (Option<MachineId>, &[Part]) {
        match &self.0 {
            Layout::Whole(machine) => (Some(*machine), &[]),
            Layout::Split(parts) => (None, parts),
        }
    }

    /// The machines, in file order.
    #[inline]
    pub fn machines(&self) -> impl Iterator<Item = MachineId> + '_ {
        let (whole, parts) = self.layout();
        whole.into_iter().chain(parts.iter().map(|part| part.machine))
    }

    /// The machines, each with the fraction of the task's request that it holds.
    #[inline]
    pub fn shares(&self) -> impl Iterator<Item = (MachineId, f64)> + '_ {
        let (whole, parts) = self.layout();
        let slices: u32 = parts.iter().map(|part| part.slices).sum();
        let parts = parts.iter().map(move |part| (part.machine, f64::from(part.slices) / f64::from(slices)));
        whole.map(|machine| (machine, 1.0)).into_iter().chain(parts)
    }

    /// The first machine in file order, through which a spanning task sends and receives its data.
    #[inline]
    pub fn first(&self) -> MachineId {
        match &self.0 {
            Layout::Whole(machine) => *machine,
            Layout::Split(parts) => parts[0].machine,
        }
    }

    /// The machine, if there is just one.
    #[inline]
    pub fn single(&self) -> Option<MachineId> {
        self.layout().0
    }
}

impl From<MachineId> for Placement {
    #[inline]
    fn from(machine: MachineId) -> Self {
        Self(Layout::Whole(machine))
    }
}
