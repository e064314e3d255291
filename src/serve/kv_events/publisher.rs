//! Turns changes to runs of blocks into vLLM's events, with their hashes and tokens.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use rustc_hash::FxHashMap;
use tokio::sync::mpsc::UnboundedReceiver;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::outlet::{Outlet, Wire};
use super::{Holder, Notice};
use crate::kv::{KvEvent, Medium};
use crate::router::Place;
use crate::serve::budget::Budget;
use crate::serve::tokens::Tokenizer;
use crate::serve::warnings::Warnings;
use crate::workload::{RequestId, Span, Strand};

/// The messages kept for replay take at most this, in equal parts for each rank.
const REPLAY_BYTES: usize = 64 << 20;

pub struct Publisher {
    outlets: BTreeMap<Place, Outlet>,
    holders: FxHashMap<RequestId, Holder>,
    /// Each strand that a holder has, with the position at which it leaves that strand.
    reaches: BTreeSet<(u64, u32, RequestId)>,
    unsent: Budget,
    tokenizer: Arc<Tokenizer>,
    warnings: Warnings,
}

/// A strand and an index name a whole prefix.
fn block_hash(strand: Strand, index: u32) -> u64 {
    xxh3_64_with_seed(&index.to_le_bytes(), strand.number())
}

fn hashes(span: Span) -> impl DoubleEndedIterator<Item = u64> {
    (span.start..span.end).map(move |index| block_hash(span.strand, index))
}

impl Holder {
    fn reaches(&self, id: RequestId) -> impl Iterator<Item = (u64, u32, RequestId)> {
        self.path.segments().iter().map(move |segment| (segment.strand.number(), segment.end, id))
    }
}

impl Publisher {
    pub fn new(tokenizer: Arc<Tokenizer>, warnings: Warnings) -> Self {
        let (outlets, holders, reaches, unsent) = Default::default();
        Self { outlets, holders, reaches, unsent, tokenizer, warnings }
    }

    /// Publishes until every sender of notices has gone.
    pub async fn run(mut self, mut notices: UnboundedReceiver<Notice>) {
        while let Some(notice) = notices.recv().await {
            match notice {
                Notice::Opened(place, outlet) => _ = self.outlets.insert(place, outlet),
                Notice::Arrived(id, holder) => {
                    self.reaches.extend(holder.reaches(id));
                    self.holders.insert(id, holder);
                }
                Notice::Ended(ids) => ids.into_iter().for_each(|id| self.forget(id)),
                Notice::Changed { place, medium, changes } => {
                    let Some(outlet) = self.outlets.get(&place) else { continue };
                    self.send(place, self.events(&changes, medium, outlet)).await;
                }
                Notice::Cleared(worker) => {
                    let ranks = Place { worker, rank: 0 }..Place { worker, rank: u32::MAX };
                    for place in Vec::from_iter(self.outlets.range(ranks).map(|(&at, _)| at)) {
                        self.send(place, vec![Wire::AllBlocksCleared]).await;
                    }
                }
            }
        }
    }

    fn forget(&mut self, id: RequestId) {
        let Some(holder) = self.holders.remove(&id) else { return };
        holder.reaches(id).for_each(|reach| _ = self.reaches.remove(&reach));
    }

    async fn send(&mut self, place: Place, events: Vec<Wire>) {
        let replay_bytes = REPLAY_BYTES / self.outlets.len().max(1);
        let Some(outlet) = self.outlets.get_mut(&place) else { return };
        if outlet.send(place.rank, events, &self.unsent, replay_bytes).await.is_err() {
            self.warnings.give("a subscriber is not reading its KV events, so some are dropped");
        }
    }

    fn events(&self, changes: &[KvEvent], medium: Medium, outlet: &Outlet) -> Vec<Wire> {
        let medium = match medium {
            Medium::Gpu => "GPU",
            Medium::Host => "CPU",
            Medium::Disk | Medium::ObjectStore => "STORAGE",
        };
        let mut events = Vec::new();
        for change in changes {
            match *change {
                KvEvent::Removed(span) => {
                    events.extend(hashes(span).rev().map(|hash| Wire::BlockRemoved {
                        block_hashes: [hash],
                        medium,
                        group_idx: 0,
                    }))
                }
                KvEvent::Stored(span) => events.extend(self.stored(span, medium, outlet)),
            }
        }
        events
    }

    /// None for blocks that no client has: those of a burst, or offloaded after their request.
    fn stored(&self, span: Span, medium: &'static str, outlet: &Outlet) -> Option<Wire> {
        let Outlet { block_size, lookahead, .. } = *outlet;
        let (strand, start, end) =
            (span.strand.number(), span.start * block_size, span.end * block_size);
        let far_enough = (strand, end, RequestId(0))..=(strand, u32::MAX, RequestId(u32::MAX));
        let (_, _, id) = self.reaches.range(far_enough).next()?;
        let Holder { path, transcript } = self.holders.get(id)?;
        let parent = |index| block_hash(path.strand_at(start - 1 + lookahead), index);
        Some(Wire::BlockStored {
            block_hashes: hashes(span).collect(),
            parent_block_hash: span.start.checked_sub(1).map(parent),
            token_ids: transcript.tokens(start..end, &self.tokenizer).collect(),
            block_size,
            lora_id: (),
            medium,
            lora_name: (),
            extra_keys: vec![(); span.blocks() as usize],
            group_idx: 0,
            kv_cache_spec_kind: "full_attention",
        })
    }
}
