//! Each worker over time, as CSV.

use std::io::{self, Write};

use serde::Serialize;

use super::csv;
use crate::base::time::{Nanos, to_ms};
use crate::cluster::{Simulation, WorkerCounters, WorkerStatus};
use crate::event::WorkerState;

/// Levels are read at `time_ms`; amounts cover the time since the worker's row before.
#[derive(Serialize)]
struct Row {
    time_ms: f64,
    worker: u32,
    group: String,
    state: &'static str,
    queue: u32,
    running: u32,
    in_flight: u32,
    kv_active_blocks: u64,
    kv_cached_blocks: u64,
    kv_free_blocks: u64,
    busy_ms: f64,
    passes: u64,
    routed: u64,
    completed: u64,
    preemptions: u64,
    prompt_tokens: u64,
    cached_tokens: u64,
    prefill_tokens: u64,
    recomputed_tokens: u64,
    output_tokens: u64,
    evicted_blocks: u64,
}

pub struct Series<W: Write> {
    writer: csv::Writer<W>,
    interval: Nanos,
    due: Nanos,
    /// Each worker at its latest row.
    before: Vec<Option<WorkerStatus>>,
}

impl<W: Write> Series<W> {
    /// `interval` is above 0.
    pub fn new(out: W, interval: Nanos) -> Self {
        Self { writer: csv::Writer::new(out), interval, due: interval, before: Vec::new() }
    }

    /// The time that the run must stop at for [`Self::sample`].
    pub fn due(&self) -> Nanos {
        self.due
    }

    /// Writes a row for each worker, if that is due or the run is over.
    pub fn sample(&mut self, simulation: &Simulation) -> io::Result<()> {
        let now = simulation.now();
        if now < self.due && !simulation.is_finished() {
            return Ok(());
        }
        let mut is_idle = simulation.tally().in_flight == 0;
        self.before.resize(simulation.workers().len(), None);
        for (worker, before) in simulation.workers().zip(&mut self.before) {
            if before.is_some_and(|before| before.state == WorkerState::Removed) {
                continue;
            }
            let counted = before.map(|before| before.counters).unwrap_or_default();
            is_idle &= counted == worker.counters;
            self.writer.write(&row(
                now,
                &worker,
                &counted,
                &simulation.groups()[worker.group].name,
            ))?;
            *before = Some(worker);
        }
        // Of a stretch with no traffic only the ends are written, so that a week's gap is two rows.
        let resumes = simulation.next_time().filter(|_| is_idle).unwrap_or(0);
        self.due = (now + self.interval).max(resumes - resumes % self.interval);
        Ok(())
    }

    pub fn finish(self) -> io::Result<()> {
        self.writer.finish()
    }
}

fn row(now: Nanos, worker: &WorkerStatus, before: &WorkerCounters, group: &str) -> Row {
    let since = |counter: fn(&WorkerCounters) -> u64| {
        counter(&worker.counters).saturating_sub(counter(before))
    };
    Row {
        time_ms: to_ms(now),
        worker: worker.id,
        group: csv::text_cell(group),
        state: worker.state.key(),
        queue: worker.queue,
        running: worker.running,
        in_flight: worker.in_flight,
        kv_active_blocks: worker.kv.active,
        kv_cached_blocks: worker.kv.cached,
        kv_free_blocks: worker.kv.free,
        busy_ms: to_ms(since(|total| total.busy)),
        passes: since(|total| total.passes),
        routed: since(|total| total.routed),
        completed: since(|total| total.completed),
        preemptions: since(|total| total.preemptions),
        prompt_tokens: since(|total| total.prompt_tokens),
        cached_tokens: since(|total| total.cached_tokens),
        prefill_tokens: since(|total| total.prefill_tokens),
        recomputed_tokens: since(|total| total.recomputed_tokens),
        output_tokens: since(|total| total.output_tokens),
        evicted_blocks: since(|total| total.evicted_blocks),
    }
}
