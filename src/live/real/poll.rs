//! Scrapes each server on a thread of its own, so that one which hangs delays no other.

use std::io;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread;
use std::time::{Duration, Instant, SystemTime};

use crate::scrape::{Endpoint, Reading, Recorder};

pub enum Heard {
    Scrape {
        server: usize,
        at: f64,
        reading: Result<Box<Reading>, String>,
    },
    /// It is this time now, whether or not anybody answers.
    Time(f64),
    /// Nothing more is recorded, and why.
    RecordingFailed(String),
}

/// Dropping it ends the scraping, and waits for a scrape that is being written.
pub struct Poller(Arc<Shared>);

struct Shared {
    interval: Duration,
    /// Scrapes are due at whole intervals from here. The second is its Unix time.
    began: (Instant, f64),
    /// The whole intervals that the machine has slept through, which an `Instant` leaves out.
    slept: AtomicU32,
    recording: Mutex<Recording>,
    is_over: AtomicBool,
}

enum Recording {
    Off,
    On(Recorder),
    Failed(io::Error),
}

impl Poller {
    pub fn new(interval: Duration, recorder: Option<Recorder>) -> Self {
        let recording = Mutex::new(recorder.map_or(Recording::Off, Recording::On));
        let began = (Instant::now(), unix_time());
        let (slept, is_over) = Default::default();
        Self(Arc::new(Shared { interval, began, slept, recording, is_over }))
    }

    /// The Unix time of the first scrapes.
    pub fn origin(&self) -> f64 {
        self.0.began.1
    }

    /// A server's number is its place among `endpoints`.
    pub fn start(
        &self,
        endpoints: Vec<Endpoint>,
        tell: impl Fn(Heard) + Clone + Send + 'static,
    ) -> io::Result<()> {
        for (server, endpoint) in endpoints.into_iter().enumerate() {
            let tell = tell.clone();
            self.repeat(Duration::ZERO, move |shared| shared.scrape(server, &endpoint, &tell))?;
        }
        // Just after a frame's time is up.
        self.repeat(self.0.interval * 11 / 20, move |shared| tell(Heard::Time(shared.now())))
    }

    /// Does `job` once an interval, this far into it. Those that it overruns are skipped.
    fn repeat(&self, phase: Duration, job: impl Fn(&Shared) + Send + 'static) -> io::Result<()> {
        let shared = self.0.clone();
        let work = move || {
            thread::sleep(phase.saturating_sub(shared.began.0.elapsed()));
            while !shared.is_over.load(Ordering::Relaxed) {
                job(&shared);
                let elapsed = shared.began.0.elapsed().saturating_sub(phase).as_nanos();
                let into_interval =
                    Duration::from_nanos((elapsed % shared.interval.as_nanos()) as u64);
                thread::sleep(shared.interval - into_interval);
            }
        };
        thread::Builder::new().name("scraper".into()).spawn(work).map(drop)
    }

    /// An error is that of a recording which failed on the way.
    pub fn stop(self) -> io::Result<()> {
        match self.0.end() {
            Recording::Failed(error) => Err(error),
            _ => Ok(()),
        }
    }
}

impl Drop for Poller {
    fn drop(&mut self) {
        self.0.end();
    }
}

impl Shared {
    /// In Unix seconds. It never goes back, even if the system's clock does.
    fn now(&self) -> f64 {
        let (awake, interval) =
            (self.began.1 + self.began.0.elapsed().as_secs_f64(), self.interval);
        let slept = ((unix_time() - awake) / interval.as_secs_f64()) as u32;
        awake + (interval * self.slept.fetch_max(slept, Ordering::Relaxed).max(slept)).as_secs_f64()
    }

    fn scrape(&self, server: usize, endpoint: &Endpoint, tell: &impl Fn(Heard)) {
        let reply = endpoint.fetch();
        let at = self.now();
        let reading = reply.as_deref().map_err(String::clone).and_then(Reading::parse);
        // A reply that is not metrics could hold anything, so only the fact is recorded.
        let text = reading.as_ref().and(reply.as_deref()).map_err(String::as_str);
        let mut recording = self.recording.lock().unwrap_or_else(PoisonError::into_inner);
        if let Recording::On(recorder) = &mut *recording
            && let Err(error) = recorder.write(at, &endpoint.name, text)
        {
            tell(Heard::RecordingFailed(error.to_string()));
            *recording = Recording::Failed(error);
        }
        drop(recording);
        tell(Heard::Scrape { server, at, reading: reading.map(Box::new) });
    }

    fn end(&self) -> Recording {
        self.is_over.store(true, Ordering::Relaxed);
        let mut recording = self.recording.lock().unwrap_or_else(PoisonError::into_inner);
        std::mem::replace(&mut recording, Recording::Off)
    }
}

fn unix_time() -> f64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs_f64()
}
