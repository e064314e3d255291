//! A result as one page, for a colleague. It has no scripts, and fetches nothing.
//!
//! Every list and text has a limit here, which keeps the page under 2 MB for any run.

mod plot;
mod runs;
mod waterfall;

use maud::{DOCTYPE, Markup, PreEscaped, html};

pub use self::plot::{Axis, Mark, Plot, Series};
pub use self::runs::Run;
use super::summary;
use super::table::Table;
use crate::base::text::{count, sanitize, sanitize_lines, truncate};

const MOST_FACTS: usize = 30;
const MOST_ROWS: usize = 200;
const MOST_COLUMNS: usize = 12;
/// In bytes, before escaping.
const LONGEST_CELL: usize = 48;
const LONGEST_TEXT: usize = 1200;
const LONGEST_CODE: usize = 24_000;
const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'";

/// Its parts stand in the order in which they are added, under the verdict.
pub struct Page {
    subject: String,
    verdict: String,
    is_met: Option<bool>,
    parts: Vec<Markup>,
}

impl Page {
    pub fn new(subject: &str, verdict: &str, is_met: Option<bool>) -> Self {
        Self {
            subject: clip(subject, 200),
            verdict: clip(verdict, LONGEST_TEXT),
            is_met,
            parts: vec![],
        }
    }

    pub fn heading(&mut self, text: &str) -> &mut Self {
        self.add(html! { h2 { (clip(text, 200)) } })
    }

    pub fn paragraph(&mut self, text: &str) -> &mut Self {
        self.add(html! { p { (prose(text)) } })
    }

    pub fn facts(&mut self, facts: &[(&str, String)]) -> &mut Self {
        // Of a long list of bounds, the findings after them matter most.
        let skipped = facts.len().saturating_sub(MOST_FACTS);
        self.add(html! {
            dl { @for (label, text) in &facts[skipped..] { dt { (label) } dd { (prose(text)) } } }
            (left_out(skipped, "earlier lines"))
        })
    }

    /// What is to be copied.
    pub fn code(&mut self, text: &str) -> &mut Self {
        let text = sanitize_lines(text);
        let shown = &text[..text.floor_char_boundary(LONGEST_CODE)];
        self.add(html! { pre { (shown) } (left_out(text.len() - shown.len(), "more bytes")) })
    }

    pub fn table(&mut self, table: &Table) -> &mut Self {
        let Some((header, rows)) = table.rows().split_first() else { return self };
        let cells = |row: &[String]| -> Vec<String> {
            row.iter().take(MOST_COLUMNS).map(|cell| clip(cell, LONGEST_CELL)).collect()
        };
        self.add(html! {
            div.table { table {
                tr { @for cell in cells(header) { th { (cell) } } }
                @for row in rows.iter().take(MOST_ROWS) { tr { @for cell in cells(row) { td { (cell) } } } }
            } }
            (left_out(rows.len().saturating_sub(MOST_ROWS), "more rows"))
            (left_out(header.len().saturating_sub(MOST_COLUMNS), "more columns"))
        })
    }

    pub fn plots(&mut self, plots: &[Plot]) -> &mut Self {
        self.add(html! { div.charts { @for plot in plots { (plot.draw()) } } })
    }

    /// The charts of one run or two, and the slowest requests of each.
    pub fn runs(&mut self, runs: &[Run<'_>]) -> &mut Self {
        self.heading("Latency and load").plots(&runs::plots(runs));
        for run in runs {
            match runs.len() {
                1 => self.heading("The slowest requests"),
                _ => self.heading(&format!("The slowest requests: {}", run.name)),
            };
            self.add(waterfall::of_slowest(run.finished));
        }
        self
    }

    /// All the figures of a run's report.
    pub fn figures(&mut self, run: &Run<'_>) -> &mut Self {
        let report = &run.finished.report;
        self.facts(&summary::totals(report));
        summary::tables(report).iter().fold(self, |page, table| page.table(table))
    }

    fn add(&mut self, part: Markup) -> &mut Self {
        self.parts.push(part);
        self
    }

    pub fn render(&self) -> String {
        let tone = self.is_met.map_or("", |is_met| if is_met { "met" } else { "missed" });
        let page = html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta charset="utf-8";
                    meta http-equiv="Content-Security-Policy" content=(POLICY);
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    title { (self.subject) }
                    style { (PreEscaped(include_str!("style.css"))) }
                }
                body {
                    header { (self.subject) " · simulated by kvscope " (env!("CARGO_PKG_VERSION")) }
                    h1 class=(tone) { (self.verdict) }
                    @for part in &self.parts { (part) "\n" }
                }
            }
        };
        page.into_string() + "\n"
    }
}

/// One line of at most about `bytes`.
fn clip(text: &str, bytes: usize) -> String {
    let start = &text[..text.floor_char_boundary(bytes + 1)];
    let end = if start.len() < text.len() { "…" } else { "" };
    format!("{}{end}", truncate(&sanitize(start), bytes + 1))
}

/// Words between backticks are keys or commands.
fn prose(text: &str) -> Markup {
    let text = clip(text, LONGEST_TEXT);
    html! {
        @for (index, piece) in text.splitn(17, '`').enumerate() {
            @if index % 2 == 1 { code { (piece) } } @else { (piece) }
        }
    }
}

fn left_out(number: usize, what: &str) -> Markup {
    html! { @if number > 0 { p.legend { (count(number as u64)) " " (what) " are left out." } } }
}
