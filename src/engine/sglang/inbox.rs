//! `scheduler_recv_interval`: while it decodes, the scheduler looks for new requests only now and then.

use rustc_hash::FxHashSet;

use crate::engine::Key;

#[derive(Clone, Debug, Default)]
pub struct Inbox {
    /// These are in the queue, but the scheduler has not seen them.
    unread: FxHashSet<Key>,
    /// The decodes since it last looked.
    decodes: u32,
}

impl Inbox {
    pub fn arrive(&mut self, key: Key, interval: u32) {
        if interval > 1 {
            self.unread.insert(key);
        }
    }

    #[inline]
    pub fn is_unread(&self, key: Key) -> bool {
        !self.is_empty() && self.unread.contains(&key)
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.unread.is_empty()
    }

    /// Before a pass. It always looks after a prefill, and when it has nothing to run.
    #[inline]
    pub fn tick(&mut self, is_decoding: bool, interval: u32) {
        self.decodes += 1;
        if !is_decoding || self.decodes >= interval {
            self.decodes = 0;
            self.unread.clear();
        }
    }

    /// The same for many decodes, with nothing unread.
    pub fn skip(&mut self, decodes: u32, interval: u32) {
        self.decodes = (self.decodes.min(interval - 1) + decodes) % interval;
    }
}
