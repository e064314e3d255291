//! From a model's layers to vLLM's cache groups, block size and number of blocks.
//!
//! Layers are sorted by kind, and each kind is cut into groups of about equal size. A block is one
//! page for each layer of the largest group. All sizes are for one GPU.

use super::Deployment;
use super::model::Span;
use crate::scenario::{CacheGroup, EngineKind, KvDtype};

/// Kinds of layer within this ratio of each other's number make one group each.
const NEARLY_EQUAL: f64 = 1.5;
const MOST_GROUPS: f64 = 16.0;

/// The layers of one kind.
struct Kind {
    group: CacheGroup,
    /// How many, counted in layers of the smallest size.
    pages: f64,
}

impl Deployment {
    /// What one more token of a long context costs, in one copy of the cache.
    pub fn kv_bytes_per_token(&self) -> f64 {
        self.stored(|span| span.kept.is_none(), 1)
    }

    /// The same in a cache that keeps the tokens that a window has left behind.
    pub fn all_kv_bytes_per_token(&self) -> f64 {
        self.stored(|_| true, 1)
    }

    /// What a handoff of `tokens` carries besides: the windows that its last token needs, and the
    /// recurrent states. A model with nothing but windows has those counted for each token.
    pub fn bounded_kv_bytes(&self, tokens: u32) -> f64 {
        let spans = self.anatomy.spans.iter().filter(|span| span.is_stored);
        let windows = spans.filter(|_| self.kv_bytes_per_token() > 0.0).filter_map(|span| {
            let entries = f64::from(span.layers) * f64::from(span.kept?.min(tokens));
            Some(entries * self.entry_bytes(span, 1))
        });
        windows.sum::<f64>() + self.request_state_bytes() * f64::from(self.gpus)
    }

    /// The tokens that fit in a cache of one full group; negative if the weights do not fit.
    pub fn kv_tokens(&self) -> f64 {
        let states =
            f64::from(self.states_set_aside(&[]).unwrap_or(0)) * self.request_state_bytes();
        (self.kv_memory() / self.stage_share() - states) / self.stored(|_| true, self.gpus).max(1.0)
    }

    /// Groups with no place for the model's states leave them a pool of their own: one for each
    /// request that may run, in at most half of the memory.
    pub fn states_set_aside(&self, groups: &[CacheGroup]) -> Option<u32> {
        let each = self.request_state_bytes();
        let fit = (self.kv_memory() / self.stage_share() / 2.0 / each) as u32;
        let needs_pool = each > 0.0 && !groups.contains(&CacheGroup::Mamba);
        needs_pool.then(|| fit.clamp(1, self.server.max_num_seqs.max(1)))
    }

    fn request_state_bytes(&self) -> f64 {
        let states = self.anatomy.states.iter().map(|it| f64::from(it.layers) * it.bytes);
        states.sum::<f64>() / f64::from(self.gpus)
    }

    /// In the order in which their kinds first appear.
    pub fn cache_groups(&self) -> Vec<CacheGroup> {
        let kinds = self.kinds();
        let size = group_size(&kinds);
        let groups =
            |kind: &Kind| std::iter::repeat_n(kind.group, (kind.pages / size).ceil() as usize);
        kinds.iter().flat_map(groups).collect()
    }

    /// The least multiple of `usual` whose page holds a layer's state.
    pub fn block_size(&self, usual: u32) -> u32 {
        let Some(page) = self.page_per_token() else { return usual };
        let tokens = (self.state_bytes() / page).ceil().min(f64::from(1 << 20));
        (tokens as u32).max(1).next_multiple_of(usual)
    }

    /// The usable blocks that fit.
    pub fn blocks(&self, groups: &[CacheGroup], block_size: u32) -> u64 {
        let blocks = match groups {
            [] | [CacheGroup::Full] => self.kv_tokens() / f64::from(block_size),
            _ => self.kv_memory() / self.stage_share() / self.block_bytes(groups, block_size),
        };
        // vLLM keeps one block to stand for "none".
        (blocks as u64)
            .saturating_sub(u64::from(self.server.kind == EngineKind::Vllm && !self.is_plain))
    }

