//! What to buy, for the terminal and as a page.

use loadloom_study::Scenario;
use loadloom_study::size::{Goal, MachineType, Question, Sizing, Trial};
use loadloom_study::{Metric, Unit};

use crate::chart::{Axis, Chart, Point, Series};
use crate::escape_controls;
use crate::page::{Cell, Page, Section, Table};
use crate::runs::{assumed, settings};
use crate::terminal;
use crate::units::{self, count, counted};

/// How many mixes the terminal shows on each side of the best.
const AROUND: usize = 6;

/// A logged mean wait of so many times the replayed one gets a caution.
const FAR: f64 = 1.5;

/// Money, with cents and whatever further digits it has.
fn money(value: f64) -> String {
    let digits = format!("{value:.6}");
    let (cents, rest) = digits.split_at(digits.len() - 4);
    format!("{cents}{}", rest.trim_end_matches('0'))
}

/// What is bought, added or removed.
fn mix(sizing: &Sizing, trial: &Trial) -> String {
    let each = sizing.stock.types.iter().zip(&trial.counts);
    let each =
        each.map(|(kind, &kept)| (kind, if sizing.question == Question::Remove { kind.most - kept } else { kept }));
    let named = each.filter(|&(_, machines)| machines > 0).map(|(kind, machines)| {
        if kind.is_rented() {
            format!("{} as needed", kind.name)
        } else {
            format!("{} × {}", count(machines as usize), kind.name)
        }
    });
    Some(Vec::from_iter(named).join(" + ")).filter(|text| !text.is_empty()).unwrap_or("nothing".to_owned())
}

/// Beside "met", the word "nothing" would read as a sentence.
fn mix_in_table(sizing: &Sizing, trial: &Trial) -> String {
    Some(mix(sizing, trial)).filter(|mix| mix != "nothing").unwrap_or("(none)".to_owned())
}

/// A price, or the cores that stand for one.
fn price(sizing: &Sizing, price: f64) -> String {
    if sizing.stock.has_rented() {
        units::number(price)
    } else if sizing.stock.is_priced {
        money(price)
    } else {
        units::amount(price)
    }
}

fn shown(unit: Unit, value: Option<f64>) -> String {
    value.map_or("-".to_owned(), |value| units::value(unit, value))
}

fn achieved(sizing: &Sizing, trial: &Trial) -> String {
    let figure = |(goal, &value): (&Goal, _)| format!("the {} is {}", goal.label(), shown(goal.unit(), value));
    match (&trial.error, trial.unfinished) {
        (Some(error), _) => format!("the run fails: {error}"),
        (None, 0) => sizing.goals.iter().zip(&trial.values).map(figure).collect::<Vec<_>>().join(" and "),
        (None, tasks) => format!("{} cannot finish", counted(tasks, "task")),
    }
}

/// The goals in words.
pub fn goals(sizing: &Sizing) -> String {
    let words = |goal: &Goal| match goal.limit.is_finite() {
        true => format!(
            "a {} of at {} {}",
            goal.label(),
            if goal.floor { "least" } else { "most" },
            units::value(goal.unit(), goal.limit)
        ),
        false => format!("the least {}", goal.label()),
    };
    sizing.goals.iter().map(words).collect::<Vec<_>>().join(", and ")
}

/// The answer about a cluster that the user has.
fn change(sizing: &Sizing, best: &Trial, today: &Trial) -> String {
    let (policy, mix, now) = (&sizing.policy, mix(sizing, best), achieved(sizing, today));
    let unit = if sizing.stock.is_priced { "an hour" } else { "cores" };
    let [price, before] = [best, today].map(|trial| price(sizing, trial.price));
    let advice = match sizing.question {
        Question::Remove if best.counts == today.counts => format!("Remove nothing. Under {policy}, {now}."),
        _ if best.counts == today.counts => format!("Add nothing. Under {policy}, {now}."),
        Question::Remove => format!(
            "Remove {mix}, which leaves {price} of {before} {unit}: under {policy}, {}. With the machines of today, {now}.",
            achieved(sizing, best)
        ),
        _ => format!(
            "Add {mix}, for {price} {unit}: under {policy}, {}. With the machines of today, {now}.",
            achieved(sizing, best)
        ),
    };
    let advice = match sizing.spare_nodes().filter(|nodes| !nodes.is_empty()) {
        Some(nodes) => format!("{advice} These nodes can go: {}.", nodes.join(", ")),
        None => advice,
    };
    match sizing.open_from {
        None => format!("{advice} No cheaper mix meets the goal."),
        Some(_) => format!("{advice} That is the best of {} tried.", counted(sizing.trials.len(), "choice")),
    }
}

