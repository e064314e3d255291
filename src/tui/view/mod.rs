//! Pure functions from the state and a snapshot to a frame, one file for each panel.

mod charts;
mod chrome;
mod cluster;
mod compare;
mod layout;
mod log;
mod overlay;
mod report;
mod requests;
mod router;
mod schedule;
mod vocabulary;
mod worker;

use ratatui::layout::Rect;

pub use self::charts::{CHARTS_PANEL, chart_count};
pub use self::chrome::banner;
pub use self::log::EVENTS_PANEL;
use super::state::{State, View};
use super::widget::Canvas;
use crate::live::{Side, Snapshot};

/// All that a panel may look at.
#[derive(Clone, Copy)]
struct Scene<'a> {
    state: &'a State,
    snapshot: &'a Snapshot,
    side: &'a Side,
}

pub fn draw(state: &State, snapshot: &Snapshot, screen: Rect) -> Canvas {
    let mut canvas = Canvas::new(screen);
    match snapshot.side() {
        Some(side) => {
            let scene = Scene { state, snapshot, side };
            chrome::draw(&mut canvas, screen, scene, body);
        }
        None => chrome::loading::draw(&mut canvas, screen, snapshot),
    }
    overlay::draw(&mut canvas, screen, state, snapshot);
    canvas
}

fn body(canvas: &mut Canvas, area: Rect, scene: Scene) {
    match scene.state.view {
        _ if scene.state.inspector.is_some() => requests::inspector::draw(canvas, area, scene),
        // The detail for another view is on its way.
        view if view != scene.snapshot.focus.view && view != View::Cluster => {
            canvas.placeholder(area, "working…")
        }
        View::Cluster => layout::draw(canvas, area, scene, cluster::arrange),
        View::Worker => layout::draw(canvas, area, scene, worker::arrange),
        View::Requests => requests::draw(canvas, area, scene),
        View::Router => layout::draw(canvas, area, scene, router::arrange),
        View::Report => layout::draw(canvas, area, scene, report::arrange),
        View::Schedule => layout::draw(canvas, area, scene, schedule::arrange),
        View::Compare => layout::draw(canvas, area, scene, compare::arrange),
    }
}
