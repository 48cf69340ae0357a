//! `loadloom forecast`

use std::collections::BTreeSet;

use loadloom_core::{
    Amounts, Cluster, Constraint, JobRow, Resource, Shape, Span, TaskRow, Workload, WorkloadBuilder, did_you_mean,
};
use loadloom_formats::values::Decimal;
use loadloom_policies::PolicySpec;
use loadloom_report::forecast::{JobForecast, new_job, queue};
use loadloom_report::units::{count, moment};
use loadloom_study::forecast::{Forecaster, Job};
use loadloom_study::{SCHEMA, Scenario};

use super::replay::{Offering, Replay, given_policy};
use crate::progress::with_progress;
use crate::results::json;
use crate::{Error, Simulation, console};

const NEW_JOB: &str = "A job that is not yet submitted";

/// Say when each pending job will start, or one that is not yet submitted
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  loadloom forecast month
  loadloom forecast month --cores 64 --time 4h
  loadloom forecast log.swf.gz --at 100d")]
pub(super) struct Args {
    /// Forecast from what was known then: a date, or a time on the log's clock [default: when the folder was collected, or the last submit]
    #[arg(long, value_name = "WHEN")]
    at: Option<String>,

    /// The policy that stands for the cluster's scheduler [default: slurm if its settings are known, or else easy]
    #[arg(short, long, value_name = "SPEC", value_parser = Offering::policies(), hide_possible_values = true)]
    policy: Option<String>,

    /// Print the forecast as JSON
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    new: NewJob,

    #[command(flatten)]
    replay: Replay,
}

#[derive(clap::Args)]
struct NewJob {
    /// Its cores
    #[arg(long, value_name = "N", requires = "time", help_heading = NEW_JOB, value_parser = clap::value_parser!(u32).range(1..=10_000_000))]
    cores: Option<u32>,

    /// Its time limit, such as 4h
    #[arg(long, value_name = "DURATION", requires = "cores", help_heading = NEW_JOB)]
    time: Option<String>,

    /// Its memory in all, such as 64GiB
    #[arg(long, value_name = "SIZE", requires = "cores", help_heading = NEW_JOB)]
    memory: Option<String>,

    /// Its GPUs in all
    #[arg(long, value_name = "N", requires = "cores", help_heading = NEW_JOB)]
    gpus: Option<u16>,

    /// Its number of nodes [default: any]
    #[arg(long, value_name = "N", requires = "cores", help_heading = NEW_JOB, value_parser = clap::value_parser!(u32).range(1..=1_000_000))]
    nodes: Option<u32>,

    /// Its user, whose last job gives the account and the QOS [default: a new one]
    #[arg(long, value_name = "NAME", requires = "cores", help_heading = NEW_JOB)]
    user: Option<String>,

    /// Its partition [default: each in turn]
    #[arg(long, value_name = "NAME", requires = "cores", help_heading = NEW_JOB)]
    partition: Option<String>,
}

impl NewJob {
    fn partitions<'a>(&'a self, cluster: &'a Cluster) -> Result<BTreeSet<&'a str>, Error> {
        let all = BTreeSet::from_iter(
            cluster.ids().flat_map(|machine| &cluster.attributes(machine).partitions).map(String::as_str),
        );
        match self.partition.as_deref() {
            Some(name) if !all.is_empty() && !all.contains(name) => {
                Err(Error::input(format!("there is no partition `{name}`"), did_you_mean(name, all.iter().copied())))
            }
            None if !all.is_empty() => Ok(all),
            name => Ok(BTreeSet::from([name.unwrap_or_default()])),
        }
    }

    /// The job in each partition; none if none is asked about.
    fn variants(&self, scenario: &Scenario, now: f64) -> Result<Workload, Error> {
        let (Some(cores), Some(time)) = (self.cores, &self.time) else { return Ok(Workload::default()) };
        let limit = Decimal::Point.duration(time).map_err(|problem| Error::problem(problem.within("--time")))?;
        let memory = self.memory.as_deref().map(|text| Decimal::Point.amount(Resource::Memory, text)).transpose();
        let memory = memory.map_err(|problem| Error::problem(problem.within("--memory")))?;
        let (mut request, log) = (Amounts::ZERO, &scenario.workload);
        let asked = [
            (Resource::Cores, Some(cores.into())),
            (Resource::Memory, memory),
            (Resource::Gpus, self.gpus.map(f64::from)),
        ];
        asked
            .into_iter()
            .for_each(|(resource, amount)| request[resource] = Amounts::ticks(resource, amount.unwrap_or(0.0)));
        let span = self.nodes.map_or(Span::Any, |nodes| if nodes == 1 { Span::One } else { Span::Exactly(nodes) });
        let user = self.user.as_deref().unwrap_or_default();
        let own = log.arrivals().rfind(|&task| log.submit(task) <= now && log.users().get(task) == Some(user));
        console::warn((self.user.is_some() && own.is_none()).then(|| format!("the log has no job of `{user}`")));
        let [account, qos] =
            [log.accounts(), log.qos()].map(|labels| own.and_then(|task| labels.get(task)).unwrap_or_default());
        let (mut builder, failed) = (WorkloadBuilder::default(), |error| Error::run(format!("{error:?}")));
        for partition in self.partitions(&scenario.cluster)? {
            let (id, shape, time_limit) = (&format!("a new job in {partition}"), Shape { request, span }, Some(limit));
            let row = TaskRow {
                id,
                user,
                submit: now,
                work: limit,
                shape,
                estimate: time_limit,
                time_limit,
                ..TaskRow::default()
            };
            let task = builder.push(&row).map_err(failed)?;
            builder.set_job(task, &JobRow { account, qos, ..JobRow::default() }).map_err(failed)?;
            builder.constrain(task, Constraint::in_partitions(Some(partition).filter(|name| !name.is_empty())));
        }
        builder.build().map_err(failed)
    }
}

