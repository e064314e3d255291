//! A scenario's captions: where each belongs in the run, and which have been shown.
//!
//! A caption finds its place once, the first time that the run gets there. Whether it is shown
//! follows the clock both ways, so after a rewind it is met, and pauses, again.

use crate::base::time::Nanos;
use crate::cluster::{Position, Simulation};
use crate::live::run::start_of;
use crate::live::watch::Hit;
use crate::live::{CaptionShown, Chapter, Condition, Cue};
use crate::scenario::{Caption, View};
use crate::workload::RequestId;

#[derive(Debug, Default)]
pub struct Captions(Vec<Slot>);

#[derive(Debug)]
struct Slot {
    caption: Caption,
    from: Nanos,
    when: Option<Condition>,
    found: Option<Found>,
    is_shown: bool,
}

/// Where a caption belongs, and what it selects there.
#[derive(Clone, Copy, Debug)]
struct Found {
    position: Position,
    worker: Option<u32>,
    request: Option<RequestId>,
}

impl Slot {
    /// A caption that only talks leaves the screen as it is. Any other drops the selected request.
    fn cue(&self) -> Cue {
        let Caption { view, schedule, chapter, .. } = &self.caption;
        let (worker, request) = self.found.map(|it| (it.worker, it.request)).unwrap_or_default();
        Cue {
            view: *view,
            schedule: schedule.or((*view == Some(View::Schedule)).then(Default::default)),
            worker,
            request,
            deselects: view.is_some() || worker.is_some() || chapter.is_some(),
            ..Cue::default()
        }
    }
}

impl Captions {
    pub fn new(captions: &[Caption]) -> Self {
        let slot = |caption: &Caption| Slot {
            caption: caption.clone(),
            from: caption.at.unwrap_or_default().0,
            when: caption.when.as_ref().and_then(|text| text.parse().ok()),
            found: None,
            is_shown: false,
        };
        Self(captions.iter().map(slot).collect())
    }

    pub fn position(&self, index: usize) -> Option<Position> {
        self.0[index].found.map(|found| found.position)
    }

    /// Those that have a place, in the order in which they show.
    fn in_order(&self) -> Vec<usize> {
        let mut found: Vec<_> =
            (0..self.0.len()).filter(|&at| self.0[at].found.is_some()).collect();
        found.sort_by_key(|&index| self.position(index));
        found
    }

    fn shown(&self) -> Vec<usize> {
        self.in_order().into_iter().filter(|&index| self.0[index].is_shown).collect()
    }

    /// The next point at which one is due, or begins to wait for its condition.
    pub fn next_after(&self, now: Position) -> Option<Position> {
        let place = |slot: &Slot| slot.found.map_or(start_of(slot.from), |found| found.position);
        self.0.iter().map(place).filter(|&position| position > now).min()
    }

    /// Those whose time has come, and that wait for a condition.
    pub fn armed(&self, now: Nanos) -> impl Iterator<Item = (usize, &Condition)> {
        let waiting =
            (self.0.iter().enumerate()).filter(move |(_, it)| it.found.is_none() && it.from <= now);
        waiting.filter_map(|(index, slot)| Some((index, slot.when.as_ref()?)))
    }

    /// Gives a caption the present as its place. A request that it names brings its worker.
    pub fn find(&mut self, index: usize, simulation: &Simulation, hit: Option<&Hit>) {
        let Slot { caption, found, .. } = &mut self.0[index];
        let named = caption.request.as_ref().and_then(|label| find_request(simulation, label));
        let place = named.and_then(|id| simulation.request(id)?.record.place);
        let worker = caption.worker.or(place.map(|place| place.worker));
        *found = Some(Found {
            position: simulation.position(),
            worker: worker.or(hit.and_then(|hit| hit.worker)),
            request: named.or(hit.and_then(|hit| hit.request)),
        });
    }

    /// Places those whose time has come, and that have no condition.
    pub fn find_timed(&mut self, now: Nanos, simulation: &Simulation) {
        for index in 0..self.0.len() {
            let slot = &self.0[index];
            if slot.found.is_none() && slot.when.is_none() && slot.from <= now {
                self.find(index, simulation, None);
            }
        }
    }