    fn block_bytes(&self, groups: &[CacheGroup], block_size: u32) -> f64 {
        let tokens = f64::from(block_size);
        if groups != self.cache_groups() {
            // Groups that are not the model's own share its layers evenly.
            let with_kv = groups.iter().filter(|&&group| group != CacheGroup::Mamba).count().max(1);
            return (tokens * self.stored(|_| true, self.gpus) / with_kv as f64).max(1.0);
        }
        let kinds = self.kinds();
        let size = group_size(&kinds);
        let largest = kinds.iter().map(|kind| kind.pages / (kind.pages / size).ceil());
        let page = (tokens * self.page_per_token().unwrap_or(0.0)).max(self.state_bytes());
        (largest.fold(0.0, f64::max) - 1e-9).ceil() * page
    }

    /// Where the model's groups are only near what vLLM would make of it.
    pub fn cache_approximation(&self) -> Option<&'static str> {
        let spans = || self.anatomy.spans.iter().filter(|span| span.is_stored);
        let windows = || spans().filter_map(Span::window);
        let sizes = || spans().map(|span| self.entry_bytes(span, self.gpus));
        let is_hybrid = self.kinds().len() > 1;
        Some(if windows().next().is_some() && !self.anatomy.states.is_empty() {
            "its windows are cached as full attention, since it has recurrent layers too"
        } else if windows().min() != windows().max() {
            "all its windows are cached as the longest of them"
        } else if spans().any(|span| span.kept != span.window()) {
            "its chunked attention is cached as full attention, though newer engines free old chunks"
        } else if is_hybrid && sizes().zip(sizes().skip(1)).any(|(a, b)| a != b) {
            "its layers cache unequal amounts, so groups are made of equal bytes with one block size"
        } else {
            return None;
        })
    }

    /// For one token in one layer, on each of `gpus`.
    pub(super) fn entry_bytes(&self, span: &Span, gpus: u32) -> f64 {
        let value_bytes = if self.kv_dtype == KvDtype::Fp8 { 1.0 } else { 2.0 };
        (span.values * value_bytes + span.bytes) / f64::from(gpus.min(span.shards))
    }

    fn stored(&self, counts: impl Fn(&Span) -> bool, gpus: u32) -> f64 {
        let spans = self.anatomy.spans.iter().filter(|span| span.is_stored && counts(span));
        spans.fold(0.0, |sum, span| sum + f64::from(span.layers) * self.entry_bytes(span, gpus))
    }

    /// Of the smallest layer with KV, if there is one.
    fn page_per_token(&self) -> Option<f64> {
        let spans = self.anatomy.spans.iter().filter(|span| span.is_stored && span.values > 0.0);
        spans.map(|span| self.entry_bytes(span, self.gpus)).reduce(f64::min)
    }

    /// Of the largest recurrent layer.
    fn state_bytes(&self) -> f64 {
        let states = self.anatomy.states.iter();
        states.map(|state| state.bytes / f64::from(self.gpus)).fold(0.0, f64::max)
    }

    fn kinds(&self) -> Vec<Kind> {
        let model = &self.anatomy;
        let states: u32 = model.states.iter().map(|state| state.layers).sum();
        let window = model.spans.iter().filter_map(Span::window).max().filter(|_| states == 0);
        let page = self.page_per_token().unwrap_or(1.0);
        let mut kinds: Vec<Kind> = Vec::new();
        for span in model.spans.iter().filter(|span| span.is_stored) {
            let group = (span.window().and(window))
                .map_or(CacheGroup::Full, |window| CacheGroup::SlidingWindow { window });
            let pages = f64::from(span.layers) * self.entry_bytes(span, self.gpus) / page;
            match kinds.iter_mut().find(|kind| kind.group == group) {
                Some(kind) => kind.pages += pages,
                None => kinds.push(Kind { group, pages }),
            }
        }
        if states > 0 {
            let place = if model.state_comes_first { 0 } else { kinds.len() };
            kinds.insert(place, Kind { group: CacheGroup::Mamba, pages: states.into() });
        }
        kinds
    }
}

/// The most pages in a group. The full layers are never cut up, since the cache has one such group.
fn group_size(kinds: &[Kind]) -> f64 {
    let pages = || kinds.iter().map(|kind| kind.pages);
    let (fewest, most) = (pages().fold(f64::MAX, f64::min), pages().fold(0.0, f64::max));
    let full = kinds.iter().find(|kind| kind.group == CacheGroup::Full).map_or(0.0, |it| it.pages);
    let size = if most < NEARLY_EQUAL * fewest { most } else { fewest };
    size.max(full).max(most / (MOST_GROUPS - 1.0))
}
