//! One request: its life in order, its latency by cause, and all that happened to it.

use ratatui::layout::Rect;
use ratatui::style::Stylize;
use ratatui::text::Span;

use crate::base::text::{duration, millis, percent, plural};
use crate::base::time::{Nanos, to_ms};
use crate::event::Stage;
use crate::live::{Inspection, ListedRequest, Side};
use crate::report::phase_title;
use crate::tui::action::{Action, Select};
use crate::tui::theme::Ink;
use crate::tui::view::vocabulary::{self, fact, phase_swatch};
use crate::tui::view::{Scene, log};
use crate::tui::widget::bar::{self, Swatch};
use crate::tui::widget::format::{self, or_dash};
use crate::tui::widget::rect::{Cut, cells, first_visible};
use crate::tui::widget::{Canvas, table};

pub fn draw(canvas: &mut Canvas, mut area: Rect, Scene { state, side, .. }: Scene) {
    let Some(inspection) = &side.inspection else {
        let inside = canvas.panel(area, "Request", "esc back");
        return canvas.placeholder(inside, "it has not arrived yet at this time");
    };
    let lines = inspection.phases.len() + inspection.moments.len();
    let selected = state.inspector.unwrap_or(0).min(lines.saturating_sub(1));
    canvas.regions.page = 5;

    let lanes = if area.height >= 28 { lanes(inspection) } else { Vec::new() };
    life(canvas, area.cut_top(5 + cells(lanes.len())), side, inspection, &lanes);
    // The part that has the cursor gets its rows first.
    let kept = if selected < inspection.phases.len() { 0 } else { 5 };
    let wanted = phases_height(inspection, area.width).min(area.height.saturating_sub(kept));
    let height = if area.height - wanted < 3 { area.height } else { wanted };
    phases(canvas, area.cut_top(height), inspection, selected);

    let inside = canvas.panel(area, "What happened", "");
    let before = inspection.phases.len();
    let moments = &inspection.moments;
    let first = first_visible(selected.saturating_sub(before), moments.len(), inside.height.into());
    canvas.scroll_bar(area, first, inside.height.into(), moments.len());
    for (row, (line, moment)) in inside.rows().zip((before..).zip(moments).skip(first)) {
        log::line(canvas, row, moment);
        table::selectable(canvas, row, line == selected, Action::Select(Select::Line(line)));
    }
}

/// Its stages, each once, in the order first entered.
fn lanes(inspection: &Inspection) -> Vec<Stage> {
    let mut lanes = Vec::new();
    for span in inspection.stages.iter().filter(|span| span.to > span.from) {
        if !lanes.contains(&span.stage) {
            lanes.push(span.stage);
        }
    }
    lanes
}

/// The facts, then a waterfall with a row for each of `lanes`, or one row for all.
fn life(canvas: &mut Canvas, area: Rect, side: &Side, inspection: &Inspection, lanes: &[Stage]) {
    let row = &inspection.row;
    let record = &row.record;
    let mut inside =
        canvas.panel(area, &format!("Request {}", record.label()), vocabulary::status(row));
    for facts in facts(side, row) {
        canvas.text(inside.cut_top(1), vocabulary::in_a_row(&facts));
    }
    let whole = record.latency().max(1) as f64;
    let mut ends = inside.cut_bottom(1);
    let mut names = inside.cut_left(11);
    canvas.text(ends.cut_left(11), format::clock(record.arrival).fg(Ink::Dim));
    canvas.text_right(ends.cut_right(12), format::clock(record.end).fg(Ink::Dim));
    inside.cut_right(12);
    let part = |stage, from: Nanos, to: Nanos| (vocabulary::stage(stage).1, (to - from) as f64);
    let all: Vec<_> = inspection.stages.iter().map(|it| part(it.stage, it.from, it.to)).collect();
    bar::stacked(canvas, ends, &all, whole);

    for (lane, &stage) in inside.rows().zip(lanes) {
        canvas.text(names.cut_top(1), vocabulary::stage_span(stage));
        for span in inspection.stages.iter().filter(|span| span.stage == stage) {
            let offset = span.from.saturating_sub(record.arrival) as f64 / whole;
            let skipped =
                ((offset * f64::from(lane.width)).round() as u16).min(lane.width.saturating_sub(1));
            let length = (span.to - span.from) as f64 / whole * f64::from(lane.width);
            let mut rest = lane;
            rest.cut_left(skipped);
            let Swatch(glyph, ink) = vocabulary::stage(stage).1;
            canvas.fill(rest.cut_left((length.round() as u16).max(1)), glyph, ink);
        }
    }
}

