//! Whether a study's results bear out its claims.

use std::collections::BTreeSet;
use std::fmt;

use serde_json::{Value, json};

use super::claim::Reference;
use super::summary::{ROUNDING, Side, relative};
use super::{Cell, Claim, Expect, Results, axis_label};
use crate::stats::Estimate;

/// One comparison that a claim rests on.
#[derive(Clone, Debug)]
pub struct Check {
    /// The cell that the claim is about.
    pub cell: usize,
    /// The cell that it is compared with, unless the reference is a fixed value.
    pub against: Option<usize>,
    /// What sets this comparison apart from the claim's others.
    pub label: String,
    /// The cell's mean.
    pub measured: Option<Estimate>,
    /// The other cell's mean, or the fixed value.
    pub reference: Option<f64>,
    /// How far the mean is above the reference, as a fraction of it.
    pub relative: Option<f64>,
    /// Whether noise could explain the difference.
    pub within_noise: bool,
    /// Whether the comparison is void, because a run failed or the side that it favours finished fewer tasks.
    pub void: bool,
    /// Whether the claim holds here.
    pub holds: bool,
}

/// How a claim came out.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// In every comparison.
    Holds,
    /// Under this condition.
    HoldsOnlyWhen(String),
    /// In none.
    DoesNotHold,
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Holds => f.write_str("holds"),
            Self::HoldsOnlyWhen(condition) => write!(f, "holds only when {condition}"),
            Self::DoesNotHold => f.write_str("does not hold"),
        }
    }
}

/// A claim, with what was measured.
#[derive(Debug)]
pub struct Finding<'a> {
    /// The claim.
    pub claim: &'a Claim,
    /// Its comparisons.
    pub checks: Vec<Check>,
    /// The outcome.
    pub verdict: Verdict,
}

impl Results {
    /// Each claim of the study, judged.
    pub fn findings(&self) -> Vec<Finding<'_>> {
        self.study.claims.iter().map(|claim| self.judge(claim)).collect()
    }

    fn judge<'a>(&self, claim: &'a Claim) -> Finding<'a> {
        let mut checks: Vec<Check> = claim.pairs.iter().map(|&(cell, to)| self.check(claim, cell, to)).collect();
        let traits = self.traits(&checks);
        for (at, check) in checks.iter_mut().enumerate() {
            let known = traits.iter().filter_map(|(name, values)| Some(format!("{name} = {}", values[at]?)));
            check.label = known.collect::<Vec<_>>().join(", ");
        }
        let verdict = match checks.iter().filter(|check| check.holds).count() {
            0 => Verdict::DoesNotHold,
            all if all == checks.len() => Verdict::Holds,
            _ => Verdict::HoldsOnlyWhen(condition(&checks, &traits)),
        };
        Finding { claim, checks, verdict }
    }

    fn check(&self, claim: &Claim, cell: usize, to: Reference) -> Check {
        let measured = self.estimate(cell, claim.metric);
        let (against, reference, within_noise) = match to {
            Reference::Value(value) => (None, Some(value), measured.is_some_and(|own| own.covers(value))),
            Reference::Cell(other) => {
                let noise = self.difference(cell, other, claim.metric).is_some_and(|d| d.side == Side::WithinNoise);
                (Some(other), self.estimate(other, claim.metric).map(|theirs| theirs.mean), noise)
            }
        };
        let failed = [Some(cell), against].into_iter().flatten().any(|cell| self.failed_runs(cell) > 0);
        let void = failed || drops_work(self, claim, cell, against);
        let means = measured.map(|own| own.mean).zip(reference);
        let holds = !void && means.is_some_and(|(own, theirs)| stands(claim, own, theirs, within_noise));
        let relative = means.and_then(|(own, theirs)| relative(own - theirs, theirs));
        Check { cell, against, label: String::new(), measured, reference, relative, within_noise, void, holds }
    }

    /// What the checks differ in: a name, and each check's value.
    fn traits(&self, checks: &[Check]) -> Vec<(String, Vec<Option<&str>>)> {
        let cells = &self.study.cells;
        let mut traits: Vec<(String, Vec<Option<&str>>)> = Vec::new();
        for axis in self.study.axes.iter().map(String::as_str).chain(["policy"]) {
            let own: Vec<_> = checks.iter().map(|check| value_on(&cells[check.cell], axis)).collect();
            let theirs: Vec<_> = checks.iter().map(|check| value_on(&cells[check.against?], axis)).collect();
            let differs = theirs != own;
            traits.push((axis_label(axis), own));
            traits.extend(differs.then(|| (format!("the other {}", axis_label(axis)), theirs)));
        }
        traits.retain(|(_, values)| values.iter().any(|value| *value != values[0]));
        traits
    }
}

