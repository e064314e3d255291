//! Making and dropping sides, and telling how two differ.

use super::{Lane, Session};
use crate::base::text::plural;
use crate::base::time::Nanos;
use crate::cluster::Setup;
use crate::live::detail::Details;
use crate::live::run::{Input, Run, end_of};
use crate::live::{Cue, Variant, describe_event};
use crate::scenario::TimedEvent;

impl Session {
    /// One of `sides` runs, at its start.
    pub(super) fn new_lane(&self, variant: Variant, edits: &[TimedEvent], sides: usize) -> Lane {
        let (is_server, budget) = (self.mirror.is_some(), self.budget() / sides);
        let mut run = Run::new(&variant.subject, is_server, budget, self.options.granularity);
        edits.iter().for_each(|edit| run.inputs.push(Input::Edit(edit.clone().into())));
        Lane { variant, run, details: Details::default() }
    }

    pub(super) fn fork(&mut self) {
        self.halt();
        self.add_side(self.lanes[0].clone());
        self.tell("forked: edits now change side B only");
    }

    fn add_side(&mut self, lane: Lane) {
        self.lanes.push(lane);
        let budget = self.budget() / 2;
        self.lanes.iter_mut().for_each(|lane| lane.run.set_budget(budget));
        self.focus.side = 1;
        self.give_cue(Cue { side: Some(1), ..Cue::default() });
    }

    pub(super) fn keep_focused(&mut self) {
        self.halt();
        let (side, budget) = (self.side(), self.budget());
        self.lanes = vec![self.lanes.swap_remove(side)];
        self.lanes[0].run.set_budget(budget);
        self.focus.side = 0;
    }

    /// Runs a variant of `side`, with that side's edits, up to the present: beside it, or in its
    /// place if there are two already.
    pub(in crate::live) fn add_variant(&mut self, side: usize, variant: Variant) {
        let (side, now) = (side.min(self.lanes.len() - 1), self.now());
        let (kept, dropped) = allowed_edits(&variant, &self.lanes[side].run.inputs.edits);
        if let Some(edit) = dropped.first() {
            return self.refuse(format!(
                "that does not allow your edit `{edit}`; U starts again without edits"
            ));
        }
        let change = variant.overrides.last().cloned().unwrap_or_default();
        let lane = self.new_lane(variant, &kept, 2);
        match &mut self.lanes[..] {
            [_] => self.add_side(lane),
            lanes => lanes[side] = lane,
        }
        self.seek(end_of(now));
        let letter = if self.side() == 0 { 'A' } else { 'B' };
        self.tell(format!("side {letter} runs with {change} from the start"));
    }

    /// The sides that have keys changed from their start.
    pub(in crate::live) fn variants(&self) -> impl Iterator<Item = Variant> {
        self.lanes.iter().map(|lane| &lane.variant).filter(|it| !it.overrides.is_empty()).cloned()
    }

    /// Makes the sides and edits of `old` again, and says what became of the edits.
    pub(super) fn carry_over(&mut self, old: &[Lane], variants: &[Variant]) -> String {
        let (mut kept, mut dropped) = (0, Vec::new());
        let again = |Lane { variant: was, run, .. }: &Lane| {
            let variant = match was.overrides.is_empty() {
                true => Variant::original((was.origin, &self.subjects[was.origin])),
                false => variants.iter().find(|it| it.is_same_as(was)).unwrap_or(was).clone(),
            };
            let (edits, refused) = allowed_edits(&variant, &run.inputs.edits);
            kept += edits.len() as u64;
            dropped.extend(refused);
            self.new_lane(variant, &edits, old.len())
        };
        self.lanes = old.iter().map(again).collect();
        match kept {
            _ if !dropped.is_empty() => {
                format!(" without what it no longer allows: {}", dropped.join("; "))
            }
            0 => String::new(),
            _ => format!(" with your {}", plural(kept, "edit")),
        }
    }

    /// A side's edits that the other lacks.
    fn own_edits(&self, side: usize) -> impl Iterator<Item = &TimedEvent> {
        let other = &self.lanes[(side + 1) % self.lanes.len()].run.inputs.edits;
        self.lanes[side].run.inputs.edits.iter().filter(|edit| !other.contains(edit))
    }

    /// Each side's title, which says what it alone has changed.
    pub(super) fn names(&self) -> Vec<String> {
        let name = |(side, Lane { variant, .. }): (usize, &Lane)| {
            let other = self.lanes.get(1 - side).map(|lane| &lane.variant);
            let keys = variant
                .overrides
                .iter()
                .filter(|key| other.is_none_or(|it| !it.overrides.contains(key)));
            let own: Vec<_> =
                keys.cloned().chain(self.own_edits(side).map(describe_event)).collect();
            let is_copy = side == 1 && other.is_some_and(|other| other.origin == variant.origin);
            match (own.join("; "), is_copy) {
                (own, true) if own.is_empty() => format!("{}, unchanged", variant.subject.name),
                (own, true) => own,
                (own, false) if own.is_empty() => variant.subject.name.clone(),
                (own, false) => format!("{} with {own}", variant.subject.name),
            }
        };
        self.lanes.iter().enumerate().map(name).collect()
    }

    /// Where two runs that began alike part, once both have got there.
    pub(super) fn compared_since(&self) -> Option<Nanos> {
        let [a, b] = &self.lanes[..] else { return None };
        let first = self.own_edits(0).chain(self.own_edits(1)).map(|edit| edit.at.0).min()?;
        let is_reached = self.runs().all(|run| run.position().time >= first);
        (a.variant.is_same_as(&b.variant) && is_reached && first > 0).then_some(first)
    }
}

/// The edits that a scenario could hold as events and does not yet, and in words those it could not.
fn allowed_edits(variant: &Variant, edits: &[TimedEvent]) -> (Vec<TimedEvent>, Vec<String>) {
    let scenario = &variant.subject.setup.scenario;
    let (mut as_saved, mut refused) = (scenario.clone(), Vec::new());
    for edit in edits.iter().filter(|edit| !scenario.events.contains(edit)) {
        as_saved.events.push(edit.clone());
        if as_saved.validate().is_err() || Setup::new(&as_saved).is_err() {
            as_saved.events.pop();
            refused.push(describe_event(edit));
        }
    }
    (as_saved.events.split_off(scenario.events.len()), refused)
}
