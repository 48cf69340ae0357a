//! Opens a file, and hands it to the reader for its format.

use crate::detect::detect;
use crate::logs::{batsim, google, grid_engine, lsf, mappings, pbs, philly};
use crate::text::dialect::Dialect;
use crate::text::lines::Lines;
use crate::text::source::EachFile;
use crate::{
    ClusterFile, Error, Format, Problem, Source, WorkloadFile, alibaba, alibaba_gpu, cluster, dax, etc, kubernetes,
    nextflow, slurm, swf, tasks, vms, wfformat,
};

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
    let wanted = |preview: &str| match (
        expected,
        detect(preview, source.columns(), Format::ClusterToml).unwrap_or(Format::ClusterToml),
    ) {
        (Format::Cluster, Format::ClusterToml) => {
            let is_cores = |name: &str| cluster::SCHEMA.may_be(name, "cores");
            cluster::SCHEMA.is_met_by(&Dialect::sniff_with(preview, source.columns(), is_cores).header)
        }
        (Format::Cluster, found) => [Format::Cluster, Format::AlibabaGpu, Format::SlurmNodes].contains(&found),
        (_, found) => ![Format::Cluster, Format::ClusterToml, Format::SlurmNodes].contains(&found),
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
        let format = format.map_or_else(|| detect(lines.preview(), lines.columns(), expected), Ok);
        let format = format.map_err(|problem| lines.fail(problem))?;
        let is_no_table = [
            Format::Swf,
            Format::SlurmJobComp,
            Format::Pbs,
            Format::Lsf,
            Format::GridEngine,
            Format::Philly,
            Format::Batsim,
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
            Format::SlurmJobComp => Input::Workload(slurm::jobcomp::read(lines)?),
            Format::Pbs => Input::Workload(pbs::read(lines)?),
            Format::Lsf => Input::Workload(lsf::read(lines)?),
            Format::GridEngine => Input::Workload(grid_engine::read(lines)?),
            // The archive's own files have no header, and begin with the fields of SWF.
            Format::Gwf
                if lines
                    .preview()
                    .lines()
                    .find(|line| !line.is_empty() && !line.starts_with('#'))
                    .is_some_and(swf::is_job) =>
            {
                Input::Workload(swf::read(lines)?)
            }
            Format::Parallel | Format::Gwf | Format::Azure | Format::OpenDc => {
                Input::Workload(mappings::read(lines, format)?)
            }
            Format::Google2011 | Format::Google2019 => Input::Workload(google::read(lines, format)?),
            Format::Philly => Input::Workload(philly::read(lines)?),
            Format::Batsim => Input::Workload(batsim::read(lines)?),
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
