//! The one thing most worth saying: an error, a stop, a caption, or else what to watch for.

use ratatui::layout::{Margin, Rect};
use ratatui::style::Stylize;
use ratatui::text::Line;

use crate::live::{CaptionShown, Chapter, Side, Snapshot};
use crate::tui::state::State;
use crate::tui::theme::Ink;
use crate::tui::view::Scene;
use crate::tui::widget::rect::{Cut, cells};
use crate::tui::widget::{Canvas, format};

pub struct Banner {
    /// With none, it is a quiet line and not a box.
    title: Option<String>,
    pub text: String,
    ink: Ink,
}

pub fn current(state: &State, snapshot: &Snapshot) -> Option<Banner> {
    let side = snapshot.side()?;
    let boxed = |title: &str, text: &String, ink| Banner {
        title: Some(title.into()),
        text: text.clone(),
        ink,
    };
    let quiet = |text: String, ink| Banner { title: None, text, ink };
    let first_view = side.setup.scenario.dashboard.view.unwrap_or_default();
    let at_home = state.view == first_view && state.inspector.is_none();
    let warnings = Some(&side.setup.warnings).filter(|all| at_home && !all.is_empty());
    let description = side.setup.scenario.description.as_ref().filter(|_| at_home);
    let candidates = [
        snapshot
            .load_error
            .as_ref()
            .map(|e| boxed("Not loaded; this run is kept", e, Ink::Trouble)),
        side.stall.as_ref().map(|why| boxed("The run has stalled", why, Ink::Trouble)),
        snapshot
            .stop
            .as_ref()
            .map(|s| boxed(&format!("Stopped: {}", s.condition), &s.text, Ink::Queue)),
        snapshot.caption.as_ref().map(|it| boxed(&heading(it), &it.text, Ink::Accent)),
        silence(side).map(|text| quiet(text, Ink::Trouble)),
        warnings.map(|all| quiet(format!("warning: {}", all.join("; ")), Ink::Warning)),
        description.map(|text| quiet(text.replace('\n', " "), Ink::Dim)),
    ];
    candidates.into_iter().flatten().find(|banner| state.dismissed.as_ref() != Some(&banner.text))
}

/// Why a real server has no data.
fn silence(side: &Side) -> Option<String> {
    let engines = side.real.as_ref()?.engines.iter().enumerate();
    let mut silent = engines.filter_map(|(id, it)| Some((id, it.trouble.as_ref()?)));
    let (id, why) = silent.next()?;
    Some(match silent.count() {
        0 => format!("no data from w{id}: {why}"),
        others => format!("no data from w{id}, or {others} more: {why}"),
    })
}

fn heading(caption: &CaptionShown) -> String {
    match &caption.chapter {
        Some(Chapter { title, number, of }) => format!("{number} of {of}: {title}"),
        None => format!("{} of {}", caption.number, caption.of),
    }
}

/// Takes its rows from the bottom of `area`.
pub(super) fn draw(canvas: &mut Canvas, area: &mut Rect, Scene { state, snapshot, side }: Scene) {
    let Some(Banner { title, text, ink }) = current(state, snapshot) else { return };
    let lines = |margins: u16| format::wrap(&text, area.width.saturating_sub(margins));
    match title {
        Some(title) => {
            let lines = lines(4);
            let place = area.cut_bottom(cells(lines.len() + 2).min(area.height / 2));
            let waits = snapshot.playback.paused && ink != Ink::Trouble;
            let note = if waits { "space to go on" } else { "" };
            let inside = canvas.frame(place, &title, note.into(), ink);
            canvas.lines(inside, lines.into_iter().map(Line::from));
        }
        None => {
            let mut lines = lines(2);
            let is_crowded = area.height < 22 && side.workers.len() > 5;
            let most = (area.height / 9).min(if is_crowded { 1 } else { 3 });
            let place = area.cut_bottom(cells(lines.len()).min(most));
            // What does not fit joins the last row, so that it ends in an ellipsis.
            let rest =
                lines.split_off(usize::from(place.height).saturating_sub(1).min(lines.len()));
            lines.push(rest.join(" "));
            canvas
                .lines(place.inner(Margin::new(1, 0)), lines.into_iter().map(|l| l.fg(ink).into()));
        }
    }
}
