//! Draws a figure as SVG.
//!
//! This is by hand because plotly.js needs a browser, and plotters rounds to whole pixels, which makes curves jagged
//! in print and loses the short tasks of a Gantt chart.

use std::fmt::Write;

use super::Mark;
use super::figure::{Figure, Grid, RAMP, Tiling, Trace};
use super::labels::{kept_within, text_width};
use crate::escape;

const WIDTH: f64 = 720.0;
const INK: &str = "#1f2933";
const LEGEND_ROW: f64 = 18.0;

/// Longer names on an axis are cut.
const LONGEST_NAME: usize = 48;

/// Appends to a `String`, which cannot fail.
macro_rules! put {
    ($out:expr, $($format:tt)*) => {{ let _ = write!($out, $($format)*); }};
}

struct Canvas<'a> {
    figure: &'a Figure,
    out: String,
    left: f64,
    right: f64,
    top: f64,
    bottom: f64,
}

pub(super) fn draw(title: &str, figure: &Figure) -> String {
    let names = figure.y.ticks.iter().map(|(_, name)| text_width(&short(name))).fold(0.0, f64::max);
    let left = (names + if figure.y.label.is_empty() { 14.0 } else { 36.0 }).round();
    let right = WIDTH - if figure.heat.is_some() { 84.0 } else { 24.0 };
    let mut canvas = Canvas { figure, out: String::new(), left, right, top: 12.0, bottom: 0.0 };
    canvas.legend();
    canvas.bottom = canvas.top + figure.height as f64 - 80.0;
    canvas.axes();
    figure.heat.iter().for_each(|grid| canvas.heat(grid));
    figure.gantt.iter().for_each(|tiling| canvas.gantt(tiling));
    let visible = || figure.traces.iter().filter(|trace| !trace.hidden);
    let bars = visible().filter(|trace| trace.mark == Mark::Bars);
    bars.clone().enumerate().for_each(|(nth, trace)| canvas.bars(trace, nth, bars.clone().count()));
    visible().rev().filter(|trace| trace.mark != Mark::Bars).for_each(|trace| canvas.curve(trace));
    let (height, title, body) = (canvas.bottom + 48.0, escape::xml(title), canvas.out);
    format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{WIDTH}\" height=\"{height}\" \
         viewBox=\"0 0 {WIDTH} {height}\" font-family=\"Helvetica, Arial, sans-serif\" font-size=\"12\">\n\
         <title>{title}</title>\n<rect width=\"{WIDTH}\" height=\"{height}\" fill=\"#fff\"/>\n{body}</svg>\n"
    )
}

/// Without its middle, since names often differ only at the end.
fn short(name: &str) -> String {
    let (letters, half) = (name.chars().collect::<Vec<_>>(), LONGEST_NAME / 2);
    if letters.len() <= LONGEST_NAME {
        return name.to_owned();
    }
    letters[..half].iter().chain(&['…']).chain(&letters[letters.len() - half..]).collect()
}

/// Broken anywhere into lines of at most `room` pixels.
fn lines(name: &str, room: f64) -> Vec<String> {
    let mut lines = Vec::<String>::new();
    for letter in name.chars() {
        match lines.last_mut() {
            Some(line) if text_width(&format!("{line}{letter}")) <= room => line.push(letter),
            _ => lines.push(letter.into()),
        }
    }
    lines
}

/// The colour at `share` of the way along the ramp.
fn shade(share: f64) -> String {
    let place = share.clamp(0.0, 1.0) * (RAMP.len() - 1) as f64;
    let below = (place as usize).min(RAMP.len() - 2);
    let channel = |at: usize| {
        let of = |stop: usize| f64::from(u8::from_str_radix(&RAMP[stop][at..at + 2], 16).unwrap_or_default());
        (of(below) + (of(below + 1) - of(below)) * (place - below as f64)).round() as u8
    };
    format!("#{:02x}{:02x}{:02x}", channel(1), channel(3), channel(5))
}

