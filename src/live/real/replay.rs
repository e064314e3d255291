//! Reads files of scrapes into a watcher, merged by time.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};

use rustc_hash::FxHashMap;

use super::fold::Fold;
use super::watcher::Watcher;
use crate::base::text::{duration, plural, sanitize};
use crate::base::time::{MILLISECOND, Nanos, SECOND, round_nanos, to_seconds};
use crate::input::{self, InputError};
use crate::live::Options;
use crate::scrape::{MOST_SOURCES, Reading, ScrapeFile, looks_like_scrapes};
use crate::trace::Lines;

/// The spacing of a file's scrapes is told from about this many of each server.
const SCRAPES_LOOKED_AT: usize = 16;
const LONGEST: Nanos = 366 * 86_400 * SECOND;

/// Whether it is a file that begins as scrapes do.
pub fn holds_scrapes(path: &Path) -> bool {
    let is_yaml = path.extension().is_some_and(|it| it == "yaml" || it == "yml");
    let file = (path.is_file() && !is_yaml).then(|| input::open(path).ok()).flatten();
    file.and_then(|file| Lines::open(file).ok()).is_some_and(|mut lines| {
        (0..4).any(|_| lines.advance().unwrap_or(false) && looks_like_scrapes(&lines.text))
    })
}

pub struct Replay {
    files: Vec<Source>,
    /// Taken to lie between scrapes that have no times.
    interval: Nanos,
}

struct Source {
    label: String,
    file: ScrapeFile,
    /// Read, and not yet played.
    ahead: VecDeque<Timed>,
    /// Its scrapes so far that had no time.
    untimed: u64,
    /// Why the rest of it cannot be read.
    fault: Option<String>,
}

struct Timed {
    at: f64,
    server: String,
    reading: Result<Reading, String>,
}

impl Replay {
    pub fn open(paths: &[PathBuf], interval: Nanos) -> Result<Self, InputError> {
        let files = paths.iter().map(|path| Source::open(path, interval));
        Ok(Self { files: files.collect::<Result<_, _>>()?, interval })
    }

    pub fn read(mut self, options: &Options) -> Result<Watcher, InputError> {
        let is_timed = self.files.iter().all(|file| file.untimed == 0);
        if let Some(untimed) = self.files.iter().find(|file| file.untimed > 0)
            && self.files.iter().any(|file| file.untimed == 0)
        {
            return Err(untimed.error("it has no `# scrape` times to line it up with the others"));
        }
        let origin = self.files.iter().map(Source::next_time).fold(f64::INFINITY, f64::min);
        let tick = self.files.iter().filter_map(Source::spacing).max().unwrap_or(self.interval);
        let mut watcher =
            Watcher::of_files(self.name(), Fold::new(origin, tick), is_timed, options);
        // Each server's number, and the time of its latest scrape.
        let mut servers = FxHashMap::default();
        for name in self.files.iter().flat_map(Source::first_servers) {
            servers.entry(name.clone()).or_insert_with(|| (watcher.add_server(name), origin));
        }
        let (mut end, mut out_of_order, mut first_failure) = (origin, 0_u64, None);
        let (mut has_reading, interval) = (false, self.interval);
        while let Some(file) = self.earliest()
            && let Some(Timed { at, server, reading }) = file.pop(interval)
        {
            if at - origin > to_seconds(LONGEST) {
                return Err(file.error("the scrapes span over a year, the limit"));
            }
            if servers.len() >= MOST_SOURCES && !servers.contains_key(&server) {
                return Err(file.error(format!("there are over {MOST_SOURCES} servers, the limit")));
            }
            let (server, latest) =
                servers.entry(server).or_insert_with_key(|it| (watcher.add_server(it), origin));
            if at < *latest {
                out_of_order += 1;
                continue;
            }
            (*latest, end) = (at, end.max(at));
            has_reading |= reading.is_ok();
            first_failure = first_failure.or_else(|| Some(file.error(reading.as_ref().err()?)));
            watcher.take_scrape(*server, at, reading);
        }
        if let Some(failure) = first_failure.filter(|_| !has_reading) {
            return Err(failure);
        }
        watcher.end_files(end, self.warnings(out_of_order));
        Ok(watcher)
    }

