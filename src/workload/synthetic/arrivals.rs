//! When conversations start.
//!
//! Gaps are drawn with a mean of 1 on an axis that counts expected arrivals, and the phases map
//! that axis to time. So every kind of spacing follows every ramp and burst.

use rand::RngExt;
use rand_distr::{Exp1, Gamma};

use crate::base::random::{self, Stream};
use crate::base::time::{Nanos, SECOND, round_nanos, to_seconds};
use crate::scenario::{Arrivals, SyntheticSettings};

const DEFAULT_RATE: f64 = 10.0;
const DEFAULT_SMOOTHNESS: f64 = 0.5;
/// Keeps rounding from moving an even arrival that is due at a phase's start into the one before.
const SLACK: f64 = 1e-7;

struct Phase {
    start_seconds: f64,
    seconds: f64,
    /// Arrivals expected before it.
    expected_before: f64,
    rate: f64,
    /// The change of the rate each second.
    slope: f64,
}

/// The endless series of start times. The first is 0, unless the phases open with a lull.
pub struct StartTimes {
    /// Without lulls. They repeat.
    phases: Vec<Phase>,
    cycle_seconds: f64,
    expected_in_cycle: f64,
    spacing: Arrivals,
    gamma: Option<Gamma<f64>>,
    stream: Stream,
    position: f64,
}

impl StartTimes {
    pub fn new(settings: &SyntheticSettings, seed: u64) -> Self {
        let spacing = settings.arrivals.unwrap_or_default();
        let shape = settings.smoothness.unwrap_or(DEFAULT_SMOOTHNESS);
        let mut times = Self {
            phases: Vec::new(),
            cycle_seconds: 0.0,
            expected_in_cycle: 0.0,
            spacing,
            gamma: Gamma::new(shape, 1.0 / shape).ok().filter(|_| spacing == Arrivals::Gamma),
            stream: random::stream(seed, "arrivals", 0),
            position: 0.0,
        };
        let usual_rate = settings.rate.unwrap_or(DEFAULT_RATE);
        for phase in &settings.phases {
            let rate = phase.rate.unwrap_or(usual_rate);
            times.add_phase(to_seconds(phase.duration.0), rate, phase.ramp_to.unwrap_or(rate));
        }
        if settings.phases.is_empty() {
            let length = settings.duration.map_or(Nanos::MAX, |duration| duration.0);
            times.add_phase(to_seconds(length), usual_rate, usual_rate);
        }
        times
    }

    fn add_phase(&mut self, seconds: f64, rate: f64, final_rate: f64) {
        let expected = (rate + final_rate) / 2.0 * seconds;
        if expected > 0.0 {
            self.phases.push(Phase {
                start_seconds: self.cycle_seconds,
                seconds,
                expected_before: self.expected_in_cycle,
                rate,
                slope: (final_rate - rate) / seconds,
            });
        }
        self.cycle_seconds += seconds;
        self.expected_in_cycle += expected;
    }

    /// Roughly how many start before `end`.
    pub fn expected_until(&self, end: Nanos) -> f64 {
        let cycles = (to_seconds(end) / self.cycle_seconds).floor();
        let rest = to_seconds(end) - cycles * self.cycle_seconds;
        let started = self.phases.iter().take_while(|phase| phase.start_seconds < rest);
        let within = |phase: &Phase| {
            let seconds = (rest - phase.start_seconds).min(phase.seconds);
            phase.expected_before + (phase.rate + phase.slope * seconds / 2.0) * seconds
        };
        cycles * self.expected_in_cycle + started.last().map_or(0.0, within)
    }

    fn time_at(&self, position: f64) -> Option<Nanos> {
        let slack = SLACK * self.expected_in_cycle.min(1.0);
        let cycles = ((position + slack) / self.expected_in_cycle).floor();
        let position = position - cycles * self.expected_in_cycle;
        let begun = self.phases.partition_point(|phase| phase.expected_before <= position + slack);
        let phase = self.phases.get(begun.saturating_sub(1))?;
        let due = position - phase.expected_before;
        let offset = if due <= 0.0 || self.spacing == Arrivals::Burst {
            0.0
        } else {
            // Solves rate * t + slope * t^2 / 2 = due, in the form that holds for slope 0 too.
            let final_rate = (phase.rate * phase.rate + 2.0 * phase.slope * due).max(0.0).sqrt();
            2.0 * due / (phase.rate + final_rate)
        };
        let seconds = cycles * self.cycle_seconds + phase.start_seconds + offset;
        Some(round_nanos(seconds * SECOND as f64))
    }
}

impl Iterator for StartTimes {
    type Item = Nanos;

    fn next(&mut self) -> Option<Nanos> {
        let time = self.time_at(self.position);
        self.position += match (self.spacing, self.gamma) {
            (_, Some(gamma)) => self.stream.sample(gamma),
            (Arrivals::Poisson, _) => self.stream.sample(Exp1),
            _ => 1.0,
        };
        time
    }
}
