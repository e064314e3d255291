//! The keys that matter most here and now. Each can be clicked.

use ratatui::layout::Rect;
use ratatui::style::Stylize;
use ratatui::text::Line;

use crate::base::text::plural;
use crate::tui::action::{Action, Arrange, Dialog, Document, Explore, Move, Play, Scale, Target};
use crate::tui::keys;
use crate::tui::state::View;
use crate::tui::theme::Ink;
use crate::tui::view::{CHARTS_PANEL, Scene};
use crate::tui::widget::rect::{Cut, cells};
use crate::tui::widget::{Canvas, Shown};

pub fn draw(canvas: &mut Canvas, mut area: Rect, scene: Scene) {
    let playback = scene.snapshot.playback;
    let has_cursor = scene.state.cursor.is_some() && canvas.regions.shows(CHARTS_PANEL);
    let is_enlarged = scene.state.panels.enlarged.is_some_and(|name| canvas.regions.shows(name));
    let absent = canvas.regions.panels.iter().filter(|panel| panel.1 != Shown::Yes).count();
    let absent_words = format!("+{}", plural(absent as u64, "panel"));
    let hint = |action| {
        let (key, word) = match (keys::hint(action), action) {
            ((key, _), Action::Play(Play::TogglePause)) if playback.paused => (key, "resume"),
            ((key, _), Action::Inspect) if scene.state.inspector.is_some() => (key, "jump there"),
            ((key, _), Action::Play(Play::Twin)) if scene.snapshot.is_twin => (key, "real servers"),
            ((key, _), Action::Play(Play::Latest)) => (key, "live"),
            ((key, _), Action::Move(Move::Left)) => (key, "earlier pass"),
            ((key, _), Action::Arrange(Arrange::WholeRun)) => (key, "whole run"),
            ((key, _), Action::Inspect) if has_cursor => (key, "go there"),
            (_, Action::Move(Move::Right)) if has_cursor => ("← →", "move"),
            (_, Action::Move(Move::Down)) if has_cursor => ("↑ ↓", "chart"),
            ((key, _), Action::Explore(Explore::EnlargeNext)) if is_enlarged => (key, "next panel"),
            ((key, _), Action::Open(Dialog::Panels)) if absent > 0 => (key, &*absent_words),
            ((key, _), Action::Open(Dialog::Scenarios)) if scene.snapshot.caption.is_none() => {
                (key, "guided tour")
            }
            (hint, _) => hint,
        };
        Line::from(vec![key.fg(Ink::Accent).bold(), format!(" {word}").fg(Ink::Dim)])
    };
    let panels = (absent > 0 && !is_enlarged).then_some(Action::Open(Dialog::Panels));
    for action in [Action::Quit, Action::Open(Dialog::Help)].into_iter().chain(panels) {
        let line = hint(action);
        let used = canvas.text_right(area.cut_right(cells(line.width() + 2)), line);
        canvas.on_click(used, action);
    }
    let mut actions = match (has_cursor, is_enlarged) {
        (true, _) => {
            vec![Action::Move(Move::Right), Action::Inspect, Action::Back, Action::Move(Move::Down)]
        }
        (_, true) => vec![Action::Explore(Explore::EnlargeNext), Action::Back],
        _ => Vec::new(),
    };
    let usual: Vec<_> =
        self::actions(scene).into_iter().filter(|it| !actions.contains(it)).collect();
    actions.extend(usual);
    actions.retain(|&action| keys::is_offered(action, scene.snapshot));
    for action in actions {
        let Some(used) = canvas.append(&mut area, hint(action)) else { break };
        canvas.on_click(used, action);
        area.cut_left(2);
    }
}

