//! Splits text at LF, CRLF or CR, in one reused buffer.

use std::io::{self, BufRead, BufReader, Read};

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::Encoding;

use super::decode::decode;
use crate::base::text::count;
use crate::trace::limits;

pub const CUT_OFF: &str = "the file seems cut off: it ends in the middle of this row";
const HEAD_BYTES: usize = 16 << 10;

pub struct Lines {
    source: BufReader<Box<dyn Read>>,
    pub compression: Option<&'static str>,
    /// The current line, and its number from 1.
    pub text: String,
    pub number: u32,
    /// Whether the file ends in the current line, with no line end.
    pub is_unfinished: bool,
    /// The start of what has been read.
    pub head: String,
    after_carriage_return: bool,
    /// That of the lines that are not UTF-8, and the first of them.
    legacy: Option<(&'static Encoding, u32)>,
}

/// Why the rest of a file cannot be read.
pub struct Unreadable {
    /// 0 for a fault of the whole file.
    pub line: u32,
    pub message: String,
}

impl Unreadable {
    fn new(line: u32, error: &io::Error) -> Self {
        let message = match error.kind() {
            io::ErrorKind::UnexpectedEof => CUT_OFF.into(),
            io::ErrorKind::Unsupported => error.to_string(),
            _ => format!("it cannot be read: {error}"),
        };
        Self { line, message }
    }
}

impl From<Unreadable> for String {
    fn from(Unreadable { line, message }: Unreadable) -> Self {
        if line == 0 { message } else { format!("line {line}: {message}") }
    }
}

impl Lines {
    pub fn open(file: Box<dyn Read>) -> Result<Self, Unreadable> {
        let (text, compression) = decode(file).map_err(|error| Unreadable::new(0, &error))?;
        Ok(Self {
            source: BufReader::with_capacity(1 << 16, text),
            compression,
            text: String::new(),
            number: 0,
            is_unfinished: false,
            head: String::new(),
            after_carriage_return: false,
            legacy: None,
        })
    }

    /// Moves to the next line that is not blank, if there is one.
    pub fn advance(&mut self) -> Result<bool, Unreadable> {
        for _ in 0..=limits::BLANK_LINES_IN_A_ROW {
            if self.is_unfinished {
                return Ok(false);
            }
            self.split_line()?;
            // Files that were joined end to end have a byte order mark in the middle too.
            if self.text.starts_with('\u{feff}') {
                self.text.remove(0);
            }
            if !self.text.trim_ascii_start().is_empty() {
                if let Some(room) = HEAD_BYTES.checked_sub(self.head.len()) {
                    self.head.extend([&self.text[..self.text.floor_char_boundary(room)], "\n"]);
                }
                return Ok(true);
            }
        }
        Err(self.over(limits::BLANK_LINES_IN_A_ROW, "blank lines in a row"))
    }

    /// What was assumed.
    pub fn warning(&self) -> Option<String> {
        let (encoding, line) = self.legacy?;
        Some(format!("line {line} is not UTF-8, and was read as {}", encoding.name()))
    }

    pub fn over(&self, most: u32, what: &str) -> Unreadable {
        let message = format!("there are over {} {what}, the limit", count(most));
        Unreadable { line: self.number, message }
    }

    /// Refuses a row of this many bytes, on one line or several, if it is too long.
    pub fn allow_row(&self, bytes: usize) -> Result<(), Unreadable> {
        let most = limits::ROW_BYTES >> 20;
        if bytes > limits::ROW_BYTES {
            Err(self.over(most as u32, "MiB in one row"))
        } else {
            Ok(())
        }
    }

    fn split_line(&mut self) -> Result<(), Unreadable> {
        self.number += 1;
        if self.number > limits::LINES {
            return Err(self.over(limits::LINES, "lines"));
        }
        let mut line = std::mem::take(&mut self.text).into_bytes();
        line.clear();
        let mut end = None;
        while end.is_none() && !self.is_unfinished {
            let buffer = match self.source.fill_buf() {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
                buffer => buffer.map_err(|error| Unreadable::new(self.number, &error))?,
            };
            self.is_unfinished = buffer.is_empty();
            let start = usize::from(self.after_carriage_return && buffer.starts_with(b"\n"));
            end = memchr::memchr2(b'\n', b'\r', &buffer[start..]).map(|length| start + length);
            line.extend_from_slice(&buffer[start..end.unwrap_or(buffer.len())]);
            self.after_carriage_return = end.is_some_and(|end| buffer[end] == b'\r');
            let used = end.map_or(buffer.len(), |end| end + 1);
            self.source.consume(used);
            self.allow_row(line.len())?;
        }
        self.text = String::from_utf8(line).unwrap_or_else(|line| self.transcode(line.as_bytes()));
        Ok(())
    }

    /// The encoding is told once, so that a name is the same in every line.
    fn transcode(&mut self, line: &[u8]) -> String {
        let (encoding, _) = self.legacy.get_or_insert_with(|| {
            let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
            detector.feed(&[line, b"\n", self.source.buffer()].concat(), false);
            (detector.guess(None, Utf8Detection::Deny), self.number)
        });
        encoding.decode_without_bom_handling(line).0.into_owned()
    }
}
