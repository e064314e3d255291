//! Reads a request's body, within the budget and in good time.

use std::time::Duration;

use axum::http::StatusCode;
use bytes::Bytes;
use http_body_util::BodyExt;
use hyper::body::{Body, Incoming};
use tokio::time::{Instant, timeout_at};

use super::SEND_PATIENCE;
use crate::serve::api::{Api, ApiError};

const LARGEST_BODY: usize = 16 << 20;
/// How long a body may take in all, however steadily it comes.
const LONGEST_UPLOAD: Duration = Duration::from_secs(60);
/// A refused body is read to its end, up to this.
const MOST_DISCARDED: usize = 256 << 20;

/// None at the end of the body.
async fn next_part(body: &mut Incoming, deadline: Instant) -> Result<Option<Bytes>, ApiError> {
    let frame = timeout_at(deadline.min(Instant::now() + SEND_PATIENCE), body.frame()).await;
    let frame = frame
        .map_err(|_| ApiError::new(StatusCode::REQUEST_TIMEOUT, "The body came too slowly."))?
        .transpose()
        .map_err(|why| ApiError::malformed(None, format!("The body broke off: {why}.")))?;
    Ok(frame.map(|frame| frame.into_data().unwrap_or_default()))
}

/// Memory is claimed as bytes come, so a length that is only announced costs nothing.
pub async fn read(body: &mut Incoming, api: &Api) -> Result<Bytes, ApiError> {
    let too_large = || {
        let message = format!("The body is larger than {} MiB.", LARGEST_BODY >> 20);
        ApiError::new(StatusCode::PAYLOAD_TOO_LARGE, message)
    };
    let most = body.size_hint().exact().unwrap_or(LARGEST_BODY as u64);
    if most > LARGEST_BODY as u64 {
        return Err(too_large());
    }
    let (mut bytes, mut claim) = (Vec::new(), api.claim(0)?);
    let deadline = Instant::now() + LONGEST_UPLOAD;
    while let Some(part) = next_part(body, deadline).await? {
        let size = bytes.len() + part.len();
        if size > most as usize {
            return Err(too_large());
        } else if size > bytes.capacity() {
            let capacity = size.next_power_of_two().min(most as usize);
            claim.grow_to(capacity).map_err(|_| api.out_of_memory())?;
            bytes.reserve_exact(capacity - bytes.len());
        }
        bytes.extend_from_slice(&part);
    }
    Ok(claim.attach(bytes))
}

pub async fn discard(mut body: Incoming) {
    let (mut size, deadline) = (0, Instant::now() + LONGEST_UPLOAD);
    while size <= MOST_DISCARDED
        && let Ok(Some(part)) = next_part(&mut body, deadline).await
    {
        size += part.len();
    }
}
