//! Reads the cells of a row of the task table.

use loadloom_core::{Amounts, Fallback, MAX_MACHINES, Resource, Span, TaskRow};

use super::Column;
use super::times::Times;
use crate::Problem;
use crate::clock::Time;
use crate::error::quoted;
use crate::text::batches::Row;
use crate::values::{Decimal, is_unknown, without_currency};
use crate::write::plain_text;

/// The words of the column `missing_estimate`.
pub(crate) const FALLBACKS: [(&str, Fallback); 3] =
    [("exact", Fallback::Work), ("learned", Fallback::Learned), ("limit", Fallback::Limit)];

/// The cells of a row that are dealt with once all have been read.
#[derive(Default)]
pub(super) struct Rest<'a> {
    pub(super) after: &'a str,
    pub(super) partitions: &'a str,
    pub(super) account: &'a str,
    pub(super) qos: &'a str,
    pub(super) use_steps: &'a str,
    pub(super) inputs: &'a str,
    pub(super) outputs: &'a str,
    pub(super) times: Times,
}

/// Reads the cells of rows.
pub(super) struct Cells {
    pub(super) decimal: Decimal,
    /// The first submit time that was read. All others must be written like it.
    pub(super) first_submit: Option<Time>,
    /// Whether an empty `submit` is the task's `start`.
    pub(super) has_start: bool,
}

