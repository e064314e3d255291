//! Errors, in OpenAI's shape and with vLLM's status codes.

use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};

use crate::event::{Failure, Outcome, Rejection};

#[derive(Debug)]
pub struct ApiError {
    status: StatusCode,
    kind: &'static str,
    message: String,
    param: Option<String>,
}

impl ApiError {
    /// Its `type` is the status in words.
    pub fn new(status: StatusCode, message: impl Into<String>) -> Self {
        let kind = status.canonical_reason().unwrap_or_default();
        Self { status, kind, message: message.into(), param: None }
    }

    /// The body is not what the schema says.
    pub fn malformed(param: Option<&str>, message: impl Into<String>) -> Self {
        Self { param: param.map(Into::into), ..Self::new(StatusCode::BAD_REQUEST, message) }
    }

    /// Names the field at fault.
    pub fn of(self, param: &str) -> Self {
        Self { param: Some(param.into()), ..self }
    }

    pub fn bad_value(param: &str, message: impl Into<String>) -> Self {
        Self { kind: "BadRequestError", ..Self::malformed(Some(param), message) }
    }

    pub fn unknown_model(asked: &str, served: &str) -> Self {
        let asked: String = asked.chars().take(200).collect();
        let message = format!("The model `{asked}` does not exist. This server has `{served}`.");
        Self { kind: "NotFoundError", ..Self::new(StatusCode::NOT_FOUND, message).of("model") }
    }

    pub fn internal(message: impl Into<String>) -> Self {
        Self {
            kind: "InternalServerError",
            ..Self::new(StatusCode::INTERNAL_SERVER_ERROR, message)
        }
    }

    pub fn stopped() -> Self {
        Self::new(StatusCode::SERVICE_UNAVAILABLE, "The server is shutting down.")
    }

    pub fn overloaded(lacking: &str) -> Self {
        let message = format!("The server has run out of {lacking}. Try again later.");
        Self::new(StatusCode::SERVICE_UNAVAILABLE, message)
    }

    /// None if the request completed.
    pub fn for_outcome(outcome: Outcome) -> Option<Self> {
        let message = format!("The request was not served; {}.", outcome.reason()?);
        Some(match outcome {
            Outcome::Rejected(Rejection::NeverFits(_)) => Self::bad_value("prompt", message),
            Outcome::Rejected(Rejection::Shed { .. } | Rejection::Saturated)
            | Outcome::Failed(Failure::NoWorker) => {
                Self::new(StatusCode::SERVICE_UNAVAILABLE, message)
            }
            Outcome::Failed(Failure::TimedOut) => Self::new(StatusCode::GATEWAY_TIMEOUT, message),
            // A client that is still there to hear this did not cancel: the server did.
            Outcome::Failed(Failure::Cancelled) => {
                Self::new(StatusCode::SERVICE_UNAVAILABLE, "The server aborted the request.")
            }
            _ => Self::internal(message),
        })
    }

    pub fn to_json(&self) -> Value {
        let Self { status, kind, message, param } = self;
        json!({"error": {"message": message, "type": kind, "param": param, "code": status.as_u16()}})
    }
}

impl IntoResponse for ApiError {
    fn into_response(self) -> Response {
        (self.status, super::json_response(&self.to_json())).into_response()
    }
}
