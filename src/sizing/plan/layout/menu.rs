//! The layouts that are open to one choice of `--vary`, as families of candidates.

use serde_json::{Value, json};

use super::limits;
use super::shape::{self, Shape};
use crate::cluster::Group;
use crate::input::{InputError, to_flow};
use crate::scenario::{Role, Scenario, TimingKind};
use crate::sizing::plan::Family;
use crate::sizing::search::Search;

/// A worker may have this many GPUs, or twice the fewest that hold the model.
const DENSE_GPUS: u32 = 8;
const MIXTURE_GPUS: u32 = 16;
/// How much faster a pool is made, to see what the other pool needs by itself.
const IDEAL_SPEEDUP: f64 = 100.0;
const POOL_SECTIONS: [&str; 3] = ["cluster.prefill", "cluster.decode", "cluster.kv_transfer"];

pub struct Menu<'a> {
    search: &'a Search,
    choice: &'a [String],
    /// Keys that the search must leave alone.
    fixed: &'a [String],
    /// One for each shape that holds the model, the smallest first.
    pub workers: Vec<Worker>,
}

pub struct Worker {
    settings: Vec<String>,
    /// Aggregated, with the scenario's limits.
    pub family: Family,
}

impl Worker {
    pub fn group(&self) -> &Group {
        &self.family.sample.settings.setup.groups[0]
    }

    pub fn shape(&self) -> Shape {
        Shape::of(self.group())
    }
}

impl<'a> Menu<'a> {
    /// An error if no shape can run.
    pub fn new(
        search: &'a Search,
        choice: &'a [String],
        fixed: &'a [String],
    ) -> Result<Self, InputError> {
        let mut menu = Self { search, choice, fixed, workers: Vec::new() };
        let base = search.base();
        let own = base.setup.groups.last().filter(|group| group.timing.deployment().is_some());
        // Only the roofline knows what another shape would do.
        let shapes = own.map(|own| Shape::all().into_iter().chain([Shape::of(own)]));
        let shapes = shapes.map(|all| all.map(|it| it.settings(&base.scenario)).collect());
        let mut error = None;
        for settings in shapes.unwrap_or(vec![Vec::new()]) {
            let settings = menu.free(settings);
            match menu.aggregated(&settings, &[]).map(|family| Worker { settings, family }) {
                Ok(new) if menu.workers.iter().any(|old| old.shape() == new.shape()) => {}
                Ok(new) => menu.workers.push(new),
                Err(why) => drop(error.get_or_insert(why)),
            }
        }
        menu.workers.sort_by_key(|worker| worker.shape().gpus());
        let fewest = menu.workers.first().map(|worker| worker.shape());
        menu.workers.retain(|worker| {
            [fewest, own.map(Shape::of)].contains(&Some(worker.shape()))
                || is_sensible(worker, fewest.map_or(1, Shape::gpus))
        });
        error.filter(|_| menu.workers.is_empty()).map_or(Ok(menu), Err)
    }

    /// The shape with the fastest passes, and so the likeliest to meet any objective.
    pub fn fastest(&self) -> &Worker {
        let by_speed = |it: &&Worker| (it.shape().tensor, std::cmp::Reverse(it.shape().gpus()));
        self.workers.iter().rev().max_by_key(by_speed).unwrap_or(&self.workers[0])
    }

    /// The shape with other limits than the scenario's.
    pub fn tuned(&self, worker: &Worker) -> Vec<Family> {
        let (mut families, mut seen) = (Vec::new(), vec![Vec::new()]);
        for change in limits::changes(worker.group()).into_iter().map(|it| self.free(it)) {
            if !seen.contains(&change) {
                families.extend(self.aggregated(&worker.settings, &change));
                seen.push(change);
            }
        }
        families
    }

    /// Whether fewer stages would hold the model.
    pub fn is_needless_pipeline(&self, worker: &Worker) -> bool {
        self.workers.iter().any(|other| other.shape().stages < worker.shape().stages)
    }

    /// The scenario's own pools, which may differ in ways that no other layout does.
    pub fn own_pools(&self) -> Option<Family> {
        let has_pools = self.base().cluster.prefill.is_some() && self.allows_pools();
        has_pools.then(|| Family::of_choice(self.search, self.choice).ok()).flatten()
    }

    /// The shapes of a pool. A pipeline is one only if nothing else holds the model.
    pub fn pool_workers(&self) -> Vec<&Worker> {
        let suits = |it: &&Worker| self.allows_pools() && !self.is_needless_pipeline(it);
        self.workers.iter().filter(suits).collect()
    }

    /// Without a stated link, KV crosses the network cards of the smaller worker.
    pub fn pools(&self, prefill: &Worker, decode: &Worker) -> Option<Family> {
        let is_stated = self.base().cluster.kv_transfer.is_some()
            || self.choice.iter().any(|it| it.starts_with("cluster.kv_transfer"));
        let placed = prefill.group().timing.deployment();
        let card = placed.map(|it| it.gpu.network_speed()).filter(|_| !is_stated);
        let cards = f64::from(prefill.shape().gpus().min(decode.shape().gpus()));
        let link =
            card.map(|it| format!("cluster.kv_transfer.gigabytes_per_second={}", it * cards));
        self.disaggregated(prefill, decode, Vec::from_iter(link))
    }

