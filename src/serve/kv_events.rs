//! Each rank's KV events, over ZeroMQ in vLLM's wire format.

use std::collections::BTreeMap;
use std::time::SystemTime;

use bytes::Bytes;
use rustc_hash::FxHashSet;
use serde::Serialize;
use smallvec::SmallVec;
use tokio::sync::mpsc;
use xxhash_rust::xxh3::xxh3_64_with_seed;
use zeromq::{PubSocket, SocketSend, ZmqMessage};

use super::tokens::Token;
use crate::base::time::Nanos;
use crate::event::{Event, Fact, Needs, Observer, WorkerState};
use crate::kv::{KvEvent, Medium};
use crate::router::Place;
use crate::workload::{RequestId, Span, Strand, TokenPath};

/// What the publisher is told. Encoding is its job, so that the simulation's thread stays prompt.
pub enum Notice {
    Opened {
        place: Place,
        block_size: u32,
        socket: PubSocket,
    },
    Arrived(RequestId, Holder),
    Ended(Vec<RequestId>),
    Changed {
        place: Place,
        medium: Medium,
        changes: Vec<KvEvent>,
    },
    /// The worker's caches are lost.
    Cleared(u32),
}

/// A request's tokens, which are kept only while it is in flight.
pub struct Holder {
    path: TokenPath,
    tokens: Vec<Token>,
}

/// Listens to the simulation for the publisher.
pub struct KvEvents {
    notices: mpsc::UnboundedSender<Notice>,
    /// The workers in mid-pass, which announce what has changed only when it ends.
    busy: FxHashSet<u32>,
    /// Each with those of its workers that have still to announce its blocks.
    ended: Vec<(RequestId, SmallVec<[u32; 2]>)>,
}

impl KvEvents {
    pub fn new(notices: mpsc::UnboundedSender<Notice>) -> Self {
        Self { notices, busy: FxHashSet::default(), ended: Vec::new() }
    }

    pub fn expect(&self, id: RequestId, path: TokenPath, tokens: Vec<Token>) {
        _ = self.notices.send(Notice::Arrived(id, Holder { path, tokens }));
    }

    /// To be called between instants: a request's tokens must outlive it until its last blocks are
    /// announced.
    pub fn forget_ended(&mut self) {
        let settled = self.ended.extract_if(.., |(_, awaited)| awaited.is_empty());
        let ids: Vec<_> = settled.map(|(id, _)| id).collect();
        if !ids.is_empty() {
            _ = self.notices.send(Notice::Ended(ids));
        }
    }

    fn end_pass(&mut self, worker: u32) {
        self.busy.remove(&worker);
        self.ended.iter_mut().for_each(|(_, awaited)| awaited.retain(|other| *other != worker));
    }
}

impl Observer for KvEvents {
    fn observe(&mut self, _: Nanos, event: &Event<'_>) {
        let notice = match *event {
            Event::KvChanged { place, medium, changes } => {
                Notice::Changed { place, medium, changes: changes.to_vec() }
            }
            Event::Fact(Fact::WorkerChanged {
                worker,
                state: WorkerState::Failed | WorkerState::Removed,
            }) => {
                self.end_pass(worker);
                Notice::Cleared(worker)
            }
            Event::PassFormed { place, .. } => {
                self.busy.insert(place.worker);
                return;
            }
            Event::PassEnded { place, .. } => return self.end_pass(place.worker),
            Event::Ended(record) => {
                let workers = record.place.iter().chain(&record.prefill_place).map(|at| at.worker);
                let awaited = workers.filter(|worker| self.busy.contains(worker)).collect();
                return self.ended.push((record.id, awaited));
            }
            _ => return,
        };
        _ = self.notices.send(notice);
    }

    fn needs(&self) -> Needs {
        Needs { every_pass: true, candidates: false }
    }
}

#[derive(Serialize)]
#[serde(tag = "type")]
enum Wire<'a> {
    BlockStored {
        block_hashes: Vec<u64>,
        parent_block_hash: Option<u64>,
        token_ids: &'a [Token],
        block_size: u32,
        lora_id: (),
        medium: &'static str,
        lora_name: (),
        extra_keys: Vec<()>,
        group_idx: u32,
        kv_cache_spec_kind: &'static str,
    },
    BlockRemoved {
        block_hashes: [u64; 1],
        medium: &'static str,
        group_idx: u32,
    },
    AllBlocksCleared,
}

