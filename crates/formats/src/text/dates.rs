//! Dates and times of day, as people and programs write them.

use jiff::Timestamp;

use crate::Problem;
use crate::error::quoted;

const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];

const WEEKDAYS: [&str; 7] = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];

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

/// The position of the name that `word` is, or is short for.
fn named(word: &str, names: &[&str]) -> Option<usize> {
    let begins = |name: &&str| name.get(..word.len()).is_some_and(|start| start.eq_ignore_ascii_case(word));
    names.iter().position(begins).filter(|_| word.len() >= 3)
}

/// Whether `text` has the look of a date, in any order.
pub(crate) fn looks_like_date(text: &str) -> bool {
    let first = text.split([' ', 'T']).next().unwrap_or_default();
    let in_three =
        |mark| first.matches(mark).count() == 2 && !first.starts_with(mark) && !super::values::is_grouped(first, mark);
    MARKS.into_iter().any(in_three)
        || first.len() == 8 && text[8..].starts_with('T')
        || text.split(|c: char| !c.is_ascii_alphabetic()).any(|word| named(word, &MONTHS).is_some())
}

/// The parts of a date that is not in ISO 8601.
#[derive(Default)]
struct Parts<'a> {
    numbers: Vec<&'a str>,
    month: Option<usize>,
    clock: Option<&'a str>,
    afternoon: Option<bool>,
    offset: Option<&'a str>,
}

impl<'a> Parts<'a> {
    /// `text` is in lower case.
    fn of(text: &'a str) -> Option<Self> {
        let mut parts = Self::default();
        for mut word in text.split(|c: char| c.is_whitespace() || c == ',') {
            if word.starts_with(|c: char| c.is_ascii_digit()) && word.contains(':') && parts.clock.is_none() {
                let (date, time) = word.split_once('t').filter(|(date, _)| !date.contains(':')).unwrap_or(("", word));
                let end = time.find(|c: char| !matches!(c, '0'..='9' | ':' | '.')).unwrap_or(time.len());
                parts.add_date(date)?;
                (parts.clock, word) = (Some(&time[..end]), &time[end..]);
            }
            match word.trim_start_matches("utc").trim_start_matches("gmt") {
                "" | "z" | "at" => {}
                "am" | "a.m." => parts.afternoon = Some(false),
                "pm" | "p.m." => parts.afternoon = Some(true),
                offset if offset.starts_with(['+', '-']) && parts.clock.is_some() => parts.offset = Some(offset),
                _ => parts.add_date(word)?,
            }
        }
        Some(parts)
    }

    fn add_date(&mut self, word: &'a str) -> Option<()> {
        for part in word.split(MARKS).filter(|part| !part.is_empty() && named(part, &WEEKDAYS).is_none()) {
            let digits = ["st", "nd", "rd", "th"].iter().find_map(|suffix| part.strip_suffix(suffix)).unwrap_or(part);
            match named(part, &MONTHS) {
                Some(month) if self.month.is_none() => self.month = Some(month + 1),
                _ if digits.parse::<u16>().is_ok() => self.numbers.push(digits),
                _ => return None,
            }
        }
        Some(())
    }

    fn is_ambiguous(&self) -> bool {
        matches!(self.numbers[..], [a, b, year] if a.len() <= 2 && (a != b || year.len() != 4)) && self.month.is_none()
    }

    fn in_iso(&self, order: Order) -> Option<String> {
        let number = |text: &str| text.parse::<usize>().ok();
        let (year, month, day) = match (self.month, &self.numbers[..], order) {
            (Some(month), &[year, day], _) if year.len() == 4 => (year, month, day),
            (Some(month), &[day, year], _) => (year, month, day),
            (None, &[year, month, day], _) if year.len() == 4 => (year, number(month)?, day),
            (None, &[day, month, year], Order::DayFirst) | (None, &[month, day, year], Order::MonthFirst) => {
                (year, number(month)?, day)
            }
            _ => return None,
        };
        let year = match (year.len(), number(year)?) {
            (4, year) => year,
            (2, year @ 70..) => 1900 + year,
            (2, year) => 2000 + year,
            _ => return None,
        };
        let (hour, rest) = self.clock.unwrap_or("0:00").split_once(':')?;
        let hour = match (number(hour)?, self.afternoon) {
            (hour, None) => hour,
            (hour @ 1..=12, Some(afternoon)) => hour % 12 + 12 * usize::from(afternoon),
            _ => return None,
        };
        Some(format!("{year:04}-{month:02}-{:02}T{hour:02}:{rest}{}", number(day)?, self.offset.unwrap_or_default()))
    }
}

fn iso(text: &str) -> Option<Timestamp> {
    let civil = || text.parse::<jiff::civil::DateTime>().and_then(|time| jiff::tz::Offset::UTC.to_timestamp(time));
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
    let parts = Parts::of(&lower).ok_or_else(invalid)?;
    // Those who put dots in a date put the day first.
    let dotted = lower.split(' ').next().is_some_and(|date| date.matches('.').count() >= 2);
    let known = order.or(Order::shown_by(text)).or(dotted.then_some(Order::DayFirst));
    let time = parts.in_iso(known.unwrap_or(Order::DayFirst)).and_then(|text| iso(&text)).ok_or_else(invalid)?;
    if known.is_none() && parts.is_ambiguous() {
        return Err(Problem::new(
            format!("{} could have the day or the month first, and the first rows do not show which", quoted(text)),
            "put (dd/mm/yyyy) or (mm/dd/yyyy) after the column's name, in the header or in --columns; \
             or write the year first, like 2024-03-31",
        ));
    }
    Ok(time)
}

/// Seconds since 1970.
pub(crate) fn date(text: &str) -> Result<f64, Problem> {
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
