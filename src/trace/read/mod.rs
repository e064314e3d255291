//! Reads the rows of a trace, or those written in a scenario, into a [`Table`].
//!
//! `csv` and `json` cut text into [`Record`]s by a [`Layout`]; `rows` and the file of each
//! nested format give those their meaning.

mod applied_compute;
mod csv;
mod dynamo;
mod inline;
mod json;
mod layout;
mod record;
mod rows;
mod servingsim;
mod weka;

use std::io::Read;

use self::layout::Layout;
use self::record::Record;
use super::error::{Fault, Location, WorkloadError, quote};
use super::log::Log;
use super::summary::TimeStyle;
use super::table::Table;
use super::text::{CUT_OFF, Lines, Unreadable, is_remark};
use super::value::{Clock, Notation};
use super::{limits, recognize};
use crate::base::text::{count, nearest};
use crate::base::time::MILLISECOND;
use crate::scenario::{Invalid, MAX_WORKLOAD_REQUESTS, TimeUnit, TraceFormat, TraceSettings};

/// Mooncake's own traces have over 100 ms between requests. Less may mean that they are seconds.
const USUAL_GAP: u64 = 100 * MILLISECOND;

pub struct Reader<'a, 'log> {
    settings: &'a TraceSettings,
    log: &'a mut Log<'log>,
    table: Table,
    clock: Clock,
    notation: Notation,
    keys: json::Keys,
    /// `CSV`, `JSON` or `JSON Lines`.
    syntax: &'static str,
    /// The row being read.
    location: Location,
    /// The fields that any row has had.
    seen: u64,
    earliest: u64,
}

impl<'a, 'log> Reader<'a, 'log> {
    pub fn new(settings: &'a TraceSettings, log: &'a mut Log<'log>) -> Self {
        Self {
            settings,
            log,
            table: Table { format: settings.format, ..Table::default() },
            clock: Clock::new(settings),
            notation: notation(b',', settings),
            keys: json::Keys::default(),
            syntax: "",
            location: Location::default(),
            seen: 0,
            earliest: u64::MAX,
        }
    }

    /// Whether the row limit is reached, so that no more need be read.
    pub fn is_done(&self) -> bool {
        self.table.is_partial
    }

    /// Reads the `file`th of the trace's files, and says what kind it is.
    pub fn read_file(&mut self, file: u32, bytes: Box<dyn Read>) -> Result<String, WorkloadError> {
        self.location = Location { file, line: 0 };
        let mut lines = Lines::open(bytes).map_err(|why| self.log.file_error(file, why.message))?;
        let outcome = self.read_lines(&mut lines);
        if let Some(what) = recognize(&lines.head).filter(|_| self.seen == 0) {
            return Err(self.log.file_error(file, what));
        }
        self.log.release()?;
        outcome?;
        let doubt = std::mem::replace(&mut self.notation, notation(b',', self.settings)).doubt();
        self.log.warn_of_file(file, doubt.into_iter().chain(lines.warning()));
        Ok([self.syntax].into_iter().chain(lines.compression).collect::<Vec<_>>().join(", "))
    }

    /// Looks past titles and comments for a JSON row or a CSV header, and reads on from there.
    fn read_lines(&mut self, lines: &mut Lines) -> Result<(), WorkloadError> {
        let mut search = csv::HeaderSearch::default();
        let mut titles = Vec::new();
        for _ in 0..=limits::LINES_ABOVE_HEADER {
            if !self.goes_on(lines.advance())? {
                break;
            }
            self.location.line = lines.number;
            if let Some(syntax) = json::syntax_of(&lines.text) {
                // JSON has no titles, so these are what is left of damaged rows.
                for (line, fault) in titles {
                    self.location.line = line;
                    self.bad_row(fault)?;
                }
                self.syntax = syntax;
                return self.read_json(lines);
            }
            if let Some((header, csv)) = search.consider(lines, self) {
                self.syntax = "CSV";
                return self.read_csv(lines, &header, csv);
            }
            if !is_remark(&lines.text) {
                titles.push((lines.number, json::not_an_object(&lines.text)));
            }
        }
        let Some((line, fault)) = search.failure() else { return Ok(()) };
        Err(self.log.error(Location { line, ..self.location }, fault))
    }

    /// Whether there is more to read. A compressed file that is cut off only has a bad last row.
    fn goes_on(&mut self, advanced: Result<bool, Unreadable>) -> Result<bool, WorkloadError> {
        advanced.or_else(|Unreadable { line, message }| {
            self.location.line = line;
            match message == CUT_OFF {
                true => self.bad_row(Fault::new(message)).map(|()| false),
                false => Err(self.error(Fault::new(message))),
            }
        })
    }

    /// The layout of a file whose header, or first row, has `names`.
    fn layout_for(&self, names: &[String]) -> Result<Layout, Fault> {
        let format = self.table.format.or_else(|| layout::detect(names, self.settings));
        format.map(|format| Layout::new(format, self.settings)).ok_or_else(|| {
            Fault::new(format!(
                "no known trace format has the columns {}; say which hold the timestamp, \
                 input_length and output_length in workload.trace.columns",
                quote(&names.join(", "))
            ))
        })
    }

