//! The rows under a CSV header, for traces and for tables of measurements alike.

use csv_core::ReadRecordResult;

use super::lines::{CUT_OFF, Lines, Unreadable};
use crate::base::text::plural;
use crate::trace::error::quote;

const MAX_COLUMNS: usize = 16_384;

/// A comment, or the fence around text that was copied from Markdown.
pub fn is_remark(line: &str) -> bool {
    ["#", "//", "```"].iter().any(|start| line.trim_start().starts_with(start))
}

#[derive(Default)]
pub struct Csv {
    pub delimiter: u8,
    pub names: Vec<String>,
    /// The first column holds free text, which may start like a comment.
    pub starts_with_text: bool,
    /// Where the current row starts.
    pub line: u32,
    parser: csv_core::Reader,
    /// The current row's cells end to end, and where each ends. Both are reused.
    bytes: Vec<u8>,
    ends: Vec<usize>,
    count: usize,
    count_before: usize,
    /// The first line that is a row but for a comment's mark, and how many there are.
    commented_out: Option<(u32, u64)>,
}

impl Csv {
    /// The current line as a header, with each usual delimiter.
    pub fn headers(lines: &Lines) -> impl Iterator<Item = Self> {
        b",;\t|".iter().filter_map(|&delimiter| {
            let parser = csv_core::ReaderBuilder::new().delimiter(delimiter).build();
            let mut csv = Self { delimiter, parser, ends: vec![0; 16], ..Self::default() };
            csv.feed(lines, &mut 0).ok().filter(|&is_whole| is_whole)?;
            csv.names = csv.cells().map(str::to_owned).collect();
            Some(csv)
        })
    }

    /// Moves to the next row, past comments, empty rows and the header again.
    pub fn advance(&mut self, lines: &mut Lines) -> Result<bool, Unreadable> {
        self.count_before = self.count;
        while lines.advance()? {
            self.parser.reset();
            (self.line, self.count) = (lines.number, 0);
            let mut length = 0;
            let mut is_whole = self.feed(lines, &mut length)?;
            if is_remark(&lines.text) && self.is_comment() {
                continue;
            }
            while !is_whole {
                if !lines.advance()? {
                    let message = "a quote is never closed, or the file is cut off".into();
                    return Err(Unreadable { line: self.line, message });
                }
                is_whole = self.feed(lines, &mut length)?;
            }
            let is_name =
                |(index, name): (usize, &String)| name.eq_ignore_ascii_case(self.cell(index));
            if !self.cells().all(str::is_empty) && !self.names.iter().enumerate().all(is_name) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// What is wrong with the shape of the current row.
    pub fn check(&self, lines: &Lines) -> Result<(), String> {
        if lines.is_unfinished && self.count < self.count_before.min(self.names.len()) {
            return Err(CUT_OFF.into());
        }
        if (self.names.len()..self.count).all(|index| self.cell(index).is_empty()) {
            return Ok(());
        }
        Err(format!(
            "there are {} under a header of {}; a value with {} in it needs quotes",
            plural(self.count as u64, "cell"),
            self.names.len(),
            quote(&char::from(self.delimiter).to_string())
        ))
    }

    /// Empty, past the end of the row.
    pub fn cell(&self, index: usize) -> &str {
        let Some(&end) = self.ends[..self.count].get(index) else { return "" };
        let start = index.checked_sub(1).map_or(0, |before| self.ends[before]);
        let cell = str::from_utf8(&self.bytes[start..end]).unwrap_or_default().trim();
        // The parser leaves the quotes of a cell that has a space before them.
        cell.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')).unwrap_or(cell)
    }

    pub fn cells(&self) -> impl Iterator<Item = &str> {
        (0..self.count).map(|index| self.cell(index))
    }

    /// Whether the current line has numbers as a row does, and as a title or a comment does not.
    pub fn has_numbers(&self) -> bool {
        let is_numeric = |byte: u8| byte.is_ascii_digit() || b".,".contains(&byte);
        let numbers = self.cells().filter(|cell| !cell.is_empty() && cell.bytes().all(is_numeric));
        numbers.count() >= 2
    }

    /// What was left out, given the lines above the header that had numbers.
    pub fn warnings(&self, rows_above: u64) -> impl Iterator<Item = String> {
        let above = format!("left out {} of numbers above the header", plural(rows_above, "line"));
        let commented = self.commented_out.map(|(first, rows)| {
            format!("left out {} marked as a comment (first: line {first})", plural(rows, "row"))
        });
        (rows_above > 0).then_some(above).into_iter().chain(commented)
    }

    /// For a line that starts like one.
    fn is_comment(&mut self) -> bool {
        // Like `#DIV/0!`, `#N/A`, or the `####` of a column too narrow.
        let error = self.cell(0).strip_prefix('#').filter(|name| !name.contains(' '));
        let is_error =
            error.is_some_and(|name| name.starts_with(|c: char| c.is_uppercase() || c == '#'));
        if is_error && self.count > 1 || self.starts_with_text && self.has_numbers() {
            return false;
        }
        if self.has_numbers() {
            self.commented_out.get_or_insert((self.line, 0)).1 += 1;
        }
        true
    }

    /// Adds the current line, and says whether that ends the row: a quoted cell may run on.
    fn feed(&mut self, lines: &Lines, length: &mut usize) -> Result<bool, Unreadable> {
        let needed = *length + lines.text.len() + 2;
        lines.allow_row(needed)?;
        self.bytes.resize(needed.max(self.bytes.len()), 0);
        for mut input in [lines.text.as_bytes(), b"\n"] {
            while !input.is_empty() {
                let (bytes, ends) = (&mut self.bytes[*length..], &mut self.ends[self.count..]);
                let (result, read, written, ended) = self.parser.read_record(input, bytes, ends);
                input = &input[read..];
                *length += written;
                self.count += ended;
                match result {
                    ReadRecordResult::Record => return Ok(true),
                    _ if self.count > MAX_COLUMNS => {
                        return Err(lines.over(MAX_COLUMNS as u32, "columns"));
                    }
                    ReadRecordResult::OutputEndsFull => self.ends.resize(self.count * 2, 0),
                    _ => {}
                }
            }
        }
        Ok(false)
    }
}
