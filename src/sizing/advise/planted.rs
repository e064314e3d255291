//! The diagnostician's test: healthy scenarios are drawn at random, and one cause is planted in
//! each. `PLANTED_FROM=N` draws other ones.

use std::sync::Arc;

use rand::RngExt;
use rayon::prelude::*;

use super::advise;
use crate::base::random::{self, Stream};
use crate::cluster::Setup;
use crate::input::Settings;
use crate::report::Cause::{self, *};
use crate::report::{Finished, Report};

const CAUSES: [Cause; 8] =
    [KvCapacity, SequenceSlots, TokenBudget, Router, Workers, PoolSplit, Link, SlowWorker];
const CASES_OF_EACH: usize = 26;
const FRESH_SEEDS: [u64; 3] = [1001, 1002, 1003];
const MODELS: [(&str, u32); 4] =
    [("llama-3.1-8b", 1), ("qwen3-32b", 2), ("llama-3.1-70b", 4), ("qwen3-30b-a3b", 2)];

fn run(settings: &Settings, set: &[String]) -> Report {
    let settings = settings.with(set).unwrap();
    let workload = settings.load(&mut |_| ()).unwrap().workload;
    Finished::run(Setup::clone(&settings.setup), &workload).unwrap().report
}

fn meets(settings: &Settings, set: &[String], seeds: &[u64]) -> bool {
    let on = |seed| run(settings, &[set, &[format!("seed={seed}")]].concat()).meets_objective();
    seeds.iter().all(|seed| on(seed) == Some(true))
}

fn pick<T: Copy>(stream: &mut Stream, items: &[T]) -> T {
    items[stream.random_range(0..items.len())]
}

struct Patient {
    settings: Settings,
    report: Report,
    workers: u32,
    /// The tokens of a mean request, and the most of any.
    context: (u32, u32),
}

impl Patient {
    /// At about half of the load that it can take, with room under an objective of its own.
    fn draw(cause: Cause, stream: &mut Stream) -> Self {
        let ((model, gpus), workers) = (pick(stream, &MODELS), stream.random_range(3..=6));
        let (input, output) = (stream.random_range(1000..5000), stream.random_range(60..240));
        let cluster = match matches!(cause, PoolSplit | Link)
            || cause != Router && stream.random_bool(0.15)
        {
            true => format!(
                "{{prefill: {{workers: {workers}}}, decode: {{workers: {}}}, kv_transfer: {{gigabytes_per_second: 100}}}}",
                stream.random_range(2..=4)
            ),
            false => format!("{{workers: {workers}}}"),
        };
        let (prefix, router) = match cause {
            Router => (format!("{{groups: {}, ratio: 0.9}}", stream.random_range(30..60)), "kv"),
            _ => ("null".into(), pick(stream, &["round_robin", "least_loaded", "kv"])),
        };
        let text = format!(
            "version: {}
workload:
  synthetic:
    requests: 400
    input_tokens: {{distribution: lognormal, mean: {input}, stddev: {}, max: {}}}
    output_tokens: {{mean: {output}, stddev: {}, max: {}}}
    shared_prefix: {prefix}
cluster: {cluster}
router: {{kind: {router}}}
engine: {{kind: {}}}
timing: {{model: {model}, tensor_parallel: {gpus}}}",
            pick(stream, &[1, 2, 2]),
            input / pick(stream, &[2, 4, 10]),
            3 * input,
            output / 4,
            2 * output,
            pick(stream, &["vllm", "vllm", "sglang"]),
        );
        let settings = Settings::parse(&text, &[]).unwrap();
        let most =
            run(&settings, &["workload.synthetic.rate=1000".into()]).overall.request_throughput;
        let rate = most * stream.random_range(0.4..0.65);
        let settings = settings.with(&[format!("workload.synthetic.rate={rate:.2}")]).unwrap();
        let (report, percentile) = (run(&settings, &[]), pick(stream, &[90, 95, 99]));
        let [ttft, tpot] = [report.overall.ttft, report.overall.tpot].map(|it| match percentile {
            90 => it.p90,
            95 => it.p95,
            _ => it.p99,
        });
        let room = stream.random_range(1.5..2.5);
        let slo = format!(
            "slo={{ttft_ms: {:.0}, tpot_ms: {:.1}, percentile: {percentile}}}",
            room * ttft,
            room * tpot
        );
        let context = (input + output, 3 * input + 2 * output);
        Self { settings: settings.with(&[slo]).unwrap(), report, workers, context }
    }

