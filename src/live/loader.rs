//! Loads scenarios off the session's thread, and again when their files change.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, SystemTime};
use std::{fs, thread};

use tokio::sync::mpsc::UnboundedSender;
use tokio::time::Instant;

use super::driver::Message;
use super::{Loading, Subject, Variant, Variation};

const FILE_CHECKS: Duration = Duration::from_millis(250);

/// Where a session's scenarios come from.
#[derive(Clone)]
pub struct Loadable {
    pub name: String,
    /// Runs on a thread of its own, and tells its argument how far it is, from 0 to 1.
    pub load: Arc<Load>,
    /// It is loaded again when one of these changes.
    pub watch: Vec<PathBuf>,
}

/// Gives a scenario and perhaps one to compare it with, or an error to show.
pub type Load = dyn Fn(&(dyn Fn(f64) + Sync)) -> Result<Subjects, String> + Send + Sync;
type Subjects = (Subject, Option<Subject>);

/// From a loading thread, with the number of its load.
pub enum LoadUpdate {
    Progress(u64, f64),
    Done(u64, Result<Box<Loaded>, String>),
}

pub enum Loaded {
    Opened(Subjects),
    /// With the variants that were running, made afresh.
    Reloaded(Subjects, Vec<Variant>),
    /// For the side with this index.
    Variant(usize, Variant),
}

/// When each watched file was last written, and its size.
type Stamps = Vec<Option<(SystemTime, u64)>>;

struct Watched {
    source: Loadable,
    /// As they were when they were last loaded, and when they were last looked at.
    loaded: Stamps,
    seen: Stamps,
}

pub struct Loader {
    messages: UnboundedSender<Message>,
    /// The source of the session.
    current: Option<Watched>,
    /// A source that is to replace it.
    opening: Option<Watched>,
    /// Only the latest load counts.
    loads: u64,
    next_check: Instant,
    pub loading: Option<Loading>,
    pub error: Option<String>,
}

/// A pipe or a terminal has none, since it cannot be read again.
fn stamps(source: &Loadable) -> Stamps {
    let stamp = |path| {
        let file = fs::metadata(path).ok().filter(fs::Metadata::is_file)?;
        Some((file.modified().ok()?, file.len()))
    };
    source.watch.iter().map(stamp).collect()
}

impl Watched {
    fn new(source: Loadable) -> Self {
        let loaded = stamps(&source);
        Self { source, seen: loaded.clone(), loaded }
    }

    /// A scenario that was edited may name other files than before.
    fn follow(&mut self, (first, second): &Subjects) {
        let settings = [first].into_iter().chain(second).filter_map(|it| it.settings.as_ref());
        let watch: Vec<_> = settings.flat_map(|settings| settings.input_files()).collect();
        if !watch.is_empty() && watch != self.source.watch {
            *self = Self::new(Loadable { watch, ..self.source.clone() });
        }
    }
}

impl Loader {
    pub fn new(messages: UnboundedSender<Message>) -> Self {
        let (current, opening, loading, error) = Default::default();
        Self { messages, current, opening, loads: 0, next_check: Instant::now(), loading, error }
    }

    pub fn open(&mut self, source: Loadable) {
        self.opening = Some(Watched::new(source.clone()));
        self.start(source.name, move |progress| (source.load)(progress).map(Loaded::Opened));
    }

    /// Abandons the source, and any load under way.
    pub fn close(&mut self) {
        self.loads += 1;
        (self.current, self.opening, self.loading, self.error) = Default::default();
    }

    pub fn vary(&mut self, side: usize, variation: Variation) {
        self.start(variation.settings.title(), move |progress| {
            Ok(Loaded::Variant(side, variation.load(&mut |share| progress(share))?))
        });
    }

    fn reload(&mut self, source: Loadable, variants: Vec<Variant>) {
        self.start(source.name, move |progress| {
            let subjects = (source.load)(progress)?;
            let afresh = |old: Variant| {
                let subject =
                    subjects.1.as_ref().filter(|_| old.origin == 1).unwrap_or(&subjects.0);
                Variant::original((old.origin, subject)).with(&old.overrides)?.load(&mut |_| ())
            };
            let variants = variants.into_iter().map(afresh).collect::<Result<_, _>>()?;
            Ok(Loaded::Reloaded(subjects, variants))
        });
    }

    fn start(
        &mut self,
        name: String,
        job: impl FnOnce(&(dyn Fn(f64) + Sync)) -> Result<Loaded, String> + Send + 'static,
    ) {
        self.loads += 1;
        self.loading = Some(Loading { name, fraction: None });
        let (load, messages) = (self.loads, self.messages.clone());
        let started = thread::Builder::new().name("loader".into()).spawn(move || {
            let told = AtomicU32::new(0);
            let result = job(&|fraction| {
                let percent = (fraction * 100.0) as u32;
                if told.swap(percent, Ordering::Relaxed) != percent {
                    _ = messages.send(Message::Load(LoadUpdate::Progress(load, fraction)));
                }
            });
            _ = messages.send(Message::Load(LoadUpdate::Done(load, result.map(Box::new))));
        });
        if let Err(error) = started {
            self.on_update(LoadUpdate::Done(load, Err(format!("cannot start loading: {error}"))));
        }
    }

    pub fn on_update(&mut self, update: LoadUpdate) -> Option<Loaded> {
        match (update, &mut self.loading) {
            (LoadUpdate::Progress(load, fraction), Some(loading)) if load == self.loads => {
                loading.fraction = Some(fraction);
                None
            }
            (LoadUpdate::Done(load, result), _) if load == self.loads => {
                let result = result.map(|loaded| *loaded);
                let opened = self.opening.take();
                if opened.is_some() && (result.is_ok() || self.current.is_none()) {
                    self.current = opened;
                }
                if let (Some(watched), Ok(Loaded::Reloaded(subjects, _))) =
                    (&mut self.current, &result)
                {
                    watched.follow(subjects);
                }
                (self.loading, self.error) = (None, result.as_ref().err().cloned());
                result.ok()
            }
            _ => None,
        }
    }

    pub fn next_check(&self) -> Option<Instant> {
        let is_watching = self.current.as_ref().is_some_and(|at| !at.source.watch.is_empty());
        is_watching.then_some(self.next_check)
    }

    /// Reloads once a change has held still for one check, so as not to read half a file.
    pub fn check_files(&mut self, variants: impl FnOnce() -> Vec<Variant>) {
        if Instant::now() < self.next_check {
            return;
        }
        self.next_check = Instant::now() + FILE_CHECKS;
        let Some(watched) = self.current.as_mut().filter(|_| self.loading.is_none()) else {
            return;
        };
        let previous = std::mem::replace(&mut watched.seen, stamps(&watched.source));
        if watched.seen == previous && watched.seen != watched.loaded {
            watched.loaded = previous;
            let source = watched.source.clone();
            self.reload(source, variants());
        }
    }
}
