//! How long a pass takes.

mod catalogue;
mod constants;
mod deployment;
mod model;
mod polynomial;
mod roofline;
mod table;
#[cfg(test)]
pub mod testing;
#[cfg(test)]
mod tests;
mod trust;

use std::sync::Arc;

pub use self::catalogue::{GPUS, MODELS};
pub use self::constants::Constants;
pub use self::deployment::Deployment;
use self::roofline::{Roofline, real};
use self::table::Table;
#[cfg(test)]
pub use self::trust::{CHECKS, Check};
pub use self::trust::{trust, warning};
use crate::base::time::{MILLISECOND, Nanos, SECOND, from_ms, round_nanos};
use crate::scenario::{EngineKind, Invalid, TimingFile, TimingKind, TimingSettings};

const LONGEST_PASS: Nanos = 86_400 * SECOND;

/// The work in one pass of one rank.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct PassShape {
    /// Requests that compute prompt tokens, or recompute after a preemption.
    pub prefill_requests: u32,
    /// The tokens that they compute.
    pub prefill_tokens: u64,
    /// The tokens that they already had KV for, cache hits included.
    pub prefill_context: u64,
    /// Pairs of a computed token and a token that it attends to, itself included.
    pub prefill_attention: u64,
    /// Requests that compute only their latest token. One that ends its prompt is not among them.
    pub decode_requests: u32,
    /// The sum of their lengths, before the new token.
    pub decode_context: u64,
    /// Draft tokens that each of them checks as well.
    pub draft_tokens: u32,
}

impl PassShape {
    /// Adds a request that computes `tokens` after `context` ones.
    #[inline(always)]
    pub fn add(&mut self, tokens: u32, context: u32, is_decode: bool) {
        let (tokens, context) = (u64::from(tokens), u64::from(context));
        if is_decode {
            self.decode_requests += 1;
            self.decode_context += context + 1;
        } else {
            self.prefill_requests += 1;
            self.prefill_tokens += tokens;
            self.prefill_context += context;
            let pairs = tokens * context + tokens * (tokens + 1) / 2;
            self.prefill_attention = self.prefill_attention.saturating_add(pairs);
        }
    }

    /// The same pass without its prefills.
    pub fn decodes(&self) -> Self {
        let Self { decode_requests, decode_context, draft_tokens, .. } = *self;
        Self { decode_requests, decode_context, draft_tokens, ..Self::default() }
    }
}

/// A timing model, ready to use. Cloning it is cheap.
#[derive(Clone, Debug)]
pub struct Timing {
    formula: Formula,
    kv_bytes_per_token: Option<u64>,
    gpus_per_rank: u32,
    gpu_price_per_hour: Option<f64>,
}

#[derive(Clone, Debug)]
enum Formula {
    Constant(Nanos),
    Polynomial { usage_per_token: f64, scale: Scale },
    Table { table: Arc<Table>, scale: Scale },
    Roofline(Roofline),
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

#[inline]
fn on_line((base, slope): (f64, f64), decode_context: u64) -> Nanos {
    ((base + slope * real(decode_context) + 0.5) as i64).clamp(1, LONGEST_PASS as i64) as Nanos
}

impl Timing {
    /// `pool_tokens` gets the KV tokens that fit on a rank beside the model, if there is a model,
    /// and returns the capacity that the rank really has. An error's key is within the section.
    pub fn new(
        settings: &TimingSettings,
        engine: EngineKind,
        pool_tokens: impl FnOnce(Option<u64>) -> u64,
    ) -> Result<Self, Invalid> {
        let deployment = deployment(settings)?;
        let pool_tokens = pool_tokens(deployment.map(|placed| placed.kv_tokens() as u64));
        let speedup = settings.speedup_ratio.unwrap_or(1.0);
        let prefill = MILLISECOND as f64 / speedup;
        let decode = prefill / settings.decode_speedup_ratio.unwrap_or(1.0);
        let scale = Scale { prefill, decode };
        let formula = match (&deployment, settings.kind, settings.file.as_deref()) {
            (Some(deployment), ..) => {
                let constants = Constants::new(settings, engine);
                Formula::Roofline(Roofline::new(deployment, &constants, speedup))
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
            kv_bytes_per_token: deployment.map(|placed| placed.kv_bytes_per_token() as u64),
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
            Formula::Roofline(roofline) => on_line(roofline.line(shape), shape.decode_context),
        }
    }

    /// How long one of a pipeline's `stages` takes. Each has its share of the layers.
    #[inline]
    pub fn stage(&self, shape: &PassShape, stages: u32) -> Nanos {
        match self.formula {
            Formula::Constant(length) => length,
            _ if stages == 1 => self.pass(shape),
            _ => self.pass(shape).div_ceil(stages.into()),
        }
    }

    /// Appends the lengths of the `count` decode-only passes that follow `shape`, in each of which
    /// `decode_context` grows by `decode_requests`. Each equals what [`Self::pass`] would give.
    pub fn following_decodes(&self, shape: &PassShape, count: u32, lengths: &mut Vec<Nanos>) {
        let PassShape { decode_requests, decode_context, draft_tokens, .. } = *shape;
        let decode = PassShape { decode_requests, draft_tokens, ..PassShape::default() };
        let step = u64::from(decode_requests);
        let contexts = (0..count).map(|done| decode_context + (u64::from(done) + 1) * step);
        match &self.formula {
            Formula::Roofline(roofline) => {
                let line = roofline.line(&decode);
                lengths.extend(contexts.map(|context| on_line(line, context)));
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

    /// The size of one token's KV over all of a rank's GPUs, if there is a model.
    pub fn kv_bytes_per_token(&self) -> Option<u64> {
        self.kv_bytes_per_token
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

/// The model on its GPUs, if the timing has one. Keys in an error are relative to the section.
pub fn deployment(settings: &TimingSettings) -> Result<Option<Deployment<'_>>, Invalid> {
    if settings.kind.unwrap_or_default() != TimingKind::Roofline {
        return Ok(None);
    }
    let deployment = Deployment::new(settings)?;
    deployment.check()?;
    Ok(Some(deployment))
}
