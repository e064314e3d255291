//! The router's two indexes, against plain sets of blocks.

use std::collections::BTreeSet;

use proptest::prelude::*;

use super::active::ActiveBlocks;
use super::index::KvIndex;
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
