//! What a run of scrapes shows of one server, in bounded memory.

use super::facts::*;
use super::model;
use crate::launch::GIB;
use crate::scrape::{Counter, Figures, Gauge, Measure, Reading};

/// Beyond this many, every other point is dropped.
const MOST_POINTS: usize = 1024;
/// With more of the cache in use, it may be that which holds requests back.
const ROOMY: f64 = 0.8;
/// How often a queue must stand at one level of running requests for that to be the limit.
const PLATEAU_SCRAPES: u32 = 3;

#[derive(Clone)]
pub struct Seen {
    pub(super) name: String,
    latest: Option<(Option<f64>, Reading)>,
    /// What it counted from the first scrape on.
    rise: Figures,
    /// Unix times, each with the arrivals until then.
    pub(super) arrivals: Vec<(f64, f64)>,
    in_flight_at_first: f64,
    /// The most requests that ran on an engine, and how often others then waited with KV to spare.
    plateau: (f64, u32),
}

impl Seen {
    pub fn new(name: String) -> Self {
        let (latest, rise, arrivals, in_flight_at_first, plateau) = Default::default();
        Self { name, latest, rise, arrivals, in_flight_at_first, plateau }
    }

    pub fn has_answered(&self) -> bool {
        self.latest.is_some()
    }

    pub fn hear(&mut self, at: Option<f64>, reading: &Reading) {
        let total = reading.total();
        let in_flight = total.in_flight().unwrap_or(0.0);
        match &self.latest {
            Some((_, earlier)) if reading.has_restarted_since(earlier) => self.rise.add(&total),
            Some((_, earlier)) => self.rise.add(&total.since(&earlier.total())),
            None => self.in_flight_at_first = in_flight,
        }
        // Nothing counts arrivals: each has either ended, or is still there.
        let arrived = self.rise.counter(Counter::Finished).unwrap_or(0.0) + in_flight
            - self.in_flight_at_first;
        let (then, before) = self.arrivals.last().copied().unwrap_or((f64::MIN, 0.0));
        self.arrivals.extend(at.filter(|&at| at > then).map(|at| (at, arrived.max(before))));
        if self.arrivals.len() > MOST_POINTS {
            self.arrivals = self.arrivals.iter().copied().step_by(2).collect();
        }
        reading.engines.iter().for_each(|engine| self.note_levels(&engine.figures));
        self.latest = Some((at, reading.clone()));
    }

    /// The Unix times of its first and last scrape.
    pub(super) fn span(&self) -> Option<(f64, f64)> {
        Some((self.arrivals.first()?.0, self.arrivals.last()?.0))
    }

    /// Two hosts may have one URL, such as `localhost`, but hardly start at one moment.
    pub(super) fn may_be(&self, other: &Self) -> bool {
        let started = |it: &Self| it.latest.as_ref()?.1.started;
        started(self).zip(started(other)).is_none_or(|(one, other)| (one - other).abs() <= 2.0)
    }

    /// Adds a later recording of the same server. What came between the two is unknown.
    pub(super) fn append(&mut self, later: Self) {
        let before = self.arrivals.last().map_or(0.0, |point| point.1);
        self.arrivals.extend(later.arrivals.iter().map(|&(at, arrived)| (at, before + arrived)));
        self.rise.add(&later.rise);
        self.plateau = if later.plateau > self.plateau { later.plateau } else { self.plateau };
        self.latest = later.latest;
    }

    fn note_levels(&mut self, figures: &Figures) {
        let level = |gauge| figures.gauge(gauge).unwrap_or(0.0);
        if level(Gauge::Running) > self.plateau.0 {
            self.plateau = (level(Gauge::Running), 0);
        }
        let is_held = level(Gauge::Waiting) > 0.0 && level(Gauge::KvUsage) < ROOMY;
        self.plateau.1 += u32::from(is_held && level(Gauge::Running) == self.plateau.0);
    }

    /// Whether requests ended between its scrapes, at known times.
    pub(super) fn has_history(&self) -> bool {
        self.arrivals.len() > 1 && self.rise.counter(Counter::Finished) > Some(0.0)
    }

    /// What it counted while it was scraped, or else since it started.
    pub(super) fn counted(&self) -> Figures {
        match &self.latest {
            Some((_, reading)) if !self.has_history() => reading.total(),
            _ => self.rise.clone(),
        }
    }

