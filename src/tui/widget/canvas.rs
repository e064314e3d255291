//! The frame being drawn. All text passes through here, so none can command the terminal or leave
//! its area.

use ratatui::buffer::Buffer;
use ratatui::layout::{Margin, Position, Rect};
use ratatui::style::{Style, Stylize};
use ratatui::text::{Line, Span};

use super::rect::{Cut, cells};
use crate::base::text;
use crate::tui::action::Action;
use crate::tui::theme::{Ink, faded};

/// What drawing found out that keys and clicks need to know.
#[derive(Clone, Debug, Default)]
pub struct Regions {
    clicks: Vec<(Rect, Action)>,
    pub screen: Rect,
    /// Where the wheel scrolls the events.
    pub log: Rect,
    /// How far a page key moves.
    pub page: usize,
    /// How many items a row of a grid holds; 0 with no grid on screen.
    pub grid_columns: usize,
    /// How far the text on screen can scroll.
    pub most_scroll: usize,
    /// Every panel that the view has for this run, by name.
    pub panels: Vec<(&'static str, Shown)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shown {
    Yes,
    NoRoom,
    Hidden,
}

impl Regions {
    pub fn shows(&self, panel: &str) -> bool {
        self.panels.iter().any(|&(name, shown)| name == panel && shown == Shown::Yes)
    }

    pub fn action_at(&self, position: Position) -> Option<Action> {
        self.clicks.iter().rev().find(|(area, _)| area.contains(position)).map(|click| click.1)
    }
}

pub struct Canvas {
    pub buffer: Buffer,
    pub regions: Regions,
}

impl Canvas {
    pub fn new(area: Rect) -> Self {
        Self {
            buffer: Buffer::empty(area),
            regions: Regions { screen: area, ..Regions::default() },
        }
    }

    /// Later regions lie over earlier ones.
    pub fn on_click(&mut self, area: Rect, action: Action) {
        self.regions.clicks.push((area, action));
    }

    pub fn put(&mut self, x: u16, y: u16, glyph: char, style: impl Into<Style>) {
        if let Some(cell) = self.buffer.cell_mut((x, y)) {
            cell.set_char(glyph).set_style(style);
        }
    }

    pub fn fill(&mut self, area: Rect, glyph: char, style: impl Into<Style>) {
        let style = style.into();
        for Position { x, y } in area.positions() {
            self.put(x, y, glyph, style);
        }
    }

    pub fn clear(&mut self, area: Rect) {
        for position in area.intersection(self.buffer.area).positions() {
            self.buffer[position].reset();
        }
    }

    pub fn select(&mut self, area: Rect) {
        self.buffer.set_style(area, Style::new().bg(Ink::Selection.into()));
    }

    /// Makes a gradient of what is drawn in `area`: `strength` is from 0 to 1.
    pub fn fade(&mut self, area: Rect, strength: impl Fn(Position) -> f64) {
        for at in area.intersection(self.buffer.area).positions() {
            let cell = &mut self.buffer[at];
            cell.fg = faded(cell.fg, strength(at));
        }
    }

    /// Writes on the first row of `area`, and returns the part of it that was used.
    pub fn text<'a>(&mut self, area: Rect, line: impl Into<Line<'a>>) -> Rect {
        let line = line.into();
        let row = area.intersection(self.buffer.area).cut_top(1);
        let mut rest = row;
        for span in line.spans.iter().filter(|span| !span.content.is_empty()) {
            if rest.is_empty() {
                self.mark_cut(row);
                break;
            }
            let style = line.style.patch(span.style);
            let used = self.write(rest, &span.content, style);
            rest.cut_left(used);
        }
        Rect { width: row.width - rest.width, ..row }
    }

    /// Ends a row with the sign that there is more.
    fn mark_cut(&mut self, row: Rect) {
        let Some(last) = row.right().checked_sub(1).filter(|_| !row.is_empty()) else { return };
        let is_covered = last > row.x && text::width(self.buffer[(last - 1, row.y)].symbol()) > 1;
        self.put(last - u16::from(is_covered), row.y, '…', Style::new());
    }

