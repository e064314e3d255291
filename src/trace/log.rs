//! Gives faults their place, and keeps count of what is left out or assumed.

use super::error::{Fault, Location, TraceError, WorkloadError};
use crate::base::text;
use crate::scenario::{BadRowPolicy, Invalid, TraceSettings};

/// How many lines are searched for a good row, after a bad first one.
const LOOK_AHEAD: u32 = 100;

pub struct Log<'a> {
    /// Inline rows have none.
    trace: Option<&'a TraceSettings>,
    skipped: u64,
    first_skipped: Option<WorkloadError>,
    warnings: Vec<String>,
    /// Skipping bad rows would leave something.
    pub has_good_row: bool,
    /// A bad row that was read before any good one.
    held: Option<(Location, Fault)>,
}

impl<'a> Log<'a> {
    pub fn new(trace: Option<&'a TraceSettings>) -> Self {
        Self {
            trace,
            skipped: 0,
            first_skipped: None,
            warnings: Vec::new(),
            has_good_row: false,
            held: None,
        }
    }

    pub fn is_inline(&self) -> bool {
        self.trace.is_none()
    }

    pub fn skips_bad_rows(&self) -> bool {
        self.trace.and_then(|trace| trace.on_bad_row) == Some(BadRowPolicy::Skip)
    }

    pub fn has_skipped(&self) -> bool {
        self.skipped > 0
    }

    fn path(&self, file: u32) -> Option<String> {
        self.trace?.paths().nth(file as usize).map(|path| text::sanitize(path).into())
    }

    pub fn error(&self, location: Location, Fault { field, message }: Fault) -> WorkloadError {
        match self.path(location.file) {
            Some(path) => TraceError { path, line: Some(location.line), field, message }.into(),
            None => {
                let field = field.map(|field| format!(".{field}")).unwrap_or_default();
                Invalid::new(format!("workload.requests.{}{field}", location.line), message).into()
            }
        }
    }

    pub fn file_error(&self, file: u32, message: impl Into<String>) -> WorkloadError {
        let message = message.into();
        match self.path(file) {
            Some(path) => TraceError { path, line: None, field: None, message }.into(),
            None => Invalid::new("workload.requests", message).into(),
        }
    }

    /// [`Self::bad_row`] while a file is read. Before the first good row it is held back, to learn
    /// whether skipping is worth advising.
    pub fn unreadable_row(
        &mut self,
        location: Location,
        fault: Fault,
    ) -> Result<(), WorkloadError> {
        if self.has_good_row || self.skips_bad_rows() || self.is_inline() {
            return self.bad_row(location, fault);
        }
        let (first, _) = self.held.get_or_insert((location, fault));
        if location.line.saturating_sub(first.line) > LOOK_AHEAD { self.release() } else { Ok(()) }
    }

    pub fn good_row(&mut self) -> Result<(), WorkloadError> {
        self.has_good_row = true;
        self.release()
    }

    /// Fails with the row that was held back, if any was.
    pub fn release(&mut self) -> Result<(), WorkloadError> {
        self.held.take().map_or(Ok(()), |(location, fault)| self.bad_row(location, fault))
    }

    /// Fails, unless bad rows are to be skipped.
    pub fn bad_row(&mut self, location: Location, mut fault: Fault) -> Result<(), WorkloadError> {
        if !self.skips_bad_rows() {
            // A fault that names its own key is not mended by losing rows.
            if !self.is_inline() && self.has_good_row && !fault.message.contains("set workload.") {
                fault.message += " (to leave out such rows, set workload.trace.on_bad_row: skip)";
            }
            return Err(self.error(location, fault));
        }
        self.skipped += 1;
        if self.first_skipped.is_none() {
            self.first_skipped = Some(self.error(location, fault));
        }
        Ok(())
    }

    pub fn warn(&mut self, warning: impl Into<String>) {
        let warning = warning.into();
        if !self.warnings.contains(&warning) {
            self.warnings.push(warning);
        }
    }

    /// What holds for one file of several names that file, unless it was said of the first.
    pub fn warn_of_file(&mut self, file: u32, warnings: impl IntoIterator<Item = String>) {
        for warning in warnings {
            match self.path(file).filter(|_| file > 0) {
                _ if self.warnings.contains(&warning) => {}
                Some(path) => self.warn(format!("{path}: {warning}")),
                None => self.warn(warning),
            }
        }
    }

    /// Says how many rows `what` is true of, and where the first is.
    pub fn warn_of_rows(&mut self, mut locations: impl Iterator<Item = Location>, what: &str) {
        let Some(first) = locations.next() else { return };
        let rows = text::plural(1 + locations.count() as u64, "row");
        self.warn(format!("{rows} {what} (first: {})", self.describe(first)));
    }

    pub fn describe(&self, location: Location) -> String {
        match self.path(location.file) {
            Some(path) if location.file > 0 => format!("line {} of {path}", location.line),
            Some(_) => format!("line {}", location.line),
            None => format!("workload.requests.{}", location.line),
        }
    }

    fn describe_skipped(&self) -> Option<String> {
        let first = self.first_skipped.as_ref()?;
        Some(format!("skipped {} (first: {first})", text::plural(self.skipped, "bad row")))
    }

    /// The error for a workload of which nothing is left. `why` continues the sentence.
    pub fn no_requests(&self, why: &str) -> WorkloadError {
        let skipped = self.describe_skipped().map(|text| format!("; {text}")).unwrap_or_default();
        self.file_error(0, format!("there are no requests{why}{skipped}"))
    }

    pub fn into_warnings(self) -> Vec<String> {
        self.describe_skipped().into_iter().chain(self.warnings).collect()
    }
}
