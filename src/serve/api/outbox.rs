//! A reply's text on its way out. Long rows of tokens are spelled only as the client takes them,
//! so a reply of any length holds little memory and costs nothing once its client has left.

use std::collections::VecDeque;
use std::convert::Infallible;
use std::fmt::Write;
use std::ops::Range;
use std::sync::Arc;

use axum::body::Body;
use axum::http::header;
use axum::response::{IntoResponse, Response};
use serde_json::Value;

use super::Api;
use super::error::ApiError;
use crate::serve::tokens::{Reply, Tokenizer};
use crate::serve::transcript::Prompt;

/// One write has about this many bytes or tokens at most.
const WRITE_BYTES: usize = 8 << 10;
const WRITE_TOKENS: u32 = 1 << 10;

/// Stands for a [`Row`] in a value given to [`Outbox::json`]. No text of a client's may be this.
pub const HOLE: &str = "\0";
const HOLE_AS_JSON: &str = r#""\u0000""#;

/// Some tokens, as a JSON string or list.
#[derive(Clone)]
pub struct Row(pub Spelling, pub Range<u32>);

#[derive(Clone)]
pub enum Spelling {
    Words(Reply),
    ReplyIds(Reply),
    PromptIds(Arc<Prompt>),
}

#[derive(Clone)]
pub struct Outbox {
    api: Arc<Api>,
    /// What can go now.
    ready: String,
    /// Each row, with the text that follows it.
    later: VecDeque<(Row, String)>,
}

impl Row {
    pub fn of(prompt: &Arc<Prompt>) -> Self {
        Self(Spelling::PromptIds(Arc::clone(prompt)), 0..prompt.tokens.len() as u32)
    }

    /// Spells one write's worth from its front, and keeps the rest.
    fn spell_some(&mut self, tokenizer: &Tokenizer, out: &mut String) {
        let Self(spelling, rest) = self;
        for _ in 0..WRITE_TOKENS {
            let Some(index) = rest.next() else { return };
            let id = match spelling {
                // Only letters and spaces, so they need no escaping.
                Spelling::Words(reply) => {
                    let (is_spaced, word, _) = tokenizer.reply_word(*reply, index);
                    out.extend([if is_spaced { " " } else { "" }, word]);
                    continue;
                }
                Spelling::ReplyIds(reply) => tokenizer.reply_token(*reply, index),
                Spelling::PromptIds(prompt) => prompt.tokens[index as usize],
            };
            _ = write!(out, "{id}{}", if rest.start < rest.end { "," } else { "" });
        }
    }
}

impl Outbox {
    pub fn new(api: &Arc<Api>) -> Self {
        Self { api: Arc::clone(api), ready: String::new(), later: VecDeque::new() }
    }

    /// Where to add text.
    pub fn end(&mut self) -> &mut String {
        self.later.back_mut().map_or(&mut self.ready, |(_, text)| text)
    }

    pub fn row(&mut self, mut row: Row) {
        let [open, close] = if matches!(row.0, Spelling::Words(_)) { ['"'; 2] } else { ['[', ']'] };
        self.end().push(open);
        if !self.is_full() {
            row.spell_some(&self.api.model.tokenizer, &mut self.ready);
        }
        if !row.1.is_empty() {
            self.later.push_back((row, String::new()));
        }
        self.end().push(close);
    }

    /// Adds a value, with the next of `rows` in place of each [`HOLE`].
    pub fn json(&mut self, value: &Value, rows: impl IntoIterator<Item = Row>) {
        let (text, mut rows) = (value.to_string(), rows.into_iter());
        for (index, between) in text.split(HOLE_AS_JSON).enumerate() {
            if let Some(row) = (index > 0).then(|| rows.next()).flatten() {
                self.row(row);
            }
            self.end().push_str(between);
        }
    }

    pub fn is_empty(&self) -> bool {
        self.ready.is_empty() && self.later.is_empty()
    }

    /// It has enough for a write.
    pub fn is_full(&self) -> bool {
        self.ready.len() >= WRITE_BYTES || !self.later.is_empty()
    }

    /// All of it as one JSON reply, whose length a dry run finds.
    pub async fn into_response(self) -> Result<Response, ApiError> {
        let tokens = self.later.iter().map(|(row, _)| row.1.len()).sum();
        let dry_run = self.clone();
        let measure = self.api.threads.turn(tokens).await.run(|still_wanted| {
            dry_run.map(|text| still_wanted().map(|()| text.len())).sum::<Result<usize, _>>()
        });
        let headers = [
            (header::CONTENT_TYPE, "application/json".into()),
            (header::CONTENT_LENGTH, measure.await?.to_string()),
        ];
        let writes = futures_util::stream::iter(self.map(Ok::<_, Infallible>));
        Ok((headers, Body::from_stream(writes)).into_response())
    }
}

/// Its writes.
impl Iterator for Outbox {
    type Item = String;

    fn next(&mut self) -> Option<String> {
        if let Some((row, after)) = self.later.front_mut() {
            row.spell_some(&self.api.model.tokenizer, &mut self.ready);
            if row.1.is_empty() {
                self.ready.push_str(after);
                self.later.pop_front();
            }
        }
        Some(std::mem::take(&mut self.ready)).filter(|text| !text.is_empty())
    }
}