/// The answer where types are for rent.
fn weighed(sizing: &Sizing, best: &Trial) -> String {
    let offered = [
        |kind: &MachineType| !kind.is_rented(),
        |kind: &MachineType| kind.is_rented() && !kind.is_spot(),
        MachineType::is_spot,
    ];
    let ways = ["Without renting", "With renting, but no spot machines", "With spot machines"]
        .into_iter()
        .zip(sizing.by_way())
        .zip(offered);
    let others = ways.filter(|((_, way), is_offered)| {
        way.is_none_or(|way| way.counts != best.counts) && sizing.stock.types.iter().any(is_offered)
    });
    let other = |((words, way), _): ((&str, Option<&Trial>), _)| match way {
        Some(way) => format!(" {words}, the least is {} ({}).", price(sizing, way.price), mix(sizing, way)),
        None => format!(" {words}, no mix that was tried meets the goal."),
    };
    let verb = match sizing.question {
        Question::Buy => "Take",
        Question::Remove => "Remove",
        _ => "Add",
    };
    format!(
        "{verb} {}, for {} an hour, of which {} is rent: under {}, {}.{} That is the best of {} tried.",
        mix(sizing, best),
        price(sizing, best.price),
        price(sizing, best.rent),
        sizing.policy,
        achieved(sizing, best),
        String::from_iter(others.map(other)),
        counted(sizing.trials.len(), "choice")
    )
}

/// The answer, and how sure it is.
pub fn lead(sizing: &Sizing) -> String {
    if sizing.stock.has_rented() {
        let none = || format!("No mix that was tried meets the goal under {}, with or without renting.", sizing.policy);
        return sizing.best().map_or_else(none, |best| weighed(sizing, best));
    }
    let (policy, runs) = (&sizing.policy, counted(sizing.trials.len(), "run"));
    let open = |price| {
        format!(
            "the search stopped after {runs}, and mixes from {} an hour up remain to be tried; see --max-runs.",
            money(price)
        )
    };
    if let Some((best, today)) = sizing.best().zip(sizing.today()) {
        return change(sizing, best, today);
    } else if let Some(best) = sizing.best() {
        let proof = match sizing.open_from {
            None => "No cheaper mix meets the goal.".to_owned(),
            Some(price) => format!("It is not proven the cheapest: {}", open(price)),
        };
        let (mix, price, achieved) = (mix(sizing, best), money(best.price), achieved(sizing, best));
        return format!("Buy {mix}, for {price} an hour: under {policy}, {achieved}. {proof}");
    }
    let verdict = match sizing.open_from {
        None => format!("No mix meets the goal under {policy}."),
        Some(_) if sizing.question != Question::Buy => format!("No mix that was tried meets the goal under {policy}."),
        Some(price) => format!("No mix that was tried meets the goal under {policy}, but {}", open(price)),
    };
    let everything = sizing.trials.last().map(|all| {
        let (mix, achieved) = (mix(sizing, all), achieved(sizing, all));
        match sizing.question {
            Question::Remove => format!(" Even with all machines, {achieved}. To ask what to add, give --add."),
            Question::Spend(_) => format!(" With {mix}, {achieved}."),
            _ => format!(" With all on offer, {mix}, {achieved}. A type's `count` is the most that may be bought."),
        }
    });
    verdict + &everything.unwrap_or_default()
}

/// The caution for a log whose jobs really waited far longer than they do in the replay on today's machines.
fn beside_log(scenario: &Scenario, sizing: &Sizing) -> Option<String> {
    let workload = &scenario.workload;
    let logged =
        workload.ids().filter_map(|task| workload.logged_wait(task)).sum::<f64>() / workload.logged_wait_count() as f64;
    let replayed = sizing.today()?.mean_wait.filter(|&replayed| FAR * replayed < logged)?;
    Some(format!(
        "The log's jobs really waited {} on average, and in this replay under {} only {}. So the answer holds for that policy, \
         and may not for your scheduler. `--policy slurm --calibrate` comes nearer to the log.",
        units::duration(logged),
        sizing.policy,
        units::duration(replayed)
    ))
}

/// The figures to show for each mix: their name, their unit and how to get them.
type Figure = (String, Unit, Box<dyn Fn(&Trial) -> Option<f64>>);

fn figures(sizing: &Sizing) -> Vec<Figure> {
    let of_goal =
        |(at, goal): (usize, &Goal)| -> Figure { (goal.label(), goal.unit(), Box::new(move |t| t.values[at])) };
    let mut figures: Vec<Figure> = sizing.goals.iter().enumerate().map(of_goal).collect();
    if figures.iter().all(|(label, ..)| label != Metric::MEAN_WAIT.label) {
        figures.push((Metric::MEAN_WAIT.label.to_owned(), Unit::Seconds, Box::new(|trial| trial.mean_wait)));
    }
    figures
}

