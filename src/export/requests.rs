//! One row for each request, as JSON Lines or CSV.

use std::io::{self, Write};
use std::path::Path;

use serde::Serialize;

use super::{csv, json};
use crate::base::time::{MILLISECOND, to_ms};
use crate::cluster::Simulation;
use crate::event::{Outcome, RequestRecord};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    JsonLines,
    Csv,
}

impl Format {
    pub fn of(path: &Path) -> Self {
        let is_csv =
            path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("csv"));
        if is_csv { Self::Csv } else { Self::JsonLines }
    }
}

/// What became of one request. Times are simulated milliseconds.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct RequestRow {
    /// The id that the trace gave it, or else `r` and its position.
    pub request_id: String,
    /// Derived from the scenario's seed.
    pub uuid: String,
    /// Where it ran last, if it reached a worker.
    pub worker: Option<u32>,
    /// `completed`, `rejected` or `failed`.
    pub status: &'static str,
    /// When it arrived.
    pub arrival_ms: f64,
    /// From arrival to its first token.
    pub ttft_ms: Option<f64>,
    /// From arrival to completion.
    pub e2e_ms: Option<f64>,
    /// Prompt tokens.
    pub input_length: u32,
    /// Tokens produced.
    pub output_length: u32,
    /// Prompt tokens found in the cache at its first admission.
    pub cached_tokens: u32,
    /// How often it was preempted.
    pub preemptions: u32,
    /// Why it was rejected or failed.
    pub reason: Option<String>,
    /// The mean gap between its tokens.
    pub itl_ms: Option<f64>,
    /// When it ended, whatever its status.
    pub end_ms: f64,
    /// Tokens asked for.
    pub requested_output_length: u32,
    /// Tokens computed again after preemptions.
    pub recomputed_tokens: u32,
    /// Tokens loaded from a lower KV tier.
    pub onboarded_tokens: u32,
    /// How often its worker failed and it was sent elsewhere.
    pub retries: u32,
    /// The data-parallel rank on `worker`.
    pub rank: Option<u32>,
    /// In a disaggregated cluster, where its prompt was computed.
    pub prefill_worker: Option<u32>,
    /// Its class of traffic.
    pub class: Option<String>,
    /// Its conversation.
    pub session_id: Option<String>,
    /// Its place in that conversation, from 0.
    pub turn_index: Option<u32>,
    /// The longest gap between two of its tokens.
    pub max_gap_ms: Option<f64>,
}

impl RequestRow {
    pub(crate) fn new(record: &RequestRecord, simulation: &Simulation) -> Self {
        let classes = &simulation.workload().classes;
        Self {
            request_id: record.label(),
            uuid: record.id.uuid(simulation.setup().scenario.seed).to_string(),
            worker: record.place.map(|place| place.worker),
            status: record.outcome.status(),
            arrival_ms: to_ms(record.arrival),
            ttft_ms: record.ttft().map(to_ms),
            e2e_ms: (record.outcome == Outcome::Completed).then(|| to_ms(record.latency())),
            input_length: record.input_length,
            output_length: record.output_length,
            cached_tokens: record.cached_tokens,
            preemptions: record.preemptions,
            reason: record.outcome.reason(),
            itl_ms: record.tpot().map(|nanos| nanos / MILLISECOND as f64),
            end_ms: to_ms(record.end),
            requested_output_length: record.requested_output_length,
            recomputed_tokens: record.recomputed_tokens,
            onboarded_tokens: record.onboarded_tokens,
            retries: record.retries,
            rank: record.place.map(|place| place.rank),
            prefill_worker: record.prefill_place.map(|place| place.worker),
            class: record.class.and_then(|class| classes.get(usize::from(class)).cloned()),
            session_id: record.turn.as_ref().map(|turn| turn.session.to_string()),
            turn_index: record.turn.as_ref().map(|turn| turn.index),
            max_gap_ms: record.ttst().map(|_| to_ms(record.max_gap)),
        }
    }

    fn for_spreadsheet(mut self) -> Self {
        let names = [Some(&mut self.request_id), self.class.as_mut(), self.session_id.as_mut()];
        names.into_iter().flatten().for_each(|name| *name = csv::text_cell(name));
        self
    }
}

/// In order of arrival, and then of position in the workload.
pub fn rows<'a>(
    records: &'a [RequestRecord],
    simulation: &'a Simulation,
) -> impl Iterator<Item = RequestRow> + 'a {
    let mut records: Vec<_> = records.iter().collect();
    records.sort_unstable_by_key(|record| (record.arrival, record.id));
    records.into_iter().map(|record| RequestRow::new(record, simulation))
}

pub fn write(
    mut rows: impl Iterator<Item = RequestRow>,
    format: Format,
    out: &mut impl Write,
) -> io::Result<()> {
    match format {
        Format::JsonLines => rows.try_for_each(|row| json::write_line(out, &row)),
        Format::Csv => {
            let mut writer = csv::Writer::new(out);
            rows.try_for_each(|row| writer.write(&row.for_spreadsheet()))?;
            writer.finish()
        }
    }
}
