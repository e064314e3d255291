//! A small CSV of measurements, as a script or a spreadsheet saves it.

use csv::{ReaderBuilder, StringRecord, Trim};

use crate::base::text::truncate;

pub struct Sheet {
    columns: Vec<String>,
    /// Each with its line.
    rows: Vec<(usize, StringRecord)>,
    decimal_comma: bool,
}

pub struct Row<'a> {
    pub line: usize,
    sheet: &'a Sheet,
    cells: &'a StringRecord,
}

impl Sheet {
    /// The header is the first row that has all of `required`. Titles above it are skipped.
    pub fn parse(text: &str, required: &[&str]) -> Result<Self, String> {
        let text = text.replace("\r\n", "\n").replace('\r', "\n");
        let sheet = [b',', b';', b'\t', b'|']
            .into_iter()
            .find_map(|delimiter| Self::split(&text, delimiter, required))
            .ok_or_else(|| format!("no header row with the columns {}", required.join(", ")))?;
        let width = sheet.columns.len();
        let overflows =
            |cells: &StringRecord| cells.iter().skip(width).any(|cell| !cell.is_empty());
        match sheet.rows.iter().find(|(_, cells)| overflows(cells)) {
            Some((line, _)) => Err(format!("line {line}: more cells than the {width} columns")),
            None if sheet.rows.is_empty() => Err("no rows below the header".into()),
            None => Ok(sheet),
        }
    }

    fn split(text: &str, delimiter: u8, required: &[&str]) -> Option<Self> {
        let mut builder = ReaderBuilder::new();
        builder.has_headers(false).flexible(true).trim(Trim::All).delimiter(delimiter);
        let mut records =
            builder.from_reader(text.as_bytes()).into_records().map_while(Result::ok).filter(
                |cells| cells.iter().any(|cell| !cell.is_empty()) && !cells[0].starts_with('#'),
            );
        let columns = records
            .by_ref()
            .map(|cells| column_names(&cells))
            .find(|names| required.iter().all(|&wanted| names.iter().any(|name| name == wanted)))?;
        // A record's position is before the blank lines that lead up to it.
        let line = |at: &csv::Position| {
            let blanks = text.bytes().skip(at.byte() as usize).take_while(|&byte| byte == b'\n');
            at.line() as usize + blanks.count()
        };
        let rows = records
            .filter(|cells| column_names(cells) != columns)
            .map(|cells| (cells.position().map_or(0, line), cells))
            .collect();
        Some(Self { columns, rows, decimal_comma: delimiter == b';' })
    }

    pub fn rows(&self) -> impl Iterator<Item = Row<'_>> {
        self.rows.iter().map(|(line, cells)| Row { line: *line, sheet: self, cells })
    }
}

fn column_names(cells: &StringRecord) -> Vec<String> {
    cells.iter().map(|cell| cell.to_lowercase().replace([' ', '-'], "_")).collect()
}

impl Row<'_> {
    /// None if the cell is empty, or there is no such column.
    pub fn text(&self, column: &str) -> Option<&str> {
        let index = self.sheet.columns.iter().position(|name| name == column)?;
        self.cells.get(index).filter(|cell| !cell.is_empty())
    }

    /// A time in ms.
    pub fn time(&self, column: &str) -> Result<Option<f64>, String> {
        self.parse(column, "a number of ms above 0, like 12.5", |cell| {
            let cell = if self.sheet.decimal_comma { cell.replace(',', ".") } else { cell.into() };
            cell.parse().ok().filter(|ms| (1e-6..1e12).contains(ms))
        })
    }

    /// A whole number. `2.0` is one; `2.000` may mean two thousand, and is refused.
    pub fn count(&self, column: &str, min: u32, max: u32) -> Result<Option<u32>, String> {
        let expected = format!("a whole number from {min} to {max}, without separators");
        self.parse(column, &expected, |cell| {
            let zeros = [".0", ",0", ".00", ",00"];
            let digits = zeros.iter().find_map(|zeros| cell.strip_suffix(zeros)).unwrap_or(cell);
            digits.parse().ok().filter(|count| (min..=max).contains(count))
        })
    }

    /// The cell as `read` understands it. An error names the line, the column and the cell.
    pub fn parse<T>(
        &self,
        column: &str,
        expected: &str,
        read: impl FnOnce(&str) -> Option<T>,
    ) -> Result<Option<T>, String> {
        let Some(cell) = self.text(column) else { return Ok(None) };
        read(cell).map(Some).ok_or_else(|| {
            format!(
                "line {}: {column} is `{}`; it must be {expected}",
                self.line,
                truncate(cell, 40)
            )
        })
    }

    pub fn missing(&self, column: &str) -> String {
        format!("line {}: {column} is empty", self.line)
    }
}
