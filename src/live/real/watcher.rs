//! Plays, pauses and rewinds what has been seen of real servers.

use std::sync::Arc;
use std::time::Duration;

use super::Heard;
use super::breakpoints::{Search, refusal};
use super::fold::Fold;
use super::past::Past;
use super::side::{Heading, address, side};
use crate::base::text::{duration, plural};
use crate::base::time::{END_OF_TIME, Nanos, SECOND, round_nanos};
use crate::condition::Scope;
use crate::live::session::any_of;
use crate::live::{
    Command, Condition, Cue, Focus, Loadable, Notice, Options, Playback, Player, Snapshot, Speed,
    Stop, Timeline,
};
use crate::scrape::Reading;

const DEFAULT_HISTORY_BUDGET: usize = 64 << 20;
/// A replay skips a longer silence.
const LONGEST_SILENCE_IN_TICKS: u64 = 15;

pub struct Watcher {
    heading: Heading,
    fold: Fold,
    past: Past,
    now: Nanos,
    /// Breakpoints look at the frames from this time on.
    unseen_from: Nanos,
    mode: Mode,
    speed: Speed,
    focus: Focus,
    breakpoints: Vec<Condition>,
    stop: Option<Stop>,
    cue: Option<Cue>,
    notice: Option<Notice>,
    /// Numbers cues and notices.
    pub(in crate::live) serial: u64,
}

enum Mode {
    Paused,
    Playing,
    /// Keeping up with the present.
    Following,
    /// Keeping up with it until one of these fires.
    Awaiting(Vec<Condition>),
}

impl Watcher {
    /// Servers that are scraped every `tick` from the Unix time `origin` on.
    pub fn live(servers: &[String], origin: f64, tick: Nanos, options: &Options) -> Self {
        let name = match servers {
            [only] => address(only).into(),
            _ => plural(servers.len() as u64, "server"),
        };
        let mut watcher = Self::of_files(name, Fold::new(origin, tick), true, options);
        watcher.heading.is_live = true;
        watcher.mode = if options.paused { Mode::Paused } else { Mode::Following };
        servers.iter().for_each(|name| _ = watcher.add_server(name));
        watcher
    }

    pub(super) fn of_files(name: String, fold: Fold, is_timed: bool, options: &Options) -> Self {
        let mut watcher = Self {
            heading: Heading { name, is_live: false, is_timed, setup: Arc::default() },
            fold,
            past: Past::new(options.history_budget.unwrap_or(DEFAULT_HISTORY_BUDGET)),
            now: 0,
            unseen_from: 0,
            mode: if options.paused { Mode::Paused } else { Mode::Playing },
            speed: options.speed.unwrap_or_default(),
            focus: Focus::default(),
            breakpoints: Vec::new(),
            stop: None,
            cue: None,
            notice: None,
            serial: 0,
        };
        options.breakpoints.iter().for_each(|it| watcher.add_breakpoint(it.clone()));
        watcher
    }

    pub(super) fn add_server(&mut self, name: &str) -> usize {
        self.fold.add_server(name.into())
    }

    pub(super) fn take_scrape(&mut self, server: usize, at: f64, reading: Result<Reading, String>) {
        self.fold.hear(server, at, reading);
        self.take_frames();
    }

    pub(super) fn end_files(&mut self, end: f64, mut warnings: Vec<String>) {
        self.fold.close(end);
        self.take_frames();
        if self.past.start() > 0 {
            let kept = duration(self.past.end() - self.past.start());
            warnings.push(format!("only the last {kept} fit in memory; raise --history-mb"));
        }
        Arc::make_mut(&mut self.heading.setup).warnings = warnings;
    }

    pub fn twin(&self) -> Loadable {
        let seen = self.fold.servers.iter().map(|server| server.seen.clone());
        super::twin::loadable(&self.heading.name, seen.collect())
    }

    /// Says whether there is something new to show.
    pub fn hear(&mut self, heard: Heard) -> bool {
        let before = (self.past.frames.len(), self.past.end(), self.serial);
        match heard {
            Heard::Scrape { server, at, reading } => {
                self.take_scrape(server, at, reading.map(|it| *it));
                self.fold.close_if_complete(at);
            }
            Heard::Time(now) => self.fold.advance(now),
            Heard::RecordingFailed(why) => {
                let warning = format!("the recording has stopped: {why}");
                Arc::make_mut(&mut self.heading.setup).warnings.push(warning.clone());
                self.refuse(warning);
            }
        }
        self.take_frames();
        if matches!(self.mode, Mode::Following | Mode::Awaiting(_)) {
            self.play_to(self.past.end());
        }
        before != (self.past.frames.len(), self.past.end(), self.serial)
    }

