//! Finds a trace's CSV header, under whatever title, and reads the rows below it.

use super::layout::{self, Field, Layout};
use super::record::Record;
use super::rows::NO_OUTPUT;
use super::{Reader, suggestion};
use crate::trace::error::{Fault, WorkloadError, quote};
use crate::trace::foreign::{text_column, text_fault};
use crate::trace::text::{Csv, Lines};
use crate::trace::value::normalize;

pub struct Header {
    layout: Layout,
    /// What each column holds, if it is read.
    fields: Vec<Option<Field>>,
    /// Lines above it that look more like rows than like a title.
    rows_above: u64,
}

/// Tries line after line as the header, and remembers the best reason why none was.
#[derive(Default)]
pub struct HeaderSearch {
    /// How much like a header the line was, its number, and what it lacked.
    closest: Option<((bool, usize), u32, Fault)>,
    /// The delimiter of a header with a prompt and no length, and the prompt's column.
    text: Option<(u8, usize)>,
    rows_above: u64,
}

impl HeaderSearch {
    pub fn consider(&mut self, lines: &Lines, reader: &Reader<'_, '_>) -> Option<(Header, Csv)> {
        for csv in Csv::headers(lines) {
            self.rows_above += u64::from(csv.has_numbers());
            if let Some((_, index)) = self.text.filter(|text| text.0 == csv.delimiter)
                && let Some(fault) = text_fault(csv.cell(index), reader.settings)
            {
                (self.closest, self.text) = (Some(((true, usize::MAX), lines.number, fault)), None);
            }
            self.text = self.text.or(text_column(&csv.names).map(|at| (csv.delimiter, at)));
            let (known, fault) = match reader.layout_for(&csv.names) {
                Err(fault) => (false, fault),
                Ok(layout) => {
                    let fields = csv.names.iter().map(|name| layout.field(&normalize(name)));
                    let header =
                        Header { fields: fields.collect(), layout, rows_above: self.rows_above };
                    match header.lack(&csv.names, reader) {
                        None => return Some((header, csv)),
                        Some(fault) => (header.fields.iter().any(Option::is_some), fault),
                    }
                }
            };
            let likeness = (known, csv.names.iter().filter(|name| !name.is_empty()).count());
            if self.closest.as_ref().is_none_or(|(best, ..)| likeness > *best) {
                self.closest = Some((likeness, lines.number, fault));
            }
        }
        self.closest.get_or_insert_with(|| {
            ((false, 0), lines.number, Fault::new("this is neither CSV nor JSON"))
        });
        None
    }

    /// Nothing, if there were no lines.
    pub fn failure(self) -> Option<(u32, Fault)> {
        self.closest.map(|(_, line, fault)| (line, fault))
    }
}

impl Header {
    fn lack(&self, names: &[String], reader: &Reader<'_, '_>) -> Option<Fault> {
        let has = |field| self.fields.contains(&Some(field));
        let mapped = reader.settings.columns.iter().flat_map(layout::mapped);
        let named = mapped.filter(|(.., name)| !name.is_empty()).map(|(_, field, _)| field);
        let input = (!has(Field::HashIds)).then_some(Field::Input);
        let output = reader.settings.default_output_length.is_none().then_some(Field::Output);
        let lacking = named.chain(input).chain(output).find(|&field| !has(field))?;
        let name = self.layout.name(lacking);
        let mut hint =
            suggestion(name, names.iter().map(String::as_str).filter(|name| name.len() < 100));
        if lacking == Field::Output {
            hint += &format!(" ({NO_OUTPUT})");
        }
        let (name, names) = (quote(name), quote(&names.join(", ")));
        Some(Fault::new(format!("the header has no column {name} among {names}{hint}")))
    }

    fn record<'a>(&'a self, csv: &'a Csv, lines: &Lines) -> Result<Record<'a>, Fault> {
        csv.check(lines).map_err(Fault::new)?;
        let mut record = Record::new(&self.layout);
        for (index, field) in self.fields.iter().enumerate() {
            if let Some(field) = *field {
                record.set(field, &csv.names[index], csv.cell(index).into())?;
            }
        }
        Ok(record)
    }
}

impl Reader<'_, '_> {
    /// Reads the lines after `header`.
    pub(super) fn read_csv(
        &mut self,
        lines: &mut Lines,
        header: &Header,
        mut csv: Csv,
    ) -> Result<(), WorkloadError> {
        use Field::{Input, Output, Timestamp, TimestampNs};
        self.notation = super::notation(csv.delimiter, self.settings);
        csv.starts_with_text =
            !matches!(header.fields[0], Some(Timestamp | TimestampNs | Input | Output));
        while !self.is_done() && self.goes_on(csv.advance(lines))? {
            self.location.line = csv.line;
            self.take(header.record(&csv, lines).as_ref().map_err(Fault::clone))?;
        }
        let unread = csv.names.iter().zip(&header.fields).filter(|(_, field)| field.is_none());
        let unread: Vec<String> = unread.map(|(name, _)| name.clone()).collect();
        let warnings = csv.warnings(header.rows_above).chain(header.layout.warning(&unread));
        self.log.warn_of_file(self.location.file, warnings);
        Ok(())
    }
}
