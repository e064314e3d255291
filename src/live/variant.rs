//! A scenario with some keys changed from its start.

use std::sync::Arc;

use super::Subject;
use crate::input::Settings;

#[derive(Clone, Debug)]
pub struct Variant {
    /// Which of the session's scenarios it comes from.
    pub origin: usize,
    /// Each is `key=value`.
    pub overrides: Vec<String>,
    pub subject: Subject,
}

/// A variant that has been checked, and may still need its traffic read.
#[derive(Debug)]
pub struct Variation {
    base: Variant,
    pub settings: Settings,
}

impl Variant {
    pub fn original((origin, subject): (usize, &Subject)) -> Self {
        Self { origin, overrides: Vec::new(), subject: subject.clone() }
    }

    pub fn is_same_as(&self, other: &Self) -> bool {
        (self.origin, &self.overrides) == (other.origin, &other.overrides)
    }

    pub fn with(&self, overrides: &[String]) -> Result<Variation, String> {
        let settings = self.subject.settings.as_ref();
        let settings = settings
            .ok_or("a server cannot change that while it runs; start it again with --set")?;
        let settings = settings.with(overrides).map_err(|error| error.to_string())?;
        let overrides = [&self.overrides, overrides].concat();
        Ok(Variation { base: Self { overrides, ..self.clone() }, settings })
    }
}

impl Variation {
    /// Otherwise loading takes no time.
    pub fn has_new_traffic(&self) -> bool {
        let (old, new) = (&self.base.subject.setup.scenario, &self.settings.scenario);
        (&old.workload, old.seed) != (&new.workload, new.seed)
    }

    pub fn load(self, progress: &mut dyn FnMut(f64)) -> Result<Variant, String> {
        let (old, settings) = (&self.base.subject, &self.settings);
        let subject = match self.has_new_traffic() {
            true => Subject::load(settings, progress).map_err(|error| error.to_string())?,
            false => Subject::new(settings, Arc::clone(&old.workload), settings.warnings.clone()),
        };
        let is_renamed = settings.scenario.name != old.setup.scenario.name;
        let name = if is_renamed { subject.name.clone() } else { old.name.clone() };
        Ok(Variant { subject: Subject { name, ..subject }, ..self.base })
    }
}
