//! How one request would fare on every slot, and the KV router's cost:
//!
//! ```text
//! credit = overlap credit × fade × GPU blocks + host weight × host blocks + disk weight × disk blocks
//! cost   = prefill scale × max(0, (booked prefill + prompt) / block size − credit)
//!          + active blocks, with this request's + request weight × requests
//! ```
//!
//! A decode pool that may prefill takes the credit off its active blocks instead.
//!
//! Each figure is an array over the slots, so that a thousand of them cost about a microsecond.

use smallvec::SmallVec;

use super::overlaps::Overlap;
use super::{Candidate, Query, Router, Score, Slot};
use crate::scenario::RouterKind;
use crate::workload::Span;

#[derive(Clone, Debug, Default)]
pub struct Survey {
    /// The prompt's full blocks, as far as another request may have them.
    pub prompt: SmallVec<[Span; 16]>,
    /// The leading blocks on the GPU; then with the host too; then with the disk too. The last two
    /// are empty where there is no such tier.
    pub gpu: Vec<u32>,
    host: Vec<u32>,
    disk: Vec<u32>,
    /// The leading blocks that requests in flight have too.
    shared: Vec<u32>,
    /// The prompt blocks that count as load.
    tracked_blocks: u32,
    pub costs: Vec<f64>,
}

impl Survey {
    pub fn best_overlap(&self, slots: &[Slot]) -> u32 {
        slots.iter().map(|&slot| self.gpu[slot as usize]).max().unwrap_or(0)
    }

    fn reach(&self, at: usize) -> [u32; 3] {
        let host = self.host.get(at).copied().unwrap_or(self.gpu[at]);
        [self.gpu[at], host, self.disk.get(at).copied().unwrap_or(host)]
    }
}

fn zero(values: &mut Vec<u32>, slots: usize) {
    values.clear();
    values.resize(slots, 0);
}

/// Signed conversion is the one that vectorises, and no count of blocks needs the top bit.
fn real(blocks: u32) -> f64 {
    f64::from(blocks as i32)
}

impl Router {
    /// `remembered` are overlaps to go by, in place of the present ones.
    pub(super) fn survey(&mut self, query: &Query<'_>, remembered: Option<&[Overlap]>) {
        self.catch_up(query.now);
        let (survey, slots) = (&mut self.survey, self.seats.len());
        let blocks = query.spec.input_length / self.block_size;
        let spans = query.spec.path.spans(0, blocks, self.block_size);
        survey.prompt.clear();
        survey.prompt.extend(spans.filter(|span| !span.strand.is_private()));
        zero(&mut survey.shared, slots);
        survey.tracked_blocks = if self.rules.track_blocks { blocks } else { 0 };
        if self.rules.track_blocks && self.rules.assume_reuse {
            self.active.measure(&survey.prompt, &mut survey.shared);
        }
        zero(&mut survey.gpu, slots);
        survey.host.clear();
        survey.disk.clear();
        match remembered {
            Some(overlaps) => self.recall(overlaps),
            None => self.look_up(query),
        }
        self.credit(query.spec.input_length);
        self.cost(query.spec.input_length);
    }

    /// Those of the last survey that are not empty.
    pub(super) fn overlaps(&self) -> Vec<Overlap> {
        let overlap = |&slot: &Slot| {
            let (worker, reach) =
                (self.seats[slot as usize].place.worker, self.survey.reach(slot as usize));
            (reach[2] > 0).then_some(Overlap { slot, worker, reach })
        };
        self.open.iter().filter_map(overlap).collect()
    }

    fn recall(&mut self, overlaps: &[Overlap]) {
        let Survey { gpu, host, disk, .. } = &mut self.survey;
        zero(host, gpu.len());
        zero(disk, gpu.len());
        for &Overlap { slot, worker, reach } in overlaps {
            let at = slot as usize;
            if self.seats[at].place.worker == worker {
                [gpu[at], host[at], disk[at]] = reach;
            }
        }
    }

