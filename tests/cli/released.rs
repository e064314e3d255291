//! What release 0.1.0 wrote, in `tests/released`, still opens.

use crate::support::Sandbox;

const SWEEP: &str = "sweep sweep.yaml --vary cluster.workers=1,4 --seeds 2 --jobs 1 --json";
const RUNS: &str = include_str!("../released/runs.jsonl");
const SPECULATIVE_RUNS: &str = include_str!("../released/speculative-runs.jsonl");

fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("sweep.yaml", include_str!("../released/sweep.yaml"));
    sandbox
}

#[test]
fn a_released_sweep_merges_and_resumes_to_the_same_figures() {
    let sandbox = sandbox();
    let merged = sandbox.write("runs.jsonl", RUNS).run("sweep --merge runs.jsonl --json").json();
    let unfinished: String = RUNS.split_inclusive('\n').take(2).collect();
    let resumed =
        sandbox.write("runs.jsonl", &unfinished).run(&format!("{SWEEP} --resume runs.jsonl"));
    assert!(resumed.stderr.contains("resuming after 1 run"), "{resumed:?}");
    let resumed = resumed.json();
    assert!(sandbox.read("runs.jsonl").starts_with(&unfinished));
    for point in 0..2 {
        let (then, now) = (&merged["points"][point]["mean"], &resumed["points"][point]["mean"]);
        assert!(then["mean_ttft_ms"].is_number());
        for (key, value) in then.as_object().unwrap() {
            assert_eq!(&now[key], value, "{key}");
        }
    }
}

#[test]
fn a_released_sweep_of_results_since_corrected_merges_but_is_not_continued() {
    let sandbox = sandbox();
    sandbox.write("runs.jsonl", SPECULATIVE_RUNS).run("sweep --merge runs.jsonl").ok();
    let sweep = format!("{SWEEP} --set engine.speculative.draft_tokens=2 --resume");
    let corrected = ["corrected", "speculative decoding under vLLM", "another file"];
    sandbox.run(&format!("{sweep} runs.jsonl")).refused(&corrected);
    assert_eq!(sandbox.read("runs.jsonl"), SPECULATIVE_RUNS);
    sandbox.run(&format!("{sweep} new.jsonl")).ok();
    sandbox.run("sweep --merge new.jsonl runs.jsonl").refused(&corrected[..2]);
}
