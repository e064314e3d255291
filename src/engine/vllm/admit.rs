//! The second half of a pass: admission. Nothing overtakes a blocked head, and admission never
//! preempts.

use super::serve::Budget;
use super::{Holder, Parking, Vllm};
use crate::engine::{Blocked, Load, Pass, Sequence, Shortage, Tiers};
use crate::kv::{Acquire, Cache, Hit, Holding};
use crate::scenario::EngineKind;

/// What the head lacks and, from the plain test for blocks, how many it needs and can have.
type Refusal = (Shortage, Option<(u32, u32)>);
const NO_BLOCKS_YET: Refusal = (Shortage::KvBlocks, None);

impl Vllm {
    pub(super) fn admit(&mut self, budget: &mut Budget, pass: &mut Pass, tiers: &mut Tiers<'_>) {
        while let Some(head) = self.ready.front().map(|h| &h.sequence).or(self.waiting.front()) {
            let request = head.id;
            let outcome = if !pass.preempted.is_empty() || !pass.awaiting_offload.is_empty() {
                Err(NO_BLOCKS_YET)
            } else if self.running.len() >= self.limits.max_num_seqs as usize {
                Err((Shortage::SequenceSlot, None))
            } else if budget.left == 0 {
                Err((Shortage::TokenBudget, None))
            } else if self.ready.is_empty() {
                self.admit_waiting(budget, pass, tiers)
            } else {
                self.admit_ready(budget, pass, tiers)
            };
            if let Err((by, blocks)) = outcome {
                pass.blocked = Some(Blocked { request, by, blocks });
                return;
            }
        }
    }

    pub(super) fn look_up(&self, sequence: &Sequence) -> Hit {
        self.pool.look_up(&sequence.path, 0, self.most_hit(sequence))
    }

    pub(super) fn reserve_for_handoff(
        &mut self,
        sequence: &Sequence,
        tiers: &mut Tiers<'_>,
    ) -> Option<u32> {
        // Preempted sequences are older, and would starve behind a stream of handoffs.
        if !self.waiting.is_empty() || self.running.len() >= self.limits.max_num_seqs as usize {
            return None;
        }
        let hit = self.pool.look_up(&sequence.path, 0, sequence.prompt / self.limits.block_size);
        self.test_room(sequence, sequence.length, &hit).ok()?;
        let growth = self.limits.blocks_for(sequence.length) - hit.blocks;
        let mut blocks = self.hold_and_acquire(&hit, growth, tiers).ok()?;
        self.pool.grow(&mut blocks, growth);
        let holder = Holder { sequence: sequence.clone(), blocks };
        self.parked.push_back((holder, Parking::AwaitingHandoff));
        Some(growth)
    }

    fn admit_waiting(
        &mut self,
        budget: &mut Budget,
        pass: &mut Pass,
        tiers: &mut Tiers<'_>,
    ) -> Result<(), Refusal> {
        let head = &self.waiting[0];
        let hit = self.look_up(head);
        let cached = (hit.blocks * self.limits.block_size).min(head.length - 1);
        let tokens = self.chunk(head.length - cached, budget)?;
        self.test_room(head, self.goal(head, cached + tokens), &hit)?;
        if self.start_load(&hit, pass, tiers)? {
            return Ok(());
        }
        let growth = self.limits.growth(hit.blocks, cached + tokens);
        let blocks = self.hold_and_acquire(&hit, growth, tiers)?;
        if let Some(mut sequence) = self.waiting.pop_front() {
            sequence.computed = cached;
            self.seat(Holder { sequence, blocks }, tokens, growth, budget, pass);
        }
        Ok(())
    }

    fn admit_ready(
        &mut self,
        budget: &mut Budget,
        pass: &mut Pass,
        tiers: &mut Tiers<'_>,
    ) -> Result<(), Refusal> {
        let Holder { sequence, blocks } = &self.ready[0];
        let tokens = self.chunk(sequence.length - sequence.computed, budget)?;
        let filled = sequence.computed + tokens;
        let needed = self.limits.growth(blocks.blocks(), self.goal(sequence, filled));
        if needed > self.pool.available() {
            return Err((Shortage::KvBlocks, Some((needed, self.pool.available()))));
        }
        let growth = self.limits.growth(blocks.blocks(), filled);
        if self.acquire(growth, tiers) != Acquire::Ready {
            return Err(NO_BLOCKS_YET);
        }
        if let Some(holder) = self.ready.pop_front() {
            self.seat(holder, tokens, growth, budget, pass);
        }
        Ok(())
    }

