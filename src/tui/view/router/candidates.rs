//! What the router knew of each place when it made one decision.

use ratatui::layout::Rect;
use ratatui::style::Stylize;
use ratatui::text::Span;

use super::scores;
use crate::base::text::{DASH, duration, percent, plural};
use crate::event::WorkerState;
use crate::live::{DecisionRow, Side};
use crate::router::{Candidate, Score};
use crate::tui::theme::Ink;
use crate::tui::view::Scene;
use crate::tui::view::vocabulary::{self, ACTIVE, CACHED, WAITING, counted};
use crate::tui::widget::bar::{self, Swatch};
use crate::tui::widget::rect::Cut;
use crate::tui::widget::table::{Cell, Column, Table};
use crate::tui::widget::{Canvas, format};

#[derive(Clone, Copy, PartialEq)]
enum Key {
    Place,
    OverlapBar,
    Overlap,
    Host,
    Disk,
    InFlight,
    Prefill,
    Blocks,
    Drawn,
    Waiting,
    Running,
    KvUse,
    /// Of llm-d's total.
    Part(usize),
    Figure,
    FigureBar,
}

/// Of llm-d's total: for a short queue, free KV and a matched prefix.
const PARTS: [Swatch; 3] = [WAITING, ACTIVE, CACHED];

/// First what the router went by, up to its own figure. Then what was so, which it may not know.
fn columns(score: Score, has_tiers: bool) -> Vec<Column<Key>> {
    let number =
        |key, title: &'static str| Column::number(key, title, title.len().max(5) as u16 + 1);
    let figure =
        |title: &'static str| Column::number(Key::Figure, title, title.len().max(6) as u16 + 1);
    let bar = Column::text(Key::FigureBar, "", 6).growing(1).drop_order(5);
    let (in_flight, waiting) =
        (number(Key::InFlight, "in flight"), number(Key::Waiting, "waiting"));
    let mut columns = vec![Column::text(Key::Place, "", 7)];
    columns.extend(match score {
        Score::Cost => vec![
            Column::text(Key::OverlapBar, "overlap", 7).growing(1).drop_order(3),
            Column::number(Key::Overlap, "blocks", 6),
            Column::number(Key::Host, "host", 5).drop_order(2),
            Column::number(Key::Disk, "disk", 5).drop_order(4),
            in_flight,
            number(Key::Prefill, "to prefill").drop_order(1),
            number(Key::Blocks, "KV load").drop_order(1),
            figure("cost"),
        ],
        Score::Match { .. } => vec![figure("prompt sent")],
        Score::Pair { .. } => vec![number(Key::Drawn, "drawn"), figure("tokens polled")],
        Score::Weighted { .. } => vec![
            waiting.drop_order(1),
            number(Key::Part(0), "queue"),
            number(Key::Part(1), "+ KV"),
            number(Key::Part(2), "+ prefix"),
            figure("total"),
        ],
        Score::Ring { .. } => vec![figure("way round the ring")],
        Score::Recent { .. } => vec![figure("sent lately")],
        Score::Queues { .. } => vec![
            waiting,
            number(Key::Running, "running"),
            number(Key::KvUse, "KV use"),
            figure("score"),
        ],
    });
    columns.push(bar);
    if score != Score::Cost {
        columns.extend([in_flight.drop_order(1), number(Key::Overlap, "cached").drop_order(2)]);
    }
    columns.retain(|it| has_tiers || !matches!(it.key, Key::Host | Key::Disk));
    columns
}

