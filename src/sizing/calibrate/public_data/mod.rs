//! Fits the built-in levels to public measurements, and checks them on what the fit has not seen.
//!
//! A pass's length hardly changes which passes a benchmark has. So each is simulated once to
//! collect them, and the search only times those passes again. The errors that are reported come
//! from whole simulations.

mod cases;
mod passes;
mod tables;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use rayon::prelude::*;

use self::cases::{Case, Figures};
use self::passes::Passes;
use super::solver::{Problem, Unknown};
use crate::sizing::three_digits;
use crate::timing::Levels;

/// Rows of one pair err together, so they say less than their number suggests. This keeps a level
/// near its round figure unless several pairs agree.
const INERTIA: f64 = 0.5;
/// A pair counts as the geometric mean of this and its rows.
const USUAL_ROWS: f64 = 100.0;
/// The second round starts from simulations with the levels of the first.
const ROUNDS: usize = 2;

/// What a fit has to show.
pub struct Outcome {
    /// The contents of `src/timing/catalogue/fit.json`.
    pub json: String,
    /// The errors, in Markdown.
    pub tables: String,
    /// Each benchmark's signed errors, as CSV.
    pub rows: String,
}

/// A case as a simulation gave it, and how its figures follow from the time of its passes.
struct Anchored<'a> {
    case: &'a Case,
    passes: &'a Passes,
    /// Logarithms: of simulated over measured, and of the passes' weighted time.
    errors: Figures,
    times: Figures,
    /// A figure goes as this power of that time. Queues of an open loop make it more than 1.
    powers: Figures,
    weights: Figures,
}

/// `folder` has `serving.csv`, `runs.csv` and `runs/`.
pub fn fit(folder: &Path) -> anyhow::Result<Outcome> {
    let cases = cases::read(folder)?;
    let alike: BTreeMap<&str, &Case> = cases.iter().map(|case| (&*case.schedule, case)).collect();
    let collect = |(&schedule, case): (&&str, &&Case)| Ok((schedule.to_owned(), Passes::of(case)?));
    let passes: BTreeMap<String, Passes> =
        alike.par_iter().map(collect).collect::<anyhow::Result<_>>()?;

    let (mut levels, mut anchored) = (Levels::GUESS, Vec::new());
    for _ in 0..ROUNDS {
        let anchor = |case| Anchored::new(case, &passes[&case.schedule], &levels, &cases);
        anchored = cases.par_iter().map(anchor).collect::<anyhow::Result<_>>()?;
        levels = solve(&anchored, None);
    }
    let pairs: BTreeSet<_> = cases.iter().map(Case::pair).collect();
    let without: BTreeMap<_, _> =
        pairs.into_iter().map(|pair| (pair, solve(&anchored, Some(pair)))).collect();
    let score = |case| {
        let case: &Case = case;
        let (fitted, unseen) = (case.errors(&levels)?, case.errors(&without[&case.pair()])?);
        Ok(tables::Scored { case, fitted, unseen })
    };
    let scored: Vec<_> = cases.par_iter().map(score).collect::<anyhow::Result<_>>()?;
    Ok(Outcome {
        json: tables::json(levels, &scored)?,
        tables: tables::markdown(&scored),
        rows: tables::csv(&scored),
    })
}

/// Always from the round figures, so that nothing of a pair that is left out reaches its fit.
fn solve(all: &[Anchored], left_out: Option<(&str, &str)>) -> Levels {
    let seen: Vec<&Anchored> = all.iter().filter(|it| Some(it.case.pair()) != left_out).collect();
    let levels = |at: &[f64], round: fn(f64) -> f64| {
        let mut levels = Levels::GUESS;
        levels.values_mut().into_iter().zip(at).for_each(|(it, &x)| *it = round(libm::exp(x)));
        levels
    };
    let residuals = |at: &[f64]| {
        let levels = levels(at, |value| value);
        seen.iter().flat_map(|it| it.errors_at(&levels)).collect()
    };
    let unknown = |guess: &mut f64| {
        let start = libm::log(*guess);
        Unknown { start, min: start - 3.0, max: start + 3.0 }
    };
    let problem = Problem {
        unknowns: { Levels::GUESS }.values_mut().into_iter().map(unknown).collect(),
        weights: seen.iter().flat_map(|it| it.weights).collect(),
        inertia: INERTIA,
        residuals: &residuals,
    };
    levels(&problem.solve(), three_digits)
}

impl<'a> Anchored<'a> {
    fn new(
        case: &'a Case,
        passes: &'a Passes,
        levels: &Levels,
        all: &[Case],
    ) -> anyhow::Result<Self> {
        const FASTER: f64 = 1.05;
        let errors = case.errors(levels)?.map(libm::log1p);
        let mut powers = [1.0; 2];
        if case.run.is_some() {
            let faster = case.errors_sped_up(levels, FASTER)?.map(libm::log1p);
            powers = [0, 1].map(|at| (errors[at] - faster[at]) / libm::log(FASTER));
        }
        let rows = all.iter().filter(|other| other.pair() == case.pair()).count() as f64;
        // A run is hundreds of requests of many lengths, and counts as it is.
        let share = if case.run.is_some() { 1.0 } else { (USUAL_ROWS / rows).sqrt() };
        let (times, weights) = (passes.log_times(case, levels), case.weights.map(|it| it * share));
        Ok(Self { case, passes, errors, times, powers, weights })
    }

    fn errors_at(&self, levels: &Levels) -> Figures {
        let times = self.passes.log_times(self.case, levels);
        [0, 1].map(|at| self.errors[at] + self.powers[at] * (times[at] - self.times[at]))
    }
}
