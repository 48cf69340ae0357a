//! Numbers, durations, sizes and dates, as people write them.

use loadloom_core::{Amounts, MAX_SECONDS, Resource};

pub use super::dates::{date, looks_like_date};
use crate::Problem;
use crate::error::quoted;

const MIB: f64 = 1024.0 * 1024.0;

/// A price without the sign of its currency.
pub(crate) fn without_currency(text: &str) -> &str {
    text.trim_matches(|c: char| "$€£¥₹".contains(c) || c.is_whitespace())
}

/// Whether a cell is one of the usual ways of saying that its value is not known.
pub(crate) fn is_unknown(text: &str) -> bool {
    ["", "-", "?", "-1", "-1.0", "-1,0", "na", "n/a", "null", "none", "unknown"]
        .iter()
        .any(|it| text.eq_ignore_ascii_case(it))
}

/// The decimal mark of a file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Decimal {
    /// `1.5`
    #[default]
    Point,
    /// `1,5`
    Comma,
    /// The user has said that it is the point, so `1,234` is thousands.
    StatedPoint,
    /// The user has said that it is the comma, so `1.234` is thousands.
    StatedComma,
}

/// Whether `text` is digits in groups of three, like `1,234,567`.
pub(super) fn is_grouped(text: &str, mark: char) -> bool {
    let digits = |group: &str| group.bytes().all(|byte| byte.is_ascii_digit());
    let Some((first, rest)) = text.trim_start_matches(['-', '+']).split_once(mark) else { return false };
    (1..=3).contains(&first.len())
        && digits(first)
        && !first.starts_with('0')
        && rest.split(mark).all(|g| g.len() == 3 && digits(g))
}

/// Splits a number from the unit after it.
fn split_unit(text: &str) -> (&str, &str) {
    let bytes = text.as_bytes();
    let exponent =
        |at: usize| matches!(bytes[at..], [b'e' | b'E', b'0'..=b'9', ..] | [b'e' | b'E', b'+' | b'-', b'0'..=b'9', ..]);
    let end = text.char_indices().find(|&(at, c)| c.is_alphabetic() && !exponent(at)).map_or(text.len(), |(at, _)| at);
    (text[..end].trim_end(), &text[end..])
}

/// Reads up to 15 plain digits with an optional point. Both the digits and the power of ten are then exact, so one
/// division gives the correctly rounded value.
#[inline]
pub(crate) fn plain_number(bytes: &[u8]) -> Option<f64> {
    const POWERS: [f64; 16] = [1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15];
    if bytes.is_empty() || bytes.len() > 15 {
        return None;
    }
    let mut digits = 0i64;
    let mut take_digits = |bytes: &[u8]| {
        let values = bytes.iter().map(|byte| byte.wrapping_sub(b'0')).take_while(|&value| value < 10);
        values.map(|value| digits = digits * 10 + i64::from(value)).count()
    };
    match bytes.split_at(take_digits(bytes)) {
        (_, []) => Some(digits as f64),
        ([_, ..], [b'.', fraction @ ..]) if take_digits(fraction) == fraction.len() => {
            Some(digits as f64 / POWERS[fraction.len()])
        }
        _ => None,
    }
}

