//! Events in plain words, the newest at the bottom.

use ratatui::layout::Rect;
use ratatui::style::{Style, Stylize};
use ratatui::text::Line;

use super::Scene;
use super::layout::Panel;
use super::vocabulary;
use crate::base::text::count;
use crate::live::{LogLine, Topic};
use crate::tui::action::{Action, Select};
use crate::tui::theme::Ink;
use crate::tui::widget::rect::Cut;
use crate::tui::widget::{Canvas, format};

pub const EVENTS_PANEL: &str = "Events";
pub const PANEL: Panel = Panel(EVENTS_PANEL, draw);

fn draw(canvas: &mut Canvas, area: Rect, Scene { state, snapshot, side }: Scene) {
    let query = &snapshot.focus.log;
    let mut note = vec![
        match query.notable_only {
            true => "notable only",
            false => "all",
        }
        .into(),
    ];
    if !state.log.filter.is_empty() {
        note.push(format!(" /{}", state.log.filter).fg(Ink::Accent));
    }
    if query.rows.start > 0 {
        note.push(format!(" · {} newer ↓", count(query.rows.start as u64)).fg(Ink::Accent));
    }
    // Where rows are scarce, the lower border gives way to one more event.
    let inside = if area.height <= 5 && canvas.buffer.area.height < 30 {
        canvas.open_panel(area, "Events", note)
    } else {
        canvas.panel(area, "Events", note)
    };
    canvas.regions.log = inside;
    if side.log.lines.is_empty() {
        let is_filtered = query.worker.is_some() || query.notable_only || !query.filter.is_empty();
        let why = if is_filtered && side.tally.arrived > 0 {
            "none among the latest events"
        } else {
            "nothing yet"
        };
        return canvas.placeholder(inside, why);
    }
    let (rows, total) = (usize::from(inside.height), side.log.total);
    let track = Rect { x: area.x, width: area.width, ..inside };
    canvas.scroll_thumb(track, total.saturating_sub(query.rows.start + rows), rows, total);
    let shown = side.log.lines.iter().take(inside.height.into()).rev();
    for (row, line) in inside.rows().zip(shown) {
        self::line(canvas, row, line);
        if line.fresh {
            canvas.put(row.x - 1, row.y, '•', Ink::Accent);
        }
        if let Some(request) = line.request {
            canvas.on_click(row, Action::Select(Select::Request(request)));
            if Some(request) == state.request {
                canvas.select(row);
            }
        }
    }
}

pub fn line(canvas: &mut Canvas, mut row: Rect, line: &LogLine) {
    let style: Style = match line.topic {
        Topic::Routine => Style::new(),
        Topic::Blocked => Ink::Queue.into(),
        Topic::Preemption => Ink::Warning.into(),
        Topic::Trouble => Ink::Trouble.into(),
        Topic::Cluster => Ink::Shared.into(),
    };
    let time = format::clock(line.at);
    let time = if row.width < 100 { time.strip_prefix("00:").unwrap_or(&time) } else { &time };
    canvas.append(&mut row, time.fg(Ink::Dim));
    row.cut_left(1);
    let style = if line.fresh { style.bold() } else { style };
    let is_word = |label: &str, at: usize| {
        let (before, after) = (&line.text[..at], &line.text[at + label.len()..]);
        !before.ends_with(char::is_alphanumeric) && !after.starts_with(char::is_alphanumeric)
    };
    let spans = line.request.zip(line.label.as_deref()).and_then(|(id, label)| {
        let (at, _) = line.text.match_indices(label).find(|&(at, _)| is_word(label, at))?;
        let (before, after) = (&line.text[..at], &line.text[at + label.len()..]);
        Some(vec![before.into(), vocabulary::name(id, label), after.into()])
    });
    canvas.text(row, Line::from(spans.unwrap_or(vec![line.text.as_str().into()])).style(style));
}
