//! How far a timing has been checked against real servers.

use std::sync::LazyLock;

use serde::Deserialize;

use super::Deployment;
use crate::scenario::{TimingKind, TimingSettings};

pub static CHECKS: LazyLock<Vec<Check>> = LazyLock::new(|| {
    serde_json::from_str(include_str!("catalogue/checks.json"))
        .expect("the built-in checks are valid")
});

/// The roofline's median errors on one model and GPU, when that pair is left out of the fit.
#[derive(Debug, PartialEq, Deserialize)]
pub struct Check {
    pub model: String,
    pub gpu: String,
    /// The engines and precisions that were measured.
    pub measured_with: String,
    pub tpot_error_percent: f64,
    pub ttft_error_percent: f64,
}

/// A sentence or two for whoever relies on a result.
pub fn trust(settings: &TimingSettings) -> String {
    const ADVICE: &str = "`kvscope calibrate` fits the timing to your own server.";
    let ratios = [settings.speedup_ratio, settings.decode_speedup_ratio];
    if ratios.iter().flatten().any(|&ratio| ratio != 1.0) {
        return "A speed-up ratio scales the passes, so no measurement stands behind them.".into();
    }
    let placed = match (settings.kind.unwrap_or_default(), Deployment::new(settings)) {
        (TimingKind::Table, _) => return "Passes are timed by your own table.".into(),
        (TimingKind::Roofline, Ok(placed)) => placed,
        (kind, _) => {
            return format!("The {} timing stands for no particular hardware.", kind.name());
        }
    };
    let (model, gpu) = (placed.model_name, placed.gpu_name);
    if settings.calibration.is_some() {
        return format!("The roofline for {model} on {gpu} uses your own calibration.");
    }
    match CHECKS.iter().find(|check| check.model == model && check.gpu == gpu) {
        Some(Check { measured_with, tpot_error_percent, ttft_error_percent, .. }) => format!(
            "Against public measurements of {model} on {gpu} ({measured_with}), the median error \
             is {tpot_error_percent:.0}% in time per token and {ttft_error_percent:.0}% in TTFT. {ADVICE}"
        ),
        None => format!("No measurement has checked the roofline for {model} on {gpu}. {ADVICE}"),
    }
}

/// What a user should know about this model before trusting its cache.
pub fn warning(settings: &TimingSettings) -> Option<String> {
    let placed = Deployment::new(settings).ok()?;
    let (name, layers) = (placed.model_name, placed.model.unmodelled_layers.as_ref()?);
    Some(format!(
        "{name} has {layers} layers, which are simulated as full attention: its KV is overstated, \
         and so is its time at long contexts; set engine.kv_cache_tokens from a real server"
    ))
}
