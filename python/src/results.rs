//! What runs, comparisons and sweeps give back, for `_results.py` to dress.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::Arc;

use loadloom::{Comparison, Error, Run, ScheduleRow, on_threads};
use loadloom_formats::write::OutputFile;
use loadloom_report::page::{PLOTLY, Page};
use loadloom_report::{Breakdown, By, comparison_page, drawn, run_page, sweep};
use loadloom_sim::Progress;
use loadloom_study::Scenario;
use loadloom_study::series::Profile;
use loadloom_study::sweep::{Pairs, Results};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList};

use crate::machines::array;
use crate::replay::Replay;
use crate::scope::{spelled, word};
use crate::worker::{Halt, InputError, raised, run_without_gil};

/// The most policies of which all pairs are tested.
const MOST_PAIRED: usize = 100;

/// Writes a file, whole or not at all.
#[pyfunction]
pub(crate) fn save(path: PathBuf, text: &str) -> PyResult<()> {
    let file = OutputFile::new(&path).map_err(Error::file);
    file.and_then(|file| file.write(|out| out.write_all(text.as_bytes())).map_err(Error::output)).map_err(raised)
}

/// The script that every report has in it.
#[pyfunction]
pub(crate) fn plotly() -> &'static str {
    PLOTLY
}

/// A page's HTML before that script, and after it.
type Html = (String, String);

/// A page's charts and tables, each with its file's name.
type Exports = Vec<(String, String)>;

fn html(page: &Page) -> Html {
    let whole = page.html();
    let (before, after) = whole.split_once(PLOTLY).unwrap_or_else(|| unreachable!("every page has the script"));
    (before.to_owned(), after.to_owned())
}

struct Completed {
    title: String,
    scenario: Scenario,
    run: Run,
}

/// A completed run. Cloning is cheap.
#[pyclass(frozen)]
#[derive(Clone)]
pub(crate) struct RunResult(Arc<Completed>);

impl RunResult {
    pub(crate) fn new(title: String, scenario: Scenario, run: loadloom_study::Run) -> Self {
        Self(Arc::new(Completed { title, run: Run::new(run, &scenario), scenario }))
    }

    /// Itself, with why tasks did not finish and which events lie outside the run.
    pub(crate) fn warned(self) -> (Self, Vec<String>) {
        let warnings = self.0.run.warnings();
        (self, warnings)
    }

    fn page(&self) -> Page {
        run_page(&self.0.title, &self.0.scenario, &self.0.run.run)
    }

    fn policy(&self) -> &str {
        &self.0.run.metrics().policy
    }
}

#[pymethods]
impl RunResult {
    /// What `simulate --json` prints, with `--by` if that is given.
    #[pyo3(signature = (by = None))]
    fn json(&self, by: Option<&str>) -> PyResult<String> {
        let by = by.map(|by| word(by, &By::ALL)).transpose()?;
        let figures = Breakdown::of(&self.0.run.run, &self.0.scenario, by.as_slice());
        serde_json::to_string(&figures).map_err(|error| raised(Error::run(error)))
    }

    fn text(&self) -> String {
        format!("{}\n\n{}", self.0.title, self.0.run)
    }

    fn html(&self, py: Python<'_>) -> PyResult<Html> {
        py.detach(|| on_threads(Some(2), || Ok(html(&self.page())))).map_err(raised)
    }

    fn exports(&self, py: Python<'_>) -> PyResult<Exports> {
        py.detach(|| on_threads(Some(2), || Ok(self.page().exports()))).map_err(raised)
    }

    fn check(&self, py: Python<'_>) -> PyResult<()> {
        py.detach(|| self.0.run.check()).map_err(raised)
    }

    /// The columns of the schedule.
    fn schedule<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let (rows, columns) = (self.0.run.schedule().collect::<Vec<_>>(), PyDict::new(py));
        let times =
            |of: fn(&ScheduleRow<'_>) -> Option<f64>| array(py, rows.iter().map(|row| of(row).unwrap_or(f64::NAN)));
        let machines = rows.iter().map(|row| (!row.machines.is_empty()).then(|| row.machines.join(" ")));
        columns.set_item("id", PyList::new(py, rows.iter().map(|row| row.id))?)?;
        columns.set_item("attempt", array(py, rows.iter().map(|row| i64::from(row.attempt)))?)?;
        columns.set_item("state", PyList::new(py, rows.iter().map(|row| spelled(row.state)))?)?;
        columns.set_item("machine", PyList::new(py, machines)?)?;
        columns.set_item("submit", times(|row| Some(row.submit))?)?;
        columns.set_item("start", times(|row| row.start)?)?;
        columns.set_item("finish", times(|row| row.finish)?)?;
        columns.set_item("reason", PyList::new(py, rows.iter().map(|row| row.reason.as_deref()))?)?;
        Ok(columns)
    }
}

