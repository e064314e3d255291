//! Finds earlier points of a run, by replaying replicas of its checkpoints.
//!
//! A replica only covers ground that the run has covered, so it meets no stall that the run has not
//! already reported, and stops quietly if it does.

use super::{Player, Run, end_of, start_of};
use crate::cluster::{Position, Step};
use crate::live::Condition;
use crate::live::watch::{Hit, Watch};

/// Steps that a search takes at a time.
const STEPS_IN_A_SLICE: usize = 20_000;

/// A search for the latest point, before the present, at which a condition fired. It goes back
/// from one checkpoint to the one before.
#[derive(Debug)]
pub struct BackSearch {
    pub conditions: Vec<Condition>,
    origin: Position,
    /// Nothing fired between this and the origin.
    limit: Position,
    sweep: Option<Box<Sweep>>,
}

/// A replica on its way to the limit, step by step.
#[derive(Debug)]
struct Sweep {
    replica: Player,
    watch: Watch,
    from: Position,
    latest: Option<(Position, Hit)>,
}

pub enum Searched {
    Found(Position, Hit),
    Nothing,
    Unfinished,
}

impl BackSearch {
    pub fn new(run: &Run, conditions: Vec<Condition>) -> Self {
        Self { conditions, origin: run.position(), limit: run.position(), sweep: None }
    }

    /// Does a slice of the search.
    pub fn resume(&mut self, run: &Run) -> Searched {
        let Some(sweep) = &mut self.sweep else { return self.begin_sweep(run) };
        let Sweep { replica, watch, from, latest } = &mut **sweep;
        for _ in 0..STEPS_IN_A_SLICE {
            let Ok(Some(step)) = replica.step_within(self.limit, &run.inputs, watch) else {
                let found = latest.take();
                (self.limit, self.sweep) = (*from, None);
                return found.map_or(Searched::Unfinished, |(at, hit)| Searched::Found(at, hit));
            };
            watch.after_step(&replica.simulation, step);
            if watch.fired.is_some() && replica.position() < self.origin {
                let hit = watch.take_hits(&replica.simulation).into_iter().next();
                *latest = hit.map(|hit| (replica.position(), hit));
            }
        }
        Searched::Unfinished
    }

    fn begin_sweep(&mut self, run: &Run) -> Searched {
        let Some(checkpoint) = run.checkpoints.before(self.limit) else { return Searched::Nothing };
        let mut replica = checkpoint.state.player.clone();
        let mut watch = Watch::new(&replica.simulation, &self.conditions);
        if !watch.needs_steps() {
            // Events show in bulk, so only the instant of the last needs stepping through.
            _ = replica.clone().run_to(self.limit, &run.inputs, &mut watch);
            let Some((_, last)) = watch.fired else {
                self.limit = checkpoint.position();
                return Searched::Unfinished;
            };
            watch.forget();
            self.limit = self.limit.min(end_of(last));
            _ = replica.run_until(last, &run.inputs, &mut ());
        }
        let from = replica.position();
        self.sweep = Some(Box::new(Sweep { replica, watch, from, latest: None }));
        Searched::Unfinished
    }
}

impl Run {
    /// Just after the start of the pass before the latest, on that worker or on any; or the
    /// earliest point, if there is no such pass.
    pub fn previous_pass(&self, worker: Option<u32>) -> Position {
        let mut latest_start = self.simulation().last_pass_start(worker);
        let mut to_skip = 1;
        let mut limit = self.position();
        while let Some(time) = latest_start.filter(|&time| start_of(time) >= self.earliest()) {
            let mut replica = self.replica(start_of(time));
            _ = replica.run_until(time, &self.inputs, &mut ());
            latest_start = replica.simulation.last_pass_start(worker).filter(|&start| start < time);
            limit = limit.min(end_of(time));
            let mut starts = Vec::new();
            while let Ok(Some(step)) = replica.step_within(limit, &self.inputs, &mut ()) {
                if matches!(step, Step::PassFormed { worker: at } if worker.unwrap_or(at) == at) {
                    starts.push(replica.position());
                }
            }
            if let Some(&start) = starts.iter().nth_back(to_skip) {
                return start;
            }
            to_skip -= starts.len();
        }
        self.earliest()
    }
}
