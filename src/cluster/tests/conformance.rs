//! Every pass of every recording of the real schedulers, as `run --passes` writes it.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::{Run, simulation};
use crate::export::passes::PassLog;

const FIELDS: [&str; 7] =
    ["scheduled", "preempted", "finished", "cached", "used_blocks", "running", "waiting"];

fn recordings(folder: &str, prefix: &str) -> Vec<PathBuf> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join(folder);
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let named = |path: &PathBuf| path.file_name().unwrap().to_str().unwrap().starts_with(prefix);
    paths.filter(named).collect()
}

fn replay(path: &Path) {
    let case: Value = serde_json::from_slice(&fs::read(path).unwrap()).unwrap();
    let scenario = json!({
        "workload": {"requests": case["requests"], "block_size": case["trace_block_size"]},
        "engine": case["engine"],
        "timing": {"kind": "constant", "pass_ms": 1},
    });
    let start = simulation(&super::parse(&format!("{scenario} # timing:"), &[]));
    let mut log = Vec::new();
    let stepped = Run::finish(start.clone(), &mut PassLog::new(&mut log, &start));
    let ours: Vec<Value> =
        serde_json::Deserializer::from_slice(&log).into_iter().flatten().collect();
    let theirs = case["passes"].as_array().unwrap();
    for (ours, theirs) in ours.iter().zip(theirs) {
        let at = format!("{}, t = {}", path.display(), theirs["t"]);
        assert_eq!(ours["t"].as_f64(), theirs["t"].as_f64(), "{at}");
        for field in FIELDS {
            // As text, since the order of the keys is the order of scheduling.
            assert_eq!(ours[field].to_string(), theirs[field].to_string(), "{field} in {at}");
        }
    }
    assert_eq!(ours.len(), theirs.len(), "{}", path.display());
    assert_eq!(Run::finish(start, &mut ()).requests, stepped.requests, "{}", path.display());
}

fn replay_all(folder: &str, prefix: &str, expected: usize) {
    let paths = recordings(folder, prefix);
    assert_eq!(paths.len(), expected);
    paths.iter().for_each(|path| replay(path));
}

#[test]
fn vllm_follows_each_rule() {
    replay_all("tests/recordings/vllm", "rule-", 36);
}

#[test]
fn vllm_matches_under_tight_memory() {
    replay_all("tests/recordings/vllm", "random-", 60);
}

#[test]
fn sglang_follows_each_rule() {
    replay_all("tests/recordings/sglang", "rule-", 28);
}

#[test]
fn sglang_matches_under_tight_memory() {
    replay_all("tests/recordings/sglang", "random-", 40);
}

#[test]
#[ignore = "needs ../shared"]
fn shared_vllm_matches_on_a_public_trace() {
    replay_all("../shared/conformance/vllm", "mooncake-", 4);
}
