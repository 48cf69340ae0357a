//! The state folder: a SQLite store with the journal and the history, and the tasks' output.

mod attempts;
mod locks;
mod output;

use std::fs;
use std::path::{Path, PathBuf};

use rusqlite::config::DbConfig;
use rusqlite::types::FromSqlError;
use rusqlite::{Connection, ErrorCode, OpenFlags, OptionalExtension};

pub use attempts::{Entry, Measured, Status};
pub(crate) use output::{output_files, set_aside};

use crate::Error;
use crate::backend::wall_clock;
use crate::definition::Definition;
use locks::Locks;

const FILE: &str = "store.sqlite";

/// SQLite's `application_id`: "Loom".
const APPLICATION: i32 = 0x4c6f_6f6d;

/// The script at position `n` takes a store from version `n` to the next. The version is SQLite's `user_version`.
const UPGRADES: [&str; 1] = [include_str!("schema.sql")];

/// A run in the store.
#[derive(Clone, Debug)]
pub struct RunInfo {
    /// Its number, from 1.
    pub id: i64,
    /// Its task file.
    pub source: String,
    /// Zero on its clock, in seconds since 1970.
    pub(crate) origin: f64,
}

/// An open state folder.
pub struct Store {
    db: Connection,
    folder: PathBuf,
    /// After the connection, so that they are held until that is closed.
    _locks: Option<Locks>,
}

impl Store {
    /// Opens or makes the state in `folder`, for the one controller that may use it. It waits until no process that an
    /// earlier controller started on this machine is left, and tells `warn` if that takes long.
    pub fn open(folder: &Path, warn: &dyn Fn(String)) -> Result<Self, Error> {
        let made = fs::create_dir_all(folder).and_then(|()| folder.canonicalize());
        let folder = made.map_err(|error| Error::unwritable(folder, error))?;
        let locks = Locks::take(&folder, warn)?;
        let (store, version) = Self::connect(folder, OpenFlags::default(), Some(locks))?;
        // The log survives the death of the process as it is. Only a power cut can lose its last moments.
        store.with(|db| db.execute_batch("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL"))?;
        store.upgrade(version)?;
        Ok(store)
    }

    /// Opens the state in `folder` to look at it, if there is any. A controller may be using it meanwhile.
    pub fn read(folder: &Path) -> Result<Option<Self>, Error> {
        let Some(folder) = folder.canonicalize().ok().filter(|folder| folder.join(FILE).exists()) else {
            return Ok(None);
        };
        let (store, version) = Self::connect(folder, OpenFlags::default() - OpenFlags::SQLITE_OPEN_CREATE, None)?;
        (version > 0).then(|| store.upgrade(version).map(|()| store)).transpose()
    }

