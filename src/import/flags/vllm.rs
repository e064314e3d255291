//! vLLM's flags that take more than a row of the table.

use super::Reader;
use super::parse::Known::{self, Switch, Valued};
use crate::import::facts::*;
use crate::launch::GIB;

pub const FLAGS: &[Known] = &[
    Valued("--speculative-config -sc"),
    Valued("--spec-method"),
    Valued("--spec-model"),
    Valued("--spec-tokens"),
    Valued("--kv-transfer-config"),
    Valued("--kv-offloading-size"),
    Valued("--kv-offloading-backend"),
    Valued("--max-num-queued-reqs"),
    Valued("--max-num-scheduled-tokens"),
    Valued("--max-num-active-seqs"),
    Valued("--performance-mode"),
    Valued("--all2all-backend"),
    Valued("--api-server-count -asc"),
    Valued("--data-parallel-size-local -dpl"),
    Valued("--data-parallel-rank -dpn"),
    Valued("--data-parallel-start-rank -dpr"),
    Valued("--data-parallel-backend -dpb"),
    Switch("--data-parallel-external-lb -dpe"),
    Switch("--data-parallel-hybrid-lb -dph"),
    Switch("--headless"),
    Switch("--enable-extensible-kv-cache"),
    Switch("--is-prefill-worker"),
    Switch("--is-decode-worker"),
];

/// LMCache's host memory, unless its environment says otherwise.
const LMCACHE_GIB: f64 = 5.0;

impl Reader<'_> {
    pub(super) fn vllm_rules(&mut self) {
        let flags = self.flags;
        self.copy("--max-num-queued-reqs", REQUEST_LIMIT);
        self.copy("--max-num-scheduled-tokens", SCHEDULED_TOKENS);
        self.copy("--max-num-active-seqs", ACTIVE_SEQUENCES);
        self.copy("--api-server-count", API_SERVERS);
        if let Some(gib) = self.number("--kv-offloading-size", HOST_BYTES) {
            self.set(HOST_BYTES, gib * GIB, "--kv-offloading-size");
        }
        if flags.text("--performance-mode") == Some("throughput") {
            self.set(THROUGHPUT_MODE, true, "--performance-mode");
        }
        if *flags.get("--enable-extensible-kv-cache") == false {
            self.set(FIXED_CACHE, true, "--enable-extensible-kv-cache");
        }
        if let Some(backend) = flags.text("--all2all-backend") {
            self.unmodelled("--all2all-backend");
            if ["deepep_low_latency", "pplx", "nixl_ep"].contains(&backend) {
                self.set(BATCHED_EXPERTS, true, "--all2all-backend");
            }
        }
        self.vllm_nodes();
        self.vllm_speculation();
        self.vllm_connector();
    }

    /// A command that has only some of the engines is one of several.
    fn vllm_nodes(&mut self) {
        let flag = "--data-parallel-size-local";
        let has_rank = !self.flags.get("--data-parallel-rank").is_null();
        let local = self.number(flag, NODES).or(has_rank.then_some(1.0));
        if let Some(local) = local.filter(|&local| local >= 1.0) {
            self.set(NODES, (self.facts.count(ENGINES) / local).ceil(), flag);
        }
    }

    fn vllm_speculation(&mut self) {
        let flags = self.flags;
        if flags.text("--speculative-config").is_some() {
            self.cannot_read("--speculative-config", DRAFTS, "is not JSON");
        }
        self.copy("--speculative-config.num_spec_tokens", DRAFTS);
        self.copy("--spec-tokens", DRAFTS);
        let methods =
            ["--spec-method", "--speculative-config.method", "--speculative-config.model"];
        let method = methods.into_iter().find_map(|flag| Some((flag, flags.text(flag)?)));
        let Some((flag, method)) = method else { return };
        if ["ngram", "suffix"].iter().any(|lookup| method.contains(lookup)) {
            self.set("timing.draft_layers", 0, flag);
        }
        if !self.facts.has(DRAFTS) {
            self.facts.imply(DRAFTS, 1, "assumed");
            self.notes.assume("one draft token, since no source says", format!("{DRAFTS}=N"));
        }
    }

    fn vllm_connector(&mut self) {
        let (flags, flag) = (self.flags, "--kv-transfer-config");
        for (switch, role) in [("--is-prefill-worker", "prefill"), ("--is-decode-worker", "decode")]
        {
            if flags.is_on(switch) {
                self.set(ROLE, role, switch);
            }
        }
        if flags.text(flag).is_some() {
            return self.cannot_read(flag, ROLE, "is not JSON");
        }
        let config = flags.get(flag);
        let Some(connector) = config["kv_connector"].as_str() else { return };
        let host = match connector {
            "OffloadingConnector" => {
                super::number(&config["kv_connector_extra_config"]["cpu_bytes_to_use"])
            }
            _ if connector.starts_with("LMCache") && config["kv_role"] == "kv_both" => {
                Some(flags.lmcache_gib.unwrap_or(LMCACHE_GIB) * GIB)
            }
            _ => None,
        };
        let named = |role: &&str| flags.site_name.as_ref().is_some_and(|it| it.contains(role));
        let role = match config["kv_role"].as_str() {
            Some("kv_producer") => Some("prefill"),
            Some("kv_consumer") => Some("decode"),
            _ => ["prefill", "decode"].into_iter().find(named).filter(|_| host.is_none()),
        };
        match (host, role) {
            (Some(bytes), _) if !self.facts.has(HOST_BYTES) => self.set(HOST_BYTES, bytes, flag),
            (_, Some(role)) => self.set(ROLE, role, flag),
            (None, None) => self.unmodelled("--kv-transfer-config.kv_connector"),
            _ => {}
        }
    }
}
