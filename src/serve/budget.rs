//! The memory that all requests together may make the server hold.
//!
//! The larger a claim, the lower the ceiling that it must fit under, so large requests run out of
//! room first and a small one is still answered.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use bytes::Bytes;

const MIB: usize = 1 << 20;
/// Up to each size of claim, the most that all claims may then add up to.
const CEILINGS: [(usize, usize); 3] =
    [(32 << 10, 144 * MIB), (MIB, 128 * MIB), (usize::MAX, 96 * MIB)];

/// Its clones share one sum.
#[derive(Clone, Debug, Default)]
pub struct Budget(Arc<AtomicUsize>);

/// Bytes of a budget, which it gets back when this is dropped.
#[derive(Debug)]
pub struct Claim {
    budget: Budget,
    bytes: usize,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Exhausted;

impl Budget {
    pub fn claim(&self, bytes: usize) -> Result<Claim, Exhausted> {
        let mut claim = Claim { budget: self.clone(), bytes: 0 };
        claim.grow_to(bytes).map(|()| claim)
    }
}

impl Claim {
    pub fn grow_to(&mut self, bytes: usize) -> Result<(), Exhausted> {
        let Some(more) = bytes.checked_sub(self.bytes).filter(|&more| more > 0) else {
            return Ok(());
        };
        let (_, ceiling) =
            CEILINGS.into_iter().find(|&(size, _)| bytes <= size).ok_or(Exhausted)?;
        let add = |used: usize| used.checked_add(more).filter(|&sum| sum <= ceiling);
        self.budget.0.fetch_update(Ordering::Relaxed, Ordering::Relaxed, add).or(Err(Exhausted))?;
        self.bytes = bytes;
        Ok(())
    }

    /// Keeps the claim for as long as anything has these bytes, such as a socket's queue.
    pub fn attach(self, bytes: Vec<u8>) -> Bytes {
        Bytes::from_owner(Claimed { bytes, _claim: self })
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        self.budget.0.fetch_sub(self.bytes, Ordering::Relaxed);
    }
}

struct Claimed {
    bytes: Vec<u8>,
    _claim: Claim,
}

impl AsRef<[u8]> for Claimed {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn large_claims_leave_room_for_smaller_ones() {
        let budget = Budget::default();
        let fill = |size| std::iter::from_fn(|| budget.claim(size).ok()).collect::<Vec<_>>();
        let mut claims = [16 * MIB, MIB, 32 << 10].map(fill);
        assert_eq!(claims.each_ref().map(Vec::len), [6, 32, 512]);
        assert_eq!(claims[1][0].grow_to(MIB + 1), Err(Exhausted));

        let held = claims[0].remove(0).attach(vec![1]);
        drop(claims);
        assert_eq!(fill(16 * MIB).len(), 5);
        drop(held);
        assert_eq!(fill(16 * MIB).len(), 6);
    }
}
