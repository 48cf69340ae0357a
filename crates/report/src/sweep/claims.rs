//! Claims with their verdicts, and the report of a paper.

use loadloom_study::sweep::{Check, Finding, Results, Upset, Verdict};

use super::{ROWS_SHOWN, cautions, figures, means, provenance, signed, span};
use crate::escape_controls;
use crate::page::{Cell, Page, Section, Table};
use crate::terminal;
use crate::units::{self, ColumnUnit, count, counted};

/// The most comparisons of one claim that the terminal lists.
const CHECKS_SHOWN: usize = 12;

const HEADINGS: [&str; 5] = ["where", "measured", "reference", "difference", "holds"];

fn unit_of(finding: &Finding<'_>) -> ColumnUnit {
    ColumnUnit::of(finding.claim.metric.unit, finding.checks.iter().filter_map(|check| Some(check.measured?.mean)))
}

/// A comparison, under [`HEADINGS`].
fn row(unit: ColumnUnit, check: &Check) -> [String; 5] {
    let measured = check.measured.map_or("-".to_owned(), |known| unit.show(known.mean, known.half_width()));
    let reference = check.reference.map_or("-".to_owned(), |value| unit.show(value, None));
    let noise = if check.within_noise { " within noise" } else { "" };
    let difference = check.relative.map_or("-".to_owned(), signed) + noise;
    let holds = match (check.holds, check.void) {
        (true, _) => "yes",
        (_, true) => "no: runs failed or tasks were dropped",
        _ => "no",
    };
    [check.label.clone(), measured, reference, difference, holds.to_owned()]
}

/// What was measured, over all of a claim's comparisons.
fn measured(finding: &Finding<'_>) -> String {
    let (metric, checks) = (finding.claim.metric, &finding.checks);
    let means = span(checks.iter().filter_map(|check| Some(check.measured?.mean)), |x| units::value(metric.unit, x));
    let relative = span(checks.iter().filter_map(|check| check.relative), signed);
    format!("{} {means}; against the reference, {relative}", metric.label)
}

fn wording(finding: &Finding<'_>) -> String {
    format!("{}{}", finding.claim.text, if finding.claim.is_ours { " (our claim, not the paper's)" } else { "" })
}

/// A sentence for each policy that beats the proposed one.
pub(super) fn upsets(results: &Results) -> Vec<String> {
    let (study, metric) = (&results.study, results.study.metrics[0]);
    let line = |upset: &Upset<'_>| {
        let means =
            [upset.result, upset.against].map(|cell| results.estimate(cell, metric).map_or(f64::NAN, |it| it.mean));
        let [own, theirs] = means.map(|mean| ColumnUnit::of(metric.unit, means).show(mean, None));
        let (cell, all) = (&study.cells[upset.against], count(study.points.len()));
        let setting = match study.points[cell.point].settings.describe(&study.varying_axes()) {
            setting if setting.is_empty() => String::new(),
            setting => format!(" in {} of {all} settings, most with {setting}", count(upset.settings)),
        };
        let figures = format!("{own} against {theirs} ({})", signed(upset.relative));
        format!("{}: {} beats {} on {}{setting}: {figures}.", study.title, upset.policy, cell.policy, metric.label)
    };
    results.upsets().iter().map(line).collect()
}