    fn take_frames(&mut self) {
        let is_first = self.past.frames.is_empty() && !self.fold.closed.is_empty();
        self.fold.closed.drain(..).for_each(|frame| self.past.push(frame));
        if is_first {
            self.warn_of_breakpoints(0);
        }
        if self.now < self.past.start() {
            (self.now, self.stop) = (self.past.start(), None);
        }
    }

    /// Lets real time pass, and says whether there is something new to show.
    pub fn elapse(&mut self, real: Duration) -> bool {
        if !self.is_playing() {
            return false;
        }
        let (tick, shown) = (self.fold.tick, self.now / self.fold.tick);
        let stride = match self.speed {
            Speed::Times(times) => round_nanos(real.as_secs_f64() * times * SECOND as f64),
            Speed::FlatOut => END_OF_TIME,
        };
        let next = self.frame_time(self.past.count_until(self.now)).unwrap_or(0);
        if next > self.now + stride.max(LONGEST_SILENCE_IN_TICKS * tick) {
            self.tell(format!("skipped {} with no scrapes", duration(next - self.now)));
            self.now = next - tick;
        }
        self.play_to((self.now + stride).min(self.past.end()));
        self.now / tick != shown || !self.is_playing()
    }

    fn frame_time(&self, index: usize) -> Option<Nanos> {
        self.past.frames.get(index).map(|frame| frame.at)
    }

    /// Or to the first breakpoint on the way.
    fn play_to(&mut self, target: Nanos) {
        let sought =
            if let Mode::Awaiting(sought) = &self.mode { sought } else { &self.breakpoints };
        let first = self.past.frames.partition_point(|frame| frame.at < self.unseen_from);
        if self.run_to(&sought.clone(), first..self.past.count_until(target)) {
            return;
        }
        if !self.past.frames.is_empty() {
            (self.now, self.unseen_from) = (target, target + 1);
        }
        if self.heading.is_live && target == self.past.end() && self.is_playing() {
            self.mode = Mode::Following;
        }
    }

    /// Pauses at the first of these frames at which a condition fires, if there is one.
    fn run_to(&mut self, sought: &[Condition], mut frames: impl Iterator<Item = usize>) -> bool {
        let (search, past) = (Search::new(sought, self.fold.order()), &self.past);
        let found = frames.find_map(|index| {
            let frame = &past.frames[index];
            Some((frame.at, search.stop_at(frame, past.before(index))?))
        });
        let Some((at, (stop, worker))) = found else { return false };
        self.seek(at);
        self.serial += 1;
        self.cue = Some(Cue { serial: self.serial, worker, ..Cue::default() });
        self.stop = Some(stop);
        true
    }

    fn seek(&mut self, time: Nanos) {
        self.now = time.clamp(self.past.start(), self.past.end());
        (self.unseen_from, self.mode, self.stop) = (self.now + 1, Mode::Paused, None);
    }

    fn resume(&mut self) {
        let is_present = self.heading.is_live && self.now == self.past.end();
        (self.mode, self.stop) = (if is_present { Mode::Following } else { Mode::Playing }, None);
    }

    fn search(&mut self, condition: Option<Condition>, forwards: bool) {
        let sought = match condition {
            None if !self.breakpoints.is_empty() => self.breakpoints.clone(),
            _ => vec![condition.unwrap_or_else(Condition::preemption)],
        };
        if let Some(why) = sought.iter().find_map(refusal) {
            return self.refuse(why);
        }
        if !forwards {
            let earlier = 0..self.past.frames.partition_point(|frame| frame.at < self.now);
            if !self.run_to(&sought, earlier.rev()) {
                self.tell(format!("no {} before this", any_of(&sought)));
            }
            return;
        }
        if self.run_to(&sought, self.past.count_until(self.now)..self.past.frames.len()) {
            return;
        }
        if self.heading.is_live {
            self.seek(self.past.end());
            self.tell(format!("waiting for {}", any_of(&sought)));
            self.mode = Mode::Awaiting(sought);
        } else {
            self.tell(format!("no {} from here to the end", any_of(&sought)));
        }
    }

