//! vLLM's replay socket, from which a subscriber gets the recent messages that it missed.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use bytes::Bytes;
use zeromq::{RouterSocket, SocketRecv, SocketSend, ZmqMessage};

const MOST_MESSAGES: usize = 10_000;
/// The sequence number that ends an answer.
const END: u64 = u64::MAX;
/// A subscriber that takes nothing for this long gets no more of its answer.
const PATIENCE: Duration = Duration::from_secs(5);

#[derive(Default)]
pub struct Replay(Mutex<Kept>);

#[derive(Default)]
struct Kept {
    /// Sequence numbers and payloads, oldest first.
    messages: VecDeque<(u64, Bytes)>,
    bytes: usize,
}

impl Replay {
    pub fn start(socket: RouterSocket, topic: Bytes) -> Arc<Self> {
        let replay = Arc::new(Self::default());
        tokio::spawn(Arc::clone(&replay).answer(socket, topic));
        replay
    }

    pub fn keep(&self, sequence: u64, payload: Bytes, most_bytes: usize) {
        let mut kept = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        kept.bytes += payload.len();
        kept.messages.push_back((sequence, payload));
        while kept.messages.len() > MOST_MESSAGES || kept.bytes > most_bytes {
            kept.bytes -= kept.messages.pop_front().map_or(0, |(_, payload)| payload.len());
        }
    }

    fn since(&self, first: u64) -> Vec<(u64, Bytes)> {
        let kept = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        kept.messages.iter().filter(|(sequence, _)| *sequence >= first).cloned().collect()
    }

    /// A question is an empty frame and the first sequence number that is wanted.
    async fn answer(self: Arc<Self>, mut socket: RouterSocket, topic: Bytes) {
        while let Ok(question) = socket.recv().await {
            let Ok([asker, _, first]) = <[Bytes; 3]>::try_from(question.into_vec()) else {
                continue;
            };
            let Ok(first) = first[..].try_into().map(u64::from_be_bytes) else { continue };
            for (sequence, payload) in self.since(first).into_iter().chain([(END, Bytes::new())]) {
                let topic = if sequence == END { Bytes::new() } else { topic.clone() };
                let sequence = Bytes::copy_from_slice(&sequence.to_be_bytes());
                let mut message = ZmqMessage::from(asker.clone());
                for frame in [Bytes::new(), topic, sequence, payload] {
                    message.push_back(frame);
                }
                if !matches!(tokio::time::timeout(PATIENCE, socket.send(message)).await, Ok(Ok(())))
                {
                    break;
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_oldest_messages_go_when_there_are_too_many_or_they_are_too_large() {
        let replay = Replay::default();
        (0..10_005).for_each(|sequence| replay.keep(sequence, Bytes::from("ab"), 1 << 20));
        assert_eq!((replay.since(0)[0].0, replay.since(10_003).len()), (5, 2));
        replay.keep(10_005, Bytes::from("abc"), 6);
        assert_eq!(replay.since(0), [(10_004, "ab".into()), (10_005, "abc".into())]);
    }
}
