//! Gives each distinct prefix a number, and forgets those that go unused.
//!
//! There are two generations. A prefix that is used moves to the young one, and from time to time
//! the old one is dropped, so a system prompt in steady use is never forgotten. A prefix that
//! returns after being forgotten is new content, here and in a recording alike.
//!
//! A request costs what its prompt does. Asking for a million tokens takes a client a few bytes, so
//! the far part of a reply is only numbered, and its blocks are listed when a prompt quotes them.

use std::ops::Range;
use std::time::{Duration, Instant};

use rustc_hash::FxHashMap;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::tokens::{Reply, Token, Tokenizer};
use super::transcript::Transcript;
use crate::workload::{Segment, Strand};

/// The most blocks in a generation, which then takes about 50 MB.
const MOST_BLOCKS: usize = 1_800_000;
/// A tail takes at most the room of this many blocks.
const TAIL_WEIGHT: usize = 4;
/// The tokens of a reply that are listed at once: more than it takes to differ from every other.
const LISTED_REPLY: u32 = 256;

pub struct Prefixes {
    block_size: u32,
    retention: Duration,
    young: Generation,
    old: Generation,
    young_since: Instant,
    next_id: u64,
}

#[derive(Default)]
struct Generation {
    /// By the hash of all tokens up to the end of a block.
    blocks: FxHashMap<u64, Block>,
    /// By the strand that each one ends.
    tails: FxHashMap<u64, Tail>,
}

/// The blocks of a strand have consecutive ids.
#[derive(Clone, Copy)]
struct Block {
    id: u64,
    /// The id of the first block of its strand.
    strand: u64,
}

/// The part of a reply whose blocks are not listed.
#[derive(Clone, Copy)]
struct Tail {
    reply: Reply,
    /// The positions at which the reply starts and ends.
    start: u32,
    end: u32,
}

/// A request's prompt and output, with nothing left of their text.
#[derive(Debug, Default)]
pub struct Content {
    pub segments: Vec<Segment>,
    /// One for each full block.
    pub ids: Vec<Range<u64>>,
    /// Two that nothing else has, for the part blocks at the ends of the prompt and the output.
    pub spare_ids: [u64; 2],
}

impl Content {
    /// Adds `count` blocks from `first` on, which end at the position `end`.
    fn push(&mut self, first: Block, count: u32, end: u32) {
        let (strand, ids) = (Strand::shared(first.strand), first.id..first.id + u64::from(count));
        match self.segments.last_mut() {
            Some(last) if last.strand == strand => last.end = end,
            _ => self.segments.push(Segment { strand, end }),
        }
        match self.ids.last_mut() {
            Some(last) if last.end == ids.start => last.end = ids.end,
            _ => self.ids.push(ids),
        }
    }
}

impl Prefixes {
    pub fn new(block_size: u32, retention: Duration, now: Instant) -> Self {
        let (young, old) = Default::default();
        Self { block_size, retention, young, old, young_since: now, next_id: 0 }
    }

    /// Prompts with different salts share nothing.
    pub fn intern(
        &mut self,
        transcript: &Transcript,
        tokenizer: &Tokenizer,
        salt: u64,
        now: Instant,
    ) -> Content {
        let (size, start) = (self.block_size, transcript.input_length());
        let end = start + transcript.output_length;
        let listed = (start + LISTED_REPLY).div_ceil(size).min(end / size).min(MOST_BLOCKS as u32);
        self.make_room(listed as usize, now);

        let (mut content, mut hash) = (Content::default(), salt);
        let (mut tokens, mut bytes) = (Vec::new(), Vec::new());
        let (mut previous, mut new_strand) = (None, None);
        for at in (0..listed).map(|index| index * size) {
            tokens.clear();
            tokens.extend(transcript.tokens(at..at + size, tokenizer));
            bytes.clear();
            bytes.extend(tokens.iter().flat_map(|token| token.to_le_bytes()));
            hash = xxh3_64_with_seed(&bytes, hash);
            let known = self.young.blocks.get(&hash).or_else(|| self.old.blocks.get(&hash));
            let block = (known.copied())
                .or_else(|| self.quoted_after(previous?, at, &tokens, tokenizer))
                .unwrap_or_else(|| self.new_blocks(1, &mut new_strand));
            self.young.blocks.insert(hash, block);
            content.push(block, 1, at + size);
            previous = new_strand.is_none().then_some(block);
        }
        let unlisted = end / size - listed;
        if unlisted > 0 {
            let first = self.new_blocks(unlisted, &mut new_strand);
            content.push(first, unlisted, end / size * size);
            self.young.tails.insert(first.strand, Tail { reply: transcript.reply, start, end });
        }
        self.next_id += 2;
        Content { spare_ids: [self.next_id - 2, self.next_id - 1], ..content }
    }

