//! Recovers who waited for whom in a Dynamo trace, from its sessions and recorded times.

use rustc_hash::FxHashMap;

use super::links::{Links, Names, sessions};
use crate::trace::log::Log;
use crate::trace::table::{Row, Spawn};
use crate::workload::Trigger;

fn start(row: &Row) -> u64 {
    row.time.unwrap_or(0)
}

pub fn sort(rows: &mut [Row]) {
    rows.sort_by_cached_key(|row| (row.time, row.details().end, row.details().name.clone()));
}

/// `rows` are sorted, and a request only ever waits for an earlier one.
pub fn link(
    rows: &[Row],
    spawns: &[Spawn],
    names: &Names<'_>,
    links: &mut Links,
    log: &mut Log<'_>,
) {
    let sessions = sessions(rows);
    let by_name: FxHashMap<_, _> = sessions.iter().map(|(name, turns)| (name, turns)).collect();
    let spawns: FxHashMap<_, _> =
        spawns.iter().map(|spawn| (&spawn.child_session, spawn)).collect();
    let has_context = |row: &&Row| sessions.is_empty() || row.details().session.is_some();
    let strays = rows.iter().filter(|row| !has_context(row));
    log.warn_of_rows(
        strays.map(|row| row.location),
        "without the agent_context that others have, left to arrive as recorded",
    );
    let is_orphan = |row: &&Row| {
        row.details().parent.as_ref().is_some_and(|parent| !by_name.contains_key(parent))
    };
    log.warn_of_rows(
        rows.iter().filter(is_orphan).map(|row| row.location),
        "whose parent session is not in the trace",
    );
    // Pairs of a request and one whose end it waits for.
    let mut joins = Vec::new();
    for (name, turns) in &sessions {
        links.label(name, turns);
        links.has_later_turns |= turns.len() > 1;
        joins.extend(turns.array_windows().map(|&[before, turn]| (turn, before)));

        let first = turns[0];
        let last =
            turns.iter().copied().max_by_key(|&row| rows[row].details().end).unwrap_or(first);
        let parent =
            turns.iter().find_map(|&row| by_name.get(rows[row].details().parent.as_ref()?));
        let (source, consumer) = match (spawns.get(name), parent) {
            (Some(spawn), _) => {
                (names.row(&spawn.source), spawn.consumer.as_ref().and_then(|name| names.row(name)))
            }
            (None, Some(parent)) => {
                let begun = parent.partition_point(|&row| start(&rows[row]) <= start(&rows[first]));
                let during =
                    parent.partition_point(|&row| start(&rows[row]) < rows[last].details().end);
                (parent[..begun].last().copied(), parent.get(during).copied())
            }
            (None, None) => continue,
        };
        if let Some(source) = source.filter(|&source| source < first) {
            links.add(first, source, Trigger::Arrival, start(&rows[first]) - start(&rows[source]));
        }
        joins.extend(consumer.filter(|&consumer| consumer > last).map(|consumer| (consumer, last)));
    }
    joins.sort_unstable();
    joins.dedup();
    for awaited in joins.chunk_by(|a, b| a.0 == b.0) {
        let latest_end = awaited.iter().map(|&(_, on)| rows[on].details().end).max().unwrap_or(0);
        for &(row, on) in awaited {
            links.add(row, on, Trigger::End, start(&rows[row]).saturating_sub(latest_end));
        }
    }
}
