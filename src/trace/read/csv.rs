//! CSV with any usual delimiter, under whatever title.

use csv_core::ReadRecordResult;

use super::layout::{self, Field, Layout, normalize};
use super::record::Record;
use super::{CUT_OFF, Reader, Stop, is_remark, suggestion};
use crate::base::text::plural;
use crate::scenario::{TimeUnit, TraceFormat};
use crate::trace::error::{Fault, quote};
use crate::trace::limits;
use crate::trace::text::{Line, Lines, Unreadable};
use crate::trace::value::Notation;

const DELIMITERS: [u8; 4] = *b",;\t|";
/// How R, spreadsheets, databases and pandas write an empty cell.
const NO_SESSION: [&str; 8] = ["NA", "N/A", "#N/A", "NULL", "null", "None", "NaN", "nan"];
const MAX_COLUMNS: usize = 16_384;

/// Splits one record into cells, in reused buffers.
struct Cells {
    parser: csv_core::Reader,
    bytes: Vec<u8>,
    ends: Vec<usize>,
    length: usize,
    count: usize,
}

impl Cells {
    fn new(delimiter: u8) -> Self {
        let parser = csv_core::ReaderBuilder::new().delimiter(delimiter).build();
        Self { parser, bytes: Vec::new(), ends: vec![0; 16], length: 0, count: 0 }
    }

    fn clear(&mut self) {
        self.parser.reset();
        (self.length, self.count) = (0, 0);
    }

    /// Adds a line, and says whether that ends the record: a quoted cell may run on.
    fn feed(&mut self, line: &str) -> Result<bool, Unreadable> {
        let needed = self.length + line.len() + 2;
        if needed > limits::LINE_BYTES {
            return Err(Unreadable::too_long());
        }
        self.bytes.resize(needed.max(self.bytes.len()), 0);
        for mut input in [line.as_bytes(), b"\n"] {
            while !input.is_empty() {
                let (result, read, written, ended) = self.parser.read_record(
                    input,
                    &mut self.bytes[self.length..],
                    &mut self.ends[self.count..],
                );
                input = &input[read..];
                self.length += written;
                self.count += ended;
                match result {
                    ReadRecordResult::Record => return Ok(true),
                    _ if self.count > MAX_COLUMNS => {
                        return Err(Unreadable::Refused(format!(
                            "there are over {MAX_COLUMNS} columns, the limit"
                        )));
                    }
                    ReadRecordResult::OutputEndsFull => self.ends.resize(self.count * 2, 0),
                    _ => {}
                }
            }
        }
        Ok(false)
    }

    fn get(&self, index: usize) -> &str {
        let Some(&end) = self.ends[..self.count].get(index) else { return "" };
        let start = index.checked_sub(1).map_or(0, |before| self.ends[before]);
        let cell = str::from_utf8(&self.bytes[start..end]).unwrap_or_default().trim();
        // The parser leaves the quotes of a cell that has a space before them.
        cell.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')).unwrap_or(cell)
    }

    fn iter(&self) -> impl Iterator<Item = &str> {
        (0..self.count).map(|index| self.get(index))
    }
}

/// Like `#DIV/0!`, `#N/A`, or the `####` of a column too narrow.
fn is_spreadsheet_error(cell: &str) -> bool {
    let name = cell.strip_prefix('#').filter(|name| !name.contains(' '));
    name.is_some_and(|name| name.starts_with(|c: char| c.is_uppercase() || c == '#'))
}

pub struct Header {
    layout: Layout,
    delimiter: u8,
    names: Vec<String>,
    /// The index and field of each column that is read.
    columns: Vec<(usize, Field)>,
    /// Lines above it that look more like rows than like a title.
    rows_above: u64,
}

/// Tries line after line as the header, and remembers the best reason why none was.
#[derive(Default)]
pub struct HeaderSearch {
    /// How much like a header the line was, its number, and what it lacked.
    closest: Option<((bool, usize), u32, Fault)>,
    rows_above: u64,
}

impl HeaderSearch {
    pub fn consider(&mut self, line: &Line<'_>, reader: &Reader<'_, '_>) -> Option<Header> {
        for delimiter in DELIMITERS {
            let mut cells = Cells::new(delimiter);
            if !matches!(cells.feed(&line.text), Ok(true)) {
                continue;
            }
            let names: Vec<String> = cells.iter().map(str::to_owned).collect();
            let numbers = names.iter().filter(|name| name.parse::<u64>().is_ok()).count();
            self.rows_above += u64::from(numbers >= 2);
            let (known, fault) = match reader.layout_for(&names) {
                Err(fault) => (false, fault),
                Ok(layout) => {
                    let field = |(index, name): (usize, &String)| {
                        Some((index, layout.field(&normalize(name))?))
                    };
                    let columns: Vec<_> = names.iter().enumerate().filter_map(field).collect();
                    let header = Header {
                        layout,
                        delimiter,
                        names: names.clone(),
                        columns,
                        rows_above: self.rows_above,
                    };
                    match header.lack(reader) {
                        None => return Some(header),
                        Some(fault) => (!header.columns.is_empty(), fault),
                    }
                }
            };
            let likeness = (known, names.iter().filter(|name| !name.is_empty()).count());
            if self.closest.as_ref().is_none_or(|(best, ..)| likeness > *best) {
                self.closest = Some((likeness, line.number, fault));
            }
        }
        self.closest.get_or_insert_with(|| {
            ((false, 0), line.number, Fault::new("this is neither CSV nor JSON"))
        });
        None
    }

