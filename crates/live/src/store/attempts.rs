//! The journal's rows.

use std::collections::BTreeMap;

use loadloom_core::{Amounts, Resource};
use rusqlite::types::{FromSql, FromSqlError, FromSqlResult, ValueRef};
use rusqlite::{Params, Row, params};
use serde::{Deserialize, Serialize};

use super::runs::OF_KEY;
use super::{RunKey, Store};
use crate::files::Seen;
use crate::{AttemptId, Ended, Ending, Error, Pause};

/// Where an attempt stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Status {
    /// It may be running.
    Open,
    /// Its command exited with 0.
    Finished,
    /// It failed by itself.
    Failed,
    /// It outgrew its memory.
    Outgrown,
    /// The engine lost it.
    Lost,
    /// Its controller was stopped or killed.
    Interrupted,
    /// It never began.
    Withdrawn,
}

impl Status {
    const WORDS: [(Self, &str); 7] = [
        (Self::Open, "open"),
        (Self::Finished, "finished"),
        (Self::Failed, "failed"),
        (Self::Outgrown, "outgrown"),
        (Self::Lost, "lost"),
        (Self::Interrupted, "interrupted"),
        (Self::Withdrawn, "withdrawn"),
    ];

    /// The word for it in the store.
    pub fn as_str(self) -> &'static str {
        Self::WORDS[self as usize].1
    }
}

impl FromSql for Status {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        let word = value.as_str()?;
        Self::WORDS.into_iter().find(|known| known.1 == word).map(|known| known.0).ok_or(FromSqlError::InvalidType)
    }
}

/// What was measured of an attempt that is over. What could not be is `None`.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Measured {
    /// Its run time alone, at speed 1.
    pub work: f64,
    /// Seconds on a core.
    pub cpu: Option<f64>,
    /// The peak, in MiB.
    pub memory: Option<f64>,
    /// MiB read and written.
    pub io: Option<f64>,
    /// How much longer than its run time it held its place.
    pub overhead: f64,
}

/// An attempt in the journal. Times are on its run's clock. Its JSON is stored, so fields may be added with a
/// default, but not renamed.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[expect(missing_docs, reason = "the fields are the columns in schema.sql")]
pub struct Entry {
    pub id: AttemptId,
    pub run: i64,
    pub task: String,
    pub kind: String,
    pub command: String,
    pub(crate) fingerprint: String,
    pub engine: String,
    pub machines: Vec<(String, f64)>,
    pub(crate) speed: f64,
    pub(crate) time_shared: bool,
    pub cores: f64,
    pub memory: f64,
    pub estimate: Option<f64>,
    pub held_cores: f64,
    pub held_memory: f64,
    pub start: f64,
    pub status: Status,
    pub finish: Option<f64>,
    pub reason: Option<String>,
    pub handle: Option<String>,
    pub measured: Measured,
    #[serde(default)]
    pub(crate) files: Seen,
    #[serde(default)]
    pub(crate) pauses: Vec<Pause>,
}

impl Entry {
    fn read(row: &Row<'_>) -> rusqlite::Result<Self> {
        let machines = serde_json::from_str(row.get_ref(7)?.as_str()?);
        let files = row.get_ref(25)?.as_str_or_null()?.map(serde_json::from_str).transpose();
        let pauses = row.get_ref(26)?.as_str_or_null()?.map(serde_json::from_str).transpose();
        let [work, overhead] = [20, 24].map(|at| row.get::<_, Option<f64>>(at).map(Option::unwrap_or_default));
        Ok(Self {
            id: AttemptId(row.get(0)?),
            run: row.get(1)?,
            task: row.get(2)?,
            kind: row.get(3)?,
            command: row.get(4)?,
            fingerprint: row.get(5)?,
            engine: row.get(6)?,
            machines: machines.map_err(|error| FromSqlError::Other(error.into()))?,
            speed: row.get(8)?,
            time_shared: row.get(9)?,
            cores: row.get(10)?,
            memory: row.get(11)?,
            estimate: row.get(12)?,
            held_cores: row.get(13)?,
            held_memory: row.get(14)?,
            start: row.get(15)?,
            status: row.get(16)?,
            finish: row.get(17)?,
            reason: row.get(18)?,
            handle: row.get(19)?,
            files: files.map_err(|error| FromSqlError::Other(error.into()))?.unwrap_or_default(),
            pauses: pauses.map_err(|error| FromSqlError::Other(error.into()))?.unwrap_or_default(),
            measured: Measured {
                work: work?,
                cpu: row.get(21)?,
                memory: row.get(22)?,
                io: row.get(23)?,
                overhead: overhead?,
            },
        })
    }

