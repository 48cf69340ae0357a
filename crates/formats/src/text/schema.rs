//! The columns that a kind of table has, and which of them a heading means or may mean.

use crate::Problem;

/// Units that a heading can end in without brackets, as in `runtime_ms` or `MemoryGB`.
pub(super) const UNITS: &str = "milliseconds microseconds nanoseconds millis msec seconds secs sec minutes mins min hours hrs hr \
                     days ms us ns bytes kib mib gib tib kb mb gb tb mbps gbps mips watts usd eur mi gi utc";

/// Words around a name that say whose it is, and so add nothing.
const OWNERS: &str = "task job cloudlet machine node vm instance server";

/// Words around the name of an amount that add nothing.
const COUNTING: &str = "numberof number noof numof num nr n requested requests request req required needed allocated \
                        alloc count size";

pub(super) const AMOUNTS: [&str; 5] = ["cores", "memory", "gpus", "nodes", "io"];

/// A heading with one of these words describes a thing, and is not its amount.
const DESCRIBING: [&str; 8] = ["type", "model", "name", "arch", "vendor", "id", "center", "centre"];

/// A heading with one of these words is in another unit than the column that it suggests, or runs the other way.
const CONVERTED: &str = "per ppn milli millicores time hours seconds percent pct % kw month day year sockets successor \
                         successors child children downstream blocks before interarrival";

/// Whether a heading's values would need to be worked into those of the column `ours`.
pub(super) fn needs_converting(heading: &str, ours: &str) -> bool {
    let is_span = |word: &str| ["time", "hours", "seconds", "day"].contains(&word);
    let is_timed = super::columns::Spelling::of(ours, "s").is_some();
    words(heading).iter().any(|word| CONVERTED.split(' ').any(|it| it == word) && !(is_timed && is_span(word)))
}

/// Refuses a named resource that is called like one that has a column of its own.
pub(crate) fn check_resource_name(name: &str) -> Result<(), Problem> {
    match AMOUNTS.iter().find(|own| own.eq_ignore_ascii_case(name)) {
        Some(own) => Err(Problem::new(format!("`{own}` is no further resource"), format!("call the column `{own}`"))),
        None => Ok(()),
    }
}

/// Words that are one slip away from a column, and no slip.
const NO_SLIPS: [&str; 9] = ["notes", "codes", "modes", "scores", "stores", "county", "country", "spend", "stars"];

/// The columns that a kind of table has.
pub(crate) struct Schema {
    pub(crate) names: &'static [&'static str],
    /// A column with other names for it, which have no separators. The rows are tried in order, so a name that is in
    /// several stands for the first column that the table lacks.
    pub(crate) aliases: &'static [(&'static str, &'static str)],
    /// A column with words that suggest it. `a+b` needs both words, and `=a` is the whole heading.
    pub(crate) hints: &'static [(&'static str, &'static str)],
    pub(crate) required: &'static str,
    /// What the required column holds.
    pub(crate) required_meaning: &'static str,
    /// Whether the required column is a run time, which `NAME.TYPE` columns, or `start` and `end`, can stand for.
    pub(crate) is_timed: bool,
    /// Whether a program wrote the headings. Other columns are then to be expected, and mean none of these.
    pub(crate) open: bool,
    /// The option with which users name the columns; empty if there is none.
    pub(crate) option: &'static str,
}

/// The words of a heading in lower case: `numCPUs_used` has `num`, `cpus` and `used`.
pub(super) fn words(heading: &str) -> Vec<String> {
    let (mut words, mut last) = (Vec::<String>::new(), ' ');
    for c in heading.chars().take(200) {
        let is_letter = |c: char| c.is_alphanumeric() || c == '%';
        if is_letter(c) && (!is_letter(last) || last.is_lowercase() && c.is_uppercase() || last == '%') {
            words.push(String::new());
        }
        if let Some(word) = words.last_mut().filter(|_| is_letter(c)) {
            word.extend(c.to_lowercase());
        }
        last = c;
    }
    words
}

fn spells(name: &str, key: &str) -> bool {
    name.bytes().filter(|&byte| byte != b'_').eq(key.bytes())
}

/// `key` without one of `list` at its start or its end.
fn without<'k>(key: &'k str, list: &'static str) -> impl Iterator<Item = &'k str> {
    list.split(' ').flat_map(move |word| [key.strip_prefix(word), key.strip_suffix(word)]).flatten()
}

/// Whether `typed` is `name` with a slip of the fingers.
pub(crate) fn is_slip(typed: &str, name: &str) -> bool {
    let sorted = |text: &str| {
        let mut bytes = text.as_bytes().to_vec();
        bytes.sort_unstable();
        bytes
    };
    let allowed = match name.len().min(typed.len()) {
        ..4 => 0,
        // Short words differ by a letter all the time, so only a swap counts.
        4 if name.len() == 4 => usize::from(sorted(typed) == sorted(name)),
        4..8 => 1,
        _ => 2,
    };
    typed.len().abs_diff(name.len()) <= allowed && strsim::damerau_levenshtein(typed, name) <= allowed
}

/// One way to read a heading.
#[derive(Clone, Debug)]
pub(super) struct Meaning {
    /// The column.
    pub(super) column: usize,
    /// 0 for our own name, and otherwise the row of the aliases from 1; and the place in that row.
    pub(super) rank: (usize, usize),
    /// The unit that the heading ends in.
    pub(super) unit: String,
}

