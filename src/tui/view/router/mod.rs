//! The Router view: its decisions, the candidates of one of them, and how even the result is.

mod candidates;
mod decisions;
mod scores;
mod skew;

use ratatui::layout::Rect;

use super::charts;
use super::layout::{Layout, Panel};
use crate::tui::widget::rect::{Cut, cells};

const SKEW: Panel = Panel("Skew", skew::draw);
const CANDIDATES: Panel = Panel("Candidates", candidates::draw);
const DECISIONS: Panel = Panel("Decisions", decisions::draw);
const SPREAD: Panel = Panel("Spread", |canvas, area, scene| skew::spread(canvas, area, scene.side));

pub fn arrange(layout: &mut Layout, mut area: Rect) {
    let side = layout.scene.side;
    let Some(router) = &side.router else { return };
    let [has_candidates, has_decisions, has_skew, has_spread, has_charts] =
        [CANDIDATES, DECISIONS, SKEW, SPREAD, charts::PANEL].map(|it| layout.wants(it));
    if has_skew && area.height >= 12 {
        layout.put(SKEW, area.cut_top(cells(router.skew.len().max(1)) + 2));
    }
    // The list stands beside the rest where there is room, and otherwise below the candidates.
    let is_wide = area.width >= 130 && (has_candidates || has_spread || has_charts);
    if is_wide && has_decisions {
        layout.put(DECISIONS, area.cut_left(area.width / 3));
    }
    let is_list_below = has_decisions && !is_wide;
    let count = router.shown.as_ref().map_or(1, |(_, candidates)| candidates.len());
    let most = if is_list_below {
        area.height.saturating_sub(4).min(area.height * 3 / 4)
    } else {
        area.height
    };
    layout.put(CANDIDATES, area.cut_top(cells(count + 4).min(most) * u16::from(has_candidates)));
    if is_list_below {
        return layout.put(DECISIONS, area);
    }
    if has_spread && area.height >= 7 {
        let most = if has_charts { area.height * 3 / 5 } else { area.height };
        layout.put(
            SPREAD,
            area.cut_top((cells(side.present_workers().count()) + skew::SPREAD_FRAME).min(most)),
        );
    }
    if area.height >= charts::LEAST_HEIGHT {
        layout.put(charts::PANEL, area);
    }
}