impl Cells {
    /// Reads the commonest cells, in their plainest spelling, without ceremony. Returns false for all others.
    #[inline(always)]
    pub(super) fn read_plain<'a>(&self, column: Column, cells: &Row<'a>, nth: usize, row: &mut TaskRow<'a>) -> bool {
        match column {
            Column::Id => {
                row.id = plain_text(cells.text(nth));
                !row.id.is_empty()
            }
            Column::Machine => {
                row.machine = plain_text(cells.text(nth));
                true
            }
            Column::Submit if self.first_submit.is_some_and(|first| !first.is_date) => {
                cells.number(nth).map(|seconds| row.submit = seconds).is_some()
            }
            Column::Work => cells.number(nth).map(|seconds| row.work = seconds).is_some(),
            Column::Cores => cells.number(nth) == Some(1.0),
            _ => false,
        }
    }

    #[inline(never)]
    pub(super) fn read<'a>(
        &mut self,
        column: Column,
        text: &'a str,
        row: &mut TaskRow<'a>,
        rest: &mut Rest<'a>,
    ) -> Result<(), Problem> {
        let decimal = self.decimal;
        let ticks = |resource| decimal.amount(resource, text).map(|value| Amounts::ticks(resource, value));
        let time = || Time::read(decimal, text).map(Some);
        match column {
            Column::Id if text.is_empty() => return Err(Problem::new("the value is empty", "give each task an id")),
            Column::Submit if text.is_empty() && self.has_start => rest.times.lacks_submit = true,
            Column::Submit => row.submit = self.submit(if text.is_empty() { "0" } else { text })?,
            _ if text.is_empty() => {}
            Column::Id => row.id = plain_text(text),
            Column::Job => row.job = plain_text(text),
            Column::Kind => row.kind = plain_text(text),
            Column::User => row.user = plain_text(text),
            Column::Machine => row.machine = plain_text(text),
            Column::Command => row.command = text,
            Column::InputSite => row.input_site = plain_text(text),
            Column::After => rest.after = plain_text(text),
            Column::Inputs => rest.inputs = plain_text(text),
            Column::Outputs => rest.outputs = plain_text(text),
            Column::Account => rest.account = plain_text(text),
            Column::Qos => rest.qos = plain_text(text),
            Column::Partition => rest.partitions = plain_text(text),
            Column::Cores => {
                match ticks(Resource::Cores).map_err(|problem| problem.or("leave it empty for one core"))? {
                    0 => {
                        return Err(Problem::new(
                            "the task asks for no cores",
                            "ask for more than 0; fractions such as 0.1 work",
                        ));
                    }
                    cores => row.shape.request[Resource::Cores] = cores,
                }
            }
            Column::Priority if text.starts_with("-1") => row.priority = Some(decimal.signed(text)?),
            _ if is_unknown(text) => {}
            Column::Work => {
                rest.times.work_has_unit = text.contains(|c: char| c.is_alphabetic() || c == ':');
                row.work = decimal.duration(text).map_err(|problem| problem.or("leave it empty to skip the task"))?
            }
            Column::Start => rest.times.start = time()?,
            Column::End => rest.times.end = time()?,
            Column::Due => rest.times.due = time()?,
            Column::Deadline => rest.times.deadline = time()?,
            Column::LoggedWait => row.logged_wait = Some(decimal.duration(text)?),
            Column::Estimate => row.estimate = Some(decimal.duration(text)?),
            Column::TimeLimit if text.eq_ignore_ascii_case("unlimited") => {}
            Column::TimeLimit => row.time_limit = Some(decimal.duration(text)?),
            Column::Priority => row.priority = Some(decimal.signed(text)?),
            Column::Output => row.output = Some(decimal.amount(Resource::Memory, text)?),
            Column::InputSize => row.input_size = Some(decimal.amount(Resource::Memory, text)?),
            Column::Budget => row.budget = Some(decimal.number(without_currency(text))?),
            Column::UsedCores => row.used_cores = Some(decimal.amount(Resource::Cores, text)?),
            Column::UsedMemory => row.used_memory = Some(decimal.amount(Resource::Memory, text)?),
            Column::Memory => row.shape.request[Resource::Memory] = ticks(Resource::Memory)?,
            Column::Io => row.shape.request[Resource::Io] = ticks(Resource::Io)?,
            Column::Gpus => row.shape.request[Resource::Gpus] = ticks(Resource::Gpus)?,
            Column::MissingEstimate => row.fallback = word(text, &FALLBACKS)?,
            Column::Preemptible => row.forbids_preemption = !switch(text)?,
            Column::FixedDuration => row.service = switch(text)?,
            Column::UseSteps => rest.use_steps = text,
            Column::Endless => row.endless = switch(text)?,
            Column::Nodes if text.eq_ignore_ascii_case("any") => row.shape.span = Span::Any,
            Column::Nodes => match decimal.count(text, 1, MAX_MACHINES) {
                Ok(1) => {}
                Ok(machines) => row.shape.span = Span::Exactly(machines as u32),
                Err(problem) => {
                    return Err(Problem { cure: "write a number of machines, or `any`".to_owned(), ..problem });
                }
            },
        }
        Ok(())
    }

    fn submit(&mut self, text: &str) -> Result<f64, Problem> {
        self.submit_at(Time::read(self.decimal, text)?)
    }

    /// Dates count from 1970, so a bare number among them would be decades early.
    pub(super) fn submit_at(&mut self, time: Time) -> Result<f64, Problem> {
        if self.first_submit.get_or_insert(time).is_date == time.is_date {
            return Ok(time.seconds);
        }
        let cause = "the value does not go with the rows above: some have dates and some do not";
        Err(Problem::new(cause, "use dates in every row, or seconds in every row"))
    }
}

pub(crate) fn switch(text: &str) -> Result<bool, Problem> {
    word(text, &[("true", true), ("false", false), ("yes", true), ("no", false), ("1", true), ("0", false)])
}

fn word<T: Copy>(text: &str, words: &[(&str, T)]) -> Result<T, Problem> {
    let found = words.iter().find(|(word, _)| word.eq_ignore_ascii_case(text)).map(|&(_, value)| value);
    let choices = || Vec::from_iter(words.iter().map(|(word, _)| *word)).join(", ");
    found.ok_or_else(|| Problem::new(format!("{} is not a choice", quoted(text)), format!("choose from {}", choices())))
}
