//! What each command does.

use super::motion::{Goal, Mode};
use super::{Lane, PlayState, Session};
use crate::base::time::END_OF_TIME;
use crate::cluster::Position;
use crate::live::detail::{BeforeStep, Details, worst_pass};
use crate::live::history::describe_event;
use crate::live::run::{BackSearch, Run, end_of, start_of};
use crate::live::{Command, Condition, Cue, Speed};
use crate::scenario::TimedEvent;

impl Session {
    /// Obeys, or for a step, a seek or a search, begins to.
    pub fn apply(&mut self, command: Command) {
        match command {
            Command::Pause => self.pause(),
            Command::Resume => self.resume(),
            Command::TogglePause if self.state.is_moving() => self.pause(),
            Command::TogglePause => self.apply(Command::Resume),
            Command::SetSpeed(speed) => self.set_speed(speed),
            Command::Faster => self.set_speed(self.speed.faster()),
            Command::Slower => self.set_speed(self.speed.slower()),
            Command::StepPass(worker) => self.step(Condition::pass(worker), worker),
            Command::StepEvent => self.step(Condition::step(), None),
            Command::StepBack(worker) => self.step_back(worker),
            Command::Restart | Command::DiscardChanges | Command::Fork if self.mirror.is_some() => {
                self.refuse("a server has one present, so it can neither restart nor fork");
            }
            Command::Fork if self.lanes.len() > 1 => {
                self.refuse("there are two sides already; F keeps this one, and drops the other");
            }
            Command::Restart => {
                self.restart();
                if self.runs().any(|run| !run.inputs.edits.is_empty()) {
                    self.tell("restarted with your edits; U starts again without them");
                }
            }
            Command::DiscardChanges => self.start_as_loaded(),
            Command::SeekPhase(request, phase, otherwise) => {
                let worst = worst_pass(self.run(), request, phase);
                self.seek(end_of(worst.map_or(otherwise, |(time, _)| time)));
                if let Some((_, worker)) = worst {
                    self.give_cue(Cue { worker: Some(worker), ..Cue::default() });
                }
            }
            Command::Seek(time) => self.seek(end_of(time.min(END_OF_TIME))),
            Command::SeekEarliest => self.seek(self.run().earliest()),
            Command::SeekLatest => self.seek_latest(),
            Command::RunToNext(condition) => {
                self.start(Goal::Next {
                    conditions: self.sought(condition),
                    origin: self.position(),
                });
            }
            Command::BackToPrevious(condition) => {
                self.start(Goal::Previous(BackSearch::new(self.run(), self.sought(condition))));
            }
            Command::NextChapter => self.go_to_chapter(true),
            Command::PreviousChapter => self.go_to_chapter(false),
            Command::AddBreakpoint(condition) => {
                let first = self.breakpoints.len();
                self.add_breakpoint(condition);
                self.warn_of_breakpoints(first);
            }
            Command::RemoveBreakpoint(index) if index < self.breakpoints.len() => {
                self.breakpoints.remove(index);
            }
            Command::RemoveBreakpoint(_) => {}
            Command::ClearBreakpoints => self.breakpoints.clear(),
            Command::Edit(edit) => self.edit(*edit),
            Command::Set(assignment) => self.set(&assignment),
            Command::Advise => self.consult(),
            Command::TryFix(index) => self.try_fix(index),
            Command::ToggleTwin => {
                self.refuse("a twin is made of real servers; see `kvscope watch`")
            }
            Command::Fork => self.fork(),
            Command::Unfork => self.keep_focused(),
            Command::Focus(focus) => self.focus = focus,
        }
    }

    /// Drops whatever was under way, and all that described the point being left.
    pub(super) fn halt(&mut self) {
        (self.state, self.stop) = (self.state.halted(), None);
        self.lanes.iter_mut().for_each(|lane| lane.details.before_step = None);
    }

    fn pause(&mut self) {
        self.state = PlayState::Paused;
    }

    pub(super) fn resume(&mut self) {
        self.halt();
        if self.state.is_paused() {
            self.state = PlayState::PLAYING;
            self.show_captions_due(Mode::Playing);
        }
    }

