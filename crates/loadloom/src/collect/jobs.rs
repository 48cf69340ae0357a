//! Asks Slurm's database for the jobs, a slice of time at a time.

use std::collections::BTreeMap;
use std::time::Instant;

use loadloom_formats::folder::{JOBS, slurm_time};
use loadloom_live::ask_slurm;
use loadloom_sim::Progress;

use super::{SEPARATOR, format, rows};

/// One run of a job, by its submit, its number and its start.
type Key = [u64; 3];

/// Its own row, and those of its steps by their ids.
type Rows = (String, BTreeMap<String, String>);

/// A job that lasts beyond a slice comes again in the next, perhaps with other steps.
fn add(text: &str, jobs: &mut BTreeMap<Key, Rows>) {
    let mut current = None;
    for cells in rows(text, SEPARATOR, JOBS) {
        let row = cells.join(&SEPARATOR.to_string()) + "\n";
        if !cells[0].contains('.') {
            // One that never started has no number there.
            let [number, submit, start] = [1, 2, 3].map(|at| cells[at].parse().ok());
            current = submit.zip(number).zip(start).map(|((submit, number), start)| [submit, number, start]);
            current.into_iter().for_each(|key| jobs.entry(key).or_default().0.clone_from(&row));
        } else if let Some((_, steps)) = current.and_then(|key| jobs.get_mut(&key)) {
            steps.insert(cells[0].to_owned(), row);
        }
    }
}

/// The rows of each job that ran in the period, in order of submit. After each slice the database is left alone for as
/// long as that took.
pub(super) fn in_slices(since: f64, until: f64, slice: f64, progress: Progress<'_>) -> Result<Vec<String>, String> {
    let (mut jobs, mut from) = (BTreeMap::new(), since);
    let [delimiter, format] = [format!("--delimiter={SEPARATOR}"), format!("--{}", format(JOBS))];
    while from <= until {
        let (began, to) = (Instant::now(), (from + slice).min(until + 1.0));
        let period = [format!("--starttime={}", slurm_time(from)), format!("--endtime={}", slurm_time(to))];
        let options = ["--allusers", "--duplicates", "--local", "--noconvert", "--noheader", "--parsable2"];
        add(&ask_slurm("sacct", &[&options[..], &[&delimiter, &format, &period[0], &period[1]]].concat())?, &mut jobs);
        let _ = progress(1);
        from = to;
        if from <= until {
            std::thread::sleep(began.elapsed());
        }
    }
    Ok(jobs.into_values().map(|(own, steps)| own + &steps.into_values().collect::<String>()).collect())
}
