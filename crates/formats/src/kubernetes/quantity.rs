//! Quantities such as `250m`, `1.5Gi` and `12e6`, in exact integers.

use std::fmt;
use std::str::FromStr;

use serde::de::{self, Deserialize, Deserializer, Visitor};

use crate::Problem;
use crate::error::quoted;

/// Kubernetes caps a quantity at 2⁶³ − 1.
const MOST: u128 = i64::MAX as u128 * 1000;

/// The digits that are kept. With the largest suffix, 2⁶⁰, they still fit in 128 bits.
const DIGITS: usize = 20;

/// A quantity in thousandths, rounded up as Kubernetes rounds it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Quantity(u128);

impl Quantity {
    /// Its thousandths.
    pub fn thousandths(self) -> u128 {
        self.0
    }

    pub(super) fn plus(self, other: Self) -> Self {
        Self((self.0 + other.0).min(MOST))
    }
}

/// The powers of two and of ten that a suffix stands for.
fn scale(suffix: &str) -> Option<(u32, i64)> {
    if let Some(at) = ["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"].iter().position(|&own| own == suffix) {
        return Some((10 * (at as u32 + 1), 0));
    }
    match ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"].iter().position(|&own| own == suffix) {
        Some(at) => Some((0, 3 * at as i64 - 9)),
        None => Some((0, suffix.strip_prefix(['e', 'E'])?.parse::<i32>().ok()?.into())),
    }
}

impl FromStr for Quantity {
    type Err = Problem;

    fn from_str(text: &str) -> Result<Self, Problem> {
        let wrong = || Problem::new(format!("{} is not a quantity", quoted(text)), "write it like 2, 250m or 1.5Gi");
        let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
        let (number, suffix) =
            unsigned.split_at(unsigned.find(|c| !matches!(c, '0'..='9' | '.')).unwrap_or(unsigned.len()));
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        if fraction.contains('.') || whole.len() + fraction.len() == 0 {
            return Err(wrong());
        }
        let (twos, tens) = scale(suffix).ok_or_else(wrong)?;
        let digits = || whole.bytes().chain(fraction.bytes()).skip_while(|&digit| digit == b'0');
        let kept = digits().take(DIGITS).fold(0, |value, digit| value * 10 + u128::from(digit - b'0'));
        let value = (kept + u128::from(digits().skip(DIGITS).any(|digit| digit != b'0'))) << twos;
        if value == 0 {
            return Ok(Self(0));
        }
        if text.starts_with('-') {
            return Err(Problem::new(format!("{} is negative", quoted(text)), "write zero or more"));
        }
        let tens = tens + 3 + digits().skip(DIGITS).count() as i64 - fraction.len() as i64;
        let factor = 10u128.saturating_pow(tens.unsigned_abs().min(99) as u32);
        Ok(Self(if tens < 0 { value.div_ceil(factor) } else { value.saturating_mul(factor) }.min(MOST)))
    }
}

struct Spelling;

impl Visitor<'_> for Spelling {
    type Value = Quantity;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a quantity")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Quantity, E> {
        text.trim().parse().map_err(|problem: Problem| E::custom(problem.cause))
    }

    fn visit_u64<E: de::Error>(self, number: u64) -> Result<Quantity, E> {
        self.visit_str(&number.to_string())
    }

    fn visit_f64<E: de::Error>(self, number: f64) -> Result<Quantity, E> {
        self.visit_str(&number.to_string())
    }
}

impl<'de> Deserialize<'de> for Quantity {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Spelling)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn thousandths(text: &str) -> Option<u128> {
        text.parse().ok().map(Quantity::thousandths)
    }

    #[test]
    fn every_notation_is_exact_and_rounds_up() {
        for (text, expected) in [
            ("2", 2000),
            ("250m", 250),
            ("+.5", 500),
            ("5.", 5000),
            ("0.1m", 1),
            ("1500001n", 2),
            ("1.5Ki", 1_536_000),
            ("1E", 10u128.pow(21)),
            ("1E3", 1_000_000),
            ("12e-2", 120),
            ("1e-999999", 1),
            ("1.0000000000000000000000001", 1001),
            ("-0", 0),
            ("8Ei", MOST),
            ("1e999999", MOST),
        ] {
            assert_eq!(thousandths(text), Some(expected), "{text}");
        }
    }

    #[test]
    fn other_spellings_are_refused() {
        for text in ["", ".", "Gi", "1K", "1GB", "1gi", "1 Gi", "1.2.3", "1e", "1e1.5", "-1", "1,5", "١"] {
            assert_eq!(thousandths(text), None, "{text}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn any_text_gives_a_value_in_range_or_an_error(text in "[-+]?[0-9.]{0,45}[eEKMimné]{0,2}-?[0-9]{0,11}") {
            prop_assert!(thousandths(&text).is_none_or(|value| value <= MOST));
        }
    }
}
