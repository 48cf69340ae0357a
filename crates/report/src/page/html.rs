//! Writes a page as HTML.

use super::{Block, Cell, Page, Section, Stems, Table};
use crate::chart::{Chart, Figure};
use crate::escape::{script_json, xml};

/// The script that draws the charts. It is most of a page.
pub const PLOTLY: &str = include_str!(concat!(env!("OUT_DIR"), "/plotly.min.js"));
const SCRIPT: &str = concat!(
    include_str!("text.js"),
    include_str!("axes.js"),
    include_str!("charts.js"),
    include_str!("legend.js"),
    include_str!("marks.js"),
    include_str!("gantt.js"),
    include_str!("view.js"),
    include_str!("input.js"),
    include_str!("tables.js"),
    include_str!("page.js"),
);
const STYLE: &str = include_str!("page.css");

/// Has the browser refuse every request, whatever the page holds.
const POLICY: &str = "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data: blob:";

/// Each does what the key that it names does (input.js).
const ZOOM_BUTTONS: &str = "<button data-key=\"+\" aria-label=\"Zoom in\">+</button>\
    <button data-key=\"-\" aria-label=\"Zoom out\">−</button><button data-key=\"0\">Reset</button>";

/// Text of more bytes than this may take several lines of its cell.
const LONG_CELL: usize = 40;

/// Sentences, with what stands between backticks as code.
fn prose(text: &str) -> String {
    let parts: Vec<String> = text.split('`').map(xml).collect();
    if parts.len().is_multiple_of(2) {
        return xml(text);
    }
    parts
        .into_iter()
        .enumerate()
        .map(|(nth, part)| if nth % 2 == 1 { format!("<code>{part}</code>") } else { part })
        .collect()
}

/// Text that may also be broken between the parameters of a policy, whose name has no spaces.
fn breakable(text: &str) -> String {
    let mut parts = text.split_inclusive([',', ':']);
    let first = xml(parts.next().unwrap_or_default());
    parts.fold(first, |all, part| all + if part.starts_with(char::is_alphabetic) { "<wbr>" } else { "" } + &xml(part))
}

pub(super) fn render(page: &Page) -> String {
    let (title, lead, version) = (xml(&page.title), prose(&page.lead), env!("CARGO_PKG_VERSION"));
    let notes: String = page.notes.iter().map(|note| format!("<p class=\"note\">{}</p>\n", prose(note))).collect();
    let mut stems = Stems::default();
    let parts = || page.sections.iter().zip(1..);
    let sections: String = parts()
        .map(|(part, nth)| format!("<section id=\"_{nth}\">\n{}</section>\n", section(part, &mut stems)))
        .collect();
    let links: String =
        parts().map(|(part, nth)| format!("<a href=\"#_{nth}\">{}</a>\n", breakable(&part.heading))).collect();
    let contents =
        if page.sections.len() > 2 { format!("<nav aria-label=\"Contents\">\n{links}</nav>\n") } else { String::new() };
    format!(
        r#"<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="{POLICY}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="generator" content="Loadloom {version}">
<link rel="icon" href="data:,">
<title>{title}</title>
<style>
{STYLE}</style>
</head>
<body>
<header>
<h1>{title}</h1>
<p class="lead">{lead}</p>
{notes}<noscript><p class="note">The charts need JavaScript.</p></noscript>
{contents}</header>
<main>
{sections}<p class="spoken" role="status"></p>
</main>
<footer>
<p>Drag over a chart to zoom, and double-click to zoom out. Point at a task or a point, or tap it, to see its figures.
A name in a legend shows or hides its series.</p>
<p id="keys">With the keyboard in a chart, + and − zoom, 0 shows the whole, and the arrows move the view.
N and P go to the next and the previous task or point, and S goes to the next series.</p>
<p>Made by Loadloom {version}. Charts by plotly.js (MIT licence).</p>
</footer>
<script>{PLOTLY}</script>
<script>
"use strict";
{SCRIPT}</script>
</body>
</html>
"#
    )
}

fn section(section: &Section, stems: &mut Stems) -> String {
    let blocks = section.blocks.iter().map(|block| match block {
        Block::Text(text) => format!("<p>{}</p>\n", prose(text)),
        Block::Table(content) => table(content, &stems.of(&content.title)),
        Block::Charts(charts) => {
            let figures: String =
                charts.iter().map(|content| chart(content, &stems.of(content.file_title()))).collect();
            format!("<div class=\"choice\">\n{figures}</div>\n")
        }
    });
    format!("<h2>{}</h2>\n{}", breakable(&section.heading), blocks.collect::<String>())
}

fn save_button(suffix: &str, name: &str) -> String {
    format!("<button data-save=\"{suffix}\" aria-label=\"Save as {name}\">{name}</button>")
}

/// The frame of a table or a chart: the title, the buttons, and the data for the script.
fn figure(stem: &str, [title, caption]: [&str; 2], buttons: &str, body: &str, data: &str) -> String {
    let (title, caption) = (breakable(title), prose(caption));
    format!(
        "<figure id=\"{stem}\">\n<div class=\"bar\"><h3>{title}</h3><div class=\"tools\">{buttons}</div></div>\n{body}\n\
         <script type=\"application/json\">{data}</script>\n<figcaption>{caption}</figcaption>\n</figure>\n"
    )
}

fn chart(chart: &Chart, stem: &str) -> String {
    let data = script_json(&Figure::of(chart));
    let class = if chart.is_gantt() { "stage gantt" } else { "stage" };
    let body = format!("<div class=\"{class}\"><div class=\"plot\" aria-hidden=\"true\"></div></div>");
    figure(stem, [&chart.title, &chart.caption], &(ZOOM_BUTTONS.to_owned() + &save_button("svg", "SVG")), &body, &data)
}

fn table(table: &Table, stem: &str) -> String {
    let heading = |(text, numeric): (&String, bool)| {
        let class = if numeric { " class=\"number\"" } else { "" };
        let name = if text.is_empty() { " aria-label=\"Sort\"" } else { "" };
        format!("<th{class}><button{name}>{}</button></th>", breakable(text))
    };
    let cell = |cell: &Cell| {
        let attributes = match (cell.value, cell.is_task, cell.text.len() > LONG_CELL) {
            (Some(value), ..) => &format!(" class=\"number\" data-value=\"{value:e}\""),
            (None, true, true) => " class=\"task long\"",
            (None, true, false) => " class=\"task\"",
            (None, false, true) => " class=\"long\"",
            (None, false, false) => "",
        };
        format!("<td{attributes}>{}</td>", breakable(&cell.text))
    };
    let headings: String = table.headings.iter().zip(table.numeric()).map(heading).collect();
    let rows: String =
        table.rows.iter().map(|row| format!("<tr>{}</tr>\n", row.iter().map(cell).collect::<String>())).collect();
    let body = format!(
        "<div class=\"scroll\" tabindex=\"0\" role=\"group\"><table data-keys=\"{}\">\n\
         <thead><tr>{headings}</tr></thead>\n<tbody>\n{rows}</tbody></table></div>",
        table.keys
    );
    let data = script_json(&serde_json::json!({ "md": table.markdown(), "tex": table.latex() }));
    let buttons = save_button("md", "Markdown") + &save_button("tex", "LaTeX");
    figure(stem, [&table.title, &table.caption], &buttons, &body, &data)
}
