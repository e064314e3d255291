//! The workers, and what lies between them.

use std::collections::BTreeSet;

use serde_json::json;

use super::{Change, Situation, distinct};
use crate::base::text::{number, plural};
use crate::cluster::Group;
use crate::event::Role;
use crate::report::slower_groups;
use crate::scenario::{EngineKind, FailurePolicy, RouterKind, TransferMode, given};

/// In GB/s: Ethernet and InfiniBand of 100 to 800 Gb/s, and NVLink.
const LINKS: [f64; 5] = [12.5, 25.0, 50.0, 100.0, 450.0];
/// With more slow workers than this, slow is what the cluster is.
const MOST_SLOW_WORKERS: usize = 16;

impl Situation<'_> {
    pub(super) fn other_routers(&self) -> Vec<Change> {
        use RouterKind::*;
        let has_choice = |group: &Group| group.workers * group.config.dp_size > 1;
        if !self.groups().iter().any(has_choice) && self.groups().len() == 1 {
            return Vec::new();
        }
        let kinds: &[(RouterKind, &str)] = match self.shares_prefixes() {
            true => &[
                (Kv, "route by cached prefix and load"),
                (LeastLoaded, "route to the least loaded worker"),
            ],
            false => &[
                (LeastLoaded, "route to the least loaded worker"),
                (Kv, "route by the tokens that each worker has to compute and hold"),
            ],
        };
        let scenario = &self.write.setup.scenario;
        // What the gateway in use can do comes before another gateway.
        let is_sglang = self.groups()[0].config.kind == EngineKind::Sglang;
        let own = match (scenario.router.kind.unwrap_or_default(), self.shares_prefixes()) {
            (LlmD, _) => Some((LlmD, "score the workers as llm-d does")),
            (CacheAware | PowerOfTwo, true) => {
                Some((CacheAware, "route by prefix in SGLang's gateway"))
            }
            (RoundRobin | Random, true) if is_sglang => {
                Some((CacheAware, "route by prefix in SGLang's gateway"))
            }
            (RoundRobin | Random, true) if self.has_sessions() => {
                Some((Session, "keep each session on one worker"))
            }
            _ => None,
        };
        // A delay of events is a fact of the network, and the queue is no part of the choice.
        let is_tuning =
            |key: &String| key != "kind" && key != "kv_event_delay" && !key.starts_with("queue_");
        let tuning: Vec<_> = given(&scenario.router).into_iter().filter(is_tuning).collect();
        let edits = scenario.events.iter().filter_map(|event| event.router.as_ref()?.kind);
        let in_use = self.groups().iter().filter_map(|group| group.router.kind).chain(edits);
        let choose = |&(kind, title): &(RouterKind, &str)| {
            let defaults = tuning.iter().map(|key| format!("router.{key}=null")).collect();
            if in_use.clone().all(|used| used == kind) {
                return Change::new("give the router its default settings", defaults);
            }
            let set = self.write.router("kind", json!(kind).as_str().unwrap_or_default());
            Change::new(title, [set, defaults].concat())
        };
        let mut changes: Vec<_> = own.iter().chain(kinds).map(choose).collect();
        let unqueued =
            scenario.router.queue_threshold.map(|_| "router.queue_threshold=null".into());
        changes.push(Change::new("hold no request at the router", Vec::from_iter(unqueued)));
        changes
    }

    /// The same GPUs or fewer, with more of them in the pool that is short.
    pub(super) fn other_splits(&self) -> Vec<Change> {
        let [prefill, _] = self.groups() else { return Vec::new() };
        if prefill.role != Role::Prefill || self.names_workers() {
            return Vec::new();
        }
        let gpus = |group: usize| {
            let all = &self.groups()[group];
            (all.gpus_per_worker() * u64::from(all.workers)) as u32 / self.write.workers(group)
        };
        let shift = |to: usize, moved: u32| {
            let (mut sizes, from) = ([0, 1].map(|pool| self.write.workers(pool)), 1 - to);
            let gained = moved * gpus(from) / gpus(to);
            (sizes[from], sizes[to]) = (sizes[from] - moved, sizes[to] + gained);
            let title = format!("run {} prefill and {} decode workers", sizes[0], sizes[1]);
            let set = [0, 1].map(|pool| self.write.resize(pool, sizes[pool])).concat();
            (gained > 0).then(|| Change::new(title, set))
        };
        let shifts = |to: usize, most: usize| {
            let spare = self.write.workers(1 - to) - 1;
            let moves = [4, 2, 6, 8, 1].map(|eighths| (spare * eighths).div_ceil(8));
            distinct(moves, most).into_iter().filter_map(move |moved| shift(to, moved))
        };
        let short = usize::from(self.short_pool() == Role::Decode);
        shifts(short, 5).chain(shifts(1 - short, 1)).collect()
    }

    /// Then a change in the number of workers could change which of them an event is about.
    fn names_workers(&self) -> bool {
        self.write.setup.scenario.events.iter().any(|event| event.check_workers(0).is_err())
    }

    pub(super) fn faster_links(&self) -> Vec<Change> {
        let Some(link) = &self.write.setup.scenario.cluster.kv_transfer else { return Vec::new() };
        let faster = LINKS.into_iter().filter(|&speed| speed >= 1.5 * link.gigabytes_per_second);
        let upgrade = |speed| {
            let set = vec![format!("cluster.kv_transfer.gigabytes_per_second={speed}")];
            Change::new(format!("link the pools at {} GB/s", number(speed)), set).on_hardware()
        };
        // The slowest and the fastest tell whether a link matters at all.
        let mut speeds: Vec<_> = faster.collect();
        if self.suspect() != Some(crate::report::Cause::Link) && speeds.len() > 2 {
            speeds.drain(1..speeds.len() - 1);
        }
        speeds.into_iter().map(upgrade).collect()
    }

    pub(super) fn smaller_transfers(&self) -> Vec<Change> {
        let link = self.write.setup.scenario.cluster.kv_transfer.as_ref();
        let helps =
            link.is_some_and(|it| it.mode == TransferMode::FullPrompt) && self.shares_prefixes();
        let set = vec!["cluster.kv_transfer.mode=destination_missing".into()];
        Vec::from_iter(
            helps.then(|| Change::new("send only the blocks that a decode worker lacks", set)),
        )
    }

    /// Takes them out of service, and then also puts as many healthy ones in.
    pub(super) fn without_slow_workers(&self) -> Vec<Change> {
        let (scenario, groups) = (&self.write.setup.scenario, self.groups());
        let slow_groups: Vec<_> = slower_groups(groups).into_iter().map(|it| it.0).collect();
        let slowdowns = scenario.events.iter().filter_map(|event| event.slow_worker.as_ref());
        let slowed: BTreeSet<_> =
            slowdowns.filter(|it| it.factor > 1.0).map(|it| it.worker).collect();
        let first_workers: u32 = groups.iter().map(|group| group.workers).sum();
        let slow = self.report.workers.iter().take(first_workers as usize);
        let slow: Vec<_> =
            slow.filter(|it| slowed.contains(&it.id) || slow_groups.contains(&it.group)).collect();
        if slow.is_empty() || slow.len() > MOST_SLOW_WORKERS {
            return Vec::new();
        }
        let names =
            slow.iter().map(|worker| format!("w{}", worker.id)).collect::<Vec<_>>().join(", ");
        let mut added = vec![0; groups.len()];
        for worker in &slow {
            let is_healthy =
                |it: &usize| groups[*it].role == worker.role && !slow_groups.contains(it);
            let healthy = [worker.group].into_iter().chain(0..groups.len()).find(is_healthy);
            added[healthy.unwrap_or(worker.group)] += 1;
        }
        let take_out = |title: String, added: &[u32]| {
            let mut set = Vec::new();
            for (index, worker) in (scenario.events.len()..).zip(&slow) {
                // A slowdown keeps to its id, but a group's ids move up as those before it grow.
                let moves = !slowed.contains(&worker.id);
                let id = worker.id + added[..worker.group].iter().filter(|_| moves).sum::<u32>();
                set.push(format!("events.{index}={{at: 0s, fail_worker: {id}}}"));
            }
            for (group, &more) in added.iter().enumerate().filter(|(_, more)| **more > 0) {
                set.extend(self.write.resize(group, self.write.workers(group) + more));
            }
            let loses_requests = scenario.faults.on_worker_failure == FailurePolicy::Fail;
            set.extend(loses_requests.then(|| "faults.on_worker_failure=retry".into()));
            let idle_gpus = slow.iter().map(|worker| groups[worker.group].gpus_per_worker()).sum();
            Change { idle_gpus, ..Change::new(title, set) }
        };
        let healthy = plural(slow.len() as u64, "healthy worker");
        vec![
            take_out(format!("take {names} out of service"), &vec![0; groups.len()]),
            take_out(format!("take {names} out of service and add {healthy}"), &added),
        ]
    }

    /// `factor` times the GPUs in each worker, within one node.
    pub fn wider_workers(&self, factor: u32) -> Option<Change> {
        let node = self.model()?.gpus_per_node();
        let gpus = |group: &Group| factor * group.timing.gpus_per_rank();
        let most = self.groups().iter().map(gpus).max().filter(|&most| most <= node)?;
        let has_stages = self.groups().iter().any(|group| group.config.stages > 1);
        let what = if has_stages { "each stage" } else { "the model" };
        let title = format!("split {what} over {most} GPUs");
        Some(Change::new(title, self.write.timing("tensor_parallel", gpus)))
    }

    /// The same GPUs, with less of a pipeline: a token passes the stages one after another.
    pub(super) fn fewer_stages(&self) -> Vec<Change> {
        let [group] = self.groups() else { return Vec::new() };
        let stages = group.config.stages;
        let fewer = |factor: u32| {
            let set = self.write.engine("pipeline_parallel", |_| Some(stages / factor));
            let title = format!("use {}", plural(stages / factor, "pipeline stage"));
            let workers = self.write.workers(0) * factor;
            let more = Change::new(format!("run {workers} workers"), self.write.resize(0, workers));
            let others = self.wider_workers(factor).into_iter().chain([more]);
            others.map(move |other| Change::new(&title, set.clone()).and(&other))
        };
        let factors = distinct([stages, 2], 2).into_iter();
        factors.filter(|&it| it > 1 && stages.is_multiple_of(it)).flat_map(fewer).collect()
    }

    /// The same GPUs, with fewer copies of the weights in them.
    pub(super) fn fewer_wider_workers(&self) -> Vec<Change> {
        let groups = 0..self.groups().len();
        let can_halve = groups.clone().all(|group| self.write.workers(group).is_multiple_of(2))
            && self.write.setup.scenario.events.iter().all(|event| event.scale_to.is_none())
            && self.groups().iter().all(|group| group.autoscaler.is_none())
            && !self.names_workers();
        let Some(wider) = self.wider_workers(2).filter(|_| can_halve) else { return Vec::new() };
        let halved = groups.flat_map(|it| self.write.resize(it, self.write.workers(it) / 2));
        let title = format!("{} in half as many workers", wider.title);
        vec![Change::new(title, wider.set.into_iter().chain(halved).collect())]
    }
}
