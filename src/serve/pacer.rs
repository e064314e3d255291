//! The thread that owns the simulation, and keeps its clock at the wall clock's.
//!
//! Simulated time 0 is the first request. The simulation only ever stops at the start of an
//! instant, so whatever is put into it acts exactly as it would in a scenario that held it.

use std::sync::Arc;
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::{Duration, Instant, SystemTime};

use tokio::sync::{mpsc, oneshot};

use super::budget::Claim;
use super::clients::{Clients, Ticket, Updates};
use super::kv_events::KvEvents;
use super::metrics::{self, Metrics, Scrape};
use super::prefixes::Content;
use super::record::{Line, Recording};
use super::transcript::Transcript;
use crate::base::time::{self, Nanos};
use crate::cluster::{Simulation, WorkerStatus};
use crate::event::WorkerState;
use crate::export::atomic::AtomicFile;
use crate::export::passes::PassLog;
use crate::live::{Feed, Feeder, Input};
use crate::report::{Recorder, Report};
use crate::scenario::TimedEvent;
use crate::workload::{RequestSpec, TokenPath, Turn};

/// The report's percentiles cover at least this many of the latest requests.
const RECORDS_KEPT: usize = 100_000;
const RECORDS_DROPPED_AT_ONCE: usize = 10_000;
/// How often a dashboard hears what has happened.
const FEED_INTERVAL: Duration = Duration::from_millis(40);
/// A simulation that cannot keep up with the clock stops this often, to take its messages.
const LONGEST_CATCH_UP: Duration = Duration::from_millis(100);
const MOST_MESSAGES_AT_ONCE: usize = 10_000;
/// On stopping, what is left of a burst gets this long to run out.
const LONGEST_RUN_OUT: Duration = Duration::from_secs(3);

pub enum Message {
    Submit(Box<Submission>),
    /// Its client has gone.
    Cancel(Ticket),
    Edit(Box<TimedEvent>),
    /// The metrics of that worker, or of all.
    Scrape(Option<u32>, oneshot::Sender<Scrape>),
    /// Whether that worker, or any, can take requests.
    Health(Option<u32>, oneshot::Sender<bool>),
    /// Where the engine of this number is, among those of that worker or of all.
    Engine(Option<u32>, u32, oneshot::Sender<Option<Target>>),
    /// Empties the cache of that worker, or of all, and says whether it could.
    ResetCache(Option<u32>, oneshot::Sender<bool>),
    /// Cancels all that is in flight, and ends.
    Stop,
}

/// What the pacer tells whoever attends the server.
pub enum News {
    /// Ports can be opened for it.
    Worker(WorkerStatus),
    /// A file can no longer be written, or a bound was reached. Serving goes on.
    Trouble(String),
}

pub struct Submission {
    pub ticket: Ticket,
    pub received: Instant,
    pub transcript: Transcript,
    pub content: Content,
    pub asked: metrics::Request,
    pub priority: i32,
    pub session: Option<Arc<str>>,
    pub target: Target,
    pub updates: Updates,
    /// On the memory that it takes from here on.
    pub claim: Arc<Claim>,
}

/// Where a request must go, past the router.
#[derive(Clone, Copy)]
pub struct Target {
    pub worker: Option<u32>,
    pub rank: Option<u32>,
}

/// Those who listen besides the clients, the report and the metrics.
#[derive(Default)]
pub struct Listeners {
    pub recording: Option<Recording>,
    pub passes: Option<PassLog<AtomicFile>>,
    pub kv_events: Option<KvEvents>,
    pub dashboard: Option<Feeder>,
}

pub struct Pacer {
    simulation: Simulation,
    recorder: Recorder,
    clients: Clients,
    metrics: Metrics,
    listeners: Listeners,
    /// When the first request came.
    epoch: Option<Instant>,
    unfed: Vec<Input>,
    next_feed: Instant,
    news: mpsc::UnboundedSender<News>,
    known_workers: usize,
    /// The first failure to write a file.
    written: anyhow::Result<()>,
}

impl Pacer {
    pub fn new(
        simulation: Simulation,
        listeners: Listeners,
        news: mpsc::UnboundedSender<News>,
    ) -> Self {
        let known_workers = simulation.workers().len();
        Self {
            recorder: Recorder::new(&simulation),
            clients: Clients::default(),
            metrics: Metrics::default(),
            listeners,
            epoch: None,
            unfed: Vec::new(),
            next_feed: Instant::now(),
            news,
            known_workers,
            written: Ok(()),
            simulation,
        }
    }

