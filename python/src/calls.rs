//! What Python can have done: simulations, comparisons, sweeps, real runs, and the command itself.

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::Arc;

use loadloom::cli::embed::{self, Input};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;

use crate::policy::Own;
use crate::results::{Ranking, Record, Survey};
use crate::worker::{Halt, apart, deliver, raised};

/// A workload or a cluster, as `_inputs.py` hands it over.
#[derive(FromPyObject)]
pub(crate) enum Given {
    Table(PyBackedBytes),
    File(PathBuf),
    Recipe(Vec<(String, String)>),
}

impl From<Given> for Input {
    fn from(given: Given) -> Self {
        match given {
            Given::Table(text) => Self::Table(text.to_vec()),
            Given::File(path) => Self::File(path),
            Given::Recipe(settings) => Self::Recipe(settings),
        }
    }
}

fn guest(own: Own, halt: &Halt) -> embed::Guest {
    let halt = halt.clone();
    embed::Guest::new(own.name.clone(), move |seed| own.build(seed, &halt))
}

/// A workload on a cluster, with the options of the replay.
#[pyclass(frozen)]
pub(crate) struct Setup(pub(crate) embed::Setup);

#[pymethods]
impl Setup {
    #[new]
    fn new(py: Python<'_>, workload: Given, cluster: Option<Given>, seed: u64, flags: Vec<OsString>) -> PyResult<Self> {
        let (workload, cluster) = (workload.into(), cluster.map(Input::from));
        apart(py, Some(1), &Halt::default(), move |_| embed::Setup::new(&workload, cluster.as_ref(), seed, &flags))
            .map(Self)
    }

    #[getter]
    fn machine_count(&self) -> usize {
        self.0.machine_count()
    }

    fn with_seed(&self, seed: u64) -> Self {
        Self(self.0.with_seed(seed))
    }

    fn objective(&self, name: &str) -> PyResult<&'static str> {
        self.0.objective(name).map_err(raised)
    }

    fn simulate(&self, py: Python<'_>, policy: Option<String>) -> PyResult<Record> {
        let setup = self.0.clone();
        apart(py, None, &Halt::default(), move |progress| setup.simulate(policy.as_deref(), progress)).map(Record::new)
    }

    /// On the caller's thread, where a debugger and Ctrl-C reach the policy.
    fn simulate_own(&self, py: Python<'_>, own: Own) -> PyResult<Record> {
        let halt = Halt::default();
        let done = embed::with_warnings(|| self.0.simulate_own(own.build(self.0.seed(), &halt).as_mut()));
        deliver(py, halt.or(Ok(done))?).map(Record::new)
    }

    fn compare(&self, py: Python<'_>, policies: Vec<String>, objective: Option<String>) -> PyResult<Ranking> {
        let setup = self.0.clone();
        apart(py, None, &Halt::default(), move |progress| setup.compare(&policies, objective.as_deref(), progress))
            .map(|ranking| Ranking(Arc::new(ranking)))
    }
}

/// Runs a study: the file at `path`, or else `text` as if it stood there.
#[pyfunction]
pub(crate) fn sweep(
    py: Python<'_>,
    path: PathBuf,
    text: Option<String>,
    own: Vec<Own>,
    scratch: PathBuf,
) -> PyResult<Survey> {
    let halt = Halt::default();
    let guests = own.into_iter().map(|own| guest(own, &halt)).collect();
    let sweep = apart(py, None, &halt, move |_| embed::Sweep::new(&path, text, guests, scratch))?;
    halt.or(sweep.run_guests().map_err(raised))?;
    apart(py, None, &halt, move |progress| sweep.finish(progress)).map(Survey)
}

/// Runs real commands. `program` is what starts the `loadloom` command.
#[pyfunction]
pub(crate) fn run(
    py: Python<'_>,
    tasks: Given,
    cluster: Option<Given>,
    own: Option<Own>,
    flags: Vec<OsString>,
    program: Vec<OsString>,
) -> PyResult<Record> {
    embed::set_program(program);
    let (tasks, cluster) = (tasks.into(), cluster.map(Input::from));
    let halt = Halt::default();
    let (guest, signalled) = (own.map(|own| guest(own, &halt)), halt.clone());
    let interrupted = move || Python::attach(|py| py.check_signals()).map_err(|error| signalled.raise(error)).is_err();
    let result = py.detach(|| embed::run(&tasks, cluster.as_ref(), guest, &flags, Arc::new(interrupted)));
    let warnings = result.as_ref().map(embed::Record::warnings).unwrap_or_default();
    deliver(py, halt.or(Ok((result, warnings)))?).map(Record::new)
}

/// The `loadloom` command, which `program` starts again. Returns its exit code.
#[pyfunction]
pub(crate) fn command(py: Python<'_>, arguments: Vec<OsString>, program: Vec<OsString>) -> u8 {
    embed::set_program(program);
    py.detach(|| loadloom::cli::main(std::iter::once("loadloom".into()).chain(arguments)))
}
