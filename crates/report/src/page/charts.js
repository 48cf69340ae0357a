// Turns a figure (chart/figure.rs) into what plotly.js draws.

const INK = "#1f2933";

/** Plotly reads a few HTML tags in its labels, links among them. */
const plain = (text) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");

/** Without its middle, since names often differ only at the end. */
const short = (name, most) => (name.length > most ? `${name.slice(0, most / 2)}…${name.slice(-most / 2)}` : name);

/** As many of an axis's own ticks between `ends` as have room. */
function ticksWithin(scale, ends, most) {
  const inside = scale.ticks.filter(([at]) => at >= Math.min(...ends) && at <= Math.max(...ends));
  const ticks = inside.filter((_, nth) => nth % Math.ceil(inside.length / most) === 0);
  return { tickvals: ticks.map(([at]) => at), ticktext: ticks.map(([, name]) => plain(short(name, 48))) };
}

const mostTicks = (figure) => Math.floor((figure.height - 80) / 16);

function axisOf(scale, most) {
  const range = scale.range.map((end) => (scale.log ? Math.log10(end) : end));
  return {
    title: { text: plain(scale.label), standoff: 10 },
    type: scale.log ? "log" : "linear",
    range: scale.downwards ? range.reverse() : range,
    ...(scale.named || scale.log ? ticksWithin(scale, scale.range, most) : { tickformat: ",~f" }),
    showgrid: !scale.named,
    gridcolor: "#e4e7eb",
    linecolor: "#7b8794",
    zeroline: false,
    ticks: "outside",
    ticklen: 4,
    automargin: true,
  };
}

const hoverOf = (scale, letter) => (scale.named ? `%{${letter}}` : `%{${letter}:,.4~r} ${scale.unit}`);

function errorBars(intervals, values, color) {
  const reach = (end) => intervals.map((ends, nth) => ends && Math.abs(ends[end] - values[nth]));
  return { type: "data", symmetric: false, arrayminus: reach(0), array: reach(1), color, thickness: 1.2, width: 4 };
}

function traceOf(trace, figure) {
  const labelled = trace.labels.length > 0;
  const common = {
    name: plain(trace.name),
    x: trace.x,
    y: trace.y,
    visible: trace.hidden ? "legendonly" : true,
    showlegend: trace.name !== "",
    hovertext: trace.labels.map(([text]) => plain(text)),
    hovertemplate: `${labelled ? "%{hovertext}<br>" : ""}${hoverOf(figure.x, "x")}<br>${hoverOf(figure.y, "y")}`,
    marker: { color: trace.colour },
  };
  const intervals = trace.intervals.length > 0;
  if (trace.mark === "specks") return { ...common, type: "scatter", mode: "markers", marker: { color: trace.colour, size: 4 } };
  if (trace.mark === "bars") {
    return { ...common, type: "bar", orientation: "h", ...(intervals && { error_x: errorBars(trace.intervals, trace.x, INK) }) };
  }
  return {
    ...common,
    type: "scatter",
    mode: [trace.mark !== "dots" && "lines", trace.symbol && "markers", labelled && "text"].filter(Boolean).join("+"),
    line: { color: trace.colour, width: 1.7, dash: trace.dash || "solid", shape: trace.mark === "steps" ? "hv" : "linear" },
    zorder: trace.mark === "links" ? -1 : 0,
    marker: { color: trace.colour, symbol: trace.symbol ?? "circle", size: 10 },
    text: trace.labels.map(([text, side]) => (side ? plain(text) : "")),
    textposition: trace.labels.map(([, side]) => side ?? "middle right"),
    cliponaxis: !trace.symbol,
    ...(intervals && { error_y: errorBars(trace.intervals, trace.y, trace.colour) }),
    ...(trace.across.length > 0 && { error_x: errorBars(trace.across, trace.x, trace.colour) }),
  };
}

function heatOf({ heat, x, y }) {
  const dx = (x.range[1] - x.range[0]) / heat.rows[0].length;
  return {
    type: "heatmap",
    z: heat.rows,
    x0: x.range[0] + dx / 2,
    dx,
    zmin: 0,
    zmax: heat.top,
    colorscale: heat.ramp.map((colour, nth) => [nth / (heat.ramp.length - 1), colour]),
    colorbar: { title: { text: plain(heat.label), side: "right" }, ticksuffix: "%", thickness: 12, outlinewidth: 0 },
    text: heat.rows.map((row, nth) => row.map(() => plain(y.ticks[nth][1]))),
    hovertemplate: `%{text}<br>${hoverOf(x, "x")}<br>%{z}%<extra></extra>`,
  };
}

async function drawChart(plot, figure) {
  const traces = figure.traces.map((trace) => traceOf(trace, figure));
  if (figure.heat) traces.push(heatOf(figure));
  if (figure.gantt) traces.push(...ganttLegend(figure.gantt));
  // Each entry of a legend gets the width of the longest, so long names make it tall. It then stands beside the plot.
  const longest = Math.max(0, ...figure.traces.map((trace) => trace.name.length));
  const beside = longest * figure.traces.length > 400;
  const above = { orientation: "h", x: 0, y: 1.02, yanchor: "bottom" };
  if (beside) traces.forEach((trace, nth) => Object.assign(trace, { name: plain(short(figure.traces[nth].name, 40)) }));
  const layout = {
    height: figure.height,
    margin: { l: 60, r: 34, t: 30, b: 50 },
    font: { family: "Helvetica, Arial, sans-serif", size: 12, color: INK },
    xaxis: axisOf(figure.x, 20),
    yaxis: axisOf(figure.y, mostTicks(figure)),
    showlegend: traces.some((trace) => trace.showlegend),
    legend: { ...(beside ? { x: 1.04, font: { size: 11 } } : above), ...(figure.gantt && { itemclick: false, itemdoubleclick: false }) },
    hovermode: "closest",
    hoverlabel: { namelength: -1 },
    bargap: 0.25,
    modebar: { orientation: "v" },
  };
  const modeBarButtons = [["zoom2d", "pan2d", "zoomIn2d", "zoomOut2d", "resetScale2d"]];
  await Plotly.newPlot(plot, traces, layout, { responsive: true, displaylogo: false, showTips: false, doubleClick: "reset", modeBarButtons });

  // Names on the y axis and the Gantt chart's picture depend on what is in view.
  let drawn = "";
  const refresh = () => {
    const view = JSON.stringify([plot.layout.xaxis.range, plot.layout.yaxis.range, plot.clientWidth]);
    if (view === drawn || !figure.y.named && !figure.gantt) return;
    drawn = view;
    const { tickvals, ticktext } = ticksWithin(figure.y, plot.layout.yaxis.range, mostTicks(figure));
    return Plotly.relayout(plot, {
      ...(figure.y.named && { "yaxis.tickvals": tickvals, "yaxis.ticktext": ticktext }),
      ...(figure.gantt && { images: [ganttImage(plot, figure)] }),
    });
  };
  plot.on("plotly_relayout", refresh);
  // A series that was hidden may not fit in the range.
  plot.on("plotly_restyle", () => Plotly.relayout(plot, { "xaxis.autorange": true, "yaxis.autorange": figure.y.downwards ? "reversed" : true }));
  if (figure.gantt) ganttTips(plot, figure);
  await refresh();
}