impl Decimal {
    /// The mark that `cells` show. A file with semicolons between its cells can have either, so if all its marks could
    /// also separate thousands, the error is one such number.
    pub(crate) fn judge<'a>(cells: impl Iterator<Item = &'a str>, semicolons: bool) -> Result<Self, &'a str> {
        let mut doubtful = None;
        for number in
            cells.map(|cell| split_unit(without_currency(cell)).0).filter(|number| !number.contains([':', '/']))
        {
            let Some(last) = number.rfind(['.', ',']) else { continue };
            let (mark, decimal) = if number[last..].starts_with(',') { (',', Self::Comma) } else { ('.', Self::Point) };
            match (number.matches(mark).count(), is_grouped(number, mark), decimal) {
                (1, false, _) => return Ok(decimal),
                (1, true, _) => doubtful = doubtful.or(Some(number)),
                // `1.234.567` can only be thousands.
                (_, true, Self::Point) => return Ok(Self::Comma),
                (_, true, Self::Comma) => return Ok(Self::Point),
                _ => {}
            }
        }
        doubtful.filter(|_| semicolons).map_or(Ok(Self::Point), Err)
    }

    /// A finite number of either sign.
    #[inline]
    pub fn signed(self, text: &str) -> Result<f64, Problem> {
        self.plain(text).map_or_else(|| self.spelled(text), Ok)
    }

    #[inline]
    fn plain(self, text: &str) -> Option<f64> {
        if self == Self::Point { plain_number(text.as_bytes()) } else { None }
    }

    fn spelled(self, text: &str) -> Result<f64, Problem> {
        let (mark, group) = if matches!(self, Self::Point | Self::StatedPoint) { ('.', ',') } else { (',', '.') };
        let is_stated = matches!(self, Self::StatedPoint | Self::StatedComma);
        let (whole, fraction) = text.split_once(mark).map_or((text, None), |(whole, fraction)| (whole, Some(fraction)));
        if !is_stated && fraction.is_none() && whole.matches(group).count() == 1 && is_grouped(whole, group) {
            let cause = format!("{} could be thousands or a decimal fraction", quoted(text));
            return Err(Problem::new(
                cause,
                format!("write it without separators, and with `{mark}` before any decimals"),
            ));
        }
        let grouping = [group, ' ', '\u{a0}', '\u{202f}', '\'', '_'].into_iter().find(|&mark| is_grouped(whole, mark));
        let mut plain = grouping.map_or_else(|| whole.to_owned(), |mark| whole.replace(mark, ""));
        fraction.into_iter().for_each(|fraction| plain.extend([".", fraction]));
        match plain.replace('−', "-").parse::<f64>() {
            Ok(value) if value.is_finite() => Ok(value),
            Ok(_) => Err(Problem::new(format!("{} is not a finite number", quoted(text)), "write a number")),
            Err(_) if text.is_empty() => Err(Problem::new("the value is empty", "write a number")),
            Err(_) => {
                Err(Problem::new(format!("{} is not a number", quoted(text)), format!("write one like 12 or 0{mark}5")))
            }
        }
    }

    /// A number from 0 to 10¹⁸.
    #[inline]
    pub fn number(self, text: &str) -> Result<f64, Problem> {
        self.plain(text).map_or_else(|| in_range(text, self.spelled(text)?, MAX_SECONDS), Ok)
    }

    /// A whole number from `least` to `most`.
    pub fn count(self, text: &str, least: usize, most: usize) -> Result<usize, Problem> {
        let value = self.signed(text)?;
        if value.fract() != 0.0 || value < least as f64 || value > most as f64 {
            let cause = format!("{} is not a whole number from {least} to {most}", quoted(text));
            return Err(Problem::new(cause, "write one that is"));
        }
        Ok(value as usize)
    }

    /// Seconds, from a bare number or from `90s`, `1h30m`, `PT1H30M`, `01:30:00`, `1-02:00:00` or `1 day, 2:00:00`.
    #[inline]
    pub fn duration(self, text: &str) -> Result<f64, Problem> {
        self.plain(text).map_or_else(|| in_range(text, self.spelled_duration(text)?, MAX_SECONDS), Ok)
    }

    fn spelled_duration(self, text: &str) -> Result<f64, Problem> {
        let wrong =
            || Problem::new(format!("{} is not a duration", quoted(text)), "write seconds, or like 1h30m or 01:30:00");
        if text.starts_with('P') {
            let days = jiff::SpanRelativeTo::days_are_24_hours();
            return text
                .parse()
                .and_then(|span: jiff::Span| span.total((jiff::Unit::Second, days)))
                .map_err(|_| wrong());
        }
        if text.contains(':') {
            let after_days =
                || ["-", " days, ", " day, ", " days ", " day "].iter().find_map(|end| text.split_once(end));
            let (days, clock) = after_days().unwrap_or(("0", text));
            let parts: Result<Vec<f64>, _> =
                std::iter::once(days).chain(clock.split(':')).map(|part| self.number(part)).collect();
            return match parts.map_err(|_| wrong())?[..] {
                [days, hours, minutes, seconds] => Ok(((days * 24.0 + hours) * 60.0 + minutes) * 60.0 + seconds),
                [_, _, _] => Err(Problem::new(
                    format!("{} could be hours and minutes, or minutes and seconds", quoted(text)),
                    "write all three parts, like 01:30:00; or, in a table, put (h:mm) or (mm:ss) after the column's name",
                )),
                _ => Err(wrong()),
            };
        }
        let (number, unit) = split_unit(text);
        if !number.contains(|c: char| c.is_ascii_digit()) || unit.is_empty() || number.starts_with('-') {
            return self.spelled(if number.len() > 1 { number } else { text });
        }
        let (mut rest, mut total) = (text, 0.0);
        while !rest.is_empty() {
            let (number, after) = split_unit(rest);
            let (unit, after) = after.split_at(after.find(|c: char| !c.is_alphabetic()).unwrap_or(after.len()));
            let value = in_range(number, self.signed(number)?, f64::MAX)?;
            total += match unit.to_lowercase().as_str() {
                "ns" | "nanoseconds" => value / 1e9,
                "us" | "µs" | "microseconds" => value / 1e6,
                "ms" | "msec" | "millis" | "milliseconds" => value / 1000.0,
                "s" | "sec" | "secs" | "second" | "seconds" => value,
                "m" | "min" | "mins" | "minute" | "minutes" => value * 60.0,
                "h" | "hr" | "hrs" | "hour" | "hours" => value * 3600.0,
                "d" | "day" | "days" => value * 86_400.0,
                _ => return Err(wrong()),
            };
            rest = after.trim_start();
        }
        Ok(total)
    }

    /// MiB, from a bare number or from `4GiB`, `4G` (both binary) or `4GB` (decimal).
    pub fn size(self, text: &str) -> Result<f64, Problem> {
        let (number, unit) = split_unit(text);
        if number.is_empty() || unit.is_empty() {
            return self.number(text);
        }
        let unit = unit.to_lowercase();
        let power = "kmgtp".find(|prefix| unit.starts_with(prefix)).map_or(0, |at| at as u32 + 1);
        let bytes = match (power, &unit[power.min(1) as usize..]) {
            (0, "b" | "byte" | "bytes") => 1.0,
            (1.., "" | "i" | "ib") => 1024u64.pow(power) as f64,
            (1.., "b") => 1000u64.pow(power) as f64,
            (_, "bit" | "bps") => 1000u64.pow(power) as f64 / 8.0,
            _ => {
                return Err(Problem::new(
                    format!("{} is not a size", quoted(text)),
                    "write MiB, or like 512MiB or 4GiB",
                ));
            }
        };
        in_range(text, self.signed(number)? * bytes / MIB, MAX_SECONDS)
    }

    /// MiB/s: a size, which may end in `/s`; or bits, as in `10Gbit/s`.
    pub fn rate(self, text: &str) -> Result<f64, Problem> {
        match text.strip_suffix("b/s").filter(|size| size.ends_with(['k', 'K', 'M', 'G', 'T'])) {
            Some(size) => self.size(&format!("{size}bit")),
            None => self.size(text.strip_suffix("/s").unwrap_or(text)),
        }
    }

    /// An amount of `resource`, in its own unit.
    #[inline]
    pub fn amount(self, resource: Resource, text: &str) -> Result<f64, Problem> {
        let spelled = || match resource {
            Resource::Memory => self.size(text),
            Resource::Io => self.rate(text),
            Resource::Gpus if text.starts_with("gpu:") => Ok(crate::slurm::gres_gpus(text)?.unwrap_or(0.0)),
            _ => self.number(text),
        };
        in_range(text, self.plain(text).map_or_else(spelled, Ok)?, Amounts::limit(resource))
    }
}

