//! One word, glyph and colour for each concept, whichever view shows it.

use ratatui::layout::Rect;
use ratatui::style::Stylize;
use ratatui::text::Span;
use serde::Serialize;

use crate::base::time::Nanos;
use crate::cluster::Group;
use crate::event::{Activity, Outcome, Phase, Role, Stage, WorkerState};
use crate::kv::KvUsage;
use crate::live::{ListedRequest, Side};
use crate::router::Place;
use crate::tui::theme::Ink;
use crate::tui::widget::bar::{self, Swatch};
use crate::tui::widget::{Canvas, format};
use crate::workload::RequestId;

pub const ACTIVE: Swatch = Swatch('■', Ink::Active);
pub const CACHED: Swatch = Swatch('□', Ink::Cached);
pub const SHARED: Swatch = Swatch('▣', Ink::Shared);

pub const WAITING: Swatch = Swatch('╌', Ink::Queue);
pub const PREFILL: Swatch = Swatch('■', Ink::Prefill);
pub const DECODE: Swatch = Swatch('━', Ink::Decode);
pub const SLOWED: Swatch = Swatch('≈', Ink::Active);
pub const MOVING: Swatch = Swatch('›', Ink::Shared);
pub const SET_BACK: Swatch = Swatch('×', Ink::Warning);

pub const ACTIVITIES: [(Swatch, &str); 6] = [
    (WAITING, "waiting"),
    (PREFILL, "prefill"),
    (MOVING, "KV moving"),
    (DECODE, "decode"),
    (SLOWED, "slowed"),
    (SET_BACK, "preempted"),
];

/// The letters and colours of two runs.
pub const SIDES: [(&str, Ink); 2] = [("A", Ink::Accent), ("B", Ink::Shared)];

/// Active, cached and free blocks. The active ones take on the alarms as they near the end.
pub fn kv_bar(canvas: &mut Canvas, area: Rect, kv: KvUsage) {
    let (active, total) = (kv.active as f64, kv.total() as f64);
    let band = |from: f64, to: f64| {
        (Swatch(ACTIVE.0, ACTIVE.1.or_alarm(from)), active.min(to * total) - from * total)
    };
    let [warning, trouble] = Ink::ALARMS;
    let [calm, warm, hot] = [band(0.0, warning), band(warning, trouble), band(trouble, 1.0)];
    bar::meter(canvas, area, &[calm, warm, hot, (CACHED, kv.cached as f64)], total);
    let width = f64::from(area.width);
    let used = Rect { width: (kv.occupancy() * width).round() as u16, ..area };
    canvas.fade(used, |at| f64::from(at.x - area.x + 1) / width / warning);
}

pub fn phase_swatch(phase: Phase) -> Swatch {
    match phase.activity() {
        Activity::Waiting => WAITING,
        Activity::Prefill => PREFILL,
        Activity::Moving => MOVING,
        Activity::Decode => DECODE,
        Activity::Slowed => SLOWED,
        Activity::SetBack => SET_BACK,
    }
}

pub fn stage(stage: Stage) -> (&'static str, Swatch) {
    match stage {
        Stage::Frontend => ("arriving", WAITING),
        Stage::RouterQueue => ("at router", WAITING),
        Stage::NoWorker => ("no worker", WAITING),
        Stage::Waiting => ("waiting", WAITING),
        Stage::Loading => ("loading", MOVING),
        Stage::Prefill => ("prefill", PREFILL),
        Stage::Reserving => ("reserving", WAITING),
        Stage::Transfer => ("transfer", MOVING),
        Stage::Decode => ("decode", DECODE),
        Stage::Preempted => ("preempted", SET_BACK),
        Stage::Recompute => ("recompute", SET_BACK),
        Stage::Retry => ("retry", SET_BACK),
    }
}

pub fn stage_span(of: Stage) -> Span<'static> {
    let (name, Swatch(_, ink)) = stage(of);
    name.fg(ink)
}

/// Where a request is, or how it ended.
pub fn status(row: &ListedRequest) -> Span<'static> {
    match (row.stage, row.record.outcome, row.missed) {
        (Some(stage), ..) => stage_span(stage),
        (_, Outcome::Completed, Some(metric)) => format!("✗ {}", metric.name()).fg(Ink::Trouble),
        (_, Outcome::Completed, None) => "✓ done".fg(Ink::Dim),
        (_, outcome, _) => outcome.status().fg(Ink::Trouble),
    }
}

pub fn worker_state(state: WorkerState) -> Span<'static> {
    match state {
        WorkerState::Starting => "starting".fg(Ink::Accent),
        WorkerState::Active => "active".fg(Ink::Dim),
        WorkerState::Draining => "draining".fg(Ink::Queue),
        WorkerState::Failed => "failed".fg(Ink::Trouble).bold(),
        WorkerState::Removed => "removed".fg(Ink::Faint),
    }
}

pub fn role(role: Role) -> Span<'static> {
    match role {
        Role::Aggregated => "all".fg(Ink::Dim),
        Role::Prefill => "prefill".fg(Ink::Prefill),
        Role::Decode => "decode".fg(Ink::Decode),
    }
}

pub fn group_name(group: &Group) -> Span<'_> {
    Span::styled(&*group.name, role(group.role).style)
}

/// A request's name, in the colour that it has in every view.
pub fn name(id: RequestId, label: &str) -> Span<'static> {
    label.to_owned().fg(Ink::of_request(id))
}

/// `w3`, or `w3.1` on a worker with several ranks.
pub fn place(side: &Side, place: Place) -> String {
    match side.workers.get(place.worker as usize) {
        Some(worker) if worker.ranks > 1 => format!("w{}.{}", place.worker, place.rank),
        _ => format!("w{}", place.worker),
    }
}

/// The word that a scenario uses for a kind of thing.
pub fn keyword(kind: Option<impl Serialize + Default>) -> String {
    let value = serde_json::to_value(kind.unwrap_or_default()).unwrap_or_default();
    value.as_str().unwrap_or_default().into()
}

/// A count, dimmed when it is zero.
pub fn counted(count: impl Into<u64>, ink: Ink) -> Span<'static> {
    let count = count.into();
    format::tally(count).fg(if count == 0 { Ink::Dim } else { ink })
}

/// Makes what the last step changed stand out, with or without colour.
pub fn changed(span: Span<'_>, is_changed: bool) -> Span<'_> {
    if is_changed { span.reversed().bold() } else { span }
}

/// Says what time a figure covers, if that runs from `time` to the present.
pub fn since(time: Nanos) -> String {
    match time {
        0 => "so far".into(),
        _ => format!("since {}", format::short_clock(time)),
    }
}

/// A label and its figure, in a row of such.
pub fn fact<'a>(label: &str, value: impl Into<Span<'a>>) -> Vec<Span<'a>> {
    vec![format!("{label} ").fg(Ink::Dim), value.into().bold()]
}

pub fn in_a_row<'a>(facts: &[Vec<Span<'a>>]) -> Vec<Span<'a>> {
    facts.join(&Span::raw("   "))
}

pub fn verdict_mark(is_met: bool) -> Span<'static> {
    if is_met { "✓".fg(Ink::Good) } else { "✗".fg(Ink::Trouble) }
}
