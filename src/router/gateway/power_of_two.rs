//! SGLang's `power_of_two`: the less loaded of two drawn at random, by figures that are polled
//! seldom.

use rand::RngExt;

use super::{Gateway, View};
use crate::base::random::Stream;
use crate::router::{Reason, Score, Slot};

#[derive(Clone, Debug, Default)]
pub struct PowerOfTwo {
    drawn: [Slot; 2],
}

impl Gateway for PowerOfTwo {
    fn choose(&mut self, view: &View, random: &mut Stream) -> (Slot, Reason) {
        let count = view.candidates.len() as u32;
        let first = random.random_range(0..count);
        let second = (first + random.random_range(1..count.max(2))) % count;
        self.drawn = [first, second].map(|index| view.candidates[index as usize]);
        match self.drawn.map(|slot| view.metrics.of(slot)) {
            [Some(first), Some(second)] => {
                (self.drawn[usize::from(second.tokens < first.tokens)], Reason::FewerTokens)
            }
            _ => (view.least_loaded(&self.drawn), Reason::FewerInFlight),
        }
    }

    fn score(&self, view: &View, slot: Slot) -> Score {
        Score::Pair {
            draw: self.drawn.iter().position(|&drawn| drawn == slot).map(|index| index as u8),
            tokens: view.metrics.of(slot).map(|reading| reading.tokens),
        }
    }
}
