//! The definitions in slurm.conf and the files that it includes, or in what `scontrol show` prints.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use loadloom_core::MAX_MACHINES;

use super::hostlist::HostList;
use super::scheduler;
use super::settings::{Place, Settings, next_line, pairs};
use crate::error::quoted;
use crate::text::lines::Lines;
use crate::{Error, Problem, Source};

/// The most lines that define nodes, partitions or sets of nodes.
pub(super) const MAX_RECORDS: usize = 1_000_000;

/// The most files that may be included, and how deeply.
const MAX_INCLUDED: usize = 10_000;
const MAX_DEPTH: usize = 20;

/// The cure for whatever is wrong with an `Include`.
pub(super) const ASK_SLURM: &str =
    "give what `scontrol show config; scontrol show nodes; scontrol show partitions` prints, which has it all";

pub(super) const NODE_KEYS: &[&str] = &[
    "CPUs",
    "Procs",
    "CPUTot",
    "CfgTRES",
    "Boards",
    "Sockets",
    "SocketsPerBoard",
    "CoresPerSocket",
    "ThreadsPerCore",
    "CoreSpecCount",
    "CpuSpecList",
    "RealMemory",
    "MemSpecLimit",
    "Gres",
    "State",
    "Partitions",
    "Feature",
    "Features",
    "AvailableFeatures",
    "Weight",
];

pub(super) const GROUP_KEYS: &[&str] = &[
    "Nodes",
    "Feature",
    "Priority",
    "PriorityTier",
    "PriorityJobFactor",
    "QOS",
    "TRESBillingWeights",
    "OverSubscribe",
    "PreemptMode",
    "MaxTime",
    "MaxNodes",
    "State",
    "LLN",
    "ExclusiveUser",
    "GraceTime",
    "MaxCPUsPerNode",
];

/// What a line defines, by the key that it begins with.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Subject {
    Nodes,
    Partition,
    Set,
    DownNodes,
    Frontend,
}

const SUBJECTS: [(&str, Subject); 5] = [
    ("NodeName", Subject::Nodes),
    ("PartitionName", Subject::Partition),
    ("NodeSet", Subject::Set),
    ("DownNodes", Subject::DownNodes),
    ("FrontendName", Subject::Frontend),
];

/// A definition, which goes on until the next begins.
pub(super) struct ConfLine {
    pub(super) subject: Subject,
    pub(super) name: String,
    pub(super) place: Place,
    /// Its line in the main file, or that of the `Include` which leads to it.
    pub(super) main_line: u64,
    pub(super) settings: Settings,
}

/// The definitions, with no list of nodes spelled out yet.
pub(super) struct Conf {
    records: Vec<ConfLine>,
    pub(super) global: Settings,
    pub(super) included: Vec<PathBuf>,
    /// The folder of the main file, if it is a file.
    folder: Option<PathBuf>,
}

/// The file that a line includes.
pub(super) fn included(line: &str) -> Option<&str> {
    let mut words = line.split('#').next()?.split_whitespace();
    words.next().filter(|word| word.eq_ignore_ascii_case("include"))?;
    words.next().filter(|name| !name.starts_with('=') && words.next().is_none()).map(|name| name.trim_matches('"'))
}

fn folder_of(lines: &Lines<'_>) -> Option<PathBuf> {
    lines.path.as_deref().and_then(Path::parent).map(Path::to_owned)
}

impl Conf {
    /// These definitions, and no settings of the whole cluster.
    pub(super) fn of(records: Vec<ConfLine>) -> Self {
        Self { records, global: Settings::of(scheduler::KEYS), included: Vec::new(), folder: None }
    }

    pub(super) fn read(lines: &mut Lines<'_>) -> Result<Self, Error> {
        let mut conf = Self { folder: folder_of(lines), ..Self::of(Vec::new()) };
        conf.add_file(lines, 0, None)?;
        conf.apply_defaults();
        // Of a partition that is defined twice, Slurm keeps the later definition.
        let mut seen = HashSet::new();
        conf.records.reverse();
        conf.records.retain(|record| record.subject != Subject::Partition || seen.insert(record.name.clone()));
        conf.records.reverse();
        Ok(conf)
    }

    fn add_file(&mut self, lines: &mut Lines<'_>, depth: usize, main_line: Option<u64>) -> Result<(), Error> {
        let (file, mut text) = (Rc::<str>::from(lines.name()), String::new());
        while let Some(line) = next_line(lines, &mut text)? {
            let (place, main_line) = (Place { file: Rc::clone(&file), line }, main_line.unwrap_or(line));
            let Some(name) = included(&text) else {
                self.add_line(&text, &place, main_line)?;
                continue;
            };
            for path in self.find(name, folder_of(lines)).map_err(|problem| place.fail(problem))? {
                if depth == MAX_DEPTH || self.included.len() == MAX_INCLUDED {
                    let cause = format!("the included files are over the limit of {MAX_INCLUDED}, or {MAX_DEPTH} deep");
                    return Err(place.fail(Problem::new(cause, "check that no file includes itself")));
                }
                self.included.push(path.clone());
                Source::Path(path).with_lines(&|_| true, |lines| self.add_file(lines, depth + 1, Some(main_line)))?;
            }
        }
        Ok(())
    }

