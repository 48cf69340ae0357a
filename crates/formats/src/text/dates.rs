//! Dates and times of day, as people and programs write them.

use jiff::Timestamp;
use jiff::civil::{Date, DateTime, Time};
use jiff::fmt::strtime::BrokenDownTime;
use jiff::tz::Offset;

use crate::Problem;
use crate::error::quoted;

const MONTHS: &str = "january february march april may june july august september october november december";
const WEEKDAYS: &str = "monday tuesday wednesday thursday friday saturday sunday";

/// The dates that can be read in one way only, with spaces for their marks. A year of two digits is tried after these.
const PLAIN_DATES: [&str; 4] = ["%Y %m %d", "%Y %b %d", "%d %b %Y", "%b %d %Y"];

/// The times of day, the longest first.
const CLOCKS: [&str; 4] = ["%I:%M:%S%.f %p", "%I:%M %p", "%H:%M:%S%.f", "%H:%M"];

const OFFSETS: [&str; 3] = ["%z", "%:z", "%:::z"];

const MARKS: [char; 3] = ['-', '/', '.'];

/// No date is longer.
const LONGEST: usize = 100;

/// The order of a date in digits that has the year last.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Order {
    DayFirst,
    MonthFirst,
}

impl Order {
    /// The order of a pattern such as `dd/mm/yyyy`.
    pub(super) fn of_pattern(pattern: &str) -> Option<Self> {
        let parts = pattern.split(' ').next()?.split(MARKS).map(|part| part.chars().next());
        match parts.collect::<Option<Vec<char>>>()?[..] {
            ['d', 'm', 'y'] => Some(Self::DayFirst),
            ['m', 'd', 'y'] => Some(Self::MonthFirst),
            _ => None,
        }
    }

    /// The only order that `text` can have.
    pub(super) fn shown_by(text: &str) -> Option<Self> {
        let date = text.split([' ', 'T', ',']).next()?;
        let mut parts = date.split(MARKS);
        let (first, second, year) = (parts.next().filter(|part| part.len() <= 2)?, parts.next()?, parts.next()?);
        let dots = date.contains('.');
        match (first.parse::<u8>().ok()?, second.parse::<u8>().ok()?) {
            (_, 13..) => Some(Self::MonthFirst),
            // In `24/01/31` the year could be first.
            (13.., _) if year.len() == 4 || dots => Some(Self::DayFirst),
            _ => None,
        }
    }
}

/// Whether `word` is one of the `names`, or is short for one.
fn is_among(word: &str, names: &str) -> bool {
    word.len() >= 3
        && names.split(' ').any(|name| name.get(..word.len()).is_some_and(|it| it.eq_ignore_ascii_case(word)))
}

/// Whether `text` has the look of a date, in any order.
pub fn looks_like_date(text: &str) -> bool {
    let first = text.split([' ', 'T']).next().unwrap_or_default();
    let in_three =
        |mark| first.matches(mark).count() == 2 && !first.starts_with(mark) && !super::values::is_grouped(first, mark);
    MARKS.into_iter().any(in_three)
        || first.len() == 8 && text[8..].starts_with('T')
        || text.split(|c: char| !c.is_ascii_alphabetic()).any(|word| is_among(word, MONTHS))
}

/// Cuts lower-case text into its date, as words with a space between them, its time of day, and its zone.
fn parts(text: &str) -> Option<(String, Time, &str)> {
    let clock = text.find(':').map_or(text.len(), |colon| text[..colon].trim_end_matches(char::is_numeric).len());
    let (date, clock) = text.split_at(clock);
    let read = |pattern| BrokenDownTime::parse_prefix(pattern, clock).ok();
    let (time, rest) = match CLOCKS.into_iter().find_map(read) {
        Some((time, length)) => (time.to_time().ok()?, clock[length..].trim()),
        None => (clock.is_empty().then_some(Time::MIN)?, ""),
    };
    // `date` and C's `ctime` put the year last.
    let (zone, year) = rest.split_at(rest.rfind(' ').map_or(0, |space| space + 1));
    let (zone, year) =
        if year.parse::<u16>().is_ok() && !year.starts_with('+') { (zone.trim(), year) } else { (rest, "") };
    let words = date.split(|c: char| c.is_whitespace() || c == ',' || MARKS.contains(&c)).chain([year]);
    let words = words.filter(|&word| !["", "at", "utc", "gmt", "z"].contains(&word) && !is_among(word, WEEKDAYS));
    let words = words.map(|word| match is_among(word, MONTHS) {
        true => &word[..3],
        false => ["st", "nd", "rd", "th", "t"].into_iter().find_map(|end| word.strip_suffix(end)).unwrap_or(word),
    });
    Some((Vec::from_iter(words).join(" "), time, zone))
}

/// The first of the `patterns` that reads `words` with a year of four digits, or else with one of two at the end.
fn day(words: &str, patterns: &[&str]) -> Option<Date> {
    let [first, _, last] = Vec::from_iter(words.split(' '))[..] else { return None };
    let (year_first, year_last) = (first.len() == 4, last.len());
    patterns.iter().filter(|pattern| pattern.starts_with("%Y") == year_first).find_map(|&pattern| match year_last {
        _ if year_first || year_last == 4 => Date::strptime(pattern, words).ok(),
        2 => Date::strptime(pattern.replace('Y', "y"), words).ok(),
        _ => None,
    })
}

