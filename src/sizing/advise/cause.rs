//! Settling the cause. One run can only suggest it; it is proved by taking it away.

use super::inquiry::{Attempt, Inquiry};
use super::lever::larger_cache;
use super::remedies::Remedies;
use super::sizes::Growth;
use super::words::{capitalised, figure};
use crate::cluster::Group;
use crate::event::Phase;
use crate::report::{Bottleneck, Cause, Limit, Metric};
use crate::scenario::Scenario;
use crate::sizing::search::Depth;

/// A budget above this is no engine's default.
const HUGE_BUDGET: u32 = 16_384;
/// A link is a cause only if transfers take this share of the bound that is missed.
const NOTABLE_TRANSFER: f64 = 0.1;

#[derive(Clone, Debug)]
pub struct Diagnosis {
    pub cause: Cause,
    /// Like `KV cache capacity`.
    pub name: &'static str,
    /// The scenario key that governs it.
    pub setting: String,
    /// A few sentences, with the evidence.
    pub explanation: String,
}

/// What is known of a miss.
struct Evidence<'a> {
    scenario: &'a Scenario,
    base: &'a Attempt,
    suspect: &'a Bottleneck,
    /// The group in which the time is lost.
    group: &'a Group,
    /// For each cause that may be blamed, the attempt that took it away best.
    reliefs: Vec<(Cause, Attempt)>,
    more_workers: Option<&'a Attempt>,
}

impl Diagnosis {
    pub(super) fn new(inquiry: &Inquiry, remedies: &Remedies) -> Self {
        let (base, setup) = (&inquiry.base, &inquiry.search.base().setup);
        let Some(suspect) = &base.report().bottleneck else {
            let (cause, explanation) = (Cause::Other, "No request was let in.".into());
            return Self { cause, name: cause.title(), setting: "workload".into(), explanation };
        };
        let group = setup.groups.iter().find(|group| group.role == suspect.pool);
        let mut evidence = Evidence {
            scenario: &setup.scenario,
            base,
            suspect,
            group: group.unwrap_or(&setup.groups[0]),
            reliefs: Vec::new(),
            more_workers: match &remedies.workers {
                Some(Growth::Enough(attempt)) => Some(attempt),
                _ => None,
            },
        };
        evidence.gather(inquiry, remedies);
        evidence.diagnosis(evidence.cause(remedies))
    }
}

