//! The router's indexes, against plain sets of blocks.

use std::collections::BTreeSet;

use proptest::prelude::*;

use super::active::ActiveBlocks;
use super::index::KvIndex;
use super::sent::SentIndex;
use crate::kv::KvEvent;
use crate::workload::{Span, Strand};

fn span(start: u32, end: u32) -> Span {
    Span { strand: Strand::shared(0), start, end }
}

proptest! {
    #[test]
    fn overlap_is_the_unbroken_run_of_stored_blocks(
        changes in prop::collection::vec((0..3_u32, any::<bool>(), 0..12_u32, 1..8_u32), 1..40),
    ) {
        let (mut index, mut blocks) = (KvIndex::default(), BTreeSet::new());
        for (slot, stored, start, length) in changes {
            let event = if stored { KvEvent::Stored } else { KvEvent::Removed };
            index.apply(slot, event(span(start, start + length)));
            for block in start..start + length {
                if stored { blocks.insert((slot, block)) } else { blocks.remove(&(slot, block)) };
            }
            for from in 0..15 {
                let mut reach = [from; 3];
                index.extend(&[span(0, 15)], &mut reach);
                let first_gap = |slot| (from..15).find(|&block| !blocks.contains(&(slot, block)));
                prop_assert_eq!(reach, [0, 1, 2].map(|slot| first_gap(slot).unwrap_or(15)));
            }
        }
    }

    #[test]
    fn a_shared_block_is_active_once(changes in prop::collection::vec((0..2_u32, 1..6_u32, any::<bool>()), 1..40)) {
        let (mut active, mut claims, mut counts) = (ActiveBlocks::default(), Vec::new(), [0; 2]);
        for (slot, end, releases) in changes {
            if let Some(at) = claims.iter().position(|&claim| releases && claim == (slot, end)) {
                claims.remove(at);
                counts[slot as usize] -= active.release(slot, span(0, end));
            } else {
                claims.push((slot, end));
                counts[slot as usize] += active.claim(slot, span(0, end));
            }
            let furthest = |slot| claims.iter().filter(|c| c.0 == slot).map(|c| c.1).max().unwrap_or(0);
            let mut reach = [0; 2];
            active.measure(&[span(0, 9)], &mut reach);
            prop_assert_eq!((counts, reach), ([0, 1].map(furthest), [0, 1].map(furthest)));
        }
    }
}

/// Blocks `0..fork` of a trunk, then up to `end` on one of its branches.
fn prompt(fork: u32, branch: u64, end: u32) -> Vec<Span> {
    let own = Span { strand: Strand::shared(1 + 2 * u64::from(fork) + branch), start: fork, end };
    [span(0, fork), own].into_iter().filter(|span| span.end > span.start).collect()
}

proptest! {
    #[test]
    fn what_was_sent_is_a_list_of_blocks_by_age(
        sent in prop::collection::vec((0..3_u32, 1..5_u32, 0..2_u64, 0..5_u32), 1..40),
        capacity in 1..14_usize,
    ) {
        let (mut index, mut lists) = (SentIndex::default(), [const { Vec::new() }; 3]);
        for (slot, fork, branch, more) in sent {
            let prompt = prompt(fork, branch, fork + more);
            let blocks = || prompt.iter().flat_map(|it| (it.start..it.end).map(|at| (it.strand, at)));
            let known = || blocks().take_while(|block| lists.iter().any(|list| list.contains(block)));
            let expected = lists.each_ref().map(|list| known().filter(|it| list.contains(it)).count() as u32);
            let mut hits = Vec::new();
            index.count_hits(&prompt, 3, &mut hits);
            prop_assert_eq!(hits, expected);

            index.insert(slot, &prompt);
            index.drop_oldest_blocks(slot, capacity as u64);
            let list = &mut lists[slot as usize];
            list.retain(|old| blocks().all(|new| new != *old));
            list.extend(blocks());
            list.drain(..list.len().saturating_sub(capacity));
        }
    }
}
