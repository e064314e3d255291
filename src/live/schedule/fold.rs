//! From a rank's tape to its picture. Requests for which there is no room fold into bands.

use std::ops::Range;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use xxhash_rust::xxh3::xxh3_64;

use super::requests::{Life, RequestTape, marks};
use super::{Act, Axis, Body, Cell, Column, Folded, NumberedPass, Row, Timetable, decisions};
use crate::cluster::Simulation;
use crate::live::Focus;
use crate::workload::RequestId;

/// Reading this many marks costs about a unit of work.
const MARKS_PER_WORK: usize = 32;

type Marks = Vec<(Range<u64>, Cell)>;

/// A request with something on screen.
struct Visible<'a> {
    id: RequestId,
    life: &'a Life,
    /// Its part in the passes in flight.
    ahead: &'a [(Range<u64>, Cell)],
    window: &'a Range<u64>,
}

impl RequestTape {
    /// The number of the first column, the picture, and the work that it took.
    pub fn picture(&self, simulation: &Simulation, focus: &Focus) -> (u64, Body, u64) {
        let drawn = self.drawn_columns(simulation, focus.whole_run);
        let (columns, passes) = self.columns(&drawn);
        let chosen =
            focus.schedule.cursor.and_then(|at| columns.get(at.checked_sub(drawn.start)? as usize));
        let latest = self.in_flight.back().or(self.ended.as_ref());
        let pass = chosen.map_or(latest, |column| column.pass.as_ref()).cloned();

        let group = simulation.worker(self.place.worker).map(|it| &simulation.groups()[it.group]);
        let overlaps = group.is_some_and(|group| group.config.depth() > 1);
        let ahead = self.ahead(overlaps && self.grid.axis != Axis::Passes);
        let visible = self.lives.iter().map(|(&id, life)| Visible {
            id,
            life,
            ahead: ahead.get(&id).map_or(&[], |marks| marks),
            window: &drawn,
        });
        let mut all: Vec<_> = visible.filter_map(|it| Some((it.first_column()?, it))).collect();
        all.sort_by_key(|(column, _)| *column);
        let all: Vec<_> = all.into_iter().map(|(_, it)| it).collect();
        let work = all.iter().map(|it| 8 + it.life.marks.len()).sum::<usize>() / MARKS_PER_WORK;
        let is_shown = choose(&all, focus, pass.as_deref().filter(|_| self.grid.step == 1));
        let part =
            |wanted| all.iter().zip(&is_shown).filter(move |it| *it.1 == wanted).map(|it| it.0);
        let present = (self.next_column(simulation.now()) - drawn.start) as usize;
        let row = |it: &Visible<'_>| Row {
            request: it.id,
            label: simulation.label(it.id),
            cells: it.cells(&columns, present),
        };

        let table = Timetable {
            place: self.place,
            rows: part(true).map(row).collect(),
            folded: Some(fold(part(false), &drawn)).filter(|folded| folded.requests > 0),
            neighbours: neighbours(&all, focus.request),
            selected: pass.map(|pass| {
                let decisions = decisions::of(&pass, self, simulation);
                (pass, decisions)
            }),
            unsettled_from: self.unsettled_from(),
            columns,
            passes,
        };
        (drawn.start, Body::Requests(table), work as u64)
    }

    /// Up to the present, and as far into the passes in flight as there is room.
    fn drawn_columns(&self, simulation: &Simulation, is_whole: bool) -> Range<u64> {
        let next = self.next_column(simulation.now());
        let planned = self.in_flight.back().map_or(0, |pass| self.columns_of(pass).end - 1);
        let room = match is_whole {
            true => self.grid.columns - 1,
            false => next + self.grid.columns / 2,
        };
        let last = planned.min(room).max(next);
        self.grid.window(last).start..last + 1
    }

    fn columns(&self, drawn: &Range<u64>) -> (Vec<Column>, Vec<Arc<NumberedPass>>) {
        let (mut columns, mut passes) = (vec![Column::default(); length(drawn)], Vec::new());
        let in_flight = self.in_flight.iter().map(|pass| (self.columns_of(pass), Column::of(pass)));
        for (run, column) in self.settled.iter().cloned().chain(in_flight) {
            let within = within(&run, drawn);
            passes.extend(column.pass.clone().filter(|_| !within.is_empty()));
            columns[within].iter_mut().for_each(|there| there.merge(&column));
        }
        (columns, passes)
    }

    /// The marks of the passes in flight. Without overlap, a pass's outcome is as good as known.
    fn ahead(&self, unsettled: bool) -> FxHashMap<RequestId, Marks> {
        let mut ahead = FxHashMap::<_, Marks>::default();
        for pass in &self.in_flight {
            let columns = self.columns_of(pass);
            for entry in &pass.scheduled {
                let Some(life) = self.lives.get(&entry.request) else { continue };
                let marks = marks(self.grid, pass, &columns, entry, life);
                let marks = marks.map(|(run, cell)| (run, Cell { unsettled, ..cell }));
                ahead.entry(entry.request).or_default().extend(marks);
            }
        }
        ahead
    }
}

