//! One run that can move both ways.
//!
//! Going back restores a checkpoint and replays. Effort is measured in *work*, about one unit
//! for each event, which spaces checkpoints and bounds slices without looking at a clock.

mod checkpoints;
mod player;
mod rewind;
mod timeline;

use std::sync::Arc;

use self::checkpoints::{Checkpoint, Checkpoints};
pub use self::player::{Input, Inputs, Player, end_of, start_of};
pub use self::rewind::{BackSearch, Searched};
use self::timeline::EndEstimate;
use super::blocks::Places;
use super::history::History;
use super::schedule::Tape;
use super::watch::Watch;
use super::{Granularity, Subject, TimelineMark};
use crate::base::time::{Duration, Nanos};
use crate::cluster::{Position, Simulation, Stall};
use crate::event::{Event, Failure, Needs, Observer, Outcome};
use crate::report::{Baseline, Recorder};
use crate::scenario::{Invalid, TimedEvent};

/// Passes taken in bulk are this many to a unit of work.
const PASSES_PER_WORK: u64 = 16;

/// All that a checkpoint copies.
#[derive(Clone, Debug)]
pub struct State {
    pub player: Player,
    pub history: History,
    /// Only with a small pool. The run then takes every step by itself.
    pub places: Option<Places>,
    pub stall: Option<Stall>,
    pub work: u64,
}

#[derive(Clone, Debug)]
pub struct Run {
    pub state: State,
    pub recorder: Recorder,
    pub inputs: Inputs,
    /// While the schedule is on screen. It cannot go back, so a rewind drops it.
    pub tape: Option<Tape>,
    checkpoints: Checkpoints,
    frontier: Frontier,
}

/// The furthest point visited.
#[derive(Clone, Debug, Default)]
struct Frontier {
    position: Position,
    is_end: bool,
    /// The timeline's marks up to there, saved on going back.
    marks: Vec<TimelineMark>,
    end: EndEstimate,
}

/// Why a move forward stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Advanced {
    Reached,
    /// Just after the step in which a condition fired.
    Fired,
    Ended,
    /// Its allowance of work ran out.
    OutOfWork,
}

struct Listeners<'a> {
    recorder: &'a mut Recorder,
    history: &'a mut History,
    watch: &'a mut Watch,
    tape: &'a mut Option<Tape>,
    work: &'a mut u64,
}

impl Observer for Listeners<'_> {
    fn observe(&mut self, at: Nanos, event: &Event<'_>) {
        self.recorder.observe(at, event);
        self.history.observe(at, event, self.recorder.rules());
        match event {
            Event::TokenGaps { gaps, .. } => *self.work += gaps.len() as u64 / PASSES_PER_WORK,
            _ => {
                self.watch.observe(at, event);
                self.tape.observe(at, event);
                *self.work += 1;
            }
        }
    }

    fn needs(&self) -> Needs {
        self.watch.needs().or(self.tape.needs())
    }
}

impl Run {
    pub fn new(
        subject: &Subject,
        open_ended: bool,
        budget: usize,
        granularity: Granularity,
    ) -> Self {
        let mut simulation =
            Simulation::new(Arc::clone(&subject.setup), Arc::clone(&subject.workload));
        simulation.set_open_ended(open_ended);
        let recorder = Recorder::new(&simulation);
        let history = History::new(&simulation);
        let places = Places::new(&simulation);
        let state =
            State { player: Player::new(simulation), history, places, stall: None, work: 0 };
        let first = Checkpoint::new(state.clone(), recorder.mark());
        Self {
            checkpoints: Checkpoints::new(first, budget, granularity),
            state,
            recorder,
            inputs: Inputs::default(),
            tape: None,
            frontier: Frontier::default(),
        }
    }

    pub fn simulation(&self) -> &Simulation {
        &self.state.player.simulation
    }

    pub fn position(&self) -> Position {
        self.state.player.position()
    }

    pub fn is_over(&self) -> bool {
        self.simulation().is_finished() || self.state.stall.is_some()
    }

    /// The run as it was at the start of an instant that it has reached.
    pub fn baseline(&self, time: Nanos) -> Baseline {
        let checkpoint = self.checkpoints.at_or_before(start_of(time));
        let mut replica = checkpoint.state.player.clone();
        let mut recorder = Recorder::new(&replica.simulation);
        recorder.restore(&checkpoint.mark);
        _ = replica.run_until(time, &self.inputs, &mut recorder);
        Baseline::new(&replica.simulation, &recorder)
    }

    pub fn earliest(&self) -> Position {
        self.checkpoints.first().position()
    }

    pub fn furthest(&self) -> Position {
        self.frontier.position
    }

    pub fn has_seen_end(&self) -> bool {
        self.frontier.is_end
    }

    pub fn set_budget(&mut self, budget: usize) {
        self.checkpoints.set_budget(budget);
    }

    /// Moves towards `target`, doing about `allowance` work at the most.
    pub fn forward(&mut self, target: Position, watch: &mut Watch, allowance: u64) -> Advanced {
        let mut work_limit = self.state.work.saturating_add(allowance);
        let mut stepping = watch.needs_steps() || self.state.places.is_some();
        self.state.player.take_inputs(&self.inputs);
        let progress = loop {
            let from = self.position();
            if self.is_over() {
                break Advanced::Ended;
            } else if from >= target {
                break Advanced::Reached;
            } else if self.state.work >= work_limit {
                break Advanced::OutOfWork;
            } else if self.state.player.is_mid_instant() && (stepping || from.time == target.time) {
                self.step(watch);
                if watch.fired.is_some() {
                    break Advanced::Fired;
                }
            } else if from.time == target.time {
                break Advanced::Reached;
            } else {
                let next = self.state.player.next_time(&self.inputs).filter(|_| stepping);
                self.leap(next.map_or(target.time, |next| next.min(target.time)), watch);
                // A leap overshoots what it finds. Go back, and take that instant step by step.
                if let Some((at, _)) = watch.fired {
                    watch.forget();
                    self.replay_to(start_of(at).max(from));
                    (stepping, work_limit) = (true, u64::MAX);
                }
            }
        };
        self.note_frontier();
        progress
    }