    /// Connects and checks, and changes nothing. Also returns the store's version.
    fn connect(folder: PathBuf, flags: OpenFlags, locks: Option<Locks>) -> Result<(Self, usize), Error> {
        let (path, has_log) = (folder.join(FILE), folder.join(format!("{FILE}-wal")).exists());
        let db = Connection::open_with_flags(&path, flags).map_err(|error| explain(&path, &error))?;
        let store = Self { db, folder, _locks: locks };
        // Closing would otherwise fold the log into a store that is then refused.
        let leave_log = |leave| store.with(|db| db.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, leave));
        leave_log(has_log)?;
        let facts = "SELECT *, (SELECT count(*) FROM sqlite_schema) FROM pragma_application_id, pragma_user_version";
        let (application, version, tables): (i32, u32, u32) =
            store.with(|db| db.query_row(facts, [], |row| row.try_into()))?;
        if application != APPLICATION && (application, version, tables) != (0, 0, 0) {
            let cause = format!("{}: this database is not a Loadloom store", path.display());
            return Err(Error::input(cause, "give --state another folder"));
        }
        if version as usize > UPGRADES.len() {
            let (path, known) = (path.display(), UPGRADES.len());
            let cause =
                format!("{path}: the store has version {version}, from a newer Loadloom; this one reads up to {known}");
            return Err(Error::input(cause, "upgrade Loadloom, or give --state another folder"));
        }
        let finding: String = store.with(|db| db.query_row("PRAGMA quick_check(1)", [], |row| row.get(0)))?;
        if finding != "ok" {
            return Err(damaged(&path, finding.lines().last().unwrap_or_default()));
        }
        leave_log(false)?;
        Ok((store, version as usize))
    }

    fn upgrade(&self, version: usize) -> Result<(), Error> {
        UPGRADES.iter().zip(1..).skip(version).try_for_each(|(script, next)| {
            let marks = format!("PRAGMA application_id = {APPLICATION}; PRAGMA user_version = {next}");
            self.with(|db| db.execute_batch(&format!("BEGIN IMMEDIATE; {script} {marks}; COMMIT")))
        })
    }

    fn with<T>(&self, work: impl FnOnce(&Connection) -> rusqlite::Result<T>) -> Result<T, Error> {
        work(&self.db).map_err(|error| explain(&self.folder.join(FILE), &error))
    }

    /// Like [`Self::with`], for changes. They count only after [`Self::commit`].
    fn change<T>(&self, work: impl FnOnce(&Connection) -> rusqlite::Result<T>) -> Result<T, Error> {
        self.with(|db| {
            if db.is_autocommit() {
                db.prepare_cached("BEGIN IMMEDIATE")?.execute([])?;
            }
            work(db)
        })
    }

    pub(crate) fn commit(&self) -> Result<(), Error> {
        self.with(|db| if db.is_autocommit() { Ok(()) } else { db.prepare_cached("COMMIT")?.execute([]).map(drop) })
    }

    /// The state folder, as an absolute path.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    pub(crate) fn token(&self) -> Result<String, Error> {
        self.with(|db| db.query_row("SELECT token FROM store", [], |row| row.get(0)))
    }

    /// What a task file is called here. It stays the same when it is moved together with the state folder.
    pub fn source(&self, file: &Path) -> String {
        let whole = file.canonicalize().ok().filter(|whole| whole.is_file());
        let Some(whole) = whole else { return "-".to_owned() };
        self.folder.parent().and_then(|beside| whole.strip_prefix(beside).ok()).unwrap_or(&whole).display().to_string()
    }

    /// The last run that has this number and this source, as far as they are given.
    pub fn last_run(&self, id: Option<i64>, source: Option<&str>) -> Result<Option<RunInfo>, Error> {
        let query = "SELECT id, source, origin FROM runs WHERE id = ifnull(?1, id) AND source = ifnull(?2, source) \
                     ORDER BY id DESC LIMIT 1";
        let found = self.with(|db| db.query_row(query, (id, source), |row| row.try_into()).optional())?;
        Ok(found.map(|(id, source, origin)| RunInfo { id, source, origin }))
    }

    pub(crate) fn add_run(&self, source: &str) -> Result<RunInfo, Error> {
        let origin = wall_clock();
        let insert =
            |db: &Connection| db.prepare("INSERT INTO runs (source, origin) VALUES (?, ?)")?.insert((source, origin));
        Ok(RunInfo { id: self.change(insert)?, source: source.to_owned(), origin })
    }

    /// Keeps the run's clock and its tasks as they are now.
    pub(crate) fn save_run(&self, run: &RunInfo, tasks: &[Definition]) -> Result<(), Error> {
        self.change(|db| {
            db.execute("UPDATE runs SET origin = ? WHERE id = ?", (run.origin, run.id))?;
            db.execute("DELETE FROM tasks WHERE run = ?", [run.id])?;
            let mut insert = db.prepare("INSERT INTO tasks VALUES (?, ?, ?)")?;
            tasks.iter().zip(0_i64..).try_for_each(|(task, position)| {
                let json = serde_json::to_string(task).map_err(|error| FromSqlError::Other(error.into()))?;
                insert.execute((run.id, position, json)).map(drop)
            })
        })
    }

    pub(crate) fn tasks(&self, run: &RunInfo) -> Result<Vec<Definition>, Error> {
        let query = "SELECT definition FROM tasks WHERE run = ? ORDER BY position";
        let rows: Vec<String> = self.with(|db| db.prepare(query)?.query_map([run.id], |row| row.get(0))?.collect())?;
        rows.iter().map(|json| serde_json::from_str(json).map_err(|error| self.damaged(error))).collect()
    }

    pub(crate) fn damaged(&self, finding: impl std::fmt::Display) -> Error {
        damaged(&self.folder.join(FILE), finding)
    }
}

fn damaged(path: &Path, finding: impl std::fmt::Display) -> Error {
    let cure = "restore it from a backup, or give --state another folder; it has not been changed";
    Error::input(format!("{}: the store is damaged: {finding}", path.display()), cure)
}

fn explain(path: &Path, error: &rusqlite::Error) -> Error {
    match error.sqlite_error_code() {
        Some(ErrorCode::DatabaseBusy | ErrorCode::DatabaseLocked) => {
            Error::run(format!("{}: another program has locked it", path.display()), "close that, and try again")
        }
        Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase | ErrorCode::Unknown) | None => damaged(path, error),
        Some(_) => Error::unwritable(path, error),
    }
}
