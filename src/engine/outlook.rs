//! How long a batch can go on decoding before its scheduler has anything to decide.

use smallvec::SmallVec;

use super::Engine;

/// Planning further ahead is wasted when an arrival cuts the plan short.
const MOST_PASSES: u32 = 256;

/// A batch that only decodes, seen from its newest pass in flight, if it has any.
pub(super) struct Outlook {
    block_size: u32,
    /// For each sequence, the further tokens that its blocks have room for.
    slack: SmallVec<[u32; 64]>,
    until_finish: u32,
}

impl Outlook {
    pub fn new(engine: &Engine) -> Self {
        let config = &engine.config;
        let (block_size, mut until_finish) = (config.block_size, MOST_PASSES);
        let depth = if engine.launched > engine.settled { config.depth() } else { 0 };
        let mut slack = SmallVec::from_elem(0, engine.lengths().running as usize);
        for ((_, sequence), slack) in engine.queues.running().zip(&mut slack) {
            // A first token is not plain, nor a pass in flight without it, nor one that passes it over.
            let is_plain = sequence.streaming && sequence.rounds == depth;
            let to_limit = sequence.max_length.min(config.longest) - sequence.length;
            let passes = sequence
                .remainder()
                .saturating_sub(depth.min(1))
                .min(to_limit.saturating_sub(depth));
            until_finish = until_finish.min(if is_plain { passes } else { 0 });
            *slack = slack_of(sequence.computed, block_size);
        }
        Self { block_size, slack, until_finish }
    }

    /// The blocks that the next `passes` passes will take, in one cache group.
    pub fn blocks_needed(&self, passes: u32) -> u32 {
        let (rounds, rest) = (passes / self.block_size, passes % self.block_size);
        let crossing: u32 = self.slack.iter().map(|&slack| u32::from(slack < rest)).sum();
        rounds * self.slack.len() as u32 + crossing
    }

    /// The most passes that fit in `blocks`. Only the last of them may finish a sequence.
    pub fn passes_within(&self, blocks: u32) -> u32 {
        let (mut fits, mut too_many) = (0, self.until_finish);
        if self.blocks_needed(too_many) <= blocks {
            return too_many;
        }
        while too_many - fits > 1 {
            let middle = fits.midpoint(too_many);
            if self.blocks_needed(middle) <= blocks {
                fits = middle;
            } else {
                too_many = middle;
            }
        }
        fits
    }
}

impl Engine {
    /// The blocks that its next plain `passes` add to those in use. Nothing, if only forming them
    /// can tell.
    pub fn blocks_taken_by(&self, passes: u32) -> Option<u32> {
        let size = self.config.block_size;
        let (rounds, rest) = (passes / size, passes % size);
        let taken = |computed| rounds + u32::from(slack_of(computed, size) < rest);
        // A hybrid cache releases blocks too.
        (self.scheduler.takes_blocks_as_it_decodes() && !self.config.layout.is_hybrid())
            .then(|| self.queues.running().map(|(_, sequence)| taken(sequence.computed)).sum())
    }
}

/// A block size is nearly always a power of two, which spares a division.
#[inline]
fn slack_of(tokens: u32, block_size: u32) -> u32 {
    match block_size.is_power_of_two() {
        true => tokens.wrapping_neg() & (block_size - 1),
        false => tokens.next_multiple_of(block_size) - tokens,
    }
}
