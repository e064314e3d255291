//! The arguments that every command with a scenario shares.

use std::path::{Path, PathBuf};

use super::console;
use crate::export::atomic::{AtomicFile, Existing, same_file};
use crate::input::{InputError, Loaded, Settings};

#[derive(clap::Args, Clone, Debug)]
pub struct ScenarioArgs {
    /// A YAML file, a built-in scenario (see `kvscope list`), a trace file, or - for stdin
    #[arg(value_hint = clap::ValueHint::FilePath)]
    pub scenario: PathBuf,
    /// Change a key of the scenario, like cluster.workers=4; repeatable
    #[arg(long, value_name = "KEY=VALUE")]
    pub set: Vec<String>,
}

impl ScenarioArgs {
    /// The settings alone: no trace is read.
    pub fn settings(&self) -> Result<Settings, InputError> {
        Settings::open(&self.scenario, &self.set)
    }
}

/// Reads the workload, which must be there, behind a progress bar, and prints all warnings.
pub fn load(settings: &Settings) -> Result<Loaded, InputError> {
    settings.require_workload()?;
    let bar = console::progress_bar("loading", 1000);
    let loaded = settings.load(&mut |share| bar.set_position((share * 1000.0) as u64))?;
    drop(bar);
    console::warn(&loaded.warnings);
    Ok(loaded)
}

/// Opens an output file, before the work that fills it, unless that would replace an input.
/// `-` is stdout.
pub fn create_output(path: &Path, settings: &Settings) -> Result<AtomicFile, InputError> {
    create_output_beside(path, &settings.input_files())
}

/// The same, given the inputs themselves.
pub fn create_output_beside(path: &Path, inputs: &[PathBuf]) -> Result<AtomicFile, InputError> {
    if path == "-" {
        return AtomicFile::stdout().map_err(InputError::new);
    }
    if inputs.iter().any(|input| same_file(input, path)) {
        let path = path.display();
        return Err(InputError::new(format!(
            "{path} is an input of this run; write to another file"
        )));
    }
    AtomicFile::create(path, Existing::Replace).map_err(InputError::new)
}