impl Evidence<'_> {
    fn gather(&mut self, inquiry: &Inquiry, remedies: &Remedies) {
        let situation = inquiry.situation(&inquiry.base);
        let has_gpu = situation.unused_memory().is_some();
        // An fp8 cache is also a faster one, so size is tried by itself.
        let pulls =
            remedies.singles.iter().filter(|it| !(has_gpu && it.cause == Cause::KvCapacity));
        let mut reliefs: Vec<_> = pulls.map(|pull| (pull.cause, pull.best.clone())).collect();
        if let Some(unused) = situation.unused_memory().filter(|_| situation.lacks_kv()) {
            let larger = larger_cache(&situation.write, unused.max(2.0).ceil());
            reliefs
                .extend(inquiry.attempt(larger, Depth::Sample).map(|it| (Cause::KvCapacity, it)));
        }
        reliefs.sort_by(|a, b| a.1.distance().total_cmp(&b.1.distance()));
        self.reliefs = reliefs;
    }

    fn relief(&self, cause: Cause) -> Option<&Attempt> {
        self.reliefs.iter().find(|(relieved, _)| *relieved == cause).map(|(_, attempt)| attempt)
    }

    fn is_cured_by(&self, cause: Cause) -> bool {
        self.relief(cause).is_some_and(|attempt| attempt.judgement.first().is_met)
    }

    /// Whether it is at fault, and not just one more way to get a little more out of the cluster.
    fn may_blame(&self, cause: Cause) -> bool {
        let groups = &self.base.judgement.candidate.settings.setup.groups;
        let is_tight = |limit: Limit| {
            groups
                .iter()
                .any(|it| limit.is_stated_low(self.scenario, self.scenario.events.iter(), it))
        };
        let worst = self.base.worst();
        match cause {
            Cause::KvCapacity => is_tight(Limit::Kv),
            Cause::SequenceSlots => is_tight(Limit::Slots),
            Cause::TokenBudget => {
                is_tight(Limit::Budget)
                    || self.group.config.token_budget() > HUGE_BUDGET
                    || worst.is_some_and(|verdict| verdict.metric == Metric::MaxGap)
            }
            Cause::Link => self.base.report().phases.iter().any(|&(phase, ms)| {
                phase == Phase::Transfer
                    && worst.is_some_and(|it| ms > NOTABLE_TRANSFER * it.bound_ms)
            }),
            Cause::SlowWorker | Cause::Router | Cause::PoolSplit => true,
            Cause::Workers | Cause::Burst | Cause::Other => false,
        }
    }

    fn cause(&self, remedies: &Remedies) -> Cause {
        use Cause::*;
        let suspect = self.suspect.cause;
        let is_scripted_burst =
            suspect == Burst && ["events", "warmup"].contains(&&*self.suspect.setting);
        let stands = match suspect {
            // A full cache of the usual size is what too few decode workers look like.
            KvCapacity if !self.may_blame(KvCapacity) && self.is_cured_by(PoolSplit) => false,
            Other => self.suspect.setting != "timing",
            _ => is_scripted_burst || self.is_cured_by(suspect),
        };
        if stands {
            return suspect;
        }
        let rivals = [SlowWorker, SequenceSlots, Link, KvCapacity, TokenBudget, PoolSplit, Router];
        let cures = rivals.into_iter().filter(|&it| self.may_blame(it) && self.is_cured_by(it));
        if let Some(cure) = cures.into_iter().next() {
            return cure;
        }
        // Half of the way to the bound, on a scale of ratios.
        let halfway = self.base.distance().sqrt();
        let mostly_helps = self.relief(suspect).is_some_and(|it| it.distance() < halfway);
        let helps_in_a_pair = remedies.others.iter().map(|pull| &pull.best).any(|pair| {
            pair.holds()
                && pair.change.causes.contains(&suspect)
                && !pair.change.causes.contains(&Other)
        });
        let is_at_fault = self.may_blame(suspect) && !matches!(suspect, Router | PoolSplit);
        match suspect {
            Burst | SlowWorker => suspect,
            _ if is_at_fault && (mostly_helps || helps_in_a_pair) => suspect,
            _ if self.more_workers.is_some() => Workers,
            // With no cure in more workers, a limit that mends it is the cause even at its default.
            _ => rivals.into_iter().find(|&it| self.is_cured_by(it)).unwrap_or(suspect),
        }
    }

    fn diagnosis(&self, cause: Cause) -> Diagnosis {
        let suspect = self.suspect;
        let mut sentences = vec![suspect.symptom.clone()];
        if cause == suspect.cause {
            sentences.push(suspect.evidence.clone());
        } else if let Some(relief) = self.relief(suspect.cause).filter(|it| it.distance() > 1.0)
            && suspect.cause != Cause::Other
        {
            let (change, still) = (&relief.change.title, relief.worst().map(figure));
            sentences.extend(still.map(|still| format!("Yet to {change} leaves {still}.")));
        }
        let proof = match cause {
            Cause::Workers | Cause::Burst => self.more_workers,
            Cause::Other => None,
            _ => self.relief(cause),
        };
        if let Some(proof) = proof.filter(|it| it.distance() < self.base.distance()) {
            let effect = super::words::effect(self.base.report(), proof.report());
            let change = capitalised(&proof.change.title);
            sentences.push(format!("{change} and change nothing else, and {effect}."));
        }
        let (name, setting) = match cause == suspect.cause {
            true => (suspect.name, suspect.setting.clone()),
            false => (cause.title(), cause.setting(self.scenario, self.group)),
        };
        Diagnosis { cause, name, setting, explanation: sentences.join(" ") }
    }
}
