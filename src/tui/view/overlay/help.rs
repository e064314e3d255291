//! Every key, from the key table, and then every metric.

use ratatui::layout::Rect;
use ratatui::style::Stylize;
use ratatui::text::Line;

use super::glossary::{METRICS, REAL_METRICS};
use crate::base::text::align_right;
use crate::live::Snapshot;
use crate::tui::keys::{SECTIONS, offered};
use crate::tui::theme::Ink;
use crate::tui::widget::rect::{self, Cut, cells, centred};
use crate::tui::widget::{Canvas, format};

const KEYS_WIDTH: u16 = 38;
const TERM_WIDTH: u16 = 11;

pub fn draw(canvas: &mut Canvas, screen: Rect, snapshot: &Snapshot, scroll: usize) {
    let width = screen.width.min(176);
    let room = width.saturating_sub(4);
    let is_wide = room >= 150;
    let keys_width = if is_wide { 94 } else { room };
    let keys = key_columns(snapshot, (keys_width / KEYS_WIDTH).clamp(1, 2));
    let keys_height = cells(keys.iter().map(Vec::len).max().unwrap_or(0));
    let terms = if snapshot.real().is_some() { REAL_METRICS } else { METRICS };
    let metrics = metric_lines(terms, if is_wide { room - keys_width } else { room });
    let height = match is_wide {
        true => keys_height.max(cells(metrics.len())),
        false => keys_height + cells(metrics.len()),
    };

    let area = centred(screen, width, height + 2);
    let inside = canvas.popup(area, "Help", "esc");
    let has_more = canvas.scrolled(
        (inside, Rect { x: area.x, width: area.width, ..inside }),
        height,
        scroll,
        |page, mut rest| {
            let for_keys =
                if is_wide { rest.cut_left(keys_width) } else { rest.cut_top(keys_height) };
            for (mut place, lines) in rect::across(for_keys, cells(keys.len())).zip(keys) {
                place.cut_right(1);
                page.lines(place, lines);
            }
            page.lines(rest, metrics);
        },
    );
    if has_more {
        canvas.footnote(area, "↓ more keys, and what each metric means".fg(Ink::Accent).into());
    }
}

/// Each section goes under the shortest column so far.
fn key_columns(snapshot: &Snapshot, count: u16) -> Vec<Vec<Line<'static>>> {
    let mut columns = vec![Vec::new(); count.into()];
    for (title, bindings) in SECTIONS {
        let Some(column) = columns.iter_mut().min_by_key(|column| column.len()) else { break };
        let bound = || offered(*bindings, snapshot).filter(|binding| !binding.keys.is_empty());
        let Some(keys_width) = bound().map(|it| it.keys.chars().count()).max() else { continue };
        column.push(title.bold().into());
        column.extend(bound().map(|binding| {
            let keys = align_right(binding.keys, keys_width.max(2)).fg(Ink::Accent).bold();
            Line::from(vec![keys, " ".into(), binding.help.into()])
        }));
        column.push(Line::default());
    }
    columns
}

fn metric_lines(terms: &[(&str, &str)], width: u16) -> Vec<Line<'static>> {
    let mut lines = vec!["Metrics".bold().into()];
    for (term, meaning) in terms {
        let terms = std::iter::once(*term).chain(std::iter::repeat(""));
        for (term, text) in terms.zip(format::wrap(meaning, width.saturating_sub(TERM_WIDTH))) {
            let term = format!("{term:<0$}", usize::from(TERM_WIDTH));
            lines.push(vec![term.fg(Ink::Accent), text.into()].into());
        }
    }
    lines
}
