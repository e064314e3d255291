//! Input changes the state, and leaves effects for the driver. Nothing here does I/O.

mod arrange;
mod dialog;
mod explore;
mod navigate;
mod run;
mod schedule;

use crossterm::event::{Event, MouseButton, MouseEventKind};
use ratatui::layout::Position;

pub use self::dialog::parse_time;
use super::action::{Action, Arrange, Effect, Explore, Move, Play};
use super::keys;
use super::state::{State, View};
use super::widget::Regions;
use crate::live::schedule::ScheduleQuery;
use crate::live::{Command, Snapshot};
use crate::scenario::ScheduleSettings;

/// Handles one event from the terminal.
pub fn on_input(state: &mut State, snapshot: &Snapshot, event: Event) -> Vec<Effect> {
    let action = action_for(&state.regions, &event);
    let mut update = Update { state, snapshot, effects: Vec::new() };
    match event {
        Event::Key(key) if !key.is_release() => {
            update.state.message = None;
            if !update.type_key(key) {
                update.perform(action);
            }
        }
        Event::Paste(text) => update.type_text(&text),
        Event::Mouse(_) => update.perform(action),
        Event::Resize(..) => update.effects.push(Effect::Redraw),
        _ => {}
    }
    update.effects
}

/// Takes up what a new snapshot says: its cue, its notice, and where the selection has gone.
pub fn on_snapshot(state: &mut State, snapshot: &Snapshot) {
    if let Some(cue) = snapshot.cue.filter(|cue| state.seen.cue != Some(cue.serial)) {
        state.seen.cue = Some(cue.serial);
        if let Some(view) = cue.view {
            state.show(view);
        }
        if snapshot.stop.is_some() && cue.request != state.request {
            state.seen.stopped_on = cue.request;
        }
        state.side = cue.side.unwrap_or(state.side);
        state.worker = cue.worker.unwrap_or(state.worker);
        if let Some(ScheduleSettings { all_workers, span }) = cue.schedule {
            let (by_time, span) = (span.is_some(), span.map(|span| span.0));
            state.schedule = ScheduleQuery { all_workers, by_time, span, ..Default::default() };
            state.whole_run = false;
        }
        if cue.request.is_some() || cue.deselects {
            (state.request, state.decisions.role) = (cue.request, None);
        }
    }
    // A stop selects a request to explain itself, and that reason ends once the run plays on.
    let plays = !snapshot.playback.paused && state.inspector.is_none();
    if state.seen.stopped_on.take_if(|_| plays).is_some_and(|id| state.request == Some(id)) {
        state.deselect();
    }
    if let Some(notice) = snapshot.notice.as_ref().filter(|n| state.seen.notice != Some(n.serial)) {
        state.seen.notice = Some(notice.serial);
        if notice.is_error { state.complain(&notice.text) } else { state.say(&notice.text) }
    }
    match (std::mem::replace(&mut state.seen.sides, snapshot.sides.len()), snapshot.sides.len()) {
        (..2, 2) => state.show(View::Compare),
        _ if !View::available(snapshot).contains(&state.view) => state.show(View::Cluster),
        _ => {}
    }
    state.side = state.side.min(snapshot.sides.len().saturating_sub(1));
    let Some(side) = snapshot.side() else { return };
    state.worker = state.worker.min(side.workers.len().saturating_sub(1) as u32);
    // A worker that has been removed has no row to select. Its own view stays open.
    if state.view != View::Worker {
        let mut present = side.present_workers().map(|worker| worker.id);
        state.worker =
            present.clone().find(|&id| id >= state.worker).or(present.next_back()).unwrap_or(0);
    }
    if snapshot.focus.request == state.request && state.request.is_some() {
        state.requests.row = side.requests.as_ref().map_or(0, |page| state.request_row(page));
        state.decisions.row = side.router.as_ref().map_or(0, |router| state.decision_row(router));
    }
}

