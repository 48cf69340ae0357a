//! Generated workloads.

use std::sync::Arc;

use loadloom_core::{
    Amounts, MAX_SECONDS, MAX_TASKS, Resource, Stream, TaskRow, UseStep, Workload, WorkloadBuilder, did_you_mean,
    seeded,
};
use rand::Rng;
use rand_chacha::ChaCha8Rng;

use super::arrivals::Arrivals;
use super::dag::Dag;
use super::distribution::Distribution;
use super::jobs::add_job;
use super::tidy;
use crate::Problem;
use crate::error::quoted;
use crate::text::limits::{MAX_USE_STEPS, too_many_steps};
use crate::values::Decimal;

/// What a value measures, which gives its units and its range.
#[derive(Clone, Copy)]
enum Measure {
    Seconds,
    Amount(Resource),
    Plain,
}

type Apply = fn(&mut TaskRow<'_>, f64);

/// What can be drawn for a task, in the order of drawing.
const FIELDS: [(&str, Measure, Apply); 12] = [
    ("work", Measure::Seconds, |row, value| row.work = value),
    ("cores", Measure::Amount(Resource::Cores), |row, value| request(row, Resource::Cores, value)),
    ("memory", Measure::Amount(Resource::Memory), |row, value| request(row, Resource::Memory, value)),
    ("io", Measure::Amount(Resource::Io), |row, value| request(row, Resource::Io, value)),
    ("gpus", Measure::Amount(Resource::Gpus), |row, value| request(row, Resource::Gpus, value)),
    ("used_cores", Measure::Amount(Resource::Cores), |row, value| row.used_cores = Some(value)),
    ("used_memory", Measure::Amount(Resource::Memory), |row, value| row.used_memory = Some(value)),
    ("data", Measure::Amount(Resource::Memory), |row, value| row.output = Some(value)),
    ("priority", Measure::Plain, |row, value| row.priority = Some(value)),
    ("deadline", Measure::Seconds, |row, value| row.deadline = Some(value)),
    ("deadline_factor", Measure::Plain, |row, value| row.deadline = Some(tidy(row.work * value).min(MAX_SECONDS))),
    ("estimate_factor", Measure::Plain, |row, value| row.estimate = Some(tidy(row.work * value).min(MAX_SECONDS))),
];

fn request(row: &mut TaskRow<'_>, resource: Resource, value: f64) {
    row.shape.request[resource] = Amounts::ticks(resource, value);
}

/// A distribution for some of the [`FIELDS`].
#[derive(Clone, Debug, Default)]
struct Sizes([Option<Distribution>; FIELDS.len()]);

impl Sizes {
    fn set(&mut self, key: &str, text: &str, other_keys: &[&'static str]) -> Result<(), Problem> {
        let Some(at) = FIELDS.iter().position(|field| field.0 == key) else {
            let keys = other_keys.iter().copied().chain(FIELDS.map(|field| field.0));
            return Err(Problem::new(format!("unknown key {}", quoted(key)), did_you_mean(key, keys)));
        };
        self.0[at] = Some(Distribution::parse(text, &|text| match FIELDS[at].1 {
            Measure::Seconds => Decimal::Point.duration(text),
            Measure::Amount(resource) => Decimal::Point.amount(resource, text),
            Measure::Plain => Decimal::Point.number(text),
        })?);
        Ok(())
    }

    /// Draws the fields whose keys begin with `prefix` from these distributions, or else from `shared`.
    fn draw(&self, shared: &Self, prefix: &str, row: &mut TaskRow<'_>, rng: &mut ChaCha8Rng) -> Result<(), Problem> {
        for ((key, measure, apply), (own, shared)) in FIELDS.iter().zip(self.0.iter().zip(&shared.0)) {
            let Some(distribution) = own.as_ref().or(shared.as_ref()).filter(|_| key.starts_with(prefix)) else {
                continue;
            };
            let least = if *key == "cores" { 1e-6 } else { 0.0 };
            let most = if let Measure::Amount(resource) = *measure { Amounts::limit(resource) } else { MAX_SECONDS };
            apply(row, distribution.draw(rng, least, most).map_err(|problem| problem.within(key))?);
        }
        Ok(())
    }
}

#[derive(Clone, Debug)]
struct Class {
    name: String,
    share: f64,
    sizes: Sizes,
}

/// How to generate a workload. By default: a batch of 1,000 one-core tasks of 100 s.
#[derive(Clone, Debug)]
pub struct TaskRecipe {
    count: usize,
    arrivals: Arrivals,
    dag: Dag,
    /// How many workflows arrive, if the tasks come in jobs.
    jobs: Option<usize>,
    job_deadline_factor: Option<Distribution>,
    /// The work after which a task's use is drawn anew.
    use_period: Option<f64>,
    /// Workflows that take turns as the jobs, in place of generated ones.
    templates: Vec<Arc<Workload>>,
    sizes: Sizes,
    classes: Vec<Class>,
}

impl Default for TaskRecipe {
    fn default() -> Self {
        let mut sizes = Sizes::default();
        sizes.0[0] = Some(Distribution::constant(100.0));
        Self {
            count: 1000,
            arrivals: Arrivals::default(),
            dag: Dag::Independent,
            jobs: None,
            job_deadline_factor: None,
            use_period: None,
            templates: Vec::new(),
            sizes,
            classes: Vec::new(),
        }
    }
}

impl TaskRecipe {
    const OWN_KEYS: [&str; 7] = ["count", "arrival", "class", "dag", "jobs", "job_deadline_factor", "use_period"];

    /// The keys that [`Self::set`] takes.
    pub fn keys() -> Vec<&'static str> {
        Self::OWN_KEYS.into_iter().chain(FIELDS.map(|field| field.0)).collect()
    }

    /// Sets one key. `class` adds a class each time, as in `big share=0.2 cores=8 work=uniform:1h,4h`.
    pub fn set(&mut self, key: &str, text: &str) -> Result<(), Problem> {
        match key {
            "count" => self.count = Decimal::Point.count(text, 1, MAX_TASKS)?,
            "arrival" => self.arrivals = Arrivals::parse(text)?,
            "dag" => self.dag = Dag::parse(text)?,
            "jobs" => self.jobs = Some(Decimal::Point.count(text, 1, MAX_TASKS)?),
            "job_deadline_factor" => {
                self.job_deadline_factor = Some(Distribution::parse(text, &|text| Decimal::Point.number(text))?)
            }
            "use_period" => {
                let period = Some(Decimal::Point.duration(text)?).filter(|&period| period >= 1e-3);
                self.use_period =
                    Some(period.ok_or_else(|| Problem::new("the period is too short", "give at least 1 ms"))?);
            }
            "class" => self.classes.push(class(text)?),
            _ => self.sizes.set(key, text, &Self::OWN_KEYS)?,
        }
        Ok(())
    }

    /// Adds a workflow to be copied for the jobs.
    pub fn add_template(&mut self, workflow: Arc<Workload>) {
        self.templates.push(workflow);
    }

    /// The workload for `seed`. Arrivals, sizes and edges have separate streams, so changing one leaves the others.
    pub fn build(&self, seed: u64) -> Result<Workload, Problem> {
        let mut streams = [Stream::Arrivals, Stream::Sizes, Stream::Edges].map(|stream| seeded(seed, stream));
        if self.jobs.is_none() && self.job_deadline_factor.is_none() && self.templates.is_empty() {
            return self.draw_tasks(self.arrivals, &mut streams);
        }
        let jobs = self.jobs.unwrap_or(self.templates.len().max(1));
        if jobs * self.templates.iter().map(|workflow| workflow.count()).min().unwrap_or(self.count) > MAX_TASKS {
            return Err(too_large(()));
        }
        let (mut builder, mut last) = (WorkloadBuilder::default(), None);
        for at in 0..jobs {
            let submit = self.arrivals.next(last, &mut streams[0])?;
            last = Some(submit);
            let workflow = match at.checked_rem(self.templates.len()) {
                Some(turn) => Arc::clone(&self.templates[turn]),
                None => Arc::new(self.draw_tasks(Arrivals::Batch, &mut streams)?),
            };
            let factor =
                self.job_deadline_factor.as_ref().map(|law| law.draw(&mut streams[1], 0.0, MAX_SECONDS)).transpose()?;
            add_job(&mut builder, &workflow, &format!("j{}", at + 1), tidy(submit), factor).map_err(too_large)?;
        }
        builder.build().map_err(too_large)
    }

    fn draw_tasks(
        &self,
        timing: Arrivals,
        [arrivals, sizes, edges]: &mut [ChaCha8Rng; 3],
    ) -> Result<Workload, Problem> {
        let (mut builder, mut last) = (WorkloadBuilder::default(), None);
        let mut steps_left = (MAX_USE_STEPS / self.jobs.unwrap_or(1)) as f64;
        for at in 0..self.count {
            let (id, submit) = ((at + 1).to_string(), timing.next(last, arrivals)?);
            last = Some(submit);
            let class = self.pick_class(sizes);
            let kind = class.map_or("", |class| &class.name);
            let mut row = TaskRow { id: &id, kind, submit: tidy(submit), ..TaskRow::default() };
            let own = class.map_or(&self.sizes, |class| &class.sizes);
            own.draw(&self.sizes, "", &mut row, sizes)?;
            let task = builder.push(&row).map_err(too_large)?;
            if let Some(period) = self.use_period {
                if row.used_cores.or(row.used_memory).is_none() {
                    return Err(Problem::new(
                        "there is a `use_period` but no use to draw",
                        "give `used_cores` or `used_memory`",
                    ));
                }
                let count = (row.work / period).ceil().max(1.0);
                steps_left = Some(steps_left - count).filter(|&left| left >= 0.0).ok_or_else(too_many_steps)?;
                let step = |nth: usize| {
                    own.draw(&self.sizes, "used_", &mut row, sizes)?;
                    let asked = |resource| row.shape.request.get(resource);
                    let (cores, memory) = (
                        row.used_cores.unwrap_or(asked(Resource::Cores)),
                        row.used_memory.unwrap_or(asked(Resource::Memory)),
                    );
                    Ok(UseStep { from: tidy(period * nth as f64), cores, memory })
                };
                builder.set_use(task, &(0..count as usize).map(step).collect::<Result<Vec<_>, Problem>>()?);
            }
            for parent in self.dag.parents(at, self.count, edges) {
                builder.link(task, &(parent + 1).to_string(), None).map_err(too_large)?;
            }
        }
        builder.build().map_err(too_large)
    }

    fn pick_class(&self, rng: &mut ChaCha8Rng) -> Option<&Class> {
        let (last, others) = self.classes.split_last()?;
        let mut lot = rng.random::<f64>() * self.classes.iter().map(|class| class.share).sum::<f64>();
        let picked = others.iter().find(|class| {
            lot -= class.share;
            lot < 0.0
        });
        Some(picked.unwrap_or(last))
    }
}

fn too_large<E>(_: E) -> Problem {
    Problem::new(
        format!("the workload is past the limit of {MAX_TASKS} tasks, or that on dependencies"),
        "lower the counts",
    )
}

fn class(text: &str) -> Result<Class, Problem> {
    let malformed = |fault: &str| {
        Problem::new(format!("the class {} {fault}", quoted(text)), "write it like `big share=0.2 cores=8`")
    };
    let mut words = text.split_whitespace();
    let name =
        words.next().filter(|name| !name.contains('=')).ok_or_else(|| malformed("does not begin with a name"))?;
    let mut class = Class { name: name.to_owned(), share: 1.0, sizes: Sizes::default() };
    for word in words {
        match word.split_once('=').ok_or_else(|| malformed("has a word that is not key=value"))? {
            ("share", value) => class.share = Decimal::Point.number(value)?,
            (key, value) => class.sizes.set(key, value, &["share"])?,
        }
    }
    if class.share > 0.0 { Ok(class) } else { Err(malformed("has a share of zero")) }
}
