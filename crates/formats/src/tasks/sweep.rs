//! `--each`: the values of a sweep, and the tasks that a row with placeholders stands for.

use std::collections::HashMap;
use std::path::Path;

use glob::Pattern;
use loadloom_core::{RunDetails, TaskRow};

use super::files::{LIKE_A_SHELL, checked};
use super::template::Template;
use crate::error::quoted;
use crate::{Error, Problem, Source};

/// The most combinations of a sweep.
const MAX_COMBINATIONS: usize = 1_000_000;

/// The bytes of a file of values.
const LONGEST_LIST: usize = 256 << 20;

const FORMS: &str = "give a pattern such as 'data/*.txt', @FILE for its lines, a list such as a,b,c, or 1..10";

#[derive(Debug)]
struct Variable {
    /// Empty for the one that has no name.
    name: String,
    values: Vec<String>,
}

/// The variables of `--each`. The default has none.
#[derive(Debug, Default)]
pub struct Sweep(Vec<Variable>);

fn files(pattern: &str) -> Result<Vec<String>, Problem> {
    checked(pattern)?;
    let name = |found: glob::GlobResult| {
        let path = found.map_err(|error| Problem::new(error.to_string(), "check its permissions"))?;
        let unfit = |path| Problem::new(format!("the name {path:?} is not UTF-8"), "rename the file");
        // A name must not be taken for an option.
        let lead = if path.as_os_str().as_encoded_bytes().starts_with(b"-") { "./" } else { "" };
        path.into_os_string().into_string().map(|name| format!("{lead}{name}")).map_err(unfit)
    };
    glob::glob_with(pattern, LIKE_A_SHELL).into_iter().flatten().take(MAX_COMBINATIONS + 1).map(name).collect()
}

/// `01..10` has leading zeros, as in the shell.
fn range(text: &str) -> Option<Vec<String>> {
    let (first, last) = text.split_once("..")?;
    let (numbers, width) = (first.parse::<i64>().ok()?..=last.parse().ok()?, first.len());
    let width = if first.starts_with('0') { width } else { 0 };
    Some(numbers.take(MAX_COMBINATIONS + 1).map(|number| format!("{number:0width$}")).collect())
}

fn lines(source: &Source<'_>) -> Result<Vec<String>, Error> {
    source.with_lines(&|_| true, |lines| {
        let text = lines.read_all(LONGEST_LIST)?;
        if lines.legacy_encoding.is_some() {
            return Err(Problem::new("the text is not UTF-8", "save the file as UTF-8").at(lines.name(), None));
        }
        let values = text.split(['\n', '\r']).map(str::trim).filter(|line| !line.is_empty());
        Ok(values.take(MAX_COMBINATIONS + 1).map(str::to_owned).collect())
    })
}

impl Sweep {
    /// Adds a variable, given as `VALUES` or `NAME=VALUES`.
    pub fn add(&mut self, text: &str) -> Result<(), Error> {
        let is_name = |name: &str| name.chars().all(|c| c.is_alphanumeric() || c == '_' || c == '-');
        let (name, given) = text.split_once('=').filter(|(name, _)| is_name(name)).unwrap_or(("", text));
        let values = match given.strip_prefix('@') {
            Some(file) => lines(&Source::from_argument(file.as_ref()))?,
            None if given.contains(['*', '?', '[']) => files(given).map_err(|problem| problem.at("--each", None))?,
            None => range(given).unwrap_or_else(|| {
                given.split(',').map(str::trim).filter(|value| !value.is_empty()).map(str::to_owned).collect()
            }),
        };
        self.add_values(name, values).map_err(|problem| problem.at(&format!("--each {}", quoted(text)), None))
    }

    /// Adds a variable that has these values. Its name may be empty.
    pub fn add_values(&mut self, name: &str, values: Vec<String>) -> Result<(), Problem> {
        if values.is_empty() {
            return Err(Problem::new("it has no values, or matches no file", FORMS));
        }
        if self.0.iter().any(|variable| variable.name == name) {
            return Err(Problem::new("two variables have the same name, or none", "name each, as in seed=1..10"));
        }
        if self.0.iter().fold(values.len(), |count, it| count.saturating_mul(it.values.len())) > MAX_COMBINATIONS {
            return Err(Problem::new(format!("there are more than {MAX_COMBINATIONS} combinations"), "split them"));
        }
        self.0.push(Variable { name: name.to_owned(), values });
        Ok(())
    }