    /// Takes in the end of the attempt. `origin` is that of its run, and `now` the time on that run's clock.
    pub(crate) fn close(&mut self, ended: &Ended, origin: f64, now: f64) {
        (self.status, self.reason) = match &ended.ending {
            Ending::Finished => (Status::Finished, None),
            Ending::Failed(reason) => (Status::Failed, Some(reason.clone())),
            Ending::TimeLimit => (Status::Failed, Some("it ran past its time limit".to_owned())),
            Ending::MemoryLimit => (Status::Outgrown, Some("it used more memory than it was given".to_owned())),
            Ending::Evicted => {
                (Status::Outgrown, Some("memory ran short, and it was furthest over its request".to_owned()))
            }
            Ending::Lost(reason) => (Status::Lost, Some(reason.clone())),
            Ending::Withdrawn => (Status::Withdrawn, None),
            Ending::Cancelled => (Status::Interrupted, None),
        };
        // A node's clock may be off, so the times are kept between the placement and now.
        let usage = &ended.usage;
        let length = usage.seconds + ended.pauses.iter().map(|pause| pause.seconds).sum::<f64>();
        let overhead = (now - self.start - length).max(0.0);
        let finish = (ended.at - origin).max(self.start + length).min(now).max(self.start);
        (self.start, self.finish) = (self.start.max(finish - length), Some(finish));
        self.pauses.clone_from(&ended.pauses);
        let work = self.speed * if self.time_shared { usage.undisturbed() } else { usage.seconds };
        self.measured = Measured { work, cpu: usage.cpu, memory: usage.memory, io: usage.io, overhead };
        self.handle.clone_from(&ended.handle);
    }

    /// Its mean use of cores, its peak memory, and its mean rate of I/O.
    pub fn used(&self) -> [(Resource, Option<f64>); 3] {
        let Measured { work, cpu, memory, io, .. } = self.measured;
        let rate = |total: Option<f64>| total.filter(|_| work > 0.0).map(|total| total * self.speed / work);
        [(Resource::Cores, rate(cpu)), (Resource::Memory, memory), (Resource::Io, rate(io))]
    }

    /// `request`, with what was measured in its place.
    pub(crate) fn used_of(&self, mut request: Amounts) -> Amounts {
        for (resource, used) in self.used() {
            request[resource] = used.map_or(request[resource], |used| Amounts::ticks(resource, used));
        }
        request
    }
}

impl Store {
    fn select(&self, condition: &str, values: impl Params) -> Result<Vec<Entry>, Error> {
        let query = format!("SELECT * FROM attempts WHERE {condition}");
        self.with(|db| db.prepare(&query)?.query_map(values, Entry::read)?.collect())
    }

    /// The attempts that began, oldest first: those of one run, or of all.
    pub fn attempts(&self, run: Option<i64>) -> Result<Vec<Entry>, Error> {
        self.select("run = ifnull(?, run) AND state != 'withdrawn' ORDER BY id", [run])
    }

    /// The attempts that may be running, in any run of this key.
    pub(crate) fn open_attempts(&self, key: &RunKey) -> Result<Vec<Entry>, Error> {
        self.select(
            &format!("state = 'open' AND run IN (SELECT id FROM runs WHERE {OF_KEY}) ORDER BY id"),
            key.params(),
        )
    }

    /// The last `count` attempts that finished, oldest first.
    pub(crate) fn last_finished(&self, count: u32) -> Result<Vec<Entry>, Error> {
        let mut entries = self.select("state = 'finished' ORDER BY id DESC LIMIT ?", [count])?;
        entries.reverse();
        Ok(entries)
    }

    /// Adds an open attempt, and gives it its id. It counts after [`Self::commit`].
    pub(crate) fn add_attempt(&self, entry: &mut Entry) {
        let mut recent = self.recent().borrow_mut();
        recent.last_id += 1;
        entry.id = AttemptId(recent.last_id);
        recent.push(entry.clone());
    }

    /// Adds the end of an attempt, which counts after [`Self::commit`].
    pub(crate) fn close_attempt(&self, entry: &Entry) {
        self.recent().borrow_mut().push(entry.clone());
    }

    /// Puts entries into the database, but for those whose attempt is over there, or whose run it does not have.
    pub(super) fn put_attempts(&self, entries: &[Entry]) -> Result<(), Error> {
        let put = format!(
            "INSERT OR REPLACE INTO attempts SELECT ?1, ?2{} WHERE EXISTS (SELECT 1 FROM runs WHERE id = ?2) \
             AND NOT EXISTS (SELECT 1 FROM attempts WHERE id = ?1 AND state != 'open')",
            ", ?".repeat(25)
        );
        let latest: BTreeMap<_, _> = entries.iter().map(|entry| (entry.id, entry)).collect();
        self.change(|db| {
            let mut put = db.prepare_cached(&put)?;
            latest.values().try_for_each(|entry| {
                let Entry { id, run, task, kind, command, fingerprint, engine, speed, time_shared, .. } = entry;
                let Entry { cores, memory, estimate, held_cores, held_memory, start, finish, reason, handle, .. } =
                    entry;
                let (machines, state) = (serde_json::json!(entry.machines).to_string(), entry.status.as_str());
                let Measured { work, cpu, memory: peak, io, overhead } = entry.measured;
                let [work, overhead] = [work, overhead].map(|value| finish.and(Some(value)));
                let what = params![id.0, run, task, kind, command, fingerprint, engine, machines, speed, time_shared];
                let sizes = params![cores, memory, estimate, held_cores, held_memory];
                let files = (entry.files != Seen::default()).then(|| serde_json::json!(entry.files).to_string());
                let pauses = (!entry.pauses.is_empty()).then(|| serde_json::json!(entry.pauses).to_string());
                let result =
                    params![start, state, finish, reason, handle, work, cpu, peak, io, overhead, files, pauses];
                put.execute(&*[what, sizes, result].concat()).map(drop)
            })
        })
    }
}
