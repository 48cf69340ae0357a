//! `--by user,account,partition`, for the commands that have no other lists.

use clap::builder::{PossibleValuesParser, TypedValueParser};
use loadloom_core::Workload;
use loadloom_report::By;
use loadloom_report::groups::{Groups, lack};
use loadloom_study::groups::{Group, Grouping};

use crate::console;

#[derive(clap::Args)]
pub(super) struct ByGroup {
    /// Also give the waits, shares and idle requests of each user, account or partition
    #[arg(long, value_name = "WHAT", value_delimiter = ',')]
    #[arg(value_parser = PossibleValuesParser::new(Grouping::ALL.map(Grouping::word)).try_map(|word| By::named(&word).and_then(By::grouping).ok_or("")))]
    by: Vec<Grouping>,
}

impl ByGroup {
    pub(super) fn is_asked(&self) -> bool {
        !self.by.is_empty()
    }

    pub(super) fn warn(&self, workload: &Workload) {
        console::warn(self.by.iter().filter_map(|&by| lack(by, workload)));
    }

    pub(super) fn groups(&self, of: impl Fn(Grouping) -> Vec<Group>) -> Groups {
        Groups::new(self.by.iter().copied(), of)
    }
}
