//! Turns the rows that were read into a [`Workload`].

mod agents;
mod block_size;
mod content;
mod links;
mod schedule;
mod ticks;

use std::sync::Arc;

use self::content::Content;
use self::links::{Links, Names};
use self::schedule::Arrivals;
use super::error::{Fault, WorkloadError, quote};
use super::log::Log;
use super::summary::Summary;
use super::table::{Row, Table};
use crate::scenario::TraceFormat::{self, *};
use crate::scenario::{Invalid, SessionPrompts, TraceSettings, WorkloadSettings};
use crate::workload::{Dependency, RequestId, Sharing, Turn, Workload};

/// The workload, the format that its rows turned out to have, and what else was understood.
pub fn assemble(
    mut table: Table,
    settings: &WorkloadSettings,
    trace: &TraceSettings,
    log: &mut Log<'_>,
) -> Result<(Workload, TraceFormat, Summary), WorkloadError> {
    if trace.shared_prefix.is_some() && !table.ids.is_empty() {
        let message = "applies only to a trace without hash_ids";
        return Err(Invalid::new("workload.trace.shared_prefix", message).into());
    }
    let block_size = block_size::settle(&mut table, trace.block_size.or(settings.block_size), log)?;

    ticks::settle(&mut table.rows, trace.spread, settings.concurrency.is_none(), log);

    let is_delta = settings.session_prompts == Some(SessionPrompts::Delta);
    let format = match table.format.unwrap_or(Mooncake) {
        Mooncake if is_delta => MooncakeDelta,
        Mooncake if trace.format.is_none() && is_graph(&table.rows) => AgenticMooncake,
        AgenticMooncake | Dynamo | Bailian | Weka if is_delta => {
            let message = "cannot be delta for this format, whose rows hold whole prompts";
            return Err(Invalid::new("workload.session_prompts", message).into());
        }
        format => format,
    };
    let is_delta = is_delta || matches!(format, MooncakeDelta | AppliedComputeAgentic);
    // Vidur's own `session_id` only steers its router.
    let names_sessions = trace.columns.as_ref().is_some_and(|named| named.session_id.is_some());
    let has_labels =
        matches!(format, AgenticMooncake | Weka) || format == Vidur && !names_sessions && !is_delta;
    let links = link(&mut table, format, is_delta, has_labels, log)?;

    let is_open_loop = settings.concurrency.is_none();
    let needs_time = is_open_loop
        && !log.is_inline()
        && !matches!(format, AgenticMooncake | AppliedComputeAgentic);
    if is_open_loop && format == AppliedComputeAgentic {
        log.warn("this format has no timestamps, so all sessions start at once; set workload.concurrency to pace them");
    }
    let starts = table.rows.iter().filter(|row| !names_others(row));
    if is_open_loop && format == Weka && starts.count() > 1 {
        log.warn("each conversation counts time from its own start, so all start at once; set workload.concurrency to pace them");
    }
    let mut arrivals = schedule::earliest(&table.rows, &links, needs_time, log)?;
    schedule::select(&mut arrivals, trace, log)?;
    count_empty_rows(&table.rows, &links, &mut arrivals, format, log);
    schedule::shift(&mut arrivals, &table.rows, log)?;

    let (ids, size) = (std::mem::take(&mut table.ids), block_size.map_or(1, |(size, _)| size));
    let content = Content::new(&table.rows, ids, size, is_delta, trace.shared_prefix);
    let prompts = if is_delta { SessionPrompts::Delta } else { SessionPrompts::Full };
    let may_be_delta = !matches!(format, Dynamo | Bailian | AppliedComputeAgentic | Llmservingsim);
    let session_prompts = (links.has_later_turns && may_be_delta).then_some(prompts);
    let workload = workload(&table, links, &arrivals, content);
    Ok((workload, format, Summary { block_size, session_prompts, ..Summary::default() }))
}

fn names_others(row: &Row) -> bool {
    !row.details().wait_for.is_empty() || !row.details().dependencies.is_empty()
}

/// Whether rows have ids and name each other, so that their sessions are only labels.
fn is_graph(rows: &[Row]) -> bool {
    rows.iter().any(names_others) && rows.iter().all(|row| row.details().name.is_some())
}

/// With `has_labels`, the turns of a session do not wait for each other.
fn link(
    table: &mut Table,
    format: TraceFormat,
    is_delta: bool,
    has_labels: bool,
    log: &mut Log<'_>,
) -> Result<Links, WorkloadError> {
    let mut links = Links::default();
    let rows = &mut table.rows;
    if rows.iter().all(|row| row.details.is_none()) {
        return Ok(links);
    }
    match format {
        Dynamo => agents::sort(rows),
        _ if has_labels => {
            links::sessions(rows).iter().for_each(|(name, turns)| links.label(name, turns))
        }
        _ => links.chain_sessions(rows, is_delta, log)?,
    }
    let names = Names::new(rows);
    check_repeats(rows, &names, log)?;
    links.follow_names(rows, &names, table.is_partial || log.has_skipped(), log)?;
    match format {
        Dynamo => agents::link(rows, &table.spawns, &names, &mut links, log),
        Bailian => links.follow_parents(rows, &names),
        _ => {}
    }
    // These follow what they wait for, whenever the recording had them start.
    for dependency in &links.dependencies {
        let row = &mut rows[dependency.request.index()];
        if format == Dynamo || !row.details().wait_for.is_empty() {
            row.time = None;
        }
    }
    check_delays(rows, &links, format, log)?;
    Ok(links)
}

