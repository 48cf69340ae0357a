//! The columns `inputs` and `outputs`, and the dependencies that they imply.

use std::collections::BTreeMap;
use std::path::{Component, Path};

use glob::{MatchOptions, Pattern};
use loadloom_core::{TaskId, Workload};

use crate::Problem;
use crate::error::quoted;

/// As in the shell, a wildcard matches neither a slash nor the dot of a hidden file.
pub(super) const LIKE_A_SHELL: MatchOptions =
    MatchOptions { case_sensitive: true, require_literal_separator: true, require_literal_leading_dot: true };

const WILDCARDS: [char; 3] = ['*', '?', '['];

/// The bytes that Linux allows in a path.
const LONGEST_PATH: usize = 4096;

/// The patterns in a cell. Spaces separate them, and what is in double quotes stands for itself.
pub(super) fn patterns(cell: &str) -> Result<Vec<String>, Problem> {
    let (mut words, mut is_quoted) = (vec![String::new()], false);
    for c in cell.chars() {
        let last = words.len() - 1;
        match c {
            '"' => is_quoted = !is_quoted,
            c if is_quoted => words[last] += &Pattern::escape(c.encode_utf8(&mut [0; 4])),
            c if c.is_whitespace() => words.push(String::new()),
            c => words[last].push(c),
        }
    }
    if is_quoted {
        return Err(Problem::new("a double quote is not closed", "put one on each side of a path that has spaces"));
    }
    words.retain(|word| !word.is_empty());
    words.iter().try_for_each(|word| checked(word).map(drop)).map(|()| words)
}

pub(super) fn checked(pattern: &str) -> Result<Pattern, Problem> {
    if pattern.len() > LONGEST_PATH {
        return Err(Problem::new(format!("a path is longer than {LONGEST_PATH} bytes"), "separate paths with spaces"));
    }
    Pattern::new(pattern).map_err(|error| {
        let cause = format!("{} is no pattern: {}", quoted(pattern), error.msg);
        Problem::new(cause, "use *, ?, [a-z] and **/; in a table, a path in double quotes stands for itself")
    })
}

/// The cell that [`patterns`] reads as these.
pub(crate) fn cell(patterns: &[String]) -> String {
    let spelled = |c: char| if c.is_whitespace() { format!("\"{c}\"") } else { c.to_string() };
    Vec::from_iter(patterns.iter().map(|pattern| pattern.chars().map(spelled).collect::<String>())).join(" ")
}

/// The only text that a pattern matches, if it has no wildcard.
fn literal(pattern: &str) -> Option<String> {
    let plain = ["*", "?", "[", "]"].iter().fold(pattern.to_owned(), |text, c| text.replace(&format!("[{c}]"), c));
    (!pattern.contains(WILDCARDS) || Pattern::escape(&plain) == pattern).then_some(plain)
}

/// What a pattern has before its first wildcard.
fn head(pattern: &str) -> &str {
    pattern.split(WILDCARDS).next().unwrap_or_default()
}

/// Whether one name can match both. Of two with wildcards, only the beginnings and the ends are compared.
fn names_meet(a: &str, b: &str) -> bool {
    let matches = |pattern, name: String| Pattern::new(pattern).is_ok_and(|it| it.matches_with(&name, LIKE_A_SHELL));
    let [x, y] = [a, b].map(|pattern| pattern.rsplit(['*', '?', ']']).next().unwrap_or_default());
    match (literal(a), literal(b)) {
        (Some(name), _) => matches(b, name),
        (_, Some(name)) => matches(a, name),
        _ => (head(a).starts_with(head(b)) || head(b).starts_with(head(a))) && (x.ends_with(y) || y.ends_with(x)),
    }
}

/// Whether one path can match both, or be in a folder that the other matches.
fn paths_meet(a: &str, b: &str) -> bool {
    let [x, y] = [a, b].map(|path| path.rsplit('/').next().unwrap_or_default());
    for (of_a, of_b) in a.split_terminator('/').zip(b.split_terminator('/')) {
        if of_a == "**" || of_b == "**" {
            return names_meet(x, y);
        }
        if !names_meet(of_a, of_b) {
            return false;
        }
    }
    true
}

