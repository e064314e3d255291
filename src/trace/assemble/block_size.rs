//! Settles how many tokens a hash id stands for.
//!
//! A row with `n` ids for `L` tokens allows every size `T` with `ceil(L / T) = n`, which is a
//! range. The trace's size lies in the ranges of all its rows.

use std::ops::RangeInclusive;

use crate::base::text::{count, plural};
use crate::scenario::{MAX_REQUEST_TOKENS, TraceFormat};
use crate::trace::error::{Fault, WorkloadError};
use crate::trace::log::Log;
use crate::trace::summary::BlockSizeSource;
use crate::trace::table::{Row, Table};

const USUAL: u32 = 512;
/// That of Bailian's traces, and Vidur's default.
const SMALL: u32 = 16;
/// How many rows propose a size, when no size fits all.
const PROPOSALS: usize = 64;

type Sizes = RangeInclusive<u32>;

/// Whether a prompt's last, partly filled block has an id.
#[derive(Clone, Copy, PartialEq)]
enum Tail {
    Named,
    Unnamed,
    Either,
}

/// The size and where it comes from, if any row has ids. Rows that contradict it are bad rows;
/// the others all have their `input` afterwards.
pub fn settle(
    table: &mut Table,
    given: Option<u32>,
    log: &mut Log<'_>,
) -> Result<Option<(u32, BlockSizeSource)>, WorkloadError> {
    if table.ids.is_empty() {
        if given.is_some() {
            log.warn("the workload's block_size has no effect, since no row has hash_ids");
        }
        return Ok(None);
    }
    let stated = table.block_size.or_else(|| match table.format {
        Some(TraceFormat::Bailian) if given.is_none() => Some(SMALL),
        Some(TraceFormat::Llmservingsim) => Some(1),
        Some(TraceFormat::Vidur) if given.is_none() && covers_output(&table.rows, SMALL) => {
            log.warn(format!(
                "there is no block_size column, so an id was taken as {SMALL} tokens"
            ));
            Some(SMALL)
        }
        _ => None,
    });
    match (table.format, stated.or(given)) {
        (Some(TraceFormat::Vidur), Some(size)) => split_off_output_ids(&mut table.rows, size),
        (Some(TraceFormat::Weka), Some(size)) if given.is_none_or(|given| given == size) => {
            // Its players take the length as right, and the ids as far as they go.
            let misfits = table.rows.iter().filter(|row| !allows(row, size, Tail::Either));
            let what =
                "whose hash_ids do not match their length; what has no id is shared with nothing";
            log.warn_of_rows(misfits.map(|row| row.location), what);
            return Ok(Some((size, BlockSizeSource::Trace)));
        }
        _ => {}
    }
    let rows = &table.rows;
    let (size, source, tail) = match (given, stated) {
        (Some(given), Some(stated)) if given != stated => {
            return Err(log.file_error(
                0,
                format!(
                    "its block size is {stated}, not {given}; correct block_size, or leave it out"
                ),
            ));
        }
        (_, Some(stated)) => (stated, BlockSizeSource::Trace, Tail::Either),
        (Some(given), None) => (given, BlockSizeSource::Scenario, confirm(rows, given, log)?),
        (None, None) => infer(rows, log),
    };
    if tail == Tail::Unnamed {
        log.warn("hash_ids name only full blocks, so the last part of each prompt is shared with nothing");
    }
    log.has_good_row = rows.iter().any(|row| allows(row, size, tail));
    let mut outcome = Ok(());
    table.rows.retain_mut(|row| {
        let fault = fit(row, size, source, tail).err();
        if let (Some(fault), Ok(())) = (fault.clone(), &outcome) {
            outcome = log.bad_row(row.location, fault);
        }
        fault.is_none()
    });
    outcome.map(|()| Some((size, source)))
}

/// Vidur has an id for each full block of the prompt and the output together.
fn blocks_with_output(row: &Row, size: u32) -> usize {
    ((row.input_length() + row.output) / size) as usize
}

fn covers_output(rows: &[Row], size: u32) -> bool {
    rows.iter().all(|row| row.ids.len() == blocks_with_output(row, size))
}

fn split_off_output_ids(rows: &mut [Row], size: u32) {
    for row in rows.iter_mut().filter(|row| row.ids.len() == blocks_with_output(row, size)) {
        let prompt_end = row.ids.start + row.input_length() / size;
        row.details.get_or_insert_default().output_ids = row.ids.end - prompt_end;
        row.ids.end = prompt_end;
    }
}

fn fit(row: &mut Row, size: u32, source: BlockSizeSource, tail: Tail) -> Result<(), Fault> {
    if let Some(allowed) = allowed(row, tail).filter(|allowed| !allowed.contains(&size)) {
        let origin = match source {
            BlockSizeSource::Scenario => "the given block size",
            BlockSizeSource::Trace => "the trace's block size",
            _ => "the block size of the other rows",
        };
        let own = if allowed.is_empty() {
            String::new()
        } else {
            format!("; {} would fit this row", pick(&allowed))
        };
        return Err(misfit(row, size, origin, &own));
    }
    let covered = u64::from(size) * row.ids.len() as u64;
    if row.input.is_none() && covered > MAX_REQUEST_TOKENS.into() {
        let message = format!("they cover over {} tokens, the limit", count(MAX_REQUEST_TOKENS));
        return Err(Fault::in_field("hash_ids", message));
    }
    row.input.get_or_insert(covered as u32);
    Ok(())
}