/// Each claim with its verdict and its comparisons.
pub fn claims_text(results: &Results) -> String {
    let text = |finding: &Finding<'_>| {
        let mut headings = HEADINGS.map(str::to_owned);
        finding.claim.metric.label.clone_into(&mut headings[1]);
        let unit = unit_of(finding);
        let rows = std::iter::once(headings).chain(finding.checks.iter().map(|check| row(unit, check)));
        let skipped = usize::from(finding.checks.len() == 1);
        let details = match finding.checks.len() {
            ..=CHECKS_SHOWN => terminal::table_within(
                terminal::WIDTH - 4,
                rows.map(|row| row[skipped..].iter().map(|x| escape_controls(x)).collect()),
                1,
            ),
            checks => {
                let line = format!("in {}: {}", counted(checks, "comparison"), measured(finding));
                terminal::table_within(terminal::WIDTH - 4, [vec![line]], 1)
            }
        };
        let details: String = details.lines().map(|line| format!("    {line}\n")).collect();
        format!(
            "\n{}\n  Study: {}\n  Against: {}\n  Verdict: {}\n{details}",
            escape_controls(&wording(finding)),
            escape_controls(title_of(results)),
            escape_controls(&finding.claim.reference),
            escape_controls(&finding.verdict.to_string())
        )
    };
    let upsets = upsets(results).into_iter().map(|line| format!("\n{}\n", escape_controls(&line)));
    results.findings().iter().map(text).chain(upsets).collect()
}

/// How many claims hold: a sentence for the paper's, and one for our own.
pub fn tally(all: &[Results]) -> String {
    let findings: Vec<Finding<'_>> = all.iter().flat_map(Results::findings).collect();
    let sentence = |(is_ours, noun, whose): (bool, &str, &str)| {
        let verdicts = Vec::from_iter(findings.iter().filter(|it| it.claim.is_ours == is_ours).map(|it| &it.verdict));
        let those = |wanted: Verdict| verdicts.iter().filter(|&&verdict| *verdict == wanted).count();
        let (holding, failing) = (those(Verdict::Holds), those(Verdict::DoesNotHold));
        let counts =
            [(holding, "in full"), (verdicts.len() - holding - failing, "only in part"), (failing, "not at all")];
        let parts =
            counts.iter().filter(|(claims, _)| *claims > 0).map(|(claims, how)| format!("{} {how}", count(*claims)));
        let (claims, parts) = (counted(verdicts.len(), noun), Vec::from_iter(parts).join(", "));
        (!verdicts.is_empty()).then(|| format!("Of {claims}{whose}, the runs bear out {parts}."))
    };
    let kinds = [(false, "claim", ""), (true, "further claim", " of our own")];
    Vec::from_iter(kinds.into_iter().filter_map(sentence)).join(" ")
}

/// The claims of some studies, and the comparisons behind them.
pub(super) fn section(all: &[Results]) -> Section {
    let judged = all.iter().flat_map(|results| results.findings().into_iter().map(|it| (it, title_of(results))));
    let (findings, studies): (Vec<Finding<'_>>, Vec<&str>) = judged.unzip();
    let claims = findings.iter().zip(studies).zip(1..).map(|((finding, study), number)| {
        let (reference, verdict) = (finding.claim.reference.clone(), finding.verdict.to_string());
        let texts = [wording(finding), study.to_owned(), reference, measured(finding), verdict];
        std::iter::once(Cell::count(number)).chain(texts.map(Cell::text)).collect()
    });
    let checks = findings.iter().zip(1..).flat_map(|(finding, number)| {
        let unit = unit_of(finding);
        finding.checks.iter().map(move |check| {
            let [label, own, reference, difference, holds] = row(unit, check);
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
        .table(Table::new("Claims", ["#", "claim", "study", "against", "measured", "verdict"]).keys(2).rows(claims))
        .table(Table::new("Comparisons behind the claims", headings).keys(2).rows(checks.take(ROWS_SHOWN)))
}

/// The report of a paper: the counterparts of its figures, its claims, and each study's means.
pub fn paper_page(title: &str, all: &[Results]) -> Page {
    let notes = |results| cautions(results).into_iter().map(move |note| format!("{}: {note}.", title_of(results)));
    let page = Page::new(title, tally(all)).notes(all.iter().flat_map(notes)).notes(all.iter().flat_map(upsets));
    let tables = all.iter().map(|results| means(results, title_of(results)));
    let page = page.section(figures::section(all)).section(section(all));
    page.section(tables.fold(Section::new("Means"), Section::table)).section(provenance(all))
}

fn title_of(results: &Results) -> &str {
    &results.study.title
}
