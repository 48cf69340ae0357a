//! Finds room for the labels of points, which plotly.js would write over each other.

use serde::Serialize;

use super::axis::Scale;
use super::figure::Trace;

/// The width in pixels that the labels must fit in: that of the plot in an SVG file. The page's is usually larger.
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

/// Gives each label, in order, the first side on which it covers no labelled point and no other label.
pub(super) fn place(traces: &mut [Trace], x: &Scale, y: &Scale, height: usize) {
    let size = [WIDTH, height as f64 - 80.0];
    let mut labelled = Vec::new();
    for trace in traces.iter_mut().filter(|trace| !trace.hidden) {
        let points = trace.x.iter().zip(&trace.y).map(|(&a, &b)| [x.along(a) * size[0], y.along(b) * size[1]]);
        labelled.extend(points.zip(&mut trace.labels).filter(|(_, (text, _))| !text.is_empty()));
    }
    let mut taken: Vec<Area> = labelled.iter().map(|&(point, _)| Area(point, [5.0; 2])).collect();
    for (point, (text, side)) in labelled.into_iter().take(MOST) {
        let area = |side: Side| {
            let [right, up] = side.offset(text);
            Area([point[0] + right, point[1] + up], [text_width(text) / 2.0, 6.5])
        };
        let free = |area: Area| area.within(size) && !taken.iter().any(|other| other.meets(&area));
        *side = [Side::Right, Side::Left, Side::Above, Side::Below, Side::AboveRight, Side::BelowRight]
            .into_iter()
            .find(|&side| free(area(side)));
        taken.extend(side.map(area));
    }
}
