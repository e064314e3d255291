//! `kvscope plan`.

use std::sync::Arc;

use serde_json::{Map, Value, json};

use super::{ScenarioArgs, console, scenario_args};
use crate::base::text::{number, percent, plural};
use crate::cluster::Setup;
use crate::export::table::labelled;
use crate::sizing::plan::{
    Goal, Plan, Proposal, Question, Setting, TIMING_MARGIN, describe_verdict,
};
use crate::sizing::search::{Effort, Judgement, Search};
use crate::workload::Workload;

const EXAMPLES: &str = "\
Examples:
  kvscope plan mine.yaml --find workers --set slo.ttft_ms=2000
  kvscope plan mine.yaml --find rate --json";

/// Find the fewest workers, or the highest load, that meets the scenario's slo
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    scenario: ScenarioArgs,
    /// What to search for
    #[arg(long, value_enum, default_value = "workers")]
    find: Goal,
    /// The most workers to try, in each pool
    #[arg(long, value_name = "N", default_value_t = 1024, value_parser = clap::value_parser!(u32).range(1..=4096))]
    max_workers: u32,
    /// The answer must hold on this many seeds, from the scenario's own upwards
    #[arg(long, value_name = "N", default_value_t = 10, value_parser = clap::value_parser!(u32).range(1..=1000))]
    seeds: u32,
    /// Print the plan as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    let settings = args.scenario.settings()?;
    let question = Question::new(settings.setup.clone(), args.find, args.max_workers)
        .map_err(|invalid| settings.locate(&invalid))?;
    let loaded = scenario_args::load(&settings)?;
    question.check_workload(&loaded.workload).map_err(|invalid| settings.locate(&invalid))?;

    let effort = Arc::new(Effort::default());
    let search = Search::new(&settings, &loaded.workload, args.seeds, Arc::clone(&effort));
    let plan = console::watch_search(&effort, || question.answer(&search))?;

    let trust = describe_trust(&settings.setup, &loaded.workload, &plan);
    if args.json {
        console::print_json(&to_json(&plan, args.find, &trust))?;
    } else {
        console::print(to_text(&plan, args.find, &trust).trim_end())?;
    }
    anyhow::ensure!(plan.answer.is_some(), "{}", headline(&plan, args.find));
    Ok(())
}

fn headline(plan: &Plan, goal: Goal) -> String {
    match (&plan.answer, goal) {
        (Some(best), Goal::Workers) => {
            let gpus = best.judgement.as_ref().map_or(0, |it| it.candidate.gpus());
            format!("{} ({})", best.setting.describe(), plural(gpus, "GPU"))
        }
        (Some(best), Goal::Rate) if plan.failing.is_empty() => format!(
            "{} or more: this workload is too small to overload the cluster",
            best.setting.describe()
        ),
        (Some(best), Goal::Rate) => best.setting.describe(),
        (None, Goal::Rate) => "no load is light enough: the objective cannot be met".into(),
        (None, Goal::Workers) if plan.is_hopeless => {
            "the objective cannot be met by adding workers: more no longer help".into()
        }
        (None, Goal::Workers) => "no size up to --max-workers meets the objective".into(),
    }
}

fn describe_trust(setup: &Setup, workload: &Workload, plan: &Plan) -> String {
    let mut sentences = vec![setup.trust(workload)];
    let mut outcomes = plan.answer.iter().chain(&plan.failing).flat_map(|t| &t.judgement);
    if outcomes.any(|outcome| outcome.first().report.tally.extrapolated) {
        sentences.push("Some passes lie outside the range that it measured.".into());
    }
    sentences.join(" ")
}

