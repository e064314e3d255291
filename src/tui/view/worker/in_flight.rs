//! The passes that a worker has formed and not yet settled, on one line of time.

use ratatui::layout::Rect;
use ratatui::style::Stylize;

use crate::base::text::{count, duration, plural};
use crate::base::time::Nanos;
use crate::cluster::RankStatus;
use crate::engine::{EngineConfig, Pass};
use crate::tui::theme::Ink;
use crate::tui::view::vocabulary::{DECODE, PREFILL, WAITING};
use crate::tui::widget::rect::{Cut, cells};
use crate::tui::widget::{Canvas, bar};

/// A row for each pass that there can be, so that nothing jumps. None without overlap.
pub fn height(config: &EngineConfig, room: u16) -> u16 {
    let rows = cells(config.depth() as usize).min((room / 6).max(2));
    if config.depth() > 1 { rows + 2 } else { 0 }
}

pub fn draw(canvas: &mut Canvas, area: Rect, rank: &RankStatus, config: &EngineConfig, now: Nanos) {
    let passes = &rank.in_flight;
    let hidden = passes.len().saturating_sub(area.height.saturating_sub(2).into());
    let mut note = format!("{} of {}", passes.len(), config.depth());
    if config.stages > 1 {
        note += &format!(", in {} stages", config.stages);
    }
    if hidden > 0 {
        note += &format!("; {hidden} not shown");
    }
    let inside = canvas.panel(area, "Passes in flight", note);
    let (Some(oldest), Some(newest)) = (passes.first(), passes.last()) else {
        canvas.text(inside, "none: the GPU is idle".fg(Ink::Dim));
        return;
    };
    let whole = (newest.ends - oldest.formed).max(1) as f64;
    for (mut row, pass) in inside.rows().zip(passes) {
        let state = match pass.starts.checked_sub(now) {
            Some(wait @ 1..) => format!("starts in {}", duration(wait)).fg(Ink::Queue),
            _ => format!("ends in {}", duration(pass.ends.saturating_sub(now))).into(),
        };
        canvas.text(row.cut_left(19), state);
        canvas.text_right(row.cut_right(row.width * 3 / 5).cut_right(44), work(pass).fg(Ink::Dim));
        let running = if pass.shape.prefill_requests > 0 { PREFILL } else { DECODE };
        let parts = [
            (bar::EMPTY, pass.formed - oldest.formed),
            (WAITING, pass.starts - pass.formed),
            (running, pass.ends - pass.starts),
        ];
        bar::meter(canvas, row, &parts.map(|(swatch, time)| (swatch, time as f64)), whole);
    }
}

fn work(pass: &Pass) -> String {
    let (shape, drafts) = (&pass.shape, pass.scheduled.iter().map(|work| work.drafts).sum::<u32>());
    let parts = [
        (shape.decode_requests > 0).then(|| plural(shape.decode_requests, "decode")),
        (drafts > 0).then(|| plural(drafts, "draft")),
        (shape.prefill_tokens > 0).then(|| format!("{} prefill", count(shape.prefill_tokens))),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join(" + ")
}
