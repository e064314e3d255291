//! The cluster in a row or two. Each group of figures is led by the time that it covers.

use ratatui::layout::Rect;
use ratatui::style::Stylize;
use ratatui::text::{Line, Span};

use crate::base::text::{millis, percent};
use crate::base::time::Nanos;
use crate::live::real::Real;
use crate::live::{ObjectiveGauge, Side};
use crate::tui::action::Action;
use crate::tui::state::View;
use crate::tui::theme::Ink;
use crate::tui::view::vocabulary::{counted, fact, since, verdict_mark};
use crate::tui::view::{Scene, charts};
use crate::tui::widget::Canvas;
use crate::tui::widget::format::{or_dash, tally};
use crate::tui::widget::rect::{Cut, cells};

struct Fact {
    /// The highest is dropped first.
    drop_order: u8,
    covers: String,
    spans: Vec<Span<'static>>,
}

pub fn draw(canvas: &mut Canvas, mut area: Rect, scene: Scene) {
    let cursor = scene.state.cursor.filter(|_| canvas.regions.shows(charts::CHARTS_PANEL));
    let [mut first, second] =
        cursor.and_then(|time| at_cursor(scene, time)).unwrap_or_else(|| match &scene.side.real {
            Some(real) => real_facts(scene.side, real),
            None => facts(scene.side, area.width),
        });
    if area.height < 2 {
        // In one row, the objective comes after the TTFT that it is about.
        let last = first.pop_if(|fact| cursor.is_none() && fact.covers != "now");
        first.extend(second.into_iter().chain(last));
        return row(canvas, area, first);
    }
    row(canvas, area.cut_top(1), first);
    row(canvas, area, second);
}

/// What does not fit is counted at the end, and the Report view has it.
fn row(canvas: &mut Canvas, mut area: Rect, mut facts: Vec<Fact>) {
    let gap = if area.width >= 110 { "   " } else { "  " };
    let line = |facts: &[Fact]| {
        let (mut line, mut covers) = (Line::default(), "");
        for fact in facts {
            line.push_span(if line.spans.is_empty() { "" } else { gap });
            if std::mem::replace(&mut covers, &fact.covers) != fact.covers && !covers.is_empty() {
                line.push_span(format!("{covers:<6} ").fg(Ink::Accent));
            }
            line.extend(fact.spans.iter().cloned());
        }
        line
    };
    let all = facts.len();
    let sign =
        |kept: usize| if kept < all { format!(" +{}…", all - kept) } else { String::new() };
    while line(&facts).width() + sign(facts.len()).chars().count() > area.width.into() {
        let Some(least_needed) = (0..facts.len()).max_by_key(|&index| facts[index].drop_order)
        else {
            return;
        };
        facts.remove(least_needed);
    }
    let sign = sign(facts.len()).fg(Ink::Accent);
    let used = canvas.text(area.cut_right(cells(sign.width())), sign);
    canvas.on_click(used, Action::Show(View::Report));
    canvas.text(area, line(&facts));
}

fn facts(Side { tally: all, totals, headline, setup, .. }: &Side, width: u16) -> [Vec<Fact>; 2] {
    let kv = totals.kv.occupancy();
    let mut done = fact("done", tally(all.completed));
    done.push(format!("/{}", tally(all.expected.max(all.arrived))).fg(Ink::Dim));
    let if_any = |label, count: u64, ink| (count > 0).then(|| fact(label, counted(count, ink)));
    let (whole, measured) = (since(0), since(headline.since));
    let after_warmup = since(setup.scenario.warmup.unwrap_or_default().0);
    let now = vec![
        (3, "now", Some(fact("in flight", tally(all.in_flight)))),
        (0, "now", Some(fact("queued", counted(totals.queue, Ink::Queue)))),
        (5, "now", if_any("at router", all.at_router, Ink::Queue)),
        (1, "now", Some(fact("KV", percent(kv).fg(Ink::Active.or_alarm(kv))))),
        (4, &measured, headline.objective.map(|it| objective(it, width >= 100))),
    ];
    let so_far = vec![
        (4, &*whole, Some(done)),
        (2, &whole, if_any("rejected", all.rejected, Ink::Trouble)),
        (2, &whole, if_any("failed", all.failed, Ink::Trouble)),
        (8, &whole, if_any("missed", totals.misses, Ink::Trouble)),
        (9, &whole, if_any("retried", all.retries, Ink::Warning)),
        (2, &whole, Some(fact("preemptions", counted(totals.preemptions, Ink::Warning)))),
        (6, &after_warmup, Some(fact("ITL p99", or_dash(totals.itl_p99_ms, millis)))),
        (1, &measured, Some(fact("TTFT p99", or_dash(headline.ttft_p99_ms, millis)))),
        (7, &measured, Some(fact("hit", or_dash(headline.hit, percent).fg(Ink::Cached)))),
    ];
    [now, so_far].map(given)
}

