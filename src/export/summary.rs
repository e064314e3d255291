//! The report for people.

use std::fmt::{self, Display};

use super::table::{Table, labelled};
use crate::base::text::{DASH, count, millis, number, percent, plural, sanitize, truncate};
use crate::cluster::WorkerStatus;
use crate::event::Role;
use crate::kv::Medium;
use crate::report::{Report, Stats, Verdict, phase_title};

/// With more workers than this, the table shows their spread instead of a row for each.
const MAX_WORKER_ROWS: usize = 16;
const MARGIN: usize = 13;

/// A report as text of 80 columns.
pub struct Summary<'a> {
    pub title: &'a str,
    pub report: &'a Report,
}

impl Display for Summary<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let report = self.report;
        writeln!(f, "{}", truncate(&sanitize(self.title), 80))?;
        let lines = |facts: Vec<(&str, String)>| {
            facts.iter().map(|(label, text)| labelled(label, MARGIN, text)).collect::<String>()
        };
        let mut sections = vec![lines(totals(report))];
        sections.extend(tables(report).iter().map(Table::to_string));
        sections.push(lines(findings(report)));
        sections.iter().filter(|text| !text.is_empty()).try_for_each(|text| write!(f, "\n{text}"))
    }
}

pub fn totals(report: &Report) -> Vec<(&'static str, String)> {
    let (tally, all) = (&report.tally, &report.overall);
    let mut ends = [tally.completed, tally.rejected, tally.failed]
        .map(count)
        .into_iter()
        .zip(["completed", "rejected", "failed"])
        .map(|(count, end)| format!("{count} {end}"))
        .collect::<Vec<_>>();
    if tally.in_flight > 0 {
        ends.push(format!("{} in flight", count(tally.in_flight)));
    }
    let mut lines = vec![
        (
            "Requests",
            format!(
                "{} in {}: {}",
                count(tally.arrived),
                millis(report.duration_ms),
                ends.join(", ")
            ),
        ),
        ("Tokens", format!("{} in, {} out", count(all.input_tokens), count(all.output_tokens))),
        (
            "Throughput",
            format!(
                "{} requests/s, {} output tokens/s",
                number(all.request_throughput),
                number(all.output_throughput)
            ),
        ),
    ];
    if let Some(good) = all.goodput {
        let (rate, requests) = (number(good.request_throughput), plural(good.requests, "request"));
        lines.push(("Goodput", format!("{rate} requests/s; {requests} within the objective")));
    }
    if all.completed > 0 {
        lines.push((
            "Prefix hits",
            format!("{} of prompt tokens", percent(all.first_admission_reused_ratio)),
        ));
    }
    lines.push((
        "Preemptions",
        format!(
            "{}; {} recomputed",
            count(report.preemptions),
            plural(report.recomputed_tokens, "token")
        ),
    ));
    if tally.transfers > 0 {
        lines.push((
            "KV transfers",
            format!("{}, carrying {}", count(tally.transfers), gigabytes(tally.transfer_bytes)),
        ));
    }
    if tally.worker_failures > 0 {
        lines.push((
            "Faults",
            format!(
                "{}; {} retried",
                plural(tally.worker_failures, "worker failure"),
                plural(tally.retries, "request")
            ),
        ));
    }
    lines.push((
        "GPU-hours",
        format!("{}, on at most {}", number(report.gpu_hours), plural(tally.max_workers, "worker")),
    ));
    lines
}

/// Those that have any rows.
pub fn tables(report: &Report) -> Vec<Table> {
    let all = [latencies, classes, phases, workers, tiers].map(|table| table(report));
    all.into_iter().filter(|table| table.rows().len() > 1).collect()
}

fn statistic(stats: &Stats, value: f64) -> String {
    if stats.count == 0 { DASH.into() } else { millis(value) }
}

fn latencies(report: &Report) -> Table {
    let all = &report.overall;
    let mut table = Table::new(["Latency", "mean", "median", "p90", "p99", "max"]);
    for (name, stats) in [
        ("TTFT", &all.ttft),
        ("ITL", &report.itl),
        ("TPOT", &all.tpot),
        ("Max gap", &all.max_gap),
        ("End to end", &all.e2e),
    ] {
        let values = [stats.mean, stats.median, stats.p90, stats.p99, stats.max];
        table.row([name.into()].into_iter().chain(values.map(|value| statistic(stats, value))));
    }
    table
}

fn classes(report: &Report) -> Table {
    let header = ["Class", "completed", "lost", "TTFT mean", "TTFT p99", "TPOT p99", "E2E p99"];
    table_of(
        header,
        report.classes.iter().map(|(name, class)| {
            [
                truncate(name, 18).into(),
                count(class.completed),
                count(class.rejected + class.failed),
                statistic(&class.ttft, class.ttft.mean),
                statistic(&class.ttft, class.ttft.p99),
                statistic(&class.tpot, class.tpot.p99),
                statistic(&class.e2e, class.e2e.p99),
            ]
        }),
    )
}

