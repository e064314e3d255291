//! Asking for advice on a run, and playing a fix beside it.

use std::sync::{Arc, OnceLock};

use super::{PlayState, Session};
use crate::input::to_flow;
use crate::live::{Advising, Cue, Variant};
use crate::scenario::{TimedEvent, View};
use crate::sizing::advise::{Advice, advise};
use crate::sizing::search::Effort;

/// The search behind some advice. It takes long, so a driver gives it a thread.
pub type Inquiry = Box<dyn FnOnce() + Send>;

pub(super) struct Consultation {
    /// The side that it is about, as that then was.
    variant: Variant,
    edits: Vec<TimedEvent>,
    /// The same, with its edits as events.
    patient: Variant,
    effort: Arc<Effort>,
    answer: Arc<OnceLock<Result<Arc<Advice>, String>>>,
    is_begun: bool,
}

impl Drop for Consultation {
    fn drop(&mut self) {
        self.effort.cancel();
    }
}

impl Consultation {
    fn new(variant: &Variant, edits: &[TimedEvent]) -> Result<Self, String> {
        let events = (variant.subject.setup.scenario.events.len()..).zip(edits);
        let events: Vec<_> =
            events.map(|(index, edit)| format!("events.{index}={}", to_flow(edit))).collect();
        let patient = variant.with(&events)?.load(&mut |_| ())?;
        let (effort, answer, is_begun) = Default::default();
        Ok(Self {
            variant: variant.clone(),
            edits: edits.to_vec(),
            patient,
            effort,
            answer,
            is_begun,
        })
    }

    pub(super) fn status(&self) -> Advising {
        match self.answer.get() {
            Some(Ok(advice)) => Advising::Done(Arc::clone(advice)),
            Some(Err(why)) => Advising::Failed(why.clone()),
            None => Advising::Working(self.effort.stage(), self.effort.runs()),
        }
    }
}

impl Session {
    /// Advice that was given on this side stands until the side changes.
    pub(super) fn consult(&mut self) {
        let (variant, edits) = (&self.lanes[self.side()].variant, &self.run().inputs.edits);
        let is_known = |it: &Consultation| it.variant.is_same_as(variant) && it.edits == *edits;
        if !self.consultation.as_ref().is_some_and(is_known) {
            let consultation = Consultation::new(variant, edits);
            self.consultation = consultation.map_err(|why| self.refuse(why)).ok();
        }
    }

    pub(in crate::live) fn take_inquiry(&mut self) -> Option<Inquiry> {
        let asked = self.consultation.as_mut().filter(|it| !it.is_begun)?;
        asked.is_begun = true;
        let (settings, workload) =
            (asked.patient.subject.settings.clone()?, Arc::clone(&asked.patient.subject.workload));
        let (effort, answer) = (Arc::clone(&asked.effort), Arc::clone(&asked.answer));
        Some(Box::new(move || {
            _ = answer.set(
                advise(&settings, &workload, effort).map(Arc::new).map_err(|why| why.to_string()),
            );
        }))
    }

    pub(in crate::live) fn is_advising(&self) -> bool {
        self.consultation.as_ref().is_some_and(|it| it.answer.get().is_none())
    }

    /// Plays the side that was advised on, and the same with this fix, from the start.
    pub(super) fn try_fix(&mut self, index: usize) {
        let Some(asked) = &self.consultation else { return };
        let Some(fix) =
            asked.answer.get().and_then(|answer| answer.as_ref().ok()?.fixes.get(index))
        else {
            return;
        };
        let title = fix.title.clone();
        let fixed = match asked.patient.with(&fix.set).and_then(|it| it.load(&mut |_| ())) {
            Ok(fixed) => fixed,
            Err(why) => return self.refuse(why),
        };
        let lanes = vec![
            self.new_lane(asked.variant.clone(), &asked.edits, 2),
            self.new_lane(fixed, &[], 2),
        ];
        (self.state, self.focus.side) = (PlayState::PLAYING, 0);
        self.start_with(lanes);
        self.give_cue(Cue {
            view: Some(View::Compare),
            side: Some(0),
            deselects: true,
            ..Cue::default()
        });
        self.tell(format!("side B has the fix: {title}"));
    }
}