/// Runs of one replay, ranked. Of the built-in policies' runs it keeps only what the report needs.
#[pyclass(frozen)]
#[derive(Clone)]
pub(crate) struct ComparisonResult {
    pub(crate) replay: Replay,
    pub(crate) comparison: Comparison,
    pub(crate) profiles: BTreeMap<String, Arc<Profile>>,
    /// The runs of the user's policies.
    pub(crate) external: Vec<RunResult>,
}

impl ComparisonResult {
    fn page(&self, py: Python<'_>) -> PyResult<Page> {
        let all = self.clone();
        run_without_gil(py, None, &Halt::default(), move |progress| {
            let runs = drawn(&all.comparison.0).into_iter().map(|policy| all.run_of(policy, progress));
            let runs: Vec<RunResult> = runs.collect::<Result<_, _>>()?;
            let runs = Vec::from_iter(runs.iter().map(|run| &run.0.run.run));
            let profile = |name: &str| all.profiles.get(name).map(Arc::as_ref);
            let page = comparison_page(&all.replay.title(), &all.replay.scenario, &all.comparison.0, &runs, profile);
            Ok((page, Vec::new()))
        })
    }

    fn run_of(&self, policy: &str, progress: Progress<'_>) -> Result<RunResult, Error> {
        let kept = self.external.iter().find(|run| run.policy() == policy);
        kept.cloned().map_or_else(|| self.replay.run(policy, progress), Ok)
    }
}

#[pymethods]
impl ComparisonResult {
    /// With one more run of the same replay.
    fn including(&self, run: &RunResult) -> Self {
        let mut all = self.clone();
        all.comparison = all.comparison.with(&run.0.run);
        all.profiles.insert(run.policy().to_owned(), Arc::new(Profile::of(&run.0.run.run)));
        all.external.push(run.clone());
        all
    }

    fn json(&self) -> String {
        self.comparison.to_json()
    }

    fn text(&self) -> String {
        format!("{}\n\n{}", self.replay.title(), self.comparison)
    }

    /// The run of one policy. That of a built-in one is done again.
    fn run(&self, py: Python<'_>, policy: String) -> PyResult<RunResult> {
        let all = self.clone();
        run_without_gil(py, None, &Halt::default(), move |progress| {
            all.run_of(&policy, progress).map(RunResult::warned)
        })
    }

    fn html(&self, py: Python<'_>) -> PyResult<Html> {
        self.page(py).map(|page| html(&page))
    }

    fn exports(&self, py: Python<'_>) -> PyResult<Exports> {
        self.page(py).map(|page| page.exports())
    }
}

/// The results of a sweep.
#[pyclass(frozen)]
pub(crate) struct SweepResult(pub(crate) Results);

#[pymethods]
impl SweepResult {
    fn json(&self) -> PyResult<String> {
        serde_json::to_string(&self.0.summary()).map_err(|error| raised(Error::run(error)))
    }

    fn text(&self) -> String {
        (sweep::text(&self.0) + &sweep::claims_text(&self.0)).trim_end().to_owned()
    }

    fn html(&self) -> Html {
        html(&sweep::page(&self.0))
    }

    fn exports(&self) -> Exports {
        sweep::page(&self.0).exports()
    }

    fn runs_csv(&self) -> PyResult<Vec<u8>> {
        self.written(Results::write_runs)
    }

    fn summary_csv(&self) -> PyResult<Vec<u8>> {
        self.written(Results::write_summary)
    }

    fn tests_csv(&self, pairs: &str) -> PyResult<Vec<u8>> {
        let pairs = word(pairs, &[("baseline", Pairs::Baseline), ("all", Pairs::All)])?;
        if pairs == Pairs::All && self.0.study.points.iter().any(|point| point.cells.len() > MOST_PAIRED) {
            return Err(InputError::new_err(format!(
                "all pairs are tested of at most {MOST_PAIRED} policies; take fewer"
            )));
        }
        self.written(|results, out| results.write_tests(out, pairs))
    }

    fn convergence_csv(&self) -> PyResult<Vec<u8>> {
        self.written(Results::write_convergence)
    }

    fn fronts_csv(&self) -> PyResult<Vec<u8>> {
        self.written(Results::write_fronts)
    }

    fn findings_csv(&self) -> PyResult<Vec<u8>> {
        self.written(Results::write_findings)
    }
}

impl SweepResult {
    fn written(&self, write: impl FnOnce(&Results, &mut dyn Write) -> io::Result<()>) -> PyResult<Vec<u8>> {
        let mut table = Vec::new();
        Ok(write(&self.0, &mut table).map(|()| table)?)
    }
}
