//! Changing any key of the scenario.

use super::Session;
use crate::input::yaml::{self, Origin};
use crate::live::Variation;
use crate::scenario::TimedEvent;

impl Session {
    pub(super) fn set(&mut self, assignment: &str) {
        let (side, run) = (self.side(), self.run());
        let variation = self.lanes[side].variant.with(&[assignment.into()]);
        // What the router's keys mean depends on its kind, which the settings do not know was edited.
        let is_unedited = !assignment.contains("router")
            || run.inputs.edits.iter().all(|edit| edit.router.is_none());
        let own_prefix = format!("--set {assignment}: ");
        let mut warnings =
            variation.iter().flat_map(|it| &it.settings.warnings).filter(|_| is_unedited);
        if let Some(unused) = warnings.find_map(|warning| warning.strip_prefix(&own_prefix)) {
            return self.refuse(unused);
        }
        let edit =
            self.as_event(assignment).filter(|edit| !run.is_over() && run.check(edit).is_ok());
        let variant = match (edit, variation) {
            (Some(edit), _) => return self.edit(edit),
            (None, Ok(variation)) if variation.has_new_traffic() => {
                return self.variation = Some((side, variation));
            }
            (None, variation) => variation.and_then(|variation| variation.load(&mut |_| ())),
        };
        match variant {
            Ok(variant) => self.add_variant(side, variant),
            Err(error) => self.refuse(error.strip_prefix(&own_prefix).unwrap_or(&error)),
        }
    }

    /// A variation whose traffic must be read, which can take long, and the side that it is for.
    pub(in crate::live) fn take_variation(&mut self) -> Option<(usize, Variation)> {
        self.variation.take()
    }

    /// The scenario event that changes the same key, if there is one.
    fn as_event(&self, assignment: &str) -> Option<TimedEvent> {
        let (key, value) = assignment.split_once('=')?;
        let (groups, parts) =
            (self.run().simulation().groups(), key.trim().split('.').collect::<Vec<_>>());
        let (group, rest) = match parts[..] {
            ["cluster", "groups", index, ref rest @ ..] => {
                (Some(&*groups.get(index.parse::<usize>().ok()?)?.name), rest)
            }
            ["cluster", pool @ ("prefill" | "decode"), ref rest @ ..] => (Some(pool), rest),
            ["cluster", "workers"] if groups.len() == 1 => (None, &parts[1..]),
            ["workload", "speedup" | "concurrency"] | ["faults", "timeout" | "max_queue"] => {
                (None, &parts[1..])
            }
            ["engine" | "router", ..] => (None, &parts[..]),
            _ => return None,
        };
        // An event can set a key, but can neither remove one nor replace a section.
        let key = match rest {
            _ if ["null", "~"].contains(&value.trim()) => return None,
            ["workers"] => "scale_to".into(),
            ["engine" | "router", _, ..] => rest.join("."),
            [key] if group.is_none() && parts.len() == 2 => (*key).into(),
            _ => return None,
        };
        let mut tree = yaml::parse("{}").ok()?;
        tree.assign(&format!("{key}={value}"), Origin::Line(1)).ok()?;
        Some(TimedEvent { group: group.map(Into::into), ..yaml::decode(&tree).ok()? })
    }
}
