//! The workers' metrics, for a router that polls them.
//!
//! A poll at some time sees all that happened strictly before it. It is no step of the run: the
//! last one due is taken as the clock passes it, and reads only the workers that may have changed.

use super::{Fleet, Worker};
use crate::base::time::Nanos;
use crate::cluster::{Context, Pool};
use crate::event::WorkerState;
use crate::router::Reading;

impl Fleet {
    /// Takes the polls that are due after the present, up to `time`. Nothing happens in between.
    #[inline]
    pub fn poll_until(&mut self, time: Nanos, cx: &mut Context) {
        for pool in 0..cx.routers.len() {
            if let Some(at) = cx.routers[pool].last_poll_by(time).filter(|&at| at > cx.out.now) {
                let now = std::mem::replace(&mut cx.out.now, at);
                self.poll(pool, cx);
                cx.out.now = now;
            }
        }
    }

    pub fn poll(&mut self, pool: Pool, cx: &mut Context) {
        cx.routers[pool].begin_poll(cx.out.now);
        let mut changed = std::mem::take(&mut self.unpolled[pool]);
        changed.retain(|&id| {
            self.read(id, cx);
            let worker = &mut self.workers[id as usize];
            worker.is_unpolled = worker.cruise.is_planned();
            worker.is_unpolled
        });
        self.unpolled[pool] = changed;
    }

    #[inline]
    pub(super) fn note_change(&mut self, id: u32) {
        let worker = &mut self.workers[id as usize];
        if !std::mem::replace(&mut worker.is_unpolled, true) {
            self.unpolled[worker.pool].push(id);
        }
    }

    fn read(&mut self, id: u32, cx: &mut Context) {
        // A cruise changes only the blocks in use. To count those is cheaper than to catch up.
        let worker = &mut self.workers[id as usize];
        let growth = match worker.passes_behind(cx.out.now) {
            0 => Some(0),
            passes => worker.ranks[0].engine.blocks_taken_by(passes),
        };
        if growth.is_none() {
            self.catch_up(id, cx);
        }
        let Worker { ranks, state, pool, group, .. } = &self.workers[id as usize];
        if !matches!(state, WorkerState::Active | WorkerState::Draining) {
            return;
        }
        let block_size = u64::from(self.groups[*group].config.block_size);
        for rank in ranks {
            let (lengths, mut kv) = (rank.engine.lengths(), rank.engine.blocks().usage());
            let capacity = kv.total();
            kv.active += u64::from(growth.unwrap_or(0));
            let reading = Reading {
                waiting: lengths.waiting + lengths.reserving,
                running: lengths.running,
                kv_use: kv.active as f64 / capacity as f64,
                tokens: kv.active * block_size + rank.engine.waiting_tokens(),
            };
            cx.routers[*pool].note_reading(rank.slot, reading);
        }
    }
}
