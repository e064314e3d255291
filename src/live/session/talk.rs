//! Showing captions as the run meets them, and moving by chapter.

use super::motion::{Goal, Mode};
use super::{PlayState, Session};
use crate::cluster::Position;
use crate::live::{Cue, Speed};

impl Session {
    /// The point of the run that captions follow.
    pub(super) fn caption_position(&self) -> Position {
        self.lanes[0].run.position()
    }

    /// Shows those that belong here, up to one that pauses.
    pub(super) fn show_captions_due(&mut self, mode: Mode) {
        self.captions.find_timed(self.now(), self.lanes[0].run.simulation());
        let mut cue = None;
        while let Some((caption, next)) = self.captions.show_next(self.caption_position()) {
            if mode == Mode::Seeking {
                continue;
            }
            cue = Some(cue.map_or(next, |cue: Cue| cue.then(next)));
            if let Some(label) = caption.request.as_ref().filter(|_| next.request.is_none()) {
                self.refuse(format!("this caption selects {label}, but no request is called that"));
            }
            self.follow_speed(caption.speed);
            if caption.pause && mode == Mode::Playing {
                self.pause_in_play();
                break;
            }
        }
        if let Some(cue) = cue {
            // One that the screen may not have taken up yet, such as the first view, still counts.
            let earlier = self.cue.filter(|_| !self.is_cue_sent);
            self.give_cue(earlier.map_or(cue, |earlier| earlier.then(cue)));
        }
    }

    fn follow_speed(&mut self, speed: Option<f64>) {
        if let Some(speed) = speed {
            self.set_speed(Speed::Times(speed.max(Speed::SLOWEST)));
        }
    }

    /// What the scenario selects at the start.
    pub(super) fn first_selection(&self) -> Cue {
        let dashboard = &self.subjects[0].setup.scenario.dashboard;
        Cue { view: dashboard.view, schedule: dashboard.schedule, ..Cue::default() }
    }

    /// What the scenario has selected by now, however the run got here.
    pub(super) fn selection(&self) -> Cue {
        self.captions.selection(self.first_selection())
    }

    pub(super) fn go_to_chapter(&mut self, forwards: bool) {
        let Some(caption) = self.captions.chapter(forwards) else {
            return self.tell(
                match (self.subjects[0].setup.scenario.captions.is_empty(), forwards) {
                    (true, _) => "this scenario has no captions; o opens the tour, which has",
                    (_, true) => "this is the last chapter",
                    (_, false) => "no chapter has begun yet",
                },
            );
        };
        let plays = match self.state {
            PlayState::Pursuing(Goal::Chapter { plays, .. }) => plays,
            _ => !self.state.is_paused(),
        };
        self.start(Goal::Chapter { caption, origin: self.caption_position(), plays });
    }

    /// Goes to a caption that has found its place, with all as if it had played to there.
    pub(super) fn open_chapter(&mut self, caption: usize, position: Position, plays: bool) {
        self.jump(position);
        self.captions.rewind_to(caption);
        self.follow_speed(self.captions.speed());
        self.give_cue(Cue { deselects: true, ..self.selection() });
        self.state = if plays { PlayState::PLAYING } else { PlayState::Paused };
        self.show_captions_due(Mode::Playing);
    }
}
