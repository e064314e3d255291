//! Joins what the sources say of each server, and makes a cluster of the servers.

use serde_json::Value;

use super::draft::{Draft, Overrides};
use super::engine::{self, Hardware};
use super::facts::*;
use super::model;
use super::notes::{Notes, Topic};
use super::sources::Sources;
use crate::input::{InputError, Settings};

/// One 400 Gb/s port.
const ASSUMED_LINK: f64 = 50.0;
/// A scenario that is refused for one of these needs other hardware, not another flag.
const OF_FITTING: [&str; 4] = [MODEL, GPU, "timing.tensor_parallel", "engine.pipeline_parallel"];

/// The scenario without its traffic, and how many servers take each request's output.
pub fn draft(
    sources: &Sources,
    overrides: &Overrides,
    notes: &mut Notes,
) -> Result<(Draft, f64), InputError> {
    let mut parts = parts(sources, notes);
    for part in &mut parts {
        overrides.apply(part, |key| key.starts_with("engine.") || key.starts_with("timing."));
    }
    let serving = parts.iter().filter(|part| part.text(ROLE) != Some("prefill"));
    let servers = overrides
        .number("cluster.workers")
        .unwrap_or(serving.map(|part| part.count(REPLICAS)).sum());
    let choices: Vec<_> =
        parts.iter().map(|it| engine::hardware(it, sources.model_config.as_deref())).collect();
    let mut first_error = None;
    // A share of memory that suits the real model may not hold its stand-in, so that goes last.
    for may_drop_memory in [false, true] {
        for attempt in 0..choices.iter().map(Vec::len).max().unwrap_or(0) {
            let hardware: Vec<_> =
                choices.iter().map(|it| &it[attempt.min(it.len() - 1)]).collect();
            let mut assembly = Assembly {
                router: &sources.router,
                overrides,
                may_drop_memory,
                notes: notes.clone(),
            };
            match assembly.on(&parts, &hardware) {
                Ok(draft) => {
                    *notes = assembly.notes;
                    return Ok((draft, servers));
                }
                Err(error) => _ = first_error.get_or_insert(error),
            }
        }
    }
    Err(first_error.unwrap_or_else(|| InputError::new("no source tells of a server")))
}

/// Each kind of server: a group or a pool. Servers of one file are different ones; those of
/// different files are the same, unless they have different roles.
fn parts(sources: &Sources, notes: &mut Notes) -> Vec<Facts> {
    let mut parts: Vec<Facts> = Vec::new();
    for launch in &sources.launches {
        let (earlier, servers) = (parts.len(), replicated(&launch.servers));
        for server in servers {
            match best_match(&parts[..earlier], &server) {
                Some(at) => join(&mut parts[at], server, notes),
                None => parts.push(server),
            }
        }
    }
    let mut scraped = Vec::new();
    let logs = sources.logs.iter().map(|log| (log.clone(), false));
    for (mut facts, is_scraped) in logs.chain(sources.seen.iter().map(|seen| {
        let mut facts = seen.facts();
        if seen.only_prefills() && sources.seen.iter().any(|other| !other.only_prefills()) {
            facts.imply(ROLE, "prefill", &seen.name);
        }
        (facts, true)
    })) {
        let at = best_match(&parts, &facts).unwrap_or_else(|| {
            parts.push(Facts::default());
            parts.len() - 1
        });
        if parts[at].has(ALL_FLAGS) || parts[at].has(SEQUENCES) {
            facts.remove(RUNNING_PLATEAU);
        }
        join(&mut parts[at], facts, notes);
        scraped.extend(is_scraped.then_some(at));
    }
    if parts.is_empty() {
        parts.push(Facts::default());
    }
    for (at, part) in parts.iter_mut().enumerate() {
        let count = scraped.iter().filter(|&&of| of == at).count();
        if count as f64 > part.count(REPLICAS) {
            part.set(REPLICAS, count, "the servers scraped", Trust::Metrics);
        }
        for (name, observed) in &sources.benchmarks {
            part.merge(benchmark_facts(name, observed, part), notes);
        }
    }
    as_pools_or_groups(parts, notes)
}

