//! Static batching, which continuous batching replaced. A batch is admitted together, with room
//! for the longest output that each of its requests may have, and the next waits until all of it
//! has ended.

use super::outlook::Outlook;
use super::paged::{NO_BLOCKS_YET, Refusal, needed_to_reach, test_room};
use super::{Blocked, Context, Engine, EngineConfig, Key, Pass, Queue, Scheduler, Shortage};
use crate::kv::{Acquire, KvCache, KvCacheManager};
use crate::workload::Strand;

#[derive(Clone, Debug)]
pub struct StaticBatch {
    cache: KvCacheManager,
}

impl StaticBatch {
    pub fn new(config: &EngineConfig) -> Self {
        Self { cache: KvCacheManager::new(config.layout.clone()) }
    }

    fn admit(&mut self, cx: &mut Context, key: Key, pass: &mut Pass) -> Result<(), Refusal> {
        let (cache, head) = (&mut self.cache, &cx.queues[key]);
        let (length, end) = (head.length, head.max_length);
        if cx.queues.len(Queue::Ready) > 0 {
            // Its KV was loaded or handed over, so it holds some blocks already.
            let growth = cache.growth(head, head.uncomputed(), end);
            (cx.acquire(cache, growth) == Acquire::Ready).then_some(()).ok_or(NO_BLOCKS_YET)?;
        } else {
            let hit = cache.look_up(head, length - 1);
            test_room(cache, needed_to_reach(cache, &hit, end), 0)?;
            if cx.start_load(cache, (key, &hit), |sequence| sequence.max_length, pass)? {
                return Ok(());
            }
            cx.hold(cache, (key, &hit), (length - hit.blocks * cx.config.block_size, end))?;
        }
        let head = &mut cx.queues[key];
        let tokens = head.uncomputed();
        cache.allocate(head, tokens, end);
        pass.admit(head);
        cx.queues.push_back(key, Queue::Running);
        Ok(())
    }
}

impl Scheduler for StaticBatch {
    fn cache(&self) -> &dyn KvCache {
        &self.cache
    }

    fn cache_mut(&mut self) -> &mut dyn KvCache {
        &mut self.cache
    }

    fn schedule(&mut self, cx: &mut Context, pass: &mut Pass) {
        let is_under_way = cx.queues.len(Queue::Running) > 0;
        while let Some(key) = cx.queues.head() {
            let no_seat = (is_under_way || cx.is_full()).then_some((Shortage::SequenceSlot, None));
            if let Some((by, blocks)) = no_seat.or_else(|| self.admit(cx, key, pass).err()) {
                pass.blocked = Some(Blocked { request: cx.queues[key].id, by, blocks });
                break;
            }
        }
        for (key, sequence) in cx.queues.running().filter(|(_, it)| it.can_run(cx.config)) {
            pass.schedule(key, sequence, sequence.uncomputed());
        }
    }

    fn reserve(&mut self, cx: &mut Context, key: Key) -> Option<u32> {
        let end = cx.queues[key].max_length;
        cx.reserve(&mut self.cache, key, (end, end), 0)
    }

    /// A batch has all its blocks from the start.
    fn plain_passes(
        &self,
        engine: &Engine,
        _: Option<Blocked>,
        _: Option<&mut dyn FnMut(Strand)>,
    ) -> u32 {
        Outlook::new(engine).passes_within(u32::MAX)
    }
}
