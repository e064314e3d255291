//! The HTTP routes.

mod error;
mod reply;
mod request;

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, PoisonError, mpsc};
use std::time::{Instant, SystemTime};

use axum::Router;
use axum::body::Body;
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use futures_util::StreamExt;
use serde_json::{Value, json};
use tokio::sync::oneshot;

use self::error::ApiError;
use self::reply::{Choice, Exchange};
use self::request::Order;
use super::pacer::{Message, Submission};
use super::prefixes::{Prefixes, hash_blocks};
use super::tokens::Tokenizer;

const LARGEST_BODY: usize = 16 << 20;
/// A body that is too large is read to its end, up to this, so that its sender hears the 413.
const MOST_DISCARDED: usize = 256 << 20;
/// Up to these sizes, in bytes and in tokens, a request is too quick to read to hold up a stream.
const SMALL_BODY: usize = 16 << 10;
const SMALL_ORDER: usize = 4 << 10;

/// The model as clients see it.
pub struct Model {
    pub name: String,
    /// The length of a chat reply that ends by itself.
    pub reply_tokens: u32,
    pub tokenizer: Tokenizer,
}

/// What all ports share.
pub struct Api {
    pub model: Model,
    pub pacer: mpsc::Sender<Message>,
    pub prefixes: Mutex<Prefixes>,
    pub block_size: u32,
    /// Whether the pacer wants a request's tokens.
    pub keeps_tokens: bool,
    pub tickets: AtomicU64,
    /// In Unix seconds.
    pub started: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Endpoint {
    Chat,
    Completions,
}

#[derive(Clone)]
struct Port {
    api: Arc<Api>,
    /// The one worker behind it, if it bypasses the router.
    worker: Option<u32>,
    /// The most tokens of prompt and output together.
    context: u32,
}

pub fn routes(api: Arc<Api>, worker: Option<u32>, context: u32) -> Router {
    let refusal =
        |status: StatusCode, text: &'static str| move || async move { ApiError::new(status, text) };
    Router::new()
        .route("/v1/chat/completions", post(|port, body| generate(port, Endpoint::Chat, body)))
        .route("/v1/completions", post(|port, body| generate(port, Endpoint::Completions, body)))
        .route("/v1/models", get(models))
        .route("/health", get(health))
        .route("/metrics", get(metrics))
        .fallback(refusal(
            StatusCode::NOT_FOUND,
            "The routes are /v1/chat/completions, /v1/completions, /v1/models, /health and /metrics.",
        ))
        .method_not_allowed_fallback(refusal(
            StatusCode::METHOD_NOT_ALLOWED,
            "Completions take POST, and the other routes GET.",
        ))
        .with_state(Port { api, worker, context })
}

pub fn unix_seconds() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs()
}

fn json_response(value: &Value) -> Response {
    ([(header::CONTENT_TYPE, "application/json")], value.to_string()).into_response()
}

async fn models(State(Port { api, context, .. }): State<Port>) -> Response {
    let name = &api.model.name;
    let model = json!({
        "id": name, "object": "model", "created": api.started, "owned_by": "kvscope",
        "root": name, "parent": null, "max_model_len": context,
    });
    json_response(&json!({"object": "list", "data": [model]}))
}

impl Port {
    async fn ask<T>(&self, message: fn(Option<u32>, oneshot::Sender<T>) -> Message) -> Option<T> {
        let (reply, answer) = oneshot::channel();
        self.api.pacer.send(message(self.worker, reply)).ok()?;
        answer.await.ok()
    }
}

async fn health(State(port): State<Port>) -> StatusCode {
    match port.ask(Message::Health).await {
        Some(true) => StatusCode::OK,
        _ => StatusCode::SERVICE_UNAVAILABLE,
    }
}

async fn metrics(State(port): State<Port>) -> Result<Response, ApiError> {
    let scrape = port.ask(Message::Scrape).await.ok_or_else(ApiError::stopped)?;
    let text = off_thread(true, move || {
        let text = scrape.to_text(&port.api.model.name, port.context);
        text.map_err(|error| ApiError::internal(error.to_string()))
    });
    let kind = "text/plain; version=0.0.4; charset=utf-8";
    Ok(([(header::CONTENT_TYPE, kind)], text.await?).into_response())
}

