//! The first two rows: what is running, where it has got to, and the views.

use ratatui::layout::Rect;
use ratatui::style::Stylize;
use ratatui::text::{Line, Span};

use crate::base::text::{count, number, percent};
use crate::live::real::Real;
use crate::live::{Playback, Side, Speed};
use crate::timing;
use crate::tui::action::{Action, Arrange, Dialog, Play};
use crate::tui::keys;
use crate::tui::state::View;
use crate::tui::theme::Ink;
use crate::tui::view::Scene;
use crate::tui::view::vocabulary::{SIDES, keyword};
use crate::tui::widget::rect::{Cut, cells};
use crate::tui::widget::{Canvas, format};

/// The room that the title keeps, as long as the mode and the pass count fit beside it.
const TITLE_WIDTH: usize = 18;

pub fn status(canvas: &mut Canvas, mut area: Rect, Scene { snapshot, side, .. }: Scene) {
    let playback = snapshot.playback;
    let speed = match playback.speed {
        Speed::Times(times) => format!("{}×", number(times)),
        Speed::FlatOut => "max".into(),
    };
    // Padded, so that nothing shifts as the figures grow.
    let mut parts = vec![
        (mode(playback, side.real.as_ref()), Action::Play(Play::TogglePause)),
        (format::clock(playback.now).bold(), Action::Open(Dialog::GoTo)),
        (format!("{speed:>4}").into(), Action::Open(Dialog::Speed)),
        (format!("pass {:<6}", count(side.passes)).fg(Ink::Dim), Action::Play(Play::StepPass)),
    ];
    if let Some(real) = &side.real {
        parts[1].0 = format::whole_clock(playback.now).bold();
        // The present comes at its own speed, and there are no passes to count.
        parts.truncate(if playback.looking_back { 3 } else { 2 });
        let time = real.unix_time.map(|time| format::time_of_day(time).fg(Ink::Dim));
        parts.extend(time.map(|time| (time, Action::Nothing)));
    }
    let width = |parts: &[(Span, Action)]| parts.iter().map(|p| p.0.width() + 2).sum::<usize>();
    while parts.len() > 2 && width(&parts) + TITLE_WIDTH > area.width.into() {
        parts.remove(parts.len() - 2);
    }
    let mut right = area.cut_right(cells(width(&parts) - 2));
    for (span, action) in parts {
        let used = canvas.text(right.cut_left(cells(span.width())), span);
        canvas.on_click(used, action);
        right.cut_left(2);
    }

    area.cut_right(2);
    canvas.append(&mut area, ["kvscope".fg(Ink::Accent).bold(), "  ".into()].to_vec());
    if side.real.is_some() {
        canvas.append(&mut area, vec![" REAL ".fg(Ink::Good).reversed().bold(), " ".into()]);
        canvas.text(area, side.name.as_str().bold());
        return;
    }
    let mut action = Action::Open(Dialog::Scenarios);
    if let Some((letter, ink)) = SIDES.get(snapshot.focus.side).filter(|_| snapshot.sides.len() > 1)
    {
        canvas
            .append(&mut area, vec![format!(" {letter} ").fg(*ink).reversed().bold(), " ".into()]);
        action = Action::Arrange(Arrange::OtherSide);
    }
    let title = canvas.text(area, side.name.as_str().bold());
    canvas.on_click(title, action);
    area.cut_left(title.width);
    canvas.append(&mut area, " · simulated".fg(Ink::Dim));
}

fn mode(playback: Playback, real: Option<&Real>) -> Span<'static> {
    match playback {
        Playback { searching: true, .. } if real.is_some() => "● live, to a stop".fg(Ink::Good),
        Playback { looking_back: false, .. } if real.is_some() => "● live".fg(Ink::Good),
        Playback { searching: true, .. } => "▸▸ seeking".fg(Ink::Accent).bold(),
        Playback { finished: true, paused: true, .. } => {
            "■ finished, paused".fg(Ink::Accent).bold()
        }
        Playback { finished: true, .. } => "■ finished".fg(Ink::Accent).bold(),
        Playback { paused: true, .. } => " paused ".fg(Ink::Queue).reversed().bold(),
        Playback { looking_back: true, .. } => "▶ replaying".fg(Ink::Queue),
        _ => "▶ running".fg(Ink::Good),
    }
}

pub fn tabs(canvas: &mut Canvas, mut area: Rect, Scene { state, snapshot, side }: Scene) {
    let is_narrow = area.width < 66;
    for view in View::available(snapshot) {
        let (key, name) = keys::hint(Action::Show(view));
        let tab = match view == state.view {
            true => vec![format!(" {key} {name} ").fg(Ink::Accent).reversed().bold()],
            false if is_narrow => vec![format!(" {key} ").fg(Ink::Accent)],
            false => vec![format!(" {key} ").fg(Ink::Accent), format!("{name} ").fg(Ink::Dim)],
        };
        if let Some(used) = canvas.append(&mut area, tab) {
            canvas.on_click(used, Action::Show(view));
        }
    }
    area.cut_left(2);

    let mut notes: Vec<Span> = Vec::new();
    if let Some(loading) = &snapshot.loading {
        let done = loading.fraction.map(percent).unwrap_or_default();
        notes.push(format!("loading {done}").fg(Ink::Accent));
    }
    notes.extend(snapshot.serving.iter().map(|address| address.as_str().fg(Ink::Good)));
    match &snapshot.breakpoints[..] {
        [] => {}
        [only] => notes.push(format!("● {only}").fg(Ink::Queue)),
        all => notes.push(format!("● {} breakpoints", all.len()).fg(Ink::Queue)),
    }
    notes.extend(setup_notes(side, state.worker).map(|note| note.fg(Ink::Dim)));
    let mut line = Line::default();
    for note in notes {
        let gap = if line.spans.is_empty() { "" } else { " · " };
        if line.width() + gap.len() + note.width() <= area.width.into() {
            line.extend([gap.fg(Ink::Faint), note]);
        }
    }
    canvas.text_right(area, line);
}

/// The selected worker's engine and router, and the hardware if the timing has any.
fn setup_notes(side: &Side, worker: u32) -> impl Iterator<Item = String> {
    if let Some(identity) = side.real_engine(worker).and_then(|it| it.identity.clone()) {
        return [Some(keyword(Some(identity.kind))), identity.model, identity.role]
            .into_iter()
            .flatten();
    }
    let group = side.groups.get(side.workers.get(worker as usize).map_or(0, |it| it.group));
    let engine = group.map(|group| keyword(group.engine.kind));
    let router = group.map(|group| format!("{} router", keyword(group.router.kind)));
    let deployment = group.and_then(|_| timing::deployment(&side.setup.scenario.timing).ok()?);
    let hardware = deployment.map(|it| format!("{} on {}", it.model_name, it.gpu_name));
    [engine, router, hardware].into_iter().flatten()
}
