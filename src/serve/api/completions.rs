//! Replies of the chat and completions APIs.

use std::fmt::Write;

use serde_json::{Value, json};

use super::error::ApiError;
use super::exchange::{Exchange, Piece, Usage};
use super::generate::Format;
use super::outbox::{HOLE, Outbox, Row};
use super::request::StreamOptions;
use super::{Endpoint, unix_seconds};

const DONE: &str = "data: [DONE]\n\n";

pub struct Completions {
    is_chat: bool,
    /// The fields that a reply and every chunk start with, as JSON that is still open.
    head: String,
    options: StreamOptions,
}

fn usage(Usage { prompt, cached, output }: Usage) -> Value {
    json!({
        "prompt_tokens": prompt,
        "completion_tokens": output,
        "total_tokens": prompt + output,
        "prompt_tokens_details": {"cached_tokens": cached},
    })
}

impl Completions {
    pub fn new(endpoint: Endpoint, id: &str, model: &str, stream: Option<StreamOptions>) -> Self {
        let is_chat = endpoint == Endpoint::Chat;
        let (prefix, object) = match (is_chat, stream) {
            (true, None) => ("chatcmpl", "chat.completion"),
            (true, Some(_)) => ("chatcmpl", "chat.completion.chunk"),
            (false, _) => ("cmpl", "text_completion"),
        };
        let id = format!("{prefix}-{id}");
        let mut head =
            json!({"id": id, "object": object, "created": unix_seconds(), "model": model})
                .to_string();
        head.pop();
        Self { is_chat, head, options: stream.unwrap_or_default() }
    }

    /// A chat's first chunk has the role alone, and leaves with the first token, as in vLLM.
    fn role_chunk(&self, exchange: &Exchange, piece: &Piece, out: &mut Outbox) {
        let delta = json!({"role": "assistant", "content": ""});
        let choice =
            json!({"index": piece.choice, "delta": delta, "logprobs": null, "finish_reason": null});
        _ = write!(out.end(), "data: {},\"choices\":[{choice}]", self.head);
        prompt_ids(exchange, piece.choice, out);
        if self.options.continuous_usage_stats.0 {
            let mut before = exchange.usage();
            before.output -= u64::from(piece.tokens.end);
            _ = write!(out.end(), ",\"usage\":{}", usage(before));
        }
        out.end().push_str("}\n\n");
    }
}

/// Adds the field, if the client wants it.
fn prompt_ids(exchange: &Exchange, choice: usize, out: &mut Outbox) {
    if let Some(prompt) = &exchange.choices[choice].prompt {
        out.end().push_str(",\"prompt_token_ids\":");
        out.row(Row::of(prompt));
    }
}

impl Format for Completions {
    fn whole(&self, exchange: &Exchange, out: &mut Outbox) {
        let mut rows = Vec::new();
        let choices = exchange.choices.iter().enumerate().map(|(index, choice)| {
            let (key, text) = match self.is_chat {
                true => ("message", json!({"role": "assistant", "content": HOLE})),
                false => ("text", HOLE.into()),
            };
            let reason = choice.finish_reason();
            let mut fields =
                json!({"index": index, key: text, "logprobs": null, "finish_reason": reason});
            rows.push(choice.words(0..choice.tokens));
            if let Some(prompt) = &choice.prompt {
                fields["token_ids"] = HOLE.into();
                rows.push(choice.ids(0..choice.tokens));
                if !self.is_chat {
                    fields["prompt_token_ids"] = HOLE.into();
                    rows.push(Row::of(prompt));
                }
            }
            fields
        });
        let choices = choices.collect();
        _ = write!(out.end(), "{},\"choices\":", self.head);
        out.json(&choices, rows);
        if self.is_chat {
            prompt_ids(exchange, 0, out);
        }
        _ = write!(out.end(), ",\"usage\":{}}}", usage(exchange.usage()));
    }

    /// Put together as text, since there is one for every token.
    fn piece(&mut self, exchange: &Exchange, piece: Piece, out: &mut Outbox) {
        let (index, choice) = (piece.choice, &exchange.choices[piece.choice]);
        let is_first = piece.tokens.start == 0;
        if self.is_chat && is_first {
            self.role_chunk(exchange, &piece, out);
        }
        let (open, close) =
            if self.is_chat { (r#""delta":{"content":"#, "}") } else { (r#""text":"#, "") };
        out.end().reserve(self.head.len() + 160);
        _ = write!(out.end(), "data: {},\"choices\":[{{\"index\":{index},{open}", self.head);
        out.row(choice.words(piece.tokens.clone()));
        out.end().extend([close, r#","logprobs":null,"finish_reason":"#]);
        out.end().extend(choice.finish_reason().map_or(["null", "", ""], |why| ["\"", why, "\""]));
        if choice.prompt.is_some() {
            out.end().push_str(",\"token_ids\":");
            out.row(choice.ids(piece.tokens));
        }
        if !self.is_chat && is_first {
            prompt_ids(exchange, index, out);
        }
        let text = out.end();
        text.push_str("}]");
        if self.options.continuous_usage_stats.0 {
            _ = write!(text, ",\"usage\":{}", usage(exchange.usage()));
        }
        if self.options.include_due_time.0 {
            _ = write!(text, ",\"due_ns\":{}", choice.due);
        }
        text.push_str("}\n\n");
    }

    fn end(&mut self, exchange: &Exchange, out: &mut Outbox) {
        if self.options.include_usage.0 {
            let usage = usage(exchange.usage());
            _ = write!(out.end(), "data: {},\"choices\":[],\"usage\":{usage}}}\n\n", self.head);
        }
        out.end().push_str(DONE);
    }

    fn error(&mut self, error: &ApiError, out: &mut Outbox) {
        _ = write!(out.end(), "data: {}\n\n{DONE}", error.to_json());
    }
}