fn to_text(plan: &Plan, goal: Goal, trust: &str) -> String {
    let mut lines = vec![("answer", headline(plan, goal))];
    if let Some(judgement) = plan.answer.as_ref().and_then(|best| best.judgement.as_ref()) {
        let (outcome, report) = (judgement.first(), &judgement.first().report);
        lines.extend(warmup(judgement).map(|warmup| {
            ("warmup", format!("{warmup} at this speed, to leave out the same requests"))
        }));
        lines
            .extend(report.verdicts.iter().map(|verdict| ("objective", describe_verdict(verdict))));
        if let Some(goodput) = report.overall.goodput {
            let (requests, tokens) = (goodput.request_throughput, goodput.output_throughput);
            let rates =
                format!("{} requests/s, {} output tokens/s", number(requests), number(tokens));
            lines.push(("goodput", rates));
        }
        lines.push(("GPU-hours", number(report.gpu_hours)));
        lines.extend(outcome.cost.map(|cost| {
            let (each, output) =
                (cost.cost_per_million_tokens, cost.cost_per_million_output_tokens);
            let [total, each, output] = [cost.cost, each, output].map(number);
            (
                "cost",
                format!(
                    "{total} in all, {each} per million tokens, {output} per million output tokens"
                ),
            )
        }));
    }
    lines.extend(plan.firmness.iter().map(|firmness| ("firmness", firmness.reason.clone())));
    for Proposal { setting, failure, .. } in &plan.failing {
        lines.push((
            "fails",
            format!("{}: {}", setting.describe(), failure.as_deref().unwrap_or_default()),
        ));
    }
    if let Some(sensitivity) = &plan.sensitivity {
        let answer = |setting: Option<Setting>| setting.map_or("none".into(), Setting::describe);
        let (margin, slower, faster) =
            (percent(TIMING_MARGIN), answer(sensitivity.slower), answer(sensitivity.faster));
        lines.push((
            "margin",
            format!("{slower} if passes take {margin} longer; {faster} if {margin} less"),
        ));
    }
    lines.push(("trust", trust.into()));
    lines.iter().map(|(label, text)| labelled(label, 11, text)).collect()
}

fn to_json(plan: &Plan, goal: Goal, trust: &str) -> Map<String, Value> {
    let mut json = Map::new();
    json.insert(if goal == Goal::Workers { "workers" } else { "speedup" }.into(), Value::Null);
    json.extend(plan.answer.iter().flat_map(trial_json));
    let reason = plan.answer.is_none().then(|| {
        let failures = plan.failing.iter().filter_map(|trial| trial.failure.as_deref());
        failures.fold(headline(plan, goal) + ".", |text, failure| text + " " + failure)
    });
    let sensitivity = plan.sensitivity.as_ref().map(|answers| {
        let [slower, faster] =
            [answers.slower, answers.faster].map(|answer| answer.map(setting_json));
        json!({"margin": TIMING_MARGIN, "slower": slower, "faster": faster})
    });
    json.insert("reason".into(), reason.into());
    json.insert("nearest_failing".into(), plan.failing.iter().map(trial_json).collect());
    json.insert("firmness".into(), json!(plan.firmness));
    json.insert("sensitivity".into(), sensitivity.into());
    json.insert("trust".into(), trust.into());
    json
}

fn trial_json(trial: &Proposal) -> Map<String, Value> {
    let mut json = setting_json(trial.setting);
    json.insert("reason".into(), trial.failure.clone().into());
    if let Some(judgement) = &trial.judgement {
        let outcome = judgement.first();
        let goodput = outcome.report.overall.goodput.unwrap_or_default();
        json.extend(object(json!({
            "set": judgement.candidate.set,
        "gpus": judgement.candidate.gpus(),
        "seeds_met": judgement.seeds_met(),
            "gpu_hours": outcome.report.gpu_hours,
            "goodput_request_throughput_rps": goodput.request_throughput,
            "goodput_output_throughput_tok_s": goodput.output_throughput,
        })));
        json.extend(object(json!(outcome.cost)));
        json.extend(warmup(judgement).map(|warmup| ("warmup".into(), json!(warmup))));
        json.insert("report".into(), outcome.report.to_json().into());
    }
    json
}

/// The warm-up that it ran with, if that is not the scenario's.
fn warmup(judgement: &Judgement) -> Option<&str> {
    judgement.candidate.set.iter().find_map(|setting| setting.strip_prefix("warmup="))
}

fn setting_json(setting: Setting) -> Map<String, Value> {
    object(match setting {
        Setting::Workers(workers) => json!({"workers": workers}),
        Setting::Pools { prefill, decode } => {
            json!({"workers": prefill + decode, "prefill_workers": prefill, "decode_workers": decode})
        }
        Setting::Speedup(speedup) => json!({"speedup": speedup}),
        Setting::Concurrency(clients) => json!({"concurrency": clients}),
    })
}

fn object(value: Value) -> Map<String, Value> {
    if let Value::Object(entries) = value { entries } else { Map::new() }
}
