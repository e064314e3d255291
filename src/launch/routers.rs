//! The programs that stand before the servers, and how each is told its policy.

use serde_json::json;

use super::quoted;
use crate::router::Rules;
use crate::scenario::{EngineKind, Role, RouterSettings};

pub struct Router {
    pub name: &'static str,
    /// The flag that chooses the policy.
    pub flag: &'static str,
    /// Pairs of that flag's word and `router.kind`.
    pub policies: &'static [(&'static str, &'static str)],
    /// A flag, the key of `router` that takes its value, and the kind that has that key.
    pub keys: &'static [(&'static str, &'static str, &'static str)],
}

pub const SGLANG_GATEWAY: Router = Router {
    name: "SGLang's gateway",
    flag: "--policy",
    policies: &[
        ("round_robin", "round_robin"),
        ("random", "random"),
        ("cache_aware", "cache_aware"),
        ("power_of_two", "power_of_two"),
    ],
    keys: &[
        ("--cache-threshold", "cache_threshold", "cache_aware"),
        ("--balance-abs-threshold", "balance_abs_threshold", "cache_aware"),
        ("--balance-rel-threshold", "balance_rel_threshold", "cache_aware"),
        ("--eviction-interval-secs", "eviction_interval_secs", "cache_aware"),
        ("--max-tree-size", "max_tree_size", "cache_aware"),
    ],
};

pub const PRODUCTION_STACK: Router = Router {
    name: "the router of vLLM's production stack",
    flag: "--routing-logic",
    policies: &[("roundrobin", "round_robin"), ("session", "session")],
    keys: &[("--session-key", "session_key", "session")],
};

pub const DYNAMO: Router = Router {
    name: "Dynamo's frontend",
    flag: "--router-mode",
    policies: &[
        ("kv", "kv"),
        ("round-robin", "round_robin"),
        ("random", "random"),
        ("least-loaded", "least_loaded"),
    ],
    keys: &[
        ("--router-temperature", "temperature", "kv"),
        ("--router-queue-threshold", "queue_threshold", "kv"),
    ],
};

impl Router {
    /// The program that has this policy, the engine's own first, and its word for it.
    pub fn of(
        settings: &RouterSettings,
        engine: EngineKind,
    ) -> Option<(&'static Self, &'static str)> {
        let kind = json!(settings.kind.unwrap_or_default());
        let routers = match engine {
            EngineKind::Sglang => [&SGLANG_GATEWAY, &PRODUCTION_STACK, &DYNAMO],
            _ => [&PRODUCTION_STACK, &SGLANG_GATEWAY, &DYNAMO],
        };
        routers.into_iter().find_map(|router| {
            router.policies.iter().find(|(_, ours)| kind == *ours).map(|(word, _)| (router, *word))
        })
    }

    /// Each with the key of `router` that it stands for.
    pub fn flags(&self, policy: &str, settings: &RouterSettings) -> Vec<(&'static str, String)> {
        let bare = RouterSettings { kind: settings.kind, ..RouterSettings::default() };
        let (settings, usual) =
            (json!(settings), json!(Rules::new(&bare, Role::Aggregated).settings()));
        let value = |key: &str| {
            settings[key].as_f64().map(|it| it.to_string()).or(settings[key].as_str().map(quoted))
        };
        let is_telling = |key: &str| settings[key].is_string() || settings[key] != usual[key];
        let keys =
            self.keys.iter().filter(|(_, key, kind)| settings["kind"] == *kind && is_telling(key));
        let tuning =
            keys.filter_map(|(flag, key, _)| Some((*key, format!("{flag} {}", value(key)?))));
        [("kind", format!("{} {policy}", self.flag))].into_iter().chain(tuning).collect()
    }
}
