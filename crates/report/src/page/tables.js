// Sorting and saving tables, and keeping the names of their rows in view.

/** The share of a scrolling table's width that the names of its rows may take, and the least pixels for a column. */
const NAMES_SHARE = 0.52;
const NARROWEST_NAME = 60;

function sortBy(heading) {
  const table = heading.closest("table");
  const sign = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
  table.querySelectorAll("th").forEach((other) => other.removeAttribute("aria-sort"));
  heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
  const order = (...rows) => {
    const cells = rows.map((row) => row.cells[heading.cellIndex]);
    const [a, b] = cells.map((cell) => Number(cell.dataset.value));
    // What is unknown comes last in both directions.
    if (Number.isNaN(a) !== Number.isNaN(b)) return Number.isNaN(a) ? 1 : -1;
    return sign * (Number.isNaN(a) ? cells[0].textContent.localeCompare(cells[1].textContent, "en", { numeric: true }) : a - b);
  };
  const body = table.tBodies[0];
  [...body.rows].sort(order).forEach((row) => body.append(row));
  pinNames(table);
}

/** An export (page/export.rs) with the rows in the order in which they now stand. */
function tableText(table, { parts, sets }) {
  const order = [...table.tBodies[0].rows].map((row) => Number(row.dataset.row));
  const lines = ([set, from, to]) => order.slice(from, to).map((row) => sets[set][row]).join("");
  return parts.map((part) => (typeof part === "string" ? part : lines(part))).join("");
}

/** If the table scrolls sideways, fixes the columns that name a row at its left, and wraps the widest of them. */
function pinNames(table) {
  const keys = Number(table.dataset.keys);
  const rows = [...table.rows].map((row) => [...row.cells].slice(0, keys));
  const restyle = (style) => rows.forEach((cells) => cells.forEach((cell, nth) => style(cell, nth)));
  const widths = () => rows[0].map((cell) => cell.getBoundingClientRect().width);
  const sum = (numbers) => numbers.reduce((a, b) => a + b, 0);
  restyle((cell) => {
    cell.classList.remove("pinned", "wrapped", "edge");
    cell.style.cssText = "";
  });
  const room = table.parentNode.clientWidth;
  if (table.offsetWidth <= room + 1) return;
  const natural = widths();
  let most = Math.floor(room * NAMES_SHARE);
  while (most > NARROWEST_NAME && sum(natural.map((width) => Math.min(width, most))) > room * NAMES_SHARE) most--;
  restyle((cell, nth) => {
    if (natural[nth] <= most) return;
    cell.classList.add("wrapped");
    cell.style.minWidth = cell.style.maxWidth = cell.style.width = `${most}px`;
  });
  // Of very many naming columns, the first ones scroll away.
  const fitted = widths();
  let first = 0;
  while (first < keys - 1 && sum(fitted.slice(first)) > room * (NAMES_SHARE + 0.1)) first++;
  restyle((cell, nth) => {
    if (nth < first) return;
    cell.classList.add("pinned", ...(nth === keys - 1 ? ["edge"] : []));
    cell.style.left = `${sum(fitted.slice(first, nth))}px`;
  });
  table.parentNode.style.scrollPaddingLeft = `${sum(fitted.slice(first))}px`;
}

function setUpTable(table) {
  [...table.tBodies[0].rows].forEach((row, nth) => (row.dataset.row = nth));
  table.querySelectorAll("th").forEach((heading) => heading.addEventListener("click", () => sortBy(heading)));
  table.parentNode.setAttribute("aria-label", table.closest("figure").dataset.title);
  let width = 0;
  const fit = () => {
    if (width === table.parentNode.offsetWidth) return;
    width = table.parentNode.offsetWidth;
    pinNames(table);
  };
  fit();
  new ResizeObserver(() => requestAnimationFrame(fit)).observe(table.parentNode);
}
