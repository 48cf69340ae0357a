//! sacct prints local time, in which the clocks change.

use crate::support::{Output, Sandbox, finish};

/// Each job is its submit, start and end without the year 2024, and its run time.
fn inspect(jobs: &[[&str; 4]], zone: Option<&str>) -> Output {
    let time = |time: &str| if time.is_empty() { String::new() } else { format!("2024-{time}:00") };
    let row = |(id, [submit, start, end, elapsed]): (usize, &[&str; 4])| {
        format!("{id}|{}|{}|{}|{elapsed}:00|1\n", time(submit), time(start), time(end))
    };
    let rows: String = jobs.iter().enumerate().map(row).collect();
    let folder = Sandbox::new().with("d", format!("JobID|Submit|Start|End|Elapsed|NCPUS\n{rows}"));
    finish(folder.command("inspect d --json").envs(zone.map(|zone| ("TZ", zone))), b"")
}

#[track_caller]
fn longest_wait(jobs: &[[&str; 4]], zone: Option<&str>) -> f64 {
    inspect(jobs, zone).json()["logged_wait"]["max"].as_f64().unwrap() / 60.0
}

/// It waits from half past midnight until half past four on the night on which Europe's clocks go forward.
const WAITER: [&str; 4] = ["03-31T00:30", "03-31T04:30", "03-31T04:40", "00:10"];

#[test]
fn a_job_that_runs_through_the_night_tells_whether_the_clocks_changed() {
    assert_eq!(longest_wait(&[["03-31T00:00", "03-31T00:00", "03-31T06:00", "05:00"], WAITER], None), 180.0);
    assert_eq!(longest_wait(&[["03-31T00:00", "03-31T00:00", "03-31T06:00", "06:00"], WAITER], None), 240.0);
    // That counts for more than the zone of the machine that reads the dump.
    assert_eq!(longest_wait(&[["03-31T00:00", "03-31T00:00", "03-31T06:00", "05:00"], WAITER], Some("UTC")), 180.0);
}

#[test]
fn a_start_before_its_submit_tells_that_the_clocks_went_back() {
    // In North America, 01:50 comes 20 min before the second 01:10.
    assert_eq!(longest_wait(&[["11-03T01:50", "11-03T01:10", "", "00:10"]], None), 20.0);
}

#[test]
fn zones_that_fit_alike_and_give_other_waits_are_not_chosen_between() {
    // The clocks went back at 02:00 in London, and at 03:00 in Berlin.
    let jobs = [["10-26T22:00", "10-26T22:00", "10-27T05:00", "08:00"], ["10-27T00:30", "10-27T02:30", "", "00:10"]];
    inspect(&jobs, None).refused(&["d:3:", "TZ="]);
    assert_eq!(longest_wait(&jobs, Some("Europe/London")), 180.0);
}

#[test]
fn a_wait_that_may_be_an_hour_off_is_refused_until_the_zone_is_named() {
    inspect(&[WAITER], None).refused(&["d:2:", "the clocks changed", "TZ=", "SLURM_TIME_FORMAT=%s"]);
    assert_eq!(longest_wait(&[WAITER], Some("Europe/Berlin")), 180.0);
    assert_eq!(longest_wait(&[WAITER], Some("America/Denver")), 240.0);
    assert_eq!(longest_wait(&[WAITER], Some("UTC")), 240.0);
    assert_eq!(longest_wait(&[["03-30T00:30", "03-30T04:30", "", "00:10"]], None), 240.0);
}
