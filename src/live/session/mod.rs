//! One or two runs on one clock, with no thread and no wall clock.
//!
//! Whoever drives a session tells it how much real time has passed, and then calls `work` until
//! that says to stop. Each call does a few milliseconds' worth, so commands never wait long.

mod advice;
mod captions;
mod commands;
mod mirror;
mod motion;
mod set;
mod sides;
mod state;
mod talk;

use self::advice::Consultation;
use self::captions::Captions;
pub use self::mirror::{Feed, Mirror};
use self::motion::Mode;
pub(super) use self::motion::any_of;
use self::state::PlayState;
use super::detail::{Details, Wanted, report};
use super::run::Run;
use super::{
    Condition, Cue, Focus, Notice, Options, Playback, Snapshot, Speed, Stop, Subject, Variant,
    Variation,
};
use crate::base::time::Nanos;
use crate::report::Report;

const DEFAULT_HISTORY_BUDGET: usize = 256_000_000;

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
    pub(super) serial: u64,
    mirror: Option<Mirror>,
    /// A variant for this side, whose traffic the driver is to read.
    variation: Option<(usize, Variation)>,
    consultation: Option<Consultation>,
}

#[derive(Clone)]
struct Lane {
    variant: Variant,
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
            variation: None,
            consultation: None,
            subjects,
        };
        breakpoints.into_iter().for_each(|condition| session.add_breakpoint(condition));
        let first = session.first_selection();
        if first != Cue::default() {
            session.give_cue(first);
        }
        session.start_as_loaded();
        session.warn_of_breakpoints(0);
        session
    }

    /// Takes the place of `old` on the screen. After a reload, which brings its variants made
    /// afresh, the user's own choices stay.
    pub(super) fn take_over(&mut self, old: Self, reloaded: Option<Vec<Variant>>) {
        let cue = self.cue.take();
        self.serial = old.serial;
        if let Some(variants) = reloaded {
            let scenario = &old.subjects[0].setup.scenario;
            let listed: Vec<_> = scenario.breakpoints.iter().map(|text| text.parse()).collect();
            let typed = old.breakpoints.into_iter().filter(|at| !listed.contains(&Ok(at.clone())));
            typed.for_each(|condition| self.add_breakpoint(condition));
            if scenario.dashboard == self.subjects[0].setup.scenario.dashboard {
                (self.state, self.speed) = (old.state.halted(), old.speed);
            }
            let edits = self.carry_over(&old.lanes, &variants);
            self.tell(format!("the scenario changed on disk, and was reloaded{edits}"));
        } else {
            cue.into_iter().for_each(|cue| self.give_cue(cue));
        }
        self.focus = old.focus;
        self.warn_of_breakpoints(0);
    }

    fn restart(&mut self) {
        let again = |lane: &Lane| {
            self.new_lane(lane.variant.clone(), &lane.run.inputs.edits, self.lanes.len())
        };
        self.start_with(self.lanes.iter().map(again).collect());
    }

    fn start_as_loaded(&mut self) {
        let variants = self.subjects.iter().enumerate().map(Variant::original);
        self.start_with(
            variants.map(|variant| self.new_lane(variant, &[], self.subjects.len())).collect(),
        );
    }

    fn start_with(&mut self, lanes: Vec<Lane>) {
        self.lanes = lanes;
        self.captions = Captions::new(&self.subjects[0].setup.scenario.captions);
        self.halt();
        self.show_captions_due(Mode::Playing);
    }

    fn budget(&self) -> usize {
        self.options.history_budget.unwrap_or(DEFAULT_HISTORY_BUDGET)
    }

    fn add_breakpoint(&mut self, condition: Condition) {
        if !self.breakpoints.contains(&condition) {
            self.breakpoints.push(condition);
        }
    }

    /// Says which of the breakpoints from this one on cannot fire on any side, as things stand.
    fn warn_of_breakpoints(&mut self, first: usize) {
        let warning = |condition: &Condition| {
            let whys: Option<Vec<_>> =
                self.runs().map(|run| condition.obstacle(run.simulation())).collect();
            Some(format!("breakpoint `{condition}`: {}", whys?.pop()?))
        };
        let warnings: Vec<_> = self.breakpoints.iter().skip(first).filter_map(warning).collect();
        if !warnings.is_empty() {
            self.refuse(warnings.join("; "));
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

    pub(super) fn tell(&mut self, text: impl Into<String>) {
        self.serial += 1;
        self.notice = Some(Notice { serial: self.serial, text: text.into(), is_error: false });
    }

    pub(super) fn refuse(&mut self, text: impl Into<String>) {
        self.serial += 1;
        self.notice = Some(Notice { serial: self.serial, text: text.into(), is_error: true });
    }

    /// Each side's name and exact report at this point.
    pub fn reports(&self) -> Vec<(String, Report)> {
        self.names().into_iter().zip(self.runs().map(|run| report(run, None))).collect()
    }

    pub fn snapshot(&mut self) -> Snapshot {
        self.is_cue_sent = true;
        let last_worker = self.run().simulation().workers().len().saturating_sub(1) as u32;
        let worker = self.focus.worker.min(last_worker);
        let focus = Focus { side: self.side(), worker, ..self.focus.clone() };
        let (names, compared_since) = (self.names(), self.compared_since());
        let moving = self.state.is_moving();
        let side = |((index, lane), name): ((usize, &mut Lane), String)| {
            let (variant, is_focused) = (&lane.variant, index == focus.side);
            let wanted =
                Wanted { name, variant, focus: &focus, is_focused, compared_since, moving };
            lane.details.side(&lane.run, &wanted)
        };
        Snapshot {
            sides: self.lanes.iter_mut().enumerate().zip(names).map(side).collect(),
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
            advice: self.consultation.as_ref().map(Consultation::status),
            is_twin: false,
            serving: self.mirror.as_ref().map(|mirror| mirror.address.clone()),
            is_edit_pending: self.mirror.as_ref().is_some_and(|mirror| mirror.pending_edits > 0),
            compared_since,
            focus,
        }
    }

    fn timeline(&mut self) -> super::Timeline {
        let side = self.side();
        let mut timeline = self.lanes[side].run.timeline();
        if let Some(other) = self.lanes.get_mut(1 - side).map(|lane| lane.run.timeline()) {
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
        self.take_inquiry().into_iter().for_each(|inquiry| inquiry());
        if let Some((side, variation)) = self.take_variation() {
            match variation.load(&mut |_| ()) {
                Ok(variant) => self.add_variant(side, variant),
                Err(error) => self.refuse(error),
            }
        }
        while self.work() {}
    }

    /// Plays for this much real time; flat out, to the end or the next stop.
    pub fn play(&mut self, real: std::time::Duration) {
        self.elapse(real);
        while self.work() {}
    }
}
