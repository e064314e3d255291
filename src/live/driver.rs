//! Runs a session, or a watcher of real servers, on a thread of its own, paced by the wall clock.

use std::io;
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use tokio::sync::{mpsc, oneshot, watch};
use tokio::time::{Instant, sleep_until};

use super::loader::{LoadUpdate, Loadable, Loaded, Loader};
use super::real::{Heard, Watcher};
use super::session::{Feed, Session};
use super::{Command, Focus, Options, Player, Snapshot};
use crate::report::Report;

const FRAME: Duration = Duration::from_millis(25);
/// More than this between two frames means that the process was suspended.
const LONGEST_FRAME: Duration = Duration::from_millis(500);

pub(super) enum Message {
    Command(Command),
    Open(Loadable),
    Load(LoadUpdate),
    Feed(Feed),
    Heard(Heard),
    /// The session has an answer to show.
    Advised,
    Reports(std::sync::mpsc::Sender<Vec<(String, Report)>>),
    Publish(oneshot::Sender<()>),
    Quit,
}

/// The dashboard's hold on a session that runs on another thread. Dropping it ends the thread.
pub struct Handle {
    messages: mpsc::UnboundedSender<Message>,
    snapshots: watch::Receiver<Arc<Snapshot>>,
}

/// A server's way to tell its mirror what has happened.
pub struct Feeder(mpsc::UnboundedSender<Message>);

impl Feeder {
    pub fn send(&self, feed: Feed) {
        _ = self.0.send(Message::Feed(feed));
    }
}

impl Handle {
    pub fn start(source: Loadable, options: Options) -> io::Result<Self> {
        let handle = Self::spawn(None, None, options)?;
        handle.open(source);
        Ok(handle)
    }

    /// Runs a session that mirrors a server.
    pub fn mirror(session: Session) -> io::Result<(Self, Feeder)> {
        let handle = Self::spawn(Some(session), None, Options::default())?;
        let feeder = Feeder(handle.messages.clone());
        Ok((handle, feeder))
    }

    /// Shows real servers. The function takes what is heard of them.
    pub fn real(watcher: Watcher) -> io::Result<(Self, impl Fn(Heard) + Clone + Send + 'static)> {
        let handle = Self::spawn(None, Some(watcher), Options::default())?;
        let messages = handle.messages.clone();
        Ok((handle, move |heard| _ = messages.send(Message::Heard(heard))))
    }

    fn spawn(
        session: Option<Session>,
        watcher: Option<Watcher>,
        options: Options,
    ) -> io::Result<Self> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build()?;
        let (messages, inbox) = mpsc::unbounded_channel();
        let (publisher, snapshots) = watch::channel(Arc::default());
        let loader = Loader::new(messages.clone());
        let (early_commands, focus) = Default::default();
        let driver = Driver {
            session,
            watcher,
            options,
            loader,
            early_commands,
            focus,
            outbox: messages.clone(),
            inbox,
            publisher,
            changed: true,
        };
        thread::Builder::new()
            .name("session".into())
            .spawn(move || runtime.block_on(driver.run()))?;
        Ok(Self { messages, snapshots })
    }

    pub fn send(&self, command: Command) {
        _ = self.messages.send(Message::Command(command));
    }

    /// Replaces the session once `source` has loaded. If it fails, the session goes on.
    pub fn open(&self, source: Loadable) {
        _ = self.messages.send(Message::Open(source));
    }

    /// Changes at most once a frame, and not at all while nothing happens.
    pub fn snapshots(&self) -> watch::Receiver<Arc<Snapshot>> {
        self.snapshots.clone()
    }

    /// Answers once the snapshot reflects all commands sent so far.
    pub fn publish(&self) -> oneshot::Receiver<()> {
        let (reply, answer) = oneshot::channel();
        _ = self.messages.send(Message::Publish(reply));
        answer
    }

    /// Each side's name and exact report, once all commands sent so far have been taken. Blocks.
    pub fn reports(&self) -> Vec<(String, Report)> {
        let (reply, answer) = std::sync::mpsc::channel();
        _ = self.messages.send(Message::Reports(reply));
        answer.recv().unwrap_or_default()
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        _ = self.messages.send(Message::Quit);
    }
}

struct Driver {
    session: Option<Session>,
    /// It is on screen while there is no session.
    watcher: Option<Watcher>,
    options: Options,
    loader: Loader,
    /// Those that came before there was a session to take them.
    early_commands: Vec<Command>,
    /// The latest, for whatever comes on screen next.
    focus: Focus,
    outbox: mpsc::UnboundedSender<Message>,
    inbox: mpsc::UnboundedReceiver<Message>,
    publisher: watch::Sender<Arc<Snapshot>>,
    /// Since the last snapshot.
    changed: bool,
}