fn misfit(row: &Row, size: u32, origin: &str, advice: &str) -> Fault {
    let (ids, tokens) = (plural(row.ids.len() as u64, "id"), plural(row.input_length(), "token"));
    let is_short = row.ids.len() < row.input_length().div_ceil(size) as usize;
    let problem = if is_short { "cannot cover" } else { "are too many for" };
    Fault::in_field("hash_ids", format!("{ids} {problem} {tokens} at {origin}, {size}{advice}"))
}

/// Checks a given size against the trace as a whole. A few stray rows are left to [`fit`].
fn confirm(rows: &[Row], given: u32, log: &Log<'_>) -> Result<Tail, WorkloadError> {
    let (fitting, tail) = match consensus(rows) {
        Some((sizes, tail)) if sizes.contains(&given) => return Ok(tail),
        Some((sizes, tail)) => (pick(&sizes), tail),
        None => (most_popular(rows, Some(given)), Tail::Named),
    };
    match rows.iter().find(|row| !allows(row, given, tail)).filter(|_| fitting != given) {
        None => Ok(tail),
        Some(row) => {
            let advice =
                format!("; a block_size of {fitting} fits, or leave it out to have it inferred");
            Err(log.error(row.location, misfit(row, given, "the given block size", &advice)))
        }
    }
}

fn infer(rows: &[Row], log: &mut Log<'_>) -> (u32, BlockSizeSource, Tail) {
    if rows.iter().all(|row| allowed(row, Tail::Named).is_none()) {
        log.warn(format!("no row has both hash_ids and input_length, so an id was taken as {USUAL} tokens; set block_size to be sure"));
        return (USUAL, BlockSizeSource::Assumed, Tail::Named);
    }
    let Some((sizes, tail)) = consensus(rows) else {
        return (most_popular(rows, None), BlockSizeSource::Inferred, Tail::Named);
    };
    let size = pick(&sizes);
    if !size.is_power_of_two() && sizes.start() < sizes.end() {
        let (low, high) = sizes.into_inner();
        log.warn(format!("any block size from {low} to {high} fits the rows, and {size} was taken; set block_size to be sure"));
    }
    (size, BlockSizeSource::Inferred, tail)
}

/// The sizes that every row allows, if there are any.
fn consensus(rows: &[Row]) -> Option<(Sizes, Tail)> {
    let common = |tail| {
        let ranges = rows.iter().filter_map(|row| allowed(row, tail));
        ranges.fold(1..=u32::MAX, |a, b| *a.start().max(b.start())..=*a.end().min(b.end()))
    };
    [Tail::Named, Tail::Unnamed]
        .into_iter()
        .map(|tail| (common(tail), tail))
        .find(|(sizes, _)| !sizes.is_empty())
}

/// The size that most rows allow; `favourite`, or else the earliest proposed, wins a tie.
fn most_popular(rows: &[Row], favourite: Option<u32>) -> u32 {
    let ranges =
        rows.iter().filter_map(|row| allowed(row, Tail::Named)).filter(|sizes| !sizes.is_empty());
    let proposed = favourite.into_iter().chain(ranges.take(PROPOSALS).map(|sizes| pick(&sizes)));
    let misfits = |&size: &u32| rows.iter().filter(|row| !allows(row, size, Tail::Named)).count();
    proposed.min_by_key(misfits).unwrap_or(USUAL)
}

fn allows(row: &Row, size: u32, tail: Tail) -> bool {
    allowed(row, tail).is_none_or(|sizes| sizes.contains(&size))
}

/// Nothing, if the row has no say.
fn allowed(row: &Row, tail: Tail) -> Option<Sizes> {
    let ids = row.ids.len() as u32;
    let tokens = row.input.filter(|&tokens| tokens > 0 && ids > 0)?;
    let tail = if row.details().output_ids > 0 { Tail::Either } else { tail };
    let least = if tail == Tail::Named { tokens.div_ceil(ids) } else { tokens / (ids + 1) + 1 };
    let most = match tail {
        Tail::Unnamed => tokens / ids,
        _ => (tokens - 1).checked_div(ids - 1).unwrap_or(u32::MAX),
    };
    Some(least..=most)
}

/// The likeliest of `sizes`: the usual one, a power of two, or else the roundest.
fn pick(sizes: &Sizes) -> u32 {
    let least = *sizes.start();
    let round = [1000, 100, 10].map(|step| least.next_multiple_of(step));
    [USUAL, least.next_power_of_two()]
        .into_iter()
        .chain(round)
        .find(|size| sizes.contains(size))
        .unwrap_or(least)
}
