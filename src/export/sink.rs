//! Writing from an observer, which cannot fail.

use std::io::{self, Write};

/// Keeps the first error for later, and writes nothing after it.
pub struct Sink<W> {
    out: W,
    error: Option<io::Error>,
}

impl<W: Write> Sink<W> {
    pub fn new(out: W) -> Self {
        Self { out, error: None }
    }

    pub fn write(&mut self, write: impl FnOnce(&mut W) -> io::Result<()>) {
        if self.error.is_none() {
            self.error = write(&mut self.out).err();
        }
    }

    /// Flushes, and fails if any write has.
    pub fn finish(mut self) -> io::Result<W> {
        self.write(Write::flush);
        self.check().map(|()| self.out)
    }

    pub fn check(&mut self) -> io::Result<()> {
        self.error.take().map_or(Ok(()), Err)
    }
}
