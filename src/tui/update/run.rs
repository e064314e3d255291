//! Actions that move the simulation.

use super::Update;
use crate::live::{Command, Condition, Speed};
use crate::tui::action::{Dialog, Run, Target};
use crate::tui::state::{self, View};

/// How many presses of a seek key cross the timeline.
const SEEKS_ACROSS: u64 = 50;

impl Update<'_> {
    pub(super) fn run(&mut self, run: Run) {
        match self.command_for(run) {
            Ok(command) => self.send(command),
            Err(why) => return self.state.complain(why),
        }
        let log = &mut self.state.log;
        log.scroll = 0;
        log.stepping = matches!(run, Run::StepPass | Run::StepBack | Run::StepEvent);
        match run {
            Run::Restart => self.forget_selection(),
            // Two futures are the same until one is changed.
            Run::Fork if self.snapshot.serving.is_none() && self.snapshot.sides.len() < 2 => {
                self.open(Dialog::WhatIf)
            }
            _ => {}
        }
    }

    pub(super) fn forget_selection(&mut self) {
        self.state.request = None;
        self.state.inspector = None;
        self.state.dismissed = None;
        self.state.requests.row = 0;
        self.state.decisions.row = 0;
    }

    fn command_for(&self, run: Run) -> Result<Command, String> {
        let worker = (self.state.view == View::Worker).then_some(self.state.worker);
        let (now, timeline) = (self.snapshot.playback.now, &self.snapshot.timeline);
        let stride = (timeline.end.saturating_sub(timeline.start) / SEEKS_ACROSS).max(1);
        Ok(match run {
            Run::TogglePause => Command::TogglePause,
            Run::StepPass => Command::StepPass(worker),
            Run::StepBack => Command::StepBack(worker),
            Run::StepEvent => Command::StepEvent,
            Run::Faster => Command::Faster,
            Run::Slower => Command::Slower,
            Run::RealTime => Command::SetSpeed(Speed::Times(1.0)),
            Run::FlatOut => Command::SetSpeed(Speed::FlatOut),
            Run::Restart => Command::Restart,
            Run::Earlier => Command::Seek(now.saturating_sub(stride)),
            Run::Later => Command::Seek(now + stride),
            Run::Seek(time) => Command::Seek(time),
            Run::Earliest => Command::SeekEarliest,
            Run::Latest => Command::SeekLatest,
            Run::ToNext(target) => Command::RunToNext(self.condition(target)?),
            Run::ToPrevious(target) => Command::BackToPrevious(self.condition(target)?),
            Run::ClearBreakpoints => Command::ClearBreakpoints,
            Run::Fork => Command::Fork,
            Run::Unfork => Command::Unfork,
        })
    }

    fn condition(&self, target: Target) -> Result<Option<Condition>, String> {
        let word = match target {
            Target::Preemption => "preempt",
            Target::Eviction => "evict",
            Target::Rejection => "reject",
            Target::Miss => "miss",
            Target::Breakpoint => return Ok(None),
            Target::SelectedRequest => {
                let side = self.snapshot.side();
                let label =
                    side.and_then(|s| Some(state::label(s, self.state.pointed_request(s)?)));
                let label = label.ok_or("Select a request first, in view 2, 3 or 4.")?;
                return Ok(Some(Condition::request(&label)));
            }
        };
        word.parse().map(Some)
    }
}
