//! What `run` reads: a task table with a `command` column, or a plain list of commands.

use std::collections::HashMap;

use loadloom_core::{RunDetails, TaskRow, closest};

use crate::loaded::Collector;
use crate::tasks::sweep::{Expander, Sweep};
use crate::tasks::{self, SCHEMA};
use crate::text::dialect::Dialect;
use crate::text::lines::Lines;
use crate::text::table::Schema;
use crate::{Error, Format, Notes, Problem, Source, WorkloadFile};

/// The bytes that Linux allows in one argument, which is how a shell gets a command.
const LONGEST_COMMAND: usize = 128 * 1024 - 1;

/// How many characters of a command go into its id.
const ID_TEXT: usize = 32;

/// Reads tasks that all have a command. Where no `work` is given, it is 0. One with placeholders stands for a task
/// for each of their values in `sweep`.
pub fn read_commands(source: &Source<'_>, sweep: &Sweep) -> Result<WorkloadFile, Error> {
    let schema = Schema { required: "command", required_meaning: "what each task executes", is_timed: false, ..SCHEMA };
    let has_commands = |preview: &str| {
        schema.is_met_by(&Dialect::sniff_with(preview, source.columns(), |name| schema.has(name)).header)
    };
    let file = source.with_lines(&has_commands, |lines| {
        let as_table = lines.cells().is_some() || !lines.columns().is_empty() || is_table(lines.preview());
        let mut file = if as_table { tasks::read_as(lines, &schema, sweep) } else { read_list(lines, sweep) }?;
        lines.warn(&mut file.notes);
        // Any other reading of the bytes would run commands, and touch files, that the user did not name.
        match lines.legacy_encoding.is_some() {
            true => Err(Problem::new("the text is not UTF-8", "save the file as UTF-8").at(lines.name(), None)),
            false => Ok(file),
        }
    })?;
    checked(file)
}

/// The name of what [`sweep_command`] gives.
pub const SWEPT_COMMAND: &str = "--each";

/// A task for each combination of `sweep` in one command, and a task for `then` after them all.
pub fn sweep_command(command: &str, then: Option<&str>, sweep: &Sweep) -> Result<WorkloadFile, Error> {
    let (mut tasks, mut expander) = (Collector::default(), Expander::new(sweep));
    let program = program(command).rsplit('/').next().filter(|program| !sweep.is_in(program)).unwrap_or("each");
    let row = TaskRow { id: program, command, ..TaskRow::default() };
    let mut add_all = || {
        add(&mut tasks, &mut expander, &row, 1)?;
        expander.finish()?;
        let Some(command) = then else { return Ok(()) };
        let parents: Vec<String> = tasks.builder.names().map(str::to_owned).collect();
        let last = tasks.push(&TaskRow { id: "then", command, ..TaskRow::default() }, 2)?;
        parents.iter().try_for_each(|parent| tasks.link(last, parent, None))
    };
    add_all().map_err(|problem| problem.at(SWEPT_COMMAND, None))?;
    checked(tasks.finish(SWEPT_COMMAND, Format::Tasks, Notes::default())?)
}

/// Adds the tasks that a command stands for.
fn add(tasks: &mut Collector, expander: &mut Expander<'_>, row: &TaskRow<'_>, line: u64) -> Result<(), Problem> {
    expander.expand(row, "", &RunDetails::default(), |instance| {
        let task = tasks.push(&instance.row(row), line)?;
        tasks.builder.set_run_details(task, instance.details);
        Ok(())
    })
}

fn program(command: &str) -> &str {
    command.split_whitespace().find(|word| !word.contains('=')).unwrap_or_default()
}

/// Refuses tasks that no shell can run.
fn checked(file: WorkloadFile) -> Result<WorkloadFile, Error> {
    let workload = &file.workload;
    for task in workload.ids() {
        let problem = match workload.commands().get(task) {
            None => Problem::new("the task has no command", "fill its `command`; `true` does nothing"),
            Some(command) if command.len() > LONGEST_COMMAND => {
                Problem::new(format!("the command is longer than {LONGEST_COMMAND} bytes"), "put it in a script")
            }
            Some(command) if command.contains('\0') || workload.name(task).contains('\0') => {
                Problem::new("the command or the id holds a zero byte", "remove it")
            }
            Some(_) if workload.is_endless(task) => {
                Problem::new("the task is `endless`, which is only for replays", "leave that cell empty")
            }
            Some(_) => continue,
        };
        return Err(file.fail(Some(task), problem));
    }
    Ok(file)
}

