//! The built-in models and GPUs.

use std::sync::LazyLock;

use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::scenario::{GpuSpec, ModelSpec};

pub static MODELS: LazyLock<Catalogue<ModelSpec>> =
    LazyLock::new(|| Catalogue::parse(include_str!("catalogue/models.json")));
pub static GPUS: LazyLock<Catalogue<GpuSpec>> =
    LazyLock::new(|| Catalogue::parse(include_str!("catalogue/gpus.json")));

pub struct Catalogue<T>(Vec<Entry<T>>);

#[derive(Deserialize)]
pub struct Entry<T> {
    pub name: String,
    aliases: Vec<String>,
    pub spec: T,
}

impl<T: DeserializeOwned> Catalogue<T> {
    fn parse(json: &str) -> Self {
        Self(serde_json::from_str(json).expect("the built-in catalogue is valid"))
    }

    pub fn entries(&self) -> &[Entry<T>] {
        &self.0
    }

    /// Also knows a Hugging Face id, like `meta-llama/Llama-3.1-8B-Instruct`.
    pub fn find(&self, name: &str) -> Option<&Entry<T>> {
        let wanted = essence(name);
        self.0.iter().find(|entry| entry.names().any(|known| essence(known) == wanted))
    }

    /// As [`Self::find`], with an error that suggests a name.
    pub fn get(&self, name: &str) -> Result<&Entry<T>, String> {
        self.find(name).ok_or_else(|| {
            let names: Vec<&str> = self.0.iter().map(|entry| entry.name.as_str()).collect();
            let distance = |known: &str| strsim::levenshtein(&essence(known), &essence(name));
            let nearest = names.iter().min_by_key(|known| distance(known));
            let hint = nearest
                .filter(|known| distance(known) <= 2)
                .map_or(String::new(), |known| format!(" (did you mean `{known}`?)"));
            format!("`{name}` is not built in{hint}; choose from {}", names.join(", "))
        })
    }
}

impl<T> Entry<T> {
    fn names(&self) -> impl Iterator<Item = &String> {
        std::iter::once(&self.name).chain(&self.aliases)
    }
}

/// A name without its owner, case, punctuation, or the words that do not change a model's shape.
fn essence(name: &str) -> String {
    const NOISE: [&str; 7] = ["meta", "instruct", "chat", "base", "hf", "fp8", "v0.1"];
    let name = name.rsplit('/').next().unwrap_or(name).to_lowercase();
    name.split(['-', '_', ' ']).filter(|word| !NOISE.contains(word)).collect()
}
