//! Who is connected, on any port. When it is full, whoever has been idle longest makes way.
//!
//! A connection is idle unless the server owes it a reply, so one that has sent half a request is.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{Notify, OwnedSemaphorePermit, Semaphore};
use tokio::time::{Instant, sleep, timeout};

use crate::base::text::count;
use crate::serve::warnings::Warnings;

const MOST_CONNECTIONS: u64 = 10_000;
/// Connections beyond those, which are only there to be told 503.
const SPARE_SEATS: usize = 32;
/// Open files that are left for those, and for the server's own sockets and files.
const OTHER_FILES: u64 = 100;
/// One that has been idle for less than this may be about to have its request read.
const SHORTEST_IDLE: Duration = Duration::from_millis(100);
const RETRY: Duration = Duration::from_millis(10);

pub struct Roster {
    seats: Arc<Semaphore>,
    spare_seats: Arc<Semaphore>,
    /// How to evict each idle connection, by when it became so and its number.
    idle: Mutex<BTreeMap<(Instant, u64), Arc<Notify>>>,
    numbers: AtomicU64,
    warnings: Warnings,
    when_full: String,
}

/// One connection's place.
pub struct Seat {
    roster: Arc<Roster>,
    number: u64,
    idle_since: Mutex<Option<Instant>>,
    eviction: Arc<Notify>,
    is_spare: bool,
    _permit: Option<OwnedSemaphorePermit>,
}

/// While this lives, the seat is not idle.
pub struct Busy(Arc<Seat>);

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Roster {
    /// `files` is how many the process may have open.
    pub fn new(files: u64, warnings: Warnings) -> Self {
        let most = files.saturating_sub(OTHER_FILES).max(files / 2).min(MOST_CONNECTIONS);
        let limit = match most {
            MOST_CONNECTIONS => "the most that the server takes",
            _ => "all that `ulimit -n` leaves room for",
        };
        Self {
            seats: Arc::new(Semaphore::new(most as usize)),
            spare_seats: Arc::new(Semaphore::new(SPARE_SEATS)),
            idle: Mutex::default(),
            numbers: 0.into(),
            warnings,
            when_full: format!(
                "{} connections are open, {limit}: idle ones are closed to make room, and when \
                 none is idle new clients get 503",
                count(most)
            ),
        }
    }

    pub(super) async fn accept(self: &Arc<Self>, socket: &TcpListener) -> (TcpStream, Seat) {
        loop {
            match socket.accept().await {
                Ok((stream, _)) => return (stream, self.find_seat().await),
                Err(error) if error.kind() == std::io::ErrorKind::ConnectionAborted => {}
                // Many ports can use up the files before the seats are gone.
                Err(error) => {
                    self.warnings.give(&format!("cannot take a connection: {error}"));
                    self.evict_one();
                    sleep(RETRY).await;
                }
            }
        }
    }

    async fn find_seat(self: &Arc<Self>) -> Seat {
        let mut permit = Arc::clone(&self.seats).try_acquire_owned().ok();
        if permit.is_none() {
            self.warnings.give(&self.when_full);
        }
        while permit.is_none() && self.evict_one() {
            let freed = timeout(RETRY, Arc::clone(&self.seats).acquire_owned()).await;
            permit = freed.ok().and_then(Result::ok);
        }
        let is_spare = permit.is_none();
        if is_spare {
            permit = Arc::clone(&self.spare_seats).acquire_owned().await.ok();
        }
        let seat = Seat {
            roster: Arc::clone(self),
            number: self.numbers.fetch_add(1, Ordering::Relaxed),
            idle_since: Mutex::default(),
            eviction: Arc::default(),
            is_spare,
            _permit: permit,
        };
        seat.restart_idle_time();
        seat
    }

    /// False if nobody is idle, so that waiting is of no use.
    fn evict_one(&self) -> bool {
        let mut idle = lock(&self.idle);
        let Some(longest) = idle.first_entry() else { return false };
        if longest.key().0.elapsed() >= SHORTEST_IDLE {
            longest.remove().notify_one();
        }
        true
    }
}

impl Seat {
    /// Its connection is only to be refused.
    pub fn is_spare(&self) -> bool {
        self.is_spare
    }

    pub fn is_idle(&self) -> bool {
        lock(&self.idle_since).is_some()
    }

    pub async fn evicted(&self) {
        self.eviction.notified().await;
    }

    pub fn restart_idle_time(&self) {
        self.set_idle_since((!self.is_spare).then(Instant::now));
    }

    pub fn busy(self: Arc<Self>) -> Busy {
        self.set_idle_since(None);
        Busy(self)
    }

    fn set_idle_since(&self, since: Option<Instant>) {
        let before = std::mem::replace(&mut *lock(&self.idle_since), since);
        let mut idle = lock(&self.roster.idle);
        if let Some(before) = before {
            idle.remove(&(before, self.number));
        }
        idle.extend(since.map(|since| ((since, self.number), Arc::clone(&self.eviction))));
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        self.set_idle_since(None);
    }
}

impl Drop for Busy {
    fn drop(&mut self) {
        self.0.restart_idle_time();
    }
}