    /// Serves until told to stop. The report comes even if a file could not be written.
    pub fn run(mut self, inbox: &Receiver<Message>) -> (Report, anyhow::Result<()>) {
        let served = self.serve(inbox).and_then(|()| self.run_out());
        let recorded = self.listeners.recording.take().map_or(Ok(()), Recording::finish);
        let logged = self.listeners.passes.take().map_or(Ok(()), |log| log.finish()?.commit());
        let report = Report::new(&self.simulation, &self.recorder);
        (report, served.and(self.written).and(recorded).and(logged.map_err(Into::into)))
    }

    fn serve(&mut self, inbox: &Receiver<Message>) -> anyhow::Result<()> {
        loop {
            let message = match self.next_wake() {
                Some(wake) => inbox.recv_timeout(wake.saturating_duration_since(Instant::now())),
                None => inbox.recv().map_err(Into::into),
            };
            // A request arrives when it was read, unless the simulation is already past that.
            let time = match &message {
                Ok(Message::Submit(submission)) => submission.received,
                _ => Instant::now(),
            };
            let elapsed = self.epoch.map(|epoch| time.saturating_duration_since(epoch));
            let present = elapsed.unwrap_or_default().as_nanos() as Nanos;
            let has_caught_up = self.run_toward(present, LONGEST_CATCH_UP)?;
            let message = match message {
                Err(RecvTimeoutError::Disconnected) => return Ok(()),
                message => message.ok(),
            };
            let others = if has_caught_up { 0 } else { MOST_MESSAGES_AT_ONCE };
            for message in message.into_iter().chain(inbox.try_iter().take(others)) {
                match message {
                    Message::Stop => return Ok(()),
                    message => self.take(message),
                }
            }
            // With every worker down for good, only a what-if could end these clients' wait.
            if self.listeners.dashboard.is_none() && self.simulation.next_time().is_none() {
                self.cancel_all();
            }
            self.feed_dashboard();
            self.check_files();
        }
    }

    fn check_files(&mut self) {
        let Listeners { recording, passes, .. } = &mut self.listeners;
        let recorded = recording.take_if(|it| it.has_failed()).map(Recording::finish);
        let logged = passes.as_mut().and_then(|log| log.check().err());
        passes.take_if(|_| logged.is_some());
        for error in recorded.and_then(Result::err).into_iter().chain(logged.map(Into::into)) {
            _ = self.news.send(News::Trouble(format!("{error:#}")));
            if self.written.is_ok() {
                self.written = Err(error);
            }
        }
    }

    fn next_wake(&self) -> Option<Instant> {
        let epoch = self.epoch?;
        let step = self.simulation.next_time().map(|next| epoch + Duration::from_nanos(next + 1));
        step.into_iter().chain(self.listeners.dashboard.is_some().then_some(self.next_feed)).min()
    }

    /// Runs until `time`, an instant at a time. False if `patience` ran out first.
    fn run_toward(&mut self, time: Nanos, patience: Duration) -> anyhow::Result<bool> {
        let deadline = Instant::now() + patience;
        while let Some(next) = self.simulation.next_time().filter(|&next| next < time) {
            self.run_until(next + 1)?;
            if Instant::now() > deadline {
                return Ok(false);
            }
        }
        self.run_until(time).map(|()| true)
    }

    fn run_until(&mut self, time: Nanos) -> anyhow::Result<()> {
        if time <= self.simulation.now() {
            return Ok(());
        }
        let Listeners { passes, kv_events, .. } = &mut self.listeners;
        let ours = (&mut self.clients, (&mut self.recorder, &mut self.metrics));
        self.simulation.run_until(time, &mut (ours, (passes, &mut *kv_events)))?;
        self.clients.announce_accepted();
        kv_events.iter_mut().for_each(KvEvents::end_instant);
        if self.recorder.records().len() >= RECORDS_KEPT + RECORDS_DROPPED_AT_ONCE {
            self.recorder.forget_oldest(RECORDS_DROPPED_AT_ONCE);
        }
        let workers = self.simulation.workers().len();
        let new = std::mem::replace(&mut self.known_workers, workers)..workers;
        for worker in new.filter_map(|id| self.simulation.worker(id as u32)) {
            _ = self.news.send(News::Worker(worker));
        }
        Ok(())
    }

