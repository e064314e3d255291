//! Reads the files that `timing` sections name, since the core opens none.

mod model_config;
mod profile;
mod table;
#[cfg(test)]
mod tests;

use std::fs::File;
use std::io::{Read, Seek};
use std::path::Path;
use std::sync::Arc;

use super::source::{describe, read_text};
use crate::scenario::{Invalid, Scenario, TimingFile, TimingSettings};
use crate::trace::Lines;

const MAX_BYTES: u64 = 64 << 20;

/// The top-level `timing` and those of the groups, each with its key.
pub fn sections(scenario: &mut Scenario) -> Vec<(String, &mut TimingSettings)> {
    let cluster = &mut scenario.cluster;
    let groups = cluster.groups.iter_mut().enumerate();
    let groups = groups
        .map(|(index, group)| (format!("groups.{index}"), group))
        .chain(cluster.prefill.as_mut().map(|pool| ("prefill".into(), pool)))
        .chain(cluster.decode.as_mut().map(|pool| ("decode".into(), pool)))
        .filter_map(|(key, group)| Some((format!("cluster.{key}.timing"), group.timing.as_mut()?)));
    [("timing".into(), &mut scenario.timing)].into_iter().chain(groups).collect()
}

/// Fills in the `file` of every section that names one. Paths lead from the working directory.
/// Returns the warnings.
pub fn read_files(scenario: &mut Scenario) -> Result<Vec<Invalid>, Invalid> {
    let mut warnings = Vec::new();
    for (section, timing) in sections(scenario) {
        timing.validate(&section)?;
        let Some((key, path)) = timing.path_mut() else { continue };
        let mut assumed = Vec::new();
        let file = if key == "model" { read_model(path) } else { read_table(path, &mut assumed) };
        let about =
            |text| Invalid::new(format!("{section}.{key}"), format!("{}: {text}", path.display()));
        let file = file.map_err(about)?;
        warnings.extend(assumed.into_iter().map(about));
        timing.file = Some(Arc::new(file));
    }
    Ok(warnings)
}

/// All of a text file of measurements.
pub fn read_measurements(
    path: &Path,
    most_bytes: u64,
    warnings: &mut Vec<String>,
) -> Result<String, String> {
    let mut lines = Lines::open(super::source::open(path).map_err(|error| describe(&error))?)?;
    let (mut text, mut line) = (String::new(), 1);
    while lines.advance()? {
        if (text.len() + lines.text.len()) as u64 > most_bytes {
            return Err(format!("larger than the limit of {} MB", most_bytes >> 20));
        }
        text.extend((line..lines.number).map(|_| '\n'));
        text += &lines.text;
        line = lines.number;
    }
    warnings.extend(lines.warning());
    Ok(text + "\n")
}

fn read_model(path: &Path) -> Result<TimingFile, String> {
    let text = File::open(path).and_then(|file| read_text(file, MAX_BYTES));
    let (model, unread) = model_config::parse(&text.map_err(|error| describe(&error))?)?;
    Ok(TimingFile::Model(model, unread))
}

fn read_table(path: &Path, warnings: &mut Vec<String>) -> Result<TimingFile, String> {
    let mut file = File::open(path).map_err(|error| describe(&error))?;
    let mut magic = [0; 2];
    let is_zip = file.read_exact(&mut magic).is_ok() && magic == *b"PK";
    let measured = match file.rewind() {
        Ok(()) if is_zip => profile::parse(file),
        Ok(()) => table::parse(&read_measurements(path, MAX_BYTES, warnings)?, warnings),
        Err(error) => Err(describe(&error)),
    };
    measured.map(TimingFile::Table)
}
