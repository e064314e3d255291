//! The twin's traffic, and what the real server measured under it.

use std::fmt::Write;
use std::sync::Arc;

use serde_json::{Value, json};

use super::draft::Draft;
use super::lengths;
use super::notes::{Notes, Topic};
use super::seen::Seen;
use super::sources::Sources;
use crate::base::text::{count, plural};
use crate::base::time::to_ms;
use crate::cluster::Setup;
use crate::scenario::{MAX_REQUEST_TOKENS, Role, Scenario, SharedPrefix, SyntheticSettings};
use crate::scrape::{Counter, Figures, Measure};
use crate::sizing::calibrate::{Benchmark, Figure, Load, Measurement, Observed};
use crate::sizing::three_digits;
use crate::workload::synthetic::generate;

/// Of a longer history, the stretch with this many around its busiest moment is kept.
const MOST_REQUESTS: f64 = 5000.0;
const MOST_PHASES: usize = 24;
/// Two stretches are one phase unless their own rates are e² times as likely as a common one.
const LEAST_EVIDENCE: f64 = 2.0;
/// With this share of TTFT spent in the queue, TTFT tells of the load and not of the timing.
const MOSTLY_QUEUED: f64 = 0.3;

pub struct Traffic {
    /// The first is the twin's own. Others only help to fit the timing.
    pub benchmarks: Vec<Benchmark>,
    /// Present if the requests are drawn, and not a benchmark's.
    pub drawn: Option<Drawn>,
    pub prefix: Option<SharedPrefix>,
    /// With its source.
    pub hit_rate: Option<(f64, String)>,
    pub preemptions: Option<f64>,
}

#[derive(Clone)]
pub struct Drawn {
    /// The keys of `workload.synthetic`, each with where it came from.
    keys: Vec<(&'static str, Value, String)>,
    pub seed: u64,
    /// The shape of the gaps: 1 is Poisson.
    pub smoothness: f64,
}

impl Traffic {
    /// `servers` is how many the twin has, of which the sources may have scraped only some.
    pub fn of(sources: Sources, servers: f64, setup: &Setup, notes: &mut Notes) -> Option<Self> {
        let mut server = setup.scenario.clone();
        (server.workload, server.events, server.warmup, server.slo) = Default::default();
        let has_pools = setup.groups[0].role == Role::Prefill;
        let seen: Vec<&Seen> =
            sources.seen.iter().filter(|it| !has_pools || !it.only_prefills()).collect();
        let name = seen.first().map(|it| it.name.clone()).unwrap_or_default();
        let mut counted = Figures::default();
        seen.iter().for_each(|it| counted.add(&it.counted()));
        let mut hit_rate = counted.hit_rate().map(|rate| (rate, name.clone()));
        let mut benchmarks = Vec::new();
        for (label, observed) in sources.benchmarks {
            let cached = observed
                .requests
                .iter()
                .map(|it| it.cached_tokens.map(f64::from))
                .sum::<Option<f64>>();
            let prompts: f64 = observed.requests.iter().map(|it| f64::from(it.input_tokens)).sum();
            hit_rate = hit_rate
                .or(cached.filter(|_| prompts > 0.0).map(|it| (it / prompts, label.clone())));
            match benchmark(observed, &label, &server, notes) {
                Ok(benchmark) => benchmarks.push(benchmark),
                Err(why) => notes.unused(&label, why),
            }
        }
        benchmarks.sort_by_key(|benchmark| std::cmp::Reverse(benchmark.load.requests().len()));
        let mut traffic =
            Self { benchmarks, drawn: None, prefix: None, hit_rate, preemptions: None };
        if traffic.benchmarks.is_empty() {
            let scale = (servers / seen.len() as f64).max(1.0);
            let drawn = Drawn::of(&seen, &counted, scale, setup, notes)?;
            let mut measurements = measured(&counted, has_pools);
            // Without the arrivals that made a queue, a fit would blame its time on something else.
            let queue_ms = counted.mean(Measure::QueueTime).map_or(0.0, |seconds| seconds * 1e3);
            if !seen.iter().any(|it| it.has_history()) {
                let is_queued = |it: &&mut Measurement| {
                    it.figure == Figure::MeanTtft && queue_ms > MOSTLY_QUEUED * it.ms
                };
                measurements.iter_mut().filter(is_queued).for_each(|it| it.weight = 0.0);
            }
            let load = drawn.load(None)?;
            traffic.benchmarks.push(Benchmark {
                label: name,
                scenario: server,
                load,
                measurements,
            });
            traffic.drawn = Some(drawn);
        } else if traffic.benchmarks.len() > 1 {
            let label = &traffic.benchmarks[0].label;
            notes.add(
                Topic::Remark,
                format!("the traffic is that of {label}, the longest benchmark; all were fitted"),
            );
        }
        let own = &mut traffic.benchmarks[0];
        let finished = counted.counter(Counter::Finished).unwrap_or(0.0);
        if (finished / own.load.requests().len() as f64 - 1.0).abs() < 0.1 {
            traffic.preemptions = counted.counter(Counter::Preemptions);
            own.measurements
                .extend(parts_of_ttft(own, &counted).filter(|_| !has_pools).into_iter().flatten());
        } else if traffic.drawn.is_some() && !has_pools {
            own.measurements.extend(parts_of_ttft(own, &counted).into_iter().flatten());
        }
        Some(traffic)
    }

