//! Which machines a task may use: what a task asks for, and the attributes on a machine that answer it.
//!
//! Partitions and features are Slurm's. Labels, taints and tolerations are those of Kubernetes.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::Members;
use crate::pods::{NodeTerms, meets_all, meets_any};

/// What tells a machine from others of its size.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct NodeAttributes {
    /// The partitions that it is in.
    pub partitions: Vec<String>,
    /// Its features in Slurm, and `gpu:TYPE` for each type of GPU that it has.
    pub features: Vec<String>,
    /// What a [`Requirement`] looks at.
    pub labels: BTreeMap<String, String>,
    /// A task must tolerate each of these.
    pub taints: Vec<Taint>,
    /// How many it has of each named resource.
    pub resources: BTreeMap<String, u16>,
    /// The lower speeds at which it can run, fastest first.
    pub levels: Vec<crate::Level>,
    /// The name of its site; empty if it has none.
    pub site: String,
    /// What it offers to pods, if it is a node of Kubernetes or runs DaemonSets.
    pub pods: Option<Arc<NodeTerms>>,
}

impl NodeAttributes {
    /// The attributes of a machine in these partitions.
    pub fn in_partitions<'a>(partitions: impl IntoIterator<Item = &'a str>) -> Self {
        Self { partitions: partitions.into_iter().map(str::to_owned).collect(), ..Self::default() }
    }
}

/// An attribute that keeps tasks away.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[expect(missing_docs, reason = "the fields are those of Kubernetes")]
pub struct Taint {
    pub key: String,
    pub value: String,
    pub effect: String,
}

impl Taint {
    /// Whether it only asks tasks to stay away.
    pub fn is_soft(&self) -> bool {
        self.effect == "PreferNoSchedule"
    }
}

/// The taints that do not keep a task away. A part that is `None` matches anything.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[expect(missing_docs, reason = "the fields are those of a taint")]
pub struct Toleration {
    pub key: Option<String>,
    pub value: Option<String>,
    pub effect: Option<String>,
}

impl Toleration {
    fn covers(&self, taint: &Taint) -> bool {
        let parts = [(&self.key, &taint.key), (&self.value, &taint.value), (&self.effect, &taint.effect)];
        parts.into_iter().all(|(wanted, found)| wanted.as_ref().is_none_or(|wanted| wanted == found))
    }
}

/// What a label must be like.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Test {
    /// One of these.
    In(Vec<String>),
    /// None of these, or absent.
    NotIn(Vec<String>),
    /// There.
    Present,
    /// Not there.
    Absent,
    /// A whole number above this.
    Above(i64),
    /// A whole number below this.
    Below(i64),
}

/// A test of one label.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Requirement {
    /// The label.
    pub key: String,
    /// The test.
    pub test: Test,
}

impl Requirement {
    /// That the label has this value.
    pub fn equals(key: &str, value: &str) -> Self {
        Self { key: key.to_owned(), test: Test::In(vec![value.to_owned()]) }
    }

    /// Whether `labels` pass.
    pub fn holds(&self, labels: &BTreeMap<String, String>) -> bool {
        let value = labels.get(&self.key);
        let number = || value.and_then(|value| value.parse::<i64>().ok());
        match &self.test {
            Test::In(values) => value.is_some_and(|value| values.contains(value)),
            Test::NotIn(values) => value.is_none_or(|value| !values.contains(value)),
            Test::Present => value.is_some(),
            Test::Absent => value.is_none(),
            Test::Above(floor) => number().is_some_and(|number| number > *floor),
            Test::Below(ceiling) => number().is_some_and(|number| number < *ceiling),
        }
    }
}

/// What a task asks of its machines, besides room. The default takes any machine that has no taint.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Constraint {
    /// If there are any, the machine must be in one of them.
    pub partitions: Vec<String>,
    /// If there are any, the machine must have all the features of one of these lists.
    pub features: Vec<Vec<String>>,
    /// The machine must meet all of these.
    pub required: Vec<Requirement>,
    /// If given, the machine must also meet all of one of these lists.
    pub alternatives: Option<Vec<Vec<Requirement>>>,
    /// The taints that it may have.
    pub tolerations: Vec<Toleration>,
    /// If given, these are the machines that it may use, whatever their attributes.
    pub machines: Option<Members>,
}

impl Constraint {
    pub(crate) const NONE: &'static Self = &Self {
        partitions: Vec::new(),
        features: Vec::new(),
        required: Vec::new(),
        alternatives: None,
        tolerations: Vec::new(),
        machines: None,
    };

    /// For a task that may run in any of these partitions.
    pub fn in_partitions<'a>(partitions: impl IntoIterator<Item = &'a str>) -> Self {
        Self { partitions: partitions.into_iter().map(str::to_owned).collect(), ..Self::default() }
    }

    /// For a task that may use any machine, whatever its taints.
    pub fn tolerating_all() -> Self {
        Self { tolerations: vec![Toleration { key: None, value: None, effect: None }], ..Self::default() }
    }

    /// For a task that may use just these machines.
    pub fn on(machines: Members) -> Self {
        Self { machines: Some(machines), ..Self::default() }
    }

    /// Whether it names no partition, or one that the machine is in.
    pub fn shares_partition(&self, attributes: &NodeAttributes) -> bool {
        self.partitions.is_empty() || self.partitions.iter().any(|name| attributes.partitions.contains(name))
    }

    /// Whether the machine's labels will do.
    pub fn selects(&self, attributes: &NodeAttributes) -> bool {
        meets_all(&attributes.labels, &self.required)
            && self.alternatives.as_ref().is_none_or(|lists| meets_any(&attributes.labels, lists))
    }

    /// The first taint of the machine that keeps the task away.
    pub fn repelled_by<'a>(&self, attributes: &'a NodeAttributes) -> Option<&'a Taint> {
        attributes.taints.iter().find(|taint| !self.tolerates(taint))
    }

    /// Whether one of its tolerations covers the taint.
    pub fn tolerates(&self, taint: &Taint) -> bool {
        self.tolerations.iter().any(|toleration| toleration.covers(taint))
    }
}
