//! The time of a mixture's routed experts, on the busiest GPU. Times are in nanoseconds.
//!
//! A few tokens read only the experts that they choose, and many are bound by arithmetic. The
//! shapes below are fits to the kernels timed alone.

use super::Deployment;
use super::constants::Constants;
use super::kernels::Kernel;
use super::model::Mixture;
use super::roofline::blend;

/// The share of the shorter of reading and computing that the longer does not hide.
const UNHIDDEN: f64 = 0.7;
/// The vectors moved to bring a token to one of its experts and back.
const SORTING_TRAFFIC: f64 = 4.6;
/// With whole experts on each GPU, by how many expected deviations the busiest lies above the
/// mean: in experts read, and in tokens.
const READ_DEVIATIONS: f64 = 0.56;
const TOKEN_DEVIATIONS: f64 = 3.0;

#[derive(Clone, Copy, Debug)]
pub struct RoutedExperts {
    read_all: f64,
    per_token: f64,
    sorting: f64,
    /// The chance that a token goes to a given expert.
    chance: f64,
    skew: f64,
    deviation: f64,
}

impl RoutedExperts {
    pub fn new(mixture: &Mixture, deployment: &Deployment, constants: &Constants) -> Self {
        let (gpu, formats) = (&deployment.gpu, deployment.formats());
        let kernel = Kernel::experts(gpu, formats.experts);
        let (gpus, routed) = (f64::from(deployment.expert_gpus()), f64::from(mixture.routed));
        let holders = if deployment.expert_parallel { gpus } else { 1.0 };
        // The largest of n normal draws lies about sqrt(2 ln n) deviations above their mean.
        let deviation = (2.0 * libm::log(holders) * holders / routed).sqrt();
        let busiest = (1.0 + TOKEN_DEVIATIONS * deviation).min(holders);

        let byte = 1.0 / (gpu.memory_gigabytes_per_second * constants.memory_efficiency);
        let expert_byte = byte * deployment.main_kernel().memory / kernel.memory;
        let efficiency = constants.compute_efficiency * constants.expert_compute_ratio;
        let flop = 1e-3 / (kernel.peak_tflops * efficiency);
        let (params, chance) = (mixture.params / gpus, mixture.per_token / routed);
        let vectors = SORTING_TRAFFIC * mixture.layers * mixture.per_token / holders;
        Self {
            read_all: params * formats.bytes(formats.experts) * expert_byte,
            per_token: 2.0 * params * chance * flop * busiest,
            sorting: vectors * 2.0 * mixture.input_width * byte * busiest,
            chance,
            skew: constants.expert_skew.max(1e-6),
            deviation: READ_DEVIATIONS * deviation,
        }
    }

    #[inline]
    pub fn time(&self, tokens: f64) -> f64 {
        let read = self.read_all * self.share_read(tokens);
        blend(read, self.per_token * tokens, UNHIDDEN) + self.sorting * tokens
    }

    /// Popularity follows a gamma distribution, so the experts that no token chose fall off as a
    /// power of the tokens.
    #[inline]
    fn share_read(&self, tokens: f64) -> f64 {
        let later = (tokens - 1.0).max(0.0) * self.chance;
        let idle = (1.0 - self.chance) * libm::pow(1.0 + later * self.skew, -1.0 / self.skew);
        (1.0 - idle + self.deviation * (idle * (1.0 - idle)).sqrt()).min(1.0)
    }
}
