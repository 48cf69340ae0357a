//! Gathers from Slurm's own commands all that a replay needs. None of them changes anything.

mod jobs;

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::time::{SystemTime, UNIX_EPOCH};

use loadloom_formats::folder::{self, About, FolderWriter, Listing, scontrol_value, slurm_time};
use loadloom_live::ask_slurm;
use loadloom_sim::Progress;

use crate::Error;

/// Between cells where a user's text may be among them.
const SEPARATOR: char = '\u{1f}';

/// How far ahead reservations are asked for, since a long job must end before one begins.
const AHEAD: f64 = 366.0 * 86_400.0;

/// What each word of `PrivateData` keeps from an ordinary user.
const PRIVATE: [(&str, &str); 6] = [
    ("jobs", "other users' jobs"),
    ("usage", "other users' past use"),
    ("users", "other users' associations"),
    ("accounts", "other accounts"),
    ("events", "the nodes' outages"),
    ("reservations", "other users' reservations"),
];

/// The fields of `squeue` for the columns of the queue.
const QUEUE_FIELDS: [&str; 14] = [
    "JobArrayID",
    "SubmitTime",
    "AccrueTime",
    "UserName",
    "Account",
    "QOS",
    "Partition",
    "Reservation",
    "TimeLimit",
    "tres-alloc",
    "PriorityLong",
    "Reason",
    "Feature",
    "Name",
];

/// What to collect. Times are seconds, and `since` counts from 1970.
pub(crate) struct Request<'a> {
    pub(crate) folder: &'a Path,
    pub(crate) since: f64,
    pub(crate) slice: f64,
    pub(crate) replaces_names: bool,
}

/// What has been written.
pub(crate) struct Collected {
    pub(crate) jobs: usize,
    pub(crate) pending: usize,
    pub(crate) nodes: usize,
    pub(crate) missing: Vec<String>,
}

pub(crate) fn now() -> f64 {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0.0, |time| time.as_secs() as f64)
}

/// The lines that have all the listing's columns. Any other is the rest of a name that has a line break in it.
fn rows(text: &str, separator: char, listing: Listing) -> impl Iterator<Item = Vec<&str>> {
    let width = listing.names().count();
    text.lines()
        .map(move |line| Vec::from_iter(line.splitn(width, separator)))
        .filter(move |cells| cells.len() == width)
}

fn format(listing: Listing) -> String {
    format!("format={}", Vec::from_iter(listing.names()).join(","))
}

fn sacctmgr(arguments: &[&str], listing: Listing) -> Result<String, String> {
    ask_slurm(
        "sacctmgr",
        &[&["--readonly", "--noheader", "--parsable2", "show"], arguments, &[&format(listing)]].concat(),
    )
}

fn scontrol(what: &str) -> Result<String, String> {
    ask_slurm("scontrol", &["--oneliner", "--all", "show", what])
}

/// A sentence for each thing that Slurm keeps from this user without saying so.
fn kept_private(config: &str) -> Vec<String> {
    let private = scontrol_value(config, "PrivateData").to_lowercase();
    let hidden = Vec::from_iter(PRIVATE.iter().filter(|(word, _)| private.split(',').any(|own| own == *word)));
    if hidden.is_empty() {
        return Vec::new();
    }
    let me = ask_slurm("id", &["-un"]).unwrap_or_default();
    let level = || {
        ask_slurm(
            "sacctmgr",
            &["--readonly", "-nP", "show", "user", &format!("name={}", me.trim()), "format=AdminLevel"],
        )
    };
    let sees_all = ["root", scontrol_value(config, "SlurmUser").split('(').next().unwrap_or_default()]
        .contains(&me.trim())
        || level().is_ok_and(|level| level.contains("Operator") || level.contains("Administrator"));
    let say = |&(word, what): &(&str, &str)| {
        format!("not collected: {what}, which PrivateData={word} shows only to an operator")
    };
    hidden.into_iter().filter(|_| !sees_all).map(say).collect()
}

/// Those in the database, which has the past ones; and those that so far only the controller has.
fn reservations(cluster: &str, since: f64, until: f64) -> Result<String, String> {
    let period = [format!("start={}", slurm_time(since)), format!("end={}", slurm_time(until + AHEAD))];
    let mut text = sacctmgr(&["reservation", cluster, &period[0], &period[1]], folder::RESERVATIONS)?;
    let known: HashSet<String> = rows(&text, '|', folder::RESERVATIONS).map(|cells| cells[..2].join("|")).collect();
    for line in scontrol("reservations")?.lines().filter(|line| line.starts_with("ReservationName=")) {
        let cells =
            ["ReservationName", "StartTime", "EndTime", "Nodes", "Flags", "TRES"].map(|key| scontrol_value(line, key));
        text.extend((!known.contains(&cells[..2].join("|"))).then(|| cells.join("|") + "\n"));
    }
    Ok(text)
}