fn benchmark_facts(
    name: &str,
    observed: &crate::sizing::calibrate::Observed,
    part: &Facts,
) -> Facts {
    let mut facts = Facts::default();
    // A benchmark may ask for the model by the name that it is served under.
    let is_alias =
        |it: &&str| part.text(SERVED_NAME).is_some_and(|served| model::is_same(served, it));
    if let Some(given) = observed.model.as_deref().filter(|it| !it.is_empty() && !is_alias(it)) {
        facts.set(MODEL, model::name_of(given), name, Trust::Benchmark);
    }
    observed.engine.into_iter().for_each(|kind| facts.imply(KIND, serde_json::json!(kind), name));
    observed
        .tensor_parallel
        .into_iter()
        .for_each(|gpus| facts.imply("timing.tensor_parallel", gpus, name));
    facts
}

/// Equal commands are replicas, or the nodes of one server.
fn replicated(servers: &[Facts]) -> Vec<Facts> {
    let settings = |facts: &Facts| -> Vec<(String, Value)> {
        let others = facts.0.iter().filter(|(key, _)| *key != REPLICAS);
        others.map(|(key, fact)| (key.clone(), fact.value.clone())).collect()
    };
    let mut kinds: Vec<(_, Facts, f64)> = Vec::new();
    for server in servers {
        let (own, count) = (settings(server), server.count(REPLICAS));
        match kinds.iter_mut().find(|kind| kind.0 == own) {
            Some(kind) => kind.2 += count,
            None => kinds.push((own, server.clone(), count)),
        }
    }
    let counted = |(_, mut facts, commands): (_, Facts, f64)| {
        let servers = (commands / facts.count(NODES)).ceil();
        if servers != facts.count(REPLICAS) {
            facts.set(
                REPLICAS,
                servers,
                format!("{}: its commands", facts.origin(KIND)),
                Trust::Command,
            );
        }
        facts
    };
    kinds.into_iter().map(counted).collect()
}

/// Of the parts that may have its role, the one that it differs from least.
fn best_match(parts: &[Facts], facts: &Facts) -> Option<usize> {
    let is_prefill = |facts: &Facts| facts.text(ROLE) == Some("prefill");
    let may_be =
        |part: &Facts| is_prefill(part) == is_prefill(facts) || parts.len() > 1 && !facts.has(ROLE);
    let differences = |part: &Facts| {
        let differs = |(key, fact): &(&String, &Fact)| {
            part.has(key) && !agree(key, part.value(key), &fact.value)
        };
        (facts.0.iter().filter(differs).count(), is_prefill(part))
    };
    (0..parts.len()).filter(|&at| may_be(&parts[at])).min_by_key(|&at| differences(&parts[at]))
}

/// Another engine's settings would mean nothing here.
fn join(part: &mut Facts, facts: Facts, notes: &mut Notes) {
    match (part.0.get(KIND), facts.0.get(KIND)) {
        (Some(ours), Some(theirs)) if ours.value != theirs.value => {
            let text =
                format!("{KIND}: took {}, and no setting from {}", ours.told(), theirs.told());
            notes.add(Topic::Disagreement, text);
        }
        _ => part.merge(facts, notes),
    }
}

/// With pools, the prefill pool is first.
fn as_pools_or_groups(mut parts: Vec<Facts>, notes: &mut Notes) -> Vec<Facts> {
    let is_prefill = |part: &Facts| part.text(ROLE) == Some("prefill");
    let prefills = parts.iter().filter(|part| is_prefill(part)).count();
    if prefills == 0 || prefills == parts.len() {
        for role in parts.iter_mut().filter_map(|part| part.remove(ROLE)) {
            let text = format!(
                "only one pool is described, {}, so it serves whole requests here; give the other's sources too",
                role.told()
            );
            notes.add(Topic::Unmodelled, text);
        }
        return parts;
    }
    parts.sort_by_key(|part| !is_prefill(part));
    parts.dedup_by(|later, first| {
        let is_same_pool = is_prefill(later) == is_prefill(first);
        if is_same_pool {
            let servers = first.count(REPLICAS) + later.count(REPLICAS);
            first.set(REPLICAS, servers, first.origin(KIND), Trust::Command);
            notes.add(
                Topic::Unmodelled,
                "servers of one pool differ; all are given the first one's settings",
            );
        }
        is_same_pool
    });
    parts[1].imply(ROLE, "decode", "");
    parts
}

