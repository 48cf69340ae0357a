//! What Python can have done besides replays: sweeps, real runs, and the command itself.

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::Arc;

use loadloom::Error;
use loadloom::real::{self, RealRun, Request};
use loadloom_formats::{Source, toml};
use loadloom_policies::{ExternalPolicy, PolicySpec};
use loadloom_report::sweep::cautions;
use loadloom_study::sweep::{Journal, Study};
use pyo3::prelude::*;

use crate::input::{Input, Table};
use crate::policy::PythonPolicy;
use crate::replay::finish_here;
use crate::results::{RunResult, SweepResult};
use crate::worker::{Halt, deliver, raised, run_without_gil};

fn spec(own: PythonPolicy, halt: &Halt) -> PolicySpec {
    let halt = halt.clone();
    ExternalPolicy::new(own.name.clone(), move |options| own.build(options, &halt)).into()
}

/// The keys of a replay's options.
#[pyfunction]
pub(crate) fn option_keys() -> Vec<&'static str> {
    loadloom_sim::options::OPTIONS.iter().map(|option| option.key).collect()
}

/// Runs a study: the file at `path`, or else `text` as if it stood there. The `tables` stand in for the files of their
/// names. The user's policies run on this thread, and all others on many. `scratch` is an empty folder.
#[pyfunction]
pub(crate) fn sweep(
    py: Python<'_>,
    path: PathBuf,
    text: Option<String>,
    tables: Vec<(String, Table)>,
    own: Vec<PythonPolicy>,
    scratch: PathBuf,
) -> PyResult<SweepResult> {
    let halt = Halt::default();
    let own: Vec<_> = own.into_iter().map(|own| spec(own, &halt)).collect();
    let study = run_without_gil(py, None, &halt, move |_| {
        let (source, folder) = (Source::Path(path.clone()), path.parent().unwrap_or(&path));
        let text = text.map_or_else(|| source.read_text(toml::MAX_BYTES), Ok).map_err(Error::file)?;
        let frames: Vec<_> = tables.into_iter().map(|(name, table)| (name, table.into())).collect();
        let study = Study::parse_with(&source.name(), &text, folder, &own, &frames).map_err(Error::file)?;
        let warnings = study.warnings.clone();
        Ok((study, warnings))
    })?;
    let journal = move |study: &Study| Journal::open(&scratch, study).map_err(Error::output);
    let here = |journal| study.run_external(&journal, |it, policy| finish_here(it, it.engine(), policy), Error::output);
    halt.or(journal(&study).and_then(here).map_err(raised))?;
    run_without_gil(py, None, &halt, move |progress| {
        let journal = journal(&study)?;
        let results = study.run(&journal, progress).map_err(Error::output)?;
        let warnings = cautions(&results).into_iter().collect();
        Ok((SweepResult(results), warnings))
    })
}

#[derive(FromPyObject)]
enum AnyPolicy {
    Spec(String),
    Own(PythonPolicy),
}

/// The keyword arguments of `loadloom.run`, whose ranges it has checked.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub(crate) struct RunOptions {
    policy: Option<AnyPolicy>,
    seed: u64,
    cores: Option<u16>,
    retries: u8,
    right_size: bool,
    state: Option<PathBuf>,
    again: bool,
    each: Vec<(String, Values)>,
    only: Vec<String>,
    fail_fast: bool,
    preemption: String,
}

/// The values of a variable of a sweep: as for `--each`, or one by one.
#[derive(FromPyObject)]
enum Values {
    Text(String),
    List(Vec<String>),
}

/// Runs real commands. `program` is what starts the `loadloom` command.
#[pyfunction]
pub(crate) fn run(
    py: Python<'_>,
    tasks: Input,
    cluster: Option<Input>,
    options: RunOptions,
    program: Vec<OsString>,
) -> PyResult<RunResult> {
    real::set_program(program);
    let (
        RunOptions { policy, seed, cores, retries, right_size, state, again, each, only, fail_fast, preemption },
        halt,
    ) = (options, Halt::default());
    let policy = match policy.unwrap_or_else(|| AnyPolicy::Spec(loadloom_policies::DEFAULT.to_owned())) {
        AnyPolicy::Spec(text) => text.parse().map_err(Error::spec).map_err(raised)?,
        AnyPolicy::Own(own) => spec(own, &halt),
    };
    let name = tasks.path();
    let (tasks, cluster) = run_without_gil(py, Some(1), &halt, move |_| {
        let mut sweep = loadloom_formats::Sweep::default();
        for (name, values) in each {
            match values {
                Values::Text(text) => sweep.add(&format!("{name}={text}")).map_err(Error::file)?,
                Values::List(list) => {
                    sweep.add_values(&name, list).map_err(|problem| Error::problem(problem.within("each")))?
                }
            }
        }
        let (cluster, tasks) = (cluster.map(|cluster| cluster.cluster(seed)).transpose()?, tasks.commands(&sweep)?);
        let warnings =
            cluster.iter().flat_map(loadloom::Cluster::warnings).chain(tasks.notes.messages(&tasks.name)).collect();
        Ok(((tasks, cluster), warnings))
    })?;
    let signalled = halt.clone();
    let interrupted = move || Python::attach(|py| py.check_signals()).map_err(|error| signalled.raise(error)).is_err();
    let result = py.detach(|| {
        let (state, interrupted) = (state.unwrap_or(real::DEFAULT_STATE.into()), Some(Arc::new(interrupted) as _));
        let request = Request {
            name,
            cluster,
            site: None,
            cores,
            policy,
            seed,
            retries,
            right_size,
            state,
            again,
            only,
            fail_fast,
            preemption,
            interrupted,
        };
        let real = RealRun::new(tasks, request)?;
        let (scenario, run) = real.execute()?;
        Ok(RunResult::new(real.title(&scenario, "run"), scenario, run).warned())
    });
    deliver(py, halt.or(Ok(result))?)
}

/// The `loadloom` command, which `program` starts again. Returns its exit code.
#[pyfunction]
pub(crate) fn command(py: Python<'_>, arguments: Vec<OsString>, program: Vec<OsString>) -> u8 {
    real::set_program(program);
    py.detach(|| loadloom::cli::main(std::iter::once("loadloom".into()).chain(arguments)))
}
