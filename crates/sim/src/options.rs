//! The options of a replay, each declared once.
//!
//! A declaration gives the field of [`Options`] and its row in [`OPTIONS`]. The command line's flags, the keys of a
//! study's `[replay]` table, Python's keyword arguments and `Simulation::option` are all made from those rows.

mod value;

use std::sync::Arc;

use loadloom_core::{Cluster, Interruptions, MachineChange, MissingEstimates, Preemption, Series, Tariffs, Timeline};

use crate::{Autoscaler, Governor};
use value::Field;
pub use value::{Kind, Value};

/// What the input must have for an option to make any difference.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Need {
    /// Any input will do.
    Nothing,
    /// Tasks with different submit times.
    Arrivals,
    /// Tasks with a time limit or a measured use of memory.
    Limits,
    /// Tasks with a logged wait.
    LoggedWaits,
    /// Tasks without an estimate.
    OpenEstimates,
    /// Tasks with a measured use.
    MeasuredUse,
    /// Machines that fail, at random or by events.
    Outages,
    /// Machines that fail at random.
    RandomFailures,
    /// Preemption by checkpoint, or periodic checkpoints.
    Checkpoints,
    /// Something that makes a task start over.
    Restarts,
    /// Machines whose time off changes some figure.
    Savings,
    /// Machines or hosts with lower speeds.
    Levels,
    /// Services whose use varies.
    VaryingServices,
    /// Pods that are replicas of one owner.
    Replicas,
    /// Machines for rent.
    Rented,
    /// The price of every machine.
    Prices,
    /// The power figures of every machine.
    Watts,
}

/// A row of [`OPTIONS`].
#[derive(Debug)]
pub struct Declaration {
    /// Its name in a study and in Python. Its flag has `-` for `_`.
    pub key: &'static str,
    /// What it does, for `--help`.
    pub help: &'static str,
    /// The heading under which it stands there.
    pub group: &'static str,
    /// What it is called in a sentence.
    pub noun: &'static str,
    /// The values that it takes.
    pub kind: Kind,
    /// What it needs of the input.
    pub needs: Need,
    /// Reads its field.
    pub get: fn(&Options) -> Value,
    /// Sets its field. Returns false, and does nothing, if the value is not of its kind.
    pub set: fn(&mut Options, Value) -> bool,
}

