//! Scaling and faults.

use super::{Run, parse, simulation, with_rows};
use crate::base::time::MILLISECOND;
use crate::event::{Phase, WorkerState};
use crate::workload::RequestId;

fn states(run: &Run) -> Vec<WorkerState> {
    run.report.workers.iter().map(|worker| worker.state).collect()
}

fn reasons(run: &Run) -> Vec<String> {
    run.each(|record| record.outcome.reason().unwrap_or_default())
}

#[test]
fn a_new_worker_is_paid_for_while_it_starts() {
    let rest = "cluster: {startup: 20ms}\nevents: [{at: 10ms, scale_to: 2}]";
    let rows = [(0, 4, 1, ""), (29, 4, 1, ""), (30, 4, 1, ""), (99, 4, 1, "")];
    let run = Run::of(&with_rows(&rows, rest), &[]);
    assert_eq!(run.workers(), [0, 0, 1, 0]);
    assert_eq!(run.report.decode_pool.worker_seconds, 0.1 + 0.09);
    assert!((run.report.gpu_hours * 3600.0 - 0.19).abs() < 1e-12);
}

#[test]
fn a_draining_worker_finishes_what_it_has_and_gets_no_more() {
    let rest = "cluster: {workers: 2}\nevents: [{at: 5ms, scale_to: 1}]";
    let rows = [(0, 4, 1, ""), (0, 4, 20, ""), (9, 4, 1, ""), (9, 4, 50, "")];
    let run = Run::of(&with_rows(&rows, rest), &[]);
    assert_eq!((run.workers(), run.statuses()), (vec![0, 1, 0, 0], vec!["completed"; 4]));
    assert_eq!(states(&run), [WorkerState::Active, WorkerState::Removed]);
    assert_eq!(run.report.workers[1].uptime, 20 * MILLISECOND);
}

#[test]
fn scaling_down_drops_starting_workers_first() {
    let rest = "cluster: {workers: 2, startup: 1s}
events: [{at: 1ms, scale_to: 4}, {at: 2ms, scale_to: 3}]";
    let run = Run::of(&with_rows(&[(0, 4, 9, "")], rest), &[]);
    assert_eq!(
        states(&run)[1..],
        [WorkerState::Active, WorkerState::Starting, WorkerState::Removed]
    );
}

#[test]
fn the_autoscaler_keeps_to_its_target_bounds_and_cooldown() {
    let rest = "cluster: {autoscaler: {target: 2, max: 9, interval: 10ms, cooldown: 0s}}";
    let mut rows = vec![(0, 4, 25, ""); 8];
    rows.push((0, 4, 100, ""));
    let sizes = |setting: &str| {
        let run = Run::of(&with_rows(&rows, rest), &[&format!("cluster.autoscaler.{setting}")]);
        let active = states(&run).into_iter().filter(|&state| state == WorkerState::Active);
        (run.report.tally.max_workers, active.count())
    };
    assert_eq!(sizes("target=2"), (5, 1));
    assert_eq!(sizes("target=3"), (3, 1));
    assert_eq!(sizes("max=4"), (4, 1));
    assert_eq!(sizes("min=2"), (5, 2));
    assert_eq!(sizes("cooldown=1s"), (5, 5));
    assert_eq!(sizes("interval=50ms"), (1, 1));
    assert_eq!(sizes("metric=queue"), (1, 1));
    let by_kv = [
        "cluster.autoscaler={metric: kv, target: 0.25, max: 9, interval: 10ms}",
        "engine.num_gpu_blocks=10",
    ];
    assert_eq!(Run::of(&with_rows(&rows, rest), &by_kv).report.tally.max_workers, 4);
}

