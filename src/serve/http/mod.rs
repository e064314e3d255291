//! HTTP below the routes: takes connections, reads bodies, and bounds what both may hold.
//!
//! A route sees a request only once all of it has come, so a client that is slow to send costs a
//! connection and its bytes, and each only for a while.

mod roster;
mod upload;

use std::convert::Infallible;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::body::Body;
use axum::http::{HeaderValue, Request, header};
use axum::response::{IntoResponse, Response};
use http_body_util::BodyExt;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio_io_timeout::TimeoutStream;

pub use self::roster::Roster;
use self::roster::Seat;
use super::api::{Api, ApiError};

/// How long a client may take over a request's head, or pause in its body.
const SEND_PATIENCE: Duration = Duration::from_secs(10);
/// How long a client may leave its full socket unread.
const READ_PATIENCE: Duration = Duration::from_secs(60);
/// How long a connection with no request under way lasts, when turned away or on stopping.
const GRACE: Duration = Duration::from_secs(1);
/// The size of a connection's buffers, and so the most bytes in a request's head.
const BUFFER: usize = 32 << 10;

/// What the connections of one port share.
pub struct Listener {
    pub routes: TowerToHyperService<Router>,
    pub api: Arc<Api>,
    pub roster: Arc<Roster>,
    /// Turns true when no more requests are to be taken.
    pub draining: watch::Receiver<bool>,
}

impl Listener {
    /// Ends when the port has drained.
    pub async fn serve(self, socket: TcpListener) {
        let (listener, mut connections) = (Arc::new(self), JoinSet::new());
        let accept = async {
            loop {
                let (stream, seat) = listener.roster.accept(&socket).await;
                while connections.try_join_next().is_some() {}
                connections.spawn(Arc::clone(&listener).converse(stream, Arc::new(seat)));
            }
        };
        tokio::select! {
            () = accept => {}
            () = listener.drain_begins() => {}
        }
        drop(socket);
        while connections.join_next().await.is_some() {}
    }

    async fn drain_begins(&self) {
        _ = self.draining.clone().wait_for(|&is_draining| is_draining).await;
    }

    async fn converse(self: Arc<Self>, stream: TcpStream, seat: Arc<Seat>) {
        _ = stream.set_nodelay(true);
        let mut stream = TimeoutStream::new(stream);
        stream.set_write_timeout(Some(READ_PATIENCE));
        // Boxed, so that a connection without a request does not hold room for one.
        let service = service_fn(|request| Box::pin(self.answer(request, &seat)));
        let mut connection = pin!(
            http1::Builder::new()
                .timer(TokioTimer::new())
                .header_read_timeout(SEND_PATIENCE)
                .max_buf_size(BUFFER)
                .serve_connection(TokioIo::new(Box::pin(stream)), service)
        );
        tokio::select! {
            _ = &mut connection => return,
            () = seat.evicted() => return,
            () = tokio::time::sleep(GRACE), if seat.is_spare() => return,
            () = self.drain_begins() => {}
        }
        connection.as_mut().graceful_shutdown();
        while tokio::time::timeout(GRACE, &mut connection).await.is_err() && !seat.is_idle() {}
    }

    async fn answer(
        &self,
        request: Request<Incoming>,
        seat: &Arc<Seat>,
    ) -> Result<Response, Infallible> {
        seat.restart_idle_time();
        let (head, mut body) = request.into_parts();
        let bytes = match seat.is_spare() {
            true => Err(ApiError::overloaded("connections")),
            false => upload::read(&mut body, &self.api).await,
        };
        let bytes = match bytes {
            Ok(bytes) => bytes,
            Err(refusal) => return Ok(refuse(refusal, body)),
        };
        let busy = Arc::clone(seat).busy();
        let response = self.routes.call(Request::from_parts(head, Body::from(bytes))).await?;
        // The closure lives as long as the body, so the seat is busy until the reply is out.
        Ok(response.map(|body| Body::new(body.map_err(move |error| (error, &busy).0))))
    }
}

/// Answers at once, and lets the rest of the body come, or its sender might never read the answer.
fn refuse(refusal: ApiError, rest: Incoming) -> Response {
    tokio::spawn(upload::discard(rest));
    ([(header::CONNECTION, HeaderValue::from_static("close"))], refusal).into_response()
}
