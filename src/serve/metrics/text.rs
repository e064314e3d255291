//! Prometheus's text format, as vLLM writes it. The crates for it write OpenMetrics, whose rules
//! for `_total` would change vLLM's names.

use std::fmt::{self, Write};

use super::names::{Counter, FINISH_REASONS, LENGTHS, Measure, PROMPT_SOURCES};
use super::scrape::{Engine, Scrape};
use super::totals::Drafts;

type Gauge = fn(&Engine) -> f64;

const GAUGES: [(&str, &str, Gauge); 3] = [
    ("num_requests_running", "Requests in the batch.", |engine| engine.running as f64),
    ("num_requests_waiting", "Requests in the queue, or waiting for KV.", |engine| {
        engine.waiting as f64 + f64::from(engine.totals.deferred)
    }),
    ("kv_cache_usage_perc", "The share of KV blocks held, 0 to 1.", |engine| engine.kv_usage),
];

type DraftCounter = fn(&Drafts) -> u64;

const DRAFT_COUNTERS: [(&str, &str, DraftCounter); 3] = [
    ("drafts", "How often a request had drafts checked.", |drafts| drafts.checks),
    ("draft_tokens", "The tokens of those drafts.", |drafts| drafts.tokens),
    ("accepted_tokens", "Those of them that were accepted.", |drafts| drafts.accepted.iter().sum()),
];

fn heading(out: &mut String, name: &str, kind: &str, help: &str) -> fmt::Result {
    writeln!(out, "# HELP vllm:{name} {help}\n# TYPE vllm:{name} {kind}")
}

impl Scrape {
    pub fn to_text(&self, model: &str, context: u32) -> Result<String, fmt::Error> {
        let model = model.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n");
        let labels =
            |engine: &Engine| format!("engine=\"{}\",model_name=\"{model}\"", engine.number);
        let engines: Vec<_> = self.0.iter().map(|engine| (labels(engine), engine)).collect();
        let mut out = String::new();
        for (name, help, gauge) in GAUGES {
            heading(&mut out, name, "gauge", help)?;
            for (labels, engine) in &engines {
                writeln!(out, "vllm:{name}{{{labels}}} {:?}", gauge(engine))?;
            }
        }
        let (name, help) =
            ("num_requests_waiting_by_reason", "Waiting requests, by what they lack.");
        heading(&mut out, name, "gauge", help)?;
        for (labels, Engine { waiting, totals, .. }) in &engines {
            writeln!(out, "vllm:{name}{{{labels},reason=\"capacity\"}} {waiting}.0")?;
            writeln!(out, "vllm:{name}{{{labels},reason=\"deferred\"}} {}.0", totals.deferred)?;
        }
        self.write_settings(&mut out)?;
        write_counters(&mut out, &engines)?;
        write_drafts(&mut out, &engines)?;
        write_histograms(&mut out, &engines, context)?;
        Ok(out)
    }

    fn write_settings(&self, out: &mut String) -> fmt::Result {
        heading(out, "cache_config_info", "gauge", "The cache's settings, as labels.")?;
        let all_blocks: u64 = self.0.iter().map(Engine::blocks).sum();
        self.0.iter().try_for_each(|engine| {
            let caching = if engine.caches_prefixes() { "True" } else { "False" };
            let block_size = u64::from(engine.settings.block_size.unwrap_or_default());
            writeln!(
                out,
                "vllm:cache_config_info{{block_size=\"{block_size}\",\
                 enable_prefix_caching=\"{caching}\",engine=\"{}\",kv_cache_size_tokens=\"{}\",\
                 num_gpu_blocks=\"{all_blocks}\"}} 1.0",
                engine.number,
                engine.blocks() * block_size,
            )
        })
    }
}

fn write_counters(out: &mut String, engines: &[(String, &Engine)]) -> fmt::Result {
    for (index, (name, help)) in Counter::ALL.into_iter().enumerate() {
        heading(out, name, "counter", help)?;
        for (labels, engine) in engines {
            writeln!(out, "vllm:{name}{{{labels}}} {}.0", engine.totals.counters[index])?;
        }
    }
    let name = "prompt_tokens_by_source_total";
    heading(out, name, "counter", "Prompt tokens, by where their KV came from.")?;
    for (labels, engine) in engines {
        for (source, count) in PROMPT_SOURCES.into_iter().zip(engine.totals.prompt_sources) {
            writeln!(out, "vllm:{name}{{{labels},source=\"{source}\"}} {count}.0")?;
        }
    }
    heading(out, "request_success_total", "counter", "Requests that have ended.")?;
    for (labels, engine) in engines {
        for (reason, count) in FINISH_REASONS.into_iter().zip(engine.totals.finished) {
            let labels = labels.replacen(',', &format!(",finished_reason=\"{reason}\","), 1);
            writeln!(out, "vllm:request_success_total{{{labels}}} {count}.0")?;
        }
    }
    Ok(())
}

fn write_drafts(out: &mut String, engines: &[(String, &Engine)]) -> fmt::Result {
    let engines = || engines.iter().filter(|(_, engine)| engine.draft_tokens > 0);
    if engines().next().is_none() {
        return Ok(());
    }
    for (name, help, counter) in DRAFT_COUNTERS {
        let name = format!("spec_decode_num_{name}_total");
        heading(out, &name, "counter", help)?;
        for (labels, engine) in engines() {
            writeln!(out, "vllm:{name}{{{labels}}} {}.0", counter(&engine.totals.drafts))?;
        }
    }
    let name = "spec_decode_num_accepted_tokens_per_pos_total";
    heading(out, name, "counter", "Accepted tokens, by their position in the draft.")?;
    for (labels, engine) in engines() {
        for position in 0..engine.draft_tokens as usize {
            let count = engine.totals.drafts.accepted.get(position).unwrap_or(&0);
            writeln!(out, "vllm:{name}{{{labels},position=\"{position}\"}} {count}.0")?;
        }
    }
    Ok(())
}

fn write_histograms(out: &mut String, engines: &[(String, &Engine)], context: u32) -> fmt::Result {
    for (index, (name, help, edges)) in Measure::ALL.into_iter().enumerate() {
        heading(out, name, "histogram", help)?;
        let highest = if edges == LENGTHS { context.into() } else { f64::INFINITY };
        for (labels, engine) in engines {
            let histogram = &engine.totals.histograms[index];
            let (number, model) = labels.split_once(',').unwrap_or_default();
            let mut below = 0;
            for (edge, count) in edges.iter().zip(histogram.counts).filter(|at| *at.0 <= highest) {
                below += count;
                writeln!(out, "vllm:{name}_bucket{{{number},le=\"{edge:?}\",{model}}} {below}.0")?;
            }
            let all: u64 = histogram.counts.iter().sum();
            writeln!(out, "vllm:{name}_bucket{{{number},le=\"+Inf\",{model}}} {all}.0")?;
            writeln!(out, "vllm:{name}_count{{{labels}}} {all}.0")?;
            writeln!(out, "vllm:{name}_sum{{{labels}}} {:?}", histogram.sum)?;
        }
    }
    Ok(())
}
