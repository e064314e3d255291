//! The router in a launch description.

use serde_json::Value;

use super::Description;
use super::command::program;
use crate::import::facts::Trust;
use crate::import::flags::is_plain_word;
use crate::import::notes::Topic;
use crate::launch::{DYNAMO, PRODUCTION_STACK, Router, SGLANG_GATEWAY};

/// llm-d's scorers, and the keys of their weights.
const SCORERS: [(&str, &str); 4] = [
    ("queue-scorer", "router.queue_weight"),
    ("kv-cache-utilization-scorer", "router.kv_utilization_weight"),
    ("prefix-cache-scorer", "router.prefix_weight"),
    ("precise-prefix-cache-scorer", "router.prefix_weight"),
];

/// The value of a flag, which may also be spelt with `--router-` before its name.
fn value_of<'a>(words: &'a [String], flag: &str) -> Option<&'a str> {
    let spellings = [flag.to_owned(), flag.replacen("--", "--router-", 1)];
    words.iter().enumerate().rev().find_map(|(at, word)| {
        let (name, value) = word.split_once('=').map_or((&**word, None), |(a, b)| (a, Some(b)));
        let next = || words.get(at + 1).map(String::as_str);
        spellings.contains(&name.replace('_', "-")).then(|| value.or_else(next))?
    })
}

impl Description<'_> {
    /// Returns whether the command starts one.
    pub(super) fn read_router(&mut self, words: &[String]) -> bool {
        let runs = |starts: &[&str]| {
            words.iter().any(|word| starts.iter().any(|start| program(word).starts_with(start)))
        };
        if value_of(words, PRODUCTION_STACK.flag).is_some() {
            self.take_policy(&PRODUCTION_STACK, words, "roundrobin");
        } else if runs(&["sglang_router.launch", "sglang-router", "sgl-model-gateway"]) {
            self.take_policy(&SGLANG_GATEWAY, words, "cache_aware");
        } else if runs(&["dynamo.frontend"]) {
            self.take_policy(&DYNAMO, words, "round-robin");
        } else {
            return false;
        }
        true
    }

    /// For the routers that are their image's entry point.
    pub(super) fn read_router_image(&mut self, image: &str, words: &[String]) -> bool {
        let name = program(image).split([':', '@']).next().unwrap_or_default();
        match name {
            "epp" | "llm-d-inference-scheduler" | "llm-d-router" => self.take_picker(),
            "sglang-router" | "sgl-model-gateway" if !words.is_empty() => {
                self.take_policy(&SGLANG_GATEWAY, words, "cache_aware");
            }
            _ => return false,
        }
        true
    }

    pub(super) fn read_stack_router(&mut self, values: &Value) {
        if values["enableRouter"] != false {
            let logic = values["routingLogic"].as_str().unwrap_or("roundrobin");
            let key = values["sessionKey"].as_str().filter(|key| !key.is_empty());
            let words = Vec::from_iter(key.map(|key| format!("--session-key={key}")));
            self.take_policy(&PRODUCTION_STACK, &words, logic);
        }
    }

    fn take_policy(&mut self, router: &Router, words: &[String], usual: &str) {
        let (source, policy) = (self.source, value_of(words, router.flag).unwrap_or(usual));
        let Some((_, kind)) = router.policies.iter().find(|(word, _)| *word == policy) else {
            let policy = if is_plain_word(policy) { policy } else { "this policy" };
            let text = format!("{source}: {} {policy}, of {}", router.flag, router.name);
            return self.notes.add(Topic::Unmodelled, text);
        };
        self.router.set("router.kind", *kind, format!("{source}: {}", router.name), Trust::Command);
        for (flag, key, _) in router.keys.iter().filter(|(.., of)| of == kind) {
            let value = value_of(words, flag).and_then(|text| match *key {
                "session_key" => is_plain_word(text).then(|| Value::from(text)),
                _ => text.parse::<f64>().ok().map(Value::from),
            });
            if let Some(value) = value {
                let origin = format!("{source}: {flag}");
                self.router.set(&format!("router.{key}"), value, origin, Trust::Command);
            }
        }
    }

    fn take_picker(&mut self) {
        let origin = format!("{}: llm-d's endpoint picker", self.source);
        self.router.set("router.kind", "llm_d", origin, Trust::Command);
    }

    /// Returns whether the section is one of llm-d's own.
    pub(super) fn read_picker(&mut self, section: &Value) -> bool {
        let is_config = section["kind"] == "EndpointPickerConfig";
        if !is_config && (section["kind"] != "InferencePool" || section["spec"].is_null()) {
            return false;
        }
        self.take_picker();
        let Some(used) = section["schedulingProfiles"][0]["plugins"].as_array() else {
            return true;
        };
        let source = self.source;
        for (_, key) in SCORERS {
            self.router.set(key, 0, format!("{source}: no such scorer"), Trust::Command);
        }
        for plugin in used {
            let mut declared = section["plugins"].as_array().into_iter().flatten();
            let declared = declared.find(|it| it["name"] == plugin["pluginRef"]);
            let kind =
                declared.map_or(&plugin["pluginRef"], |it| &it["type"]).as_str().unwrap_or("");
            let origin = format!("{source}: {kind}");
            if kind.starts_with("precise-prefix-cache") {
                self.router.set("router.use_kv_events", true, &origin, Trust::Command);
            }
            if let Some((_, key)) = SCORERS.iter().find(|(scorer, _)| *scorer == kind) {
                self.router.set(
                    key,
                    plugin["weight"].as_f64().unwrap_or(1.0),
                    origin,
                    Trust::Command,
                );
            } else if kind.ends_with("-scorer") && is_plain_word(kind) {
                self.notes.add(Topic::Unmodelled, origin);
            }
        }
        true
    }
}
