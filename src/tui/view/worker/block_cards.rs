//! Each block of a small pool as a card: its number, who holds it, and how full it is.

use ratatui::layout::{Margin, Rect};
use ratatui::style::Stylize;
use ratatui::text::{Line, Span};

use crate::base::text::truncate;
use crate::engine::EngineConfig;
use crate::kv::Block;
use crate::live::blocks::{BlockTables, Slot};
use crate::scenario::CacheGroup;
use crate::tui::action::{Action, Select};
use crate::tui::theme::Ink;
use crate::tui::view::vocabulary::{ACTIVE, CACHED, MOVING, SHARED};
use crate::tui::widget::Canvas;
use crate::tui::widget::bar::{self, Swatch};
use crate::tui::widget::rect::{Cut, cells};
use crate::workload::RequestId;

/// The cells of a card, with the space around it.
#[derive(Clone, Copy, Debug)]
pub struct Size {
    width: u16,
    height: u16,
}

impl Size {
    /// From the largest: boxes, then two rows without a box, then one.
    pub const ALL: [Self; 5] = [
        Self { width: 14, height: 4 },
        Self { width: 9, height: 4 },
        Self { width: 12, height: 2 },
        Self { width: 9, height: 2 },
        Self { width: 9, height: 1 },
    ];

    /// The rows that this many take.
    pub fn rows_for(self, cards: usize, width: u16) -> Option<u16> {
        let lines = cells(cards).div_ceil(Some(width / self.width).filter(|&across| across > 0)?);
        Some(lines * self.height)
    }
}

pub fn draw(
    canvas: &mut Canvas,
    area: Rect,
    size: Size,
    blocks: &BlockTables,
    config: &EngineConfig,
    selected: Option<RequestId>,
) {
    let total = cells(blocks.slots.len());
    // Rows of equal length, which grow to fill the panel.
    let across = total.div_ceil(total.div_ceil((area.width / size.width).max(1)).max(1)).max(1);
    let width = (area.width / across).min(2 * size.width);
    let mut offloading = blocks.offloading;
    for (place, slot) in (0..).zip(&blocks.slots) {
        let (x, y) = (area.x + place % across * width, area.y + place / across * size.height);
        let area = Rect::new(x, y, width, size.height).intersection(area);
        let card = match slot {
            Some(slot) => Card::of(slot, blocks, config),
            None if offloading > 0 => {
                offloading -= 1;
                Card { who: "to host".fg(MOVING.1).into(), ..Card::filled_with(MOVING, 1, 1) }
            }
            None => Card::filled_with(bar::EMPTY, 0, config.block_size),
        };
        card.draw(canvas, area, place);
        let holders = slot.as_ref().map_or(&[][..], |slot| &slot.block.holders);
        if let Some(&first) = holders.first() {
            canvas.on_click(area, Action::Select(Select::Request(first)));
        }
        if selected.is_some_and(|id| holders.contains(&id)) {
            canvas.select(if size.height == 4 {
                area.inner(Margin::new(1, 1))
            } else {
                Rect { width: width - 1, ..area }
            });
        }
    }
}

struct Card {
    swatch: Swatch,
    tokens: u32,
    room: u32,
    who: Line<'static>,
    /// The same in a few cells.
    who_in_short: Span<'static>,
    /// Of a hybrid cache's block.
    group: Option<&'static str>,
}

const STATE: char = '◆';
const SAVED_STATE: char = '◇';

impl Card {
    fn filled_with(swatch: Swatch, tokens: u32, room: u32) -> Self {
        Self {
            swatch,
            tokens,
            room,
            who: Line::default(),
            who_in_short: Span::default(),
            group: None,
        }
    }

