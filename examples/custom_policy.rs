//! Plugs in a placement policy, and sets it against the built-in routers.
//!
//! `cargo run --example custom_policy`

use kvscope::{Candidate, Error, Placement, PlacementPolicy, Scenario};

/// Goes where most of the prompt is cached, among the workers that are not much busier than the
/// idlest one.
struct BoundedAffinity {
    slack: u32,
}

impl PlacementPolicy for BoundedAffinity {
    fn choose(&self, _: &Placement, candidates: &[Candidate]) -> usize {
        let idlest = candidates.iter().map(|candidate| candidate.in_flight).min().unwrap_or(0);
        (0..candidates.len())
            .filter(|&index| candidates[index].in_flight <= idlest + self.slack)
            .min_by_key(|&index| {
                let candidate = &candidates[index];
                (std::cmp::Reverse(candidate.overlap_blocks), candidate.in_flight)
            })
            .unwrap_or(0)
    }
}

fn main() -> Result<(), Error> {
    // Without its event, which changes the router in the middle of the run.
    let scenario = Scenario::open("kv-routing")?.with("events", "null")?;
    let contenders = [
        ("round_robin", scenario.with("router.kind", "round_robin")?),
        ("kv", scenario.with("router.kind", "kv")?),
        ("bounded affinity", scenario.with_policy(BoundedAffinity { slack: 8 })),
    ];
    for (name, scenario) in contenders {
        let report = scenario.run()?;
        let figure = |key| report.get(key).unwrap_or(f64::NAN);
        let hits = 100.0 * figure("first_admission_prefix_cache_reused_ratio");
        println!(
            "{name:<17} prefix hits {hits:3.0}%   mean TTFT {:6.0} ms",
            figure("mean_ttft_ms")
        );
    }
    Ok(())
}