fn phases(report: &Report) -> Table {
    let total: f64 = report.phases.iter().map(|(_, ms)| ms).sum();
    let rows = report.phases.iter();
    let rows =
        rows.map(|&(phase, ms)| [phase_title(phase).into(), millis(ms), percent(ms / total)]);
    table_of(["Time of a request", "mean", "share"], rows)
}

type Column = (fn(&WorkerStatus) -> f64, fn(f64) -> String);

const WORKER_COLUMNS: [Column; 5] = [
    (|worker| worker.counters.routed as f64, number),
    (|worker| worker.counters.busy as f64 / worker.uptime as f64, percent),
    (|worker| worker.counters.cached_tokens as f64 / worker.counters.prompt_tokens as f64, percent),
    (|worker| worker.counters.preemptions as f64, number),
    (|worker| worker.counters.output_tokens as f64, number),
];

fn workers(report: &Report) -> Table {
    let mut table =
        Table::new(["Worker", "requests", "busy", "prefix hits", "preemptions", "output tokens"]);
    if report.workers.len() <= MAX_WORKER_ROWS {
        for worker in &report.workers {
            let role = match worker.role {
                Role::Aggregated => "",
                Role::Prefill => " prefill",
                Role::Decode => " decode",
            };
            let cells = WORKER_COLUMNS.map(|(value, show)| show(value(worker)));
            table.row([format!("w{}{role}", worker.id)].into_iter().chain(cells));
        }
        return table;
    }
    for (name, rank) in [("least", 0.0), ("median", 0.5), ("most", 1.0)] {
        let cells = WORKER_COLUMNS.map(|(value, show)| {
            let mut values: Vec<_> =
                report.workers.iter().map(value).filter(|v| v.is_finite()).collect();
            values.sort_by(f64::total_cmp);
            let index = (values.len().saturating_sub(1) as f64 * rank) as usize;
            show(values.get(index).copied().unwrap_or(f64::NAN))
        });
        table.row(
            [format!("{name} of {}", count(report.workers.len() as u64))].into_iter().chain(cells),
        );
    }
    table
}

fn tiers(report: &Report) -> Table {
    table_of(
        ["KV tier", "blocks held", "written", "read", "tokens hit"],
        report.tiers.iter().map(|tier| {
            let name = match tier.medium {
                Medium::Gpu => "GPU",
                Medium::Host => "host",
                Medium::Disk => "disk",
                Medium::ObjectStore => "object store",
            };
            [
                name.into(),
                count(tier.usage.active + tier.usage.cached),
                gigabytes(tier.traffic.bytes_written),
                gigabytes(tier.traffic.bytes_read),
                count(tier.traffic.hit_tokens),
            ]
        }),
    )
}

pub fn findings(report: &Report) -> Vec<(&'static str, String)> {
    let verdicts = report.verdicts.iter().map(|found| ("Objective", verdict(found)));
    let bottleneck = report.bottleneck.iter().map(|found| {
        (
            "Bottleneck",
            format!("{}: {} Governed by `{}`.", found.name, found.finding(), found.setting),
        )
    });
    verdicts.chain(bottleneck).chain(unfinished(report).map(|it| ("Unfinished", it))).collect()
}

/// A report in mid-run flatters an overloaded cluster, since its slowest requests have not ended.
pub fn unfinished(report: &Report) -> Option<String> {
    let in_flight = report.tally.in_flight;
    (in_flight > 0).then(|| {
        format!("So far: {} in flight, often the slowest, have not ended", count(in_flight))
    })
}

/// Like `MISSED: p99 TTFT is 3.9 s, against 2 s`.
pub fn verdict(verdict: &Verdict) -> String {
    format!("{}: {}", if verdict.met { "met" } else { "MISSED" }, against_bound(verdict))
}

pub fn against_bound(verdict: &Verdict) -> String {
    let measured = match verdict.measured_ms {
        ms if ms.is_infinite() => "unbounded (too many requests were lost)".into(),
        ms => millis(ms),
    };
    format!("{} is {measured}, against {}", verdict.figure(), millis(verdict.bound_ms))
}

fn gigabytes(bytes: u64) -> String {
    format!("{} GB", number(bytes as f64 / 1e9))
}

fn table_of<const N: usize>(header: [&str; N], rows: impl Iterator<Item = [String; N]>) -> Table {
    let mut table = Table::new(header);
    rows.for_each(|row| table.row(row));
    table
}
