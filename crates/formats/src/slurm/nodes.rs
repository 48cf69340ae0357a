//! The nodes in slurm.conf, or in what `scontrol show nodes` prints, as a cluster.

use std::sync::Arc;

use loadloom_core::{Amounts, ClusterBuilder, MAX_MACHINES, MachineSpec, Marks, Resource, Symbols};

use super::hostlist::HostList;
use super::partitions::Partitions;
use super::scheduler;
use super::settings::{Settings, next_line, pairs};
use super::values::{self, tres};
use crate::cluster::{explain, partition_names};
use crate::error::quoted;
use crate::text::lines::Lines;
use crate::{ClusterFile, Error, Format, Notes, Problem};

/// The most lines that define nodes, partitions or sets of nodes.
const MAX_RECORDS: usize = 1_000_000;

const NODE_KEYS: &[&str] = &[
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
];

const GROUP_KEYS: &[&str] = &["Nodes", "Feature", "PriorityTier", "OverSubscribe"];

/// What a line defines, by the key that it begins with.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Subject {
    Nodes,
    Partition,
    Set,
    Other,
}

const SUBJECTS: [(&str, Subject); 5] = [
    ("NodeName", Subject::Nodes),
    ("PartitionName", Subject::Partition),
    ("NodeSet", Subject::Set),
    ("DownNodes", Subject::Other),
    ("FrontendName", Subject::Other),
];

/// A definition, which goes on until the next begins.
pub(super) struct Record {
    pub(super) subject: Subject,
    pub(super) name: String,
    pub(super) line: u64,
    pub(super) settings: Settings,
}

/// A file's definitions, with no list of nodes spelled out yet.
struct Conf {
    records: Vec<Record>,
    global: Settings,
    /// The line of the first `Include`.
    include: Option<u64>,
}

impl Conf {
    fn read(lines: &mut Lines<'_>) -> Result<Self, Error> {
        let mut conf = Self { records: Vec::new(), global: Settings::of(scheduler::KEYS), include: None };
        let mut text = String::new();
        while let Some(line) = next_line(lines, &mut text)? {
            if text.split_whitespace().next().is_some_and(|word| word.eq_ignore_ascii_case("include")) {
                conf.include.get_or_insert(line);
            }
            for (nth, (key, value)) in pairs(&text).enumerate() {
                match SUBJECTS.iter().find(|(known, _)| nth == 0 && known.eq_ignore_ascii_case(key)) {
                    Some(_) if conf.records.len() == MAX_RECORDS => {
                        let cause = format!("the file is over the limit of {MAX_RECORDS} definitions");
                        return Err(lines.fail(Problem::new(cause, "name nodes that are alike by ranges")));
                    }
                    Some(&(_, subject)) => {
                        let settings = Settings::of(if subject == Subject::Nodes { NODE_KEYS } else { GROUP_KEYS });
                        conf.records.push(Record { subject, name: value.to_owned(), line, settings });
                    }
                    // A partition may have a setting of the same name as one of the whole cluster.
                    None if nth == 0 && conf.global.offer(key, value, line) => {}
                    None => _ = conf.records.last_mut().map(|record| record.settings.offer(key, value, line)),
                }
            }
        }
        conf.apply_defaults();
        Ok(conf)
    }

