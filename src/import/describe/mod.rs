//! Launch descriptions: commands, scripts, Dockerfiles, Compose, Kubernetes and Helm.
//!
//! ```text
//! YAML ── manifest ─┐
//!                   ├─► command ─► an Invocation of each server ─ flags ─► Facts
//! text ── shell ────┘
//! ```

mod branches;
mod command;
mod manifest;
mod routers;
mod shell;

use std::collections::BTreeMap;

use serde_json::Value;

pub use self::manifest::word;
pub use self::shell::UNKNOWN;
use self::shell::{Command, Variables};
use super::facts::*;
use super::flags::{self, Flags, is_plain_word};
use super::notes::{Notes, Topic};
use crate::scenario::EngineKind;

pub const MOST_BYTES: usize = 4 << 20;
const MOST_SERVERS: usize = 1024;
const LMCACHE_SIZE: &str = "LMCACHE_MAX_LOCAL_CPU_SIZE";

/// Gives the name and the text of the file that `--config` names.
pub type FindConfig<'a> = dyn FnMut(&str) -> Option<(String, String)> + 'a;

/// What one file starts.
pub struct Described {
    pub servers: Vec<Facts>,
    pub router: Facts,
}

struct Description<'a> {
    source: &'a str,
    notes: &'a mut Notes,
    invocations: Vec<Invocation>,
    router: Facts,
    /// The data of its ConfigMaps.
    files: BTreeMap<String, String>,
    /// The release that it installs.
    installed: Option<String>,
    /// At least how often it calls each program or function.
    calls: BTreeMap<String, usize>,
}

struct Invocation {
    engine: EngineKind,
    arguments: Vec<String>,
    site: Site,
}

/// What stands around a command.
#[derive(Clone, Default)]
struct Site {
    variables: Variables,
    image: Option<String>,
    name: Option<String>,
    model: Option<String>,
    gpu: Option<String>,
    replicas: Option<u32>,
    /// Its replicas are whole servers, however many nodes each has.
    counts_groups: bool,
    is_container: bool,
    is_in_loop: bool,
    function: Option<String>,
    is_guess: bool,
}

pub fn read(
    text: &str,
    source: &str,
    find_config: &mut FindConfig<'_>,
    notes: &mut Notes,
) -> Result<Described, String> {
    let (invocations, router, files, calls) = Default::default();
    let mut found =
        Description { source, notes, invocations, router, files, calls, installed: None };
    let documents = manifest::documents(text);
    let is_tree =
        |documents: &&Vec<Value>| documents.iter().any(|it| it.is_object() || it.is_array());
    if let Some(documents) = documents.as_ref().ok().filter(is_tree) {
        found.read_documents(documents);
        if let Some(config) = documents.iter().find(|it| flags::config_engine(it).is_some()) {
            return Ok(found.of_config(config));
        }
    }
    // Read as a script, a broken manifest would give its command without its replicas or flags.
    let is_manifest = text.lines().any(|line| {
        let line = line.trim_start_matches([' ', '\t', '-']);
        ["image:", "containers:", "modelSpec:"].iter().any(|key| line.starts_with(key))
    });
    if found.invocations.is_empty() && !is_manifest {
        found.read_lines(text);
    }
    match documents {
        _ if found.invocations.len() > MOST_SERVERS => {
            Err(format!("it starts more than {MOST_SERVERS} servers, the limit"))
        }
        _ if !found.invocations.is_empty() || !found.router.0.is_empty() => {
            Ok(found.finish(find_config))
        }
        _ if text.contains("{{") && is_manifest => {
            Err("this is a template; give its values, or the output of `helm template`".into())
        }
        Err(why) if is_manifest => Err(why),
        _ if is_manifest => Err("none of its containers starts vLLM or SGLang".into()),
        _ => Err("it is no launch description, log, scrape or benchmark of vLLM or SGLang".into()),
    }
}