    /// A pool of `worker`, beside an instant link and another pool that is all but instant.
    pub fn pool_alone(&self, worker: &Worker, role: Role) -> Option<Family> {
        let ideal = self.fastest();
        let (prefill, decode, other) = match role {
            Role::Prefill => (worker, ideal, "decode"),
            _ => (ideal, worker, "prefill"),
        };
        let timing = &worker.family.scenario().timing;
        let speed = match timing.kind {
            Some(TimingKind::Constant) => {
                format!("pass_ms={}", (timing.pass_ms.unwrap_or(1.0) / IDEAL_SPEEDUP).max(1e-6))
            }
            _ => format!("speedup_ratio={}", timing.speedup_ratio.unwrap_or(1.0) * IDEAL_SPEEDUP),
        };
        let ideal = [format!("cluster.{other}.timing.{speed}"), "cluster.kv_transfer=null".into()];
        self.disaggregated(prefill, decode, ideal.into())
    }

    fn aggregated(&self, shape: &[String], limits: &[String]) -> Result<Family, InputError> {
        let mut shared = self.without_parts();
        if self.base().cluster.prefill.is_some() {
            shared.extend(POOL_SECTIONS.map(|section| format!("{section}=null")));
        }
        let is_for_pools = |it: &&String| POOL_SECTIONS.iter().any(|pool| it.starts_with(pool));
        let choice: Vec<_> = self.choice.iter().filter(|it| !is_for_pools(it)).cloned().collect();
        shared.extend([&choice, shape, limits].concat());
        Ok(Family { choice, limits: limits.into(), ..Family::new(self.search, shared)? })
    }

    fn disaggregated(
        &self,
        prefill: &Worker,
        decode: &Worker,
        more: Vec<String>,
    ) -> Option<Family> {
        let (mut shared, cluster) = (self.without_parts(), &self.base().cluster);
        shared.extend(cluster.workers.map(|_| "cluster.workers=null".into()));
        let mut limits = Vec::new();
        for (pool, role, worker) in
            [("prefill", Role::Prefill, prefill), ("decode", Role::Decode, decode)]
        {
            let within = |setting: &String| format!("cluster.{pool}.{setting}");
            if cluster.prefill.is_some() {
                shared.extend(["engine=null".into(), "timing=null".into()].iter().map(within));
            } else if worker.settings.is_empty() {
                shared.push(format!("cluster.{pool}={{}}"));
            }
            shared.extend(worker.settings.iter().map(within));
            limits.extend(self.free(limits::of_pool(worker.group(), role)).iter().map(within));
        }
        shared.extend([&limits, self.choice, &more].concat());
        let family = Family::new(self.search, shared).ok()?;
        Some(Family { choice: self.choice.into(), limits, ..family })
    }

    /// Moves what the decode pool, or a lone group, says of its workers to the top level.
    fn without_parts(&self) -> Vec<String> {
        let scenario = self.base();
        let Some(part) = scenario.cluster.decode.as_ref().or(scenario.cluster.groups.first())
        else {
            return Vec::new();
        };
        let has_model = self.search.base().setup.groups[0].timing.deployment().is_some();
        let sections = [
            ("engine", json!(part.engine), json!(scenario.engine)),
            ("timing", json!(part.timing), json!(scenario.timing)),
        ];
        let mut moved = Vec::new();
        for (section, own, top) in &sections {
            for (name, value) in own.as_object().into_iter().flatten() {
                let key = format!("{section}.{name}");
                let is_searched = has_model && shape::KEYS.contains(&key.as_str());
                if ![&Value::Null, &top[name]].contains(&value) && !is_searched {
                    moved.push(format!("{key}={}", to_flow(value)));
                }
            }
        }
        moved.extend(scenario.cluster.groups.first().map(|_| "cluster.groups=[]".into()));
        self.free(moved)
    }

    fn allows_pools(&self) -> bool {
        let none = "cluster.prefill=null";
        let is_ruled_out = self.base().cluster.prefill.is_none() && is_fixed(self.fixed, none);
        !is_ruled_out && !self.choice.iter().any(|setting| setting == none)
    }

    fn free(&self, mut settings: Vec<String>) -> Vec<String> {
        settings.retain(|setting| !is_fixed(self.fixed, setting));
        settings
    }

    fn base(&self) -> &Scenario {
        &self.search.base().scenario
    }
}

pub fn is_fixed(fixed: &[String], setting: &str) -> bool {
    fixed.iter().any(|key| setting.split_once('=').is_some_and(|(own, _)| own == key))
}

/// Nobody splits a layer over nodes, or a small model over many GPUs.
fn is_sensible(worker: &Worker, fewest_gpus: u32) -> bool {
    let Some(placed) = worker.group().timing.deployment() else { return true };
    let usual = if placed.anatomy.is_mixture() { MIXTURE_GPUS } else { DENSE_GPUS };
    let shape = worker.shape();
    shape.tensor <= placed.gpus_per_node().max(2)
        && shape.gpus() <= usual.max(2 * fewest_gpus)
        && (shape.stages <= 2 || shape.gpus() == fewest_gpus)
}
