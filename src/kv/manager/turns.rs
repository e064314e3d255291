//! vLLM's early eviction of the Mamba states that a conversation has left two turns behind.
//!
//! A state that two requests went on from is a fork, such as a system prompt, and is left alone.

use rustc_hash::FxHashMap;

use super::group::Label;
use crate::kv::BlockPool;

#[derive(Clone, Debug, Default)]
pub struct Turns(FxHashMap<Label, Turn>);

#[derive(Clone, Copy, Debug, PartialEq)]
enum Turn {
    Root,
    /// One request has gone on from it.
    Extended,
    ChildOf(Label),
}

impl Turns {
    /// A request has finished that hit the state `base` and left the state `tip`.
    pub fn finish(
        &mut self,
        (pool, group): (&mut BlockPool, u8),
        base: Option<Label>,
        tip: Option<Label>,
        junction: Option<Label>,
    ) {
        let turns = &mut self.0;
        junction.and_then(|fork| turns.remove(&fork));
        let Some(tip) = tip.filter(|&tip| Some(tip) != junction) else { return };
        let mut turn = Turn::Root;
        if let Some((base, before)) = base.and_then(|base| turns.remove_entry(&base))
            && before != Turn::Extended
        {
            turns.insert(base, Turn::Extended);
            turn = Turn::ChildOf(base);
            if let Turn::ChildOf(old) = before
                && turns.remove(&old).is_some_and(|turn| turn != Turn::Root)
            {
                pool.demote(group, old);
            }
        }
        turns.insert(tip, turn);
        if turns.len() > pool.counts.capacity as usize + 1 {
            turns.retain(|&label, _| pool.find(group, label).is_some());
        }
    }

    pub fn size_in_bytes(&self) -> usize {
        self.0.capacity() * size_of::<(Label, Turn)>()
    }
}
