//! The flags that send work to Slurm.

use std::time::Duration;

use clap::ValueEnum;
use loadloom_formats::values::Decimal;
use loadloom_live::Site;

use crate::Error;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub(super) enum On {
    Local,
    Slurm,
}

#[derive(clap::Args)]
pub(super) struct SlurmOptions {
    /// The partition of tasks that name none [default: SBATCH_PARTITION, or Slurm's]
    #[arg(long, value_name = "NAME", help_heading = "Slurm")]
    partition: Option<String>,

    /// The account to charge [default: yours]
    #[arg(long, value_name = "NAME", help_heading = "Slurm")]
    account: Option<String>,

    /// Cancel a job that has been pending this long, and place its task anew [default: it keeps its place]
    #[arg(long, value_name = "DURATION", help_heading = "Slurm")]
    max_pending: Option<String>,
}

impl SlurmOptions {
    /// `None` for this machine.
    pub(super) fn site(&self, on: On) -> Result<Option<Site>, Error> {
        if on == On::Local {
            return match self.partition.as_ref().or(self.account.as_ref()).or(self.max_pending.as_ref()) {
                Some(_) => {
                    Err(Error::input("--partition, --account and --max-pending are for Slurm", "add --on slurm"))
                }
                None => Ok(None),
            };
        }
        let seconds = self.max_pending.as_deref().map(|text| Decimal::Point.duration(text)).transpose();
        let seconds = seconds.map_err(|problem| Error::problem(problem.within("--max-pending")))?;
        if seconds.is_some_and(|seconds| seconds < 1.0) {
            return Err(Error::input("--max-pending is too short for Slurm to start a job", "give at least 1s"));
        }
        let patience = seconds.map(Duration::from_secs_f64);
        Ok(Some(Site { partition: self.partition.clone(), account: self.account.clone(), patience }))
    }
}
