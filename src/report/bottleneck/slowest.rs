//! The requests that a diagnosis is about, and the time that counts against them.

use strum::VariantArray;

use super::symptom::Symptom;
use crate::base::text::{count, millis, percent, plural};
use crate::base::time::{MILLISECOND, Nanos};
use crate::event::{Outcome, Phase, Rejection, RequestRecord};
use crate::report::{Metric, Recorder, Verdict};

/// With no request over a bound, the slowest one in this many is the tail.
const TAIL: usize = 50;
/// Computing nearly always takes longest, so a delay is named once it reaches this share.
const NOTABLE_SHARE: f64 = 0.1;

pub struct Slowest<'a> {
    /// Never empty.
    pub records: Vec<&'a RequestRecord>,
    pub metric: Metric,
    /// The bound that they miss. The tail has none.
    bound_ms: Option<f64>,
    /// The requests that were shed from a full queue, if the tail stands in for them.
    shed: u64,
    /// Their mean share of the metric, in ms, for each symptom.
    ms: [f64; Symptom::VARIANTS.len()],
}

impl<'a> Slowest<'a> {
    pub fn of(recorder: &'a Recorder, verdicts: &[Verdict]) -> Option<Self> {
        let rules = recorder.rules();
        let measured = recorder.records().iter().filter(|it| it.arrival >= rules.warmup);
        let Some(worst) = verdicts.iter().min_by(|a, b| b.excess().total_cmp(&a.excess())) else {
            // The longest latencies are mostly those of the longest outputs, which says nothing.
            let late_starts = Self::tail(measured.clone(), Metric::Ttft)?;
            return match late_starts.mostly_wait() {
                true => Some(late_starts),
                false => Self::tail(measured, Metric::E2e),
            };
        };
        let judged =
            measured.filter(|it| rules.class_with_objective(it.class) == worst.class.as_deref());
        let missing: Vec<_> =
            judged.clone().filter(|it| worst.metric.of(it) > worst.bound_ms).collect();
        let is_shed =
            |it: &&RequestRecord| matches!(it.outcome, Outcome::Rejected(Rejection::Shed { .. }));
        let (shed, missing): (Vec<_>, Vec<_>) = missing.into_iter().partition(is_shed);
        if missing.len() > shed.len() {
            return Some(Self::new(missing, worst.metric, Some(worst.bound_ms)));
        }
        // A request that was shed has no time to look at, but those ahead of it in the queue do.
        let metric = if shed.is_empty() { worst.metric } else { Metric::Ttft };
        Some(Self { shed: shed.len() as u64, ..Self::tail(judged, metric)? })
    }

    fn tail(records: impl Iterator<Item = &'a RequestRecord>, metric: Metric) -> Option<Self> {
        let admitted = records.filter(|it| !matches!(it.outcome, Outcome::Rejected(_)));
        let mut ranked: Vec<_> = admitted.map(|it| (span(it, metric), it)).collect();
        let last = ranked.len().checked_sub(1)? / TAIL;
        ranked.select_nth_unstable_by(last, |a, b| b.0.total_cmp(&a.0).then(a.1.id.cmp(&b.1.id)));
        Some(Self::new(ranked[..=last].iter().map(|(_, it)| *it).collect(), metric, None))
    }

    fn new(mut records: Vec<&'a RequestRecord>, metric: Metric, bound_ms: Option<f64>) -> Self {
        records.sort_unstable_by_key(|record| (record.arrival, record.id));
        let (mut ms, each) = ([0.0; _], (records.len() as u64 * MILLISECOND) as f64);
        for record in &records {
            split(record, metric, |phase, time| ms[Symptom::of(phase) as usize] += time / each);
        }
        Self { records, metric, bound_ms, shed: 0, ms }
    }

    pub fn miss_a_bound(&self) -> bool {
        self.bound_ms.is_some() || self.shed > 0
    }

    pub fn ms(&self, symptom: Symptom) -> f64 {
        self.ms[symptom as usize]
    }

    pub fn total_ms(&self) -> f64 {
        self.ms.iter().sum()
    }

    fn own_work_ms(&self) -> f64 {
        Symptom::VARIANTS.iter().filter(|it| it.is_own_work()).map(|&it| self.ms(it)).sum()
    }

    /// Their delays outweigh their prefill, and are a notable part of their whole latency.
    fn mostly_wait(&self) -> bool {
        let latency = self.mean(|it| it.latency() as f64) / MILLISECOND as f64;
        let delay = self.total_ms() - self.own_work_ms();
        delay >= self.own_work_ms() && delay >= NOTABLE_SHARE * latency
    }

