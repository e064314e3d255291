//! One direction of a link, whose bandwidth the transfers in progress share equally.

use std::collections::{BTreeMap, BTreeSet};

use crate::base::time::{END_OF_TIME, Nanos, round_nanos};

pub type TransferId = u64;

/// Work is measured as time alone on the link. Every transfer has been served the same amount
/// since it began, so one counter serves all, and a start or a finish moves no entry.
#[derive(Clone, Debug)]
pub struct Link {
    bytes_per_nano: f64,
    served: u128,
    served_at: Nanos,
    /// Each with the value of `served` at which it ends.
    transfers: BTreeSet<(u128, TransferId)>,
    dues: BTreeMap<TransferId, u128>,
}

impl Link {
    pub fn new(gigabytes_per_second: f64) -> Self {
        let (transfers, dues) = Default::default();
        Self { bytes_per_nano: gigabytes_per_second, served: 0, served_at: 0, transfers, dues }
    }

    pub fn transfers(&self) -> u32 {
        self.transfers.len() as u32
    }

    pub fn start(&mut self, now: Nanos, id: TransferId, bytes: u64) {
        self.advance(now);
        let work = round_nanos(bytes as f64 / self.bytes_per_nano).max(1);
        self.transfers.insert((self.served + u128::from(work), id));
        self.dues.insert(id, self.served + u128::from(work));
    }

    /// The next transfer to end, and when, if nothing else starts or stops.
    pub fn next_end(&self) -> Option<(Nanos, TransferId)> {
        self.transfers.first().map(|&(due, id)| (self.time_of(due), id))
    }

    /// The same for any transfer.
    pub fn end_of(&self, id: TransferId) -> Option<Nanos> {
        self.dues.get(&id).map(|&due| self.time_of(due))
    }

    pub fn stop(&mut self, now: Nanos, id: TransferId) {
        self.advance(now);
        if let Some(due) = self.dues.remove(&id) {
            self.transfers.remove(&(due, id));
        }
    }

    fn time_of(&self, due: u128) -> Nanos {
        let wait = due.saturating_sub(self.served) * self.transfers.len() as u128;
        self.served_at.saturating_add(wait.min(END_OF_TIME.into()) as Nanos)
    }

    fn advance(&mut self, now: Nanos) {
        if !self.transfers.is_empty() {
            self.served += u128::from((now - self.served_at) / self.transfers.len() as u64);
        }
        self.served_at = now;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::time::MILLISECOND;

    #[test]
    fn transfers_share_the_bandwidth() {
        let mut link = Link::new(1.0);
        link.start(0, 1, 10_000_000);
        assert_eq!(link.next_end(), Some((10 * MILLISECOND, 1)));
        link.start(4 * MILLISECOND, 2, 2_000_000);
        assert_eq!(link.next_end(), Some((8 * MILLISECOND, 2)));
        link.stop(8 * MILLISECOND, 2);
        assert_eq!(link.next_end(), Some((12 * MILLISECOND, 1)));
    }
}
