//! Policies that are written elsewhere, such as in Python, and stand among the registered ones.

use std::fmt;
use std::sync::Arc;

use loadloom_core::{MachineId, Policy, TaskId, View};
use loadloom_sim::Options;

use crate::Entry;
use crate::parts::dispatch::{Chooser, InOrder, WithSpanning};

/// What the spec of an external policy has in place of an entry of the registry.
pub(crate) static ENTRY: Entry =
    Entry::new("external", "A policy of the user's own", |_, _| unreachable!("its spec builds an external policy"));

type Build = dyn Fn(&Options) -> Box<dyn Policy> + Send + Sync;

/// A policy that is not in the registry.
#[derive(Clone)]
pub struct ExternalPolicy {
    pub(crate) name: String,
    pub(crate) build: Arc<Build>,
}

impl ExternalPolicy {
    /// `build` makes a fresh instance for a run with these options.
    pub fn new(name: String, build: impl Fn(&Options) -> Box<dyn Policy> + Send + Sync + 'static) -> Self {
        Self { name, build: Arc::new(build) }
    }
}

impl fmt::Debug for ExternalPolicy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("ExternalPolicy").field(&self.name).finish()
    }
}

struct Function<F>(F);

impl<F: FnMut(TaskId, &View<'_>) -> Result<MachineId, String>> Chooser for Function<F> {
    fn choose(&mut self, task: TaskId, view: &View<'_>) -> Result<MachineId, String> {
        (self.0)(task, view)
    }
}

/// A policy like `round-robin`, but that `choose` picks each task's machine, or says why the task is rejected. It is
/// asked only about tasks that some machine can hold.
pub fn dispatching(choose: impl FnMut(TaskId, &View<'_>) -> Result<MachineId, String>) -> impl Policy {
    WithSpanning::new(InOrder::new(Function(choose)))
}