    /// A definition called DEFAULT gives its values to the later ones.
    fn apply_defaults(&mut self) {
        let mut defaults: [Option<Settings>; 4] = Default::default();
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

    /// The definitions of nodes with their names, once it is sure that there are not too many.
    fn host_lists(&self, file: &str) -> Result<Vec<(&Record, HostList<'_>)>, Error> {
        let mut count = 0;
        let lists = self.records.iter().filter(|record| record.subject == Subject::Nodes).map(|record| {
            let list = HostList::parse(&record.name).map_err(|problem| problem.at(file, record.line))?;
            if list.count == 0 {
                return Err(Problem::new("`NodeName` is empty", "name the nodes after it").at(file, record.line));
            }
            count += list.count;
            if count > MAX_MACHINES {
                let cause = format!("with {}, the nodes pass the limit of {MAX_MACHINES}", quoted(&record.name));
                return Err(Problem::new(cause, "check the ranges").at(file, record.line));
            }
            Ok((record, list))
        });
        lists.collect()
    }
}

/// What a node offers to jobs.
fn spec(file: &str, node: &Settings, books_memory: bool) -> Result<MachineSpec, Error> {
    let count = |key| node.get(file, key, values::count);
    let or_one = |key| count(key).map(|count| count.unwrap_or(1.0));
    let sockets = or_one("Boards")? * or_one("SocketsPerBoard")?;
    let threads = or_one("ThreadsPerCore")?;
    let all = count("CPUTot")?.or(count("CPUs")?).unwrap_or(sockets * or_one("CoresPerSocket")? * threads);
    let listed = node.get(file, "CpuSpecList", |list| values::cores_of(list, threads as u64))?;
    let for_jobs = all - count("CoreSpecCount")?.or(listed).unwrap_or(0.0) * threads;
    let cores = node.get(file, "CfgTRES", |list| values::count(tres(list, "cpu")))?.unwrap_or(for_jobs);
    let mut spec = MachineSpec::with_cores(cores.clamp(1.0, Amounts::limit(Resource::Cores)));

    let listed = node.get(file, "CfgTRES", |list| values::memory(tres(list, "mem")))?;
    // 1 MiB is what Slurm assumes of a node whose memory nobody has stated.
    let memory = node.get(file, "RealMemory", values::memory)?.or(listed).filter(|&mib| mib > 1.0 && books_memory);
    if let Some(mib) = memory {
        let kept = node.get(file, "MemSpecLimit", values::memory)?.unwrap_or(0.0);
        spec.capacity[Resource::Memory] = Amounts::ticks(Resource::Memory, (mib - kept).max(0.0));
    }
    let gpus = node.get(file, "Gres", values::gres_gpus)?.or(node.get(file, "CfgTRES", values::tres_gpus)?);
    spec.capacity[Resource::Gpus] =
        Amounts::ticks(Resource::Gpus, gpus.unwrap_or(0.0).min(Amounts::limit(Resource::Gpus)));
    Ok(spec)
}

pub(crate) fn read(lines: &mut Lines<'_>) -> Result<ClusterFile, Error> {
    const INCLUDED: &str = "give what `scontrol show config; scontrol show nodes` prints, which has it all";
    let (file, conf, mut notes) = (lines.name(), Conf::read(lines)?, Notes::default());
    let (mut names, mut defined_by, mut unwell) = (Symbols::default(), Vec::<&Record>::new(), Vec::new());
    for (record, list) in conf.host_lists(file)? {
        let is_future = record.settings.mentions("State", "FUTURE");
        let added = list.try_for_each(|name| {
            if is_future {
                notes.skip("a node that is there only for the future", record.line);
            } else if names.intern(name).map_err(drop)? as usize == defined_by.len() {
                defined_by.push(record);
            } else {
                notes.skip("a node that is already defined", record.line);
            }
            Ok(())
        });
        added.map_err(|()| Problem::new("the names are over 4 GiB", "shorten them").at(file, record.line))?;
        let mut states = record.settings.text("State").split(|c: char| !c.is_alphabetic() && c != '_');
        if states.any(|state| ["DOWN", "DRAIN", "FAIL"].iter().any(|bad| bad.eq_ignore_ascii_case(state))) {
            unwell.push((record.line, list.count));
        }
    }
    if defined_by.is_empty() {
        let cause =
            if conf.include.is_some() { "defines no nodes, and `Include` is not followed" } else { "defines no nodes" };
        return Err(Problem::new(format!("the file {cause}"), INCLUDED).at(file, conf.include.unwrap_or(1)));
    }
    if conf.include.is_some() {
        notes.warn(file, conf.include, format!("`Include` is not followed; if it has nodes or priorities, {INCLUDED}"));
    }
    if let Some(&(line, _)) = unwell.first() {
        let count: usize = unwell.iter().map(|(_, count)| count).sum();
        notes.warn(
            file,
            line,
            format!("{count} of the nodes are down or drained, the first here; they count as working"),
        );
    }
    scheduler::note(file, &conf.global, &mut notes)?;
    let partitions = conf.records.iter().filter(|record| record.subject == Subject::Partition);
    scheduler::note_partitions(file, partitions.map(|record| (&record.settings, record.line)), &mut notes);

    let partitions = Partitions::of(file, &conf.records, &names, &defined_by, &mut notes)?;
    let select = "SelectTypeParameters";
    let books_memory = !conf.global.has(select) || conf.global.mentions(select, "MEMORY");
    let (mut cluster, mut node) = (ClusterBuilder::default(), 0);
    for alike in defined_by.chunk_by(|a, b| a.line == b.line) {
        let Record { settings, line, .. } = alike[0];
        let spec = spec(file, settings, books_memory)?;
        let stated = Some(settings.text("Partitions")).filter(|list| !values::is_blank(list));
        for _ in alike {
            let marks = match stated.filter(|_| alike.len() == 1) {
                Some(list) => Marks::in_partitions(partition_names(list)),
                None => Marks::in_partitions(partitions.with(node)),
            };
            cluster
                .add_marked(names.get(node as u32), 1, spec, marks)
                .map_err(|error| explain(error).at(file, *line))?;
            node += 1;
        }
    }
    let cluster = Arc::new(cluster.build().map_err(|error| explain(error).at(file, 1))?);
    Ok(ClusterFile { name: file.to_owned(), format: Format::SlurmNodes, cluster, notes })
}
