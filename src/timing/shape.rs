//! What the length of a pass depends on.

/// The work in one pass of one rank.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct PassShape {
    /// Requests that compute prompt tokens, or recompute after a preemption.
    pub prefill_requests: u32,
    /// The tokens that they compute.
    pub prefill_tokens: u64,
    /// The tokens that they already had KV for, cache hits included.
    pub prefill_context: u64,
    /// Pairs of a computed token and a token that it attends to, itself included.
    pub prefill_attention: u64,
    /// Requests that compute only their latest token. One that ends its prompt is not among them.
    pub decode_requests: u32,
    /// The sum of their lengths, before the new token.
    pub decode_context: u64,
    /// Draft tokens that each of them checks as well.
    pub draft_tokens: u32,
    /// The tokens that other ranks bring to the experts that this one shares with them.
    pub peer_tokens: u64,
    pub beyond: Beyond,
}

impl PassShape {
    /// Adds a request that computes `tokens` after `context` ones.
    #[inline(always)]
    pub fn add(&mut self, tokens: u32, context: u32, is_decode: bool) {
        let (tokens, context) = (u64::from(tokens), u64::from(context));
        if is_decode {
            self.decode_requests += 1;
            self.decode_context += context + 1;
        } else {
            self.prefill_requests += 1;
            self.prefill_tokens += tokens;
            self.prefill_context += context;
            let pairs = tokens * context + tokens * (tokens + 1) / 2;
            self.prefill_attention = self.prefill_attention.saturating_add(pairs);
        }
    }

    /// The same pass without its prefills.
    pub fn decodes(&self) -> Self {
        Self {
            prefill_requests: 0,
            prefill_tokens: 0,
            prefill_context: 0,
            prefill_attention: 0,
            ..*self
        }
    }

    /// All that it computes, drafts included.
    #[inline]
    pub fn tokens(&self) -> u64 {
        self.prefill_tokens + u64::from(self.decode_requests) * (u64::from(self.draft_tokens) + 1)
    }
}

/// The decodes that have outgrown the longest window of the model.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Beyond {
    pub requests: u32,
    /// Their tokens that it no longer reaches.
    pub tokens: u64,
    /// The passes after which another joins them.
    pub next_in: Option<u32>,
}

impl Beyond {
    #[inline]
    pub fn add(&mut self, length: u32, reach: u32) {
        match length.checked_sub(reach) {
            Some(tokens) => {
                self.requests += 1;
                self.tokens += u64::from(tokens);
            }
            None => self.next_in = Some(self.next_in.unwrap_or(u32::MAX).min(reach - length)),
        }
    }
}
