//! `loadloom generate`

use std::marker::PhantomData;
use std::path::PathBuf;

use clap::{Arg, ArgAction, ArgMatches, Command, FromArgMatches, Subcommand, ValueHint};
use loadloom_formats::generate::{ClusterRecipe, TaskRecipe, VmRecipe};
use loadloom_formats::write::{self, Encoding, OutputFile};
use loadloom_formats::{Problem, Source, read_workload};

use super::outputs::Target;
use super::reading::Reading;
use crate::Error;
use crate::console;
use crate::progress::with_progress;

const DISTRIBUTIONS: &str = "\
A size is one value, with a unit if you like, or one of these. Values go in this order, or as key=value.
  uniform:MIN,MAX   normal:MEAN,SD   exponential:MEAN   lognormal:MEDIAN,SIGMA   choice:A,B,...
All but `choice` also take min= and max=, outside which a value is drawn again, and step=, to round to.";

/// Generate a seeded workload or cluster
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  loadloom generate tasks --count 10000 --arrival poisson:5/min --work lognormal:10min,1 -o tasks.csv
  loadloom generate cluster --count 20 --cores choice:4,8,16 --speed uniform:0.5,2 -o machines.csv")]
pub(super) struct Args {
    #[command(subcommand)]
    what: What,
}

#[derive(Subcommand)]
enum What {
    /// Generate a task table
    #[command(after_help = format!("{DISTRIBUTIONS}

Examples:
  loadloom generate tasks --count 5000 --work normal:200,60,min=20,max=240,step=1
  loadloom generate tasks --arrival bursty:rate=100/h,size=20 --work exponential:5min \\
      --class 'small share=9' --class 'wide share=1 cores=choice:8,16 memory=16GiB'
  loadloom generate tasks --count 200 --dag layered:width=20 --data uniform:10,500
  loadloom generate tasks --workflow montage.json --jobs 50 --arrival poisson:6/h --job-deadline-factor 3"))]
    Tasks {
        #[command(flatten)]
        request: Request<TaskRecipe>,

        /// A workflow file to copy for the jobs, in place of generated tasks; repeat it for several that take turns
        #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
        workflow: Vec<PathBuf>,

        #[command(flatten)]
        reading: Reading,
    },

    /// Generate a cluster table
    #[command(after_help = format!("{DISTRIBUTIONS}

Examples:
  loadloom generate cluster --count 50 --cores 1 --speed normal:30,10,min=5,step=1
  loadloom generate cluster --cores choice:8,32 --memory choice:32GiB,128GiB --sharing time"))]
    Cluster(Request<ClusterRecipe>),
    /// Generate a day of VMs whose use varies, like those of the consolidation benchmark
    #[command(after_help = "Examples:\n  loadloom generate vms --count 500 -o day.csv")]
    Vms {
        /// How many VMs
        #[arg(long, value_name = "N", default_value = "1000")]
        count: VmRecipe,

        /// The same seed gives the same file
        #[arg(long, value_name = "N", default_value_t = 1)]
        seed: u64,

        /// Where to write the table, as CSV; `-` is standard output
        #[arg(short, long, value_name = "FILE", default_value = "-", value_hint = ValueHint::FilePath)]
        output: PathBuf,
    },
}

/// A recipe whose keys become flags.
trait Recipe {
    fn keys() -> Vec<&'static str>;
    fn set(&mut self, key: &str, text: &str) -> Result<(), Problem>;
    fn help(key: &str) -> String;
}

impl Recipe for TaskRecipe {
    fn keys() -> Vec<&'static str> {
        Self::keys()
    }

    fn set(&mut self, key: &str, text: &str) -> Result<(), Problem> {
        self.set(key, text)
    }

    fn help(key: &str) -> String {
        match key {
            "count" => "How many tasks, in each job if there are --jobs [default: 1000]",
            "dag" => "independent, chain, fork-join:WIDTH, layered:WIDTH,PARENTS or random:PARENTS,SHARE [default: independent]",
            "jobs" => "How many workflows there are; --arrival then times whole workflows",
            "job_deadline_factor" => "Each job's deadline, as a multiple of its critical path",
            "use_period" => "Draw --used-cores and --used-memory anew after each so much of a task's work",
"data" => "The data that a task sends to each child",
            "arrival" => {
                "batch, every:TIME, poisson:RATE or bursty:RATE,SIZE; a rate is tasks a second, or like 5/min [default: batch]"
            }
            "class" => {
                "A class of tasks, as 'NAME share=WEIGHT KEY=SIZE ...', over the other flags; repeat it for a mix"
            }
            "work" => "Run time at speed 1 [default: 100]",
            "deadline_factor" => "The deadline, as a multiple of the work",
            "estimate_factor" => "The estimate, as a multiple of the work",
            _ => return column_help(key),
        }
        .to_owned()
    }
}