impl Visible<'_> {
    /// Its marks on screen, by their places there.
    fn marks(&self) -> impl Iterator<Item = (Range<usize>, Cell)> {
        let all = self.life.marks.iter().chain(self.ahead);
        all.map(|(run, cell)| (within(run, self.window), *cell)).filter(|(run, _)| !run.is_empty())
    }

    fn states(&self) -> impl Iterator<Item = (Range<usize>, Act)> {
        let states = &self.life.states;
        let ends = states.iter().skip(1).map(|state| state.0).chain([u64::MAX]);
        let runs = states
            .iter()
            .zip(ends)
            .map(|(&(from, act), to)| (within(&(from..to), self.window), act));
        runs.filter(|(run, act)| !run.is_empty() && *act != Act::Absent)
    }

    fn first_column(&self) -> Option<usize> {
        let state = self.states().next().map(|(run, _)| run.start);
        state.into_iter().chain(self.marks().next().map(|(run, _)| run.start)).min()
    }

    fn cells(&self, columns: &[Column], present: usize) -> Vec<Cell> {
        let mut cells = vec![Cell::default(); length(self.window)];
        for (run, act) in self.states() {
            cells[run].fill(Cell { act, ..Cell::default() });
        }
        // Nobody sits out a pass that has not been formed, or time that has not come.
        for (index, (cell, column)) in cells.iter_mut().zip(columns).enumerate() {
            if cell.act == Act::SitsOut && (column.pass.is_none() || index > present) {
                cell.act = Act::Absent;
            }
        }
        for (run, cell) in self.marks() {
            cells[run].iter_mut().for_each(|there| there.merge(cell));
        }
        cells
    }
}

/// Which get rows of their own: the selected one, those that `pass` did more for than decode,
/// then those to which something happens, and last those that only decode or wait. Among equals it
/// is a fixed draw, so that the sample is spread over the picture and holds still as that moves.
/// Where a column is one pass, those that have left come after all others.
fn choose(all: &[Visible<'_>], focus: &Focus, pass: Option<&NumberedPass>) -> Vec<bool> {
    let room = usize::from(focus.schedule.height);
    if all.len() <= room {
        return vec![true; all.len()];
    }
    let mut named: Vec<_> = pass.into_iter().flat_map(decisions::named).collect();
    named.sort_unstable();
    let standing = |it: &Visible<'_>| {
        let draw = xxh3_64(&it.id.0.to_le_bytes());
        let happens =
            |cell: Cell| if cell.ending.is_some() { cell.act.max(Act::Prefill) } else { cell.act };
        match it.marks().map(|(_, cell)| happens(cell)).max() {
            _ if Some(it.id) == focus.request => (0, 0),
            _ if named.binary_search(&it.id).is_ok() => (1, draw),
            _ if pass.is_some() && it.life.states.last().is_some_and(|it| it.1 == Act::Absent) => {
                (5, draw)
            }
            Some(Act::Preempted) => (2, draw / 4),
            Some(Act::Prefill | Act::Recompute) => (2, draw),
            Some(_) => (3, draw),
            None => (4, it.id.0.into()),
        }
    };
    let mut order: Vec<_> = all.iter().map(standing).zip(0..).collect();
    let mut is_shown = vec![false; all.len()];
    // The folded ones need a row for those that run, and another if any of them waits.
    let (_, first, rest) = order.select_nth_unstable(room.saturating_sub(1));
    let waits = |it: &(_, usize)| all[it.1].states().any(|(_, act)| act == Act::Waiting);
    let bands = 1 + usize::from(waits(first) || rest.iter().any(waits));
    let (best, ..) = order.select_nth_unstable(room.saturating_sub(bands));
    best.iter().for_each(|&(_, index): &(_, usize)| is_shown[index] = true);
    is_shown
}

fn fold<'a>(hidden: impl Iterator<Item = &'a Visible<'a>>, drawn: &Range<u64>) -> Folded {
    // How each count changes at each column.
    let mut changes = [(); 3].map(|()| vec![0_i32; length(drawn) + 1]);
    let mut requests = 0;
    for it in hidden {
        requests += 1;
        let mut counted_to = [0; 3];
        let waits = it.states().filter(|(_, act)| *act == Act::Waiting);
        for (run, act) in it.marks().map(|(run, cell)| (run, cell.act)).chain(waits) {
            let band = match act {
                Act::Prefill | Act::Recompute => 0,
                Act::Token => 1,
                Act::Waiting => 2,
                _ => continue,
            };
            if run.end > counted_to[band] {
                changes[band][run.start.max(counted_to[band])] += 1;
                changes[band][run.end] -= 1;
                counted_to[band] = run.end;
            }
        }
    }
    let [prefilling, decoding, waiting] = changes.map(|changes| {
        let sums = changes[..length(drawn)].iter().scan(0, |sum, change| {
            *sum += change;
            Some(*sum as u32)
        });
        sums.collect()
    });
    Folded { requests, prefilling, decoding, waiting }
}

fn neighbours(all: &[Visible<'_>], selected: Option<RequestId>) -> [Option<RequestId>; 2] {
    let pair = match all.iter().position(|it| Some(it.id) == selected) {
        Some(place) => [all.get(place.saturating_sub(1)), all.get(place + 1).or(all.last())],
        None => [all.last(), all.first()],
    };
    pair.map(|it| Some(it?.id))
}

fn length(columns: &Range<u64>) -> usize {
    (columns.end - columns.start) as usize
}

/// The part of `run` that is drawn, counted from the first column drawn.
fn within(run: &Range<u64>, drawn: &Range<u64>) -> Range<usize> {
    let place = |column: u64| (column.clamp(drawn.start, drawn.end) - drawn.start) as usize;
    place(run.start)..place(run.end)
}
