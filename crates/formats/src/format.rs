//! The formats that can be read, and their names.

use std::str::FromStr;

use loadloom_core::did_you_mean;

use crate::Problem;

macro_rules! formats {
    ($($(#[$doc:meta])* $variant:ident $name:literal)*) => {
        /// A format that can be read.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Format { $($(#[$doc])* $variant),* }

        impl Format {
            /// All formats.
            pub const ALL: [Self; [$($name),*].len()] = [$(Self::$variant),*];

            /// Its name for `--format`, and in the output of `inspect`.
            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => $name),* }
            }
        }
    };
}

formats! {
    /// The task table.
    Tasks "tasks"
    /// The Standard Workload Format.
    Swf "swf"
    /// What Slurm's `sacct` prints.
    Sacct "sacct"
    /// slurmctld's log of completed jobs.
    SlurmJobComp "slurm-jobcomp"
    /// The accounting log of PBS or Torque.
    Pbs "pbs"
    /// LSF's `lsb.acct`.
    Lsf "lsf"
    /// Grid Engine's accounting.
    GridEngine "grid-engine"
    /// GNU parallel's job log.
    Parallel "parallel"
    /// The Grid Workloads Format.
    Gwf "gwf"
    /// `task_events` of Google's trace of 2011.
    Google2011 "google-2011"
    /// `instance_events` of Google's trace of 2019.
    Google2019 "google-2019"
    /// Azure's table of VMs.
    Azure "azure"
    /// The jobs of Microsoft's Philly trace.
    Philly "philly"
    /// A workload of Batsim.
    Batsim "batsim"
    /// OpenDC's tasks.
    OpenDc "opendc"
    /// WfCommons WfFormat.
    WfFormat "wfformat"
    /// Pegasus DAX.
    Dax "dax"
    /// A Nextflow trace.
    Nextflow "nextflow"
    /// A matrix of expected times to compute.
    Etc "etc"
    /// `batch_task` of Alibaba's 2018 trace.
    Alibaba2018 "alibaba-2018"
    /// The nodes or the pods of Alibaba's GPU trace of 2023.
    AlibabaGpu "alibaba-gpu-2023"
    /// Nodes, pods or both, from `kubectl get -o json`.
    Kubernetes "kubernetes"
    /// A PlanetLab day: a file of percentages for each VM.
    PlanetLab "planetlab"
    /// Bitbrains' files, one for each VM.
    Bitbrains "bitbrains"
    /// The long table of what VMs use over time.
    Use "use"
    /// The cluster table.
    Cluster "cluster"
    /// The cluster in TOML.
    ClusterToml "cluster-toml"
    /// slurm.conf, or what `scontrol show nodes` or `sinfo` prints.
    SlurmNodes "slurm-nodes"
    /// The folder that `loadloom collect` writes.
    SlurmFolder "slurm-folder"
}

impl FromStr for Format {
    type Err = Problem;

    fn from_str(text: &str) -> Result<Self, Problem> {
        let name = match text {
            "csv" | "tsv" | "table" | "xlsx" | "parquet" => "tasks",
            "toml" => "cluster-toml",
            "torque" => "pbs",
            "sge" => "grid-engine",
            "sinfo" => "slurm-nodes",
            name => name,
        };
        let unknown =
            || Problem::new(format!("there is no format `{text}`"), did_you_mean(text, Self::ALL.map(Self::name)));
        Self::ALL.into_iter().find(|format| format.name() == name).ok_or_else(unknown)
    }
}
