//! What a searching policy found: its tree of sub-schedulers or its front, and how its search converged.

use loadloom_core::{Findings, FindingsTable};
use loadloom_study::{Metric, Unit};

use crate::chart::{Axis, Chart, Point, Series};
use crate::page::{Cell, Section, Table};
use crate::units::{count, counted, number, percent};

/// The most nodes that are drawn. A larger tree is drawn without its machines.
const MAX_NODES: usize = 2000;

/// A row of the findings' `tree`.
struct Node<'a> {
    name: &'a str,
    layer: usize,
    parent: Option<usize>,
    speed: f64,
    tasks: usize,
}

pub(super) fn section(policy: &str, findings: &Findings) -> Section {
    let mut section = Section::new(format!("The search of {policy}"));
    let Some(curve) = findings.tables.get("convergence") else { return section };
    let total = |name| findings.numbers.get(name).map_or(0, |&total| total as usize);
    section = section.text(match (counted(total("evaluations"), "candidate"), total("searches")) {
        (candidates, 1) => format!("It evaluated {candidates}."),
        (candidates, all) => {
            format!("It evaluated {candidates} in {} searches. Shown is that with the most tasks.", count(all))
        }
    });
    section = match findings.numbers.get(Metric::GAIN_OVER_GREEDY.key) {
        Some(0.0) => section.text("It began from a greedy plan, and found no better one."),
        Some(&gain) => section.text(format!("It began from a greedy plan, and bettered that by {}.", percent(gain))),
        None => section,
    };
    section = section.choice(findings.tables.get("front").map(|plans| front(plans, total("picked"))));
    if let Some(tree) = findings.tables.get("tree") {
        let nodes = nodes(tree);
        section = section.choice(drawing(&nodes)).table(groups(&nodes));
    }
    section.chart(convergence(curve))
}

/// The axis of a search's objective, whose label begins with `prefix`.
pub(crate) fn objective_axis(prefix: &str, objective: &str) -> Axis {
    let (label, unit) = match objective {
        "makespan" => ("makespan", Unit::Seconds),
        "response" => ("mean response", Unit::Seconds),
        "misses" => ("share of tasks that miss a deadline", Unit::Fraction),
        "energy" => ("energy", Unit::Joules),
        "imbalance" => ("degree of imbalance", Unit::Ratio),
        "mix" => ("weighted mix", Unit::Ratio),
        other => (other, Unit::Ratio),
    };
    Axis::new(format!("{prefix}{label}"), unit)
}

/// The first two objectives of a front, of which the plan in row `picked`, from 1, was carried out.
fn front(plans: &FindingsTable, picked: usize) -> Chart {
    let [x, y] = [1, 2].map(|at| objective_axis("", &plans.columns[at]));
    let points = || plans.rows.iter().map(|(_, plan)| Point::new(plan[0], plan[1]));
    Chart::new("Pareto front", x, y)
        .series([Series::dots("Plans", points()), Series::dots("Carried out", points().nth(picked.saturating_sub(1)))])
        .caption(
            "The plans that the search found no better one for in every objective, as it expected them to turn out.",
        )
}

fn convergence(table: &FindingsTable) -> Chart {
    let objective = table.columns.last().map_or("", String::as_str);
    let points = || table.rows.iter().filter_map(|(_, row)| row.first().copied().zip(row.get(1).copied()));
    let evaluations = Axis::number("candidates evaluated").log_if_wide(points().map(|point| point.0));
    Chart::new("Convergence", evaluations, objective_axis("best ", objective))
        .series([Series::steps("", points().map(|(x, y)| Point::new(x, y)))])
        .caption("The best candidate so far, as the search expected it to turn out from the estimates.")
}

fn nodes(table: &FindingsTable) -> Vec<Node<'_>> {
    let nodes = table.rows.iter().filter_map(|(name, row)| {
        let &[layer, parent, speed, tasks] = row.first_chunk()?;
        Some(Node {
            name,
            layer: layer as usize,
            parent: (parent as usize).checked_sub(1),
            speed,
            tasks: tasks as usize,
        })
    });
    nodes.collect()
}

/// The machines side by side, by group and then by speed, with each scheduler over the middle of its own.
fn drawing(nodes: &[Node<'_>]) -> Option<Chart> {
    let bottom = nodes.iter().map(|node| node.layer).max()?;
    let mut machines: Vec<usize> = (0..nodes.len()).filter(|&at| nodes[at].layer == bottom).collect();
    machines.sort_by(|&a, &b| nodes[a].parent.cmp(&nodes[b].parent).then(nodes[a].speed.total_cmp(&nodes[b].speed)));
    let mut spans = vec![[f64::INFINITY, 0.0]; nodes.len()];
    for (&machine, x) in machines.iter().zip((1..).map(f64::from)) {
        for at in std::iter::successors(Some(machine), |&at| nodes[at].parent) {
            spans[at] = [spans[at][0].min(x), x];
        }
    }
    let point = |at: usize| Point::new((spans[at][0] + spans[at][1]) / 2.0, nodes[at].layer as f64);
    let whole = nodes.len() <= MAX_NODES;
    let shown = || (0..nodes.len()).filter(|&at| whole || nodes[at].layer < bottom).take(MAX_NODES);
    let links = shown().filter_map(|at| Some([point(nodes[at].parent?), point(at)]));
    let label = |at: usize| match &nodes[at] {
        node if node.layer == bottom => format!("{} (speed {})", node.name, number(node.speed)),
        node => node.name.to_owned(),
    };
    let dots = |machine| {
        shown().filter(move |&at| (nodes[at].layer == bottom) == machine).map(|at| point(at).label(label(at)))
    };
    let layers = (0..=bottom).map(|layer| match layer {
        0 => "scheduler".to_owned(),
        _ if layer == bottom => "machines".to_owned(),
        _ => format!("layer {layer}"),
    });
    let across = Axis::number("machines, by group and then by speed").range(0.0, machines.len() as f64 + 1.0);
    let chart = Chart::new("The tree found", across, Axis::names("", layers).downwards());
    let series = [Series::dots("", dots(false)), Series::dots("", dots(true)), Series::links("", links)];
    Some(chart.series(series).caption(if whole {
        "Tasks travel from the top down."
    } else {
        "The machines are too many to draw."
    }))
}

/// The sub-schedulers that have machines as their children.
fn groups(nodes: &[Node<'_>]) -> Table {
    let bottom = nodes.iter().map(|node| node.layer).max().unwrap_or(0);
    let lowest = nodes.iter().enumerate().filter(|(_, node)| node.layer + 1 == bottom).take(MAX_NODES);
    let rows = lowest.map(|(at, group)| {
        let speeds = || nodes[at + 1..].iter().take_while(|node| node.layer == bottom).map(|node| node.speed);
        let [slowest, fastest] = [f64::min, f64::max].map(|pick| Cell::value(Unit::Ratio, speeds().reduce(pick)));
        vec![Cell::text(group.name), Cell::count(speeds().count()), slowest, fastest, Cell::count(group.tasks)]
    });
    Table::new("Groups", ["Sub-scheduler", "Machines", "Slowest speed", "Fastest speed", "Tasks"]).rows(rows)
}
