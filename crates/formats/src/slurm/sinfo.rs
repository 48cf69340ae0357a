//! The tables that `sinfo` prints, with their headings.

use std::collections::HashSet;

use super::hostlist::HostList;
use super::node_list::{ASK_SINFO, Group, NodeList};
use super::{MAX_TITLE_LINES, is_content, values};
use crate::error::quoted;
use crate::text::dialect::{DELIMITERS, rough_cells};
use crate::text::lines::Lines;
use crate::text::sums::{Label, SUMS_ROW};
use crate::{Error, Problem};

const HEADINGS: &str = "NODELIST HOSTNAMES NODES PARTITION TIMELIMIT CPUS MEMORY GRES AVAIL_FEATURES FEATURES STATE WEIGHT \
    S:C:T CPUS(A/I/O/T) NODES(A/I) NODES(A/I/O/T) SOCKETS CORES THREADS AVAIL AVAIL_FE ACTIVE_FEATURES TMP_DISK FREE_MEM \
    ALLOCMEM GRES_USED CPU_LOAD REASON GROUPS OVERSUBS OVERSUBSCRIBE JOB_SIZE ROOT PRIO_TIER PRIO_JOB_FACTOR DEFAULTTIME \
    PREEMPT_MODE NODE_ADDR USER TIMESTAMP VERSION CLUSTER ALLOCNODES MAX_CPUS_PER_NODE";

/// The most columns. `-o %all` gives about forty.
const MAX_COLUMNS: usize = 200;

/// The cells of a line. Without a delimiter, spaces part them.
fn cells(line: &str, delimiter: Option<u8>) -> Vec<&str> {
    match delimiter {
        Some(delimiter) => rough_cells(line, delimiter).take(MAX_COLUMNS).collect(),
        None => line.split_whitespace().take(MAX_COLUMNS).collect(),
    }
}

/// The number of the header's line, its delimiter and its headings.
fn header(preview: &str) -> Option<(u64, Option<u8>, Vec<String>)> {
    preview.lines().zip(1..).take(MAX_TITLE_LINES).find_map(|(line, number)| {
        let line = Some(line).filter(|line| line.len() < 10_000)?.to_ascii_uppercase();
        let line = Some(line).filter(|line| line.contains("NODELIST") || line.contains("HOSTNAMES"))?;
        let delimiter = DELIMITERS.into_iter().find(|&delimiter| line.as_bytes().contains(&delimiter));
        let names = Vec::from_iter(cells(&line, delimiter).into_iter().map(str::to_owned));
        let named = || names.iter().filter(|name| !name.is_empty());
        let known = named().filter(|name| HEADINGS.split(' ').any(|own| own == *name)).count();
        // squeue has a list of nodes too.
        (known > 1 && 4 * known > 3 * named().count() && !line.contains("JOBID")).then_some((number, delimiter, names))
    })
}

pub(super) fn is_table(preview: &str) -> bool {
    header(preview).is_some()
}

/// The nodes of a row, whose `cell` is found by the first of some headings that the table has.
fn group<'a>(cell: impl Fn(&[&str]) -> &'a str) -> Result<Group<'a>, Problem> {
    let (names, gres) = (cell(&["NODELIST", "HOSTNAMES"]), cell(&["GRES"]));
    let count = HostList::parse(names)?.count as f64;
    let is_whole = |entry: &str| {
        !entry.starts_with("gpu") || entry.rsplit(':').next().is_some_and(|last| values::count(last).is_ok())
    };
    let cut = if values::count(cell(&["NODES"]))?.is_some_and(|stated| stated != count) {
        Some(names)
    } else {
        let is_closed = gres.matches('(').count() == gres.matches(')').count();
        Some(gres).filter(|_| {
            !is_closed
                || gres.ends_with([':', ','])
                || !gres.split(',').filter_map(|entry| entry.split('(').next()).all(is_whole)
        })
    };
    if let Some(text) = cut {
        return Err(Problem::new(format!("sinfo has cut {} short", quoted(text)), ASK_SINFO));
    }
    let mut cpus = cell(&["CPUS"]).into();
    // The last of the four counts is that of all the row's nodes together.
    if let (true, Some(all)) = (cell(&["CPUS"]).is_empty(), cell(&["CPUS(A/I/O/T)"]).rsplit('/').next()) {
        cpus = values::count(all)?
            .map(|all| format!("{}{}", (all / count).floor(), if all % count == 0.0 { "" } else { "+" }))
            .unwrap_or_default()
            .into();
    }
    Ok(Group {
        names: names.into(),
        partitions: cell(&["PARTITION"]).into(),
        time_limit: cell(&["TIMELIMIT"]).into(),
        cpus,
        memory: cell(&["MEMORY"]).into(),
        gres: gres.into(),
        features: cell(&["AVAIL_FEATURES", "FEATURES"]).into(),
        state: cell(&["STATE"]).into(),
        weight: cell(&["WEIGHT"]).trim_end_matches('+').into(),
        ..Group::default()
    })
}

pub(super) fn read(lines: &mut Lines<'_>, nodes: &mut NodeList) -> Result<(), Error> {
    let (first, delimiter, names) = header(lines.preview()).unwrap_or_default();
    let place = |wanted: &[&str]| wanted.iter().find_map(|wanted| names.iter().position(|name| name == wanted));
    if place(&["CPUS", "CPUS(A/I/O/T)"]).is_none() {
        return Err(Problem::new("this list of sinfo does not say how many CPUs the nodes have", ASK_SINFO)
            .at(lines.name(), first));
    }
    // Only the reason for a node's state has spaces in it.
    let (reason, mut seen) = (place(&["REASON"]), HashSet::new());
    while let Some(range) = lines.advance()? {
        let (text, line) = (&lines.block()[range], lines.number());
        let mut cells = cells(text, delimiter);
        if line <= first
            || !is_content(text)
            || text.starts_with("```")
            || cells.iter().zip(&names).all(|(cell, name)| cell.is_empty() || cell.eq_ignore_ascii_case(name))
        {
            continue;
        }
        if let Some(at) = reason.filter(|_| cells.len() > names.len()) {
            cells.drain(at..at + cells.len() - names.len());
        }
        let cell = |wanted: &[&str]| place(wanted).and_then(|at| cells.get(at).copied()).unwrap_or_default();
        // A partition without nodes has an empty list, and the state n/a.
        if cells.len() < names.len() && cells.contains(&"0") && cells.contains(&"n/a") {
            continue;
        } else if cells.first().is_some_and(|first| Label::of(first) == Some(Label::Total)) {
            nodes.notes.skip(SUMS_ROW, line);
            continue;
        } else if cells.len() != names.len() {
            let cause = format!(
                "the row has {} values and the header {}, as when one is too wide for its column",
                cells.len(),
                names.len()
            );
            return Err(lines.fail(Problem::new(cause, ASK_SINFO)));
        }
        let group = group(cell).map_err(|problem| lines.fail(problem))?;
        if delimiter.is_none()
            && !group.partitions.is_empty()
            && !seen.insert((group.names.to_string(), group.partitions.to_string()))
        {
            let cause =
                format!("{} is listed twice in its partition, as when names are cut short", quoted(&group.names));
            return Err(lines.fail(Problem::new(cause, ASK_SINFO)));
        }
        nodes.add(&group, line).map_err(|problem| lines.fail(problem))?;
    }
    Ok(())
}
