//! Charts as data. The page draws them with plotly.js, and [`Chart::svg`] without a browser.
//!
//! Values are given in base units (seconds, fractions), and the axis picks the unit to show. All text is plain.

mod axis;
mod figure;
mod labels;
mod svg;

pub(crate) use axis::Axis;
pub(crate) use figure::Figure;

/// A point of a series. One that is not finite, or not positive on a logarithmic axis, leaves a gap.
#[derive(Clone, Debug)]
pub(crate) struct Point {
    x: f64,
    y: f64,
    interval: Option<[f64; 2]>,
    across: Option<[f64; 2]>,
    label: Option<String>,
    is_featured: bool,
}

impl Point {
    /// A plain point.
    pub(crate) fn new(x: f64, y: f64) -> Self {
        Self { x, y, interval: None, across: None, label: None, is_featured: false }
    }

    /// Adds an interval around the value, such as a confidence interval.
    #[must_use]
    pub(crate) fn interval(self, low: f64, high: f64) -> Self {
        Self { interval: Some([low, high]), ..self }
    }

    /// Takes its x, and an interval around that, from the value of `other`.
    #[must_use]
    pub(crate) fn against(self, other: &Self) -> Self {
        Self { x: other.y, across: other.interval, ..self }
    }

    /// Adds text, which is written beside the point if there is room, and shown under the pointer.
    #[must_use]
    pub(crate) fn label(self, label: impl Into<String>) -> Self {
        Self { label: Some(label.into()), ..self }
    }

    /// Has its label written in bold, and even where there is no room. It is for one point of a chart.
    #[must_use]
    pub(crate) fn featured(self, is_featured: bool) -> Self {
        Self { is_featured, ..self }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "lowercase")]
enum Mark {
    Line,
    Steps,
    Links,
    Dots,
    Specks,
    Bars,
}

/// Points of one colour. Series take colours, dashes and symbols in the order in which they are added.
#[derive(Clone, Debug)]
pub(crate) struct Series {
    name: String,
    mark: Mark,
    points: Vec<Point>,
    hidden: bool,
}

impl Series {
    fn new(mark: Mark, name: impl Into<String>, points: impl IntoIterator<Item = Point>) -> Self {
        Self { name: name.into(), mark, points: points.into_iter().collect(), hidden: false }
    }

    /// A line through the points. If they are few, each also gets a symbol.
    pub(crate) fn line(name: impl Into<String>, points: impl IntoIterator<Item = Point>) -> Self {
        Self::new(Mark::Line, name, points)
    }

    /// A line that keeps each value until the next point.
    pub(crate) fn steps(name: impl Into<String>, points: impl IntoIterator<Item = Point>) -> Self {
        Self::new(Mark::Steps, name, points)
    }

    /// Thin grey lines, each between two points, behind the other series.
    pub(crate) fn links(name: impl Into<String>, links: impl IntoIterator<Item = [Point; 2]>) -> Self {
        Self::new(
            Mark::Links,
            name,
            links.into_iter().flat_map(|[from, to]| [from, to, Point::new(f64::NAN, f64::NAN)]),
        )
    }

    /// Symbols only.
    pub(crate) fn dots(name: impl Into<String>, points: impl IntoIterator<Item = Point>) -> Self {
        Self::new(Mark::Dots, name, points)
    }

    /// Tiny dots, for very many points.
    pub(crate) fn specks(name: impl Into<String>, points: impl IntoIterator<Item = Point>) -> Self {
        Self::new(Mark::Specks, name, points)
    }

    /// Horizontal bars, for [`Chart::bars`]. A point's x is the position of its name, from 0, and its y the value.
    pub(crate) fn bars(name: impl Into<String>, points: impl IntoIterator<Item = Point>) -> Self {
        Self::new(Mark::Bars, name, points.into_iter().map(|point| Point { x: point.y, y: point.x, ..point }))
    }