    /// The twin's own requests, if prompts start alike in this way.
    pub fn load_with(&self, prefix: Option<SharedPrefix>) -> Load {
        let mut load = self.benchmarks[0].load.clone();
        match (&self.drawn, prefix) {
            (Some(drawn), _) => return drawn.load(prefix).unwrap_or(load),
            (None, Some(prefix)) => load.share_in_turns(prefix),
            (None, None) => {}
        }
        load
    }

    /// Returns the CSV that the scenario names `file`, if it is a benchmark's.
    pub fn write(&self, draft: &mut Draft, file: &str) -> Option<String> {
        let (own, kind) =
            (&self.benchmarks[0], if self.drawn.is_some() { "synthetic" } else { "trace" });
        if let Some((prefix, (rate, source))) = self.prefix.zip(self.hit_rate.as_ref()) {
            let value = json!({"groups": prefix.groups, "tokens": prefix.tokens});
            let origin = format!("{source}: the fewest that give {:.1}% hits", 100.0 * rate);
            draft.put(&format!("workload.{kind}.shared_prefix"), value, origin);
        }
        if let Some(drawn) = &self.drawn {
            for (key, value, origin) in drawn.all_keys() {
                draft.put(&format!("workload.synthetic.{key}"), value, origin);
            }
            draft.put("seed", drawn.seed, "of some draws, the nearest to what was measured");
            return None;
        }
        let requests = own.load.requests();
        draft.put(
            "workload.trace.path",
            file,
            format!("{}: its {}", own.label, plural(requests.len() as u64, "request")),
        );
        draft.put("workload.trace.time_unit", "ms", "as that file has it");
        if let Some(clients) = own.scenario.workload.concurrency {
            draft.put("workload.concurrency", clients, format!("{}: its clients", own.label));
        }
        let mut csv = String::from("timestamp,input_length,output_length\n");
        for request in requests {
            _ = writeln!(
                csv,
                "{:.6},{},{}",
                to_ms(request.arrival),
                request.input_length,
                request.output_length
            );
        }
        Some(csv)
    }
}

fn benchmark(
    mut observed: Observed,
    label: &str,
    server: &Scenario,
    notes: &mut Notes,
) -> Result<Benchmark, String> {
    let gaps = observed.requests.iter().filter_map(|it| {
        Some((it.tpot_ms.filter(|ms| ms.is_normal())?, f64::from(it.output_tokens) - 1.0))
    });
    let (time, tokens) =
        gaps.fold((0.0, 0.0), |(time, tokens), (ms, gaps)| (time + ms * gaps, tokens + gaps));
    // How these differ from the other sources has been told.
    (observed.model, observed.tensor_parallel) = (None, None);
    let mut remarks = Vec::new();
    let mut benchmark = observed.benchmark(label, server, &mut remarks)?;
    remarks.into_iter().for_each(|remark| notes.add(Topic::Remark, remark));
    // The two means are what a twin is judged by.
    benchmark
        .measurements
        .iter_mut()
        .filter(|it| it.figure == Figure::MeanTtft)
        .for_each(|it| it.weight = 3.0);
    benchmark.measurements.extend(measurement(Figure::MeanItl, Some(time / tokens), 2.0));
    Ok(benchmark)
}

fn measurement(figure: Figure, ms: Option<f64>, weight: f64) -> Option<Measurement> {
    ms.filter(|ms| (1e-3..1e12).contains(ms)).map(|ms| Measurement { figure, ms, weight })
}

/// A decode server's TTFT leaves out the prefill.
fn measured(counted: &Figures, has_pools: bool) -> Vec<Measurement> {
    let ms = |measure| counted.mean(measure).map(|seconds| seconds * 1e3);
    let ttft = measurement(Figure::MeanTtft, ms(Measure::Ttft).filter(|_| !has_pools), 1.0);
    ttft.into_iter().chain(measurement(Figure::MeanItl, ms(Measure::Itl), 8.0)).collect()
}

/// They keep the front end from taking the blame for a queue or a prefill.
fn parts_of_ttft(benchmark: &Benchmark, counted: &Figures) -> Option<Vec<Measurement>> {
    let ttft = benchmark.measurements.iter().find(|it| it.figure == Figure::MeanTtft)?.ms;
    let (queue, prefill) =
        (counted.mean(Measure::QueueTime)? * 1e3, counted.mean(Measure::PrefillTime)? * 1e3);
    let parts = [(Figure::MeanPrefill, prefill), (Figure::MeanLead, ttft - queue - prefill)];
    Some(parts.into_iter().filter_map(|(figure, ms)| measurement(figure, Some(ms), 0.3)).collect())
}

/// The longest prompt that every worker can serve.
fn longest_prompt(setup: &Setup) -> f64 {
    let limits = setup.groups.iter().map(|group| {
        let cache = f64::from(group.config.num_blocks) * f64::from(group.config.block_size);
        cache.min(group.config.max_model_len.unwrap_or(MAX_REQUEST_TOKENS).into())
    });
    (limits.fold(f64::MAX, f64::min) - 1.0).max(1.0)
}

/// For a twin whose sources show no traffic.
pub fn assume(draft: &mut Draft, setup: &Setup, notes: &mut Notes) {
    let workers: u32 =
        setup.groups.iter().filter(|it| it.role != Role::Prefill).map(|it| it.workers).sum();
    let prompt = (longest_prompt(setup) / 2.0).ceil().min(1000.0);
    let keys = [
        ("rate", f64::from(2 * workers)),
        ("input_tokens", prompt),
        ("output_tokens", (prompt / 5.0).ceil()),
    ];
    for (key, value) in keys {
        draft.put(&format!("workload.synthetic.{key}"), value, "assumed");
    }
    let text = "no source shows traffic, so it is made up and the timing is not fitted; add scrapes or a benchmark";
    notes.assume(text, "workload.trace.path=FILE");
}

impl Drawn {
    /// None if no request has ended.
    fn of(
        seen: &[&Seen],
        counted: &Figures,
        scale: f64,
        setup: &Setup,
        notes: &mut Notes,
    ) -> Option<Self> {
        let (name, longest) = (&seen.first()?.name, longest_prompt(setup));
        let finished = counted.counter(Counter::Finished).filter(|&it| it > 0.0)?;
        let mut keys = Vec::new();
        for (key, measure, counter) in [
            ("input_tokens", Measure::PromptLength, Counter::PromptTokens),
            ("output_tokens", Measure::OutputLength, Counter::OutputTokens),
        ] {
            let mean = || {
                Some(
                    ((counted.counter(counter)? / finished).round().clamp(1.0, longest) as u64)
                        .into(),
                )
            };
            let spread = counted.histogram(measure).and_then(|it| lengths::spread(it, longest));
            keys.push((key, spread.or_else(mean)?, format!("{name}: the requests' lengths")));
        }
        if scale > 1.0 {
            let text = format!(
                "only {} scraped, and each of the others has as much traffic",
                plural(seen.len() as u64, "server")
            );
            notes.assume(text, "workload.speedup=X");
        }
        let stretches = busiest(stretches(seen, scale), notes);
        let requests = stretches.iter().map(|stretch| stretch.requests).sum::<f64>().round();
        if requests >= 1.0 {
            let phase = |it: &Stretch| json!({"duration": format!("{}s", three_digits(it.seconds)), "rate": three_digits(it.requests / it.seconds)});
            keys.push((
                "phases",
                phases(stretches).iter().map(phase).collect(),
                format!("{name}: the arrivals"),
            ));
            keys.push(("requests", (requests as u64).into(), format!("{name}: the arrivals")));
        } else {
            let rate =
                seen.iter().filter_map(|it| it.rate()).reduce(|a, b| a + b).map(|it| it * scale);
            let how =
                if rate.is_some() { "the rate is an estimate" } else { "the rate is 1 a second" };
            let text = format!(
                "{name} shows no arrivals over time, so {how}; `kvscope watch --record` keeps them"
            );
            notes.assume(text, "workload.synthetic.rate=N");
            keys.push((
                "rate",
                three_digits(rate.unwrap_or(1.0)).into(),
                format!("{name}: estimated"),
            ));
            keys.push((
                "requests",
                (finished.clamp(20.0, 1000.0) as u64).into(),
                format!("{name}: the requests ended, up to 1,000"),
            ));
        }
        Some(Self { keys, seed: 0, smoothness: 1.0 })
    }

