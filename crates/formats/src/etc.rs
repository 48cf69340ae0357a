//! Expected-time-to-compute matrices (Braun et al., 2001): the counts of tasks and machines, and then each task's run
//! time on each machine.

use std::sync::Arc;

use loadloom_core::{ClusterBuilder, MAX_TASKS, MachineSpec, TaskRow};

use crate::loaded::Collector;
use crate::text::limits::MAX_RUN_TIMES;
use crate::text::lines::Lines;
use crate::values::Decimal;
use crate::{Error, Format, Notes, Problem, WorkloadFile};

/// The most machines in a matrix.
const MAX_COLUMNS: usize = 100_000;

/// Whether a file's first line is the two counts, perhaps with the matrix's kind of consistency after them.
pub(crate) fn is_header(line: &str) -> bool {
    let words: Vec<&str> = line.split_whitespace().take(4).collect();
    matches!(words[..], [_, _] | [_, _, "0" | "1" | "2"])
        && words.iter().all(|word| word.bytes().all(|byte| byte.is_ascii_digit()))
}

/// The counts of tasks and machines.
fn header(line: &str) -> Result<(usize, usize), Problem> {
    if !is_header(line) {
        let cure = "begin the file with a line like `512 16`";
        return Err(Problem::new("the first line does not give the counts of tasks and machines", cure));
    }
    let mut words = line.split_whitespace();
    let mut count =
        |what, most| Decimal::Point.count(words.next().unwrap_or_default(), 1, most).map_err(|p| p.within(what));
    match (count("tasks", MAX_TASKS)?, count("machines", MAX_COLUMNS)?) {
        (tasks, machines) if tasks.saturating_mul(machines) <= MAX_RUN_TIMES => Ok((tasks, machines)),
        _ => Err(Problem::new(format!("the matrix has more than {MAX_RUN_TIMES} run times"), "split it")),
    }
}

/// A matrix that is being read.
struct Matrix {
    tasks: usize,
    machines: Vec<String>,
    collector: Collector,
    /// The times of the task that is not complete yet, and the line of the first.
    row: Vec<f64>,
    row_line: u64,
}

impl Matrix {
    fn new((tasks, machines): (usize, usize)) -> Self {
        let machines = (0..machines).map(|machine| format!("m{machine}")).collect();
        Self { tasks, machines, collector: Collector::default(), row: Vec::new(), row_line: 0 }
    }

    fn miscount(&self, found: &str, cure: &str) -> Problem {
        let (tasks, machines) = (self.tasks, self.machines.len());
        let cause = format!("{tasks} tasks on {machines} machines make {} run times, and {found}", tasks * machines);
        Problem::new(cause, cure)
    }

    fn add(&mut self, word: &str, line: u64) -> Result<(), Problem> {
        if self.collector.builder.count() == self.tasks {
            return Err(self.miscount("the file has more", "correct the counts in the first line"));
        }
        if self.row.is_empty() {
            self.row_line = line;
        }
        self.row.push(Decimal::Point.number(word)?);
        if self.row.len() < self.machines.len() {
            return Ok(());
        }
        let (id, work) =
            (self.collector.builder.count().to_string(), self.row.iter().sum::<f64>() / self.row.len() as f64);
        let task = self.collector.push(&TaskRow { id: &id, work, ..TaskRow::default() }, self.row_line)?;
        let mut times = self.machines.iter().zip(self.row.drain(..));
        times.try_for_each(|(machine, seconds)| self.collector.set_run_time(task, machine, seconds))
    }
}

pub(crate) fn read(lines: &mut Lines<'_>) -> Result<WorkloadFile, Error> {
    let mut matrix: Option<Matrix> = None;
    while let Some(range) = lines.advance()? {
        let (line, number) = (lines.block()[range].trim(), lines.number());
        let read = match &mut matrix {
            _ if line.is_empty() || line.starts_with('#') => Ok(()),
            Some(matrix) => line.split_whitespace().try_for_each(|word| matrix.add(word, number)),
            None => header(line).map(|counts| matrix = Some(Matrix::new(counts))),
        };
        read.map_err(|problem| lines.fail(problem))?;
    }
    let no_matrix = || lines.fail(Problem::new("the file has only comments", "check the path"));
    let matrix = matrix.ok_or_else(no_matrix)?;
    if matrix.collector.builder.count() < matrix.tasks {
        let found = matrix.collector.builder.count() * matrix.machines.len() + matrix.row.len();
        let cure = "check that it was not cut off, and the counts in its first line";
        return Err(lines.fail(matrix.miscount(&format!("the file has {found}"), cure)));
    }
    let mut cluster = ClusterBuilder::default();
    let added = matrix.machines.iter().try_for_each(|name| cluster.add(name, 1, MachineSpec::with_cores(1.0)));
    let cluster = added.and_then(|()| cluster.build()).unwrap_or_else(|error| unreachable!("within limits: {error}"));
    let mut file = matrix.collector.finish(lines.name(), Format::Etc, Notes::default())?;
    file.own_cluster = Some((Arc::new(cluster), "the matrix"));
    Ok(file)
}
