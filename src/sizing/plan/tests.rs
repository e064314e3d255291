//! The search for a layout, held to an exhaustive grid that knows nothing of it.

use std::sync::Arc;

use super::{Choices, Goal, Question};
use crate::input::Settings;
use crate::sizing::search::Search;

const SEEDS: u32 = 2;

/// Every aggregated and disaggregated layout of tensor-parallel workers on exactly `gpus`.
fn grid(gpus: u32) -> Vec<Vec<String>> {
    let sizes = |gpus: u32| {
        [1, 2, 4, 8]
            .into_iter()
            .filter(move |&tp| gpus.is_multiple_of(tp))
            .map(move |tp| (tp, gpus / tp))
    };
    let mut layouts = Vec::new();
    for (tp, workers) in sizes(gpus) {
        for budget in [512, 2048, 8192, 16_384] {
            let slots = budget.min(1024);
            layouts.push(format!(
                "timing.tensor_parallel={tp} cluster.workers={workers} engine.max_num_batched_tokens={budget} engine.max_num_seqs={slots}"
            ));
        }
    }
    for prefill_gpus in 1..gpus {
        for (prefill, decode) in sizes(prefill_gpus)
            .flat_map(|it| sizes(gpus - prefill_gpus).map(move |other| (it, other)))
        {
            let pool = |name, (tp, workers)| {
                format!(
                    "cluster.{name}.timing.tensor_parallel={tp} cluster.{name}.workers={workers}"
                )
            };
            let link = 50 * prefill.0.min(decode.0);
            layouts.push(format!(
                "{} {} cluster.kv_transfer.gigabytes_per_second={link}",
                pool("prefill", prefill),
                pool("decode", decode)
            ));
        }
    }
    layouts.iter().map(|layout| layout.split(' ').map(String::from).collect()).collect()
}

#[test]
fn the_search_is_as_cheap_as_an_exhaustive_grid() {
    let cases = [
        (
            "llama-3.1-8b",
            "rate: 30, input_tokens: 2000, output_tokens: 40",
            "ttft_ms: 400, tpot_ms: 20",
        ),
        (
            "llama-3.1-8b",
            "rate: 15, input_tokens: 6000, output_tokens: 60",
            "ttft_ms: 900, max_gap_ms: 40",
        ),
        ("llama-3.1-8b", "rate: 10, input_tokens: 500, output_tokens: 200", "tpot_ms: 6"),
        (
            "qwen3-32b",
            "rate: 6, input_tokens: 3000, output_tokens: 80",
            "ttft_ms: 1500, tpot_ms: 30",
        ),
        ("qwen3-32b", "rate: 4, input_tokens: {mean: 2000}, output_tokens: 50", "ttft_ms: 500"),
        ("llama-3.1-70b", "rate: 3, input_tokens: 2000, output_tokens: 60", "e2e_ms: 3500"),
    ];
    for (model, traffic, slo) in cases {
        let text = format!(
            "version: 2\nworkload: {{synthetic: {{requests: 120, {traffic}}}}}\n\
             timing: {{model: {model}, tensor_parallel: 4}}\nslo: {{{slo}, percentile: 90}}"
        );
        let settings = Settings::parse(&text, &[]).unwrap();
        let workload = settings.load(&mut |_| ()).unwrap().workload;
        let search = || Search::new(&settings, &workload, SEEDS, Arc::default());
        let choices = Choices::new(Vec::new(), &[]).unwrap();
        let question = Question::new(settings.setup.clone(), Goal::Layout, choices, 64).unwrap();
        let plan = question.answer(&search()).unwrap();
        let (answer, judge) = (plan.shown().unwrap(), search());
        assert!(judge.holds(&answer.set), "{text}");
        let cheapest = (1..=16).find(|&gpus| grid(gpus).iter().any(|set| judge.holds(set)));
        assert_eq!(Some(answer.gpus()), cheapest.map(u64::from), "{text}\n{:?}", answer.set);
    }
}
