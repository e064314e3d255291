//! Where long work is done: on a few threads that no stream depends on.

use std::sync::Arc;

use tokio::sync::{OwnedSemaphorePermit, Semaphore, oneshot};

use super::error::ApiError;

/// Up to this many bytes or tokens, work is too quick to hold up a stream.
const QUICK: usize = 16 << 10;
/// Larger work waits in a line of its own, so that an ordinary prompt is not stuck behind it.
const ORDINARY: usize = 1 << 20;

pub struct Threads {
    ordinary: Arc<Semaphore>,
    large: Arc<Semaphore>,
}

/// The right to do one piece of work. Quick work needs no thread.
pub struct Turn(Option<OwnedSemaphorePermit>);

/// Fails once the client has left. Long work calls it between steps.
pub type StillWanted<'a> = &'a dyn Fn() -> Result<(), ApiError>;

impl Default for Threads {
    fn default() -> Self {
        Self { ordinary: Arc::new(Semaphore::new(2)), large: Arc::new(Semaphore::new(1)) }
    }
}

impl Threads {
    /// For work on `size` bytes or tokens.
    pub async fn turn(&self, size: usize) -> Turn {
        if size <= QUICK {
            return Turn(None);
        }
        let line = if size <= ORDINARY { &self.ordinary } else { &self.large };
        Turn(Arc::clone(line).acquire_owned().await.ok())
    }
}

impl Turn {
    pub async fn run<T: Send + 'static>(
        self,
        work: impl FnOnce(StillWanted<'_>) -> Result<T, ApiError> + Send + 'static,
    ) -> Result<T, ApiError> {
        let Some(permit) = self.0 else { return work(&|| Ok(())) };
        let (done, result) = oneshot::channel();
        tokio::task::spawn_blocking(move || {
            let result = work(&|| if done.is_closed() { Err(ApiError::stopped()) } else { Ok(()) });
            _ = done.send(result);
            drop(permit);
        });
        result.await.map_err(|_| ApiError::internal("The work on the request broke off."))?
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn work_stops_with_its_client_and_holds_up_only_its_own_line() {
        let threads = Threads::default();
        let (started, has_started) = oneshot::channel();
        let endless = threads.turn(usize::MAX).await.run::<()>(|still_wanted| {
            _ = started.send(());
            loop {
                still_wanted()?;
                std::thread::yield_now();
            }
        });
        let client = tokio::spawn(endless);
        has_started.await.unwrap();
        assert_eq!(threads.large.available_permits(), 0);
        assert_eq!(threads.turn(ORDINARY).await.run(|_| Ok(1)).await.unwrap(), 1);
        client.abort();
        assert_eq!(threads.turn(usize::MAX).await.run(|_| Ok(2)).await.unwrap(), 2);
    }
}
