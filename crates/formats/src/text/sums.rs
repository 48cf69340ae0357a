//! The rows of sums and means that people put below a table.

/// Why such a row is skipped.
pub(crate) const SUMS_ROW: &str = "a row of sums or means";

/// A sum that was typed, or is shown rounded, may be off by this share.
const ROUNDING: f64 = 0.005;

/// What the name of a row says that it may hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Label {
    /// The sums, by a word that few would call a task.
    Total,
    /// The sums, by a word that is also a good name for a task, or by none.
    Sum,
    /// Another figure of the rows above.
    Statistic,
}

impl Label {
    #[inline(always)]
    pub(crate) fn of(name: &str) -> Option<Self> {
        match name.as_bytes().last() {
            Some(b'0'..=b'9') => None,
            _ if name.len() > 24 => None,
            _ => Self::of_words(name),
        }
    }

    fn of_words(name: &str) -> Option<Self> {
        let name = name.trim_matches(['*', ':', ' ']);
        let (first, last) = (name.split(' ').next()?, name.rsplit(' ').next()?);
        let among = |word: &str, list: &[&str]| list.iter().any(|own| own.eq_ignore_ascii_case(word));
        let totals =
            ["total", "totals", "subtotal", "gesamt", "summe", "totale", "totaal", "Σ", "合计", "总计", "合計"];
        if among(first, &totals) || among(last, &totals) {
            Some(Self::Total)
        } else if among(name, &["", "sum", "sums", "all", "overall"]) {
            Some(Self::Sum)
        } else {
            let figures =
                ["average", "avg", "mean", "median", "min", "minimum", "max", "maximum", "std", "stdev", "count"];
            among(name, &figures).then_some(Self::Statistic)
        }
    }
}

/// The figures of one column's rows so far.
pub(crate) struct Sums {
    count: f64,
    sum: f64,
    least: f64,
    most: f64,
    /// The sum at the last row of sums, if there was one.
    subtotal: Option<f64>,
}

impl Default for Sums {
    fn default() -> Self {
        Self { count: 0.0, sum: 0.0, least: f64::INFINITY, most: 0.0, subtotal: None }
    }
}

impl Sums {
    #[inline(always)]
    pub(crate) fn add(&mut self, value: f64) {
        (self.count, self.sum) = (self.count + 1.0, self.sum + value);
        self.least = if value < self.least { value } else { self.least };
        self.most = if value > self.most { value } else { self.most };
    }

    /// Whether a row with this label and value sums up those above.
    #[cold]
    pub(crate) fn is_summary(&mut self, label: Label, value: f64) -> bool {
        let is = |figure: f64| (value - figure).abs() <= ROUNDING * figure;
        let found = match label {
            _ if self.count == 0.0 => false,
            Label::Total => is(self.sum) || self.subtotal.is_some_and(|before| is(self.sum - before)),
            Label::Sum => is(self.sum) && self.count > 1.0,
            // Tasks can be called `min` and `max` too, so one alone says too little.
            Label::Statistic if self.subtotal.is_none() => is(self.sum / self.count) && self.least < self.most,
            Label::Statistic => self.subtotal == Some(self.sum),
        };
        self.subtotal = if found { Some(self.sum) } else { self.subtotal };
        found
    }

    /// Whether a value, which is among the rows, is the sum of the others.
    pub(crate) fn is_half(&self, value: f64) -> bool {
        self.count > 2.0 && value > 0.0 && (self.sum - 2.0 * value).abs() <= ROUNDING * value
    }

    /// Whether a value could be a sum that is out of date.
    pub(crate) fn could_be_sum(&self, value: f64) -> bool {
        self.count > 1.0 && value > self.most
    }
}
