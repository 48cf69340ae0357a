// Ranges and ticks. A "place" on an axis is a value, or its logarithm if the axis is logarithmic. Ranges rise.

/** Not finite for a gap in a series. */
const placeOf = (scale, value) => (value === null ? NaN : scale.log ? Math.log10(value) : value);

/** The range that holds every series that is shown. */
function wholeRange(figure, letter, shown) {
  const scale = figure[letter];
  const first = scale.range.map((end) => placeOf(scale, end));
  if (scale.named || figure.heat || figure.traces.every((trace, nth) => shown[nth] !== trace.hidden)) return first;
  let [low, high] = [Infinity, -Infinity];
  for (const trace of figure.traces.filter((_, nth) => shown[nth])) {
    const intervals = letter === (trace.mark === "bars" ? "x" : "y") ? trace.intervals : trace.across;
    const places = trace[letter].concat(intervals.flat()).map((value) => placeOf(scale, value));
    for (const place of places.filter(Number.isFinite)) [low, high] = [Math.min(low, place), Math.max(high, place)];
  }
  if (low > high) return first;
  if (!scale.log && first[0] === 0) low = Math.min(low, 0);
  const margin = 0.06 * (high - low || first[1] - first[0]);
  return [
    low >= first[0] ? Math.max(low - margin, first[0]) : low - margin,
    high <= first[1] ? Math.min(high + margin, first[1]) : high + margin,
  ];
}

/** A range of the same length if possible, moved to lie within `whole`. */
function within(whole, [low, high]) {
  const all = whole[1] - whole[0];
  if (high - low >= all * (1 - 1e-9)) return whole;
  const length = Math.max(high - low, all * 1e-8);
  const from = clamp(low, whole[0], whole[1] - length);
  return [from, from + length];
}

/** The size of the unit in which to say a value, and what to write after the number. */
function unitFor(scale, value) {
  if (!scale.is_time || (!scale.log && value >= 1)) return [1, ["", "%"].includes(scale.unit) ? scale.unit : ` ${scale.unit}`];
  const [seconds, name] = timeUnit(value * scale.size);
  return [seconds / scale.size, ` ${name}`];
}

/** What a tip says of a value: nothing where the axis only spreads points out. */
function reading(scale, value) {
  const [size, unit] = unitFor(scale, value);
  const number = Math.abs(value / size) < 1000 ? significant(value / size, 4) : significant(Math.round(value / size), 7);
  const text = scale.named ? scale.ticks.find(([at]) => Math.abs(at - value) < 1e-6)?.[1] : number + unit;
  return text && scale.quantity ? `${scale.quantity}: ${text}` : text;
}

function linearTicks([low, high], most) {
  const power = 10 ** Math.floor(Math.log10((high - low) / most));
  const step = [1, 2, 5, 10].map((factor) => factor * power).find((size) => size * most >= high - low);
  const digits = clamp(-Math.floor(Math.log10(step * 1.001)), 0, 20);
  const values = Array.from({ length: most + 1 }, (_, nth) => (Math.ceil(low / step - 1e-9) + nth) * step + 0);
  const text = (at) => at.toLocaleString("en", { minimumFractionDigits: digits, maximumFractionDigits: digits });
  return values.filter((at) => at <= high + step * 1e-9).map((at) => [at, text(at)]);
}

/** Evenly spread, and then each moved to the roundest value nearby. */
function logTicks(scale, [low, high], count) {
  const step = (high - low) / count;
  return Array.from({ length: count }, (_, nth) => {
    const place = low + (nth + 0.5) * step;
    const [size, unit] = unitFor(scale, 10 ** place);
    const rounded = Array.from({ length: 15 }, (_, digits) => Number((10 ** place / size).toPrecision(digits + 1)));
    const round = rounded.find((value) => Math.abs(Math.log10(value * size) - place) < 0.3 * step) ?? rounded.at(-1);
    return [round * size, significant(round, 15) + unit];
  });
}

/** Values with their texts, of which there should be about `most`. Names may be many more. */
function ticksOf(scale, range, most) {
  if (!scale.named && !scale.log) return linearTicks(range, most);
  const inside = scale.ticks.filter(([at]) => placeOf(scale, at) >= range[0] && placeOf(scale, at) <= range[1]);
  if (!scale.log && inside.length === 0 && scale.ticks.length > 0) {
    // Deep within one row, its name is still wanted.
    const middle = (range[0] + range[1]) / 2;
    const nearest = scale.ticks.reduce((a, b) => (Math.abs(a[0] - middle) <= Math.abs(b[0] - middle) ? a : b));
    return scale.ticks.every(([at]) => Number.isInteger(at)) && Math.abs(nearest[0] - middle) <= 0.5 ? [[middle, nearest[1]]] : [];
  }
  const spread = inside.length >= 3 && Math.log10(inside.at(-1)[0] / inside[0][0]) >= (range[1] - range[0]) / 2;
  return scale.named || spread ? inside : logTicks(scale, range, Math.min(most - 1, 6));
}

/** Those ticks that do not run into the one before, on an axis of `length` pixels. */
function withRoom(ticks, scale, [low, high], length, extent) {
  let free = -Infinity;
  return ticks.filter(([at, text]) => {
    const [middle, half] = [((placeOf(scale, at) - low) / (high - low)) * length, extent(text) / 2];
    if (middle - half < free) return false;
    free = middle + half;
    return true;
  });
}

function plotlyAxis(scale, range, ticks, titleRoom) {
  return {
    title: { text: wrapped(scale.label, titleRoom).map(plain).join("<br>"), standoff: 6, font: { size: 12 } },
    type: scale.log ? "log" : "linear",
    range: scale.downwards ? [range[1], range[0]] : [...range],
    tickmode: "array",
    tickvals: ticks.map(([at]) => at),
    ticktext: ticks.map(([, text]) => plain(text)),
    tickangle: 0,
    ticklabeloverflow: "allow",
    showgrid: !scale.named,
    gridcolor: "#e4e7eb",
    linecolor: "#7b8794",
    zeroline: false,
    ticks: "outside",
    ticklen: 4,
  };
}
