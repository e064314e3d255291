//! The description of a GPU, and the choice between a description and a name.

use std::fmt;
use std::marker::PhantomData;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, de};

use super::Invalid;
use super::timing::within;

/// A name, or a description.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(untagged)]
#[schemars(rename = "NameOr{T}")]
pub enum Choice<T> {
    Named(String),
    /// A name that ends in `.json`.
    #[schemars(skip)]
    File(PathBuf),
    Described(Box<T>),
}

// Not derived: an untagged enum would hide which key of a description is wrong.
impl<'de, T: Deserialize<'de>> Deserialize<'de> for Choice<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Visitor<T>(PhantomData<T>);
        impl<'de, T: Deserialize<'de>> de::Visitor<'de> for Visitor<T> {
            type Value = Choice<T>;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a name, or a description as a map")
            }

            fn visit_str<E: de::Error>(self, name: &str) -> Result<Choice<T>, E> {
                let is_file = name.to_lowercase().ends_with(".json");
                Ok(if is_file { Choice::File(name.into()) } else { Choice::Named(name.into()) })
            }

            fn visit_map<A: de::MapAccess<'de>>(self, map: A) -> Result<Choice<T>, A::Error> {
                Box::deserialize(de::value::MapAccessDeserializer::new(map)).map(Choice::Described)
            }
        }
        deserializer.deserialize_any(Visitor(PhantomData))
    }
}

/// A GPU, by its data sheet. Arithmetic is dense: half of a figure "with sparsity".
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct GpuSpec {
    /// Memory, as the driver reports it.
    pub memory_gib: f64,
    /// Memory bandwidth.
    pub memory_gigabytes_per_second: f64,
    /// Peak arithmetic in bf16.
    pub bf16_tflops: f64,
    /// Peak arithmetic in fp8. Default: none, so fp8 weights are computed in bf16.
    pub fp8_tflops: Option<f64>,
    /// Peak arithmetic in fp4. Default: none, so fp4 weights are computed in bf16.
    pub fp4_tflops: Option<f64>,
    /// Bandwidth to the other GPUs of its node, in one direction. Default: 32, PCIe 4.
    pub link_gigabytes_per_second: Option<f64>,
    /// The GPUs that share that link. Default: 8.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gpus_per_node: Option<u32>,
    /// Each GPU's bandwidth to other nodes, in one direction. Default: 50, or 400 Gb/s.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub network_gigabytes_per_second: Option<f64>,
}

impl GpuSpec {
    /// In GB/s.
    pub(crate) fn network_speed(&self) -> f64 {
        self.network_gigabytes_per_second.unwrap_or(50.0)
    }

    pub(super) fn validate(&self) -> Result<(), Invalid> {
        [
            ("gpu.memory_gib", Some(self.memory_gib)),
            ("gpu.memory_gigabytes_per_second", Some(self.memory_gigabytes_per_second)),
            ("gpu.bf16_tflops", Some(self.bf16_tflops)),
            ("gpu.fp8_tflops", self.fp8_tflops),
            ("gpu.fp4_tflops", self.fp4_tflops),
            ("gpu.link_gigabytes_per_second", self.link_gigabytes_per_second),
            ("gpu.gpus_per_node", self.gpus_per_node.map(f64::from)),
            ("gpu.network_gigabytes_per_second", self.network_gigabytes_per_second),
        ]
        .into_iter()
        .try_for_each(|(key, value)| within(key, value, 0.01, 1e7))
    }
}
