//! What `inspect` says of a collected folder: the shares and the priorities when it was made.

use loadloom_formats::WorkloadFile;
use loadloom_report::escape_controls;
use loadloom_report::terminal::table;
use loadloom_report::units::{counted, number};
use serde::Serialize;

/// How many users and jobs the terminal shows.
const SHOWN: usize = 10;

#[derive(Serialize)]
struct Share {
    account: String,
    user: String,
    partition: Option<String>,
    usage: f64,
    fair_share: f64,
}

#[derive(Serialize)]
struct Pending {
    id: String,
    user: String,
    priority: u64,
}

#[derive(Serialize)]
pub(super) struct Standing {
    /// From the least fair share.
    shares: Vec<Share>,
    /// From the highest priority.
    queue: Vec<Pending>,
}

/// The first rows, and how many more there are.
fn first_rows(header: &[&str], rows: impl ExactSizeIterator<Item = Vec<String>>, thing: &str) -> String {
    if rows.len() == 0 {
        return String::new();
    }
    let more = rows.len().checked_sub(SHOWN + 1).map(|more| format!("and {} more\n", counted(more + 1, thing)));
    let header = header.iter().map(|&name| name.to_owned()).collect();
    format!("\n{}{}", table([header].into_iter().chain(rows.take(SHOWN)), 2), more.unwrap_or_default())
}

impl Standing {
    pub(super) fn of(file: &WorkloadFile) -> Option<Self> {
        let (pending, (cluster, _)) = (file.queue.as_ref()?, file.default_cluster());
        let standing = loadloom_policies::Standing::of(&file.workload, pending, &cluster)?;
        let mut shares = Vec::from_iter(standing.shares.iter().map(|share| {
            let own = &cluster.rules().associations[share.association];
            let partition = Some(own.partition.clone()).filter(|name| !name.is_empty());
            Share {
                account: own.account.clone(),
                user: own.user.clone(),
                partition,
                usage: share.used,
                fair_share: share.fair_share,
            }
        }));
        shares.sort_by(|a, b| a.fair_share.total_cmp(&b.fair_share));
        let mut queue = Vec::from_iter(standing.queue.iter().map(|job| Pending {
            id: pending.name(job.task).to_owned(),
            user: pending.job(job.task).user.to_owned(),
            priority: job.priority as u64,
        }));
        queue.sort_by_key(|job| std::cmp::Reverse(job.priority));
        Some(Self { shares, queue })
    }

    pub(super) fn tables(&self) -> String {
        let shares = self.shares.iter().map(|share| {
            let (hours, factor) = (number(share.usage / 3600.0), format!("{:.3}", share.fair_share));
            vec![escape_controls(&share.user), escape_controls(&share.account), hours, factor]
        });
        let queue =
            self.queue.iter().map(|job| vec![job.id.clone(), escape_controls(&job.user), job.priority.to_string()]);
        first_rows(&["user", "account", "billed hours", "fair share"], shares, "user")
            + &first_rows(&["pending job", "user", "priority"], queue, "job")
    }
}