impl Description<'_> {
    /// A script, a Dockerfile, or the arguments alone.
    fn read_lines(&mut self, text: &str) {
        let text = exec_forms_as_words(text);
        self.read_script(&text, &Site::default(), 0);
        let is_dockerfile = text.lines().any(|line| line.starts_with("FROM "));
        if !self.invocations.is_empty() && !is_dockerfile {
            return;
        }
        let (mut site, mut entry_point, mut arguments) = (Site::default(), Vec::new(), Vec::new());
        shell::commands(&text, &Variables::new(), &mut |Command { words, variables, .. }| {
            match &*words[0] {
                "FROM" => site.image = words.get(1).cloned(),
                "ENTRYPOINT" => {
                    (entry_point, site.variables) = (words[1..].to_vec(), variables.clone())
                }
                "CMD" => (arguments, site.variables) = (words[1..].to_vec(), variables.clone()),
                flag if flag.starts_with("--") => arguments.extend_from_slice(words),
                _ => {}
            }
        });
        self.invocations.clear();
        self.read_container(&entry_point, &arguments, site, 0);
    }

    fn of_config(self, config: &Value) -> Described {
        let mut flags = Flags::new(flags::config_engine(config).unwrap_or_default(), self.source);
        flags.add_config(config, self.source);
        Described { servers: vec![flags.facts(Trust::Command, self.notes)], router: self.router }
    }

    fn finish(mut self, find_config: &mut FindConfig<'_>) -> Described {
        let (mut servers, mut ports) = (Vec::new(), Vec::new());
        for Invocation { engine, arguments, site } in std::mem::take(&mut self.invocations) {
            let mut flags = Flags::parse(engine, &arguments, self.source, self.notes);
            let port = flags.port().filter(|_| !site.is_container);
            if port.is_some() && ports.contains(&port) {
                self.notes.unused(self.source, "a later command with the same port as the first");
                continue;
            }
            ports.push(port);
            if site.replicas != Some(0) {
                self.add_config(&mut flags, find_config);
                flags.lmcache_gib =
                    site.variables.get(LMCACHE_SIZE).and_then(|it| it.first()?.parse().ok());
                flags.site_name = site.name.clone();
                let facts = flags.facts(Trust::Command, self.notes);
                servers.push(self.placed(facts, site));
            }
        }
        Described { servers, router: self.router }
    }

    fn add_config(&mut self, flags: &mut Flags, find_config: &mut FindConfig<'_>) {
        let Some(path) = flags.config_path() else { return };
        let mapped = self.files.get(command::program(&path));
        let file = mapped.map(|text| (self.source.to_owned(), text.clone()));
        let Some((name, text)) = file.or_else(|| find_config(&path)) else {
            let why = "the file that --config names was not found; give it as another source";
            return self.notes.unused(self.source, why);
        };
        match manifest::documents(&text) {
            Ok(documents) => documents.iter().for_each(|config| flags.add_config(config, &name)),
            Err(why) => self.notes.unused(&name, why),
        }
    }

    /// Adds what the command's surroundings say.
    fn placed(&mut self, mut facts: Facts, site: Site) -> Facts {
        let source = self.source;
        if let Some(replicas) = site.replicas {
            facts.set(REPLICAS, replicas, format!("{source}: replicas"), Trust::Command);
        }
        if site.counts_groups {
            facts.remove(NODES);
        }
        let calls = site.function.and_then(|function| self.calls.get(&function));
        if site.is_in_loop || calls.is_some_and(|&calls| calls > 1) {
            let text = format!(
                "{source} starts its server in a loop or by several calls, and it is counted once"
            );
            self.notes.assume(text, "cluster.workers=N");
        }
        if site.is_guess {
            let text = format!(
                "some flags of {source} hang on a branch or on a file that it reads, and are taken \
                 as with no arguments and an empty environment; a start-up log has the true ones"
            );
            self.notes.add(Topic::Assumed, text);
        }
        match site.gpu {
            Some(label) if is_plain_word(&label.replace(' ', "-")) => {
                facts.set(GPU_LABEL, label, format!("{source}: its nodes' label"), Trust::Command);
            }
            Some(_) => self.notes.add(Topic::Unused, format!("{source}: its nodes' GPU label")),
            None => {}
        }
        // Other images have numbers of their own.
        let tagged = site.image.as_deref().and_then(|image| {
            let (repository, tag) = image.split('@').next()?.rsplit_once(':')?;
            let makers = ["vllm/vllm-openai", "lmsysorg/sglang"];
            makers.iter().any(|maker| repository.contains(maker)).then_some(tag)
        });
        if let Some(release) = tagged.or(self.installed.as_deref()).and_then(flags::release) {
            facts.set(RELEASE, release, source, Trust::Command);
        }
        facts
    }
}

/// A Dockerfile's `CMD ["a", "b"]` as `CMD a b`.
fn exec_forms_as_words(text: &str) -> String {
    if !text.lines().any(|line| line.starts_with("FROM ")) {
        return text.into();
    }
    let as_words = |line: &str| {
        let (keyword, list) = line.split_once(' ')?;
        let words: Vec<String> = serde_json::from_str(list).ok()?;
        Some(format!("{keyword} {}", shell_words::join(words)))
    };
    let joined = text.replace("\\\n", " ");
    joined.lines().map(|line| as_words(line).unwrap_or(line.into()) + "\n").collect()
}
