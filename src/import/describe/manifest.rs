//! Containers in YAML or JSON: Kubernetes, Compose, and the values of Helm charts.

use serde_json::Value;

use super::shell::{self, UNKNOWN, Variables};
use super::{Description, Site};
use crate::input::yaml;
use crate::scenario::EngineKind;

/// Each document of a file. An error has only a line, since the parser's words may quote a secret.
pub fn documents(text: &str) -> Result<Vec<Value>, String> {
    let lines: Vec<&str> =
        text.lines().map(|it| if it.starts_with("```") { "" } else { it }).collect();
    let is_separator =
        |line: &&str| line.split_whitespace().next() == Some("---") && line.starts_with('-');
    let (mut documents, mut above) = (Vec::new(), 0);
    for lines in lines.split(is_separator) {
        let at = |line: u32| format!("line {} is not valid YAML", above + line as usize);
        let tree = yaml::parse(&(lines.join("\n") + "\n")).map_err(|error| at(error.line))?;
        documents.push(yaml::decode(&tree).map_err(|_| at(1))?);
        above += lines.len() + 1;
    }
    Ok(documents)
}

/// A scalar as a command would be given it.
pub fn word(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
        _ => None,
    }
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

/// The first of these keys that `section` has, in any letter case.
fn any_of<'a>(section: &'a Value, keys: &[&str]) -> &'a Value {
    let entries = || section.as_object().into_iter().flatten().filter(|(_, it)| !it.is_null());
    let found = keys.iter().find_map(|key| entries().find(|(it, _)| it.eq_ignore_ascii_case(key)));
    found.map_or(&Value::Null, |(_, value)| value)
}

impl Description<'_> {
    pub(super) fn read_documents(&mut self, documents: &[Value]) {
        let all = documents.iter().flat_map(|it| items(&it["items"]).chain([it]));
        for map in all.filter(|document| document["kind"] == "ConfigMap") {
            let entries = map["data"].as_object().into_iter().flatten();
            self.files.extend(entries.filter_map(|(name, it)| Some((name.clone(), word(it)?))));
        }
        let embedded = self.files.values().filter(|text| text.contains("EndpointPickerConfig"));
        let embedded: Vec<_> =
            embedded.flat_map(|it| self::documents(it).unwrap_or_default()).collect();
        for document in documents.iter().chain(&embedded) {
            self.walk(document, "", &Site::default());
        }
    }

    /// `key` is what the section is called in the one around it.
    fn walk(&mut self, section: &Value, key: &str, around: &Site) {
        items(section).for_each(|item| self.walk(item, key, around));
        let Some(entries) = section.as_object() else { return };
        if self.read_picker(section) || section["enabled"] == false || section["create"] == false {
            return;
        }
        let site = site_of(section, key, around);
        if key == "routerSpec" {
            return self.read_stack_router(section);
        } else if key == "modelSpec" && section["modelURL"].is_string() {
            return self.read_stack_model(section, site);
        } else if self.read_spec(section, &site) {
            return;
        }
        for (key, inner) in entries {
            // Compose's extension fields are templates, and a leader's workers are its own nodes.
            let is_part = key == "workerTemplate" && entries.contains_key("leaderTemplate");
            if !(key.starts_with("x-") || key == "initContainers" || key == "status" || is_part) {
                self.walk(inner, key, &site);
            }
        }
    }

    /// Returns whether the section is a container that starts a server or a router.
    fn read_spec(&mut self, section: &Value, site: &Site) -> bool {
        // Kubernetes's `command` is Docker's entry point.
        let is_kubernetes = section["args"].is_array() && section["Path"].is_null();
        let (entry_point, arguments) = match is_kubernetes {
            true => (&section["command"], &section["args"]),
            false => (any_of(section, &["entrypoint"]), any_of(section, &["command", "cmd"])),
        };
        let mut site = site.clone();
        site.variables.extend(self.environment(any_of(section, &["env", "environment"])));
        if !section["environment"].is_null() {
            // Compose fills in `${NAME:-default}` from the host, and leaves `$$` to the container.
            let command = format!("{entry_point}{arguments}").replace("$$", "");
            let from_host = command.split("${").filter_map(|rest| Some(rest.split_once(":-")?.0));
            from_host.for_each(|name| drop(site.variables.remove(name)));
        }
        let mut entry_point = words(entry_point, &site.variables);
        let arguments = words(arguments, &site.variables);
        if section["modelCommand"] == "vllmServe" {
            let model = site.model.clone().unwrap_or(UNKNOWN.into());
            entry_point = vec!["vllm".into(), "serve".into(), model];
        }
        self.read_container(&entry_point, &arguments, site, 0)
    }

    fn environment(&self, given: &Value) -> Variables {
        let mut variables = Variables::new();
        let listed = items(given).filter_map(|item| match item.as_str() {
            Some(pair) => pair.split_once('=').map(|(name, value)| (name, value.to_owned())),
            None => {
                let key = item["valueFrom"]["configMapKeyRef"]["key"].as_str();
                let mapped = key.and_then(|key| self.files.get(key).cloned());
                Some((item["name"].as_str()?, word(&item["value"]).or(mapped)?))
            }
        });
        let mapped = given.as_object().into_iter().flatten();
        for (name, value) in
            mapped.filter_map(|(name, it)| Some((&**name, word(it)?))).chain(listed)
        {
            let value = fill_in(&value, &variables);
            variables.insert(name.into(), vec![value]);
        }
        variables
    }

    /// The command that the chart of vLLM's production stack makes of these values.
    fn read_stack_model(&mut self, spec: &Value, mut site: Site) {
        let (config, lmcache) = (&spec["vllmConfig"], &spec["lmcacheConfig"]);
        let mut arguments = Vec::from_iter(word(&spec["modelURL"]));
        if config.is_object() && config["enablePrefixCaching"].is_null() {
            arguments.push("--no-enable-prefix-caching".into());
        }
        for (key, value) in config.as_object().into_iter().flatten() {
            let dashed =
                |c: char| c.is_uppercase().then_some('-').into_iter().chain(c.to_lowercase());
            let flag: String = key.chars().flat_map(dashed).collect();
            arguments.extend(word(value).map(|value| format!("--{flag}={value}")));
        }
        site.variables = self.environment(&spec["env"]);
        if lmcache["enabled"] == true {
            let is_disaggregated = lmcache["enableNixl"] == true || lmcache["enablePD"] == true;
            let role = lmcache["kvRole"].as_str().filter(|_| is_disaggregated).unwrap_or("kv_both");
            arguments.push("--kv-transfer-config.kv_connector=LMCacheConnectorV1".into());
            arguments.push(format!("--kv-transfer-config.kv_role={role}"));
            let size = word(&lmcache["cpuOffloadingBufferSize"]);
            site.variables.extend(size.map(|it| (super::LMCACHE_SIZE.into(), vec![it])));
        }
        arguments.extend(words(&config["extraArgs"], &site.variables));
        site.is_container = true;
        self.add(EngineKind::Vllm, &arguments, site);
    }
}

