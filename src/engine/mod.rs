//! How a rank forms a pass, and takes in its result.
//!
//! [`Engine`] does all that engines have in common, and a [`Scheduler`] decides who runs. Neither
//! knows how long a pass takes, or of other workers. Between forming a pass and settling it,
//! sequences may come and go.

mod config;
mod fit;
mod outlook;
mod paged;
mod pass;
mod queues;
mod scheduler;
mod sequence;
mod sglang;
mod static_batch;
mod vllm;

use std::sync::Arc;

pub use config::{EngineConfig, PolicyConfig};
pub use fit::TooLarge;
pub use pass::{Admission, Blocked, Load, Pass, PassResult, Preemption, Scheduled, Shortage};
pub use queues::QueueLengths;
use queues::{Key, Queue, Queues};
use scheduler::{Context, News, Scheduler};
pub use sequence::{Output, Sequence};

use crate::base::random::Stream;
use crate::base::time::Nanos;
use crate::kv::{Block, BlockCounts, HostTiers, KvEvent, Picture, list_blocks};
use crate::scenario::EngineKind;
use crate::timing::PassShape;
use crate::workload::{RequestId, Strand};

/// The tiers below the GPU, if the cluster has any.
pub type Tiers<'a> = Option<HostTiers<'a>>;

#[derive(Clone, Debug)]
pub struct Engine {
    config: Arc<EngineConfig>,
    queues: Queues,
    scheduler: Box<dyn Scheduler>,
    /// Decides which drafts are accepted.
    random: Stream,
    /// The number of the last pass that it settled, and when that ended.
    settled: u64,
    last_end: Nanos,
    /// When it last ran out of work.
    idle_since: Option<Nanos>,
    /// The numbers of the last pass, and of the last that was not empty.
    formed: u64,
    launched: u64,
    /// Since the last pass was formed: something has come that may let more run, or somebody left.
    pub has_news: bool,
    pub has_leavers: bool,
}

impl Engine {
    pub fn new(config: Arc<EngineConfig>, random: Stream) -> Self {
        let scheduler: Box<dyn Scheduler> = match config.policy {
            PolicyConfig::Vllm(policy) => Box::new(vllm::Vllm::new(&config, policy)),
            PolicyConfig::Sglang(policy) => Box::new(sglang::Sglang::new(&config, policy)),
            PolicyConfig::Static => Box::new(static_batch::StaticBatch::new(&config)),
        };
        Self {
            config,
            queues: Queues::default(),
            scheduler,
            random,
            settled: 0,
            last_end: 0,
            idle_since: None,
            formed: 0,
            launched: 0,
            has_news: false,
            has_leavers: false,
        }
    }

    /// Takes a sequence that [`EngineConfig::fit`] accepted.
    pub fn enqueue(&mut self, now: Nanos, sequence: Sequence) {
        self.wake(now);
        self.has_news = true;
        let key = self.queues.add(sequence, Queue::Waiting);
        self.tell(News::Arrived(key));
    }

    /// Takes a sequence whose KV a prefill worker will send, once there is room for it.
    pub fn await_handoff(&mut self, sequence: Sequence) {
        self.queues.add(sequence, Queue::Reserving);
    }

    /// Sets blocks aside for the first of those, if it can. Returns it, and how many are new.
    pub fn reserve(&mut self, tiers: Tiers) -> Option<(RequestId, u32)> {
        let key = self.queues.first(Queue::Reserving)?;
        // Preempted and older sequences would starve behind a stream of handoffs.
        let goes_first =
            |head: &Sequence| head.lost > 0 || head.priority.1 < self.queues[key].priority.1;
        if self.queues.first(Queue::Waiting).is_some_and(|head| goes_first(&self.queues[head])) {
            return None;
        }
        let cx = &mut Context { config: &self.config, queues: &mut self.queues, tiers };
        let blocks = self.scheduler.reserve(cx, key)?;
        self.queues.push_back(key, Queue::Parked);
        Some((self.queues[key].id, blocks))
    }

    /// Forms the next pass, in the memory of an old one. It is empty if nothing can run now.
    pub fn schedule(&mut self, pass: &mut Pass, tiers: Tiers) {
        pass.reset(&self.config);
        self.formed += 1;
        (pass.number, self.has_news, self.has_leavers) = (self.formed, false, false);
        self.queues.close_gaps();
        let cx = &mut Context { config: &self.config, queues: &mut self.queues, tiers };
        self.scheduler.schedule(cx, pass);
        self.launch(pass);
        pass.used_blocks = self.blocks().usage().active as u32;
        (pass.running, pass.waiting) = (self.lengths().running, self.lengths().waiting);
    }

