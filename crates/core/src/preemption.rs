//! What a cluster can do with a running task, and how far an interrupted task has come.

use crate::{Amounts, Resource};

/// What happens to a task that a policy preempts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Preemption {
    /// No task can be preempted.
    #[default]
    None,
    /// It gives up its cores and I/O, keeps the rest of its request and its progress, and resumes on the same machines.
    Suspend,
    /// It gives up everything but its progress, and resumes anywhere after the resume cost.
    Checkpoint,
    /// It gives up everything, and starts over.
    Requeue,
}

impl Preemption {
    /// The word for each, in order.
    pub const WORDS: [&str; 4] = ["none", "suspend", "checkpoint", "requeue"];

    /// The one that this word is for.
    pub fn named(word: &str) -> Option<Self> {
        [Self::None, Self::Suspend, Self::Checkpoint, Self::Requeue].into_iter().find(|own| own.as_str() == word)
    }

    /// The word for it in `--preemption`.
    pub fn as_str(self) -> &'static str {
        Self::WORDS[self as usize]
    }

    /// The part of `share` that a preempted task gives up.
    #[doc(hidden)]
    pub fn frees(self, share: &Amounts) -> Amounts {
        match self {
            Self::None => Amounts::ZERO,
            Self::Suspend => Amounts::new([share[Resource::Cores], 0, share[Resource::Io], 0]),
            Self::Checkpoint | Self::Requeue => *share,
        }
    }
}

/// How tasks are stopped and taken up again.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Interruptions {
    /// What the cluster allows.
    pub preemption: Preemption,
    /// The seconds for which a task holds its request before it goes on from a checkpoint.
    pub resume_cost: f64,
    /// The seconds of a task's run time alone after which its progress is saved, again and again.
    pub checkpoint_period: Option<f64>,
}

/// Where the progress of a task is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Kept {
    /// In a checkpoint, if there is any.
    #[default]
    Stored,
    /// In the memory of its machines, where it waits.
    Suspended,
    /// There, and it runs again.
    Resumed,
}

/// How far a task had come when its present or next segment begins.
#[derive(Clone, Copy, Debug, Default)]
pub struct Progress {
    /// The part of its work that it need not do again, from 0 to 1.
    pub part: f64,
    /// The seconds that count against its time limit.
    pub counted: f64,
    /// The part of its work that would outlast a failure.
    pub(crate) saved: f64,
    /// The seconds that it has run, with those that were in vain.
    pub(crate) ran: f64,
    pub(crate) preemptions: u32,
    pub(crate) kept: Kept,
}

impl Progress {
    /// After running for `seconds`, and doing the part `done` of work that takes `alone` seconds in all.
    pub(crate) fn advanced(self, seconds: f64, done: f64, alone: f64, checkpoint_period: Option<f64>) -> Self {
        let part = self.part + done;
        // A checkpoint that is due at this very instant counts, whatever the rounding.
        let since_saved = |period: f64| ((part - self.saved) * alone / period + 1e-6).floor() * period / alone;
        let saved = checkpoint_period.filter(|_| alone > 0.0).map_or(0.0, since_saved) + self.saved;
        Self { part, saved: saved.min(part), counted: self.counted + seconds, ran: self.ran + seconds, ..self }
    }

    /// Once all that was not saved is lost.
    pub(crate) fn rolled_back(self) -> Self {
        Self { part: self.saved, counted: 0.0, kept: Kept::Stored, ..self }
    }
}