    /// Requests a second, with no history: now by Little's law, or else since it started.
    pub(super) fn rate(&self) -> Option<f64> {
        let (at, reading) = self.latest.as_ref()?;
        let total = reading.total();
        let now = || Some(total.in_flight()? / total.mean(Measure::E2e)?);
        let so_far = || Some(total.counter(Counter::Finished)? / ((*at)? - reading.started?));
        [now(), so_far()].into_iter().flatten().find(|&rate| rate > 0.0 && rate.is_finite())
    }

    /// Between two points, they come evenly.
    pub(super) fn arrived_by(&self, time: f64) -> f64 {
        let next = self.arrivals.partition_point(|point| point.0 <= time);
        let Some(&(then, before)) = next.checked_sub(1).map(|last| &self.arrivals[last]) else {
            return 0.0;
        };
        let between =
            |&(at, after): &(f64, f64)| before + (after - before) * (time - then) / (at - then);
        self.arrivals.get(next).map_or(before, between)
    }

    /// A prefill server gives each request one token.
    pub(super) fn only_prefills(&self) -> bool {
        let role = self.latest.as_ref().and_then(|(_, reading)| reading.role.as_deref());
        role == Some("prefill") || self.counted().mean(Measure::OutputLength) == Some(1.0)
    }

    pub(super) fn facts(&self) -> Facts {
        let mut facts = Facts::default();
        let Some((_, reading)) = &self.latest else { return facts };
        let mut set = |key: &str, value: Option<serde_json::Value>, what: &str| {
            value.into_iter().for_each(|it| {
                facts.set(key, it, format!("{}: {what}", self.name), Trust::Metrics)
            });
        };
        let engine = &reading.engines[0];
        let gauge = |gauge| engine.figures.gauge(gauge).filter(|&it| it >= 1.0).map(Into::into);
        let label = |name: &str| engine.cache_config.get(name).map(String::as_str);
        set(KIND, Some(serde_json::json!(reading.kind)), "the names of its metrics");
        set(
            SERVED_NAME,
            reading.model.as_deref().map(|it| model::name_of(it).into()),
            "model_name",
        );
        set(ROLE, reading.role.clone().map(Into::into), "engine_type");
        set(
            ENGINES,
            Some(reading.engines.len()).filter(|&it| it > 1).map(Into::into),
            "its engines",
        );
        set(CACHE_TOKENS, gauge(Gauge::KvTokens), "the cache's size");
        set(BLOCK_SIZE, gauge(Gauge::BlockSize), "block size");
        set(CONTEXT, gauge(Gauge::ContextLength), "context_len");
        let caches = label("enable_prefix_caching").map(|it| (it == "True").into());
        set("engine.enable_prefix_caching", caches, "enable_prefix_caching");
        let dtype = label("cache_dtype").filter(|it| it.starts_with("fp8"));
        set("timing.kv_cache_dtype", dtype.map(|_| "fp8".into()), "cache_dtype");
        let host_gib = label("kv_offloading_size").and_then(|it| it.parse::<f64>().ok());
        set(HOST_BYTES, host_gib.map(|gib| (gib * GIB).into()), "kv_offloading_size");
        if let Some((drafts, rate)) = acceptance(&self.counted()) {
            facts.imply(DRAFTS, drafts, format!("{}: drafts in a pass", self.name));
            facts.imply(
                ACCEPT_RATES,
                vec![rate; drafts],
                format!("{}: accepted drafts", self.name),
            );
        }
        if self.plateau.1 >= PLATEAU_SCRAPES && self.plateau.0 >= 1.0 {
            facts.imply(
                RUNNING_PLATEAU,
                self.plateau.0,
                format!("{}: so many ran while others waited", self.name),
            );
        }
        facts
    }
}

/// The drafts of a pass, and the one rate for all positions that gives the tokens accepted.
fn acceptance(counted: &Figures) -> Option<(usize, f64)> {
    let passes = counted.counter(Counter::Drafts).filter(|&passes| passes > 0.0)?;
    let drafts = (counted.counter(Counter::DraftTokens)? / passes).ceil().clamp(1.0, 16.0) as i32;
    let accepted = counted.counter(Counter::AcceptedTokens)? / passes;
    let miss = |rate: &f64| {
        ((1..=drafts).map(|position| rate.powi(position)).sum::<f64>() - accepted).abs()
    };
    let rates = (0..=100).map(|percent| f64::from(percent) / 100.0);
    Some((drafts as usize, rates.min_by(|one, other| miss(one).total_cmp(&miss(other)))?))
}