    fn seat(
        &mut self,
        mut holder: Holder,
        tokens: u32,
        growth: u32,
        budget: &mut Budget,
        pass: &mut Pass,
    ) {
        pass.admitted.push(holder.sequence.admission());
        Self::schedule(&mut self.pool, &self.limits, &mut holder, tokens, growth);
        budget.left -= tokens;
        self.running.push(holder);
    }

    /// Parks the head if a lower tier has more of its prefix. It keeps the blocks that it loads.
    fn start_load(
        &mut self,
        hit: &Hit,
        pass: &mut Pass,
        tiers: &mut Tiers<'_>,
    ) -> Result<bool, Refusal> {
        let head = &self.waiting[0];
        let limit = (head.length - 1) / self.limits.block_size;
        let find = |tiers: &Tiers<'_>, path| Some(tiers.as_ref()?.find(path, hit.blocks, limit));
        let Some(found) = find(tiers, &head.path).filter(|found| found.blocks > 0) else {
            return Ok(false);
        };
        // Loads cannot be preempted, so all of them must have room to finish their prompts.
        let needed = self.limits.blocks_for(head.length) - hit.blocks + hit.unheld;
        let owed = self.owed(|sequence| if sequence.decoding { 0 } else { sequence.length });
        if u64::from(needed) + owed > self.pool.available().into() {
            return Err(NO_BLOCKS_YET);
        }
        let mut blocks = self.hold_and_acquire(hit, found.blocks, tiers)?;
        // Acquiring may have offloaded, and so pushed some of those blocks out of the host.
        let (Some(tiers), Some(head)) = (tiers, self.waiting.front()) else { return Ok(false) };
        let found = tiers.find(&head.path, hit.blocks, hit.blocks + found.blocks);
        tiers.load(head.id, &head.path, &found);
        self.pool.grow(&mut blocks, found.blocks);
        pass.loading.push(Load { request: head.id, tokens: found.blocks * self.limits.block_size });
        let parked = |sequence| (Holder { sequence, blocks }, Parking::Loading);
        self.parked.extend(self.waiting.pop_front().map(parked));
        Ok(true)
    }

    /// The most blocks that a sequence may hit. One token is always left to give logits.
    fn most_hit(&self, sequence: &Sequence) -> u32 {
        let limits = &self.limits;
        match limits.kind {
            _ if !limits.prefix_caching => 0,
            // It recomputes that token within a cached block.
            EngineKind::Trtllm => sequence.length / limits.block_size,
            _ => (sequence.length - 1) / limits.block_size,
        }
    }

    fn chunk(&self, uncomputed: u32, budget: &Budget) -> Result<u32, Refusal> {
        let tokens = uncomputed.min(budget.cap);
        // A preempted sequence may have outgrown the whole budget, and could then never return.
        let whole_only =
            !self.limits.chunked_prefill && tokens <= self.limits.max_num_batched_tokens;
        if tokens > budget.left && whole_only {
            return Err((Shortage::TokenBudget, None));
        }
        Ok(tokens.min(budget.left))
    }

    /// The tokens that must fit for admission. Alone, a sequence has nobody to preempt, and beside
    /// parked blocks that leave it short it would preempt itself over and over.
    fn goal(&self, sequence: &Sequence, filled: u32) -> u32 {
        let whole = self.limits.reserve_full_prompt || self.running.is_empty();
        if whole { sequence.length } else { filled }
    }

    /// Whether `goal` tokens would fit. In vLLM this is only a test: nothing is set aside.
    fn test_room(&self, sequence: &Sequence, goal: u32, hit: &Hit) -> Result<(), Refusal> {
        let (goal, owed) = match self.limits.kind {
            EngineKind::Trtllm => (sequence.final_length, self.owed(|other| other.final_length)),
            _ => (goal, 0),
        };
        let needed = self.limits.blocks_for(goal) - hit.blocks + hit.unheld;
        let room = u64::from(self.pool.available()).saturating_sub(owed) as u32;
        if needed <= room { Ok(()) } else { Err((Shortage::KvBlocks, Some((needed, room)))) }
    }

    /// The blocks that the present holders still need, to reach their `goal` in tokens.
    fn owed(&self, goal: impl Fn(&Sequence) -> u32) -> u64 {
        let owed = |h: &Holder| u64::from(self.limits.growth(h.blocks.blocks(), goal(&h.sequence)));
        self.holders().map(owed).sum()
    }

    /// Holds a hit with `growth` more blocks ready to take, or holds nothing.
    fn hold_and_acquire(
        &mut self,
        hit: &Hit,
        growth: u32,
        tiers: &mut Tiers<'_>,
    ) -> Result<Holding, Refusal> {
        let blocks = self.pool.hold(hit);
        if self.acquire(growth, tiers) == Acquire::Ready {
            return Ok(blocks);
        }
        self.pool.release(blocks);
        Err(NO_BLOCKS_YET)
    }
}
