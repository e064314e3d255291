//! Robust non-linear least squares within bounds: Levenberg-Marquardt with reweighting.

use rayon::prelude::*;

/// Steps for taking derivatives. A simulated latency moves in small jumps as the schedule changes,
/// so they are large, and where one gives no progress the next is tried.
const PROBES: [f64; 3] = [0.04, -0.02, 0.1];
/// Over more residuals than this the jumps average out, and the first probe is enough.
const MANY_RESIDUALS: usize = 60;
const DAMPINGS: [f64; 4] = [1e-5, 1e-3, 3e-2, 1.0];
/// A residual beyond this counts by its size rather than its square, so outliers pull little.
const KNEE: f64 = 0.1;
const MAX_ITERATIONS: usize = 30;
const LONGEST_STEP: f64 = 1.0;

/// Something to solve for, on a scale where a change of 1 is large.
#[derive(Clone, Copy, Debug)]
pub struct Unknown {
    pub start: f64,
    pub min: f64,
    pub max: f64,
}

pub struct Problem<'a> {
    pub unknowns: Vec<Unknown>,
    /// One for each residual.
    pub weights: Vec<f64>,
    /// How hard each unknown is pulled to its start. That settles those the data say little about.
    pub inertia: f64,
    pub residuals: &'a (dyn Fn(&[f64]) -> Vec<f64> + Sync),
}

struct Guess {
    at: Vec<f64>,
    residuals: Vec<f64>,
    loss: f64,
}

impl Problem<'_> {
    pub fn solve(&self) -> Vec<f64> {
        let mut best = self.evaluate(self.unknowns.iter().map(|unknown| unknown.start).collect());
        let probes = if self.weights.len() > MANY_RESIDUALS { &PROBES[..1] } else { &PROBES };
        for _ in 0..MAX_ITERATIONS {
            match probes.iter().find_map(|&probe| self.better_than(&best, probe)) {
                Some(better) => best = better,
                None => break,
            }
        }
        best.at
    }

    fn better_than(&self, guess: &Guess, probe: f64) -> Option<Guess> {
        let (curvature, slope) = self.normal_equations(guess, probe);
        DAMPINGS
            .par_iter()
            .map(|&damping| self.evaluate(self.step(&guess.at, &curvature, &slope, damping)))
            .min_by(|a, b| a.loss.total_cmp(&b.loss))
            .filter(|next| next.loss < 0.998 * guess.loss)
    }

    fn evaluate(&self, at: Vec<f64>) -> Guess {
        let residuals = (self.residuals)(&at);
        let misfit = residuals.iter().zip(&self.weights);
        let misfit = misfit.map(|(&r, weight)| weight * 2.0 * KNEE * KNEE * (softening(r) - 1.0));
        let drift = at.iter().zip(&self.unknowns).map(|(x, unknown)| x - unknown.start);
        let loss = misfit.chain(drift.map(|drift| self.inertia * drift * drift)).sum();
        Guess { at, residuals, loss }
    }

    /// The loss near `guess` as a quadratic: its matrix of curvatures, and its slope.
    fn normal_equations(&self, guess: &Guess, probe: f64) -> (Vec<Vec<f64>>, Vec<f64>) {
        let indices = 0..self.unknowns.len();
        let columns: Vec<Vec<f64>> = indices
            .clone()
            .into_par_iter()
            .map(|index| self.derivatives(guess, index, probe))
            .collect();
        let weights: Vec<f64> =
            self.weights.iter().zip(&guess.residuals).map(|(w, &r)| w / softening(r)).collect();
        let dot = |a: &[f64], b: &[f64]| -> f64 {
            a.iter().zip(b).zip(&weights).map(|((a, b), weight)| a * b * weight).sum()
        };
        indices
            .map(|index| {
                let mut row: Vec<f64> = columns.iter().map(|c| dot(&columns[index], c)).collect();
                row[index] += self.inertia;
                let drift = guess.at[index] - self.unknowns[index].start;
                (row, dot(&columns[index], &guess.residuals) + self.inertia * drift)
            })
            .unzip()
    }

    fn derivatives(&self, guess: &Guess, index: usize, probe: f64) -> Vec<f64> {
        let mut at = guess.at.clone();
        let Unknown { min, max, .. } = self.unknowns[index];
        let probe = if (min..=max).contains(&(at[index] + probe)) { probe } else { -probe };
        at[index] += probe;
        let moved = (self.residuals)(&at);
        moved.iter().zip(&guess.residuals).map(|(moved, base)| (moved - base) / probe).collect()
    }

    fn step(&self, from: &[f64], curvature: &[Vec<f64>], slope: &[f64], damping: f64) -> Vec<f64> {
        let mut curvature = curvature.to_vec();
        for (index, unknown) in self.unknowns.iter().enumerate() {
            let pressed_on_bound = if slope[index] > 0.0 {
                from[index] <= unknown.min
            } else {
                from[index] >= unknown.max
            };
            curvature[index][index] += if pressed_on_bound { 1e12 } else { damping };
        }
        let step = solve_linear(curvature, slope.to_vec());
        let scale = LONGEST_STEP / step.iter().fold(LONGEST_STEP, |most, x| most.max(x.abs()));
        let moves = from.iter().zip(step).zip(&self.unknowns);
        moves
            .map(|((x, step), unknown)| (x - scale * step).clamp(unknown.min, unknown.max))
            .collect()
    }
}

/// 1 for a small residual, and its size in knees for a large one.
fn softening(residual: f64) -> f64 {
    (1.0 + residual * residual / (KNEE * KNEE)).sqrt()
}

/// Gauss-Jordan elimination. The matrix is positive definite, so it needs no pivoting.
fn solve_linear(mut matrix: Vec<Vec<f64>>, mut values: Vec<f64>) -> Vec<f64> {
    for pivot in 0..values.len() {
        let pivot_row = matrix[pivot].clone();
        for row in (0..values.len()).filter(|&row| row != pivot) {
            let factor = matrix[row][pivot] / pivot_row[pivot];
            matrix[row]
                .iter_mut()
                .zip(&pivot_row)
                .for_each(|(cell, above)| *cell -= factor * above);
            values[row] -= factor * values[pivot];
        }
    }
    values.iter().enumerate().map(|(index, value)| value / matrix[index][index]).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Fits `a + b x`, with a third unknown that the data do not see.
    fn line_through(points: &[(f64, f64)], steepest: f64) -> Vec<f64> {
        let residuals = |at: &[f64]| points.iter().map(|(x, y)| at[0] + at[1] * x - y).collect();
        let unknowns =
            [9.0, steepest, 9.0].map(|max| Unknown { start: 0.5, min: -9.0, max }).into();
        let weights = vec![1.0; points.len()];
        Problem { unknowns, weights, inertia: 1e-6, residuals: &residuals }.solve()
    }

    #[test]
    fn an_outlier_pulls_little_and_an_unseen_unknown_stays() {
        let mut points: Vec<_> =
            (0..10).map(|x| (f64::from(x), 1.0 + 2.0 * f64::from(x))).collect();
        points[4].1 += 5.0;
        let found = line_through(&points, 9.0);
        assert!((found[0] - 1.0).abs() < 0.05 && (found[1] - 2.0).abs() < 0.01, "{found:?}");
        assert_eq!(found[2], 0.5);
    }

    #[test]
    fn a_bound_holds_and_the_rest_adapts() {
        let found = line_through(&[(0.0, 1.0), (1.0, 3.0), (2.0, 5.0)], 1.9);
        assert!((found[0] - 1.1).abs() < 0.01 && found[1] == 1.9, "{found:?}");
    }
}
