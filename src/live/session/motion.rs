//! Moving forward in slices: playing, stepping, seeking and searching.

use std::time::Duration;

use super::{Lane, PlayState, Session};
use crate::base::text;
use crate::base::time::{END_OF_TIME, Nanos, SECOND, round_nanos};
use crate::cluster::Position;
use crate::live::run::{Advanced, BackSearch, Run, Searched, start_of};
use crate::live::watch::{Hit, Watch};
use crate::live::{Condition, Cue, Speed, Stop};
use crate::scenario::View;

/// A lull that would take longer than this to watch is skipped, but for its last part.
const LONGEST_LULL: Duration = Duration::from_secs(3);
/// Where there are captions, somebody may be reading one.
const LONGEST_LULL_IN_A_TALK: Duration = Duration::from_secs(15);
const LULL_KEPT: Duration = Duration::from_millis(500);
/// How long a looping session rests at a stop, and at the end.
const REST: Duration = Duration::from_secs(6);

/// What a command set going. A search that finds nothing returns to its `origin`.
#[derive(Debug)]
pub enum Goal {
    /// `selected` is what the captions had selected where it began.
    Seek {
        target: Position,
        selected: Cue,
    },
    /// To the caption with this index, and then playing or not.
    Chapter {
        caption: usize,
        origin: Position,
        plays: bool,
    },
    Step {
        until: Condition,
        worker: Option<u32>,
        origin: Position,
    },
    Next {
        conditions: Vec<Condition>,
        origin: Position,
    },
    Previous(BackSearch),
}

/// How a slice ended.
enum Moved {
    /// On that side.
    Fired(usize, Hit),
    Reached,
    Ended,
    Further,
}

impl Session {
    /// Whether the passing of real time changes anything.
    pub fn is_playing(&self) -> bool {
        self.is_resting()
            || (!self.state.is_paused() && (!self.is_finished() || self.options.looping))
    }

    /// Whether it stands still, waiting to go on by itself.
    pub fn is_resting(&self) -> bool {
        matches!(self.state, PlayState::PausedFor(_) | PlayState::RestartsIn(_))
    }

    /// Lets real time pass. A session that has fallen behind does not try to catch up.
    pub fn elapse(&mut self, real: Duration) {
        let is_finished = self.is_finished();
        match &mut self.state {
            PlayState::PausedFor(left) | PlayState::RestartsIn(left) if *left >= real => {
                *left -= real
            }
            PlayState::PausedFor(_) | PlayState::RestartsIn(_) => {
                self.resume();
                if is_finished && !self.state.is_paused() {
                    self.restart();
                }
            }
            PlayState::Playing { .. } if !is_finished => {
                let paced = self.now().saturating_add(self.simulated(real));
                let due = Some(self.end_of_lull().unwrap_or(paced).min(END_OF_TIME));
                self.state = PlayState::Playing { due };
            }
            PlayState::Playing { .. } if self.options.looping => {
                self.state = PlayState::RestartsIn(REST)
            }
            _ => {}
        }
    }

    fn simulated(&self, real: Duration) -> Nanos {
        match self.speed {
            Speed::Times(times) => round_nanos(real.as_secs_f64() * times * SECOND as f64),
            Speed::FlatOut => END_OF_TIME,
        }
    }

    /// Where to skip to, if nothing is in flight and nothing happens for long.
    fn end_of_lull(&mut self) -> Option<Nanos> {
        if self.mirror.is_some() || self.runs().any(|run| run.simulation().tally().in_flight > 0) {
            return None;
        }
        let now = self.now();
        let steps = self.runs().filter_map(|run| run.state.player.next_time(&run.inputs));
        let next = steps.chain(self.next_caption().map(|next| next.time)).min()?;
        let longest =
            if self.captions.current().is_some() { LONGEST_LULL_IN_A_TALK } else { LONGEST_LULL };
        (next.saturating_sub(now) > self.simulated(longest)).then(|| {
            let target = next - self.simulated(LULL_KEPT);
            self.tell(format!("skipped {} in which nothing happens", text::duration(target - now)));
            target
        })
    }

    /// Does a slice of what is to be done. False: nothing is left, until time passes or a command
    /// or a server's traffic comes.
    pub fn work(&mut self) -> bool {
        // Playing waits for the schedule to catch up. A step does not.
        let is_pursuing = matches!(self.state, PlayState::Pursuing(_));
        (!is_pursuing && self.read_schedule()) || self.move_on() || self.read_schedule()
    }

