//! The rules of Kubernetes' pods. Each pod is judged as it comes to its node, against all that are there by then.

use std::collections::{BTreeMap, BTreeSet};

use crate::Violation;

type Labels<'a> = &'a BTreeMap<String, String>;

/// A test of one label.
#[derive(Clone, Debug)]
pub struct Condition<'a> {
    /// The label.
    pub key: &'a str,
    /// The values that it may have; any if there are none.
    pub values: &'a [String],
    /// Whether it is the opposite that must hold.
    pub negated: bool,
}

/// Some pods, and the label of nodes by which one is near them.
#[derive(Clone, Debug)]
pub struct Term<'a> {
    /// All of these hold of their labels.
    pub labels: Vec<Condition<'a>>,
    /// All of one of these hold of the labels of their namespace.
    pub namespaces: Vec<Vec<Condition<'a>>>,
    /// By node: its value of that label.
    pub domains: &'a [Option<&'a str>],
}

/// A topology spread constraint that must hold.
#[derive(Clone, Debug)]
pub struct Spread<'a> {
    /// The pods and the domains.
    pub term: Term<'a>,
    /// How many more a domain may come to have than the emptiest.
    pub max_skew: usize,
    /// With fewer domains, the emptiest has none.
    pub min_domains: usize,
    /// By node: whether its labels and taints let it count.
    pub counts: Vec<bool>,
}

/// What pods of one kind are like.
#[derive(Clone, Debug)]
pub struct Class<'a> {
    /// Their labels.
    pub labels: Labels<'a>,
    /// Those of their namespace.
    pub namespace: Labels<'a>,
    /// What one takes of each thing that its node limits.
    pub amounts: Vec<(&'a str, u64)>,
    /// Their host ports: the number, the protocol, and the address unless it is all.
    pub ports: Vec<(u16, &'a str, Option<&'a str>)>,
    /// They must be near a pod that all of these are about.
    pub affinity: Vec<Term<'a>>,
    /// They must not be near one that any of these is about.
    pub anti_affinity: Vec<Term<'a>>,
    /// Their spread.
    pub spreads: Vec<Spread<'a>>,
    /// Their volumes, each with its driver.
    pub volumes: Vec<(&'a str, &'a str)>,
    /// Their claims that only one pod may use.
    pub exclusive: Vec<&'a str>,
    /// By node: whether it can reach a volume for each of their claims. Empty if they have none.
    pub reaches: Vec<bool>,
    /// Their gang, with the least number of its pods.
    pub gang: Option<(&'a str, usize)>,
    /// Whether they are being deleted.
    pub is_leaving: bool,
}

/// A node.
#[derive(Clone, Debug)]
pub struct Node<'a> {
    /// Its name.
    pub name: &'a str,
    /// How much it has of each thing that it limits.
    pub limits: BTreeMap<&'a str, u64>,
    /// Whether it has none of the others, rather than no limit.
    pub lists_all: bool,
    /// How many volumes each driver can attach to it.
    pub volume_limits: BTreeMap<&'a str, usize>,
}

/// A pod comes to a node, or leaves it.
#[derive(Clone, Debug)]
pub struct Move<'a> {
    /// Its id.
    pub name: &'a str,
    /// When.
    pub time: f64,
    /// The position of its class.
    pub class: usize,
    /// The position of the node.
    pub node: usize,
    /// Whether it comes.
    pub arrives: bool,
    /// Whether it is only put where it really was, and so asks no rule.
    pub is_given: bool,
}

fn hold(conditions: &[Condition<'_>], labels: Labels<'_>) -> bool {
    conditions.iter().all(|it| {
        labels.get(it.key).is_some_and(|value| it.values.is_empty() || it.values.contains(value)) != it.negated
    })
}

impl Term<'_> {
    fn is_about(&self, class: &Class<'_>) -> bool {
        hold(&self.labels, class.labels) && self.namespaces.iter().any(|all| hold(all, class.namespace))
    }

    fn is_near(&self, one: usize, other: usize) -> bool {
        self.domains[one].is_some() && self.domains[one] == self.domains[other]
    }
}

