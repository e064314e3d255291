//! A frame as the side of a snapshot. What only a simulation has stays empty.

use std::sync::Arc;

use super::chart::{self, quantiles, unknown};
use super::fold::{Fold, Identity, NOT_YET};
use super::frame::{Counts, Frame, Levels, WHOLE_CACHE};
use super::log;
use super::past::Past;
use crate::base::time::{Nanos, to_seconds};
use crate::cluster::{Position, Setup, Tally, WorkerCounters, WorkerStatus};
use crate::event::{Role, WorkerState};
use crate::kv::KvUsage;
use crate::live::{Changes, Focus, Headline, Side, Totals, Unknown};

/// What a side has if it shows real servers.
#[derive(Clone, Debug, PartialEq)]
pub struct Real {
    /// They are being read now, and not replayed from a file.
    pub is_live: bool,
    /// The Unix time of what is shown, if the scrapes say.
    pub unix_time: Option<f64>,
    /// Which of the totals are not known.
    pub unknown: Unknown,
    pub finished: Option<u64>,
    /// By worker id.
    pub engines: Vec<RealEngine>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct RealEngine {
    /// Its server's URL or file.
    pub source: String,
    /// Just what tells it from the others.
    pub label: String,
    /// None until it has answered.
    pub identity: Option<Identity>,
    /// Why it has no data.
    pub trouble: Option<Arc<str>>,
    pub unknown: Unknown,
    pub finished: Option<u64>,
    pub mean_ttft_ms: Option<f64>,
    pub mean_itl_ms: Option<f64>,
}

/// What is the same at every moment.
pub struct Heading {
    pub name: String,
    pub is_live: bool,
    /// The scrapes have times. If not, no rate is shown.
    pub is_timed: bool,
    /// Empty, but for its warnings.
    pub setup: Arc<Setup>,
}

pub fn side(heading: &Heading, fold: &Fold, past: &Past, now: Nanos, focus: &Focus) -> Side {
    let nothing = Frame::default();
    let frame = past.at(now).unwrap_or(&nothing);
    let (order, Frame { levels, counts, .. }) = (fold.order(), frame);
    let so_far = past.frames.range(..past.count_until(now)).rev();
    let mut chart = chart::chart(past, now, fold.tick, focus.whole_run);
    if !heading.is_timed {
        chart.points.iter_mut().for_each(|point| point.output_tokens_per_second = None);
    }
    let shared = shared_host(fold);
    let real = Real {
        is_live: heading.is_live,
        unix_time: heading.is_timed.then(|| fold.origin + to_seconds(now)),
        unknown: unknown(*levels, counts.preemptions),
        finished: counts.finished,
        engines: order.iter().map(|&slot| engine(fold, frame, slot, shared)).collect(),
    };
    Side {
        name: heading.name.clone(),
        setup: heading.setup.clone(),
        settings: None,
        overrides: Vec::new(),
        edits: Vec::new(),
        groups: Vec::new(),
        speedup: 1.0,
        concurrency: None,
        position: Position { time: now, steps: 0 },
        passes: 0,
        stall: None,
        tally: Tally {
            in_flight: whole(levels.in_flight()),
            completed: whole(counts.finished),
            rejected: whole(counts.rejected),
            ..Tally::default()
        },
        totals: Totals {
            queue: whole(levels.queue),
            running: whole(levels.running),
            kv: kv_usage(*levels),
            preemptions: whole(counts.preemptions),
            itl_p99_ms: quantiles(&frame.itl).map(|it| it.p99_ms),
            ..Totals::default()
        },
        headline: Headline {
            ttft_p99_ms: quantiles(&frame.ttft).map(|it| it.p99_ms),
            hit: counts.hits.value().map(|share| share.min(1.0)),
            ..Headline::default()
        },
        workers: (0..).zip(&order).map(|(id, &slot)| status(id, frame, slot)).collect(),
        history: chart::trends(past, now, fold.tick, &order),
        chart,
        transfers: Vec::new(),
        tiers: Vec::new(),
        log: log::page(so_far, &ids_by_slot(&order), &focus.log),
        changes: Changes::default(),
        worker: None,
        requests: None,
        router: None,
        schedule: None,
        blocks: None,
        inspection: None,
        report: None,
        real: Some(real),
    }
}

pub fn ids_by_slot(order: &[usize]) -> Vec<u32> {
    let mut ids = vec![0; order.len()];
    (0..).zip(order).for_each(|(id, &slot)| ids[slot] = id);
    ids
}

/// For a figure that [`Real`] marks as unknown, if it is.
fn whole(count: Option<impl Into<u64>>) -> u64 {
    count.map_or(0, Into::into)
}

/// Only its shares mean anything. Metrics do not tell cached blocks from free ones.
fn kv_usage(levels: Levels) -> KvUsage {
    let active = whole(levels.kv);
    KvUsage { active, cached: 0, free: u64::from(WHOLE_CACHE) - active }
}

fn trouble(frame: &Frame, slot: usize) -> Option<Arc<str>> {
    frame.engines.get(slot).map_or(Some(NOT_YET.into()), |it| it.trouble.clone())
}

fn status(id: u32, frame: &Frame, slot: usize) -> WorkerStatus {
    let (levels, Counts { preemptions, hits, .. }) = frame.figures_of(Some(slot));
    WorkerStatus {
        id,
        group: 0,
        role: Role::Aggregated,
        state: trouble(frame, slot).map_or(WorkerState::Active, |_| WorkerState::Failed),
        ranks: 1,
        queue: levels.queue.unwrap_or(0),
        running: levels.running.unwrap_or(0),
        in_flight: levels.in_flight().unwrap_or(0),
        kv: kv_usage(levels),
        slowdown: 1.0,
        uptime: 0,
        counters: WorkerCounters {
            preemptions: whole(preemptions),
            cached_tokens: hits.0.min(hits.1) as u64,
            prompt_tokens: hits.1 as u64,
            ..WorkerCounters::default()
        },
    }
}

/// A URL without what nearly all have.
pub fn address(source: &str) -> &str {
    source.split_once("://").map_or(source, |(_, rest)| rest.trim_end_matches("/metrics"))
}

/// The host of every server, if they differ only from their ports on.
fn shared_host(fold: &Fold) -> Option<&str> {
    let mut hosts = fold.servers.iter().map(|it| Some(address(&it.name).rsplit_once(':')?.0));
    let first = hosts.next()??;
    hosts.all(|host| host == Some(first)).then_some(first)
}

fn engine(fold: &Fold, frame: &Frame, slot: usize, shared_host: Option<&str>) -> RealEngine {
    let (engine, (levels, counts)) = (&fold.engines[slot], frame.figures_of(Some(slot)));
    let server = &fold.servers[engine.server];
    let address = &address(&server.name)[shared_host.map_or(0, str::len)..];
    let number = engine.identity.as_ref().filter(|_| server.slots.len() > 1).map(|it| it.number);
    let label = match (fold.servers.len(), number) {
        (1, None) => String::new(),
        (1, Some(number)) => format!("engine {number}"),
        (_, None) => address.into(),
        (_, Some(number)) => format!("{address} #{number}"),
    };
    RealEngine {
        source: server.name.clone(),
        label,
        identity: engine.identity.clone(),
        trouble: trouble(frame, slot),
        unknown: unknown(levels, counts.preemptions),
        finished: counts.finished,
        mean_ttft_ms: counts.ttft.value().map(|seconds| seconds * 1e3),
        mean_itl_ms: counts.itl.value().map(|seconds| seconds * 1e3),
    }
}
