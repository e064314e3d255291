//! A file of scrapes, one after another.
//!
//! ```text
//! # watching http://10.0.0.7:8000/metrics the servers in order, at the top; optional
//! # scrape 1798201890.000                 when, in Unix seconds
//! # source http://10.0.0.7:8000/metrics   which server; optional
//! vllm:num_requests_running{…} 5.0
//! # missed 1798201891.000 timed out       an attempt that failed
//! # source http://10.0.0.7:8000/metrics
//! ```
//!
//! Without such lines, a scrape ends where one of its series comes again.

use std::io::Read;

use rustc_hash::{FxHashMap, FxHashSet};
use xxhash_rust::xxh3::xxh3_64;

use super::Scrape;
use super::names::{look_up, split_engine};
use super::parse::Parser;
use super::sample::split_name;
use crate::base::text::{sanitize, truncate};
use crate::trace::{CUT_OFF, Lines};

pub(super) const SCRAPE: &str = "# scrape ";
pub(super) const MISSED: &str = "# missed ";
pub(super) const SOURCE: &str = "# source ";
pub(super) const WATCHING: &str = "# watching ";
pub const MOST_SOURCES: usize = 1024;
/// The year 2286. A later time is in milliseconds, or wrong.
const LATEST: f64 = 1e10;

/// Whether the first lines of a file, as text, are those of scrapes.
pub fn looks_like_scrapes(head: &str) -> bool {
    head.lines().map(str::trim_start).any(|line| {
        let (name, rest) = split_name(line);
        Pending::from_mark(line).is_some()
            || ["# TYPE ", WATCHING].iter().any(|start| line.starts_with(start))
            || name.contains(':') && split_engine(name).is_some() && rest.starts_with('{')
    })
}

/// Yields the scrapes in the file's order. After an error there are no more.
pub struct ScrapeFile {
    lines: Lines,
    pending: Option<Pending>,
    /// How many samples each source's latest scrape had.
    sizes: FxHashMap<Option<String>, usize>,
    is_done: bool,
    /// The last scrape was cut off, and is left out.
    pub is_cut_off: bool,
    /// The servers that it lists at its top. Known once a scrape has been read.
    pub sources: Vec<String>,
}

#[derive(Default)]
struct Pending {
    at: Option<f64>,
    source: Option<String>,
    failure: Option<String>,
    parser: Parser,
    /// Hashes of its series, if no mark will end it.
    series: FxHashSet<u64>,
}

impl ScrapeFile {
    /// The bytes may be compressed.
    pub fn open(bytes: Box<dyn Read>) -> Result<Self, String> {
        let lines = Lines::open(bytes)?;
        let (pending, sizes, sources) = Default::default();
        Ok(Self { lines, pending, sizes, is_done: false, is_cut_off: false, sources })
    }

    fn read_scrape(&mut self) -> Result<Option<Scrape>, String> {
        loop {
            let ended = match self.lines.advance() {
                Ok(true) => self.read_line()?,
                Ok(false) => return Ok(self.last_scrape(false)),
                Err(why) if why.message == CUT_OFF => return Ok(self.last_scrape(true)),
                Err(why) => return Err(why.into()),
            };
            // What stands above the first mark, such as a title, is no scrape.
            if let Some(ended) = ended.filter(|it| it.at.is_some() || it.parser.samples > 0) {
                self.sizes.insert(ended.source.clone(), ended.parser.samples);
                if self.sizes.len() > MOST_SOURCES {
                    return Err(self.lines.over(MOST_SOURCES as u32, "servers").into());
                }
                return Ok(Some(ended.finish()));
            }
        }
    }

    /// Returns the scrape that this line ends, if it does.
    fn read_line(&mut self) -> Result<Option<Pending>, String> {
        let line = self.lines.text.trim_ascii();
        if let Some(source) = line.strip_prefix(WATCHING) {
            self.sources.extend((self.sources.len() < MOST_SOURCES).then(|| harmless(source)));
            return Ok(None);
        }
        if let Some(next) = Pending::from_mark(line) {
            if next.at.is_some_and(|at| at > LATEST) {
                let number = self.lines.number;
                return Err(format!(
                    "line {number}: the time must be in Unix seconds (`date +%s`)"
                ));
            }
            // A scrape that was cut off in a line has the next one's mark at the end of that line.
            if let Some(cut) = self.pending.as_mut().filter(|_| !line.starts_with('#')) {
                cut.failure = Some("it is cut off".into());
            }
            return Ok(self.pending.replace(next));
        }
        let is_repeat = self.pending.as_mut().is_some_and(|pending| pending.has_seen(line));
        let ended = self.pending.take_if(|_| is_repeat);
        let is_first = self.pending.is_none();
        let pending = self.pending.get_or_insert_default();
        if is_first {
            pending.has_seen(line);
        }
        match line.strip_prefix(SOURCE) {
            Some(source) => pending.source = Some(harmless(source)),
            None => pending.parser.read(line),
        }
        Ok(ended)
    }

    /// A file can end anywhere, even between lines, so the scrape before says what is whole.
    fn last_scrape(&mut self, is_broken: bool) -> Option<Scrape> {
        self.is_done = true;
        let last = self.pending.take()?;
        let is_short = match self.sizes.get(&last.source) {
            Some(&size) => last.parser.samples < size,
            None => is_broken,
        };
        let is_missed = last.failure.is_some();
        let scrape = last.finish();
        let is_unreadable = scrape.reading.is_err() && !self.sizes.is_empty();
        self.is_cut_off = !is_missed && (is_short || is_unreadable);
        (!self.is_cut_off).then_some(scrape)
    }
}

impl Iterator for ScrapeFile {
    type Item = Result<Scrape, String>;

    fn next(&mut self) -> Option<Self::Item> {
        if self.is_done {
            return None;
        }
        self.read_scrape().inspect_err(|_| self.is_done = true).transpose()
    }
}

impl Pending {
    fn from_mark(line: &str) -> Option<Self> {
        let time = |text: &str| text.trim().parse().ok().filter(|at: &f64| *at >= 0.0);
        let mark = &line[memchr::memchr(b'#', line.as_bytes())?..];
        // Within a line, only what cannot be part of a label counts.
        if mark.len() < line.len() && mark.contains('"') {
            return None;
        }
        if let Some((at, why)) = mark.strip_prefix(MISSED).and_then(|rest| rest.split_once(' ')) {
            return Some(Self {
                at: Some(time(at)?),
                failure: Some(harmless(why)),
                ..Self::default()
            });
        }
        Some(Self { at: Some(time(mark.strip_prefix(SCRAPE)?)?), ..Self::default() })
    }

    /// Notes the line's series, and says whether it came before.
    fn has_seen(&mut self, line: &str) -> bool {
        if self.at.is_some() {
            return false;
        }
        let (name, _) = split_name(line);
        let series = line.rfind('}').map_or(name, |end| &line[..end]);
        let is_read = look_up(name).is_some() || name == "process_start_time_seconds";
        is_read && !self.series.insert(xxh3_64(series.as_bytes()))
    }

    fn finish(self) -> Scrape {
        let reading = self.failure.map_or_else(|| self.parser.finish(), Err);
        Scrape { at: self.at, source: self.source, reading }
    }
}

fn harmless(text: &str) -> String {
    truncate(&sanitize(text.trim()), 200).into()
}
