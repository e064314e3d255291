//! Fixes as they are shown: what each gains and costs, and which comes first.

use std::sync::Arc;

use super::inquiry::{Attempt, Inquiry, Pull};
use super::remedies::{HELPS, Remedies};
use super::sizes::Growth;
use super::words::{capitalised, effect, figure, listed};
use crate::base::text::{count, millis, number, percent};
use crate::launch;
use crate::report::{Cause, Report};

const MOST_FIXES: usize = 4;
/// A figure is called worse once it has moved by this factor.
const WORSE: f64 = 1.1;
/// A fix stalls streams if it makes the longest gap so many times as long, and longer than this.
const STALL_FACTOR: f64 = 1.5;
const STALL_MS: f64 = 500.0;

#[derive(Clone, Debug)]
pub struct Fix {
    /// Like `Store the KV cache in fp8`.
    pub title: String,
    /// As arguments of `--set`.
    pub set: Vec<String>,
    /// The real engine's or router's, like `--max-num-seqs 256`.
    pub flags: Vec<String>,
    /// In service at the start.
    pub gpus: u64,
    /// On every seed.
    pub slo_met: bool,
    /// The seeds on which it meets the objective, of those on which it was run.
    pub seeds_met: usize,
    pub seeds_run: usize,
    /// The worst figure of any of them, as a multiple of its bound.
    pub excess: f64,
    /// Like `p99 TTFT falls from 11.5 s to 850 ms`, on the scenario's own seed.
    pub effect: String,
    /// Each is like `the longest gap, from 1.2 s to 4.9 s`.
    pub worse: Vec<String>,
    /// On the scenario's own seed.
    pub report: Arc<Report>,
}

impl Fix {
    fn new(base: &Attempt, attempt: &Attempt) -> Self {
        let (judgement, change) = (&attempt.judgement, &attempt.change);
        let mut worse = worse(base.report(), attempt.report());
        worse.extend(change.caveats.iter().map(|&caveat| caveat.into()));
        worse.dedup();
        // A size that was scaled follows from the change, but memory in bytes is itself a flag.
        let is_flag = |it: &&String| change.set.contains(it) || it.contains("kv_cache_memory_gib");
        let flagged: Vec<_> = judgement.candidate.set.iter().filter(is_flag).cloned().collect();
        Self {
            title: capitalised(&change.title),
            set: judgement.candidate.set.clone(),
            flags: launch::flags(&judgement.candidate.settings.setup, &flagged),
            gpus: attempt.gpus(),
            slo_met: attempt.holds(),
            seeds_met: judgement.seeds_met(),
            seeds_run: judgement.trials.len(),
            excess: judgement.excess(),
            effect: effect(base.report(), attempt.report()),
            worse,
            report: Arc::clone(&judgement.first().report),
        }
    }
}

/// The fixes, best first, and notes on the rest.
pub fn rank(inquiry: &Inquiry, remedies: &Remedies, cause: Cause) -> (Vec<Fix>, Vec<String>) {
    let base = &inquiry.base;
    let mut holding: Vec<_> = remedies.attempts().filter(|attempt| attempt.holds()).collect();
    if holding.is_empty() {
        return nearest(base, remedies);
    }
    let order = |it: &Attempt| {
        let change = &it.change;
        let is_aside = !change.causes.contains(&cause);
        let cost = (it.gpus().max(base.gpus()), change.needs_hardware);
        let harm = (stalls(base.report(), it.report()), is_aside, change.caveats.len());
        // No setting makes a sick worker well.
        (cause == Cause::SlowWorker && is_aside, cost, !it.is_firm(), harm, change.causes.len())
    };
    holding.sort_by(|a, b| order(a).cmp(&order(b)).then(a.risk().total_cmp(&b.risk())));
    let first_firm = holding.iter().position(|attempt| attempt.is_firm()).unwrap_or(0);
    let too_near = |it: &Attempt| {
        let (set, excess) = (it.judgement.candidate.set.join(" --set "), it.judgement.excess());
        format!(
            "To {} (--set {set}) meets the objective on all {} seeds too, but at {} of a bound, \
             too near to count on.",
            it.change.title,
            it.judgement.trials.len(),
            percent(excess),
        )
    };
    let mut notes: Vec<_> = holding.drain(..first_firm).take(2).map(too_near).collect();
    notes.extend(not_enough(remedies));
    if holding[0].gpus() > base.gpus() {
        let note = "These stay near what you have, and leave room for bad luck. Before you add \
                    GPUs, `kvscope plan --find layout` finds the fewest that will do.";
        notes.push(note.into());
    }
    // A fix that holds another, firm one within it adds only trouble, unless it saves GPUs.
    let firm: Vec<_> = holding.iter().copied().filter(|it| it.is_firm()).collect();
    let is_within = |inner: &Attempt, outer: &Attempt| {
        let (part, whole) = (&inner.change.set, &outer.change.set);
        inner.gpus() <= outer.gpus()
            && part.len() < whole.len()
            && part.iter().all(|it| whole.contains(it))
    };
    holding.retain(|it| !firm.iter().any(|inner| is_within(inner, it)));
    // The last place is kept for plain hardware, the one fix that needs no trust in a setting.
    let workers = holding.iter().position(|it| it.change.causes == [Cause::Workers]);
    if let Some(at) = workers.filter(|&at| at >= MOST_FIXES) {
        holding.swap(MOST_FIXES - 1, at);
    }
    (holding.into_iter().take(MOST_FIXES).map(|it| Fix::new(base, it)).collect(), notes)
}

