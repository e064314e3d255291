//! A session, for measuring how fast it moves.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use crate::cluster::Simulation;
use crate::input::Settings;
use crate::live::{Command, Options, Session, Speed, Subject};
use crate::report::{Recorder, Report};

/// A scenario, loaded, with a session on it.
pub struct Debugger {
    subject: Subject,
    session: Session,
}

impl Debugger {
    /// Takes what the command line does.
    ///
    /// # Errors
    /// If the scenario is refused.
    pub fn open(scenario: &Path, overrides: &[String]) -> anyhow::Result<Self> {
        let subject = Subject::load(&Settings::open(scenario, overrides)?, &mut |_| ())?;
        let options = Options { speed: Some(Speed::FlatOut), ..Options::default() };
        Ok(Self { session: Session::new(subject.clone(), None, &options), subject })
    }

    /// Runs it without the session, and gives the requests completed.
    ///
    /// # Errors
    /// If it stalls.
    pub fn headless(&self) -> anyhow::Result<u64> {
        let Subject { setup, workload, .. } = &self.subject;
        let mut simulation = Simulation::new(Arc::clone(setup), Arc::clone(workload));
        let mut recorder = Recorder::new(&simulation);
        simulation.run(&mut recorder)?;
        Ok(Report::new(&simulation, &recorder).tally.completed)
    }

    /// Runs it from the start with history on, and gives the requests completed.
    pub fn flat_out(&mut self) -> u64 {
        self.session.perform(Command::Restart);
        self.session.perform(Command::Resume);
        self.session.play(Duration::ZERO);
        self.session.reports()[0].1.tally.completed
    }

    /// The furthest time visited, in nanoseconds, and the bytes of history.
    pub fn history(&mut self) -> (u64, usize) {
        let timeline = self.session.snapshot().timeline;
        (timeline.visited, timeline.history_bytes)
    }

    /// Goes to that nanosecond, and gives the passes started by then.
    pub fn seek(&mut self, time: u64) -> u64 {
        self.passes_after(Command::Seek(time))
    }

    /// Gives the passes started by then.
    pub fn step_back(&mut self) -> u64 {
        self.passes_after(Command::StepBack(None))
    }

    fn passes_after(&mut self, command: Command) -> u64 {
        self.session.perform(command);
        self.session.snapshot().sides[0].passes
    }
}