fn headings(sizing: &Sizing, figures: &[Figure]) -> Vec<String> {
    let labels = figures.iter().map(|(label, ..)| label.as_str());
    let mix = match sizing.question {
        Question::Buy => "mix",
        Question::Remove => "remove",
        _ => "add",
    };
    [mix, "goal", if sizing.stock.is_priced { "per hour" } else { "cores" }]
        .into_iter()
        .chain(labels)
        .map(str::to_owned)
        .collect()
}

fn standing(sizing: &Sizing, trial: &Trial) -> &'static str {
    match sizing.best() {
        Some(best) if best.counts == trial.counts && matches!(sizing.question, Question::Spend(_)) => "best",
        Some(best) if best.counts == trial.counts => "met, cheapest",
        _ if trial.meets && sizing.goals[0].limit.is_infinite() => "",
        _ if trial.meets => "met",
        _ => "missed",
    }
}

/// The answer, and cost against the goals' figures around the best mix.
pub fn text(scenario: &Scenario, sizing: &Sizing) -> String {
    let (frontier, figures) = (sizing.frontier(), figures(sizing));
    if frontier.is_empty() {
        return escape_controls(&lead(sizing));
    }
    let best = frontier
        .iter()
        .position(|trial| sizing.best().is_some_and(|best| best.counts == trial.counts))
        .unwrap_or(frontier.len());
    let rows = frontier.iter().take(best + AROUND + 1).skip(best.saturating_sub(AROUND)).map(|trial| {
        let first = [
            escape_controls(&mix_in_table(sizing, trial)),
            standing(sizing, trial).to_owned(),
            price(sizing, trial.price),
        ];
        first.into_iter().chain(figures.iter().map(|(_, unit, of)| shown(*unit, of(trial)))).collect()
    });
    format!(
        "{}{}\n\n{}",
        escape_controls(&lead(sizing)),
        beside_log(scenario, sizing).map(|caution| format!("\n\n{caution}")).unwrap_or_default(),
        terminal::table(std::iter::once(headings(sizing, &figures)).chain(rows), 2)
    )
}

fn chart(sizing: &Sizing, (label, unit, of): &Figure, goal: Option<&Goal>) -> Chart {
    let mut frontier = sizing.frontier();
    frontier.retain(|trial| of(trial).is_some());
    let point = |trial: &Trial| Some(Point::new(trial.price, of(trial)?));
    let best = sizing.best().and_then(|best| Some(Series::dots(mix(sizing, best), [point(best)?])));
    let ends = [frontier.first(), frontier.last()].into_iter().flatten();
    let goal = goal.filter(|goal| goal.limit.is_finite());
    let limit = goal.map(|goal| Series::steps("the goal", ends.map(|trial| Point::new(trial.price, goal.limit))));
    // Waits span many powers of ten and end at zero. A logarithmic axis may lose the zeros, but not the answer.
    let needed = sizing.best().and_then(of).into_iter().chain(goal.map(|goal| goal.limit));
    let values = frontier.iter().filter_map(|trial| of(trial)).filter(|&value| value > 0.0).chain(needed);
    let curve = Series::steps("the best for the price", frontier.iter().filter_map(|trial| point(trial)));
    Chart::new(
        format!("Price against {label}"),
        Axis::number(if sizing.stock.is_priced { "price per hour" } else { "cores" }),
        Axis::new(label, *unit).log_if_wide(values),
    )
    .series(std::iter::once(curve).chain(best).chain(limit))
    .caption("The mixes in the table below. A logarithmic axis leaves out those at zero.")
}

/// The report of a search.
pub fn page(title: &str, scenario: &Scenario, sizing: &Sizing) -> Page {
    let figures = figures(sizing);
    let rows = sizing.frontier().into_iter().map(|trial| {
        let texts = [Cell::text(mix_in_table(sizing, trial)), Cell::text(standing(sizing, trial))];
        let values = figures.iter().map(|(_, unit, of)| Cell::value(*unit, of(trial)));
        texts.into_iter().chain([Cell::number(price(sizing, trial.price), trial.price)]).chain(values).collect()
    });
    let table = Table::new("Mixes", headings(sizing, &figures)).rows(rows);
    let table = table.caption("Of the mixes that were simulated, those that do better than every cheaper one.");
    let known = figures.iter().enumerate().filter(|(_, (.., of))| sizing.trials.iter().any(|t| of(t).is_some()));
    let charts = known.map(|(at, figure)| chart(sizing, figure, sizing.goals.get(at)));
    let page = Page::new(title, lead(sizing))
        .notes(beside_log(scenario, sizing))
        .notes(settings(scenario))
        .notes(assumed(scenario.assumed_estimates()));
    page.section(Section::new("What money buys").choice(charts).table(table))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn money_has_cents_and_no_rounding_noise() {
        assert_eq!([2.0, 0.1 + 0.2, 0.0416, 1234.5].map(money), ["2.00", "0.30", "0.0416", "1234.50"]);
    }
}
