//! The built-in models and GPUs. A model's numbers are those of its publisher's `config.json`.

use std::sync::LazyLock;

use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::scenario::{GpuSpec, ModelSpec, Precision};

pub static MODELS: LazyLock<Catalogue<ModelSpec>> =
    LazyLock::new(|| Catalogue::parse(include_str!("catalogue/models.json")));
pub static GPUS: LazyLock<Catalogue<GpuSpec>> =
    LazyLock::new(|| Catalogue::parse(include_str!("catalogue/gpus.json")));

pub struct Catalogue<T>(Vec<Entry<T>>);

#[derive(Deserialize)]
pub struct Entry<T> {
    pub name: String,
    /// A model's name on Hugging Face.
    pub hub_id: Option<String>,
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

/// The precision that a model's name says, or else that of the checkpoint that it is known by.
pub fn published_precision(name: &str, entry: &Entry<ModelSpec>) -> Precision {
    let named = |name: &str| words(name).iter().find_map(|word| precision_in(word));
    // An entry with a precision in its name is a quantized copy of a bf16 model.
    let own = entry.spec.checkpoint.filter(|_| named(&entry.name).is_none());
    named(name).unwrap_or(own.unwrap_or_default().precision)
}

fn precision_in(word: &str) -> Option<Precision> {
    Some(match word {
        "bf16" | "fp16" => Precision::Bf16,
        "fp8" | "w8a8" => Precision::Fp8,
        "mxfp4" => Precision::Fp4,
        "nvfp4" | "fp4" => Precision::Nvfp4,
        "int4" | "awq" | "gptq" | "w4a16" => Precision::Int4,
        _ => return None,
    })
}

/// Without the owner, in lower case.
fn words(name: &str) -> Vec<String> {
    let name = name.rsplit('/').next().unwrap_or(name).to_lowercase();
    name.split(['-', '_', ' ']).map(String::from).collect()
}

/// A name without its owner, case, punctuation, or the words that do not change a model's shape.
fn essence(name: &str) -> String {
    const NOISE: [&str; 9] =
        ["meta", "nvidia", "instruct", "it", "chat", "base", "hf", "dynamic", "v0.1"];
    let is_noise = |word: &String| NOISE.contains(&&**word) || precision_in(word).is_some();
    words(name).into_iter().filter(|word| !is_noise(word)).collect()
}
