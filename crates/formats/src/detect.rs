//! Tells a file's format from its content, and hands it to the reader for that.

use std::str::FromStr;

use loadloom_core::did_you_mean;

use crate::text::dialect::Dialect;
use crate::{ClusterFile, Error, Problem, Source, WorkloadFile, cluster, dax, etc, nextflow, swf, tasks, wfformat};

/// A format that can be read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// The task table.
    Tasks,
    /// The Standard Workload Format.
    Swf,
    /// WfCommons WfFormat.
    WfFormat,
    /// Pegasus DAX.
    Dax,
    /// A Nextflow trace.
    Nextflow,
    /// A matrix of expected times to compute.
    Etc,
    /// The cluster table.
    Cluster,
    /// The cluster in TOML.
    ClusterToml,
}

impl Format {
    /// All formats.
    pub const ALL: [Self; 8] = [
        Self::Tasks,
        Self::Swf,
        Self::WfFormat,
        Self::Dax,
        Self::Nextflow,
        Self::Etc,
        Self::Cluster,
        Self::ClusterToml,
    ];

    /// Its name for `--format`, and in the output of `inspect`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Tasks => "tasks",
            Self::Swf => "swf",
            Self::WfFormat => "wfformat",
            Self::Dax => "dax",
            Self::Nextflow => "nextflow",
            Self::Etc => "etc",
            Self::Cluster => "cluster",
            Self::ClusterToml => "cluster-toml",
        }
    }
}

impl FromStr for Format {
    type Err = Problem;

    fn from_str(text: &str) -> Result<Self, Problem> {
        let name = match text {
            "csv" | "tsv" | "table" => "tasks",
            "toml" => "cluster-toml",
            name => name,
        };
        let unknown =
            || Problem::new(format!("there is no format `{text}`"), did_you_mean(text, Self::ALL.map(Self::name)));
        Self::ALL.into_iter().find(|format| format.name() == name).ok_or_else(unknown)
    }
}

/// The content of a file.
#[derive(Clone, Debug)]
pub enum Input {
    /// Tasks.
    Workload(WorkloadFile),
    /// Machines.
    Cluster(ClusterFile),
}

/// Reads a workload or a cluster.
pub fn read_any(source: &Source<'_>, format: Option<Format>) -> Result<Input, Error> {
    read(source, format, Format::Tasks)
}

/// Reads a workload.
pub fn read_workload(source: &Source<'_>, format: Option<Format>) -> Result<WorkloadFile, Error> {
    match read(source, format, Format::Tasks)? {
        Input::Workload(file) => Ok(file),
        Input::Cluster(file) => {
            let cure = "give machines with --cluster; a task table needs a `work` column";
            Err(Problem::new("this file describes machines, not tasks", cure).at(&file.name, 1))
        }
    }
}

/// Reads a cluster.
pub fn read_cluster(source: &Source<'_>) -> Result<ClusterFile, Error> {
    match read(source, None, Format::Cluster)? {
        Input::Cluster(file) => Ok(file),
        Input::Workload(file) => {
            let cure = "give a table of machines with `name` and `cores`, or TOML with [[machine]] entries";
            Err(Problem::new("this file holds tasks, not machines", cure).at(&file.name, 1))
        }
    }
}

/// A table that could be either kind is read as `expected`.
fn read(source: &Source<'_>, format: Option<Format>, expected: Format) -> Result<Input, Error> {
    source.with_lines(|lines| {
        if lines.preview().trim().is_empty() {
            return Err(
                lines.fail(Problem::new("the file is empty", "check the path, and that it was written in full"))
            );
        }
        let mut input = match format.unwrap_or_else(|| detect(lines.preview(), expected)) {
            Format::Tasks => Input::Workload(tasks::read(lines)?),
            Format::Swf => Input::Workload(swf::read(lines)?),
            Format::WfFormat => Input::Workload(wfformat::read(lines)?),
            Format::Dax => Input::Workload(dax::read(lines)?),
            Format::Nextflow => Input::Workload(nextflow::read(lines)?),
            Format::Etc => Input::Workload(etc::read(lines)?),
            Format::Cluster => Input::Cluster(cluster::read_table(lines)?),
            Format::ClusterToml => Input::Cluster(cluster::read_toml(lines)?),
        };
        if lines.recoded {
            let (Input::Workload(WorkloadFile { notes, .. }) | Input::Cluster(ClusterFile { notes, .. })) = &mut input;
            notes.warn(lines.name(), None, "the text is not UTF-8, and was read as Windows-1252");
        }
        Ok(input)
    })
}

fn detect(preview: &str, expected: Format) -> Format {
    let content = || preview.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#'));
    let first = content().next().unwrap_or_default();
    match first.bytes().next() {
        Some(b'{') => return Format::WfFormat,
        Some(b'<') => return Format::Dax,
        _ if etc::is_header(first) => return Format::Etc,
        _ => {}
    }
    let header = Dialect::sniff(preview, |name| {
        tasks::SCHEMA.position(name).or(cluster::SCHEMA.position(name)).or(nextflow::SCHEMA.position(name)).is_some()
    })
    .header;
    let count = |known: &dyn Fn(&str) -> bool| header.iter().filter(|name| known(name)).count();
    let (in_tasks, in_cluster) =
        (|name: &str| tasks::SCHEMA.position(name), |name: &str| cluster::SCHEMA.position(name));
    let has_work = count(&|name| tasks::SCHEMA.is_required(name)) > 0;
    let only_tasks = count(&|name| in_tasks(name).is_some() && in_cluster(name).is_none());
    let only_cluster = count(&|name| in_cluster(name).is_some() && in_tasks(name).is_none());
    let no_table = !has_work && count(&|name| in_tasks(name).or(in_cluster(name)).is_some()) == 0;

    let commented = first.starts_with(';') && first.contains(char::is_alphabetic) && no_table;
    if commented || content().find(|line| !line.starts_with(';')).is_some_and(swf::is_job) {
        Format::Swf
    } else if no_table && (first.starts_with('[') || first.contains('=')) {
        Format::ClusterToml
    } else if has_work {
        Format::Tasks
    } else if count(&|name| ["realtime", "native_id", "peak_rss"].contains(&name)) > 0 {
        Format::Nextflow
    } else if only_cluster > only_tasks {
        Format::Cluster
    } else {
        expected
    }
}
