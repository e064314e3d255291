//! What holds for every scenario. `KVSCOPE_SCENARIOS=100000` tries more of them.

use rayon::prelude::*;
use strum::IntoEnumIterator;

use super::{Run, Watch, random_scenario, simulation};
use crate::base::time::{MILLISECOND, Nanos, SECOND};
use crate::cluster::{RankStatus, RequestStatus, Simulation, Tally, WorkerStatus};
use crate::event::{Event, Needs, Observer, Outcome, Rejection, Role, WorkerState};
use crate::kv::{BlockState, GroupBlocks, TierStatus};
use crate::report::{Recorder, Report};
use crate::router::Reason;

/// Far more than any of these scenarios needs, so reaching either means a livelock.
const MOST_STEPS: u32 = 2_000_000;
const MOST_EVENTS: usize = 200_000;

fn for_each_seed(default: u64, check: impl Fn(u64) + Sync + std::panic::RefUnwindSafe) {
    let count = std::env::var("KVSCOPE_SCENARIOS").map_or(default, |count| count.parse().unwrap());
    let failure = |seed| {
        let panic = std::panic::catch_unwind(|| check(seed)).err()?;
        let text = panic.downcast_ref::<&str>().map(|&text| text.into());
        Some((seed, panic.downcast_ref::<String>().cloned().or(text).unwrap_or_default()))
    };
    if let Some((seed, why)) = (0..count).into_par_iter().find_map_first(failure) {
        let scenario = crate::input::to_yaml(&random_scenario(seed), ".".as_ref()).unwrap();
        panic!("seed {seed}: {why}\n{scenario}");
    }
}

/// The events that do not depend on shortcuts, as text, and the sum of those that do.
#[derive(Default, Debug, PartialEq)]
struct Transcript {
    lines: Vec<String>,
    gap_time: u128,
}

impl Observer for Transcript {
    fn observe(&mut self, at: Nanos, event: &Event<'_>) {
        assert!(self.lines.len() < MOST_EVENTS, "the run does not end");
        match *event {
            Event::TokenGaps { gaps, requests } => {
                self.gap_time += u128::from(gaps.iter().sum::<Nanos>()) * u128::from(requests);
            }
            Event::Arrived { request, .. } => self.lines.push(format!("{at} {request:?}")),
            Event::Ended(record) => self.lines.push(format!("{at} end {:?}", record.id)),
            _ => self.lines.push(format!("{at} {event:?}")),
        }
    }

    fn needs(&self) -> Needs {
        Needs { candidates: true, ..Needs::default() }
    }
}

/// All that can be seen of a run at one moment.
type View =
    (Nanos, u64, Tally, Vec<WorkerStatus>, Vec<RankStatus>, Vec<RequestStatus>, Vec<TierStatus>);

fn view(run: &Simulation) -> View {
    let ranks = run.workers().flat_map(|worker| run.ranks(worker.id, None)).collect();
    let requests = run.in_flight().into_iter().filter_map(|id| run.request(id)).collect();
    (run.now(), run.passes(), run.tally(), run.workers().collect(), ranks, requests, run.tiers())
}

fn assert_blocks_conserved(run: &Simulation) {
    for worker in run.workers() {
        let limits = &run.groups()[worker.group].config;
        for rank in run.ranks(worker.id, None) {
            let (mut active, mut holds, mut cached, mut free) = (0, 0, 0, 0);
            let mut offloading = 0;
            for run in &rank.blocks {
                let blocks = u64::from(run.blocks);
                match run.state {
                    BlockState::Active { holders } => {
                        active += blocks;
                        holds += blocks * u64::from(holders);
                    }
                    BlockState::Offloading => (active, offloading) = (active + blocks, blocks),
                    BlockState::Cached => cached += blocks,
                    BlockState::Free => free += blocks,
                }
            }
            assert_eq!((active, cached, free), (rank.kv.active, rank.kv.cached, rank.kv.free));
            assert_eq!(active + cached + free, u64::from(limits.num_blocks));
            assert_eq!(holds, rank.requests.iter().map(|r| u64::from(r.blocks)).sum::<u64>());
            if limits.layout.is_hybrid() {
                let sum =
                    |of: fn(&GroupBlocks) -> u32| rank.groups.iter().map(of).sum::<u32>().into();
                assert_eq!((active - offloading, cached), (sum(|it| it.held), sum(|it| it.cached)));
            } else {
                assert!(rank.requests.iter().all(|r| r.computed <= r.blocks * limits.block_size));
            }
            assert!(rank.in_flight.len() <= limits.depth() as usize);
        }
    }
}

/// Once the copies in progress end, nothing is held, pinned or booked anywhere.
fn assert_nothing_left(mut run: Simulation) {
    run.set_open_ended(true);
    run.script.scalers = Default::default();
    run.run_until(run.now() + 1000 * SECOND, &mut ()).unwrap();
    for worker in run.workers() {
        assert_eq!((worker.in_flight, worker.kv.active), (0, 0));
        assert_ne!(worker.state, WorkerState::Draining);
    }
    assert!(run.tiers().iter().all(|tier| tier.usage.active == 0 && tier.transfers == 0));
    assert!(run.routers.iter().all(|router| router.is_unloaded()));
    assert!(run.fleet.next_hidden_end().is_none());
}

