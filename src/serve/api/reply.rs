//! Follows a request through the simulation, and writes its reply, whole or as a stream.

use std::convert::Infallible;
use std::fmt::Write;
use std::sync::Arc;

use axum::body::Body;
use axum::http::header;
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};
use tokio::sync::mpsc::UnboundedReceiver;

use super::error::ApiError;
use super::request::StreamOptions;
use super::{Api, Endpoint};
use crate::serve::clients::{Ticket, Update};
use crate::serve::pacer::Message;
use crate::serve::tokens::Reply;

/// A reader that has fallen behind gets at most about this much in one write.
const LARGEST_WRITE: usize = 32 * 1024;

/// One output of a request. Choices have consecutive tickets.
pub struct Choice {
    pub input_length: u32,
    pub output_length: u32,
    pub stops: bool,
    /// Its prompt is not that of the choice before, so it counts in the usage.
    pub has_own_prompt: bool,
    pub progress: Progress,
}

#[derive(Default)]
pub struct Progress {
    tokens: u32,
    /// When the latest was due.
    due: u64,
    cached_tokens: u32,
    has_ended: bool,
}

/// Dropping it, as a disconnection does, cancels whatever has not ended.
pub struct Exchange {
    pub api: Arc<Api>,
    pub endpoint: Endpoint,
    pub first_ticket: Ticket,
    pub choices: Vec<Choice>,
    pub updates: UnboundedReceiver<(Ticket, Update)>,
}

impl Drop for Exchange {
    fn drop(&mut self) {
        for (ticket, choice) in (self.first_ticket..).zip(&self.choices) {
            if !choice.progress.has_ended {
                _ = self.api.pacer.send(Message::Cancel(ticket));
            }
        }
    }
}

/// Some tokens of one choice.
struct Piece {
    choice: usize,
    tokens: std::ops::Range<u32>,
}

impl Exchange {
    fn has_ended(&self) -> bool {
        self.choices.iter().all(|choice| choice.progress.has_ended)
    }

    fn take(&mut self, update: Option<(Ticket, Update)>) -> Result<Option<Piece>, ApiError> {
        let (ticket, update) = update.ok_or_else(ApiError::stopped)?;
        let choice = (ticket - self.first_ticket) as usize;
        let Choice { progress, output_length, .. } = &mut self.choices[choice];
        match update {
            Update::Accepted(_) => {}
            Update::Tokens { total, due } => {
                let tokens = std::mem::replace(&mut progress.tokens, total)..total;
                progress.due = due;
                return Ok(Some(Piece { choice, tokens }));
            }
            Update::Ended { outcome, cached_tokens } => {
                (progress.has_ended, progress.cached_tokens) = (true, cached_tokens);
                ApiError::of(outcome).map_or(Ok(()), Err)?;
                // The engine cut it short, so no chunk has yet said why it ended.
                let tokens = progress.tokens..progress.tokens;
                return Ok((tokens.end < *output_length).then_some(Piece { choice, tokens }));
            }
        }
        Ok(None)
    }

    /// Waits for the first update, and gives the fields that every part of the reply starts with.
    async fn begin(&mut self, is_stream: bool) -> Result<Value, ApiError> {
        let update = self.updates.recv().await;
        self.take(update)?;
        let Some((_, Update::Accepted(id))) = update else { return Err(ApiError::stopped()) };
        let (prefix, object) = match (self.endpoint, is_stream) {
            (Endpoint::Chat, false) => ("chatcmpl", "chat.completion"),
            (Endpoint::Chat, true) => ("chatcmpl", "chat.completion.chunk"),
            (Endpoint::Completions, _) => ("cmpl", "text_completion"),
        };
        Ok(json!({
            "id": format!("{prefix}-{:x}-{}", self.api.started, id.label(None)),
            "object": object,
            "created": super::unix_seconds(),
            "model": self.api.model.name,
        }))
    }

    /// Only letters and spaces, so it needs no escaping.
    fn write_text(&self, choice: usize, tokens: std::ops::Range<u32>, out: &mut String) {
        let reply = self.endpoint.reply(self.first_ticket + choice as Ticket);
        for index in tokens {
            let (is_spaced, word, _) = self.api.model.tokenizer.reply_word(reply, index);
            out.extend([if is_spaced { " " } else { "" }, word]);
        }
    }

