//! Actions that move the simulation.

use super::Update;
use crate::live::{Command, Condition, Side, Speed};
use crate::tui::action::{Dialog, Effect, Play, Target};
use crate::tui::state::{self, Overlay};

/// How many presses of a seek key cross the timeline.
const SEEKS_ACROSS: u64 = 50;

impl Update<'_> {
    pub(super) fn run(&mut self, run: Play) {
        let (sides, kept) = (&self.snapshot.sides[..], self.state.side);
        match (self.command_for(run), run) {
            (Err(why), _) => return self.state.complain(why),
            (Ok(command), Play::DiscardChanges | Play::Twin) => {
                self.ask_before_losing(None, Effect::Send(command))
            }
            (Ok(command), Play::Unfork) => {
                self.ask_before_losing(sides.get(kept), Effect::Send(command))
            }
            (Ok(command), _) => self.send(command),
        }
        self.state.schedule.cursor = None;
        let log = &mut self.state.log;
        log.scroll = 0;
        log.stepping = matches!(run, Play::StepPass | Play::StepBack | Play::StepEvent);
        match run {
            Play::Restart | Play::DiscardChanges | Play::Twin => self.forget_selection(),
            // Two futures are the same until one is changed.
            Play::Fork if self.snapshot.serving.is_none() && self.snapshot.sides.len() < 2 => {
                self.open(Dialog::WhatIf)
            }
            _ => {}
        }
    }

    pub(super) fn forget_selection(&mut self) {
        self.state.deselect();
        (self.state.inspector, self.state.dismissed, self.state.cursor) = (None, None, None);
    }

    /// Does something after which only `kept` is left, or asks first if that loses unsaved work.
    pub(super) fn ask_before_losing(&mut self, kept: Option<&Side>, then: Effect) {
        let mut safe: Vec<_> = kept.into_iter().flat_map(Side::what_ifs).collect();
        safe.extend_from_slice(&self.state.saved);
        let mut lost = Vec::new();
        for change in self.snapshot.sides.iter().flat_map(Side::what_ifs) {
            if !safe.contains(&change) && !lost.contains(&change) {
                lost.push(change);
            }
        }
        if lost.is_empty() || self.snapshot.serving.is_some() {
            return self.effects.push(then);
        }
        let text = format!("Not saved: {}. (s saves the side in the header.)", lost.join("; "));
        self.state.overlay = Some(Overlay::Confirm { title: "Lose your changes?", text, then });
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
            Play::DiscardChanges => Command::DiscardChanges,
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
            Play::Twin => Command::ToggleTwin,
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
