//! The flags of a replay that are about its conditions: the warm-up, and machines' reports, failures, power and prices.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use clap::ValueHint;
use loadloom_core::Series;
use loadloom_formats::values::Decimal;
use loadloom_formats::{WorkloadFile, read_series};

use super::console;
use super::replay::read;
use crate::{Error, Simulation};

fn duration(text: &str) -> Result<f64, String> {
    Decimal::Point.duration(text).map_err(|problem| problem.to_string())
}

#[derive(clap::Args)]
#[command(next_help_heading = "Machines")]
pub(super) struct Conditions {
    /// Run the tasks submitted within this time of the first, but leave them out of waits, responses and slowdowns
    #[arg(long, value_name = "DURATION", value_parser = duration, default_value = "0", help_heading = "Replay")]
    warm_up: f64,

    /// Policies see machines' loads only as reported this often, plus their own placements since
    #[arg(long, value_name = "DURATION", value_parser = duration, default_value = "0")]
    monitor_period: f64,

    /// A table of when machines join, leave, fail and return, with the columns time, machine and event
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath, conflicts_with = "mtbf")]
    events: Option<PathBuf>,

    /// Make each machine fail at random, after this long on average
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    mtbf: Option<f64>,

    /// How long such a machine is then down, on average
    #[arg(long, value_name = "DURATION", value_parser = duration, default_value = "1h", requires = "mtbf")]
    mttr: f64,

    /// How often a task that loses its machine is tried again
    #[arg(long, value_name = "N", default_value_t = 3)]
    retries: u32,

    /// Turn a machine off when it has been idle this long; it boots when a task is placed on it
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    power_off_after: Option<f64>,

    /// Lower requests for cores and memory to what finished tasks of the same kind used
    #[arg(long)]
    right_size: bool,

    /// The price of a kWh: a number, or a table with the columns time and value
    #[arg(long, value_name = "PRICE|FILE")]
    #[arg(value_hint = ValueHint::FilePath)]
    electricity_price: Option<String>,

    /// The grams of CO2 in a kWh: a number, or such a table
    #[arg(long, value_name = "GRAMS|FILE")]
    #[arg(value_hint = ValueHint::FilePath)]
    carbon_intensity: Option<String>,

    /// Project the energy to this many machines [default: as many as there are]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    fleet: Option<u32>,
}

fn series(text: Option<&str>, workload: &WorkloadFile) -> Result<Option<Arc<Series>>, Error> {
    let Some(text) = text else { return Ok(None) };
    if text.parse::<f64>().is_ok() {
        return Ok(Some(Arc::new(Series::constant(Decimal::Point.number(text).map_err(Error::problem)?))));
    }
    let (series, notes) = read(Path::new(text), |source| read_series(source, workload))?;
    console::warn(notes.messages(text));
    Ok(Some(Arc::new(series)))
}

impl Conditions {
    pub(super) fn apply(&self, mut simulation: Simulation) -> Result<Simulation, Error> {
        let (options, workload) = (&mut simulation.options, &simulation.workload.0);
        (options.mtbf, options.mttr, options.power_off_after) = (self.mtbf, self.mttr, self.power_off_after);
        options.electricity_price = series(self.electricity_price.as_deref(), workload)?;
        options.carbon_intensity = series(self.carbon_intensity.as_deref(), workload)?;
        options.fleet = self.fleet.map(|machines| machines as usize);
        simulation.events.clone_from(&self.events);
        Ok(simulation
            .warm_up(self.warm_up)
            .monitor_period(self.monitor_period)
            .retries(self.retries)
            .right_size(self.right_size))
    }
}
