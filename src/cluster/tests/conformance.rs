//! Every pass of every recording of the real schedulers, as `run --passes` writes it.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::{Run, simulation};
use crate::export::passes::PassLog;

const FIELDS: [&str; 10] = [
    "t",
    "formed",
    "scheduled",
    "drafts",
    "preempted",
    "finished",
    "cached",
    "used_blocks",
    "running",
    "waiting",
];

fn recordings(folder: &str, prefix: &str) -> Vec<PathBuf> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join(folder);
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let named = |path: &PathBuf| path.file_name().unwrap().to_str().unwrap().starts_with(prefix);
    paths.filter(named).filter(|path| path.extension().is_some_and(|it| it == "json")).collect()
}

/// An error says where it first differs.
fn replay(path: &Path) -> Result<(), String> {
    let case: Value = serde_json::from_slice(&fs::read(path).unwrap()).unwrap();
    let scenario = json!({
        "workload": {"requests": case["requests"], "block_size": case["trace_block_size"]},
        "engine": case["engine"],
        "timing": {"kind": "constant", "pass_ms": 1},
    });
    let start = simulation(&super::parse(&format!("{scenario} # timing:"), &[]));
    let mut log = PassLog::new(Vec::new(), &start);
    let stepped = Run::finish(start.clone(), &mut log);
    let log = log.finish().unwrap();
    let ours: Vec<Value> =
        serde_json::Deserializer::from_slice(&log).into_iter().flatten().collect();
    // A case that the real engine never finishes has no passes, and need only end.
    let theirs = case["passes"].as_array().unwrap_or(&ours);
    for (number, (ours, theirs)) in ours.iter().zip(theirs).enumerate() {
        for field in FIELDS {
            let left_out = if field == "formed" { &theirs["t"] } else { &json!({}) };
            // As text, since the order of the keys is the order of scheduling.
            let (our, their) =
                (ours[field].to_string(), theirs.get(field).unwrap_or(left_out).to_string());
            if our != their {
                return Err(format!(
                    "pass {number}, t = {}: {field} is {our}, not {their}",
                    ours["t"]
                ));
            }
        }
    }
    if ours.len() != theirs.len() {
        return Err(format!("{} passes, not {}", ours.len(), theirs.len()));
    }
    let same = Run::finish(start, &mut ()).requests == stepped.requests;
    same.then_some(()).ok_or_else(|| "the shortcuts change the result".into())
}

/// Returns how many there were.
fn replay_all(folder: &str, prefix: &str) -> usize {
    let paths = recordings(folder, prefix);
    let differs = |path: &PathBuf| {
        let outcome =
            std::panic::catch_unwind(|| replay(path)).unwrap_or(Err("it panicked".into()));
        Some(format!("{}: {}", path.display(), outcome.err()?))
    };
    let differences: Vec<_> = paths.iter().filter_map(differs).collect();
    assert!(
        differences.is_empty(),
        "{} of {} differ:\n{}",
        differences.len(),
        paths.len(),
        differences.join("\n")
    );
    paths.len()
}

macro_rules! folders {
    ($($test:ident: $folder:literal, $cases:literal;)+) => {$(
        #[test]
        fn $test() {
            assert_eq!(replay_all(concat!("tests/recordings/", $folder), ""), $cases);
        }
    )+};
}

folders! {
    vllm_matches: "vllm", 96;
    vllm_matches_with_async_scheduling: "vllm-async", 45;
    vllm_matches_with_hybrid_caches: "vllm-hybrid", 48;
    vllm_matches_in_a_pipeline: "vllm-pipeline", 41;
    vllm_matches_with_speculation: "vllm-speculative", 41;
    vllm_matches_on_generated_cases: "own/vllm", 20;
    sglang_matches: "sglang", 68;
    sglang_matches_with_overlap: "sglang-overlap", 49;
    sglang_matches_on_generated_cases: "own/sglang", 20;
}

#[test]
#[ignore = "needs ../shared"]
fn shared_vllm_matches_on_a_public_trace() {
    let folders = ["vllm", "vllm-async", "vllm-hybrid", "vllm-pipeline", "vllm-speculative"];
    let replayed =
        folders.map(|name| replay_all(&format!("../shared/conformance/{name}"), "mooncake-"));
    assert_eq!(replayed, [4, 1, 3, 1, 1]);
}

#[test]
#[ignore = "checks the folder that KVSCOPE_RECORDINGS names"]
fn new_recordings_match() {
    assert!(replay_all(&std::env::var("KVSCOPE_RECORDINGS").unwrap(), "") > 0);
}
