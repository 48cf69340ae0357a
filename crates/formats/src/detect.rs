//! Tells a file's format from its content, and hands it to the reader for that.

use std::str::FromStr;

use loadloom_core::did_you_mean;

use crate::text::dialect::Dialect;
use crate::text::lines::Lines;
use crate::text::source::EachFile;
use crate::{
    ClusterFile, Columns, Error, Problem, Source, WorkloadFile, alibaba, alibaba_gpu, cluster, dax, etc, kubernetes,
    nextflow, slurm, swf, tasks, vms, wfformat,
};

/// A format that can be read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// The task table.
    Tasks,
    /// The Standard Workload Format.
    Swf,
    /// What Slurm's `sacct` prints.
    Sacct,
    /// WfCommons WfFormat.
    WfFormat,
    /// Pegasus DAX.
    Dax,
    /// A Nextflow trace.
    Nextflow,
    /// A matrix of expected times to compute.
    Etc,
    /// `batch_task` of Alibaba's 2018 trace.
    Alibaba2018,
    /// The nodes or the pods of Alibaba's GPU trace of 2023.
    AlibabaGpu,
    /// Nodes, pods or both, from `kubectl get -o json`.
    Kubernetes,
    /// A PlanetLab day: a file of percentages for each VM.
    PlanetLab,
    /// Bitbrains' files, one for each VM.
    Bitbrains,
    /// The long table of what VMs use over time.
    Use,
    /// The cluster table.
    Cluster,
    /// The cluster in TOML.
    ClusterToml,
    /// slurm.conf, or what `scontrol show nodes` prints.
    SlurmNodes,
    /// The folder that `loadloom collect` writes.
    SlurmFolder,
}

impl Format {
    /// All formats.
    pub const ALL: [Self; 17] = [
        Self::Tasks,
        Self::Swf,
        Self::Sacct,
        Self::WfFormat,
        Self::Dax,
        Self::Nextflow,
        Self::Etc,
        Self::Alibaba2018,
        Self::AlibabaGpu,
        Self::Kubernetes,
        Self::PlanetLab,
        Self::Bitbrains,
        Self::Use,
        Self::Cluster,
        Self::ClusterToml,
        Self::SlurmNodes,
        Self::SlurmFolder,
    ];

    /// Its name for `--format`, and in the output of `inspect`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Tasks => "tasks",
            Self::Swf => "swf",
            Self::Sacct => "sacct",
            Self::WfFormat => "wfformat",
            Self::Dax => "dax",
            Self::Nextflow => "nextflow",
            Self::Etc => "etc",
            Self::Alibaba2018 => "alibaba-2018",
            Self::AlibabaGpu => "alibaba-gpu-2023",
            Self::Kubernetes => "kubernetes",
            Self::PlanetLab => "planetlab",
            Self::Bitbrains => "bitbrains",
            Self::Use => "use",
            Self::Cluster => "cluster",
            Self::ClusterToml => "cluster-toml",
            Self::SlurmNodes => "slurm-nodes",
            Self::SlurmFolder => "slurm-folder",
        }
    }
}

impl FromStr for Format {
    type Err = Problem;

