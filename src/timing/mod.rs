//! How long a pass takes.

mod attention;
mod cache;
mod catalogue;
mod constants;
mod deployment;
mod experts;
mod kernels;
mod layout;
mod levels;
mod links;
mod memory;
mod model;
mod polynomial;
mod roofline;
mod shape;
mod table;
#[cfg(test)]
pub mod testing;
#[cfg(test)]
mod tests;
mod trust;
mod weights;

use std::sync::Arc;

pub use self::catalogue::{GPUS, MODELS};
pub use self::constants::Constants;
pub use self::deployment::{Deployment, Server};
pub use self::roofline::Roofline;
use self::roofline::real;
pub use self::shape::PassShape;
use self::table::Table;
pub use self::trust::{trust, warnings};
#[cfg(feature = "internals")]
pub use self::{
    levels::Levels,
    trust::{Errors, Pair, PublicFit},
};
use crate::base::time::{MILLISECOND, Nanos, SECOND, from_ms, round_nanos};
use crate::scenario::{Invalid, TimingFile, TimingKind, TimingSettings};

const LONGEST_PASS: Nanos = 86_400 * SECOND;

/// A timing model, ready to use. Cloning it is cheap.
#[derive(Clone, Debug)]
pub struct Timing {
    formula: Formula,
    deployment: Option<Arc<Deployment>>,
    reach: Option<u32>,
    gpus_per_rank: u32,
    gpu_price_per_hour: Option<f64>,
}

#[derive(Clone, Debug)]
enum Formula {
    Constant(Nanos),
    Polynomial { usage_per_token: f64, scale: Scale },
    Table { table: Arc<Table>, scale: Scale },
    Roofline(Arc<Roofline>),
}

/// Nanoseconds for each millisecond of a pass's two parts, after the speed-up ratios.
#[derive(Clone, Copy, Debug)]
struct Scale {
    prefill: f64,
    decode: f64,
}

impl Scale {
    #[inline]
    fn pass(self, prefill_ms: f64, decode_ms: f64) -> Nanos {
        bounded(round_nanos(prefill_ms * self.prefill) + round_nanos(decode_ms * self.decode))
    }
}

#[inline]
fn bounded(length: Nanos) -> Nanos {
    length.clamp(1, LONGEST_PASS)
}

impl Timing {
    /// `pool_tokens` gets the model on its GPUs, if there is a model, and returns the capacity
    /// of a rank's cache. An error's key is within the section.
    pub fn new(
        settings: &TimingSettings,
        server: Server,
        pool_tokens: impl FnOnce(Option<&Deployment>) -> u64,
    ) -> Result<Self, Invalid> {
        let deployment = deployment_on(settings, server)?;
        deployment.iter().try_for_each(Deployment::check)?;
        let pool_tokens = pool_tokens(deployment.as_ref());
        let speedup = settings.speedup_ratio.unwrap_or(1.0);
        let prefill = MILLISECOND as f64 / speedup;
        let decode = prefill / settings.decode_speedup_ratio.unwrap_or(1.0);
        let scale = Scale { prefill, decode };
        let formula = match (&deployment, settings.kind, settings.file.as_deref()) {
            (Some(deployment), ..) => {
                let constants = Constants::new(deployment, settings.calibration);
                Formula::Roofline(Arc::new(Roofline::new(deployment, &constants, speedup)))
            }
            (_, Some(TimingKind::Polynomial), _) => {
                Formula::Polynomial { usage_per_token: 1.0 / pool_tokens.max(1) as f64, scale }
            }
            (_, Some(TimingKind::Table), Some(TimingFile::Table(measured))) => {
                Formula::Table { table: Arc::new(Table::new(measured)), scale }
            }
            (_, Some(TimingKind::Table), _) => {
                return Err(Invalid::new("path", "has not been read"));
            }
            _ => Formula::Constant(bounded(from_ms(settings.pass_ms.unwrap_or(1.0)))),
        };
        Ok(Self {
            formula,
            reach: deployment
                .iter()
                .flat_map(|it| &it.anatomy.spans)
                .filter_map(|it| it.reach)
                .max(),
            deployment: deployment.map(Arc::new),
            gpus_per_rank: settings.tensor_parallel.unwrap_or(1),
            gpu_price_per_hour: settings.gpu_price_per_hour,
        })
    }

