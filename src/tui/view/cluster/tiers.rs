//! Each tier of KV storage: how full it is, what has moved, and what it has served.

use ratatui::layout::Rect;
use ratatui::style::Stylize;

use crate::base::text::{DASH, percent};
use crate::kv::{Medium, TierStatus, TierTraffic};
use crate::live::Side;
use crate::tui::theme::Ink;
use crate::tui::view::vocabulary::{ACTIVE, CACHED, counted};
use crate::tui::widget::format::{self, or_dash, share};
use crate::tui::widget::table::{Column, Table};
use crate::tui::widget::{Canvas, bar};

#[derive(Clone, Copy, PartialEq)]
enum Key {
    Name,
    Bar,
    Full,
    Hit,
    Written,
    Read,
    Moving,
}

const COLUMNS: [Column<Key>; 7] = [
    Column::text(Key::Name, "", 6),
    Column::text(Key::Bar, "blocks", 6).growing(1).drop_order(2),
    Column::number(Key::Full, "full", 5),
    Column::number(Key::Hit, "hit", 5),
    Column::number(Key::Written, "written", 8).drop_order(1),
    Column::number(Key::Read, "read", 8).drop_order(1),
    Column::number(Key::Moving, "moving", 6).drop_order(3),
];

pub fn draw(canvas: &mut Canvas, area: Rect, side: &Side) {
    let table = Table::new(COLUMNS, canvas.panel(area, "KV tiers", "hits and bytes so far"));
    let body = table.header(canvas);
    canvas.scroll_bar(area, 0, body.height.into(), side.tiers.len() + 1);
    let from_below: u64 = side.tiers.iter().map(|tier| tier.traffic.hit_tokens).sum();
    let hit_tokens = side.totals.cached_tokens.saturating_sub(from_below);
    let traffic = TierTraffic { hit_tokens, ..TierTraffic::default() };
    let usage = side.totals.kv;
    let gpu = TierStatus { medium: Medium::Gpu, usage, bounded: true, transfers: 0, traffic };

    for (row, tier) in body.rows().zip(std::iter::once(&gpu).chain(&side.tiers)) {
        let (usage, traffic) = (tier.usage, tier.traffic);
        let held = usage.active + usage.cached;
        for cell in table.cells(row) {
            match cell.key {
                Key::Name => cell.write(canvas, name(tier.medium).bold()),
                Key::Bar if tier.bounded => {
                    let parts = [(ACTIVE, usage.active as f64), (CACHED, usage.cached as f64)];
                    bar::meter(canvas, cell.area, &parts, usage.total() as f64);
                }
                Key::Bar => cell.write(canvas, format::tally(held).fg(Ink::Cached)),
                Key::Full => {
                    let full = share(held, usage.total()).filter(|_| tier.bounded);
                    cell.write(canvas, or_dash(full, percent));
                }
                Key::Hit => {
                    let hit = share(traffic.hit_tokens, side.totals.prompt_tokens);
                    cell.write(canvas, or_dash(hit, percent).fg(Ink::Cached));
                }
                _ if tier.medium == Medium::Gpu => cell.write(canvas, DASH.fg(Ink::Dim)),
                Key::Written => cell.write(canvas, format::bytes(traffic.bytes_written)),
                Key::Read => cell.write(canvas, format::bytes(traffic.bytes_read)),
                Key::Moving => cell.write(canvas, counted(tier.transfers, Ink::Shared)),
            }
        }
    }
}

fn name(medium: Medium) -> &'static str {
    match medium {
        Medium::Gpu => "GPU",
        Medium::Host => "host",
        Medium::Disk => "disk",
        Medium::ObjectStore => "object",
    }
}
