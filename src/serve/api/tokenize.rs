//! `/tokenize` and `/detokenize`, which give the ids that the KV events have.

use std::sync::Arc;

use axum::extract::State;
use axum::http::StatusCode;
use axum::response::Response;
use bytes::Bytes;
use serde_json::json;

use super::error::ApiError;
use super::outbox::{HOLE, Outbox, Row};
use super::request::{Body, required};
use super::{JSON, Port};
use crate::serve::config::LONGEST_CONTEXT;

/// A token can stand for a long text, so few are turned back at once.
const MOST_DETOKENIZED: u32 = 1 << 18;

/// The text may be longer than the model's context: that is often what the client wants to learn.
pub async fn tokenize(State(port): State<Port>, body: Bytes) -> Result<Response, ApiError> {
    let api = Arc::clone(&port.api);
    let read = port.api.threads.turn(body.len()).await.run(move |still_wanted| {
        let body = Body::read(&body, &api.model)?;
        let reader = |param| api.model.reader(param, LONGEST_CONTEXT, still_wanted);
        if body.messages.is_some() {
            return api.hold(body.chat_prompt(reader("messages"))?);
        }
        let mut reader = reader("prompt");
        reader.text(required(body.prompt, "prompt")?)?;
        api.hold(reader.tokens)
    });
    let prompt = read.await?;
    let (count, mut out) = (prompt.tokens.len(), Outbox::new(&port.api));
    let reply =
        json!({"count": count, "max_model_len": port.context, "tokens": HOLE, "token_strs": null});
    out.json(&reply, [Row::of(&prompt)]);
    out.into_response().await
}

pub async fn detokenize(State(port): State<Port>, body: Bytes) -> Result<Response, ApiError> {
    let api = Arc::clone(&port.api);
    let reply = port.api.threads.turn(body.len()).await.run(move |still_wanted| {
        let body = Body::read(&body, &api.model)?;
        let mut reader = api.model.reader("tokens", MOST_DETOKENIZED + 1, still_wanted);
        reader.token_ids(required(body.tokens, "tokens")?)?;
        let text = api.model.tokenizer.decode(&reader.tokens).ok_or_else(|| {
            let message = "The built-in tokens are hashes. Start the server with --tokenizer.";
            ApiError::new(StatusCode::NOT_IMPLEMENTED, message)
        })?;
        let text = text.map_err(|why| ApiError::bad_value("tokens", why))?;
        api.long_reply(JSON, json!({"prompt": text}).to_string())
    });
    reply.await
}
