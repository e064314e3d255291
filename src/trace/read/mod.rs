//! Reads the rows of a trace, or those written in a scenario, into a [`Table`].
//!
//! `csv` and `json` cut text into [`Record`]s by a [`Layout`]; `rows`, `dynamo` and
//! `applied_compute` give those their meaning.

mod applied_compute;
mod csv;
mod dynamo;
mod flat;
mod inline;
mod json;
mod layout;
mod record;
mod rows;

use std::io::Read;

use self::layout::Layout;
use self::record::Record;
use super::error::{Fault, Location, WorkloadError, quote};
use super::limits;
use super::log::Log;
use super::summary::TimeStyle;
use super::table::Table;
use super::text::{self, Lines, Unreadable};
use super::value::{Clock, Notation};
use crate::base::text::{count, nearest};
use crate::scenario::{Invalid, MAX_WORKLOAD_REQUESTS, TraceFormat, TraceSettings};

const CUT_OFF: &str = "the file seems cut off: it ends in the middle of this row";

/// Why reading a file stopped early.
enum Stop {
    Unreadable(Unreadable),
    Refused(WorkloadError),
}

impl From<Unreadable> for Stop {
    fn from(why: Unreadable) -> Self {
        Self::Unreadable(why)
    }
}

impl From<WorkloadError> for Stop {
    fn from(error: WorkloadError) -> Self {
        Self::Refused(error)
    }
}

pub struct Reader<'a, 'log> {
    settings: &'a TraceSettings,
    log: &'a mut Log<'log>,
    table: Table,
    clock: Clock,
    notation: Notation,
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
            notation: Notation::default(),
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
        let (text, compression) = text::decode(bytes).map_err(|error| match error.into() {
            Unreadable::CutOff => self.log.file_error(file, "the file seems cut off"),
            Unreadable::Refused(message) => self.log.file_error(file, message),
        })?;
        let mut lines = Lines::new(text);
        let mut syntax = "";
        let outcome = self.read_lines(&mut lines, &mut syntax);
        self.location.line = lines.number();
        match outcome {
            Ok(()) => {}
            Err(Stop::Unreadable(Unreadable::CutOff)) => self.bad_row(Fault::new(CUT_OFF))?,
            Err(Stop::Unreadable(Unreadable::Refused(why))) => {
                return Err(self.error(Fault::new(why)));
            }
            Err(Stop::Refused(error)) => return Err(error),
        }
        if let Some(doubt) = std::mem::take(&mut self.notation).doubt() {
            self.log.warn(doubt);
        }
        Ok(compression.map_or_else(|| syntax.to_owned(), |name| format!("{syntax}, {name}")))
    }

    /// Looks past titles and comments for a JSON row or a CSV header, and reads on from there.
    fn read_lines(&mut self, lines: &mut Lines, syntax: &mut &'static str) -> Result<(), Stop> {
        let mut search = csv::HeaderSearch::default();
        let mut titles = Vec::new();
        for _ in 0..=limits::LINES_ABOVE_HEADER {
            if !lines.advance()? {
                break;
            }
            let line = lines.line();
            self.location.line = line.number;
            if let Some(framing) = json::Framing::of(&line.text) {
                // JSON has no titles, so these are what is left of damaged rows.
                for (line, fault) in titles {
                    self.log.bad_row(Location { line, ..self.location }, fault)?;
                }
                *syntax = framing.name();
                return self.read_json(lines, framing);
            }
            if let Some(header) = search.consider(&line, self) {
                *syntax = "CSV";
                return self.read_csv(lines, &header);
            }
            if !is_remark(&line.text) {
                titles.push((line.number, json::not_an_object(&line.text)));
            }
        }
        match search.failure() {
            Some((line, fault)) => {
                Err(self.log.error(Location { line, ..self.location }, fault).into())
            }
            None => Ok(()),
        }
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
        self.log.bad_row(self.location, fault)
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
                _ => self.add_request(record),
            }
        });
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
        Ok((self.table, self.clock.style()))
    }
}

/// A comment, or the fence around text that was copied from Markdown.
fn is_remark(line: &str) -> bool {
    ["#", "//", "```"].iter().any(|start| line.trim_start().starts_with(start))
}

/// `; did you mean ...?`, or nothing.
fn suggestion<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> String {
    nearest(word, candidates)
        .map(|near| format!("; did you mean {}?", quote(near)))
        .unwrap_or_default()
}
