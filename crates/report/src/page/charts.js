// Turns a figure (chart/figure.rs) into what plotly.js draws. Plotly only draws: it takes no input, and sets no margin.

/** Below this many pixels, names give way to the plot. */
const NARROW = 600;

/** The directions from a point in which its label can stand, by the names of chart/labels.rs. */
const SIDES = {
  "middle right": [1, 0], "middle left": [-1, 0], "top center": [0, -1], "bottom center": [0, 1], "top right": [1, -1], "bottom right": [1, 1],
};
const MOST_LABELS = 300;
/** With fewer pixels of width than this for each, it would be unclear which dot a label is of. */
const CROWDED = 9;

function errorBars(intervals, values, color) {
  const reach = (end) => intervals.map((ends, nth) => ends && Math.abs(ends[end] - values[nth]));
  return { type: "data", symmetric: false, arrayminus: reach(0), array: reach(1), color, thickness: 1.2, width: 4 };
}

function traceOf(trace) {
  const common = { name: plain(trace.name), x: trace.x, y: trace.y, marker: { color: trace.colour } };
  const intervals = trace.intervals.length > 0;
  if (trace.mark === "specks") return { ...common, type: "scatter", mode: "markers", marker: { color: trace.colour, size: 4 } };
  if (trace.mark === "bars") {
    return { ...common, type: "bar", orientation: "h", ...(intervals && { error_x: errorBars(trace.intervals, trace.x, INK) }) };
  }
  return {
    ...common,
    type: "scatter",
    mode: [trace.mark !== "dots" && "lines", trace.symbol && "markers"].filter(Boolean).join("+"),
    line: { color: trace.colour, width: 1.7, dash: trace.dash || "solid", shape: trace.mark === "steps" ? "hv" : "linear" },
    marker: { color: trace.colour, symbol: trace.symbol ?? "circle", size: 10 },
    cliponaxis: !trace.symbol,
    ...(intervals && { error_y: errorBars(trace.intervals, trace.y, trace.colour) }),
    ...(trace.across.length > 0 && { error_x: errorBars(trace.across, trace.x, trace.colour) }),
  };
}

function heatOf({ heat, x }) {
  const dx = (x.range[1] - x.range[0]) / heat.rows[0].length;
  const colorscale = heat.ramp.map((colour, nth) => [nth / (heat.ramp.length - 1), colour]);
  return { type: "heatmap", z: heat.rows, x0: x.range[0] + dx / 2, dx, zmin: 0, zmax: heat.top, colorscale, showscale: false };
}

/** The area within the axes, and the way between places and its pixels. */
class Frame {
  constructor(figure, ranges, box) {
    Object.assign(this, { figure, ranges }, box);
  }

  x(place) {
    const [low, high] = this.ranges.x;
    return ((place - low) / (high - low)) * this.width;
  }

  y(place) {
    const [low, high] = this.ranges.y;
    return ((this.figure.y.downwards ? place - low : high - place) / (high - low)) * this.height;
  }

  placeAt(letter, pixel) {
    const [low, high] = this.ranges[letter];
    const share = pixel / (letter === "x" ? this.width : this.height);
    return low + (letter === "x" || this.figure.y.downwards ? share : 1 - share) * (high - low);
  }

  /** The left, right, top and bottom of a box of places. */
  pixels([left, right, low, high]) {
    const [a, b] = [this.y(low), this.y(high)];
    return [this.x(left), this.x(right), Math.min(a, b), Math.max(a, b)];
  }

  shows([left, right, low, high]) {
    const { x, y } = this.ranges;
    return right >= x[0] && left <= x[1] && high >= y[0] && low <= y[1];
  }

  /** Text whose left end has its middle at these pixels. */
  annotation(text, left, middle) {
    const place = { xref: "paper", yref: "paper", x: left / this.width, y: 1 - middle / this.height };
    return { text, ...place, xanchor: "left", yanchor: "middle", showarrow: false, borderpad: 0, borderwidth: 0 };
  }
}

