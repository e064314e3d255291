//! llm-d's endpoint picker: a weighted sum of three scores, two of them from scraped metrics.
//! Placements do not adjust those, so all that arrive between two scrapes see the same.

use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::{Gateway, Prompt, View};
use crate::base::random::Stream;
use crate::router::choice::cheapest;
use crate::router::sent::SentIndex;
use crate::router::{Reason, Score, Slot};
use crate::workload::{Span, Strand};

const SMALLEST_BLOCK: u32 = 64;
const MOST_TOKENS: u32 = 131_072;

#[derive(Clone, Debug, Default)]
pub struct EndpointPicker {
    index: SentIndex,
    prompt: Prompt,
    hits: Vec<u32>,
    scale: Scale,
    /// The totals, negated.
    costs: Vec<f64>,
}

/// What one request's scores are measured against.
#[derive(Clone, Copy, Debug, Default)]
struct Scale {
    least_waiting: u32,
    most_waiting: u32,
    prompt_blocks: u32,
}

impl EndpointPicker {
    /// Cuts the prompt into the index's own blocks, and returns how many there are.
    fn cut(&mut self, view: &View) -> u32 {
        let (path, size) = (&view.spec.path, view.block_size.max(SMALLEST_BLOCK));
        let length = view.spec.input_length.min(MOST_TOKENS);
        let (whole, blocks) = (length / size, length.div_ceil(size));
        self.prompt = path.spans(0, whole, size).collect();
        if blocks > whole {
            // A partial block is the same only in a prompt that ends at the same token.
            let mut strand = path.strand_at(length - 1);
            if !strand.is_private() {
                strand = Strand::shared(xxh3_64_with_seed(&length.to_le_bytes(), strand.number()));
            }
            self.prompt.push(Span { strand, start: whole, end: blocks });
        }
        blocks
    }

    /// Queue, KV utilisation and prefix, each from 0 to 1.
    #[inline]
    fn scores(&self, view: &View, slot: Slot) -> [f64; 3] {
        let Scale { least_waiting, most_waiting, prompt_blocks } = self.scale;
        let reading = view.metrics.of(slot).unwrap_or_default();
        let queue = match most_waiting - least_waiting {
            0 => 1.0,
            range => f64::from(most_waiting - reading.waiting) / f64::from(range),
        };
        let prefix = f64::from(self.hits[slot as usize]) / f64::from(prompt_blocks.max(1));
        [queue, 1.0 - reading.kv_use, prefix]
    }
}

fn total(scores: [f64; 3], weights: [f64; 3]) -> f64 {
    scores[0] * weights[0] + scores[1] * weights[1] + scores[2] * weights[2]
}

impl Gateway for EndpointPicker {
    fn choose(&mut self, view: &View, random: &mut Stream) -> (Slot, Reason) {
        let prompt_blocks = if view.rules.use_events {
            self.prompt.clear();
            view.cached_blocks.clone_into(&mut self.hits);
            view.spec.input_length / view.block_size
        } else {
            let blocks = self.cut(view);
            self.index.count_hits(&self.prompt, view.seats.len(), &mut self.hits);
            blocks
        };
        let (mut least_waiting, mut most_waiting) = (u32::MAX, 0);
        for &slot in view.candidates {
            let waiting = view.metrics.of(slot).map_or(0, |reading| reading.waiting);
            (least_waiting, most_waiting) = (least_waiting.min(waiting), most_waiting.max(waiting));
        }
        self.scale = Scale { least_waiting, most_waiting, prompt_blocks };

        let (mut costs, weights) = (std::mem::take(&mut self.costs), view.rules.llm_d.weights);
        costs.clear();
        costs.extend(view.candidates.iter().map(|&slot| -total(self.scores(view, slot), weights)));
        self.costs = costs;
        (view.candidates[cheapest(&self.costs, random)], Reason::HighestTotal)
    }

    fn score(&self, view: &View, slot: Slot) -> Score {
        let (scores, weights) = (self.scores(view, slot), view.rules.llm_d.weights);
        Score::Weighted {
            waiting: view.metrics.of(slot).map(|reading| reading.waiting),
            parts: [0, 1, 2].map(|at| (scores[at] * weights[at]) as f32),
        }
    }

    fn note_sent(&mut self, view: &View, slot: Slot) {
        self.index.insert(slot, &self.prompt);
        self.index.drop_oldest_blocks(slot, view.seats[slot as usize].blocks.into());
    }

    fn reset(&mut self, slot: Slot) {
        self.index.forget(slot);
    }

    fn sheds(&self, view: &View) -> bool {
        let rules = &view.rules.llm_d;
        let is_fresh = view.now - view.metrics.read_at <= rules.staleness_threshold;
        let saturation = |&slot: &Slot| match view.metrics.of(slot).filter(|_| is_fresh) {
            Some(reading) => (f64::from(reading.waiting) / f64::from(rules.queue_threshold))
                .max(reading.kv_use / rules.kv_threshold),
            None => 1.0,
        };
        view.spec.priority < 0
            && view.candidates.iter().map(saturation).sum::<f64>() >= view.candidates.len() as f64
    }

    fn size_in_bytes(&self) -> usize {
        self.index.size_in_bytes()
    }
}
