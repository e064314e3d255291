//! Placing a view's panels, each of which the user can enlarge or hide.

use ratatui::layout::Rect;

use super::Scene;
use crate::tui::action::{Action, Explore};
use crate::tui::widget::rect::Cut;
use crate::tui::widget::{Canvas, Shown};

/// A name, and how to draw it in any area.
#[derive(Clone, Copy)]
pub struct Panel(pub &'static str, pub fn(&mut Canvas, Rect, Scene));

pub struct Layout<'a> {
    canvas: &'a mut Canvas,
    pub scene: Scene<'a>,
    panels: Vec<(Panel, Shown)>,
    /// The view is run only to learn which panels it has.
    is_listing: bool,
}

impl Layout<'_> {
    /// Declares that the view has this panel, and says whether it should be given room.
    pub fn wants(&mut self, panel: Panel) -> bool {
        let is_hidden = self.scene.state.panels.hidden.contains(&panel.0);
        self.panels.push((panel, if is_hidden { Shown::Hidden } else { Shown::NoRoom }));
        !is_hidden
    }

    /// Draws a panel that is wanted, unless the area is too small for its frame.
    pub fn put(&mut self, Panel(name, draw): Panel, area: Rect) {
        let Some((_, shown)) = self.panels.iter_mut().find(|it| it.0.0 == name) else { return };
        if *shown == Shown::NoRoom && !self.is_listing && area.width >= 5 && area.height >= 3 {
            *shown = Shown::Yes;
            self.canvas.on_click({ area }.cut_top(1), Action::Explore(Explore::Enlarge(name)));
            draw(self.canvas, area, self.scene);
        }
    }
}

/// Draws a view, or in its place the one of its panels that is enlarged.
pub fn draw(canvas: &mut Canvas, area: Rect, scene: Scene, view: fn(&mut Layout, Rect)) {
    let enlarged = scene.state.panels.enlarged;
    let mut layout = Layout { canvas, scene, panels: Vec::new(), is_listing: enlarged.is_some() };
    view(&mut layout, area);
    if std::mem::take(&mut layout.is_listing) {
        match layout.panels.iter().find(|it| Some(it.0.0) == enlarged) {
            Some(&(panel, _)) => layout.put(panel, area),
            None => {
                layout.panels.clear();
                view(&mut layout, area);
            }
        }
    }
    let panels: Vec<_> =
        layout.panels.iter().map(|&(Panel(name, _), shown)| (name, shown)).collect();
    if !panels.is_empty() && panels.iter().all(|&(_, shown)| shown == Shown::Hidden) {
        canvas.placeholder(area, "every panel is hidden; P shows them again");
    }
    canvas.regions.panels = panels;
}