/// Does `work`, and if it `is_long`, on a thread that no stream depends on.
async fn off_thread<T: Send + 'static>(
    is_long: bool,
    work: impl FnOnce() -> Result<T, ApiError> + Send + 'static,
) -> Result<T, ApiError> {
    if !is_long {
        return work();
    }
    tokio::task::spawn_blocking(work)
        .await
        .map_err(|error| ApiError::internal(error.to_string()))?
}

async fn generate(
    State(port): State<Port>,
    endpoint: Endpoint,
    body: Body,
) -> Result<Response, ApiError> {
    let bytes = read_body(body).await?;
    let (received, api, body_size) = (Instant::now(), Arc::clone(&port.api), bytes.len());
    let read = move || request::read(&bytes, endpoint, &api.model, port.context);
    let order = off_thread(body_size > SMALL_BODY, read).await?;
    let (stream, order_size) = (order.stream, order.tokens());
    let submit = move || port.submit(order, endpoint, received);
    let exchange = off_thread(order_size > SMALL_ORDER, submit).await?;
    match stream {
        Some(options) => exchange.stream(options).await,
        None => exchange.whole().await,
    }
}

async fn read_body(body: Body) -> Result<Vec<u8>, ApiError> {
    let (mut bytes, mut size) = (Vec::new(), 0);
    let mut parts = body.into_data_stream();
    while let Some(part) = parts.next().await.filter(|_| size <= MOST_DISCARDED) {
        let part =
            part.map_err(|why| ApiError::malformed(None, format!("The body broke off: {why}.")))?;
        size += part.len();
        if size <= LARGEST_BODY {
            bytes.extend_from_slice(&part);
        }
    }
    if size > LARGEST_BODY {
        let message = format!("The body is larger than {} MiB.", LARGEST_BODY >> 20);
        return Err(ApiError::new(StatusCode::PAYLOAD_TOO_LARGE, message));
    }
    Ok(bytes)
}

impl Port {
    /// Hands the pacer one request for each choice. From here on, no text is left of a prompt.
    fn submit(
        self,
        order: Order,
        endpoint: Endpoint,
        received: Instant,
    ) -> Result<Exchange, ApiError> {
        let (api, count) = (self.api, (order.prompts.len() * order.n) as u64);
        let first_ticket = api.tickets.fetch_add(count, Ordering::Relaxed);
        let (sender, updates) = tokio::sync::mpsc::unbounded_channel();
        let choices = Vec::new();
        let mut exchange =
            Exchange { api: Arc::clone(&api), endpoint, first_ticket, choices, updates };
        let copies = order.prompts.iter().flat_map(|asked| (0..order.n).map(move |n| (asked, n)));
        for (ticket, (asked, copy)) in (first_ticket..).zip(copies) {
            let (input_length, output_length) = (asked.tokens.len() as u32, asked.output_length);
            let reply = |index| api.model.tokenizer.reply_word(endpoint.reply(ticket), index).2;
            let tokens: Vec<_> =
                asked.tokens.iter().copied().chain((0..output_length).map(reply)).collect();
            let hashes = hash_blocks(&tokens, api.block_size, order.salt.as_deref());
            let prefixes = api.prefixes.lock();
            let content =
                prefixes.unwrap_or_else(PoisonError::into_inner).intern(&hashes, received);
            let submission = Submission {
                ticket,
                received,
                input_length,
                output_length,
                stops: asked.stops,
                priority: order.priority,
                worker: self.worker,
                content,
                tokens: if api.keeps_tokens { tokens } else { Vec::new() },
                updates: sender.clone(),
            };
            api.pacer.send(Message::Submit(submission.into())).map_err(|_| ApiError::stopped())?;
            exchange.choices.push(Choice {
                input_length,
                output_length,
                stops: asked.stops,
                has_own_prompt: copy == 0,
                progress: reply::Progress::default(),
            });
        }
        Ok(exchange)
    }
}
