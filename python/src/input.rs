//! Workloads, clusters and options, as `_inputs.py` and `_options.py` hand them over.

use std::path::PathBuf;
use std::sync::Arc;

use loadloom::{Cluster, Error, OptionValue, Workload};
use loadloom_formats::generate::{ClusterRecipe, TaskRecipe};
use loadloom_formats::{
    ClusterFile, Format, Frame, Notes, Problem, Source, Values, WorkloadFile, read_cluster, read_workload,
};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;

#[derive(FromPyObject)]
enum Column {
    /// The bytes of an array of `float64`.
    Numbers(PyBackedBytes),
    Texts(Vec<String>),
}

/// A table in memory.
#[derive(FromPyObject)]
pub(crate) struct Table {
    columns: Vec<(String, Column)>,
}

impl From<Table> for Frame {
    fn from(table: Table) -> Self {
        let values = |column| match column {
            Column::Numbers(bytes) => {
                Values::Numbers(bytes.as_chunks().0.iter().copied().map(f64::from_ne_bytes).collect())
            }
            Column::Texts(texts) => Values::Texts(texts),
        };
        Self(table.columns.into_iter().map(|(name, column)| (name, values(column))).collect())
    }
}

#[derive(FromPyObject)]
enum Content {
    Table(Table),
    File(PathBuf),
    /// The options of `loadloom generate`.
    Recipe(Vec<(String, String)>),
}

/// A workload or a cluster, with its format and the user's names for its columns.
#[derive(FromPyObject)]
pub(crate) struct Input {
    content: Content,
    format: Option<String>,
    columns: Option<String>,
}

const WORKLOAD: &str = "<workload>";
const CLUSTER: &str = "<cluster>";

fn recipe<R: Default>(
    settings: &[(String, String)],
    set: fn(&mut R, &str, &str) -> Result<(), Problem>,
) -> Result<R, Problem> {
    let mut recipe = R::default();
    settings.iter().try_for_each(|(key, text)| set(&mut recipe, key, text).map_err(|problem| problem.within(key)))?;
    Ok(recipe)
}

impl Input {
    /// Its path, or else its name in messages as a workload.
    pub(crate) fn path(&self) -> PathBuf {
        if let Content::File(path) = &self.content { path.clone() } else { WORKLOAD.into() }
    }

    /// Reads a file, or a table that messages call `name`.
    fn read<T>(
        self,
        name: &str,
        reader: impl FnOnce(&Source<'_>) -> Result<T, loadloom_formats::Error>,
    ) -> Result<T, Error> {
        let columns = self.columns.map(|text| text.parse()).transpose().map_err(Error::problem)?.unwrap_or_default();
        let read = |source: Source<'_>| reader(&source.with_columns(columns)).map_err(Error::file);
        match self.content {
            Content::File(path) => read(Source::Path(path)),
            Content::Table(table) => read(Source::Frame(name, &table.into())),
            Content::Recipe(_) => Err(Error::input("a recipe is only for simulations", "give a file or a table")),
        }
    }

    pub(crate) fn commands(self, sweep: &loadloom_formats::Sweep) -> Result<WorkloadFile, Error> {
        self.read(WORKLOAD, |source| loadloom_formats::read_commands(source, sweep))
    }

    pub(crate) fn workload(self, seed: u64) -> Result<Workload, Error> {
        if let Content::Recipe(settings) = &self.content {
            let tasks =
                recipe(settings, TaskRecipe::set).and_then(|recipe| recipe.build(seed)).map_err(Error::problem)?;
            return Ok(Workload::new(WorkloadFile::generated(WORKLOAD, tasks)));
        }
        let format = self.format.as_deref().map(str::parse).transpose().map_err(Error::problem)?;
        self.read(WORKLOAD, |source| read_workload(source, format)).map(Workload::new)
    }

    pub(crate) fn cluster(self, seed: u64) -> Result<Cluster, Error> {
        let Content::Recipe(settings) = &self.content else { return self.read(CLUSTER, read_cluster).map(Cluster) };
        let machines =
            recipe(settings, ClusterRecipe::set).and_then(|recipe| recipe.build(seed)).map_err(Error::problem)?;
        let (name, cluster) = (CLUSTER.to_owned(), Arc::new(machines));
        Ok(Cluster(ClusterFile { name, format: Format::Cluster, cluster, notes: Notes::default() }))
    }
}

/// The value of an option.
#[derive(FromPyObject)]
pub(crate) enum Setting {
    Switch(bool),
    Number(f64),
    Text(String),
}

impl From<Setting> for OptionValue {
    fn from(setting: Setting) -> Self {
        match setting {
            Setting::Switch(on) => Self::Switch(on),
            Setting::Number(number) => Self::Number(number),
            Setting::Text(text) => Self::Text(text),
        }
    }
}