impl Schema {
    /// A schema for what a program wrote.
    pub(crate) const fn open(
        names: &'static [&'static str],
        required: &'static str,
        required_meaning: &'static str,
    ) -> Self {
        Self { names, aliases: &[], hints: &[], required, required_meaning, is_timed: false, open: true, option: "" }
    }

    /// The column of this very name. `timelimit` is `time_limit` too.
    pub(crate) fn position(&self, name: &str) -> Option<usize> {
        self.names.iter().position(|&own| own == name || spells(own, name))
    }

    /// The machine type that a column is for.
    pub(crate) fn type_in<'n>(&self, name: &'n str) -> Option<&'n str> {
        let (column, kind) = name.split_once('.').filter(|_| self.is_timed)?;
        (["work", "runtime", "run_time"].contains(&column) && !kind.is_empty()).then_some(kind)
    }

    /// The named resource that a column is for. Only the tables whose columns users can name have such columns.
    pub(crate) fn resource_in<'n>(&self, name: &'n str) -> Option<&'n str> {
        let (column, resource) = name.split_once('.').filter(|_| !self.open && !self.option.is_empty())?;
        (["resource", "resources"].contains(&column) && !resource.is_empty()).then_some(resource)
    }

    /// The columns that have `key` as a name, each with its rank.
    fn named(&self, key: &str) -> impl Iterator<Item = (usize, (usize, usize))> {
        let own = self.names.iter().position(|name| spells(name, key)).map(|column| (column, (0, 0)));
        let rows = self.aliases.iter().zip(1..).filter(move |((_, names), _)| names.contains(key));
        own.into_iter().chain(rows.filter_map(move |((ours, names), row)| {
            Some((self.position(ours)?, (row, names.split(' ').position(|name| name == key)?)))
        }))
    }

    /// Like [`Self::named`], where `key` may have words around it that add nothing.
    fn loosely_named(&self, key: &str) -> Vec<(usize, (usize, usize))> {
        let found: Vec<_> = self.named(key).collect();
        if !found.is_empty() || self.open {
            return found;
        }
        let owned = OWNERS.split(' ').filter_map(|owner| key.strip_prefix(owner)).flat_map(|rest| self.named(rest));
        let once = || without(key, COUNTING).chain(without(key, OWNERS));
        let counted = once().chain(once().flat_map(|rest| without(rest, COUNTING))).flat_map(|rest| self.named(rest));
        let found = owned.chain(counted.filter(|&(column, _)| AMOUNTS.contains(&self.names[column])));
        found.map(|(column, (row, place))| (column, (row.max(1), place + 100))).collect()
    }

    /// What a heading, without its brackets, is read as. The likeliest comes first.
    pub(super) fn meanings(&self, heading: &str) -> Vec<Meaning> {
        let (words, with) = (words(heading), |unit: &str, (column, rank)| Meaning { column, rank, unit: unit.into() });
        let key = words.concat();
        let mut found: Vec<_> = self.loosely_named(&key).into_iter().map(|found| with("", found)).collect();
        let letter = words.last().filter(|word| word.len() == 1).map(String::as_str);
        for unit in UNITS.split(' ').chain(letter).filter(|_| !self.open) {
            let Some(rest) = key.strip_suffix(unit).filter(|_| found.is_empty()) else { continue };
            let named =
                [Some(rest), rest.strip_suffix("in")].into_iter().flatten().flat_map(|it| self.loosely_named(it));
            let fits = |&(column, _): &(usize, _)| super::columns::Spelling::of(self.names[column], unit).is_some();
            found.extend(named.filter(fits).map(|(column, (row, place))| with(unit, (column, (row.max(1), place)))));
        }
        found.sort_by_key(|meaning| meaning.rank);
        found
    }

    /// The columns that a heading without a meaning may have been meant for.
    pub(super) fn suggested_by(&self, heading: &str) -> Vec<usize> {
        let words = words(heading);
        let (key, has) = (words.concat(), |word: &str| words.iter().any(|own| own == word));
        let common = self.aliases.iter().flat_map(|&(ours, names)| names.split(' ').take(3).map(move |it| (ours, it)));
        let names = self.names.iter().copied().map(|name| (name, name)).chain(common);
        let slips = names.filter(|(_, name)| !NO_SLIPS.contains(&&key[..]) && is_slip(&key, &name.replace('_', "")));
        let suggests = |hint: &str| hint.strip_prefix('=').map_or_else(|| hint.split('+').all(has), |it| it == key);
        let hinted = self.hints.iter().copied().filter(|(_, hints)| hints.split(' ').any(suggests));
        let hinted = hinted.filter(|(ours, _)| *ours == "after" || !DESCRIBING.into_iter().any(has));
        slips.chain(hinted).filter_map(|(ours, _)| self.position(ours)).collect()
    }

    /// Whether a heading is one of our names, a type's run time, or a named resource.
    pub(crate) fn has_exactly(&self, name: &str) -> bool {
        self.position(name).is_some() || self.type_in(name).or(self.resource_in(name)).is_some()
    }

    /// Whether a heading is read.
    pub(crate) fn has(&self, heading: &str) -> bool {
        self.has_exactly(heading) || !self.meanings(heading).is_empty()
    }

    /// Whether a heading can be read as the column `ours`.
    pub(crate) fn may_be(&self, heading: &str, ours: &str) -> bool {
        ours == self.required && self.type_in(heading).is_some()
            || self.meanings(heading).iter().any(|meaning| self.names[meaning.column] == ours)
    }

    /// Whether a table with these headings has the required column, or others that stand for it.
    pub(crate) fn is_met_by(&self, header: &[String]) -> bool {
        let has = |ours| header.iter().take(1000).any(|heading| self.may_be(heading, ours));
        has(self.required) || self.is_timed && has("start") && has("end")
    }
}