#[test]
fn every_request_ends_once_and_every_block_is_accounted_for() {
    for_each_seed(200, |seed| {
        let mut run = simulation(&random_scenario(seed));
        let (mut recorder, mut transcript) = (Recorder::new(&run), Transcript::default());
        let mut steps = 0;
        while run.step(&mut (&mut recorder, &mut transcript)).unwrap().is_some() {
            steps += 1;
            assert!(steps < MOST_STEPS, "the run does not end");
            if steps % 7 == 0 {
                assert_blocks_conserved(&run);
            }
        }
        let records = recorder.records();
        let mut ids: Vec<u64> = records.iter().map(|record| record.id.0.into()).collect();
        ids.sort_unstable();
        assert_eq!(ids, (0..run.tally().expected).collect::<Vec<_>>());
        for record in records {
            assert_ne!(record.outcome, Outcome::InFlight);
            assert_eq!(record.phases.iter().map(|(_, time)| time).sum::<Nanos>(), record.latency());
            assert!(record.output_length <= record.requested_output_length);
        }
        let tokens: u64 = records.iter().map(|record| u64::from(record.output_length)).sum();
        let streamed = records.iter().map(|r| u128::from(r.to_last_token - r.to_first_token));
        let emitted: u64 = run.workers().map(|worker| worker.counters.output_tokens).sum();
        assert_eq!((emitted, transcript.gap_time), (tokens, streamed.sum()));
        assert_nothing_left(run);
    });
}

#[test]
fn shortcuts_and_pauses_change_nothing() {
    for_each_seed(200, |seed| {
        let start = simulation(&random_scenario(seed));
        let mut flat_out = Transcript::default();
        let whole = Run::finish(start.clone(), &mut flat_out);

        let (mut stepped, mut paused) = (start.clone(), start);
        let mut by_step = (Recorder::new(&stepped), Transcript::default());
        let mut by_pause = (Recorder::new(&paused), Transcript::default());
        let stride = (3 + seed % 40) * MILLISECOND + seed % 2;
        while !paused.is_finished() {
            let until = paused.next_time().unwrap() + stride;
            paused.run_until(until, &mut by_pause).unwrap();
            while stepped.next_time().is_some_and(|next| next < until) {
                stepped.step(&mut by_step).unwrap();
            }
            stepped.run_until(until, &mut by_step).unwrap();
            assert_eq!(view(&paused), view(&stepped));
            for _ in 0..seed % 3 {
                assert_eq!(paused.step(&mut by_pause), stepped.step(&mut by_step));
            }
            assert_eq!(paused.position(), stepped.position());
        }
        for (run, (recorder, transcript)) in [(stepped, by_step), (paused, by_pause)] {
            assert_eq!(transcript, flat_out);
            assert_eq!(Report::new(&run, &recorder), whole.report);
            assert!(
                recorder
                    .records()
                    .iter()
                    .all(|record| *record == whole.requests[record.id.index()])
            );
        }
    });
}

#[test]
fn two_runs_are_identical_and_another_seed_is_not() {
    let report = |seed| {
        let run = Run::finish(simulation(&random_scenario(seed)), &mut ());
        serde_json::to_string(&run.report.to_json()).unwrap()
    };
    for_each_seed(100, |seed| assert_eq!(report(seed), report(seed)));
    assert_ne!(report(0), report(1));
}

/// The properties above mean little unless the scenarios reach the hard cases.
#[test]
fn the_random_scenarios_reach_every_phase_and_outcome() {
    let finish = |seed| Run::finish(simulation(&random_scenario(seed)), &mut ());
    let runs: Vec<Run> = (0..400).map(finish).collect();
    let records = || runs.iter().flat_map(|run| &run.requests);
    for &phase in crate::event::Phase::ALL {
        assert!(records().any(|record| record.phases[phase] > 0), "{phase:?}");
    }
    for reason in
        ["never fits", "shed", "lost: worker", "lost: no worker", "cancelled", "timed out"]
    {
        let has_reason = |outcome: Outcome| outcome.reason().is_some_and(|r| r.starts_with(reason));
        assert!(records().any(|record| has_reason(record.outcome)), "{reason}");
    }
    assert!(records().any(|record| record.outcome == Outcome::Rejected(Rejection::Saturated)));
    assert!(runs.iter().any(|Run { report, .. }| {
        report.workers[0].role == Role::Prefill
            && report.preemptions > 0
            && report.tiers.iter().any(|tier| tier.traffic.hit_tokens > 0)
    }));
}

#[test]
fn the_random_scenarios_reach_every_rule_of_every_router() {
    let mut seen = Vec::new();
    for seed in 0..200 {
        let mut note = Watch(|_: Nanos, event: &Event<'_>| match event {
            Event::Routed { decision, .. } if !seen.contains(&decision.reason) => {
                seen.push(decision.reason)
            }
            _ => {}
        });
        simulation(&random_scenario(seed)).run(&mut note).unwrap();
    }
    let missed: Vec<_> = Reason::iter().filter(|reason| !seen.contains(reason)).collect();
    assert_eq!(missed, [Reason::OwnPolicy]);
}
