//! The KV that is on its way from the prefill pool to the decode pool.

use ratatui::layout::Rect;
use ratatui::style::Stylize;

use crate::live::Side;
use crate::tui::action::{Action, Select};
use crate::tui::theme::Ink;
use crate::tui::view::vocabulary::{MOVING, name, place};
use crate::tui::widget::rect::Cut;
use crate::tui::widget::{Canvas, bar, format};

pub fn draw(canvas: &mut Canvas, area: Rect, side: &Side) {
    let note = format!("{} moving", side.transfers.len());
    let mut inside = canvas.panel(area, "Prefill → decode", note);
    let (count, bytes) = (side.tally.transfers, side.tally.transfer_bytes);
    let total = format!("{} handoffs, {} so far", format::tally(count), format::bytes(bytes));
    canvas.text(inside.cut_bottom(1), total.fg(Ink::Dim));
    canvas.scroll_bar(area, 0, inside.height.into(), side.transfers.len());
    for (mut row, transfer) in inside.rows().zip(&side.transfers) {
        let status = transfer.status;
        canvas.on_click(row, Action::Select(Select::Request(status.request)));
        canvas.text(row.cut_left(7), name(transfer.status.request, &transfer.label));
        canvas.text_right(
            row.cut_right(10),
            format!("{} tok", format::compact(status.tokens.into())),
        );
        canvas.append(&mut row, format!(" {} ", place(side, status.from)).fg(Ink::Prefill));
        canvas.text_right(row.cut_right(5), place(side, status.to).fg(Ink::Decode));
        let done = side.position.time.saturating_sub(status.started).max(1) as f64;
        bar::meter(canvas, row, &[(MOVING, done)], (status.ends - status.started).max(1) as f64);
    }
}
