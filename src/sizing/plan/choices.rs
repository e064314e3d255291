//! What `--vary` leaves a plan to choose from.

use crate::input::InputError;
use crate::sizing::sweep::{Axis, Grid};

const MOST_CHOICES: usize = 256;
const GPU: &str = "timing.gpu";
const PRICE: &str = "timing.gpu_price_per_hour";

pub struct Choices {
    grid: Grid,
    /// One for each value of the GPU. Crossed with them, the lowest price would always win.
    prices: Option<Axis>,
    /// The keys that the command line gives, which a search for a layout leaves alone.
    pub fixed: Vec<String>,
}

impl Choices {
    /// `set` is the command's own `--set`.
    pub fn new(mut axes: Vec<Axis>, set: &[String]) -> Result<Self, InputError> {
        let keys = set.iter().filter_map(|setting| Some(setting.split_once('=')?.0.trim()));
        let fixed = keys.chain(axes.iter().map(|axis| &*axis.key)).map(String::from).collect();
        let prices = axes.iter().position(|axis| axis.key == PRICE).map(|at| axes.remove(at));
        let gpus = axes.iter().find(|axis| axis.key == GPU);
        if prices
            .as_ref()
            .is_some_and(|it| gpus.is_none_or(|gpus| gpus.values.len() != it.values.len()))
        {
            let message = format!("--vary {PRICE} takes one price for each GPU in --vary {GPU}");
            return Err(InputError::new(message));
        }
        let points = axes.iter().map(|axis| axis.values.len()).fold(1, usize::saturating_mul);
        if points > MOST_CHOICES {
            let message = format!("--vary gives a plan at most {MOST_CHOICES} combinations");
            return Err(InputError::new(message));
        }
        let grid = Grid { axes, seeds: 1 };
        grid.validate().map_err(InputError::new)?;
        Ok(Self { grid, prices, fixed })
    }

    pub fn varies(&self, key: &str) -> bool {
        self.grid.axes.iter().any(|axis| axis.key == key)
    }

    /// Whether GPUs of several kinds would be compared as if each cost the same.
    pub fn lacks_prices(&self) -> bool {
        let has_several = |axis: &Axis| axis.key == GPU && axis.values.len() > 1;
        self.prices.is_none() && self.grid.axes.iter().any(has_several)
    }

    /// Each as arguments of `--set`. With nothing varied there is one, which is empty.
    pub fn all(&self) -> Vec<Vec<String>> {
        let gpu = self.grid.axes.iter().position(|axis| axis.key == GPU);
        let choice = |point| {
            let gpu = gpu.and_then(|axis| self.grid.positions(point).nth(axis));
            let price = self.prices.as_ref().zip(gpu).map(|(prices, at)| &prices.values[at]);
            let price = price.map(|price| format!("{PRICE}={price}"));
            self.grid.overrides(point).into_iter().chain(price).collect()
        };
        (0..self.grid.points()).map(choice).collect()
    }

    /// Those of `results`, one for each choice, that can run.
    pub(super) fn workable<T>(
        &self,
        results: Vec<Result<T, InputError>>,
    ) -> Result<Vec<T>, InputError> {
        self.grid.check_values(&results)?;
        Ok(results.into_iter().flatten().collect())
    }
}
