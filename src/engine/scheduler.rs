//! The seam between an engine and its policy.

use std::fmt::Debug;

use super::{Blocked, Engine, EngineConfig, Key, Pass, Queue, Queues, Tiers};
use crate::kv::KvCache;
use crate::workload::Strand;

/// Decides who runs, and who gets blocks of its cache.
pub trait Scheduler: dyn_clone::DynClone + Debug + Send + Sync {
    fn cache(&self) -> &dyn KvCache;

    fn cache_mut(&mut self) -> &mut dyn KvCache;

    /// Admits, preempts and allocates, and lists in `pass` who computes how many tokens.
    fn schedule(&mut self, cx: &mut Context, pass: &mut Pass);

    /// Takes blocks for KV that a prefill worker will send. Returns how many are new, or nothing
    /// if there is no room yet.
    fn reserve(&mut self, cx: &mut Context, key: Key) -> Option<u32>;

    fn hear(&mut self, _: &mut Context, _: News) {}

    /// These only make a run faster. See [`Engine::plain_passes`] and [`Engine::skip_passes`].
    fn plain_passes(
        &self,
        _: &Engine,
        _: Option<Blocked>,
        _: Option<&mut dyn FnMut(Strand)>,
    ) -> u32 {
        0
    }

    /// Whether, with nobody waiting, its next pass would decode all that run and do nothing else.
    fn would_only_decode(&self, _: &Engine) -> bool {
        false
    }

    fn skip_passes(&mut self, _: &mut Queues, _: u32) {}

    /// Whether a plain pass gives a block to each sequence that has filled its last, and no other.
    fn takes_blocks_as_it_decodes(&self) -> bool {
        false
    }
}

dyn_clone::clone_trait_object!(Scheduler);

/// All that a scheduler may touch besides its cache.
pub struct Context<'a, 'storage> {
    pub config: &'a EngineConfig,
    pub queues: &'a mut Queues,
    pub tiers: Tiers<'storage>,
}

impl Context<'_, '_> {
    /// Whether every sequence slot is taken.
    pub fn is_full(&self) -> bool {
        self.queues.len(Queue::Running) >= self.config.max_num_seqs
    }
}

/// What has happened between two passes.
#[derive(Clone, Copy, Debug)]
pub enum News {
    /// It has joined the back of the waiting queue.
    Arrived(Key),
    /// Its prefix has come up from a lower tier, and it has joined the ready queue.
    Loaded(Key),
    /// A sequence has left, or a copy to the host has ended.
    Freed,
    /// A pass with prefills has been settled.
    Prefilled,
    /// Work has come after a time with none.
    WasIdle,
    Reconfigured,
}