    fn from_str(text: &str) -> Result<Self, Problem> {
        let name = match text {
            "csv" | "tsv" | "table" | "xlsx" | "parquet" => "tasks",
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
            let cure = "give machines with --cluster; a task table needs a `work` column, or --columns work=NAME";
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
    let is_wanted = format.is_none_or(|format| format == Format::SlurmFolder) && source.columns().is_empty();
    if let Some(folder) = source.path().filter(|path| is_wanted && slurm::folder::is_folder(path)) {
        let (workload, cluster) = slurm::folder::read(folder)?;
        return Ok(if expected == Format::Cluster { Input::Cluster(cluster) } else { Input::Workload(workload) });
    }
    // A workbook may have a sheet of tasks, one of machines, and others.
    let wanted = |preview: &str| match (expected, detect(preview, source.columns(), Format::ClusterToml)) {
        (Format::Cluster, Format::ClusterToml) => {
            let is_cores = |name: &str| cluster::SCHEMA.may_be(name, "cores");
            cluster::SCHEMA.is_met_by(&Dialect::sniff_with(preview, source.columns(), is_cores).header)
        }
        (Format::Cluster, found) => [Format::Cluster, Format::AlibabaGpu].contains(&found),
        (_, found) => ![Format::Cluster, Format::ClusterToml].contains(&found),
    };
    let has_files = format.is_none_or(|format| [Format::PlanetLab, Format::Bitbrains].contains(&format));
    let mut files = vms::Files::new(format);
    let mut add = |lines: &mut Lines<'_>| files.add(lines);
    let each_file = (has_files && source.columns().is_empty())
        .then_some(EachFile { is_first: vms::is_part_of_trace, read: &mut add });
    let single = source.with_lines_or_files(&wanted, each_file, |lines| {
        if lines.preview().trim().is_empty() {
            return Err(
                lines.fail(Problem::new("the file is empty", "check the path, and that it was written in full"))
            );
        }
        if lines.preview().starts_with("apiVersion:") {
            return Err(
                lines.fail(Problem::new("this is Kubernetes' YAML, which is not read", "give kubectl `-o json`"))
            );
        }
        let format = format.unwrap_or_else(|| detect(lines.preview(), lines.columns(), expected));
        let is_no_table = [
            Format::Swf,
            Format::WfFormat,
            Format::Dax,
            Format::Etc,
            Format::Kubernetes,
            Format::PlanetLab,
            Format::ClusterToml,
            Format::SlurmNodes,
        ]
        .contains(&format);
        if is_no_table && !lines.columns().is_empty() {
            let cause = format!("columns are named, and the file is read as `{}`, which has none", format.name());
            return Err(Problem::new(cause, "leave the names out, or give --format").at(lines.name(), None));
        }
        let mut input = match format {
            Format::Tasks => Input::Workload(tasks::read(lines)?),
            Format::Swf => Input::Workload(swf::read(lines)?),
            Format::Sacct => Input::Workload(slurm::sacct::read(lines)?),
            Format::SlurmNodes => Input::Cluster(slurm::nodes::read(lines)?),
            Format::SlurmFolder => {
                return Err(
                    Problem::new("this is no folder", "name one that `loadloom collect` wrote").at(lines.name(), None)
                );
            }
            Format::WfFormat => Input::Workload(wfformat::read(lines)?),
            Format::Dax => Input::Workload(dax::read(lines)?),
            Format::Nextflow => Input::Workload(nextflow::read(lines)?),
            Format::Etc => Input::Workload(etc::read(lines)?),
            Format::Alibaba2018 => Input::Workload(alibaba::read(lines)?),
            Format::AlibabaGpu => alibaba_gpu::read(lines)?,
            Format::Kubernetes => kubernetes::read(lines, expected == Format::Cluster)?,
            Format::PlanetLab | Format::Bitbrains => {
                let mut files = vms::Files::new(Some(format));
                files.add(lines)?;
                Input::Workload(files.finish(lines.name())?)
            }
            Format::Use => Input::Workload(vms::table::read(lines)?),
            Format::Cluster if expected == Format::Cluster => {
                Input::Cluster(cluster::read_table(lines, cluster::SCHEMA.option)?)
            }
            Format::Cluster => Input::Cluster(cluster::read_table(lines, tasks::SCHEMA.option)?),
            Format::ClusterToml => Input::Cluster(cluster::read_toml(lines)?),
        };
        let (Input::Workload(WorkloadFile { notes, .. }) | Input::Cluster(ClusterFile { notes, .. })) = &mut input;
        lines.warn(notes);
        Ok(input)
    })?;
    single.map_or_else(|| files.finish(&source.name()).map(Input::Workload), Ok)
}

fn detect(preview: &str, given: &Columns, expected: Format) -> Format {
    let content = || preview.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with(['#', '`']));
    let first = content().next().unwrap_or_default();
    match first.bytes().next() {
        Some(b'{') if kubernetes::is_list(preview) => return Format::Kubernetes,
        Some(b'{') => return Format::WfFormat,
        Some(b'<') => return Format::Dax,
        _ if etc::is_header(first) => return Format::Etc,
        _ if given.is_empty() && vms::bitbrains::is_header(first) => return Format::Bitbrains,
        _ => {}
    }
    if let Some(format) = slurm::detect(preview, given) {
        return format;
    }
    let header = Dialect::sniff_with(preview, given, |name| {
        tasks::SCHEMA.has(name) || cluster::SCHEMA.has(name) || nextflow::SCHEMA.has(name)
    })
    .header;
    let count = |known: &dyn Fn(&str) -> bool| header.iter().take(1000).filter(|name| known(name)).count();
    let (in_tasks, in_cluster) = (|name: &str| tasks::SCHEMA.has(name), |name: &str| cluster::SCHEMA.has(name));
    let has_work =
        count(&|name| ["work", "runtime", "run_time"].contains(&name) || tasks::SCHEMA.type_in(name).is_some()) > 0;
    // Our own name for a column counts for more than what people also call one of the other table.
    let is_only = |own: bool, other: bool, read: bool, also: bool| read && (!also || own && !other);
    let exactly = |name: &str| (tasks::SCHEMA.has_exactly(name), cluster::SCHEMA.has_exactly(name));
    let only_tasks = count(&|name| is_only(exactly(name).0, exactly(name).1, in_tasks(name), in_cluster(name)));
    let only_cluster = count(&|name| is_only(exactly(name).1, exactly(name).0, in_cluster(name), in_tasks(name)));
    let no_table =
        count(&|name| !name.starts_with(['[', ';']) && !name.contains('=') && (in_tasks(name) || in_cluster(name)))
            == 0;

    if !has_work && given.is_empty() && alibaba_gpu::is_list(preview) {
        return Format::AlibabaGpu;
    } else if !has_work && alibaba::detect(preview, given) {
        return Format::Alibaba2018;
    }
    let commented = first.starts_with(';') && first.contains(char::is_alphabetic) && no_table;
    if commented || content().find(|line| !line.starts_with(';')).is_some_and(swf::is_job) {
        Format::Swf
    } else if no_table && (first.starts_with('[') || first.contains('=')) {
        Format::ClusterToml
    } else if has_work {
        Format::Tasks
    } else if count(&|name| ["realtime", "native_id", "peak_rss"].contains(&name)) > 0 {
        Format::Nextflow
    } else if tasks::SCHEMA.is_met_by(&header) && (expected != Format::Cluster || only_tasks > only_cluster) {
        Format::Tasks
    } else if vms::table::is_table(preview, given) {
        Format::Use
    } else if only_cluster > only_tasks && (only_cluster > 1 || cluster::SCHEMA.is_met_by(&header)) {
        Format::Cluster
    } else {
        expected
    }
}
