//! Resources in words.

use loadloom_core::{Amounts, Outcome, Resource};

use crate::units::amount;

/// Its name in a sentence.
pub(crate) fn name(outcome: &Outcome, resource: Resource) -> &str {
    outcome.workload().resource_names().noun(resource)
}

/// Its name in JSON, which is that of its column.
pub(crate) fn key(outcome: &Outcome, resource: Resource) -> &str {
    outcome.workload().resource_names().key(resource)
}

/// Items as in "a, b and c".
pub(crate) fn listed(items: impl IntoIterator<Item = impl Into<String>>) -> String {
    let mut items: Vec<String> = items.into_iter().map(Into::into).collect();
    let last = items.pop().unwrap_or_default();
    if items.is_empty() { last } else { format!("{} and {last}", items.join(", ")) }
}

/// What there is of each resource, as in "4 cores and 2 GiB of memory".
pub(crate) fn amounts(outcome: &Outcome, amounts: &Amounts) -> String {
    let describe = |resource| match (resource, amounts.get(resource)) {
        (Resource::Memory, mib @ 1024.0..) => format!("{} GiB of memory", amount(mib / 1024.0)),
        (resource, value) => {
            let (exact, rounded) = (value.to_string(), amount(value));
            let shortest = if exact.len() < rounded.len() { &exact } else { &rounded };
            outcome.workload().resource_names().describe(resource, value).replacen(&exact, shortest, 1)
        }
    };
    listed(amounts.resources().map(describe))
}
