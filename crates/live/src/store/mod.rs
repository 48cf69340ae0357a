//! The state folder: a SQLite store with the journal and the history, and the tasks' output.

mod attempts;
mod locks;
mod output;
mod recent;
mod runs;
mod snapshot;

use std::cell::RefCell;
use std::fs;
use std::path::{Path, PathBuf};

use rusqlite::config::DbConfig;
use rusqlite::{Connection, ErrorCode, Transaction, TransactionBehavior};

pub use attempts::{Entry, Measured, Status};
pub use locks::controller_of;
pub(crate) use output::{last_lines, output_files, set_aside};
pub use runs::{RunInfo, RunKey};

use crate::Error;
use locks::Locks;
use recent::Recent;

const FILE: &str = "store.sqlite";

/// SQLite's `application_id`: "Loom".
const APPLICATION: i32 = 0x4c6f_6f6d;

/// The script at position `n` takes a store from version `n` to the next. The version is SQLite's `user_version`.
const UPGRADES: [&str; 3] = [include_str!("schema.sql"), include_str!("version-2.sql"), include_str!("version-3.sql")];

/// An open state folder.
pub struct Store {
    db: Connection,
    folder: PathBuf,
    /// Only a controller's store has it.
    recent: Option<RefCell<Recent>>,
    /// After the connection, so that they are held until that is closed.
    _locks: Option<Locks>,
}

impl Store {
    /// Opens or makes the state in `folder`, for the one controller that may use it. It waits until no process that an
    /// earlier controller started on this machine is left, and tells `warn` if that takes long.
    pub fn open(folder: &Path, warn: &dyn Fn(String)) -> Result<Self, Error> {
        let made = fs::create_dir_all(folder).and_then(|()| folder.canonicalize());
        let folder = made.map_err(|error| Error::unwritable(folder, error))?;
        let (locks, path, lines) = (Locks::take(&folder, warn)?, folder.join(FILE), folder.join(recent::FILE));
        let has_log = folder.join(format!("{FILE}-wal")).exists();
        let db = Connection::open(&path).map_err(|error| explain(&path, &error))?;
        let mut store = Self { db, folder, recent: None, _locks: Some(locks) };
        // Closing would otherwise fold a write-ahead log into a store that is then refused.
        let leave_log = |leave| store.with(|db| db.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, leave));
        leave_log(has_log)?;
        let version = store.check()?;
        leave_log(false)?;
        // A write-ahead log needs memory that all who open the store share, which hosts of a network file system do not.
        store.with(|db| db.execute_batch("PRAGMA journal_mode = DELETE; PRAGMA synchronous = FULL"))?;
        store.upgrade(version)?;
        store.put_attempts(&recent::read(&lines)?)?;
        let last_id = store.with(|db| db.query_row("SELECT ifnull(max(id), 0) FROM attempts", [], |row| row.get(0)))?;
        store.recent = Some(RefCell::new(Recent::create(lines, last_id)?));
        Ok(store)
    }

    /// The state in `folder` as it is now, if there is any. This only reads, and a controller may be using it meanwhile.
    pub fn read(folder: &Path) -> Result<Option<Self>, Error> {
        let Some(folder) = folder.canonicalize().ok().filter(|folder| folder.join(FILE).exists()) else {
            return Ok(None);
        };
        // In this order, an entry that a controller folds in meanwhile is seen twice, rather than never.
        let entries = recent::read(&folder.join(recent::FILE))?;
        let store = Self { db: snapshot::of(&folder)?, folder, recent: None, _locks: None };
        let version @ 1.. = store.check()? else { return Ok(None) };
        store.upgrade(version)?;
        store.put_attempts(&entries)?;
        Ok(Some(store))
    }

    /// Checks the database, and changes nothing. Returns its version.
    fn check(&self) -> Result<usize, Error> {
        let path = self.folder.join(FILE);
        let facts = "SELECT *, (SELECT count(*) FROM sqlite_schema) FROM pragma_application_id, pragma_user_version";
        let (application, version, tables): (i32, u32, u32) =
            self.with(|db| db.query_row(facts, [], |row| row.try_into()))?;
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
        let finding: String = self.with(|db| db.query_row("PRAGMA quick_check(1)", [], |row| row.get(0)))?;
        if finding != "ok" {
            return Err(damaged(&path, finding.lines().last().unwrap_or_default()));
        }
        Ok(version as usize)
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

    /// Like [`Self::with`], for changes: it makes all or none, and waits for the disk.
    fn change<T>(&self, work: impl FnOnce(&Connection) -> rusqlite::Result<T>) -> Result<T, Error> {
        self.with(|db| {
            let transaction = Transaction::new_unchecked(db, TransactionBehavior::Immediate)?;
            let result = work(&transaction)?;
            transaction.commit().map(|()| result)
        })
    }

    fn recent(&self) -> &RefCell<Recent> {
        self.recent.as_ref().unwrap_or_else(|| unreachable!("only a controller writes"))
    }

    /// Makes the attempts that have been added or closed outlive this process.
    pub(crate) fn commit(&self) -> Result<(), Error> {
        let mut recent = self.recent().borrow_mut();
        recent.write()?;
        if recent.is_due() {
            self.put_attempts(&recent.entries)?;
            recent.clear()?;
        }
        Ok(())
    }

    /// The state folder, as an absolute path.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    pub(crate) fn token(&self) -> Result<String, Error> {
        self.with(|db| db.query_row("SELECT token FROM store", [], |row| row.get(0)))
    }

    pub(crate) fn damaged(&self, finding: impl std::fmt::Display) -> Error {
        damaged(&self.folder.join(FILE), finding)
    }
}

impl Drop for Store {
    fn drop(&mut self) {
        if let Some(recent) = self.recent.take().map(RefCell::into_inner)
            && self.put_attempts(&recent.entries).is_ok()
        {
            recent.remove();
        }
    }
}

fn unreadable(path: &Path, error: std::io::Error) -> Error {
    Error::input(format!("{}: cannot read it: {error}", path.display()), "check its permissions")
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
