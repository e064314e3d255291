//! How one request would fare on every slot, and the KV router's cost:
//!
//! ```text
//! credit = overlap credit × fade × GPU blocks + host weight × host blocks + disk weight × disk blocks
//! cost   = prefill scale × max(0, (booked prefill + prompt) / block size − credit)
//!          + active blocks, with this request's + request weight × requests
//! ```
//!
//! Each figure is an array over the slots, so that a thousand of them cost about a microsecond.

use smallvec::SmallVec;

use super::{Candidate, Query, Router, Slot};
use crate::workload::Span;

#[derive(Clone, Debug, Default)]
pub struct Survey {
    /// The leading blocks on the GPU; then with the host too; then with the disk too. The last two
    /// are empty where there is no such tier.
    gpu: Vec<u32>,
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
    pub(super) fn survey(&mut self, query: &Query<'_>) {
        self.catch_up(query.now);
        let (survey, path) = (&mut self.survey, &query.spec.path);
        let blocks = query.spec.input_length / self.block_size;
        let prompt: SmallVec<[Span; 16]> =
            path.spans(0, blocks, self.block_size).filter(|s| !s.strand.is_private()).collect();
        zero(&mut survey.gpu, self.seats.len());
        self.gpu.extend(&prompt, &mut survey.gpu);
        if self.host.is_some() || query.disk.is_some() {
            survey.host.clone_from(&survey.gpu);
            self.host.iter().for_each(|host| host.extend(&prompt, &mut survey.host));
        }
        if let Some(disk) = query.disk {
            // Most slots reach equally far, so the last answer usually serves.
            let mut last = (u32::MAX, 0);
            survey.disk.clear();
            survey.disk.extend(survey.host.iter().map(|&from| {
                if last.0 != from {
                    last = (from, from + disk.look_up(path, from, blocks).blocks);
                }
                last.1
            }));
        }
        zero(&mut survey.shared, self.seats.len());
        survey.tracked_blocks = if self.rules.track_blocks { blocks } else { 0 };
        if self.rules.track_blocks && self.rules.assume_reuse {
            self.active.measure(&prompt, &mut survey.shared);
        }
        self.credit(query.spec.input_length);
        self.cost(query.spec.input_length);
    }

    pub(super) fn candidate(&self, slot: Slot) -> Candidate {
        let (survey, at) = (&self.survey, slot as usize);
        let gpu = survey.gpu[at];
        let host = survey.host.get(at).copied().unwrap_or(gpu);
        let disk = survey.disk.get(at).copied().unwrap_or(host);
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
        }
    }

    /// Leaves each slot's credit in `costs`.
    fn credit(&mut self, input_length: u32) {
        let Survey { gpu, host, disk, costs, .. } = &mut self.survey;
        let (rules, booked) = (&self.rules, &self.loads.prefill_tokens);
        costs.clear();
        costs.extend(gpu.iter().map(|&blocks| rules.credit * real(blocks)));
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
        for ((cost, &shared), ((booked, blocks), requests)) in
            costs.iter_mut().zip(&*shared).zip(loads)
        {
            let prefill = (booked + prompt) * per_token - *cost;
            let prefill = if prefill > 0.0 { prefill } else { 0.0 };
            let active = blocks + real(*tracked_blocks - shared);
            *cost = scale * prefill + active + rules.request_weight * requests;
        }
    }
}
