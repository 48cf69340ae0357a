//! The chain that set a workflow's makespan, in words.

use loadloom_core::{Outcome, TaskId};
use loadloom_study::Unit;
use loadloom_study::chain::{Doing, Link, chain};
use serde_json::{Value, json};

use super::names_in_line;
use crate::page::{Cell, Table};
use crate::resources::listed;
use crate::units::{count, counted, duration, percent};
use crate::{escape_controls, terminal};

/// Of a chain with more links, the terminal and a page show only the longest.
const IN_TERMINAL: usize = 30;
const ON_PAGE: usize = 200;

const HEADINGS: [&str; 5] = ["task", "what it did", "machine", "from", "for"];

/// Each thing that a task does: its word in JSON, and how a sum of its times is told.
const KINDS: [(Doing, &str, &str); 7] = [
    (Doing::Running, "run", "running"),
    (Doing::Waiting, "wait", "waiting for a machine"),
    (Doing::Transfer, "transfer", "waiting for data"),
    (Doing::Boot, "boot", "waiting for a machine to boot"),
    (Doing::Resuming, "resume", "resuming from checkpoints"),
    (Doing::Interrupted, "interrupted", "in runs that were interrupted"),
    (Doing::Unsubmitted, "unsubmitted", "waiting to be submitted"),
];

pub(crate) struct ChainStory<'a> {
    outcome: &'a Outcome,
    links: Vec<Link>,
}

impl<'a> ChainStory<'a> {
    pub(crate) fn of(outcome: &'a Outcome) -> Self {
        Self { outcome, links: chain(outcome) }
    }

    /// From first to last.
    pub(crate) fn tasks(&self) -> Vec<TaskId> {
        self.links.chunk_by(|a, b| a.task == b.task).map(|own| own[0].task).collect()
    }

    /// Those that the page's table names.
    pub(crate) fn listed_tasks(&self) -> impl Iterator<Item = TaskId> {
        self.longest(ON_PAGE).into_iter().map(|link| link.task)
    }

    fn name(&self, task: TaskId) -> &'a str {
        self.outcome.workload().name(task)
    }

    /// Which tasks it has, and where its time went.
    pub(crate) fn sentence(&self) -> Option<String> {
        let (makespan, tasks) = (self.links.last()?.until, self.tasks());
        let part = |(doing, _, words): (Doing, &str, &str)| {
            let seconds: f64 = self.links.iter().filter(|it| it.doing == doing).map(|it| it.until - it.from).sum();
            (seconds > 0.0).then(|| format!("{} ({}) {words}", duration(seconds), percent(seconds / makespan)))
        };
        (makespan > 0.0).then(|| {
            format!(
                "The makespan of {} was set by {}, which spent {}.",
                duration(makespan),
                names_in_line(self.outcome, &tasks),
                listed(KINDS.into_iter().filter_map(part))
            )
        })
    }

    /// In their order.
    fn longest(&self, most: usize) -> Vec<Link> {
        let mut links = Vec::from_iter(self.links.iter().copied().enumerate());
        links.sort_by(|(_, a), (_, b)| (b.until - b.from).total_cmp(&(a.until - a.from)));
        links.truncate(most);
        links.sort_by_key(|&(at, _)| at);
        links.into_iter().map(|(_, link)| link).collect()
    }

    fn left_out(&self, most: usize) -> Option<String> {
        (self.links.len() > most)
            .then(|| format!("These are the {most} longest of its {} steps.", count(self.links.len())))
    }

    fn words(&self, link: &Link) -> String {
        match (link.doing, link.freed_by) {
            (Doing::Waiting, Some(other)) => return format!("waited until {} ended", self.name(other)),
            (Doing::Waiting, None) => "waited for a machine",
            (Doing::Transfer, _) => "waited for its data",
            (Doing::Boot, _) => "waited for its machine to boot",
            (Doing::Resuming, _) => "resumed from its checkpoint",
            (Doing::Interrupted, _) => "ran, and was interrupted",
            (Doing::Running, _) => "ran",
            (Doing::Unsubmitted, _) => "was not yet submitted",
        }
        .to_owned()
    }

    /// Where the run was that a link is, or leads to.
    fn machines(&self, link: &Link) -> Vec<&'a str> {
        let own = loadloom_study::series::segments_of(self.outcome, link.task).find(|own| own.finish >= link.until);
        let own = own.filter(|_| link.doing != Doing::Unsubmitted);
        own.iter().flat_map(|own| own.placement.machines()).map(|id| self.outcome.cluster().name(id)).collect()
    }

    fn place(&self, link: &Link) -> String {
        match self.machines(link)[..] {
            [] => "-".to_owned(),
            [only] => only.to_owned(),
            ref all => counted(all.len(), "machine"),
        }
    }

    pub(crate) fn table(&self) -> Table {
        let row = |link: Link| {
            let texts =
                [Cell::task(self.name(link.task)), Cell::text(self.words(&link)), Cell::text(self.place(&link))];
            texts
                .into_iter()
                .chain([link.from, link.until - link.from].map(|it| Cell::value(Unit::Seconds, Some(it))))
                .collect()
        };
        let caption = self.left_out(ON_PAGE).unwrap_or("Each step begins when the one above it ends.".to_owned());
        Table::new("The chain that set the makespan", HEADINGS.map(crate::capitalised))
            .caption(caption)
            .rows(self.longest(ON_PAGE).into_iter().map(row))
    }

    /// The sentence and the table, for the terminal.
    pub(crate) fn lines(&self) -> Vec<String> {
        let Some(sentence) = self.sentence() else { return Vec::new() };
        let row = |link: Link| {
            let texts = [self.name(link.task), &self.words(&link), &self.place(&link)].map(escape_controls);
            texts.into_iter().chain([link.from, link.until - link.from].map(duration)).collect()
        };
        let rows = self.longest(IN_TERMINAL).into_iter().map(row);
        let table = terminal::table([HEADINGS.map(str::to_owned).to_vec()].into_iter().chain(rows), 3);
        let lines = [sentence, String::new()].into_iter().chain(table.lines().map(str::to_owned));
        lines.chain(self.left_out(IN_TERMINAL)).chain([String::new()]).collect()
    }

    pub(crate) fn json(&self) -> Value {
        let timeline = self.outcome.timeline();
        let link = |link: &Link| {
            let [from, until] = [link.from, link.until].map(|time| timeline.absolute(timeline.start() + time));
            json!({
                "id": self.name(link.task), "step": KINDS.iter().find(|kind| kind.0 == link.doing).map(|kind| kind.1),
                "from": from, "until": until, "machines": self.machines(link),
                "freed_by": link.freed_by.map(|task| self.name(task)),
            })
        };
        self.links.iter().map(link).collect()
    }
}
