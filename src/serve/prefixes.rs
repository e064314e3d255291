//! Gives each distinct prefix a number, and forgets those that go unused.
//!
//! There are two generations. A prefix that is used moves to the young one, and from time to time
//! the old one is dropped, so a system prompt in steady use is never forgotten. A prefix that
//! returns after being forgotten is new content, here and in a recording alike.

use std::time::{Duration, Instant};

use rustc_hash::FxHashMap;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::tokens::Token;
use crate::workload::{Segment, Strand};

/// The most blocks in a generation, which then takes about 50 MB.
const MOST_BLOCKS: usize = 1_800_000;

pub struct Prefixes {
    block_size: u32,
    retention: Duration,
    /// By the hash of all tokens up to the end of a block.
    young: FxHashMap<u64, Block>,
    old: FxHashMap<u64, Block>,
    young_since: Instant,
    next_id: u64,
}

#[derive(Clone, Copy)]
struct Block {
    id: u64,
    /// The id of the first block of its strand.
    strand: u64,
}

/// A request's prompt and output, with nothing left of their text.
#[derive(Debug)]
pub struct Content {
    pub segments: Vec<Segment>,
    /// One for each full block.
    pub ids: Vec<u64>,
    /// Two that nothing else has, for the part blocks at the ends of the prompt and the output.
    pub spare_ids: [u64; 2],
}

/// The hash of the prefix that ends with each full block.
pub fn hash_blocks(tokens: &[Token], block_size: u32, salt: Option<&str>) -> Vec<u64> {
    let mut hash = salt.map_or(0, |salt| xxh3_64_with_seed(salt.as_bytes(), 1));
    let mut bytes = Vec::new();
    let chain = tokens.chunks_exact(block_size as usize).map(|block| {
        bytes.clear();
        bytes.extend(block.iter().flat_map(|token| token.to_le_bytes()));
        hash = xxh3_64_with_seed(&bytes, hash);
        hash
    });
    chain.collect()
}

impl Prefixes {
    pub fn new(block_size: u32, retention: Duration, now: Instant) -> Self {
        let (young, old) = Default::default();
        Self { block_size, retention, young, old, young_since: now, next_id: 0 }
    }

    fn age(&mut self, at: Instant) {
        std::mem::swap(&mut self.young, &mut self.old);
        self.young.clear();
        self.young_since = at;
    }

    pub fn intern(&mut self, hashes: &[u64], now: Instant) -> Content {
        if now - self.young_since >= self.retention {
            self.age(self.young_since + self.retention);
        }
        if now - self.young_since >= self.retention || self.young.len() + hashes.len() > MOST_BLOCKS
        {
            self.age(now);
        }
        let (mut segments, mut ids) = (Vec::<Segment>::new(), Vec::with_capacity(hashes.len()));
        let mut new_strand = None;
        for (&hash, count) in hashes.iter().zip(1..) {
            let block = *self.young.entry(hash).or_insert_with(|| {
                self.old.get(&hash).copied().unwrap_or_else(|| {
                    let id = self.next_id;
                    self.next_id += 1;
                    Block { id, strand: *new_strand.get_or_insert(id) }
                })
            });
            ids.push(block.id);
            let (strand, end) = (Strand::shared(block.strand), count * self.block_size);
            match segments.last_mut() {
                Some(last) if last.strand == strand => last.end = end,
                _ => segments.push(Segment { strand, end }),
            }
        }
        self.next_id += 2;
        Content { segments, ids, spare_ids: [self.next_id - 2, self.next_id - 1] }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_prefix_in_use_is_kept_and_an_idle_one_forgotten() {
        let (start, minute) = (Instant::now(), Duration::from_secs(60));
        let mut prefixes = Prefixes::new(2, minute, start);
        let mut ids = |tokens: &[Token], minutes| {
            prefixes.intern(&hash_blocks(tokens, 2, None), start + minute * minutes).ids
        };
        let first = ids(&[1, 2, 3, 4, 5], 0);
        assert_eq!(ids(&[1, 2, 3, 4], 0), first);
        assert_ne!(ids(&[3, 4], 0)[0], first[1], "a block is named by its whole prefix");
        (1..100).for_each(|minutes| _ = ids(&[1, 2, minutes + 9, 0], minutes));
        let again = ids(&[1, 2, 3, 4], 100);
        assert!(again[0] == first[0] && again[1] != first[1]);
        assert_eq!(prefixes.young.len() + prefixes.old.len(), 4);
    }

    #[test]
    fn a_prefix_ages_while_nothing_comes() {
        for (idle_seconds, is_kept) in [(119, true), (120, false), (9000, false)] {
            let start = Instant::now();
            let mut prefixes = Prefixes::new(2, Duration::from_secs(60), start);
            let first = prefixes.intern(&[7], start).ids;
            let again = prefixes.intern(&[7], start + Duration::from_secs(idle_seconds)).ids;
            assert_eq!(first == again, is_kept, "{idle_seconds} s");
        }
    }
}