    /// Does a slice of the replay that the Schedule view needs, if it needs any.
    fn read_schedule(&mut self) -> bool {
        let shown = (self.focus.view == View::Schedule).then_some(self.side());
        let mut is_reading = false;
        for (side, Lane { run, details, .. }) in self.lanes.iter_mut().enumerate() {
            is_reading |= details.reader.work(run, (shown == Some(side)).then_some(&self.focus));
        }
        is_reading
    }

    fn move_on(&mut self) -> bool {
        match self.state {
            PlayState::Playing { due: Some(due) } => {
                self.play_to(start_of(due).min(self.horizon()))
            }
            PlayState::Following => self.play_to(self.horizon()),
            PlayState::Pursuing(_) => self.pursue(),
            _ => false,
        }
    }

    fn play_to(&mut self, target: Position) -> bool {
        let breakpoints = self.breakpoints.clone();
        match self.slice(target, &breakpoints, Mode::Playing) {
            Moved::Further => return !self.state.is_paused(),
            Moved::Fired(side, hit) => {
                self.stop_at(side, &breakpoints, hit);
                self.pause_in_play();
            }
            _ if self.is_mirror() && target == self.horizon() => self.state = PlayState::Following,
            Moved::Reached | Moved::Ended => self.forget_due(),
        }
        false
    }

    /// A looping session has nobody to press a key, so it pauses only for a while.
    pub(super) fn pause_in_play(&mut self) {
        self.state =
            if self.options.looping { PlayState::PausedFor(REST) } else { PlayState::Paused };
    }

    fn pursue(&mut self) -> bool {
        let PlayState::Pursuing(mut goal) = std::mem::take(&mut self.state) else { return false };
        let moved = match &mut goal {
            Goal::Seek { target, .. } => self.slice(*target, &[], Mode::Seeking),
            Goal::Chapter { caption, .. } if self.captions.position(*caption).is_some() => {
                Moved::Reached
            }
            Goal::Chapter { .. } => self.slice(self.horizon(), &[], Mode::Seeking),
            Goal::Step { until, .. } => {
                let other = (self.side() + 1) % self.lanes.len();
                let side = if self.run().is_over() { other } else { self.side() };
                self.slice(self.horizon(), std::slice::from_ref(until), Mode::Stepping(side))
            }
            Goal::Next { conditions, .. } => self.slice(self.horizon(), conditions, Mode::Seeking),
            Goal::Previous(search) => match search.resume(self.run()) {
                Searched::Found(position, hit) => {
                    self.jump(position);
                    Moved::Fired(self.side(), hit)
                }
                Searched::Nothing => Moved::Ended,
                Searched::Unfinished => Moved::Further,
            },
        };
        match (moved, goal) {
            (_, Goal::Chapter { caption, plays, .. })
                if let Some(position) = self.captions.position(caption) =>
            {
                self.open_chapter(caption, position, plays);
            }
            (Moved::Further, goal) => {
                self.state = PlayState::Pursuing(goal);
                return true;
            }
            (_, Goal::Seek { selected, .. }) if self.selection() != selected => {
                self.give_cue(Cue { deselects: true, ..self.selection() });
            }
            (_, Goal::Chapter { origin, .. }) => {
                self.jump(origin);
                self.tell("the run ends before the next chapter begins");
            }
            // A server may yet get the traffic that is waited for.
            (Moved::Reached, goal @ (Goal::Step { .. } | Goal::Next { .. }))
                if self.is_mirror() =>
            {
                self.state = PlayState::Pursuing(goal);
            }
            (Moved::Fired(side, hit), Goal::Next { conditions, .. }) => {
                self.stop_at(side, &conditions, hit);
            }
            (Moved::Fired(side, hit), Goal::Previous(search)) => {
                self.stop_at(side, &search.conditions, hit);
            }
            (Moved::Ended, Goal::Step { worker: Some(worker), origin, .. }) => {
                self.give_up(origin, worker);
            }
            (Moved::Ended, Goal::Next { conditions, origin }) => {
                self.jump(origin);
                self.tell(format!("no {} from here to the end", any_of(&conditions)));
            }
            (Moved::Ended, Goal::Previous(search)) => {
                self.tell(format!("no {} before this", any_of(&search.conditions)));
            }
            _ => {}
        }
        false
    }

