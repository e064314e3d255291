//! Finds the servers and routers among commands, through Docker and nested shells.

use super::shell::{self, Command, Variables};
use super::{Description, Invocation, Site};
use crate::scenario::EngineKind::{self, Sglang, Vllm};

const MOST_NESTING: usize = 4;

/// The words that start a server. The first may have a path.
const STARTS: [(&[&str], EngineKind); 9] = [
    (&["vllm", "serve"], Vllm),
    (&["vllm.entrypoints.cli.main", "serve"], Vllm),
    (&["vllm.entrypoints.openai.api_server"], Vllm),
    (&["vllm.entrypoints.api_server"], Vllm),
    (&["dynamo.vllm"], Vllm),
    (&["sglang", "serve"], Sglang),
    (&["sglang.launch_server"], Sglang),
    (&["sglang_router.launch_server"], Sglang),
    (&["dynamo.sglang"], Sglang),
];

/// These only speak of a server.
const ONLOOKERS: [&str; 6] = ["echo", "printf", "grep", "pgrep", "pkill", "which"];

pub fn program(word: &str) -> &str {
    word.rsplit(['/', '=']).next().unwrap_or(word)
}

impl Description<'_> {
    pub(super) fn read_script(&mut self, script: &str, site: &Site, nesting: usize) {
        let mut site = site.clone();
        let variables = std::mem::take(&mut site.variables);
        shell::commands(script, &variables, &mut |command| {
            let Command { words, variables, is_guess, function } = command;
            (site.is_guess, site.function) = (is_guess, function.map(String::from));
            let called = words.iter().find(|word| !["do", "{"].contains(&word.as_str()));
            let calls = self.calls.entry(called.cloned().unwrap_or_default()).or_default();
            *calls += if site.is_in_loop { 2 } else { 1 };
            match words {
                [from, image, ..] if from == "FROM" => site.image = Some(image.clone()),
                [keyword, ..] if keyword == "for" => site.is_in_loop = true,
                [.., keyword] if keyword == "done" => site.is_in_loop = false,
                _ => {}
            }
            self.read_command(words, variables, &site, nesting);
        });
    }

    /// Returns whether it starts a server or a router.
    fn read_command(
        &mut self,
        words: &[String],
        variables: &Variables,
        site: &Site,
        nesting: usize,
    ) -> bool {
        if nesting > MOST_NESTING || words.first().is_none_or(|it| ONLOOKERS.contains(&&**it)) {
            return false;
        }
        let here = || Site { variables: variables.clone(), ..site.clone() };
        let is_docker = |pair: &[String]| {
            ["docker", "podman", "nerdctl"].contains(&program(&pair[0])) && pair[1] == "run"
        };
        if let Some(at) = words.windows(2).position(is_docker) {
            return self.read_docker_run(&words[at + 2..], here(), nesting);
        }
        if words.iter().any(|word| word == "install") {
            let pinned = words.iter().filter_map(|word| word.split_once("=="));
            let mut pinned =
                pinned.filter(|(name, _)| name.starts_with("sglang") || *name == "vllm");
            self.installed =
                pinned.next().map(|(_, release)| release.into()).or(self.installed.take());
            return false;
        }
        let is_router = self.read_router(words);
        for (start, engine) in STARTS {
            let begins = |it: &[String]| program(&it[0]) == start[0] && it[1..] == start[1..];
            if let Some(at) = words.windows(start.len()).position(begins) {
                self.add(engine, &words[at + start.len()..], here());
                return true;
            }
        }
        let known = self.invocations.len();
        let is_script = |word: &&String| {
            word.contains(char::is_whitespace) && (word.contains("vllm") || word.contains("sglang"))
        };
        for script in words.iter().filter(is_script) {
            self.read_script(script, &here(), nesting + 1);
        }
        is_router || self.invocations.len() > known
    }

    /// Everything before the image is Docker's.
    fn read_docker_run(&mut self, words: &[String], mut site: Site, nesting: usize) -> bool {
        const SWITCHES: [&str; 7] =
            ["rm", "detach", "interactive", "tty", "privileged", "init", "read-only"];
        let (mut words, mut entry_point) = (words.iter(), Vec::new());
        while let Some(word) = words.next() {
            let name = word.trim_start_matches('-');
            if word.chars().all(|c| c == shell::UNKNOWN) && words.len() > 0 {
                continue;
            } else if !word.starts_with('-') {
                site.image = Some(word.clone());
                break;
            } else if SWITCHES.contains(&name) || name.chars().all(|it| "ditP".contains(it)) {
                continue;
            }
            let (name, value) = name
                .split_once('=')
                .unwrap_or_else(|| (name, words.next().map_or("", String::as_str)));
            match (name, value.split_once('=')) {
                ("e" | "env", Some((name, value))) => {
                    site.variables.insert(name.into(), vec![value.into()]);
                }
                ("entrypoint", _) => entry_point = vec![value.to_owned()],
                ("name", _) => site.name = Some(value.into()),
                _ => {}
            }
        }
        self.read_container(&entry_point, words.as_slice(), site, nesting + 1)
    }

    /// Without an entry point, the image's own is the server in vLLM's images.
    pub(super) fn read_container(
        &mut self,
        entry_point: &[String],
        arguments: &[String],
        mut site: Site,
        nesting: usize,
    ) -> bool {
        site.is_container = true;
        let image = site.image.clone().unwrap_or_default();
        let words = [entry_point, arguments].concat();
        if self.read_router_image(&image, &words)
            || self.read_command(&words, &site.variables, &site, nesting)
        {
            return true;
        }
        let has = |flag: &str| arguments.iter().any(|it| it.split('=').next() == Some(flag));
        let is_served = entry_point.is_empty() && image.contains("vllm") && !arguments.is_empty();
        let engine = match () {
            () if has("--model-path") => Sglang,
            () if is_served => Vllm,
            () if has("--model") && (has("--tensor-parallel-size") || has("--max-model-len")) => {
                Vllm
            }
            () => return false,
        };
        self.add(engine, &arguments[usize::from(arguments[0] == "serve")..], site);
        true
    }

    pub(super) fn add(&mut self, engine: EngineKind, arguments: &[String], site: Site) {
        if self.invocations.len() <= super::MOST_SERVERS {
            self.invocations.push(Invocation { engine, arguments: arguments.to_vec(), site });
        }
    }
}