/// In the order in which room is given to them.
fn actions(Scene { state, snapshot, side }: Scene) -> Vec<Action> {
    use Action::{Back, Inspect, Open};
    let (run, arrange) = (Action::Play, Action::Arrange);
    let mut actions = vec![match snapshot.playback.finished {
        true => run(Play::Restart),
        false => run(Play::TogglePause),
    }];
    if snapshot.caption.as_ref().is_some_and(|caption| caption.chapter.is_some()) {
        actions.extend([run(Play::NextChapter), run(Play::PreviousChapter)]);
    }
    let steps = [run(Play::StepPass), run(Play::StepBack)];
    let speeds = [run(Play::Faster), run(Play::Slower)];
    let (filter, what_if) = (Open(Dialog::Filter), Open(Dialog::WhatIf));
    let track = run(Play::ToNext(Target::SelectedRequest));
    let save = Open(Dialog::Write(Document::Scenario));
    let (cursor, enlarge) =
        (Action::Explore(Explore::ToggleCursor), Action::Explore(Explore::EnlargeNext));
    if let Some(real) = &side.real {
        let is_past = snapshot.playback.looking_back;
        actions.extend((real.is_live && is_past).then_some(run(Play::Latest)));
        let is_moving = is_past && !snapshot.playback.paused && !snapshot.playback.finished;
        actions.extend(if is_moving { speeds } else { [steps[1], Open(Dialog::Breakpoints)] });
        actions.extend((is_past && !is_moving).then_some(steps[0]));
        actions.extend([run(Play::Twin), if state.view == View::Cluster { Inspect } else { Back }]);
        actions.extend([run(Play::ToNext(Target::Preemption)), cursor, enlarge]);
        actions.extend([arrange(Arrange::WholeRun), Open(Dialog::GoTo), Open(Dialog::Palette)]);
        return actions;
    }
    // Advice is offered once there is something to ask about.
    let is_wanted = side.totals.misses > 0 || snapshot.is_twin || state.view == View::Report;
    let may_advise =
        snapshot.serving.is_none() && snapshot.caption.is_none() && snapshot.sides.len() < 2;
    actions.extend(
        (is_wanted && may_advise && state.inspector.is_none()).then_some(Open(Dialog::Advice)),
    );
    actions.extend(snapshot.is_twin.then_some(run(Play::Twin)));
    match state.view {
        _ if state.inspector.is_some() => actions.extend([Inspect, Back, track]),
        View::Cluster => {
            let is_watching = !snapshot.playback.paused && snapshot.caption.is_none();
            actions.extend(
                (is_watching && snapshot.serving.is_none()).then_some(Open(Dialog::Scenarios)),
            );
            actions.extend(if snapshot.playback.paused { steps } else { speeds });
            actions.extend(state.workers.shows_heat_map(side).then_some(arrange(Arrange::HeatMap)));
            actions.extend([Inspect, run(Play::ToNext(Target::Preemption)), what_if, cursor]);
        }
        View::Worker => {
            actions.extend(steps);
            actions.push(Inspect);
            actions.extend((side.workers.len() > 1).then_some(Action::Move(Move::Right)));
            actions.extend([run(Play::StepEvent), Back, track]);
        }
        View::Requests => {
            actions.extend([
                Inspect,
                filter,
                arrange(Arrange::NextSort),
                arrange(Arrange::Reverse),
            ]);
        }
        View::Router => actions.extend([Inspect, run(Play::StepEvent), what_if]),
        View::Report => actions.extend([Open(Dialog::Write(Document::Report)), run(Play::FlatOut)]),
        View::Schedule => {
            actions.extend(steps);
            actions.extend([Scale::Out, Scale::In].map(Action::Rescale));
            actions.extend((!state.schedule.all_workers).then_some(Action::Rescale(Scale::Time)));
            actions.extend((side.workers.len() > 1).then_some(Action::Rescale(Scale::Workers)));
            actions.extend([Action::Move(Move::Left), arrange(Arrange::WholeRun), Inspect]);
        }
        View::Compare => {
            actions.extend([what_if, arrange(Arrange::OtherSide), run(Play::Unfork), save, cursor]);
        }
    }
    let others = [what_if, enlarge, run(Play::Fork), Open(Dialog::Breakpoints), Open(Dialog::GoTo)];
    let last = [Open(Dialog::Scenarios), Open(Dialog::Palette)];
    for action in [&steps[..], &speeds, &others, &last].concat() {
        if !actions.contains(&action) {
            actions.push(action);
        }
    }
    actions
}
