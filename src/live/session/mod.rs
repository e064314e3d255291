//! One or two runs on one clock, with no thread and no wall clock.
//!
//! Whoever drives a session tells it how much real time has passed, and then calls `work` until
//! that says to stop. Each call does a few milliseconds' worth, so commands never wait long.

mod captions;
mod commands;
mod mirror;
mod motion;
mod state;
mod talk;

use self::captions::Captions;
pub use self::mirror::{Feed, Mirror};
use self::motion::Mode;
use self::state::PlayState;
use super::detail::{Details, Wanted};
use super::run::{Input, Run};
use super::{Condition, Cue, Focus, Notice, Options, Playback, Snapshot, Speed, Stop, Subject};
use crate::base::text::plural;
use crate::base::time::Nanos;
use crate::cluster::Setup;
use crate::report::Report;

const DEFAULT_HISTORY_BUDGET: usize = 256_000_000;
const FORK_NAME: &str = "what-if";

pub struct Session {
    subjects: Vec<Subject>,
    /// Never empty.
    lanes: Vec<Lane>,
    options: Options,
    focus: Focus,
    state: PlayState,
    speed: Speed,
    breakpoints: Vec<Condition>,
    captions: Captions,
    stop: Option<Stop>,
    cue: Option<Cue>,
    /// A snapshot has carried it.
    is_cue_sent: bool,
    notice: Option<Notice>,
    /// Numbers cues and notices.
    serial: u64,
    mirror: Option<Mirror>,
}

#[derive(Clone)]
struct Lane {
    /// An index into `subjects`.
    subject: usize,
    run: Run,
    details: Details,
}

impl Session {
    pub fn new(subject: Subject, versus: Option<Subject>, options: &Options) -> Self {
        Self::with_mirror([subject].into_iter().chain(versus).collect(), options, None)
    }

    fn with_mirror(subjects: Vec<Subject>, options: &Options, mirror: Option<Mirror>) -> Self {
        let scenario = &subjects[0].setup.scenario;
        let listed = scenario.breakpoints.iter().filter_map(|text| text.parse().ok());
        let breakpoints: Vec<_> = listed.chain(options.breakpoints.iter().cloned()).collect();
        let speed = Speed::Times(scenario.dashboard.speed.unwrap_or(1.0).max(Speed::SLOWEST));
        let state = match mirror {
            Some(_) => PlayState::Following,
            None if options.paused || (scenario.dashboard.paused && !options.looping) => {
                PlayState::Paused
            }
            None => PlayState::PLAYING,
        };
        let mut session = Self {
            lanes: Vec::new(),
            options: options.clone(),
            focus: Focus::default(),
            state,
            speed: options.speed.unwrap_or(speed),
            breakpoints: Vec::new(),
            captions: Captions::default(),
            stop: None,
            cue: None,
            is_cue_sent: false,
            notice: None,
            serial: 0,
            mirror,
            subjects,
        };
        breakpoints.into_iter().for_each(|condition| session.add_breakpoint(condition));
        let first = session.first_selection();
        if first != Cue::default() {
            session.give_cue(first);
        }
        session.restart();
        session
    }

    /// Takes the place of `old` on the screen. After a reload, the user's own choices stay.
    pub(super) fn take_over(&mut self, old: Self, is_reload: bool) {
        let cue = self.cue.take();
        self.serial = old.serial;
        if is_reload {
            let scenario = &old.subjects[0].setup.scenario;
            let listed: Vec<_> = scenario.breakpoints.iter().map(|text| text.parse()).collect();
            let typed = old.breakpoints.into_iter().filter(|at| !listed.contains(&Ok(at.clone())));
            typed.for_each(|condition| self.add_breakpoint(condition));
            if scenario.dashboard == self.subjects[0].setup.scenario.dashboard {
                (self.state, self.speed) = (old.state.halted(), old.speed);
            }
            let edits = self.carry_over(&old.lanes);
            self.tell(format!("the scenario changed on disk, and was reloaded{edits}"));
        } else if let Some(cue) = cue {
            self.give_cue(cue);
        }
        self.focus = old.focus;
    }

    fn restart(&mut self) {
        let sides = self.subjects.len();
        self.lanes = (0..sides).map(|subject| self.new_lane(subject, sides)).collect();
        self.captions = Captions::new(&self.subjects[0].setup.scenario.captions);
        self.halt();
        self.show_captions_due(Mode::Playing);
    }

    fn new_lane(&self, subject: usize, sides: usize) -> Lane {
        let (is_server, budget) = (self.mirror.is_some(), self.budget() / sides);
        let run = Run::new(&self.subjects[subject], is_server, budget, self.options.granularity);
        Lane { subject, run, details: Details::default() }
    }

