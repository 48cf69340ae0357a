//! Writes a folder, whole or not at all. Of Slurm's answers only the keys and columns that a replay reads are kept, so
//! no path, address or comment gets into it.

use std::borrow::Cow;
use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use super::names::{Name, Names};
use super::{ABOUT, About, CLUSTER, Listing};
use crate::slurm::conf::{GROUP_KEYS, NODE_KEYS};
use crate::slurm::scheduler::{KEYS, options};
use crate::slurm::settings::pairs;
use crate::write::Rows;
use crate::{Error, Problem};

/// The value of a key in what `scontrol show` prints; empty if it has none.
pub fn scontrol_value<'a>(text: &'a str, key: &str) -> &'a str {
    text.lines().flat_map(pairs).find(|(own, _)| own.eq_ignore_ascii_case(key)).map_or("", |(_, value)| value)
}

/// Seconds since 1970, as Slurm's commands take a time where `TZ` is UTC.
pub fn slurm_time(seconds: f64) -> String {
    crate::clock::civil(seconds).map(|time| time.to_string()).unwrap_or_default()
}

/// The seconds of a period, as `scontrol show` prints one.
pub fn slurm_period(text: &str) -> Option<f64> {
    crate::slurm::values::period(text).ok()
}

/// A folder that is being written.
pub struct FolderWriter {
    target: PathBuf,
    draft: TempDir,
    /// Absent if names are kept.
    names: Option<Names>,
}

fn unwritable(path: &Path, error: &io::Error) -> Error {
    Problem::new(format!("cannot write it: {error}"), "check the path, its permissions and the free space")
        .at(&path.display().to_string(), None)
}

/// The names in the value of a key of `scontrol show`.
fn names_in(key: &str) -> Name {
    match key {
        "NodeName" | "Nodes" => Name::Nodes,
        "PartitionName" | "Partitions" => Name::Partition,
        "AvailableFeatures" | "Features" | "Feature" => Name::Feature,
        "QOS" => Name::Qos,
        "ClusterName" => Name::Cluster,
        "Gres" | "CfgTRES" | "TRESBillingWeights" | "PriorityWeightTRES" | "Licenses" => Name::Resources,
        _ => Name::None,
    }
}

impl FolderWriter {
    /// Begins a folder at `target`, where there must be nothing but an empty one.
    pub fn new(target: &Path, replaces_names: bool) -> Result<Self, Error> {
        if target.exists() && !fs::read_dir(target).is_ok_and(|mut entries| entries.next().is_none()) {
            let problem = Problem::new("this is there already", "name a new folder, or remove this one");
            return Err(problem.at(&target.display().to_string(), None));
        }
        let fail = |error| unwritable(target, &error);
        let target = if target.exists() { target.canonicalize() } else { std::path::absolute(target) }.map_err(fail)?;
        let parent = target.parent().unwrap_or(&target);
        // It may have what Slurm hides from other users.
        let private = fs::Permissions::from_mode(0o700);
        let draft =
            tempfile::Builder::new().prefix(".loadloom").permissions(private).tempdir_in(parent).map_err(fail)?;
        Ok(Self { target, draft, names: replaces_names.then(Names::default) })
    }

    fn cell<'a>(&mut self, kind: Name, text: &'a str) -> Cow<'a, str> {
        let text = if kind == Name::State { text.split([' ', ',']).next().unwrap_or_default() } else { text };
        self.names.as_mut().map_or(text.into(), |names| names.replace(kind, text))
    }

    fn write(&self, file: &str, text: &str) -> Result<(), Error> {
        fs::write(self.draft.path().join(file), text).map_err(|error| unwritable(&self.target, &error))
    }

    /// Writes what `scontrol show` has printed of the configuration, and on one line each of the nodes and partitions.
    pub fn cluster(&mut self, config: &str, nodes: &str, partitions: &str) -> Result<(), Error> {
        let mut text = String::new();
        for (listing, keys) in [(config, KEYS), (nodes, NODE_KEYS), (partitions, GROUP_KEYS)] {
            for line in listing.lines() {
                let mut kept = Vec::new();
                for (key, value) in pairs(line).take(if keys == KEYS { 1 } else { usize::MAX }) {
                    let subjects = ["NodeName", "PartitionName"].iter().filter(|_| keys != KEYS);
                    let Some(key) = keys.iter().chain(subjects).find(|own| own.eq_ignore_ascii_case(key)) else {
                        continue;
                    };
                    // The rest of it is the path of a socket.
                    let expiry =
                        options(value).find(|(key, _)| key == "cred_expire").map(|(key, it)| format!("{key}={it}"));
                    let value = if *key == "AuthInfo" {
                        expiry.unwrap_or_default().into()
                    } else {
                        self.cell(names_in(key), value)
                    };
                    kept.extend((!value.is_empty()).then(|| format!("{key}={value}")));
                }
                text.extend((!kept.is_empty()).then(|| kept.join(" ") + "\n"));
            }
        }
        self.write(CLUSTER, &text)
    }

    /// Writes a table, whose rows have the cells of the listing's columns.
    pub fn table<'a, R>(&mut self, listing: Listing, rows: impl Iterator<Item = R>) -> Result<(), Error>
    where
        R: IntoIterator<Item = &'a str>,
    {
        let path = self.draft.path().join(listing.file);
        let write = || {
            let mut file = BufWriter::new(File::create(path)?);
            let mut out = Rows::new(&mut file, listing.names())?;
            for row in rows {
                for (&(_, kind), cell) in listing.columns.iter().zip(row) {
                    out.text(&self.cell(kind, cell.trim()).replace('"', "'").replace(char::is_control, " "))?;
                }
                out.end_row()?;
            }
            out.finish()?;
            file.flush()
        };
        write().map_err(|error| unwritable(&self.target, &error))
    }

    /// Puts the folder in its place.
    pub fn finish(self, about: &About) -> Result<(), Error> {
        self.write(ABOUT, &about.text())?;
        fs::rename(self.draft.path(), &self.target).map_err(|error| unwritable(&self.target, &error))
    }
}