/** The labels that have room in this view, as chart/labels.rs finds them for the whole. The featured one always has. */
function labelsOf(traces, frame) {
  const points = new Map();
  for (const trace of traces) {
    trace.labels.forEach(([text, side], nth) => {
      const [x, y] = ["x", "y"].map((letter) => placeOf(frame.figure[letter], trace[letter][nth]));
      const rank = trace.featured === nth ? 0 : trace.mark === "dots" ? 2 : 1;
      const key = `${x} ${y} ${text}`;
      if (!text || !frame.shows([x, x, y, y]) || points.get(key)?.rank <= rank) return;
      points.set(key, { text, side, rank, x: frame.x(x), y: frame.y(y) });
    });
  }
  const taken = [...points.values()].map(({ x, y }) => [x - 5, x + 5, y - 5, y + 5]);
  const inside = ([left, right, top, bottom]) => left >= 0 && right <= frame.width && top >= -8 && bottom <= frame.height;
  const free = (box) => !taken.some((other) => box[0] < other[1] && other[0] < box[1] && box[2] < other[3] && other[2] < box[3]);
  const wanted = [...points.values()].filter(({ rank }) => rank < 2 || points.size * CROWDED <= frame.width);
  return wanted.sort((a, b) => a.rank - b.rank).slice(0, MOST_LABELS).flatMap(({ text, side, rank, x, y }) => {
    const boldness = rank === 0 ? 1.1 : 1;
    const shown = shortened(text, frame.width / boldness);
    const width = textWidth(shown) * boldness;
    const boxes = [SIDES[side], ...Object.values(SIDES)].filter(Boolean).map(([across, down]) => {
      const gap = down === 0 ? 9 : 6;
      const left = across === 0 ? clamp(x - width / 2, 0, frame.width - width) : across > 0 ? x + gap : x - gap - width;
      return [left, left + width, y + down * 14 - 6.5, y + down * 14 + 6.5];
    });
    const box = boxes.filter(inside).find(free) ?? (rank === 0 && (boxes.find(inside) ?? boxes[3]));
    if (!box) return [];
    taken.push([box[0] - 4, box[1] + 4, box[2], box[3]]);
    const label = frame.annotation(plain(shown), box[0], box[2] + 6.5);
    return rank === 0 ? { ...label, font: { weight: 700 }, bgcolor: "rgba(255,255,255,0.75)" } : label;
  });
}

/** The y axis's ticks, and the margin that they need. Names of bars that do not fit beside them go above them. */
function leftSide(figure, range, width, nameRoom) {
  const { y, traces } = figure;
  const namesAbove = traces.some((trace) => trace.mark === "bars") && widest(y.ticks.map(([, name]) => name)) > nameRoom;
  const full = figure.height - 70 + (namesAbove ? 16 * y.ticks.length : 0);
  const height = width < NARROW && figure.gantt ? Math.min(full, 380) : full;
  const all = withRoom(ticksOf(y, range, Math.max(4, Math.ceil(height / 55))), y, range, height, () => 15);
  const ticks = namesAbove ? [] : all.map(([at, text]) => [at, y.named ? shortened(text, nameRoom) : text]);
  const title = y.label ? 8 + 16 * wrapped(y.label, height + 20).length : 0;
  return { ticks, above: namesAbove ? all : [], height, margin: Math.ceil(widest(ticks.map(([, text]) => text))) + 10 + title };
}

/** The x axis's ticks, and the margin that they need. Names that do not fit side by side stand upright. */
function bottomSide({ x }, range, width, nameRoom) {
  const all = ticksOf(x, range, Math.max(5, Math.floor(width / 85)));
  const longest = widest(all.map(([, text]) => text));
  const upright = x.named && longest > 30 && (longest + 8) * all.length > width;
  const cut = all.map(([at, text]) => [at, upright ? shortened(text, Math.max(nameRoom, 130)) : text]);
  const ticks = withRoom(cut, x, range, width, (text) => (upright ? 15 : textWidth(text) + 8));
  const title = x.label ? 8 + 16 * wrapped(x.label, width).length : 0;
  return { ticks, upright, margin: (upright ? Math.ceil(widest(ticks.map(([, text]) => text))) : 14) + 10 + title };
}

/** Plotly's data and layout for the series that are `shown`, and their frame. `nameRoom` is the most pixels for a name. */
function drawingOf(figure, shown, ranges, width, nameRoom) {
  const traces = figure.traces.filter((_, nth) => shown[nth]);
  const side = leftSide(figure, ranges.y, width, nameRoom);
  const [left, right, top] = [Math.max(side.margin, 14), width < NARROW ? 16 : 28, side.above.length > 0 ? 20 : 10];
  const frame = new Frame(figure, ranges, { left, top, width: width - left - right, height: side.height });
  const foot = bottomSide(figure, ranges.x, frame.width, nameRoom);
  const unclipped = ([at, text]) => foot.upright || frame.x(placeOf(figure.x, at)) + textWidth(text) / 2 <= frame.width + right;
  const bargap = side.above.length > 0 ? 0.55 : 0.25;
  const nameOfBar = ([at, name]) => frame.annotation(plain(shortened(name, frame.width)), 3, frame.y(at - (1 - bargap) / 2) - 8);
  const linksFirst = [...traces].sort((a, b) => (b.mark === "links") - (a.mark === "links"));
  const data = [...(figure.heat ? [heatOf(figure)] : []), ...linksFirst.map(traceOf)];
  const layout = {
    width,
    height: top + frame.height + foot.margin,
    margin: { l: left, r: right, t: top, b: foot.margin, autoexpand: false },
    font: { family: FONT, size: 12, color: INK },
    xaxis: { ...plotlyAxis(figure.x, ranges.x, foot.ticks.filter(unclipped), frame.width), tickangle: foot.upright ? -90 : 0 },
    yaxis: plotlyAxis(figure.y, ranges.y, side.ticks, frame.height + 20),
    showlegend: false,
    bargap,
    annotations: [...labelsOf(traces, frame), ...side.above.map(nameOfBar)],
    images: figure.gantt ? [ganttImage(figure, frame)] : [],
  };
  return { data: data.length > 0 ? data : [{ x: [], y: [] }], layout, frame, bargap };
}
