//! `loadloom schedule-pods`

use std::net::SocketAddr;
use std::path::PathBuf;

use clap::ValueHint;
use loadloom_formats::values::Decimal;
use loadloom_kube::Settings;
use loadloom_policies::PolicySpec;

use super::replay::Offering;
use crate::Error;

/// Bind Kubernetes pods under a policy, as a second scheduler
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  loadloom schedule-pods --policy best-fit --dry-run
  loadloom schedule-pods --policy mipsm --lease loadloom/leader

It places the pods whose `schedulerName` is `loadloom`, until it is stopped. It needs a build with the feature `kubernetes`.")]
pub(super) struct Args {
    /// The policy, as NAME or NAME:KEY=VALUE,KEY=VALUE; `loadloom policies` lists them
    #[arg(short, long, value_name = "SPEC", default_value = loadloom_policies::DEFAULT)]
    #[arg(value_parser = Offering::policies(), hide_possible_values = true)]
    policy: String,

    /// Seeds the policy's random choices
    #[arg(long, value_name = "N", default_value_t = 1)]
    seed: u64,

    /// Place the pods that have this `schedulerName`
    #[arg(long, value_name = "NAME", default_value = "loadloom", value_parser = name)]
    scheduler_name: String,

    /// How long the policy may hold back a pod that some node has room for
    #[arg(long, value_name = "DURATION", default_value = "1min", value_parser = duration)]
    max_hold: f64,

    /// Let replicas of one owner share a node as readily as any other pods
    #[arg(long)]
    pack_replicas: bool,
    /// Print where each pending pod would go, change nothing, and exit
    #[arg(long)]
    dry_run: bool,

    /// Print that as JSON
    #[arg(long, requires = "dry_run")]
    json: bool,

    /// Bind only while holding this Lease, so that several instances can run
    #[arg(long, value_name = "NAMESPACE/NAME", value_parser = lease, conflicts_with = "dry_run")]
    lease: Option<(String, String)>,

    /// Where /healthz, /readyz and /metrics are served
    #[arg(long, value_name = "ADDRESS:PORT", default_value = "127.0.0.1:10261", conflicts_with = "dry_run")]
    listen: SocketAddr,

    /// The cluster and the credentials [default: as for kubectl, or else the pod's service account]
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    kubeconfig: Option<PathBuf>,

    /// The context in that file [default: the current one]
    #[arg(long, value_name = "NAME")]
    context: Option<String>,
}

fn duration(text: &str) -> Result<f64, String> {
    Decimal::Point.duration(text).map_err(|problem| problem.to_string())
}

fn name(text: &str) -> Result<String, String> {
    let is_plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    let is_label = |label: &str| {
        label.starts_with(is_plain) && label.ends_with(is_plain) && label.chars().all(|c| is_plain(c) || c == '-')
    };
    let is_name = text.len() <= 253 && text.split('.').all(is_label);
    is_name
        .then(|| text.to_owned())
        .ok_or_else(|| "a name has lower-case letters and digits, with `-` or `.` between them".to_owned())
}

fn lease(text: &str) -> Result<(String, String), String> {
    let (namespace, own) = text.split_once('/').ok_or("write the namespace and the name, like loadloom/leader")?;
    Ok((name(namespace)?, name(own)?))
}

pub(super) fn run(args: &Args) -> Result<(), Error> {
    let policy: PolicySpec = args.policy.parse().map_err(Error::spec)?;
    loadloom_kube::check_policy(&policy).map_err(Error::live)?;
    connected::run(
        args,
        Settings {
            name: args.scheduler_name.clone(),
            policy,
            seed: args.seed,
            max_hold: args.max_hold,
            pack_replicas: args.pack_replicas,
        },
    )
}

#[cfg(not(feature = "kubernetes"))]
mod connected {
    use super::{Args, Error, Settings};

    pub(super) fn run(_: &Args, _: Settings) -> Result<(), Error> {
        Err(Error::input(
            "this build of loadloom cannot talk to Kubernetes",
            "in a checkout, run `cargo install --locked --path crates/loadloom --features kubernetes`",
        ))
    }
}

#[cfg(feature = "kubernetes")]
mod connected {
    use loadloom_kube::Verdict;
    use loadloom_kube::api::{Access, Log, dry_run, serve};
    use loadloom_live::Stop;
    use serde_json::json;

    use super::{Args, Error, Settings};
    use crate::console;

    struct Console;

    impl Log for Console {
        fn note(&self, text: String) {
            console::note(text);
        }

        fn warn(&self, text: String) {
            console::warn([text]);
        }
    }

    fn as_json(Verdict { id, place }: &Verdict) -> serde_json::Value {
        let wait = place.as_ref().err();
        json!({"pod": id, "node": place.as_ref().ok(), "reason": wait.map(|wait| wait.reason), "message": wait.map(|wait| &wait.message)})
    }

    fn as_line(Verdict { id, place }: &Verdict) -> String {
        loadloom_report::escape_controls(&match place {
            Ok(node) => format!("{id} -> {node}"),
            Err(wait) => format!("{id} waits: {}", wait.message),
        })
    }

    pub(super) fn run(args: &Args, settings: Settings) -> Result<(), Error> {
        let access = Access { kubeconfig: args.kubeconfig.clone(), context: args.context.clone() };
        if !args.dry_run {
            let stop = Stop::on_signals().map_err(Error::run)?;
            let lease = args.lease.as_ref().map(|(namespace, name)| (namespace.as_str(), name.as_str()));
            return serve(&access, settings, lease, args.listen, &stop, &Console).map_err(Error::live);
        }
        let policy = settings.policy.to_string();
        let verdicts = dry_run(&access, settings, &Console).map_err(Error::live)?;
        if args.json {
            let pods: Vec<_> = verdicts.iter().map(as_json).collect();
            console::print(format!("{:#}", json!({"schema": 1, "policy": policy, "pods": pods})))
        } else if verdicts.is_empty() {
            console::print(format!("no pod of scheduler `{}` is pending", args.scheduler_name))
        } else {
            console::print(verdicts.iter().map(as_line).collect::<Vec<_>>().join("\n"))
        }
    }
}
