//! Things to draw with. They know nothing of the simulation, and fit any area down to none.

pub mod bar;
mod canvas;
pub mod chart;
mod dots;
pub mod format;
pub mod rect;
pub mod sparkline;
pub mod table;

pub use canvas::{Canvas, Regions, Shown};