fn not_enough(remedies: &Remedies) -> Option<String> {
    let failed = remedies.singles.iter().filter(|pull| !pull.best.judgement.is_met());
    let name = |pull: &Pull| match pull.best.judgement.seeds_met() {
        0 => pull.name.into(),
        _ => format!("{} (on some seeds)", pull.name),
    };
    let mut names: Vec<String> = failed.map(name).collect();
    names.extend(
        matches!(remedies.workers, Some(Growth::NotEnough(_))).then(|| "more workers".into()),
    );
    (!names.is_empty()).then(|| {
        format!("Not enough alone: {}.", listed(&Vec::from_iter(names.iter().map(String::as_str))))
    })
}

/// With nothing that meets the objective: what comes nearest, and what stops it.
fn nearest(base: &Attempt, remedies: &Remedies) -> (Vec<Fix>, Vec<String>) {
    let helpful = remedies.attempts().filter(|it| it.distance() < HELPS * base.distance());
    let mut helpful: Vec<_> = helpful.collect();
    helpful.sort_by(|a, b| a.distance().total_cmp(&b.distance()));
    let best = helpful.first().copied().unwrap_or(base);
    let mut why = match (helpful.first(), best.worst().map(figure)) {
        (Some(_), _) if best.judgement.first().is_met => {
            format!("To {} meets it on some seeds only.", best.change.title)
        }
        (Some(_), Some(still)) => format!("The nearest, to {}, leaves {still}.", best.change.title),
        _ => "No change that was tried comes much nearer.".into(),
    };
    if let Some(left) = &best.report().bottleneck {
        why += &format!(" What remains is governed by `{}`. {}", left.setting, left.finding());
    }
    let notes = [why].into_iter().chain(not_enough(remedies)).collect();
    (helpful.into_iter().take(2).map(|it| Fix::new(base, it)).collect(), notes)
}

fn stalls(before: &Report, after: &Report) -> bool {
    after.itl.max > (STALL_FACTOR * before.itl.max).max(STALL_MS)
}

/// A figure's name, its value, how to write it, and the least change that is worth telling.
type Figure = (&'static str, fn(&Report) -> f64, fn(f64) -> String, f64);

const LOWER_IS_BETTER: [Figure; 7] = [
    ("the longest gap", |it| it.itl.max, millis, 1.0),
    ("median TTFT", |it| it.overall.ttft.median, millis, 1.0),
    ("p99 TTFT", |it| it.overall.ttft.p99, millis, 1.0),
    ("p99 TPOT", |it| it.overall.tpot.p99, millis, 0.1),
    ("p99 E2E", |it| it.overall.e2e.p99, millis, 1.0),
    ("preemptions", |it| it.preemptions as f64, number, 3.0),
    (
        "lost requests",
        |it| (it.tally.rejected + it.tally.failed) as f64,
        |it| count(it as u64),
        1.0,
    ),
];

fn worse(before: &Report, after: &Report) -> Vec<String> {
    let risen = LOWER_IS_BETTER.into_iter().filter_map(|(name, value, show, least)| {
        let (from, to) = (value(before), value(after));
        let stall = if value(after) == after.itl.max && stalls(before, after) {
            "streams freeze: "
        } else {
            ""
        };
        (to > WORSE * from && to - from >= least)
            .then(|| format!("{stall}{name}, from {} to {}", show(from), show(to)))
    });
    let [from, to] = [before, after].map(|it| it.overall.first_admission_reused_ratio);
    let hits = (from - to > 0.03)
        .then(|| format!("prefix hits, from {} to {}", percent(from), percent(to)));
    risen.chain(hits).collect()
}
