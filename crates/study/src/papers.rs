//! The published results that `loadloom reproduce` can check. A paper is study files with claims, and a line here.

use std::path::Path;

use loadloom_core::did_you_mean;
use loadloom_formats::{Error, Problem};

use crate::sweep::Study;

/// A published result, with the studies that check it.
#[derive(Debug)]
pub struct Paper {
    /// Its name on the command line.
    pub name: &'static str,
    /// What it is, in a line.
    pub title: &'static str,
    /// The name and the text of each study file.
    pub files: &'static [(&'static str, &'static str)],
}

/// A paper whose study files are in `papers/NAME/`.
macro_rules! paper {
    ($name:literal, $title:literal, [$($file:literal),+]) => {
        Paper {
            name: $name,
            title: $title,
            files: &[$(($file, include_str!(concat!("../papers/", $name, "/", $file, ".toml")))),+],
        }
    };
}

/// Begins the workload that stands in for a log that is not public. It ends at the next empty line.
const STAND_IN: &str = "[[workload]]\nname = \"generated stand-in\"";

/// Every built-in paper.
pub static PAPERS: &[Paper] = &[
    paper!(
        "hybrid",
        "Oyebode et al. 2017: time sharing, space sharing and dependencies",
        ["independent", "dependent", "deadlines", "utilisation"]
    ),
    paper!(
        "mipsm",
        "Zuo et al. 2016: multi-queue interlacing peak scheduling",
        ["response", "balance", "utilisation", "real-workload"]
    ),
    paper!("kmeans", "Heterogeneity-aware provisioning with k-means", ["tables", "unequal", "training"]),
    paper!(
        "hierarchy",
        "Lane et al. 2022: dynamic hierarchies of sub-schedulers",
        ["searches", "scale", "servers", "tasks", "jobs"]
    ),
    paper!(
        "consolidation",
        "Beloglazov and Buyya 2012: dynamic consolidation of VMs",
        ["algorithms", "quirks", "memory"]
    ),
    paper!("queueing", "Queueing theory: the M/M/1 and M/M/c queues", ["mm1", "mmc"]),
];

impl Paper {
    /// The paper of this name.
    pub fn named(name: &str) -> Result<&'static Self, Problem> {
        let cure = || did_you_mean(name, PAPERS.iter().map(|paper| paper.name));
        let found = PAPERS.iter().find(|paper| paper.name == name);
        found.ok_or_else(|| Problem::new(format!("there is no paper `{name}`"), cure()))
    }

    /// The text of a study file with `workload` in place of its stand-in, if it has one. Each seed takes a part of a log.
    /// A day of VMs is taken whole.
    pub fn with_workload(text: &str, workload: &Path) -> Option<String> {
        let (before, rest) = text.split_once(STAND_IN)?;
        let (recipe, after) = rest.split_once("\n\n").unwrap_or((rest, ""));
        let split = !recipe.contains("\nvms =");
        // A JSON string is a TOML string too.
        let path = serde_json::Value::from(workload.to_string_lossy());
        Some(
            format!("{before}[[workload]]\nfile = {path}\nsplit = {split}\n\n{after}")
                .replace(", on a generated stand-in", ""),
        )
    }

    /// Reads one of its [`Self::files`].
    pub fn study((name, text): (&str, &str)) -> Result<Study, Error> {
        Study::parse(&format!("{name}.toml"), text, Path::new(""))
    }
}