impl Recipe for ClusterRecipe {
    fn keys() -> Vec<&'static str> {
        Self::keys()
    }

    fn set(&mut self, key: &str, text: &str) -> Result<(), Problem> {
        self.set(key, text)
    }

    fn help(key: &str) -> String {
        match key {
            "count" => "How many machines [default: 10]",
            "cores" => "Cores of each [default: 4]",
            "vms_per_host" => "Make the machines VMs, this many to a host",
            "sharing" => "space, time or either [default: space]",
            _ => return column_help(key),
        }
        .to_owned()
    }
}

fn column_help(key: &str) -> String {
    format!("The `{key}` column")
}

fn flag(key: &str) -> String {
    key.replace('_', "-")
}

#[derive(clap::Args)]
struct Request<R: Recipe> {
    /// The same seed gives the same file
    #[arg(long, value_name = "N", default_value_t = 1)]
    seed: u64,

    /// Where to write; `-` is standard output
    #[arg(short, long, value_name = "FILE", default_value = "-", value_hint = ValueHint::FilePath)]
    output: PathBuf,

    #[command(flatten)]
    settings: Settings<R>,
}

struct Settings<R>(Vec<(&'static str, String)>, PhantomData<R>);

impl<R: Recipe> clap::Args for Settings<R> {
    fn augment_args(command: Command) -> Command {
        command.args(R::keys().into_iter().map(|key| {
            let action = if key == "class" { ArgAction::Append } else { ArgAction::Set };
            let value = if ["count", "arrival", "class", "sharing", "dag", "jobs", "vms_per_host", "use_period"]
                .contains(&key)
            {
                key.to_uppercase()
            } else {
                "SIZE".to_owned()
            };
            Arg::new(key)
                .long(flag(key))
                .value_name(value)
                .help(R::help(key))
                .action(action)
                .allow_negative_numbers(true)
        }))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl<R: Recipe> FromArgMatches for Settings<R> {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let given = |key| matches.get_many::<String>(key).into_iter().flatten().map(move |text| (key, text.clone()));
        Ok(Self(R::keys().into_iter().flat_map(given).collect(), PhantomData))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|settings| *self = settings)
    }
}

impl<R: Recipe> Request<R> {
    fn serve<T>(
        &self,
        mut recipe: R,
        build: fn(&R, u64) -> Result<T, Problem>,
        write: fn(Encoding, &T, &mut dyn std::io::Write) -> std::io::Result<()>,
    ) -> Result<(), Error> {
        for (key, text) in &self.settings.0 {
            recipe.set(key, text).map_err(|problem| Error::problem(problem.within(&format!("--{}", flag(key)))))?;
        }
        let Target(output, encoding) = Target::new(&self.output, None)?;
        let built = with_progress("generating", 0, |_| build(&recipe, self.seed)).map_err(Error::problem)?;
        output.write(|out| write(encoding, &built, out)).map_err(Error::output)
    }
}

pub(super) fn run(args: &Args) -> Result<(), Error> {
    match &args.what {
        What::Tasks { request, workflow, reading } => {
            let mut recipe = TaskRecipe::default();
            for path in workflow {
                let file = reading.read(&Source::from_argument(path), read_workload)?;
                console::warn(file.notes.messages(&file.name));
                recipe.add_template(file.workload);
            }
            request.serve(recipe, TaskRecipe::build, write::tasks_as)
        }
        What::Vms { count, seed, output } => {
            let output = OutputFile::new(output).map_err(Error::file)?;
            let day = with_progress("generating", 0, |_| count.build("generated", *seed)).map_err(Error::file)?;
            output.write(|out| VmRecipe::write(&day, out)).map_err(Error::output)
        }
        What::Cluster(request) => request.serve(ClusterRecipe::default(), ClusterRecipe::build, write::cluster_as),
    }
}
