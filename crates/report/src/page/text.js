// Elements, the measuring and cutting of text, and numbers in words.

const INK = "#1f2933";
const FONT = "Helvetica, Arial, sans-serif";

/** Children that are strings become text, never markup. */
function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function svgElement(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  Object.entries(attributes).forEach(([name, value]) => made.setAttribute(name, value));
  made.append(...children);
  return made;
}

const dataOf = (figure) => JSON.parse(figure.querySelector("script").textContent);

const clamp = (value, low, high) => Math.max(low, Math.min(value, high));

/** Plotly reads a few HTML tags in its labels, links among them. */
const plain = (text) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");

const ruler = Object.assign(element("canvas").getContext("2d"), { font: `12px ${FONT}` });
const textWidth = (text) => ruler.measureText(text).width;
const widest = (texts) => texts.reduce((most, text) => Math.max(most, textWidth(text)), 0);

/** Cut to `room` pixels in the middle, since names often differ only at the end. */
function shortened(name, room) {
  const letters = [...name];
  let text = name;
  for (let kept = Math.min(letters.length - 1, Math.floor(room / 3)); kept > 1 && textWidth(text) > room; kept--) {
    text = `${letters.slice(0, kept >> 1).join("")}…${letters.slice((kept >> 1) - kept).join("")}`;
  }
  return text;
}

/** Broken at spaces into lines of at most `room` pixels. */
function wrapped(text, room) {
  const lines = [];
  for (const word of text.split(" ")) {
    const fits = lines.length > 0 && textWidth(`${lines.at(-1)} ${word}`) <= room;
    lines.push(fits ? `${lines.pop()} ${word}` : word);
  }
  return lines;
}

const significant = (value, digits) => value.toLocaleString("en", { maximumSignificantDigits: digits });

/** The seconds in the unit that suits a duration, and its name. */
function timeUnit(seconds) {
  const units = [[172800, 86400, "d"], [7200, 3600, "h"], [120, 60, "min"], [1, 1, "s"], [Number.MIN_VALUE, 1e-3, "ms"]];
  return units.find(([least]) => seconds >= least)?.slice(1) ?? [1, "s"];
}

function duration(seconds, digits = 3) {
  const [size, unit] = timeUnit(seconds);
  return `${significant(seconds / size, digits)} ${unit}`;
}

function download(name, type, text) {
  const href = URL.createObjectURL(new Blob([text], { type: `${type};charset=utf-8` }));
  element("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60000);
}
