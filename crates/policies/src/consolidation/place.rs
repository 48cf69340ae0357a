//! The placer: which host gets a VM. The paper's takes the one whose power rises least.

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
    /// The watts from which each one's rise is counted.
    before: Vec<f64>,
    /// The most demand and forecast that each may take, and the most among each block of them.
    headroom: Vec<[f64; 2]>,
    blocks: Vec<[f64; 2]>,
}

const CLOSED: [f64; 2] = [f64::NEG_INFINITY; 2];

impl Targets {
    /// None of these is open yet.
    pub(super) fn among(hosts: Vec<usize>) -> Self {
        let count = hosts.len();
        Self {
            hosts,
            before: vec![0.0; count],
            headroom: vec![CLOSED; count],
            blocks: vec![CLOSED; count.div_ceil(BLOCK)],
        }
    }

    fn set(&mut self, host: usize, before: f64, headroom: [f64; 2]) {
        let Ok(at) = self.hosts.binary_search(&host) else { return };
        (self.before[at], self.headroom[at]) = (before, headroom);
        let block = self.headroom[at / BLOCK * BLOCK..].iter().take(BLOCK);
        self.blocks[at / BLOCK] = block.fold(CLOSED, |most, own| [most[0].max(own[0]), most[1].max(own[1])]);
    }

    pub(super) fn close(&mut self, host: usize) {
        self.set(host, 0.0, CLOSED);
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
        self.set(host, before, headroom.map(|most| most + SAME * own.capacity));
    }

    /// Shows `visit` each host that may take the VM, with its power before.
    #[inline]
    fn scan(&self, wanted: [f64; 2], mut visit: impl FnMut(usize, f64)) {
        let holds = |room: &[f64; 2]| (room[0] >= wanted[0]) & (room[1] >= wanted[1]);
        for (block, _) in self.blocks.iter().enumerate().filter(|(_, most)| holds(most)) {
            let members = (block * BLOCK..self.hosts.len()).take(BLOCK);
            members.filter(|&at| holds(&self.headroom[at])).for_each(|at| visit(self.hosts[at], self.before[at]));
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
            targets.scan(wanted, |at, _| hosts.extend(takes(at).then_some(HostLoad { all, at, added: None })));
            let chosen = (!hosts.is_empty()).then(|| place(&VmLoad { all, at: vm }, &hosts));
            return Some(hosts.get(chosen??)?.at);
        }
        let (mut least, mut best) = (f64::INFINITY, None);
        targets.scan(wanted, |host, before| {
            let rise = all.board.watts(host, all.hosts[host].demand() + own.demand) - before;
            if rise < least - SAME && takes(host) {
                (least, best) = (rise, Some(host));
            }
        });
        best
    }
}
