//! One rank's socket, and the messages that go out of it.

use std::sync::Arc;
use std::time::SystemTime;

use bytes::Bytes;
use rustc_hash::FxHashSet;
use serde::Serialize;
use zeromq::{PubSocket, RouterSocket, SocketSend, ZmqMessage};

use super::replay::Replay;
use crate::engine::EngineConfig;
use crate::serve::budget::{Budget, Exhausted};
use crate::serve::tokens::Token;

/// About the memory that a message takes besides its payload.
const FRAMING: usize = 400;
/// Unsent messages count this many times over, which makes their budget about 32 MiB.
const UNSENT_WEIGHT: usize = 4;

#[derive(Serialize)]
#[serde(tag = "type")]
pub enum Wire {
    BlockStored {
        block_hashes: Vec<u64>,
        parent_block_hash: Option<u64>,
        token_ids: Vec<Token>,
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

pub struct Outlet {
    socket: PubSocket,
    topic: Bytes,
    pub(super) block_size: u32,
    /// Under vLLM's speculation a block is named after the token that follows it.
    pub(super) lookahead: u32,
    sequence: u64,
    /// What subscribers have heard of, by medium and hash, so that they hear of no other removal.
    stored: FxHashSet<(&'static str, u64)>,
    pub(super) replay: Option<Arc<Replay>>,
}

impl Outlet {
    pub fn new(socket: PubSocket, topic: Bytes, engine: &EngineConfig) -> Self {
        let (block_size, lookahead) = (engine.block_size, engine.checks_drafts().into());
        Self {
            socket,
            topic,
            block_size,
            lookahead,
            sequence: 0,
            stored: FxHashSet::default(),
            replay: None,
        }
    }

    pub fn replay_on(&mut self, socket: RouterSocket) {
        self.replay = Some(Replay::start(socket, self.topic.clone()));
    }

    /// Says whether the event means anything to a subscriber.
    fn note(&mut self, event: &Wire) -> bool {
        match *event {
            Wire::BlockStored { ref block_hashes, medium, .. } => {
                self.stored.extend(block_hashes.iter().map(|&hash| (medium, hash)));
                true
            }
            Wire::BlockRemoved { block_hashes: [hash], medium, .. } => {
                self.stored.remove(&(medium, hash))
            }
            Wire::AllBlocksCleared => {
                self.stored.clear();
                true
            }
        }
    }

    /// The socket queues without end for a subscriber that does not read, so `unsent` bounds that.
    /// A message that is dropped leaves a gap in the sequence, and can be had from the replay.
    pub(super) async fn send(
        &mut self,
        rank: u32,
        mut events: Vec<Wire>,
        unsent: &Budget,
        replay_bytes: usize,
    ) -> Result<(), Exhausted> {
        events.retain(|event| self.note(event));
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs_f64();
        let payload = rmp_serde::to_vec_named(&(now, &events, rank)).ok();
        let Some(mut payload) = payload.filter(|_| !events.is_empty()) else { return Ok(()) };
        payload.shrink_to_fit();
        let sequence = self.sequence;
        self.sequence += 1;
        if let Some(replay) = &self.replay {
            replay.keep(sequence, payload.clone().into(), replay_bytes);
        }
        let mut message = ZmqMessage::from(self.topic.clone());
        message.push_back(Bytes::copy_from_slice(&sequence.to_be_bytes()));
        message.push_back(unsent.claim(UNSENT_WEIGHT * (payload.len() + FRAMING))?.attach(payload));
        _ = self.socket.send(message).await;
        Ok(())
    }
}