#[test]
fn an_autoscaler_takes_no_steps_through_an_idle_week() {
    let rest = "cluster: {autoscaler: {target: 1, max: 2, interval: 1ms}}";
    let week = 7 * 24 * 3_600_000;
    let yaml = with_rows(&[(0, 4, 1, ""), (week, 4, 5, ""), (week, 4, 5, "")], rest);
    let mut run = simulation(&parse(&yaml, &[]));
    (0..100).for_each(|_| drop(run.step(&mut ())));
    assert_eq!((run.is_finished(), run.tally().max_workers), (true, 2));
}

#[test]
fn a_failed_workers_requests_are_retried_or_failed() {
    let rest = "cluster: {workers: 2}\nevents: [{at: 5ms, fail_worker: 0}]";
    let yaml = with_rows(&[(0, 8, 20, "")], rest);
    let run = Run::of(&yaml, &[]);
    let record = &run.requests[0];
    assert_eq!((run.workers(), record.retries, record.output_length), (vec![1], 1, 20));
    assert_eq!((run.ttft_ms(), run.phase_ms(0, Phase::Retry)), (vec![1.0], 1.0));
    assert_eq!(run.report.workers[1].counters.prefill_tokens, 8 + 5);
    for setting in ["faults.on_worker_failure=fail", "faults.max_retries=0"] {
        assert_eq!(reasons(&Run::of(&yaml, &[setting])), ["lost: worker 0 failed"]);
    }
}

#[test]
fn a_worker_recovers_with_an_empty_cache() {
    let rest = "engine: {block_size: 4}
events: [{at: 5ms, fail_worker: 0}, {at: 30ms, recover_worker: 0}]";
    let yaml = with_rows(&[(0, 8, 1, "hash_ids: [1, 2]"), (10, 8, 1, "hash_ids: [1, 2]")], rest);
    let run = Run::of(&yaml, &[]);
    assert_eq!((run.requests[1].cached_tokens, run.phase_ms(1, Phase::NoWorker)), (0, 20.0));
    let never = Run::of(&yaml, &["events=[{at: 5ms, fail_worker: 0}]"]);
    assert_eq!(reasons(&never), ["", "lost: no worker was left to take it"]);
}

#[test]
fn a_slow_worker_stretches_its_passes_until_restored() {
    let rest = "events:
  - {at: 0s, slow_worker: {worker: 0, factor: 3}}
  - {at: 9ms, slow_worker: {worker: 0, factor: 1}}";
    let run = Run::of(&with_rows(&[(0, 4, 10, "")], rest), &[]);
    assert_eq!((run.report.duration_ms, run.phase_ms(0, Phase::SlowWorker)), (16.0, 6.0));
}

#[test]
fn a_client_that_gives_up_frees_its_place() {
    let yaml = |first| with_rows(&[(0, 4, 99, first), (6, 4, 2, "")], "engine: {max_num_seqs: 1}");
    let cases = [
        ("", "faults.timeout=7ms", "timed out"),
        ("", "faults.cancel={share: 1, after: 7ms}", "cancelled by its client"),
        ("cancel_after_ms: 7", "seed=0", "cancelled by its client"),
    ];
    for (row, setting, reason) in cases {
        let run = Run::of(&yaml(row), &[setting]);
        assert_eq!(
            (reasons(&run), run.ttft_ms()),
            (vec![reason.into(), String::new()], vec![1.0, 2.0])
        );
        assert_eq!((run.requests[0].output_length, run.report.overall.output_tokens), (7, 2));
    }
    let by_event = Run::of(&yaml(""), &["events=[{at: 7ms, cancel: r0}]"]);
    assert_eq!(by_event.statuses(), ["failed", "completed"]);
    let from_now_on = Run::of(&yaml(""), &["events=[{at: 1ms, timeout: 7ms}]"]);
    assert_eq!(from_now_on.statuses(), ["completed", "failed"]);
}

#[test]
fn the_given_share_of_clients_cancel() {
    let yaml =
        "workload: {synthetic: {requests: 1000}}\nfaults: {cancel: {share: 0.3, after: 5ms}}";
    assert!((260..340).contains(&Run::of(yaml, &[]).report.overall.failed));
}

