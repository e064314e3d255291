//! A list to choose from: commands, scenarios, breakpoints or settings.

use ratatui::layout::Rect;
use ratatui::style::Stylize;

use crate::base::text::width;
use crate::tui::action::{Action, Select};
use crate::tui::state::{Entry, Menu, MenuKind};
use crate::tui::theme::Ink;
use crate::tui::widget::rect::{Cut, cells, centred, first_visible};
use crate::tui::widget::{Canvas, table};

pub fn draw(canvas: &mut Canvas, screen: Rect, menu: &Menu, entries: &[Entry]) {
    let (title, note, (columns, rows)) = match menu.kind {
        MenuKind::Palette => ("Commands", "type to search", (60, 16)),
        MenuKind::Scenarios(_) => {
            ("Open a scenario", "press / to search, or to give a path", (110, 24))
        }
        MenuKind::Breakpoints => ("Breakpoints", "type a condition", (66, 10)),
        MenuKind::WhatIf(_) => ("What if", "type any scenario key; tab completes", (76, 19)),
        MenuKind::Panels | MenuKind::Advice => {
            ("Panels", "enter enlarges · space hides or shows", (56, entries.len().max(1)))
        }
    };
    let height = cells(rows) + 2 + u16::from(menu.query.is_some());
    let area = centred(screen, columns, height);
    let mut inside = canvas.popup(area, title, note);
    if let Some(query) = &menu.query {
        super::prompt::input(canvas, inside.cut_top(1), query, false);
    }
    if let Some(entry) = entries
        .get(menu.selected)
        .filter(|_| matches!(menu.kind, MenuKind::WhatIf(_)) && inside.height >= 8)
    {
        let mut place = inside.cut_bottom(3);
        canvas.fill(place.cut_top(1), '╌', Ink::Faint);
        let help = if entry.help.is_empty() { "enter changes it from now on" } else { &entry.help };
        canvas.paragraph(&mut place, help, Ink::Dim);
    }
    if entries.is_empty() {
        canvas.placeholder(inside, "nothing matches");
    }
    canvas.regions.page = inside.height.into();

    let title_width = cells(entries.iter().map(|entry| width(&entry.title)).max().unwrap_or(0) + 2);
    let shows_values =
        matches!(menu.kind, MenuKind::Palette | MenuKind::WhatIf(_) | MenuKind::Panels);
    let first = first_visible(menu.selected, entries.len(), inside.height.into());
    canvas.scroll_bar(area, first, inside.height.into(), entries.len());
    for (row, (line, entry)) in inside.rows().zip(entries.iter().enumerate().skip(first)) {
        let mut rest = row;
        if shows_values {
            let room =
                rest.width.saturating_sub(cells(width(&entry.title)) + 2).max(rest.width / 4);
            let value =
                canvas.text_right({ rest }.cut_right(room), entry.detail.as_str().fg(Ink::Accent));
            rest.cut_right(value.width + 1);
            canvas.text(rest, &*entry.title);
        } else {
            canvas.text(rest.cut_left(title_width.min(row.width * 2 / 3)), &*entry.title);
            canvas.text(rest, entry.detail.as_str().fg(Ink::Dim));
        }
        table::selectable(canvas, row, line == menu.selected, Action::Select(Select::Line(line)));
    }
}
