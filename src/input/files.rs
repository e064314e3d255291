//! The files that a scenario names.

use std::path::PathBuf;

use crate::scenario::Scenario;

/// Every path in the scenario, with its key.
pub fn named_in(_scenario: &mut Scenario) -> Vec<(String, &mut PathBuf)> {
    Vec::new()
}