    /// Whether there are no variables.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether `text` has a placeholder for one of the variables.
    pub fn is_in(&self, text: &str) -> bool {
        self.template(text).variables().next().is_some()
    }

    /// The only variable is also `{}`.
    fn template<'a>(&self, text: &'a str) -> Template<'a> {
        let named = |name: &str| self.0.iter().position(|variable| variable.name == name);
        Template::of(text, |name| named(name).or((name.is_empty() && self.0.len() == 1).then_some(0)))
    }
}

/// A row with its placeholders filled.
pub(crate) struct Instance {
    id: String,
    job: String,
    kind: String,
    command: String,
    pub(crate) after: Vec<String>,
    pub(crate) details: RunDetails,
}

impl Instance {
    pub(crate) fn row<'a>(&'a self, row: &TaskRow<'a>) -> TaskRow<'a> {
        TaskRow { id: &self.id, job: &self.job, kind: &self.kind, command: &self.command, ..*row }
    }
}

/// Makes tasks of rows.
pub(crate) struct Expander<'a> {
    sweep: &'a Sweep,
    /// By variable: whether some row has had it.
    used: Vec<bool>,
}

impl<'a> Expander<'a> {
    pub(crate) fn new(sweep: &'a Sweep) -> Self {
        Self { sweep, used: vec![false; sweep.0.len()] }
    }

    /// Gives `take` a task for each combination of the variables that the row has. A row that has none is one task.
    pub(crate) fn expand(
        &mut self,
        row: &TaskRow<'_>,
        after: &str,
        details: &RunDetails,
        mut take: impl FnMut(Instance) -> Result<(), Problem>,
    ) -> Result<(), Problem> {
        let sweep = self.sweep;
        let [id, job, kind, command] = [row.id, row.job, row.kind, row.command].map(|text| sweep.template(text));
        let after: Vec<_> = after.split_whitespace().map(|word| sweep.template(word)).collect();
        let [inputs, outputs] = [&details.inputs, &details.outputs]
            .map(|patterns| Vec::from_iter(patterns.iter().map(|pattern| sweep.template(pattern))));
        let all = [&id, &job, &kind, &command].into_iter().chain(&after).chain(&inputs).chain(&outputs);
        let mut variables: Vec<usize> = all.flat_map(Template::variables).collect();
        variables.sort_unstable();
        variables.dedup();
        variables.iter().for_each(|&variable| self.used[variable] = true);
        let (mut values, mut seen) = (vec![""; sweep.0.len()], HashMap::<String, u32>::new());
        for mut number in 0..variables.iter().map(|&variable| sweep.0[variable].values.len()).product::<usize>() {
            for &variable in variables.iter().rev() {
                let all = &sweep.0[variable].values;
                (values[variable], number) = (&all[number % all.len()], number / all.len());
            }
            let text = |template: &Template<'_>| template.fill(&values, str::to_owned);
            let paths = |list: &[Template<'_>]| list.iter().map(|it| it.fill(&values, Pattern::escape)).collect();
            let unnamed = variables.iter().filter(|&&variable| id.variables().all(|named| named != variable));
            let mut name = unnamed.fold(text(&id), |name, &variable| format!("{name}-{}", values[variable]));
            if let repeat @ 2.. = *seen.entry(name.clone()).and_modify(|count| *count += 1).or_insert(1) {
                name = format!("{name}.{repeat}");
            }
            let files = command.whole_values().map(|variable| values[variable]).filter(|it| Path::new(it).is_file());
            let swept = files.map(Pattern::escape).collect();
            take(Instance {
                id: name,
                job: text(&job),
                kind: if row.kind.is_empty() && !variables.is_empty() { row.id.to_owned() } else { text(&kind) },
                command: command.command(&values),
                after: after.iter().map(text).collect(),
                details: RunDetails { inputs: paths(&inputs), outputs: paths(&outputs), swept, ..*details },
            })?;
        }
        Ok(())
    }

    /// Refuses a variable that no row has had.
    pub(crate) fn finish(&self) -> Result<(), Problem> {
        self.sweep.0.iter().zip(&self.used).find(|(_, used)| !**used).map_or(Ok(()), |(Variable { name, .. }, _)| {
            let cause = format!("no task has the placeholder `{{{name}}}` of --each");
            Err(Problem::new(cause, "put it where the value goes"))
        })
    }
}
