//! Why a request can never run on an engine.

use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Misfit {
    /// The prompt leaves no room under `max_model_len`.
    ModelLength { prompt: u32, limit: u32 },
    /// Alone, it would still need more than the whole cache.
    Cache { tokens: u32, capacity: u32 },
    /// Without chunking, the prompt is more than one pass may compute.
    Budget { prompt: u32, budget: u32 },
}

impl fmt::Display for Misfit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::ModelLength { prompt, limit } => {
                write!(f, "its prompt of {prompt} tokens leaves no room in max_model_len {limit}")
            }
            Self::Cache { tokens, capacity } => {
                write!(f, "it needs KV for {tokens} tokens, and the whole cache holds {capacity}")
            }
            Self::Budget { prompt, budget } => write!(
                f,
                "its prompt of {prompt} tokens exceeds max_num_batched_tokens {budget}, \
                 and chunked prefill is off"
            ),
        }
    }
}
