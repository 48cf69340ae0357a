//! What runs, comparisons and sweeps give back, for `_results.py` to dress.

use std::path::PathBuf;
use std::sync::Arc;

use loadloom::ScheduleRow;
use loadloom::cli::embed;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList};

use crate::machines::array;
use crate::scope::spelled;
use crate::worker::{Halt, apart, raised};

/// A completed run.
#[pyclass(frozen)]
pub(crate) struct Record(Arc<embed::Record>);

impl Record {
    pub(crate) fn new(record: embed::Record) -> Self {
        Self(Arc::new(record))
    }
}

#[pymethods]
impl Record {
    #[pyo3(signature = (by = None))]
    fn json(&self, by: Option<&str>) -> PyResult<String> {
        self.0.json(by).map_err(raised)
    }

    fn text(&self) -> String {
        self.0.text()
    }

    fn html(&self, py: Python<'_>) -> String {
        py.detach(|| self.0.html())
    }

    fn check(&self, py: Python<'_>) -> PyResult<()> {
        py.detach(|| self.0.run().check()).map_err(raised)
    }

    /// The columns of the schedule.
    fn schedule<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let (rows, columns) = (self.0.run().schedule().collect::<Vec<_>>(), PyDict::new(py));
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

    fn save(&self, path: PathBuf) -> PyResult<()> {
        embed::save(&path, &self.0.html()).map_err(raised)
    }
}

/// Runs of one set-up, ranked.
#[pyclass(frozen)]
pub(crate) struct Ranking(pub(crate) Arc<embed::Ranking>);

#[pymethods]
impl Ranking {
    fn including(&self, record: &Record) -> Self {
        Self(Arc::new(self.0.including(&record.0)))
    }

    fn json(&self) -> String {
        self.0.json()
    }

    fn text(&self) -> String {
        self.0.text()
    }

    /// The run of one policy. That of a built-in one is done again.
    fn record(&self, py: Python<'_>, policy: String) -> PyResult<Record> {
        let ranking = Arc::clone(&self.0);
        apart(py, None, &Halt::default(), move |progress| ranking.record(&policy, progress)).map(Record)
    }

    fn html(&self, py: Python<'_>) -> PyResult<String> {
        let ranking = Arc::clone(&self.0);
        apart(py, None, &Halt::default(), move |progress| ranking.html(progress))
    }

    fn save(&self, py: Python<'_>, path: PathBuf) -> PyResult<()> {
        embed::save(&path, &self.html(py)?).map_err(raised)
    }
}

/// The results of a sweep.
#[pyclass(frozen)]
pub(crate) struct Survey(pub(crate) embed::Survey);

#[pymethods]
impl Survey {
    fn json(&self) -> String {
        self.0.json()
    }

    fn text(&self) -> String {
        self.0.text()
    }

    fn html(&self) -> String {
        self.0.html()
    }

    fn save(&self, path: PathBuf) -> PyResult<()> {
        embed::save(&path, &self.0.html()).map_err(raised)
    }

    fn runs_csv(&self) -> PyResult<Vec<u8>> {
        Ok(self.0.runs_csv()?)
    }

    fn summary_csv(&self) -> PyResult<Vec<u8>> {
        Ok(self.0.summary_csv()?)
    }
}
