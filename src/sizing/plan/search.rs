//! Finds where an objective stops holding, in few runs.
//!
//! Each search doubles until the outcome changes, then bisects. That takes more workers to be no
//! worse, and more load no better.

use super::trial::{Setting, Trial};
use crate::sizing::three_digits;

/// A percentile of one run is noisy, so a pass can hide just below a failure.
const LOOK_BELOW: u32 = 2;
/// The search for a speedup stops when the two sides are this near.
const RATE_PRECISION: f64 = 1.01;
const RATE_DOUBLINGS: usize = 16;

/// The best setting that passes, if there is one, and the nearest that fail.
pub struct Edge {
    pub best: Option<Trial>,
    pub failing: Vec<Trial>,
    /// With no `best`: the search stopped because going on would not help, not at its limit.
    pub is_hopeless: bool,
}

pub struct Search<'a> {
    run: &'a dyn Fn(Setting) -> Trial,
    trials: Vec<Trial>,
}

impl<'a> Search<'a> {
    pub fn new(run: &'a dyn Fn(Setting) -> Trial) -> Self {
        Self { run, trials: Vec::new() }
    }

    fn trial(&mut self, setting: Setting) -> Trial {
        if let Some(known) = self.trials.iter().find(|trial| trial.setting == setting) {
            return known.clone();
        }
        let trial = (self.run)(setting);
        self.trials.push(trial.clone());
        trial
    }

    fn passes(&mut self, setting: Setting) -> bool {
        self.trial(setting).passes()
    }

    fn edge(&mut self, best: Setting, failing: impl IntoIterator<Item = Setting>) -> Edge {
        let failing = failing.into_iter().map(|setting| self.trial(setting));
        let failing = failing.filter(|trial| !trial.passes()).collect();
        Edge { best: Some(self.trial(best)), failing, is_hopeless: false }
    }

    pub fn fewest_workers(&mut self, most: u32) -> Edge {
        let (failing, passing) = match self.grow(most, Setting::Workers) {
            Ok(sizes) => sizes,
            Err(edge) => return *edge,
        };
        let mut fewest = self.least(failing, passing, Setting::Workers);
        while let Some(fewer) = (fewest.saturating_sub(LOOK_BELOW).max(1)..fewest)
            .find(|&workers| self.passes(Setting::Workers(workers)))
        {
            fewest = fewer;
        }
        self.edge(Setting::Workers(fewest), (fewest > 1).then(|| Setting::Workers(fewest - 1)))
    }

    /// The split with the least `cost` of its prefill and decode workers.
    pub fn cheapest_split(&mut self, most: u32, cost: impl Fn(u32, u32) -> f64) -> Edge {
        let pools = |prefill, decode| Setting::Pools { prefill, decode };
        let enough = match self.grow(most, |each| pools(each, each)) {
            Ok((_, enough)) => enough,
            Err(edge) => return *edge,
        };
        // Neither pool can be smaller than it could with plenty of the other.
        let plenty = enough.saturating_mul(2).min(most);
        let least_prefill = self.least(0, enough, |prefill| pools(prefill, plenty));
        let least_decode = self.least(0, enough, |decode| pools(plenty, decode));
        let mut best = (enough, enough);
        for prefill in least_prefill..=most {
            let cheaper = |&decode: &u32| cost(prefill, decode) < cost(best.0, best.1);
            let Some(decode) = (least_decode..=most).take_while(cheaper).last() else { break };
            if self.passes(pools(prefill, decode)) {
                best = (
                    prefill,
                    self.least(least_decode - 1, decode, |decode| pools(prefill, decode)),
                );
            }
        }
        let smaller = |(prefill, decode): (u32, u32)| {
            [(prefill - 1, decode), (prefill, decode - 1)]
                .into_iter()
                .filter(|&(p, d)| p.min(d) > 0)
        };
        while let Some(split) = smaller(best).find(|&(p, d)| self.passes(pools(p, d))) {
            best = split;
        }
        self.edge(pools(best.0, best.1), smaller(best).map(|(p, d)| pools(p, d)))
    }

    /// Doubles a size until it passes. Returns the size before, or 0, and that one.
    fn grow(&mut self, most: u32, of: impl Fn(u32) -> Setting) -> Result<(u32, u32), Box<Edge>> {
        let (mut before, mut excess_before) = (0u32, f64::INFINITY);
        loop {
            let size = before.saturating_mul(2).clamp(1, most);
            let trial = self.trial(of(size));
            if trial.passes() {
                return Ok((before, size));
            }
            if let Some(sizes) = (before > 0).then(|| self.between(before, size, &of)).flatten() {
                return Ok(sizes);
            }
            let is_mostly_idle = trial.peak().is_some_and(|peak| u64::from(size) >= 4 * peak);
            let is_hopeless = is_mostly_idle && trial.excess() >= 0.99 * excess_before;
            if is_hopeless || size == most {
                let is_hopeless = trial.excess() >= 0.99 * excess_before && size > 1;
                return Err(Box::new(Edge { best: None, failing: vec![trial], is_hopeless }));
            }
            (before, excess_before) = (size, trial.excess());
        }
    }

    /// Too few workers may miss one bound and too many another, as when their caches go cold.
    /// Returns a size that fails and a larger one that passes, from between two such.
    fn between(
        &mut self,
        mut few: u32,
        mut many: u32,
        of: impl Fn(u32) -> Setting,
    ) -> Option<(u32, u32)> {
        while many - few > 1 && !self.trial(of(few)).fails_like(&self.trial(of(many))) {
            let middle = few.midpoint(many);
            let trial = self.trial(of(middle));
            if trial.passes() {
                return Some((few, middle));
            }
            *if trial.fails_like(&self.trial(of(few))) { &mut few } else { &mut many } = middle;
        }
        None
    }

