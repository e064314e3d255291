//! What a screen with no thread and no clock can be put on: a simulation, or real servers.

use std::time::Duration;

use super::{Command, Snapshot};

pub trait Player {
    /// Obeys to the end.
    fn perform(&mut self, command: Command);

    /// Plays for this much real time; flat out, to the end or the next stop.
    fn play(&mut self, real: Duration);

    fn is_playing(&self) -> bool;

    fn snapshot(&mut self) -> Snapshot;

    #[cfg(test)]
    fn reports(&self) -> Vec<(String, crate::report::Report)> {
        Vec::new()
    }
}

impl Player for super::Session {
    fn perform(&mut self, command: Command) {
        self.perform(command);
    }

    fn play(&mut self, real: Duration) {
        self.play(real);
    }

    fn is_playing(&self) -> bool {
        Self::is_playing(self)
    }

    fn snapshot(&mut self) -> Snapshot {
        self.snapshot()
    }

    #[cfg(test)]
    fn reports(&self) -> Vec<(String, crate::report::Report)> {
        self.reports()
    }
}
