//! How a session loads its scenarios, and loads them again when their files change.

use std::sync::Arc;

use crate::input::{InputError, Settings};
use crate::live::{Loadable, Subject};

/// A checked scenario, and what it takes to read it afresh.
#[derive(Clone)]
pub struct Recipe {
    pub settings: Settings,
    /// Those that `settings` was opened with.
    pub overrides: Vec<String>,
    /// In place of the scenario's own.
    pub name: Option<String>,
}

impl Recipe {
    /// Refuses a scenario with no traffic.
    pub fn new(settings: Settings, overrides: Vec<String>) -> Result<Self, InputError> {
        settings.require_workload()?;
        Ok(Self { settings, overrides, name: None })
    }

    pub fn title(&self) -> String {
        self.name.clone().unwrap_or_else(|| self.settings.title())
    }

    fn load(&self, progress: &mut dyn FnMut(f64)) -> Result<Subject, InputError> {
        // With no scenario file, the files that the scenario names are still read again.
        let afresh = match &self.settings.path {
            Some(path) => Settings::open(path, &self.overrides)?,
            None => self.settings.with(&[])?,
        };
        let subject = Subject::load(&afresh, progress)?;
        Ok(Subject { name: self.name.clone().unwrap_or(subject.name), ..subject })
    }
}

/// One scenario, or two to compare.
pub fn source(first: Recipe, second: Option<Recipe>) -> Loadable {
    let watch = [Some(&first), second.as_ref()].into_iter().flatten();
    let watch = watch.flat_map(|recipe| recipe.settings.input_files()).collect();
    let name = first.title();
    let load = move |progress: &(dyn Fn(f64) + Sync)| {
        let parts = if second.is_some() { 2.0 } else { 1.0 };
        let load = |recipe: &Recipe, done: f64| {
            recipe.load(&mut |share| progress((done + share) / parts)).map_err(|e| e.to_string())
        };
        Ok((load(&first, 0.0)?, second.as_ref().map(|second| load(second, 1.0)).transpose()?))
    };
    Loadable { name, load: Arc::new(load), watch }
}
