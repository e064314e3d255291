//! The scenarios that are embedded in the binary.

/// What the dashboard runs when it is given nothing.
pub const DEFAULT_SCENARIO: &str = "rush-hour";

#[derive(Clone, Copy, Debug)]
pub struct Builtin {
    pub name: &'static str,
    /// The file, with its comments.
    pub text: &'static str,
}

macro_rules! builtins {
    ($($name:literal),+ $(,)?) => {
        &[$(Builtin { name: $name, text: include_str!(concat!("../../scenarios/", $name, ".yaml")) }),+]
    };
}

/// In the order of a course: each builds on those before it.
pub const BUILTINS: &[Builtin] = builtins![
    "rush-hour",
    "tour",
    "tiny",
    "static-batching",
    "steady",
    "burst",
    "preemption-storm",
    "prefix-caching",
    "chunked-prefill",
    "async-scheduling",
    "hybrid-cache",
    "pipeline",
    "kv-routing",
    "sglang-radix",
    "mixed-engines",
    "router-queue",
    "stale-routing",
    "disaggregated",
    "kv-tiers",
    "agents",
    "autoscaling",
    "faults"
];

impl Builtin {
    pub fn named(name: &str) -> Option<&'static Self> {
        BUILTINS.iter().find(|builtin| builtin.name == name)
    }

    /// What it teaches, in one line: the comment that opens the file.
    pub fn lesson(&self) -> &'static str {
        self.text.lines().next().unwrap_or_default().trim_start_matches("# ")
    }
}