    /// Nothing, if there were no lines.
    pub fn failure(self) -> Option<(u32, Fault)> {
        self.closest.map(|(_, line, fault)| (line, fault))
    }
}

impl Header {
    fn has(&self, field: Field) -> bool {
        self.columns.iter().any(|&(_, known)| known == field)
    }

    fn lack(&self, reader: &Reader<'_, '_>) -> Option<Fault> {
        let mapped = reader.settings.columns.iter().flat_map(layout::mapped);
        let named = mapped.filter(|(.., name)| !name.is_empty()).map(|(_, field, _)| field);
        let input = (!self.has(Field::HashIds)).then_some(Field::Input);
        let lacking = named.chain(input).chain([Field::Output]).find(|&field| !self.has(field))?;
        let name = self.layout.name(lacking);
        let hint =
            suggestion(name, self.names.iter().map(String::as_str).filter(|name| name.len() < 100));
        Some(Fault::new(format!(
            "the header has no column {} among {}{hint}",
            quote(name),
            quote(&self.names.join(", "))
        )))
    }

    /// A line that starts like a comment is a row if it starts with a spreadsheet's error, or if
    /// its first column holds text, such as a prompt or an id, and its output has a number.
    fn could_be_row(&self, cells: &Cells) -> bool {
        if cells.count > 1 && is_spreadsheet_error(cells.get(0)) {
            return true;
        }
        self.columns.iter().all(|&(index, field)| match field {
            Field::Timestamp | Field::TimestampNs | Field::Input | Field::Output if index == 0 => {
                false
            }
            Field::Output => cells.get(index).contains(|c: char| c.is_ascii_digit()),
            _ => true,
        })
    }

    /// Whether the line is empty, or the header again, as where files were joined.
    fn is_filler(&self, cells: &Cells) -> bool {
        match cells.get(0) {
            "" if cells.iter().all(str::is_empty) => true,
            first => {
                first == self.names[0] && cells.iter().eq(self.names.iter().map(String::as_str))
            }
        }
    }

    /// `expected` is how many cells the row before had.
    fn record<'a>(
        &'a self,
        cells: &'a Cells,
        expected: usize,
        is_unfinished: bool,
    ) -> Result<Record<'a>, Fault> {
        if is_unfinished && cells.count < expected.min(self.names.len()) {
            return Err(Fault::new(CUT_OFF));
        }
        if (self.names.len()..cells.count).any(|index| !cells.get(index).is_empty()) {
            return Err(Fault::new(format!(
                "there are {} under a header of {}; a value with {} in it needs quotes",
                plural(cells.count as u64, "cell"),
                self.names.len(),
                quote(&char::from(self.delimiter).to_string())
            )));
        }
        let mut record = Record::new(&self.layout);
        for &(index, field) in &self.columns {
            let text = cells.get(index);
            if field != Field::SessionId || !NO_SESSION.contains(&text) {
                record.set(field, &self.names[index], text.into())?;
            }
        }
        Ok(record)
    }
}

impl Reader<'_, '_> {
    /// Reads the lines after `header`.
    pub(super) fn read_csv(&mut self, lines: &mut Lines, header: &Header) -> Result<(), Stop> {
        self.notation = Notation::for_delimiter(header.delimiter);
        if header.rows_above > 0 {
            self.log.warn(format!(
                "left out {} of numbers above the header",
                plural(header.rows_above, "line")
            ));
        }
        let mut cells = Cells::new(header.delimiter);
        let mut expected = header.names.len();
        while !self.is_done() && lines.advance()? {
            self.location.line = lines.number();
            cells.clear();
            let mut is_whole = cells.feed(&lines.line().text)?;
            if is_remark(&lines.line().text) && !header.could_be_row(&cells) {
                continue;
            }
            while !is_whole {
                if !lines.advance()? {
                    // No single row is at fault: the quote has swallowed all that follow.
                    return Err(self
                        .error(Fault::new("a quote is never closed, or the file is cut off"))
                        .into());
                }
                is_whole = cells.feed(&lines.line().text)?;
            }

            if header.is_filler(&cells) {
                continue;
            }
            let record = header.record(&cells, expected, lines.is_unfinished());
            self.take(record.as_ref().map_err(Fault::clone))?;
            expected = cells.count;
        }
        let is_assumed =
            header.layout.format == TraceFormat::Mooncake && self.settings.format.is_none();
        if is_assumed
            && self.settings.time_unit.is_none()
            && self.clock.is_relative_in(TimeUnit::Milliseconds)
        {
            self.log.warn("timestamps were read as milliseconds, as Mooncake has them; set workload.trace.time_unit to be sure");
        }
        Ok(())
    }
}
