//! The cause of a miss and its fixes, or how far the search for them has come.

use ratatui::layout::Rect;
use ratatui::style::Stylize;
use ratatui::text::Line;

use crate::base::text::{align_left, plural};
use crate::live::{Advising, Snapshot};
use crate::sizing::advise::Advice;
use crate::tui::action::{Action, Select};
use crate::tui::theme::Ink;
use crate::tui::widget::rect::{Cut, cells, centred};
use crate::tui::widget::{Canvas, format, table};

const WIDTH: u16 = 104;
const MARGIN: u16 = 11;

pub fn draw(canvas: &mut Canvas, screen: Rect, snapshot: &Snapshot, selected: usize) {
    let text = match &snapshot.advice {
        Some(Advising::Done(advice)) => return answer(canvas, screen, advice, selected),
        Some(Advising::Failed(why)) => why.clone(),
        Some(Advising::Working(stage, runs)) => {
            format!("Simulating: {} ({} so far)", stage.name, plural(*runs, "run"))
        }
        None => String::new(),
    };
    let mut inside =
        canvas.popup(centred(screen, 64, 5), "Advice", "esc closes this, and the search goes on");
    canvas.paragraph(&mut inside, &text, Ink::Dim);
}

fn answer(canvas: &mut Canvas, screen: Rect, advice: &Advice, selected: usize) {
    let room = WIDTH.min(screen.width).saturating_sub(MARGIN + 4);
    let notes = advice.notes.iter().filter(|_| advice.fixes.iter().all(|fix| !fix.slo_met));
    let findings =
        labelled(advice.findings().into_iter().chain(notes.map(|it| ("Note", it.clone()))), room);
    let details: Vec<_> =
        advice.fixes.iter().map(|fix| labelled(advice.details(fix), room)).collect();
    let fixes = cells(advice.fixes.len());
    // The tallest, so that the list stays still as the selection moves.
    let below = details.iter().map(|lines| cells(lines.len()) + fixes + 2).max().unwrap_or(0);
    let area = centred(screen, WIDTH, cells(findings.len()) + below + 2);
    let note = if fixes > 0 { "enter plays the fix beside this run" } else { "" };
    let mut inside = canvas.popup(area, "Advice", note);
    let mut lower = inside.cut_bottom(below.min(inside.height.saturating_sub(4)));
    canvas.lines(inside, findings);
    let Some(details) = details.into_iter().nth(selected) else { return };
    canvas.fill(lower.cut_top(1), '╌', Ink::Faint);
    for (row, (line, fix)) in lower.cut_top(fixes).rows().zip(advice.fixes.iter().enumerate()) {
        let mut rest = row;
        let ink = if fix.slo_met { Ink::Accent } else { Ink::Trouble };
        canvas.text(rest.cut_left(MARGIN), fix.label(line + 1).fg(ink));
        canvas.text(rest, &*fix.title);
        table::selectable(canvas, row, line == selected, Action::Select(Select::Line(line)));
    }
    canvas.fill(lower.cut_top(1), '╌', Ink::Faint);
    canvas.lines(lower, details);
}

/// Each label in the margin, with its text wrapped beside it.
fn labelled(
    items: impl IntoIterator<Item = (&'static str, String)>,
    room: u16,
) -> Vec<Line<'static>> {
    let mut lines = Vec::new();
    for (mut label, text) in items {
        for part in format::wrap(&text, room) {
            let margin = align_left(std::mem::take(&mut label), MARGIN.into());
            lines.push(Line::from(vec![margin.fg(Ink::Dim), part.into()]));
        }
    }
    lines
}
