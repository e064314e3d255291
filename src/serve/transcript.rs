//! A request's tokens: a prompt that is held, and a reply that is worked out when it is wanted.

use std::ops::Range;
use std::sync::Arc;

use super::budget::Claim;
use super::tokens::{Reply, Token, Tokenizer};

/// Tokens, with the claim on their memory.
#[derive(Debug)]
pub struct Prompt {
    pub tokens: Box<[Token]>,
    pub _claim: Claim,
}

#[derive(Clone, Debug)]
pub struct Transcript {
    pub prompt: Arc<Prompt>,
    pub reply: Reply,
    pub output_length: u32,
}

impl Transcript {
    pub fn input_length(&self) -> u32 {
        self.prompt.tokens.len() as u32
    }

    pub fn tokens(&self, range: Range<u32>, tokenizer: &Tokenizer) -> impl Iterator<Item = Token> {
        range.map(move |position| match position.checked_sub(self.input_length()) {
            None => self.prompt.tokens[position as usize],
            Some(index) => tokenizer.reply_token(self.reply, index),
        })
    }
}