    /// The length of a pass that has some work: at least 1 ns, and at most a day.
    #[inline]
    pub fn pass(&self, shape: &PassShape) -> Nanos {
        match &self.formula {
            Formula::Constant(length) => *length,
            Formula::Polynomial { usage_per_token, scale } => {
                let decode_ms = match shape.decode_requests {
                    0 => 0.0,
                    _ => polynomial::decode_ms(real(shape.decode_context) * usage_per_token),
                };
                scale.pass(polynomial::prefill_ms(shape), decode_ms)
            }
            Formula::Table { table, scale } => {
                scale.pass(table.prefill_ms(shape), table.decode_ms(shape))
            }
            Formula::Roofline(roofline) => roofline.pass(shape),
        }
    }

    /// How long one of a pipeline's `stages` takes. Each has its share of the layers.
    #[inline]
    pub fn stage(&self, shape: &PassShape, stages: u32) -> Nanos {
        match self.formula {
            Formula::Constant(length) => length,
            // The roofline was built for its stages.
            Formula::Roofline(_) => self.pass(shape),
            _ if stages == 1 => self.pass(shape),
            _ => self.pass(shape).div_ceil(stages.into()),
        }
    }

    /// Appends the lengths of the `count` decode-only passes that follow `shape`, in each of which
    /// `decode_context` grows by `decode_requests`. Each equals what [`Self::pass`] would give, as long as no
    /// further request outgrows the window.
    pub fn following_decodes(&self, shape: &PassShape, count: u32, lengths: &mut Vec<Nanos>) {
        let (decode, PassShape { decode_requests, decode_context, beyond, .. }) =
            (shape.decodes(), *shape);
        let step = u64::from(decode_requests);
        let contexts = (0..count).map(|done| decode_context + (u64::from(done) + 1) * step);
        match &self.formula {
            Formula::Roofline(roofline) => {
                let curve = roofline.curve(&decode);
                if curve.is_straight() {
                    return lengths.extend(contexts.map(|context| curve.straight_at(context)));
                }
                let outgrown = |done: u64| beyond.tokens + done * u64::from(beyond.requests);
                lengths.extend(
                    contexts.zip(1..).map(|(context, done)| curve.at(context, outgrown(done))),
                );
            }
            &Formula::Polynomial { usage_per_token, scale } if decode_requests > 0 => {
                let decode_ms = |context| polynomial::decode_ms(real(context) * usage_per_token);
                lengths.extend(contexts.map(|context| scale.pass(0.0, decode_ms(context))));
            }
            _ => lengths.extend(
                contexts.map(|decode_context| self.pass(&PassShape { decode_context, ..decode })),
            ),
        }
    }

    /// The longest window of the model, which a pass's `beyond` is measured against.
    #[inline]
    pub fn reach(&self) -> Option<u32> {
        self.reach
    }

    /// Whether a pass's `peer_tokens` count.
    pub fn shares_experts(&self) -> bool {
        self.deployment().is_some_and(|placed| placed.server.ranks > 1)
    }

    pub fn deployment(&self) -> Option<&Deployment> {
        self.deployment.as_deref()
    }

    /// What moving one token's KV moves, if there is a model. A window's worth is small beside
    /// a long context's, so it counts only in a model that has nothing else.
    pub fn kv_bytes_per_token(&self) -> Option<u64> {
        let placed = self.deployment()?;
        let growing = Some(placed.kv_bytes_per_token()).filter(|&bytes| bytes > 0.0);
        Some(growing.unwrap_or(placed.all_kv_bytes_per_token()).max(1.0) as u64)
    }

    pub fn gpus_per_rank(&self) -> u32 {
        self.gpus_per_rank
    }

    pub fn gpu_price_per_hour(&self) -> Option<f64> {
        self.gpu_price_per_hour
    }

    /// Whether this pass lies outside the measurements that the model was made from.
    #[inline]
    pub fn extrapolates(&self, shape: &PassShape) -> bool {
        matches!(&self.formula, Formula::Table { table, .. } if table.extrapolates(shape))
    }
}

/// The model and its GPUs, if the timing has any. Whether they suit an engine is not checked.
/// Keys in an error are relative to the section.
pub fn deployment(settings: &TimingSettings) -> Result<Option<Deployment>, Invalid> {
    deployment_on(settings, Server::default())
}

pub fn deployment_on(
    settings: &TimingSettings,
    server: Server,
) -> Result<Option<Deployment>, Invalid> {
    let has_model = settings.kind.unwrap_or_default() == TimingKind::Roofline;
    has_model.then(|| Deployment::on(settings, server)).transpose()
}