/// A table that is taken for a list would have its rows executed, so whatever looks like a header makes a table.
fn is_table(preview: &str) -> bool {
    // Many other names of columns are also those of programs, so they count only beside one for the command.
    let known = |name: &str| SCHEMA.position(name).is_some() && !["start", "end"].contains(&name) || name == "runtime";
    let is_command = |name: &str| SCHEMA.may_be(name, "command");
    let Dialect { header, above, delimiter, .. } = Dialect::sniff(preview, |name| known(name) || is_command(name));
    let is_first = preview.lines().take(above).all(|line| line.trim().is_empty() || line.starts_with('#'));
    let line = preview.lines().nth(above).unwrap_or_default();
    if line.contains(['$', '<', '>', '&', '\'', '`']) || line.contains(" -") {
        return false;
    }
    let names = header.iter().filter(|name| known(name)).count();
    let has_command = header.iter().any(|name| closest(name, ["command"]).is_some() || is_command(name));
    let is_beside_ours =
        header.iter().filter(|name| SCHEMA.has(name)).count() > 1 && header.iter().any(|it| is_command(it));
    // `;` and `|` also join commands, and `id`, `output` or `after` may be programs.
    let enough = if matches!(delimiter, b';' | b'|') || !is_first { 2 } else { 1 };
    match header.len() {
        1 => is_first && is_command(&header[0]),
        _ => {
            is_beside_ours || names > 0 && has_command || names >= enough && (known(&header[0]) || !line.contains(' '))
        }
    }
}

/// An id that stays the same when other lines are added: the command's first words, and a hash of all of it.
fn id_of(command: &str) -> String {
    let words = command.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').filter(|word| !word.is_empty());
    let text: String = words.flat_map(|word| word.chars().chain(['-'])).take(ID_TEXT).collect();
    let mut hash = flate2::Crc::new();
    hash.update(command.as_bytes());
    format!("{}{}{:08x}", text, if text.is_empty() || text.ends_with('-') { "" } else { "-" }, hash.sum())
}

/// A command's kind is its program.
fn read_list(lines: &mut Lines<'_>, sweep: &Sweep) -> Result<WorkloadFile, Error> {
    let mut expander = Expander::new(sweep);
    let (mut tasks, mut seen) = (Collector::default(), HashMap::<String, u32>::new());
    while let Some(line) = lines.advance()? {
        let command = lines.block()[line].trim_start();
        if command.is_empty() || command.starts_with('#') {
            continue;
        }
        let mut id = id_of(command);
        let repeat = *seen.entry(id.clone()).and_modify(|count| *count += 1).or_insert(1);
        if repeat > 1 {
            id = format!("{id}.{repeat}");
        }
        let row = TaskRow { id: &id, kind: program(command), command, ..TaskRow::default() };
        add(&mut tasks, &mut expander, &row, lines.number()).map_err(|problem| lines.fail(problem))?;
    }
    expander.finish().map_err(|problem| problem.at(lines.name(), None))?;
    tasks.finish(lines.name(), Format::Tasks, Notes::default())
}

#[cfg(test)]
mod tests {
    use proptest::sample::select;
    use proptest::test_runner::{Config as ProptestConfig, RngSeed};

    use super::*;

    const COMMANDS: [&str; 12] = [
        "true",
        "sleep 1",
        "./fit --threads 2 data,1",
        "echo \"a, b\"; date",
        "sort -k1,2 in | uniq >out",
        "time make",
        "start server",
        "python3 run.py name,duration,cpus",
        "X=1 env",
        "echo\té\t1",
        "cd a && make",
        "task build",
    ];

    proptest::proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Default::default() })]

        #[test]
        fn a_list_gives_its_commands_however_it_is_saved(
            commands in proptest::collection::vec(select(&COMMANDS[..]), 1..6),
            opening in select(&["", "\u{feff}", "#!/bin/sh\n", "\n# id,command\n"][..]),
            between in select(&["\n", "\r\n", "\n\n", "\n  "][..]),
            is_wide: bool,
        ) {
            let text = format!("{opening}{}", commands.join(between));
            let wide = format!("\u{feff}{}", text.trim_start_matches('\u{feff}'));
            let bytes = if is_wide { wide.encode_utf16().flat_map(u16::to_le_bytes).collect() } else { text.into_bytes() };
            let tasks = read_commands(&Source::Bytes("list", &bytes), &Sweep::default()).unwrap().workload;
            assert_eq!(Vec::from_iter(tasks.ids().filter_map(|task| tasks.commands().get(task))), commands);
        }
    }

    #[test]
    fn a_header_makes_a_table_and_a_command_does_not() {
        let tables =
            ["command\ntrue", "id,command\na,true", "# c\nid;command\n", "id,work\na,1", "id,comand\n", "id,cmd\n"];
        let lists = [
            "id",
            "id | cut -d, -f1",
            "echo a,b",
            "command -v cc",
            "true; id",
            "ls|wc",
            "echo id,work,cores",
            "ps -o user,command",
            "",
        ];
        tables.into_iter().for_each(|text| assert!(is_table(text), "{text}"));
        lists.into_iter().for_each(|text| assert!(!is_table(text), "{text}"));
    }
}
