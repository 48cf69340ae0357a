//! A chart with every choice made (units, ranges, colours, labels), so that the page and the SVG file agree.

use serde::Serialize;

use super::axis::Scale;
use super::labels::{self, Side};
use super::{Chart, Gantt, Heat, Mark, Point, Series};

/// Okabe and Ito's colours, which stay apart under the common kinds of colour blindness. Their yellow is left out,
/// since a thin line of it is lost on white. Seven colours, four dashes and five symbols do not repeat together.
const COLOURS: [&str; 7] = ["#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#333333"];
const LINKS: &str = "#c4c4c4";
/// It stands out on every colour of a heat map.
const SPECKS: &str = "#e6194b";
const DASHES: [&str; 4] = ["", "7px,3px", "2px,2px", "8px,3px,2px,3px"];
const SYMBOLS: [&str; 5] = ["circle", "square", "diamond", "triangle-up", "triangle-down"];

/// From idle to full. It darkens steadily, so it also reads in grey.
pub(super) const RAMP: [&str; 6] = ["#f7fbff", "#d0e1f2", "#94c4df", "#4a98c9", "#1764ab", "#08306b"];

/// A line of at most this many points has a symbol on each.
const FEW_POINTS: usize = 30;

/// The steps into which a Gantt chart's axes are divided, so that its numbers are whole and short.
const GANTT_STEPS: [f64; 2] = [1e9, 1e6];

#[derive(Debug, Serialize)]
pub(crate) struct Figure {
    pub(super) x: Scale,
    pub(super) y: Scale,
    /// In pixels.
    pub(super) height: usize,
    pub(super) traces: Vec<Trace>,
    pub(super) heat: Option<Grid>,
    pub(super) gantt: Option<Tiling>,
}

#[derive(Debug, Serialize)]
pub(super) struct Trace {
    pub(super) name: String,
    pub(super) mark: Mark,
    pub(super) hidden: bool,
    pub(super) colour: &'static str,
    pub(super) dash: &'static str,
    pub(super) symbol: Option<&'static str>,
    pub(super) x: Vec<f64>,
    pub(super) y: Vec<f64>,
    /// Empty, or one for each point.
    pub(super) intervals: Vec<Option<[f64; 2]>>,
    /// The intervals around each x: none, or one for each point.
    pub(super) across: Vec<Option<[f64; 2]>>,
    /// Empty, or one for each point. A label without a side has no room.
    pub(super) labels: Vec<(String, Option<Side>)>,
    /// The point whose label is always written.
    pub(super) featured: Option<usize>,
}

