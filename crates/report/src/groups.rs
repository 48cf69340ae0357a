//! The figures by user, account and partition, as tables and as a part of a report.

use loadloom_core::Workload;
use loadloom_study::groups::{Group, Grouping};
use loadloom_study::workload_summary::{Use, Uses};
use loadloom_study::{Lacks, Run, Scenario, Unit};
use serde::{Serialize, Serializer};

use crate::breakdown::tables::{Column, listing};
use crate::escape_controls;
use crate::page::{Cell, Section, Table};
use crate::terminal::table;
use crate::units::{amount, count, duration, number, percent};

/// A smaller request is suggested only if it is below this part of the present one.
const WORTH_LOWERING: f64 = 0.8;

/// A report shows so many groups of each kind.
const REPORTED: usize = 50;

/// The lists that were asked for. In JSON they are `users`, `accounts` and `partitions`.
#[derive(Clone, Debug, Default)]
pub struct Groups(Vec<(Grouping, Vec<Group>)>);

impl Serialize for Groups {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|(by, groups)| (format!("{}s", by.word()), groups)))
    }
}

/// Says so, if no task has a name of this kind.
pub fn lack(by: Grouping, workload: &Workload) -> Option<String> {
    let word = by.word();
    (by.count(workload) == 0)
        .then(|| Lacks::no_effect(&format!("--by {word}"), &format!("tasks that name their `{word}`")))
}

fn name(group: &Group) -> String {
    if group.name.is_empty() { "(none)".to_owned() } else { group.name.clone() }
}

/// What to ask for, in place of the usual request.
fn instead(uses: &Uses) -> Option<String> {
    let lowered = |own: Option<Use>, step: f64, show: fn(f64) -> String| {
        let (asked, enough) = own.map(|own| (own.asked, (own.enough / step).ceil() * step))?;
        (enough < WORTH_LOWERING * asked).then(|| format!("{} for {}", show(enough), show(asked)))
    };
    let all = [
        lowered(uses.cores, 1.0, amount).map(|cores| cores + " cores"),
        lowered(uses.memory, 100.0, |mib| format!("{} GiB", number(mib / 1024.0))),
        lowered(uses.time, 60.0, duration),
    ];
    Some(Vec::from_iter(all.into_iter().flatten()).join(", ")).filter(|text| !text.is_empty())
}

/// A heading, with the unit and the value of its column.
type Figure = (&'static str, Unit, fn(&Group) -> Option<f64>);

const FIGURES: [Figure; 8] = [
    ("mean wait", Unit::Seconds, |group| group.mean_wait),
    ("max wait", Unit::Seconds, |group| group.max_wait),
    ("used", Unit::Fraction, |group| Some(group.share_used)),
    ("received", Unit::Fraction, |group| group.share_received),
    ("due", Unit::Fraction, |group| group.share_due),
    ("idle cores", Unit::Fraction, |group| Some(group.uses.cores?.unused)),
    ("idle memory", Unit::Fraction, |group| Some(group.uses.memory?.unused)),
    ("spare time", Unit::Fraction, |group| Some(group.uses.time?.unused)),
];

const LEGEND: &str = "Used is the part of all core-hours, received that of those held while some task waited, and due what \
                      the shares allow. What they could ask for would have been enough for 95% of their tasks.";

impl Groups {
    /// Each of those that are `asked` for, once.
    pub fn new(asked: impl Iterator<Item = Grouping> + Clone, groups: impl Fn(Grouping) -> Vec<Group>) -> Self {
        let asked = Grouping::ALL.into_iter().filter(|by| asked.clone().any(|own| own == *by));
        Self(asked.map(|by| (by, groups(by))).collect())
    }

    /// Each after an empty line.
    pub fn tables(&self) -> String {
        let figures = FIGURES.map(|(heading, unit, of)| {
            (heading, move |group: &Group| of(group).map(|it| crate::units::value(unit, it)))
        });
        let one = |(by, groups): &(Grouping, Vec<Group>)| {
            let first: [Column<'_, Group>; 2] =
                [(by.word(), &|group| Some(name(group))), ("tasks", &|group| Some(count(group.tasks)))];
            let last: Column<'_, Group> = ("could ask for", &|group| instead(&group.uses));
            let figures = figures.iter().map(|(heading, cell)| -> Column<'_, Group> { (heading, cell) });
            format!(
                "\n{}",
                listing(by.word(), groups, usize::MAX, &Vec::from_iter(first.into_iter().chain(figures).chain([last])))
            )
        };
        self.0.iter().map(one).chain((!self.0.is_empty()).then(|| format!("\n{LEGEND}\n"))).collect()
    }
}

/// The mean wait of each group in each of these runs, and then all figures of the first.
pub fn side_by_side(runs: &[(&str, &Groups)]) -> String {
    let Some(&(policy, first)) = runs.first().filter(|(_, first)| !first.0.is_empty()) else { return String::new() };
    let one = |(nth, (by, groups)): (usize, &(Grouping, Vec<Group>))| {
        let header = [format!("mean wait by {}", by.word()), "used".to_owned()]
            .into_iter()
            .chain(runs.iter().map(|run| run.0.to_owned()));
        // The groups are in the order of their use, which is the same in every run.
        let row = |(at, group): (usize, &Group)| {
            let waits = runs.iter().map(|(_, own)| own.0[nth].1[at].mean_wait.map_or("-".to_owned(), duration));
            [escape_controls(&name(group)), percent(group.share_used)].into_iter().chain(waits).collect()
        };
        format!("\n{}", table([header.collect()].into_iter().chain(groups.iter().enumerate().map(row)), 1))
    };
    format!("{}\nUnder {policy}:{}", first.0.iter().enumerate().map(one).collect::<String>(), first.tables())
}

/// Empty unless there are several of some kind.
pub(crate) fn section(run: &Run, scenario: &Scenario) -> Section {
    let kinds = Grouping::ALL.into_iter().filter(|by| by.count(&scenario.workload) > 1);
    let tables = kinds.map(|by| {
        let headings = [by.word(), "tasks"].into_iter().chain(FIGURES.map(|figure| figure.0)).chain(["could ask for"]);
        let rows = by.of_run(run, scenario).into_iter().take(REPORTED).map(|group| {
            let figures = FIGURES.map(|(_, unit, of)| Cell::value(unit, of(&group)));
            let advice = Cell::text(instead(&group.uses).unwrap_or_default());
            [Cell::text(name(&group)), Cell::count(group.tasks)].into_iter().chain(figures).chain([advice]).collect()
        });
        let caption = format!("Up to {REPORTED}, from the greatest use. {LEGEND}");
        Table::new(format!("By {}", by.word()), headings).rows(rows).without_empty_columns().caption(caption)
    });
    tables.fold(Section::new(format!("Who gets what under {}", run.metrics.policy)), Section::table)
}
