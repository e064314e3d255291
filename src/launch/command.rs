//! The commands that launch a scenario's cluster.

use std::fmt;

use serde_json::json;

use super::arguments::{Argument, Need, Worker};
use super::routers::{Router, SGLANG_GATEWAY};
use crate::base::text::{plural, sanitize};
use crate::cluster::Setup;
use crate::scenario::{EngineKind, Role};

/// It displays as a shell script, with all but the commands in comments.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Launch {
    /// One for each group or pool of vLLM or SGLang.
    pub servers: Vec<Command>,
    /// The command of SGLang's gateway, if that stands before them.
    pub gateway: Option<String>,
    /// Sentences on what the commands leave to the user.
    pub notes: Vec<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Command {
    /// Like `3 prefill servers, each on 2 GPUs`.
    pub title: String,
    /// One line, quoted for a shell.
    pub line: String,
}

impl Launch {
    pub fn new(setup: &Setup) -> Self {
        let parts = setup.scenario.cluster.parts();
        let (mut launch, mut workers) = (Self::default(), Vec::new());
        for (group, (_, part)) in setup.groups.iter().zip(&parts) {
            match Worker::new(setup, group, part) {
                Some(worker) => workers.push(worker),
                None => launch.note("Commands are written for vLLM and SGLang only.".into()),
            }
        }
        for worker in &workers {
            launch.servers.push(Command::new(worker, parts.len() > 1));
            worker.notes.iter().for_each(|note| launch.note(note.clone()));
        }
        if workers.iter().map(Worker::copies).sum::<u32>() > 1 {
            launch.note("Give servers that share a node their own GPUs and --port.".into());
            launch.add_router(&workers);
        }
        launch
    }

    /// The servers' commands alone.
    pub fn lines(&self) -> Vec<String> {
        self.servers.iter().map(|server| server.line.clone()).collect()
    }

    fn note(&mut self, note: String) {
        if !self.notes.contains(&note) {
            self.notes.push(note);
        }
    }

    fn add_router(&mut self, workers: &[Worker<'_>]) {
        let first = &workers[0];
        let is_disaggregated = first.group.role == Role::Prefill;
        match Router::of(&first.group.router, first.engine) {
            Some((router, policy)) => {
                let flags = router.flags(policy, &first.group.router).into_iter();
                let flags = flags.map(|(_, flag)| flag).collect::<Vec<_>>().join(" ");
                if router.name == SGLANG_GATEWAY.name && first.engine == EngineKind::Sglang {
                    self.gateway = Some(gateway(&flags, workers));
                    return self.note("Give the gateway the URL of every server.".into());
                }
                self.note(format!("Put {} before them, with {flags}.", router.name));
            }
            None if json!(first.group.router.kind) == "llm_d" => {
                self.note("Put llm-d's endpoint picker before them.".into());
            }
            None => self.note("Put a load balancer before them.".into()),
        }
        if is_disaggregated {
            self.note(
                "A proxy must take each request to a prefill and then a decode server.".into(),
            );
        }
    }
}

fn gateway(flags: &str, workers: &[Worker<'_>]) -> String {
    let servers = match workers {
        [_, decode] if decode.group.role == Role::Decode => {
            let policy = Router::of(&decode.group.router, decode.engine);
            let policy = policy.filter(|(router, _)| router.name == SGLANG_GATEWAY.name);
            let policy = policy.map_or("round_robin", |(_, policy)| policy);
            format!(
                "--decode-policy {policy} --pd-disaggregation --prefill PREFILL_URL --decode \
                 DECODE_URL"
            )
        }
        _ => "--worker-urls SERVER_URLS".into(),
    };
    format!("python -m sglang_router.launch_router {flags} {servers}")
}

impl Command {
    fn new(worker: &Worker<'_>, is_one_of_several: bool) -> Self {
        let needed = worker.arguments.iter().filter(|argument| argument.need == Need::Needed);
        let arguments = needed.map(Argument::to_string).collect::<Vec<_>>().join(" ");
        let line = match arguments.strip_prefix("--model ") {
            Some(arguments) => format!("vllm serve {arguments}"),
            None => format!("python -m sglang.launch_server {arguments}"),
        };
        let server = match is_one_of_several {
            true => format!("{} server", sanitize(&worker.group.name)),
            false => "server".into(),
        };
        let each = if worker.copies() > 1 { ", each" } else { "" };
        let (servers, gpus) = (plural(worker.copies(), &server), plural(worker.gpus(), "GPU"));
        Self { title: format!("{servers}{each} on {gpus}"), line }
    }
}

impl fmt::Display for Launch {
    /// Every line ends.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.servers.iter().try_for_each(|it| writeln!(f, "# {}\n{}", it.title, it.line))?;
        self.gateway.iter().try_for_each(|line| writeln!(f, "# the router\n{line}"))?;
        self.notes.iter().try_for_each(|note| writeln!(f, "# {note}"))
    }
}

/// The flags that stand for these `KEY=VALUE` settings, which `setup` already has: each like
/// `--max-num-seqs 512`, or `without --disable-radix-cache`. A count of workers has none.
pub fn flags(setup: &Setup, settings: &[String]) -> Vec<String> {
    let parts = setup.scenario.cluster.parts();
    let mut flags = Vec::new();
    for (group, (at, part)) in setup.groups.iter().zip(&parts) {
        let Some(worker) = Worker::new(setup, group, part) else { continue };
        let is_set = |key: &str| {
            let keys = settings.iter().filter_map(|setting| setting.split('=').next());
            let mut keys = keys.map(|key| key.strip_prefix(&format!("{at}.")).unwrap_or(key));
            keys.any(|set| overlap(usual_key(set), usual_key(key)))
        };
        let arguments = worker.arguments.iter().filter(|argument| is_set(argument.key));
        let mut own: Vec<_> = arguments
            .map(|argument| match argument.need {
                Need::Absent => format!("without {argument}"),
                _ => argument.to_string(),
            })
            .collect();
        match Router::of(&group.router, worker.engine) {
            Some((router, policy)) => own.extend(
                (router.flags(policy, &group.router).into_iter())
                    .filter_map(|(key, flag)| is_set(&format!("router.{key}")).then_some(flag)),
            ),
            None if is_set("router.kind") && worker.ranks > 1 => {
                own.push(format!("--data-parallel-size {}", worker.ranks));
            }
            None => {}
        }
        own.retain(|flag| !flags.contains(flag));
        flags.extend(own);
    }
    flags
}

/// Of the keys that say one thing in different ways.
fn usual_key(key: &str) -> &str {
    match key {
        "engine.kv_cache_tokens" => "engine.num_gpu_blocks",
        "engine.num_speculative_tokens" => "engine.speculative",
        key => key,
    }
}

/// Whether one key is the other, or a section around it.
fn overlap(one: &str, other: &str) -> bool {
    one.split('.').zip(other.split('.')).all(|(one, other)| one == other)
}

/// `KEY=VALUE` settings as kvscope's own arguments, quoted for a shell.
pub fn set_arguments(settings: &[String]) -> String {
    let argument = |setting: &String| format!("--set {}", quoted(setting));
    settings.iter().map(argument).collect::<Vec<_>>().join(" ")
}

/// One word for a shell. An `=` needs no quotes in an argument, though `shell_words` adds them.
pub fn quoted(word: &str) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "._=-/,:".contains(c);
    match !word.is_empty() && word.chars().all(is_plain) {
        true => word.into(),
        false => format!("'{}'", sanitize(word).replace('\'', r"'\''")),
    }
}
