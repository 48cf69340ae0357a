//! The columns of `sacct`: which of them are read, and what a cell of each looks like.

use super::values;

/// What a column holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Holds {
    Id,
    Time,
    Duration,
    Number,
    Count,
    Memory,
    State,
    /// Names joined by commas.
    List,
    /// What a user typed, with any delimiters and line breaks.
    Text,
    /// The empty cell after the last delimiter of `--parsable`.
    Nothing,
    Other,
}

impl Holds {
    /// Whether a cell can be of this column.
    pub(super) fn admits(self, text: &str) -> bool {
        match self {
            Self::Id => values::is_job_id(text),
            Self::Time => values::time(text).is_ok(),
            Self::Duration => values::duration(text).is_ok(),
            Self::Number => values::number(text).is_ok(),
            Self::Count => values::count(text).is_ok(),
            Self::Memory => values::requested(text, 1.0, 1.0).is_ok(),
            Self::State => text.as_bytes().get(..3).is_some_and(|word| word.iter().all(u8::is_ascii_uppercase)),
            Self::Nothing => text.is_empty(),
            Self::List | Self::Other => !text.contains('\n'),
            Self::Text => true,
        }
    }
}

macro_rules! fields {
    ($($field:ident $holds:ident)*) => {
        /// A column that is read, by sacct's name for it.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[expect(clippy::upper_case_acronyms, reason = "they are spelled as in sacct, for messages")]
        pub(super) enum Field { $($field),* }

        pub(super) const FIELDS: &[(Field, &str, Holds)] = &[$((Field::$field, stringify!($field), Holds::$holds)),*];
    };
}

fields! {
    JobID Id  JobIDRaw Id  JobName Text  Cluster Other  User Other  UID Other  Partition List  State State
    Submit Time  Eligible Time  Start Time  End Time  Elapsed Duration  ElapsedRaw Number
    Timelimit Duration  TimelimitRaw Number  TotalCPU Duration
    NCPUS Count  AllocCPUS Count  ReqCPUS Count  NNodes Count  AllocNodes Count  NTasks Count
    AllocTRES List  ReqTRES List  ReqGRES List  ReqMem Memory  MaxRSS Memory  TRESUsageInTot List
    NodeList List  Suspended Duration  Account Other  QOS Other  Reservation Other  Constraints Text
}

/// Columns that are not read, and whose cells may hold the delimiter.
const UNREAD_TEXT: [&str; 11] = [
    "AdminComment",
    "Comment",
    "Container",
    "Extra",
    "StdErr",
    "StdIn",
    "StdOut",
    "SubmitLine",
    "SystemComment",
    "WCKey",
    "WorkDir",
];

/// Names that hardly any other table has.
const TELLING: [&str; 12] = [
    "ReqTRES",
    "AllocCPUS",
    "AllocTRES",
    "ElapsedRaw",
    "ExitCode",
    "JobIDRaw",
    "MaxRSS",
    "NCPUS",
    "NNodes",
    "ReqCPUS",
    "ReqMem",
    "TotalCPU",
];

impl Field {
    pub(super) fn name(self) -> &'static str {
        FIELDS[self as usize].1
    }
}

/// A name without its quotes, or the width that `--format` allows after it.
fn bare(name: &str) -> &str {
    name.split('%').next().unwrap_or_default().trim().trim_matches('"')
}

fn is_among(names: &[&str], name: &str) -> bool {
    names.iter().any(|known| known.eq_ignore_ascii_case(bare(name)))
}

/// The column of this name: its field, if it is read, and what it holds.
pub(super) fn column(name: &str) -> (Option<Field>, Holds) {
    match FIELDS.iter().find(|(_, known, _)| is_among(&[known], name)) {
        Some(&(field, _, holds)) => (Some(field), holds),
        None if is_among(&UNREAD_TEXT, name) => (None, Holds::Text),
        None if is_among(&["CPUTime", "SystemCPU", "UserCPU"], name) => (None, Holds::Duration),
        None if is_among(&["CPUTimeRAW", "GID", "Priority"], name) => (None, Holds::Number),
        None => (None, Holds::Other),
    }
}

/// Whether these are the columns of a dump, and not of somebody's own table of jobs.
pub(super) fn are_sacct<'a>(names: impl Iterator<Item = &'a str> + Clone, piped: bool) -> bool {
    let count = |among: &[&str]| names.clone().filter(|name| is_among(among, name)).count();
    let signs = count(&TELLING) + count(&["JobID"]) + usize::from(piped);
    signs >= 2 && count(&["work", "runtime", "run_time", "duration", "command"]) == 0
}

/// The delimiter of a line that is the header of a dump; a space for sacct's padded columns.
pub(super) fn header_delimiter(line: &str) -> Option<&str> {
    let in_name = |c: char| c.is_ascii_alphanumeric() || c == '"';
    let rest = line.trim().trim_start_matches(in_name);
    let delimiter = match rest[..rest.find(in_name).unwrap_or(rest.len())].trim_matches(' ') {
        _ if rest.is_empty() || rest.len() == line.trim().len() => return None,
        "" => " ",
        delimiter => delimiter,
    };
    let names = line.split(delimiter).map(str::trim).filter(|name| !name.is_empty()).take(1000);
    (names.clone().all(|name| name.chars().all(in_name)) && are_sacct(names, delimiter == "|")).then_some(delimiter)
}
