//! The Worker view of a real engine. Metrics have no requests, passes or blocks to show.

use ratatui::layout::Rect;
use ratatui::style::Stylize;
use ratatui::text::Line;

use super::SUMMARY;
use crate::base::text::{count, millis, plural};
use crate::tui::theme::Ink;
use crate::tui::view::layout::{Layout, Panel};
use crate::tui::view::vocabulary::{fact, in_a_row, keyword};
use crate::tui::view::{Scene, log};
use crate::tui::widget::rect::Cut;
use crate::tui::widget::{Canvas, format};

const SERVER: Panel = Panel("Server", draw);

pub fn arrange(layout: &mut Layout, mut area: Rect) {
    let [has_summary, has_server, has_log] =
        [SUMMARY, SERVER, log::PANEL].map(|it| layout.wants(it));
    let for_server = 5 * u16::from(has_server);
    let rest = area.height.saturating_sub(for_server);
    let for_summary = if has_log { (rest / 2).max(6) } else { rest };
    layout.put(SUMMARY, area.cut_top(for_summary * u16::from(has_summary)));
    layout.put(SERVER, area.cut_top(for_server));
    layout.put(log::PANEL, area);
}

fn draw(canvas: &mut Canvas, area: Rect, Scene { snapshot, side, .. }: Scene) {
    let Some(engine) = side.real_engine(snapshot.focus.worker) else { return };
    let inside =
        canvas.panel(area, "Server", if side.workers.len() > 1 { "← → other workers" } else { "" });
    let mut setup = Vec::new();
    if let Some(it) = &engine.identity {
        let cache =
            |(blocks, size): (u64, u64)| format!("{} of {}", plural(blocks, "block"), count(size));
        setup.push(fact(&format!("{} engine", keyword(Some(it.kind))), it.number.to_string()));
        setup.extend(it.cache.map(|it| fact("KV", cache(it))));
        setup.extend(it.role.clone().map(|role| fact("role", role)));
        setup.extend(it.model.clone().map(|model| fact("model", model)));
    }
    let so_far = [
        engine.finished.map(|count| fact("done", format::tally(count))),
        engine.mean_ttft_ms.map(|ms| fact("mean TTFT", millis(ms))),
        engine.mean_itl_ms.map(|ms| fact("mean ITL", millis(ms))),
    ];
    let mut so_far = in_a_row(&so_far.into_iter().flatten().collect::<Vec<_>>());
    if !so_far.is_empty() {
        so_far.insert(0, "so far ".fg(Ink::Accent));
    }
    canvas.lines(inside, [Line::from(&*engine.source), in_a_row(&setup).into(), so_far.into()]);
}
