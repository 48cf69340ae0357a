//! The `[[workload]]` and `[[cluster]]` tables of a study file.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use loadloom_core::Cluster;
use loadloom_formats::generate::{ClusterRecipe, TaskRecipe, VmRecipe};
use loadloom_formats::toml::Item;
use loadloom_formats::{
    ClusterFile, Columns, Error, Frame, Problem, Source, WorkloadFile, files_in, folder, read_cluster, read_machines,
    read_workload,
};
use serde::Serialize;
use sha2::{Digest, Sha256};

use super::axes::{Grid, Settings, Variant, entry, nonempty, text};

/// A file that a study's results depend on.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct InputHash {
    /// Its name, as the study file has it.
    pub file: String,
    /// The SHA-256 of its bytes.
    pub sha256: String,
}

pub(super) fn sha256(text: &str) -> String {
    format!("{:x}", Sha256::digest(text))
}

/// Where a recipe stands, for faults that show only when it is drawn from.
#[derive(Clone, Debug)]
pub(super) struct Place {
    file: String,
    line: Option<u64>,
}

#[derive(Clone, Debug)]
pub(super) enum Tasks {
    File(Arc<WorkloadFile>),
    Recipe(Arc<TaskRecipe>, Place),
    Vms(Arc<VmRecipe>, Place),
}

impl Tasks {
    pub(super) fn build(&self, seed: u64) -> Result<Arc<WorkloadFile>, Error> {
        match self {
            Self::File(file) => Ok(Arc::clone(file)),
            Self::Vms(recipe, place) => recipe.build(&place.file, seed).map(Arc::new),
            Self::Recipe(recipe, Place { file, line }) => {
                let workload = recipe.build(seed).map_err(|problem| problem.at(file, *line))?;
                Ok(Arc::new(WorkloadFile::generated(file, workload)))
            }
        }
    }
}

#[derive(Clone, Debug)]
pub(super) enum Machines {
    /// Those that the workload describes, or else the default ones.
    Own,
    Given(Arc<ClusterFile>),
    Recipe(Arc<ClusterRecipe>, Place),
}

impl Machines {
    pub(super) fn build(&self, workload: &WorkloadFile, seed: u64) -> Result<Arc<Cluster>, Error> {
        match self {
            Self::Own => Ok(workload.default_cluster().0),
            Self::Given(file) => file.working(workload, |_| false),
            Self::Recipe(recipe, Place { file, line }) => {
                recipe.build(seed).map(Arc::new).map_err(|problem| problem.at(file, *line))
            }
        }
    }
}

/// A `[[workload]]` or `[[cluster]]` table.
pub(super) struct Table<'a, T> {
    pub(super) name: String,
    pub(super) variants: Vec<Variant<T>>,
    pub(super) place: Item<'a>,
    pub(super) entries: Vec<Item<'a>>,
}

/// Reads the tables, and the files that they name.
pub(super) struct Reader<'a> {
    /// The study file's name in messages.
    pub(super) name: &'a str,
    /// What paths are relative to.
    pub(super) folder: &'a Path,
    /// Tables in memory, which stand in for the files of their names.
    pub(super) frames: &'a [(String, Frame)],
    pub(super) hashes: Vec<InputHash>,
    pub(super) warnings: Vec<String>,
}

