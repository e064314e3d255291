//! The default of SGLang's model gateway: follow the prompt while the load is even enough.

use super::{Gateway, Prompt, View};
use crate::base::random::Stream;
use crate::router::sent::SentIndex;
use crate::router::{Reason, Score, Slot};

/// The gateway's tree holds text, and a simulated prompt has none.
const CHARACTERS_PER_TOKEN: u64 = 4;

#[derive(Clone, Debug, Default)]
pub struct CacheAware {
    /// In tokens.
    tree: SentIndex,
    /// How many eviction intervals had passed at the last choice.
    evictions: u64,
    prompt: Prompt,
    matched: Vec<u32>,
}

impl CacheAware {
    /// The tree changes only at a choice, so an eviction that was due before one can wait for it.
    fn evict_if_due(&mut self, view: &View) {
        let rules = &view.rules.cache_aware;
        let due = view.now / rules.eviction_interval;
        if std::mem::replace(&mut self.evictions, due) != due {
            for slot in 0..view.seats.len() as Slot {
                self.tree.drop_oldest_leaves(slot, rules.max_tree_size / CHARACTERS_PER_TOKEN);
            }
        }
    }

    fn share(view: &View, tokens: u32) -> f64 {
        f64::from(tokens) / f64::from(view.spec.input_length)
    }
}

impl Gateway for CacheAware {
    fn choose(&mut self, view: &View, _: &mut Stream) -> (Slot, Reason) {
        self.evict_if_due(view);
        self.prompt = view.spec.path.spans(0, view.spec.input_length, 1).collect();
        self.tree.count_hits(&self.prompt, view.seats.len(), &mut self.matched);

        let (mut least, mut most, mut longest) = (u32::MAX, 0, 0);
        for &slot in view.candidates {
            let load = view.in_flight[slot as usize] as u32;
            (least, most) = (least.min(load), most.max(load));
            longest = longest.max(self.matched[slot as usize]);
        }
        let rules = &view.rules.cache_aware;
        if most - least > rules.balance_abs
            && f64::from(most) > f64::from(least) * rules.balance_rel
        {
            return (view.least_loaded(view.candidates), Reason::Imbalanced);
        }
        let owners = || view.candidates.iter().filter(|&&it| self.matched[it as usize] == longest);
        let first = self.tree.first_to_get(&self.prompt, longest);
        match owners().find(|&&slot| Some(slot) == first).or_else(|| owners().next()) {
            Some(&owner) if Self::share(view, longest) > rules.cache_threshold => {
                (owner, Reason::LongestMatch)
            }
            _ => (view.least_loaded(view.candidates), Reason::ShortMatch),
        }
    }

    fn score(&self, view: &View, slot: Slot) -> Score {
        Score::Match { share: Self::share(view, self.matched[slot as usize]) as f32 }
    }

    fn note_sent(&mut self, _: &View, slot: Slot) {
        self.tree.insert(slot, &self.prompt);
    }

    fn reset(&mut self, slot: Slot) {
        self.tree.forget(slot);
    }

    fn size_in_bytes(&self) -> usize {
        self.tree.size_in_bytes()
    }
}
