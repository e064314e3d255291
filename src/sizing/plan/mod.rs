//! The fewest workers, or the highest load, that meets a scenario's objective.

mod cause;
mod family;
mod firmness;
mod proposal;
mod question;
mod setting;

use rayon::prelude::*;

use self::family::Family;
pub use self::firmness::Firmness;
pub use self::proposal::{Proposal, describe_verdict};
pub use self::question::{Goal, Question};
pub use self::setting::Setting;
use super::search::{Edge, Search};
use crate::input::InputError;

/// How much slower and faster passes are made, to show what an error in the timing would change.
pub const TIMING_MARGIN: f64 = 0.15;

pub struct Plan {
    /// It meets the objective on every seed, or if nothing does, on the first and the most others.
    pub answer: Option<Proposal>,
    /// The neighbours of the answer that miss, or with none, the last that was tried.
    pub failing: Vec<Proposal>,
    /// With no answer: the search stopped because going on would not help, not at its limit.
    pub is_hopeless: bool,
    pub firmness: Option<Firmness>,
    pub sensitivity: Option<Sensitivity>,
}

/// The answer if every pass were slower, or faster, by [`TIMING_MARGIN`].
pub struct Sensitivity {
    pub slower: Option<Setting>,
    pub faster: Option<Setting>,
}

impl Question {
    pub fn answer(&self, search: &Search) -> Result<Plan, InputError> {
        let family = Family::new(search, Vec::new())?;
        search.effort().begin("searching", 1);
        let edge = family.edge(search, self.goal, 1, self.most_workers);
        Ok(self.examine(search, &family, edge))
    }

    fn examine(&self, search: &Search, family: &Family, edge: Edge<Setting>) -> Plan {
        let (effort, setting) = (search.effort(), edge.best.or(edge.unsteady));
        effort.begin("checking the answer", edge.failing.len() + 3);
        let measure = |setting| effort.step(|| family.measure(search, setting));
        let answer = setting.map(measure);
        let failing = edge.failing.into_par_iter().filter(|&it| Some(it) != setting).map(measure);
        Plan {
            failing: failing.filter(|proposal| proposal.failure.is_some()).collect(),
            is_hopeless: edge.is_hopeless,
            firmness: answer.as_ref().and_then(|answer| self.firmness(search, family, answer)),
            sensitivity: edge.best.and_then(|best| self.sensitivity(search, family, best)),
            answer,
        }
    }

    fn firmness(&self, search: &Search, family: &Family, answer: &Proposal) -> Option<Firmness> {
        let larger = answer.setting.larger().filter(|it| it.size() <= Some(self.most_workers));
        let larger =
            larger.filter(|&it| answer.failure.is_none() && !search.holds(&family.set(it)));
        let doubts = larger.map(|larger| format!("{} miss it", larger.describe()));
        Some(Firmness::new(answer.judgement.as_ref()?, doubts.into_iter().collect()))
    }

    fn sensitivity(&self, search: &Search, family: &Family, best: Setting) -> Option<Sensitivity> {
        let answer = |factor| {
            let (family, first) = (family.with_passes(search, factor)?, best.size().unwrap_or(1));
            let edge = || family.edge(search, self.goal, first, self.most_workers);
            Some(search.effort().step(edge).best)
        };
        let (slower, faster) =
            rayon::join(|| answer(1.0 + TIMING_MARGIN), || answer(1.0 - TIMING_MARGIN));
        Some(Sensitivity { slower: slower?, faster: faster? })
    }
}
