//! The policies of a study file: the list `policies`, and `[[policy]]` tables with grids of parameters.

use loadloom_formats::toml::Item;
use loadloom_formats::{Error, Problem};
use loadloom_policies::{POLICIES, PolicySpec};

use super::axes::{Grid, Settings, check_size, entry, nonempty, text, twice};

/// What the axis of a policy's parameter begins with.
pub(super) const PREFIX: &str = "policy_";

/// A policy to run at each point.
#[derive(Clone, Debug)]
pub(super) struct Contender<'a> {
    pub(super) label: String,
    pub(super) family: String,
    pub(super) spec: PolicySpec,
    pub(super) settings: Settings,
    /// Where the file asks for it.
    pub(super) place: Item<'a>,
}

impl<'a> Contender<'a> {
    pub(super) fn plain(spec: PolicySpec, place: Item<'a>) -> Self {
        Self { label: spec.to_string(), family: spec.to_string(), spec, settings: Settings::default(), place }
    }
}

fn spec(text: &str) -> Result<PolicySpec, Problem> {
    text.parse::<PolicySpec>().map_err(|error| Problem::new(error.cause, error.cure))
}

/// `name`, or `name:a=1`, with one more parameter.
fn extended(name: &str, key: &str, value: &str) -> String {
    format!("{name}{}{key}={value}", if name.contains(':') { ',' } else { ':' })
}

/// `None` if the file names none, and so leaves the choice to the workload. With `has_others`, its list may be empty.
pub(super) fn read<'a>(root: &[Item<'a>], has_others: bool) -> Result<Option<Vec<Contender<'a>>>, Error> {
    let (mut all, list) = (Vec::new(), entry(root, "policies"));
    let wants_none = has_others && list.as_ref().is_some_and(|list| list.elements().is_empty());
    for item in list.as_ref().filter(|_| !wants_none).map(nonempty).transpose()?.unwrap_or_default() {
        all.push(Contender::plain(item.parse(spec)?, item));
    }
    for table in entry(root, "policy").iter().flat_map(Item::elements) {
        all.extend(read_table(table)?);
        check_size(&table, all.len())?;
    }
    let mut labels = std::collections::BTreeSet::new();
    match all.iter().find(|contender| !labels.insert(&contender.label)) {
        Some(again) => Err(twice(&again.place, &again.label)),
        None => Ok((wants_none || !all.is_empty()).then_some(all)),
    }
}

fn read_table(table: Item<'_>) -> Result<Vec<Contender<'_>>, Error> {
    const OWN: [&str; 2] = ["name", "label"];
    if table.text().is_ok() {
        return Err(table.fail(Problem::new("`policy` is for [[policy]] tables", "list names under `policies`")));
    }
    let params = POLICIES.iter().flat_map(|policy| policy.params).map(|param| param.name);
    let keys: std::collections::BTreeSet<&str> = params.chain(OWN).collect();
    let entries = table.entries(&Vec::from_iter(keys))?;
    let unnamed = || table.fail(Problem::new("the policy has no `name`", "add one that `loadloom policies` lists"));
    let base = entry(&entries, "name").ok_or_else(unnamed)?.parse(spec)?;

    let (mut family, mut grid) = (base.to_string(), Grid::new(base, Settings::default()));
    for item in entries.iter().filter(|item| !OWN.contains(&item.key())) {
        grid.set(item, &format!("{PREFIX}{}", item.key()), |own, value| {
            spec(&extended(&own.to_string(), item.key(), value)).map(|longer| *own = longer)
        })?;
        if !item.is_list() {
            family = extended(&family, item.key(), &item.text()?);
        }
    }
    let family = text(&entries, "label")?.unwrap_or(family);
    let contenders = grid.0.into_iter().map(|variant| {
        let add = |label: String, (axis, value): (&str, &str)| extended(&label, &axis[PREFIX.len()..], value);
        let label = variant.settings.iter().fold(family.clone(), add);
        Contender { label, family: family.clone(), spec: variant.value, settings: variant.settings, place: table }
    });
    Ok(contenders.collect())
}
