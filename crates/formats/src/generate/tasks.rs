//! Generated workloads.

use loadloom_core::{
    Amounts, MAX_SECONDS, MAX_TASKS, Resource, Stream, TaskRow, Workload, WorkloadBuilder, did_you_mean, seeded,
};
use rand::Rng;
use rand_chacha::ChaCha8Rng;

use super::arrivals::Arrivals;
use super::distribution::Distribution;
use super::tidy;
use crate::Problem;
use crate::error::quoted;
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
const FIELDS: [(&str, Measure, Apply); 11] = [
    ("work", Measure::Seconds, |row, value| row.work = value),
    ("cores", Measure::Amount(Resource::Cores), |row, value| request(row, Resource::Cores, value)),
    ("memory", Measure::Amount(Resource::Memory), |row, value| request(row, Resource::Memory, value)),
    ("io", Measure::Amount(Resource::Io), |row, value| request(row, Resource::Io, value)),
    ("gpus", Measure::Amount(Resource::Gpus), |row, value| request(row, Resource::Gpus, value)),
    ("used_cores", Measure::Amount(Resource::Cores), |row, value| row.used_cores = Some(value)),
    ("used_memory", Measure::Amount(Resource::Memory), |row, value| row.used_memory = Some(value)),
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

    /// Draws from these distributions, and from `shared` for the rest.
    fn draw(&self, shared: &Self, row: &mut TaskRow<'_>, rng: &mut ChaCha8Rng) -> Result<(), Problem> {
        for ((key, measure, apply), (own, shared)) in FIELDS.iter().zip(self.0.iter().zip(&shared.0)) {
            let Some(distribution) = own.as_ref().or(shared.as_ref()) else { continue };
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
    sizes: Sizes,
    classes: Vec<Class>,
}

impl Default for TaskRecipe {
    fn default() -> Self {
        let mut sizes = Sizes::default();
        sizes.0[0] = Some(Distribution::constant(100.0));
        Self { count: 1000, arrivals: Arrivals::default(), sizes, classes: Vec::new() }
    }
}

impl TaskRecipe {
    const OWN_KEYS: [&str; 3] = ["count", "arrival", "class"];

    /// The keys that [`Self::set`] takes.
    pub fn keys() -> Vec<&'static str> {
        Self::OWN_KEYS.into_iter().chain(FIELDS.map(|field| field.0)).collect()
    }

    /// Sets one key. `class` adds a class each time, as in `big share=0.2 cores=8 work=uniform:1h,4h`.
    pub fn set(&mut self, key: &str, text: &str) -> Result<(), Problem> {
        match key {
            "count" => self.count = Decimal::Point.count(text, 1, MAX_TASKS)?,
            "arrival" => self.arrivals = Arrivals::parse(text)?,
            "class" => self.classes.push(class(text)?),
            _ => self.sizes.set(key, text, &Self::OWN_KEYS)?,
        }
        Ok(())
    }

    /// The workload for `seed`. Arrivals and sizes have separate streams, so changing one leaves the other as it was.
    pub fn build(&self, seed: u64) -> Result<Workload, Problem> {
        let (mut arrivals, mut sizes) = (seeded(seed, Stream::Arrivals), seeded(seed, Stream::Sizes));
        let (mut builder, mut last) = (WorkloadBuilder::default(), None);
        let too_large = |_| Problem::new("the workload is too large", "lower the count");
        for number in 1..=self.count {
            let (id, submit) = (number.to_string(), self.arrivals.next(last, &mut arrivals)?);
            last = Some(submit);
            let class = self.pick_class(&mut sizes);
            let kind = class.map_or("", |class| &class.name);
            let mut row = TaskRow { id: &id, kind, submit: tidy(submit), ..TaskRow::default() };
            class.map_or(&self.sizes, |class| &class.sizes).draw(&self.sizes, &mut row, &mut sizes)?;
            builder.push(&row).map_err(too_large)?;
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
