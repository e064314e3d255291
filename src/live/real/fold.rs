//! Gathers the scrapes of several servers, which come when they will, into one frame a tick.

use std::sync::Arc;

use super::frame::{Counts, EngineFrame, Frame, Levels};
use super::log::{Entry, What};
use super::side::address;
use crate::base::time::{Nanos, to_seconds};
use crate::import::Seen;
use crate::scenario::EngineKind;
use crate::scrape::{Counter, EngineReading, Figures, Gauge, Histogram, Measure, Reading};

/// Scrapes drift, so one tick may pass without any. A server that is silent for this many has
/// missed one, and its levels are no longer known.
const PATIENCE_IN_TICKS: f64 = 1.75;
const MOST_ENGINES: usize = 4096;
pub const NOT_YET: &str = "it has not answered yet";

pub struct Fold {
    pub tick: Nanos,
    /// The Unix time of the first frame.
    pub origin: f64,
    pub servers: Vec<Server>,
    /// In the order found. A place here is a slot, and never changes.
    pub engines: Vec<Engine>,
    /// The number of the frame being gathered.
    open: u64,
    counts: Counts,
    ttft: Histogram,
    itl: Histogram,
    entries: Vec<Entry>,
    /// Frames that are ready to be taken.
    pub closed: Vec<Frame>,
}

pub struct Server {
    pub name: String,
    /// For a twin.
    pub seen: Seen,
    /// By engine number.
    pub slots: Vec<usize>,
    /// Its latest reading, and when that was.
    latest: Option<(f64, Reading)>,
    /// The frame of its latest scrape, and why that failed.
    heard_in: Option<u64>,
    failure: Option<Arc<str>>,
    tokens_per_second: Option<f64>,
    /// Why it had no data in the last frame.
    trouble: Option<Arc<str>>,
}

#[derive(Default)]
pub struct Engine {
    pub server: usize,
    /// None for the row of a server that has never answered.
    pub identity: Option<Identity>,
    counts: Counts,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Identity {
    pub number: u32,
    pub kind: EngineKind,
    pub model: Option<String>,
    pub role: Option<String>,
    /// The usable blocks, and the tokens in each.
    pub cache: Option<(u64, u64)>,
}

impl Identity {
    fn new(reading: &Reading, engine: &EngineReading) -> Self {
        let block_size = engine.figures.gauge(Gauge::BlockSize).map(|size| size as u64);
        Self {
            number: engine.number,
            kind: reading.kind,
            model: reading.model.clone(),
            role: reading.role.clone(),
            cache: reading.usable_blocks(engine).zip(block_size),
        }
    }
}

impl Fold {
    pub fn new(origin: f64, tick: Nanos) -> Self {
        let (servers, engines, open, counts, ttft, itl, entries, closed) = Default::default();
        Self { tick, origin, servers, engines, open, counts, ttft, itl, entries, closed }
    }

    /// Returns its index.
    pub fn add_server(&mut self, name: String) -> usize {
        let (server, slots) = (self.servers.len(), vec![self.engines.len()]);
        self.engines.push(Engine { server, ..Engine::default() });
        let (latest, heard_in, failure, tokens_per_second, trouble) = Default::default();
        self.servers.push(Server {
            seen: Seen::new(address(&name).into()),
            name,
            slots,
            latest,
            heard_in,
            failure,
            tokens_per_second,
            trouble,
        });
        server
    }

    /// The slots in the order of the workers' ids: by server, then by engine.
    pub fn order(&self) -> Vec<usize> {
        self.servers.iter().flat_map(|server| &server.slots).copied().collect()
    }

    /// A scrape that comes after its frame has closed counts in the next.
    pub fn hear(&mut self, server: usize, at: f64, reading: Result<Reading, String>) {
        self.advance(at);
        self.servers[server].heard_in = Some(self.open);
        self.servers[server].failure = reading.as_ref().err().map(|why| why.as_str().into());
        if let Ok(reading) = reading {
            self.count(server, at, &reading);
            self.servers[server].seen.hear(Some(at), &reading);
            self.servers[server].latest = Some((at, reading));
        }
    }

    fn frame_at(&self, time: f64) -> u64 {
        ((time - self.origin) / to_seconds(self.tick)).round() as u64
    }

    /// Closes the frames that lie more than half a tick before `now`.
    pub fn advance(&mut self, now: f64) {
        let due = self.frame_at(now);
        if self.open < due {
            self.close(now);
        }
        // One frame stands for all of a silence, however long.
        if self.open < due {
            self.close(now);
            self.open = due;
        }
    }

    /// There is no need to wait for the end of the tick once every server has been heard.
    pub fn close_if_complete(&mut self, now: f64) {
        let is_heard = |server: &Server| server.heard_in == Some(self.open);
        if self.open <= self.frame_at(now) && self.servers.iter().all(is_heard) {
            self.close(now);
        }
    }

