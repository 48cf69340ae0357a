//! What the named resources of a workload are called.

use crate::text::as_column;
use crate::{MAX_NAMED, Resource};

/// The names of the resources that a workload's tasks ask for, beyond the four that every run has.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ResourceNames(Vec<String>);

impl ResourceNames {
    /// The resource of this name, which is added if it is new. `None` if there are already [`MAX_NAMED`] others.
    pub fn add(&mut self, name: &str) -> Option<Resource> {
        if self.find(name).is_none() && self.0.len() < MAX_NAMED {
            self.0.push(name.to_owned());
        }
        self.find(name)
    }

    /// The named resource that is called this. Case, and `-` for `_`, make no difference, as in a column's name.
    pub fn find(&self, name: &str) -> Option<Resource> {
        let column = as_column(name);
        self.iter().find(|(_, own)| as_column(own) == column).map(|(resource, _)| resource)
    }

    /// Each named resource with its name.
    pub fn iter(&self) -> impl Iterator<Item = (Resource, &str)> {
        self.0.iter().zip(0..).map(|(name, nth)| (Resource::Named(nth), name.as_str()))
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// What any resource is called in tables and in JSON.
    pub fn key(&self, resource: Resource) -> &str {
        match resource {
            Resource::Named(nth) => self.0.get(usize::from(nth)).map_or("", String::as_str),
            _ => ["cores", "memory", "io", "gpus"][resource.index()],
        }
    }

    /// What any resource is called in a sentence.
    pub fn noun(&self, resource: Resource) -> &str {
        match resource {
            Resource::Io => "I/O",
            Resource::Gpus => "GPUs",
            _ => self.key(resource),
        }
    }

    /// An amount in words, such as "16 cores".
    pub fn describe(&self, resource: Resource, value: f64) -> String {
        let unit = match resource {
            Resource::Cores if value == 1.0 => "core",
            Resource::Cores => "cores",
            Resource::Memory => "MiB of memory",
            Resource::Io => "MiB/s of I/O",
            Resource::Gpus if value == 1.0 => "GPU",
            Resource::Gpus => "GPUs",
            Resource::Named(_) => return format!("{value} of `{}`", self.key(resource)),
        };
        format!("{value} {unit}")
    }
}
