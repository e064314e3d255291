//! A session that watches a server.
//!
//! The server keeps a simulation of its own, and passes on all that it puts into it. The session
//! simulates the same again, so it can pause, search and replay without delaying a single token.

use super::{PlayState, Session};
use crate::base::time::Nanos;
use crate::live::run::{Input, start_of};
use crate::live::{Options, Subject};
use crate::scenario::TimedEvent;

/// The most requests and cancellations that are kept for replay, however recent.
const MOST_INPUTS: usize = 100_000;

type Edits = Box<dyn Fn(TimedEvent) + Send>;

pub struct Mirror {
    pub(super) address: String,
    /// How far back one can look.
    retention: Nanos,
    /// What-ifs go to the server, and come back as inputs.
    pub(super) edits: Edits,
    /// Those sent that have not come back.
    pub(super) pending_edits: usize,
    /// The server's clock. Every input before it has been heard.
    pub(super) present: Nanos,
}

/// What a server has put into its simulation since the last feed, and how far that has got.
#[derive(Debug)]
pub struct Feed {
    pub inputs: Vec<Input>,
    pub present: Nanos,
}

impl Mirror {
    pub fn new(address: String, retention: Nanos, edits: Edits) -> Self {
        Self { address, retention, edits, pending_edits: 0, present: 0 }
    }
}

impl Session {
    pub fn mirroring(subject: Subject, mirror: Mirror, options: &Options) -> Self {
        Self::with_mirror(vec![subject], options, Some(mirror))
    }

    pub fn is_mirror(&self) -> bool {
        self.mirror.is_some()
    }

    /// Whether it shows a server's past.
    pub(super) fn is_looking_back(&self) -> bool {
        self.is_mirror() && !matches!(self.state, PlayState::Following)
    }

    pub fn feed(&mut self, feed: Feed) {
        let (Some(mirror), run) = (&mut self.mirror, &mut self.lanes[0].run) else { return };
        let edits = feed.inputs.iter().filter(|input| matches!(input, Input::Edit(_))).count();
        mirror.pending_edits = mirror.pending_edits.saturating_sub(edits);
        feed.inputs.into_iter().for_each(|input| run.inputs.push(input));
        mirror.present = feed.present;
        let by_count = run.inputs.start_of_last(MOST_INPUTS).unwrap_or(0);
        let oldest = feed.present.saturating_sub(mirror.retention).max(by_count);
        // A position older than what is kept moves up to the oldest point that is.
        let is_carried = run.position().time < oldest;
        if is_carried {
            run.seek(start_of(oldest));
        }
        run.forget_before(oldest);
        if is_carried {
            self.stop = None;
            self.lanes[0].details = Default::default();
        }
    }
}