    fn earliest(&mut self) -> Option<&mut Source> {
        self.files.iter_mut().min_by(|a, b| a.next_time().total_cmp(&b.next_time()))
    }

    fn name(&self) -> String {
        match &self.files[..] {
            [only] => only.label.rsplit('/').next().unwrap_or_default().into(),
            files => plural(files.len() as u64, "file"),
        }
    }

    fn warnings(&self, out_of_order: u64) -> Vec<String> {
        let cut_off = self.files.iter().filter(|source| source.file.is_cut_off);
        let mut warnings: Vec<_> =
            cut_off.map(|it| format!("{}: its last scrape is cut off", it.label)).collect();
        let unread = |it: &Source| {
            Some(format!("{}: the rest is left out: {}", it.label, it.fault.as_ref()?))
        };
        warnings.extend(self.files.iter().filter_map(unread));
        if self.files.iter().any(|file| file.untimed > 1) {
            let interval = duration(self.interval);
            warnings.push(format!("the scrapes have no times, and are shown {interval} apart"));
        }
        if out_of_order > 0 {
            let scrapes = plural(out_of_order, "scrape");
            warnings.push(format!("left out {scrapes} older than the one before"));
        }
        warnings
    }
}

impl Source {
    fn open(path: &Path, interval: Nanos) -> Result<Self, InputError> {
        let label = sanitize(&input::label(path)).into_owned();
        let bytes = input::open(path).map_err(|error| input::describe(&error));
        let file = bytes.and_then(|bytes| ScrapeFile::open(bytes));
        let file = file.map_err(|why| InputError::new(format!("{label}: {why}")))?;
        let mut source = Self { label, file, ahead: VecDeque::new(), untimed: 0, fault: None };
        while source.ahead.len() < SCRAPES_LOOKED_AT * source.file.sources.len().max(8)
            && source.read_ahead(interval)
        {}
        if source.ahead.is_empty() {
            let nothing = "it holds no whole scrape of vLLM's or SGLang's metrics";
            return Err(source.error(source.fault.as_deref().unwrap_or(nothing)));
        }
        Ok(source)
    }

    fn error(&self, message: impl std::fmt::Display) -> InputError {
        InputError::new(format!("{}: {message}", self.label))
    }

    /// False at the end of the file.
    fn read_ahead(&mut self, interval: Nanos) -> bool {
        let Some(Ok(scrape)) = self.file.next().map(|it| it.map_err(|why| self.fault = Some(why)))
        else {
            return false;
        };
        let at = scrape.at.unwrap_or(self.untimed as f64 * to_seconds(interval));
        self.untimed += u64::from(scrape.at.is_none());
        let server = scrape.source.unwrap_or_else(|| self.label.clone());
        self.ahead.push_back(Timed { at, server, reading: scrape.reading });
        true
    }

    fn pop(&mut self, interval: Nanos) -> Option<Timed> {
        self.read_ahead(interval);
        self.ahead.pop_front()
    }

    fn next_time(&self) -> f64 {
        self.ahead.front().map_or(f64::INFINITY, |scrape| scrape.at)
    }

    fn first_servers(&self) -> impl Iterator<Item = &String> {
        self.file.sources.iter().chain(self.ahead.iter().map(|scrape| &scrape.server))
    }

    /// The median time from one scrape of a server to its next, in hundredths of a second.
    fn spacing(&self) -> Option<Nanos> {
        let mut latest = FxHashMap::default();
        let spacings = self.ahead.iter().filter_map(|Timed { at, server, .. }| {
            latest.insert(server, at).map(|before| at - before).filter(|&spacing| spacing > 0.0)
        });
        let mut spacings: Vec<_> = spacings.collect();
        spacings.sort_by(f64::total_cmp);
        let median = spacings.get(spacings.len().checked_sub(1)? / 2)?;
        Some(round_nanos((median * 100.0).round() * 1e7).clamp(10 * MILLISECOND, LONGEST))
    }
}
