//! `kvscope calibrate`.

use std::path::PathBuf;

use serde_json::json;

use super::{ScenarioArgs, console};
use crate::base::text::{millis, percent};
use crate::export::json::without_nulls;
use crate::export::table::Table;
use crate::input::{to_yaml, yaml};
use crate::scenario::{Scenario, SharedPrefix};
use crate::sizing::calibrate::{Calibrated, Evidence};

const EXAMPLES: &str = "\
Examples:
  kvscope calibrate server.yaml results/*.json
  kvscope calibrate server.yaml chat.json --shared-prefix tokens=768,groups=5
  kvscope calibrate server.yaml measured.csv --set engine.kv_cache_tokens=447000";

/// Fit the timing to a real server's benchmark results
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    scenario: ScenarioArgs,
    /// The JSON of `vllm bench serve`, SGLang's bench_serving, AIPerf or GuideLLM, or a CSV
    #[arg(value_name = "RESULT", required = true, value_hint = clap::ValueHint::FilePath)]
    results: Vec<PathBuf>,
    /// How the benchmarks' prompts start alike, like tokens=768,groups=5; or ratio=0.75, for a hit
    /// rate of 75%
    #[arg(long, value_name = "KEY=VALUE,...", value_parser = shared_prefix)]
    shared_prefix: Option<SharedPrefix>,
    /// Print the fit as JSON
    #[arg(long)]
    json: bool,
}

/// The keys, and their ranges, are those of a trace's `shared_prefix`.
fn shared_prefix(text: &str) -> Result<SharedPrefix, String> {
    let section = format!("{{{}}}", text.replace('=', ": "));
    let keys = yaml::parse(&section).map_err(|error| error.message)?;
    let prefix: SharedPrefix = yaml::decode(&keys).map_err(|invalid| invalid.to_string())?;
    prefix.validate_rotating("--shared-prefix").map_err(|invalid| invalid.to_string())?;
    Ok(prefix)
}

pub fn run(args: Args) -> anyhow::Result<()> {
    let settings = args.scenario.settings()?;
    console::warn(&settings.warnings);
    let evidence = Evidence::read(&settings, &args.results, args.shared_prefix)?;
    console::warn(&evidence.warnings);
    let spinner = console::spinner("fitting");
    let fit = evidence.calibrate().map_err(anyhow::Error::msg)?;
    drop(spinner);

    let (before, after) = fit.median_errors();
    if after > 0.1 {
        console::warn([
            "the fit is poor; check that `cluster`, `engine` and `timing` describe the real server, \
             and tell of prefix hits with --shared-prefix",
        ]);
    }
    if args.json {
        return Ok(console::print_json(&json!({
            "timing": without_nulls(serde_json::to_value(&fit.timing)?),
            "median_error_before": before,
            "median_error": after,
            "comparisons": fit.comparisons,
        }))?);
    }
    let folder = settings.path.as_deref().and_then(|path| path.parent()).unwrap_or(".".as_ref());
    let yaml = to_yaml(&Scenario { timing: fit.timing.clone(), ..Scenario::default() }, folder)?;
    let lines = yaml.lines().skip_while(|&line| line != "timing:").skip(1);
    let keys: Vec<&str> = lines.take_while(|line| line.starts_with(' ')).collect();
    let section = format!("timing:\n{}", keys.join("\n"));
    let (table, before, after) = (comparison_table(&fit), percent(before), percent(after));
    Ok(console::print(format_args!(
        "{table}\nMedian error: {before} before, {after} fitted. Put this in the scenario:\n\n{section}"
    ))?)
}

fn comparison_table(fit: &Calibrated) -> Table {
    let mut table = Table::new(["benchmark", "figure", "measured", "before", "simulated", "error"]);
    for row in &fit.comparisons {
        let error = format!("{:+.1}%", (row.simulated_ms / row.measured_ms - 1.0) * 100.0);
        let [measured, before, after] =
            [row.measured_ms, row.before_ms, row.simulated_ms].map(millis);
        let note = if row.fitted { "" } else { "not fitted" };
        table.row([&row.benchmark, row.figure, &measured, &before, &after, &error, note]);
    }
    table
}
