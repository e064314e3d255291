//! A small pool: each block in its place, and below them each request's table.

use ratatui::layout::Rect;
use ratatui::style::Stylize;
use ratatui::text::{Line, Span};

use super::block_cards::{self, Size};
use crate::base::text::{count, plural, truncate};
use crate::engine::EngineConfig;
use crate::live::blocks::{BlockTables, Slot};
use crate::tui::theme::Ink;
use crate::tui::view::{Scene, vocabulary};
use crate::tui::widget::Canvas;
use crate::tui::widget::rect::{Cut, cells};
use crate::workload::RequestId;

/// The borders, and the rows that the tables have at the least.
const BORDERS: u16 = 2;
const TABLE_ROWS: u16 = 1;
/// How many of the next to be evicted are named.
const EVICTIONS_NAMED: usize = 8;

/// The largest cards that fit a panel of this size, and the rows that they take.
fn fit(blocks: &BlockTables, width: u16, height: u16) -> Option<(Size, u16)> {
    let rows = |size: Size| size.rows_for(blocks.slots.len(), width.checked_sub(4)?);
    let sizes = Size::ALL.into_iter().filter_map(|size| Some((size, rows(size)?)));
    { sizes }.find(|&(_, rows)| rows + BORDERS + TABLE_ROWS <= height)
}

/// The rows that the panel wants, of at most `most`; none if the blocks would not fit.
pub fn height(blocks: &BlockTables, width: u16, most: u16) -> u16 {
    fit(blocks, width, most).map_or(0, |(_, rows)| most.min(rows + BORDERS + TABLE_ROWS + 1))
}

pub fn draw(
    canvas: &mut Canvas,
    area: Rect,
    Scene { state, snapshot, side }: Scene,
    blocks: &BlockTables,
) {
    let Some((size, rows)) = fit(blocks, area.width, area.height) else { return };
    let group =
        side.workers.get(blocks.place.worker as usize).and_then(|it| side.groups.get(it.group));
    let Some(config) = group.map(|group| &*group.config) else { return };
    // The pass that is selected beside them may be an earlier one.
    let title =
        if snapshot.focus.schedule.cursor.is_some() { "KV blocks now" } else { "KV blocks" };
    let mut inside = canvas.panel(area, title, census(blocks, config));
    block_cards::draw(canvas, inside.cut_top(rows), size, blocks, config, state.request);
    canvas.footnote(area, evictions(blocks));

    let mut holders: Vec<_> =
        blocks.labels.iter().filter(|(id, _)| held_by(blocks, *id).next().is_some()).collect();
    let (mut row, mut shown) = (inside.cut_top(1), 0);
    // Where not all tables fit, that of the selected request does.
    let needed: usize = holders.iter().map(|it| table(blocks, config, it).width() + 4).sum();
    if needed > usize::from(row.width) * usize::from(inside.height + 1) * 3 / 4 {
        holders.sort_by_key(|(id, _)| Some(*id) != state.request);
    }
    for holder in &holders {
        let line = table(blocks, config, holder);
        if line.width() > row.width.into() && row.x > inside.x {
            row = inside.cut_top(1);
        }
        if row.height == 0 {
            break;
        }
        let used = canvas.text(row, line);
        if Some(holder.0) == state.request {
            canvas.select(used);
        }
        row.cut_left(used.width + 4);
        shown += 1;
    }
    if shown < holders.len() {
        let more = format!(" {} not shown ", plural((holders.len() - shown) as u64, "table"));
        let mut border = { area }.cut_bottom(1);
        border.cut_left(1);
        canvas.text(border.cut_left(cells(more.len())), more.fg(Ink::Dim));
    }
}

fn filled(blocks: &BlockTables) -> impl Iterator<Item = (usize, &Slot)> {
    blocks.slots.iter().enumerate().filter_map(|(place, slot)| Some((place, slot.as_ref()?)))
}

fn held_by(blocks: &BlockTables, id: RequestId) -> impl Iterator<Item = (usize, &Slot)> {
    filled(blocks).filter(move |(_, slot)| slot.block.holders.contains(&id))
}

/// Like `8 blocks of 4 tokens: 5 in use, 2 cached, 1 free`. The parts add up to the whole.
fn census(blocks: &BlockTables, config: &EngineConfig) -> String {
    let cached = filled(blocks).filter(|(_, slot)| slot.block.holders.is_empty()).count();
    let in_use = filled(blocks).count() - cached + blocks.offloading;
    let [all, in_use, cached, free] =
        [blocks.slots.len(), in_use, cached, blocks.slots.len() - in_use - cached]
            .map(|it| count(it as u64));
    format!(
        "{all} blocks of {}: {in_use} in use, {cached} cached, {free} free",
        plural(config.block_size, "token")
    )
}

fn evictions(blocks: &BlockTables) -> Line<'static> {
    let mut cached: Vec<_> = filled(blocks).filter(|(_, it)| it.block.holders.is_empty()).collect();
    cached.sort_by_key(|(_, slot)| slot.order);
    let mut places: Vec<_> =
        cached.iter().take(EVICTIONS_NAMED).map(|(place, _)| place.to_string()).collect();
    places.extend((cached.len() > EVICTIONS_NAMED).then(|| "…".into()));
    match cached.is_empty() {
        true => "nothing is cached, so nothing can be evicted".fg(Ink::Dim).into(),
        false => vec!["evicted next: ".fg(Ink::Dim), places.join(" ").fg(Ink::Cached)].into(),
    }
}

/// Like `ada → 0 1 2 6`, for each cache group. A dot is a position whose block has been let go.
fn table(
    blocks: &BlockTables,
    config: &EngineConfig,
    (id, label): &(RequestId, String),
) -> Line<'static> {
    let mut held: Vec<_> = held_by(blocks, *id).map(|(place, slot)| (place, &slot.block)).collect();
    held.sort_by_key(|(_, block)| (block.name.group, block.name.index));
    let mut spans: Vec<Span> = vec![vocabulary::name(*id, &truncate(label, 12))];
    for group in held.chunk_by(|a, b| a.1.name.group == b.1.name.group) {
        let kind = block_cards::group_name(config, group[0].1.name.group);
        spans.push(kind.map_or(" →".into(), |kind| format!("  {kind} →")).fg(Ink::Dim));
        let mut next = 0;
        for (place, block) in group {
            spans.push(match block.name.index - next {
                gone @ ..9 => " ·".repeat(gone as usize).fg(Ink::Dim),
                gone => format!(" ·×{gone}").fg(Ink::Dim),
            });
            let number = format!(" {place}");
            spans.push(if block.holders.len() > 1 {
                number.fg(Ink::Shared)
            } else {
                number.into()
            });
            next = block.name.index + 1;
        }
    }
    if held.last().is_some_and(|(_, last)| {
        last.tokens == config.block_size && !block_cards::is_state(config, last)
    }) {
        spans.push(" (last is full)".fg(Ink::Warning));
    }
    spans.into()
}
