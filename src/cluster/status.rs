//! The present state of a run, for those who show it.

use crate::base::time::Nanos;
use crate::engine::Pass;
use crate::event::{RequestRecord, Role, Stage, WorkerState};
use crate::kv::{BlockRun, GroupBlocks, KvUsage, TreeNode};
use crate::router::Place;
use crate::workload::RequestId;

/// One worker, summed over its ranks.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct WorkerStatus {
    pub id: u32,
    /// An index into `Setup::groups`.
    pub group: usize,
    pub role: Role,
    pub state: WorkerState,
    pub ranks: u32,
    /// Its waiting requests.
    pub queue: u32,
    pub running: u32,
    /// All that it has been given and not finished, the queue included.
    pub in_flight: u32,
    pub kv: KvUsage,
    /// 1 unless it has been slowed.
    pub slowdown: f64,
    /// How long it has been provisioned: starting, active or draining.
    pub uptime: Nanos,
    pub counters: WorkerCounters,
}

/// Totals since the start.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct WorkerCounters {
    pub passes: u64,
    /// Time spent in passes, up to the present.
    pub busy: Nanos,
    pub routed: u64,
    pub completed: u64,
    pub preemptions: u64,
    /// Prompt tokens, and those of them that were hit, at first admissions.
    pub prompt_tokens: u64,
    pub cached_tokens: u64,
    /// Tokens computed in prefills, recomputed ones included.
    pub prefill_tokens: u64,
    pub recomputed_tokens: u64,
    pub output_tokens: u64,
    /// One for each request in each decode pass. Speculation makes more tokens than steps.
    pub decode_steps: u64,
    pub decode_tokens: u64,
    pub evicted_blocks: u64,
}

impl WorkerCounters {
    pub(super) fn add_plain_passes(&mut self, passes: u64, requests: u64, time: Nanos) {
        let tokens = passes * requests;
        self.passes += passes;
        self.busy += time;
        self.output_tokens += tokens;
        self.decode_steps += tokens;
        self.decode_tokens += tokens;
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct RankStatus {
    pub place: Place,
    /// Running requests in scheduling order, then those that only hold blocks, then the queue
    /// from its head.
    pub requests: Vec<Resident>,
    /// The last one formed, which is empty if nothing could run.
    pub pass: Pass,
    /// Those formed and not yet settled, oldest first, without the empty ones.
    pub in_flight: Vec<Pass>,
    pub kv: KvUsage,
    pub blocks: Vec<BlockRun>,
    /// Only for SGLang.
    pub tree: Vec<TreeNode>,
    /// Only for a hybrid model.
    pub groups: Vec<GroupBlocks>,
}

/// A request on a rank.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Resident {
    pub id: RequestId,
    pub stage: Stage,
    pub arrival: Nanos,
    pub input_length: u32,
    pub requested_output_length: u32,
    /// Tokens whose KV exists, not counting the passes in flight.
    pub computed: u32,
    pub generated: u32,
    pub cached_tokens: u32,
    pub blocks: u32,
    pub preemptions: u32,
}

/// A request in flight.
#[derive(Clone, Debug, PartialEq)]
pub struct RequestStatus {
    pub stage: Stage,
    /// Its record as it would be if it ended now.
    pub record: RequestRecord,
}

/// KV on its way from a prefill worker to a decode worker.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TransferStatus {
    pub request: RequestId,
    pub from: Place,
    pub to: Place,
    pub tokens: u32,
    pub started: Nanos,
    /// On a shared link: if it stays as busy as it is.
    pub ends: Nanos,
}

/// The cluster as a whole.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tally {
    pub arrived: u64,
    /// All that the workload and its bursts so far hold.
    pub expected: u64,
    pub in_flight: u64,
    pub max_in_flight: u64,
    /// Held at a router now, and the most that ever were.
    pub at_router: u64,
    pub max_at_router: u64,
    pub completed: u64,
    pub rejected: u64,
    pub failed: u64,
    pub retries: u64,
    pub worker_failures: u64,
    /// The most workers provisioned at once.
    pub max_workers: u64,
    /// Handoffs begun, and the bytes that they carry.
    pub transfers: u64,
    pub transfer_bytes: u64,
    /// Some pass lay outside what the timing table measured.
    pub extrapolated: bool,
}
