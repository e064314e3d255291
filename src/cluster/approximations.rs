//! The combinations of settings that no recording of a real engine backs, and the rules that they
//! run by instead.

use super::{Group, Setup};
use crate::event::Role;
use crate::scenario::{CacheGroup, EngineKind};

impl Setup {
    /// A sentence for each that the scenario uses.
    pub fn approximations(&self) -> Vec<String> {
        let mut all = Vec::new();
        for sentence in self.groups.iter().flat_map(|group| self.approximations_in(group)) {
            if !all.contains(&sentence) {
                all.push(sentence);
            }
        }
        all
    }

    fn approximations_in(&self, group: &Group) -> Vec<String> {
        let (config, groups) = (&group.config, &group.config.layout.groups);
        let (hybrid, drafts) = (config.layout.is_hybrid(), config.draft_tokens() > 0);
        let used = |modes: &[(bool, &'static str)]| -> Vec<_> {
            modes.iter().filter(|mode| mode.0).map(|mode| mode.1).collect()
        };
        let modes = [
            (config.async_scheduling, "async scheduling"),
            (config.stages > 1, "a pipeline"),
            (hybrid, "a hybrid cache"),
            (drafts, "speculation"),
        ];
        let settings = used(&[
            (group.role != Role::Aggregated, "disaggregation"),
            (self.storage.is_some(), "KV tiers"),
            (config.dp_size > 1, "data-parallel ranks"),
        ]);
        let others: Vec<_> = groups.iter().filter(|&&kind| kind != CacheGroup::Full).collect();
        let is_mixed = groups.len() - others.len() > 1 || others.iter().any(|it| *it != others[0]);

        let (mut said, any) = (Vec::new(), used(&modes));
        let mut say = |applies: bool, what: &str, how: &str| {
            said.extend(applies.then(|| format!("{what} is approximated: {how}")));
        };
        let (kind, own_rules) = (config.kind, "each follows its own recorded rules");
        let unheard =
            group.router.use_kv_events == Some(true) && !groups.contains(&CacheGroup::Full);
        say(unheard, "KV routing with no full cache group", "the router hears of no cached blocks");
        let under = |modes: &[&str], engine| format!("{} under {engine}", modes.join(" with "));
        let drafting = "drafts cost no token budget, and take blocks only for the pass";
        match kind {
            EngineKind::Vllm => {
                say(used(&modes[1..]).len() > 1, &used(&modes[1..]).join(" with "), own_rules);
                say(is_mixed, "this mix of cache groups", own_rules);
                let threshold = group.engine.long_prefill_token_threshold.filter(|&cap| cap > 0);
                let least = config.token_budget().min(threshold.unwrap_or(u32::MAX));
                let what = "speculation with a token limit of no more than its drafts";
                say(least <= config.draft_tokens(), what, "the drafts are cut to fit");
            }
            EngineKind::Trtllm => {
                let borrowed = used(&modes[..3]);
                say(
                    !borrowed.is_empty(),
                    &under(&borrowed, "TensorRT-LLM"),
                    "it follows vLLM's rules",
                );
                say(drafts, "speculation under TensorRT-LLM", drafting);
            }
            EngineKind::Sglang => {
                let how = "a request decodes again when its token has left the last stage";
                say(config.stages > 1, "a pipeline under SGLang", how);
                let how = "each request keeps its windows and states beside the radix tree, and hits as \
                           with full attention";
                say(hybrid, "a hybrid cache under SGLang", how);
                say(drafts, "speculation under SGLang", drafting);
            }
            EngineKind::Static => {
                say(true, "static batching", "it follows the papers, and no engine");
                say(drafts, "speculation under static batching", drafting);
            }
        }
        if let Some(placed) = group.timing.deployment() {
            let cache = format!("the cache of {}", placed.model_name);
            let how = placed.cache_approximation().filter(|_| *groups == placed.cache_groups());
            say(how.is_some(), &cache, how.unwrap_or_default());
            let how = "it is one full group, which keeps all that windows have left behind, and has \
                       any recurrent states beside it";
            say(!hybrid && placed.cache_groups() != *groups, &cache, how);
        }
        let what = format!("{} with {}", any.join(" and "), settings.join(" and "));
        say(
            !any.is_empty() && !settings.is_empty(),
            &what,
            "each scheduler follows the rules recorded for one that stands alone",
        );
        said
    }
}
