//! A small CSV of measurements, read by the rules of a trace's.

use std::cell::{Cell, RefCell};
use std::io::Cursor;

use crate::base::text::{sanitize, truncate};
use crate::trace::{Csv, Lines, Notation, normalize, unread_warning};

const LINES_ABOVE_HEADER: u32 = 10_000;
const REMEDY: &str = "write it without thousands separators or padded decimals";

pub struct Sheet {
    /// Each name, as written and normalized, and whether anybody has asked for it.
    columns: Vec<(String, String, Cell<bool>)>,
    /// Each with its line.
    rows: Vec<(u32, Vec<String>)>,
    notation: RefCell<Notation>,
    left_out: Vec<String>,
}

pub struct Row<'a> {
    pub line: u32,
    sheet: &'a Sheet,
    cells: &'a [String],
}

impl Sheet {
    /// The header is the first row that has all of `required`. Titles above it are skipped.
    pub fn parse(text: &str, required: &[&str]) -> Result<Self, String> {
        let mut lines = Lines::open(Box::new(Cursor::new(text.to_owned())))?;
        let copies = |csv: &Csv, wanted| {
            csv.names.iter().filter(|name| normalize(name) == normalize(wanted)).count()
        };
        let mut rows_above = 0;
        let mut csv = loop {
            if !lines.advance()? || lines.number > LINES_ABOVE_HEADER {
                return Err(format!("no header row with the columns {}", required.join(", ")));
            }
            match Csv::headers(&lines).find(|csv| required.iter().all(|name| copies(csv, name) > 0))
            {
                Some(csv) => break csv,
                None => rows_above += u64::from(Csv::headers(&lines).any(|csv| csv.has_numbers())),
            }
        };
        if let Some(name) = required.iter().find(|name| copies(&csv, name) > 1) {
            return Err(format!("line {}: there are two columns called {name}", lines.number));
        }
        let mut rows = Vec::new();
        while csv.advance(&mut lines)? {
            csv.check(&lines).map_err(|why| format!("line {}: {why}", csv.line))?;
            rows.push((csv.line, csv.cells().map(str::to_owned).collect()));
        }
        if rows.is_empty() {
            return Err("no rows below the header".into());
        }
        let left_out = csv.warnings(rows_above).collect();
        let notation = Notation::new(csv.delimiter, None, REMEDY).into();
        let columns =
            csv.names.iter().map(|name| (name.clone(), normalize(name), false.into())).collect();
        Ok(Self { columns, rows, notation, left_out })
    }

    pub fn rows(&self) -> impl Iterator<Item = Row<'_>> {
        self.rows.iter().map(|(line, cells)| Row { line: *line, sheet: self, cells })
    }

    /// What was assumed or left out, once the rows have been read.
    pub fn warnings(self) -> impl Iterator<Item = String> {
        let unread = self.columns.iter().filter(|(.., is_read)| !is_read.get());
        let unread = unread_warning(unread.map(|(name, ..)| name.as_str()));
        self.left_out.into_iter().chain(self.notation.into_inner().doubt()).chain(unread)
    }
}

impl Row<'_> {
    /// None if the cell is empty, or there is no such column.
    pub fn text(&self, column: &str) -> Option<&str> {
        let (columns, wanted) = (&self.sheet.columns, normalize(column));
        let index = columns.iter().position(|(_, name, _)| *name == wanted)?;
        columns[index].2.set(true);
        self.cells.get(index).map(String::as_str).filter(|cell| !cell.is_empty())
    }

    /// A time in ms.
    pub fn time(&self, column: &str) -> Result<Option<f64>, String> {
        let ms = self.number(column, Notation::real)?;
        self.parse(column, "a number of ms above 0", |_| ms.filter(|ms| (1e-6..1e12).contains(ms)))
    }

    pub fn count(&self, column: &str, min: u32, max: u32) -> Result<Option<u32>, String> {
        let count = self.number(column, |notation, cell| notation.count(cell, max))?;
        self.parse(column, &format!("a whole number from {min} to {max}"), |_| {
            count.filter(|&count| count >= min)
        })
    }

    /// None for a cell that is no such number, unless it would be with another decimal mark.
    fn number<T>(
        &self,
        column: &str,
        read: impl FnOnce(&mut Notation, &str) -> Result<T, String>,
    ) -> Result<Option<T>, String> {
        match self.text(column).map(|cell| read(&mut self.sheet.notation.borrow_mut(), cell)) {
            Some(Err(why)) if why.ends_with(REMEDY) => {
                Err(format!("line {}: {column}: {why}", self.line))
            }
            number => Ok(number.and_then(Result::ok)),
        }
    }

    /// The cell as `read` understands it. An error names the line, the column and the cell.
    pub fn parse<T>(
        &self,
        column: &str,
        expected: &str,
        read: impl FnOnce(&str) -> Option<T>,
    ) -> Result<Option<T>, String> {
        let Some(cell) = self.text(column) else { return Ok(None) };
        let (line, cell_text) = (self.line, sanitize(cell));
        let short = truncate(&cell_text, 40);
        let refusal = || format!("line {line}: {column} is `{short}`; it must be {expected}");
        read(cell).map(Some).ok_or_else(refusal)
    }

    pub fn missing(&self, column: &str) -> String {
        format!("line {}: {column} is empty", self.line)
    }
}
