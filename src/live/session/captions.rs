//! A scenario's captions, and where each was shown.

use crate::base::time::Nanos;
use crate::cluster::Position;
use crate::live::{CaptionShown, Condition};
use crate::scenario::{Caption, View};

#[derive(Debug, Default)]
pub struct Captions(Vec<Slot>);

#[derive(Debug)]
struct Slot {
    caption: Caption,
    from: Nanos,
    when: Option<Condition>,
    shown_at: Option<Position>,
}

impl Captions {
    pub fn new(captions: &[Caption]) -> Self {
        let slot = |caption: &Caption| Slot {
            caption: caption.clone(),
            from: caption.at.unwrap_or_default().0,
            when: caption.when.as_ref().and_then(|text| text.parse().ok()),
            shown_at: None,
        };
        Self(captions.iter().map(slot).collect())
    }

    fn pending(&self) -> impl Iterator<Item = (usize, &Slot)> {
        self.0.iter().enumerate().filter(|(_, slot)| slot.shown_at.is_none())
    }

    /// The next time at which one is due, or begins to wait for its condition.
    pub fn next_time(&self, now: Nanos) -> Option<Nanos> {
        self.pending().map(|(_, slot)| slot.from).filter(|&from| from > now).min()
    }

    /// The first whose time has come, and that has no condition.
    pub fn due(&self, now: Nanos) -> Option<usize> {
        let is_due = |(_, slot): &(usize, &Slot)| slot.from <= now && slot.when.is_none();
        self.pending().find(is_due).map(|(index, _)| index)
    }

    /// Those whose time has come, and that wait for a condition.
    pub fn armed(&self, now: Nanos) -> impl Iterator<Item = (usize, &Condition)> {
        let started = self.pending().filter(move |(_, slot)| slot.from <= now);
        started.filter_map(|(index, slot)| Some((index, slot.when.as_ref()?)))
    }

    pub fn show(&mut self, index: usize, position: Position) -> Caption {
        self.0[index].shown_at = Some(position);
        self.0[index].caption.clone()
    }

    /// Lets those shown after `position` be shown again.
    pub fn discard_after(&mut self, position: Position) {
        for slot in &mut self.0 {
            slot.shown_at = slot.shown_at.filter(|&at| at <= position);
        }
    }

    pub fn was_shown_at(&self, position: Position) -> bool {
        self.0.iter().any(|slot| slot.shown_at == Some(position))
    }

    /// The view that they had last chosen by then.
    pub fn view_at(&self, position: Position) -> Option<View> {
        let chosen = self.0.iter().filter_map(|slot| slot.shown_at.zip(slot.caption.view));
        chosen.filter(|&(at, _)| at <= position).max_by_key(|&(at, _)| at).map(|(_, view)| view)
    }

    pub fn at(&self, position: Position) -> Option<CaptionShown> {
        let shown = || self.0.iter().filter(|slot| slot.shown_at.is_some_and(|at| at <= position));
        let text = shown().max_by_key(|slot| slot.shown_at)?.caption.text.clone();
        Some(CaptionShown { text, number: shown().count(), of: self.0.len() })
    }
}