fn value_on<'a>(cell: &'a Cell, axis: &str) -> Option<&'a str> {
    if axis == "policy" { Some(&cell.family) } else { cell.settings.get(axis) }
}

/// Whether the side that the claim favours left more tasks unfinished than the other.
fn drops_work(results: &Results, claim: &Claim, cell: usize, against: Option<usize>) -> bool {
    let (own, theirs) = (results.unfinished(cell), against.map_or(0.0, |other| results.unfinished(other)));
    match claim.expect {
        Expect::Within | Expect::Equal => own != theirs,
        expect if matches!(expect, Expect::Above | Expect::AtLeast) == claim.metric.maximise => own > theirs,
        _ => theirs > own,
    }
}

fn stands(claim: &Claim, own: f64, reference: f64, within_noise: bool) -> bool {
    let (excess, margin, slack) = (own - reference, claim.margin * reference.abs(), ROUNDING * reference.abs());
    match claim.expect {
        Expect::Below => !within_noise && -excess > slack && -excess >= margin - slack,
        Expect::Above => !within_noise && excess > slack && excess >= margin - slack,
        Expect::AtMost => excess <= margin + slack,
        Expect::AtLeast => -excess <= margin + slack,
        Expect::Within => excess.abs() <= margin + slack,
        Expect::Equal => within_noise || excess.abs() <= slack,
    }
}

/// When a claim holds: the values of an axis under which it always does, for as few axes as will do, and then the
/// remaining checks one by one.
fn condition(checks: &[Check], traits: &[(String, Vec<Option<&str>>)]) -> String {
    let (mut left, mut parts) = ((0..checks.len()).filter(|&at| checks[at].holds).collect::<Vec<_>>(), Vec::new());
    while !left.is_empty() {
        let explained = traits.iter().map(|(name, values)| {
            let failing: BTreeSet<_> = (0..checks.len()).filter(|&at| !checks[at].holds).map(|at| values[at]).collect();
            let is_sure = |&at: &usize| values[at].is_some() && !failing.contains(&values[at]);
            let (sure, rest): (Vec<usize>, Vec<usize>) = left.iter().copied().partition(is_sure);
            let mut seen = BTreeSet::new();
            let sure: Vec<&str> = sure.into_iter().filter_map(|at| values[at]).filter(|v| seen.insert(*v)).collect();
            (format!("{name} = {}", sure.join(" or ")), rest)
        });
        let best = explained.min_by_key(|(_, rest)| rest.len()).filter(|(_, rest)| rest.len() < left.len());
        let Some((part, rest)) = best else { break };
        parts.push(part);
        left = rest;
    }
    parts.extend(left.into_iter().map(|at| checks[at].label.clone()));
    parts.join("; or ")
}

impl Finding<'_> {
    /// Its object in `summary.json`.
    pub(super) fn json(&self) -> Value {
        let (verdict, condition) = match &self.verdict {
            Verdict::HoldsOnlyWhen(condition) => ("holds only when".to_owned(), Some(condition)),
            verdict => (verdict.to_string(), None),
        };
        let checks = self.checks.iter().map(|check| {
            json!({
                "result": check.cell,
                "against": check.against,
                "measured": check.measured,
                "reference": check.reference,
                "relative": check.relative,
                "holds": check.holds,
            })
        });
        json!({
            "text": self.claim.text,
            "against": self.claim.reference,
            "ours": self.claim.is_ours,
            "metric": self.claim.metric.key,
            "verdict": verdict,
            "condition": condition,
            "checks": checks.collect::<Vec<_>>(),
        })
    }
}
