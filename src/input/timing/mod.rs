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
pub fn read_files(scenario: &mut Scenario) -> Result<(), Invalid> {
    for (section, timing) in sections(scenario) {
        timing.validate(&section)?;
        let Some((key, path)) = timing.path_mut() else { continue };
        let file = if key == "model" { read_model(path) } else { read_table(path) };
        let file = file.map_err(|why| {
            Invalid::new(format!("{section}.{key}"), format!("{}: {why}", path.display()))
        })?;
        timing.file = Some(Arc::new(file));
    }
    Ok(())
}

/// All of a text file of measurements.
pub fn read_measurements(path: &Path) -> Result<String, String> {
    const MOST_BYTES: u64 = 1 << 30;
    let text = super::source::open(path).and_then(|reader| read_text(reader, MOST_BYTES));
    text.map_err(|error| describe(&error))
}

fn read_model(path: &Path) -> Result<TimingFile, String> {
    let text = File::open(path).and_then(|file| read_text(file, MAX_BYTES));
    model_config::parse(&text.map_err(|error| describe(&error))?).map(TimingFile::Model)
}

fn read_table(path: &Path) -> Result<TimingFile, String> {
    let read = || {
        let mut file = File::open(path)?;
        let mut magic = [0; 2];
        let is_zip = file.read_exact(&mut magic).is_ok() && magic == *b"PK";
        file.rewind()?;
        Ok(if is_zip { profile::parse(file) } else { table::parse(&read_text(file, MAX_BYTES)?) })
    };
    read().map_err(|error| describe(&error))?.map(TimingFile::Table)
}
