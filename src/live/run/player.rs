//! A simulation, and what was put into it from outside.

use std::collections::VecDeque;

use crate::base::time::{Duration, Nanos};
use crate::cluster::{Position, Simulation, Stall, Step};
use crate::event::Observer;
use crate::scenario::{Invalid, TimedEvent};
use crate::workload::{RequestId, RequestSpec};

/// Something that the scenario did not hold.
#[derive(Clone, Debug)]
pub enum Input {
    Edit(Box<TimedEvent>),
    /// These two come from a server's clients.
    Request(RequestSpec),
    Cancel(Nanos, RequestId),
}

impl Input {
    pub fn at(&self) -> Nanos {
        match self {
            Self::Edit(event) => event.at.0,
            Self::Request(spec) => spec.arrival,
            Self::Cancel(at, _) => *at,
        }
    }

    /// The simulation's clock must not be past the start of the input's instant.
    pub fn put_into(&self, simulation: &mut Simulation) -> Result<(), Invalid> {
        match *self {
            Self::Edit(ref event) => simulation.schedule((**event).clone()),
            Self::Request(ref spec) => {
                simulation.submit(spec.clone());
                Ok(())
            }
            Self::Cancel(at, id) => {
                let cancel = Some(simulation.label(id));
                simulation.schedule(TimedEvent { at: Duration(at), cancel, ..Default::default() })
            }
        }
    }
}

/// A run's inputs in the order made, numbered from the first there ever was.
#[derive(Clone, Debug, Default)]
pub struct Inputs {
    kept: VecDeque<Input>,
    /// The edits among them, again, since they are shown in every frame.
    pub edits: Vec<TimedEvent>,
    forgotten: usize,
}

impl Inputs {
    fn get(&self, number: usize) -> Option<&Input> {
        self.kept.get(number - self.forgotten)
    }

    pub fn push(&mut self, input: Input) {
        if let Input::Edit(edit) = &input {
            self.edits.push((**edit).clone());
        }
        self.kept.push_back(input);
    }

    /// When the earliest of the last `count` came, if there are more than that.
    pub fn start_of_last(&self, count: usize) -> Option<Nanos> {
        self.kept.get(self.kept.len().checked_sub(count)?).map(Input::at)
    }

    /// Drops those that `player` has taken.
    pub fn forget_before(&mut self, player: &Player) {
        self.kept.drain(..player.taken - self.forgotten);
        self.forgotten = player.taken;
    }
}

/// Hands a simulation the inputs that it lacks, so that a checkpoint from before an input was made
/// replays it all the same. An edit goes in at once, like a scenario's own events; a client's input
/// goes in when the clock gets there, as it did in the server.
#[derive(Clone, Debug)]
pub struct Player {
    pub simulation: Simulation,
    taken: usize,
}

impl Player {
    pub fn new(simulation: Simulation) -> Self {
        Self { simulation, taken: 0 }
    }

    pub fn position(&self) -> Position {
        self.simulation.position()
    }

    pub fn take_inputs(&mut self, inputs: &Inputs) {
        let now = self.simulation.now();
        let is_due = |input: &&Input| matches!(input, Input::Edit(_)) || input.at() <= now;
        while let Some(input) = inputs.get(self.taken).filter(is_due) {
            self.taken += 1;
            let taken = input.put_into(&mut self.simulation);
            debug_assert_eq!(taken, Ok(()), "an input is checked before it is kept");
        }
    }

    /// When the next step is due, or the next input.
    pub fn next_time(&self, inputs: &Inputs) -> Option<Nanos> {
        let input = inputs.get(self.taken).map(Input::at);
        self.simulation.next_time().into_iter().chain(input).min()
    }

    /// Whether a step is due at this very instant.
    pub fn is_mid_instant(&self) -> bool {
        self.simulation.next_time().is_some_and(|next| next <= self.simulation.now())
    }

    pub fn run_until(
        &mut self,
        time: Nanos,
        inputs: &Inputs,
        observer: &mut dyn Observer,
    ) -> Result<(), Stall> {
        self.take_inputs(inputs);
        while self.simulation.now() < time && !self.simulation.is_finished() {
            let stop = inputs.get(self.taken).map_or(time, |input| input.at().min(time));
            self.simulation.run_until(stop, observer)?;
            self.take_inputs(inputs);
        }
        Ok(())
    }

    /// Takes the next step, unless that would pass `limit`.
    pub fn step_within(
        &mut self,
        limit: Position,
        inputs: &Inputs,
        observer: &mut dyn Observer,
    ) -> Result<Option<Step>, Stall> {
        self.take_inputs(inputs);
        if !self.is_mid_instant() {
            let Some(next) = self.next_time(inputs) else { return Ok(None) };
            self.run_until(next.min(limit.time), inputs, observer)?;
        }
        if self.position() >= limit || !self.is_mid_instant() {
            return Ok(None);
        }
        self.simulation.step(observer)
    }

    /// A position past the last step of its instant stands for the end of that instant.
    pub fn run_to(
        &mut self,
        position: Position,
        inputs: &Inputs,
        observer: &mut dyn Observer,
    ) -> Result<(), Stall> {
        self.run_until(position.time, inputs, observer)?;
        while self.step_within(position, inputs, observer)?.is_some() {}
        Ok(())
    }
}

pub fn start_of(time: Nanos) -> Position {
    Position { time, steps: 0 }
}

pub fn end_of(time: Nanos) -> Position {
    Position { time, steps: u64::MAX }
}