fn offset(zone: &str) -> Option<Offset> {
    match zone.trim_start_matches("utc").trim_start_matches("gmt").trim() {
        "" | "z" => Some(Offset::UTC),
        zone => OFFSETS.into_iter().find_map(|pattern| BrokenDownTime::parse(pattern, zone).ok()?.offset()),
    }
}

fn iso(text: &str) -> Option<Timestamp> {
    let civil = || text.parse::<DateTime>().and_then(|time| Offset::UTC.to_timestamp(time));
    text.parse().or_else(|_| civil()).ok()
}

/// The instant of a date. `order` is that of the date's column, if it is known. Without a zone it is taken as UTC.
pub(super) fn timestamp(text: &str, order: Option<Order>) -> Result<Timestamp, Problem> {
    if let Some(time) = iso(text) {
        return Ok(time);
    }
    let invalid = || {
        let read = match order {
            Some(Order::DayFirst) => " with the day first, as this column has it",
            Some(Order::MonthFirst) => " with the month first, as this column has it",
            None => "",
        };
        let cure = "write it like 2024-03-31 14:05:00, with any zone as UTC or like +02:00";
        Problem::new(format!("{} is not a valid date{read}", quoted(text)), cure)
    };
    let lower = Some(text).filter(|text| text.len() <= LONGEST).ok_or_else(invalid)?.to_lowercase();
    let lower = lower.replace("a.m.", "am").replace("p.m.", "pm").replace(char::is_whitespace, " ");
    let (words, time, zone) = parts(&lower).ok_or_else(invalid)?;
    // Those who put dots in a date put the day first.
    let dotted = lower.split(' ').next().is_some_and(|date| date.matches('.').count() >= 2);
    let known = order.or(Order::shown_by(text)).or(dotted.then_some(Order::DayFirst));
    let in_order = |order| day(&words, if order == Order::DayFirst { &["%d %m %Y"] } else { &["%m %d %Y"] });
    let plain = day(&words, &PLAIN_DATES);
    let date = plain.or_else(|| in_order(known.unwrap_or(Order::DayFirst))).ok_or_else(invalid)?;
    let time = offset(zone).and_then(|offset| offset.to_timestamp(date.to_datetime(time)).ok()).ok_or_else(invalid)?;
    let has_full_year = words.split(' ').any(|word| word.len() == 4);
    if plain.is_none() && known.is_none() && (in_order(Order::MonthFirst) != Some(date) || !has_full_year) {
        return Err(Problem::new(
            format!("{} could have the day or the month first, and the first rows do not show which", quoted(text)),
            "put (dd/mm/yyyy) or (mm/dd/yyyy) after the column's name, in the header or in --columns; \
             or write the year first, like 2024-03-31",
        ));
    }
    Ok(time)
}

/// Seconds since 1970.
pub fn date(text: &str) -> Result<f64, Problem> {
    let time = timestamp(text, None)?;
    if time < Timestamp::UNIX_EPOCH {
        return Err(Problem::new(format!("{} is before 1970", quoted(text)), "check the year"));
    }
    Ok(time.as_second() as f64 + f64::from(time.subsec_nanosecond()) / 1e9)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// 19,723 days from 1970 to 2024, and 30 more.
    const JANUARY_31: f64 = 19_753.0 * 86_400.0;

    #[test]
    fn the_usual_spellings_give_the_same_instant() {
        for text in [
            "2024-01-31 14:05",
            "2024-01-31T16:05:00+02:00",
            "2024-01-31 16:05:00 +0200",
            "2024-01-31 14:05:00 UTC",
            "20240131T140500Z",
            "2024/1/31 14:05",
            "2024/01/31T14:05:00Z",
            "2024.01.31 14:05:00.000",
            "31/01/2024 14:05",
            "31-01-2024T14:05:00",
            "31.01.24, 14:05",
            "1/31/2024 2:05:00 PM",
            "1/31/24 2:05pm",
            "31 Jan 2024 14:05",
            "31-OCT-2023 14:05 -2208",
            "31-Jan-24 14:05",
            "January 31st, 2024 at 2:05\u{202f}PM",
            "Wed Jan 31 14:05:00 2024",
            "Wed, 31 Jan 2024 09:05:00 -0500",
        ] {
            assert!(looks_like_date(text), "{text}");
            // The one in October is 92 days earlier, and 22 hours and 8 minutes behind.
            let shift = if text.contains("OCT") { -92.0 * 86_400.0 + 79_680.0 } else { 0.0 };
            assert_eq!(date(text), Ok(JANUARY_31 + 14.0 * 3600.0 + 300.0 + shift), "{text}");
        }
        assert_eq!(date("1/31/2024 12:00 AM"), Ok(JANUARY_31));
        assert_eq!(date("01.02.2024"), Ok(JANUARY_31 + 86_400.0));
        assert_eq!(date("02/02/2024"), Ok(JANUARY_31 + 2.0 * 86_400.0));
    }

    #[test]
    fn doubtful_dates_are_refused_with_the_cause() {
        for (text, cause) in [
            ("01/02/2024", "day or the month"),
            ("24/01/31", "day or the month"),
            ("2024-02-30", "not a valid date"),
            ("31/31/2024", "not a valid date"),
            ("2024-01-31 14:05 CET", "not a valid date"),
            ("1/31/2024 14:05 PM", "not a valid date"),
            ("Jan 2024", "not a valid date"),
            ("1969-12-31", "before 1970"),
        ] {
            assert!(date(text).unwrap_err().cause.contains(cause), "{text}: {:?}", date(text));
        }
        assert!(!["1-02:00:00", "1.234.567", "5 min", "2 days"].into_iter().any(looks_like_date));
    }
}
