use super::*;

fn said(json: Value, server: Server, longest_prompt: u32) -> String {
    trust(&settings(json.clone()), &timing_on(json, server), longest_prompt)
}

#[test]
fn a_measured_case_gets_its_own_errors() {
    let json = json!({"model": "llama-3.1-70b", "tensor_parallel": 4, "precision": "fp8"});
    let said = said(json, version_2(), 8000);
    assert!(said.contains("benchmarks of llama-3.1-70b on h100-sxm, the median error"), "{said}");
    assert!(!said.contains("Outside"), "{said}");
}

#[test]
fn no_error_is_claimed_for_far_longer_prompts() {
    let json = json!({"model": "llama-3.1-70b", "tensor_parallel": 4, "precision": "fp8"});
    let [near, far] = [9000, 123_000].map(|prompt| said(json.clone(), version_2(), prompt));
    assert!(near.contains("% in TTFT") && near.contains("(these reach 9,000)"), "{near}");
    assert!(!far.contains('%') && far.starts_with("No error is known"), "{far}");
}

#[test]
fn whatever_was_not_measured_is_named() {
    let (usual, stages) = (version_2(), Server { stages: 2, ..version_2() });
    for (json, server, prompt, parts) in [
        (json!({"model": "qwen3-8b"}), usual, 1, ["of dense models", "this model (qwen3-8b)"]),
        (json!({"gpu": "mi300x"}), usual, 1, ["of dense models", "this GPU (mi300x)"]),
        (json!({"gpu": "b300"}), usual, 1, ["of dense models", ": llama-3.1-8b on b300-sxm."]),
        (json!({"tensor_parallel": 16}), usual, 1, ["(tensor_parallel 16)", "between nodes"]),
        (json!({"precision": "int4"}), stages, 1, ["its weights in int4", "a pipeline"]),
        (json!({}), usual, 100_000, ["prompts over", "(these reach 100,000)"]),
        (json!({"model": "qwen3.5-27b"}), usual, 1, ["mix of layers", "this model"]),
        (json!({"model": "gpt-oss-20b"}), usual, 1, ["with sliding windows", "this model"]),
    ] {
        let said = said(json, server, prompt);
        assert!(parts.iter().all(|part| said.contains(part)), "{said}");
    }
}

#[test]
fn the_manual_states_the_errors_of_the_built_in_fit() {
    for (family, errors) in &crate::timing::trust::FIT.families {
        let cells =
            [errors.tpot, errors.ttft].map(|[median, tail]| format!("{median:.1}% / {tail:.0}%"));
        let cells = cells.join(" | ");
        assert!(include_str!("../../../docs/timing.md").contains(&cells), "{family:?}: {cells}");
    }
}
