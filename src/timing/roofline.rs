//! A pass's time from the work in it and the speed of the GPU.
//!
//! ```text
//! layers = small kernels + matrices + experts + attention + states + collectives
//! pass   = layers + head + drafter + the engine's overheads, or the CPU's time if that is longer
//! ```
//!
//! Every coefficient is nanoseconds on one GPU, worked out once.

use smallvec::SmallVec;

use super::attention::Attending;
use super::constants::Constants;
use super::experts::RoutedExperts;
use super::kernels::Kernel;
use super::links::{Collectives, Links};
use super::{Deployment, LONGEST_PASS, PassShape};
use crate::base::time::Nanos;
use crate::scenario::Precision;

/// The share of the shorter of a matrix's reading and computing that the longer does not hide.
const UNHIDDEN: f64 = 0.18;
/// A prefill scans in chunks, and each token's inputs pass through memory about this often: in
/// the convolution, the norms, the solve within a chunk, the scan over chunks and the output.
const SCAN_TRAFFIC: f64 = 14.0;

#[derive(Clone, Debug)]
pub struct Roofline {
    small_kernels: f64,
    /// Activations and scans.
    per_token: f64,
    /// Reading and writing a request's states.
    per_state: f64,
    /// The weights that every token uses.
    dense: Matrices,
    experts: Vec<RoutedExperts>,
    full: Attending,
    bounded: Vec<Attending>,
    tensor_links: Collectives,
    expert_links: Collectives,
    stage_link: Collectives,
    /// The output embedding, which sees one token of a prefill.
    head: Matrices,
    per_pass: f64,
    per_request: f64,
    /// The least that the CPU takes for any pass, and for one with a prefill.
    least: f64,
    least_with_prefill: f64,
    drafter: f64,
    stage_share: f64,
    /// One over the speed-up ratio.
    scale: f64,
}

#[derive(Clone, Copy, Debug, Default)]
struct Matrices {
    read: f64,
    per_token: f64,
    unhidden: f64,
}

/// A pass's time as a function of its `decode_context`, all else being the same.
pub struct Curve {
    base: f64,
    slope: f64,
    /// Further slopes, of the context within a window, each of which ends at a context.
    bounded: SmallVec<[(f64, f64); 2]>,
    least: f64,
}

impl Matrices {
    fn of(weights: &[(f64, Precision)], deployment: &Deployment, constants: &Constants) -> Self {
        let (gpu, formats, main) =
            (&deployment.gpu, deployment.formats(), deployment.main_kernel());
        let unhidden = if deployment.is_plain { 0.0 } else { UNHIDDEN };
        let mut all = Self { unhidden, ..Self::default() };
        for &(count, format) in weights {
            let own = Kernel::matrix(gpu, format);
            let like = if deployment.is_plain { main } else { own };
            let memory = constants.memory_efficiency * like.memory / main.memory;
            let compute = constants.compute_efficiency * like.compute / main.compute;
            all.read += count * formats.bytes(format) / (gpu.memory_gigabytes_per_second * memory);
            all.per_token += 2e-3 * count / (own.peak_tflops * compute);
        }
        all
    }

    #[inline]
    fn time(self, tokens: f64) -> f64 {
        blend(self.read, self.per_token * tokens, self.unhidden)
    }
}

impl Curve {
    #[inline]
    pub fn at(&self, decode_context: u64, beyond: u64) -> Nanos {
        let context = real(decode_context);
        let mut time = self.base + self.slope * context;
        for &(slope, end) in &self.bounded {
            time += slope * shorter(context - real(beyond), end);
        }
        self.nanos(time)
    }

    /// Whether no window bends it, so that [`Self::straight_at`] may stand for [`Self::at`].
    pub fn is_straight(&self) -> bool {
        self.bounded.is_empty()
    }

    #[inline]
    pub fn straight_at(&self, decode_context: u64) -> Nanos {
        self.nanos(self.base + self.slope * real(decode_context))
    }

    #[inline]
    fn nanos(&self, time: f64) -> Nanos {
        ((longer(time, self.least) + 0.5) as i64).clamp(1, LONGEST_PASS as i64) as Nanos
    }
}