    fn add_breakpoint(&mut self, condition: Condition) {
        match refusal(&condition) {
            Some(why) => self.refuse(why),
            None if self.breakpoints.contains(&condition) => {}
            None => self.breakpoints.push(condition),
        }
    }

    /// Says so if one of the breakpoints from this one on names a worker that there is not.
    fn warn_of_breakpoints(&mut self, first: usize) {
        let workers = self.fold.engines.len() as u32;
        let is_absent = |it: &&Condition| matches!(it.scope, Scope::Worker(id) if id >= workers);
        if let Some(condition) = self.breakpoints.iter().skip(first).find(is_absent) {
            let last = workers.saturating_sub(1);
            self.refuse(format!("breakpoint `{condition}`: the last worker so far is w{last}"));
        }
    }

    fn is_finished(&self) -> bool {
        !self.heading.is_live && self.unseen_from > self.past.end()
    }

    fn tell(&mut self, text: String) {
        self.serial += 1;
        self.notice = Some(Notice { serial: self.serial, text, is_error: false });
    }

    fn refuse(&mut self, text: String) {
        self.serial += 1;
        self.notice = Some(Notice { serial: self.serial, text, is_error: true });
    }
}

impl Player for Watcher {
    fn perform(&mut self, command: Command) {
        let shown = self.past.count_until(self.now);
        match command {
            Command::TogglePause if matches!(self.mode, Mode::Paused) => self.resume(),
            Command::Pause | Command::TogglePause => self.mode = Mode::Paused,
            Command::Resume => self.resume(),
            Command::SetSpeed(speed) => self.speed = speed,
            Command::Faster => self.speed = self.speed.faster(),
            Command::Slower => self.speed = self.speed.slower(),
            Command::StepPass(_) | Command::StepEvent => {
                self.seek(self.frame_time(shown).unwrap_or(self.now));
            }
            Command::StepBack(_) => {
                self.seek(self.frame_time(shown.saturating_sub(2)).unwrap_or(0))
            }
            Command::Seek(time) => self.seek(time),
            Command::SeekEarliest => self.seek(0),
            Command::Restart => {
                self.seek(0);
                self.unseen_from = 0;
                self.resume();
            }
            Command::SeekLatest => {
                self.seek(END_OF_TIME);
                if self.heading.is_live {
                    self.resume();
                }
            }
            Command::RunToNext(condition) => self.search(condition, true),
            Command::BackToPrevious(condition) => self.search(condition, false),
            Command::AddBreakpoint(condition) => {
                let first = self.breakpoints.len();
                self.add_breakpoint(condition);
                self.warn_of_breakpoints(first);
            }
            Command::RemoveBreakpoint(index) if index < self.breakpoints.len() => {
                self.breakpoints.remove(index);
            }
            Command::ClearBreakpoints => self.breakpoints.clear(),
            Command::Focus(focus) => self.focus = focus,
            // The rest are for a simulation, and the dashboard does not offer them here.
            _ => {}
        }
    }

    fn play(&mut self, real: Duration) {
        self.elapse(real);
    }

    fn is_playing(&self) -> bool {
        matches!(self.mode, Mode::Playing) && !self.is_finished()
    }

    fn snapshot(&mut self) -> Snapshot {
        let Self { heading, fold, past, now, .. } = &*self;
        let worker = self.focus.worker.min(fold.engines.len().saturating_sub(1) as u32);
        let focus = Focus { side: 0, worker, ..self.focus.clone() };
        Snapshot {
            sides: vec![side(heading, fold, past, *now, &focus)],
            focus,
            playback: Playback {
                now: *now,
                paused: matches!(self.mode, Mode::Paused),
                speed: self.speed,
                searching: matches!(self.mode, Mode::Awaiting(_)),
                finished: self.is_finished(),
                looking_back: matches!(self.mode, Mode::Paused | Mode::Playing),
            },
            timeline: Timeline {
                start: past.start(),
                visited: past.end(),
                end: past.end(),
                end_is_known: true,
                marks: past.marks(),
                history_bytes: past.bytes,
            },
            breakpoints: self.breakpoints.clone(),
            stop: self.stop.clone(),
            cue: self.cue,
            notice: self.notice.clone(),
            ..Snapshot::default()
        }
    }
}
