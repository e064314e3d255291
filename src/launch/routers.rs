//! The programs that stand before the servers, and how each is told its policy.

use serde_json::json;

use crate::scenario::{EngineKind, RouterSettings};

pub struct Router {
    pub name: &'static str,
    /// The flag that chooses the policy.
    pub flag: &'static str,
    /// Pairs of that flag's word and `router.kind`.
    pub policies: &'static [(&'static str, &'static str)],
    /// Pairs of a flag and the key of `router` that takes its value.
    pub keys: &'static [(&'static str, &'static str)],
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
    keys: &[],
};

pub const PRODUCTION_STACK: Router = Router {
    name: "the router of vLLM's production stack",
    flag: "--routing-logic",
    policies: &[("roundrobin", "round_robin"), ("session", "session")],
    keys: &[],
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
    keys: &[],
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
        let settings = json!(settings);
        let tuning = self
            .keys
            .iter()
            .filter_map(|(flag, key)| Some((*key, format!("{flag} {}", settings[key].as_f64()?))));
        [("kind", format!("{} {policy}", self.flag))].into_iter().chain(tuning).collect()
    }
}
