//! Where an engine's sequences stand. Any of them can be found, moved or removed cheaply.

use std::collections::BTreeMap;
use std::ops::{Index, IndexMut};

use rustc_hash::FxHashMap;
use slotmap::{Key as _, SlotMap};

use super::Sequence;
use crate::workload::RequestId;

slotmap::new_key_type! {
    /// Names a sequence for as long as it stays in its engine.
    pub struct Key;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Queue {
    /// Holding blocks while its KV is loaded, received or handed off.
    Parked,
    /// Waiting, but with blocks already. These go first, so that none waits behind a head that
    /// needs its blocks.
    Ready,
    Waiting,
    /// Waiting for room for the KV that a prefill worker will send.
    Reserving,
    Running,
}

/// A place in a queue. Smaller goes first.
pub type Order = (i32, i64);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct QueueLengths {
    /// The ready ones included.
    pub waiting: u32,
    pub running: u32,
    pub parked: u32,
    pub reserving: u32,
}

#[derive(Clone, Debug, Default)]
pub struct Queues {
    entries: SlotMap<Key, Entry>,
    by_id: FxHashMap<RequestId, Key>,
    /// Every pass reads this one, so it is a plain list. A leaver leaves a gap, the null key.
    running: Vec<Key>,
    gaps: usize,
    others: [BTreeMap<Order, Key>; 4],
    /// The prompt tokens in each of those.
    prompt_tokens: [u64; 4],
}

#[derive(Clone, Debug)]
struct Entry {
    sequence: Sequence,
    queue: Queue,
    order: Order,
}

impl Index<Key> for Queues {
    type Output = Sequence;

    #[inline]
    fn index(&self, key: Key) -> &Sequence {
        &self.entries[key].sequence
    }
}

impl IndexMut<Key> for Queues {
    #[inline]
    fn index_mut(&mut self, key: Key) -> &mut Sequence {
        &mut self.entries[key].sequence
    }
}

impl Queues {
    /// Adds a sequence at the back of a queue.
    pub fn add(&mut self, sequence: Sequence, queue: Queue) -> Key {
        let (id, order) = (sequence.id, self.back(queue));
        let key = self.entries.insert(Entry { sequence, queue, order });
        self.by_id.insert(id, key);
        self.link(key, queue, order);
        key
    }

    pub fn remove(&mut self, key: Key) {
        self.unlink(key);
        self.by_id.remove(&self.entries[key].sequence.id);
        self.entries.remove(key);
    }

    pub fn find(&self, id: RequestId) -> Option<Key> {
        self.by_id.get(&id).copied()
    }

    /// Nothing, if it has left the engine.
    #[inline]
    pub fn get_mut(&mut self, key: Key) -> Option<(&mut Sequence, Queue)> {
        self.entries.get_mut(key).map(|entry| (&mut entry.sequence, entry.queue))
    }

    pub fn push_back(&mut self, key: Key, queue: Queue) {
        self.insert(key, queue, self.back(queue));
    }

    pub fn push_front(&mut self, key: Key, queue: Queue) {
        let first = self.others[queue as usize].first_key_value();
        self.insert(key, queue, first.map_or((0, 0), |(&(class, at), _)| (class, at - 1)));
    }

    /// Moves a sequence behind all of its `class` or a smaller one.
    pub fn push_in_class(&mut self, key: Key, queue: Queue, class: i32) {
        let last = self.others[queue as usize].range(..=(class, i64::MAX)).next_back();
        self.insert(key, queue, (class, last.map_or(0, |(order, _)| order.1 + 1)));
    }

    /// Moves a sequence to a place that no other has.
    pub fn insert(&mut self, key: Key, queue: Queue, order: Order) {
        self.unlink(key);
        self.link(key, queue, order);
    }

    /// A queue other than the running one, from its head.
    pub fn keys(&self, queue: Queue) -> impl DoubleEndedIterator<Item = Key> + '_ {
        self.others[queue as usize].values().copied()
    }

    #[inline]
    pub fn first(&self, queue: Queue) -> Option<Key> {
        self.others[queue as usize].first_key_value().map(|(_, &key)| key)
    }

    /// The next to be admitted.
    #[inline]
    pub fn head(&self) -> Option<Key> {
        self.first(Queue::Ready).or(self.first(Queue::Waiting))
    }

    #[inline]
    pub fn len(&self, queue: Queue) -> u32 {
        self.others.get(queue as usize).map_or(self.running.len() - self.gaps, BTreeMap::len) as u32
    }

    #[inline]
    pub fn lengths(&self) -> QueueLengths {
        QueueLengths {
            waiting: self.len(Queue::Waiting) + self.len(Queue::Ready),
            running: self.len(Queue::Running),
            parked: self.len(Queue::Parked),
            reserving: self.len(Queue::Reserving),
        }
    }

    /// In a queue other than the running one.
    pub fn prompt_tokens(&self, queue: Queue) -> u64 {
        self.prompt_tokens[queue as usize]
    }

    /// In order of admission, unless the scheduler has sorted them.
    #[inline]
    pub fn running(&self) -> impl DoubleEndedIterator<Item = (Key, &Sequence)> + Clone {
        self.running.iter().filter_map(|&key| Some((key, &self.entries.get(key)?.sequence)))
    }

    /// The first running sequence from place `cursor` on, which it moves past. Others may come and
    /// go between two calls.
    #[inline]
    pub fn next_running(&self, cursor: &mut usize) -> Option<Key> {
        loop {
            let key = *self.running.get(*cursor)?;
            *cursor += 1;
            if !key.is_null() {
                return Some(key);
            }
        }
    }

    /// Moves `cursor` past running sequences for as long as `take` accepts them.
    #[inline(always)]
    pub fn take_running(
        &mut self,
        cursor: &mut usize,
        mut take: impl FnMut(Key, &mut Sequence) -> bool,
    ) {
        let entries = &mut self.entries;
        let taken =
            |&&key: &&Key| entries.get_mut(key).is_some_and(|it| take(key, &mut it.sequence));
        *cursor += self.running[*cursor..].iter().take_while(taken).count();
    }

    /// Running, parked, ready, waiting, then reserving.
    pub fn all(&self) -> impl Iterator<Item = &Sequence> {
        let others = self.others.iter().flat_map(BTreeMap::values).map(|&key| &self[key]);
        self.running().map(|(_, sequence)| sequence).chain(others)
    }

    /// Those that hold blocks.
    pub fn holders(&self) -> impl Iterator<Item = &Sequence> {
        let QueueLengths { running, parked, .. } = self.lengths();
        self.all().take((running + parked + self.len(Queue::Ready)) as usize)
    }

    /// A stable sort.
    pub fn sort_running<T: Ord>(&mut self, by: impl Fn(&Sequence) -> T) {
        self.close_gaps();
        self.running.sort_by_key(|&key| by(&self.entries[key].sequence));
        self.number_running(0);
    }

    /// Gives each waiting sequence a new place, asking in the present order.
    pub fn sort_waiting(&mut self, mut place: impl FnMut(&Sequence) -> Order) {
        self.prompt_tokens[Queue::Waiting as usize] = 0;
        for key in std::mem::take(&mut self.others[Queue::Waiting as usize]).into_values() {
            self.link(key, Queue::Waiting, place(&self[key]));
        }
    }

    #[inline]
    pub fn each_running(&mut self, mut change: impl FnMut(Key, &mut Sequence)) {
        for &key in &self.running {
            self.entries
                .get_mut(key)
                .into_iter()
                .for_each(|entry| change(key, &mut entry.sequence));
        }
    }

    pub fn close_gaps(&mut self) {
        if self.gaps > 0 {
            let first = self.running.iter().take_while(|key| !key.is_null()).count();
            self.running.retain(|key| !key.is_null());
            self.gaps = 0;
            self.number_running(first);
        }
    }

    pub fn size_in_bytes(&self) -> usize {
        self.entries.capacity() * (size_of::<Entry>() + 48)
    }

    fn number_running(&mut self, from: usize) {
        for (at, &key) in self.running.iter().enumerate().skip(from) {
            self.entries[key].order.1 = at as i64;
        }
    }

    fn back(&self, queue: Queue) -> Order {
        let Some(other) = self.others.get(queue as usize) else {
            return (0, self.running.len() as i64);
        };
        other.last_key_value().map_or((0, 0), |(&(class, at), _)| (class, at + 1))
    }

    fn link(&mut self, key: Key, queue: Queue, order: Order) {
        let entry = &mut self.entries[key];
        (entry.queue, entry.order) = (queue, order);
        match self.others.get_mut(queue as usize) {
            Some(other) => {
                other.insert(order, key);
                self.prompt_tokens[queue as usize] += u64::from(entry.sequence.prompt);
            }
            None => self.running.push(key),
        }
    }

    fn unlink(&mut self, key: Key) {
        let Entry { queue, order, .. } = self.entries[key];
        match self.others.get_mut(queue as usize) {
            Some(other) => {
                other.remove(&order);
                self.prompt_tokens[queue as usize] -= u64::from(self.entries[key].sequence.prompt);
            }
            None => (self.running[order.1 as usize], self.gaps) = (Key::null(), self.gaps + 1),
        }
    }
}