    fn of(Slot { block, owner, .. }: &Slot, blocks: &BlockTables, config: &EngineConfig) -> Self {
        let label =
            |id| blocks.labels.iter().find(|it| Some(it.0) == id).map_or("", |it| &it.1).to_owned();
        let name = |&id: &RequestId| label(Some(id)).fg(Ink::of_request(id));
        let (mut swatch, short) = match &block.holders[..] {
            [] => (CACHED, label(*owner).fg(Ink::Dim)),
            [only] => (Swatch(ACTIVE.0, Ink::of_request(*only)), name(only)),
            all => (SHARED, format!("×{}", all.len()).fg(SHARED.1)),
        };
        let names: Vec<Vec<Span>> = block.holders.iter().map(|id| vec![name(id)]).collect();
        let who = if names.is_empty() {
            short.clone().into()
        } else {
            names.join(&Span::raw(" ")).into()
        };
        let mut fill = (block.tokens, config.block_size);
        if is_state(config, block) {
            (swatch.0, fill) = (if names.is_empty() { SAVED_STATE } else { STATE }, (1, 1));
        }
        let group = group_name(config, block.name.group);
        Self { who, who_in_short: short, group, ..Self::filled_with(swatch, fill.0, fill.1) }
    }

    fn draw(&self, canvas: &mut Canvas, mut area: Rect, place: u16) {
        let number = format!("{place:>2} ").fg(Ink::Dim);
        if area.height >= 4 {
            canvas.frame(area, "", Line::default(), self.swatch.1);
            let mut inside = area.inner(Margin::new(if area.width >= 12 { 2 } else { 1 }, 1));
            let mut top = area.inner(Margin::new(1, 0));
            canvas.append(&mut top, format!(" {place} ").fg(Ink::Dim));
            let used = canvas.text(top, self.group.unwrap_or_default().fg(Ink::Dim));
            top.cut_left(used.width);
            canvas.fill(top.cut_left(used.width.min(1)), ' ', Ink::Dim);
            self.draw_who(canvas, inside.cut_top(1));
            return self.draw_tokens(canvas, inside);
        }
        area.cut_right(1);
        let mut top = area.cut_top(1);
        canvas.append(&mut top, number);
        if area.is_empty() {
            self.draw_level(canvas, top.cut_left(1));
        }
        self.draw_who(canvas, top);
        area.cut_left(1);
        self.draw_tokens(canvas, area);
    }

    fn draw_who(&self, canvas: &mut Canvas, area: Rect) {
        let short = &self.who_in_short;
        match self.who.width() <= area.width.into() {
            true => canvas.text(area, self.who.clone()),
            false => canvas
                .text(area, Span::styled(truncate(&short.content, area.width.into()), short.style)),
        };
    }

    /// A mark for each token where they fit, and else a bar that is full only when the block is.
    fn draw_tokens(&self, canvas: &mut Canvas, mut area: Rect) {
        let area = area.cut_top(1).cut_left(cells(self.room as usize));
        let width = u64::from(area.width);
        let marks =
            (u64::from(self.tokens) * width / u64::from(self.room)).max((self.tokens > 0).into());
        bar::meter(canvas, area, &[(self.swatch, marks as f64)], width as f64);
    }

    /// In one cell.
    fn draw_level(&self, canvas: &mut Canvas, cell: Rect) {
        const LEVELS: [char; 5] = ['▁', '▂', '▃', '▄', '▅'];
        let glyph = match self.tokens {
            0 => bar::EMPTY.0,
            tokens => *LEVELS
                .get((u64::from(tokens) * 5 / u64::from(self.room)) as usize)
                .unwrap_or(&self.swatch.0),
        };
        canvas.fill(cell, glyph, self.swatch.1);
    }
}

pub fn is_state(config: &EngineConfig, block: &Block) -> bool {
    config.layout.groups.get(block.name.group as usize) == Some(&CacheGroup::Mamba)
}

/// None for a model of full attention alone.
pub fn group_name(config: &EngineConfig, group: u32) -> Option<&'static str> {
    Some(match config.layout.groups.get(group as usize).filter(|_| config.layout.is_hybrid())? {
        // A block that is called full must be one that has no room.
        CacheGroup::Full => "global",
        CacheGroup::SlidingWindow { .. } => "window",
        CacheGroup::Mamba => "state",
    })
}
