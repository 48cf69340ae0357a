//! The tables of a folder. Each has some of the columns of one of Slurm's commands, under the names that it takes.

use std::path::Path;

use super::names::Name::{self, *};
use crate::text::dialect::column_name;
use crate::text::table::{Schema, Table};
use crate::write::plain_text;
use crate::{Error, Notes, Problem, Source};

/// One of those tables.
#[derive(Clone, Copy, Debug)]
pub struct Listing {
    pub(super) file: &'static str,
    /// Each with the names that it holds.
    pub(super) columns: &'static [(&'static str, Name)],
}

/// From `sacct`.
pub const JOBS: Listing = Listing {
    file: "jobs.csv",
    columns: &[
        ("JobID", None),
        ("JobIDRaw", None),
        ("Submit", None),
        ("Start", None),
        ("End", None),
        ("Eligible", None),
        ("State", State),
        ("User", User),
        ("Account", Account),
        ("QOS", Qos),
        ("Partition", Partition),
        ("Reservation", Reservation),
        ("ElapsedRaw", None),
        ("Suspended", None),
        ("TimelimitRaw", None),
        ("ReqTRES", Resources),
        ("AllocTRES", Resources),
        ("NodeList", Nodes),
        ("TotalCPU", None),
        ("NTasks", None),
        ("MaxRSS", None),
        ("Constraints", Feature),
        ("JobName", Job),
    ],
};

/// The pending jobs, from `squeue`, under the names that `sacct` has for those columns.
pub const QUEUE: Listing = Listing {
    file: "queue.csv",
    columns: &[
        ("JobID", None),
        ("Submit", None),
        ("Eligible", None),
        ("User", User),
        ("Account", Account),
        ("QOS", Qos),
        ("Partition", Partition),
        ("Reservation", Reservation),
        ("Timelimit", None),
        ("ReqTRES", Resources),
        ("Priority", None),
        ("Reason", State),
        ("Constraints", Feature),
        ("JobName", Job),
    ],
};

/// From `sacctmgr show association`.
pub const ASSOCIATIONS: Listing = Listing {
    file: "associations.csv",
    columns: &[
        ("Account", Account),
        ("User", User),
        ("Partition", Partition),
        ("ParentName", Account),
        ("Share", None),
        ("Priority", None),
        ("GrpJobs", None),
        ("GrpTRES", Resources),
        ("MaxJobs", None),
        ("MaxTRES", Resources),
        ("MaxWall", None),
        ("GrpTRESMins", Resources),
        ("GrpTRESRunMins", Resources),
        ("GrpWall", None),
        ("MaxTRESPerNode", Resources),
        ("MaxTRESMins", Resources),
    ],
};

/// From `sacctmgr show qos`.
pub const QOS: Listing = Listing {
    file: "qos.csv",
    columns: &[
        ("Name", Qos),
        ("Priority", None),
        ("UsageFactor", None),
        ("Preempt", Qos),
        ("PreemptMode", None),
        ("Flags", None),
        ("GrpJobs", None),
        ("GrpTRES", Resources),
        ("MaxJobsPU", None),
        ("MaxTRESPU", Resources),
        ("MaxJobsPA", None),
        ("MaxTRESPA", Resources),
        ("MaxTRES", Resources),
        ("MaxWall", None),
        ("GrpTRESMins", Resources),
        ("GrpTRESRunMins", Resources),
        ("GrpWall", None),
        ("MaxTRESPerNode", Resources),
        ("MaxTRESMins", Resources),
        ("GrpJobsAccrue", None),
        ("MaxJobsAccruePU", None),
        ("UsageThreshold", None),
        ("GraceTime", None),
        ("PreemptExemptTime", None),
    ],
};

/// From `sshare`.
pub const SHARES: Listing = Listing {
    file: "shares.csv",
    columns: &[("Account", Account), ("User", User), ("Partition", Partition), ("RawUsage", None), ("FairShare", None)],
};

/// From `sacctmgr show reservation`.
pub const RESERVATIONS: Listing = Listing {
    file: "reservations.csv",
    columns: &[
        ("Name", Reservation),
        ("Start", None),
        ("End", None),
        ("NodeName", Nodes),
        ("Flags", None),
        ("TRES", Resources),
    ],
};

/// From `sacctmgr show event`.
pub const OUTAGES: Listing =
    Listing { file: "outages.csv", columns: &[("NodeName", Nodes), ("Start", None), ("End", None), ("State", None)] };

/// The most rows in a table that is not of jobs.
const MAX_ROWS: usize = 5_000_000;

/// A row of such a table.
pub(super) struct Row<'r, 'l, 'a> {
    table: &'r Table<'l, 'a>,
    /// The listing's columns that the table has, with their positions.
    places: &'r [(&'static str, usize)],
}

impl Row<'_, '_, '_> {
    /// Empty if the table lacks the column.
    pub(super) fn text(&self, column: &str) -> &str {
        self.places.iter().find(|(name, _)| *name == column).map_or("", |&(_, at)| plain_text(self.table.cell(at)))
    }

    pub(super) fn get<T>(&self, column: &str, read: impl Fn(&str) -> Result<T, Problem>) -> Result<T, Problem> {
        read(self.text(column)).map_err(|problem| problem.within(column))
    }
}

impl Listing {
    /// The names of its columns.
    pub fn names(&self) -> impl Iterator<Item = &'static str> + Clone + use<> {
        self.columns.iter().map(|&(name, _)| name)
    }

    /// Calls `visit` with each row. A table that is not there has none.
    pub(super) fn read(
        &self,
        folder: &Path,
        notes: &mut Notes,
        mut visit: impl FnMut(&Row<'_, '_, '_>) -> Result<(), Problem>,
    ) -> Result<(), Error> {
        let path = folder.join(self.file);
        if !path.exists() {
            return Ok(());
        }
        let schema = match self.columns[0].0 {
            "Account" => Schema::open(&["account", "user", "partition"], "account", "the name of an account"),
            "Name" => Schema::open(&["name", "flags"], "name", "a name"),
            _ => Schema::open(&["nodename", "state"], "nodename", "the name of a node"),
        };
        Source::Path(path).with_lines(&|_| true, |lines| {
            let (name, mut table, mut places) = (lines.name(), Table::open(lines, &schema)?, Vec::new());
            for (at, heading) in table.header().iter().enumerate().filter(|(_, heading)| !heading.is_empty()) {
                match self.names().find(|own| column_name(own) == heading.replace('_', "")) {
                    Some(own) => places.push((own, at)),
                    _ => {
                        notes.warn(name, table.line, format!("the column {} is ignored", crate::error::quoted(heading)))
                    }
                }
            }
            for rows in 0.. {
                if !table.advance()? {
                    break;
                } else if rows == MAX_ROWS {
                    return Err(table.fail(Problem::new(
                        format!("the table is over the limit of {MAX_ROWS} rows"),
                        "collect a shorter period",
                    )));
                }
                visit(&Row { table: &table, places: &places }).map_err(|problem| table.fail(problem))?;
            }
            notes.warnings.extend(table.notes.messages(name));
            Ok(())
        })
    }
}