struct Outlet {
    socket: PubSocket,
    block_size: u32,
    sequence: u64,
    /// What subscribers have heard of, by medium and hash, so that they hear of no other removal.
    stored: FxHashSet<(&'static str, u64)>,
}

/// Publishes until every sender of notices has gone.
pub async fn publish(mut notices: mpsc::UnboundedReceiver<Notice>) {
    let mut outlets = BTreeMap::new();
    let mut holders = BTreeMap::new();
    while let Some(notice) = notices.recv().await {
        match notice {
            Notice::Opened { place, block_size, socket } => {
                outlets.insert(
                    place,
                    Outlet { socket, block_size, sequence: 0, stored: FxHashSet::default() },
                );
            }
            Notice::Arrived(id, holder) => _ = holders.insert(id, holder),
            Notice::Ended(ids) => ids.iter().for_each(|id| _ = holders.remove(id)),
            Notice::Changed { place, medium, changes } => {
                let Some(outlet) = outlets.get_mut(&place) else { continue };
                let mut events = to_wire(&changes, medium, outlet.block_size, &holders);
                events.retain(|event| outlet.note(event));
                outlet.send(place, &events).await;
            }
            Notice::Cleared(worker) => {
                for (&place, outlet) in outlets.iter_mut().filter(|(at, _)| at.worker == worker) {
                    outlet.stored.clear();
                    outlet.send(place, &[Wire::AllBlocksCleared]).await;
                }
            }
        }
    }
}

impl Outlet {
    /// Says whether the event means anything to a subscriber.
    fn note(&mut self, event: &Wire<'_>) -> bool {
        match *event {
            Wire::BlockStored { ref block_hashes, medium, .. } => {
                self.stored.extend(block_hashes.iter().map(|&hash| (medium, hash)));
                true
            }
            Wire::BlockRemoved { block_hashes: [hash], medium, .. } => {
                self.stored.remove(&(medium, hash))
            }
            Wire::AllBlocksCleared => true,
        }
    }

    async fn send(&mut self, place: Place, events: &[Wire<'_>]) {
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs_f64();
        let payload = rmp_serde::to_vec_named(&(now, events, place.rank)).ok();
        let Some(payload) = payload.filter(|_| !events.is_empty()) else { return };
        let mut message = ZmqMessage::from(Bytes::new());
        message.push_back(Bytes::copy_from_slice(&self.sequence.to_be_bytes()));
        message.push_back(payload.into());
        self.sequence += 1;
        // A publisher drops what it cannot deliver; the subscriber sees the gap in the sequence.
        _ = self.socket.send(message).await;
    }
}

/// A strand and an index name a whole prefix.
fn block_hash(strand: Strand, index: u32) -> u64 {
    xxh3_64_with_seed(&index.to_le_bytes(), strand.number())
}

fn to_wire<'a>(
    changes: &[KvEvent],
    medium: Medium,
    block_size: u32,
    holders: &'a BTreeMap<RequestId, Holder>,
) -> Vec<Wire<'a>> {
    let medium = match medium {
        Medium::Gpu => "GPU",
        Medium::Host => "CPU",
        Medium::Disk | Medium::ObjectStore => "STORAGE",
    };
    let hashes = |span: Span| (span.start..span.end).map(move |at| block_hash(span.strand, at));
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
            KvEvent::Stored(span) => {
                let (start, end) = (span.start * block_size, span.end * block_size);
                // No client has the blocks of a burst, nor those offloaded after their request.
                let has_span = |at: &&Holder| at.path.strand_at(end - 1) == span.strand;
                let Some(holder) = holders.values().rfind(has_span) else { continue };
                let Some(token_ids) = holder.tokens.get(start as usize..end as usize) else {
                    continue;
                };
                let parent = |index| block_hash(holder.path.strand_at(start - 1), index);
                events.push(Wire::BlockStored {
                    block_hashes: hashes(span).collect(),
                    parent_block_hash: span.start.checked_sub(1).map(parent),
                    token_ids,
                    block_size,
                    lora_id: (),
                    medium,
                    lora_name: (),
                    extra_keys: vec![(); span.blocks() as usize],
                    group_idx: 0,
                    kv_cache_spec_kind: "full_attention",
                });
            }
        }
    }
    events
}
