//! How near a replay comes to its log, and what calibration has inferred, in words and tables.

use loadloom_study::{Calibration, Fidelity, UserCap, Waits};

use crate::escape_controls;
use crate::resources::listed;
use crate::terminal::table;
use crate::units::{amount, count, counted, duration, number, percent};

/// The terminal shows so many weeks or partitions, or else only the furthest off.
const MAX_ROWS: usize = 8;

/// How many users' caps are named.
const NAMED: usize = 3;

/// The replayed wait over the logged one, if that is not zero.
pub(crate) fn ratio(waits: &Waits) -> Option<f64> {
    (waits.logged > 0.0).then(|| waits.replayed / waits.logged)
}

/// The groups of jobs, by what they are grouped by. One that is all the jobs says nothing more.
pub(crate) fn groups(fidelity: &Fidelity) -> impl Iterator<Item = (&'static str, &[Waits])> {
    let all = [("week", &fidelity.weeks), ("partition", &fidelity.partitions), ("size", &fidelity.sizes)];
    all.into_iter().filter(|(_, waits)| waits.len() > 1).map(|(what, waits)| (what, &waits[..]))
}

fn cap(cap: &UserCap) -> String {
    let jobs = cap.jobs.map(|jobs| counted(jobs as usize, "job"));
    let cores = cap.cores.map(|cores| format!("{} core{}", amount(cores), if cores == 1.0 { "" } else { "s" }));
    listed(jobs.into_iter().chain(cores))
}

fn inferred(calibration: &Calibration) -> String {
    let caps = &calibration.user_caps;
    let people = caps.chunk_by(|a, b| a.user == b.user).count();
    let within = |own: &UserCap| own.qos.as_ref().map(|qos| format!(" in the QOS `{qos}`")).unwrap_or_default();
    let users = match caps.first().map(cap) {
        None => "no cap on any user".to_owned(),
        Some(first) if people > 1 && caps.iter().all(|other| cap(other) == first) => {
            let is_one_qos = caps.iter().all(|other| other.qos == caps[0].qos);
            let qos = if is_one_qos { within(&caps[0]) } else { " in each QOS".to_owned() };
            format!("a cap of {first} at once on each of {} users{qos}", count(people))
        }
        Some(_) => {
            let named = caps.iter().take(NAMED).map(|own| format!("{} for `{}`{}", cap(own), own.user, within(own)));
            let more = (caps.len() > NAMED).then(|| "more".to_owned());
            format!(
                "a cap on what {} ran at once ({})",
                counted(people, "user"),
                Vec::from_iter(named.chain(more)).join("; ")
            )
        }
    };
    let opening =
        format!("Calibration infers a delay of {} to start a job, {users}, and", duration(calibration.start_delay));
    let order = calibration.order.iter().map(|spec| format!(" The log's order of jobs is most like that of `{spec}`."));
    let cores = match calibration.restricted_hours {
        0 => format!("{opening} no cores that were not usable."),
        hours => format!(
            "{opening} that in {} some cores were not usable, which leaves {} of them on average. Those cores also stand \
             for the old scheduler's own waste, which a new policy need not have, so its gain may be understated.",
            counted(hours, "hour"),
            percent(calibration.usable_share)
        ),
    };
    cores + &order.collect::<String>()
}

/// What was inferred, and what the replay does not follow.
pub(crate) fn cautions(fidelity: &Fidelity) -> Vec<String> {
    let lacking = Some(&fidelity.not_followed).filter(|names| !names.is_empty());
    let lacking = lacking
        .map(|names| format!("The replay does not follow {}, which may change the result.", listed(names.clone())));
    fidelity.calibration.iter().map(inferred).chain(lacking).collect()
}

/// The table for the terminal, and the cautions.
pub fn fidelity(fidelity: &Fidelity) -> String {
    let row = |name: String, waits: &Waits| {
        let ratio = ratio(waits).map_or("-".to_owned(), number);
        vec![name, count(waits.tasks), duration(waits.logged), duration(waits.replayed), ratio]
    };
    let header = ["mean wait", "jobs", "logged", "replayed", "ratio"].map(str::to_owned).to_vec();
    let mut rows = vec![header, row("all".to_owned(), &fidelity.all)];
    for (what, all) in groups(fidelity) {
        let name = |waits: &Waits| {
            escape_controls(&if what == "partition" { format!("{what} {}", waits.name) } else { waits.name.clone() })
        };
        if all.len() <= MAX_ROWS {
            rows.extend(all.iter().map(|waits| row(name(waits), waits)));
            continue;
        }
        let error = |waits: &&Waits| waits.tasks as f64 * (waits.replayed - waits.logged).abs();
        let worst = all.iter().max_by(|a, b| error(a).total_cmp(&error(b)));
        rows.extend(worst.map(|waits| row(format!("{}, furthest off of {}", name(waits), all.len()), waits)));
    }
    let cautions = cautions(fidelity).into_iter().map(|line| format!("\n{}\n", escape_controls(&line)));
    table(rows, 1) + &cautions.collect::<String>()
}