    /// Adds what the server has counted since its last reading.
    fn count(&mut self, server: usize, at: f64, reading: &Reading) {
        let earlier = self.servers[server].latest.take();
        let has_restarted = earlier.as_ref().is_some_and(|it| reading.has_restarted_since(&it.1));
        // What it counted before it was watched is no news. All since a restart is.
        let rise = |now: &Figures, before: Option<&Figures>| match has_restarted {
            true => now.clone(),
            false => now.since(before.unwrap_or(now)),
        };
        let before = earlier.as_ref().map(|(_, reading)| reading);
        let mut total = rise(&reading.front_end, before.map(|it| &it.front_end));
        for engine in &reading.engines {
            let Some(slot) = self.slot_of(server, engine.number) else { continue };
            let was = before.and_then(|it| it.engine(engine.number));
            let rise = rise(&engine.figures, was.map(|it| &it.figures));
            let news = match (was, has_restarted) {
                (_, true) => Some(What::Restarted),
                (None, false) => Some(What::found(&engine.figures)),
                _ => None,
            };
            let news = news.into_iter().chain(What::counted(&rise));
            self.entries.extend(news.map(|what| Entry { slot, what }));
            self.engines[slot].identity = Some(Identity::new(reading, engine));
            self.engines[slot].counts.add(&rise);
            total.add(&rise);
        }
        self.counts.add(&total);
        total.histogram(Measure::Ttft).into_iter().for_each(|rise| self.ttft.add(rise));
        total.histogram(Measure::Itl).into_iter().for_each(|rise| self.itl.add(rise));
        let seconds = earlier.map(|(then, _)| at - then).filter(|&it| it > 0.0 && !has_restarted);
        let tokens = seconds.zip(output_tokens(reading.kind, &total));
        self.servers[server].tokens_per_second = tokens.map(|(seconds, tokens)| tokens / seconds);
    }

    /// None past the limit.
    fn slot_of(&mut self, server: usize, number: u32) -> Option<usize> {
        let slots = &mut self.servers[server].slots;
        let number_of = |&slot: &usize| self.engines[slot].identity.as_ref().map(|it| it.number);
        match slots.binary_search_by_key(&Some(number), number_of) {
            Ok(index) => Some(slots[index]),
            Err(_) if number_of(&slots[0]).is_none() => Some(slots[0]),
            Err(_) if self.engines.len() >= MOST_ENGINES => None,
            Err(index) => {
                slots.insert(index, self.engines.len());
                self.engines.push(Engine { server, ..Engine::default() });
                Some(slots[index])
            }
        }
    }

    /// Nothing more was heard up to `now`.
    pub fn close(&mut self, now: f64) {
        let oldest = now - PATIENCE_IN_TICKS * to_seconds(self.tick);
        for server in &mut self.servers {
            let trouble = server.trouble_in(self.open, oldest);
            let was = std::mem::replace(&mut server.trouble, trouble.clone());
            let news = match trouble {
                _ if trouble == was || server.heard_in.is_none() => continue,
                Some(why) => What::Lost(why),
                None if was.as_deref() == Some(NOT_YET) => continue,
                None => What::Back,
            };
            self.entries
                .extend(server.slots.iter().map(|&slot| Entry { slot, what: news.clone() }));
        }
        let frame_of = |engine: &Engine| engine.frame(&self.servers[engine.server]);
        let engines: Box<[_]> = self.engines.iter().map(frame_of).collect();
        let answering = self.servers.iter().filter(|server| server.trouble.is_none());
        let levels = engines.iter().map(|engine| engine.levels);
        self.closed.push(Frame {
            at: self.open * self.tick,
            answering: engines.iter().filter(|engine| engine.trouble.is_none()).count() as u32,
            levels: Levels::total(levels.zip(self.engines.iter().map(Engine::kv_tokens))),
            tokens_per_second: answering.filter_map(|it| it.tokens_per_second).reduce(|a, b| a + b),
            engines,
            counts: self.counts,
            ttft: self.ttft.clone(),
            itl: self.itl.clone(),
            entries: std::mem::take(&mut self.entries).into(),
        });
        self.open += 1;
    }
}

impl Server {
    fn trouble_in(&self, frame: u64, oldest: f64) -> Option<Arc<str>> {
        let is_fresh =
            self.heard_in == Some(frame) || self.latest.as_ref().is_some_and(|it| it.0 >= oldest);
        let silence = if self.heard_in.is_some() { "no scrape came in time" } else { NOT_YET };
        self.failure.clone().or_else(|| (!is_fresh).then(|| silence.into()))
    }
}

impl Engine {
    fn frame(&self, server: &Server) -> EngineFrame {
        let known = server.latest.as_ref().zip(self.identity.as_ref());
        let engine = known.and_then(|((_, reading), identity)| reading.engine(identity.number));
        let (trouble, levels) = match (&server.trouble, engine) {
            (None, Some(engine)) => (None, Levels::of(&engine.figures)),
            (None, None) => (Some("its server no longer lists it".into()), Levels::default()),
            (Some(why), _) => (Some(why.clone()), Levels::default()),
        };
        EngineFrame { trouble, levels, counts: self.counts }
    }

    /// Its weight in the cluster's KV use. Engines that state no size weigh alike.
    fn kv_tokens(&self) -> f64 {
        let cache = self.identity.as_ref().and_then(|identity| identity.cache);
        cache.map_or(1.0, |(blocks, size)| blocks as f64 * size as f64)
    }
}

/// SGLang's counter moves only when a request ends, but its latencies count each token.
fn output_tokens(kind: EngineKind, rise: &Figures) -> Option<f64> {
    let count = |measure| Some(rise.histogram(measure)?.count);
    match kind {
        EngineKind::Sglang => Some(count(Measure::Ttft)? + count(Measure::Itl)?),
        _ => rise.counter(Counter::OutputTokens),
    }
}
