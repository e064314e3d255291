//! CSV that a spreadsheet can open safely.

use std::io::{self, Write};

use serde::Serialize;

use crate::base::text::sanitize;

/// Text from a file, as a cell that is neither a formula nor a command to a terminal.
pub fn text_cell(text: &str) -> String {
    let text = sanitize(text);
    let is_formula =
        text.trim_start().starts_with(['=', '+', '-', '@']) && text.parse::<i128>().is_err();
    if is_formula { format!("'{text}") } else { text.into() }
}

/// Writes structs as rows, under a header of their field names.
pub struct Writer<W: Write>(csv::Writer<W>);

impl<W: Write> Writer<W> {
    pub fn new(out: W) -> Self {
        Self(csv::Writer::from_writer(out))
    }

    pub fn write(&mut self, row: &impl Serialize) -> io::Result<()> {
        // The crate's own conversion hides the kind, by which a closed pipe is told.
        self.0.serialize(row).map_err(|error| match error.kind() {
            csv::ErrorKind::Io(cause) => io::Error::new(cause.kind(), cause.to_string()),
            _ => error.into(),
        })
    }

    pub fn finish(mut self) -> io::Result<()> {
        self.0.flush()
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn formulas_become_text() {
        let cells = ["=1+1", "\t@x", "-2+3", "-7", "r1"].map(super::text_cell);
        assert_eq!(cells, ["'=1+1", "' @x", "'-2+3", "-7", "r1"]);
    }
}