impl Roofline {
    pub fn new(deployment: &Deployment, constants: &Constants, speedup: f64) -> Self {
        let (model, gpus) = (&deployment.anatomy, f64::from(deployment.gpus));
        let byte = 1.0 / (deployment.gpu.memory_gigabytes_per_second * constants.memory_efficiency);
        let (mut state_bytes, mut scanned) = (0.0, 0.0);
        for state in &model.states {
            state_bytes += f64::from(state.layers) * state.bytes / gpus;
            scanned += f64::from(state.layers) * state.width / gpus;
        }
        // Norms and residuals are not split: every GPU of a rank does them all.
        let activations = constants.activation_traffic * model.layers * model.hidden;
        let experts = |mixture| RoutedExperts::new(mixture, deployment, constants);
        let mut bounded = Attending::all(deployment, constants);
        let links = Links::new(deployment, constants);
        let scheduling = 1e3 * constants.scheduling_overhead_us;
        let (exposed, least) =
            if deployment.server.overlaps { (0.0, scheduling) } else { (scheduling, 0.0) };
        let launches = 1e3 * constants.launch_overhead_us * model.layers * deployment.stage_share();
        Self {
            small_kernels: 1e3 * constants.layer_overhead_us * model.layers,
            per_token: 2.0 * (activations + SCAN_TRAFFIC * scanned) * byte,
            per_state: 2.0 * state_bytes * byte / constants.kv_read_ratio,
            dense: Matrices::of(&deployment.dense_weights(), deployment, constants),
            experts: model.mixtures.iter().map(experts).collect(),
            full: bounded.remove(0),
            bounded,
            tensor_links: links.tensor(),
            expert_links: links.experts(),
            stage_link: links.stage(),
            head: Matrices::of(
                &[(model.head_params / gpus, Precision::Bf16)],
                deployment,
                constants,
            ),
            per_pass: 1e3 * constants.pass_overhead_us + exposed,
            per_request: 1e3 * constants.sequence_overhead_us,
            least,
            least_with_prefill: least.max(launches + exposed),
            drafter: deployment.drafter,
            stage_share: deployment.stage_share(),
            scale: 1.0 / speedup,
        }
    }

    /// In a pipeline, the time of one stage. All are taken to be as slow as the fullest.
    #[inline]
    pub fn pass(&self, shape: &PassShape) -> Nanos {
        self.curve(shape).at(shape.decode_context, shape.beyond.tokens)
    }

    #[inline]
    pub fn curve(&self, shape: &PassShape) -> Curve {
        let (prefills, decodes) =
            (f64::from(shape.prefill_requests), f64::from(shape.decode_requests));
        let drafts = f64::from(shape.draft_tokens);
        let tokens = real(shape.tokens());
        let mut layers = self.layers(tokens, real(shape.peer_tokens), prefills + decodes);
        if shape.prefill_tokens > 0 {
            layers += self.full.prefill(shape);
            layers += self.bounded.iter().map(|it| it.prefill(shape)).sum::<f64>();
        }
        let mut ends = self.head.time(prefills + decodes * (drafts + 1.0))
            + self.per_request * (prefills + decodes);

        // The drafter follows the model over the same tokens, and then takes one step for each
        // further draft. Every step ends in the model's head.
        let (mut passes, mut steps) = (1.0, 0.0);
        if drafts > 0.0 && self.drafter > 0.0 {
            let requests = prefills + decodes;
            let peers = real(shape.peer_tokens) * requests / tokens.max(1.0);
            (passes, steps) = (1.0 + self.drafter, self.drafter * (drafts - 1.0));
            ends +=
                drafts * self.head.time(requests) + steps * self.layers(requests, peers, requests);
        }
        let share = self.scale * self.stage_share;
        let slope =
            |it: &Attending| share * (passes * it.decode(drafts + 1.0) + steps * it.decode(1.0));
        let least = if shape.prefill_tokens > 0 { self.least_with_prefill } else { self.least };
        Curve {
            base: share * (passes * layers + ends)
                + self.scale * (self.per_pass + self.stage_link.time(tokens)),
            slope: slope(&self.full),
            bounded: self.bounded.iter().map(|it| (slope(it), it.reach * decodes)).collect(),
            least: self.scale * least,
        }
    }

    /// All of the layers' time but attention's. Shared experts also serve other ranks' tokens.
    #[inline]
    fn layers(&self, tokens: f64, peer_tokens: f64, requests: f64) -> f64 {
        let mut time = self.small_kernels
            + self.per_token * tokens
            + self.per_state * requests
            + self.dense.time(tokens)
            + self.tensor_links.time(tokens)
            + self.expert_links.time(tokens + peer_tokens);
        for experts in &self.experts {
            time += experts.time(tokens + peer_tokens);
        }
        time
    }
}

/// The longer of two times that overlap, and a share of the shorter.
#[inline]
pub fn blend(a: f64, b: f64, unhidden: f64) -> f64 {
    longer(a, b) + unhidden * shorter(a, b)
}

/// `f64::max` without its handling of NaN, which costs several instructions.
#[inline]
pub fn longer(a: f64, b: f64) -> f64 {
    if a > b { a } else { b }
}

#[inline]
fn shorter(a: f64, b: f64) -> f64 {
    if a < b { a } else { b }
}

/// A count as a float. By way of `i64` it is one instruction.
#[inline]
pub fn real(count: u64) -> f64 {
    count as i64 as f64
}
