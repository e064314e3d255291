//! The cheapest layout, the fewest workers or the highest load that meets a scenario's objective.

mod choices;
mod family;
mod firmness;
mod layout;
mod proposal;
mod question;
mod setting;
mod standings;
#[cfg(test)]
mod tests;

use rayon::prelude::*;

pub use self::choices::Choices;
use self::family::Family;
pub use self::firmness::Firmness;
use self::layout::{Layouts, Menu, Shape};
pub use self::proposal::Proposal;
pub use self::question::{Goal, Question};
pub use self::setting::Setting;
use self::standings::{Entry, Standings};
use super::search::{Candidate, Depth, Judgement, Search};
use crate::base::time::{Duration, from_ms};
use crate::input::InputError;

/// How much slower and faster passes are made, to show what an error in the timing would change.
pub const TIMING_MARGIN: f64 = 0.15;

/// By how many times its bound the late part of a run must miss, to be more than noise.
const LATE_EXCESS: f64 = 1.25;

#[derive(Default)]
pub struct Plan {
    /// It meets the objective on every seed, or if nothing does, on the first and the most others.
    pub answer: Option<Proposal>,
    /// The runners-up, which meet it on every seed.
    pub alternatives: Vec<Proposal>,
    /// The neighbours of the answer that miss, or with none, the last that was tried.
    pub failing: Vec<Proposal>,
    /// With no answer: the search stopped because going on would not help, not at its limit.
    pub is_hopeless: bool,
    pub firmness: Option<Firmness>,
    pub sensitivity: Option<Sensitivity>,
}

impl Plan {
    /// The answer, or else the nearest that it came.
    pub fn shown(&self) -> Option<&Candidate> {
        self.answer.iter().chain(&self.failing).find_map(Proposal::candidate)
    }
}

/// The answer if every pass were slower, or faster, by [`TIMING_MARGIN`].
pub struct Sensitivity {
    pub slower: Option<Setting>,
    pub faster: Option<Setting>,
}

impl Question {
    pub fn answer(&self, search: &Search) -> Result<Plan, InputError> {
        let choices = self.choices.all();
        let ranked = match self.goal {
            Goal::Layout => self.search_layouts(search, &choices)?,
            _ => self.search_choices(search, &choices)?.ranked(),
        };
        Ok(ranked
            .split_first()
            .map_or_else(Plan::default, |(best, others)| self.examine(search, best, others)))
    }

    fn search_choices<'a>(
        &self,
        search: &'a Search,
        choices: &[Vec<String>],
    ) -> Result<Standings<'a>, InputError> {
        let families = choices.iter().map(|choice| Family::of_choice(search, choice));
        let families = self.choices.workable(families.collect())?;
        let mut standings = Standings::new(search, families.iter().all(|it| it.sample.is_priced()));
        search.effort().begin("searching", families.len());
        let edge = |family: &Family| family.edge(search, self.goal, 1, self.most_workers);
        let edges: Vec<_> =
            families.par_iter().map(|it| search.effort().step(|| edge(it))).collect();
        families.into_iter().zip(edges).for_each(|(family, edge)| standings.add(family, edge));
        Ok(standings)
    }

    fn search_layouts(
        &self,
        search: &Search,
        choices: &[Vec<String>],
    ) -> Result<Vec<Entry>, InputError> {
        let menus = choices.iter().map(|choice| Menu::new(search, choice, &self.choices.fixed));
        let menus = self.choices.workable(menus.collect())?;
        let is_priced = menus.iter().all(|menu| menu.fastest().family.sample.is_priced());
        let find = || {
            let standings = Standings::new(search, is_priced);
            let mut layouts = Layouts { search, standings, most_workers: self.most_workers };
            layouts.search(&menus);
            layouts.standings.ranked()
        };
        let set = |entry: &Entry| Some(entry.family.set(entry.edge.best?));
        Ok(search.optimistically(find, |all| all.iter().filter_map(set).collect()))
    }

    fn examine(&self, search: &Search, best: &Entry, others: &[Entry]) -> Plan {
        let (effort, Entry { family, edge, .. }) = (search.effort(), best);
        let setting = edge.best.or(edge.unsteady);
        effort.begin("checking the answer", edge.failing.len() + others.len() + 1);
        let answer = setting.map(|setting| {
            let judgement = effort.step(|| search.judge(&family.set(setting), Depth::Measure));
            family.proposal(setting, judgement)
        });
        let show = |family: &Family, setting| {
            family.proposal(setting, effort.step(|| search.illustrate(&family.set(setting))))
        };
        let failing = edge.failing.iter().filter(|&&it| Some(it) != setting);
        let failing = failing.map(|&setting| show(family, setting));
        let others = others.iter().filter_map(|it| Some(show(&it.family, it.edge.best?)));
        Plan {
            alternatives: others.collect(),
            failing: failing.filter(|proposal| proposal.failure.is_some()).collect(),
            is_hopeless: edge.is_hopeless,
            firmness: answer.as_ref().and_then(|answer| self.firmness(search, family, answer)),
            sensitivity: edge.best.and_then(|best| self.sensitivity(search, family, best)),
            answer,
        }
    }

    fn firmness(&self, search: &Search, family: &Family, answer: &Proposal) -> Option<Firmness> {
        let judgement = answer.judgement.as_ref()?;
        let larger = answer.setting.larger().filter(|it| it.size() <= Some(self.most_workers));
        let larger =
            larger.filter(|&it| answer.failure.is_none() && !search.holds(&family.set(it)));
        let doubts = [
            larger.map(|larger| format!("{} miss it", larger.describe())),
            falls_behind(search, family.set(answer.setting), judgement).then(|| {
                "the second half of the run misses it by itself, so a longer one may too".into()
            }),
        ];
        Some(Firmness::new(judgement, doubts.into_iter().flatten().collect()))
    }

    fn sensitivity(&self, search: &Search, family: &Family, best: Setting) -> Option<Sensitivity> {
        let answer = |factor| {
            let family = family.with_passes(search, factor)?;
            let find = || family.edge_near(search, self.goal, best, self.most_workers);
            let finalist = |best: &Option<Setting>| Vec::from_iter(best.map(|it| family.set(it)));
            Some(search.optimistically(find, finalist))
        };
        let (slower, faster) = (answer(1.0 + TIMING_MARGIN), answer(1.0 - TIMING_MARGIN));
        Some(Sensitivity { slower: slower?, faster: faster? })
    }
}

/// A short run flatters an overloaded cluster, whose queue has little time to grow.
fn falls_behind(search: &Search, mut set: Vec<String>, judgement: &Judgement) -> bool {
    let half = Duration(from_ms(judgement.first().report.duration_ms / 2.0));
    set.push(format!(
        "warmup={}",
        half.max(judgement.candidate.settings.scenario.warmup.unwrap_or(half))
    ));
    let late = search.judge(&set, Depth::Sample);
    late.is_ok_and(|late| !late.first().report.verdicts.is_empty() && late.excess() > LATE_EXCESS)
}
