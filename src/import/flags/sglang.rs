//! SGLang's flags that take more than a row of the table.

use super::Reader;
use super::parse::Known::{self, Switch, Valued};
use crate::import::facts::*;
use crate::launch::DP_ATTENTION_CONSERVATIVENESS;

pub const FLAGS: &[Known] = &[
    Valued("--attn-dp-size --attention-data-parallel-size"),
    Switch("--enable-dp-attention"),
    Valued("--ep-size --expert-parallel-size --ep"),
    Switch("--enable-ep-moe"),
    Valued("--moe-a2a-backend"),
    Valued("--load-balance-method"),
    Valued("--attention-backend"),
    Valued("--radix-eviction-policy"),
    Switch("--enable-hierarchical-cache --enable-hicache"),
    Valued("--hicache-ratio"),
    Valued("--hicache-size"),
    Valued("--speculative-algorithm"),
    Valued("--speculative-draft-model-path --speculative-draft-model"),
    Valued("--speculative-num-steps"),
    Valued("--speculative-eagle-topk"),
    Valued("--disaggregation-transfer-backend"),
];

const TENSOR_PARALLEL: &str = "timing.tensor_parallel";
const CONSERVATIVENESS: &str = "engine.schedule_conservativeness";

impl Reader<'_> {
    pub(super) fn sglang_rules(&mut self) {
        let flags = self.flags;
        self.divide_among_ranks();
        self.sglang_experts();
        self.sglang_speculation();
        self.sglang_host_tier();
        let page = match flags.text("--attention-backend") {
            Some("trtllm_mha" | "trtllm_mla" | "flashmla") => Some(64),
            Some("fa4") => Some(128),
            other => other.map(|_| 1),
        };
        if let Some(page) = page {
            self.facts.imply(BLOCK_SIZE, page, flags.origin("--attention-backend"));
        }
        match flags.text("--load-balance-method") {
            None | Some("auto" | "round_robin" | "follow_bootstrap_room") => {}
            Some("total_requests") => self.set(BALANCER, "least_loaded", "--load-balance-method"),
            Some(_) => self.unmodelled("--load-balance-method"),
        }
        if flags.text("--radix-eviction-policy").is_some_and(|policy| policy != "lru") {
            self.unmodelled("--radix-eviction-policy");
        }
    }

    /// Under DP attention, the flags count over all the ranks.
    fn divide_among_ranks(&mut self) {
        let stated = self.number("--attn-dp-size", ENGINES).filter(|&ranks| ranks > 1.0);
        let (ranks, flag) = match stated {
            Some(ranks) => (ranks, "--attn-dp-size"),
            None if self.flags.is_on("--enable-dp-attention") => {
                (self.facts.count(ENGINES), "--enable-dp-attention")
            }
            None => return,
        };
        if ranks < 2.0 {
            return;
        }
        if stated.is_some() && self.facts.count(ENGINES) > 1.0 && !self.flags.are_resolved {
            self.set(REPLICAS, self.facts.count(ENGINES), "--dp-size");
        }
        self.set(ENGINES, ranks, flag);
        self.set(DP_ATTENTION, true, flag);
        // SGLang has already divided the chunk, and scaled conservativeness, in what it lists.
        let keys = [TENSOR_PARALLEL, SEQUENCES, "engine.chunked_prefill_size"];
        for key in &keys[..if self.flags.are_resolved { 2 } else { 3 }] {
            if let Some(all) = self.facts.number(key).filter(|&all| all > 0.0) {
                let origin = format!("{}, over {ranks} ranks", self.facts.origin(key));
                self.facts.set(key, (all / ranks).floor().max(1.0), origin, self.trust);
            }
        }
        if !self.flags.are_resolved {
            let given = self.facts.number(CONSERVATIVENESS).unwrap_or(1.0);
            let scaled = (given * DP_ATTENTION_CONSERVATIVENESS * 1e3).round() / 1e3;
            self.set(CONSERVATIVENESS, scaled, flag);
        }
    }

    fn sglang_experts(&mut self) {
        let key = "timing.expert_parallel";
        if self.number("--ep-size", key).is_some_and(|size| size > 1.0) {
            self.set(key, true, "--ep-size");
        } else if self.flags.is_on("--enable-ep-moe") {
            self.set(key, true, "--enable-ep-moe");
        } else if self.flags.text("--moe-a2a-backend").is_some_and(|backend| backend != "none") {
            self.set(key, true, "--moe-a2a-backend");
        }
    }

    fn sglang_speculation(&mut self) {
        let Some(algorithm) = self.flags.text("--speculative-algorithm") else {
            self.facts.remove(DRAFTS);
            return;
        };
        if algorithm.eq_ignore_ascii_case("ngram") {
            self.set("timing.draft_layers", 0, "--speculative-algorithm");
        }
        // A tree of drafts gains no more than its depth.
        let is_tree = self.number("--speculative-eagle-topk", DRAFTS).is_some_and(|it| it > 1.0);
        if is_tree {
            self.unmodelled("--speculative-eagle-topk");
        }
        if is_tree || !self.facts.has(DRAFTS) {
            self.copy("--speculative-num-steps", DRAFTS);
        }
        if !self.facts.has(DRAFTS) {
            self.facts.imply(DRAFTS, 3, "assumed");
            self.notes.assume("three draft tokens, since no source says", format!("{DRAFTS}=N"));
        }
    }

    fn sglang_host_tier(&mut self) {
        if !self.flags.is_on("--enable-hierarchical-cache") {
            self.facts.remove("kv_tiers.offload");
        } else if let Some(gb) = self.number("--hicache-size", HOST_BYTES).filter(|&gb| gb > 0.0) {
            // The flag is for each GPU of a rank.
            self.set(HOST_BYTES, gb * 1e9 * self.facts.count(TENSOR_PARALLEL), "--hicache-size");
        } else {
            self.copy("--hicache-ratio", HOST_RATIO);
            self.facts.imply(HOST_RATIO, 2, self.flags.origin("--enable-hierarchical-cache"));
        }
    }
}