    /// Puts a pass in flight.
    fn launch(&mut self, pass: &mut Pass) {
        let (speculates, number) = (self.config.draft_tokens() > 0, pass.number);
        // These stay in registers.
        let (mut follows, mut steady) = (pass.follows, PassShape::default());
        for work in &mut pass.scheduled {
            let sequence = &mut self.queues[work.key];
            follows = follows.max(sequence.sampled_in.map_or(0, u64::from));
            if !speculates && sequence.launch_steady(work, number) {
                steady.add(1, sequence.computed - 1, true);
            } else {
                sequence.launch(work, &mut pass.shape, (&self.config, number), &mut self.random);
            }
        }
        pass.follows = follows;
        pass.shape.decode_requests += steady.decode_requests;
        pass.shape.decode_context += steady.decode_context;
        if !pass.scheduled.is_empty() {
            self.launched = number;
        }
    }

    /// Notes how far the decodes of the pass just formed lie beyond a window of this `reach`.
    pub fn measure_beyond(&self, pass: &mut Pass, reach: u32) {
        for work in pass.scheduled.iter().filter(|work| work.is_decode) {
            pass.shape.beyond.add(self.queues[work.key].computed + 1 - work.advance(), reach);
        }
    }

    /// Settles the oldest pass in flight, and corrects what it foresaw for those that have left.
    pub fn update_from_output(&mut self, pass: &mut Pass, result: &mut PassResult, tiers: Tiers) {
        result.reset();
        let (cache, mut tiers) = (self.scheduler.cache_mut(), tiers);
        let returns_room = matches!(self.config.kind, EngineKind::Trtllm | EngineKind::Sglang)
            && self.config.draft_tokens() > 0;
        self.settled = pass.number;
        let (since, mut steady) = (std::mem::replace(&mut self.last_end, pass.ends), 0);
        for work in &mut pass.scheduled {
            let Some((sequence, queue)) = self.queues.get_mut(work.key) else {
                (work.emits, work.finishes) = (0, false);
                continue;
            };
            let is_running = queue == Queue::Running;
            if is_running && !returns_room && sequence.settle_steady(work, since, pass.ends) {
                steady += 1;
                continue;
            }
            sequence.settle(work, is_running, pass.ends, result);
            if returns_room && is_running {
                cache.shrink(sequence);
            }
            if !work.is_decode && is_running {
                let end = sequence.settled();
                if let Some(tiers) = &mut tiers {
                    tiers.computed(
                        &sequence.path,
                        end.min(sequence.prompt) / self.config.block_size,
                    );
                }
                if work.placeholders > 0 && (!work.finishes || sequence.keeps_kv) {
                    cache.commit(sequence, end);
                }
            }
            if work.finishes && sequence.keeps_kv {
                self.queues.push_back(work.key, Queue::Parked);
            } else if work.finishes {
                cache.release(sequence, is_running);
                self.queues.remove(work.key);
            }
        }
        result.count_steady(steady, pass.ends - since);
        if !result.finished.is_empty() {
            self.has_leavers = true;
            self.tell(News::Freed);
        }
        if pass.shape.prefill_requests > 0 {
            self.tell(News::Prefilled);
        }
        let loads =
            || self.queues.keys(Queue::Parked).any(|key| self.queues[key].loading.is_some());
        if pass.number >= self.launched && !self.has_work() && !loads() {
            self.idle_since = Some(pass.ends);
        }
    }

    /// Takes a sequence out, wherever it is, and releases its blocks.
    pub fn remove(&mut self, id: RequestId, tiers: Tiers) -> Option<Output> {
        self.tell(News::Freed);
        let key = self.queues.find(id)?;
        let sequence = &mut self.queues[key];
        if let Some(mut tiers) = tiers.filter(|_| sequence.loading.is_some()) {
            tiers.cancel_load(id);
        }
        self.scheduler.cache_mut().release(sequence, false);
        let output = sequence.output();
        self.has_leavers = true;
        self.queues.remove(key);
        Some(output)
    }

    /// The KV of a parked sequence has arrived, from a prefill worker or a lower tier.
    pub fn unpark(&mut self, now: Nanos, id: RequestId) {
        let Some(key) = self.queues.find(id) else { return };
        let sequence = &mut self.queues[key];
        let (loaded, arrived) = (sequence.loading.is_some(), sequence.receive_kv());
        self.scheduler.cache_mut().commit(sequence, arrived);
        self.has_news = true;
        // A handoff needs no more blocks to start, so it passes loaded sequences, which may.
        self.queues.push_in_class(key, Queue::Ready, loaded.into());
        if loaded { self.tell(News::Loaded(key)) } else { self.wake(now) }
    }

