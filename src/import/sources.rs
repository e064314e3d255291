//! Tells what each source is by its content, and reads it.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{Cursor, Read};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use serde_json::Value;

use super::facts::Facts;
use super::notes::{Notes, Topic};
use super::seen::Seen;
use super::{describe, log};
use crate::input::{self, InputError, read_measurements};
use crate::scrape::{Endpoint, Reading, ScrapeFile, is_url, looks_like_scrapes};
use crate::sizing::calibrate::{Observed, observe};
use crate::trace::Lines;

const TIMEOUT: Duration = Duration::from_secs(10);
const MOST_BYTES: u64 = 1 << 30;
/// How much of a file tells whether it holds scrapes.
const HEAD_LINES: usize = 40;

#[derive(Default)]
pub struct Sources {
    /// The servers that each description starts.
    pub(super) launches: Vec<Launch>,
    pub(super) router: Facts,
    pub(super) logs: Vec<Facts>,
    pub(super) seen: Vec<Seen>,
    pub(super) benchmarks: Vec<(String, Observed)>,
    /// A model's `config.json`.
    pub(super) model_config: Option<PathBuf>,
    pub(super) notes: Notes,
    /// The files that a `--config` has named.
    configs: BTreeSet<PathBuf>,
    /// What each file shows of each URL, until they are joined.
    recordings: BTreeMap<String, Vec<Seen>>,
}

pub struct Launch {
    file: Option<PathBuf>,
    pub servers: Vec<Facts>,
}

impl Sources {
    /// Each is a file or a URL. Their order does not matter.
    pub fn read(given: &[String]) -> Result<Self, InputError> {
        let mut sources = Self::default();
        let given = BTreeSet::from_iter(given.iter().map(String::as_str));
        let files: Vec<&Path> = given.iter().filter(|it| !is_url(it)).map(Path::new).collect();
        for url in given.iter().filter(|it| is_url(it)) {
            let endpoint = Endpoint::new(url, TIMEOUT).map_err(InputError::new)?;
            if let Err(why) = sources.read_url(&endpoint) {
                sources.notes.unused(&endpoint.name, why);
            }
        }
        for path in &files {
            let name = name_among(path, &files);
            if *path != Path::new("-") && !path.exists() {
                // It is not repeated if it may be an address with a password.
                let shown = if name.contains('@') { "a source".into() } else { input::label(path) };
                return Err(InputError::new(format!("{shown}: no such file")));
            }
            if let Err(why) = sources.read_file(path, &name, &files) {
                sources.notes.unused(&name, why);
            }
        }
        sources.join_recordings();
        let configs = &sources.configs;
        sources.launches.retain(|it| it.file.as_ref().is_none_or(|file| !configs.contains(file)));
        sources.check_usable()?;
        Ok(sources)
    }

    /// What was watched of some servers.
    pub fn watched(seen: Vec<Seen>) -> Result<Self, InputError> {
        let seen = seen.into_iter().filter(Seen::has_answered).collect();
        let sources = Self { seen, ..Self::default() };
        sources.check_usable().map(|()| sources)
    }

    fn check_usable(&self) -> Result<(), InputError> {
        let launched = self.launches.iter().map(|launch| launch.servers.len()).sum::<usize>();
        if launched + self.logs.len() + self.seen.len() + self.benchmarks.len() > 0 {
            return Ok(());
        }
        let whys = self.notes.about(Topic::Unused).map(|note| format!("\n  {}", note.text));
        Err(InputError::new(format!("no source tells of a server{}", whys.collect::<String>())))
    }

    fn read_url(&mut self, endpoint: &Endpoint) -> Result<(), String> {
        let text = endpoint.fetch()?;
        if text.trim_start().starts_with('{') {
            return self.read_text(&text, &endpoint.name, None, &[]);
        }
        let now = SystemTime::UNIX_EPOCH.elapsed().ok().map(|since| since.as_secs_f64());
        let mut seen = Seen::new(endpoint.name.clone());
        seen.hear(now, &Reading::parse(&text)?);
        self.seen.push(seen);
        Ok(())
    }

    fn read_file(&mut self, path: &Path, name: &str, files: &[&Path]) -> Result<(), String> {
        let open = || input::open(path).map_err(|error| input::describe(&error));
        // Scrapes may be too many to hold. A pipe can be read only once, so it is held anyway.
        if path.is_file() && looks_like_scrapes(&head(open()?)?) {
            return self.read_scrapes(open()?, name);
        }
        let text = read_measurements(path, MOST_BYTES, &mut Vec::new())?;
        if !path.is_file() && looks_like_scrapes(&head(Box::new(Cursor::new(text.clone())))?) {
            return self.read_scrapes(Box::new(Cursor::new(text)), name);
        }
        self.read_text(&text, name, Some(path), files)
    }

