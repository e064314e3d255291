//! From a symptom to its root. Each rule looks for its own evidence and words its own finding,
//! and the first that finds any names the bottleneck.

use std::cell::OnceCell;

use super::limits::{Limit, part_of, prompt_chunk};
use super::pool::{Pool, slower_groups};
use super::slowest::Slowest;
use super::symptom::Symptom;
use super::traffic::{Reuse, Traffic};
use super::{Bottleneck, Cause};
use crate::base::text::{count, number, percent, plural};
use crate::base::time::to_ms;
use crate::cluster::{Simulation, WorkerStatus};
use crate::engine::TooLarge;
use crate::event::{Failure, Outcome, Phase, Rejection, RequestRecord, Role};
use crate::report::Metric;
use crate::router::Place;
use crate::scenario::{EngineKind, RouterKind, Scenario};

/// A limit is the root only if raising it would get this many times as much through a worker.
const WORTHWHILE_GAIN: f64 = 1.2;
/// Missed prefixes matter if hitting them would leave at most this share of the prefill.
const WORTHWHILE_PREFILL: f64 = 0.7;
/// Load is uneven if slow requests take this many times as long as those on other workers.
const UNEVEN: f64 = 4.0;
/// A closed loop's start is the root if this share of the slow requests came with it.
const FIRST_WAVE: f64 = 0.9;

pub struct Case<'a> {
    simulation: &'a Simulation,
    scenario: &'a Scenario,
    records: &'a [RequestRecord],
    workers: &'a [WorkerStatus],
    slowest: &'a Slowest<'a>,
    symptom: Symptom,
    /// Where the symptom shows.
    pool: Pool<'a>,
    traffic: OnceCell<Traffic<'a>>,
    reuse: OnceCell<Reuse>,
}

impl<'a> Case<'a> {
    pub fn new(
        simulation: &'a Simulation,
        records: &'a [RequestRecord],
        workers: &'a [WorkerStatus],
        slowest: &'a Slowest<'a>,
    ) -> Self {
        let symptom = slowest.symptom();
        let pool = Pool::of_symptom(simulation.groups(), workers, slowest, symptom);
        let (scenario, (traffic, reuse)) = (&simulation.setup().scenario, Default::default());
        Self { simulation, scenario, records, workers, slowest, symptom, pool, traffic, reuse }
    }

    pub fn bottleneck(&self) -> Bottleneck {
        let rules = [
            Self::lost_requests,
            Self::slow_worker,
            Self::slow_link,
            Self::outside_the_engine,
            Self::scripted_burst,
            Self::first_wave,
            Self::scattered_prefixes,
            Self::tight_limit,
            Self::evicted_prefixes,
            Self::long_passes,
            Self::own_work,
            Self::burst,
            Self::uneven_load,
            Self::lopsided_pools,
        ];
        rules.iter().find_map(|rule| rule(self)).unwrap_or_else(|| self.too_few_workers())
    }

    fn found(&self, cause: Cause, setting: &str, evidence: impl Into<String>) -> Bottleneck {
        Bottleneck {
            cause,
            name: cause.title(),
            setting: setting.into(),
            pool: self.pool.group.role,
            symptom: self.slowest.describe(self.symptom),
            evidence: evidence.into(),
        }
    }

    fn other(&self, name: &'static str, setting: &str, evidence: &str) -> Bottleneck {
        Bottleneck { name, ..self.found(Cause::Other, setting, evidence) }
    }

    fn blame(&self, cause: Cause, evidence: String) -> Bottleneck {
        self.found(cause, &cause.setting(self.scenario, self.pool.group), evidence)
    }

