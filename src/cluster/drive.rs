//! Advancing a run: by one step, up to a time, or to its end.
//!
//! Each step is the first of these that is due, so all of one kind happen before any of the next:
//!
//! 0. a request's `abort_at` comes;
//! 1. a pass ends, lowest worker first;
//! 2. a transfer between tiers ends;
//! 3. a timer fires: a worker is ready, a handoff lands, a client gives up;
//! 4. a request is routed: from the router's queue, then one handed on, then a new arrival;
//! 5. a decode worker tries its reservations;
//! 6. a pass is formed, lowest worker first;
//! 7. a scenario event applies, or an autoscaler decides.
//!
//! So a request that arrives just as a pass ends joins the next, and requests that arrive together
//! are all routed before any runs.

use super::agenda::earliest;
use super::{Simulation, Stall, journey};
use crate::base::time::{END_OF_TIME, Nanos};
use crate::event::{Failure, Needs, Observer, Outcome};
use crate::router::Router;

/// The smallest unit of progress.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    PassFormed {
        worker: u32,
    },
    PassEnded {
        worker: u32,
    },
    /// An arrival, a placement, a timer, a scenario event or the like.
    Other,
}

/// A point in a run: all before `time` has happened, and `steps` steps at `time`.
/// To return to it, run a clone of an earlier state until that time, and step.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Position {
    pub time: Nanos,
    pub steps: u64,
}

impl Simulation {
    pub fn now(&self) -> Nanos {
        self.now
    }

    pub fn position(&self) -> Position {
        // Shortcuts merge steps, so the end of a run cannot be named by counting them.
        let steps = if self.is_finished() { u64::MAX } else { self.steps_this_instant };
        Position { time: self.now, steps }
    }

    #[inline]
    pub fn is_finished(&self) -> bool {
        self.requests.in_flight() == 0
            && self.requests.source.is_drained()
            && self.script.bursts_to_come == 0
            && !self.open_ended
    }

    /// When the next step is due.
    pub fn next_time(&self) -> Option<Nanos> {
        if self.is_finished() {
            return None;
        }
        earliest([self.fleet.next_hidden_end(), self.next_due()]).map(|time| time.min(END_OF_TIME))
    }

    /// Runs to the end.
    pub fn run(&mut self, observer: &mut dyn Observer) -> Result<(), Stall> {
        self.run_until(Nanos::MAX, observer)?;
        if self.is_finished() { Ok(()) } else { Err(self.stall()) }
    }

    /// Does all that happens strictly before `time`, then sets the clock to it, unless the run
    /// ends first.
    pub fn run_until(&mut self, time: Nanos, observer: &mut dyn Observer) -> Result<(), Stall> {
        if time <= self.now {
            return Ok(());
        }
        let needs = observer.needs();
        if needs.every_pass || needs.passes_of.is_some() {
            self.end_all_cruises(observer, needs);
        }
        while !self.is_finished() {
            if self.take_step(observer, needs, !needs.every_pass).is_some() {
                continue;
            }
            match self.next_due() {
                None if !self.open_ended => return Err(self.stall()),
                Some(next) if next.min(END_OF_TIME) < time => {
                    self.jump_to(next, observer, needs)?
                }
                _ => {
                    self.set_clock(time, observer, needs);
                    let (_, fleet, mut cx) = self.parts(observer, needs);
                    fleet.catch_up_all(&mut cx);
                    break;
                }
            }
        }
        Ok(())
    }

    /// Takes one step. None: the run is over, or it is open-ended and has nothing to do.
    pub fn step(&mut self, observer: &mut dyn Observer) -> Result<Option<Step>, Stall> {
        let needs = observer.needs();
        self.end_all_cruises(observer, needs);
        while !self.is_finished() {
            if let Some(step) = self.take_step(observer, needs, false) {
                return Ok(Some(step));
            }
            match self.next_due() {
                Some(next) => self.jump_to(next, observer, needs)?,
                None if self.open_ended => break,
                None => return Err(self.stall()),
            }
        }
        Ok(None)
    }

    fn end_all_cruises(&mut self, observer: &mut dyn Observer, needs: Needs) {
        let (_, fleet, mut cx) = self.parts(observer, needs);
        fleet.end_all_cruises(&mut cx);
    }