    fn advance<T>(
        &mut self,
        watch: &mut Watch,
        by: impl FnOnce(&mut Player, &Inputs, &mut dyn Observer) -> Result<T, Stall>,
    ) -> Option<T> {
        if self.checkpoints.is_due(&self.state) {
            self.checkpoints.push(Checkpoint::new(self.state.clone(), self.recorder.mark()));
        }
        let State { player, history, stall, work, .. } = &mut self.state;
        *work += 1;
        let (recorder, tape) = (&mut self.recorder, &mut self.tape);
        let mut listeners = Listeners { recorder, history, watch, tape, work };
        by(player, &self.inputs, &mut listeners).map_err(|error| *stall = Some(error)).ok()
    }

    fn step(&mut self, watch: &mut Watch) {
        let step = self.advance(watch, |player, _, observer| player.simulation.step(observer));
        if let Some(step) = step.flatten() {
            watch.after_step(self.simulation(), step);
            if let State { places: Some(places), player, .. } = &mut self.state {
                places.after_step(&player.simulation, step);
            }
        }
    }

    /// Runs until `time` or the end of the tick; or over many ticks, if nothing happens in them.
    fn leap(&mut self, time: Nanos, watch: &mut Watch) {
        let (start, tick) = (self.state.history.tick_start(), self.state.history.tick());
        let mut edge = start + tick;
        if self.position() == start_of(start) {
            let quiet = self.state.player.next_time(&self.inputs).unwrap_or(time).min(time);
            edge = edge.max(quiet / tick * tick);
        }
        let stop = time.min(edge);
        self.advance(watch, |player, inputs, observer| player.run_until(stop, inputs, observer));
        if self.position() == start_of(edge) {
            let State { player, history, work, .. } = &mut self.state;
            history.close_ticks(&player.simulation);
            *work += player.simulation.workers().len() as u64 / 2;
        }
    }

    fn note_frontier(&mut self) {
        if self.position() >= self.frontier.position {
            self.frontier.position = self.position();
            self.frontier.is_end = self.is_over();
        }
    }

    /// Goes to `target` at once. Beyond the furthest point visited, that can take long.
    pub fn seek(&mut self, target: Position) {
        if self.position() >= self.frontier.position {
            self.frontier.marks = self.state.history.marks().collect();
        }
        self.replay_to(target);
    }

    fn replay_to(&mut self, target: Position) {
        let checkpoint = self.checkpoints.at_or_before(target);
        if !(checkpoint.position()..=target).contains(&self.position()) {
            (self.state, self.tape) = (checkpoint.state.clone(), None);
            self.recorder.restore(&checkpoint.mark);
        }
        self.forward(target, &mut Watch::new(self.simulation(), &[]), u64::MAX);
    }

    /// The latest checkpoint at or before `position`, to replay without moving the run itself.
    pub fn replica(&self, position: Position) -> Player {
        self.checkpoints.at_or_before(position).state.player.clone()
    }

    /// The latest checkpoint that `is_early_enough`, or else the first.
    pub fn replica_where(&self, is_early_enough: impl Fn(&Simulation) -> bool) -> Player {
        let present = self.position();
        let is_usable = |it: &Checkpoint| {
            it.position() <= present && is_early_enough(&it.state.player.simulation)
        };
        self.checkpoints.last_where(is_usable).state.player.clone()
    }

    /// Like `replica`, but `old` if that is nearer.
    pub fn replica_from(&self, old: Option<Player>, position: Position) -> Player {
        let usable = self.checkpoints.at_or_before(position).position()..=position;
        old.filter(|old| usable.contains(&old.position())).unwrap_or_else(|| self.replica(position))
    }

    /// Whether `edit` could be made now.
    pub fn check(&self, edit: &TimedEvent) -> Result<(), Invalid> {
        let at = Duration(self.simulation().now());
        self.simulation().clone().schedule(TimedEvent { at, ..edit.clone() })
    }

    /// Makes a checked `edit` at the end of this instant, and forgets the future that was seen.
    pub fn edit(&mut self, edit: TimedEvent) {
        let now = self.simulation().now();
        // Requests give up on a dead cluster only if no event is to come, and now one is.
        let gave_up = Outcome::Failed(Failure::NoWorker);
        let first = self.recorder.records().iter().find(|record| record.outcome == gave_up);
        let unchanged = start_of(first.map_or(now, |record| record.end));
        self.seek(unchanged);
        self.inputs.push(Input::Edit(TimedEvent { at: Duration(now), ..edit }.into()));
        self.checkpoints.discard_after(unchanged);
        self.frontier = Frontier::default();
        self.seek(end_of(now));
    }

    /// Drops the checkpoints, inputs and records needed only for points before `time`, which is not past the present.
    pub fn forget_before(&mut self, time: Nanos) {
        self.checkpoints.forget_before(start_of(time));
        let first = &self.checkpoints.first().state.player;
        self.inputs.forget_before(first);
        let earliest = first.position().time;
        let old = self.recorder.records().partition_point(|record| record.end < earliest);
        if old > 0 {
            self.recorder.forget_oldest(old);
        }
    }
}
