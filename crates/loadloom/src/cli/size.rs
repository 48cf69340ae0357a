//! `loadloom size`

use std::path::PathBuf;

use clap::ValueHint;
use loadloom_formats::Source;
use loadloom_formats::values::Decimal;
use loadloom_report::escape_controls;
use loadloom_report::sizing::{goals, lead, page, text};
use loadloom_report::units::counted;
use loadloom_study::size::{Goal, Question, Sizing, Stock, Trial, size};
use loadloom_study::{SCHEMA, Scenario};
use serde_json::{Map, Value, json};

use super::reading;
use super::replay::{Offering, Replay, given_policy, note_assumptions, usual_policy};
use super::reporting::Reporting;
use super::sweep::Threads;
use crate::console;
use crate::progress::with_progress;
use crate::scenario::objective_for;
use crate::{Error, Simulation};

/// The most mixes to simulate for a new cluster, and for a change to one, whose logs are longer.
const RUNS: [u32; 2] = [5000, 200];

/// Find the cheapest machines that meet a goal, or what to add to a cluster or remove from it
#[derive(clap::Args)]
#[command(mut_arg("cluster", |cluster| cluster.help(
    "Your cluster; or machine types to buy, each with a `price_per_hour` and as its `count` the most to buy [default: the workload's own]"
)))]
#[command(after_help = "\
Examples:
  loadloom size month
  loadloom size month --add offer.csv --spend 12
  loadloom size log.swf.gz --cluster types.csv --goal '95% wait under 10 minutes'
  loadloom size tasks.csv --cluster types.csv --goal 'makespan<8h' --goal 'mean wait<5min' --report size.html

It exits with 1 if it finds no mix that meets the goal.")]
pub(super) struct Args {
    /// What to meet, such as `95% wait under 10min`; repeat it for several [default: a mean wait of at most a tenth more than today's]
    #[arg(short, long, value_name = "GOAL")]
    goal: Vec<String>,

    /// Machine types that could be added to the cluster, each with a `price_per_hour` and as its `count` the most to buy
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    add: Option<PathBuf>,

    /// Add what helps most for this money, in the unit of those prices
    #[arg(long, value_name = "PRICE", requires = "add")]
    spend: Option<String>,

    /// The policy, as `name` or `name:key=value,key=value` [default: slurm for a folder from `collect`, or else loom]
    #[arg(short, long, value_name = "SPEC", value_parser = Offering::policies(), hide_possible_values = true)]
    policy: Option<String>,

    /// The most mixes to simulate [default: 5000 for types to buy, or else 200]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=1_000_000))]
    max_runs: Option<u32>,

    /// Print the result as JSON
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    threads: Threads,

    #[command(flatten)]
    replay: Replay,

    #[command(flatten)]
    reporting: Reporting,
}

impl Args {
    /// What is asked, and what there is to choose from.
    fn question(&self, simulation: &Simulation, scenario: &Scenario) -> Result<(Question, Stock), Error> {
        let (file, own) = (&simulation.workload.0, scenario.cluster.for_workload(&scenario.workload));
        if simulation.cluster.is_none() && !file.describes_machines() {
            return Err(Error::input(
                "the workload describes no machines",
                "give yours, or types to buy, as --cluster",
            ));
        }
        let offer = reading::cluster(self.add.as_deref().map(Source::from_argument).as_ref(), None)?;
        let Some(offer) = offer.map(|offer| offer.0) else {
            let name = simulation.cluster.as_ref().map_or(&file.name, |cluster| &cluster.0.name);
            let is_pool = simulation.cluster.is_none() && own.count() == 1 && !own.has_attributes();
            let stock = Stock::within(&own, &scenario.workload, is_pool)
                .map_err(|problem| Error::file(problem.at(name, None)))?;
            return Ok((
                if stock.is_priced && !self.goal.is_empty() { Question::Buy } else { Question::Remove },
                stock,
            ));
        };
        let money = self.spend.as_deref().map(|text| Decimal::Point.number(text)).transpose();
        let question = match money.map_err(|problem| Error::problem(problem.within("--spend")))? {
            Some(money) => Question::Spend(money),
            None if self.goal.is_empty() => {
                return Err(Error::input("--add needs something to stop at", "give --spend or --goal"));
            }
            None => Question::Add,
        };
        let stock = Stock::added(&offer.cluster.for_workload(&scenario.workload), &own, &scenario.workload);
        Ok((question, stock.map_err(|problem| Error::file(problem.at(&offer.name, None)))?))
    }
}

