//! The `Key=Value` text of slurm.conf and of `scontrol show`.

use std::rc::Rc;

use super::values::is_blank;
use crate::text::lines::Lines;
use crate::{Error, Problem};

/// The longest line, with those that continue it.
const MAX_LINE: usize = 16 << 20;

/// Keys by which a text is known to be Slurm's.
const TELLING: [&str; 5] = ["NodeName", "PartitionName", "SlurmctldHost", "SlurmUser", "ClusterName"];

/// What scontrol prints before a text that someone typed.
const TYPED: [&str; 3] = [" Reason=", " Comment=", " Extra="];

/// A line of slurm.conf, or of a file that it includes.
#[derive(Clone, Debug)]
pub(super) struct Place {
    pub(super) file: Rc<str>,
    pub(super) line: u64,
}

impl Place {
    pub(super) fn fail(&self, problem: Problem) -> Error {
        problem.at(&self.file, self.line)
    }
}

pub(super) fn is_telling(line: &str) -> bool {
    let key = line.split_once('=').map_or("", |(key, _)| key.trim());
    TELLING.iter().any(|known| known.eq_ignore_ascii_case(key))
}

/// The pairs of a line. Words that are no pair, as in `OS=Linux 6.1 #1 SMP`, are passed over.
pub(super) fn pairs(line: &str) -> impl Iterator<Item = (&str, &str)> {
    let is_typed = TYPED.iter().any(|key| line.trim_start().starts_with(key.trim_start()));
    let content = if is_typed { "" } else { line.split('#').next().unwrap_or_default() };
    // A node on one line of scontrol has no comment, and ends in texts that someone typed.
    let mut rest = match content.contains(" CPUTot=") {
        true => TYPED.iter().fold(line, |line, key| line.split(key).next().unwrap_or(line)),
        false => content,
    };
    std::iter::from_fn(move || {
        let (before, after) = rest.split_once('=')?;
        let spaced = after.trim_start();
        let word = spaced.split(char::is_whitespace).next().unwrap_or_default();
        let value;
        (value, rest) = match spaced.strip_prefix('"').and_then(|inner| inner.split_once('"')) {
            Some(quoted) => quoted,
            // `Key= Next=1` has two pairs, and `Key = a=1` of `scontrol show config` has one.
            None if spaced.len() < after.len() && word.contains('=') && before.trim_end() == before => ("", spaced),
            None => spaced.split_at(word.len()),
        };
        Some((before.split_whitespace().next_back().unwrap_or_default(), value))
    })
}

/// Puts the next line into `text`, with those that a backslash joins to it, and returns its number.
pub(super) fn next_line(lines: &mut Lines<'_>, text: &mut String) -> Result<Option<u64>, Error> {
    text.clear();
    let mut first = None;
    while let Some(range) = lines.advance()? {
        first = first.or(Some(lines.number()));
        let line = lines.block()[range].trim_end();
        let continued = line.split('#').next().and_then(|content| content.trim_end().strip_suffix('\\'));
        if text.len() + line.len() > MAX_LINE {
            return Err(lines.fail(Problem::new("the line is over the limit of 16 MiB", "name nodes by ranges")));
        }
        text.push_str(continued.unwrap_or(line));
        if continued.is_none() {
            break;
        }
    }
    Ok(first)
}

/// The values of some keys, with their places. Keys are the same in any case, and the last value of each counts.
#[derive(Clone, Debug)]
pub(super) struct Settings {
    keys: &'static [&'static str],
    values: Vec<(&'static str, Rc<str>, Place)>,
}

impl Settings {
    pub(super) fn of(keys: &'static [&'static str]) -> Self {
        Self { keys, values: Vec::new() }
    }

    /// Keeps the value if its key is one of those wanted, and says whether it is.
    pub(super) fn offer(&mut self, key: &str, value: &str, place: &Place) -> bool {
        let Some(&key) = self.keys.iter().find(|known| known.eq_ignore_ascii_case(key)) else { return false };
        let key = match key {
            "Procs" => "CPUs",
            // Beside `Boards`, that is what it means.
            "Sockets" => "SocketsPerBoard",
            key => key,
        };
        self.values.retain(|(own, ..)| *own != key);
        self.values.push((key, value.into(), place.clone()));
        true
    }

    /// Takes from `defaults` what is not set here.
    pub(super) fn inherit(&mut self, defaults: &Self) {
        let missing: Vec<_> = defaults.values.iter().filter(|(key, ..)| !self.has(key)).cloned().collect();
        self.values.extend(missing);
    }

    fn find(&self, key: &str) -> Option<&(&'static str, Rc<str>, Place)> {
        self.values.iter().find(|(own, ..)| *own == key)
    }

    pub(super) fn has(&self, key: &str) -> bool {
        self.find(key).is_some()
    }

    /// The value; empty if there is none.
    pub(super) fn text(&self, key: &str) -> &str {
        self.find(key).map_or("", |(_, value, _)| value)
    }

    /// Whether the value has `word` in it, in any case. `word` is in capitals.
    pub(super) fn mentions(&self, key: &str, word: &str) -> bool {
        self.text(key).to_ascii_uppercase().contains(word)
    }

    /// The value as `read` takes it. A fault is one at the value's place.
    pub(super) fn get(
        &self,
        key: &str,
        read: impl Fn(&str) -> Result<Option<f64>, Problem>,
    ) -> Result<Option<f64>, Error> {
        let Some((_, value, place)) = self.find(key) else { return Ok(None) };
        read(value).map_err(|problem| place.fail(problem.within(key)))
    }

    /// The same for a value that is no number, unless it is blank.
    pub(super) fn parse<T>(&self, key: &str, read: impl Fn(&str) -> Result<T, Problem>) -> Result<Option<T>, Error> {
        let found = self.find(key).filter(|(_, value, _)| !is_blank(value));
        found.map(|(_, value, place)| read(value).map_err(|problem| place.fail(problem.within(key)))).transpose()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_may_be_quoted_spaced_or_empty() {
        let read: Vec<_> = pairs(r#"A = 1 B="x C=2" Nodes= D=cpu=2,mem=1G # E=3"#).collect();
        assert_eq!(read, [("A", "1"), ("B", "x C=2"), ("Nodes", ""), ("D", "cpu=2,mem=1G")]);
    }

    #[test]
    fn a_line_of_scontrol_goes_on_past_a_hash() {
        let read: Vec<_> =
            pairs("NodeName=a CPUTot=2 OS=Linux 6.1 #1 SMP RealMemory=9 Reason=try Gres=gpu:1").collect();
        assert_eq!(read, [("NodeName", "a"), ("CPUTot", "2"), ("OS", "Linux"), ("RealMemory", "9")]);
    }
}
