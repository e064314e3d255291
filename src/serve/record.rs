//! Writes the traffic as it comes: a Mooncake trace, and a scenario that replays it.
//!
//! Both files only grow, a whole line at a time, so they can be replayed even after a crash.
//! The scenario's own events are written once their time has come, so that none is replayed that
//! the server never saw.

use std::collections::VecDeque;
use std::fmt::Display;
use std::fs::{File, OpenOptions};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, mpsc};
use std::thread::{self, JoinHandle};

use anyhow::{Context, anyhow};
use serde::Serialize;
use serde_json::Value;

use super::budget::Claim;
use super::prefixes::Content;
use crate::base::text::count;
use crate::base::time::{Duration, MILLISECOND, Nanos};
use crate::input::{InputError, to_yaml};
use crate::scenario::{MAX_EVENTS, Scenario, TimedEvent, TraceSettings};
use crate::workload::{RequestId, RequestSpec};

pub enum Line {
    /// The claim lasts until the row is written, so a slow disk turns clients away.
    Request(RequestId, RequestSpec, Content, Arc<Claim>),
    Cancel(Nanos, RequestId),
    Edit(Box<TimedEvent>),
    /// The server stopped at this time.
    End(Nanos),
}

/// Writes on a thread of its own, so that a slow disk delays no token.
pub struct Recording {
    lines: mpsc::Sender<Line>,
    writer: JoinHandle<anyhow::Result<()>>,
}

struct Writer {
    scenario: File,
    trace: File,
    block_size: u32,
    /// The scenario's events that are still to come, in order.
    planned: VecDeque<TimedEvent>,
    events: usize,
    rows: u32,
    /// The first request whose id is not its row's number, because a burst took some ids.
    first_shifted: Option<RequestId>,
}

#[derive(Serialize)]
struct Row {
    timestamp: u64,
    timestamp_ns: Nanos,
    request_id: String,
    input_length: u32,
    output_length: u32,
    block_size: u32,
    hash_ids: Vec<u64>,
    output_hash_ids: Vec<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    priority: Option<i32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    worker: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    dp_rank: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    routing_key: Option<Arc<str>>,
}

/// The scenario's file and the trace's, of which `path` is one.
pub fn files_of(path: &Path) -> [PathBuf; 2] {
    if path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("jsonl")) {
        [path.with_extension("yaml"), path.into()]
    } else {
        [path.into(), path.with_extension("jsonl")]
    }
}

fn create(path: &Path) -> Result<File, InputError> {
    let file = OpenOptions::new().create(true).append(true).open(path);
    file.map_err(|error| InputError::new(format!("cannot write {}: {error}", path.display())))
}

impl Recording {
    pub fn start(path: &Path, scenario: &Scenario, block_size: u32) -> anyhow::Result<Self> {
        let paths = files_of(path);
        if let Some(full) = paths.iter().find(|path| path.metadata().is_ok_and(|at| at.len() > 0)) {
            let advice = "a recording never overwrites, so remove it or record under another name";
            return Err(InputError::new(format!("{} exists; {advice}", full.display())).into());
        }
        let (file, trace) = (create(&paths[0])?, create(&paths[1])?);
        let mut replay = scenario.clone();
        replay.events.sort_by_key(|event| event.at);
        let mut writer = Writer {
            scenario: file,
            trace,
            block_size,
            planned: std::mem::take(&mut replay.events).into(),
            events: 0,
            rows: 0,
            first_shifted: None,
        };
        let name =
            paths[1].to_str().ok_or_else(|| InputError::new("--record: the name is not UTF-8"))?;
        replay.workload.trace =
            Some(TraceSettings { block_size: Some(block_size), ..TraceSettings::new(name) });
        let head = to_yaml(&replay, path.parent().unwrap_or(Path::new("")))?;
        writer.scenario.write_all(head.as_bytes())?;

        let (lines, inbox) = mpsc::channel();
        let failure = format!("the recording in {} is incomplete", path.display());
        let writer = thread::Builder::new().name("recording".into()).spawn(move || {
            inbox.into_iter().try_for_each(|line| writer.write(line)).context(failure)
        })?;
        Ok(Self { lines, writer })
    }