pub fn draw(canvas: &mut Canvas, area: Rect, Scene { state, snapshot, side }: Scene) {
    let is_playing = !snapshot.playback.paused;
    let Some((decision, candidates)) = side.router.as_ref().and_then(|it| it.shown.as_ref()) else {
        let inside = canvas.panel(area, "Candidates", "");
        return canvas.placeholder(inside, "no decision yet");
    };
    let title = format!("Candidates for {}", decision.label);
    let mut note =
        format!("{} at {}", plural(decision.prompt_blocks, "block"), format::clock(decision.at));
    note.extend(decision.metrics_age.map(|age| format!(", metrics {} old", duration(age))));
    let mut inside = canvas.panel(area, &title, note);
    let has_rivals = side
        .workers
        .iter()
        .filter(|it| it.role == decision.role && it.state == WorkerState::Active)
        .count()
        > 1;
    let remark = if is_playing && candidates.len() == 1 && has_rivals {
        "pause, or select a decision, to see every candidate"
    } else {
        scores::rule(decision.reason)
    };
    canvas.text(inside.cut_bottom(1), remark.fg(Ink::Dim));
    let table = Table::new(columns(decision.chosen.score, !side.tiers.is_empty()), inside);
    let body = table.header(canvas);

    let mut shown: Vec<&Candidate> = candidates.iter().collect();
    let is_chosen = |candidate: &Candidate| candidate.place == decision.chosen.place;
    if shown.len() > body.height.into() {
        let by_standing = |a, b| scores::standing(a).total_cmp(&scores::standing(b));
        shown.sort_by(|a, b| is_chosen(b).cmp(&is_chosen(a)).then(by_standing(a, b)));
    }
    canvas.scroll_bar(area, 0, body.height.into(), shown.len());
    if is_playing && state.request == Some(decision.request) {
        canvas.footnote(area, "selected; esc follows the newest again".fg(Ink::Accent).into());
    }
    let least_scale = if matches!(decision.chosen.score, Score::Ring { .. }) { 0.0 } else { 1.0 };
    let scale = candidates.iter().filter_map(scores::figure).fold(least_scale, f64::max);
    for (row, candidate) in body.rows().zip(shown) {
        for cell in table.cells(row) {
            draw_cell(canvas, &cell, side, candidate, decision, scale);
        }
        if is_chosen(candidate) {
            canvas.select(row);
        }
    }
}

fn draw_cell(
    canvas: &mut Canvas,
    cell: &Cell<Key>,
    side: &Side,
    candidate: &Candidate,
    decision: &DecisionRow,
    scale: f64,
) {
    let is_chosen = candidate.place == decision.chosen.place;
    match cell.key {
        Key::Place => {
            let mark = if is_chosen { " ✓" } else { "" }.fg(Ink::Good);
            cell.write(canvas, vec![vocabulary::place(side, candidate.place).bold(), mark]);
        }
        Key::OverlapBar => {
            let parts = [(CACHED, candidate.overlap_blocks.into())];
            bar::meter(canvas, cell.area, &parts, decision.prompt_blocks.into());
        }
        Key::Overlap => cell.write(canvas, counted(candidate.overlap_blocks, Ink::Cached)),
        Key::Host => cell.write(canvas, counted(candidate.host_blocks, Ink::Cached)),
        Key::Disk => cell.write(canvas, counted(candidate.disk_blocks, Ink::Cached)),
        Key::InFlight => cell.write(canvas, format::tally(candidate.in_flight)),
        Key::Prefill => cell.write(canvas, counted(candidate.prefill_tokens, Ink::Prefill)),
        Key::Blocks => cell.write(canvas, counted(candidate.active_blocks, Ink::Active)),
        Key::Figure => cell.write(canvas, scores::figure_text(candidate).bold()),
        Key::FigureBar => {
            let figure = scores::figure(candidate).unwrap_or(0.0);
            match candidate.score {
                Score::Match { .. } => bar::meter(canvas, cell.area, &[(CACHED, figure)], scale),
                Score::Weighted { parts, .. } => {
                    let parts = [0, 1, 2].map(|at| (PARTS[at], parts[at].into()));
                    bar::stacked(canvas, cell.area, &parts, scale);
                }
                _ => {
                    let swatch = Swatch('━', if is_chosen { Ink::Good } else { Ink::Dim });
                    bar::stacked(canvas, cell.area, &[(swatch, figure)], scale);
                }
            }
        }
        key => cell.write(canvas, term(key, candidate.score)),
    }
}

/// One of the things that a deployed router makes its figure of.
fn term(key: Key, score: Score) -> Span<'static> {
    match (key, score) {
        (Key::Drawn, Score::Pair { draw: Some(draw), .. }) => {
            ["1st", "2nd"][usize::from(draw)].into()
        }
        (Key::Waiting, Score::Weighted { waiting: None, .. }) => DASH.fg(Ink::Faint),
        (
            Key::Waiting,
            Score::Weighted { waiting: Some(waiting), .. } | Score::Queues { waiting, .. },
        ) => counted(waiting, Ink::Queue),
        (Key::Part(at), Score::Weighted { parts, .. }) => {
            scores::in_hundredths(parts[at].into()).fg(PARTS[at].1)
        }
        (Key::Running, Score::Queues { running, .. }) => format::tally(running).into(),
        (Key::KvUse, Score::Queues { kv_use, .. }) => percent(kv_use.into()).fg(Ink::Active),
        _ => Span::default(),
    }
}
