//! The KV blocks of one rank: held ones, then cached ones towards eviction, then free ones.

use ratatui::layout::Rect;
use ratatui::style::{Style, Stylize};
use ratatui::text::Line;

use crate::base::text::{count, plural, truncate};
use crate::cluster::RankStatus;
use crate::kv::{BlockRun, BlockState};
use crate::tui::theme::Ink;
use crate::tui::view::vocabulary::{ACTIVE, CACHED, MOVING, SHARED};
use crate::tui::widget::Canvas;
use crate::tui::widget::bar::{self, EMPTY, Swatch};
use crate::tui::widget::rect::{Cut, cells};
use crate::workload::RequestId;

/// The selected request's blocks: those that it alone holds, and those that it shares or would hit.
/// They are drawn in its colour.
const OWN: Swatch = Swatch('◆', Ink::Queue);
const COMMON: Swatch = Swatch('◇', Ink::Queue);

/// `selected` is the request whose blocks are lit, with its label.
pub fn draw(
    canvas: &mut Canvas,
    area: Rect,
    rank: &RankStatus,
    selected: Option<(RequestId, String)>,
) {
    let (id, label) = selected.unzip();
    let label = truncate(label.as_deref().unwrap_or_default(), 10);
    let holds = rank.requests.iter().any(|it| Some(it.id) == id && it.blocks > 0);
    let total: u64 = rank.blocks.iter().map(|run| u64::from(run.blocks)).sum();
    let own = |Swatch(glyph, ink)| match id {
        Some(id) if [OWN.0, COMMON.0].contains(&glyph) => Swatch(glyph, Ink::of_request(id)),
        _ => Swatch(glyph, ink),
    };
    let mut legend = legend(&rank.blocks, (&label, holds), own, area.width.saturating_sub(4));
    legend.truncate(usize::from(area.height.saturating_sub(3) * 2 / 3));
    let room = (area.width.saturating_sub(4), area.height.saturating_sub(2 + cells(legend.len())));
    // Where there is room, a space after each block makes the grid square.
    let stride = if total <= u64::from(room.0.div_ceil(2)) * u64::from(room.1) { 2 } else { 1 };
    let capacity = u64::from(room.0.div_ceil(stride)) * u64::from(room.1);
    let per_cell = total.div_ceil(capacity.max(1)).max(1);
    let note =
        if per_cell > 1 { format!("{} a cell", count(per_cell)) } else { plural(total, "block") };
    let mut inside = canvas.panel(area, "KV blocks", note);
    canvas.lines(inside.cut_bottom(cells(legend.len())), legend);

    let places = inside.positions().filter(|at| (at.x - inside.x).is_multiple_of(stride));
    for (at, Swatch(glyph, ink)) in
        places.zip(swatches(&rank.blocks, holds, per_cell).into_iter().map(own))
    {
        canvas.put(at.x, at.y, glyph, Style::from(ink));
    }
}

/// `holds`: the selected request has blocks, and is not just waiting to hit some.
fn swatch(run: &BlockRun, holds: bool) -> Swatch {
    match run.state {
        BlockState::Active { holders: ..=1 } if run.selected && holds => OWN,
        _ if run.selected => COMMON,
        BlockState::Active { holders: 2.. } => SHARED,
        BlockState::Active { .. } => ACTIVE,
        BlockState::Offloading => MOVING,
        BlockState::Cached => CACHED,
        BlockState::Free => EMPTY,
    }
}

/// A cell shows its first block, or any of the selected request's.
fn swatches(runs: &[BlockRun], holds: bool, per_cell: u64) -> Vec<Swatch> {
    let (mut swatches, mut blocks) = (Vec::new(), 0);
    for run in runs.iter().filter(|run| run.blocks > 0) {
        let first_cell = (blocks / per_cell) as usize;
        blocks += u64::from(run.blocks);
        if run.selected {
            swatches.truncate(first_cell);
        }
        swatches.resize(blocks.div_ceil(per_cell) as usize, swatch(run, holds));
    }
    swatches
}

/// Each block is counted once, under the mark that it is drawn with.
fn legend(
    runs: &[BlockRun],
    (label, holds): (&str, bool),
    colour: impl Fn(Swatch) -> Swatch,
    width: u16,
) -> Vec<Line<'static>> {
    let entry = |wanted: Swatch, name: &str| {
        let matching = runs.iter().filter(|run| swatch(run, holds) == wanted);
        let blocks: u64 = matching.map(|run| u64::from(run.blocks)).sum();
        (blocks > 0).then(|| bar::legend([(colour(wanted), format!("{} {name}", count(blocks)))]))
    };
    let common = if holds { "it shares".into() } else { format!("{label} would hit") };
    let entries = [
        entry(OWN, &format!("{label}'s own")),
        entry(COMMON, &common),
        entry(ACTIVE, "active"),
        entry(SHARED, "shared"),
        entry(MOVING, "offloading"),
        entry(CACHED, "cached"),
        entry(EMPTY, "free"),
    ];
    let mut lines: Vec<Line> = Vec::new();
    for entry in entries.into_iter().flatten() {
        match lines.last_mut().filter(|line| line.width() + 2 + entry.width() <= width.into()) {
            Some(line) => line.extend(std::iter::once("  ".fg(Ink::Dim)).chain(entry.spans)),
            None => lines.push(entry),
        }
    }
    lines
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_selected_block_shows_however_many_share_its_cell() {
        let run = |blocks, holders, selected| BlockRun {
            blocks,
            state: BlockState::Active { holders },
            selected,
        };
        let runs = [run(11, 1, false), run(1, 1, true), run(8, 3, false), run(1, 2, true)];
        assert_eq!(swatches(&runs, true, 5), [ACTIVE, ACTIVE, OWN, SHARED, COMMON]);
    }
}
