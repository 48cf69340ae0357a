//! The shapes of generated workflows.

use loadloom_core::{MAX_TASKS, did_you_mean};
use rand::Rng;
use rand_chacha::ChaCha8Rng;

use super::arguments::{Arguments, split};
use crate::Problem;
use crate::error::quoted;
use crate::values::Decimal;

const MAX_PARENTS: usize = 1000;

#[derive(Clone, Copy, Debug)]
pub(super) enum Dag {
    /// No dependencies.
    Independent,
    /// Each task waits for the one before.
    Chain,
    /// One task, then `width` that wait for it, then one that waits for those, and so on.
    ForkJoin { width: usize },
    /// Each task waits for 1 to `parents` tasks of the layer before.
    Layered { width: usize, parents: usize },
    /// A `share` of the tasks wait for 1 to `parents` of any earlier ones.
    Random { parents: usize, share: f64 },
}

impl Dag {
    pub(super) fn parse(text: &str) -> Result<Self, Problem> {
        let (name, rest) = split(text);
        let keys: &[&str] = match name {
            "independent" | "chain" => &[],
            "fork-join" => &["width"],
            "layered" => &["width", "parents"],
            "random" => &["parents", "share"],
            _ => {
                let cure = did_you_mean(name, ["independent", "chain", "fork-join", "layered", "random"]);
                return Err(Problem::new(format!("there is no shape {}", quoted(name)), cure));
            }
        };
        let given = Arguments::parse(name, rest, keys)?;
        let count = |key, default, most| {
            let value = given.optional(key, |text| Decimal::Point.count(text, 1, most).map(|count| count as f64))?;
            Ok::<_, Problem>(value.map_or(default, |count| count as usize))
        };
        let (width, parents) = (count("width", 10, MAX_TASKS)?, count("parents", 3, MAX_PARENTS)?);
        Ok(match (name, given.optional("share", |text| Decimal::Point.number(text))?.unwrap_or(0.7)) {
            ("independent", _) => Self::Independent,
            ("chain", _) => Self::Chain,
            ("fork-join", _) => Self::ForkJoin { width },
            ("layered", _) => Self::Layered { width, parents },
            (_, share) if share <= 1.0 => Self::Random { parents, share },
            _ => return Err(given.wrong("needs a `share` from 0 to 1")),
        })
    }

    /// The positions of the parents of the task at position `at`, in a workflow of `count` tasks.
    pub(super) fn parents(self, at: usize, count: usize, rng: &mut ChaCha8Rng) -> Vec<usize> {
        match self {
            _ if at == 0 => Vec::new(),
            Self::Independent => Vec::new(),
            Self::Chain => vec![at - 1],
            Self::ForkJoin { width } => {
                let fork = (at - 1) / (width + 1) * (width + 1);
                let joins = at == fork + width + 1 || at == count - 1 && at > fork + 1;
                if joins { (fork + 1..at).collect() } else { vec![fork] }
            }
            Self::Layered { width, .. } if at < width => Vec::new(),
            Self::Layered { width, parents } => some_of((at / width - 1) * width, width, parents, rng),
            Self::Random { share, .. } if rng.random::<f64>() >= share => Vec::new(),
            Self::Random { parents, .. } => some_of(0, at, parents, rng),
        }
    }
}

/// From 1 to `most` different positions among the `count` from `first` on.
fn some_of(first: usize, count: usize, most: usize, rng: &mut ChaCha8Rng) -> Vec<usize> {
    let wanted = (rng.random_range(1..=most as u32) as usize).min(count);
    let mut chosen = Vec::with_capacity(wanted);
    while chosen.len() < wanted {
        let position = first + rng.random_range(0..count as u32) as usize;
        chosen.extend((!chosen.contains(&position)).then_some(position));
    }
    chosen
}
