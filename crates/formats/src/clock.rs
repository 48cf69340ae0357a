//! A workload's clock, and how times in other columns and files are put on it.

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::{Offset, TimeZone};
use loadloom_core::DATED;

use crate::Problem;
use crate::values::{Decimal, date, looks_like_date};

const DAY: f64 = 86_400.0;

/// A spreadsheet's number for the first day of 1970.
const SHEET_EPOCH: f64 = 25_569.0;

/// A time as a cell has it.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Time {
    pub(crate) seconds: f64,
    pub(crate) is_date: bool,
    /// Whether it is a number without a unit.
    pub(crate) is_bare: bool,
    /// Whether it is written as a time of day could be, like `08:00:00`.
    pub(crate) is_clock: bool,
}

impl Time {
    /// Reads seconds, a duration or a date.
    pub(crate) fn read(decimal: Decimal, text: &str) -> Result<Self, Problem> {
        let is_date = looks_like_date(text);
        let is_bare = !is_date && !text.contains(':') && text.ends_with(|c: char| c.is_ascii_digit());
        // Nanoseconds since 1970 are past the limit on times, which would be a poor thing to say of them.
        let nanoseconds =
            is_bare.then(|| decimal.signed(text).ok()).flatten().filter(|&number| epoch_unit(number).is_some());
        let seconds = if is_date { date(text) } else { nanoseconds.map_or_else(|| decimal.duration(text), Ok) }?;
        Ok(Self { seconds, is_date, is_bare, is_clock: !is_date && text.contains(':') && seconds < DAY })
    }

    /// Whether it counts from 1970.
    pub(crate) fn is_dated(self) -> bool {
        self.is_date || self.seconds >= DATED
    }

    /// The unit that it seems to have, if it is a bare number.
    pub(crate) fn epoch_unit(self) -> Option<EpochUnit> {
        epoch_unit(self.seconds).filter(|_| self.is_bare)
    }
}

/// A part of a second, by its symbol and its name.
#[derive(Clone, Copy)]
pub(crate) struct EpochUnit(&'static str, &'static str);

/// The part of a second in which `number` is a time from about 2001 to 2096.
pub(crate) fn epoch_unit(number: f64) -> Option<EpochUnit> {
    let units = [(1e12, "ms", "milliseconds"), (1e15, "us", "microseconds"), (1e18, "ns", "nanoseconds")];
    units
        .into_iter()
        .find(|&(from, ..)| (from..4.0 * from).contains(&number))
        .map(|(_, symbol, name)| EpochUnit(symbol, name))
}

impl EpochUnit {
    pub(crate) fn problem(self, column: &str) -> Problem {
        let Self(symbol, name) = self;
        let option = if column == "time" { "" } else { " or in --columns" };
        Problem::new(
            format!("the numbers have no unit, and look like {name} since 1970"),
            format!(
                "if they are, call the column `{column} ({symbol})`, in the header{option}, and likewise any other in \
                 {name}; if they are seconds, call it `{column} (s)`"
            ),
        )
    }
}

/// A zone whose clocks change, for a log in local time. The log's clock goes on evenly, with the offset that it began with.
#[derive(Clone, Debug)]
pub(crate) struct LocalTime {
    pub(crate) zone: TimeZone,
    pub(crate) first_offset: Offset,
}

/// The date and time of day that `seconds` since 1970 are in UTC.
pub(crate) fn civil(seconds: f64) -> Option<DateTime> {
    Timestamp::from_second(seconds as i64).ok().map(|time| Offset::UTC.to_datetime(time))
}

impl LocalTime {
    /// What a reading of the local clock is on the even one: first the earlier, where an hour comes twice. Also whether
    /// the local clock skips it.
    pub(crate) fn even(&self, local: f64) -> ([f64; 2], bool) {
        use jiff::tz::AmbiguousOffset::{Fold, Gap, Unambiguous};
        let (offsets, is_skipped) = match civil(local).map(|time| self.zone.to_ambiguous_timestamp(time).offset()) {
            Some(Unambiguous { offset }) => ([offset; 2], false),
            Some(Fold { before, after }) => ([before, after], false),
            Some(Gap { before, .. }) => ([before; 2], true),
            None => ([self.first_offset; 2], false),
        };
        (offsets.map(|offset| local - f64::from(offset.seconds() - self.first_offset.seconds())), is_skipped)
    }
}

/// The clock of a workload.
#[derive(Clone, Debug, Default)]
pub(crate) struct Clock {
    pub(crate) first_submit: f64,
    /// Whether it counts from 1970.
    pub(crate) is_dated: bool,
    pub(crate) local: Option<LocalTime>,
    /// When its zero was, in seconds since 1970, if it has no dates and a header says so.
    pub(crate) epoch: Option<f64>,
}

impl Clock {
    /// To the second, as the log's own clock showed it.
    pub(crate) fn date(&self, seconds: f64) -> Option<impl std::fmt::Display> {
        let local = self.local.as_ref().and_then(|local| {
            let instant = Timestamp::from_second(seconds as i64 - i64::from(local.first_offset.seconds())).ok()?;
            Some(local.zone.to_datetime(instant))
        });
        Some(local.or(civil(seconds)).filter(|_| self.is_dated)?.strftime("%F %T"))
    }

    /// What else than a duration a time could be, that would put it within a workload of these dates.
    fn other_reading(&self, time: Time) -> Option<&'static str> {
        let (began, days) = (self.first_submit % DAY, time.seconds - SHEET_EPOCH - self.first_submit / DAY);
        let near = if time.seconds.fract() == 0.0 { -1.0..1.0 } else { -31.0..366.0 };
        let is_time_of_day = time.is_clock && began > 0.0 && time.seconds >= began;
        is_time_of_day
            .then_some("a time of day")
            .or((time.is_bare && near.contains(&days)).then_some("a spreadsheet's number for a date"))
    }

    /// Puts a time from another file on this clock. Beside a dated workload, a duration counts from the first submit.
    pub(crate) fn place(&self, time: Time) -> Result<f64, Problem> {
        if let Some(unit) = time.epoch_unit().filter(|_| epoch_unit(self.first_submit).is_none()) {
            return Err(unit.problem("time"));
        }
        if let Some(epoch) = self.epoch.filter(|_| time.is_dated() && !self.is_dated) {
            return Ok(time.seconds - epoch);
        }
        if let Some(other) = self.other_reading(time).filter(|_| self.is_dated) {
            let cause = format!("the time could be a duration since the first submit, or {other}");
            return Err(Problem::new(
                cause,
                "write a date and a time, like `2024-03-14 08:00`; or a duration with its unit, like `8h`",
            ));
        }
        match (self.is_dated, &self.local) {
            (true, Some(local)) if time.is_date => Ok(local.even(time.seconds).0[0]),
            (true, _) if !time.is_dated() => Ok(self.first_submit + time.seconds),
            (false, _) if time.is_date || time.seconds >= 10.0 * DATED && time.is_bare => Err(Problem::new(
                "the time counts from 1970, and the workload has no dates",
                format!(
                    "write seconds or durations, like `2h`, on its clock: its first submit is at {} s",
                    self.first_submit
                ),
            )),
            _ => Ok(time.seconds),
        }
    }
}
