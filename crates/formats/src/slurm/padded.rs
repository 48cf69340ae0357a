//! sacct's table for people. Its columns have fixed widths, and a value that is too long is cut and ends in `+`.

use std::collections::BTreeSet;
use std::ops::Range;

use super::columns::Field::{self, *};
use super::columns::{FIELDS, Holds, are_sacct, column};
use super::job::Row;
use super::rows::Layout;
use super::sacct::{add, check_columns};
use super::{MAX_TITLE_LINES, is_content};
use crate::error::quoted;
use crate::logs::log::Log;
use crate::text::lines::Lines;
use crate::{Error, Problem};

const UNCUT: &str = "run sacct again with --parsable2";

/// Names, which still tell most jobs apart when they are cut.
const NAMES: [Field; 6] = [JobName, User, Account, QOS, Cluster, State];

fn is_rule(line: &str) -> bool {
    line.contains("- -") && line.bytes().all(|byte| matches!(byte, b'-' | b' '))
}

/// The header, the line of dashes below it, and the number of that line.
fn heading(preview: &str) -> Option<(&str, &str, usize)> {
    let lines = || preview.lines().zip(1..).take(MAX_TITLE_LINES).filter(|(line, _)| is_content(line));
    let ((header, _), (rule, number)) = lines().zip(lines().skip(1)).find(|(_, (line, _))| is_rule(line))?;
    are_sacct(header.split_whitespace().take(1000), true).then_some((header, rule, number))
}

pub(super) fn is_table(preview: &str) -> bool {
    heading(preview).is_some()
}

/// The field of a heading, which is cut too if it fills its column.
fn field(name: &str, width: usize) -> Option<Field> {
    let begins_so = |own: &str| own.get(..name.len()).is_some_and(|start| start.eq_ignore_ascii_case(name));
    let mut longer = FIELDS.iter().filter(|(_, own, _)| name.len() == width && begins_so(own));
    column(name).0.or(longer.next().filter(|_| longer.next().is_none()).map(|&(field, ..)| field))
}

struct Padded {
    /// The bytes that each column takes in a line, and its field if it is read.
    columns: Vec<(Range<usize>, Option<Field>)>,
    layout: Layout,
    /// The columns in which a job's value was cut, and the first such line.
    cut: (BTreeSet<&'static str>, Option<u64>),
}

impl Padded {
    fn is_needed(&self, field: Field) -> bool {
        let has_cpus = [NCPUS, AllocCPUS, ReqCPUS].into_iter().any(|field| self.layout.has(field));
        matches!(FIELDS[field as usize].2, Holds::Id | Holds::Time | Holds::Count)
            || [Elapsed, ElapsedRaw].contains(&field)
            || [AllocTRES, ReqTRES].contains(&field) && !has_cpus
    }

    fn add(&mut self, text: &str, line: u64, log: &mut Log) -> Result<(), Problem> {
        let (mut cells, mut cut) = ([""; FIELDS.len()], Vec::new());
        // sacct pads by bytes. In a file that has had another encoding since, the columns go by characters.
        let by_bytes =
            self.columns.iter().all(|(range, _)| text.as_bytes().get(range.end).is_none_or(|&byte| byte == b' '));
        let offset = |at: usize| {
            if by_bytes { at.min(text.len()) } else { text.char_indices().nth(at).map_or(text.len(), |(at, _)| at) }
        };
        for (range, field) in &self.columns {
            let (start, end) = (offset(range.start), offset(range.end));
            let cell = text.get(start..end).filter(|_| end == text.len() || text[end..].starts_with(' '));
            let cell =
                cell.ok_or_else(|| Problem::new("the row's values do not stand below their headings", UNCUT))?.trim();
            let Some(field) = *field else { continue };
            cells[field as usize] = cell;
            cut.extend((cell.ends_with('+') && cell.len() >= range.len()).then_some(field));
        }
        let is_step = Row(&cells).either(JobID, JobIDRaw).contains('.');
        for field in cut {
            if !is_step && self.is_needed(field) {
                let cause = format!("sacct has cut {} short", quoted(cells[field as usize]));
                let cure = format!("{UNCUT}, or with {}%40 in its --format", field.name());
                return Err(Problem::new(cause, cure).within(field.name()));
            } else if !is_step && field != State {
                self.cut.0.insert(field.name());
                self.cut.1.get_or_insert(line);
            }
            if !NAMES.contains(&field) && FIELDS[field as usize].2 != Holds::Id {
                cells[field as usize] = "";
            }
        }
        add(log, &Row(&cells), &self.layout, false, line)
    }
}

pub(super) fn read(lines: &mut Lines<'_>) -> Result<Log, Error> {
    let (name, (header, rule, number)) = (lines.name(), heading(lines.preview()).unwrap_or_default());
    let start = |dashes: &str| dashes.as_ptr().addr() - rule.as_ptr().addr();
    let ranges =
        Vec::from_iter(rule.split_whitespace().take(1000).map(|dashes| start(dashes)..start(dashes) + dashes.len()));
    if ranges.len() != header.split_whitespace().count() {
        return Err(Problem::new("the headings do not go with the dashes below them", UNCUT).at(name, number as u64));
    }
    let columns = Vec::from_iter(
        ranges
            .into_iter()
            .zip(header.split_whitespace())
            .map(|(range, name)| (range.clone(), field(name, range.len()))),
    );
    let (layout, header) = (Layout::of(columns.iter().filter_map(|column| column.1)), header.trim().to_owned());
    check_columns(&layout).map_err(|problem| problem.at(name, number as u64 - 1))?;
    let (mut table, mut log) = (Padded { columns, layout, cut: Default::default() }, Log::new());
    while let Some(range) = lines.advance()? {
        let text = &lines.block()[range];
        if lines.number() > number as u64
            && is_content(text)
            && !is_rule(text)
            && text.trim() != header
            && !text.starts_with("```")
        {
            table.add(text, lines.number(), &mut log).map_err(|problem| lines.fail(problem))?;
        }
    }
    if let (names, Some(line)) = table.cut {
        let effect = "a name counts as it stands, and any other such value as missing";
        log.notes.warn(
            name,
            line,
            format!(
                "sacct has cut values of {} short, the first here; {effect}; {UNCUT}",
                Vec::from_iter(names).join(", ")
            ),
        );
    }
    log.even_clock(name).map(|()| log)
}