/// The rule that a pod breaks with the pods that are `beside` it on its node.
fn on_node(own: &Class<'_>, node: &Node<'_>, beside: &[&Class<'_>]) -> Option<String> {
    let all = || beside.iter().chain([&own]);
    for &(name, _) in &own.amounts {
        let sum: u128 = all().flat_map(|it| &it.amounts).filter(|it| it.0 == name).map(|it| u128::from(it.1)).sum();
        if node.limits.get(name).or(node.lists_all.then_some(&0)).is_some_and(|&limit| sum > limit.into()) {
            return Some(format!("the limit on {name}"));
        }
    }
    for &(driver, volume) in &own.volumes {
        let attached = BTreeSet::from_iter(all().flat_map(|it| &it.volumes).filter(|it| it.0 == driver));
        let is_new = beside.iter().all(|it| !it.volumes.contains(&(driver, volume)));
        if is_new && node.volume_limits.get(driver).is_some_and(|&limit| attached.len() > limit) {
            return Some(format!("the limit on volumes of {driver}"));
        }
    }
    let mut pairs = beside.iter().flat_map(|it| &it.ports).flat_map(|a| own.ports.iter().map(move |b| (a, b)));
    pairs
        .any(|(a, b)| (a.0, a.1) == (b.0, b.1) && a.2.zip(b.2).is_none_or(|(a, b)| a == b))
        .then(|| "a host port".to_owned())
}

fn is_even(own: &Class<'_>, spread: &Spread<'_>, node: usize, present: &[(&Class<'_>, &Vec<usize>)]) -> bool {
    let counts = |&at: &usize| spread.counts[at] && own.spreads.iter().all(|it| it.term.domains[at].is_some());
    let mut pods = BTreeMap::from_iter((0..spread.counts.len()).filter(counts).map(|at| (spread.term.domains[at], 0)));
    let counted =
        present.iter().filter(|(it, _)| !it.is_leaving && !spread.term.labels.is_empty() && spread.term.is_about(it));
    counted
        .flat_map(|it| it.1)
        .filter(|at| counts(at))
        .for_each(|&at| *pods.entry(spread.term.domains[at]).or_default() += 1);
    let least = if pods.len() < spread.min_domains { 0 } else { pods.values().copied().min().unwrap_or(0) };
    let domain = spread.term.domains[node];
    domain.is_some()
        && pods.get(&domain).unwrap_or(&0) + usize::from(spread.term.is_about(own)) <= least + spread.max_skew
}

/// The rule that a pod breaks with the pods that are `present` anywhere, each class with their nodes.
fn in_cluster(own: &Class<'_>, node: usize, present: &[(&Class<'_>, &Vec<usize>)]) -> Option<&'static str> {
    let is_near = |term: &Term<'_>, nodes: &[usize]| nodes.iter().any(|&other| term.is_near(node, other));
    let sought = || present.iter().filter(|(other, _)| own.affinity.iter().all(|term| term.is_about(other)));
    let is_first = own.affinity.iter().all(|term| {
        term.is_about(own)
            && term.domains[node].is_some()
            && sought().flat_map(|it| it.1).all(|&at| term.domains[at].is_none())
    });
    let repels =
        |one: &Class<'_>, other, nodes| one.anti_affinity.iter().any(|it| it.is_about(other) && is_near(it, nodes));
    let rules = [
        (is_first || own.affinity.iter().all(|term| sought().any(|it| is_near(term, it.1))), "its affinity"),
        (
            !present.iter().any(|&(other, nodes)| repels(own, other, nodes) || repels(other, own, nodes)),
            "an anti-affinity",
        ),
        (own.spreads.iter().all(|spread| is_even(own, spread, node, present)), "its topology spread"),
        (own.reaches.get(node) != Some(&false), "the reach of a volume"),
        (
            own.exclusive.iter().all(|claim| present.iter().all(|it| !it.0.exclusive.contains(claim))),
            "the sole use of a claim",
        ),
    ];
    rules.into_iter().find(|rule| !rule.0).map(|rule| rule.1)
}

/// Checks that no pod came to a node against a rule, and that the first pods of each gang came together. The `moves` are
/// in order.
pub fn check_pods(classes: &[Class<'_>], nodes: &[Node<'_>], moves: &[Move<'_>]) -> Result<(), Violation> {
    let (mut by_class, mut by_node) = (BTreeMap::<usize, Vec<usize>>::new(), vec![Vec::new(); nodes.len()]);
    let (mut gangs, mut averse) = (BTreeMap::<&str, Vec<&Move<'_>>>::new(), BTreeSet::new());
    let take_out = |list: &mut Vec<usize>, own| list.iter().position(|&it| it == own).map(|at| list.swap_remove(at));
    for each @ &Move { name, time, class, node, arrives, is_given } in moves {
        let own = &classes[class];
        if !arrives {
            take_out(&mut by_node[node], class);
            take_out(by_class.entry(class).or_default(), node);
            by_class[&class].is_empty().then(|| (by_class.remove(&class), averse.remove(&class)));
            continue;
        }
        // A pod that has no rule on others has only to heed theirs.
        let is_plain = own.affinity.len() + own.anti_affinity.len() + own.spreads.len() + own.exclusive.len() == 0;
        let others: Vec<&usize> = if is_plain { averse.iter().collect() } else { by_class.keys().collect() };
        let present = Vec::from_iter(others.into_iter().map(|other| (&classes[*other], &by_class[other])));
        let beside = Vec::from_iter(by_node[node].iter().map(|&other| &classes[other]));
        let broken = on_node(own, &nodes[node], &beside).or_else(|| in_cluster(own, node, &present).map(str::to_owned));
        if let Some(rule) = broken.filter(|_| !is_given) {
            return Err(Violation(format!("task `{name}` comes to `{}` against {rule}, at {time}", nodes[node].name)));
        }
        by_node[node].push(class);
        by_class.entry(class).or_default().push(node);
        averse.extend((!own.anti_affinity.is_empty()).then_some(class));
        own.gang.iter().filter(|_| !own.is_leaving).for_each(|&(gang, _)| gangs.entry(gang).or_default().push(each));
    }
    for members in gangs.values() {
        let Some(first) = members.iter().find(|it| !it.is_given) else { continue };
        let (together, least) =
            (members.iter().filter(|it| it.time <= first.time).count(), classes[first.class].gang.map_or(0, |it| it.1));
        if together < least {
            return Err(Violation(format!(
                "task `{}` starts with {together} of the {least} pods of its gang",
                first.name
            )));
        }
    }
    Ok(())
}
