//! Whether a request can run on an engine at all. Whatever is accepted can finish when alone, so no
//! request blocks a queue for ever.

use super::{EngineConfig, PolicyConfig};
use crate::scenario::{EngineKind, MAX_TOKENS};

/// Why a request can never run on an engine.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum TooLarge {
    #[error("its prompt of {prompt} tokens leaves no room in max_model_len {limit}")]
    Context { prompt: u32, limit: u32 },
    #[error("it needs KV for {tokens} tokens, and the whole cache holds {capacity}")]
    Cache { tokens: u32, capacity: u32 },
    #[error("its cache groups need {blocks} blocks between them, and there are {capacity}")]
    Groups { blocks: u32, capacity: u32 },
    #[error(
        "its prompt of {prompt} tokens exceeds max_num_batched_tokens {budget}, \
         and chunked prefill is off"
    )]
    Budget { prompt: u32, budget: u32 },
}

impl EngineConfig {
    /// The output that a request will produce here, or why it could never run.
    pub fn fit(&self, prompt: u32, output: u32) -> Result<u32, TooLarge> {
        let output = match self.max_model_len {
            Some(limit) if prompt >= limit => return Err(TooLarge::Context { prompt, limit }),
            Some(limit) => output.min(limit - prompt),
            None => output,
        };
        if self.layout.is_hybrid() && self.kind != EngineKind::Sglang {
            let drafts = self.draft_tokens() * (self.depth() + 1);
            let length = (prompt + output + drafts).min(self.longest);
            let (blocks, capacity) = (self.layout.peak(length), self.num_blocks);
            let too_large =
                TooLarge::Groups { blocks: blocks.try_into().unwrap_or(u32::MAX), capacity };
            return if blocks <= capacity.into() { Ok(output) } else { Err(too_large) };
        }
        let (capacity, beside) = (self.capacity(prompt + output), self.beside_output(prompt));
        let needed = match self.kind {
            // The last token is never computed.
            EngineKind::Vllm => prompt + output.saturating_sub(1),
            EngineKind::Static => prompt + output,
            // These two shorten an output that would not fit.
            EngineKind::Trtllm => beside + output.min(1),
            EngineKind::Sglang => (beside + output.min(1)).max(prompt + 7),
        };
        if needed > capacity {
            return Err(TooLarge::Cache { tokens: needed, capacity });
        }
        Ok(if self.kind == EngineKind::Vllm { output } else { output.min(capacity - beside) })
    }

    /// The length that the engine thinks a request may reach, when it has `asked` for so many
    /// tokens, or for no number, and will end at `final_length`.
    pub(super) fn max_length(&self, prompt: u32, asked: u32, final_length: u32) -> u32 {
        let by_context = self.max_model_len.unwrap_or(MAX_TOKENS).saturating_sub(prompt);
        let output = match self.kind {
            // It leaves a number as it was asked for, even past the context.
            EngineKind::Vllm if asked < MAX_TOKENS => asked,
            EngineKind::Vllm => by_context,
            EngineKind::Trtllm if self.layout.is_hybrid() => asked.min(by_context),
            _ => asked
                .min(by_context)
                .min(self.capacity(final_length).saturating_sub(self.beside_output(prompt))),
        };
        final_length.max(prompt + output)
    }

    /// Whether a prompt can be computed here, and not only held.
    pub fn can_prefill(&self, prompt: u32) -> Result<(), TooLarge> {
        match self.policy {
            PolicyConfig::Vllm(vllm) if !vllm.chunked_prefill && prompt > self.token_budget() => {
                Err(TooLarge::Budget { prompt, budget: self.token_budget() })
            }
            _ => Ok(()),
        }
    }

    /// The tokens that the cache has for one request of `length`.
    fn capacity(&self, length: u32) -> u32 {
        let beside = self.layout.pages_beside(length).fold(0, u32::saturating_add);
        self.num_blocks.saturating_sub(beside).saturating_mul(self.block_size)
    }

    /// The room that a request takes besides its output. SGLang keeps a page and a token spare.
    fn beside_output(&self, prompt: u32) -> u32 {
        match self.kind {
            EngineKind::Sglang => (self.layout.blocks_for(prompt) + 1) * self.block_size + 1,
            _ => prompt,
        }
    }
}
