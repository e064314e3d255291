//! Paces a headless run: flat out, with stops for progress, samples and signals.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use signal_hook::consts::{SIGINT, SIGTERM};

use super::{console, scenario_args};
use crate::base::text::{count, duration};
use crate::base::time::{END_OF_TIME, MILLISECOND, Nanos, SECOND};
use crate::cluster::Simulation;
use crate::event::{Event, Observer};
use crate::export::atomic::AtomicFile;
use crate::export::passes::PassLog;
use crate::export::perfetto::Perfetto;
use crate::export::series::Series;
use crate::input::{InputError, Settings};
use crate::report::{Recorder, shortened, too_late};

/// About how long the run goes between two stops, on the wall clock.
const STRIDE: Duration = Duration::from_millis(50);

/// Loads the workload, and prints all warnings.
pub fn start(settings: &Settings) -> Result<Simulation, InputError> {
    Ok(Simulation::new(settings.setup.clone(), scenario_args::load(settings)?.workload))
}

/// Turns SIGINT and SIGTERM into an error, so that half-written files are removed on the way out.
pub struct Interrupt(Arc<AtomicUsize>);

/// The signal's number.
#[derive(Debug, thiserror::Error)]
#[error("interrupted")]
pub struct Interrupted(pub u8);

impl Interrupt {
    pub fn catch() -> std::io::Result<Self> {
        let (signal, repeated) = (Arc::<AtomicUsize>::default(), Arc::default());
        for number in [SIGINT, SIGTERM] {
            // A second signal ends the process at once, in case a write is blocked.
            signal_hook::flag::register_conditional_default(number, Arc::clone(&repeated))?;
            signal_hook::flag::register(number, Arc::clone(&repeated))?;
            signal_hook::flag::register_usize(number, signal.clone(), number as usize)?;
        }
        Ok(Self(signal))
    }

    pub fn check(&self) -> Result<(), Interrupted> {
        match self.0.load(Ordering::Relaxed) {
            0 => Ok(()),
            signal => Err(Interrupted(signal as u8)),
        }
    }
}

/// What is written as the run goes.
#[derive(Default)]
pub struct Exports<'a> {
    pub passes: Option<PassLog<&'a mut AtomicFile>>,
    pub perfetto: Option<Perfetto<&'a mut AtomicFile>>,
    pub series: Option<Series<&'a mut AtomicFile>>,
}

/// Runs to the end, behind a progress bar.
pub fn run(
    simulation: &mut Simulation,
    mut exports: Exports<'_>,
    interrupt: &Interrupt,
) -> anyhow::Result<Recorder> {
    let mut recorder = Recorder::new(simulation);
    let mut ignored = Ignored::default();
    let bar = console::progress_bar("running", simulation.tally().expected);
    let mut stride = SECOND;
    while !simulation.is_finished() {
        let began = Instant::now();
        let until = simulation.next_time().map_or(END_OF_TIME, |next| next + stride);
        while simulation.now() < until && !simulation.is_finished() {
            interrupt.check()?;
            exports.advance(simulation, until, (&mut recorder, &mut ignored))?;
        }
        stride = if began.elapsed() < STRIDE { stride * 2 } else { stride / 2 }
            .clamp(MILLISECOND, 3600 * SECOND);
        let tally = simulation.tally();
        bar.set_length(tally.expected);
        bar.set_position(tally.arrived - tally.in_flight);
        bar.set_message(format!(
            "{} simulated, {} in flight",
            duration(simulation.now()),
            count(tally.in_flight)
        ));
    }
    drop(bar);
    exports.passes.map(PassLog::finish).transpose()?;
    exports.perfetto.map(|perfetto| perfetto.finish(simulation)).transpose()?;
    exports.series.map(Series::finish).transpose()?;
    console::warn(ignored.0);
    console::warn(too_late(&simulation.setup().scenario, recorder.records()));
    console::warn(shortened(recorder.records()));
    if simulation.tally().extrapolated {
        console::warn(["some passes lie outside the timing table; their times are extrapolated"]);
    }
    Ok(recorder)
}

impl Exports<'_> {
    /// Goes towards `until`, as far as the next time that an export must look at the cluster.
    fn advance(
        &mut self,
        simulation: &mut Simulation,
        until: Nanos,
        observer: impl Observer,
    ) -> anyhow::Result<()> {
        let instant = simulation.next_time().filter(|_| self.perfetto.is_some());
        let stops = [instant.map(|instant| instant + 1), self.series.as_ref().map(Series::due)];
        let stop = stops.into_iter().flatten().fold(until, Nanos::min);
        simulation.run_until(stop, &mut (observer, (&mut self.passes, &mut self.perfetto)))?;
        self.passes.as_mut().map(PassLog::check).transpose()?;
        if let (Some(perfetto), Some(instant)) = (&mut self.perfetto, instant) {
            perfetto.sample(simulation, instant)?;
        }
        self.series.as_mut().map(|series| series.sample(simulation)).transpose()?;
        Ok(())
    }
}

/// The scenario events that could not take effect.
#[derive(Default)]
struct Ignored(Vec<String>);

impl Observer for Ignored {
    fn observe(&mut self, at: Nanos, event: &Event<'_>) {
        if let Event::Ignored { why } = event {
            self.0.push(format!("the event at {} had no effect: {why}", duration(at)));
        }
    }
}
