//! The folder that `loadloom collect` writes: a workload with its own cluster.

mod accounts;
mod calendar;
mod jobs;
mod listings;
mod names;
mod past_use;
mod write;

use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use listings::{ASSOCIATIONS, JOBS, Listing, OUTAGES, QOS, QUEUE, RESERVATIONS, SHARES};
use loadloom_core::{Cluster, ClusterRules, Quotas};
pub use write::{FolderWriter, scontrol_value, slurm_period, slurm_time};

use super::{nodes, values};
use crate::{ClusterFile, Error, Format, Notes, Problem, Source, WorkloadFile};

const ABOUT: &str = "collected.txt";
const CLUSTER: &str = "cluster.txt";

/// The version of the folder's format.
const SCHEMA: u32 = 1;

/// The most bytes in [`ABOUT`].
const MAX_ABOUT: usize = 1 << 20;

/// What was collected, and what could not be. Times are seconds since 1970.
#[derive(Clone, Debug, Default)]
pub struct About {
    /// When the period begins.
    pub since: f64,
    /// When it ends, which is when the folder was made.
    pub until: f64,
    /// When Slurm's controller was started.
    pub booted: Option<f64>,
    /// When it last worked out priorities, if that could be told.
    pub calculated: Option<f64>,
    /// A sentence for each thing that the folder lacks.
    pub missing: Vec<String>,
}

impl About {
    fn read(folder: &Path) -> Result<Self, Error> {
        let source = Source::Path(folder.join(ABOUT));
        let (name, text, mut about) = (source.name(), source.read_text(MAX_ABOUT)?, Self::default());
        for (line, number) in text.lines().zip(1..).filter(|(line, _)| super::is_content(line)) {
            let (key, value) = line.split_once('=').map_or((line, ""), |(key, value)| (key.trim(), value.trim()));
            let time = || values::time(value).map_err(|problem| problem.within(key).at(&name, number));
            match key {
                "Since" => about.since = time()?.unwrap_or_default(),
                "Until" => about.until = time()?.unwrap_or_default(),
                "Booted" => about.booted = time()?,
                "Calculated" => about.calculated = time()?,
                "Missing" => about.missing.push(value.to_owned()),
                "Schema" if value == SCHEMA.to_string() => {}
                "Schema" => return Err(Problem::new("a later Loadloom wrote this folder", "upgrade").at(&name, number)),
                _ => {
                    let cure = "the lines begin with Schema=, Since=, Until=, Booted=, Calculated= or Missing=";
                    return Err(Problem::new("this line is not understood", cure).at(&name, number));
                }
            }
        }
        if about.since == 0.0 || about.until < about.since {
            return Err(
                Problem::new("there is no period from `Since` to `Until`", "collect the folder again").at(&name, 1)
            );
        }
        Ok(about)
    }

    fn text(&self) -> String {
        let known = [("Booted", self.booted), ("Calculated", self.calculated)];
        let known = known.into_iter().filter_map(|(key, time)| Some(format!("{key}={}", time?)));
        let lines = [format!("Schema={SCHEMA}"), format!("Since={}", self.since), format!("Until={}", self.until)];
        let missing = self.missing.iter().map(|what| format!("Missing={}", what.replace(['\n', '\r'], " ")));
        lines.into_iter().chain(known).chain(missing).map(|line| line + "\n").collect()
    }
}

/// Whether `path` is a folder that `collect` has written.
pub fn is_folder(path: &Path) -> bool {
    path.join(ABOUT).is_file()
}

/// Those of its files that are there.
pub fn files(folder: &Path) -> Vec<PathBuf> {
    let listings = [JOBS, QUEUE, ASSOCIATIONS, QOS, SHARES, RESERVATIONS, OUTAGES].map(|listing| listing.file);
    [ABOUT, CLUSTER].into_iter().chain(listings).map(|file| folder.join(file)).filter(|path| path.is_file()).collect()
}

/// Reads the folder as a workload, and as a cluster.
pub(crate) fn read(folder: &Path) -> Result<(WorkloadFile, ClusterFile), Error> {
    let (about, name, mut notes) = (About::read(folder)?, folder.display().to_string(), Notes::default());
    about.missing.iter().for_each(|what| notes.warn(&name, None, what));
    let mut machines =
        Source::Path(folder.join(CLUSTER)).with_lines(&|_| true, |lines| nodes::read_with(lines, true))?;
    notes.warnings.extend(machines.notes.messages(&machines.name));
    let (mut file, queue) = jobs::read(folder, &about, &machines.cluster, &mut notes)?;

    let configuration = machines.cluster.rules().configuration.clone();
    // The timers are moved to the rhythm of the calculations, which matters most.
    let period = configuration.calc_period;
    let in_step =
        |booted: f64| about.calculated.map_or(booted, |time| time - ((time - booted) / period).round() * period);
    let mut rules = ClusterRules {
        configuration,
        booted: about.booted.map(in_step),
        collected: Some(about.until),
        ..ClusterRules::default()
    };
    accounts::read(folder, &file.workload, &mut rules, &mut notes)?;
    past_use::read(folder, &file.workload, &mut rules, &mut notes)?;
    calendar::read(folder, &file.workload, &machines.cluster, &mut rules, &mut notes)?;
    if !rules.unmodelled.is_empty() {
        notes.warn(&name, None, format!("a replay does not follow {}", rules.unmodelled.join(", ")));
    }
    let is_still_out =
        |name: &str| rules.outages.iter().any(|outage| outage.machine == name && outage.until.is_infinite());
    notes.down =
        machines.notes.down.iter().copied().filter(|&node| !is_still_out(machines.cluster.name(node))).collect();
    notes.scheduler = Some("slurm".to_owned());
    notes.first_submit =
        file.workload.arrival(file.workload.carried_over_count()).map(|task| file.workload.submit(task));
    let cluster = Arc::new(Cluster::clone(&machines.cluster).with_rules(rules));
    let (workload, quotas) = (&file.workload, Quotas::new(&file.workload, &cluster));
    let mut over = workload.ids().filter_map(|task| Some((task, quotas.refusal(task, workload, cluster.rules())?)));
    if let Some((task, limit)) = over.next() {
        let (job, more) = (workload.name(task), over.count());
        notes.warn(
            &name,
            None,
            format!(
                "job {job} and {more} more pass a limit by themselves ({limit}); they run all the same, as they did"
            ),
        );
    }
    machines = ClusterFile { name, format: Format::SlurmFolder, cluster, notes };

    let working = machines.working(&file, |_| false)?;
    file.notes.warnings.extend(machines.notes.warnings.iter().cloned().chain(machines.down_note(&working)));
    (file.own_cluster, file.queue) = (Some((working, "as collected")), Some(Arc::new(queue)));
    Ok((file, machines))
}
