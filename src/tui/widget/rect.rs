//! Lays a screen out by cutting pieces off a rectangle. A piece is never more than what is left.

use ratatui::layout::Rect;

pub trait Cut {
    fn cut_top(&mut self, rows: u16) -> Rect;
    fn cut_bottom(&mut self, rows: u16) -> Rect;
    fn cut_left(&mut self, columns: u16) -> Rect;
    fn cut_right(&mut self, columns: u16) -> Rect;
}

impl Cut for Rect {
    fn cut_top(&mut self, rows: u16) -> Rect {
        let piece = Rect { height: rows.min(self.height), ..*self };
        self.y += piece.height;
        self.height -= piece.height;
        piece
    }

    fn cut_bottom(&mut self, rows: u16) -> Rect {
        let height = rows.min(self.height);
        self.height -= height;
        Rect { y: self.bottom(), height, ..*self }
    }

    fn cut_left(&mut self, columns: u16) -> Rect {
        let piece = Rect { width: columns.min(self.width), ..*self };
        self.x += piece.width;
        self.width -= piece.width;
        piece
    }

    fn cut_right(&mut self, columns: u16) -> Rect {
        let width = columns.min(self.width);
        self.width -= width;
        Rect { x: self.right(), width, ..*self }
    }
}

/// `area` as `count` nearly equal pieces, from the left.
pub fn across(mut area: Rect, count: u16) -> impl Iterator<Item = Rect> {
    (1..=count).rev().map(move |left| area.cut_left(area.width / left))
}

/// `area` as `count` nearly equal pieces, from the top.
pub fn down(mut area: Rect, count: u16) -> impl Iterator<Item = Rect> {
    (1..=count).rev().map(move |left| area.cut_top(area.height / left))
}

/// As much of `width` by `height` as fits, in the middle of `area`.
pub fn centred(area: Rect, width: u16, height: u16) -> Rect {
    let (width, height) = (width.min(area.width), height.min(area.height));
    Rect::new(area.x + (area.width - width) / 2, area.y + (area.height - height) / 2, width, height)
}

/// A count of things as a length on screen.
pub fn cells(count: usize) -> u16 {
    count.min(10_000) as u16
}

/// The first of `total` rows to show in `room`, so that `selected` stays near the middle.
pub fn first_visible(selected: usize, total: usize, room: usize) -> usize {
    selected.saturating_sub(room / 2).min(total.saturating_sub(room))
}
