//! The earliest arrival of each row, and which rows the window and the limit keep.

use super::links::Links;
use crate::base::text;
use crate::base::time::Nanos;
use crate::scenario::TraceSettings;
use crate::trace::error::{Fault, WorkloadError};
use crate::trace::limits;
use crate::trace::log::Log;
use crate::trace::table::Row;
use crate::workload::Dependency;

/// For each row its earliest arrival, or nothing if it is left out.
pub type Arrivals = Vec<Option<Nanos>>;

/// On the trace's clock. A row that waits for others arrives no sooner than they do; one that
/// waits for nothing is a bad row if it `needs_time` and has none.
pub fn earliest(
    rows: &[Row],
    links: &Links,
    needs_time: bool,
    log: &mut Log<'_>,
) -> Result<Arrivals, WorkloadError> {
    let mut awaited = vec![0_u32; rows.len()];
    links.dependencies.iter().for_each(|dependency| awaited[dependency.request.index()] += 1);
    let first = rows.iter().filter_map(|row| row.time).min().unwrap_or(0);
    let default_time = if first > limits::NANOS { first } else { 0 };
    log.has_good_row = rows.iter().any(|row| row.time.is_some());
    let mut arrivals = Vec::with_capacity(rows.len());
    for (row, &awaited) in rows.iter().zip(&awaited) {
        let is_timeless = awaited == 0 && needs_time && row.time.is_none();
        if is_timeless {
            let message = "is missing; only a closed loop (workload.concurrency) does without, and \
                           workload.trace.columns can name another column";
            log.bad_row(row.location, Fault::in_field("timestamp", message))?;
        }
        arrivals.push(row.time.or((awaited == 0 && !is_timeless).then_some(default_time)));
    }
    if !links.dependencies.is_empty() {
        inherit(&mut arrivals, &links.dependencies, awaited.clone()).map_err(|row| {
            log.error(
                rows[row].location,
                Fault::new("this request waits for itself, through a cycle of others or directly"),
            )
        })?;
        let timeless = (0..rows.len()).filter(|&row| awaited[row] > 0 && arrivals[row].is_none());
        log.warn_of_rows(
            timeless.map(|row| rows[row].location),
            "left out for waiting on a row with no timestamp",
        );
    }
    Ok(arrivals)
}

/// Passes arrivals down the graph, or finds a row on a cycle.
fn inherit(
    arrivals: &mut Arrivals,
    dependencies: &[Dependency],
    mut awaited: Vec<u32>,
) -> Result<(), usize> {
    let mut edges: Vec<_> =
        dependencies.iter().map(|d| (d.on.index(), d.request.index())).collect();
    edges.sort_unstable();
    let mut ready: Vec<usize> = (0..arrivals.len()).filter(|&row| awaited[row] == 0).collect();
    while let Some(on) = ready.pop() {
        let own = &edges[edges.partition_point(|edge| edge.0 < on)..];
        for &(_, row) in own.iter().take_while(|edge| edge.0 == on) {
            arrivals[row] = arrivals[row].max(arrivals[on]);
            awaited[row] -= 1;
            if awaited[row] == 0 {
                ready.push(row);
            }
        }
    }
    let Some(stuck) = awaited.iter().position(|&awaited| awaited > 0) else { return Ok(()) };
    // Every stuck row waits for a stuck row, so a long enough walk back ends on a cycle.
    let mut blocker = vec![0; arrivals.len()];
    edges.iter().filter(|&&(on, _)| awaited[on] > 0).for_each(|&(on, row)| blocker[row] = on);
    Err((0..arrivals.len()).fold(stuck, |row, _| blocker[row]))
}

/// Leaves out the rows outside the window or past the limit.
pub fn select(
    arrivals: &mut Arrivals,
    settings: &TraceSettings,
    log: &Log<'_>,
) -> Result<(), WorkloadError> {
    let origin = arrivals.iter().flatten().copied().min().ok_or_else(|| log.no_requests(""))?;
    let window = settings.window.unwrap_or_default();
    let window =
        window.start.map_or(0, |start| start.0)..window.end.map_or(Nanos::MAX, |end| end.0);
    let limit = settings.limit.unwrap_or(u32::MAX);
    let mut kept = 0;
    let mut span = 0;
    for arrival in arrivals.iter_mut() {
        span = arrival.map_or(0, |time| time - origin).max(span);
        *arrival = arrival.filter(|time| kept < limit && window.contains(&(time - origin)));
        kept += u32::from(arrival.is_some());
    }
    if kept == 0 {
        let last = text::duration(span);
        return Err(
            log.no_requests(&format!(" in the window; the last one before its end is at {last}"))
        );
    }
    Ok(())
}

/// Makes the first arrival time 0.
pub fn shift(arrivals: &mut Arrivals, rows: &[Row], log: &Log<'_>) -> Result<(), WorkloadError> {
    let timed =
        || arrivals.iter().zip(rows).filter_map(|(time, row)| Some(((*time)?, row.location)));
    let (Some((origin, first)), Some((end, last))) =
        (timed().min_by_key(|row| row.0), timed().max_by_key(|row| row.0))
    else {
        return Err(log.no_requests(" with a prompt"));
    };
    if end - origin > limits::NANOS {
        let message = format!(
            "is over the limit of {} years after that of {}; are they on the same clock, and is the time_unit right?",
            limits::YEARS,
            log.describe(first)
        );
        return Err(log.error(last, Fault::in_field("timestamp", message)));
    }
    arrivals.iter_mut().flatten().for_each(|time| *time -= origin);
    Ok(())
}