/// Ages the message, and says whether it has gone.
pub fn on_tick(state: &mut State) -> bool {
    let expired = state.message.take_if(|message| {
        message.ticks_left = message.ticks_left.saturating_sub(1);
        message.ticks_left == 0
    });
    expired.is_some()
}

/// What a key or the mouse asks for, given what is on screen.
pub fn action_for(regions: &Regions, event: &Event) -> Action {
    let mouse = match *event {
        Event::Mouse(mouse) => mouse,
        Event::Key(key) if !key.is_release() => {
            return keys::action_for(key).unwrap_or(Action::Nothing);
        }
        _ => return Action::Nothing,
    };
    let position = Position::new(mouse.column, mouse.row);
    let pointed = regions.action_at(position).unwrap_or(Action::Nothing);
    let over_log = regions.log.contains(position);
    match (mouse.kind, pointed) {
        (MouseEventKind::Down(MouseButton::Left), _)
        | (MouseEventKind::Drag(MouseButton::Left), Action::Play(Play::Seek(_))) => pointed,
        (MouseEventKind::Drag(MouseButton::Left), Action::Explore(Explore::ClickChart(time))) => {
            Action::Explore(Explore::DragCursor(time))
        }
        (MouseEventKind::Down(MouseButton::Right), Action::Explore(Explore::Enlarge(name))) => {
            Action::Explore(Explore::Hide(name))
        }
        (MouseEventKind::ScrollUp, _) if over_log => Action::Arrange(Arrange::OlderEvents),
        (MouseEventKind::ScrollDown, _) if over_log => Action::Arrange(Arrange::NewerEvents),
        (MouseEventKind::ScrollUp, _) => Action::Move(Move::Up),
        (MouseEventKind::ScrollDown, _) => Action::Move(Move::Down),
        _ => Action::Nothing,
    }
}

struct Update<'a> {
    state: &'a mut State,
    snapshot: &'a Snapshot,
    effects: Vec<Effect>,
}

impl Update<'_> {
    fn perform(&mut self, action: Action) {
        if self.offer_to_overlay(action) || self.offer_to_cursor(action) {
            return;
        }
        match action {
            Action::Play(Play::Twin) => self.run(Play::Twin),
            _ if !keys::is_offered(action, self.snapshot) => {
                self.state.say("That needs a simulation: these are real servers' metrics.");
            }
            Action::Play(run) => self.run(run),
            Action::Move(direction) => self.move_cursor(direction),
            Action::Select(thing) => self.select(thing),
            Action::Arrange(arrange) => self.arrange(arrange),
            Action::Rescale(scale) => self.rescale(scale),
            Action::Explore(explore) => self.explore(explore),
            Action::Open(dialog) => self.open(dialog),
            Action::Show(view) if View::available(self.snapshot).contains(&view) => {
                self.state.show(view);
            }
            Action::Show(_) => self.state.say("There is one run. Press f to fork it and compare."),
            Action::NextView | Action::PreviousView => {
                let views = View::available(self.snapshot);
                self.state.show(cycle(&views, self.state.view, action == Action::NextView));
            }
            Action::Inspect => self.inspect(),
            Action::Back => self.back(),
            Action::Redraw => self.effects.push(Effect::Redraw),
            Action::Suspend => self.effects.push(Effect::Suspend),
            Action::Quit => self.effects.push(Effect::Quit),
            Action::Nothing => {}
        }
    }

    fn send(&mut self, command: Command) {
        self.effects.push(Effect::Send(command));
    }
}

impl State {
    pub(super) fn show(&mut self, view: View) {
        self.view = view;
        self.trail.clear();
        self.inspector = None;
        self.scroll = 0;
        self.panels.enlarged = None;
        self.log.scroll = 0;
    }
}

/// The item after or before `current`, going round.
fn cycle<T: Copy + PartialEq>(items: &[T], current: T, forwards: bool) -> T {
    let place = items.iter().position(|&item| item == current).unwrap_or(0);
    items[(place + if forwards { 1 } else { items.len() - 1 }) % items.len()]
}
