//! A grid of braille dots: two across and four up in each cell, counted from the lower left.

use ratatui::layout::Rect;

use super::Canvas;
use crate::tui::theme::Ink;

pub struct Dots {
    area: Rect,
    cells: Vec<(u8, Ink)>,
}

impl Dots {
    pub fn new(area: Rect) -> Self {
        Self { area, cells: vec![(0, Ink::Faint); area.area() as usize] }
    }

    pub fn width(&self) -> usize {
        2 * usize::from(self.area.width)
    }

    /// The height of a share of the whole, from 0 to 1.
    pub fn level(&self, share: f64) -> usize {
        (share.clamp(0.0, 1.0) * f64::from(4 * self.area.height - 1)).round() as usize
    }

    /// A cell has one colour: that of its latest dot.
    pub fn set(&mut self, x: usize, y: usize, ink: Ink) {
        const BITS: [[u8; 4]; 2] = [[0x40, 0x04, 0x02, 0x01], [0x80, 0x20, 0x10, 0x08]];
        let row = usize::from(self.area.height) - 1 - y / 4;
        let cell = &mut self.cells[row * usize::from(self.area.width) + x / 2];
        *cell = (cell.0 | BITS[x % 2][y % 4], ink);
    }

    pub fn draw(&self, canvas: &mut Canvas) {
        for (at, &(bits, ink)) in self.area.positions().zip(&self.cells) {
            if let Some(glyph) = char::from_u32(0x2800 + u32::from(bits)).filter(|_| bits != 0) {
                canvas.put(at.x, at.y, glyph, ink);
            }
        }
    }
}