/// The moment of the forecast, which is `at` or else the last that the log knows of.
fn now(simulation: &Simulation, scenario: &Scenario, at: Option<&str>) -> Result<f64, Error> {
    let (file, (first, last)) = (&simulation.workload.0, scenario.workload.submit_range());
    if scenario.workload.logged_wait_count() == 0 || scenario.options.load != 1.0 || scenario.options.calibrate {
        let cause = "a forecast needs a log that says when its jobs started, taken as it is";
        return Err(Error::input(
            cause,
            "give a folder from `collect`, a dump of sacct or an SWF log, and neither --load nor --calibrate",
        ));
    }
    let end = file.default_cluster().0.rules().collected.unwrap_or(last);
    let now = at.map(|text| file.time(text)).transpose().map_err(|problem| Error::problem(problem.within("--at")))?;
    Some(now.unwrap_or(end)).filter(|now| (first..=end).contains(now)).ok_or_else(|| {
        let [first, end] = [first, end].map(|time| moment(&|time| file.date(time), time));
        Error::input("--at is outside the log", format!("give a time from {first} to {end}"))
    })
}

/// The pending jobs' forecasts, in order of arrival.
fn pending(forecaster: &Forecaster<'_>, now: f64) -> Result<Vec<JobForecast>, Error> {
    let starts = forecaster.starts(None).map_err(Error::run)?;
    Ok(forecaster.pending().iter().zip(starts).map(|(&job, start)| JobForecast::new(job, start, now)).collect())
}

/// If the job of this id is in a folder's queue: its likely future, and its forecast.
pub(super) fn of_pending(
    simulation: &Simulation,
    scenario: &Scenario,
    policy: &PolicySpec,
    id: &str,
) -> Result<Option<(Scenario, JobForecast)>, Error> {
    let Some(queue) = simulation.workload.0.queue.as_ref().filter(|queue| queue.find(id).is_some()) else {
        return Ok(None);
    };
    let (now, arrivals) = (now(simulation, scenario, None)?, Vec::from_iter(scenario.workload.arrivals()));
    let forecaster = with_progress("forecasting", 0, |_| Forecaster::new(scenario, &arrivals, queue, policy, now));
    let Some(at) = forecaster.pending().iter().position(|job| job.of.name(job.task) == id) else { return Ok(None) };
    Ok(Some((forecaster.likely_future().map_err(Error::run)?, pending(&forecaster, now)?.swap_remove(at))))
}

pub(super) fn run(args: &Args) -> Result<(), Error> {
    let policy = given_policy(args.policy.as_deref())?;
    let simulation = args.replay.load()?;
    let (file, scenario) = (&simulation.workload.0, simulation.scenario()?);
    let usual = if scenario.cluster.rules().configuration.scheduler.is_some() { "slurm" } else { "easy" };
    let policy = simulation.suited(&scenario, policy.map_or_else(|| usual.parse().map_err(Error::spec), Ok)?)?;
    let now = now(&simulation, &scenario, args.at.as_deref())?;
    let (variants, waiting) = (args.new.variants(&scenario, now)?, file.queue.clone().unwrap_or_default());
    let arrivals = Vec::from_iter(scenario.workload.arrivals());
    let (forecaster, mut jobs) = with_progress("forecasting", 0, |_| {
        let forecaster = Forecaster::new(&scenario, &arrivals, &waiting, &policy, now);
        let of_new = |task| {
            let job = Job { of: &variants, task };
            Ok(forecaster.starts(Some(job)).map_err(Error::run)?.pop().map(|start| JobForecast::new(job, start, now)))
        };
        let jobs = match variants.count() {
            0 => pending(&forecaster, now)?,
            _ => variants.ids().filter_map(|task| of_new(task).transpose()).collect::<Result<_, Error>>()?,
        };
        Ok::<_, Error>((forecaster, jobs))
    })?;
    jobs.sort_by(|a, b| a.start.unwrap_or(f64::INFINITY).total_cmp(&b.start.unwrap_or(f64::INFINITY)));
    let (running, queued, cases) = (forecaster.running(), forecaster.pending().len(), forecaster.past_cases());
    if args.json {
        return console::print(json(&serde_json::json!({
            "schema": SCHEMA, "policy": policy.to_string(), "now": now,
            "running": running, "pending": queued, "past_cases": cases, "jobs": jobs,
        })));
    }
    let date = |time| file.date(time);
    let grounds = match cases {
        0 => "The log is too short to check forecasts against, so the ranges count only what is unknown of run times and arrivals.".to_owned(),
        _ => format!("The times are corrected by how {} earlier forecasts on this log came out.", count(cases)),
    };
    let answer = if variants.count() == 0 { queue(&jobs, &date) } else { new_job(&jobs, &date) };
    let state = format!("at {}, with {} running and {} pending", moment(&date, now), count(running), count(queued));
    console::say(format!("{}, {state}\n\n{answer}\n{grounds}", simulation.title(&scenario)))
}