/// When Slurm last worked out priorities, which shows in the age factor of any job that it has begun to count.
fn last_calculation(config: &str, queue: &str) -> Option<f64> {
    let max_age = folder::slurm_period(scontrol_value(config, "PriorityMaxAge"))?;
    let ages = ask_slurm("sprio", &["--noheader", "--norm", "--format=%i %a"]).ok()?;
    let ages = ages.lines().filter_map(|line| line.trim().split_once(' '));
    let ages: HashMap<_, f64> = ages.filter_map(|(job, age)| Some((job, age.trim().parse().ok()?))).collect();
    rows(queue, SEPARATOR, folder::QUEUE).find_map(|cells| {
        let age = ages.get(cells[0]).filter(|&&age| 0.0 < age && age < 1.0)?;
        Some((cells[2].parse::<f64>().ok()? + age * max_age).round())
    })
}

/// `progress` is told of each slice of the jobs.
pub(crate) fn collect(request: &Request<'_>, progress: Progress<'_>) -> Result<Collected, Error> {
    let mut out = FolderWriter::new(request.folder, request.replaces_names).map_err(Error::file)?;
    let needed = |what: &str, why: String| {
        Error::input(
            format!("cannot get {what} from Slurm: {why}"),
            "run this where `sinfo` and `sacct` work, such as on a login node",
        )
    };
    let config = ask_slurm("scontrol", &["show", "config"]).map_err(|why| needed("the configuration", why))?;
    let nodes = scontrol("nodes").map_err(|why| needed("the nodes", why))?;
    let partitions = scontrol("partitions").map_err(|why| needed("the partitions", why))?;
    out.cluster(&config, &nodes, &partitions).map_err(Error::output)?;

    // These change from moment to moment, so they are taken together, when the period ends.
    let (until, since) = (now(), request.since);
    let fields = Vec::from_iter(QUEUE_FIELDS.map(|field| format!("{field}:0"))).join(&format!("{SEPARATOR},"));
    let queue =
        ask_slurm("squeue", &["--noheader", "--all", "--array", "--states=PENDING", &format!("--Format={fields}")]);
    let calculated = queue.as_ref().ok().and_then(|queue| last_calculation(&config, queue));
    let shares = ask_slurm(
        "sshare",
        &["--all", "--partition", "--noheader", "--parsable2", &format!("--{}", format(folder::SHARES))],
    );
    let jobs = jobs::in_slices(since, until, request.slice, progress).map_err(|why| needed("the jobs", why))?;
    if jobs.is_empty() {
        let hidden: String = kept_private(&config).iter().take(1).map(|what| format!(" ({what})")).collect();
        return Err(Error::input(
            format!("Slurm shows no job that ran in this period{hidden}"),
            "give a longer one with --since",
        ));
    }
    out.table(folder::JOBS, jobs.iter().flat_map(|job| rows(job, SEPARATOR, folder::JOBS))).map_err(Error::output)?;

    let cluster = format!("cluster={}", scontrol_value(&config, "ClusterName"));
    let events = [
        "event",
        "event=node",
        &cluster,
        &format!("start={}", slurm_time(since)),
        &format!("end={}", slurm_time(until + 1.0)),
    ];
    let pending = queue.as_ref().map_or(0, |text| rows(text, SEPARATOR, folder::QUEUE).count());
    let uses_shares = scontrol_value(&config, "PriorityType").contains("multifactor");
    let tables = [
        (folder::QUEUE, "the pending jobs", queue, SEPARATOR),
        (folder::SHARES, "past use", if uses_shares { shares } else { Ok(String::new()) }, '|'),
        (folder::ASSOCIATIONS, "the associations", sacctmgr(&["association", &cluster], folder::ASSOCIATIONS), '|'),
        (folder::QOS, "the QOS", sacctmgr(&["qos"], folder::QOS), '|'),
        (folder::RESERVATIONS, "the reservations", reservations(&cluster, since, until), '|'),
        (folder::OUTAGES, "the nodes' outages", sacctmgr(&events, folder::OUTAGES), '|'),
    ];
    let booted = scontrol_value(&config, "BOOT_TIME").parse().ok();
    let mut about = About { since, until, booted, calculated, missing: kept_private(&config) };
    let mut missing = about.missing.clone();
    for (listing, what, answer, separator) in tables {
        match answer {
            Ok(text) => out.table(listing, rows(&text, separator, listing)).map_err(Error::output)?,
            // What Slurm said may name hosts, and so stays out of the folder.
            Err(why) => {
                about.missing.push(format!("not collected: {what}"));
                missing.push(format!("not collected: {what}: {why}"));
            }
        }
    }
    out.finish(&about).map_err(Error::output)?;
    let nodes = nodes.lines().filter(|line| line.starts_with("NodeName=")).count();
    Ok(Collected { jobs: jobs.len(), pending, nodes, missing })
}
