//! What a file has that its table does not.

use loadloom_core::pods::PODS_PER_MACHINE;
use loadloom_core::{Cluster, Constraint, Hosts, Labels, TaskId};

use super::cells::spreadsheet_text;
use super::ids::{Ids, survives};
use super::tables::Encoding;
use crate::WorkloadFile;
use crate::error::quoted;

/// A sentence for each thing about the tasks that would be different when their table is read back.
pub fn task_losses(file: &WorkloadFile, encoding: Encoding) -> Vec<String> {
    let (workload, mut losses) = (&*file.workload, Vec::new());
    if let count @ 1.. = file.notes.skipped_count() {
        losses.push(format!("the {count} skipped row(s) are not in the table, so its results count none as skipped"));
    }
    if let Some((count, old, new)) = Ids::new(workload).changes() {
        let (old, new) = (quoted(old), quoted(new));
        losses.push(format!("{count} id(s) have spaces that the table cannot hold, and are changed: {old} to {new}"));
    }
    let selects = |&task: &TaskId| {
        let Constraint { required, alternatives, tolerations, features, .. } = workload.constraint(task);
        !features.is_empty() || !required.is_empty() || alternatives.is_some() || !tolerations.is_empty()
    };
    if let count @ 1.. = workload.ids().filter(selects).count() {
        losses.push(format!(
            "what {count} task(s) ask of machines' features, labels and taints, such as a model of GPU, has no column"
        ));
    }
    let pods = || workload.ids().filter_map(|task| workload.pod(task));
    if workload.has_pods()
        && (pods().count() as u64 > PODS_PER_MACHINE || pods().any(|pod| pod.has_more_than_requests()))
    {
        let rules = "their affinities, spread, host ports, volumes and gangs, and the limit on pods";
        losses.push(format!("the rules of pods have no columns: {rules}"));
    }
    if workload.logged_nodes().count() > 0 {
        losses
            .push("NodeList has no column, so nothing shows jobs on the nodes that slurm.conf has as down".to_owned());
    }
    if workload.reservations().count() + workload.carried_over_count() > 0 {
        losses.push("a job's reservation, and its having been there before the period, have no columns".to_owned());
    }
    let mut check = |column: &str, labels: &Labels, is_kept: &dyn Fn(&str) -> bool| {
        let changed = labels.symbols().iter().find(|text| !is_kept(text));
        losses
            .extend(changed.map(|text| format!("some text in `{column}` is not read back as it is: {}", quoted(text))));
    };
    for (column, labels) in [
        ("job", workload.jobs()),
        ("kind", workload.kinds()),
        ("user", workload.users()),
        ("machine", workload.pins()),
        ("account", workload.accounts()),
        ("qos", workload.qos()),
    ] {
        check(column, labels, &survives);
    }
    // A command keeps any apostrophe that was put before it, since the shell gives that a meaning.
    let is_guarded =
        |text: &str| (encoding == Encoding::Csv || text.starts_with('\'')) && spreadsheet_text(text) != text;
    check("command", workload.commands(), &|text| survives(text) && !is_guarded(text));
    losses
}

/// A sentence for each thing about the machines that would be different when their table is read back.
pub fn cluster_losses(cluster: &Cluster) -> Vec<String> {
    let owners = std::iter::once(cluster).chain(cluster.hosts().map(Hosts::cluster));
    let changed = owners.flat_map(|owner| owner.ids().map(|machine| owner.name(machine))).find(|name| !survives(name));
    let changed = changed.map(|name| format!("some text in `name` is not read back as it is: {}", quoted(name)));
    let attributes = cluster.ids().map(|machine| cluster.attributes(machine));
    let marked = attributes.filter(|attributes| !attributes.labels.is_empty() || !attributes.taints.is_empty()).count();
    let marked = (marked > 0).then(|| {
        format!(
            "the labels and taints of {marked} machine(s) have no column, so any task may use those, even if cordoned"
        )
    });
    let limits = "the partitions' time limits have no column, so a job without a limit is expected to take a year";
    let has_features = cluster.ids().any(|machine| !cluster.attributes(machine).features.is_empty());
    let others = [
        (cluster.has_time_limits(), limits),
        (has_features, "the nodes' features and types of GPU have no column, so any job may use any of them"),
        (cluster.rules().collected.is_some(), "the accounts, limits, reservations and outages have no columns"),
    ];
    changed
        .into_iter()
        .chain(marked)
        .chain(others.into_iter().filter(|&(is_lost, _)| is_lost).map(|(_, it)| it.to_owned()))
        .collect()
}
