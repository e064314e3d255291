//! The blocks of each cache group of a hybrid model.

use ratatui::layout::Rect;

use crate::base::text::count;
use crate::cluster::RankStatus;
use crate::kv::{GroupBlocks, KvUsage};
use crate::scenario::CacheGroup;
use crate::tui::view::vocabulary::kv_bar;
use crate::tui::widget::table::{Column, Table};
use crate::tui::widget::{Canvas, format};

#[derive(Clone, Copy, PartialEq)]
enum Key {
    Name,
    Bar,
    Held,
    Cached,
}

const COLUMNS: [Column<Key>; 4] = [
    Column::text(Key::Name, "", 14),
    Column::text(Key::Bar, "", 4).growing(1).drop_order(1),
    Column::number(Key::Held, "held", 5),
    Column::number(Key::Cached, "cached", 6).drop_order(2),
];

pub fn draw(canvas: &mut Canvas, area: Rect, rank: &RankStatus) {
    let room = area.height.saturating_sub(3).into();
    let rows = rows(&rank.groups, room);
    let hidden = rows.len().saturating_sub(room);
    let note = if hidden > 0 { format!("{hidden} more") } else { String::new() };
    let table = Table::new(COLUMNS, canvas.panel(area, "Cache groups", note));
    for (row, (group, alike)) in table.header(canvas).rows().zip(rows) {
        let (active, cached) = (group.held.into(), group.cached.into());
        for cell in table.cells(row) {
            match cell.key {
                Key::Name => cell.write(canvas, name(group.kind, alike)),
                Key::Bar => {
                    let free = rank.kv.total().saturating_sub(active + cached);
                    kv_bar(canvas, cell.area, KvUsage { active, cached, free });
                }
                Key::Held => cell.write(canvas, format::tally(active)),
                Key::Cached => cell.write(canvas, format::tally(cached)),
            }
        }
    }
}

/// Each with how many groups it stands for. Equal groups are added up where they do not all fit.
fn rows(groups: &[GroupBlocks], room: usize) -> Vec<(GroupBlocks, usize)> {
    let mut rows: Vec<(GroupBlocks, usize)> = Vec::new();
    for &group in groups {
        match rows.iter_mut().find(|row| row.0.kind == group.kind && groups.len() > room) {
            Some((sum, alike)) => {
                (sum.held, sum.cached) = (sum.held + group.held, sum.cached + group.cached);
                *alike += 1;
            }
            None => rows.push((group, 1)),
        }
    }
    rows
}

fn name(kind: CacheGroup, alike: usize) -> String {
    let name = match kind {
        CacheGroup::Full => "full".into(),
        CacheGroup::SlidingWindow { window } => format!("window {}", count(window)),
        CacheGroup::Mamba => "Mamba".into(),
    };
    if alike > 1 { format!("{alike} {name}") } else { name }
}
