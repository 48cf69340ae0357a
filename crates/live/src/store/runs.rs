//! The runs in the store, and which of them a task file resumes.

use std::path::{Component, Path, PathBuf};

use rusqlite::types::FromSqlError;
use rusqlite::{Connection, OptionalExtension, Params};

use super::Store;
use crate::Error;
use crate::backend::wall_clock;
use crate::definition::Definition;

/// The runs of the [`RunKey`] whose paths are the first four parameters.
pub(super) const OF_KEY: &str =
    "(file = ?1 OR relative_file = ?2) AND (folder IS NULL OR folder = ?3 OR relative_folder = ?4)";

/// A run in the store.
#[derive(Clone, Debug)]
pub struct RunInfo {
    /// Its number, from 1.
    pub id: i64,
    /// Its task file.
    pub source: String,
    /// Zero on its clock, in seconds since 1970.
    pub(crate) origin: f64,
    /// Whether its working folder is known, which it is not in a store of version 1.
    pub has_folder: bool,
}

/// What a run is found again by: its task file, and the folder in which its commands work.
#[derive(Clone, Debug, Default)]
pub struct RunKey {
    /// The file whole and relative, and then the folder likewise.
    paths: [String; 4],
}

impl RunKey {
    /// For tasks that come from no file, and work in no particular folder.
    pub fn named(name: &str) -> Self {
        Self { paths: [name; 4].map(str::to_owned) }
    }

    pub(crate) fn params(&self) -> [&str; 4] {
        self.paths.each_ref().map(String::as_str)
    }

    /// The task file without its folder.
    pub(crate) fn file_name(&self) -> &str {
        self.paths[0].rsplit('/').next().filter(|&name| name != "-").unwrap_or("loadloom")
    }

    /// The task file in messages.
    fn source(&self) -> &str {
        &self.paths[usize::from(!self.paths[1].starts_with("../"))]
    }
}

/// The way from `base` to `path`, which are both absolute.
fn relative(path: &Path, base: &Path) -> PathBuf {
    let shared = path.components().zip(base.components()).take_while(|(a, b)| a == b).count();
    base.components().skip(shared).map(|_| Component::ParentDir).chain(path.components().skip(shared)).collect()
}

impl Store {
    /// The key of a run of `file` in the present folder. It still finds the run after a move of the state folder, with
    /// them or without.
    pub fn key(&self, file: &Path) -> Result<RunKey, Error> {
        let lost = |error| Error::input(format!("the present folder cannot be found: {error}"), "change to another");
        let (folder, base) = (std::env::current_dir().map_err(lost)?, self.folder.parent().unwrap_or(&self.folder));
        let both = |path: &Path| [path, &relative(path, base)].map(|path| path.display().to_string());
        let file = file.canonicalize().ok().filter(|whole| whole.is_file());
        let ([a, b], [c, d]) = (file.map_or(["-", "-"].map(str::to_owned), |file| both(&file)), both(&folder));
        Ok(RunKey { paths: [a, b, c, d] })
    }

    /// The key of a sweep of this command in the present folder. It goes by the leading plain words, such as `python fit.py`.
    /// A change after those makes a new form of the same tasks, which may well overwrite the results of the last.
    pub fn key_of_command(&self, command: &str) -> Result<RunKey, Error> {
        let is_plain = |word: &&str| {
            word.starts_with(|c: char| c.is_alphabetic() || "./_".contains(c))
                && word.chars().all(|c| c.is_alphanumeric() || "./_-".contains(c))
        };
        let command = Vec::from_iter(command.split_whitespace().take_while(is_plain)).join(" ");
        let [_, _, folder, relative_folder] = self.key(Path::new(""))?.paths;
        Ok(RunKey { paths: [format!("{command}/-"), format!("`{command} ...`"), folder, relative_folder] })
    }

    fn last_where(&self, condition: &str, values: impl Params) -> Result<Option<RunInfo>, Error> {
        let query =
            format!("SELECT id, source, origin, folder NOT NULL FROM runs WHERE {condition} ORDER BY id DESC LIMIT 1");
        let found = self.with(|db| db.query_row(&query, values, |row| row.try_into()).optional())?;
        Ok(found.map(|(id, source, origin, has_folder)| RunInfo { id, source, origin, has_folder }))
    }

    /// The run of this number, or else the last.
    pub fn run(&self, id: Option<i64>) -> Result<Option<RunInfo>, Error> {
        self.last_where("id = ifnull(?, id)", [id])
    }

    /// The last run that has this key.
    pub fn last_run(&self, key: &RunKey) -> Result<Option<RunInfo>, Error> {
        self.last_where(OF_KEY, key.params())
    }

    /// Keeps the run's key, clock and tasks as they are now. Without a `run`, it adds one. A run whose folder is
    /// not known gets this one only if it `has_work` to do here.
    pub(crate) fn save_run(
        &self,
        run: Option<RunInfo>,
        key: &RunKey,
        tasks: &[Definition],
        has_work: bool,
    ) -> Result<RunInfo, Error> {
        self.change(|db| {
            let (source, origin) = (key.source().to_owned(), run.as_ref().map_or_else(wall_clock, |run| run.origin));
            let insert = || db.prepare("INSERT INTO runs (source, origin) VALUES (?, ?)")?.insert((&source, origin));
            let has_folder = has_work || run.as_ref().is_none_or(|run| run.has_folder);
            let id = run.map_or_else(insert, |run| Ok(run.id))?;
            db.execute("UPDATE runs SET origin = ? WHERE id = ?", (origin, id))?;
            // Earlier runs of this key move along, so that no other folder takes one for its own.
            let paths = "(file, relative_file, folder, relative_folder) = (?1, ?2, ?3, ?4)";
            if has_folder {
                db.execute(&format!("UPDATE runs SET {paths} WHERE id = {id} OR {OF_KEY}"), key.params())?;
            }
            save_tasks(db, id, tasks).map(|()| RunInfo { id, source, origin, has_folder })
        })
    }

    pub(crate) fn tasks(&self, run: &RunInfo) -> Result<Vec<Definition>, Error> {
        let query = "SELECT definition FROM tasks WHERE run = ? ORDER BY position";
        let rows: Vec<String> = self.with(|db| db.prepare(query)?.query_map([run.id], |row| row.get(0))?.collect())?;
        rows.iter().map(|json| serde_json::from_str(json).map_err(|error| self.damaged(error))).collect()
    }
}

fn save_tasks(db: &Connection, run: i64, tasks: &[Definition]) -> rusqlite::Result<()> {
    db.execute("DELETE FROM tasks WHERE run = ?", [run])?;
    let mut insert = db.prepare("INSERT INTO tasks VALUES (?, ?, ?)")?;
    tasks.iter().zip(0_i64..).try_for_each(|(task, position)| {
        let json = serde_json::to_string(task).map_err(|error| FromSqlError::Other(error.into()))?;
        insert.execute((run, position, json)).map(drop)
    })
}
