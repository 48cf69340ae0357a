//! What each association had used when the period began.
//!
//! Slurm tells only what it has used by now. Take off what the period's jobs have added, and undo the decay. With a
//! half-life of a week and a period of a week, 700 now less 200 from those jobs was 1,000 then.

use std::collections::HashMap;
use std::f64::consts::LN_2;
use std::path::Path;

use loadloom_core::{ClusterRules, Workload};

use super::listings::SHARES;
use crate::slurm::values;
use crate::{Error, Notes};

/// What is left after more half-lives than these is too little to tell from the errors of the sums.
const MAX_HALF_LIVES: f64 = 7.0;

/// So is less than this part of the use by now.
const ERROR: f64 = 0.002;

pub(super) fn read(
    folder: &Path,
    workload: &Workload,
    rules: &mut ClusterRules,
    notes: &mut Notes,
) -> Result<(), Error> {
    let positions: HashMap<_, _> = rules
        .associations
        .iter()
        .enumerate()
        .map(|(at, own)| ([&*own.account, &own.user, &own.partition], at))
        .collect();
    let mut totals = vec![0.0; rules.associations.len()];
    SHARES.read(folder, notes, |row| {
        let used = row.get("RawUsage", values::number)?.unwrap_or(0.0);
        positions
            .get(&["Account", "User", "Partition"].map(|column| row.text(column)))
            .inspect(|&&at| totals[at] = used);
        Ok(())
    })?;
    let mut own = totals.clone();
    for (association, total) in rules.associations.iter().zip(&totals) {
        association.parent.into_iter().for_each(|parent| own[parent] -= total);
    }

    let (configuration, (first, _)) = (&rules.configuration, workload.submit_range());
    let (now, half_life) = (rules.collected.unwrap_or(first), configuration.half_life);
    let calculated = now - (now - rules.booted.unwrap_or(now)).rem_euclid(configuration.calc_period);
    let kept = |time: f64| if half_life > 0.0 { libm::exp2((time - now) / half_life) } else { 1.0 };
    let mut classes = HashMap::new();
    for task in workload.ids() {
        let (job, start) = (workload.job(task), workload.submit(task) + workload.logged_wait(task).unwrap_or(0.0));
        let charged = *classes.entry(workload.job_class(task)).or_insert_with(|| rules.charged(&job));
        // A job that still runs has been charged up to the last calculation.
        let end = Some(start + workload.work(task)).filter(|&end| end < now).unwrap_or(calculated.max(start));
        let seconds = if half_life > 0.0 { (kept(end) - kept(start)) * half_life / LN_2 } else { end - start };
        charged.association.into_iter().for_each(|at| own[at] -= rules.charge_rate(charged, &job.held) * seconds);
    }
    let decay = kept(first);
    for ((association, left), total) in rules.associations.iter_mut().zip(own).zip(totals) {
        if decay > libm::exp2(-MAX_HALF_LIVES) && left > 1.0 + ERROR * total {
            association.past_use = left / decay;
        }
    }
    Ok(())
}
