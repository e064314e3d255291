//! The HTTP routes.

mod completions;
mod error;
mod exchange;
mod generate;
mod json;
mod outbox;
mod prompt;
mod request;
mod responses;
mod tokenize;
mod work;

use std::sync::atomic::AtomicU64;
use std::sync::{Arc, mpsc};
use std::time::SystemTime;

use axum::Router;
use axum::extract::{DefaultBodyLimit, State};
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use serde_json::{Value, json};
use tokio::sync::{Mutex, oneshot};

pub use self::error::ApiError;
use self::work::Threads;
use super::budget::{Budget, Claim};
use super::pacer::Message;
use super::prefixes::Prefixes;
use super::tokens::{Token, Tokenizer};
use super::transcript::Prompt;
use super::warnings::Warnings;

/// The release whose routes and metrics these are.
const VLLM_VERSION: &str = "0.35.0";
const JSON: &str = "application/json";
/// About the size of one engine's metrics.
const SCRAPE_BYTES: usize = 32 << 10;

/// The model as clients see it.
pub struct Model {
    pub name: String,
    /// The length of a chat reply that ends by itself.
    pub reply_tokens: u32,
    pub tokenizer: Arc<Tokenizer>,
}

/// What all ports share.
pub struct Api {
    pub model: Model,
    pub pacer: mpsc::Sender<Message>,
    pub prefixes: Arc<Mutex<Prefixes>>,
    pub block_size: u32,
    pub is_recording: bool,
    /// The header, or else the field of the body, that names a request's session.
    pub session_key: String,
    pub budget: Budget,
    pub threads: Threads,
    pub warnings: Warnings,
    pub tickets: AtomicU64,
    /// In Unix seconds.
    pub started: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Endpoint {
    Chat,
    Completions,
    Responses,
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
    let generate = |endpoint| {
        post(move |port, headers, body| generate::generate(port, endpoint, headers, body))
    };
    let refusal =
        |status: StatusCode, text: &'static str| move || async move { ApiError::new(status, text) };
    Router::new()
        .route("/v1/chat/completions", generate(Endpoint::Chat))
        .route("/v1/completions", generate(Endpoint::Completions))
        .route("/v1/responses", generate(Endpoint::Responses))
        .route("/v1/models", get(models))
        .route("/tokenize", post(tokenize::tokenize))
        .route("/detokenize", post(tokenize::detokenize))
        .route("/health", get(health))
        .route("/ping", get(health).post(health))
        .route("/version", get(version))
        .route("/reset_prefix_cache", post(reset_prefix_cache))
        .route("/metrics", get(metrics))
        .fallback(refusal(
            StatusCode::NOT_FOUND,
            "The routes are /v1/chat/completions, /v1/completions, /v1/responses, /v1/models, \
             /tokenize, /detokenize, /health, /ping, /version, /reset_prefix_cache and /metrics.",
        ))
        .method_not_allowed_fallback(refusal(
            StatusCode::METHOD_NOT_ALLOWED,
            "Routes that read a body or change something take POST, and the others GET.",
        ))
        // Bodies are read and bounded before they get here.
        .layer(DefaultBodyLimit::disable())
        .with_state(Port { api, worker, context })
}

impl Endpoint {
    fn prompt_field(self) -> &'static str {
        match self {
            Self::Chat => "messages",
            Self::Completions => "prompt",
            Self::Responses => "input",
        }
    }
}

impl Api {
    pub fn claim(&self, bytes: usize) -> Result<Claim, ApiError> {
        self.budget.claim(bytes).map_err(|_| self.out_of_memory())
    }

    pub fn out_of_memory(&self) -> ApiError {
        self.warnings.give("requests hold all the memory that they may, so some are getting 503");
        ApiError::overloaded("memory for requests")
    }

    fn hold(&self, tokens: Vec<Token>) -> Result<Arc<Prompt>, ApiError> {
        let _claim = self.claim(size_of_val(&tokens[..]))?;
        Ok(Arc::new(Prompt { tokens: tokens.into(), _claim }))
    }

    /// A reply that counts against the budget until the client has taken it.
    fn long_reply(&self, kind: &'static str, mut text: String) -> Result<Response, ApiError> {
        text.shrink_to_fit();
        let body = self.claim(text.len())?.attach(text.into_bytes());
        Ok(([(header::CONTENT_TYPE, kind)], body).into_response())
    }
}

impl Port {
    async fn ask<T>(
        &self,
        message: impl FnOnce(Option<u32>, oneshot::Sender<T>) -> Message,
    ) -> Result<T, ApiError> {
        let (reply, answer) = oneshot::channel();
        self.api.pacer.send(message(self.worker, reply)).map_err(|_| ApiError::stopped())?;
        answer.await.map_err(|_| ApiError::stopped())
    }
}

pub fn unix_seconds() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs()
}

fn json_response(value: &Value) -> Response {
    ([(header::CONTENT_TYPE, JSON)], value.to_string()).into_response()
}

async fn models(State(Port { api, context, .. }): State<Port>) -> Response {
    let name = &api.model.name;
    let model = json!({
        "id": name, "object": "model", "created": api.started, "owned_by": "kvscope",
        "root": name, "parent": null, "max_model_len": context,
    });
    json_response(&json!({"object": "list", "data": [model]}))
}

async fn version() -> Response {
    json_response(&json!({"version": VLLM_VERSION, "kvscope": env!("CARGO_PKG_VERSION")}))
}

async fn health(State(port): State<Port>) -> StatusCode {
    match port.ask(Message::Health).await {
        Ok(true) => StatusCode::OK,
        _ => StatusCode::SERVICE_UNAVAILABLE,
    }
}

async fn reset_prefix_cache(State(port): State<Port>) -> Result<Response, ApiError> {
    Ok(json_response(&json!({"success": port.ask(Message::ResetCache).await?})))
}

async fn metrics(State(port): State<Port>) -> Result<Response, ApiError> {
    // The turn comes first, so that a flood of scrapes does not reach the pacer.
    let turn = port.api.threads.turn(SCRAPE_BYTES).await;
    let scrape = port.ask(Message::Scrape).await?;
    let reply = turn.run(move |_| {
        let text = scrape.to_text(&port.api.model.name, port.context);
        let text = text.map_err(|error| ApiError::internal(error.to_string()))?;
        port.api.long_reply("text/plain; version=0.0.4; charset=utf-8", text)
    });
    reply.await
}
