//! One row's fields as text, whether it came from CSV or JSON.

use std::borrow::Cow;
use std::sync::Arc;

use smallvec::SmallVec;

use super::layout::{Field, Layout};
use crate::trace::error::{Fault, quote};
use crate::trace::limits;

/// How R, spreadsheets, databases and pandas write an empty cell.
const NO_VALUE: [&str; 11] =
    ["NA", "N/A", "#N/A", "<NA>", "NaN", "nan", "NaT", "NULL", "null", "None", "\\N"];

pub struct Record<'a> {
    pub layout: &'a Layout,
    /// The [`Field::bit`] of each that has a value.
    pub present: u64,
    cells: SmallVec<[Cell<'a>; 8]>,
}

struct Cell<'a> {
    field: Field,
    /// As the file spells it.
    name: &'a str,
    text: Cow<'a, str>,
}

impl<'a> Record<'a> {
    pub fn new(layout: &'a Layout) -> Self {
        Self { layout, present: 0, cells: SmallVec::new() }
    }

    /// Empty text counts as no value.
    pub fn set(&mut self, field: Field, name: &'a str, text: Cow<'a, str>) -> Result<(), Fault> {
        match self.cell(field) {
            _ if text.trim_ascii_start().is_empty() => {}
            _ if field.may_be_absent() && NO_VALUE.contains(&&*text) => {}
            Some(earlier) if earlier.text != text => {
                let message = format!("differs from the {} of the same row", quote(earlier.name));
                return Err(Fault::in_field(name, message));
            }
            Some(_) => {}
            None => {
                self.present |= field.bit();
                self.cells.push(Cell { field, name, text });
            }
        }
        Ok(())
    }

    #[inline]
    pub fn has(&self, field: Field) -> bool {
        self.present & field.bit() != 0
    }

    fn cell(&self, field: Field) -> Option<&Cell<'a>> {
        self.has(field).then(|| self.cells.iter().find(|cell| cell.field == field))?
    }

    pub fn text(&self, field: Field) -> Option<&str> {
        self.cell(field).map(|cell| cell.text.trim_ascii())
    }

    pub fn fault(&self, field: Field, message: impl Into<String>) -> Fault {
        Fault::in_field(
            self.cell(field).map_or_else(|| self.layout.name(field), |cell| cell.name),
            message,
        )
    }

    pub fn missing(&self, field: Field) -> Fault {
        self.fault(field, "is missing")
    }

    pub fn optional<T>(
        &self,
        field: Field,
        read: impl FnOnce(&str) -> Result<T, String>,
    ) -> Result<Option<T>, Fault> {
        self.text(field).map(read).transpose().map_err(|message| self.fault(field, message))
    }

    pub fn required<T>(
        &self,
        field: Field,
        read: impl FnOnce(&str) -> Result<T, String>,
    ) -> Result<T, Fault> {
        self.optional(field, read)?.ok_or_else(|| self.missing(field))
    }
}

/// The id of a request or session. `7.0` is `7`, as a table with gaps in a column is often saved.
pub fn name(text: &str) -> Result<Arc<str>, String> {
    if text.len() > limits::NAME_BYTES {
        return Err(format!("{} is over the limit of {} bytes", quote(text), limits::NAME_BYTES));
    }
    Ok(text.strip_suffix(".0").filter(|whole| whole.parse::<i64>().is_ok()).unwrap_or(text).into())
}