pub(super) fn run(args: &Args) -> Result<(), Error> {
    let policy = given_policy(args.policy.as_deref())?;
    let wanted = args.goal.iter().map(|goal| goal.parse().map_err(Error::problem)).collect::<Result<Vec<Goal>, _>>()?;
    let outputs = args.reporting.open()?;
    let simulation = args.replay.load()?;
    let mut scenario = simulation.scenario()?;
    let policy = simulation.suited(&scenario, policy.map_or_else(|| usual_policy(&scenario), Ok)?)?;
    wanted.iter().try_for_each(|goal| objective_for(&scenario, goal.metric()).map(drop))?;
    let daemons = simulation.workload.0.notes.daemons.as_ref();
    if let Some(daemons) = daemons {
        console::note("the pods of DaemonSets count as part of each machine, and go with it");
        scenario.workload = daemons.others.clone();
    }
    let (question, mut stock) = args.question(&simulation, &scenario)?;
    daemons.inspect(|daemons| stock.reserve(daemons));
    note_assumptions(&simulation, &scenario);

    let runs = args.max_runs.unwrap_or(RUNS[usize::from(question != Question::Buy)]) as usize;
    let search =
        || Ok(with_progress("sizing", runs, |told| size(&scenario, &policy, (question, stock), wanted, runs, told)));
    let sizing = args.threads.install(search)?;
    let tasks = counted(scenario.workload.count(), "task");
    let headline = format!(
        "{}: {tasks}, with the goal of {}",
        loadloom_report::file_name(&simulation.workload.0.name),
        goals(&sizing)
    );
    outputs.write(|| page(&headline, &scenario, &sizing))?;
    match args.json {
        true => console::print(crate::results::json(&to_json(&sizing)))?,
        false => console::say(format!("{}\n\n{}", escape_controls(&headline), text(&scenario, &sizing)))?,
    }
    sizing.best().map(drop).ok_or_else(|| Error::run("no mix was found that meets the goal"))
}

fn to_json(sizing: &Sizing) -> Value {
    let mix = |trial: &Trial| {
        let machines =
            sizing.stock.types.iter().zip(&trial.counts).map(|(kind, &count)| (kind.name.clone(), count.into()));
        json!({
            "machines": machines.collect::<Map<_, _>>(),
            "price_per_hour": sizing.stock.is_priced.then_some(trial.price),
            "rent_per_hour": sizing.stock.has_rented().then_some(trial.rent),
        "values": trial.values,
            "mean_wait": trial.mean_wait,
            "unfinished": trial.unfinished,
            "meets": trial.meets,
        })
    };
    json!({
        "schema": SCHEMA,
        "policy": sizing.policy,
        "advice": lead(sizing),
        "best": sizing.best().map(mix),
        "today": sizing.today().map(mix),
        "spare_nodes": sizing.spare_nodes(),
        "ways": sizing.stock.has_rented().then(|| ["owning", "renting", "spot"].map(str::to_owned).into_iter().zip(sizing.by_way().map(|way| json!(way.map(mix)))).collect::<Map<_, _>>()),
    "proven": sizing.open_from.is_none(),
        "open_from": sizing.open_from,
        "runs": sizing.trials.len(),
        "frontier": sizing.frontier().into_iter().map(mix).collect::<Vec<_>>(),
    })
}