macro_rules! options {
    ($(
        #[doc = $help:literal]
        $key:ident: $type:ty = $default:expr, $noun:literal, $kind:expr, needs $needs:ident, under $group:literal;
    )*) => {
        /// How to replay a workload. Times are in seconds.
        #[derive(Clone, Debug, PartialEq)]
        pub struct Options {
            /// The seed of policies' random choices, of the noise on estimates, and of failures.
            pub seed: u64,
            $(#[doc = $help] pub $key: $type,)*
        }

        impl Default for Options {
            fn default() -> Self {
                Self { seed: 1, $($key: $default,)* }
            }
        }

        /// Every option but the seed, in the order of `--help`.
        pub static OPTIONS: &[Declaration] = &[$(Declaration {
            key: stringify!($key),
            help: $help.trim_ascii(),
            group: $group,
            noun: $noun,
            kind: $kind,
            needs: Need::$needs,
            get: |options| options.$key.to_value(),
            set: |options, value| Field::from_value(value).map(|value| options.$key = value).is_some(),
        }),*];
    };
}

options! {
    /// Make tasks arrive X times as fast
    load: f64 = 1.0, "load", Kind::Factor { name: "X", least: 1e-6, example: "2 makes tasks arrive twice as fast" },
    needs Arrivals, under "Replay";

    /// Kill tasks that pass their time limit or their memory request
    enforce: bool = false, "enforcement", Kind::Switch,
    needs Limits, under "Replay";

    /// Make each estimate too high or too low by a random factor of up to this
    estimate_error: f64 = 1.0, "estimate error",
    Kind::Factor { name: "FACTOR", least: 1.0, example: "with 1.5, estimates are up to 1.5 times too high or low" },
    needs Nothing, under "Replay";

    /// The estimate of a task that states none: its exact work, or one learned from finished tasks [default: for a log, what its scheduler assumes, or else learned; for a table or a workflow, exact]
    missing_estimates: Option<MissingEstimates> = None, "source of estimates",
    Kind::Choice { name: "SOURCE", words: &["exact", "learned"] },
    needs OpenEstimates, under "Replay";

    /// Run the tasks submitted within this time of the first, but leave them out of waits, responses and slowdowns
    warm_up: f64 = 0.0, "warm-up", Kind::Duration { least: 0.0 },
    needs Nothing, under "Replay";

    /// Infer from a log what held its jobs back: caps on users, a delay to start, and how many cores were usable
    calibrate: bool = false, "calibration", Kind::Switch,
    needs LoggedWaits, under "Replay";

    /// A table of what tasks use over time, with the columns id, time, and used_cores, cpu_percent or used_memory
    use_trace: () = (), "trace of use", Kind::Use,
        needs Nothing, under "Replay";
    /// End each VM's load at two samples of zero in a row, as CloudSim does
    end_idle_vms: bool = false, "ending of idle VMs", Kind::Switch,
        needs VaryingServices, under "Replay";
    /// Let pods that are replicas of one owner share a node as readily as any others
    pack_replicas: bool = false, "packing of replicas", Kind::Switch,
        needs Replicas, under "Replay";
    /// What becomes of a task that a policy preempts: it keeps its memory and machines, resumes anywhere from a checkpoint, or starts over
    preemption: Preemption = Preemption::None, "preemption", Kind::Choice { name: "MODE", words: &Preemption::WORDS },
    needs Nothing, under "Preemption";

    /// How long a task holds its request before it goes on from a checkpoint
    resume_cost: f64 = 0.0, "resume cost", Kind::Duration { least: 0.0 },
    needs Checkpoints, under "Preemption";

    /// Save each task's progress this often, so that one that starts over loses only its work since then
    checkpoint_every: Option<f64> = None, "time between checkpoints", Kind::Duration { least: 1e-3 },
    needs Restarts, under "Preemption";

    /// Policies see machines' loads only as reported this often, plus their own placements since
    monitor_period: f64 = 0.0, "monitor period", Kind::Duration { least: 0.0 },
    needs Nothing, under "Machines";

    /// A table of when machines join, leave, fail and return, with the columns time, machine and event
    events: Arc<[MachineChange]> = Arc::new([]), "events", Kind::Events,
    needs Nothing, under "Machines";

    /// Make each machine fail at random, after this long on average
    mtbf: Option<f64> = None, "MTBF", Kind::Duration { least: 1e-3 },
    needs Nothing, under "Machines";

    /// How long such a machine is then down, on average
    mttr: f64 = 3600.0, "MTTR", Kind::Duration { least: 0.0 },
    needs RandomFailures, under "Machines";

    /// How often a task that loses its machine is tried again
    retries: u32 = 3, "number of retries", Kind::Count { least: 0, most: 100 },
    needs Outages, under "Machines";

    /// Turn a machine off when it has been idle this long; it boots when a task is placed on it
    power_off_after: Option<f64> = None, "time before power-off", Kind::Duration { least: 0.0 },
    needs Savings, under "Machines";

    /// What rents and releases machines, unless the policy does
    autoscaler: Autoscaler = Autoscaler::Loom, "autoscaler", Kind::Choice { name: "NAME", words: &Autoscaler::WORDS },
        needs Rented, under "Renting";
    /// How long after its submit a job should end, for those that state no deadline
    deadline: Option<f64> = None, "deadline", Kind::Duration { least: 0.0 },
        needs Nothing, under "Renting";
    /// The money that a job may cost, for those that state no budget
    budget: Option<f64> = None, "budget", Kind::Money,
        needs Prices, under "Renting";
    /// Have this governor set the frequency of each machine or host that has `frequency_levels`
    governor: Option<Governor> = None, "governor", Kind::Choice { name: "NAME", words: &Governor::WORDS },
        needs Levels, under "Machines";
    /// Lower requests for cores and memory to what finished tasks of the same kind used
    right_size: bool = false, "right-sizing", Kind::Switch,
    needs MeasuredUse, under "Machines";

    /// The price of a kWh: a number, or a table with the columns time and value
    electricity_price: Option<Arc<Series>> = None, "electricity price", Kind::Series { name: "PRICE|FILE" },
    needs Watts, under "Machines";

    /// The grams of CO2 in a kWh: a number, or such a table
    carbon_intensity: Option<Arc<Series>> = None, "carbon intensity", Kind::Series { name: "GRAMS|FILE" },
    needs Watts, under "Machines";

    /// Project the energy to this many machines [default: as many as there are]
    fleet: Option<u32> = None, "fleet", Kind::Count { least: 1, most: u32::MAX },
    needs Watts, under "Machines";
}

impl Options {
    /// The options that are not at their defaults.
    pub fn changed(&self) -> impl Iterator<Item = &'static Declaration> {
        let default = Self::default();
        OPTIONS.iter().filter(move |option| (option.get)(self) != (option.get)(&default))
    }

    /// How tasks are stopped and taken up again.
    pub fn interruptions(&self) -> Interruptions {
        let Self { preemption, resume_cost, checkpoint_every, .. } = *self;
        Interruptions { preemption, resume_cost, checkpoint_period: checkpoint_every }
    }

    /// What a kWh is charged at each site of a run.
    pub fn tariffs(&self, cluster: &Cluster, timeline: &Timeline) -> Tariffs {
        Tariffs::new(cluster, timeline, [&self.electricity_price, &self.carbon_intensity].map(Option::as_deref))
    }

    /// Checks the ranges. The error is the cause and the cure.
    pub fn check(&self) -> Result<(), (String, String)> {
        OPTIONS.iter().try_for_each(|option| option.kind.check(option.noun, &(option.get)(self)))?;
        if self.mtbf.is_some() && !self.events.is_empty() {
            let cause = "machines cannot both follow a file of events and fail at random";
            return Err((cause.to_owned(), "give one of the two".to_owned()));
        }
        Ok(())
    }
}
