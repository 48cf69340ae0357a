// The legend: as buttons in the page, and as a part of a saved picture.

const OUTLINES = {
  circle: "m-4.5 0a4.5 4.5 0 1 0 9 0a4.5 4.5 0 1 0 -9 0z",
  square: "m-5 -5h10v10h-10z",
  diamond: "m0 -5.5l5.5 5.5l-5.5 5.5l-5.5 -5.5z",
  "triangle-up": "m0 -5.5l5.5 9h-11z",
  "triangle-down": "m0 5.5l5.5 -9h-11z",
};
const SWATCH = 24;
const LEGEND_ROW = 18;

/** The shapes that stand for a series, within `SWATCH` by 12 pixels. */
function swatch({ mark, colour, dash, symbol }) {
  const outline = OUTLINES[["bars", "specks"].includes(mark) ? "square" : symbol];
  const line = { d: `M0 6h${SWATCH}`, stroke: colour, "stroke-width": 2, "stroke-dasharray": dash || "none" };
  return [
    ["line", "steps", "links"].includes(mark) && svgElement("path", line),
    outline && svgElement("path", { d: `M${SWATCH / 2} 6${outline}`, fill: colour }),
  ].filter(Boolean);
}

/** Each has a name, and shapes of some width. Those of a series have its position, by which it can be hidden. */
function legendEntries({ traces, gantt, heat }) {
  const entries = traces.map((trace, series) => ({ name: trace.name, shapes: swatch(trace), width: SWATCH, series }));
  for (const [name, colour] of gantt?.classes ?? []) entries.push({ name, shapes: swatch({ mark: "bars", colour }), width: SWATCH });
  if (heat) {
    const shapes = heat.ramp.map((fill, nth) => svgElement("rect", { x: 14 * nth, width: 14, height: 12, fill }));
    shapes.push(svgElement("rect", { width: 14 * heat.ramp.length, height: 12, fill: "none", stroke: "#7b8794" }));
    entries.push({ name: `${heat.label}, from 0% to ${heat.top}%`, shapes, width: 14 * heat.ramp.length });
  }
  return entries.filter(({ name }) => name !== "");
}

function legendOf(view) {
  const entries = legendEntries(view.figure).map(({ name, shapes, width, series }) => {
    const content = [svgElement("svg", { width, height: 12, "aria-hidden": true }, ...shapes), element("span", {}, name)];
    if (series === undefined) return element("span", {}, ...content);
    const button = element("button", {}, ...content);
    button.setAttribute("aria-pressed", view.shown[series]);
    button.addEventListener("click", () => button.setAttribute("aria-pressed", view.toggle(series)));
    return button;
  });
  return element("div", { className: "legend" }, ...entries);
}

/** The chart as it is zoomed, wide enough for every name in full, with the legend of what is shown below it. */
async function pictureOf({ figure, shown, ranges, plot }) {
  const entries = legendEntries(figure).filter(({ series }) => series === undefined || shown[series]);
  // Another program may set the names in a wider font.
  const extent = (entry) => entry.width + 24 + 1.1 * textWidth(entry.name);
  const names = figure.y.named ? widest(figure.y.ticks.map(([, name]) => name)) : 0;
  const width = Math.ceil(Math.max(plot.clientWidth, 720, names + 560, ...entries.map((entry) => extent(entry) + 24)));
  const { data, layout } = drawingOf(figure, shown, ranges, width, Infinity);
  const text = await Plotly.toImage({ data, layout }, { format: "svg", width, height: layout.height, imageDataOnly: true });
  const picture = new DOMParser().parseFromString(text, "image/svg+xml").documentElement;
  const legend = svgElement("g", { class: "legend", "font-family": FONT, "font-size": 12 });
  let [x, y] = [12, layout.height + 6];
  for (const entry of entries) {
    if (x > 12 && x + extent(entry) > width) [x, y] = [12, y + LEGEND_ROW];
    const name = svgElement("text", { x: entry.width + 5, y: 10, fill: INK }, entry.name.replace(/\p{Cc}/gu, " "));
    legend.append(svgElement("g", { transform: `translate(${x} ${y})` }, ...entry.shapes, name));
    x += extent(entry);
  }
  const height = y + (entries.length > 0 ? LEGEND_ROW : 0);
  picture.setAttribute("height", height);
  picture.setAttribute("viewBox", `0 0 ${width} ${height}`);
  picture.prepend(svgElement("rect", { width, height, fill: "#fff" }));
  picture.append(legend);
  return new XMLSerializer().serializeToString(picture);
}
