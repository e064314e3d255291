//! How long a batch can go on decoding before its scheduler has anything to decide.

use smallvec::SmallVec;

use super::Engine;

/// Planning further ahead is wasted when an arrival cuts the plan short.
const MOST_PASSES: u32 = 256;

/// A batch in a plain decode pass, seen from the end of that pass.
pub(super) struct Outlook {
    block_size: u32,
    /// For each sequence, the further tokens that its blocks have room for.
    slack: SmallVec<[u32; 64]>,
    until_finish: u32,
}

impl Outlook {
    pub fn new(engine: &Engine) -> Self {
        let (block_size, mut until_finish) = (engine.config.block_size, MOST_PASSES);
        let slack = engine.queues.running().map(|(_, sequence)| {
            // One that was handed over may be about to give its first token, which is not plain.
            let passes = if sequence.streaming { sequence.remainder() - 1 } else { 0 };
            until_finish = until_finish.min(passes);
            sequence.blocks() * block_size - sequence.computed
        });
        Self { block_size, slack: slack.collect(), until_finish }
    }

    /// The blocks that the next `passes` passes will take.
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
