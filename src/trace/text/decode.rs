//! Tells a file's compression and encoding from its first bytes, and undoes them.

use std::cell::Cell;
use std::io::{self, Cursor, Read};
use std::rc::Rc;

use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::read::MultiGzDecoder;

use super::zstd::Zstd;
use crate::trace::limits;

type Bytes = Box<dyn Read>;

/// Text may start with this many control bytes by accident.
const STRAY_CONTROLS: usize = 3;
const UNPACK: &str = "unpack it first; only gzip and zstd are read directly";
const EXPORT: &str = "export it as CSV or JSON Lines";

/// Files that get mistaken for traces: the offset of a signature, that signature, what it marks,
/// and what to do.
const NOT_TRACES: &[(usize, &[u8], &str, &str)] = &[
    (
        0,
        b"version https://git-lfs",
        "a Git LFS pointer, not the data",
        "fetch it with `git lfs pull`",
    ),
    (0, b"/annex/objects/", "a git-annex pointer, not the data", "fetch it with `git annex get`"),
    (0, b"<!DOCTYPE", "a web page, not the data", "download the raw file"),
    (0, b"<!doctype", "a web page, not the data", "download the raw file"),
    (0, b"<html", "a web page, not the data", "download the raw file"),
    (0, b"PK\x03\x04", "a zip archive or an Excel workbook", "unpack it, or export it as CSV"),
    (0, b"\xd0\xcf\x11\xe0", "an Excel workbook", EXPORT),
    (0, b"PAR1", "a Parquet file", EXPORT),
    (0, b"ARROW1", "an Arrow file", EXPORT),
    (0, b"\xfd7zXZ", "compressed with xz", UNPACK),
    (4, b"1AY&SY", "compressed with bzip2", UNPACK),
    (257, b"ustar", "a tar archive", UNPACK),
    (0, b"\xff\xfe\0\0", "UTF-32 text", "save it as UTF-8"),
    (0, b"\0\0\xfe\xff", "UTF-32 text", "save it as UTF-8"),
];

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
    let is_marked = |at: usize, mark| {
        head.get(at..).is_some_and(|rest| rest.trim_ascii_start().starts_with(mark))
    };
    if let Some((.., what, remedy)) = NOT_TRACES.iter().find(|(at, mark, ..)| is_marked(*at, mark))
    {
        return Err(refusal(format!("this is {what}; {remedy}")));
    }
    let added_mark: &[u8] = match head[..] {
        [0xff, 0xfe, ..] | [0xfe, 0xff, ..] => &[],
        [1..=255, 0, 1..=255, 0, ..] => &[0xff, 0xfe],
        [0, 1..=255, 0, 1..=255, ..] => &[0xfe, 0xff],
        _ if head.iter().filter(|&&byte| byte < b'\t').count() > STRAY_CONTROLS => {
            return Err(refusal(format!("this is not text; {EXPORT}")));
        }
        _ => return Ok((plain, compression)),
    };
    Ok((Box::new(DecodeReaderBytesBuilder::new().build(added_mark.chain(plain))), compression))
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
