//! Tells a file's compression and encoding from its first bytes, and undoes them.

use std::cell::Cell;
use std::io::{self, Cursor, Read};
use std::rc::Rc;

use encoding_rs_io::DecodeReaderBytes;
use flate2::read::MultiGzDecoder;

use super::zstd::Zstd;
use crate::trace::{foreign, limits};

type Bytes = Box<dyn Read>;

/// The text of `file`, and the name of its compression. An error's message says what to do.
pub fn decode(file: Bytes) -> io::Result<(Bytes, Option<&'static str>)> {
    let (head, file) = peek(file)?;
    let stored = Rc::new(Cell::new(0));
    let file = Counted { inner: file, bytes: stored.clone() };
    let (plain, compression): (Bytes, _) = match head[..] {
        [0x1f, 0x8b, ..] => (Box::new(MultiGzDecoder::new(file)), Some("gzip")),
        [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => {
            (Box::new(Zstd::new(file)), Some("zstd"))
        }
        _ => (Box::new(file), None),
    };
    let (head, plain) = peek(Box::new(Bounded { inner: plain, stored, bytes: 0 }))?;
    // Without a byte order mark, UTF-16 shows in the zeros of its first two letters.
    let added_mark: Option<&[u8]> = match head[..] {
        [0xff, 0xfe, ..] | [0xfe, 0xff, ..] => Some(&[]),
        [1..=255, 0, 1..=255, 0, ..] => Some(&[0xff, 0xfe]),
        [0, 1..=255, 0, 1..=255, ..] => Some(&[0xfe, 0xff]),
        _ => None,
    };
    match (foreign::by_signature(&head, added_mark.is_some()), added_mark) {
        (Some(what), _) => Err(refusal(what)),
        (_, Some(mark)) => Ok((Box::new(DecodeReaderBytes::new(mark.chain(plain))), compression)),
        (_, None) => Ok((plain, compression)),
    }
}

fn refusal(message: String) -> io::Error {
    io::Error::new(io::ErrorKind::Unsupported, message)
}

/// The first bytes, and a reader that still has them.
fn peek(mut bytes: Bytes) -> io::Result<(Vec<u8>, Bytes)> {
    let mut head = Vec::new();
    bytes.by_ref().take(262).read_to_end(&mut head)?;
    Ok((head.clone(), Box::new(Cursor::new(head).chain(bytes))))
}

struct Counted {
    inner: Bytes,
    bytes: Rc<Cell<u64>>,
}

impl Read for Counted {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.inner.read(buffer).inspect(|&read| self.bytes.update(|bytes| bytes + read as u64))
    }
}

/// Refuses a file that is too large, or that grows as no real trace does.
struct Bounded {
    inner: Bytes,
    stored: Rc<Cell<u64>>,
    bytes: u64,
}

impl Read for Bounded {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = self.inner.read(buffer)?;
        self.bytes += read as u64;
        if self.bytes > limits::FILE_BYTES {
            let most = limits::FILE_BYTES >> 30;
            return Err(refusal(format!(
                "the trace is over the limit of {most} GiB; take a part of it"
            )));
        }
        if self.bytes > limits::EXPANSION_FREE_BYTES.max(self.stored.get() * limits::EXPANSION) {
            return Err(refusal(format!(
                "it decompresses to over {} times its size, the limit; if it really is a trace, \
                 decompress it first",
                limits::EXPANSION
            )));
        }
        Ok(read)
    }
}