/// A delay needs something to count from. A graph may have one on any row, and skipping a bad row
/// may leave one behind.
fn check_delays(
    rows: &[Row],
    links: &Links,
    format: TraceFormat,
    log: &mut Log<'_>,
) -> Result<(), WorkloadError> {
    let opens =
        |index| format == AgenticMooncake || links.seat(index).is_none_or(|seat| seat.turn == 0);
    let is_idle =
        |row: &Row| row.details().delay > Some(0) && !names_others(row) && row.input_length() > 0;
    let idle = rows.iter().enumerate().filter(|&(index, row)| opens(index) && is_idle(row));
    let mut locations = idle.map(|(_, row)| row.location).peekable();
    let is_lenient =
        log.skips_bad_rows() || matches!(format, AgenticMooncake | AppliedComputeAgentic);
    if let Some(&location) = locations.peek().filter(|_| !is_lenient) {
        let message =
            "has nothing to count from: no turn comes before this one; give it a timestamp instead";
        return Err(log.error(location, Fault::in_field("delay", message)));
    }
    log.warn_of_rows(locations, "with a delay that is unused, there being nothing to wait for");
    Ok(())
}

/// An id may repeat only where nothing refers to ids.
fn check_repeats(rows: &[Row], names: &Names<'_>, log: &mut Log<'_>) -> Result<(), WorkloadError> {
    if let Some(row) =
        names.repeats.first().map(|&row| &rows[row]).filter(|_| rows.iter().any(names_others))
    {
        let name = row.details().name.as_deref().unwrap_or_default();
        let message = format!("an earlier row has the id {} too", quote(name));
        return Err(log.error(row.location, Fault::in_field("request_id", message)));
    }
    log.warn_of_rows(
        names.repeats.iter().map(|&row| rows[row].location),
        "with the id of an earlier row",
    );
    Ok(())
}

fn prompt_length(rows: &[Row], links: &Links, row: usize) -> u32 {
    links.seat(row).map_or(0, |seat| seat.history) + rows[row].input_length()
}

/// Leaves out the rows with no prompt, and reports those and the ones with no output.
fn count_empty_rows(
    rows: &[Row],
    links: &Links,
    arrivals: &mut Arrivals,
    format: TraceFormat,
    log: &mut Log<'_>,
) {
    let promptless = (0..rows.len())
        .filter(|&row| prompt_length(rows, links, row) == 0 && arrivals[row].take().is_some());
    log.warn_of_rows(promptless.map(|row| rows[row].location), "with no prompt, left out");
    let silent =
        rows.iter().zip(&*arrivals).filter(|(row, arrival)| row.output == 0 && arrival.is_some());
    let what = match format {
        Burstgpt => "with no output, which marks a failed call; only the prompt is computed",
        _ => "with no output; only the prompt is computed",
    };
    log.warn_of_rows(silent.map(|(row, _)| row.location), what);
}

fn workload(
    table: &Table,
    mut links: Links,
    arrivals: &Arrivals,
    mut content: Content<'_>,
) -> Workload {
    let mut requests = Sharing::with_capacity(arrivals.iter().flatten().count());
    let mut ids = Vec::with_capacity(table.rows.len());
    // Where some rows say which drafts are accepted, the others accept none.
    let has_drafts =
        |row: &Row| row.details().course.as_ref().is_some_and(|it| !it.accepted.is_empty());
    let lists_drafts = table.rows.iter().any(has_drafts);
    for (index, (row, &arrival)) in table.rows.iter().zip(arrivals).enumerate() {
        ids.push(arrival.map(|_| requests.next_id()));
        let Some(arrival) = arrival else { continue };
        let (seat, details) = (links.seat(index), row.details());
        let prompt = prompt_length(&table.rows, &links, index);
        let request = requests.push(prompt, row.output, content.segments(row, seat));
        request.arrival = arrival;
        request.priority = details.priority;
        request.strict_priority = details.strict_priority;
        request.class = details.class;
        request.name = details.name.clone();
        let turn = seat.map(|seat| Turn { session: seat.session.clone(), index: seat.turn });
        request.turn = turn.or_else(|| details.routing_key.clone().map(Turn::first)).map(Arc::new);
        request.cancel_after = details.cancel_after;
        (request.worker, request.rank) = (details.worker, details.rank);
        request.course = details.course.clone();
        if lists_drafts && !has_drafts(row) {
            Arc::make_mut(request.course.get_or_insert_default()).accepted = vec![0];
        }
    }
    drop(content);
    let renumber = |RequestId(row)| ids[row as usize];
    let kept = |old: Dependency| {
        Some(Dependency { request: renumber(old.request)?, on: renumber(old.on)?, ..old })
    };
    let dependencies = links.dependencies.drain(..).filter_map(kept).collect();
    Workload { requests: requests.finish(), dependencies, classes: table.classes.clone() }
}
