//! `loadloom size`

use loadloom_formats::Problem;
use loadloom_policies::PolicySpec;
use loadloom_report::escape_controls;
use loadloom_report::sizing::{goals, lead, page, text};
use loadloom_report::units::counted;
use loadloom_study::SCHEMA;
use loadloom_study::size::{Goal, MachineType, Sizing, Trial, size};
use serde_json::{Map, Value, json};

use super::replay::{Offering, Replay, note_assumptions};
use super::reporting::Reporting;
use super::sweep::Threads;
use crate::Error;
use crate::console;
use crate::progress::with_progress;
use crate::scenario::objective_for;

/// Find the cheapest mix of machines on which a workload meets a goal
#[derive(clap::Args)]
#[command(mut_arg("cluster", |cluster| cluster.required(true).help(
    "The machine types, as a table or TOML: each has a `price_per_hour`, and its `count` is the most to buy"
)))]
#[command(after_help = "\
Examples:
  loadloom size log.swf.gz --cluster types.csv --goal '95% wait under 10 minutes'
  loadloom size tasks.csv --cluster types.csv --goal 'makespan<8h' --goal 'mean wait<5min' --report size.html

It exits with 1 if it finds no mix that meets the goal.")]
pub(super) struct Args {
    /// What to meet, such as `95% wait under 10min`; repeat it for several. Every task must finish, too
    #[arg(short, long, value_name = "GOAL", required = true)]
    goal: Vec<String>,

    /// The policy, as `name` or `name:key=value,key=value`
    #[arg(short, long, value_name = "SPEC", default_value = loadloom_policies::DEFAULT)]
    #[arg(value_parser = Offering::policies(), hide_possible_values = true)]
    policy: String,

    /// The most mixes to simulate
    #[arg(long, value_name = "N", default_value_t = 5000, value_parser = clap::value_parser!(u32).range(1..=1_000_000))]
    max_runs: u32,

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

pub(super) fn run(args: &Args) -> Result<(), Error> {
    let policy: PolicySpec = args.policy.parse().map_err(Error::spec)?;
    let wanted = args.goal.iter().map(|goal| goal.parse().map_err(Error::problem)).collect::<Result<Vec<Goal>, _>>()?;
    let outputs = args.reporting.open()?;
    let simulation = args.replay.load()?;
    let mut scenario = simulation.scenario()?;
    if scenario.cluster.hosts().is_some()
        || scenario.workload.machine_types().count() > 0
        || !scenario.options.events.is_empty()
    {
        return Err(Error::input(
            "`size` takes no hosts, no --events, and no run times per machine type",
            "give plain machine types with a `speed`",
        ));
    }
    if let Some(line) = simulation.workload.0.notes.kept_apart {
        let cause =
            "this pod may not share a machine with some others, which `size` cannot follow: it would buy too few";
        let cure = "to size by requests alone, `loadloom convert` the pods first";
        return Err(Error::file(Problem::new(cause, cure).at(&simulation.workload.0.name, line)));
    }
    let policy = simulation.suited(&scenario, policy)?;
    wanted.iter().try_for_each(|goal| objective_for(&scenario, goal.metric()).map(drop))?;
    let offer = simulation.cluster.as_ref().map_or("", |cluster| &cluster.0.name);
    let mut types = MachineType::all_in(&scenario.cluster.for_workload(&scenario.workload))
        .map_err(|problem| Error::file(problem.at(offer, None)))?;
    if let Some((others, each_node)) = &simulation.workload.0.notes.without_daemons {
        console::note("every machine is taken to run a pod of each DaemonSet");
        scenario.workload = others.clone();
        types.iter_mut().for_each(|kind| kind.reserve(each_node));
    }
    note_assumptions(&simulation, &scenario);

    let runs = args.max_runs as usize;
    let search = || Ok(with_progress("sizing", runs, |told| size(&scenario, &policy, types, wanted, runs, told)));
    let sizing = args.threads.install(search)?;
    let tasks = counted(scenario.workload.count(), "task");
    let headline = format!("{}: {tasks}, with the goal of a {}", simulation.workload.0.name, goals(&sizing));
    outputs.write(|| page(&headline, &scenario, &sizing))?;
    match args.json {
        true => console::print(crate::results::json(&to_json(&sizing)))?,
        false => console::print(format!("{}\n\n{}", escape_controls(&headline), text(&sizing)))?,
    }
    sizing.best().map(drop).ok_or_else(|| Error::run("no mix was found that meets the goal"))
}

fn to_json(sizing: &Sizing) -> Value {
    let mix = |trial: &Trial| {
        let machines = sizing.types.iter().zip(&trial.counts).map(|(kind, &count)| (kind.name.clone(), count.into()));
        json!({
            "machines": machines.collect::<Map<_, _>>(),
            "price_per_hour": trial.price,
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
        "proven": sizing.open_from.is_none(),
        "open_from": sizing.open_from,
        "runs": sizing.trials.len(),
        "frontier": sizing.frontier().into_iter().map(mix).collect::<Vec<_>>(),
    })
}
