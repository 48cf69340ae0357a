//! A run as it goes: a picture that is redrawn on a terminal, and plain lines elsewhere.

use std::collections::BTreeSet;
use std::io::{self, IsTerminal};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};
use loadloom_live::{MachineState, Progress, Watcher};
use loadloom_report::escape_controls;
use loadloom_report::terminal::table;
use loadloom_report::units::{amount, count, counted, duration};

use crate::console;

const REDRAW: Duration = Duration::from_millis(250);

/// Plain lines are a tenth of the run's age apart, within these bounds.
const SHORTEST_GAP: Duration = Duration::from_secs(2);
const LONGEST_GAP: Duration = Duration::from_secs(60);

/// How many of the reasons for which tasks are pending are given.
const REASONS_SHOWN: usize = 3;

/// How many machines the picture lists.
const MACHINES_SHOWN: usize = 10;

pub(super) struct View {
    bar: Option<ProgressBar>,
    began: Instant,
    next: Instant,
}

impl View {
    pub(super) fn new() -> Self {
        let style = ProgressStyle::with_template("{bar:30} {msg}").unwrap_or_else(|_| ProgressStyle::default_bar());
        let bar = io::stderr().is_terminal().then(|| ProgressBar::new(1).with_style(style));
        Self { bar: bar.filter(|bar| !bar.is_hidden()), began: Instant::now(), next: Instant::now() }
    }

    fn say(&self, tell: impl FnOnce()) {
        match &self.bar {
            Some(bar) => bar.suspend(tell),
            None => tell(),
        }
    }
}

fn summary(progress: &Progress<'_>) -> String {
    let Progress { total, finished, unfinished, running, seconds_left, .. } = *progress;
    let mut line = format!("{} of {} finished, {} running", count(finished), counted(total, "task"), count(running));
    if !progress.pending.is_empty() {
        let reasons: BTreeSet<_> = progress.pending.iter().copied().filter(|reason| !reason.is_empty()).collect();
        let reasons = Vec::from_iter(reasons.into_iter().take(REASONS_SHOWN)).join("; ");
        line += &format!(", {} pending", count(progress.pending.len()));
        line.extend((!reasons.is_empty()).then(|| format!(" ({})", escape_controls(&reasons))));
    }
    line.extend((unfinished > 0).then(|| format!(", {} failed", count(unfinished))));
    line.extend(seconds_left.map(|seconds| format!(", about {} left", duration(seconds.ceil()))));
    line
}

fn machine_row(machine: &MachineState<'_>) -> Vec<String> {
    let remark = match (machine.open, machine.taken_cores, machine.load_cores) {
        (false, ..) => "takes no tasks".to_owned(),
        (_, taken, _) if taken > 0.0 => format!("{} held by others", amount(taken)),
        (.., load) => load.map(|load| format!("load {load:.1}")).unwrap_or_default(),
    };
    let cores = format!("{} of {} cores", amount(machine.held_cores), amount(machine.cores));
    vec![escape_controls(machine.name), counted(machine.tasks, "task"), cores, remark]
}

impl Watcher for View {
    fn is_due(&self) -> bool {
        Instant::now() >= self.next
    }

    fn show(&mut self, mut progress: Progress<'_>) {
        let Some(bar) = &self.bar else {
            self.next = Instant::now() + (self.began.elapsed() / 10).clamp(SHORTEST_GAP, LONGEST_GAP);
            return console::note(summary(&progress));
        };
        self.next = Instant::now() + REDRAW;
        let hidden = progress.machines.len().saturating_sub(MACHINES_SHOWN);
        if hidden > 0 {
            progress.machines.sort_by_key(|machine| machine.tasks == 0);
        }
        let machines = table(progress.machines.iter().take(MACHINES_SHOWN).map(machine_row), 4);
        let more = if hidden > 0 { format!("\nand {} more", count(hidden)) } else { String::new() };
        bar.set_length(progress.total as u64);
        bar.set_position((progress.finished + progress.unfinished) as u64);
        bar.set_message(format!("{}\n{}{more}", summary(&progress), machines.trim_end()));
    }

    fn note(&mut self, text: String) {
        self.say(|| console::note(text));
    }

    fn warn(&mut self, text: String) {
        self.say(|| console::warn([text]));
    }

    fn quote(&mut self, lines: &[String]) {
        self.say(|| console::quote(lines));
    }
}

impl Drop for View {
    fn drop(&mut self) {
        self.bar.iter().for_each(ProgressBar::finish_and_clear);
    }
}
