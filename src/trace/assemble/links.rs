//! Who waits for whom: the turns of a session, and requests that name others.
//!
//! Here a [`RequestId`] is the index of a row.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::base::text::count;
use crate::base::time::Nanos;
use crate::scenario::MAX_REQUEST_TOKENS;
use crate::trace::error::{Fault, WorkloadError, quote};
use crate::trace::log::Log;
use crate::trace::table::Row;
use crate::workload::{Dependency, RequestId, Trigger};

#[derive(Default)]
pub struct Links {
    pub dependencies: Vec<Dependency>,
    /// For each row, if any row has a session.
    seats: Vec<Option<Seat>>,
    /// Some session has a second turn.
    pub has_later_turns: bool,
}

/// A row's place in its session.
#[derive(Clone)]
pub struct Seat {
    pub session: Arc<str>,
    pub turn: u32,
    /// The row that opens the session.
    pub first: usize,
    /// In a delta trace, the tokens of all earlier turns.
    pub history: u32,
}

/// The rows of each session, in order of first appearance.
pub fn sessions(rows: &[Row]) -> Vec<(Arc<str>, Vec<usize>)> {
    let mut sessions: Vec<(Arc<str>, Vec<usize>)> = Vec::new();
    let mut by_name = FxHashMap::default();
    for (index, row) in rows.iter().enumerate() {
        let Some(name) = &row.details().session else { continue };
        let number = *by_name.entry(&**name).or_insert(sessions.len());
        if number == sessions.len() {
            sessions.push((name.clone(), Vec::new()));
        }
        sessions[number].1.push(index);
    }
    sessions
}

/// Rows by their `request_id`.
pub struct Names<'a> {
    /// The first row with each.
    rows: FxHashMap<&'a str, usize>,
    /// Rows whose id an earlier row has.
    pub repeats: Vec<usize>,
}

impl<'a> Names<'a> {
    pub fn new(rows: &'a [Row]) -> Self {
        let mut names = Self { rows: FxHashMap::default(), repeats: Vec::new() };
        for (index, row) in rows.iter().enumerate() {
            if let Some(name) = &row.details().name
                && *names.rows.entry(name).or_insert(index) != index
            {
                names.repeats.push(index);
            }
        }
        names
    }

    pub fn row(&self, name: &str) -> Option<usize> {
        self.rows.get(name).copied()
    }
}

impl Links {
    pub fn seat(&self, row: usize) -> Option<&Seat> {
        self.seats.get(row)?.as_ref()
    }

    pub fn add(&mut self, row: usize, on: usize, trigger: Trigger, delay: Nanos) {
        let (request, on) = (RequestId(row as u32), RequestId(on as u32));
        self.dependencies.push(Dependency { request, on, trigger, delay });
    }

    fn set_seat(&mut self, row: usize, seat: Seat) {
        if row >= self.seats.len() {
            self.seats.resize(row + 1, None);
        }
        self.seats[row] = Some(seat);
    }

    /// Numbers the turns of a session, without making any wait.
    pub fn label(&mut self, session: &Arc<str>, turns: &[usize]) {
        for (turn, &row) in (0..).zip(turns) {
            self.set_seat(
                row,
                Seat { session: session.clone(), turn, first: turns[0], history: 0 },
            );
        }
    }

    /// Makes each turn wait for the one before: for its `delay`, or else until its own time.
    pub fn chain_sessions(
        &mut self,
        rows: &mut [Row],
        is_delta: bool,
        log: &Log<'_>,
    ) -> Result<(), WorkloadError> {
        for (session, mut turns) in sessions(rows) {
            if turns.iter().all(|&row| rows[row].time.is_some()) {
                turns.sort_by_key(|&row| rows[row].time);
            }
            // A row with no prompt is left out later, and must not break the chain.
            let mut has_begun = false;
            turns.retain(|&row| {
                has_begun |= rows[row].input_length() > 0;
                if is_delta { has_begun } else { rows[row].input_length() > 0 }
            });
            self.label(&session, &turns);
            for &[before, row] in turns.array_windows() {
                let delay = rows[row].details().delay;
                rows[row].time.take_if(|_| delay.is_some());
                self.add(row, before, Trigger::End, delay.unwrap_or(0));
                self.has_later_turns = true;
                if is_delta {
                    self.extend_history(rows, before, row, log)?;
                }
            }
        }
        Ok(())
    }

    fn extend_history(
        &mut self,
        rows: &[Row],
        before: usize,
        row: usize,
        log: &Log<'_>,
    ) -> Result<(), WorkloadError> {
        let earlier = self.seat(before).map_or(0, |seat| seat.history);
        let history = earlier + rows[before].input_length() + rows[before].output;
        if history + rows[row].input_length() > MAX_REQUEST_TOKENS {
            let message = format!(
                "with all earlier turns, the prompt is over the limit of {} tokens",
                count(MAX_REQUEST_TOKENS)
            );
            return Err(log.error(rows[row].location, Fault::new(message)));
        }
        if let Some(seat) = &mut self.seats[row] {
            seat.history = history;
        }
        Ok(())
    }

    /// Follows `wait_for` and `dependencies`. If `may_lack_rows`, an unknown id is only counted.
    pub fn follow_names(
        &mut self,
        rows: &[Row],
        names: &Names<'_>,
        may_lack_rows: bool,
        log: &mut Log<'_>,
    ) -> Result<(), WorkloadError> {
        let mut orphans = Vec::new();
        for (index, row) in rows.iter().enumerate() {
            let details = row.details();
            let delay = details.delay.unwrap_or(0);
            let awaited = details.wait_for.iter().map(|on| ("wait_for", on, Trigger::End, delay));
            let listed =
                details.dependencies.iter().map(|d| ("dependencies", &d.on, d.trigger, d.delay));
            for (field, name, trigger, delay) in awaited.chain(listed) {
                match names.row(name) {
                    Some(on) => self.add(index, on, trigger, delay),
                    None if may_lack_rows => orphans.push(row.location),
                    None => {
                        let fault = Fault::in_field(
                            field,
                            format!("no request has the id {}", quote(name)),
                        );
                        return Err(log.error(row.location, fault));
                    }
                }
            }
        }
        orphans.dedup();
        log.warn_of_rows(orphans.into_iter(), "cannot wait for a request that was left out");
        Ok(())
    }

    /// Bailian: a turn names the one before it, unless that was before the recording began.
    pub fn follow_parents(&mut self, rows: &[Row], names: &Names<'_>) {
        let mut in_time_order: Vec<usize> = (0..rows.len()).collect();
        in_time_order.sort_by_key(|&row| rows[row].time);
        for row in in_time_order {
            let Some(name) = &rows[row].details().parent else { continue };
            let Some(parent) = names.row(name) else { continue };
            if self.seat(parent).is_none() {
                self.label(name, &[parent]);
            }
            if let Some(seat) = self.seat(parent).cloned() {
                self.set_seat(row, Seat { turn: seat.turn + 1, ..seat });
            }
            self.add(row, parent, Trigger::End, 0);
            self.has_later_turns = true;
        }
    }
}
