//! The list of requests, ended and in flight.

use super::filter::Filter;
use crate::event::{RequestRecord, Stage};
use crate::live::run::Run;
use crate::live::{ListedRequest, RequestPage, RequestQuery, RequestSort};
use crate::workload::RequestId;

pub fn row(run: &Run, record: &RequestRecord, stage: Option<Stage>) -> ListedRequest {
    let rules = run.recorder.rules();
    let class = rules.class_name(record.class).map(str::to_owned);
    ListedRequest { record: record.clone(), stage, class, missed: rules.missed(record) }
}

/// None if it has not arrived yet, or has been forgotten.
pub fn find(run: &Run, id: RequestId) -> Option<ListedRequest> {
    match run.simulation().request(id) {
        Some(status) => Some(row(run, &status.record, Some(status.stage))),
        None => Some(row(run, run.recorder.records().iter().rfind(|at| at.id == id)?, None)),
    }
}

/// Smaller goes first.
fn sort_key(record: &RequestRecord, query: &RequestQuery) -> u64 {
    let key = match query.sort {
        RequestSort::Latency => !record.latency(),
        RequestSort::Ttft => !record.ttft().unwrap_or(record.latency()),
        RequestSort::Arrival => record.arrival,
        RequestSort::Input => !u64::from(record.input_length),
        RequestSort::Output => !u64::from(record.output_length),
        RequestSort::Cached => !u64::from(record.cached_tokens),
        RequestSort::Preemptions => !u64::from(record.preemptions),
        RequestSort::Worker => record.place.map_or(u64::MAX, |place| place.worker.into()),
    };
    if query.reversed { !key } else { key }
}

/// The rows asked for, and the work that it took. Only they are sorted.
pub fn page(run: &Run, query: &RequestQuery, selected: Option<RequestId>) -> (RequestPage, u64) {
    let (filter, filter_error) = match query.filter.parse::<Filter>() {
        Ok(filter) => (filter, None),
        Err(error) => (Filter::default(), Some(error)),
    };
    let (simulation, ended, rules) =
        (run.simulation(), run.recorder.records(), run.recorder.rules());
    let in_flight: Vec<_> =
        simulation.in_flight().into_iter().filter_map(|id| simulation.request(id)).collect();
    let records = ended.iter().chain(in_flight.iter().map(|status| &status.record));
    let mut longest = 0;
    let mut order = Vec::new();
    for (index, record) in records.enumerate().filter(|(_, at)| filter.accepts(at, rules)) {
        longest = record.latency().max(longest);
        order.push((sort_key(record, query), record.id, index as u32));
    }
    let total = order.len();
    let chosen = selected.and_then(|id| order.iter().find(|entry| entry.1 == id).copied());
    let selected = chosen.map(|chosen| order.iter().filter(|&&entry| entry < chosen).count());
    let (first, shown) = sorted_window(&mut order, &query.rows);
    let rows = shown.iter().map(|&(_, _, index)| match (index as usize).checked_sub(ended.len()) {
        None => row(run, &ended[index as usize], None),
        Some(index) => row(run, &in_flight[index].record, Some(in_flight[index].stage)),
    });
    // A request in flight has no record yet, and making one costs far more than reading one.
    let work = ended.len() as u64 * filter.cost() / 8 + 8 * in_flight.len() as u64;
    (RequestPage { first, rows: rows.collect(), total, selected, longest, filter_error }, work)
}

/// Where `rows` starts once it is cut to fit, and what a full sort would put there.
fn sorted_window<'a, T: Ord>(
    items: &'a mut [T],
    rows: &std::ops::Range<usize>,
) -> (usize, &'a [T]) {
    let end = rows.end.min(items.len());
    let start = rows.start.min(end);
    if end < items.len() {
        items.select_nth_unstable(end);
    }
    if 0 < start && start < end {
        items[..end].select_nth_unstable(start);
    }
    items[start..end].sort_unstable();
    (start, &items[start..end])
}