    fn all_keys(&self) -> Vec<(&'static str, Value, String)> {
        let gamma = [("arrivals", json!("gamma")), ("smoothness", json!(self.smoothness))];
        let gamma = gamma.into_iter().filter(|_| self.smoothness != 1.0);
        let gamma = gamma.map(|(key, value)| (key, value, "fitted to the latencies".into()));
        self.keys.iter().cloned().chain(gamma).collect()
    }

    pub fn load(&self, prefix: Option<SharedPrefix>) -> Option<Load> {
        let keys: Value = self.all_keys().into_iter().map(|(key, value, _)| (key, value)).collect();
        let settings =
            SyntheticSettings { shared_prefix: prefix, ..serde_json::from_value(keys).ok()? };
        generate(&settings, self.seed).ok().map(|workload| Load::Served(Arc::new(workload)))
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Stretch {
    pub seconds: f64,
    pub requests: f64,
}

/// The arrivals at all the servers, between each two scrapes of the one seen most.
fn stretches(seen: &[&Seen], scale: f64) -> Vec<Stretch> {
    let seen: Vec<_> = seen.iter().filter(|it| it.has_history()).collect();
    let Some(clock) = seen.iter().max_by_key(|it| it.arrivals.len()) else { return Vec::new() };
    let by = |time: f64| scale * seen.iter().map(|it| it.arrived_by(time)).sum::<f64>();
    let between = |pair: &[(f64, f64)]| Stretch {
        seconds: pair[1].0 - pair[0].0,
        requests: by(pair[1].0) - by(pair[0].0),
    };
    clock.arrivals.windows(2).map(between).collect()
}

/// Without the lulls at either end, and within the limit.
fn busiest(mut stretches: Vec<Stretch>, notes: &mut Notes) -> Vec<Stretch> {
    let rate = |at: usize| stretches.get(at).map_or(-1.0, |it| it.requests / it.seconds);
    let peak = (0..stretches.len()).max_by(|&one, &other| rate(one).total_cmp(&rate(other)));
    let all: f64 = stretches.iter().map(|stretch| stretch.requests).sum();
    if let Some(peak) = peak.filter(|_| all > MOST_REQUESTS) {
        let (mut kept, mut requests) = (peak..peak + 1, stretches[peak].requests);
        while requests < MOST_REQUESTS {
            let next = match rate(kept.start.wrapping_sub(1)) > rate(kept.end) {
                true => kept.start - 1,
                false => kept.end,
            };
            let Some(stretch) = stretches.get(next) else { break };
            (kept, requests) =
                (kept.start.min(next)..kept.end.max(next + 1), requests + stretch.requests);
        }
        stretches = stretches[kept].to_vec();
        let share = (MOST_REQUESTS / requests).min(1.0);
        stretches.iter_mut().for_each(|it| {
            *it = Stretch { seconds: it.seconds * share, requests: it.requests * share }
        });
        let text = format!(
            "the traffic is the busiest {} of {} requests; the measured figures are of all",
            count(MOST_REQUESTS as u64),
            count(all as u64)
        );
        notes.add(Topic::Remark, text);
    }
    let is_busy = |stretch: &Stretch| stretch.requests > 0.0;
    stretches.truncate(stretches.iter().rposition(is_busy).map_or(0, |last| last + 1));
    stretches.split_off(stretches.iter().position(is_busy).unwrap_or(0))
}

/// Joins neighbours whose rates differ by no more than chance would make them.
pub fn phases(mut stretches: Vec<Stretch>) -> Vec<Stretch> {
    let likelihood = |it: Stretch| {
        if it.requests > 0.0 { it.requests * libm::log(it.requests / it.seconds) } else { 0.0 }
    };
    let joined = |pair: &[Stretch]| Stretch {
        seconds: pair[0].seconds + pair[1].seconds,
        requests: pair[0].requests + pair[1].requests,
    };
    let evidence =
        |pair: &[Stretch]| likelihood(pair[0]) + likelihood(pair[1]) - likelihood(joined(pair));
    loop {
        let weakest =
            stretches.windows(2).map(evidence).enumerate().min_by(|a, b| a.1.total_cmp(&b.1));
        match weakest.filter(|it| it.1 < LEAST_EVIDENCE || stretches.len() > MOST_PHASES) {
            Some((at, _)) => {
                stretches[at] = joined(&stretches[at..]);
                stretches.remove(at + 1);
            }
            None => return stretches,
        }
    }
}