    pub(super) fn start(&mut self, goal: Goal) {
        self.halt();
        self.state = PlayState::Pursuing(goal);
    }

    pub(super) fn set_speed(&mut self, speed: Speed) {
        self.speed = speed;
        self.forget_due();
    }

    pub(super) fn forget_due(&mut self) {
        if let PlayState::Playing { due } = &mut self.state {
            *due = None;
        }
    }

    /// Where the clock is: the focused side, unless that has ended and the other has gone on.
    fn position(&self) -> Position {
        let furthest = self.runs().map(Run::position).max().unwrap_or_default();
        if self.run().is_over() { furthest } else { self.run().position() }
    }

    fn note_before_step(&mut self) {
        for Lane { run, details, .. } in &mut self.lanes {
            let worker = self.focus.worker.min(run.simulation().workers().len() as u32 - 1);
            details.before_step = Some(BeforeStep::new(run, worker));
        }
    }

    fn step(&mut self, until: Condition, worker: Option<u32>) {
        self.start(Goal::Step { until, worker, origin: self.position() });
        self.note_before_step();
    }

    /// Comes by way of the pass before, to mark the same changes as a step forward does.
    fn step_back(&mut self, worker: Option<u32>) {
        (self.state, self.stop) = (PlayState::Paused, None);
        let target = self.run().previous_pass(worker);
        self.jump(target);
        self.jump(self.run().previous_pass(worker));
        self.note_before_step();
        self.jump(target);
    }

    /// Moves every side to a point that the clock has visited.
    pub(super) fn jump(&mut self, target: Position) {
        self.lanes.iter_mut().for_each(|lane| lane.run.seek(target));
        self.captions.arrive(self.caption_position());
    }

    fn furthest(&self) -> Position {
        self.runs().map(Run::furthest).max().unwrap_or_default()
    }

    pub(super) fn seek(&mut self, target: Position) {
        let unfinished = self.runs().filter(|run| !run.has_seen_end());
        let visited = unfinished.map(Run::furthest).min().unwrap_or(self.furthest());
        let selected = self.selection();
        self.jump(target.min(visited));
        self.start(Goal::Seek { target: target.min(self.horizon()), selected });
    }

    fn seek_latest(&mut self) {
        self.seek(self.furthest());
        if self.is_mirror() {
            self.state = PlayState::Following;
        }
    }

    fn sought(&self, condition: Option<Condition>) -> Vec<Condition> {
        match condition {
            None if !self.breakpoints.is_empty() => self.breakpoints.clone(),
            _ => vec![condition.unwrap_or_else(Condition::preemption)],
        }
    }

    pub(super) fn edit(&mut self, edit: TimedEvent) {
        let (side, words) = (self.side(), describe_event(&edit));
        if self.run().is_over() {
            return self.refuse("this run has ended; go back to a point that can be changed");
        }
        // An edit acts on a server's present, so its past cannot be used to check the targets.
        let is_past = self.is_looking_back();
        let targets = if is_past { Ok(()) } else { self.run().simulation().check_targets(&edit) };
        if let Err(invalid) = self.run().check(&edit).and(targets) {
            return self.refuse(invalid.message);
        }
        if let Some(mirror) = &mut self.mirror {
            if edit.speedup.is_some() || edit.concurrency.is_some() {
                return self.refuse("a server's load comes from its clients; try a burst");
            }
            (mirror.edits)(edit);
            mirror.pending_edits += 1;
            return self.tell(format!("sent to the server: {words}"));
        }
        self.halt();
        let (now, Lane { run, details, .. }) = (self.run().position().time, &mut self.lanes[side]);
        *details = Details::default();
        details.before_step = self.state.is_paused().then(|| BeforeStep::new(run, 0));
        run.edit(edit);
        self.captions.discard_after(end_of(now));
        self.jump(end_of(now));
        self.tell(format!("what if: {words}"));
    }

    /// Nothing may pass this: in a server, more can still arrive at the present instant.
    pub(super) fn horizon(&self) -> Position {
        start_of(self.mirror.as_ref().map_or(END_OF_TIME, |mirror| mirror.present))
    }
}
