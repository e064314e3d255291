//! Actions that move the simulation.

use super::Update;
use crate::live::{Command, Condition, Speed};
use crate::tui::action::{Dialog, Play, Target};
use crate::tui::state::{self};

/// How many presses of a seek key cross the timeline.
const SEEKS_ACROSS: u64 = 50;

impl Update<'_> {
    pub(super) fn run(&mut self, run: Play) {
        match self.command_for(run) {
            Ok(command) => self.send(command),
            Err(why) => return self.state.complain(why),
        }
        self.state.schedule.cursor = None;
        let log = &mut self.state.log;
        log.scroll = 0;
        log.stepping = matches!(run, Play::StepPass | Play::StepBack | Play::StepEvent);
        match run {
            Play::Restart => self.forget_selection(),
            // Two futures are the same until one is changed.
            Play::Fork if self.snapshot.serving.is_none() && self.snapshot.sides.len() < 2 => {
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

    fn command_for(&self, run: Play) -> Result<Command, String> {
        let worker = self.state.shows_one_worker().then_some(self.state.worker);
        let (now, timeline) = (self.snapshot.playback.now, &self.snapshot.timeline);
        let stride = (timeline.end.saturating_sub(timeline.start) / SEEKS_ACROSS).max(1);
        Ok(match run {
            Play::TogglePause => Command::TogglePause,
            Play::StepPass => Command::StepPass(worker),
            Play::StepBack => Command::StepBack(worker),
            Play::StepEvent => Command::StepEvent,
            Play::Faster => Command::Faster,
            Play::Slower => Command::Slower,
            Play::RealTime => Command::SetSpeed(Speed::Times(1.0)),
            Play::FlatOut => Command::SetSpeed(Speed::FlatOut),
            Play::Restart => Command::Restart,
            Play::Earlier => Command::Seek(now.saturating_sub(stride)),
            Play::Later => Command::Seek(now + stride),
            Play::Seek(time) => Command::Seek(time),
            Play::Earliest => Command::SeekEarliest,
            Play::Latest => Command::SeekLatest,
            Play::NextChapter => Command::NextChapter,
            Play::PreviousChapter => Command::PreviousChapter,
            Play::ToNext(target) => Command::RunToNext(self.condition(target)?),
            Play::ToPrevious(target) => Command::BackToPrevious(self.condition(target)?),
            Play::ClearBreakpoints => Command::ClearBreakpoints,
            Play::Fork => Command::Fork,
            Play::Unfork => Command::Unfork,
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
