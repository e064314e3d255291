//! A trace whose path is a folder: its files are read as one.

use std::path::Path;
use std::{fs, io};

use crate::base::text::{plural, sanitize};
use crate::scenario::{Invalid, TraceSettings};

/// A folder of data often has a README, a licence or a checksum too.
const EXTENSIONS: [&str; 7] = ["json", "jsonl", "ndjson", "csv", "tsv", "gz", "zst"];

/// Replaces each folder among the trace's paths with its files, and says which were left out.
pub fn expand(trace: &mut TraceSettings) -> Result<Vec<String>, Invalid> {
    let (mut paths, mut warnings) = (Vec::new(), Vec::new());
    for path in trace.paths() {
        if !Path::new(path).is_dir() {
            paths.push(path.to_owned());
            continue;
        }
        let folder = sanitize(path);
        let refuse = |why| Invalid::new("workload.trace.path", format!("{folder}: {why}"));
        let files = files_in(path).map_err(|error| refuse(error.to_string()))?;
        let (data, others): (Vec<_>, Vec<_>) = files.into_iter().partition(|file| is_data(file));
        if data.is_empty() {
            return Err(refuse(format!(
                "this folder has no file that ends in {}",
                EXTENSIONS.join(", ")
            )));
        }
        if let Some(first) = others.first() {
            let (files, first) = (plural(others.len() as u64, "item"), sanitize(first));
            warnings.push(format!(
                "left out {files} of {folder}, not named as traces are (first: {first})"
            ));
        }
        paths.extend(data);
    }
    trace.path = paths.remove(0);
    trace.more_paths = paths;
    Ok(warnings)
}

/// All but the hidden, with `part-2` before `part-10`.
fn files_in(folder: &str) -> io::Result<Vec<String>> {
    let mut files = Vec::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        if !entry.file_name().as_encoded_bytes().starts_with(b".") {
            files.push(entry.path().to_string_lossy().into_owned());
        }
    }
    files.sort_by(|a, b| (a.len(), a).cmp(&(b.len(), b)));
    Ok(files)
}

fn is_data(file: &str) -> bool {
    let extension = Path::new(file).extension().unwrap_or_default();
    EXTENSIONS.iter().any(|known| extension.eq_ignore_ascii_case(known))
        && !Path::new(file).is_dir()
}