    /// Leaves the series out until the reader clicks on its name. It is not in the SVG.
    #[must_use]
    pub(crate) fn hidden(self, hidden: bool) -> Self {
        Self { hidden, ..self }
    }
}

/// A grid of fractions. Row `n` is at y = `n`, and the columns divide the range of the x axis equally.
#[derive(Clone, Debug)]
pub(crate) struct Heat {
    /// What the colour shows.
    pub(crate) label: String,
    /// The rows, all of one length.
    pub(crate) rows: Vec<Vec<f64>>,
}

/// A rectangle of a Gantt chart. A task may have several.
#[derive(Clone, Debug)]
pub(crate) struct Tile {
    /// The position of its task in [`Gantt::stays`].
    pub(crate) stay: usize,
    /// Its extent on the y axis.
    pub(crate) y: [f64; 2],
}

/// A task's time on its machines.
#[derive(Clone, Debug)]
pub(crate) struct Bar {
    /// The task's id.
    pub(crate) name: String,
    /// When it started and ended.
    pub(crate) x: [f64; 2],
    /// The seconds that it waited.
    pub(crate) wait: f64,
    /// Its position in [`Gantt::classes`].
    pub(crate) class: usize,
}

/// Very many rectangles, each of which tells its task under the pointer.
#[derive(Clone, Debug, Default)]
pub(crate) struct Gantt {
    /// The legend: names, each with a colour as `#rrggbb`.
    pub(crate) classes: Vec<(String, &'static str)>,
    /// The tasks.
    pub(crate) stays: Vec<Bar>,
    /// The rectangles.
    pub(crate) tiles: Vec<Tile>,
}

/// A chart.
#[derive(Clone, Debug)]
#[must_use]
pub(crate) struct Chart {
    pub(crate) title: String,
    pub(crate) caption: String,
    file_title: Option<&'static str>,
    x: Axis,
    y: Axis,
    series: Vec<Series>,
    heat: Option<Heat>,
    gantt: Option<Gantt>,
}

impl Chart {
    /// A chart with nothing on it. The title also names its SVG file.
    pub(crate) fn new(title: impl Into<String>, x: Axis, y: Axis) -> Self {
        Self {
            title: title.into(),
            caption: String::new(),
            file_title: None,
            x,
            y,
            series: Vec::new(),
            heat: None,
            gantt: None,
        }
    }

    /// A chart with a row for each name, to which [`Series::bars`] are added.
    pub(crate) fn bars(title: impl Into<String>, names: impl IntoIterator<Item = String>, value: Axis) -> Self {
        Self::new(title, value, Axis::names("", names).downwards())
    }

    /// Names its file otherwise than by its title.
    pub(crate) fn filed_as(self, title: &'static str) -> Self {
        Self { file_title: Some(title), ..self }
    }

    pub(crate) fn file_title(&self) -> &str {
        self.file_title.unwrap_or(&self.title)
    }

    pub(crate) fn is_gantt(&self) -> bool {
        self.gantt.is_some()
    }

    /// Says how to read the chart.
    pub(crate) fn caption(self, caption: impl Into<String>) -> Self {
        Self { caption: caption.into(), ..self }
    }

    /// Adds series. Those with an empty name are not in the legend.
    pub(crate) fn series(mut self, series: impl IntoIterator<Item = Series>) -> Self {
        self.series.extend(series);
        self
    }

    /// Adds a heat map. The x axis needs a [range](Axis::range), and the y axis [a name](Axis::names) for each row.
    pub(crate) fn heat(self, heat: Heat) -> Self {
        Self { heat: Some(heat), ..self }
    }

    /// Adds rectangles. Both axes need a [range](Axis::range).
    pub(crate) fn gantt(self, gantt: Gantt) -> Self {
        Self { gantt: Some(gantt), ..self }
    }

    /// The chart as an SVG file. It shows no title, since a paper gives its own.
    pub(crate) fn svg(&self) -> String {
        svg::draw(&self.title, &Figure::of(self))
    }
}
