//! The order in which changes are tried: settings alone, then in pairs, then more GPUs.

use super::inquiry::{Attempt, Inquiry, Pull};
use super::sizes::{Growth, wider_workers};
use crate::report::Cause;

/// The shares of the budget that may be spent by the end of each step.
const SINGLES: f64 = 0.4;
const CONFIRMED_SINGLES: f64 = 0.62;
const PAIRS: f64 = 0.6;
const CONFIRMED_PAIRS: f64 = 0.72;
/// So many firm settings are enough to choose from.
const ENOUGH_FIXES: usize = 3;
/// A change that leaves this share of the excess has helped.
pub const HELPS: f64 = 0.9;

pub struct Remedies {
    /// One lever each, with no more GPUs.
    pub singles: Vec<Pull>,
    /// Pairs, and wider workers.
    pub others: Vec<Pull>,
    pub workers: Option<Growth>,
    /// More workers, on top of the setting that helps most.
    pub workers_with_setting: Option<Growth>,
}

impl Remedies {
    pub fn find(inquiry: &Inquiry) -> Self {
        let (base, situation) = (&inquiry.base, inquiry.situation(&inquiry.base));
        let mut singles = inquiry.pull_all(&base.change, situation.levers(), SINGLES);
        confirm(inquiry, &mut singles, CONFIRMED_SINGLES);
        let is_mended = |pulls: &[Pull]| pulls.iter().any(|pull| pull.best.is_firm());

        let (mut others, stems) = (Vec::new(), stems(inquiry, &singles));
        for stem in stems.iter().filter(|_| !is_mended(&singles)) {
            let mut levers = inquiry.situation(&stem.best).levers();
            let is_done = |name| stems[0].name == name || stem.name == name;
            // A lever that did nothing alone can matter only if the first change shifts the cause.
            let cause = stem.best.report().bottleneck.as_ref().map(|it| it.cause);
            let has_helped = |name| {
                let alone = singles.iter().find(|pull| pull.name == name);
                alone.is_none_or(|pull| pull.best.distance() < HELPS * base.distance())
            };
            levers
                .retain(|it| !is_done(it.name) && (Some(it.cause) == cause || has_helped(it.name)));
            if !is_mended(&others) {
                others.extend(inquiry.pull_all(&stem.best.change, levers, PAIRS));
                confirm(inquiry, &mut others, CONFIRMED_PAIRS);
            }
        }

        let workers = inquiry.more_workers(base);
        let mut workers_with_setting = None;
        if !is_mended(&singles) && !is_mended(&others) {
            let mut wider = inquiry.pull_all(&base.change, vec![wider_workers(&situation)], 1.0);
            confirm(inquiry, &mut wider, 1.0);
            others.extend(wider);
            let helpful = singles.iter().chain(&others).map(|pull| &pull.best).filter(|it| {
                it.distance() < HELPS * base.distance()
                    && (it.gpus() <= base.gpus() || !matches!(workers, Some(Growth::Enough(_))))
            });
            let least = |cost: fn(&Attempt) -> f64| {
                helpful.clone().min_by(|a, b| cost(a).total_cmp(&cost(b)))
            };
            let suspected = stems
                .first()
                .map(|pull| &pull.best)
                .filter(|_| !matches!(workers, Some(Growth::Enough(_))));
            // The one that does most with its GPUs needs the fewest more, if more can do it at all.
            let thrifty = least(|it| it.distance() * it.gpus() as f64).or(suspected);
            let nearest = least(Attempt::distance)
                .filter(|it| thrifty.is_some_and(|other| other.gpus() < it.gpus()));
            for stem in thrifty.into_iter().chain(nearest) {
                if !matches!(workers_with_setting, Some(Growth::Enough(_))) {
                    workers_with_setting = inquiry.more_workers(stem).or(workers_with_setting);
                }
            }
        }
        Self { singles, others, workers, workers_with_setting }
    }

    pub fn attempts(&self) -> impl Iterator<Item = &Attempt> {
        let growths = self.workers.iter().chain(&self.workers_with_setting);
        let grown = growths.map(|(Growth::Enough(it) | Growth::NotEnough(it))| it);
        self.singles.iter().chain(&self.others).map(|pull| &pull.best).chain(grown)
    }
}

/// The suspect's own levers first, and then those that leave most room.
fn confirm(inquiry: &Inquiry, pulls: &mut [Pull], share: f64) {
    let suspect = suspect(inquiry);
    pulls.sort_by(|a, b| {
        let is_aside = |pull: &Pull| Some(pull.cause) != suspect;
        is_aside(a).cmp(&is_aside(b)).then(a.best.distance().total_cmp(&b.best.distance()))
    });
    let mut firm = 0;
    for pull in pulls {
        if firm < ENOUGH_FIXES && !pull.best.is_measured() {
            inquiry.confirm(pull, share);
        }
        firm += usize::from(pull.best.is_firm());
    }
}

/// The first halves of pairs: the suspect's best lever, even if another limit hides its gain, and
/// the lever that helps most.
fn stems<'a>(inquiry: &Inquiry, singles: &'a [Pull]) -> Vec<&'a Pull> {
    let nearest = |a: &&Pull, b: &&Pull| a.best.distance().total_cmp(&b.best.distance());
    let own = singles.iter().filter(|pull| Some(pull.cause) == suspect(inquiry)).min_by(nearest);
    let helpful = singles.iter().filter(|it| it.best.distance() < HELPS * inquiry.base.distance());
    let best = helpful.filter(|it| own.is_none_or(|own| own.name != it.name)).min_by(nearest);
    own.into_iter().chain(best).collect()
}

fn suspect(inquiry: &Inquiry) -> Option<Cause> {
    let cause = inquiry.base.report().bottleneck.as_ref().map(|bottleneck| bottleneck.cause);
    cause.filter(|&cause| cause != Cause::Other)
}
