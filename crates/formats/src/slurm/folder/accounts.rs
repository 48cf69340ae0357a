//! The associations and the QOS of a folder, with their limits.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;

use loadloom_core::{Association, ClusterRules, Limits, Qos, Tres, TresKind, Workload};

use super::listings::{ASSOCIATIONS, QOS, Row};
use crate::slurm::scheduler::preempt_mode;
use crate::slurm::unmodelled::{is_at_odds, is_on};
use crate::slurm::values;
use crate::{Error, Notes, Problem};

/// The most accounts from the root to a user.
const MAX_DEPTH: usize = 100;

/// The columns of limits that a replay does not follow, and those of other settings.
const UNMODELLED_LIMITS: [&str; 5] = ["GrpTRESMins", "GrpTRESRunMins", "GrpWall", "MaxTRESPerNode", "MaxTRESMins"];
const UNMODELLED: [&str; 5] = ["GrpJobsAccrue", "MaxJobsAccruePU", "UsageThreshold", "GraceTime", "PreemptExemptTime"];

/// The limits of a row. What a replay cannot follow of them is added to `unmodelled`.
fn limits(row: &Row<'_, '_, '_>, jobs_per_user: &str, unmodelled: &mut BTreeSet<String>) -> Result<Limits, Problem> {
    unmodelled.extend(UNMODELLED_LIMITS.into_iter().filter(|column| is_on(row.text(column))).map(str::to_owned));
    let mut read = |jobs: &str, resources: &str| -> Result<Tres, Problem> {
        let (mut most, others) = row.get(resources, values::tres_limits)?;
        unmodelled.extend(others.into_iter().map(|name| format!("{name} in {resources}")));
        most[TresKind::Jobs] = row.get(jobs, values::limit)?.unwrap_or(f64::INFINITY);
        Ok(most)
    };
    let wall = row.get("MaxWall", |text| is_on(text).then(|| values::period(text)).transpose())?;
    Ok(Limits {
        group: read("GrpJobs", "GrpTRES")?,
        user: read(jobs_per_user, "MaxTRESPU")?,
        account: read("MaxJobsPA", "MaxTRESPA")?,
        job: read("", "MaxTRES")?,
        wall: wall.unwrap_or(f64::INFINITY),
    })
}

fn association(row: &Row<'_, '_, '_>, unmodelled: &mut BTreeSet<String>) -> Result<Association, Problem> {
    if row.text("Account").is_empty() {
        return Err(Problem::new("the row has no `Account`", "name one"));
    }
    let shares = |text: &str| match text.eq_ignore_ascii_case("parent") {
        true => Ok(None),
        false => Ok(Some(values::number(text)?.unwrap_or(1.0))),
    };
    Ok(Association {
        account: row.text("Account").to_owned(),
        user: row.text("User").to_owned(),
        partition: row.text("Partition").to_owned(),
        parent: None,
        shares: row.get("Share", shares)?,
        priority: row.get("Priority", values::number)?.unwrap_or(0.0),
        limits: limits(row, "MaxJobs", unmodelled)?,
        past_use: 0.0,
    })
}

/// Puts each association after its parent, whose name it comes with. One whose parent is not listed, as where Slurm shows
/// a user only their own, is below the root.
fn tree(mut listed: Vec<(Association, String)>) -> Result<Vec<Association>, Problem> {
    let is_root = |own: &Association| own.account == "root" && own.user.is_empty();
    let Some((first, _)) = listed.first() else { return Ok(Vec::new()) };
    let bare = Association { account: "root".to_owned(), user: String::new(), limits: Limits::NONE, ..first.clone() };
    let root = listed.iter().position(|(own, _)| is_root(own)).map_or(bare, |at| listed.remove(at).0);
    let accounts =
        BTreeSet::from_iter(listed.iter().filter(|(own, _)| own.user.is_empty()).map(|(own, _)| own.account.clone()));
    let (mut placed, mut tree) = (HashMap::from([(root.account.clone(), 0)]), vec![root]);
    for _ in 0..MAX_DEPTH {
        let level = placed.clone();
        let parent = |name: &String| level.get(name).copied().or((!accounts.contains(name)).then_some(0));
        for (own, name) in listed.extract_if(.., |(_, name)| parent(name).is_some()) {
            if own.user.is_empty() {
                placed.insert(own.account.clone(), tree.len());
            }
            tree.push(Association { parent: parent(&name), ..own });
        }
        if listed.is_empty() {
            return Ok(tree);
        }
    }
    let cause = format!("the accounts above `{}` go in a circle, or are over {MAX_DEPTH} deep", listed[0].0.account);
    Err(Problem::new(cause, "check `ParentName`"))
}

fn qos(row: &Row<'_, '_, '_>, rules: &ClusterRules, unmodelled: &mut BTreeSet<String>) -> Result<Qos, Problem> {
    let (name, mode) = (row.text("Name"), preempt_mode(row.text("PreemptMode")));
    unmodelled.extend(UNMODELLED.into_iter().filter(|column| is_on(row.text(column))).map(str::to_owned));
    let has_flag = |flag: &str| row.text("Flags").split(',').any(|own| own.eq_ignore_ascii_case(flag));
    unmodelled.extend(
        ["NoReserve", "Relative"].into_iter().filter(|flag| has_flag(flag)).map(|flag| format!("the QOS flag {flag}")),
    );
    let usual = rules.configuration.preemption.map(|(_, mode)| mode);
    unmodelled.extend(is_at_odds(mode, usual).then(|| "a QOS's own PreemptMode".to_owned()));
    Ok(Qos {
        name: name.to_owned(),
        priority: row.get("Priority", values::number)?.unwrap_or(0.0),
        usage_factor: row.get("UsageFactor", |text| values::number(&text.replace(',', ".")))?.unwrap_or(1.0),
        preempts: row
            .text("Preempt")
            .split(',')
            .filter(|other| !["", name].contains(other))
            .map(str::to_owned)
            .collect(),
        preempt_mode: mode,
        overrides_partition: has_flag("OverPartQOS"),
        limits: limits(row, "MaxJobsPU", unmodelled)?,
    })
}

pub(super) fn read(
    folder: &Path,
    workload: &Workload,
    rules: &mut ClusterRules,
    notes: &mut Notes,
) -> Result<(), Error> {
    let (mut listed, mut all_qos, mut unmodelled) = (Vec::new(), Vec::new(), BTreeSet::new());
    ASSOCIATIONS.read(folder, notes, |row| {
        let parent = row.text(if row.text("User").is_empty() { "ParentName" } else { "Account" });
        listed.push((association(row, &mut unmodelled)?, parent.to_owned()));
        Ok(())
    })?;
    QOS.read(folder, notes, |row| {
        let name = row.text("Name");
        let is_used = workload.qos().symbols().find(name).is_some()
            || rules.configuration.partitions.iter().any(|partition| partition.qos == name);
        let mut own = BTreeSet::new();
        all_qos.push(qos(row, rules, &mut own)?);
        unmodelled.extend(own.into_iter().filter(|_| is_used));
        Ok(())
    })?;
    let file = folder.join(ASSOCIATIONS.file).display().to_string();
    (rules.associations, rules.qos) = (tree(listed).map_err(|problem| problem.at(&file, None))?, all_qos);
    rules.unmodelled.extend(unmodelled);
    Ok(())
}
