//! The cheapest sizes of a prefill pool and a decode pool.

use super::axis::least;
use super::reading::Reading;
use super::{Depth, Edge, Search, Sizes};

/// Prefill workers, and decode workers.
pub type Pools = (u32, u32);

/// The splits to search.
#[derive(Clone, Copy, Debug)]
pub struct Split {
    /// Of one prefill worker, and of one decode worker.
    pub costs: (f64, f64),
    /// Of each pool.
    pub sizes: Sizes,
}

type Read<'a> = &'a (dyn Fn(Pools, Depth) -> Reading + Sync);

impl Search {
    /// The cheapest split that meets the objective on every seed. `set` gives a split's settings.
    pub fn cheapest_split(
        &self,
        split: Split,
        set: impl Fn(Pools) -> Vec<String> + Sync,
    ) -> Edge<Pools> {
        split.cheapest(&|pools, depth| self.read(&set(pools), depth))
    }

    /// Adds workers to `near` until it holds, and then takes away each that it can spare. None if
    /// half as many again are not enough.
    pub fn split_near(
        &self,
        split: Split,
        (prefill, decode): Pools,
        set: impl Fn(Pools) -> Vec<String> + Sync,
    ) -> Option<Pools> {
        let read = |pools, depth| self.read(&set(pools), depth);
        let grown = |size: u32, by| (size + size.div_ceil(by)).min(split.sizes.most);
        let larger = [6, 2].map(|by| (grown(prefill, by), grown(decode, by)));
        let mut starts = [(prefill, decode)].into_iter().chain(larger);
        let enough = starts.find(|&pools| read(pools, Depth::Confirm).is_met)?;
        Some(trimmed(enough, &read))
    }

    /// Of the splits that cost less than `limit`, and whose pools are no smaller than `floors`.
    pub fn cheapest_split_under(
        &self,
        split: Split,
        limit: f64,
        floors: Pools,
        set: impl Fn(Pools) -> Vec<String> + Sync,
    ) -> Edge<Pools> {
        let best =
            split.cheapest_under(limit, floors, &|pools, depth| self.read(&set(pools), depth));
        best.map_or(Edge::none(None, false), |best| Edge::at(best, smaller(best)))
    }
}

impl Split {
    pub(super) fn cheapest(self, read: Read<'_>) -> Edge<Pools> {
        let equal = least(self.sizes, &|each, depth| read((each, each), depth));
        let Some(enough) = equal.best else { return equal.map(|each| (each, each)) };
        // Neither pool can be smaller than it could with plenty of the other.
        let plenty = enough.saturating_mul(2).min(self.sizes.most);
        let floors = rayon::join(
            || floor(enough, &|prefill| read((prefill, plenty), Depth::Screen)),
            || floor(enough, &|decode| read((plenty, decode), Depth::Screen)),
        );
        let equal = (enough, enough);
        let best =
            trimmed(self.cheapest_under(self.cost(equal), floors, read).unwrap_or(equal), read);
        Edge::at(best, smaller(best))
    }

    fn cheapest_under(self, mut limit: f64, floors: Pools, read: Read<'_>) -> Option<Pools> {
        let mut best = None;
        for prefill in floors.0..=self.sizes.most {
            let is_cheaper = |&decode: &u32| self.cost((prefill, decode)) < limit;
            let Some(most) = (floors.1..=self.sizes.most).take_while(is_cheaper).last() else {
                break;
            };
            let sizes = Sizes::downwards(floors.1, most);
            if let Some(decode) = least(sizes, &|decode, depth| read((prefill, decode), depth)).best
            {
                (best, limit) = (Some((prefill, decode)), self.cost((prefill, decode)));
            }
        }
        best
    }

    fn cost(self, (prefill, decode): Pools) -> f64 {
        f64::from(prefill) * self.costs.0 + f64::from(decode) * self.costs.1
    }
}

/// The least size that is no wide miss, given that `enough` is not.
fn floor(enough: u32, read: &dyn Fn(u32) -> Reading) -> u32 {
    super::load::bisect(enough, 0, |size| !read(size).is_wide_miss())
}

/// Without each worker that it can spare.
fn trimmed(mut pools: Pools, read: Read<'_>) -> Pools {
    while let Some(less) = smaller(pools).find(|&less| read(less, Depth::Confirm).is_met) {
        pools = less;
    }
    pools
}

fn smaller((prefill, decode): Pools) -> impl Iterator<Item = Pools> {
    [(prefill - 1, decode), (prefill, decode - 1)].into_iter().filter(|&(p, d)| p.min(d) > 0)
}