    /// Makes the sides and edits of `old` again, and says what became of the edits.
    fn carry_over(&mut self, old: &[Lane]) -> String {
        let (mut kept, mut dropped) = (0_u64, 0_u64);
        let again = |was: &Lane| {
            let mut lane = self.new_lane(was.subject, old.len());
            let scenario = &self.subjects[was.subject].setup.scenario;
            let (listed, mut as_saved) = (&scenario.events, scenario.clone());
            for edit in was.run.inputs.edits.iter().filter(|edit| !listed.contains(edit)) {
                as_saved.events.push(edit.clone());
                if as_saved.validate().is_ok() && Setup::new(&as_saved).is_ok() {
                    lane.run.inputs.push(Input::Edit(edit.clone().into()));
                    kept += 1;
                } else {
                    as_saved.events.pop();
                    dropped += 1;
                }
            }
            if was.run.name == FORK_NAME {
                lane.run.name = FORK_NAME.into();
            }
            lane
        };
        self.lanes = old.iter().map(again).collect();
        match (kept, dropped) {
            (0, 0) => String::new(),
            (_, 0) => format!(" with your {}", plural(kept, "edit")),
            _ => format!(" without {} that it no longer allows", plural(dropped, "edit")),
        }
    }

    fn budget(&self) -> usize {
        self.options.history_budget.unwrap_or(DEFAULT_HISTORY_BUDGET)
    }

    fn add_breakpoint(&mut self, condition: Condition) {
        if !self.breakpoints.contains(&condition) {
            self.breakpoints.push(condition);
        }
    }

    fn side(&self) -> usize {
        self.focus.side.min(self.lanes.len() - 1)
    }

    fn run(&self) -> &Run {
        &self.lanes[self.side()].run
    }

    fn runs(&self) -> impl Iterator<Item = &Run> {
        self.lanes.iter().map(|lane| &lane.run)
    }

    fn now(&self) -> Nanos {
        self.runs().map(|run| run.position().time).max().unwrap_or(0)
    }

    fn is_finished(&self) -> bool {
        self.runs().all(Run::is_over)
    }

    fn give_cue(&mut self, cue: Cue) {
        self.serial += 1;
        (self.cue, self.is_cue_sent) = (Some(Cue { serial: self.serial, ..cue }), false);
    }

    fn tell(&mut self, text: impl Into<String>) {
        self.serial += 1;
        self.notice = Some(Notice { serial: self.serial, text: text.into(), is_error: false });
    }

    pub(super) fn refuse(&mut self, text: impl Into<String>) {
        self.serial += 1;
        self.notice = Some(Notice { serial: self.serial, text: text.into(), is_error: true });
    }

    /// Each side's name and exact report at this point.
    pub fn reports(&self) -> Vec<(String, Report)> {
        self.runs().map(|run| (run.name.clone(), run.report())).collect()
    }

    pub fn snapshot(&mut self) -> Snapshot {
        self.is_cue_sent = true;
        let last_worker = self.run().simulation().workers().len().saturating_sub(1) as u32;
        let worker = self.focus.worker.min(last_worker);
        let focus = Focus { side: self.side(), worker, ..self.focus.clone() };
        let (is_compared, moving) = (self.lanes.len() > 1, self.state.is_moving());
        let side = |(index, lane): (usize, &mut Lane)| {
            let is_focused = index == focus.side;
            lane.details.side(&lane.run, &Wanted { focus: &focus, is_focused, is_compared, moving })
        };
        Snapshot {
            sides: self.lanes.iter_mut().enumerate().map(side).collect(),
            playback: Playback {
                now: self.now(),
                paused: self.state.is_paused(),
                speed: self.speed,
                searching: matches!(self.state, PlayState::Pursuing(_)),
                finished: self.is_finished(),
                looking_back: self.is_looking_back(),
            },
            timeline: self.timeline(),
            breakpoints: self.breakpoints.clone(),
            stop: self.stop.clone(),
            caption: self.captions.current(),
            cue: self.cue,
            notice: self.notice.clone(),
            loading: None,
            load_error: None,
            serving: self.mirror.as_ref().map(|mirror| mirror.address.clone()),
            focus,
        }
    }

    fn timeline(&self) -> super::Timeline {
        let mut timeline = self.run().timeline();
        if let Some(other) = self.lanes.get(1 - self.side()).map(|lane| lane.run.timeline()) {
            timeline.visited = timeline.visited.max(other.visited);
            timeline.end = timeline.end.max(other.end);
            timeline.end_is_known &= other.end_is_known;
            timeline.history_bytes += other.history_bytes;
        }
        if let Some(mirror) = &self.mirror {
            (timeline.visited, timeline.end) = (mirror.present, mirror.present);
        }
        timeline
    }
}

/// For those who have no keys to answer meanwhile.
impl Session {
    /// Obeys to the end.
    pub fn perform(&mut self, command: super::Command) {
        self.apply(command);
        while self.work() {}
    }

    /// Plays for this much real time; flat out, to the end or the next stop.
    pub fn play(&mut self, real: std::time::Duration) {
        self.elapse(real);
        while self.work() {}
    }
}