    /// Undoes a step of a worker that starts no more passes, which has run the others to their end.
    fn give_up(&mut self, origin: Position, worker: u32) {
        if self.run().simulation().last_pass_start(None) > Some(origin.time) {
            self.jump(origin);
        }
        self.tell(format!("w{worker} starts no more passes"));
    }

    fn stop_at(&mut self, side: usize, conditions: &[Condition], hit: Hit) {
        let Hit { index, text, worker, request } = hit;
        self.stop = Some(Stop { condition: conditions[index].clone(), text });
        // A caption shown at this same step keeps its view.
        let staged = self.cue.filter(|_| self.captions.was_shown_at(self.caption_position()));
        let stop = Cue { side: Some(side), worker, request, ..Cue::default() };
        self.give_cue(staged.unwrap_or_default().then(stop));
    }

    fn next_caption(&self) -> Option<Position> {
        self.captions.next_after(self.runs().map(Run::position).max()?)
    }

    /// Moves all sides together towards `target`, and shows the captions that it meets.
    fn slice(&mut self, target: Position, conditions: &[Condition], mode: Mode) -> Moved {
        let now = self.now();
        let limit = self.next_caption().map_or(target, |next| target.min(next));
        let armed: Vec<_> = self.captions.armed(now).map(|(index, _)| index).collect();
        let mut watches: Vec<_> = (self.runs().enumerate())
            .map(|(side, run)| {
                let counts = mode.watches(side);
                Watch::new(run.simulation(), if counts { conditions } else { &[] })
            })
            .collect();
        let first_caption = if mode.watches(0) { conditions.len() } else { 0 };
        self.captions.armed(now).for_each(|(_, condition)| watches[0].add(condition));

        let (progress, fired) = self.move_together(limit, &mut watches, mode.leader());
        let mut stop = None;
        for side in fired {
            for hit in watches[side].take_hits(self.lanes[side].run.simulation()) {
                match hit.index.checked_sub(first_caption).filter(|_| side == 0) {
                    Some(caption) => self.captions.find(
                        armed[caption],
                        self.lanes[0].run.simulation(),
                        Some(&hit),
                    ),
                    None => stop = stop.or(Some(Moved::Fired(side, hit))),
                }
            }
        }
        self.show_captions_due(mode);
        stop.unwrap_or(match progress {
            _ if self.is_finished() => Moved::Ended,
            Advanced::Reached if limit == target => Moved::Reached,
            _ => Moved::Further,
        })
    }

    /// Moves the leader, then the other side as far; if that stops short, the leader comes back.
    /// Tells the sides on which something fired there.
    fn move_together(
        &mut self,
        limit: Position,
        watches: &mut [Watch],
        leader: usize,
    ) -> (Advanced, Vec<usize>) {
        let slice = self.options.granularity.slice;
        let led = self.lanes[leader].run.forward(limit, &mut watches[leader], slice);
        let mut fired: Vec<_> = (led == Advanced::Fired).then_some(leader).into_iter().collect();
        let (follower, reached) = (1 - leader, self.lanes[leader].run.position());
        let Some(run) = self.lanes.get_mut(follower).map(|lane| &mut lane.run) else {
            return (led, fired);
        };
        let (limit, allowance) = match led {
            Advanced::Fired | Advanced::OutOfWork => (reached, u64::MAX),
            Advanced::Reached | Advanced::Ended => (limit, slice),
        };
        let followed = run.forward(limit, &mut watches[follower], allowance);
        if matches!(followed, Advanced::Reached | Advanced::Ended) {
            return (if led == Advanced::Ended { followed } else { led }, fired);
        }
        let position = Run::position(run);
        if position < reached {
            self.lanes[leader].run.seek(position);
            fired.clear();
        }
        fired.extend((followed == Advanced::Fired).then_some(follower));
        (followed, fired)
    }
}

/// Why the runs are moving.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    Playing,
    /// By a step of this side. Captions do not pause what is paused.
    Stepping(usize),
    /// In a seek or a search. Captions are noted as shown, but do not act.
    Seeking,
}

impl Mode {
    fn leader(self) -> usize {
        if let Self::Stepping(side) = self { side } else { 0 }
    }

    fn watches(self, side: usize) -> bool {
        !matches!(self, Self::Stepping(only) if only != side)
    }
}

pub(in crate::live) fn any_of(conditions: &[Condition]) -> String {
    conditions.iter().map(|condition| format!("`{condition}`")).collect::<Vec<_>>().join(" or ")
}