    fn traffic(&self) -> &Traffic<'a> {
        self.traffic.get_or_init(|| Traffic::new(self.records))
    }

    /// Requests that were refused or lost have no wait to follow.
    fn lost_requests(&self) -> Option<Bottleneck> {
        let is_lost = |it: &RequestRecord| {
            !matches!(it.outcome, Outcome::Completed | Outcome::Failed(Failure::TimedOut))
        };
        let share = Some(self.slowest.share(is_lost)).filter(|&share| share > 0.5)?;
        let mut lost = self.slowest.records.iter().filter(|it| is_lost(it));
        let outcome = lost.nth(lost.clone().count() / 2)?.outcome;
        let evidence =
            format!("One is {}.", outcome.reason()?.replacen("never fits", "too large", 1));
        let found = match outcome {
            Outcome::Rejected(Rejection::NeverFits(TooLarge::Context { .. })) => {
                self.other("Context length", "engine.max_model_len", &evidence)
            }
            Outcome::Rejected(Rejection::NeverFits(TooLarge::Budget { .. })) => {
                self.blame(Cause::TokenBudget, evidence)
            }
            Outcome::Rejected(Rejection::NeverFits(_)) => self.blame(Cause::KvCapacity, evidence),
            // Those that were let in show what the queue stood behind.
            Outcome::Rejected(Rejection::Shed { .. }) => return None,
            Outcome::Failed(Failure::Cancelled) => self.other("Faults", "faults.cancel", &evidence),
            _ => self.other("Faults", "events", &evidence),
        };
        let symptom = format!("Of {}, {} never complete.", self.slowest.who(), percent(share));
        Some(Bottleneck { symptom, ..found })
    }

    fn slow_worker(&self) -> Option<Bottleneck> {
        let groups = self.simulation.groups();
        let events = self.simulation.past_events().filter_map(|event| event.slow_worker.as_ref());
        let mut slow: Vec<_> = events.map(|it| (it.worker, it.factor, "events".into())).collect();
        slow.extend(self.workers.iter().map(|it| (it.id, it.slowdown, "events".into())));
        slow.retain(|(_, factor, _)| *factor > 1.0);
        for (group, factor) in slower_groups(groups) {
            let setting = format!("{}.timing", part_of(self.scenario, &groups[group]).0);
            let own = self.workers.iter().filter(|worker| worker.group == group);
            slow.extend(own.map(|worker| (worker.id, factor, setting.clone())));
        }
        slow.sort_by(|a, b| a.0.cmp(&b.0).then(b.1.total_cmp(&a.1)));
        slow.dedup_by_key(|(id, ..)| *id);
        let slow_one = |record: &RequestRecord| {
            let places = [record.place, record.prefill_place].into_iter().flatten();
            let mut found = places.map(|at| slow.binary_search_by_key(&at.worker, |it| it.0));
            let (id, factor, setting) = &slow[found.find_map(Result::ok)?];
            let was_slow = setting != "events" || record.phases[Phase::SlowWorker] > 0;
            was_slow.then_some((*id, *factor, setting))
        };
        let (id, factor, setting) = self.slowest.records.iter().find_map(|it| slow_one(it))?;
        let share = self.slowest.share(|it| slow_one(it).is_some());
        let usual = self.records.iter().filter(|it| slow_one(it).is_some()).count();
        let usual = usual as f64 / self.records.len() as f64;
        let is_root = share >= usual.midpoint(1.0).min(0.6) || self.symptom == Symptom::SlowWorker;
        let evidence = format!(
            "{} of them ran on a slow worker, against {} of all requests: the passes of w{id} take \
             {} times as long.",
            percent(share),
            percent(usual),
            number(factor),
        );
        is_root.then(|| self.found(Cause::SlowWorker, setting, evidence))
    }

    /// KV in transit holds blocks and a slot at both ends, so other waits may stand behind it.
    fn slow_link(&self) -> Option<Bottleneck> {
        let link = self.scenario.cluster.kv_transfer.as_ref()?;
        let mean_ms = |phase| self.slowest.mean(|record| to_ms(record.phases[phase]));
        let transfer = mean_ms(Phase::Transfer);
        let is_root = match (self.symptom, self.pool.group.role) {
            (Symptom::Transfer, _) => true,
            (Symptom::Kv | Symptom::Slots, Role::Prefill) => transfer > mean_ms(Phase::Prefill),
            (Symptom::DecodeRoom, _) => transfer > mean_ms(Phase::Decode),
            _ => false,
        };
        let tally = self.simulation.tally();
        let evidence = format!(
            "The mean handoff carries {} GB, over a link of {} GB/s.",
            number(tally.transfer_bytes as f64 / tally.transfers.max(1) as f64 / 1e9),
            number(link.gigabytes_per_second),
        );
        is_root.then(|| self.blame(Cause::Link, evidence))
    }

    fn outside_the_engine(&self) -> Option<Bottleneck> {
        let (name, setting, evidence) = match self.symptom {
            Symptom::NoWorker => {
                ("No worker up", "cluster.startup", "Keep a spare worker, or start them faster.")
            }
            Symptom::Retry => ("Faults", "events", "They lose their KV, and compute it again."),
            Symptom::Tiers => (
                "Tier bandwidth",
                "kv_tiers.host.gigabytes_per_second",
                "Use faster links, or keep more on the GPU.",
            ),
            Symptom::Ranks => ("Uneven ranks", "engine.dp_size", "Use fewer ranks in each worker."),
            Symptom::Frontend => {
                ("Request overhead", "timing.request_overhead_ms", "The engines have little to do.")
            }
            Symptom::Slots if self.pool.group.config.kind == EngineKind::Static => (
                "Static batching",
                "engine.kind",
                "The whole batch ahead must end first. Continuous batching, such as `vllm`, admits \
                 a request as soon as there is room.",
            ),
            _ => return None,
        };
        Some(self.other(name, setting, evidence))
    }

    fn scripted_burst(&self) -> Option<Bottleneck> {
        self.simulation.past_events().find(|event| event.burst.is_some()).and_then(|_| self.burst())
    }

    /// A closed loop starts all its clients at once, which no later moment is like.
    fn first_wave(&self) -> Option<Bottleneck> {
        let clients = self.scenario.workload.concurrency? as usize;
        let is_root = self.records.len() >= 2 * clients
            && self.slowest.miss_a_bound()
            && self.slowest.share(|record| record.arrival == 0) >= FIRST_WAVE;
        let evidence = "They are the closed loop's first wave, which all starts at once. To judge \
                        the steady state, leave it out with a `warmup`.";
        is_root.then(|| self.found(Cause::Burst, "warmup", evidence))
    }

    /// The reuse of prefixes, if less prefill would help.
    fn reuse(&self) -> Option<&Reuse> {
        use Symptom::*;
        let group = self.pool.group;
        let matters = match self.symptom {
            PrefillBacklog | SlowedByPrefills | RouterQueue | Prefill => true,
            _ => self.pool.prefill_share() > 0.4,
        };
        let caches = self.pool.workers.len() as u64 * u64::from(group.config.dp_size);
        let workload = self.simulation.workload();
        let reuse = || self.traffic().reuse(workload, caches * self.pool.kv_tokens());
        (matters && group.role != Role::Decode).then(|| self.reuse.get_or_init(reuse))
    }

    fn scattered_prefixes(&self) -> Option<Bottleneck> {
        let group = self.pool.group;
        let has_choice = self.pool.workers.len() > 1 || group.config.dp_size > 1;
        let router = &group.router;
        // With its defaults, a router that looks at prefixes misses only what was evicted.
        let follows = match router.kind.unwrap_or_default() {
            RouterKind::Kv => {
                router.overlap_score_credit >= Some(0.5)
                    && router.temperature <= Some(0.0)
                    && router.kv_event_delay.is_none_or(|delay| delay.0 == 0)
            }
            RouterKind::CacheAware => router.cache_threshold <= Some(0.5),
            RouterKind::LlmD => router.prefix_weight > router.queue_weight,
            _ => false,
        };
        if follows || !has_choice || !group.config.prefix_caching {
            return None;
        }
        let reuse = self.reuse().filter(|it| saves_prefill(it.hit, it.pooled))?;
        let evidence = format!(
            "The router scatters prefixes: {} of prompt tokens are found in a cache, and about {} \
             would be if requests went where their prefix is.",
            percent(reuse.hit),
            percent(reuse.pooled),
        );
        Some(self.blame(Cause::Router, evidence))
    }

    /// The limit that the symptom stands directly behind.
    fn limit(&self) -> Option<Limit> {
        let config = &self.pool.group.config;
        let slots = f64::from(config.max_num_seqs);
        let limit = match self.symptom {
            Symptom::Kv => Limit::Kv,
            Symptom::Slots => Limit::Slots,
            Symptom::DecodeRoom if slots * self.pool.context < self.pool.kv_tokens() as f64 => {
                Limit::Slots
            }
            Symptom::DecodeRoom => Limit::Kv,
            Symptom::PrefillBacklog | Symptom::RouterQueue | Symptom::Prefill => Limit::Budget,
            _ => return None,
        };
        // Each running request takes a token of the budget.
        let is_budget = limit == Limit::Slots && config.max_num_seqs == config.token_budget();
        Some(if is_budget { Limit::Budget } else { limit })
    }

    fn describe(&self, limit: Limit) -> String {
        let (pool, config) = (&self.pool, &self.pool.group.config);
        match limit {
            Limit::Kv => format!(
                "The cache of a {} holds {} tokens, about {} of their length",
                pool.noun(),
                count(pool.kv_tokens()),
                plural((pool.kv_tokens() as f64 / pool.context).round() as u64, "request"),
            ),
            Limit::Slots => {
                format!("A {} runs {} at once", pool.noun(), plural(config.max_num_seqs, "request"))
            }
            Limit::Budget => format!(
                "A pass computes at most {} of a prompt, and theirs need {} on average",
                plural(prompt_chunk(pool.group), "token"),
                number(pool.prompt.round()),
            ),
        }
    }

    fn tight_limit(&self) -> Option<Bottleneck> {
        let limit = self.limit().filter(|it| it.is_tight(self.simulation, self.pool.group))?;
        let is_one_chunk = self.pool.prompt <= prompt_chunk(self.pool.group).into();
        let is_root = self.pool.gain_from_raising(limit) >= WORTHWHILE_GAIN
            && !(self.symptom == Symptom::Prefill && is_one_chunk);
        let evidence = format!("{}. The GPUs could take more.", self.describe(limit));
        is_root.then(|| self.blame(limit.cause(), evidence))
    }

    fn evicted_prefixes(&self) -> Option<Bottleneck> {
        let reuse = self.reuse().filter(|it| saves_prefill(it.hit, it.unlimited))?;
        let [hit, unlimited] = [reuse.hit, reuse.unlimited].map(percent);
        if !self.pool.group.config.prefix_caching {
            let evidence = format!("With it on, up to {unlimited} of prompt tokens would be hit.");
            return Some(self.other(
                "No prefix caching",
                "engine.enable_prefix_caching",
                &evidence,
            ));
        }
        let evidence = format!(
            "Prefixes are evicted before their next use: {hit} of prompt tokens are found in a \
             cache, of {unlimited} that were computed before. {}.",
            self.describe(Limit::Kv),
        );
        let is_root = self.pool.total(|it| it.evicted_blocks) > 0.0
            && saves_prefill(reuse.pooled, reuse.unlimited);
        is_root.then(|| self.blame(Cause::KvCapacity, evidence))
    }

    /// A stream stands still for as long as a pass with a prefill in it takes.
    fn long_passes(&self) -> Option<Bottleneck> {
        let group = self.pool.group;
        let evidence = match group.engine.enable_mixed_chunk {
            Some(false) => "SGLang decodes nothing until the prompts at hand are computed.".into(),
            _ => format!(
                "A stream stands still during a pass, which computes up to {} of prompts.",
                plural(group.config.token_budget(), "token")
            ),
        };
        let is_root =
            self.slowest.metric == Metric::MaxGap && self.symptom == Symptom::SlowedByPrefills;
        is_root.then(|| self.blame(Cause::TokenBudget, evidence))
    }

    fn own_work(&self) -> Option<Bottleneck> {
        let is_crowded = self.slowest.miss_a_bound() && self.pool.crowding() >= WORTHWHILE_GAIN;
        let (name, evidence) = match self.symptom {
            Symptom::Prefill => ("Prefill speed", "Only faster passes or more cache hits help."),
            Symptom::Decode if !is_crowded => {
                ("Decode speed", "Only faster passes or speculation help.")
            }
            _ => return None,
        };
        Some(self.other(name, "timing", evidence))
    }

    fn burst(&self) -> Option<Bottleneck> {
        let workload = &self.scenario.workload;
        if workload.concurrency.is_some() {
            return None;
        }
        let evidence = match self.traffic().burst(self.slowest) {
            Some(burst) => format!(
                "They came in a burst: {} requests a second, against a usual {}.",
                number(burst.rate),
                number(burst.usual_rate),
            ),
            None if self.traffic().came_at_once() => "All requests came at once.".into(),
            None => return None,
        };
        let mut events = self.simulation.past_events();
        let setting = match &workload.synthetic {
            _ if events.any(|event| event.burst.is_some() || event.speedup.is_some()) => "events",
            Some(synthetic) if !synthetic.phases.is_empty() => "workload.synthetic.phases",
            Some(_) => "workload.synthetic.arrivals",
            None => "workload",
        };
        Some(self.found(Cause::Burst, setting, evidence))
    }

    fn uneven_load(&self) -> Option<Bottleneck> {
        let pool = &self.pool;
        let place = |record: &RequestRecord| -> Option<Place> { pool.place_of(record) };
        let routed = pool.workers.iter().map(|it| it.counters.routed as f64 / it.uptime as f64);
        let skew =
            routed.clone().fold(0.0, f64::max) * pool.workers.len() as f64 / routed.sum::<f64>();
        let kind = pool.group.router.kind.unwrap_or_default();
        let is_blind = matches!(kind, RouterKind::RoundRobin | RouterKind::Random);
        if !(is_blind || skew >= 1.5) || !self.slowest.miss_a_bound() {
            return None;
        }
        let ratio = self.traffic().unevenness(self.slowest, pool.workers.len(), place);
        let evidence = format!(
            "The router spreads load unevenly: they take {} times as long as requests that came \
             at the same time and went to other workers.",
            number(ratio),
        );
        (ratio >= UNEVEN).then(|| self.blame(Cause::Router, evidence))
    }

    fn lopsided_pools(&self) -> Option<Bottleneck> {
        let (short, groups) = (&self.pool, self.simulation.groups());
        let group = groups.iter().find(|group| group.role != short.group.role)?;
        let other = Pool::of_group(group, self.workers, self.slowest);
        let size = other.workers.len() as f64;
        // The share of its capacity in use. A decode worker is busy with any request at all.
        let (load, load_words) = match group.role {
            Role::Prefill => {
                (other.busy(), format!("are busy {} of the time", percent(other.busy())))
            }
            _ => {
                let room = f64::from(group.config.max_num_seqs)
                    .min(other.kv_tokens() as f64 / other.context);
                (
                    other.batch() / room,
                    format!("decode {} requests in a pass", number(other.batch())),
                )
            }
        };
        let evidence = format!(
            "The {} pool, of {}, cannot keep up, while the {} {load_words}.",
            short.group.name,
            plural(short.workers.len() as u64, "worker"),
            plural(size as u64, other.noun()),
        );
        let can_spare_one = load * size < 0.7 * (size - 1.0) && self.slowest.miss_a_bound();
        can_spare_one.then(|| self.blame(Cause::PoolSplit, evidence))
    }

    fn too_few_workers(&self) -> Bottleneck {
        let pool = &self.pool;
        let workers = plural(pool.workers.len() as u64, pool.noun());
        let mut evidence =
            format!("With {workers}, passes run {} of the time", percent(pool.busy()));
        evidence += &match pool.group.role {
            Role::Prefill => ".".into(),
            _ if pool.prefill_share() >= 0.3 => {
                format!(", and prefills take {} of that.", percent(pool.prefill_share()))
            }
            _ => format!(", and decode {} requests on average.", number(pool.batch())),
        };
        if let Some(limit @ (Limit::Kv | Limit::Slots)) = self.limit() {
            evidence += &format!(" {}, and the load needs more.", self.describe(limit));
        }
        let name = if self.slowest.miss_a_bound() { Cause::Workers.title() } else { "Load" };
        Bottleneck { name, ..self.blame(Cause::Workers, evidence) }
    }
}

/// Whether hitting the second share of prompt tokens, and not the first, saves much prefill.
fn saves_prefill(hit: f64, better: f64) -> bool {
    1.0 - better < WORTHWHILE_PREFILL * (1.0 - hit) && better - hit > 0.1
}
