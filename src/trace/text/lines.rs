//! Splits text at LF, CRLF or CR, in one reused buffer.

use std::borrow::Cow;
use std::io::{self, Read};
use std::ops::Range;

use crate::base::text;
use crate::trace::limits;

const CHUNK: usize = 1 << 16;
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

pub struct Lines {
    source: Box<dyn Read>,
    buffer: Vec<u8>,
    /// The part of `buffer` that is read but not yet given out.
    unread: Range<usize>,
    /// The line given out last.
    current: Range<usize>,
    number: u32,
    after_carriage_return: bool,
    exhausted: bool,
}

pub struct Line<'a> {
    pub text: Cow<'a, str>,
    /// From 1.
    pub number: u32,
}

/// Why the rest of a file cannot be read.
pub enum Unreadable {
    CutOff,
    Refused(String),
}

impl From<io::Error> for Unreadable {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::UnexpectedEof => Self::CutOff,
            io::ErrorKind::Unsupported => Self::Refused(error.to_string()),
            _ => Self::Refused(format!("it cannot be read: {error}")),
        }
    }
}

impl Unreadable {
    pub fn too_long() -> Self {
        let most = limits::LINE_BYTES >> 20;
        Self::Refused(format!(
            "the line is over the limit of {most} MiB; put one request on each line"
        ))
    }
}

impl Lines {
    pub fn new(source: Box<dyn Read>) -> Self {
        Self {
            source,
            buffer: vec![0; CHUNK],
            unread: 0..0,
            current: 0..0,
            number: 0,
            after_carriage_return: false,
            exhausted: false,
        }
    }

    /// Moves to the next line that is not blank, if there is one.
    pub fn advance(&mut self) -> Result<bool, Unreadable> {
        for _ in 0..=limits::BLANK_LINES_IN_A_ROW {
            if !self.split_line()? {
                return Ok(false);
            }
            // Files that were joined end to end have a mark in the middle too.
            if self.buffer[self.current.clone()].starts_with(BYTE_ORDER_MARK) {
                self.current.start += BYTE_ORDER_MARK.len();
            }
            if !self.buffer[self.current.clone()].trim_ascii_start().is_empty() {
                return Ok(true);
            }
        }
        let most = text::count(limits::BLANK_LINES_IN_A_ROW);
        Err(Unreadable::Refused(format!("there are over {most} blank lines in a row, the limit")))
    }

    /// The number of the current line, or of the one that could not be read.
    pub fn number(&self) -> u32 {
        self.number
    }

    /// Whether the file ends in the current line, with no line end.
    pub fn is_unfinished(&self) -> bool {
        self.exhausted
    }

    /// The current line. One that is not UTF-8 is read as Latin-1, which keeps names distinct.
    pub fn line(&self) -> Line<'_> {
        let bytes = &self.buffer[self.current.clone()];
        let text = match str::from_utf8(bytes) {
            Ok(text) => Cow::Borrowed(text),
            Err(_) => bytes.iter().copied().map(char::from).collect(),
        };
        Line { text, number: self.number }
    }

    fn split_line(&mut self) -> Result<bool, Unreadable> {
        self.number += 1;
        if self.number > limits::LINES {
            let most = text::count(limits::LINES);
            return Err(Unreadable::Refused(format!("there are over {most} lines, the limit")));
        }
        let mut searched = 0;
        loop {
            let unread = &self.buffer[self.unread.clone()];
            match memchr::memchr2(b'\n', b'\r', &unread[searched..]).map(|at| searched + at) {
                Some(0) if self.after_carriage_return && unread[0] == b'\n' => {
                    self.after_carriage_return = false;
                    self.unread.start += 1;
                }
                Some(length) => {
                    self.after_carriage_return = unread[length] == b'\r';
                    self.current = self.unread.start..self.unread.start + length;
                    self.unread.start += length + 1;
                    return Ok(true);
                }
                None if self.exhausted => {
                    self.current = std::mem::take(&mut self.unread);
                    return Ok(!self.current.is_empty());
                }
                None => {
                    searched = unread.len();
                    self.refill()?;
                }
            }
        }
    }

    fn refill(&mut self) -> Result<(), Unreadable> {
        let kept = self.unread.len();
        if kept > limits::LINE_BYTES {
            return Err(Unreadable::too_long());
        }
        if self.unread.start > 0 {
            self.buffer.copy_within(self.unread.clone(), 0);
        }
        if self.buffer.len() < kept + CHUNK / 2 {
            self.buffer.resize(kept + CHUNK, 0);
        }
        let read = loop {
            match self.source.read(&mut self.buffer[kept..]) {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                result => break result?,
            }
        };
        self.exhausted = read == 0;
        self.unread = 0..kept + read;
        Ok(())
    }
}
