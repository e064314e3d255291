//! What a `SCENARIO` argument names: a YAML file, a built-in scenario, or a trace.

use std::fs::File;
use std::io::{self, Cursor, Read};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use encoding_rs_io::DecodeReaderBytesBuilder;
use serde::de::IgnoredAny;

use super::{BUILTINS, Builtin, InputError};
use crate::base::text::nearest;

const MAX_SCENARIO_BYTES: u64 = 8 << 20;
/// How much of a file is read to tell a scenario from a trace.
const HEAD_BYTES: u64 = 64 << 10;
/// Top-level keys that no trace has.
const SECTIONS: [&str; 6] = ["workload", "cluster", "router", "engine", "timing", "kv_tiers"];

pub type Reader = Box<dyn Read + Send>;

pub enum InputKind {
    Scenario {
        text: String,
        file: Option<PathBuf>,
    },
    /// With what is left of it, if it is a pipe.
    Trace(Option<Pipe>),
}

/// A stream that can be read only once, with the part already seen put back in front.
#[derive(Clone)]
pub struct Pipe {
    pub name: PathBuf,
    reader: Arc<Mutex<Option<Reader>>>,
}

impl Pipe {
    pub fn take(&self) -> io::Result<Reader> {
        let reader = self.reader.lock().unwrap_or_else(PoisonError::into_inner).take();
        reader.ok_or_else(|| io::Error::other("a pipe can be read only once; save it to a file"))
    }
}

impl std::fmt::Debug for Pipe {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Pipe({})", self.name.display())
    }
}

impl InputKind {
    /// A file of that name wins over a built-in scenario.
    pub fn find(name: &Path) -> Result<Self, InputError> {
        if let Some(builtin) = name.to_str().and_then(Builtin::named).filter(|_| !name.is_file()) {
            return Ok(Self::Scenario { text: builtin.text.into(), file: None });
        }
        Self::read(name).map_err(|error| {
            let mut message = format!("{}: {}", label(name), describe(&error));
            if error.kind() == io::ErrorKind::NotFound {
                let stem = name.file_stem().unwrap_or_default().to_string_lossy();
                message += &match nearest(&stem, BUILTINS.iter().map(|builtin| builtin.name)) {
                    Some(likely) => format!("; did you mean the built-in scenario `{likely}`?"),
                    None => ", and not a built-in scenario (see `kvscope list`)".into(),
                };
            }
            InputError::new(message)
        })
    }

    fn read(path: &Path) -> io::Result<Self> {
        if path.is_dir() {
            return Ok(Self::Trace(None));
        }
        let mut reader = open(path)?;
        let mut head = Vec::new();
        reader.by_ref().take(HEAD_BYTES).read_to_end(&mut head)?;
        let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
        let is_scenario = match extension.to_str() {
            Some("yaml" | "yml") => true,
            Some("csv" | "tsv") => false,
            _ => looks_like_scenario(&head),
        };
        let whole = Cursor::new(head).chain(reader);
        let is_file = !is_stdin(path) && path.is_file();
        Ok(if is_scenario {
            let text = read_text(whole, MAX_SCENARIO_BYTES)?;
            Self::Scenario { text, file: is_file.then(|| path.into()) }
        } else {
            let reader = Arc::new(Mutex::new(Some(Box::new(whole) as Reader)));
            Self::Trace((!is_file).then(|| Pipe { name: path.into(), reader }))
        })
    }
}

pub fn is_stdin(path: &Path) -> bool {
    path == Path::new("-")
}

/// How messages refer to a file.
pub fn label(path: &Path) -> String {
    if is_stdin(path) { "stdin".into() } else { path.display().to_string() }
}

pub fn open(path: &Path) -> io::Result<Reader> {
    Ok(if is_stdin(path) { Box::new(io::stdin()) } else { Box::new(File::open(path)?) })
}

pub fn describe(error: &io::Error) -> String {
    match error.kind() {
        io::ErrorKind::NotFound => "no such file".into(),
        io::ErrorKind::IsADirectory => "this is a folder, not a file".into(),
        io::ErrorKind::PermissionDenied => "permission denied".into(),
        _ => error.to_string(),
    }
}

/// All of a file that kvscope wrote.
pub fn read_utf8(path: &Path) -> Result<String, String> {
    const MOST_BYTES: u64 = 1 << 30;
    open(path).and_then(|reader| read_text(reader, MOST_BYTES)).map_err(|error| describe(&error))
}

/// All of a small text file, in UTF-8 or UTF-16, without its byte order mark.
pub fn read_text(reader: impl Read, most_bytes: u64) -> io::Result<String> {
    let mut bytes = Vec::new();
    if reader.take(most_bytes + 1).read_to_end(&mut bytes)? as u64 > most_bytes {
        return Err(io::Error::other(format!("larger than the limit of {} MB", most_bytes >> 20)));
    }
    let text = String::from_utf8(to_utf8(&bytes)?).map_err(|error| {
        let valid = &error.as_bytes()[..error.utf8_error().valid_up_to()];
        let line = valid.split(|byte| *byte == b'\n').count();
        io::Error::other(format!("line {line} is not UTF-8 text; save the file as UTF-8"))
    })?;
    if text.contains('\0') {
        return Err(io::Error::other("this is not UTF-8 text; save the file as UTF-8"));
    }
    Ok(text)
}

fn to_utf8(bytes: &[u8]) -> io::Result<Vec<u8>> {
    let mut utf8 = Vec::new();
    let mut builder = DecodeReaderBytesBuilder::new();
    builder.utf8_passthru(true).strip_bom(true).build(bytes).read_to_end(&mut utf8)?;
    Ok(utf8)
}

pub fn looks_like_scenario(head: &[u8]) -> bool {
    let Ok(head) = to_utf8(head) else { return false };
    let head = String::from_utf8_lossy(&head);
    if !head.trim_start().starts_with('{') {
        let is_array = head.trim_start().starts_with('[');
        let mut keys = head.lines().filter_map(|line| line.split_once(':'));
        return keys.any(|(key, _)| {
            SECTIONS.contains(&key)
                || !is_array && key.trim_start_matches(['{', ' ', '\t']) == "\"workload\""
        });
    }
    type Object = std::collections::BTreeMap<String, IgnoredAny>;
    let mut objects = serde_json::Deserializer::from_str(&head).into_iter::<Object>();
    match objects.next() {
        Some(Ok(first)) => {
            objects.next().is_none() && SECTIONS.iter().any(|key| first.contains_key(*key))
        }
        _ => head.contains("workload"),
    }
}
