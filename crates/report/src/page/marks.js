// The things in a chart that have a tip: points, bars, cells and tasks.
// A mark has `boxes` of places (left, right, low, high), the `group` that it belongs to, and a function for its `tip`.

function seriesMarks(figure, shown, bargap) {
  const bars = figure.traces.filter((trace, nth) => shown[nth] && trace.mark === "bars");
  return figure.traces.flatMap((trace, series) => {
    if (!shown[series] || trace.mark === "links") return [];
    const marks = trace.x.map((_, nth) => {
      const [x, y] = ["x", "y"].map((letter) => placeOf(figure[letter], trace[letter][nth]));
      const thickness = (1 - bargap) / bars.length;
      const edge = y + (bars.indexOf(trace) - bars.length / 2) * thickness;
      const base = figure.x.log ? Math.log10(figure.x.range[0]) : 0;
      const box = trace.mark === "bars" ? [Math.min(base, x), Math.max(base, x), edge, edge + thickness] : [x, x, y, y];
      const readings = () => ["x", "y"].map((letter) => reading(figure[letter], trace[letter][nth]));
      const tip = () => [trace.labels[nth]?.[0], trace.name, ...readings()].filter(Boolean).join("\n");
      return { boxes: [box], group: trace, tip, reach: trace.mark === "specks" ? 4 : 24 };
    });
    return marks.filter(({ boxes }) => boxes[0].every(Number.isFinite));
  });
}

function heatMarks({ heat, x, y }) {
  return heat.rows.flatMap((row, level) => {
    const step = (x.range[1] - x.range[0]) / row.length;
    return row.map((percent, nth) => {
      const left = x.range[0] + nth * step;
      const tip = () => [reading(y, level), reading(x, left + step / 2), `${heat.label}: ${percent}%`].filter(Boolean).join("\n");
      return { boxes: [[left, left + step, level - 0.5, level + 0.5]], group: row, tip, reach: 0.5 };
    });
  });
}

/** The mark that the pixel lies deepest within the reach of. A finger reaches `extra` pixels further. */
function markAt(marks, frame, [x, y], extra) {
  let [best, least] = [null, extra];
  for (const mark of marks) {
    for (const box of mark.boxes) {
      const across = Math.max(frame.x(box[0]) - x, x - frame.x(box[1]), 0);
      if (across - mark.reach > least || !frame.shows(box)) continue;
      const [, , top, bottom] = frame.pixels(box);
      const beyond = Math.hypot(across, Math.max(top - y, y - bottom, 0)) - mark.reach;
      // Of equals, the later is drawn on top.
      if (beyond <= least) [best, least] = [mark, beyond];
    }
  }
  return best;
}

/** The box around all of a mark. */
function boundsOf({ boxes }) {
  return boxes.reduce((a, b) => [Math.min(a[0], b[0]), Math.max(a[1], b[1]), Math.min(a[2], b[2]), Math.max(a[3], b[3])]);
}