    /// After a failed write this does nothing, and `finish` tells why.
    pub fn write(&self, line: Line) {
        _ = self.lines.send(line);
    }

    pub fn has_failed(&self) -> bool {
        self.writer.is_finished()
    }

    pub fn finish(self) -> anyhow::Result<()> {
        drop(self.lines);
        self.writer.join().map_err(|_| anyhow!("the recording stopped short"))?
    }
}

impl Writer {
    fn write(&mut self, line: Line) -> io::Result<()> {
        let now = match &line {
            Line::Request(_, spec, ..) => spec.arrival,
            Line::Edit(edit) => edit.at.0,
            Line::Cancel(at, _) | Line::End(at) => *at,
        };
        while let Some(event) = self.planned.pop_front_if(|event| event.at.0 <= now) {
            self.event(without_nulls(serde_json::to_value(event)?))?;
        }
        match line {
            Line::Request(id, spec, content, _claim) => self.row(id, &spec, &content),
            Line::Edit(edit) => self.event(without_nulls(serde_json::to_value(edit)?)),
            // Without JSON's quotes, as many fit in a scenario file as it may have events.
            Line::Cancel(at, id) => {
                self.event(format!("{{at: {}, cancel: {}}}", Duration(at), self.name(id)))
            }
            Line::End(_) => Ok(()),
        }
    }

    /// In a replay, bursts are numbered after the last row, so shifted ids could clash with theirs.
    fn name(&self, id: RequestId) -> String {
        let is_shifted = self.first_shifted.is_some_and(|first| id >= first);
        if is_shifted { format!("q{}", id.0) } else { id.label(None) }
    }

    fn row(&mut self, id: RequestId, spec: &RequestSpec, content: &Content) -> io::Result<()> {
        if id.0 != self.rows {
            self.first_shifted.get_or_insert(id);
        }
        self.rows += 1;
        let (size, mut ids) = (self.block_size, content.ids.iter().cloned().flatten());
        let part = |length: u32, spare: u64| (!length.is_multiple_of(size)).then_some(spare);
        let prompt = ids.by_ref().take((spec.input_length / size) as usize);
        let hash_ids = prompt.chain(part(spec.input_length, content.spare_ids[0])).collect();
        let length = spec.input_length + spec.output_length;
        let mut line = serde_json::to_vec(&Row {
            timestamp: spec.arrival / MILLISECOND,
            timestamp_ns: spec.arrival,
            request_id: self.name(id),
            input_length: spec.input_length,
            output_length: spec.output_length,
            block_size: size,
            hash_ids,
            output_hash_ids: ids.chain(part(length, content.spare_ids[1])).collect(),
            priority: (spec.priority != 0).then_some(spec.priority),
            worker: spec.worker,
            dp_rank: spec.rank,
            routing_key: spec.turn.as_ref().map(|turn| turn.session.clone()),
        })?;
        line.push(b'\n');
        self.trace.write_all(&line)
    }

    fn event(&mut self, event: impl Display) -> io::Result<()> {
        if self.events == MAX_EVENTS {
            let most = count(MAX_EVENTS as u64);
            return Err(io::Error::other(format!(
                "it ends here, since a scenario holds at most {most} cancellations and other events"
            )));
        }
        self.events += 1;
        let heading = if self.events == 1 { "events:\n" } else { "" };
        self.scenario.write_all(format!("{heading}- {event}\n").as_bytes())
    }
}

fn without_nulls(value: Value) -> Value {
    let Value::Object(entries) = value else { return value };
    let set = entries.into_iter().filter(|(_, value)| !value.is_null());
    set.map(|(key, value)| (key, without_nulls(value))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::input::Settings;

    #[test]
    fn a_recording_stops_while_it_can_still_be_read() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("r.yaml");
        let recording = Recording::start(&path, &Scenario::default(), 4).unwrap();
        for id in 0..=MAX_EVENTS as u32 {
            recording.write(Line::Cancel(86_400_000_000_001, RequestId(id)));
        }
        assert!(format!("{:#}", recording.finish().unwrap_err()).contains("it ends here"));
        assert_eq!(Settings::open(&path, &[]).unwrap().scenario.events.len(), MAX_EVENTS);
    }
}
