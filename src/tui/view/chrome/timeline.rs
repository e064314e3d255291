//! The whole run on one row: where the present is, what has been seen, and what happened when.

use ratatui::layout::Rect;
use ratatui::style::{Style, Stylize};

use crate::base::time::{MILLISECOND, Nanos, SECOND};
use crate::live::MarkKind;
use crate::tui::action::{Action, Play};
use crate::tui::theme::Ink;
use crate::tui::view::Scene;
use crate::tui::widget::rect::{Cut, cells};
use crate::tui::widget::{Canvas, format};

pub fn draw(canvas: &mut Canvas, mut area: Rect, Scene { state, snapshot, .. }: Scene) {
    let timeline = &snapshot.timeline;
    let guess = if timeline.end_is_known { "" } else { "~" };
    let clock = if timeline.end < 10 * SECOND { format::clock } else { format::whole_clock };
    let end = format!("{guess}{}", clock(timeline.end));
    canvas.append(&mut area, format!("{} ", format::whole_clock(timeline.start)).fg(Ink::Dim));
    canvas.text_right(area.cut_right(cells(end.len() + 1).max(7)), end.fg(Ink::Dim));
    if area.width < 2 || area.height == 0 {
        return;
    }

    let steps = f64::from(area.width - 1);
    let length = timeline.end.saturating_sub(timeline.start).max(1) as f64;
    let column = |time: Nanos| {
        let share = (time.saturating_sub(timeline.start) as f64 / length).min(1.0);
        (share * steps).round() as u16
    };
    let mut marks = vec![None; area.width.into()];
    for mark in &timeline.marks {
        let cell = &mut marks[usize::from(column(mark.at))];
        *cell = Some(mark.kind).max(*cell);
    }
    let (now, visited) = (column(snapshot.playback.now), column(timeline.visited));
    for (offset, mark) in (0..).zip(marks) {
        let (glyph, style): (char, Style) = match mark {
            _ if offset == now => ('●', Style::new().bold()),
            _ if Some(offset) == state.cursor.map(column) => ('▾', Ink::Accent.into()),
            Some(MarkKind::Event) => ('◇', Ink::Shared.into()),
            Some(MarkKind::Preemption) => ('▴', Ink::Warning.into()),
            Some(MarkKind::Miss) => ('×', Ink::Trouble.into()),
            None if offset < now => ('━', Ink::Accent.into()),
            None if offset <= visited => ('─', Ink::Accent.into()),
            None => ('·', Ink::Faint.into()),
        };
        canvas.put(area.x + offset, area.y, glyph, style);
        let along = (f64::from(offset) / steps * length) as Nanos;
        let seek = Play::Seek(timeline.start + along.next_multiple_of(MILLISECOND));
        canvas.on_click(Rect::new(area.x + offset, area.y, 1, 1), Action::Play(seek));
    }
}
