//! `loadloom policies`

use loadloom_policies::{Entry, POLICIES, PolicySpec};
use loadloom_report::terminal::table;
use loadloom_study::SCHEMA;
use serde_json::json;

use super::replay::Offering;
use crate::Error;
use crate::console;

/// List the policies, or describe one with its parameters
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  loadloom policies
  loadloom policies easy")]
pub(super) struct Args {
    /// The policy to describe
    #[arg(value_parser = Offering::policies(), hide_possible_values = true)]
    name: Option<String>,

    /// Print the list as JSON
    #[arg(long)]
    json: bool,
}

pub(super) fn run(args: &Args) -> Result<(), Error> {
    let chosen =
        args.name.as_deref().map(str::parse::<PolicySpec>).transpose().map_err(Error::spec)?.map(|spec| spec.entry());
    match chosen {
        _ if args.json => console::print(as_json(chosen.map_or(POLICIES, std::slice::from_ref))),
        Some(entry) => console::say(describe(entry)),
        None => console::say(list()),
    }
}

fn list() -> String {
    let rows = POLICIES.iter().map(|entry| vec![entry.name.to_owned(), entry.summary.to_owned()]);
    format!(
        "{}\n`loadloom policies NAME` shows the parameters, which go like this: --policy sjf:backfill=easy",
        table(rows, 2)
    )
}

fn describe(entry: &Entry) -> String {
    let params = entry.params.iter().map(|param| {
        format!("\n  {}={} (default {})\n      {}", param.name, param.kind.describe(), param.default, param.help)
    });
    let heading = if entry.params.is_empty() { "It has no parameters." } else { "Parameters:" };
    format!("{}: {}.\n\n{heading}{}", entry.name, entry.summary, params.collect::<String>())
}

fn as_json(entries: &[Entry]) -> String {
    let policy = |entry: &Entry| {
        let params = entry.params.iter().map(|param| {
            json!({"name": param.name, "values": param.kind.describe(), "default": param.default, "help": param.help})
        });
        json!({"name": entry.name, "summary": entry.summary, "online": entry.online, "parameters": params.collect::<Vec<_>>()})
    };
    crate::results::json(&json!({"schema": SCHEMA, "policies": entries.iter().map(policy).collect::<Vec<_>>()}))
}
