//! What a session is doing about time.

use std::time::Duration;

use super::motion::Goal;
use crate::base::time::Nanos;

#[derive(Debug, Default)]
pub enum PlayState {
    #[default]
    Paused,
    /// `due` is how far it should have got by now, until it gets there.
    Playing { due: Option<Nanos> },
    /// Keeping up with a server's present.
    Following,
    /// A step, a seek or a search is under way, and ends paused.
    Pursuing(Goal),
    /// A looping session at a stop, with the real time left before it goes on.
    PausedFor(Duration),
    /// A looping session at its end.
    RestartsIn(Duration),
}

impl PlayState {
    pub const PLAYING: Self = Self::Playing { due: None };

    pub fn is_paused(&self) -> bool {
        matches!(self, Self::Paused | Self::Pursuing(_) | Self::PausedFor(_))
    }

    pub fn is_moving(&self) -> bool {
        !matches!(self, Self::Paused | Self::PausedFor(_))
    }

    /// Paused or playing as before, with nothing under way.
    pub fn halted(&self) -> Self {
        match self {
            Self::Following => Self::Following,
            _ if self.is_paused() => Self::Paused,
            _ => Self::PLAYING,
        }
    }
}