fn facts<'a>(side: &Side, row: &'a ListedRequest) -> [Vec<Vec<Span<'a>>>; 2] {
    let record = &row.record;
    let places = [record.prefill_place, record.place].into_iter().flatten();
    let places: Vec<_> = places.map(|place| vocabulary::place(side, place)).collect();
    let output = format!("{}/{}", record.output_length, record.requested_output_length);
    let mut what = vec![
        fact("prompt", plural(record.input_length, "token")),
        fact("cached", format::tally(record.cached_tokens).fg(Ink::Cached)),
        fact("output", output),
    ];
    what.extend((!places.is_empty()).then(|| fact("on", places.join(" → "))));
    what.extend(row.class.as_deref().map(|class| fact("class", class)));
    let turn = record.turn.as_ref();
    what.extend(turn.map(|turn| fact("session", format!("{} #{}", turn.session, turn.index + 1))));
    let how = match record.outcome.reason() {
        Some(reason) => vec![vec![reason.fg(Ink::Trouble)]],
        None => vec![
            fact("latency", duration(record.latency())),
            fact("TTFT", or_dash(record.ttft(), duration)),
            fact("mean ITL", or_dash(record.tpot(), |gap| millis(gap * to_ms(1)))),
            fact("preemptions", vocabulary::counted(record.preemptions, Ink::Warning)),
        ],
    };
    [what, how]
}

/// The widths of a phase's name, of its bar and of its reason, in a panel this wide.
fn widths(panel: u16) -> (u16, u16, u16) {
    let (name, bar) = if panel >= 120 { (22, panel / 8) } else { (0, 0) };
    (name, bar, panel.saturating_sub(4 + 18 + name + bar))
}

fn phases_height(inspection: &Inspection, width: u16) -> u16 {
    let lines =
        inspection.phases.iter().map(|(it, _)| format::wrap(&it.reason, widths(width).2).len());
    cells(lines.sum::<usize>().max(1) + 2)
}

fn phases(canvas: &mut Canvas, area: Rect, inspection: &Inspection, selected: usize) {
    let whole = inspection.row.record.latency();
    let note = format!("adds up to {}", duration(whole));
    let mut inside = canvas.panel(area, "Where the time went", note);
    let (name_width, bar_width, reason_width) = widths(area.width);
    let reasons = inspection.phases.iter().map(|(it, _)| format::wrap(&it.reason, reason_width));
    let reasons: Vec<_> = reasons.collect();
    let last = (selected + 1).min(reasons.len());
    let fits = |&first: &usize| {
        reasons[first..last].iter().map(Vec::len).sum::<usize>() <= inside.height.into()
    };
    let first = (0..last).find(fits).unwrap_or(last.saturating_sub(1));
    let ends = reasons[first..].iter().scan(0, |rows, reason| {
        *rows += reason.len().max(1);
        Some(*rows)
    });
    canvas.scroll_bar(
        area,
        first,
        ends.take_while(|&end| end <= inside.height.into()).count(),
        reasons.len(),
    );

    for (line, ((phase, _), reason)) in
        inspection.phases.iter().zip(reasons).enumerate().skip(first)
    {
        let row = inside.cut_top(cells(reason.len().max(1)));
        let swatch = phase_swatch(phase.phase);
        let mut rest = row;
        canvas.text(rest.cut_left(1), swatch.span());
        canvas.text_right(rest.cut_left(9), duration(phase.time).bold());
        let share = or_dash(format::share(phase.time, whole), percent);
        canvas.text_right(rest.cut_left(6), share.fg(Ink::Dim));
        rest.cut_left(2);
        let mut bar_area = rest.cut_left(bar_width).cut_top(1);
        bar_area.cut_right(2);
        bar::meter(canvas, bar_area, &[(swatch, phase.time as f64)], whole as f64);
        canvas.text(rest.cut_left(name_width), phase_title(phase.phase).fg(swatch.1));
        canvas.lines(rest, reason.into_iter().map(Into::into));
        let click = Action::Select(Select::Line(line));
        canvas.on_click(row, click);
        table::selectable(canvas, { row }.cut_top(1), line == selected, click);
    }
}