/// One try at a scenario.
struct Assembly<'a> {
    router: &'a Facts,
    overrides: &'a Overrides,
    may_drop_memory: bool,
    notes: Notes,
}

impl Assembly<'_> {
    fn on(&mut self, parts: &[Facts], hardware: &[&Hardware]) -> Result<Draft, InputError> {
        let mut parts = parts.to_vec();
        for (part, hardware) in parts.iter_mut().zip(hardware) {
            engine::settle(part, hardware, self.overrides.drop_model(), &mut self.notes);
        }
        let (_, settings) = self.checked(&parts)?;
        for ((part, hardware), group) in parts.iter_mut().zip(hardware).zip(&settings.setup.groups)
        {
            engine::complete(part, hardware, group, &mut self.notes);
        }
        Ok(self.checked(&parts)?.0)
    }

    /// Leaves out, with a note, each value that a scenario cannot have.
    fn checked(&mut self, parts: &[Facts]) -> Result<(Draft, Settings), InputError> {
        let mut draft = self.assemble(parts);
        loop {
            let error = match draft.settings() {
                Ok(settings) => return Ok((draft, settings)),
                Err(error) => error,
            };
            let message = error.to_string();
            let (key, why) = message.split_once(": ").unwrap_or_default();
            let is_memory =
                |key: &str| key.ends_with("memory_utilization") || key.ends_with("memory_gib");
            let key = match is_memory(key) || OF_FITTING.iter().any(|it| key.ends_with(it)) {
                true => draft.0.0.keys().find(|it| self.may_drop_memory && is_memory(it)).cloned(),
                false => Some(key.to_owned()),
            };
            let refused = key.and_then(|key| Some((draft.0.remove(&key)?, key)));
            let (fact, key) = refused.filter(|(fact, _)| fact.trust != Trust::Set).ok_or(error)?;
            self.notes.add(Topic::Unused, format!("{key}, {}: {why}", fact.told()));
        }
    }

    /// What all the parts share stands at the top.
    fn assemble(&mut self, parts: &[Facts]) -> Draft {
        let mut draft = Draft::default();
        let has_pools = parts[0].has(ROLE);
        draft.put("version", 2, "the defaults of the real engines");
        if let Some(name) = parts[0].0.get(SERVED_NAME) {
            draft.put("name", name.value.clone(), &name.origin);
        }
        for (index, part) in parts.iter().enumerate() {
            let section = match part.text(ROLE) {
                Some(role) => format!("cluster.{role}"),
                None if parts.len() > 1 => format!("cluster.groups.{index}"),
                None => "cluster".into(),
            };
            let origin =
                part.0.get(REPLICAS).map_or("no source tells of more servers", |it| &it.origin);
            draft.put(&format!("{section}.workers"), part.count(REPLICAS), origin);
            for (key, fact) in part.0.iter().filter(|(key, _)| key.contains('.')) {
                let is_router = key.starts_with("router.");
                if is_router && !self.router.0.is_empty() {
                    self.notes.add(
                        Topic::Unmodelled,
                        "a server's own balancer: the router picks its engine too",
                    );
                    continue;
                }
                let may_be_own = key.starts_with("engine.")
                    || key.starts_with("timing.")
                    || is_router && has_pools;
                let is_own =
                    may_be_own && parts.iter().any(|other| *other.value(key) != fact.value);
                let key = if is_own { format!("{section}.{key}") } else { key.clone() };
                draft.0.0.entry(key).or_insert(fact.clone());
            }
        }
        draft.0.0.extend(self.router.0.clone());
        if self.router.0.is_empty() && parts.iter().any(|part| part.count(REPLICAS) > 1.0) {
            self.notes.assume(
                "no source names the router, so the servers take turns",
                "router.kind=KIND",
            );
        }
        if has_pools {
            let key = "cluster.kv_transfer.gigabytes_per_second";
            draft.put(key, ASSUMED_LINK, "assumed");
            self.notes
                .assume(format!("the pools' link carries {ASSUMED_LINK} GB/s"), format!("{key}=N"));
        }
        self.overrides
            .apply(&mut draft.0, |key| !key.starts_with("workload") && !key.starts_with("slo"));
        draft
    }
}