    fn look_up(&mut self, query: &Query<'_>) {
        let Survey { prompt, gpu, host, disk, .. } = &mut self.survey;
        // Any other kind keeps hearing events, to show what it missed.
        let hears = self.rules.use_events || self.rules.kind != RouterKind::Kv;
        if hears {
            self.gpu.extend(prompt, gpu);
        }
        if let Some(ttl) = self.rules.placement_ttl {
            self.predicted.extend((query.now, ttl), prompt, gpu);
        }
        if hears && (self.host.is_some() || query.disk.is_some()) {
            host.clone_from(gpu);
            self.host.iter().for_each(|index| index.extend(prompt, host));
        }
        if let Some(tier) = query.disk {
            let (path, blocks) = (&query.spec.path, query.spec.input_length / self.block_size);
            // Most slots reach equally far, so the last answer usually serves.
            let mut last = (u32::MAX, 0);
            disk.extend(host.iter().map(|&from| {
                if last.0 != from {
                    last = (from, from + tier.look_up(path, from, blocks).blocks);
                }
                last.1
            }));
        }
    }

    pub(super) fn candidate(&self, slot: Slot) -> Candidate {
        let (survey, at) = (&self.survey, slot as usize);
        let [gpu, host, disk] = survey.reach(at);
        let added = survey.tracked_blocks - survey.shared[at];
        Candidate {
            place: self.seats[at].place,
            overlap_blocks: gpu,
            host_blocks: host - gpu,
            disk_blocks: disk - host,
            in_flight: self.loads.requests[at] as u32,
            prefill_tokens: self.loads.prefill_tokens[at] as u64,
            active_blocks: self.loads.blocks[at] as u64 + u64::from(added),
            cost: survey.costs[at],
            score: Score::Cost,
        }
    }

    /// Leaves each slot's credit in `costs`.
    fn credit(&mut self, input_length: u32) {
        let Survey { gpu, host, disk, costs, .. } = &mut self.survey;
        let (rules, booked) = (&self.rules, &self.loads.prefill_tokens);
        costs.clear();
        costs.extend(gpu.iter().map(|&blocks| rules.credit * real(blocks)));
        if !rules.consults_caches() {
            return;
        }
        if rules.credit_decay > 0.0 {
            let least =
                self.open.iter().map(|&slot| booked[slot as usize]).fold(f64::MAX, f64::min);
            let prompt = f64::from(input_length.next_multiple_of(self.block_size));
            for (credit, booked) in costs.iter_mut().zip(booked) {
                *credit /= 1.0 + rules.credit_decay * (booked - least).max(0.0) / prompt;
            }
        }
        for (weight, above, reach) in
            [(rules.host_weight, &*gpu, &*host), (rules.disk_weight, host, disk)]
        {
            for ((credit, above), reach) in costs.iter_mut().zip(above).zip(reach) {
                *credit += weight * real(reach - above);
            }
        }
    }

    fn cost(&mut self, input_length: u32) {
        let Survey { shared, tracked_blocks, costs, .. } = &mut self.survey;
        let (rules, loads) = (&self.rules, &self.loads);
        let scale = if rules.track_prefill { rules.prefill_scale } else { 0.0 };
        let (prompt, per_token) = (f64::from(input_length), 1.0 / f64::from(self.block_size));
        let loads = loads.prefill_tokens.iter().zip(&loads.blocks).zip(&loads.requests);
        let slots = costs.iter_mut().zip(&*shared).zip(loads);
        if rules.local_prefill.is_some() && !rules.track_prefill {
            for ((cost, &shared), ((_, blocks), requests)) in slots {
                let active = blocks + real(*tracked_blocks - shared);
                *cost = (active - *cost).max(0.0) + rules.request_weight * requests;
            }
            return;
        }
        for ((cost, &shared), ((booked, blocks), requests)) in slots {
            let prefill = (booked + prompt) * per_token - *cost;
            let prefill = if prefill > 0.0 { prefill } else { 0.0 };
            let active = blocks + real(*tracked_blocks - shared);
            *cost = scale * prefill + active + rules.request_weight * requests;
        }
    }
}
