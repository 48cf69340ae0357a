//! Dynamic consolidation of VMs (Beloglazov and Buyya, 2012), as CloudSim 4.0 has it.
//!
//! A [`round`] has three parts: a [detector](detect), a [selector](select) and a [placer](place). [`rounds`] and
//! [`board`] serve any rule for migrations, `loom`'s too.
//!
//! Where we depart from CloudSim:
//! - The power that a placement adds is the true one, so waking a host costs its idle watts.
//! - A VM that a round moves twice migrates once after the other, and not twice at once.
//! - `lrr` has the paper's weights, which CloudSim never applies.
//! - The first placement is by first fit under every policy.

pub(crate) mod board;
mod detect;
mod load;
mod place;
mod round;
pub(crate) mod rounds;
mod select;

use std::collections::VecDeque;
use std::str::FromStr;

use loadloom_core::{Decision, Event, Policy, Stream, TaskId, View, Workload, seeded};

use self::detect::Detector;
pub use self::load::{HostLoad, VmLoad};
use self::place::Placer;
use self::round::Benchmark;
use self::rounds::Rounds;
use self::select::Selector;
use crate::parts::queue::Greedy;
use crate::{Entry, Kind, Param, PolicySpec, SpecError};

const DETECT: Param = Param {
    name: "detect",
    kind: Kind::Choice(&["thr", "iqr", "mad", "lr", "lrr", "none"]),
    default: "lr",
    help: "How a host is found overloaded: by a threshold, by the spread of its history, or by a forecast; none migrates no VM",
};
const SELECT: Param = Param {
    name: "select",
    kind: Kind::Choice(&["mmt", "mu", "rs", "mc"]),
    default: "mmt",
    help: "Which VM leaves it: that with the least memory, the lowest use, a random one, or the most correlated",
};
const SAFETY: Param = Param {
    name: "safety",
    kind: Kind::Number { least: 0.01, most: 100.0 },
    default: "auto",
    help: "The detector's parameter; auto is 0.8 for thr, 1.5 for iqr, 2.5 for mad, and 1.2 for lr and lrr",
};
const WAKING: Param = Param {
    name: "waking",
    kind: Kind::Choice(&["paid", "free"]),
    default: "paid",
    help: "Whether the placer counts the idle watts of a host that it wakes; CloudSim does not",
};
const PERIOD: Param =
    Param { name: "period", kind: Kind::Duration, default: "5min", help: "The time between rounds; at least 1 s" };

pub(crate) const ENTRY: Entry = Entry {
    params: &[DETECT, SELECT, SAFETY, WAKING, PERIOD],
    relevant: Workload::is_all_resident,
    needs_hosts: true,
    ..Entry::new(
        "consolidate",
        "Migrates VMs off hosts that are overloaded or little used, and turns empty hosts off",
        |spec, seed| Box::new(Consolidate::of(spec, seed)),
    )
};

/// The policy `consolidate`, in which any of the three parts can be replaced by a function.
///
/// ```text
/// let policy: Consolidate = "consolidate:select=mu".parse()?;
/// simulation.run_policy(&mut policy.detect(|host| host.utilisation() > 0.9))?;
/// ```
pub struct Consolidate<'a> {
    name: String,
    rounds: Rounds<Benchmark<'a>>,
    /// Tasks go to the machine that they name, and otherwise to the fastest with room.
    ready: VecDeque<TaskId>,
    unpinned: Greedy,
}

impl<'a> Consolidate<'a> {
    #[doc(hidden)]
    pub fn of(spec: &PolicySpec, seed: u64) -> Self {
        let detector =
            Detector::named(spec.word(&DETECT), Some(spec.number(&SAFETY)).filter(|safety| !safety.is_nan()));
        let selector = match spec.word(&SELECT) {
            "mu" => Selector::LowestUse,
            "rs" => Selector::Random(Box::new(seeded(seed, Stream::Policy))),
            "mc" => Selector::MostCorrelated,
            _ => Selector::LeastMemory,
        };
        let placer = if spec.word(&WAKING) == "free" { Placer::FreeWaking } else { Placer::LeastPower };
        let rounds = Rounds::new(Benchmark::new(detector, selector, placer), spec.number(&PERIOD).max(1.0));
        Self { name: spec.to_string(), rounds, ready: VecDeque::new(), unpinned: Greedy::plain() }
    }

    /// Sets the name that results carry.
    #[must_use]
    pub fn named(self, name: &str) -> Self {
        Self { name: name.to_owned(), ..self }
    }

    /// Replaces the detector. It says whether a host is overloaded, and is also asked about hosts with a VM added.
    #[must_use]
    pub fn detect(mut self, is_overloaded: impl FnMut(&HostLoad<'_>) -> bool + 'a) -> Self {
        self.rounds.rule.detector = Detector::Own(Box::new(is_overloaded));
        self
    }

    /// Replaces the selector. It gets the VMs that can leave an overloaded host, and gives the position of one.
    #[must_use]
    pub fn select(mut self, select: impl FnMut(&[VmLoad<'_>]) -> usize + 'a) -> Self {
        self.rounds.rule.selector = Selector::Own(Box::new(select));
        self
    }

    /// Replaces the placer. It gets a VM and the hosts that could take it without being overloaded, and gives the
    /// position of one, or `None` to leave the VM where it is. Of empty hosts that are alike, it gets one.
    #[must_use]
    pub fn place(mut self, place: impl FnMut(&VmLoad<'_>, &[HostLoad<'_>]) -> Option<usize> + 'a) -> Self {
        self.rounds.rule.placer = Placer::Own(Box::new(place));
        self
    }
}

impl Default for Consolidate<'_> {
    fn default() -> Self {
        Self::of(&PolicySpec::of(&ENTRY), 1)
    }
}

impl FromStr for Consolidate<'_> {
    type Err = SpecError;

    /// Reads a spec such as `consolidate:detect=mad`. The selector `rs` gets the seed 1.
    fn from_str(text: &str) -> Result<Self, SpecError> {
        let spec: PolicySpec = text.parse()?;
        let other =
            || SpecError { cause: format!("`{text}` is another policy"), cure: "begin with `consolidate`".to_owned() };
        (spec.entry().name == ENTRY.name).then(|| Self::of(&spec, 1)).ok_or_else(other)
    }
}

impl Policy for Consolidate<'_> {
    fn observe(&mut self, event: Event, _: &View<'_>) {
        if let Event::Ready(task) = event {
            self.ready.push_back(task);
        }
        self.rounds.observe(event);
    }

    fn decide(&mut self, view: &View<'_>) -> Option<Decision> {
        while let Some(task) = self.ready.pop_front() {
            match view.task(task).pinned().filter(|&machine| view.machine(machine).can_hold(task)) {
                Some(machine) if view.task(task).state().is_none() => return Some(Decision::Enqueue(task, machine)),
                _ => self.unpinned.observe(Event::Ready(task), view),
            }
        }
        self.unpinned.decide(view).or_else(|| self.rounds.decide(view))
    }

    fn name(&self) -> String {
        self.name.clone()
    }
}