#[inline]
fn in_range(text: &str, value: f64, most: f64) -> Result<f64, Problem> {
    if value < 0.0 {
        Err(Problem::new(format!("{} is negative", quoted(text)), "write zero or more"))
    } else if value > most {
        Err(Problem::new(format!("{} is over the limit of {most:e}", quoted(text)), "check the value and its unit"))
    } else {
        Ok(value + 0.0)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::Decimal::{Comma, Point};
    use super::*;

    #[test]
    fn durations_are_read_in_their_usual_spellings() {
        for (text, seconds) in [
            ("90", 90.0),
            ("90s", 90.0),
            ("1e3", 1000.0),
            ("1h30m", 5400.0),
            ("1.5 hours", 5400.0),
            ("1m 20s", 80.0),
            ("250ms", 0.25),
            ("01:30:00", 5400.0),
            ("1-02:00:00", 93_600.0),
            ("1 day, 2:00:00", 93_600.0),
            ("0 days 01:30:00", 5400.0),
            ("P1DT2H", 93_600.0),
            ("1,234.5", 1234.5),
            ("1 234 567", 1_234_567.0),
        ] {
            assert_eq!(Point.duration(text), Ok(seconds), "{text}");
        }
        assert_eq!(Comma.duration("1.234,5"), Ok(1234.5));
        assert_eq!(Comma.duration("1,5h"), Ok(5400.0));
    }

    #[test]
    fn doubtful_values_are_refused_with_the_cause() {
        for (text, cause) in [
            ("1,234", "thousands"),
            ("1:30", "hours and minutes"),
            ("-5", "negative"),
            ("-5s", "negative"),
            ("NaN", "finite"),
            ("inf", "finite"),
            ("-inf", "finite"),
            ("1e999", "finite"),
            ("1e19", "limit"),
            ("5 apples", "not a duration"),
            ("1h30", "not a duration"),
            ("abc", "not a number"),
        ] {
            let problem = Point.duration(text).unwrap_err();
            assert!(problem.cause.contains(cause), "{text}: {problem}");
        }
    }

    #[test]
    fn sizes_are_binary_unless_they_end_in_a_plain_b() {
        for (text, mib) in [("512", 512.0), ("4GiB", 4096.0), ("4 G", 4096.0), ("2048Ki", 2.0), ("1MB", 1e6 / MIB)] {
            assert_eq!(Point.size(text), Ok(mib), "{text}");
        }
        assert_eq!(Point.rate("1GiB/s"), Ok(1024.0));
        assert_eq!(Point.rate("8Gb/s"), Ok(1e9 / MIB));
        assert!(Point.size("4 gallons").is_err());
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 3000, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn the_fast_path_rounds_as_the_standard_library_does(text in "[0-9]{1,9}(\\.[0-9]{0,9})?") {
            prop_assert_eq!(Point.number(&text), Ok(text.parse::<f64>().unwrap()));
        }

        #[test]
        fn any_text_gives_a_value_in_range_or_an_error(text in "[-+0-9eE.,:/ hmsGiBé\u{a0}İ]{0,10}") {
            for decimal in [Point, Comma] {
                let values = [decimal.duration(&text), decimal.rate(&text), date(&text)];
                prop_assert!(values.into_iter().flatten().all(|value| (0.0..=MAX_SECONDS).contains(&value)));
            }
        }
    }
}
