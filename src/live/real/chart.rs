//! The charts and the workers' trends, from the frames up to a moment.

use std::ops::Range;
use std::sync::Arc;

use super::frame::{Frame, Levels};
use super::past::Past;
use crate::base::time::Nanos;
use crate::live::history::{MOST_BUCKETS, RECENT_TICKS};
use crate::live::{Chart, Point, Quantiles, Sample, Unknown, WorkerHistory};
use crate::scrape::Histogram;

pub fn chart(past: &Past, now: Nanos, tick: Nanos, whole_run: bool) -> Chart {
    let now = now - now % tick;
    let (from, width, points) = if whole_run {
        let (ticks, most) = ((now - past.start()) / tick + 1, MOST_BUCKETS as u64);
        let width = ticks.div_ceil(most).next_power_of_two();
        (past.start(), width * tick, ticks.div_ceil(width).next_multiple_of(most / 4))
    } else {
        let points = RECENT_TICKS as u64;
        (now.saturating_sub(points * tick).max(past.start()), tick, points)
    };
    let ends = (from..now).step_by(width as usize).chain([now]);
    Chart {
        from,
        to: from + points * width,
        points: ends.map(|end| point(past, end, width.min(end - from).max(tick))).collect(),
        gaps: gaps(past, from..now, tick),
    }
}

fn point(past: &Past, at: Nanos, length: Nanos) -> Point {
    let first = at.checked_sub(length).map_or(0, |start| past.count_until(start));
    let frames = past.frames.range(first..past.count_until(at));
    let mean = |of: fn(&Frame) -> Option<f64>| {
        let (sum, count) = frames.clone().filter_map(of).fold((0.0, 0), |(a, n), b| (a + b, n + 1));
        (count > 0).then(|| sum / f64::from(count))
    };
    let last = frames.clone().rfind(|frame| frame.answering > 0);
    let span = last.zip(past.before(first).or(past.frames.front()));
    Point {
        at,
        length,
        ttft: span.and_then(|(last, before)| quantiles(&last.ttft.since(&before.ttft))),
        itl: span.and_then(|(last, before)| quantiles(&last.itl.since(&before.itl))),
        output_tokens_per_second: mean(|frame| frame.tokens_per_second),
        queue: mean(|frame| frame.levels.queue.map(f64::from)),
        in_flight: mean(|frame| frame.levels.in_flight().map(f64::from)),
        kv: mean(|frame| frame.levels.kv_share()),
        workers: mean(|frame| (frame.answering > 0).then_some(frame.answering.into())),
        preemptions: span.and_then(|(last, before)| last.counts.preemptions_since(before.counts)),
    }
}

pub fn quantiles(seconds: &Histogram) -> Option<Quantiles> {
    Some(Quantiles { p50_ms: seconds.quantile(0.5)? * 1e3, p99_ms: seconds.quantile(0.99)? * 1e3 })
}

/// The times at which no engine answered. A frame stands for the tick that ends with it.
fn gaps(past: &Past, span: Range<Nanos>, tick: Nanos) -> Vec<Range<Nanos>> {
    let mut gaps: Vec<Range<Nanos>> = Vec::new();
    for index in past.count_until(span.start).saturating_sub(1)..past.count_until(span.end) {
        if past.frames[index].answering > 0 {
            continue;
        }
        let next = past.frames.get(index + 1).map_or(Nanos::MAX, |next| next.at);
        let [start, end] = [past.frames[index].at, next.min(span.end + tick)]
            .map(|time| time.saturating_sub(tick));
        match gaps.last_mut() {
            Some(last) if last.end == start => last.end = end,
            _ => gaps.push(start..end),
        }
    }
    gaps
}

/// `order` has the slot of each worker.
pub fn trends(past: &Past, now: Nanos, tick: Nanos, order: &[usize]) -> WorkerHistory {
    let mut history = WorkerHistory::new(tick);
    let first = (now / tick).saturating_sub(RECENT_TICKS as u64 - 1).max(past.start() / tick);
    for time in (first..=now / tick).map(|number| number * tick) {
        let Some(frame) = past.at(time) else { continue };
        let before = time.checked_sub(tick).and_then(|time| past.at(time)).unwrap_or(frame);
        let row: Arc<[_]> = order.iter().map(|&slot| sample(frame, before, slot)).collect();
        history.push(&row, 1);
    }
    history
}

fn sample(frame: &Frame, before: &Frame, slot: usize) -> Sample {
    let (levels, counts) = frame.figures_of(Some(slot));
    let answers = frame.engines.get(slot).is_some_and(|engine| engine.trouble.is_none());
    let preemptions = counts.preemptions_since(before.figures_of(Some(slot)).1).filter(|_| answers);
    Sample {
        queue: levels.queue.unwrap_or(0),
        in_flight: levels.in_flight().unwrap_or(0),
        kv_active: levels.kv_share().unwrap_or(0.0) as f32,
        preemptions: preemptions.unwrap_or(0).try_into().unwrap_or(u32::MAX),
        unknown: unknown(levels, preemptions),
    }
}

pub fn unknown(levels: Levels, preemptions: Option<u64>) -> Unknown {
    Unknown {
        queue: levels.queue.is_none(),
        in_flight: levels.in_flight().is_none(),
        kv: levels.kv.is_none(),
        preemptions: preemptions.is_none(),
    }
}
