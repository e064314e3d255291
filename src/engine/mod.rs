//! How a worker forms a pass: the schedulers of vLLM (and TensorRT-LLM) and of SGLang.
//!
//! A scheduler knows nothing of time or of other workers. It is asked to form a pass, and later
//! to finish it; in between, sequences may be added or removed.

mod limits;
mod misfit;
mod outlook;
mod pass;
mod sequence;
mod sglang;
mod vllm;

use std::ops::{Deref, DerefMut};
use std::sync::Arc;

pub use limits::{DEFAULT_BLOCKS, Limits};
pub use misfit::Misfit;
pub use pass::{Admission, Blocked, Load, Pass, Preemption, Scheduled, Shortage};
pub use sequence::{PassResult, Progress, Sequence};

use crate::base::random::Stream;
use crate::base::time::Nanos;
use crate::kv::{BlockRun, HostTiers, KvEvent, KvUsage, TreeNode};
use crate::scenario::EngineKind;
use crate::workload::{RequestId, Strand};

/// The tiers below the GPU, if the cluster has any.
pub type Tiers<'a> = Option<HostTiers<'a>>;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Census {
    pub waiting: u32,
    pub running: u32,
    /// Holding blocks outside both: loading, awaiting a handoff's KV, or handing theirs off.
    pub parked: u32,
}

pub trait Scheduler {
    /// Takes a sequence that [`Limits::fit`] accepted.
    fn enqueue(&mut self, now: Nanos, sequence: Sequence);

    /// Decides the next pass. It may be empty, if nothing can run now.
    fn form_pass(&mut self, pass: &mut Pass, tiers: &mut Tiers<'_>);

    fn finish_pass(&mut self, now: Nanos, result: &mut PassResult, tiers: &mut Tiers<'_>);

    /// Takes a sequence out, wherever it is, and releases its blocks.
    fn remove(&mut self, id: RequestId, tiers: &mut Tiers<'_>) -> Option<Progress>;

    /// Sets blocks aside for KV that a prefill worker will send. Returns how many are new, or
    /// nothing if there is no room yet.
    fn reserve(&mut self, sequence: &Sequence, tiers: &mut Tiers<'_>) -> Option<u32>;

    /// The KV of a parked sequence has arrived, from a prefill worker or a lower tier.
    fn unpark(&mut self, now: Nanos, id: RequestId);

    /// A copy to the host has ended.
    fn end_offload(&mut self, blocks: u32);

    /// How many passes like `pass`, just formed, would follow it if nothing came from outside.
    /// `threatened` hears of each strand that they would evict from; without it they evict nothing.
    fn plain_passes(&self, pass: &Pass, threatened: Option<&mut dyn FnMut(Strand)>) -> u32;

    /// Forms and finishes `passes` of those, but not the last. They end at `end`.
    fn skip_passes(&mut self, passes: u32, end: Nanos);

    fn set_limits(&mut self, limits: Arc<Limits>);

    /// The changes to its cache that are not yet announced.
    fn kv_events(&mut self) -> &mut Vec<KvEvent>;

    fn census(&self) -> Census;

    fn usage(&self) -> KvUsage;

    /// Blocks evicted since the start.
    fn evicted(&self) -> u64;

    /// Each sequence with its number of blocks: running, parked, then waiting.
    fn sequences(&self) -> Box<dyn Iterator<Item = (&Sequence, u32)> + '_>;

    fn picture(&self, selected: Option<RequestId>) -> (Vec<BlockRun>, Vec<TreeNode>);

    fn size_in_bytes(&self) -> usize;
}

/// Any scheduler, as a value that can be cloned.
#[derive(Clone, Debug)]
pub enum Engine {
    Vllm(vllm::Vllm),
    Sglang(sglang::Sglang),
}

impl Engine {
    /// `random` decides which draft tokens are accepted.
    pub fn new(limits: Arc<Limits>, random: Stream) -> Self {
        match limits.kind {
            EngineKind::Vllm | EngineKind::Trtllm => Self::Vllm(vllm::Vllm::new(limits, random)),
            EngineKind::Sglang => Self::Sglang(sglang::Sglang::new(limits, random)),
        }
    }

    pub fn find(&self, id: RequestId) -> Option<&Sequence> {
        self.sequences().map(|(sequence, _)| sequence).find(|sequence| sequence.id == id)
    }
}

impl Deref for Engine {
    type Target = dyn Scheduler;

    #[inline]
    fn deref(&self) -> &Self::Target {
        match self {
            Self::Vllm(vllm) => vllm,
            Self::Sglang(sglang) => sglang,
        }
    }
}

impl DerefMut for Engine {
    #[inline]
    fn deref_mut(&mut self) -> &mut Self::Target {
        match self {
            Self::Vllm(vllm) => vllm,
            Self::Sglang(sglang) => sglang,
        }
    }
}