/// What the metrics do not give is left out.
fn real_facts(Side { tally: all, totals, headline, .. }: &Side, real: &Real) -> [Vec<Fact>; 2] {
    let (kv, unknown) = (totals.kv.occupancy(), real.unknown);
    let silent = real.engines.iter().filter(|engine| engine.trouble.is_some()).count();
    let silent = (silent > 0).then(|| format!("{silent} of {}", real.engines.len()));
    let estimate = |label, ms: Option<f64>| Some(fact(label, format!("~{}", millis(ms?))));
    let now = vec![
        (3, "now", (!unknown.in_flight).then(|| fact("in flight", tally(all.in_flight)))),
        (1, "now", (!unknown.queue).then(|| fact("queued", counted(totals.queue, Ink::Queue)))),
        (1, "now", (!unknown.kv).then(|| fact("KV", percent(kv).fg(Ink::Active.or_alarm(kv))))),
        (0, "now", silent.map(|it| fact("no data from", it.fg(Ink::Trouble)))),
    ];
    let preemptions = counted(totals.preemptions, Ink::Warning);
    let whole = &*since(0);
    let so_far = vec![
        (4, whole, real.finished.map(|count| fact("done", tally(count)))),
        (
            2,
            whole,
            (all.rejected > 0).then(|| fact("rejected", counted(all.rejected, Ink::Trouble))),
        ),
        (2, whole, (!unknown.preemptions).then(|| fact("preemptions", preemptions))),
        (6, whole, estimate("ITL p99", totals.itl_p99_ms)),
        (1, whole, estimate("TTFT p99", headline.ttft_p99_ms)),
        (7, whole, headline.hit.map(|hit| fact("hit", percent(hit).fg(Ink::Cached)))),
    ];
    [now, so_far].map(given)
}

fn given(row: Vec<(u8, &str, Option<Vec<Span<'static>>>)>) -> Vec<Fact> {
    let fact = |(drop_order, covers, spans): (u8, &str, Option<_>)| {
        Some(Fact { drop_order, covers: covers.into(), spans: spans? })
    };
    row.into_iter().filter_map(fact).collect()
}

fn objective(
    ObjectiveGauge { bound_ms, late_share, met }: ObjectiveGauge,
    is_wide: bool,
) -> Vec<Span<'static>> {
    let (share, side) = if met { (1.0 - late_share, "within") } else { (late_share, "over") };
    let bound =
        if is_wide { format!("the {} objective", millis(bound_ms)) } else { millis(bound_ms) };
    let words = format!(" of TTFTs {side} {bound}");
    vec![verdict_mark(met), format!(" {}", percent(share)).bold(), words.fg(Ink::Dim)]
}

/// Every chart's readings, those of charts with no room too. Two runs have a row each.
fn at_cursor(Scene { state, snapshot, side }: Scene, time: Nanos) -> Option<[Vec<Fact>; 2]> {
    let is_compared = state.view == View::Compare;
    let row = |side: &Side, letter: &str| {
        let point = side.chart.points.get(side.chart.nearest(time)?)?;
        let covers = format!("{letter}{}", charts::span_of(point));
        let reading = |(drop_order, (name, value)): (u8, (String, String))| Fact {
            drop_order,
            covers: covers.clone(),
            spans: fact(&name, value),
        };
        Some(
            (0..)
                .zip(charts::readings(snapshot, point, is_compared))
                .map(reading)
                .collect::<Vec<_>>(),
        )
    };
    if let (true, [a, b]) = (is_compared, &snapshot.sides[..]) {
        return Some([row(a, "A: ")?, row(b, "B: ")?]);
    }
    let mut first = row(side, "")?;
    let mut second = first.split_off(2);
    second.iter_mut().for_each(|fact| fact.covers.clear());
    Some([first, second])
}