    /// Shows the next that belongs at or before `position`, and says what it selects.
    pub fn show_next(&mut self, position: Position) -> Option<(Caption, Cue)> {
        let is_due =
            |&index: &usize| !self.0[index].is_shown && self.position(index) <= Some(position);
        let index = self.in_order().into_iter().find(is_due)?;
        let slot = &mut self.0[index];
        slot.is_shown = true;
        Some((slot.caption.clone(), slot.cue()))
    }

    /// The clock has jumped there.
    pub fn arrive(&mut self, position: Position) {
        for slot in &mut self.0 {
            slot.is_shown = slot.found.is_some_and(|found| found.position <= position);
        }
    }

    /// Takes back that caption and all after it, so that it is the next to show.
    pub fn rewind_to(&mut self, index: usize) {
        let later = self.in_order().into_iter().skip_while(|&other| other != index);
        later.for_each(|index| self.0[index].is_shown = false);
    }

    /// The run has a new future, in which those after `position` must find new places.
    pub fn discard_after(&mut self, position: Position) {
        for slot in &mut self.0 {
            slot.found.take_if(|found| found.position > position);
        }
    }

    pub fn was_shown_at(&self, position: Position) -> bool {
        self.shown().last().is_some_and(|&index| self.position(index) == Some(position))
    }

    /// What those shown so far have selected between them, beginning with `first`.
    pub fn selection(&self, first: Cue) -> Cue {
        let cues = self.shown().into_iter().map(|index| self.0[index].cue());
        cues.fold(first, Cue::then)
    }

    /// The speed that they set last.
    pub fn speed(&self) -> Option<f64> {
        self.shown().into_iter().rev().find_map(|index| self.0[index].caption.speed)
    }

    /// Those that begin a chapter, as they are listed. Where none has a title, every one does.
    fn chapters(&self) -> Vec<usize> {
        let has_titles = self.0.iter().any(|slot| slot.caption.chapter.is_some());
        (0..self.0.len())
            .filter(|&at| !has_titles || self.0[at].caption.chapter.is_some())
            .collect()
    }

    /// The caption that begins the next chapter, or the one before this. Before the second
    /// chapter, that is the first.
    pub fn chapter(&self, forwards: bool) -> Option<usize> {
        let chapters = self.chapters();
        let begun: Vec<_> = self.shown().into_iter().filter(|at| chapters.contains(at)).collect();
        match forwards {
            true => chapters
                .into_iter()
                .filter(|at| !begun.contains(at))
                .find(|at| Some(at) > begun.last()),
            false => begun.get(begun.len().saturating_sub(2)).copied(),
        }
    }

    /// The latest, below any others of its chapter that were shown at the same point.
    pub fn current(&self) -> Option<CaptionShown> {
        let shown = self.shown();
        let title = |index: usize| self.0[index].caption.chapter.clone();
        let start = shown.iter().rposition(|&index| title(index).is_some());
        let here = self.position(*shown.last()?);
        let together = shown[start.unwrap_or(0)..].iter().filter(|&&at| self.position(at) == here);
        let texts: Vec<_> = together.map(|&index| self.0[index].caption.text.trim_end()).collect();
        let chapter = start.map(|start| Chapter {
            title: title(shown[start]).unwrap_or_default(),
            number: shown.iter().filter(|&&index| title(index).is_some()).count(),
            of: self.chapters().len(),
        });
        Some(CaptionShown {
            text: texts.join("\n"),
            number: shown.len(),
            of: self.0.len(),
            chapter,
        })
    }
}

/// By the label that the screen gives it, whether or not it has arrived.
fn find_request(simulation: &Simulation, label: &str) -> Option<RequestId> {
    let named =
        simulation.workload().requests.iter().position(|it| it.name.as_deref() == Some(label));
    let numbered = || label.strip_prefix('r')?.parse().ok();
    named
        .map(|index| index as u32)
        .or_else(numbered)
        .map(RequestId)
        .filter(|&id| simulation.label(id) == label)
}
