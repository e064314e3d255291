//! Routing decisions. History keeps each one's winner; the other candidates come from a replay.

use std::sync::Arc;

use super::inspect::RequestReplay;
use super::requests;
use super::throttle::{Moment, Throttled};
use crate::base::time::Nanos;
use crate::cluster::WorkerStatus;
use crate::event::{Event, Needs, Observer, Role, WorkerState};
use crate::live::history::What;
use crate::live::run::{Player, Run, end_of, start_of};
use crate::live::{DecisionRow, Focus, RouterDetail, Skew};
use crate::router::Candidate;
use crate::workload::RequestId;

/// To follow the newest decision is to run the cluster twice. With more workers than this, a run
/// that is moving shows the winner alone.
const MOST_FOLLOWED: usize = 64;

/// Names a decision.
type Key = (Nanos, RequestId, Role);
type Shown = Option<(DecisionRow, Arc<[Candidate]>)>;

#[derive(Clone, Debug, Default)]
pub struct Decisions {
    shown: Throttled<(Option<RequestId>, Option<Role>), Shown>,
    /// The last replay, kept since the next decision to show is usually the same or a little later.
    last: Option<(Player, Shown)>,
}

/// Catches one request's decision in one role.
struct DecisionCapture {
    request: RequestId,
    role: Role,
    found: Option<(DecisionRow, Arc<[Candidate]>)>,
}

impl Observer for DecisionCapture {
    fn observe(&mut self, at: Nanos, event: &Event<'_>) {
        if let Event::Routed { request, role, decision } = *event
            && (request, role) == (self.request, self.role)
        {
            let routing = DecisionRow::new(at, request, role, decision);
            self.found = Some((routing, decision.candidates.as_slice().into()));
        }
    }

    fn needs(&self) -> Needs {
        Needs { candidates: true, ..Needs::default() }
    }
}

impl Decisions {
    pub fn detail(&mut self, run: &Run, focus: &Focus, now: Moment) -> RouterDetail {
        let (kept, rows) = (&run.state.history.decisions, &focus.decisions);
        let page = kept.iter().rev().skip(rows.start).take(rows.len());
        let workers: Vec<_> = run.simulation().workers().collect();
        let shown = if now.moving && focus.request.is_none() && workers.len() > MOST_FOLLOWED {
            kept.back().map(|newest| (row(run, newest), [newest.chosen].into()))
        } else {
            self.shown.get((focus.request, focus.role), now, || {
                let mut work = 0;
                let wanted = focus.request.and_then(|id| latest_of(run, id, focus.role, &mut work));
                let wanted = wanted.or(kept.back().map(|last| (last.at, last.request, last.role)));
                (wanted.and_then(|wanted| replay(run, &mut self.last, wanted)), work)
            })
        };
        let pools = [Role::Aggregated, Role::Prefill, Role::Decode];
        RouterDetail {
            first: rows.start.min(kept.len()),
            decisions: page.map(|routing| row(run, routing)).collect(),
            total: kept.len(),
            shown,
            skew: pools.into_iter().filter_map(|role| skew(&workers, role)).collect(),
        }
    }
}

/// A request's latest decision in that role, or in any.
fn latest_of(run: &Run, id: RequestId, only: Option<Role>, work: &mut u64) -> Option<Key> {
    let counts = |role| only.is_none_or(|only| only == role);
    let mut kept = run.state.history.decisions.iter();
    if let Some(kept) = kept.rfind(|kept| kept.request == id && counts(kept.role)) {
        return Some((kept.at, id, kept.role));
    }
    let life = RequestReplay::replay(run, &requests::find(run, id)?.record);
    *work = 2 * life.work;
    life.entries.iter().rev().find_map(|entry| match entry.what {
        What::Routed { role, .. } if counts(role) => Some((entry.at, id, role)),
        _ => None,
    })
}

fn replay(run: &Run, last: &mut Option<(Player, Shown)>, wanted: Key) -> Shown {
    let (at, request, role) = wanted;
    if let Some((_, shown @ Some((known, _)))) = &*last
        && (known.at, known.request, known.role) == wanted
    {
        return shown.clone();
    }
    let mut replica = run.replica_from(last.take().map(|(replica, _)| replica), start_of(at));
    replica.run_until(at, &run.inputs, &mut ()).ok()?;
    let mut capture = DecisionCapture { request, role, found: None };
    while capture.found.is_none() {
        replica.step_within(end_of(at), &run.inputs, &mut capture).ok()??;
    }
    let shown = capture.found.map(|(routing, candidates)| (row(run, &routing), candidates));
    *last = Some((replica, shown.clone()));
    shown
}

fn row(run: &Run, routing: &DecisionRow) -> DecisionRow {
    DecisionRow { label: run.simulation().label(routing.request), ..*routing }
}

fn skew(workers: &[WorkerStatus], role: Role) -> Option<Skew> {
    let pool = || workers.iter().filter(|at| at.role == role && at.state == WorkerState::Active);
    let of = |figure: fn(&WorkerStatus) -> f64| {
        let (most, sum) = (pool().map(figure).fold(0.0, f64::max), pool().map(figure).sum::<f64>());
        if sum > 0.0 { most * pool().count() as f64 / sum } else { 1.0 }
    };
    pool().next().map(|_| Skew {
        role,
        routed: of(|worker| worker.counters.routed as f64),
        in_flight: of(|worker| worker.in_flight.into()),
        prefill_tokens: of(|worker| worker.counters.prefill_tokens as f64),
        kv: of(|worker| worker.kv.occupancy()),
    })
}
