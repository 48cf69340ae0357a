//! Finds room for the labels of points, which plotly.js would write over each other.

use serde::Serialize;

use super::Mark;
use super::axis::Scale;
use super::figure::Trace;

/// The width in pixels that the labels must fit in: that of the plot in an SVG file. The page places them anew
/// for each view, and tries these sides first.
const WIDTH: f64 = 620.0;

/// Labelling stops after this many, since each is checked against all before it.
const MOST: usize = 300;

/// Where a label stands, named as in plotly.js.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub(super) enum Side {
    #[serde(rename = "middle right")]
    Right,
    #[serde(rename = "middle left")]
    Left,
    #[serde(rename = "top center")]
    Above,
    #[serde(rename = "bottom center")]
    Below,
    #[serde(rename = "top right")]
    AboveRight,
    #[serde(rename = "bottom right")]
    BelowRight,
}

/// About how many pixels text of 12 pixels' height takes.
pub(super) fn text_width(text: &str) -> f64 {
    text.chars().map(|c| if c.len_utf8() > 2 { 12.0 } else { 6.4 }).sum()
}

impl Side {
    /// How far the middle of `text` is to the right of its point and above it, in pixels.
    pub(super) fn offset(self, text: &str) -> [f64; 2] {
        let reach = 9.0 + text_width(text) / 2.0;
        match self {
            Self::Right => [reach, 0.0],
            Self::Left => [-reach, 0.0],
            Self::Above => [0.0, 14.0],
            Self::Below => [0.0, -14.0],
            Self::AboveRight => [reach - 3.0, 13.0],
            Self::BelowRight => [reach - 3.0, -13.0],
        }
    }
}

/// A rectangle, by its middle and half its size.
struct Area([f64; 2], [f64; 2]);

impl Area {
    fn meets(&self, other: &Self) -> bool {
        (0..2).all(|axis| (self.0[axis] - other.0[axis]).abs() < self.1[axis] + other.1[axis])
    }

    fn within(&self, size: [f64; 2]) -> bool {
        (0..2).all(|axis| (self.1[axis]..=size[axis] - self.1[axis]).contains(&self.0[axis]))
    }
}

/// Where the middle of a text lies when it is moved as little as it takes to be between `left` and `right`.
pub(super) fn kept_within(middle: f64, text: &str, [left, right]: [f64; 2]) -> f64 {
    let half = text_width(text) / 2.0;
    middle.min(right - half).max(left + half)
}

/// Gives each label the first side on which it covers no labelled point and no other label. The featured label comes
/// first, and may cover points. Then come the labels of lines, which single out some of the dots.
pub(super) fn place(traces: &mut [Trace], x: &Scale, y: &Scale, height: usize) {
    let size = [WIDTH, height as f64 - 80.0];
    let mut labelled = Vec::new();
    for trace in traces.iter_mut().filter(|trace| !trace.hidden) {
        let points = trace.x.iter().zip(&trace.y).map(|(&a, &b)| [x.along(a) * size[0], y.along(b) * size[1]]);
        for (nth, (point, label)) in points.zip(&mut trace.labels).enumerate().filter(|(_, (_, it))| !it.0.is_empty()) {
            labelled.push((trace.featured == Some(nth), trace.mark == Mark::Dots, point, label));
        }
    }
    labelled.sort_by_key(|&(is_featured, is_dot, ..)| (!is_featured, is_dot));
    let mut taken: Vec<Area> = labelled.iter().map(|&(.., point, _)| Area(point, [5.0; 2])).collect();
    let mut seen = Vec::new();
    for (is_featured, _, point, (text, side)) in labelled.into_iter().take(MOST) {
        let text = text.as_str();
        if seen.contains(&(point, text)) {
            continue;
        }
        seen.push((point, text));
        let area = |side: Side| {
            let [right, up] = side.offset(text);
            let middle = if right == 0.0 { kept_within(point[0], text, [0.5, WIDTH - 0.5]) } else { point[0] + right };
            Area([middle, point[1] + up], [text_width(text) / 2.0, 6.5])
        };
        let sides = [Side::Right, Side::Left, Side::Above, Side::Below, Side::AboveRight, Side::BelowRight];
        let mut inside = sides.into_iter().filter(|&side| area(side).within(size));
        let free = inside.clone().find(|&side| !taken.iter().any(|other| other.meets(&area(side))));
        *side = free.or_else(|| is_featured.then(|| inside.next().unwrap_or(Side::Above)));
        taken.extend(side.map(area));
    }
}