    fn plant(&self, cause: Cause, stream: &mut Stream) -> Vec<String> {
        let (figures, groups) = (&self.report.overall, &self.settings.setup.groups);
        let decoders = groups[groups.len() - 1].workers;
        let running = figures.request_throughput * figures.e2e.mean / 1e3 / f64::from(decoders);
        let too_few = running * stream.random_range(0.4..0.8);
        match cause {
            KvCapacity => {
                let tokens = (too_few * f64::from(self.context.0)) as u32;
                vec![format!("engine.kv_cache_tokens={}", tokens.max(self.context.1 + 128))]
            }
            SequenceSlots => vec![format!("engine.max_num_seqs={}", too_few.ceil())],
            TokenBudget => {
                let is_vllm = groups[0].engine.max_num_batched_tokens.is_some();
                let key = if is_vllm { "max_num_batched_tokens" } else { "chunked_prefill_size" };
                vec![format!("engine.{key}={}", pick(stream, &[64, 128, 256]))]
            }
            Router => vec![format!("router.kind={}", pick(stream, &["round_robin", "random"]))],
            Workers if groups.len() == 1 => vec![format!("cluster.workers={}", self.workers / 2)],
            Workers => ["prefill", "decode"].map(|pool| format!("cluster.{pool}.workers=1")).into(),
            PoolSplit => {
                let (short, long) = pick(stream, &[("prefill", "decode"), ("decode", "prefill")]);
                vec![
                    format!("cluster.{short}.workers=1"),
                    format!("cluster.{long}.workers={}", self.workers + decoders - 1),
                ]
            }
            Link => vec![format!(
                "cluster.kv_transfer.gigabytes_per_second={}",
                pick(stream, &[0.5, 1.0, 2.0])
            )],
            _ => {
                let (worker, factor) =
                    (stream.random_range(0..self.workers), stream.random_range(3..=6));
                vec![format!(
                    "events=[{{at: 0s, slow_worker: {{worker: {worker}, factor: {factor}}}}}]"
                )]
            }
        }
    }
}

#[derive(Debug)]
struct Outcome {
    planted: Cause,
    /// By the report of one run, and by the advice.
    suspected: Cause,
    named: Cause,
    is_mended: bool,
    plain_runs: f64,
}

/// None unless the scenario meets its objective as drawn, and misses it with the cause planted.
fn examine(planted: Cause, number: u64) -> Option<Outcome> {
    let mut stream = random::stream(number, planted.key(), 0);
    let patient = Patient::draw(planted, &mut stream);
    let plant = patient.plant(planted, &mut stream);
    let sick = patient.settings.with(&plant).unwrap();
    if !meets(&patient.settings, &[], &[0, 1, 2]) || meets(&sick, &[], &[0]) {
        return None;
    }
    let advice = advise(&sick, &sick.load(&mut |_| ()).unwrap().workload, Arc::default()).unwrap();
    let fix = advice.fixes.first();
    let outcome = Outcome {
        planted,
        suspected: advice.report.bottleneck.as_ref().unwrap().cause,
        named: advice.diagnosis.unwrap().cause,
        is_mended: fix.is_some_and(|fix| meets(&sick, &fix.set, &FRESH_SEEDS)),
        plain_runs: advice.plain_runs,
    };
    if outcome.named != planted || !outcome.is_mended {
        println!("case {number}: {plant:?}, {outcome:?}, {:?}", fix.map(|fix| &fix.set));
    }
    Some(outcome)
}

#[test]
fn the_planted_cause_is_named_and_the_first_fix_holds_on_fresh_seeds() {
    let first = std::env::var("PLANTED_FROM").map_or(0, |it| it.parse().unwrap());
    let cases =
        |&cause| (first..).filter_map(move |number| examine(cause, number)).take(CASES_OF_EACH);
    let outcomes: Vec<_> = CAUSES.par_iter().flat_map_iter(cases).collect();
    let share = |of: &[Outcome], holds: fn(&Outcome) -> bool| {
        of.iter().filter(|it| holds(it)).count() as f64 / of.len() as f64
    };
    let shares = |of: &[Outcome]| {
        [
            share(of, |it| it.suspected == it.planted),
            share(of, |it| it.named == it.planted),
            share(of, |it| it.is_mended),
        ]
    };
    for kind in outcomes.chunks(CASES_OF_EACH) {
        println!("{:?}: {:.2?}", kind[0].planted, shares(kind));
    }
    let [suspected, named, mended] = shares(&outcomes);
    let most_runs = outcomes.iter().map(|it| it.plain_runs).fold(0.0, f64::max);
    println!(
        "of {}: suspected {suspected:.3}, named {named:.3}, mended {mended:.3}; up to {most_runs:.0} runs",
        outcomes.len()
    );
    assert!(suspected >= 0.75 && named >= 0.9 && mended >= 0.9 && most_runs <= 100.0);
}
