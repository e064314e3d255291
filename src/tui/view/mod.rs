//! Pure functions from the state and a snapshot to a frame, one file for each panel.

mod charts;
mod chrome;
mod cluster;
mod compare;
mod log;
mod overlay;
mod report;
mod requests;
mod router;
mod schedule;
mod vocabulary;
mod worker;

use ratatui::layout::Rect;

pub use self::chrome::banner;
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
    let mut area = screen;
    match snapshot.side() {
        Some(side) => {
            let scene = Scene { state, snapshot, side };
            chrome::draw(&mut canvas, &mut area, scene);
            body(&mut canvas, area, scene);
        }
        None => chrome::loading::draw(&mut canvas, area, snapshot),
    }
    overlay::draw(&mut canvas, screen, state, snapshot);
    canvas
}

fn body(canvas: &mut Canvas, area: Rect, scene: Scene) {
    match scene.state.view {
        _ if scene.state.inspector.is_some() => requests::inspector::draw(canvas, area, scene),
        View::Cluster => cluster::draw(canvas, area, scene),
        View::Worker => worker::draw(canvas, area, scene),
        View::Requests => requests::draw(canvas, area, scene),
        View::Router => router::draw(canvas, area, scene),
        View::Report => report::draw(canvas, area, scene),
        View::Schedule => schedule::draw(canvas, area, scene),
        View::Compare => compare::draw(canvas, area, scene),
    }
}
