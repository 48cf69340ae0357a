//! Writes a page as HTML.

use super::{Block, Cell, Page, Section, Stems, Table};
use crate::chart::{Chart, Figure};
use crate::escape::{script_json, xml};

/// The script that draws the charts. It is most of a page.
pub const PLOTLY: &str = include_str!(concat!(env!("OUT_DIR"), "/plotly.min.js"));
const SCRIPT: &str = concat!(include_str!("charts.js"), include_str!("gantt.js"), include_str!("page.js"));
const STYLE: &str = include_str!("page.css");

/// Has the browser refuse every request, whatever the page holds.
const POLICY: &str = "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data: blob:";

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

pub(super) fn render(page: &Page) -> String {
    let (title, lead, version) = (xml(&page.title), prose(&page.lead), env!("CARGO_PKG_VERSION"));
    let notes: String = page.notes.iter().map(|note| format!("<p class=\"note\">{}</p>\n", prose(note))).collect();
    let mut stems = Stems::default();
    let sections: String = page.sections.iter().map(|part| section(part, &mut stems)).collect();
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
</header>
<main>
{sections}</main>
<footer>Made by Loadloom {version}. Charts by plotly.js (MIT licence).
Drag over a chart to zoom, and double-click to zoom out.</footer>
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
            let figures: String = charts.iter().map(|content| chart(content, &stems.of(&content.title))).collect();
            format!("<div class=\"choice\">\n{figures}</div>\n")
        }
    });
    format!("<section>\n<h2>{}</h2>\n{}</section>\n", xml(&section.heading), blocks.collect::<String>())
}

/// The frame of a table or a chart: the title, a button for each format, and the data for the script.
fn figure(stem: &str, [title, caption]: [&str; 2], formats: &[(&str, &str)], body: &str, data: &str) -> String {
    let (title, caption) = (xml(title), prose(caption));
    let button = |(suffix, name): &(&str, &str)| format!("<button data-save=\"{suffix}\">{name}</button>");
    let buttons: String = formats.iter().map(button).collect();
    format!(
        "<figure id=\"{stem}\">\n<div class=\"bar\"><h3>{title}</h3>{buttons}</div>\n{body}\n\
         <script type=\"application/json\">{data}</script>\n<figcaption>{caption}</figcaption>\n</figure>\n"
    )
}

fn chart(chart: &Chart, stem: &str) -> String {
    let data = script_json(&Figure::of(chart));
    figure(stem, [&chart.title, &chart.caption], &[("svg", "SVG")], "<div class=\"plot\"></div>", &data)
}

fn table(table: &Table, stem: &str) -> String {
    let heading = |(text, numeric): (&String, bool)| {
        format!("<th{}><button>{}</button></th>", if numeric { " class=\"number\"" } else { "" }, xml(text))
    };
    let cell = |cell: &Cell| match cell.value {
        Some(value) => format!("<td class=\"number\" data-value=\"{value:e}\">{}</td>", xml(&cell.text)),
        None if cell.text.len() > LONG_CELL => format!("<td class=\"long\">{}</td>", xml(&cell.text)),
        None => format!("<td>{}</td>", xml(&cell.text)),
    };
    let headings: String = table.headings.iter().zip(table.numeric()).map(heading).collect();
    let rows: String =
        table.rows.iter().map(|row| format!("<tr>{}</tr>\n", row.iter().map(cell).collect::<String>())).collect();
    let body = format!(
        "<div class=\"scroll\"><table>\n<thead><tr>{headings}</tr></thead>\n<tbody>\n{rows}</tbody></table></div>"
    );
    let data = script_json(&serde_json::json!({ "md": table.markdown(), "tex": table.latex() }));
    figure(stem, [&table.title, &table.caption], &[("md", "Markdown"), ("tex", "LaTeX")], &body, &data)
}