/// What a section adds to what is known of the containers in it.
fn site_of(section: &Value, key: &str, around: &Site) -> Site {
    let mut site = around.clone();
    let replicas = any_of(section, &["replicas", "replicaCount", "minReplicas", "scale"]);
    let replicas = word(replicas).or(word(&section["deploy"]["replicas"]));
    let replicas = replicas.map(|count| shell::expand(&count, &Variables::new()));
    site.replicas = replicas.and_then(|count| count.parse().ok()).or(site.replicas);
    site.counts_groups |= key == "leaderWorkerTemplate";
    let names = [Some(key), section["metadata"]["name"].as_str(), section["name"].as_str()];
    let mut names = names.into_iter().flatten().map(str::to_lowercase);
    site.name = names.find(|it| it.contains("prefill") || it.contains("decode")).or(site.name);
    let image = any_of(section, &["image"]);
    let in_parts = |it: &Value| {
        Some(format!("{}:{}", it["repository"].as_str()?, word(&it["tag"]).unwrap_or_default()))
    };
    let image = word(image).or_else(|| in_parts(image)).or_else(|| in_parts(section));
    site.image = image.map(|it| shell::expand(&it, &Variables::new())).or(site.image);
    let uri = section["modelArtifacts"]["uri"].as_str().and_then(|uri| uri.strip_prefix("hf://"));
    site.model = uri.map(String::from).or(site.model);
    let placement = ["nodeSelector", "nodeSelectorTerms", "affinity"].map(|key| &section[key]);
    let listed = section["gpuModels"][0].as_str().map(String::from);
    site.gpu = placement.into_iter().find_map(gpu_label).or(listed).or(site.gpu);
    site
}

/// The GPU that a node selector or an affinity asks for.
fn gpu_label(selector: &Value) -> Option<String> {
    const LABELS: [&str; 5] =
        ["gpu.product", "accelerator", "gpu-name", "gpu-type", "gpu.nvidia.com/"];
    let names_gpu = |label: &str| LABELS.iter().any(|part| label.contains(part));
    if selector["key"].as_str().is_some_and(names_gpu) {
        return word(&selector["values"][0]).filter(|_| selector["operator"] != "NotIn");
    }
    let mut entries = selector.as_object().into_iter().flatten();
    let inside = |(key, value): (&String, &Value)| match value.as_str() {
        Some(label) => names_gpu(key).then(|| label.to_owned()),
        None => gpu_label(value),
    };
    entries.find_map(inside).or_else(|| items(selector).find_map(gpu_label))
}

/// A command, as a list or as Compose's single string.
fn words(command: &Value, variables: &Variables) -> Vec<String> {
    let mut words = Vec::new();
    if let Some(line) = command.as_str() {
        shell::commands(&line.replace("$$", "$"), variables, &mut |found| {
            words.extend_from_slice(found.words)
        });
    }
    for item in items(command).filter_map(word) {
        // A shell fills in the variables of its own script.
        let is_script =
            item.contains(char::is_whitespace) && !item.trim_start().starts_with(['{', '-', '$']);
        words.push(match is_script {
            true => references(&item, variables).replace("$$", "$"),
            false => fill_in(&item, variables),
        });
    }
    words
}

fn fill_in(text: &str, variables: &Variables) -> String {
    shell::expand(&references(text, variables), variables)
}

/// Kubernetes's `$(NAME)` as a shell's `${NAME}`.
fn references(text: &str, variables: &Variables) -> String {
    let mut pieces = text.split("$(");
    let first = pieces.next().unwrap_or_default().to_owned();
    pieces.fold(first, |text, piece| match piece.split_once(')') {
        Some((name, rest)) if variables.contains_key(name) => text + &format!("${{{name}}}{rest}"),
        _ => text + "$(" + piece,
    })
}