    #[inline]
    fn jump_to(
        &mut self,
        next: Nanos,
        observer: &mut dyn Observer,
        needs: Needs,
    ) -> Result<(), Stall> {
        if next >= END_OF_TIME {
            return Err(Stall::out_of_time());
        }
        self.set_clock(next, observer, needs);
        Ok(())
    }

    fn set_clock(&mut self, time: Nanos, observer: &mut dyn Observer, needs: Needs) {
        let (_, fleet, mut cx) = self.parts(observer, needs);
        fleet.poll_until(time, &mut cx);
        (self.now, self.steps_this_instant) = (time, 0);
        self.script.scalers.skip_to(time);
    }

    /// Takes the first step that is due at this instant, if there is one.
    fn take_step(
        &mut self,
        observer: &mut dyn Observer,
        needs: Needs,
        cruise: bool,
    ) -> Option<Step> {
        let step = self.first_step(observer, needs, cruise);
        self.steps_this_instant += u64::from(step.is_some());
        self.fleet.drop_stale_wakes();
        step
    }

    fn first_step(
        &mut self,
        observer: &mut dyn Observer,
        needs: Needs,
        cruise: bool,
    ) -> Option<Step> {
        let (now, is_hopeless) = (self.now, self.is_hopeless());
        let (script, fleet, mut cx) = self.parts(observer, needs);
        let (cx, is_due) = (&mut cx, |time: Option<Nanos>| time.is_some_and(|time| time <= now));
        if let Some(id) = cx.requests.aborts.pop_due(now) {
            journey::abort(id, fleet, cx);
        } else if let Some(step) = fleet.end_next(cx) {
            return Some(step);
        } else if let Some(timer) = cx.requests.timers.pop_due(now) {
            journey::fire(timer, fleet, cx);
        } else if let Some(pool) = cx.routers.iter().position(Router::can_release) {
            journey::route((cx.routers[pool].release()?, pool), false, fleet, cx);
        } else if let Some(handed_on) = cx.requests.unrouted.pop_front() {
            journey::route(handed_on, true, fleet, cx);
        } else if is_due(cx.requests.source.next_time()) {
            if let Some(id) = cx.requests.arrive(&mut cx.out) {
                journey::launch(id, fleet, cx);
            }
        } else if let Some(step) = fleet.begin_next(cruise, cx) {
            return Some(step);
        } else if is_due(script.next_event())
            || is_due(script.scalers.next_tick(fleet, cx.requests))
        {
            // A cruising worker may have a pass to end and another to form at this instant.
            fleet.end_all_cruises(cx);
            if let Some(step) = fleet.end_next(cx) {
                return Some(step);
            }
            script.act(fleet, cx);
        } else if is_hopeless {
            let (id, _) = cx.requests.stranded.pop()?;
            journey::end(id, Outcome::Failed(Failure::NoWorker), fleet, cx);
        } else {
            return None;
        }
        Some(Step::Other)
    }

    /// The next time that anything is due, apart from the ends of skipped passes.
    fn next_due(&self) -> Option<Nanos> {
        let has_chores = !self.requests.unrouted.is_empty() || self.fleet.has_chores();
        if has_chores || self.routers.iter().any(Router::can_release) || self.is_hopeless() {
            return Some(self.now);
        }
        // An autoscaler ticks for ever, which must not hide a stall.
        let (work, scalers) = (self.next_work(), &self.script.scalers);
        let ticks_matter = work.is_some() || self.open_ended || scalers.will_add(&self.fleet);
        let tick = scalers.next_tick(&self.fleet, &self.requests).filter(|_| ticks_matter);
        earliest([work, tick]).map(|time| time.max(self.now))
    }

    fn next_work(&self) -> Option<Nanos> {
        let (timer, arrival) = (self.requests.timers.next_time(), self.requests.source.next_time());
        earliest([
            self.fleet.next_end(),
            timer,
            arrival,
            self.script.next_event(),
            self.requests.aborts.next_time(),
        ])
    }

    /// Requests wait for a worker, and none will ever come.
    #[inline]
    fn is_hopeless(&self) -> bool {
        !self.requests.stranded.is_empty()
            && !self.open_ended
            && self.next_work().is_none()
            && !self.script.scalers.will_add(&self.fleet)
    }
}
