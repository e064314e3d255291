//! The cluster in one row.

use ratatui::layout::Rect;
use ratatui::style::Stylize;
use ratatui::text::{Line, Span};

use crate::base::text::{millis, number, percent};
use crate::live::{Side, Totals};
use crate::tui::theme::Ink;
use crate::tui::view::Scene;
use crate::tui::view::vocabulary::{counted, fact, verdict_mark};
use crate::tui::widget::Canvas;
use crate::tui::widget::format::{or_dash, share, tally};

pub fn draw(canvas: &mut Canvas, mut area: Rect, Scene { side, .. }: Scene) {
    let gap = if area.width >= 150 { 4 } else { 2 };
    let mut facts = facts(side);
    let width = |facts: &[(u8, Line)]| facts.iter().map(|f| f.1.width() + gap).sum::<usize>();
    while width(&facts) > usize::from(area.width) + gap {
        let least_needed = (0..facts.len()).max_by_key(|&index| facts[index].0);
        facts.remove(least_needed.unwrap_or_default());
    }
    for (_, fact) in facts {
        canvas.append(&mut area, fact);
        canvas.append(&mut area, " ".repeat(gap));
    }
}

/// Each with its place in the order of being dropped, the highest first.
fn facts(Side { tally: all, totals, .. }: &Side) -> Vec<(u8, Line<'static>)> {
    let kv = totals.kv.occupancy();
    let hit = or_dash(share(totals.cached_tokens, totals.prompt_tokens), percent);
    let mut done = fact("done", tally(all.completed));
    done.push(format!("/{}", tally(all.expected.max(all.arrived))).fg(Ink::Dim));
    let if_any = |label, count: u64, ink| (count > 0).then(|| fact(label, counted(count, ink)));
    let facts = [
        (0, Some(fact("in flight", tally(all.in_flight)))),
        (0, Some(fact("queued", counted(totals.queue, Ink::Queue)))),
        (3, if_any("at router", all.at_router, Ink::Queue)),
        (1, Some(done)),
        (1, if_any("rejected", all.rejected, Ink::Trouble)),
        (1, if_any("failed", all.failed, Ink::Trouble)),
        (5, Some(fact("KV", percent(kv).fg(Ink::Active.or_alarm(kv))))),
        (4, Some(fact("hit", hit.fg(Ink::Cached)))),
        (5, Some(fact("preemptions", counted(totals.preemptions, Ink::Warning)))),
        (2, Some(ttft(totals))),
        (6, Some(fact("ITL p99", or_dash(totals.itl, |itl| millis(itl.p99_ms))))),
        (7, if_any("missed", totals.misses, Ink::Trouble)),
        (7, if_any("retried", all.retries, Ink::Warning)),
    ];
    facts.into_iter().filter_map(|(rank, fact)| Some((rank, fact?.into()))).collect()
}

fn ttft(totals: &Totals) -> Vec<Span<'static>> {
    let Some(gauge) = totals.ttft_objective else {
        return fact("TTFT p99", or_dash(totals.ttft, |ttft| millis(ttft.p99_ms)));
    };
    let measured = match gauge.measured_ms {
        ms if ms.is_infinite() => "unbounded".into(),
        ms if ms <= gauge.bound_ms && !gauge.met => "overdue".into(),
        ms => millis(ms),
    };
    let mut spans = fact(&format!("TTFT p{}", number(gauge.percentile)), measured);
    let bound = format!(" ≤ {}", millis(gauge.bound_ms)).fg(Ink::Dim);
    spans.extend([" ".into(), verdict_mark(gauge.met), bound]);
    spans
}
