//! Replies of the Responses API: one message of one part of text.

use std::fmt::Write;

use serde_json::{Value, json};

use super::error::ApiError;
use super::exchange::{Exchange, Piece, Usage};
use super::generate::Format;
use super::outbox::{HOLE, Outbox, Row};
use super::request::StreamOptions;
use super::unix_seconds;

pub struct Responses {
    id: String,
    model: String,
    created: u64,
    includes_due_time: bool,
    /// The events so far.
    sequence: u64,
}

fn part(text: &str) -> Value {
    json!({"type": "output_text", "text": text, "annotations": [], "logprobs": []})
}

fn status(exchange: &Exchange) -> &'static str {
    if exchange.choices[0].finish_reason() == Some("stop") { "completed" } else { "incomplete" }
}

fn text(exchange: &Exchange) -> Option<Row> {
    exchange.choices.first().map(|choice| choice.words(0..choice.tokens))
}

impl Responses {
    pub fn new(id: &str, model: &str, stream: Option<StreamOptions>) -> Self {
        let includes_due_time = stream.is_some_and(|options| options.include_due_time.0);
        let (id, model) = (id.into(), model.into());
        Self { id, model, created: unix_seconds(), includes_due_time, sequence: 0 }
    }

    fn message(&self, status: &str, content: &[Value]) -> Value {
        let id = format!("msg_{}", self.id);
        json!({"id": id, "type": "message", "role": "assistant", "status": status, "content": content})
    }

    fn response(&self, status: &str) -> Value {
        json!({
            "id": format!("resp_{}", self.id), "object": "response", "created_at": self.created,
            "model": self.model, "status": status, "error": null, "incomplete_details": null,
            "output": [], "parallel_tool_calls": true, "tool_choice": "auto", "tools": [],
            "usage": null,
        })
    }

    /// With a hole for its text.
    fn finished(&self, exchange: &Exchange) -> Value {
        let (status, Usage { prompt, cached, output }) = (status(exchange), exchange.usage());
        let mut response = self.response(status);
        if status == "incomplete" {
            response["incomplete_details"] = json!({"reason": "max_output_tokens"});
        }
        response["output"] = json!([self.message(status, &[part(HOLE)])]);
        response["usage"] = json!({
            "input_tokens": prompt,
            "input_tokens_details": {"cached_tokens": cached, "cache_write_tokens": 0},
            "output_tokens": output,
            "output_tokens_details": {"reasoning_tokens": 0},
            "total_tokens": prompt + output,
        });
        response
    }

    fn event(&mut self, kind: &str, mut fields: Value, text: Option<Row>, out: &mut Outbox) {
        fields["type"] = format!("response.{kind}").into();
        fields["sequence_number"] = self.sequence.into();
        self.sequence += 1;
        _ = write!(out.end(), "event: response.{kind}\ndata: ");
        out.json(&fields, text);
        out.end().push_str("\n\n");
    }

    /// An event about the part.
    fn part_event(&mut self, kind: &str, mut fields: Value, text: Option<Row>, out: &mut Outbox) {
        fields["item_id"] = format!("msg_{}", self.id).into();
        fields["output_index"] = 0.into();
        fields["content_index"] = 0.into();
        self.event(kind, fields, text, out);
    }
}

impl Format for Responses {
    fn whole(&self, exchange: &Exchange, out: &mut Outbox) {
        out.json(&self.finished(exchange), text(exchange));
    }

    fn start(&mut self, _: &Exchange, out: &mut Outbox) {
        for kind in ["created", "in_progress"] {
            self.event(kind, json!({"response": self.response("in_progress")}), None, out);
        }
    }

    fn piece(&mut self, exchange: &Exchange, piece: Piece, out: &mut Outbox) {
        let choice = &exchange.choices[piece.choice];
        if piece.tokens.start == 0 {
            let item = json!({"output_index": 0, "item": self.message("in_progress", &[])});
            self.event("output_item.added", item, None, out);
            self.part_event("content_part.added", json!({"part": part("")}), None, out);
        }
        let mut delta = json!({"delta": HOLE, "logprobs": []});
        if self.includes_due_time {
            delta["due_ns"] = choice.due.into();
        }
        if !piece.tokens.is_empty() {
            self.part_event("output_text.delta", delta, Some(choice.words(piece.tokens)), out);
        }
    }

    fn end(&mut self, exchange: &Exchange, out: &mut Outbox) {
        let (status, text) = (status(exchange), || text(exchange));
        self.part_event("output_text.done", json!({"text": HOLE, "logprobs": []}), text(), out);
        self.part_event("content_part.done", json!({"part": part(HOLE)}), text(), out);
        let item = json!({"output_index": 0, "item": self.message(status, &[part(HOLE)])});
        self.event("output_item.done", item, text(), out);
        self.event(status, json!({"response": self.finished(exchange)}), text(), out);
    }

    fn error(&mut self, error: &ApiError, out: &mut Outbox) {
        let mut response = self.response("failed");
        let message = &error.to_json()["error"]["message"];
        response["error"] = json!({"code": "server_error", "message": message});
        self.event("failed", json!({"response": response}), None, out);
    }
}