    fn error(&self, fault: Fault) -> WorkloadError {
        self.log.error(self.location, fault)
    }

    fn bad_row(&mut self, fault: Fault) -> Result<(), WorkloadError> {
        self.log.unreadable_row(self.location, fault)
    }

    /// Adds the requests of one row, or none of them.
    fn take(&mut self, record: Result<&Record<'_>, Fault>) -> Result<(), WorkloadError> {
        let (rows, ids) = (self.table.rows.len(), self.table.ids.len());
        self.make_room()?;
        let outcome = record.and_then(|record| {
            self.seen |= record.present;
            self.table.format = Some(record.layout.format);
            match record.layout.format {
                TraceFormat::Dynamo => self.add_dynamo_event(record),
                TraceFormat::AppliedComputeAgentic => self.add_tool_session(record),
                TraceFormat::Llmservingsim => self.add_servingsim_row(record),
                TraceFormat::Weka => self.add_weka_trace(record),
                _ => self.add_request(record),
            }
        });
        if outcome.is_ok() && self.table.rows.len() > rows {
            self.log.good_row()?;
        }
        if outcome.is_err() || self.table.rows.len() > rows && self.is_past_window() {
            self.table.rows.truncate(rows);
            self.table.ids.truncate(ids);
        }
        // A window, or the sorting of a Dynamo trace, decides later which rows are the first.
        let is_in_order =
            self.settings.window.is_none() && self.table.format != Some(TraceFormat::Dynamo);
        let limit = self.settings.limit.filter(|_| is_in_order);
        self.table.is_partial = limit.is_some_and(|limit| self.table.rows.len() >= limit as usize);
        outcome.or_else(|fault| self.bad_row(fault))
    }

    /// Whether the last row stands alone and lies past the window, so that it need not be kept.
    fn is_past_window(&mut self) -> bool {
        let Some((end, row)) =
            self.settings.window.and_then(|window| window.end).zip(self.table.rows.last())
        else {
            return false;
        };
        let Some(time) = row.time.filter(|_| row.details.is_none()) else { return false };
        self.earliest = self.earliest.min(time);
        time - self.earliest >= end.0
    }

    fn make_room(&mut self) -> Result<(), WorkloadError> {
        let Table { rows, ids, .. } = &mut self.table;
        let problem = if rows.len() >= MAX_WORKLOAD_REQUESTS as usize {
            format!("there are over {} requests, the limit", count(MAX_WORKLOAD_REQUESTS))
        } else if ids.len() > limits::HASH_IDS {
            format!("there are over {} hash ids, the limit", count(limits::HASH_IDS as u64))
        } else if rows.try_reserve(1).and(ids.try_reserve(4096)).is_err() {
            "there is not enough memory for the trace".to_owned()
        } else {
            return Ok(());
        };
        Err(self.error(Fault::new(problem + "; take a part with workload.trace.limit or window")))
    }

    /// The rows, and how their times were written.
    pub fn finish(self) -> Result<(Table, Option<TimeStyle>), WorkloadError> {
        if self.table.rows.is_empty() {
            return Err(self.log.no_requests(""));
        }
        let mut mapped = self.settings.columns.iter().flat_map(layout::mapped);
        if let Some((key, _, name)) =
            mapped.find(|(_, field, name)| !name.is_empty() && self.seen & field.bit() == 0)
        {
            let message = format!("no row of the trace has a value for {}", quote(name));
            return Err(Invalid::new(format!("workload.trace.columns.{key}"), message).into());
        }
        self.clock.warnings().for_each(|warning| self.log.warn(warning));
        if self.is_unit_in_doubt() {
            self.log.warn(
                "timestamps were read as milliseconds, as Mooncake has them; set \
                 workload.trace.time_unit to be sure",
            );
        }
        Ok((self.table, self.clock.style()))
    }

    /// Other tools use Mooncake's names with seconds.
    fn is_unit_in_doubt(&self) -> bool {
        let is_assumed = self.table.format == Some(TraceFormat::Mooncake)
            && !self.log.is_inline()
            && self.settings.format.is_none()
            && self.settings.time_unit.is_none()
            && self.clock.is_relative_in(TimeUnit::Milliseconds);
        let times = self.table.rows.iter().filter_map(|row| row.time);
        let span = times.clone().max().unwrap_or(0) - times.clone().min().unwrap_or(0);
        let has_fractions = times.clone().any(|time| time % MILLISECOND > 0);
        let least_gap = if has_fractions { 10 * USUAL_GAP } else { USUAL_GAP };
        let is_dense = span > 0 && span / (times.count() as u64 - 1) < least_gap;
        is_assumed && (self.syntax == "CSV" || is_dense)
    }
}

fn notation(delimiter: u8, settings: &TraceSettings) -> Notation {
    let remedy = "set workload.trace.decimal_mark to point or comma";
    Notation::new(delimiter, settings.decimal_mark, remedy)
}

/// `; did you mean ...?`, or nothing.
fn suggestion<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> String {
    nearest(word, candidates)
        .map(|near| format!("; did you mean {}?", quote(near)))
        .unwrap_or_default()
}
