//! Columns of text, each as wide as its widest cell.

use std::fmt;

use crate::base::text::{align_left, align_right, sanitize, width};

/// A name from a file may be of any length.
const MAX_COLUMN_WIDTH: usize = 48;

/// The first column is aligned left and the others right.
#[derive(Clone, Debug, Default)]
pub struct Table {
    rows: Vec<Vec<String>>,
}

impl Table {
    pub fn new(header: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let mut table = Self::default();
        table.row(header);
        table
    }

    /// The header first.
    pub fn rows(&self) -> &[Vec<String>] {
        &self.rows
    }

    pub fn row(&mut self, cells: impl IntoIterator<Item = impl AsRef<str>>) {
        self.rows.push(cells.into_iter().map(|cell| sanitize(cell.as_ref()).into()).collect());
    }
}

impl fmt::Display for Table {
    /// Every row ends its line.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let columns = self.rows.iter().map(Vec::len).max().unwrap_or(0);
        let widest = |column| {
            self.rows
                .iter()
                .filter_map(|row| row.get(column))
                .map(|cell: &String| width(cell))
                .max()
        };
        let widths: Vec<_> =
            (0..columns).map(|column| widest(column).unwrap_or(0).min(MAX_COLUMN_WIDTH)).collect();
        for row in &self.rows {
            let cells =
                row.iter().zip(&widths).enumerate().map(|(column, (cell, width))| match column {
                    0 => align_left(cell, *width),
                    _ => align_right(cell, *width),
                });
            writeln!(f, "{}", cells.collect::<Vec<_>>().join("  ").trim_end())?;
        }
        Ok(())
    }
}

/// `text` in lines of at most `columns`, but for a word that is longer.
pub fn wrap(text: &str, columns: usize) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for word in sanitize(text).split_whitespace() {
        match lines.last_mut() {
            Some(line) if width(line) + 1 + width(word) <= columns => *line += &format!(" {word}"),
            _ => lines.push(word.into()),
        }
    }
    lines
}

/// `label` in a margin of `margin` columns, with `text` wrapped beside it to 80.
pub fn labelled(label: &str, margin: usize, text: &str) -> String {
    let indent = format!("\n{}", " ".repeat(margin));
    format!("{}{}\n", align_left(&sanitize(label), margin), wrap(text, 80 - margin).join(&indent))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wide_characters_keep_the_columns() {
        let mut table = Table::new(["class", "n"]);
        table.row(["模型\x1b", "100"]);
        assert_eq!(table.to_string(), "class    n\n模型?  100\n");
    }
}
