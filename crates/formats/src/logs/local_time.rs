//! Slurm prints local time and no zone, so its clock may jump by an hour. This tells the zone, and evens the clock.

use std::collections::BTreeMap;

use jiff::Timestamp;
use jiff::tz::{Offset, TimeZone};

use crate::Problem;
use crate::clock::{LocalTime, civil};

/// A zone for each rule by which clocks change, in local terms. A dump that says nothing against one of the first
/// `COMMON` may be from there.
const ZONES: [&str; 9] = [
    "Europe/Berlin",
    "America/New_York",
    "Europe/London",
    "Europe/Helsinki",
    "Australia/Sydney",
    "Pacific/Auckland",
    "Asia/Jerusalem",
    "America/Santiago",
    "Africa/Cairo",
];
const COMMON: usize = 5;

const HOUR: f64 = 3600.0;

/// Seconds by which times may disagree. A spreadsheet that saves a dump drops their seconds.
const TOLERANCE: f64 = 120.0;

/// When a job came, started and ended, as read.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Times {
    pub(crate) submit: f64,
    pub(crate) start: Option<f64>,
    pub(crate) end: Option<f64>,
    /// The true seconds from start to end, if the dump has them.
    pub(crate) length: Option<f64>,
}

impl Times {
    fn range(&self) -> (f64, f64) {
        let all = || [Some(self.submit), self.start, self.end].into_iter().flatten();
        (all().fold(f64::INFINITY, f64::min), all().fold(0.0, f64::max))
    }

    fn agree(&self) -> bool {
        let Some(start) = self.start else { return true };
        let fits = |end: f64| self.length.map_or(end >= start, |length| (end - start - length).abs() <= TOLERANCE);
        start >= self.submit - TOLERANCE && self.end.is_none_or(fits)
    }

    /// The times on the even clock, and whether they then agree. Where an hour comes twice, the submit is taken to
    /// follow `previous`, that of the row above.
    pub(crate) fn even(&self, local: &LocalTime, previous: f64) -> (Self, bool) {
        let readings = |time: Option<f64>| time.map(|time| local.even(time));
        let ((mut submits, skipped), starts, ends) =
            (local.even(self.submit), readings(self.start), readings(self.end));
        if (submits[0] + TOLERANCE..=submits[1]).contains(&previous) {
            submits.reverse();
        }
        let way = |nth: usize| Self {
            submit: submits[nth >> 2],
            start: starts.map(|(starts, _)| starts[nth >> 1 & 1]),
            end: ends.map(|(ends, _)| ends[nth & 1]),
            length: self.length,
        };
        let exist = !skipped && [starts, ends].iter().flatten().all(|&(_, skipped)| !skipped);
        (0..8).map(way).find(Self::agree).map_or((way(0), false), |times| (times, exist))
    }
}

/// A zone whose clocks change within a dump, and what the jobs say about it.
struct Candidate {
    local: LocalTime,
    /// The jobs whose times agree only in this zone, less those that agree only on an even clock.
    support: i64,
    /// By line, the jobs whose wait or run time it would change: when each came, and those two as it has them.
    moved: BTreeMap<u64, (f64, [Option<f64>; 2])>,
}

impl Candidate {
    fn of(zone: TimeZone, jobs: impl Iterator<Item = (Times, u64)>, (from, to): (f64, f64)) -> Option<Self> {
        let first_offset = zone.to_offset(zone.to_timestamp(civil(from)?).ok()?);
        let as_read = |at: Timestamp, offset: Offset| (at.as_second() + i64::from(offset.seconds())) as f64;
        let changes = zone.following(Timestamp::from_second(from as i64 - 86_400).ok()?);
        let changes = changes.map(|change| as_read(change.timestamp(), change.offset()));
        let changes: Vec<f64> = changes.take_while(|&at| at <= to + HOUR).filter(|&at| at >= from - HOUR).collect();
        changes.first()?;
        let mut candidate = Self { local: LocalTime { zone, first_offset }, support: 0, moved: BTreeMap::new() };
        for (times, line) in jobs {
            let (first, last) = times.range();
            if changes.get(changes.partition_point(|&at| at < first - HOUR)).is_some_and(|&at| at <= last + HOUR) {
                let (even, agree) = times.even(&candidate.local, 0.0);
                candidate.support += i64::from(agree) - i64::from(times.agree());
                let spans = |times: Times| {
                    let run = times.end.zip(times.start).filter(|_| times.length.is_none());
                    [times.start.map(|start| start - times.submit), run.map(|(end, start)| end - start)]
                };
                candidate.moved.extend((spans(even) != spans(times)).then(|| (line, (times.submit, spans(even)))));
            }
        }
        Some(candidate)
    }
}

/// The zone of a dump whose clock jumps. The jobs come with their lines, and `named` is the value of `TZ`.
///
/// The jobs' own times count first, and then `named`. If they leave a wait in doubt, the error has its line.
pub(crate) fn zone(
    jobs: impl Iterator<Item = (Times, u64)> + Clone,
    named: Option<&str>,
) -> Result<Option<LocalTime>, (Problem, u64)> {
    let wider = |a: (f64, f64), b: (f64, f64)| (a.0.min(b.0), a.1.max(b.1));
    let Some(range) = jobs.clone().map(|(times, _)| times.range()).reduce(wider) else { return Ok(None) };
    let find = |name: &str| TimeZone::get(name.trim_start_matches(':')).or_else(|_| TimeZone::posix(name)).ok();
    let weigh = |zone: TimeZone| Candidate::of(zone, jobs.clone(), range);
    let named = named.and_then(find);
    let own = named.clone().and_then(weigh);
    let others = ZONES.map(|name| find(name).and_then(weigh));
    let best = others.iter().flatten().rev().max_by_key(|other| other.support).filter(|best| best.support > 0);
    let own = own.as_ref().filter(|own| own.support >= best.map_or(0, |best| best.support));
    if let Some(own) = own {
        return Ok(Some(own.local.clone()));
    }
    // The first job on which a zone that fits as well differs from the best, or from an even clock.
    let doubt = |(name, other): (&&str, &Option<Candidate>)| {
        let support = best.map_or(0, |best| best.support);
        let other = other.as_ref().filter(|other| other.support == support && (best.is_some() || named.is_none()))?;
        let mut jobs = other.moved.iter().chain(best.iter().flat_map(|best| &best.moved));
        let (&line, &(submit, _)) =
            jobs.find(|(line, _)| other.moved.get(line) != best.and_then(|best| best.moved.get(line)))?;
        let cause = format!(
            "the times have no zone, and how long this job of {} waited or ran depends on whether the clocks changed as \
             in {name}",
            civil(submit)?.date()
        );
        let cure = format!(
            "name the cluster's zone in the environment, as in TZ={name}; or run sacct again with \
             SLURM_TIME_FORMAT=%s"
        );
        Some((Problem::new(cause, cure), line))
    };
    ZONES.iter().zip(&others).take(COMMON).find_map(doubt).map_or(Ok(best.map(|best| best.local.clone())), Err)
}
