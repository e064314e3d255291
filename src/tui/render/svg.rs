//! A frame or a film as an SVG that needs nothing else. Words stay text, held to their columns
//! in any font.

use std::collections::BTreeMap;

use ratatui::buffer::{Buffer, Cell};
use ratatui::layout::Rect;
use ratatui::style::{Color, Modifier};

use super::shapes::{self, Brush, HEIGHT, WIDTH};
use super::{Shot, film, glyphs, paper_and_pen, rows};
use crate::base::text::width;
use crate::tui::Rehearsal;
use crate::tui::theme::Theme;

const MOST_MINUTES: u32 = 5;
const MARGIN: f64 = 10.0;
const BASELINE: f64 = 14.0;
const FONTS: &str = "ui-monospace,Menlo,'DejaVu Sans Mono',Consolas,monospace";

#[derive(Clone, Debug, PartialEq)]
struct Look {
    ink: String,
    ground: Option<String>,
    is_bold: bool,
}

/// The parts of the picture, from the back.
#[derive(Default)]
struct Layers {
    grounds: String,
    /// One path for each colour and brush.
    shapes: BTreeMap<(String, Brush), String>,
    words: String,
}

pub fn still(frame: &Buffer, theme: Theme) -> String {
    let mut layers = Layers::default();
    rows(frame).zip(0..).for_each(|(row, index)| layers.add_row(row, index, theme));
    page(frame.area, theme, &layers.markup())
}

/// A film that plays over and over. Each row is drawn anew only when it changes, and a viewer
/// that cannot animate shows the last frame.
pub fn moving(screen: Rehearsal, shot: &Shot) -> anyhow::Result<String> {
    let (area, theme) = (screen.area, screen.theme);
    // For each row: what it showed, and from which frame on.
    let mut versions = vec![Vec::<(String, u32)>::new(); area.height.into()];
    let length = film::play(screen, shot, MOST_MINUTES, |number, frame, _| {
        for ((row, index), versions) in rows(&frame).zip(0..).zip(&mut versions) {
            let mut layers = Layers::default();
            layers.add_row(row, index, theme);
            let markup = layers.markup();
            if versions.last().is_none_or(|(last, _)| *last != markup) {
                versions.push((markup, number));
            }
        }
        Ok(())
    })?;
    let share = |frame: u32| f64::from(frame) / f64::from(length);
    let mut body = String::new();
    for versions in versions {
        let ends = versions.iter().skip(1).map(|&(_, from)| from).chain([length]);
        for ((markup, from), to) in versions.iter().zip(ends) {
            let (from, at_rest) = (share(*from), if to == length { "inline" } else { "none" });
            body += &format!(
                "<g display=\"{at_rest}\"><animate attributeName=\"display\" calcMode=\"discrete\" \
                 values=\"none;inline;none\" keyTimes=\"0;{from:.5};{:.5}\" dur=\"{}s\" \
                 repeatCount=\"indefinite\"/>\n{markup}</g>\n",
                share(to),
                film::seconds(length),
            );
        }
    }
    Ok(page(area, theme, &body))
}

fn page(area: Rect, theme: Theme, body: &str) -> String {
    let [paper, pen] = paper_and_pen(theme);
    let width = f64::from(area.width) * WIDTH + 2.0 * MARGIN;
    let height = f64::from(area.height) * HEIGHT + 2.0 * MARGIN;
    format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{width}\" height=\"{height}\" \
         viewBox=\"0 0 {width} {height}\" font-family=\"{FONTS}\" font-size=\"15\" fill=\"{pen}\">\n\
         <rect width=\"{width}\" height=\"{height}\" rx=\"8\" fill=\"{paper}\"/>\n{body}</svg>\n"
    )
}

fn look(cell: &Cell, theme: Theme) -> Look {
    let [paper, pen] = paper_and_pen(theme);
    let hex = |colour| match colour {
        Color::Rgb(red, green, blue) => Some(format!("#{red:02x}{green:02x}{blue:02x}")),
        _ => None,
    };
    let (ink, ground) = (hex(cell.fg).unwrap_or(pen.into()), hex(cell.bg));
    let is_bold = cell.modifier.contains(Modifier::BOLD);
    match cell.modifier.contains(Modifier::REVERSED) {
        true => Look { ink: ground.unwrap_or(paper.into()), ground: Some(ink), is_bold },
        false => Look { ink, ground, is_bold },
    }
}

impl Layers {
    fn markup(self) -> String {
        let path = |((colour, brush), path): ((String, Brush), String)| {
            format!("<path {} d=\"{path}\"/>\n", brush.attributes(&colour))
        };
        [self.grounds, self.shapes.into_iter().map(path).collect(), self.words].concat()
    }

    fn add_row(&mut self, row: &[Cell], index: u16, theme: Theme) {
        let cells = glyphs(row).map(|(column, cell)| (column, cell.symbol(), look(cell, theme)));
        for run in cells.collect::<Vec<_>>().chunk_by(|a, b| a.2 == b.2) {
            let symbols: Vec<_> = run.iter().map(|cell| cell.1).collect();
            let x = MARGIN + run[0].0 as f64 * WIDTH;
            self.add(x, MARGIN + f64::from(index) * HEIGHT, &symbols, &run[0].2);
        }
    }

    /// Adds neighbouring cells that look alike.
    fn add(&mut self, mut x: f64, y: f64, symbols: &[&str], look: &Look) {
        if let Some(ground) = &look.ground {
            let length = pixels(&symbols.concat());
            self.grounds += &format!(
                "<rect x=\"{x}\" y=\"{y}\" width=\"{length}\" height=\"{HEIGHT}\" fill=\"{ground}\" \
                 shape-rendering=\"crispEdges\"/>\n"
            );
        }
        let belong_together = |a: &&str, b: &&str| match (drawn(a), drawn(b)) {
            (None, None) => true,
            (Some(glyph), _) => a == b && shapes::stretches(glyph),
            _ => false,
        };
        for piece in symbols.chunk_by(belong_together) {
            let text = piece.concat();
            match drawn(piece[0]).and_then(|glyph| shapes::path(glyph, x, y, piece.len())) {
                Some((brush, path)) => {
                    *self.shapes.entry((look.ink.clone(), brush)).or_default() += &path;
                }
                None => self.add_words(x, y, &text, look),
            }
            x += pixels(&text);
        }
    }

    /// A viewer folds several spaces into one, so what lies between them is placed by itself.
    fn add_words(&mut self, mut x: f64, y: f64, text: &str, Look { ink, is_bold, .. }: &Look) {
        let weight = if *is_bold { r#" font-weight="bold""# } else { "" };
        for piece in text.split_inclusive("  ") {
            let words = piece.trim_matches(' ');
            let left = x + pixels(piece) - pixels(piece.trim_start_matches(' '));
            if !words.is_empty() {
                self.words += &format!(
                    "<text x=\"{left}\" y=\"{}\" textLength=\"{}\" fill=\"{ink}\"{weight}>{}</text>\n",
                    y + BASELINE,
                    pixels(words),
                    escape(words),
                );
            }
            x += pixels(piece);
        }
    }
}

/// The glyph of a cell, if it is one of those that are drawn and not written.
fn drawn(symbol: &str) -> Option<char> {
    symbol.parse().ok().filter(|&glyph| shapes::path(glyph, 0.0, 0.0, 1).is_some())
}

fn pixels(text: &str) -> f64 {
    width(text) as f64 * WIDTH
}

/// A frame holds no control characters. XML forbids two more.
fn escape(text: &str) -> String {
    let text = text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    text.replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")
}