    fn write(&mut self, area: Rect, content: &str, style: Style) -> u16 {
        if area.is_empty() {
            return 0;
        }
        let room = usize::from(area.width);
        if content.len() <= room && content.bytes().all(|byte| matches!(byte, b' '..=b'~')) {
            for (x, glyph) in (area.x..).zip(content.chars()) {
                self.put(x, area.y, glyph, style);
            }
            return cells(content.len());
        }
        let safe = text::sanitize(content);
        self.buffer.set_stringn(area.x, area.y, text::truncate(&safe, room), room, style).0 - area.x
    }

    pub fn text_right<'a>(&mut self, mut area: Rect, line: impl Into<Line<'a>>) -> Rect {
        let line = line.into();
        self.text(area.cut_right(cells(line.width())), line)
    }

    pub fn text_centred<'a>(&mut self, area: Rect, line: impl Into<Line<'a>>) {
        let line = line.into();
        self.text(super::rect::centred(area, cells(line.width()), 1), line);
    }

    /// Writes at the left of `area` and cuts that off, if all of it fits.
    pub fn append<'a>(&mut self, area: &mut Rect, line: impl Into<Line<'a>>) -> Option<Rect> {
        let line = line.into();
        let width = cells(line.width());
        (width <= area.width).then(|| self.text(area.cut_left(width), line))
    }

    pub fn lines<'a>(&mut self, area: Rect, lines: impl IntoIterator<Item = Line<'a>>) {
        let mut lines = lines.into_iter();
        for (row, line) in area.rows().zip(&mut lines) {
            self.text(row, line);
        }
        if lines.any(|line| line.width() > 0) {
            self.mark_cut(area.intersection(self.buffer.area).cut_bottom(1));
        }
    }

    /// Wraps `content` into the top of `area`, and cuts that off.
    pub fn paragraph(&mut self, area: &mut Rect, content: &str, style: impl Into<Style>) {
        let style = style.into();
        let lines = super::format::wrap(content, area.width);
        let rows = area.cut_top(cells(lines.len()));
        self.lines(rows, lines.into_iter().map(|line| Line::styled(line, style)));
    }

    /// Says why an area has nothing in it.
    pub fn placeholder(&mut self, area: Rect, why: &str) {
        self.text_centred(area, why.fg(Ink::Dim));
    }

    /// A box with a title, and a note if there is room. Returns the inside.
    pub fn panel<'a>(&mut self, area: Rect, title: &str, note: impl Into<Line<'a>>) -> Rect {
        self.frame(area, title, note.into(), Ink::Faint)
    }

    /// A panel with no lower border.
    pub fn open_panel<'a>(&mut self, area: Rect, title: &str, note: impl Into<Line<'a>>) -> Rect {
        let mut inside = self.panel(area, title, note);
        if !inside.is_empty() {
            let last = { area }.cut_bottom(1);
            self.clear(last);
            self.put(last.left(), last.y, '│', Ink::Faint);
            self.put(last.right() - 1, last.y, '│', Ink::Faint);
            inside.height += 1;
        }
        inside
    }

    /// Writes in the lower border of the panel drawn on `area`, if it fits.
    pub fn footnote(&mut self, mut area: Rect, note: Line) {
        if area.height < 3 {
            return;
        }
        // The count of a scroll bar may be there already.
        let border = area.intersection(self.buffer.area).cut_bottom(1);
        let free = border
            .columns()
            .rev()
            .skip(1)
            .take_while(|it| self.buffer[(it.x, it.y)].symbol() == "─")
            .count();
        if note.width() + 2 <= free {
            let spans = [" ".into()].into_iter().chain(note.spans).chain([" ".into()]);
            self.text_right(area.cut_bottom(1).inner(Margin::new(1, 0)), Line::from_iter(spans));
        }
    }

    /// For the panel on `area`, which shows some of `total` rows from `first` on: if some are out
    /// of sight, a scroll bar in its right border, and in its lower border which are shown.
    pub fn scroll_bar(&mut self, area: Rect, first: usize, shown: usize, total: usize) {
        if shown >= total || area.height < 3 {
            return;
        }
        self.scroll_thumb(area.inner(Margin::new(0, 1)), first, shown, total);
        let [from, to, all] =
            [first + 1, total.min(first + shown), total].map(|it| text::count(it as u64));
        let range = match shown {
            0 => "0".into(),
            1 => from,
            _ => format!("{from}–{to}"),
        };
        self.text(
            { area }.cut_bottom(1).inner(Margin::new(1, 0)),
            format!(" {range} of {all} ").fg(Ink::Accent),
        );
    }

    /// In the last column of `track`. It touches an end only if that end of the list is in sight.
    pub fn scroll_thumb(&mut self, mut track: Rect, first: usize, shown: usize, total: usize) {
        if shown >= total || track.is_empty() {
            return;
        }
        let rows = usize::from(track.height);
        let length = (rows * shown / total).max(1);
        let (spare, hidden) = (rows - length, total - shown);
        let offset = match first {
            0 => 0,
            _ if first >= hidden => spare,
            _ => (first * spare).div_ceil(hidden).min(spare.saturating_sub(1)),
        };
        track.cut_top(cells(offset));
        self.fill(track.cut_top(cells(length)).cut_right(1), '┃', Ink::Accent);
    }

    /// Shows in `window` a page of `height` rows, which `draw` fills, from row `scroll` on.
    /// The scroll bar is in the last column of `track`. Says whether more lies below.
    pub fn scrolled(
        &mut self,
        (window, track): (Rect, Rect),
        height: u16,
        scroll: usize,
        draw: impl FnOnce(&mut Self, Rect),
    ) -> bool {
        let whole = Rect::new(window.x, 0, window.width, height.max(window.height));
        let mut page = Self::new(whole);
        draw(&mut page, whole);
        let hidden = whole.height - window.height;
        let first = cells(scroll).min(hidden);
        (self.regions.most_scroll, self.regions.page) = (hidden.into(), window.height.into());
        for at in window.positions() {
            self.buffer[at] = page.buffer[(at.x, at.y - window.y + first)].clone();
        }
        self.scroll_thumb(track, first.into(), window.height.into(), whole.height.into());
        first < hidden
    }

    /// A box over all else, outside which a click goes back.
    pub fn popup<'a>(&mut self, area: Rect, title: &str, note: impl Into<Line<'a>>) -> Rect {
        self.regions.log = Rect::ZERO;
        self.on_click(self.buffer.area, Action::Back);
        self.on_click(area, Action::Nothing);
        self.clear(area);
        // A wide glyph just outside would cover the border.
        for y in (area.top()..area.bottom()).filter(|_| area.x > 0) {
            let neighbour = &mut self.buffer[(area.x - 1, y)];
            if text::width(neighbour.symbol()) > 1 {
                neighbour.reset();
            }
        }
        self.frame(area, title, note.into(), Ink::Accent)
    }

    pub fn frame(&mut self, area: Rect, title: &str, mut note: Line, border: Ink) -> Rect {
        if area.width < 5 || area.height < 3 {
            return Rect { width: 0, height: 0, ..area };
        }
        let (right, bottom) = (area.right() - 1, area.bottom() - 1);
        for (y, first, last) in [(area.y, '╭', '╮'), (bottom, '╰', '╯')] {
            self.fill(Rect { y, height: 1, ..area }, '─', border);
            self.put(area.x, y, first, border);
            self.put(right, y, last, border);
        }
        for x in [area.x, right] {
            self.fill(Rect::new(x, area.y + 1, 1, area.height - 2), '│', border);
        }
        let mut top = area.inner(Margin::new(1, 0));
        if !title.is_empty() {
            let used = self.text(top, Span::from(format!(" {title} ")).reset().bold());
            top.cut_left(used.width);
        }
        // A note that is too long is cut, as long as enough of it is left to read.
        top.cut_left(1);
        if note.width() > 0 && top.width >= cells(note.width() + 2).min(16) {
            note.spans.insert(0, " ".into());
            note.spans.push(" ".into());
            self.text_right(top, note.fg(Ink::Dim));
        }
        area.inner(Margin::new(2, 1))
    }
}
