//! A sweep's CSV files. All but the timings are the same, byte for byte, whenever the study and its inputs are.

use std::collections::BTreeSet;
use std::io::{self, Write};

use loadloom_formats::write::Rows;

use super::extras::recorded;
use super::{Figures, Pairs, Results, RunResult, Settings};

const REPEATED: &str = "one observation repeated";

impl Results {
    /// Begins a table whose rows begin with a cell's settings and policy.
    fn table<'a>(&self, out: &'a mut dyn Write, columns: &[&str]) -> io::Result<Rows<'a>> {
        Rows::new(out, self.study.axes.iter().map(String::as_str).chain(["policy"]).chain(columns.iter().copied()))
    }

    fn settings(&self, rows: &mut Rows<'_>, settings: &Settings) -> io::Result<()> {
        self.study.axes.iter().try_for_each(|axis| rows.text(settings.get(axis).unwrap_or_default()))
    }

    fn begin_row(&self, rows: &mut Rows<'_>, cell: usize) -> io::Result<()> {
        let cell = &self.study.cells[cell];
        self.settings(rows, &cell.settings)?;
        rows.text(&cell.policy)
    }

    /// Writes a row for each run, which `rest` completes with `columns`.
    fn write_each_run(
        &self,
        out: &mut dyn Write,
        columns: &[&str],
        rest: impl Fn(&mut Rows<'_>, &RunResult) -> io::Result<()>,
    ) -> io::Result<()> {
        let mut rows = self.table(out, &[&["seed"], columns].concat())?;
        for cell in 0..self.study.cells.len() {
            for (record, seed) in self.runs(cell).iter().zip(&self.study.seeds) {
                self.begin_row(&mut rows, cell)?;
                rows.number(Some(seed))?;
                rest(&mut rows, record)?;
                rows.end_row()?;
            }
        }
        rows.finish()
    }

    /// Writes `runs.csv`: a row for each run.
    pub fn write_runs(&self, out: &mut dyn Write) -> io::Result<()> {
        let metrics = recorded().map(|metric| metric.key);
        let columns: Vec<&str> =
            Figures::TASK_COLUMNS.into_iter().chain(metrics).chain(["assumed_estimates", "error"]).collect();
        self.write_each_run(out, &columns, |rows, record| {
            let run = record.result.as_ref().ok();
            (0..Figures::TASK_COLUMNS.len()).try_for_each(|at| rows.number(run.map(|run| run.tasks[at])))?;
            (0..recorded().count()).try_for_each(|at| rows.number(run.and_then(|run| run.values[at])))?;
            rows.number(run.map(|run| run.assumed_estimates))?;
            rows.text(record.result.as_ref().err().map_or("", String::as_str))
        })
    }

    /// Writes `timings.csv`: the wall-clock time of each run.
    pub fn write_timings(&self, out: &mut dyn Write) -> io::Result<()> {
        self.write_each_run(out, &["seconds"], |rows, record| rows.number(Some(record.seconds)))
    }

    /// Writes `summary.csv`: a row for each cell and each metric that it has.
    pub fn write_summary(&self, out: &mut dyn Write) -> io::Result<()> {
        let own = ["metric", "n", "mean", "low", "high"];
        let paired = ["difference", "difference_low", "difference_high", "relative", "verdict"];
        let mut rows = self.table(out, &[&own[..], &paired, &["best", "worst", "deviation"]].concat())?;
        for (cell, metric) in (0..self.study.cells.len()).flat_map(|cell| recorded().map(move |m| (cell, m))) {
            let Some((estimate, spread)) = self.estimate(cell, metric).zip(self.spread(cell, metric)) else { continue };
            let difference = self.over_baseline(cell, metric);
            self.begin_row(&mut rows, cell)?;
            rows.text(metric.key)?;
            rows.number(Some(estimate.n))?;
            for estimate in [Some(estimate), difference.map(|difference| difference.estimate)] {
                let values = estimate.map_or([None; 3], |known| [Some(known.mean), known.low, known.high]);
                values.into_iter().try_for_each(|value| rows.number(value))?;
            }
            rows.number(difference.and_then(|difference| difference.relative))?;
            rows.text(difference.map_or("", |difference| difference.side.as_str()))?;
            [Some(spread.best), Some(spread.worst), spread.deviation].into_iter().try_for_each(|it| rows.number(it))?;
            rows.end_row()?;
        }
        rows.finish()
    }

    /// Writes `tests.csv`: for each contest, a row for Friedman's test and one for each pair.
    pub fn write_tests(&self, out: &mut dyn Write, pairs: Pairs) -> io::Result<()> {
        let (study, nowhere) = (&self.study, Settings::default());
        let texts = ["against", "metric", "test", "over"];
        let numbers = ["n", "statistic", "p", "p_holm", "mean_rank"];
        let mut rows = self.table(out, &[&texts[..], &numbers, &["verdict", "note"]].concat())?;
        for contest in self.contests(pairs) {
            let (settings, over) =
                contest.point.map_or((&nowhere, "settings"), |at| (&study.points[at].settings, "seeds"));
            let mut row = |[policy, against, test]: [&str; 3], numbers: [Option<f64>; 5], ending: [&str; 2]| {
                self.settings(&mut rows, settings)?;
                [policy, against, contest.metric.key, test, over].into_iter().try_for_each(|text| rows.text(text))?;
                numbers.into_iter().try_for_each(|number| rows.number(number))?;
                ending.into_iter().try_for_each(|text| rows.text(text))?;
                rows.end_row()
            };
            if let Some((test, _)) = &contest.friedman {
                let note = if contest.pairs.iter().all(|pair| pair.is_repeated) { REPEATED } else { "" };
                row(["", "", "friedman"], [Some(test.n as f64), test.statistic, test.p, None, None], ["", note])?;
            }
            for pair in &contest.pairs {
                let [policy, against] = pair.of.map(|nth| study.cells[contest.cells[nth]].policy.as_str());
                let (test, rank) = (pair.test, contest.friedman.as_ref().map(|(_, ranks)| ranks[pair.of[0]]));
                let note = if pair.is_repeated {
                    REPEATED
                } else if pair.is_too_short {
                    "too few blocks"
                } else {
                    ""
                };
                let numbers = [Some(test.n as f64), test.statistic, test.p, pair.corrected, rank];
                row([policy, against, "wilcoxon"], numbers, [pair.side.as_str(), note])?;
            }
        }
        rows.finish()
    }

    /// Writes `convergence.csv`: the mean curve of each cell that searches.
    pub fn write_convergence(&self, out: &mut dyn Write) -> io::Result<()> {
        let mut rows = self.table(out, &["objective", "evaluations", "n", "mean", "low", "high"])?;
        for (cell, curve) in (0..self.study.cells.len()).filter_map(|cell| Some((cell, self.convergence(cell)?))) {
            for (evaluations, best) in curve.points {
                self.begin_row(&mut rows, cell)?;
                rows.text(curve.objective)?;
                [evaluations, best.n as u64].into_iter().try_for_each(|count| rows.number(Some(count)))?;
                [Some(best.mean), best.low, best.high].into_iter().try_for_each(|value| rows.number(value))?;
                rows.end_row()?;
            }
        }
        rows.finish()
    }

    /// Each completed run, with its cell and its seed.
    fn completed(&self) -> impl Iterator<Item = (usize, u64, &Figures)> {
        let runs =
            |cell| self.figures(cell).zip(&self.study.seeds).filter_map(move |(run, &seed)| Some((cell, seed, run?)));
        (0..self.study.cells.len()).flat_map(runs)
    }

    /// Writes `fronts.csv`: a row for each plan of each run's front, and a column for each objective.
    pub fn write_fronts(&self, out: &mut dyn Write) -> io::Result<()> {
        let fronts = || self.completed().filter_map(|(cell, seed, run)| Some((cell, seed, run.front.as_ref()?)));
        let objectives = BTreeSet::from_iter(fronts().flat_map(|(.., front)| &front.columns).map(String::as_str));
        let mut rows = self.table(out, &Vec::from_iter(["seed"].into_iter().chain(objectives.iter().copied())))?;
        for (cell, seed, front) in fronts() {
            for plan in &front.rows {
                self.begin_row(&mut rows, cell)?;
                rows.number(Some(seed))?;
                let value = |name: &&str| front.columns.iter().position(|own| own == name).map(|at| plan[at]);
                objectives.iter().map(value).try_for_each(|value| rows.number(value))?;
                rows.end_row()?;
            }
        }
        rows.finish()
    }

    /// Writes `findings.csv`: a row for each number that a policy told of a run.
    pub fn write_findings(&self, out: &mut dyn Write) -> io::Result<()> {
        let mut rows = self.table(out, &["seed", "finding", "value"])?;
        for (cell, seed, run) in self.completed() {
            for (name, value) in &run.findings {
                self.begin_row(&mut rows, cell)?;
                rows.number(Some(seed))?;
                rows.text(name)?;
                rows.number(Some(value))?;
                rows.end_row()?;
            }
        }
        rows.finish()
    }
}
