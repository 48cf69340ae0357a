//! `loadloom demo`

use std::path::PathBuf;

use clap::ValueHint;
use loadloom_formats::WorkloadFile;
use loadloom_formats::generate::TaskRecipe;
use loadloom_formats::write::{self, OutputFile};

use super::compare::Contest;
use super::reporting::make_folder;
use crate::console;
use crate::{Cluster, Error, Simulation, Workload};

const MACHINES: &str = "\
name,count,cores,speed,memory,gpus
old,8,8,0.6,32GiB,0
new,4,16,1.4,64GiB,0
gpu,2,16,1,128GiB,4
";

/// A research group's week: many short jobs, some long ones, a few that are wide or need GPUs.
const TASKS: [(&str, &str); 7] = [
    ("count", "6000"),
    ("arrival", "bursty:rate=44/h,size=6"),
    ("estimate_factor", "uniform:1,3"),
    ("class", "test share=60 work=lognormal:2min,1 memory=choice:1GiB,2GiB deadline=30min"),
    ("class", "analysis share=30 work=lognormal:30min,0.8 cores=choice:2,4,8 memory=choice:4GiB,8GiB,24GiB"),
    ("class", "solver share=5 work=uniform:30min,3h cores=16 memory=48GiB"),
    ("class", "training share=5 work=exponential:1h cores=4 gpus=choice:1,2 memory=32GiB"),
];

/// Compare the policies on a built-in mixed cluster and workload
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  loadloom demo
  loadloom demo --objective max_wait
  loadloom demo --report demo.html
  loadloom demo --save my-study")]
pub(super) struct Args {
    #[command(flatten)]
    contest: Contest,

    /// Seeds the workload and the policies
    #[arg(long, value_name = "N", default_value_t = 1)]
    seed: u64,

    /// Also write the input, as tasks.csv and machines.csv in this folder, to change and run again
    #[arg(long, value_name = "DIR", value_hint = ValueHint::DirPath)]
    save: Option<PathBuf>,
}

pub(super) fn run(args: &Args) -> Result<(), Error> {
    args.contest.hold(|| {
        let mut recipe = TaskRecipe::default();
        TASKS.iter().try_for_each(|(key, value)| recipe.set(key, value)).map_err(Error::problem)?;
        let tasks = WorkloadFile::generated("demo", recipe.build(args.seed).map_err(Error::problem)?);
        if let Some(folder) = &args.save {
            make_folder(folder)?;
            let file = |name| OutputFile::new(&folder.join(name)).map_err(Error::file);
            file("machines.csv")?.write(|out| out.write_all(MACHINES.as_bytes())).map_err(Error::output)?;
            file("tasks.csv")?.write(|out| write::tasks(&tasks.workload, out)).map_err(Error::output)?;
            console::note(format!(
                "run it again with: loadloom compare {0}/tasks.csv --cluster {0}/machines.csv",
                folder.display()
            ));
        }
        Ok(Simulation::new(&Workload::new(tasks)).cluster(&Cluster::parse(MACHINES)?).seed(args.seed))
    })
}
