//! Finished runs as JSON Lines, for resuming a sweep and for merging its shards.
//!
//! A header says which sweep the runs after it belong to. Journals can be joined end to end.

use std::collections::BTreeMap;
use std::fs::{File, TryLockError};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::Grid;
use crate::base::text::{nearest, plural};
use crate::input::{InputError, read_utf8};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Header {
    /// A hash of the settings of every point, and of the files that they name.
    pub sweep: String,
    pub grid: Grid,
    /// Those that bear on it, and that its runs have.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub corrections: Vec<String>,
}

impl Header {
    /// Whether the runs under `other` can stand beside its own.
    fn admits(&self, other: &Self) -> Result<(), String> {
        if (&self.sweep, &self.grid) != (&other.sweep, &other.grid) {
            let why = "the scenario, a file that it names or the grid differs";
            return Err(format!("it holds another sweep: {why}"));
        }
        let (ours, theirs) = (&self.corrections, &other.corrections);
        match ours.iter().chain(theirs).find(|it| !ours.contains(it) || !theirs.contains(it)) {
            Some(what) => Err(format!(
                "the results of {what} have been corrected, and runs from before and after that \
                 cannot be mixed. The file is unchanged, and `sweep --merge` reads it alone if it is \
                 complete; to run the sweep again, name another file"
            )),
            None => Ok(()),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    pub run: usize,
    /// The numbers of its report.
    pub metrics: Map<String, Value>,
    pub slo_met: Option<bool>,
    /// Why it has no report.
    pub error: Option<String>,
    /// It left the range of its timing table.
    pub extrapolated: bool,
}

impl Entry {
    /// A run that failed has no numbers, and so objects to no name.
    pub fn check_metric(&self, name: &str) -> Result<(), String> {
        if self.error.is_some() || self.metrics.contains_key(name) {
            return Ok(());
        }
        let likely = nearest(name, self.metrics.keys().map(String::as_str));
        let hint = likely.map_or(String::new(), |key| format!("; did you mean `{key}`?"));
        Err(format!("`{name}` is not a number of the report{hint}"))
    }
}

pub type Runs = BTreeMap<usize, Entry>;

#[derive(Deserialize)]
#[serde(untagged)]
enum Line {
    Header(Header),
    Run(Entry),
}

/// A journal that is being added to.
pub struct Journal {
    file: File,
    path: PathBuf,
}

impl Journal {
    /// Starts a journal, or continues one of the same sweep. Any other file is left as it is.
    pub fn open(path: &Path, header: &Header) -> Result<(Self, Runs), InputError> {
        Self::try_open(path, header)
            .map_err(|why| InputError::new(format!("{}: {why}", path.display())))
    }

    fn try_open(path: &Path, header: &Header) -> io::Result<(Self, Runs)> {
        let mut file = File::options().read(true).append(true).create(true).open(path)?;
        if !file.metadata()?.is_file() {
            return Err(io::Error::other("not a regular file"));
        }
        // Other errors mean a file system without locks, as clusters often have.
        if let Err(TryLockError::WouldBlock) = file.try_lock() {
            return Err(io::Error::other(
                "another sweep is using it; give each shard its own file",
            ));
        }
        let mut text = String::new();
        file.read_to_string(&mut text)?;
        let mut runs = Runs::new();
        let mut journal = Self { file, path: path.into() };
        if text.is_empty() {
            journal.append(header)?;
        } else {
            let whole =
                read(&text, &mut Some(header.clone()), &mut runs).map_err(io::Error::other)?;
            journal.file.set_len(whole as u64)?;
        }
        Ok((journal, runs))
    }

    pub fn append(&mut self, line: &impl Serialize) -> io::Result<()> {
        let line = serde_json::to_string(line)? + "\n";
        self.file.write_all(line.as_bytes()).map_err(|error| {
            io::Error::new(error.kind(), format!("cannot write {}: {error}", self.path.display()))
        })
    }
}

/// Reads the journals of one sweep, which between them must hold every run.
pub fn merge(paths: &[PathBuf]) -> Result<(Grid, Runs), InputError> {
    let (mut header, mut runs) = (None, Runs::new());
    for path in paths {
        read_utf8(path)
            .and_then(|text| read(&text, &mut header, &mut runs))
            .map_err(|why| InputError::new(format!("{}: {why}", path.display())))?;
    }
    let grid = header.ok_or_else(|| InputError::new("there is nothing to merge"))?.grid;
    match (grid.runs() - runs.len()) as u64 {
        0 => Ok((grid, runs)),
        missing => Err(InputError::new(format!(
            "these files lack {} of {}; finish every shard, and name them all",
            plural(missing, "run"),
            grid.runs(),
        ))),
    }
}

/// Returns the length of the text without a last line that an interruption cut short.
fn read(text: &str, expected: &mut Option<Header>, runs: &mut Runs) -> Result<usize, String> {
    let whole = text.rfind('\n').map_or(0, |end| end + 1);
    let mut total = None;
    for (number, line) in (1..).zip(text[..whole].lines()) {
        match (serde_json::from_str(line), total) {
            (Ok(Line::Header(header)), _) => {
                header.grid.validate()?;
                total = Some(header.grid.runs());
                expected.get_or_insert_with(|| header.clone()).admits(&header)?;
            }
            (Ok(Line::Run(run)), Some(total)) if run.run < total => drop(runs.insert(run.run, run)),
            (_, Some(_)) => return Err(format!("line {number} is damaged; delete that line")),
            (_, None) => break,
        }
    }
    total.map(|_| whole).ok_or_else(|| "not a file from `sweep --resume` or `sweep --shard`".into())
}
