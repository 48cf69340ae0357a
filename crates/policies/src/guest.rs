//! Policies that are written elsewhere, such as in Python, and stand among the registered ones.

use std::fmt;
use std::sync::Arc;

use loadloom_core::{MachineId, Policy, TaskId, View};

use crate::parts::dispatch::{Chooser, InOrder, WithSpanning};
use crate::{Entry, PolicySpec};

/// What a guest's spec has in place of an entry of the registry.
pub(crate) static ENTRY: Entry =
    Entry::new("guest", "A policy of the user's own", |_, _| unreachable!("a guest's spec builds the guest"));

/// A policy that is not in the registry.
#[derive(Clone)]
pub struct Guest {
    pub(crate) name: String,
    pub(crate) build: Arc<dyn Fn(u64) -> Box<dyn Policy> + Send + Sync>,
}

impl Guest {
    /// `build` makes a fresh instance for a run with a seed.
    pub fn new(name: String, build: impl Fn(u64) -> Box<dyn Policy> + Send + Sync + 'static) -> Self {
        Self { name, build: Arc::new(build) }
    }
}

impl fmt::Debug for Guest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Guest").field(&self.name).finish()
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
pub fn dispatching(choose: impl FnMut(TaskId, &View<'_>) -> Result<MachineId, String> + 'static) -> Box<dyn Policy> {
    WithSpanning::boxed(&PolicySpec::of(&ENTRY), InOrder::new(Function(choose)))
}
