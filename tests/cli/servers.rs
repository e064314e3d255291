//! The requests of two benchmarks of a real vLLM server, replayed with its true pass times.

use crate::support::{Sandbox, number};

#[test]
fn a_real_servers_latencies_are_reproduced() {
    for (name, ttft_ms, itl_ms) in
        [("shared-prefixes", 458.9, 119.28), ("kv-starved", 11_431.3, 123.66)]
    {
        let mut run = Sandbox::new().command("run --json");
        run.current_dir(env!("CARGO_MANIFEST_DIR")).arg(format!("tests/servers/{name}.yaml"));
        let report = serde_json::from_slice(&run.output().unwrap().stdout).unwrap();
        let error = |key, measured: f64| number(&report, key) / measured - 1.0;
        let errors = (error("mean_ttft_ms", ttft_ms), error("mean_itl_ms", itl_ms));
        assert!(errors.0.abs() < 0.07 && errors.1.abs() < 0.03, "{name}: {errors:?}");
    }
}