#[test]
fn a_full_queue_sheds_at_the_worker_or_at_the_router() {
    let yaml = with_rows(&[(0, 4, 9, ""), (2, 4, 1, ""), (2, 4, 1, ""), (2, 4, 1, "")], "");
    for bound in ["faults.max_queue=2", "events=[{at: 1ms, max_queue: 2}]"] {
        let run = Run::of(&yaml, &[bound]);
        assert_eq!(reasons(&run), ["", "", "", "shed: the queue was at its limit of 2"]);
    }
    let held = Run::of(&yaml, &["faults.max_queue=1", "router.queue_threshold=0"]);
    assert_eq!(held.statuses(), ["completed", "completed", "completed", "rejected"]);
}

#[test]
fn a_stall_is_an_error_that_names_who_waits_for_what() {
    let engine = "engine: {block_size: 4, num_gpu_blocks: 4}";
    let mut run = simulation(&parse(
        &with_rows(&[(0, 4, 1, ""), (5, 12, 1, ""), (5, 4, 1, "")], engine),
        &[],
    ));
    // No scenario can stall, so leak some blocks.
    let path = crate::workload::TokenPath::new(&[], RequestId(99));
    let spec = crate::workload::RequestSpec::new(0, 8, 1, path);
    let (config, output) = (&run.groups()[0].config, (1, Default::default()));
    let leak = crate::engine::Sequence::new((RequestId(99), &spec), 0, output, config);
    let nobody = &mut ();
    let (_, fleet, mut cx) = run.parts(nobody, Default::default());
    fleet.change(crate::router::Place { worker: 0, rank: 0 }, &mut cx, |engine, tiers| {
        engine.await_handoff(leak);
        assert_eq!(engine.reserve(tiers), Some((RequestId(99), 2)));
    });
    let error = run.run(&mut ()).unwrap_err().to_string();
    assert!(error.contains("r1 waits on worker 0 for KV blocks"), "{error}");
    assert!(error.contains("r2 waits on worker 0 for r1 to go first"), "{error}");
}

#[test]
fn shed_requests_do_not_shorten_the_mean_phases() {
    let yaml = with_rows(&[(0, 4, 10, ""); 5], "faults: {max_queue: 2}");
    let report = Run::of(&yaml, &[]).report;
    assert_eq!(report.overall.rejected, 3);
    assert_eq!(report.phases.iter().map(|(_, ms)| ms).sum::<f64>(), report.overall.e2e.mean);
}

#[test]
fn a_first_try_is_not_put_down_to_the_worker_of_the_last() {
    let events = "cluster: {workers: 2}\nevents: [{at: 3ms, fail_worker: 0}]";
    let run = Run::of(&with_rows(&[(0, 4, 10, "")], events), &[]);
    let phases = crate::report::explain(&run.requests[0], &|id| id.label(None));
    let reasons: Vec<&str> = phases.iter().map(|phase| phase.reason.as_str()).collect();
    assert!(reasons[0].contains("on its first worker"), "{reasons:?}");
    assert_eq!(reasons[1], "generated 10 tokens, the last on w1");
}

#[test]
fn the_same_clients_cancel_whatever_the_cluster_and_the_bursts() {
    let yaml = "faults: {cancel: {share: 0.3, after: 1ms}}
engine: {max_num_seqs: 1}
workload: {concurrency: 4, synthetic: {requests: 40, turns: 4, output_tokens: {min: 5, max: 50}}}";
    let statuses = |setting| Run::of(yaml, &[setting]).statuses()[..40].to_vec();
    let alone = statuses("cluster.workers=1");
    assert!(alone.contains(&"failed") && alone.contains(&"completed"));
    assert_eq!(statuses("cluster.workers=4"), alone);
    let burst = "events=[{at: 5ms, burst: {requests: 3, input_tokens: 4, output_tokens: 9}}]";
    assert_eq!(statuses(burst), alone);
}