/// One spelling for `a/b`, `./a//b/`, `a/c/../b` and the whole path, where `here` is the working folder.
fn normal(pattern: &str, here: &Path) -> String {
    let (whole, mut names) = (here.join(pattern), Vec::new());
    for part in whole.components() {
        match part {
            Component::Normal(name) => names.push(name.to_string_lossy()),
            Component::ParentDir => drop(names.pop()),
            _ => {}
        }
    }
    names.join("/")
}

/// The tasks' outputs, by what each has before its first wildcard.
pub(super) struct Writers {
    here: String,
    by_head: BTreeMap<String, Vec<(String, TaskId)>>,
}

impl Writers {
    /// Refuses a file that two tasks write. They may share a pattern, or a folder that ends in a slash.
    pub(super) fn of(tasks: &Workload) -> Result<Self, (TaskId, Problem)> {
        let here = Pattern::escape(&std::env::current_dir().unwrap_or_default().to_string_lossy());
        let (mut by_head, mut owners) = (BTreeMap::<_, Vec<_>>::new(), BTreeMap::new());
        for task in tasks.ids() {
            for output in &tasks.run_details(task).outputs {
                let path = normal(output, here.as_ref());
                if let Some(name) = literal(output).filter(|name| !name.ends_with('/'))
                    && let Some(other) = owners.insert(path.clone(), task).filter(|&other| other != task)
                {
                    let [name, other, own] = [&name, tasks.name(other), tasks.name(task)].map(quoted);
                    let cause = format!("{name} is an output of both {other} and {own}");
                    return Err((task, Problem::new(cause, "give each its own file; end a shared folder in a slash")));
                }
                by_head.entry(head(&path).to_owned()).or_default().push((path, task));
            }
        }
        Ok(Self { here, by_head })
    }

    /// The tasks that may write what `input` matches.
    pub(super) fn of_input(&self, input: &str) -> Vec<TaskId> {
        let path = normal(input, self.here.as_ref());
        let begin = head(&path);
        let shorter = begin.char_indices().filter_map(|(at, _)| self.by_head.get(&begin[..at]));
        let longer = self.by_head.range(begin.to_owned()..).take_while(|(key, _)| key.starts_with(begin));
        let candidates = shorter.chain(longer.map(|(_, outputs)| outputs)).flatten();
        candidates.filter(|(output, _)| paths_meet(output, &path)).map(|&(_, task)| task).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cell_is_split_at_spaces_and_reads_back_as_it_is_written() {
        let read = patterns(" a/*.txt  \"my [1].txt\"\n\"b c\"/?").unwrap();
        assert_eq!(read, ["a/*.txt", "my [[]1[]].txt", "b c/?"]);
        assert_eq!(patterns(&cell(&read)).unwrap(), read);
        assert_eq!(literal(&read[1]).unwrap(), "my [1].txt");
        assert!(patterns("\"a b").is_err() && patterns("a[").is_err());
    }

    #[test]
    fn paths_meet_however_they_are_spelled() {
        let meet = |a, b| {
            let [a, b] = [a, b].map(|path| normal(path, Path::new("/here")));
            assert_eq!(paths_meet(&a, &b), paths_meet(&b, &a));
            paths_meet(&a, &b)
        };
        let same = [("a/b", "./a//b"), ("a/b", "/here/a/c/../b"), ("a", "a/b"), ("a/", "a/*.n"), ("a/x-*", "a/*.n")];
        let more = [("**/*.n", "a/b/c.n"), ("a[[]1[]]", "a[[]1[]]"), ("a[[]1[]]", "a*"), ("a[0-9]", "a7")];
        same.into_iter().chain(more).for_each(|(a, b)| assert!(meet(a, b), "{a} {b}"));
        let apart = [("a", "ab"), ("*.n", "a/b.n"), ("*.n", "*.m"), ("x*", "y*"), ("*", ".a"), ("**/*.n", "a/b.m")];
        apart.into_iter().for_each(|(a, b)| assert!(!meet(a, b), "{a} {b}"));
    }
}
