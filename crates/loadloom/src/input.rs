//! Workloads and clusters, as the library offers them.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use loadloom_formats::{ClusterFile, Source, WorkloadFile, read_cluster, read_workload};

use crate::Error;

/// Tasks to schedule. Cloning is cheap.
#[derive(Clone)]
pub struct Workload(#[doc(hidden)] pub Arc<WorkloadFile>);

impl Workload {
    /// Reads a file in any workload format, plain or packed with gzip, zstd or zip.
    pub fn read(path: impl AsRef<Path>) -> Result<Self, Error> {
        read_workload(&Source::Path(path.as_ref().to_owned()), None).map(Self::new).map_err(Error::file)
    }

    /// Reads the content of such a file.
    pub fn parse(content: impl AsRef<[u8]>) -> Result<Self, Error> {
        read_workload(&Source::Bytes("<workload>", content.as_ref()), None).map(Self::new).map_err(Error::file)
    }

    #[doc(hidden)]
    pub fn new(file: WorkloadFile) -> Self {
        Self(Arc::new(file))
    }

    /// How many tasks there are.
    pub fn task_count(&self) -> usize {
        self.0.workload.count()
    }

    /// What the reader ignored or skipped, and why.
    pub fn warnings(&self) -> Vec<String> {
        self.0.notes.messages(&self.0.name)
    }
}

impl fmt::Debug for Workload {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Workload").field("name", &self.0.name).field("tasks", &self.task_count()).finish()
    }
}

/// Machines to schedule on. Cloning is cheap.
#[derive(Clone)]
pub struct Cluster(#[doc(hidden)] pub ClusterFile);

impl Cluster {
    /// Reads a cluster table or TOML file.
    pub fn read(path: impl AsRef<Path>) -> Result<Self, Error> {
        read_cluster(&Source::Path(path.as_ref().to_owned())).map(Self).map_err(Error::file)
    }

    /// Reads the content of such a file.
    pub fn parse(content: impl AsRef<[u8]>) -> Result<Self, Error> {
        read_cluster(&Source::Bytes("<cluster>", content.as_ref())).map(Self).map_err(Error::file)
    }

    /// How many machines there are.
    pub fn machine_count(&self) -> usize {
        self.0.cluster.count()
    }

    /// What the reader ignored or skipped, and why.
    pub fn warnings(&self) -> Vec<String> {
        self.0.notes.messages(&self.0.name)
    }
}

impl fmt::Debug for Cluster {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Cluster").field("name", &self.0.name).field("machines", &self.machine_count()).finish()
    }
}