    /// The least size above `failing` that passes, given that `passing` does.
    fn least(&mut self, mut failing: u32, mut passing: u32, of: impl Fn(u32) -> Setting) -> u32 {
        while failing.abs_diff(passing) > 1 {
            let middle = failing.midpoint(passing);
            *if self.passes(of(middle)) { &mut passing } else { &mut failing } = middle;
        }
        passing
    }

    pub fn highest_concurrency(&mut self, requests: u32) -> Edge {
        let (mut passing, mut next) = (0, 1);
        while self.passes(Setting::Concurrency(next)) {
            if next >= requests {
                return self.edge(Setting::Concurrency(next), None);
            }
            (passing, next) = (next, next.saturating_mul(2).min(requests));
        }
        // Bisection works the same with the two sides swapped.
        match self.least(next, passing, Setting::Concurrency) {
            0 => self.hopeless(Setting::Concurrency(1)),
            most => self.edge(Setting::Concurrency(most), Some(Setting::Concurrency(most + 1))),
        }
    }

    pub fn highest_speedup(&mut self, start: f64) -> Edge {
        let starts_passing = self.passes(Setting::Speedup(start));
        let factor = if starts_passing { 2.0 } else { 0.5 };
        let mut near = start;
        for _ in 0..RATE_DOUBLINGS {
            let far = three_digits(near * factor);
            let trial = self.trial(Setting::Speedup(far));
            match (starts_passing, trial.passes()) {
                (true, false) => return self.narrow(near, far),
                (false, true) => return self.narrow(far, near),
                (false, false) if trial.peak().is_none_or(|peak| peak <= 1) => {
                    return self.hopeless(Setting::Speedup(near));
                }
                _ => near = far,
            }
        }
        match starts_passing {
            true => self.edge(Setting::Speedup(near), None),
            false => self.hopeless(Setting::Speedup(near)),
        }
    }

    fn narrow(&mut self, mut passing: f64, mut failing: f64) -> Edge {
        while failing > passing * RATE_PRECISION {
            let middle = three_digits((passing * failing).sqrt());
            if middle <= passing || middle >= failing {
                break;
            }
            *if self.passes(Setting::Speedup(middle)) { &mut passing } else { &mut failing } =
                middle;
        }
        self.edge(Setting::Speedup(passing), Some(Setting::Speedup(failing)))
    }

    fn hopeless(&mut self, lightest: Setting) -> Edge {
        Edge { best: None, failing: vec![self.trial(lightest)], is_hopeless: true }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn find(
        passes: impl Fn(Setting) -> bool,
        search: impl Fn(&mut Search) -> Edge,
    ) -> Vec<Setting> {
        let run = |setting| Trial {
            setting,
            outcome: None,
            failure: (!passes(setting)).then(String::new),
        };
        let edge = search(&mut Search::new(&run));
        edge.best.iter().chain(&edge.failing).map(|trial| trial.setting).collect()
    }

    #[test]
    fn every_threshold_is_found() {
        use Setting::{Concurrency, Workers};
        for edge in 2..70 {
            let found = find(|s| matches!(s, Workers(n) if n >= edge), |s| s.fewest_workers(69));
            assert_eq!(found, [Workers(edge), Workers(edge - 1)]);
            let found =
                find(|s| matches!(s, Concurrency(n) if n <= edge), |s| s.highest_concurrency(70));
            assert_eq!(found, [Concurrency(edge), Concurrency(edge + 1)]);
        }
    }

    #[test]
    fn a_pass_just_below_a_failure_is_found() {
        let found = find(|s| matches!(s, Setting::Workers(7 | 9..)), |s| s.fewest_workers(64));
        assert_eq!(found, [Setting::Workers(7), Setting::Workers(6)]);
    }

    #[test]
    fn the_split_is_the_cheapest_of_all() {
        for (need, prefill_cost) in [(10, 1.0), (37, 1.0), (37, 4.0), (90, 0.5)] {
            let passes = |p: u32, d: u32| p >= 2 && p * d >= need;
            let cost = |p: u32, d: u32| f64::from(p) * prefill_cost + f64::from(d);
            let found = find(
                |s| matches!(s, Setting::Pools { prefill, decode } if passes(prefill, decode)),
                |s| s.cheapest_split(64, cost),
            );
            let Setting::Pools { prefill, decode } = found[0] else { panic!() };
            let all = (1..64).flat_map(|p| (1..64).map(move |d| (p, d)));
            let least =
                all.filter(|&(p, d)| passes(p, d)).map(|(p, d)| cost(p, d)).reduce(f64::min);
            assert_eq!((Some(cost(prefill, decode)), found.len()), (least, 3));
        }
    }

    #[test]
    fn a_speedup_is_found_to_a_percent() {
        for edge in [1.0, 1.004, 7.77, 900.0] {
            let found =
                find(|s| matches!(s, Setting::Speedup(x) if x <= edge), |s| s.highest_speedup(1.0));
            let [Setting::Speedup(passing), Setting::Speedup(failing)] = found[..] else {
                panic!()
            };
            assert!(passing <= edge && edge < failing && failing <= passing * 1.0101);
        }
    }
}
