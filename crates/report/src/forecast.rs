//! When jobs will start, in a table and in words.

use loadloom_study::forecast::{Job, Start};
use serde::Serialize;

use crate::escape_controls;
use crate::terminal::table;
use crate::units::{Dates, amount, duration, moment};

/// The forecast for one job. Times are on the log's clock.
#[derive(Clone, Debug, Serialize)]
pub struct JobForecast {
    id: String,
    user: String,
    partition: String,
    cores: f64,
    submit: f64,
    /// The likely start.
    pub start: Option<f64>,
    earliest: Option<f64>,
    latest: Option<f64>,
    /// The seconds from now to the likely start.
    wait: Option<f64>,
    /// Why it cannot start.
    reason: Option<String>,
}

impl JobForecast {
    /// As of `now`.
    pub fn new(job: Job<'_>, start: Start, now: f64) -> Self {
        let (known, (times, reason)) = (
            job.of.job(job.task),
            match start {
                Start::Between(times) => (times.map(Some), None),
                Start::Never(reason) => ([None; 3], Some(reason)),
            },
        );
        let [earliest, start, latest] = times;
        Self {
            id: job.of.name(job.task).to_owned(),
            user: known.user.to_owned(),
            partition: known.partition.to_owned(),
            cores: known.asked_cores,
            submit: job.of.submit(job.task) - known.waited,
            start,
            earliest,
            latest,
            wait: start.map(|start| start - now),
            reason,
        }
    }

    /// The wait that is left, the likely start and the range.
    fn cells(&self, date: Dates<'_>) -> Option<[String; 3]> {
        let now = self.start? - self.wait?;
        let range = format!("{} to {}", duration(self.earliest? - now), duration(self.latest? - now));
        Some([moment(date, self.start?.round()), duration(self.wait?), range])
    }

    fn outlook(&self, date: Dates<'_>) -> String {
        match self.cells(date) {
            Some([start, wait, range]) => {
                format!("is likely to start in {wait}, at {start}; four times in five, in {range}")
            }
            None => format!("cannot start: {}", self.reason.as_deref().unwrap_or_default()),
        }
    }

    /// For a pending job.
    pub fn sentence(&self, date: Dates<'_>) -> String {
        format!("Job `{}` has been pending since {}. It {}.", self.id, moment(date, self.submit), self.outlook(date))
    }
}

/// A heading, and a job's text under it.
type Name = (&'static str, fn(&JobForecast) -> &str);

/// A table of the jobs. A column that no job has is left out.
fn listing(jobs: &[JobForecast], names: &[Name], date: Dates<'_>) -> String {
    let names = Vec::from_iter(names.iter().filter(|(_, of)| jobs.iter().any(|job| !of(job).is_empty())));
    let header = names
        .iter()
        .map(|name| name.0)
        .chain(["cores", "likely start", "in", "80% range"])
        .map(str::to_owned)
        .collect();
    let row = |job: &JobForecast| {
        let times = job.cells(date).unwrap_or_else(|| ["never", "-", "-"].map(str::to_owned));
        names.iter().map(|(_, of)| escape_controls(of(job))).chain([amount(job.cores)]).chain(times).collect()
    };
    table([header].into_iter().chain(jobs.iter().map(row)), names.len())
}

/// The pending jobs, which are in order of their starts.
pub fn queue(jobs: &[JobForecast], date: Dates<'_>) -> String {
    if jobs.is_empty() {
        return "No job is pending.\n".to_owned();
    }
    let stuck = jobs
        .iter()
        .filter(|job| job.start.is_none())
        .map(|job| format!("\n{}\n", escape_controls(&job.sentence(date))));
    listing(jobs, &[("job", |job| &job.id), ("user", |job| &job.user), ("partition", |job| &job.partition)], date)
        + &stuck.take(5).collect::<String>()
}

/// A job that is not yet submitted, in each partition from the soonest.
pub fn new_job(choices: &[JobForecast], date: Dates<'_>) -> String {
    let Some(first) = choices.first() else { return String::new() };
    let place = match (first.partition.as_str(), choices.len()) {
        ("", _) => "The job".to_owned(),
        (name, 1) => format!("In `{name}`, the job"),
        (name, _) if first.start.is_some() => format!("It starts soonest in `{name}`. There it"),
        (name, _) => format!("No partition can run it. In `{name}` it"),
    };
    let others = (choices.len() > 1).then(|| listing(choices, &[("partition", |job| &job.partition)], date) + "\n");
    others.unwrap_or_default() + &escape_controls(&format!("{place} {}.", first.outlook(date))) + "\n"
}