    /// The largest delay, unless their own work alone would make them slow.
    pub fn symptom(&self) -> Symptom {
        let largest = |is_own_work: bool| {
            let kind = Symptom::VARIANTS.iter().filter(|it| it.is_own_work() == is_own_work);
            kind.copied().max_by(|&a, &b| self.ms(a).total_cmp(&self.ms(b))).unwrap_or(Symptom::Kv)
        };
        let (delay, work) = (largest(false), largest(true));
        let is_too_much_work = self.bound_ms.is_some_and(|bound| self.own_work_ms() > bound)
            && self.ms(work) > self.ms(delay);
        let is_notable = self.ms(delay) > NOTABLE_SHARE * self.total_ms();
        if is_notable && !is_too_much_work { delay } else { work }
    }

    pub fn mean(&self, of: impl Fn(&RequestRecord) -> f64) -> f64 {
        self.records.iter().map(|record| of(record)).sum::<f64>() / self.records.len() as f64
    }

    /// The share of them for which this holds.
    pub fn share(&self, holds: impl Fn(&RequestRecord) -> bool) -> f64 {
        self.mean(|record| f64::from(u8::from(holds(record))))
    }

    /// Like `the 12 requests over the TTFT bound of 2 s`.
    pub fn who(&self) -> String {
        let requests = match self.records.len() {
            1 => "request".into(),
            many => format!("{} requests", count(many as u64)),
        };
        let metric = self.metric.name();
        match self.bound_ms {
            Some(bound) => format!("the {requests} over the {metric} bound of {}", millis(bound)),
            None => format!("the {requests} with the longest {metric}"),
        }
    }

    pub fn describe(&self, symptom: Symptom) -> String {
        let share = percent(self.ms(symptom) / self.total_ms().max(f64::MIN_POSITIVE));
        let shed = match self.shed {
            0 => String::new(),
            shed => format!("Full queues shed {}. ", plural(shed, "request")),
        };
        format!("{shed}For {}, {share} of that time is spent {}.", self.who(), symptom.words())
    }
}

/// The time that a metric measures, in nanoseconds. For a request that was lost, as far as it got.
pub fn span(record: &RequestRecord, metric: Metric) -> f64 {
    match (metric, record.ttft()) {
        (Metric::E2e, _) | (_, None) => record.latency() as f64,
        (Metric::Ttft, Some(ttft)) => ttft as f64,
        (Metric::Itl, _) => record.tpot().unwrap_or(0.0),
        (Metric::MaxGap, _) => record.max_gap as f64,
    }
}

/// Shares out that time among the phases that it can hold.
fn split(record: &RequestRecord, metric: Metric, mut charge: impl FnMut(Phase, f64)) {
    let whole = span(record, metric);
    let mut spread = |time: f64, counts: &dyn Fn(Phase) -> bool| {
        let phases = || record.phases.iter().filter(|&(phase, _)| counts(phase));
        let sum = phases().map(|(_, time)| time).sum::<Nanos>() as f64;
        let scale = (time / sum).clamp(0.0, 1.0);
        phases().for_each(|(phase, time)| charge(phase, time as f64 * scale));
        sum
    };
    match metric {
        _ if record.outcome != Outcome::Completed => spread(f64::INFINITY, &|_| true),
        Metric::E2e => spread(whole, &|_| true),
        // The later phases may begin before the first token, or after it.
        Metric::Ttft => {
            let before = spread(whole, &|phase| phase < Phase::Decode);
            spread(whole - before, &|phase| phase > Phase::DecodeSlowed)
        }
        Metric::Itl => spread(whole, &|phase| phase >= Phase::Decode),
        Metric::MaxGap => {
            charge(stall_of(record), whole);
            whole
        }
    };
}

/// The phase that most likely holds a request's longest gap: the rarest that is long enough.
fn stall_of(record: &RequestRecord) -> Phase {
    use Phase::*;
    let time = |phase| match phase {
        Preempted => record.phases[Preempted] + record.phases[Recompute],
        _ => record.phases[phase],
    };
    let stalls = [Retry, Preempted, OffloadWait, DecodeSlowed, SlowWorker, RankWait];
    stalls.into_iter().find(|&phase| time(phase) > record.max_gap / 4).unwrap_or(Decode)
}
