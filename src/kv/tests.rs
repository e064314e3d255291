//! The block pool against a naive model of vLLM's, which has one entry for each block.

use std::collections::{BTreeSet, VecDeque};

use rand::RngExt;

use super::{BlockPool, Holding, KvEvent};
use crate::base::random;
use crate::workload::{RequestId, Segment, Strand, TokenPath};

const CAPACITY: u32 = 24;

type Label = (Strand, u32);

#[derive(Default)]
struct Naive {
    holders: [u32; CAPACITY as usize],
    /// Labelled blocks, the earliest first.
    labels: Vec<(Label, usize)>,
    free: VecDeque<usize>,
}

impl Naive {
    fn find(&self, label: Label) -> Option<usize> {
        self.labels.iter().find(|entry| entry.0 == label).map(|entry| entry.1)
    }

    fn hold(&mut self, block: usize) -> usize {
        self.free.retain(|&other| other != block);
        self.holders[block] += 1;
        block
    }

    fn take(&mut self) -> usize {
        let block = self.free[0];
        self.labels.retain(|entry| entry.1 != block);
        self.hold(block)
    }

    fn release(&mut self, blocks: &[usize]) {
        for &block in blocks.iter().rev() {
            self.holders[block] -= 1;
            match self.labels.iter().any(|entry| entry.1 == block) {
                _ if self.holders[block] > 0 => {}
                true => self.free.push_back(block),
                false => self.free.push_front(block),
            }
        }
    }
}

struct Holder {
    path: TokenPath,
    holding: Holding,
    blocks: Vec<usize>,
    labelled: u32,
}

/// Strand 0, then one of a few branches, each of which forks at a place of its own.
fn path(branch: u32, owner: u32) -> TokenPath {
    let segment = |strand: u32, end| Segment { strand: Strand::shared(strand.into()), end };
    TokenPath::new(&[segment(0, 1 + branch), segment(1 + branch, 8)], RequestId(owner))
}

#[test]
fn runs_behave_as_single_blocks_do() {
    for seed in 0..300 {
        let mut dice = random::stream(seed, "pool test", 0);
        let mut pool = BlockPool::new(CAPACITY, 1);
        let mut naive = Naive { free: (0..CAPACITY as usize).collect(), ..Naive::default() };
        let (mut holders, mut announced) = (Vec::<Holder>::new(), BTreeSet::new());
        for _ in 0..200 {
            let chosen = dice.random_range(0..=holders.len());
            let amount = dice.random_range(0..6);
            match (holders.get_mut(chosen), dice.random_range(0..4)) {
                (None, _) => {
                    let path = path(dice.random_range(0..4), dice.random_range(0..3));
                    let hit = pool.look_up(&path, 0, 2 * amount);
                    let found =
                        (0..2 * amount).map_while(|at| naive.find((path.strand_at(at), at)));
                    let found: Vec<_> = found.collect();
                    let unheld = found.iter().filter(|&&block| naive.holders[block] == 0).count();
                    assert_eq!((hit.blocks, hit.unheld), (found.len() as u32, unheld as u32));
                    let blocks = found.into_iter().map(|block| naive.hold(block)).collect();
                    holders.push(Holder {
                        path,
                        holding: pool.hold(&hit),
                        blocks,
                        labelled: hit.blocks,
                    });
                }
                (Some(holder), 0) => {
                    let amount = amount.min(pool.counts.available());
                    pool.grow(&mut holder.holding, amount);
                    holder.blocks.extend((0..amount).map(|_| naive.take()));
                }
                (Some(holder), 1 | 2) => {
                    let end = (holder.labelled + amount).min(holder.blocks.len() as u32);
                    pool.label_prefix(&mut holder.holding, &holder.path, end);
                    for at in std::mem::replace(&mut holder.labelled, end)..end {
                        naive
                            .labels
                            .push(((holder.path.strand_at(at), at), holder.blocks[at as usize]));
                    }
                }
                _ => {
                    let holder = holders.swap_remove(chosen);
                    pool.release(holder.holding);
                    naive.release(&holder.blocks);
                }
            }
            for event in pool.counts.events.drain(..) {
                for label in
                    (event.span().start..event.span().end).map(|at| (event.span().strand, at))
                {
                    let is_stored = matches!(event, KvEvent::Stored(_));
                    assert!(if is_stored {
                        announced.insert(label)
                    } else {
                        announced.remove(&label)
                    });
                }
            }
            assert_eq!(
                announced,
                naive.labels.iter().map(|entry| entry.0).collect(),
                "seed {seed}"
            );
            assert_eq!(pool.counts.available() as usize, naive.free.len(), "seed {seed}");
        }
    }
}