    fn usage(&self) -> Value {
        let sum =
            |part: fn(&Choice) -> u32| self.choices.iter().map(|at| u64::from(part(at))).sum();
        let prompt: u64 = sum(|at| if at.has_own_prompt { at.input_length } else { 0 });
        let cached: u64 = sum(|at| if at.has_own_prompt { at.progress.cached_tokens } else { 0 });
        let output: u64 = sum(|at| at.progress.tokens);
        json!({
            "prompt_tokens": prompt,
            "completion_tokens": output,
            "total_tokens": prompt + output,
            "prompt_tokens_details": {"cached_tokens": cached},
        })
    }

    pub async fn whole(mut self) -> Result<Response, ApiError> {
        let mut reply = self.begin(false).await?;
        while !self.has_ended() {
            let update = self.updates.recv().await;
            self.take(update)?;
        }
        let choices = self.choices.iter().enumerate().map(|(index, choice)| {
            let mut text = String::new();
            self.write_text(index, 0..choice.progress.tokens, &mut text);
            let (key, value) = match self.endpoint {
                Endpoint::Chat => ("message", json!({"role": "assistant", "content": text})),
                Endpoint::Completions => ("text", text.into()),
            };
            json!({"index": index, key: value, "logprobs": null, "finish_reason": choice.reason()})
        });
        reply["choices"] = choices.collect();
        reply["usage"] = self.usage();
        Ok(super::json_response(&reply))
    }

    pub async fn stream(mut self, options: StreamOptions) -> Result<Response, ApiError> {
        let head = self.begin(true).await?.to_string();
        let head = format!("data: {},\"choices\":[", head.trim_end_matches('}'));
        let stream = Some(Stream { exchange: self, head, options });
        let writes = futures_util::stream::unfold(stream, |stream| async {
            let mut stream = stream?;
            let (text, is_last) = stream.next_write().await;
            Some((Ok::<_, Infallible>(text), (!is_last).then_some(stream)))
        });
        let headers =
            [(header::CONTENT_TYPE, "text/event-stream"), (header::CACHE_CONTROL, "no-cache")];
        Ok((headers, Body::from_stream(writes)).into_response())
    }
}

impl Endpoint {
    pub(super) fn reply(self, ticket: Ticket) -> Reply {
        Reply { number: ticket, continues_text: self == Self::Completions }
    }
}

impl Choice {
    fn reason(&self) -> &'static str {
        if self.stops && self.progress.tokens == self.output_length { "stop" } else { "length" }
    }
}

/// Chunks are put together as text, since there is one for every token.
struct Stream {
    exchange: Exchange,
    /// A chunk up to its list of choices.
    head: String,
    options: StreamOptions,
}

impl Stream {
    /// Waits for something to say, and says all that there is. True at the end.
    async fn next_write(&mut self) -> (String, bool) {
        let mut out = String::new();
        while !self.exchange.has_ended() {
            if !out.is_empty() && (self.exchange.updates.is_empty() || out.len() > LARGEST_WRITE) {
                return (out, false);
            }
            let update = self.exchange.updates.recv().await;
            match self.exchange.take(update) {
                Ok(piece) => piece.into_iter().for_each(|piece| self.write_chunk(piece, &mut out)),
                Err(error) => return (format!("{out}data: {}\n\n{DONE}", error.to_json()), true),
            }
        }
        if self.options.include_usage == Some(true) {
            _ = write!(out, "{}],\"usage\":{}}}\n\n", self.head, self.exchange.usage());
        }
        (out + DONE, true)
    }

    fn write_chunk(&self, Piece { choice: index, tokens }: Piece, out: &mut String) {
        let choice = &self.exchange.choices[index];
        let (open, close) = match self.exchange.endpoint {
            Endpoint::Chat if tokens.start == 0 => {
                (r#""delta":{"role":"assistant","content":""#, "\"}")
            }
            Endpoint::Chat => (r#""delta":{"content":""#, "\"}"),
            Endpoint::Completions => (r#""text":""#, "\""),
        };
        let is_last = tokens.end == choice.output_length || choice.progress.has_ended;
        out.reserve(self.head.len() + 160);
        _ = write!(out, "{}{{\"index\":{index},{open}", self.head);
        self.exchange.write_text(index, tokens, out);
        out.extend([close, r#","logprobs":null,"finish_reason":"#]);
        out.extend(if is_last { ["\"", choice.reason(), "\"}]"] } else { ["null", "}]", ""] });
        if self.options.continuous_usage_stats == Some(true) {
            _ = write!(out, ",\"usage\":{}", self.exchange.usage());
        }
        if self.options.include_due_time == Some(true) {
            _ = write!(out, ",\"due_ns\":{}", choice.progress.due);
        }
        out.push_str("}\n\n");
    }
}

const DONE: &str = "data: [DONE]\n\n";
