//! The flags that say how a file is to be read.

use loadloom_formats::{Columns, Format, Source, read_cluster};

use super::replay::{Offering, format, read_from};
use crate::console;
use crate::{Cluster, Error};

/// Reads the value of `--columns` or `--cluster-columns`.
pub(super) fn columns(text: &str) -> Result<Columns, String> {
    text.parse().map_err(|problem: loadloom_formats::Problem| problem.to_string())
}

/// Reads a table with `reader`, by the user's names for its columns.
pub(super) fn read_with<T>(
    source: &Source<'_>,
    columns: Option<&Columns>,
    reader: impl FnOnce(&Source<'_>) -> Result<T, loadloom_formats::Error>,
) -> Result<T, Error> {
    read_from(source, |source| reader(&source.clone().with_columns(columns.cloned().unwrap_or_default())))
}

/// Reads the file of `--cluster`, if there is one, and tells the user what the reader has to say.
pub(super) fn cluster(source: Option<&Source<'_>>, columns: Option<&Columns>) -> Result<Option<Cluster>, Error> {
    if source.is_none() && columns.is_some() {
        return Err(Error::input("there are --cluster-columns but no --cluster", "name the file of machines"));
    }
    let cluster = source.map(|source| read_with(source, columns, read_cluster).map(Cluster)).transpose()?;
    console::warn(cluster.iter().flat_map(Cluster::warnings));
    Ok(cluster)
}

#[derive(clap::Args)]
pub(super) struct Reading {
    /// The file's format [default: told from the content]
    #[arg(long, value_parser = Offering::formats(), help_heading = "Input")]
    format: Option<String>,

    /// Your names for our columns, as in 'work=Duration (min),id=Job'; or all names, in order, of a file with no header
    #[arg(long, value_name = "NAMES", value_parser = columns, help_heading = "Input")]
    columns: Option<Columns>,
}

impl Reading {
    pub(super) fn read<T>(
        &self,
        source: &Source<'_>,
        reader: impl FnOnce(&Source<'_>, Option<Format>) -> Result<T, loadloom_formats::Error>,
    ) -> Result<T, Error> {
        let format = format(self.format.as_deref())?;
        read_with(source, self.columns.as_ref(), |source| reader(source, format))
    }
}
