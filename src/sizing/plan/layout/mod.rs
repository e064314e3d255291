//! The cheapest deployment: the shape of a worker, its limits, pools or none, and how many.
//!
//! It is a branch and bound. Each round tries only the sizes that could still rank, so most
//! layouts cost one run, which stops early.

mod limits;
mod menu;
mod shape;

use rayon::prelude::*;

use self::menu::Worker;
pub use self::menu::{Menu, is_fixed};
pub use self::shape::Shape;
use super::standings::Standings;
use super::{Family, Goal, Setting};
use crate::scenario::Role;
use crate::sizing::search::{Edge, Search, Sizes, Split};

/// A runner-up may cost this many times the best; of pools, which are dear to search, this many.
const RUNNER_UP: f64 = 2.0;
const POOLS_RUNNER_UP: f64 = 1.5;
/// The pairs of shapes that are searched at once, before the bound is lowered.
const PAIRS_AT_ONCE: usize = 4;
/// Costs that are nearer than this share are equal.
const TIE: f64 = 1e-9;

pub struct Layouts<'a> {
    pub search: &'a Search,
    pub standings: Standings<'a>,
    pub most_workers: u32,
}

/// A shape for a pool, and the fewest workers of it that could do.
type Floor<'a> = (&'a Worker, u32);

impl Layouts<'_> {
    pub fn search(&mut self, menus: &[Menu<'_>]) {
        let fastest = |menu: &Menu<'_>| menu.fastest().family.clone();
        let first = menus.iter().map(fastest).chain(menus.iter().filter_map(Menu::own_pools));
        self.round("a first answer", first.collect(), f64::INFINITY);

        let workers = |is_pipeline: bool| {
            menus.iter().flat_map(move |menu| {
                let chosen = menu
                    .workers
                    .iter()
                    .filter(move |it| menu.is_needless_pipeline(it) == is_pipeline);
                chosen.map(move |worker| (menu, worker))
            })
        };
        let shapes = |is_pipeline| {
            let others =
                workers(is_pipeline).filter(|(menu, it)| it.shape() != menu.fastest().shape());
            others.map(|(_, worker)| worker.family.clone())
        };
        let tuned = |is_pipeline| workers(is_pipeline).flat_map(|(menu, it)| menu.tuned(it));
        self.round("shapes", shapes(false).collect(), self.best() * RUNNER_UP * (1.0 + TIE));
        self.round("limits", tuned(false).collect(), self.best() * (1.0 - TIE));
        menus.iter().for_each(|menu| self.search_pools(menu));
        // These seldom win and are slow to simulate, so they come when the bound is lowest.
        let pipelines = shapes(true).chain(tuned(true));
        self.round("pipelines", pipelines.collect(), self.best() * (1.0 - TIE));
    }

    fn best(&self) -> f64 {
        self.standings.least_cost(|_| true)
    }

    /// Finds each family's least size that costs under `limit`.
    fn round(&mut self, name: &'static str, families: Vec<Family>, limit: f64) {
        let effort = self.search.effort();
        effort.begin(name, families.len());
        let edge = |family: &Family| {
            let Sizes { first, most, .. } = self.sizes(self.costs(family)[0], limit);
            effort.step(|| family.edge(self.search, Goal::Workers, first, most))
        };
        let edges: Vec<_> = families.par_iter().map(edge).collect();
        families.into_iter().zip(edges).for_each(|(family, edge)| self.standings.add(family, edge));
    }

    fn search_pools(&mut self, menu: &Menu<'_>) {
        let (effort, workers) = (self.search.effort(), menu.pool_workers());
        effort.begin("pools", 2 * workers.len());
        let cost = |&(worker, size): &Floor<'_>| self.costs(&worker.family)[0] * f64::from(size);
        let floors = |role, limit| -> Vec<Floor<'_>> {
            let floor =
                |worker| effort.step(|| Some((worker, self.floor(menu, worker, role, limit)?)));
            workers.par_iter().copied().filter_map(floor).collect()
        };
        let decodes = floors(Role::Decode, self.pools_limit());
        let Some(least_decode) = decodes.iter().map(cost).reduce(f64::min) else { return };
        let prefills = floors(Role::Prefill, self.pools_limit() - least_decode);
        let pairs = prefills.iter().flat_map(|p| decodes.iter().map(move |d| (*p, *d)));
        let mut pairs: Vec<_> = pairs.map(|(p, d)| (cost(&p) + cost(&d), p, d)).collect();
        pairs.sort_by(|a, b| a.0.total_cmp(&b.0));

        effort.begin("splits", pairs.len());
        for pairs in pairs.chunks(PAIRS_AT_ONCE) {
            let limit = self.pools_limit();
            let search = |&(least, prefill, decode): &(f64, Floor<'_>, Floor<'_>)| {
                let family = (least < limit).then(|| menu.pools(prefill.0, decode.0))??;
                let edge = self.split(&family, (prefill.1, decode.1), limit);
                Some((family, edge))
            };
            let found: Vec<_> =
                pairs.par_iter().filter_map(|it| effort.step(|| search(it))).collect();
            found.into_iter().for_each(|(family, edge)| self.standings.add(family, edge));
        }
    }

    /// Pools must beat the pools found so far, and come near the best of all.
    fn pools_limit(&self) -> f64 {
        let pools = self.standings.least_cost(Family::has_pools);
        (pools * (1.0 - TIE)).min(self.best() * POOLS_RUNNER_UP * (1.0 + TIE))
    }

    /// None if no pool of `worker` that costs under `limit` could do, whatever the other pool.
    fn floor(&self, menu: &Menu<'_>, worker: &Worker, role: Role, limit: f64) -> Option<u32> {
        let family = menu.pool_alone(worker, role)?;
        // An all but instant pool is as good as this many hundred real workers.
        let ideal = |size: u32| 1 + size / 8;
        self.search.floor(self.sizes(self.costs(&worker.family)[0], limit), |size| {
            let pools =
                if role == Role::Prefill { (size, ideal(size)) } else { (ideal(size), size) };
            family.set(Setting::pools(pools))
        })
    }

    fn split(&self, family: &Family, floors: (u32, u32), limit: f64) -> Edge<Setting> {
        if limit.is_infinite() {
            return family.edge(
                self.search,
                Goal::Workers,
                floors.0.max(floors.1),
                self.most_workers,
            );
        }
        let costs = self.costs(family);
        let split =
            Split { costs: (costs[0], costs[1]), sizes: Sizes::upwards(1, self.most_workers) };
        let set = |pools| family.set(Setting::pools(pools));
        self.search.cheapest_split_under(split, limit, floors, set).map(Setting::pools)
    }

    /// The sizes that cost under `limit`.
    fn sizes(&self, cost: f64, limit: f64) -> Sizes {
        match (limit / cost) as u32 {
            most if most > self.most_workers => Sizes::upwards(1, self.most_workers),
            most => Sizes::downwards(1, most),
        }
    }

    fn costs(&self, family: &Family) -> Vec<f64> {
        family.worker_costs(self.standings.is_priced)
    }
}
