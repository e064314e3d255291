//! The routes that generate text: from a request to its reply, whole or as a stream.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Instant;

use axum::body::Body;
use axum::extract::State;
use axum::http::{HeaderMap, header};
use axum::response::{IntoResponse, Response};
use bytes::Bytes;

use super::completions::Completions;
use super::error::ApiError;
use super::exchange::{Exchange, Piece};
use super::outbox::Outbox;
use super::responses::Responses;
use super::{Endpoint, Port, json, request};
use crate::serve::pacer::{Message, Target};

const REQUEST_ID: &str = "x-request-id";
const RANK: &str = "x-data-parallel-rank";
/// In bytes. Every chunk repeats it.
const LONGEST_ID: usize = 1024;
/// In bytes. The request's record keeps it.
const LONGEST_SESSION: usize = 256;

/// How one API words a reply.
pub trait Format: Send + 'static {
    fn whole(&self, exchange: &Exchange, out: &mut Outbox);

    /// A stream is these, in order. It has an `end` or an `error`.
    fn start(&mut self, _: &Exchange, _: &mut Outbox) {}
    fn piece(&mut self, exchange: &Exchange, piece: Piece, out: &mut Outbox);
    fn end(&mut self, exchange: &Exchange, out: &mut Outbox);
    fn error(&mut self, error: &ApiError, out: &mut Outbox);
}

pub async fn generate(
    State(port): State<Port>,
    endpoint: Endpoint,
    headers: HeaderMap,
    body: Bytes,
) -> Result<Response, ApiError> {
    // Copied, since a header keeps the whole buffer that it was read into.
    let named = headers.get(REQUEST_ID).and_then(|id| id.to_str().ok()).map(String::from);
    // vLLM ignores a rank that is not a number.
    let rank = headers.get(RANK).and_then(|rank| rank.to_str().ok()?.parse().ok());
    let session =
        headers.get(&port.api.session_key).and_then(|id| id.to_str().ok()).map(String::from);
    drop(headers);
    let (received, api) = (Instant::now(), Arc::clone(&port.api));
    let read = port.api.threads.turn(body.len()).await.run(move |still_wanted| {
        let fields = request::Body::read(&body, &api.model)?;
        let order = fields.order(endpoint, &api, port.context, still_wanted)?;
        Ok(request::Order { session: session_of(session, &body, &api.session_key)?, ..order })
    });
    let mut order = read.await?;
    let own_id = named.clone().or(order.id.take()).filter(|id| !id.is_empty());
    if own_id.as_ref().is_some_and(|id| id.len() > LONGEST_ID || id.contains(char::is_control)) {
        let message = format!("A request id is at most {LONGEST_ID} bytes of plain text.");
        return Err(ApiError::bad_value("request_id", message));
    }
    let (stream, target) = (order.stream, target(&port, rank).await?);
    let mut exchange = Exchange::open(port.api, order, target, received).await?;
    let label = exchange.accepted().await?.label(None);
    let id = own_id.unwrap_or_else(|| format!("{:x}-{label}", exchange.api.started));
    let model = &exchange.api.model.name;
    let format: Box<dyn Format> = match endpoint {
        Endpoint::Responses => Box::new(Responses::new(&id, model, stream)),
        _ => Box::new(Completions::new(endpoint, &id, model, stream)),
    };
    let response = match stream {
        Some(_) => Stream::start(exchange, format),
        None => whole(exchange, format).await?,
    };
    Ok((named.map(|id| [(REQUEST_ID, id)]), response).into_response())
}

/// The session that the header names, or else the body's field of the same name.
fn session_of(
    header: Option<String>,
    body: &[u8],
    key: &str,
) -> Result<Option<Arc<str>>, ApiError> {
    let named = header.filter(|id| !id.is_empty()).or_else(|| json::word_at(body, key));
    match named.as_deref().map(str::trim).filter(|id| !id.is_empty()) {
        Some(id) if id.len() > LONGEST_SESSION || id.contains(char::is_control) => {
            let message = format!("A session id is at most {LONGEST_SESSION} bytes of plain text.");
            Err(ApiError::bad_value(key, message))
        }
        id => Ok(id.map(Arc::from)),
    }
}

async fn target(port: &Port, rank: Option<i64>) -> Result<Target, ApiError> {
    let Some(rank) = rank else { return Ok(Target { worker: port.worker, rank: None }) };
    let number = u32::try_from(rank).unwrap_or(u32::MAX);
    port.ask(|only, reply| Message::Engine(only, number, reply)).await?.ok_or_else(|| {
        let message = format!("There is no rank {rank}. The ranks are the engines of /metrics.");
        ApiError::bad_value("X-data-parallel-rank", message)
    })
}

async fn whole(mut exchange: Exchange, format: Box<dyn Format>) -> Result<Response, ApiError> {
    while !exchange.has_ended() {
        exchange.next().await?;
    }
    let mut out = Outbox::new(&exchange.api);
    format.whole(&exchange, &mut out);
    out.into_response().await
}

struct Stream {
    /// None once all is in the outbox.
    exchange: Option<Exchange>,
    format: Box<dyn Format>,
    out: Outbox,
}

impl Stream {
    fn start(exchange: Exchange, mut format: Box<dyn Format>) -> Response {
        let mut out = Outbox::new(&exchange.api);
        format.start(&exchange, &mut out);
        let stream = Box::new(Self { exchange: Some(exchange), format, out });
        let writes = futures_util::stream::unfold(stream, |mut stream| async {
            Some((Ok::<_, Infallible>(stream.next_write().await?), stream))
        });
        let headers =
            [(header::CONTENT_TYPE, "text/event-stream"), (header::CACHE_CONTROL, "no-cache")];
        (headers, Body::from_stream(writes)).into_response()
    }

    /// Waits for something to say, and says all that there is, as far as one write goes.
    async fn next_write(&mut self) -> Option<String> {
        let Self { format, out, .. } = self;
        while let Some(exchange) = &mut self.exchange
            && (out.is_empty() || (exchange.has_news() && !out.is_full()))
        {
            match exchange.next().await {
                Ok(piece) => {
                    piece.into_iter().for_each(|piece| format.piece(exchange, piece, out));
                    if !exchange.has_ended() {
                        continue;
                    }
                    format.end(exchange, out);
                }
                Err(error) => format.error(&error, out),
            }
            self.exchange = None;
        }
        out.next()
    }
}
