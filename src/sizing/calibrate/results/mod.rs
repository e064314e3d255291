//! The JSON results of benchmark tools. Each tool's file turns its own into an [`Observed`].

mod aiperf;
mod bench_serve;
mod guidellm;
mod observed;

use std::collections::BTreeMap;

use jiter::serde::JiterDeserializer;
use jiter::{Jiter, JiterResult, Peek};
use serde::de::{DeserializeOwned, IgnoredAny};

pub use self::observed::Observed;
use super::benchmark::Benchmark;
use crate::scenario::Scenario;

/// A file may hold several results: in an array, or one after another.
pub fn parse(
    text: &str,
    name: &str,
    server: &Scenario,
    warnings: &mut Vec<String>,
) -> Result<Vec<Benchmark>, String> {
    let observed = observe(text)?;
    let is_alone = observed.len() == 1;
    let mut benchmarks = Vec::new();
    for (number, observed) in (1..).zip(observed) {
        let label = if is_alone { name.to_owned() } else { format!("{name} #{number}") };
        match observed.and_then(|observed| observed.benchmark(&label, server, warnings)) {
            Ok(benchmark) => benchmarks.push(benchmark),
            Err(why) if is_alone => return Err(why),
            Err(why) => warnings.push(format!("{label}: left out: {why}")),
        }
    }
    Ok(benchmarks)
}

/// Each benchmark in the file, or why it cannot be used.
pub fn observe(text: &str) -> Result<Vec<Result<Observed, String>>, String> {
    let objects = objects(text)?;
    let first = objects.first().ok_or("it holds no result")?;
    let keys: BTreeMap<String, IgnoredAny> = decode(first)?;
    let has = |names: &[&str]| names.iter().any(|name| keys.contains_key(*name));
    if has(&["completed", "input_lens", "mean_ttft_ms"]) {
        objects.iter().map(|object| Ok(bench_serve::read(decode(object)?))).collect()
    } else if has(&["benchmarks"]) {
        let reports = objects.iter().map(|object| decode(object)).collect::<Result<Vec<_>, _>>()?;
        Ok(reports.iter().flat_map(guidellm::read).collect())
    } else if has(&["aiperf_version", "input_config", "request_latency"]) {
        objects.iter().map(|object| Ok(aiperf::read_summary(&decode(object)?))).collect()
    } else if has(&["metadata"]) && has(&["metrics"]) {
        Ok(vec![aiperf::read_records(objects.iter().map(|object| decode(object)))])
    } else if has(&["avg_latency", "elapsed_time"]) {
        Err("this is from `vllm bench latency` or `throughput`, which run no server and measure \
             no TTFT; use `vllm bench serve --save-result --save-detailed`"
            .into())
    } else {
        Err("this is not a result of `vllm bench serve`, SGLang's `bench_serving`, AIPerf or \
             GuideLLM; write one with `vllm bench serve --save-result --save-detailed`"
            .into())
    }
}

/// Python writes `NaN` and `Infinity`, which JSON lacks.
fn decode<T: DeserializeOwned>(object: &str) -> Result<T, String> {
    let mut json = JiterDeserializer::new(object.as_bytes()).with_allow_inf_nan();
    serde_path_to_error::deserialize(&mut json).map_err(|error| error.to_string())
}

fn objects(text: &str) -> Result<Vec<&str>, String> {
    let mut parser = Jiter::new(text.as_bytes()).with_allow_inf_nan();
    let mut objects = Vec::new();
    let mut take = |parser: &mut Jiter<'_>| -> JiterResult<()> {
        let start = parser.current_index();
        parser.next_skip().map(|()| objects.push(&text[start..parser.current_index()]))
    };
    let mut split = || -> JiterResult<()> {
        while parser.finish().is_err() {
            if parser.peek()? != Peek::Array {
                take(&mut parser)?;
                continue;
            }
            let mut next = parser.known_array()?;
            while next.is_some() {
                take(&mut parser)?;
                next = parser.array_step()?;
            }
        }
        Ok(())
    };
    split().map_err(|error| match error.index >= text.trim_end().len() {
        true => {
            format!("the file seems cut off: its JSON never ends, at line {}", text.lines().count())
        }
        false => format!("this is not valid JSON: {}", error.description(&parser)),
    })?;
    Ok(objects)
}
