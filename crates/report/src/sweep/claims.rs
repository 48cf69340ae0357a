//! Claims with their verdicts, and the report of a paper.

use loadloom_study::sweep::{Check, Finding, Results, Verdict};

use super::{ROWS_SHOWN, cautions, figures, mean, provenance, signed, span};
use crate::escape_controls;
use crate::page::{Cell, Page, Section, Table};
use crate::terminal;
use crate::units::{self, count, counted};

/// The most comparisons of one claim that the terminal lists.
const CHECKS_SHOWN: usize = 12;

const HEADINGS: [&str; 5] = ["where", "measured", "reference", "difference", "holds"];

/// A comparison, under [`HEADINGS`].
fn row(finding: &Finding<'_>, check: &Check) -> [String; 5] {
    let metric = finding.claim.metric;
    let reference = check.reference.map_or("-".to_owned(), |value| units::value(metric.unit, value));
    let noise = if check.within_noise { " within noise" } else { "" };
    let difference = check.relative.map_or("-".to_owned(), signed) + noise;
    let holds = match (check.holds, check.void) {
        (true, _) => "yes",
        (_, true) => "no: runs failed or tasks were dropped",
        _ => "no",
    };
    [check.label.clone(), mean(metric, check.measured), reference, difference, holds.to_owned()]
}

/// What was measured, over all of a claim's comparisons.
fn measured(finding: &Finding<'_>) -> String {
    let (metric, checks) = (finding.claim.metric, &finding.checks);
    let means = span(checks.iter().filter_map(|check| Some(check.measured?.mean)), |x| units::value(metric.unit, x));
    let relative = span(checks.iter().filter_map(|check| check.relative), signed);
    format!("{} {means}; against the reference, {relative}", metric.label)
}

/// Each claim with its verdict and its comparisons.
pub fn claims_text(results: &Results) -> String {
    let text = |finding: &Finding<'_>| {
        let mut headings = HEADINGS.map(str::to_owned);
        finding.claim.metric.label.clone_into(&mut headings[1]);
        let rows = std::iter::once(headings).chain(finding.checks.iter().map(|check| row(finding, check)));
        let skipped = usize::from(finding.checks.len() == 1);
        let details = match finding.checks.len() {
            ..=CHECKS_SHOWN => {
                terminal::table(rows.map(|row| row[skipped..].iter().map(|x| escape_controls(x)).collect()), 1)
            }
            checks => format!("in {}: {}", counted(checks, "comparison"), measured(finding)),
        };
        let details: String = details.lines().map(|line| format!("    {line}\n")).collect();
        format!(
            "\n{}\n  Verdict: {}\n{details}",
            escape_controls(&finding.claim.text),
            escape_controls(&finding.verdict.to_string())
        )
    };
    results.findings().iter().map(text).collect()
}

/// How many claims hold, in a sentence.
pub fn tally(all: &[Results]) -> String {
    let verdicts: Vec<Verdict> = all.iter().flat_map(Results::findings).map(|finding| finding.verdict).collect();
    let those = |wanted: Verdict| verdicts.iter().filter(|&verdict| *verdict == wanted).count();
    let (holding, failing) = (those(Verdict::Holds), those(Verdict::DoesNotHold));
    let counts = [(holding, "in full"), (verdicts.len() - holding - failing, "only in part"), (failing, "not at all")];
    let parts =
        counts.iter().filter(|(claims, _)| *claims > 0).map(|(claims, how)| format!("{} {how}", count(*claims)));
    format!("Of {}, the runs bear out {}.", counted(verdicts.len(), "claim"), parts.collect::<Vec<_>>().join(", "))
}

/// The claims of some studies, and the comparisons behind them.
pub(super) fn section(all: &[Results]) -> Section {
    let findings: Vec<Finding<'_>> = all.iter().flat_map(Results::findings).collect();
    let claims = findings.iter().zip(1..).map(|(finding, number)| {
        let texts = [finding.claim.text.clone(), measured(finding), finding.verdict.to_string()];
        std::iter::once(Cell::count(number)).chain(texts.map(Cell::text)).collect()
    });
    let checks = findings.iter().zip(1..).flat_map(|(finding, number)| {
        finding.checks.iter().map(move |check| {
            let [label, own, reference, difference, holds] = row(finding, check);
            let sorted = |text, value: Option<f64>| Cell::number(text, value.unwrap_or(f64::NAN));
            vec![
                Cell::count(number),
                Cell::text(label),
                sorted(own, check.measured.map(|estimate| estimate.mean)),
                sorted(reference, check.reference),
                sorted(difference, check.relative),
                Cell::text(holds),
            ]
        })
    });
    let headings = std::iter::once("claim").chain(HEADINGS);
    Section::new("Claims")
        .table(Table::new("Claims", ["#", "claim", "measured", "verdict"]).rows(claims))
        .table(Table::new("Comparisons behind the claims", headings).rows(checks.take(ROWS_SHOWN)))
}

/// The report of a paper: its claims, and then each study's figures.
pub fn paper_page(title: &str, all: &[Results]) -> Page {
    let notes = |results| cautions(results).into_iter().map(move |note| format!("{}: {note}.", title_of(results)));
    let page = Page::new(title, tally(all)).notes(all.iter().flat_map(notes)).section(section(all));
    let add =
        |page: Page, results| page.section(figures(results, title_of(results), &format!("{}: ", title_of(results))));
    all.iter().fold(page, add).section(provenance(all))
}

fn title_of(results: &Results) -> &str {
    &results.study.title
}