impl Reader<'_> {
    pub(super) fn workload<'a>(&mut self, place: Item<'a>, number: usize) -> Result<Table<'a, Tasks>, Error> {
        let keys = TaskRecipe::keys();
        let entries =
            place.entries(&[&["name", "cluster", "file", "format", "columns", "split", "vms"], &keys[..]].concat())?;
        let name = table_name(&entries, "workload", number)?;
        let settings = Settings::default().with("workload", &name);
        let (format, columns) = (entry(&entries, "format"), columns(&entries)?);
        let variants = if let Some(file) = entry(&entries, "file") {
            alone(&file, &entries, &[&["vms"], &keys[..]].concat())?;
            let format = format.map(|item| item.parse(str::parse)).transpose()?;
            self.files(&file, "workload_file", &columns, settings, |source| {
                let file = read_workload(source, format)?;
                Ok((file.notes.messages(&file.name), Vec::new(), Tasks::File(Arc::new(file))))
            })?
        } else if let Some(format) = format {
            return Err(format.fail(Problem::new("there is a `format` but no `file`", "name the file")));
        } else if let Some(count) = entry(&entries, "vms") {
            alone(&count, &entries, &keys)?;
            let mut recipes = Grid::new(VmRecipe::default(), settings);
            recipes.set(&count, "workload_vms", |recipe, text| text.parse().map(|read| *recipe = read))?;
            self.placed(recipes, &place, Tasks::Vms)
        } else {
            let recipes = recipes(&entries, &keys, "workload", settings, TaskRecipe::set)?;
            self.placed(recipes, &place, Tasks::Recipe)
        };
        Ok(Table { name, variants, place, entries })
    }

    pub(super) fn cluster<'a>(&mut self, place: Item<'a>, number: usize) -> Result<Table<'a, Machines>, Error> {
        let keys = ClusterRecipe::keys();
        let entries = place.entries(&[&["name", "file", "columns", "machine"], &keys[..]].concat())?;
        let name = table_name(&entries, "cluster", number)?;
        let settings = Settings::default().with("cluster", &name);
        let columns = columns(&entries)?;
        let variants = if let Some(file) = entry(&entries, "file") {
            alone(&file, &entries, &[&["machine"], &keys[..]].concat())?;
            self.files(&file, "cluster_file", &columns, settings, |source| {
                let file = read_cluster(source)?;
                let mut warnings = file.notes.messages(&file.name);
                warnings.extend(file.down_count_note());
                Ok((warnings, file.notes.included.clone(), Machines::Given(Arc::new(file))))
            })?
        } else if let Some(rows) = entry(&entries, "machine") {
            alone(&rows, &entries, &keys)?;
            vec![Variant { value: Machines::Given(Arc::new(read_machines(self.name, &nonempty(&rows)?)?)), settings }]
        } else {
            let recipes = recipes(&entries, &keys, "cluster", settings, ClusterRecipe::set)?;
            self.placed(recipes, &place, Machines::Recipe)
        };
        Ok(Table { name, variants, place, entries })
    }

    fn placed<R, T>(&self, recipes: Grid<R>, table: &Item<'_>, wrap: fn(Arc<R>, Place) -> T) -> Vec<Variant<T>> {
        let place = Place { file: self.name.to_owned(), line: table.line().into() };
        let wrap = |Variant { value, settings }| Variant { value: wrap(Arc::new(value), place.clone()), settings };
        recipes.0.into_iter().map(wrap).collect()
    }

    /// Hashes and reads each file that `item` names. `read` also gives the warnings, and the files that it includes.
    fn files<T>(
        &mut self,
        item: &Item<'_>,
        axis: &str,
        columns: &Columns,
        settings: Settings,
        read: impl Fn(&Source<'_>) -> Result<(Vec<String>, Vec<PathBuf>, T), Error>,
    ) -> Result<Vec<Variant<T>>, Error> {
        let mut names = Grid::new(String::new(), settings);
        names.set(item, axis, |name, text| {
            text.clone_into(name);
            Ok(())
        })?;
        let mut variants = Vec::new();
        for (Variant { value: file, settings }, place) in names.0.into_iter().zip(item.elements()) {
            let path: PathBuf = self.folder.join(&file);
            let hashed = |path: &Path| {
                hash_file(path).map_err(|error| {
                    let cause = format!("cannot read `{}`: {error}", path.display());
                    place.fail(Problem::new(cause, "check the path, which counts from the study file's folder"))
                })
            };
            let (sha256, source) = match self.frames.iter().find(|(name, _)| *name == file) {
                Some((name, frame)) => (hash_frame(frame), Source::Frame(name, frame)),
                None => (hashed(&path)?, Source::Path(path)),
            };
            let (warnings, included, value) = read(&source.with_columns(columns.clone()))?;
            variants.push(Variant { value, settings });
            let hash = InputHash { file, sha256 };
            if !self.hashes.contains(&hash) {
                self.hashes.push(hash);
                self.warnings.extend(warnings);
                for path in &included {
                    let file = path.strip_prefix(self.folder).unwrap_or(path).display().to_string();
                    self.hashes.push(InputHash { file, sha256: hashed(path)? });
                }
            }
        }
        Ok(variants)
    }
}

/// The user's names for the columns of the table's file.
fn columns(entries: &[Item<'_>]) -> Result<Columns, Error> {
    match (entry(entries, "columns"), entry(entries, "file")) {
        (Some(item), None) => Err(item.fail(Problem::new("there are `columns` but no `file`", "name the file"))),
        (item, _) => item.map_or(Ok(Columns::default()), |item| item.parse(str::parse)),
    }
}

fn hash_frame(frame: &Frame) -> String {
    let add = |hash: Sha256, cell: String| hash.chain_update(cell).chain_update([0]);
    format!("{:x}", frame.cells().flatten().fold(Sha256::new(), add).finalize())
}

fn hash_file(path: &Path) -> io::Result<String> {
    let mut hasher = Sha256::new();
    if path.is_dir() {
        let is_collected = folder::is_folder(path);
        for file in if is_collected { folder::files(path) } else { files_in(path).map_err(io::Error::other)? } {
            // The name of a VM's file gives it its type.
            hasher.update(file.file_name().filter(|_| !is_collected).unwrap_or_default().as_encoded_bytes());
            hasher.update(hash_file(&file)?);
        }
        return Ok(format!("{:x}", hasher.finalize()));
    }
    // A pipe or a device could not be read a second time, and may never end.
    if !path.metadata()?.is_file() {
        return Err(io::Error::other("it is not a plain file"));
    }
    io::copy(&mut File::open(path)?, &mut hasher)?;
    Ok(format!("{:x}", hasher.finalize()))
}

/// The table's `name`, or else its file, or else its kind and number.
fn table_name(entries: &[Item<'_>], kind: &str, number: usize) -> Result<String, Error> {
    let file = entry(entries, "file").and_then(|file| file.text().ok().map(String::from));
    Ok(text(entries, "name")?.or(file).unwrap_or_else(|| format!("{kind}-{number}")))
}

/// Refuses any of `others` beside `source`, since they would have no effect.
fn alone(source: &Item<'_>, entries: &[Item<'_>], others: &[&str]) -> Result<(), Error> {
    entries.iter().find(|item| others.contains(&item.key())).map_or(Ok(()), |item| {
        let cause = format!("`{}` cannot stand beside `{}`", item.key(), source.key());
        Err(item.fail(Problem::new(cause, "keep one, or give each a table of its own")))
    })
}

fn recipes<R: Clone + Default>(
    entries: &[Item<'_>],
    keys: &[&str],
    kind: &str,
    settings: Settings,
    set: fn(&mut R, &str, &str) -> Result<(), Problem>,
) -> Result<Grid<R>, Error> {
    let mut grid = Grid::new(R::default(), settings);
    for item in entries.iter().filter(|item| keys.contains(&item.key())) {
        grid.set(item, &format!("{kind}_{}", item.key()), |recipe, text| set(recipe, item.key(), text))?;
    }
    Ok(grid)
}