    fn new_blocks(&mut self, count: u32, strand: &mut Option<u64>) -> Block {
        let id = self.next_id;
        self.next_id += u64::from(count);
        Block { id, strand: *strand.get_or_insert(id) }
    }

    /// The block after `previous` in its strand, if that is in a tail and has these tokens.
    fn quoted_after(
        &mut self,
        previous: Block,
        at: u32,
        tokens: &[Token],
        tokenizer: &Tokenizer,
    ) -> Option<Block> {
        let strand = previous.strand;
        let tail = *self.young.tails.get(&strand).or_else(|| self.old.tails.get(&strand))?;
        let indices = at.checked_sub(tail.start)?..tail.end - tail.start;
        let said = indices.take(tokens.len()).map(|index| tokenizer.reply_token(tail.reply, index));
        said.eq(tokens.iter().copied()).then(|| {
            self.young.tails.insert(strand, tail);
            Block { id: previous.id + 1, strand }
        })
    }

    fn make_room(&mut self, blocks: usize, now: Instant) {
        if now - self.young_since >= self.retention {
            self.age(self.young_since + self.retention);
        }
        let held = self.young.blocks.len() + self.young.tails.len() * TAIL_WEIGHT;
        if now - self.young_since >= self.retention || held + blocks > MOST_BLOCKS {
            self.age(now);
        }
    }

    fn age(&mut self, at: Instant) {
        std::mem::swap(&mut self.young, &mut self.old);
        self.young.blocks.clear();
        self.young.tails.clear();
        self.young_since = at;
    }
}

#[cfg(test)]
mod tests {
    use std::sync::{Arc, LazyLock};

    use super::*;
    use crate::serve::budget::Budget;
    use crate::serve::transcript::Prompt;

    const MINUTE: Duration = Duration::from_secs(60);
    static TOKENIZER: LazyLock<Tokenizer> = LazyLock::new(Tokenizer::built_in);

    fn transcript(prompt: &[Token], output_length: u32) -> Transcript {
        let prompt = Prompt { tokens: prompt.into(), _claim: Budget::default().claim(0).unwrap() };
        let reply = Reply { number: 7, continues_text: true };
        Transcript { prompt: Arc::new(prompt), reply, output_length }
    }

    fn ids(prefixes: &mut Prefixes, prompt: &[Token], output: u32, now: Instant) -> Vec<u64> {
        let content = prefixes.intern(&transcript(prompt, output), &TOKENIZER, 0, now);
        content.ids.into_iter().flatten().collect()
    }

    #[test]
    fn a_prefix_in_use_is_kept_and_an_idle_one_forgotten() {
        let start = Instant::now();
        let mut prefixes = Prefixes::new(2, MINUTE, start);
        let mut ids =
            |tokens: &[Token], minutes| ids(&mut prefixes, tokens, 0, start + MINUTE * minutes);
        let first = ids(&[1, 2, 3, 4, 5], 0);
        assert_eq!(ids(&[1, 2, 3, 4], 0), first);
        assert_ne!(ids(&[3, 4], 0)[0], first[1], "a block is named by its whole prefix");
        (1..100).for_each(|minutes| _ = ids(&[1, 2, minutes + 9, 0], minutes));
        let again = ids(&[1, 2, 3, 4], 100);
        assert!(again[0] == first[0] && again[1] != first[1]);
        assert_eq!(prefixes.young.blocks.len() + prefixes.old.blocks.len(), 4);
    }

    #[test]
    fn a_prefix_ages_while_nothing_comes() {
        for (idle_seconds, is_kept) in [(119, true), (120, false), (9000, false)] {
            let start = Instant::now();
            let mut prefixes = Prefixes::new(2, MINUTE, start);
            let first = ids(&mut prefixes, &[7, 7], 0, start);
            let again = ids(&mut prefixes, &[7, 7], 0, start + Duration::from_secs(idle_seconds));
            assert_eq!(first == again, is_kept, "{idle_seconds} s");
        }
    }

    #[test]
    fn a_long_reply_is_not_listed_and_still_matches_as_far_as_it_is_quoted() {
        let now = Instant::now();
        let mut prefixes = Prefixes::new(4, MINUTE, now);
        let first = ids(&mut prefixes, &[1, 2, 3], 1997, now);
        assert_eq!((first.len(), prefixes.young.blocks.len()), (500, 65));

        // Even the words that the reply would have gone on with are no part of it.
        let said: Vec<_> = transcript(&[1, 2, 3], 1997).tokens(0..2008, &TOKENIZER).collect();
        let mut misquoted = said.clone();
        misquoted[1203] = 0;
        for (prompt, common) in [(&misquoted, 300), (&said, 500), (&misquoted, 300)] {
            let quoted = ids(&mut prefixes, prompt, 0, now);
            assert_eq!(quoted[..common], first[..common]);
            assert!(quoted[common..].iter().all(|id| !first.contains(id)));
        }
    }
}