#[derive(Debug, Serialize)]
pub(super) struct Grid {
    pub(super) label: String,
    ramp: [&'static str; 6],
    /// Whole percentages.
    pub(super) rows: Vec<Vec<u32>>,
    /// The percentage that has the darkest colour.
    pub(super) top: u32,
}

#[derive(Debug, Serialize)]
pub(super) struct Tiling {
    pub(super) classes: Vec<(String, &'static str)>,
    pub(super) steps: [f64; 2],
    /// Name, start and length in steps, seconds waited, and class.
    pub(super) stays: Vec<(String, u64, u64, f32, usize)>,
    /// Bar, and position and height in steps.
    pub(super) tiles: Vec<[u64; 3]>,
}

impl Figure {
    pub(crate) fn of(chart: &Chart) -> Self {
        let (mut xs, mut ys) = (Vec::new(), Vec::new());
        for series in chart.series.iter().filter(|series| !series.hidden) {
            for point in &series.points {
                xs.extend(point.across.into_iter().flatten().chain([point.x]));
                ys.push(point.y);
                let ends = point.interval.into_iter().flatten();
                if series.mark == Mark::Bars { xs.extend(ends.chain([0.0])) } else { ys.extend(ends) }
            }
        }
        let (x, y) = (chart.x.fit(xs.into_iter()), chart.y.fit(ys.into_iter()));
        let bars = chart.series.iter().filter(|series| series.mark == Mark::Bars).count();
        let height = match (&chart.gantt, &chart.heat, bars) {
            (Some(_), ..) => 560,
            (_, Some(heat), _) => (120 + 24 * heat.rows.len()).min(440),
            (.., 0) if chart.series.iter().any(|series| series.mark == Mark::Dots) => 460,
            (.., 0) => 380,
            _ => 110 + y.ticks.len() * (12 + 14 * bars),
        };
        let mut traces: Vec<_> = chart.series.iter().enumerate().map(|(nth, s)| Trace::of(nth, s, &x, &y)).collect();
        labels::place(&mut traces, &x, &y, height);
        let gantt = chart.gantt.as_ref().map(|gantt| Tiling::of(gantt, &x, &y));
        Self { height, traces, heat: chart.heat.as_ref().map(Grid::of), gantt, x, y }
    }
}

/// A value in the unit shown, to seven digits; not a number if the axis has no place for it.
fn shown(scale: &Scale, value: f64) -> f64 {
    if scale.log && value <= 0.0 { f64::NAN } else { format!("{:.6e}", value / scale.size).parse().unwrap_or(f64::NAN) }
}

impl Trace {
    fn of(nth: usize, series: &Series, x: &Scale, y: &Scale) -> Self {
        let Series { name, mark, points, hidden } = series;
        let few = *mark == Mark::Line && points.len() <= FEW_POINTS;
        let value = if *mark == Mark::Bars { x } else { y };
        // An interval that reaches zero on a logarithmic axis runs to the edge.
        let end = |scale: &Scale, end: f64| if scale.log && end <= 0.0 { scale.range[0] } else { shown(scale, end) };
        let intervals = |scale: &Scale, of: fn(&Point) -> Option<[f64; 2]>| {
            let interval =
                |point| of(point).map(|ends| ends.map(|at| end(scale, at))).filter(|[a, b]| (a + b).is_finite());
            if points.iter().any(|point| of(point).is_some()) {
                points.iter().map(interval).collect()
            } else {
                Vec::new()
            }
        };
        let label = |point: &Point| (point.label.clone().unwrap_or_default(), None);
        let labels = points.iter().any(|point| point.label.is_some());
        Self {
            name: name.clone(),
            mark: *mark,
            hidden: *hidden,
            colour: match mark {
                Mark::Links => LINKS,
                Mark::Specks => SPECKS,
                _ => COLOURS[nth % COLOURS.len()],
            },
            // Dashes would blur a line that jumps about, so they come only when the colours run out.
            dash: DASHES[if few { nth } else { nth / COLOURS.len() } % DASHES.len()],
            symbol: (few || *mark == Mark::Dots).then_some(SYMBOLS[nth % SYMBOLS.len()]),
            x: points.iter().map(|point| shown(x, point.x)).collect(),
            y: points.iter().map(|point| shown(y, point.y)).collect(),
            intervals: intervals(value, |point| point.interval),
            across: intervals(x, |point| point.across),
            labels: if labels { points.iter().map(label).collect() } else { Vec::new() },
            featured: points.iter().position(|point| point.is_featured),
        }
    }
}

impl Grid {
    fn of(heat: &Heat) -> Self {
        let percent = |row: &Vec<f64>| row.iter().map(|share| (share * 100.0).round() as u32).collect();
        let rows: Vec<Vec<u32>> = heat.rows.iter().map(percent).collect();
        let top = rows.iter().flatten().copied().fold(100, u32::max);
        Self { label: heat.label.clone(), ramp: RAMP, rows, top }
    }
}

impl Tiling {
    fn of(gantt: &Gantt, x: &Scale, y: &Scale) -> Self {
        let stretch = |scale: &Scale, ends: [f64; 2], steps: f64| {
            let [low, high] = scale.range;
            let [from, to] = ends.map(|end| ((end / scale.size - low) / (high - low) * steps).round() as u64);
            (from, to.saturating_sub(from))
        };
        let stays = gantt.stays.iter().map(|stay| {
            let (start, length) = stretch(x, stay.x, GANTT_STEPS[0]);
            let wait = format!("{:.2e}", stay.wait).parse().unwrap_or_default();
            (stay.name.clone(), start, length, wait, stay.class)
        });
        let tiles = gantt.tiles.iter().map(|tile| {
            let (position, height) = stretch(y, tile.y, GANTT_STEPS[1]);
            [tile.stay as u64, position, height]
        });
        Self { classes: gantt.classes.clone(), steps: GANTT_STEPS, stays: stays.collect(), tiles: tiles.collect() }
    }
}