impl Canvas<'_> {
    fn x(&self, value: f64) -> f64 {
        self.left + self.figure.x.along(value) * (self.right - self.left)
    }

    fn y(&self, value: f64) -> f64 {
        self.bottom - self.figure.y.along(value) * (self.bottom - self.top)
    }

    /// Text whose middle is at the height `y`.
    fn text(&mut self, [x, y]: [f64; 2], anchor: &str, text: &str) {
        let (y, text) = (y + 4.0, escape::xml(text));
        put!(self.out, "<text x=\"{x:.1}\" y=\"{y:.1}\" text-anchor=\"{anchor}\" fill=\"{INK}\">{text}</text>\n");
    }

    fn upright_text(&mut self, x: f64, text: &str) {
        put!(self.out, "<g transform=\"translate({x:.1} {:.1}) rotate(-90)\">", (self.top + self.bottom) / 2.0);
        self.text([0.0; 2], "middle", text);
        put!(self.out, "</g>\n");
    }

    fn stroke(&mut self, path: &str, colour: &str, width: f64, dash: &str) {
        let dash = if dash.is_empty() { String::new() } else { format!(" stroke-dasharray=\"{dash}\"") };
        let pen = format!("stroke=\"{colour}\" stroke-width=\"{width}\" stroke-linejoin=\"round\"{dash}");
        put!(self.out, "<path d=\"{path}\" fill=\"none\" {pen}/>\n");
    }

    fn fill(&mut self, path: &str, colour: &str) {
        put!(self.out, "<path d=\"{path}\" fill=\"{colour}\"/>\n");
    }

    fn symbol(&mut self, [x, y]: [f64; 2], symbol: &str, colour: &str) {
        let outline = match symbol {
            "square" => "m-4 -4h8v8h-8z",
            "diamond" => "m0 -5.5l5.5 5.5l-5.5 5.5l-5.5 -5.5z",
            "triangle-up" => "m0 -5.5l5.5 9h-11z",
            "triangle-down" => "m0 5.5l5.5 -9h-11z",
            _ => "m-4.5 0a4.5 4.5 0 1 0 9 0a4.5 4.5 0 1 0 -9 0z",
        };
        self.fill(&format!("M{x:.1} {y:.1}{outline}"), colour);
    }

    /// Draws the legend in as many rows as it takes, and moves the top of the plot below it.
    fn legend(&mut self) {
        let figure = self.figure;
        let traces = figure.traces.iter().filter(|trace| !trace.hidden && !trace.name.is_empty());
        let classes =
            figure.gantt.iter().flat_map(|tiling| &tiling.classes).map(|(name, colour)| (name, *colour, None));
        let mut x = self.left;
        for (name, colour, trace) in traces.map(|trace| (&trace.name, trace.colour, Some(trace))).chain(classes) {
            let width = 44.0 + text_width(name);
            if x > self.left && x + width > WIDTH {
                (x, self.top) = (self.left, self.top + LEGEND_ROW);
            }
            let y = self.top;
            match trace.filter(|trace| !matches!(trace.mark, Mark::Bars | Mark::Specks)) {
                None => self.symbol([x + 16.0, y], "square", colour),
                Some(trace) => {
                    if trace.mark != Mark::Dots {
                        self.stroke(&format!("M{x:.1} {y}h24"), colour, 1.8, trace.dash);
                    }
                    trace.symbol.iter().for_each(|symbol| self.symbol([x + 12.0, y], symbol, colour));
                }
            }
            // A name is never cut, since the rest might be another's.
            for (nth, line) in lines(name, WIDTH - x - 36.0).iter().enumerate() {
                self.top += if nth > 0 { LEGEND_ROW } else { 0.0 };
                self.text([x + 28.0, self.top], "start", line);
            }
            x += width;
        }
        if x > self.left {
            self.top += LEGEND_ROW;
        }
    }

    /// Draws the grid, and as many ticks as have room.
    fn axes(&mut self) {
        let Self { figure, left, right, top, bottom, .. } = *self;
        let (mut grid, mut free_from) = (String::new(), 0.0);
        for (at, name) in &figure.x.ticks {
            let (x, name) = (self.x(*at), short(name));
            if x - text_width(&name) / 2.0 >= free_from {
                put!(grid, "M{x:.1} {top}V{bottom}");
                self.text([x, bottom + 13.0], "middle", &name);
                free_from = x + text_width(&name) / 2.0 + 8.0;
            }
        }
        let mut last = f64::INFINITY;
        for (at, name) in &figure.y.ticks {
            let y = self.y(*at);
            if (y - last).abs() >= 14.0 {
                if !figure.y.named {
                    put!(grid, "M{left} {y:.1}H{right}");
                }
                self.text([left - 7.0, y], "end", &short(name));
                last = y;
            }
        }
        self.stroke(&grid, "#e4e7eb", 1.0, "");
        self.stroke(&format!("M{left} {top}V{bottom}H{right}"), "#7b8794", 1.0, "");
        self.text([(left + right) / 2.0, bottom + 34.0], "middle", &figure.x.label);
        self.upright_text(12.0, &figure.y.label);
    }

    fn curve(&mut self, trace: &Trace) {
        let (mut line, mut whiskers, mut joined) = (String::new(), String::new(), false);
        for (nth, (&x, &y)) in trace.x.iter().zip(&trace.y).enumerate() {
            let [x, y] = [self.x(x), self.y(y)];
            let known = (x + y).is_finite();
            match (known, std::mem::replace(&mut joined, known), trace.mark) {
                (false, ..) => continue,
                (.., Mark::Specks) => put!(line, "M{x:.1} {y:.1}m-0.8 0h1.6"),
                (_, false, _) => put!(line, "M{x:.2} {y:.2}"),
                (.., Mark::Steps) => put!(line, "H{x:.2}V{y:.2}"),
                _ => put!(line, "L{x:.2} {y:.2}"),
            }
            if let Some(Some(ends)) = trace.intervals.get(nth) {
                let [low, high] = ends.map(|end| self.y(end));
                put!(whiskers, "M{x:.1} {low:.1}m-4 0h8m-4 0V{high:.1}m-4 0h8");
            }
            if let Some(Some(ends)) = trace.across.get(nth) {
                let [low, high] = ends.map(|end| self.x(end));
                put!(whiskers, "M{low:.1} {y:.1}m0 -4v8m0 -4H{high:.1}m0 -4v8");
            }
            trace.symbol.iter().for_each(|symbol| self.symbol([x, y], symbol, trace.colour));
            if let Some((label, Some(side))) = trace.labels.get(nth) {
                let [right, up] = side.offset(label);
                // Anchored at its near end, so that it stays beside the point however wide the font is.
                let (anchor, x) = match right {
                    0.0 => ("middle", kept_within(x, label, [self.left, self.right])),
                    ..0.0 => ("end", x - 8.0),
                    _ => ("start", x + 8.0),
                };
                let is_featured = trace.featured == Some(nth);
                self.out += if is_featured { "<g font-weight=\"bold\">" } else { "" };
                self.text([x, y - up], anchor, label);
                self.out += if is_featured { "</g>\n" } else { "" };
            }
        }
        if trace.mark != Mark::Dots {
            self.stroke(&line, trace.colour, 1.6, trace.dash);
        }
        if !whiskers.is_empty() {
            self.stroke(&whiskers, trace.colour, 1.2, "");
        }
    }

    /// The `nth` of `count` series of bars, which share each row.
    fn bars(&mut self, trace: &Trace, nth: usize, count: usize) {
        let thickness = (self.y(1.0) - self.y(0.0)).abs() * 0.75 / count as f64;
        let base = if self.figure.x.log { self.left } else { self.x(0.0) };
        for (at, (&value, &row)) in trace.x.iter().zip(&trace.y).enumerate().filter(|(_, (x, _))| x.is_finite()) {
            let (x, y) = (self.x(value), self.y(row) + (nth as f64 - count as f64 / 2.0) * thickness);
            self.fill(&format!("M{base:.1} {y:.1}H{x:.1}v{thickness:.1}H{base:.1}z"), trace.colour);
            if let Some(Some(ends)) = trace.intervals.get(at) {
                let ([low, high], y) = (ends.map(|end| self.x(end)), y + thickness / 2.0);
                self.stroke(&format!("M{low:.1} {y:.1}m0 -3v6m0 -3H{high:.1}m0 -3v6"), INK, 1.2, "");
            }
        }
    }

    fn heat(&mut self, grid: &Grid) {
        const SHADES: usize = 51;
        let Self { left, right, top, bottom, .. } = *self;
        let mut paths = vec![String::new(); SHADES];
        let level = |percent: u32| percent as usize * (SHADES - 1) / grid.top as usize;
        for (nth, row) in grid.rows.iter().enumerate() {
            let (mut x, [above, below]) = (left, [-0.5, 0.5].map(|edge| self.y(nth as f64 + edge)));
            for run in row.chunk_by(|&a, &b| level(a) == level(b)) {
                let end = x + (right - left) * run.len() as f64 / row.len() as f64;
                put!(paths[level(run[0])], "M{x:.2} {above:.2}H{end:.2}V{below:.2}H{x:.2}z");
                x = end;
            }
        }
        put!(self.out, "<g shape-rendering=\"crispEdges\">\n");
        let step = (bottom - top) / SHADES as f64;
        for (nth, path) in paths.iter().enumerate() {
            let key = format!("M{} {:.2}h12V{:.2}h-12z", right + 12.0, bottom - nth as f64 * step, top);
            self.fill(&format!("{path}{key}"), &shade(nth as f64 / (SHADES - 1) as f64));
        }
        put!(self.out, "</g>\n");
        self.text([right + 28.0, bottom - 4.0], "start", "0%");
        self.text([right + 28.0, top + 4.0], "start", &format!("{}%", grid.top));
        self.upright_text(WIDTH - 10.0, &grid.label);
    }

    fn gantt(&mut self, tiling: &Tiling) {
        let ([left, right], [low, high]) = (self.figure.x.range, self.figure.y.range);
        let mut paths = vec![Vec::new(); tiling.classes.len()];
        for &[stay, position, height] in &tiling.tiles {
            let (_, start, length, _, class) = tiling.stays[stay as usize];
            let [x, end] = [start, start + length]
                .map(|at| self.x(left + (right - left) * (at as f64 / tiling.steps[0]).min(1.0)));
            let [a, b] =
                [position, position + height].map(|at| self.y(low + (high - low) * at as f64 / tiling.steps[1]));
            // A gap keeps neighbours of one colour apart, where they are large enough to spare it.
            let [width, height] =
                [end - x, (a - b).abs()].map(|size| if size > 2.5 { size - 0.6 } else { size.max(0.02) });
            paths[class].push(format!("M{x:.2} {:.2}h{width:.2}v{height:.2}h-{width:.2}z", a.min(b)));
        }
        for (tiles, (_, colour)) in paths.iter().zip(&tiling.classes) {
            // XML readers refuse very long attributes.
            tiles.chunks(1000).for_each(|tiles| self.fill(&tiles.concat(), colour));
        }
    }
}
