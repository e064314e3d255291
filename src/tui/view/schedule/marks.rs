//! How a cell of the schedule is drawn: as one glyph, or spelled out with its figures.

use ratatui::style::Stylize;
use ratatui::text::Span;

use crate::live::schedule::{Act, Cell, Ending};
use crate::tui::theme::Ink;
use crate::tui::view::vocabulary::{CACHED, DECODE, MOVING, PREFILL, SET_BACK, SLOWED, WAITING};
use crate::tui::widget::bar::Swatch;
use crate::tui::widget::format;

pub const TOKEN: Swatch = Swatch('●', Ink::Decode);
const RECOMPUTE: Swatch = Swatch('↻', Ink::Warning);
const SITS_OUT: Swatch = Swatch('·', Ink::Dim);
const THROWN_AWAY: Swatch = Swatch('∘', Ink::Dim);
pub const UNSETTLED_TOKEN: Swatch = Swatch('◌', Ink::Decode);
const UNSETTLED_PREFILL: Swatch = Swatch('░', Ink::Prefill);
const FINISHED: Swatch = Swatch('✓', Ink::Good);
const DROPPED: Swatch = Swatch('!', Ink::Trouble);

/// Beyond this many, a decode's tokens are counted and not drawn.
const MOST_BEADS: u32 = 6;

const NAMES: [(Swatch, &str); 15] = [
    (PREFILL, "prefill"),
    (CACHED, "cached"),
    (TOKEN, "token"),
    (DECODE, "decoding"),
    (SLOWED, "held up by a prefill"),
    (THROWN_AWAY, "thrown away"),
    (UNSETTLED_PREFILL, "prefill in flight"),
    (UNSETTLED_TOKEN, "token in flight"),
    (WAITING, "waiting"),
    (SITS_OUT, "sits out"),
    (MOVING, "KV moving"),
    (SET_BACK, "preempted"),
    (RECOMPUTE, "recomputed"),
    (FINISHED, "finished"),
    (DROPPED, "dropped"),
];

/// The marks that a picture has used, so that its legend names those alone.
#[derive(Default)]
pub struct Used(Vec<Swatch>);

impl Used {
    pub fn note(&mut self, swatch: Swatch) -> Swatch {
        if !self.0.contains(&swatch) {
            self.0.push(swatch);
        }
        swatch
    }

    pub fn legend(&self) -> Vec<(Swatch, &'static str)> {
        NAMES.into_iter().filter(|(swatch, _)| self.0.contains(swatch)).collect()
    }
}

pub fn of_act(act: Act) -> Option<Swatch> {
    Some(match act {
        Act::Absent => return None,
        Act::Waiting => WAITING,
        Act::SitsOut => SITS_OUT,
        Act::Moving => MOVING,
        Act::Decoding => DECODE,
        Act::Slowed => SLOWED,
        Act::Wasted => THROWN_AWAY,
        Act::Token => TOKEN,
        Act::Prefill => PREFILL,
        Act::Recompute => RECOMPUTE,
        Act::Preempted => SET_BACK,
    })
}

pub fn of_ending(ending: Ending) -> Swatch {
    match ending {
        Ending::Finished => FINISHED,
        Ending::Dropped => DROPPED,
    }
}

fn of_cell(cell: Cell) -> Option<Swatch> {
    match cell.act {
        Act::Token | Act::Wasted if cell.unsettled => Some(UNSETTLED_TOKEN),
        Act::Prefill | Act::Recompute if cell.unsettled => Some(UNSETTLED_PREFILL),
        act => of_act(act),
    }
}

/// `as_bar`: a column holds several passes, so tokens are not drawn one by one.
pub fn narrow(cell: Cell, as_bar: bool) -> Option<Swatch> {
    match cell.act {
        Act::Token if as_bar => Some(DECODE),
        Act::Prefill if cell.cached > 0 => Some(CACHED),
        _ => of_cell(cell),
    }
}

/// A mark, and the figure that follows it.
pub type Piece = (Swatch, String);

/// Like `□8■3` for a hit and a prefill, or `●●∘∘` for two tokens out of three drafts.
pub fn spelled(cell: Cell) -> Vec<Piece> {
    let Some(swatch) = of_cell(cell) else { return Vec::new() };
    let bare = |swatch, times: u32| vec![(swatch, String::new()); times as usize];
    let offered = cell.drafts + 1;
    match cell.act {
        Act::Prefill | Act::Recompute => {
            let hit = (cell.cached > 0).then(|| (CACHED, figure(cell.cached)));
            hit.into_iter().chain([(swatch, figure(cell.tokens))]).collect()
        }
        Act::Token if cell.drafts > 0 => {
            let kept = if cell.unsettled { offered } else { cell.tokens.min(offered) };
            match offered {
                ..=MOST_BEADS => [bare(swatch, kept), bare(THROWN_AWAY, offered - kept)].concat(),
                _ => vec![(swatch, format!("{kept}/{offered}"))],
            }
        }
        _ => bare(swatch, 1),
    }
}

/// Exact while it fits four columns.
pub fn figure(count: u32) -> String {
    if count < 10_000 { count.to_string() } else { format::compact(count.into()) }
}

pub fn width(pieces: &[Piece]) -> usize {
    pieces.iter().map(|(_, figure)| 1 + figure.len()).sum()
}

pub fn spans(pieces: &[Piece], used: &mut Used) -> Vec<Span<'static>> {
    let span = |(swatch, figure): &Piece| format!("{}{figure}", used.note(*swatch).0).fg(swatch.1);
    pieces.iter().map(span).collect()
}
