//! The placer: which host gets a VM. The paper's takes the one whose power rises least.

use loadloom_core::CURVE_POINTS;

use super::board::Board;
use super::detect::Detector;
use super::load::{HostLoad, Sampled, VmLoad};

/// Watts this close are a tie, which goes to the first host. A demand may pass a limit by this part of a capacity.
const SAME: f64 = 1e-9;
/// How many targets are ruled out at one look.
const BLOCK: usize = 16;

type Own<'a> = Box<dyn FnMut(&VmLoad<'_>, &[HostLoad<'_>]) -> Option<usize> + 'a>;

pub(super) enum Placer<'a> {
    LeastPower,
    /// As in CloudSim, the power before is that before the round, and a host that is off counts as idle.
    FreeWaking,
    Own(Own<'a>),
}

/// The hosts that may get a VM, in file order.
#[derive(Default)]
pub(super) struct Targets {
    hosts: Vec<usize>,
    /// The watts from which each one's rise is counted, and its demand now.
    before: Vec<[f64; 2]>,
    /// The best that each has to offer, and the best among each block of them.
    offers: Vec<Offer>,
    blocks: Vec<Offer>,
}

#[derive(Clone, Copy)]
struct Offer {
    /// The most demand and forecast that it may take.
    headroom: [f64; 2],
    /// Its power rises by at least `base`, and `slope` for each unit of demand.
    base: f64,
    slope: f64,
}

const CLOSED: Offer = Offer { headroom: [f64::NEG_INFINITY; 2], base: f64::MAX, slope: f64::MAX };

impl Offer {
    fn or(self, other: &Self) -> Self {
        let headroom = [0, 1].map(|at| self.headroom[at].max(other.headroom[at]));
        Self { headroom, base: self.base.min(other.base), slope: self.slope.min(other.slope) }
    }

    #[inline]
    fn may_beat(&self, [demand, forecast]: [f64; 2], rise: f64) -> bool {
        (self.headroom[0] >= demand) & (self.headroom[1] >= forecast) & (self.base + self.slope * demand < rise)
    }
}

/// The least watts for each unit of further demand, up to `room`. A power curve is straight between its points.
fn least_slope(board: &Board<'_>, host: usize, demand: f64, room: f64) -> f64 {
    let piece = board.hosts[host].capacity / (CURVE_POINTS - 1) as f64;
    let below = (demand / piece).floor() * piece;
    let chord = |from: f64, to: f64| (board.watts(host, to) - board.watts(host, from)) / (to - from);
    let further = (1..CURVE_POINTS).map(|n| below + n as f64 * piece).take_while(|&point| point < demand + room);
    further.map(|point| chord(demand, point + piece)).fold(chord(below, below + piece), f64::min)
}

impl Targets {
    /// None of these is open yet.
    pub(super) fn among(hosts: Vec<usize>) -> Self {
        let count = hosts.len();
        Self {
            hosts,
            before: vec![[0.0; 2]; count],
            offers: vec![CLOSED; count],
            blocks: vec![CLOSED; count.div_ceil(BLOCK)],
        }
    }

    fn set(&mut self, host: usize, before: [f64; 2], offer: Offer) {
        let Ok(at) = self.hosts.binary_search(&host) else { return };
        (self.before[at], self.offers[at]) = (before, offer);
        self.blocks[at / BLOCK] = self.offers[at / BLOCK * BLOCK..].iter().take(BLOCK).fold(CLOSED, Offer::or);
    }

    pub(super) fn close(&mut self, host: usize) {
        self.set(host, [0.0; 2], CLOSED);
    }

    /// Opens a host, or notes that its VMs have changed. `at_first` is its demand before the round.
    pub(super) fn open(
        &mut self,
        host: usize,
        at_first: f64,
        all: Sampled<'_>,
        placer: &Placer<'_>,
        detector: &Detector<'_>,
    ) {
        let (own, samples) = (&all.board.hosts[host], &all.hosts[host]);
        let before = match placer {
            Placer::FreeWaking => all.board.watts(host, at_first),
            _ if own.vms.is_empty() => all.board.off_watts(host),
            _ => all.board.watts(host, samples.demand()),
        };
        let [demand, forecast] =
            if is_unloaded(all, host) { [f64::INFINITY; 2] } else { detector.headroom(samples, own.capacity) };
        let headroom = [demand.min(own.capacity - samples.demand()), forecast];
        let base = all.board.watts(host, samples.demand()) - before;
        let slope = least_slope(all.board, host, samples.demand(), headroom[0]);
        self.set(
            host,
            [before, samples.demand()],
            Offer { headroom: headroom.map(|most| most + SAME * own.capacity), base, slope },
        );
    }

    /// Shows `visit` each host that may take the VM, with its power before. It answers with the rise to beat.
    #[inline]
    fn scan(&self, wanted: [f64; 2], mut visit: impl FnMut(usize, [f64; 2]) -> f64) {
        let mut to_beat = f64::INFINITY;
        for (block, best) in self.blocks.iter().enumerate() {
            if !best.may_beat(wanted, to_beat) {
                continue;
            }
            for at in (block * BLOCK..self.hosts.len()).take(BLOCK) {
                if self.offers[at].may_beat(wanted, to_beat) {
                    to_beat = visit(self.hosts[at], self.before[at]);
                }
            }
        }
    }
}

/// Such a host takes any VM that fits, whatever the detector says.
fn is_unloaded(all: Sampled<'_>, host: usize) -> bool {
    all.hosts[host].demand() <= SAME * all.board.hosts[host].capacity
}

impl Placer<'_> {
    pub(super) fn place(
        &mut self,
        vm: usize,
        targets: &Targets,
        all: Sampled<'_>,
        detector: &mut Detector<'_>,
    ) -> Option<usize> {
        let (own, wanted) = (&all.board.vms[vm], [all.vms[vm].demand(), all.vms[vm].forecast]);
        let mut takes = |host: usize| {
            own.demand <= own.cores * all.board.hosts[host].speed * (1.0 + SAME)
                && all.board.has_room(host, vm)
                && (is_unloaded(all, host) || !detector.flags(&HostLoad { all, at: host, added: Some(vm) }))
        };
        if let Self::Own(place) = self {
            let mut hosts = Vec::new();
            targets.scan(wanted, |at, _| {
                hosts.extend(takes(at).then_some(HostLoad { all, at, added: None }));
                f64::INFINITY
            });
            let chosen = (!hosts.is_empty()).then(|| place(&VmLoad { all, at: vm }, &hosts));
            return Some(hosts.get(chosen??)?.at);
        }
        let (mut least, mut best) = (f64::INFINITY, None);
        targets.scan(wanted, |host, [before, demand]| {
            let rise = all.board.watts(host, demand + own.demand) - before;
            if rise < least - SAME && takes(host) {
                (least, best) = (rise, Some(host));
            }
            least - SAME
        });
        best
    }
}