    fn read_scrapes(&mut self, bytes: Box<dyn Read>, name: &str) -> Result<(), String> {
        let (mut servers, mut failure) = (BTreeMap::new(), None);
        for scrape in ScrapeFile::open(bytes)? {
            match scrape.and_then(|it| Ok((it.source, it.at, it.reading?))) {
                Ok((source, at, reading)) => {
                    servers
                        .entry(source)
                        .or_insert_with(|| Seen::new(name.into()))
                        .hear(at, &reading);
                }
                Err(why) => failure = Some(why),
            }
        }
        match failure {
            _ if servers.is_empty() => {
                return Err(failure.unwrap_or("it has no whole scrape".into()));
            }
            Some(why) => self.notes.unused(name, format!("some of its scrapes: {why}")),
            None => {}
        }
        for (url, seen) in servers {
            match url.filter(|_| seen.span().is_some()) {
                Some(url) => self.recordings.entry(url).or_default().push(seen),
                None => self.seen.push(seen),
            }
        }
        Ok(())
    }

    /// Recordings of one URL are of one server.
    fn join_recordings(&mut self) {
        for mut recordings in std::mem::take(&mut self.recordings).into_values() {
            let span = |seen: &Seen| seen.span().unwrap_or_default();
            recordings.sort_by(|a, b| {
                span(a).0.total_cmp(&span(b).0).then(span(b).1.total_cmp(&span(a).1))
            });
            let mut servers: Vec<Seen> = Vec::new();
            for next in recordings {
                match servers.last_mut() {
                    Some(last) if span(last).1 < span(&next).0 => last.append(next),
                    Some(last) if last.may_be(&next) => {
                        let why = format!("{} shows the same server at that time", last.name);
                        self.notes.unused(&next.name, why);
                    }
                    _ => servers.push(next),
                }
            }
            self.seen.extend(servers);
        }
    }

    fn read_text(
        &mut self,
        text: &str,
        name: &str,
        path: Option<&Path>,
        files: &[&Path],
    ) -> Result<(), String> {
        let is_json = text.trim_start().trim_start_matches(['[', ' ', '\n']).starts_with('{');
        let mut not_benchmark = None;
        if is_json {
            match observe(text) {
                Ok(results) => return self.take_benchmarks(results, name),
                Err(why) => not_benchmark = Some(why),
            }
        }
        let object: Value = serde_json::from_str(text).unwrap_or_default();
        if object["architectures"].is_array() || object["model_type"].is_string() {
            self.model_config = path.map(Into::into);
        } else if object["model_path"].is_string() && object["tp_size"].is_number() {
            self.logs.push(log::read_server_info(&object, name, &mut self.notes));
        } else if log::is_log(text) {
            self.logs.push(log::read(text, name, &mut self.notes)?);
        } else {
            return self
                .read_launch(text, name, path, files)
                .map_err(|why| not_benchmark.unwrap_or(why));
        }
        Ok(())
    }

    fn take_benchmarks(
        &mut self,
        results: Vec<Result<Observed, String>>,
        name: &str,
    ) -> Result<(), String> {
        let is_alone = results.len() == 1;
        for (number, result) in (1..).zip(results) {
            let label = if is_alone { name.into() } else { format!("{name} #{number}") };
            match result {
                Ok(observed) => self.benchmarks.push((label, observed)),
                Err(why) if is_alone => return Err(why),
                Err(why) => self.notes.unused(&label, why),
            }
        }
        Ok(())
    }

    fn read_launch(
        &mut self,
        text: &str,
        name: &str,
        path: Option<&Path>,
        files: &[&Path],
    ) -> Result<(), String> {
        if text.len() > describe::MOST_BYTES {
            let limit = describe::MOST_BYTES >> 20;
            return Err(format!(
                "it is no log, scrape or benchmark, and over {limit} MB, the limit for a launch description"
            ));
        }
        let configs = &mut self.configs;
        let mut find_config = |named: &str| {
            let base = Path::new(named).file_name()?;
            let given = files.iter().find(|file| file.file_name() == Some(base)).map(PathBuf::from);
            let folder = path.and_then(Path::parent).unwrap_or(Path::new(""));
            let mut places = given.into_iter().chain([folder.join(named), folder.join(base)]);
            let file = places.find(|place| place.is_file())?;
            let text =
                read_measurements(&file, describe::MOST_BYTES as u64, &mut Vec::new()).ok()?;
            configs.extend(file.canonicalize());
            Some((base.to_string_lossy().into(), text))
        };
        let described = describe::read(text, name, &mut find_config, &mut self.notes)?;
        self.router.merge(described.router, &mut self.notes);
        let file = path.and_then(|path| path.canonicalize().ok());
        self.launches.push(Launch { file, servers: described.servers });
        Ok(())
    }
}

/// Its name without its folder, unless another has the same.
fn name_among(path: &Path, files: &[&Path]) -> String {
    let namesakes = files.iter().filter(|other| other.file_name() == path.file_name()).count();
    input::label(path.file_name().filter(|_| namesakes == 1).map_or(path, Path::new))
}

fn head(bytes: Box<dyn Read>) -> Result<String, String> {
    let (mut lines, mut head) = (Lines::open(bytes)?, String::new());
    for _ in 0..HEAD_LINES {
        if !lines.advance().unwrap_or(false) {
            break;
        }
        head.extend([&lines.text, "\n"]);
    }
    Ok(head)
}
