//! Writes a file of scrapes as they come. Each goes to the file in one write, and in a gzip member
//! of its own, so a kill loses at most the last.

use std::fs::{File, OpenOptions};
use std::io::{self, Write};
use std::path::Path;

use flate2::Compression;
use flate2::write::GzEncoder;

use super::file::{MISSED, SCRAPE, SOURCE, WATCHING};

pub struct Recorder {
    file: File,
    is_compressed: bool,
}

impl Recorder {
    /// Refuses a file that holds anything. A name that ends in `.gz` is compressed.
    pub fn create<'a>(path: &Path, sources: impl Iterator<Item = &'a str>) -> io::Result<Self> {
        let file = OpenOptions::new().append(true).create(true).open(path)?;
        if file.metadata()?.len() > 0 {
            return Err(io::Error::other("it already exists; name another file"));
        }
        let is_compressed = path.extension().is_some_and(|it| it.eq_ignore_ascii_case("gz"));
        let mut recorder = Self { file, is_compressed };
        recorder.put(&sources.map(|source| format!("{WATCHING}{source}\n")).collect::<String>())?;
        Ok(recorder)
    }

    /// `reply` is the text of metrics, or why there is none.
    pub fn write(&mut self, at: f64, source: &str, reply: Result<&str, &str>) -> io::Result<()> {
        let mut text = match reply {
            Ok(_) => format!("{SCRAPE}{at:.3}\n{SOURCE}{source}\n"),
            Err(why) => format!("{MISSED}{at:.3} {why}\n{SOURCE}{source}\n"),
        };
        // A server's other comments could pass for the file's own.
        let is_kept = |line: &&str| {
            !line.trim_start().starts_with('#')
                || line.starts_with("# HELP ")
                || line.starts_with("# TYPE ")
        };
        let lines = reply.unwrap_or_default().lines().filter(is_kept);
        text.extend(lines.flat_map(|line| [line, "\n"]));
        self.put(&text)
    }

    fn put(&mut self, text: &str) -> io::Result<()> {
        if !self.is_compressed {
            return self.file.write_all(text.as_bytes());
        }
        let mut member = GzEncoder::new(Vec::new(), Compression::fast());
        member.write_all(text.as_bytes())?;
        self.file.write_all(&member.finish()?)
    }
}
