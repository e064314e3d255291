//! What changed between two scrapes, as the log keeps it and words it.

use std::sync::Arc;

use super::frame::Frame;
use crate::base::text::{count, millis, plural};
use crate::live::{LogLine, LogPage, LogQuery, Topic};
use crate::scrape::{Counter, Figures, Measure};

/// How many of the latest entries a filter looks through.
const ENTRIES_SEARCHED: usize = 4096;

#[derive(Clone, Debug)]
pub struct Entry {
    pub slot: usize,
    pub what: What,
}

#[derive(Clone, Debug, PartialEq)]
pub enum What {
    /// With what it had counted by then, in words.
    Found(Arc<str>),
    Lost(Arc<str>),
    Back,
    Restarted,
    Preempted(u32),
    Rejected(u32),
    /// With their mean latency, in seconds.
    Finished(u32, Option<f32>),
}

impl What {
    pub fn found(figures: &Figures) -> Self {
        let counted = |counter, noun| {
            Some(plural(figures.counter(counter).filter(|&it| it > 0.0)? as u64, noun))
        };
        let mean = |measure, name| Some(format!("{name} {}", millis(figures.mean(measure)? * 1e3)));
        let facts = [
            counted(Counter::Finished, "request"),
            counted(Counter::Preemptions, "preemption"),
            mean(Measure::Ttft, "mean TTFT"),
            mean(Measure::Itl, "mean ITL"),
        ];
        Self::Found(facts.into_iter().flatten().collect::<Vec<_>>().join(", ").into())
    }

    pub fn counted(rise: &Figures) -> impl Iterator<Item = Self> {
        let some = |counter| rise.counter(counter).map(|it| it as u32).filter(|&it| it > 0);
        let latency = rise.mean(Measure::E2e).map(|seconds| seconds as f32);
        let finished = some(Counter::Finished).map(|count| Self::Finished(count, latency));
        let rejected = some(Counter::Rejected).map(Self::Rejected);
        [finished, rejected, some(Counter::Preemptions).map(Self::Preempted)].into_iter().flatten()
    }

    pub fn topic(&self) -> Topic {
        match self {
            Self::Finished(..) => Topic::Routine,
            Self::Preempted(_) => Topic::Preemption,
            Self::Lost(_) | Self::Restarted | Self::Rejected(_) => Topic::Trouble,
            Self::Found(_) | Self::Back => Topic::Cluster,
        }
    }

    pub fn words(&self, worker: u32) -> String {
        let what = match self {
            Self::Found(before) if before.is_empty() => "answered".into(),
            Self::Found(before) => format!("answered; before it was watched: {before}"),
            Self::Lost(why) => format!("has no data: {why}"),
            Self::Back => "has data again".into(),
            Self::Restarted => "restarted: its counters began again".into(),
            Self::Preempted(times) => format!("made {}", plural(*times, "preemption")),
            Self::Rejected(requests) => format!("rejected {}", plural(*requests, "request")),
            Self::Finished(requests, None) => format!("finished {}", plural(*requests, "request")),
            Self::Finished(requests, Some(seconds)) => {
                let latency = millis(f64::from(*seconds) * 1e3);
                match requests {
                    1 => format!("finished 1 request, in {latency}"),
                    _ => format!("finished {} requests, in {latency} on average", count(*requests)),
                }
            }
        };
        format!("w{worker} {what}")
    }
}

/// `frames` are the newest first, and `ids` has the worker of each slot.
pub fn page<'a>(frames: impl Iterator<Item = &'a Frame>, ids: &[u32], query: &LogQuery) -> LogPage {
    let text = query.filter.trim().to_lowercase();
    let words = |entry: &Entry| entry.what.words(ids[entry.slot]);
    let entries = frames.flat_map(|frame| frame.entries.iter().rev().map(|it| (frame.at, it)));
    let matching: Vec<_> = entries
        .filter(|(_, entry)| !query.notable_only || entry.what.topic() != Topic::Routine)
        .filter(|(_, entry)| query.worker.is_none_or(|worker| ids[entry.slot] == worker))
        .take(ENTRIES_SEARCHED)
        .filter(|(_, entry)| text.is_empty() || words(entry).to_lowercase().contains(&text))
        .collect();
    let line = |&(at, entry): &(_, &Entry)| LogLine {
        at,
        topic: entry.what.topic(),
        worker: Some(ids[entry.slot]),
        request: None,
        label: None,
        text: words(entry),
        fresh: false,
    };
    let lines = matching.iter().skip(query.rows.start).take(query.rows.len()).map(line).collect();
    LogPage { lines, total: matching.len() }
}
