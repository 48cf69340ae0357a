//! One round of the benchmark: relieve the overloaded hosts, and then empty as many others as can be.

use std::collections::{BTreeMap, VecDeque};

use super::board::Board;
use super::detect::Detector;
use super::load::{HostLoad, Sampled, Samples, VmLoad};
use super::place::{Placer, Targets};
use super::rounds::Rule;
use super::select::Selector;

pub(super) struct Benchmark<'a> {
    pub(super) detector: Detector<'a>,
    pub(super) selector: Selector<'a>,
    pub(super) placer: Placer<'a>,
    vms: Vec<Samples>,
    hosts: Vec<Samples>,
}

struct Round<'r, 'p, 'b> {
    rule: &'r mut Benchmark<'p>,
    board: &'r mut Board<'b>,
    /// By host: its demand when the round began.
    at_first: Vec<f64>,
    targets: Targets,
    moves: Vec<(usize, usize)>,
}

impl<'a> Benchmark<'a> {
    pub(super) fn new(detector: Detector<'a>, selector: Selector<'a>, placer: Placer<'a>) -> Self {
        Self { detector, selector, placer, vms: Vec::new(), hosts: Vec::new() }
    }

    fn take_samples(&mut self, board: &Board<'_>) {
        self.vms.resize(board.vms.len(), Samples::default());
        for (samples, vm) in self.vms.iter_mut().zip(&board.vms) {
            if vm.home.is_some() { samples.push(vm.demand) } else { *samples = Samples::default() }
        }
        self.hosts.resize(board.hosts.len(), Samples::default());
        for (sums, host) in
            self.hosts.iter_mut().zip(&board.hosts).filter(|(sums, host)| sums.count + host.vms.len() > 0)
        {
            *sums = Samples::default();
            host.vms.iter().for_each(|&vm| sums.add(&self.vms[vm], 1.0));
        }
    }
}

impl Rule for Benchmark<'_> {
    fn plan(&mut self, board: &mut Board<'_>) -> Vec<(usize, usize)> {
        if matches!(self.detector, Detector::None) {
            return Vec::new();
        }
        self.take_samples(board);
        let on = Vec::from_iter((0..board.hosts.len()).filter(|&host| !board.hosts[host].vms.is_empty()));
        let at_first = self.hosts.iter().map(Samples::demand).collect();
        let mut round = Round { rule: self, board, at_first, targets: Targets::default(), moves: Vec::new() };
        let (overloaded, others): (Vec<_>, Vec<_>) = on.into_iter().partition(|&host| round.is_overloaded(host));
        round.relieve(&overloaded);
        round.empty(others);
        round.moves
    }
}

impl Round<'_, '_, '_> {
    fn is_overloaded(&mut self, at: usize) -> bool {
        let all = Sampled { board: self.board, vms: &self.rule.vms, hosts: &self.rule.hosts };
        self.rule.detector.flags(&HostLoad { all, at, added: None })
    }

    fn open(&mut self, host: usize) {
        let all = Sampled { board: self.board, vms: &self.rule.vms, hosts: &self.rule.hosts };
        self.targets.open(host, self.at_first[host], all, &self.rule.placer, &self.rule.detector);
    }

    fn remove(&mut self, vm: usize, host: usize) {
        self.board.remove(vm, host);
        self.rule.hosts[host].add(&self.rule.vms[vm], -1.0);
    }

    /// Puts the VM on the placer's choice among the targets.
    fn place(&mut self, vm: usize) -> Option<usize> {
        let all = Sampled { board: self.board, vms: &self.rule.vms, hosts: &self.rule.hosts };
        let host = self.rule.placer.place(vm, &self.targets, all, &mut self.rule.detector)?;
        self.board.add(vm, host);
        self.rule.hosts[host].add(&self.rule.vms[vm], 1.0);
        self.open(host);
        Some(host)
    }

    fn greatest_first(&self, vms: &mut [usize]) {
        vms.sort_by(|&a, &b| self.board.vms[b].demand.total_cmp(&self.board.vms[a].demand));
    }

    fn select(&mut self, host: usize) -> Option<usize> {
        let all = Sampled { board: self.board, vms: &self.rule.vms, hosts: &self.rule.hosts };
        let movable = self.board.hosts[host].vms.iter().filter(|&&vm| self.board.vms[vm].is_movable);
        let vms = Some(Vec::from_iter(movable.map(|&at| VmLoad { all, at }))).filter(|vms| !vms.is_empty())?;
        vms.get(self.rule.selector.select(&vms)).map(|vm| vm.at)
    }

    /// Takes VMs from these hosts until they are no longer overloaded, and places them on any others.
    fn relieve(&mut self, overloaded: &[usize]) {
        let mut leaving = Vec::new();
        for &host in overloaded {
            while let Some(vm) = self.select(host) {
                self.remove(vm, host);
                leaving.push(vm);
                if !self.is_overloaded(host) {
                    break;
                }
            }
        }
        if leaving.is_empty() {
            return;
        }
        // Of empty hosts that are alike, only the first is open. When that gets a VM, the next is.
        let (mut alike, mut open) = (BTreeMap::<_, VecDeque<usize>>::new(), Vec::new());
        for host in (0..self.board.hosts.len()).filter(|host| overloaded.binary_search(host).is_err()) {
            match self.board.kind(host).map(|kind| alike.entry(kind).or_default()) {
                Some(line) if line.len() < leaving.len() => line.push_back(host),
                Some(_) => {}
                None => open.push(host),
            }
        }
        let mut all = Vec::from_iter(open.iter().chain(alike.values().flatten()).copied());
        all.sort_unstable();
        self.targets = Targets::among(all);
        open.into_iter().chain(alike.values().map(|line| line[0])).for_each(|host| self.open(host));
        self.greatest_first(&mut leaving);
        for vm in leaving {
            let Some(host) = self.place(vm) else { continue };
            self.moves.push((vm, host));
            if let Some(line) = alike.values_mut().find(|line| line.front() == Some(&host)) {
                line.pop_front();
                line.front().into_iter().for_each(|&next| self.open(next));
            }
        }
    }

    /// Moves all VMs of a host, or none, to the `hosts` that have not been tried. The least used is tried first.
    fn empty(&mut self, mut hosts: Vec<usize>) {
        self.targets = Targets::among(hosts.clone());
        hosts.iter().for_each(|&host| self.open(host));
        let used = |host: usize| self.at_first[host] / self.board.hosts[host].capacity;
        hosts.retain(|&host| used(host) < 1.0);
        hosts.sort_by(|&a, &b| used(a).total_cmp(&used(b)));
        let mut has_received = vec![false; self.board.hosts.len()];
        for host in hosts {
            if has_received[host] || !self.board.hosts[host].vms.iter().all(|&vm| self.board.vms[vm].is_movable) {
                continue;
            }
            self.targets.close(host);
            let mut vms = self.board.hosts[host].vms.clone();
            self.greatest_first(&mut vms);
            let moves = Vec::from_iter(vms.iter().map_while(|&vm| Some((vm, self.place(vm)?))));
            if moves.len() == vms.len() {
                moves.iter().for_each(|&(_, target)| has_received[target] = true);
                self.moves.extend(moves);
                continue;
            }
            for (vm, target) in moves {
                self.remove(vm, target);
                self.open(target);
            }
        }
    }
}