    /// The files that `Include name` stands for, in a file of `folder`.
    fn find(&self, name: &str, folder: Option<PathBuf>) -> Result<Vec<PathBuf>, Problem> {
        let name = name.replace("%c", &self.global.text("ClusterName").to_lowercase());
        let (Some(main), Some(folder)) = (&self.folder, &folder) else {
            let cause = format!("{} is included, and this text is in no folder to find it from", quoted(&name));
            return Err(Problem::new(cause, "name slurm.conf by its path").or(ASK_SLURM));
        };
        let files = |folder: &Path, pattern: &Path| -> Vec<PathBuf> {
            let pattern = Path::new(&glob::Pattern::escape(&folder.to_string_lossy())).join(pattern);
            let found = glob::glob(&pattern.to_string_lossy().replace("**", "*")).into_iter().flatten().flatten();
            found.filter(|path| path.is_file()).take(MAX_INCLUDED + 1).collect()
        };
        // A configuration that was copied from its cluster keeps the absolute paths that it had there. The copies beside
        // it go first, since this machine may have a Slurm of its own.
        let path = Path::new(&name);
        let parts: Vec<_> = path.iter().collect();
        let copies = (1..parts.len()).filter(|_| path.is_absolute()).map(|from| PathBuf::from_iter(&parts[from..]));
        let is_in_place = main.canonicalize().is_ok_and(|main| path.starts_with(main));
        let mut tries = (copies.filter(|_| !is_in_place).map(|copy| files(main, &copy)))
            .chain([folder, main].into_iter().map(|folder| files(folder, path)));
        tries.find(|found| !found.is_empty()).ok_or_else(|| {
            let cause = format!("the included file {} is not there", quoted(&name));
            Problem::new(cause, "copy it beside this one").or(ASK_SLURM)
        })
    }

    fn add_line(&mut self, text: &str, place: &Place, main_line: u64) -> Result<(), Error> {
        for (nth, (key, value)) in pairs(text).enumerate() {
            match SUBJECTS.iter().find(|(known, _)| nth == 0 && known.eq_ignore_ascii_case(key)) {
                Some(_) if self.records.len() == MAX_RECORDS => {
                    let cause = format!("the file is over the limit of {MAX_RECORDS} definitions");
                    return Err(place.fail(Problem::new(cause, "name nodes that are alike by ranges")));
                }
                Some(&(_, subject)) => {
                    let settings = Settings::of(if subject == Subject::Nodes { NODE_KEYS } else { GROUP_KEYS });
                    let (name, place) = (value.to_owned(), place.clone());
                    self.records.push(ConfLine { subject, name, place, main_line, settings });
                }
                // A partition may have a setting of the same name as one of the whole cluster.
                None if nth == 0 && self.global.offer(key, value, place) => {}
                None => _ = self.records.last_mut().map(|record| record.settings.offer(key, value, place)),
            }
        }
        Ok(())
    }

    /// A definition called DEFAULT gives its values to the later ones.
    fn apply_defaults(&mut self) {
        let mut defaults: [Option<Settings>; SUBJECTS.len()] = Default::default();
        self.records.retain_mut(|record| {
            let defaults = &mut defaults[record.subject as usize];
            defaults.iter().for_each(|defaults| record.settings.inherit(defaults));
            let is_default = record.name.eq_ignore_ascii_case("default");
            if is_default {
                *defaults = Some(record.settings.clone());
            }
            !is_default
        });
    }

    pub(super) fn about(&self, subject: Subject) -> impl Iterator<Item = &ConfLine> + Clone {
        self.records.iter().filter(move |record| record.subject == subject)
    }

    /// The definitions of nodes with their names, once it is sure that there are not too many.
    pub(super) fn host_lists(&self, subject: Subject) -> Result<Vec<(&ConfLine, HostList<'_>)>, Error> {
        let mut count = 0;
        let lists = self.about(subject).map(|record| {
            let list = HostList::parse(&record.name).map_err(|problem| record.place.fail(problem))?;
            if list.count == 0 && subject == Subject::Nodes {
                return Err(record.place.fail(Problem::new("`NodeName` is empty", "name the nodes after it")));
            }
            count += list.count;
            if count > MAX_MACHINES {
                let cause = format!("with {}, the nodes pass the limit of {MAX_MACHINES}", quoted(&record.name));
                return Err(record.place.fail(Problem::new(cause, "check the ranges")));
            }
            Ok((record, list))
        });
        lists.collect()
    }
}
