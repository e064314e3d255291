//! The prompt blocks of the requests in flight, with shared ones counted once for each slot.

use std::collections::hash_map::Entry;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::Slot;
use crate::workload::{Span, Strand};

/// Every request on a strand enters it at the same block, so what a slot has of a strand is told
/// by the request that goes furthest along it.
#[derive(Clone, Debug, Default)]
pub struct ActiveBlocks {
    /// Each list is sorted by slot, then end.
    by_strand: FxHashMap<Strand, SmallVec<[Claim; 2]>>,
}

#[derive(Clone, Copy, Debug)]
struct Claim {
    slot: Slot,
    end: u32,
    requests: u32,
}

impl ActiveBlocks {
    /// Sets each slot's `reach` to the leading blocks of `prompt` that are active there.
    pub fn measure(&self, prompt: &[Span], reach: &mut [u32]) {
        for span in prompt {
            let Some(claims) = self.by_strand.get(&span.strand) else { break };
            for claim in claims {
                reach[claim.slot as usize] = claim.end.min(span.end);
            }
        }
    }

    /// Returns how many of the blocks are new to the slot.
    pub fn claim(&mut self, slot: Slot, span: Span) -> u32 {
        if span.strand.is_private() {
            return span.blocks();
        }
        let claims = self.by_strand.entry(span.strand).or_default();
        match claims.binary_search_by_key(&(slot, span.end), |claim| (claim.slot, claim.end)) {
            Ok(at) => {
                claims[at].requests += 1;
                0
            }
            Err(at) => {
                claims.insert(at, Claim { slot, end: span.end, requests: 1 });
                claimed_alone(claims, at, span)
            }
        }
    }

    /// Returns how many of the blocks the slot no longer has.
    pub fn release(&mut self, slot: Slot, span: Span) -> u32 {
        if span.strand.is_private() {
            return span.blocks();
        }
        let Entry::Occupied(mut entry) = self.by_strand.entry(span.strand) else { return 0 };
        let claims = entry.get_mut();
        let key = |claim: &Claim| (claim.slot, claim.end);
        let Ok(at) = claims.binary_search_by_key(&(slot, span.end), key) else { return 0 };
        claims[at].requests -= 1;
        if claims[at].requests > 0 {
            return 0;
        }
        let released = claimed_alone(claims, at, span);
        claims.remove(at);
        if claims.is_empty() {
            entry.remove();
        }
        released
    }
}

/// The blocks of the claim at `at` that no other claim of its slot covers.
fn claimed_alone(claims: &[Claim], at: usize, span: Span) -> u32 {
    let same_slot = |claim: &&Claim| claim.slot == claims[at].slot;
    if claims.get(at + 1).filter(same_slot).is_some() {
        return 0;
    }
    span.end - claims[..at].last().filter(same_slot).map_or(span.start, |shorter| shorter.end)
}