    fn take(&mut self, message: Message) {
        let now = self.simulation.now();
        match message {
            Message::Submit(submission) => self.submit(*submission),
            Message::Cancel(ticket) => {
                self.clients
                    .id_of(ticket)
                    .into_iter()
                    .for_each(|id| self.put(Input::Cancel(now, id)));
            }
            Message::Edit(mut edit) => {
                edit.at = time::Duration(now);
                if self.simulation.check_targets(&edit).is_ok() {
                    self.put(Input::Edit(edit));
                }
            }
            Message::Scrape(worker, reply) => {
                _ = reply.send(self.metrics.scrape(&self.simulation, worker));
            }
            Message::Health(only, reply) => {
                _ = reply.send(self.behind(only).any(|worker| worker.state == WorkerState::Active));
            }
            Message::Engine(only, number, reply) => {
                let ranks = |at: WorkerStatus| (0..at.ranks).map(move |rank| (at, rank));
                let found = self.behind(only).flat_map(ranks).nth(number as usize);
                let found = found.filter(|(worker, _)| worker.state != WorkerState::Removed);
                _ = reply
                    .send(found.map(|(at, rank)| Target { worker: Some(at.id), rank: Some(rank) }));
            }
            Message::ResetCache(only, reply) => _ = reply.send(self.reset_cache(only)),
            Message::Stop => {}
        }
    }

    /// The workers behind a port.
    fn behind(&self, only: Option<u32>) -> impl Iterator<Item = WorkerStatus> {
        let ids = only.map_or(0..self.simulation.workers().len() as u32, |id| id..id + 1);
        ids.filter_map(|id| self.simulation.worker(id))
    }

    fn reset_cache(&mut self, only: Option<u32>) -> bool {
        if self.behind(only).any(|worker| worker.kv.active > 0) {
            return false;
        }
        let at = time::Duration(self.simulation.now());
        let filled: Vec<_> = self.behind(only).filter(|worker| worker.kv.cached > 0).collect();
        for worker in filled {
            let event = TimedEvent { at, clear_cache: Some(worker.id), ..TimedEvent::default() };
            self.put(Input::Edit(event.into()));
        }
        true
    }

    fn submit(&mut self, submission: Submission) {
        let Submission { ticket, transcript, content, updates, claim, .. } = submission;
        let (input_length, output_length) = (transcript.input_length(), transcript.output_length);
        if self.epoch.is_none() {
            self.epoch = Some(submission.received);
            let started = SystemTime::now() - submission.received.elapsed();
            let unix = started.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
            self.clients.epoch = unix.as_nanos() as u64;
        }
        let id = self.simulation.next_request_id();
        let path = TokenPath::new(&content.segments, id);
        let spec = RequestSpec {
            priority: submission.priority,
            turn: submission.session.map(Turn::first).map(Arc::new),
            worker: submission.target.worker,
            rank: submission.target.rank,
            ..RequestSpec::new(self.simulation.now(), input_length, output_length, path)
        };
        self.clients.add(id, ticket, output_length, updates, Arc::clone(&claim));
        self.metrics.expect(id, submission.asked);
        if let Some(kv_events) = &mut self.listeners.kv_events {
            kv_events.expect(id, spec.path.clone(), transcript);
        }
        if let Some(recording) = &self.listeners.recording {
            recording.write(Line::Request(id, spec.clone(), content, claim));
        }
        self.put(Input::Request(spec));
    }

    /// An edit was checked by the dashboard, but perhaps against the past; a bad one is dropped.
    fn put(&mut self, input: Input) {
        if input.put_into(&mut self.simulation).is_err() {
            return;
        }
        match (&self.listeners.recording, &input) {
            (Some(recording), Input::Edit(edit)) => recording.write(Line::Edit(edit.clone())),
            (Some(recording), &Input::Cancel(at, id)) => recording.write(Line::Cancel(at, id)),
            _ => {}
        }
        if self.listeners.dashboard.is_some() {
            self.unfed.push(input);
        }
    }

    fn feed_dashboard(&mut self) {
        let now = Instant::now();
        if let Some(dashboard) = self.listeners.dashboard.as_ref().filter(|_| now >= self.next_feed)
        {
            let inputs = std::mem::take(&mut self.unfed);
            dashboard.send(Feed { inputs, present: self.simulation.now() });
            self.next_feed = now + FEED_INTERVAL;
        }
    }

    fn cancel_all(&mut self) {
        let now = self.simulation.now();
        self.clients.ids().into_iter().for_each(|id| self.put(Input::Cancel(now, id)));
    }

    /// Ends the run as its replay will: clients go, and what is left runs out without waiting.
    fn run_out(&mut self) -> anyhow::Result<()> {
        self.cancel_all();
        self.simulation.drop_later_events();
        if let Some(recording) = &self.listeners.recording {
            recording.write(Line::End(self.simulation.now()));
        }
        self.simulation.set_open_ended(false);
        self.run_toward(time::END_OF_TIME, LONGEST_RUN_OUT).map(drop)
    }
}
