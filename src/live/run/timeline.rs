//! A run from end to end: how far it has been seen, what happened when, and when it will end.

use super::{Frontier, Run, end_of};
use crate::base::time::{END_OF_TIME, Nanos, round_nanos};
use crate::live::{MarkKind, Timeline, TimelineMark};

/// With this few requests left, a replica runs ahead to find the end, for at most so many steps.
const FEW_REQUESTS: u64 = 64;
const STEPS_AHEAD: usize = 2_000;

#[derive(Clone, Copy, Debug, Default)]
pub struct EndEstimate {
    time: Nanos,
    is_exact: bool,
    has_looked_ahead: bool,
}

impl Run {
    pub fn timeline(&mut self) -> Timeline {
        let is_at_frontier = self.position() >= self.frontier.position;
        if is_at_frontier && !self.frontier.end.is_exact {
            self.frontier.end = self.estimate_end();
        }
        let Frontier { position, is_end, end: estimate, .. } = self.frontier;
        let mut marks = match is_at_frontier {
            true => self.state.history.marks().collect(),
            false => self.frontier.marks.clone(),
        };
        let events = self.simulation().setup().scenario.events.iter().chain(&self.inputs.edits);
        marks.extend(events.map(|event| TimelineMark { at: event.at.0, kind: MarkKind::Event }));
        let end = if is_end { position.time } else { estimate.time.max(position.time) };
        let start = self.earliest().time;
        marks.retain(|mark| (start..=end).contains(&mark.at));
        marks.sort_by_key(|mark| (mark.at, mark.kind));
        let (end_is_known, history_bytes) =
            (is_end || estimate.is_exact, self.checkpoints.size_in_bytes());
        Timeline { start, visited: position.time, end, end_is_known, marks, history_bytes }
    }

    /// A guess is the last arrival, or past that, the time so far scaled up by the requests to
    /// come. It stays ahead of the present, so that a run never looks over before it is.
    fn estimate_end(&self) -> EndEstimate {
        let (now, tally) = (self.simulation().now(), self.simulation().tally());
        let ended = tally.completed + tally.rejected + tally.failed;
        let has_looked_ahead = tally.expected.saturating_sub(ended) <= FEW_REQUESTS;
        if has_looked_ahead && !self.frontier.end.has_looked_ahead {
            let mut replica = self.state.player.clone();
            let step = |_: &usize| {
                matches!(
                    replica.step_within(end_of(END_OF_TIME), &self.inputs, &mut ()),
                    Ok(Some(_))
                )
            };
            (0..STEPS_AHEAD).take_while(step).for_each(drop);
            if replica.simulation.is_finished() {
                return EndEstimate {
                    time: replica.simulation.now(),
                    is_exact: true,
                    has_looked_ahead,
                };
            }
        }
        let scaled = || round_nanos(now as f64 * tally.expected as f64 / ended.max(1) as f64);
        let last_arrival =
            self.simulation().last_arrival().filter(|&last| last > now || (last > 0 && ended == 0));
        let time = last_arrival.unwrap_or_else(scaled).max(now + now / 20);
        EndEstimate {
            time,
            is_exact: false,
            has_looked_ahead: has_looked_ahead || self.frontier.end.has_looked_ahead,
        }
    }
}
