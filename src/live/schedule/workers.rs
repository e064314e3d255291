//! The tape of the cluster: how each rank spent each column of time.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;

use super::{Body, Fleet, Grid, Lane, Load};
use crate::base::time::Nanos;
use crate::cluster::Simulation;
use crate::engine::Pass;
use crate::event::{Event, Fact, WorkerState};
use crate::live::Focus;
use crate::router::Place;

#[derive(Clone, Debug)]
pub struct WorkerTape {
    grid: Grid,
    /// By worker and rank.
    tracks: BTreeMap<(u32, u32), Track>,
    /// For each worker that was ever out of service: from when it was, or was not.
    outages: BTreeMap<u32, Vec<(Nanos, bool)>>,
}

#[derive(Clone, Debug, Default)]
struct Track {
    /// The columns in which anything happened, in order.
    loads: VecDeque<(u64, Load)>,
    in_flight: VecDeque<Stretch>,
    /// Passes overlap in a pipeline, and no time counts twice.
    counted_to: Nanos,
}

#[derive(Clone, Copy, Debug)]
struct Stretch {
    from: Nanos,
    to: Nanos,
    has_prefill: bool,
}

impl From<&Pass> for Stretch {
    fn from(pass: &Pass) -> Self {
        Self { from: pass.starts, to: pass.ends, has_prefill: pass.shape.prefill_tokens > 0 }
    }
}

impl Track {
    fn load(&mut self, column: u64) -> &mut Load {
        let later = self.loads.iter().rev().take_while(|(other, _)| *other >= column).count();
        let place = self.loads.len() - later;
        if self.loads.get(place).is_none_or(|(other, _)| *other != column) {
            self.loads.insert(place, (column, Load::default()));
        }
        &mut self.loads[place].1
    }

    /// Counts the part of `stretch` that lies before `now`, and forgets what is off the screen.
    fn count(&mut self, stretch: Stretch, now: Nanos, grid: Grid) {
        let first = grid.window(now / grid.step).start;
        let (from, to) =
            (stretch.from.max(self.counted_to).max(first * grid.step), stretch.to.min(now));
        self.counted_to = self.counted_to.max(to);
        for column in grid.of_times(from, to).filter(|_| from < to) {
            let time = to.min((column + 1) * grid.step) - from.max(column * grid.step);
            let load = self.load(column);
            *(if stretch.has_prefill { &mut load.prefill } else { &mut load.decode }) += time;
        }
        while self.loads.pop_front_if(|(column, _)| *column < first).is_some() {}
    }

    fn count_in_flight(&mut self, now: Nanos, grid: Grid) {
        std::mem::take(&mut self.in_flight).into_iter().for_each(|it| self.count(it, now, grid));
    }
}

fn is_down(state: WorkerState) -> bool {
    !matches!(state, WorkerState::Active | WorkerState::Draining)
}

impl WorkerTape {
    pub fn new(simulation: &Simulation, grid: Grid) -> Self {
        let mut tape = Self { grid, tracks: BTreeMap::new(), outages: BTreeMap::new() };
        for worker in simulation.workers() {
            tape.outages.insert(worker.id, vec![(0, is_down(worker.state))]);
            for place in (0..worker.ranks).map(|rank| Place { worker: worker.id, rank }) {
                let ours =
                    simulation.passes_in_flight(place).filter(|pass| !pass.scheduled.is_empty());
                tape.track(place).in_flight = ours.map(Stretch::from).collect();
            }
        }
        tape
    }

    fn track(&mut self, place: Place) -> &mut Track {
        self.tracks.entry((place.worker, place.rank)).or_default()
    }

    pub fn observe(&mut self, at: Nanos, event: &Event<'_>) {
        let (grid, column) = (self.grid, at / self.grid.step);
        match *event {
            Event::PassFormed { place, pass } if !pass.scheduled.is_empty() => {
                self.track(place).in_flight.push_back(pass.into())
            }
            Event::PassEnded { place, pass } => {
                let track = self.track(place);
                track.in_flight.pop_front();
                track.count(pass.into(), at, grid);
            }
            Event::Fact(Fact::Preempted { place, .. }) => {
                self.track(place).load(column).preempts = true
            }
            Event::Fact(Fact::TransferStarted { request, from, to, .. }) => {
                self.track(from).load(column).sent.get_or_insert((request, to));
                self.track(to).load(column).received.get_or_insert(request);
            }
            Event::Fact(Fact::WorkerChanged { worker, state }) => {
                self.outages.entry(worker).or_insert(vec![(0, true)]).push((at, is_down(state)));
                if is_down(state) {
                    let ranks = self.tracks.range_mut((worker, 0)..(worker + 1, 0));
                    ranks.for_each(|(_, track)| track.count_in_flight(at, grid));
                }
            }
            _ => {}
        }
    }

    /// The number of the first column, the picture, and the work that it took.
    pub fn picture(&self, simulation: &Simulation, focus: &Focus) -> (u64, Body, u64) {
        let last = simulation.now() / self.grid.step;
        let drawn = self.grid.window(last).start..last + 1;
        let places: Vec<_> = (simulation.workers())
            .filter(|it| it.state != WorkerState::Removed || self.changed_since(it.id, drawn.start))
            .flat_map(|it| (0..it.ranks.max(1)).map(move |rank| Place { worker: it.id, rank }))
            .collect();
        let wanted = (focus.worker, focus.schedule.rank);
        let selected = places.partition_point(|place| (place.worker, place.rank) < wanted);
        let room = usize::from(focus.schedule.height).max(1);
        let first = selected.saturating_sub(room / 2).min(places.len().saturating_sub(room));
        let lane = |&place| Lane { place, loads: self.loads(place, &drawn, simulation.now()) };
        let lanes = places[first..].iter().take(room).map(lane).collect();
        (drawn.start, Body::Workers(Fleet { lanes, first, total: places.len() }), 0)
    }

    fn changed_since(&self, worker: u32, column: u64) -> bool {
        let last = self.outages.get(&worker).and_then(|changes| changes.last());
        last.is_some_and(|&(at, _)| at > column * self.grid.step)
    }

    fn loads(&self, place: Place, drawn: &Range<u64>, now: Nanos) -> Vec<Load> {
        let mut track = self.tracks.get(&(place.worker, place.rank)).cloned().unwrap_or_default();
        track.count_in_flight(now, self.grid);
        let changes = self.outages.get(&place.worker).map_or(&[][..], |changes| changes);
        let load = |column: u64| {
            let found = track.loads.binary_search_by_key(&column, |(column, _)| *column);
            let begun = changes.partition_point(|&(at, _)| at / self.grid.step <= column);
            let is_down = changes[..begun].last().is_none_or(|change| change.1);
            Load { is_down, ..found.map(|at| track.loads[at].1).unwrap_or_default() }
        };
        drawn.clone().map(load).collect()
    }
}
