//! Advancing a run: by one step, up to a time, or to its end.
//!
//! Each step is the first of these that is due, so all of one kind happen before any of the next:
//!
//! 1. a pass ends, lowest worker first;
//! 2. a transfer between tiers ends;
//! 3. a timer fires: a worker is ready, a handoff lands, a client gives up;
//! 4. a request is routed: from the router's queue, then one handed on, then a new arrival;
//! 5. a decode worker tries its reservations;
//! 6. a pass starts, lowest worker first;
//! 7. a scenario event applies, or an autoscaler decides.
//!
//! So a request that arrives just as a pass ends joins the next, and requests that arrive together
//! are all routed before any runs.

use super::agenda::Timer;
use super::{Out, Simulation, Stall};
use crate::base::time::{END_OF_TIME, Nanos};
use crate::event::{Failure, Observer, Outcome};
use crate::kv::Storage;
use crate::router::Router;

/// The smallest unit of progress.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    PassStarted {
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
        self.flights.is_empty()
            && self.source.is_drained()
            && self.bursts_to_come == 0
            && !self.open_ended
    }

    /// When the next step is due.
    pub fn next_time(&self) -> Option<Nanos> {
        if self.is_finished() {
            return None;
        }
        let cruising = if self.cruising > 0 { &self.workers[..] } else { &[] };
        let pass_ends = cruising.iter().filter(|w| w.wake.is_some()).map(|w| w.pass_ends);
        pass_ends.chain(self.next_due()).min().map(|time| time.min(END_OF_TIME))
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
        let out = &mut self.begin(observer, true);
        while !self.is_finished() {
            if self.take_step(out).is_some() {
                continue;
            }
            match self.next_due() {
                None if !self.open_ended => return Err(self.stall()),
                Some(next) if next.min(END_OF_TIME) < time => self.jump_to(next)?,
                _ => {
                    self.set_clock(time);
                    self.catch_up_all(out);
                    break;
                }
            }
        }
        Ok(())
    }

    /// Takes one step. None: the run is over, or it is open-ended and has nothing to do.
    pub fn step(&mut self, observer: &mut dyn Observer) -> Result<Option<Step>, Stall> {
        let out = &mut self.begin(observer, false);
        while !self.is_finished() {
            if let Some(step) = self.take_step(out) {
                return Ok(Some(step));
            }
            match self.next_due() {
                Some(next) => self.jump_to(next)?,
                None if self.open_ended => break,
                None => return Err(self.stall()),
            }
        }
        Ok(None)
    }

    fn begin<'a>(&mut self, observer: &'a mut dyn Observer, may_skip: bool) -> Out<'a> {
        let needs = observer.needs();
        let mut out = Out { observer, needs, shortcuts: may_skip && !needs.every_pass };
        if !out.shortcuts {
            self.end_all_cruises(&mut out);
            self.drop_stale_wakes();
        }
        out
    }

    #[inline]
    fn jump_to(&mut self, next: Nanos) -> Result<(), Stall> {
        if next >= END_OF_TIME {
            return Err(Stall::out_of_time());
        }
        self.set_clock(next);
        Ok(())
    }

    fn set_clock(&mut self, time: Nanos) {
        (self.now, self.steps_this_instant) = (time, 0);
        self.scalers.iter_mut().for_each(|scaler| scaler.skip_to(time));
    }

    /// Takes the first step that is due at this instant, if there is one.
    fn take_step(&mut self, out: &mut Out<'_>) -> Option<Step> {
        let step = self.first_step(out);
        self.steps_this_instant += u64::from(step.is_some());
        self.drop_stale_wakes();
        step
    }

    fn first_step(&mut self, out: &mut Out<'_>) -> Option<Step> {
        let now = self.now;
        let is_due = |time: Option<Nanos>| time.is_some_and(|time| time <= now);
        if let Some((_, worker)) = self.agenda.wakes.peek().filter(|wake| wake.0 <= now) {
            self.agenda.wakes.pop();
            self.end_pass(worker, out);
            return Some(Step::PassEnded { worker });
        } else if is_due(self.storage.as_ref().and_then(Storage::next_deadline)) {
            self.end_tier_transfer(out);
        } else if let Some((_, timer)) = self.agenda.timers.peek().filter(|timer| timer.0 <= now) {
            self.agenda.timers.pop();
            self.fire(timer, out);
        } else if let Some(pool) = self.routers.iter().position(Router::can_release) {
            self.release_from_router(pool, out);
        } else if let Some((id, pool)) = self.unrouted.pop_front() {
            self.route(id, pool, out);
        } else if is_due(self.source.next_time()) {
            self.arrive(out);
        } else if let Some(worker) = self.agenda.reserving.pop_lowest() {
            self.try_reservations(worker, out);
        } else if let Some(worker) = self.agenda.starting.pop_lowest() {
            let started = self.start_pass(worker, out);
            return Some(if started { Step::PassStarted { worker } } else { Step::Other });
        } else if is_due(self.next_event()) || is_due(self.next_tick()) {
            // A cruising worker may have a pass to end and another to start at this instant.
            self.end_all_cruises(out);
            self.drop_stale_wakes();
            if is_due(self.agenda.wakes.peek().map(|wake| wake.0)) {
                return self.first_step(out);
            } else if is_due(self.next_event()) {
                self.apply_next_event(out);
            } else {
                self.autoscale(out);
            }
        } else if self.is_hopeless() {
            let (id, _) = self.stranded.pop_front()?;
            self.end(id, Outcome::Failed(Failure::NoWorker), out);
        } else {
            return None;
        }
        Some(Step::Other)
    }

    fn fire(&mut self, timer: Timer, out: &mut Out<'_>) {
        match timer {
            Timer::WorkerReady(worker) => self.finish_starting(worker, out),
            Timer::TransferDone(id, retries) => self.end_transfer(id, retries, out),
            Timer::ReachRouter(id) => self.launch(id, out),
            Timer::Cancel(id) => self.end(id, Outcome::Failed(Failure::Cancelled), out),
            Timer::TimeOut(id) => self.end(id, Outcome::Failed(Failure::TimedOut), out),
        }
    }

    #[inline]
    fn drop_stale_wakes(&mut self) {
        while let Some((time, worker)) = self.agenda.wakes.peek()
            && self.workers[worker as usize].wake != Some(time)
        {
            self.agenda.wakes.pop();
        }
    }

    fn next_event(&self) -> Option<Nanos> {
        self.events.front().map(|event| event.at.0)
    }

    /// The next time that anything is due, apart from the ends of skipped passes.
    fn next_due(&self) -> Option<Nanos> {
        let has_chores = !(self.unrouted.is_empty()
            && self.agenda.reserving.is_empty()
            && self.agenda.starting.is_empty());
        if has_chores || self.routers.iter().any(Router::can_release) || self.is_hopeless() {
            return Some(self.now);
        }
        // An autoscaler ticks for ever, which must not hide a stall.
        let work = self.next_work();
        let ticks_matter = work.is_some() || self.open_ended || self.autoscaler_will_add();
        earliest(work, self.next_tick().filter(|_| ticks_matter)).map(|time| time.max(self.now))
    }

    fn next_work(&self) -> Option<Nanos> {
        let wake = self.agenda.wakes.peek().map(|wake| wake.0);
        let timer = self.agenda.timers.peek().map(|timer| timer.0);
        let transfer = self.storage.as_ref().and_then(Storage::next_deadline);
        [timer, transfer, self.source.next_time(), self.next_event()]
            .into_iter()
            .fold(wake, earliest)
    }

    /// Requests wait for a worker, and none will ever come.
    #[inline]
    fn is_hopeless(&self) -> bool {
        !self.stranded.is_empty()
            && !self.open_ended
            && self.next_work().is_none()
            && !self.autoscaler_will_add()
    }
}

#[inline]
fn earliest(a: Option<Nanos>, b: Option<Nanos>) -> Option<Nanos> {
    match (a, b) {
        (Some(a), Some(b)) => Some(a.min(b)),
        _ => a.or(b),
    }
}
