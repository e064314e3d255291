//! `--html`: what every command's page has in common.

use std::io::Write;
use std::path::{Path, PathBuf};

use super::scenario_args::create_output_beside;
use crate::base::text::millis;
use crate::export::atomic::AtomicFile;
use crate::export::html::{Page, Run};
use crate::export::summary::against_bound;
use crate::input::{InputError, Settings, to_yaml};
use crate::launch::quoted;
use crate::report::Report;

#[derive(clap::Args, Clone, Debug)]
pub struct ShareArgs {
    /// Also write the result as one web page, with charts
    #[arg(long, value_name = "FILE")]
    pub html: Option<PathBuf>,
}

/// A page's file, opened before the work that fills it.
pub struct Share(AtomicFile);

impl ShareArgs {
    pub fn open(&self, inputs: &[PathBuf]) -> Result<Option<Share>, InputError> {
        if self.html.as_deref() == Some(Path::new("-")) {
            return Err(InputError::new("--html needs the name of a file"));
        }
        self.html.as_deref().map(|path| create_output_beside(path, inputs).map(Share)).transpose()
    }
}

impl Share {
    /// Ends the page with how far to trust `runs`, and how to repeat them from `scenarios`.
    pub fn write(
        mut self,
        page: &mut Page,
        runs: &[Run<'_>],
        scenarios: &[&Settings],
    ) -> anyhow::Result<()> {
        let trust =
            |run: &Run<'_>| run.finished.setup.trust(&run.finished.recorder.rules().workload);
        let mut trusts: Vec<_> = runs.iter().map(trust).collect();
        trusts.dedup();
        page.heading("How far to trust it").paragraph(SIMULATED);
        for text in trusts.iter().chain(scenarios.iter().flat_map(|it| &it.warnings).take(10)) {
            page.paragraph(text);
        }
        let arguments = std::env::args_os().skip(1).map(|word| quoted(&word.to_string_lossy()));
        let command = format!("kvscope {}", arguments.collect::<Vec<_>>().join(" "));
        page.heading("Repeat it").code(&command);
        for settings in scenarios {
            let folder = settings.path.as_deref().and_then(Path::parent).unwrap_or(".".as_ref());
            page.paragraph(&format!(
                "The scenario, {}, with every `--set` in it:",
                settings.title()
            ));
            match to_yaml(&settings.scenario, folder) {
                Ok(yaml) => page.code(&yaml),
                Err(why) => page.paragraph(&format!("It cannot be shown: {why}.")),
            };
        }
        self.0.write_all(page.render().as_bytes())?;
        Ok(self.0.commit()?)
    }
}

const SIMULATED: &str = "No GPU ran this. The scheduling follows the real engines pass by pass, \
    and the length of each pass comes from a model.";

/// One run in a sentence.
pub fn verdict(report: &Report) -> String {
    let worst = report.verdicts.iter().max_by(|a, b| a.excess().total_cmp(&b.excess()));
    let cause = report.bottleneck.as_ref().map(|it| format!(" Bottleneck: {}.", it.name));
    let cause = cause.unwrap_or_default();
    match worst {
        Some(worst) if worst.met => format!("The objective is met: {}.", against_bound(worst)),
        Some(worst) => format!("The objective is missed: {}.{cause}", against_bound(worst)),
        None if report.overall.completed == 0 => "No request completed.".into(),
        None => {
            let [ttft, tpot] = [report.overall.ttft.p99, report.overall.tpot.p99].map(millis);
            format!("p99 TTFT is {ttft}, and p99 TPOT {tpot}.{cause}")
        }
    }
}