impl Driver {
    async fn run(mut self) {
        let mut next_frame = Instant::now();
        let mut playing_since = None;
        loop {
            let now = Instant::now();
            let is_frame = now >= next_frame;
            let mut busy = false;
            if let Some(session) = &mut self.session {
                if let Some(since) = playing_since.take_if(|_| is_frame) {
                    session.elapse(LONGEST_FRAME.min(now - since));
                    self.changed |= !session.is_resting();
                }
                busy = work_until(session, now + FRAME / 4, &self.inbox);
                playing_since = session.is_playing().then(|| playing_since.unwrap_or(now));
            } else if let Some(watcher) = &mut self.watcher {
                if let Some(since) = playing_since.take_if(|_| is_frame) {
                    self.changed |= watcher.elapse(LONGEST_FRAME.min(now - since));
                }
                playing_since = watcher.is_playing().then(|| playing_since.unwrap_or(now));
            }
            if is_frame && (self.changed || playing_since.is_some()) {
                next_frame = now + FRAME;
                if self.changed {
                    self.publish();
                }
            }
            self.changed |= busy || self.session.as_ref().is_some_and(Session::is_advising);
            let frame = (self.changed || playing_since.is_some()).then_some(next_frame);
            let mut message = if busy { None } else { self.wait(frame).await };
            self.loader.check_files(|| self.session.iter().flat_map(Session::variants).collect());
            while let Some(next) = message.take().or_else(|| self.inbox.try_recv().ok()) {
                if !self.take(next) {
                    return;
                }
            }
        }
    }

    /// The next message, unless `frame` or a look at the files comes first.
    async fn wait(&mut self, frame: Option<Instant>) -> Option<Message> {
        let Some(deadline) = frame.into_iter().chain(self.loader.next_check()).min() else {
            return self.inbox.recv().await;
        };
        tokio::select! {
            message = self.inbox.recv() => message,
            () = sleep_until(deadline) => None,
        }
    }

    /// False: it is time to end.
    fn take(&mut self, message: Message) -> bool {
        self.changed |= !matches!(message, Message::Heard(_));
        if let Message::Command(Command::Focus(focus)) = &message {
            self.focus = focus.clone();
        }
        match (message, &mut self.session) {
            (Message::Quit, _) => return false,
            (Message::Command(Command::ToggleTwin), _) if self.watcher.is_some() => {
                self.toggle_twin()
            }
            (Message::Reports(reply), session) => {
                _ = reply.send(session.as_ref().map(Session::reports).unwrap_or_default());
            }
            (Message::Publish(reply), _) => {
                self.publish();
                _ = reply.send(());
            }
            (Message::Open(_), Some(session)) if session.is_mirror() => {
                session.refuse("a server keeps its scenario; stop it to serve another");
            }
            (Message::Open(source), _) => self.loader.open(source),
            (Message::Load(update), _) => self.loaded(update),
            (Message::Feed(feed), Some(session)) => session.feed(feed),
            (Message::Command(command), Some(session)) => {
                session.apply(command);
                if let Some(inquiry) = session.take_inquiry() {
                    let outbox = self.outbox.clone();
                    rayon::spawn(move || {
                        inquiry();
                        _ = outbox.send(Message::Advised);
                    });
                }
                match session.take_variation() {
                    Some(_) if self.loader.loading.is_some() => {
                        session.refuse("a scenario is still loading; try again after it")
                    }
                    Some((side, variation)) => self.loader.vary(side, variation),
                    None => {}
                }
                // A step is done before the next key counts, however fast keys come.
                session.work();
            }
            (Message::Command(command), None) => match &mut self.watcher {
                Some(watcher) => watcher.perform(command),
                None => self.early_commands.push(command),
            },
            (Message::Heard(heard), session) => {
                let is_news = self.watcher.as_mut().is_some_and(|watcher| watcher.hear(heard));
                self.changed |= is_news && session.is_none();
            }
            (Message::Feed(_), None) | (Message::Advised, _) => {}
        }
        true
    }

    fn loaded(&mut self, update: LoadUpdate) {
        let ((subject, versus), variants) = match (self.loader.on_update(update), &mut self.session)
        {
            (Some(Loaded::Opened(subjects)), _) => (subjects, None),
            (Some(Loaded::Reloaded(subjects, variants)), _) => (subjects, Some(variants)),
            (Some(Loaded::Variant(side, variant)), Some(session)) => {
                return session.add_variant(side, variant);
            }
            _ => return,
        };
        let mut session = Session::new(subject, versus, &self.options);
        if let Some(old) = self.session.take() {
            session.take_over(old, variants);
        } else if let Some(watcher) = &self.watcher {
            session.serial += watcher.serial;
            session.apply(Command::Focus(self.focus.clone()));
            session.tell(
                "this is a simulation of what was seen; w changes it, A advises, I goes back",
            );
        }
        self.session = Some(session);
        for command in std::mem::take(&mut self.early_commands) {
            self.take(Message::Command(command));
        }
    }

    fn toggle_twin(&mut self) {
        let Some(watcher) = &mut self.watcher else { return };
        let Some(twin) = self.session.take() else { return self.loader.open(watcher.twin()) };
        watcher.serial += twin.serial;
        watcher.perform(Command::Focus(self.focus.clone()));
        self.loader.close();
    }

    fn publish(&mut self) {
        let mut snapshot = match &mut self.session {
            Some(session) => session.snapshot(),
            None => self.watcher.as_mut().map(Watcher::snapshot).unwrap_or_default(),
        };
        snapshot.is_twin = self.session.is_some() && self.watcher.is_some();
        snapshot.loading.clone_from(&self.loader.loading);
        snapshot.load_error.clone_from(&self.loader.error);
        self.changed = false;
        self.publisher.send_replace(Arc::new(snapshot));
    }
}

/// Works until `deadline`, or until a message waits. True if there is more to do.
fn work_until(
    session: &mut Session,
    deadline: Instant,
    inbox: &mpsc::UnboundedReceiver<Message>,
) -> bool {
    while session.work() {
        if Instant::now() >= deadline || !inbox.is_empty() {
            return true;
        }
    }
    false
}