    /// A copy to the host has ended.
    pub fn end_offload(&mut self, blocks: u32) {
        self.scheduler.cache_mut().counts_mut().end_offload(blocks);
        self.has_news = true;
        self.tell(News::Freed);
    }

    /// Drops every block that nobody holds. They do not count as evicted.
    pub fn clear_cache(&mut self) {
        let cache = self.scheduler.cache_mut();
        let BlockCounts { cached, evicted, .. } = *cache.counts();
        cache.evict(cached);
        cache.counts_mut().evicted = evicted;
    }

    pub fn set_config(&mut self, config: Arc<EngineConfig>) {
        (self.config, self.has_news) = (config, true);
        self.tell(News::Reconfigured);
    }

    /// With no pass in flight: if all that it has gained a token `now` and would go on decoding,
    /// the shape of the plain pass that they would just have had.
    pub fn steady_batch(&self, now: Nanos) -> Option<PassShape> {
        let is_plain = self.lengths().waiting == 0
            && self.config.depth() == 1
            && self.config.draft_tokens() == 0
            && self.scheduler.would_only_decode(self);
        let mut shape = is_plain.then(PassShape::default)?;
        for (_, sequence) in self.queues.running() {
            if !sequence.streaming
                || sequence.uncomputed() != 1
                || sequence.output().times[2] != now
            {
                return None;
            }
            shape.add(1, sequence.computed - 1, true);
        }
        Some(shape)
    }

    /// How many plain passes would follow if nothing came from outside: after one just formed, which
    /// left this head `blocked`, or else after [`Self::steady_batch`].
    /// `evicts` hears of each strand that they would evict from; without it they evict nothing.
    pub fn plain_passes(
        &self,
        blocked: Option<Blocked>,
        evicts: Option<&mut dyn FnMut(Strand)>,
    ) -> u32 {
        self.scheduler.plain_passes(self, blocked, evicts)
    }

    /// Forms and settles `passes` of those, but not the last. The first and last end at `ends`,
    /// and none takes more than `longest`.
    pub fn skip_passes(&mut self, passes: u32, ends: [Nanos; 2], longest: Nanos) {
        self.scheduler.skip_passes(&mut self.queues, passes);
        self.queues.each_running(|_, sequence| sequence.skip(passes, ends, longest));
        self.last_end = ends[1];
        self.formed += u64::from(passes);
        self.launched = self.formed;
    }

    /// The changes to its cache that are not yet announced.
    pub fn kv_events(&mut self) -> &mut Vec<KvEvent> {
        &mut self.scheduler.cache_mut().counts_mut().events
    }

    pub fn blocks(&self) -> &BlockCounts {
        self.scheduler.cache().counts()
    }

    #[inline]
    pub fn lengths(&self) -> QueueLengths {
        self.queues.lengths()
    }

    /// The prompts of those that wait and hold no blocks.
    pub fn waiting_tokens(&self) -> u64 {
        self.queues.prompt_tokens(Queue::Waiting) + self.queues.prompt_tokens(Queue::Reserving)
    }

    #[inline]
    pub fn has_work(&self) -> bool {
        self.lengths().running + self.lengths().waiting > 0
    }

    /// Running, parked, waiting, then waiting for a reservation.
    pub fn sequences(&self) -> impl Iterator<Item = &Sequence> {
        self.queues.all()
    }

    pub fn find(&self, id: RequestId) -> Option<&Sequence> {
        self.queues.find(id).map(|key| &self.queues[key])
    }

    pub fn picture(&self, selected: Option<RequestId>) -> Picture {
        let holders = self.queues.holders().filter(|sequence| sequence.blocks() > 0);
        let waiting = selected.and_then(|id| self.find(id)).filter(|found| found.blocks() == 0);
        let all = holders.chain(waiting).map(|it| (&**it, Some(it.id) == selected));
        self.scheduler.cache().picture(&all.collect::<Vec<_>>())
    }

    pub fn list_blocks(&self) -> Vec<Block> {
        let holders = self.queues.holders().map(|sequence| (sequence.id, &**sequence));
        list_blocks(self.scheduler.cache(), holders, self.config.block_size)
    }

    pub fn size_in_bytes(&self) -> usize {
        self.scheduler.cache().size_in_bytes() + self.queues.size_in_bytes()
    }

    fn wake(&mut self, now: Nanos) {
        if self.idle_since.take().is_some_and(|since| since < now) {
            self.tell(News::WasIdle);
        }
    }

    fn tell(&mut self, news: News) {
        let cx = &mut Context { config: &self.config, queues: &mut self.queues, tiers: None };
        self.scheduler.hear(cx, news);
    }
}
