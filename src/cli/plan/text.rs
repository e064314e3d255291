//! A plan in words.

use crate::base::text::{number, percent, plural};
use crate::export::summary::against_bound;
use crate::export::table::{Table, labelled};
use crate::launch::{Launch, set_arguments};
use crate::sizing::plan::{Goal, Plan, Proposal, Setting, TIMING_MARGIN};
use crate::sizing::search::Judgement;

const MARGIN: usize = 11;

pub fn headline(plan: &Plan, goal: Goal) -> String {
    let Some(best) = &plan.answer else {
        return match goal {
            Goal::Rate => "no load is light enough: the objective cannot be met",
            Goal::Layout => "no layout that was tried meets the objective",
            Goal::Workers if plan.is_hopeless => {
                "the objective cannot be met by adding workers: more no longer help"
            }
            Goal::Workers => "no size up to --max-workers meets the objective",
        }
        .into();
    };
    let gpus = plural(best.candidate().map_or(0, |it| it.gpus()), "GPU");
    let with = if best.changes.is_empty() {
        String::new()
    } else {
        format!(", with {}", best.changes.join(", "))
    };
    match goal {
        Goal::Rate if plan.failing.is_empty() => format!(
            "{} or more{with}: this workload is too small to overload the cluster",
            best.setting.describe()
        ),
        Goal::Rate => format!("{}{with}", best.setting.describe()),
        _ => format!("{} ({gpus}){with}", describe(best, goal)),
    }
}

pub fn describe(proposal: &Proposal, goal: Goal) -> String {
    if goal == Goal::Layout { proposal.layout() } else { proposal.setting.describe() }
}

/// The warm-up that it ran with, if that is not the scenario's.
pub fn warmup(judgement: &Judgement) -> Option<&str> {
    judgement.candidate.set.iter().find_map(|setting| setting.strip_prefix("warmup="))
}

/// What stands under the headline.
pub fn facts(plan: &Plan, goal: Goal) -> Vec<(&'static str, String)> {
    let mut lines = Vec::new();
    if let Some(judgement) = plan.answer.as_ref().and_then(|best| best.judgement.as_ref()) {
        let (trial, report) = (judgement.first(), &judgement.first().report);
        lines.extend(warmup(judgement).map(|warmup| {
            ("warmup", format!("{warmup} at this speed, to leave out the same requests"))
        }));
        lines.extend(report.verdicts.iter().map(|verdict| ("objective", against_bound(verdict))));
        lines.extend(report.overall.goodput.map(|good| {
            let [requests, tokens] = [good.request_throughput, good.output_throughput].map(number);
            ("goodput", format!("{requests} requests/s, {tokens} output tokens/s"))
        }));
        lines.push(("GPU-hours", number(report.gpu_hours)));
        lines.extend(trial.cost.map(|it| {
            let [total, each, output] =
                [it.cost, it.cost_per_million_tokens, it.cost_per_million_output_tokens]
                    .map(number);
            (
                "cost",
                format!(
                    "{total} in all, {each} per million tokens, {output} per million output tokens"
                ),
            )
        }));
    }
    lines.extend(plan.firmness.iter().map(|firmness| ("firmness", firmness.reason.clone())));
    for proposal in &plan.failing {
        let why = proposal.failure.as_deref().unwrap_or_default();
        lines.push(("fails", format!("{}: {why}", describe(proposal, goal))));
    }
    if let Some(sensitivity) = &plan.sensitivity {
        let answer = |setting: Option<Setting>| setting.map_or("none".into(), Setting::describe);
        let (margin, [slower, faster]) =
            (percent(TIMING_MARGIN), [sensitivity.slower, sensitivity.faster].map(answer));
        lines.push((
            "margin",
            format!("{slower} if passes take {margin} longer; {faster} if {margin} less"),
        ));
    }
    lines
}

pub fn runners_up(plan: &Plan, goal: Goal) -> Option<Table> {
    let is_priced =
        plan.alternatives.iter().filter_map(Proposal::candidate).all(|it| it.is_priced());
    let header = ["runner-up", "GPUs"].into_iter().chain(is_priced.then_some("an hour"));
    let mut table = Table::new(header.chain(["to spare", "with"]));
    for proposal in &plan.alternatives {
        let Some(judgement) = &proposal.judgement else { continue };
        let mut row = vec![describe(proposal, goal), judgement.candidate.gpus().to_string()];
        row.extend(judgement.candidate.price_per_hour().filter(|_| is_priced).map(number));
        let name = |change: &String| {
            let (key, value) = change.split_once('=')?;
            let name = key.rsplit('.').next()?;
            match name {
                // It follows from the GPU.
                "gpu_price_per_hour" => None,
                "max_num_batched_tokens" | "chunked_prefill_size" => {
                    Some(format!("budget {value}"))
                }
                "max_num_seqs" => Some(format!("{value} slots")),
                _ => Some(format!("{name}={value}")),
            }
        };
        let with: Vec<_> = proposal.changes.iter().filter_map(name).collect();
        row.extend([percent(1.0 - judgement.excess()), with.join(", ")]);
        table.row(row);
    }
    (!plan.alternatives.is_empty()).then_some(table)
}

/// The arguments that simulate the answer, and the commands that launch it.
pub fn commands(plan: &Plan, goal: Goal) -> Option<String> {
    let answer = plan.answer.as_ref()?.candidate().filter(|_| goal == Goal::Layout)?;
    let launch = Launch::new(&answer.settings.setup);
    Some(format!("# to simulate it, add\n{}\n{launch}", set_arguments(&answer.set)))
}

pub fn to_text(plan: &Plan, goal: Goal, trust: &str) -> String {
    let mut lines = vec![("answer", headline(plan, goal))];
    lines.extend(facts(plan, goal));
    lines.push(("trust", trust.into()));
    let lines = lines.iter().map(|(label, text)| labelled(label, MARGIN, text)).collect();
    let table = runners_up(plan, goal).map(|table| table.to_string());
    [Some(lines), table, commands(plan, goal)].into_iter().flatten().collect::<Vec<_>>().join("\n")
}
