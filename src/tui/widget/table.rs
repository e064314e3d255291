//! Columns that are dropped whole when the screen is narrow, and share what is spare when it is wide.

use ratatui::layout::Rect;
use ratatui::style::Stylize;
use ratatui::text::Line;

use super::Canvas;
use super::rect::Cut;
use crate::tui::action::Action;
use crate::tui::theme::Ink;

#[derive(Clone, Copy, Debug)]
pub struct Column<K> {
    pub key: K,
    title: &'static str,
    width: u16,
    /// Its weight in sharing out spare room.
    growth: u16,
    /// The highest is dropped first.
    drop_order: u8,
    is_number: bool,
}

impl<K: Copy> Column<K> {
    pub const fn text(key: K, title: &'static str, width: u16) -> Self {
        Self { key, title, width, growth: 0, drop_order: 0, is_number: false }
    }

    pub const fn number(key: K, title: &'static str, width: u16) -> Self {
        Self { is_number: true, ..Self::text(key, title, width) }
    }

    pub const fn growing(self, growth: u16) -> Self {
        Self { growth, ..self }
    }

    pub const fn drop_order(self, drop_order: u8) -> Self {
        Self { drop_order, ..self }
    }
}

/// Columns that have been given their places.
pub struct Table<K> {
    area: Rect,
    placed: Vec<(Column<K>, Rect)>,
    /// A column with a title had no room.
    is_cut: bool,
}

impl<K: Copy + PartialEq> Table<K> {
    pub fn new(columns: impl IntoIterator<Item = Column<K>>, area: Rect) -> Self {
        let mut columns: Vec<_> = columns.into_iter().collect();
        let needed = |columns: &[Column<K>]| columns.iter().map(|c| c.width + 1).sum::<u16>();
        let mut is_cut = false;
        while needed(&columns) > area.width + 1 && columns.len() > 1 {
            let least_needed = (0..columns.len()).max_by_key(|&index| columns[index].drop_order);
            is_cut |= !columns.remove(least_needed.unwrap_or_default()).title.is_empty();
        }
        let mut spare = u32::from((area.width + 1).saturating_sub(needed(&columns)));
        let mut growth: u32 = columns.iter().map(|column| u32::from(column.growth)).sum();
        let mut rest = area;
        let place = |column: Column<K>| {
            let extra = (spare * u32::from(column.growth)).checked_div(growth).unwrap_or(0);
            spare -= extra;
            growth -= u32::from(column.growth);
            let cell = rest.cut_left(column.width + extra as u16);
            rest.cut_left(1);
            (column, cell)
        };
        Self { area, placed: columns.into_iter().map(place).collect(), is_cut }
    }

    /// Each column's part of `row`.
    pub fn cells(&self, row: Rect) -> impl Iterator<Item = Cell<K>> + '_ {
        self.placed.iter().map(move |(column, place)| Cell {
            key: column.key,
            area: Rect { y: row.y, height: row.height, ..*place },
            is_number: column.is_number,
        })
    }

    /// Draws the titles, and returns the area below them.
    pub fn header(&self, canvas: &mut Canvas) -> Rect {
        self.sortable_header(canvas, None, |_| None)
    }

    /// `sorted` is a column and whether it descends; `sort_by` is what a click on a title does.
    pub fn sortable_header(
        &self,
        canvas: &mut Canvas,
        sorted: Option<(K, bool)>,
        sort_by: impl Fn(K) -> Option<Action>,
    ) -> Rect {
        let mut body = self.area;
        for (cell, (column, _)) in self.cells(body.cut_top(1)).zip(&self.placed) {
            match sorted.filter(|(key, _)| *key == cell.key) {
                Some((_, descends)) => {
                    let arrow = if descends { '▾' } else { '▴' };
                    cell.write(canvas, format!("{}{arrow}", column.title).fg(Ink::Accent));
                }
                None => cell.write(canvas, column.title.fg(Ink::Dim)),
            }
            if let Some(action) = sort_by(cell.key) {
                canvas.on_click(cell.area, action);
            }
        }
        if self.is_cut && !self.area.is_empty() {
            canvas.put(self.area.right(), self.area.y, '…', Ink::Accent);
        }
        body
    }
}

pub struct Cell<K> {
    pub key: K,
    pub area: Rect,
    is_number: bool,
}

impl<K> Cell<K> {
    /// Writes on the cell's last row, where its graphics stand.
    pub fn write<'a>(&self, canvas: &mut Canvas, line: impl Into<Line<'a>>) {
        if self.is_number {
            canvas.text_right(self.baseline(), line);
        } else {
            canvas.text(self.baseline(), line);
        }
    }

    pub fn baseline(&self) -> Rect {
        { self.area }.cut_bottom(1)
    }
}

/// Makes a row of a panel clickable, and marks it in the panel's margin if it is the selected one.
pub fn selectable(canvas: &mut Canvas, row: Rect, is_selected: bool, click: Action) {
    canvas.on_click(row, click);
    if is_selected && !row.is_empty() {
        let margin = row.x.saturating_sub(1);
        canvas.select(Rect { x: margin, width: row.width + 2, ..row });
        canvas.put(margin, row.bottom() - 1, '▸', Ink::Accent);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn widths(room: u16) -> Vec<(char, u16)> {
        let columns = [
            Column::text('a', "", 4),
            Column::text('b', "", 5).drop_order(2),
            Column::text('c', "", 6).drop_order(1).growing(1),
        ];
        let area = Rect::new(0, 0, room, 1);
        Table::new(columns, area).cells(area).map(|cell| (cell.key, cell.area.width)).collect()
    }

    #[test]
    fn columns_go_whole_and_the_rest_share_the_room() {
        assert_eq!(widths(20), [('a', 4), ('b', 5), ('c', 9)]);
        assert_eq!(widths(16), [('a', 4), ('c', 11)]);
        assert_eq!(widths(10), [('a', 4)]);
        assert_eq!(widths(2), [('a', 2)]);
    }
}
