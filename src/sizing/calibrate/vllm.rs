//! The JSON of `vllm bench serve --save-result`. Its lists of times are in seconds.

use rand_distr::{Distribution, Gamma};
use serde::Deserialize;
use serde_json::Value;

use super::benchmark::{Benchmark, Figure, Load, Measurement, Served, median};
use crate::base::random;
use crate::base::time::{Nanos, from_ms};
use crate::scenario::{MAX_REQUEST_TOKENS, Scenario};
use crate::timing::{Deployment, MODELS};

const MAX_REQUESTS: u64 = 1_000_000;

#[derive(Default, Deserialize)]
#[serde(default)]
struct BenchResult {
    model_id: Option<String>,
    /// A number, or "inf".
    request_rate: Value,
    burstiness: Option<f64>,
    max_concurrency: Option<u32>,
    request_throughput: Option<f64>,
    completed: u64,
    total_input_tokens: u64,
    total_output_tokens: u64,
    mean_ttft_ms: Option<f64>,
    median_ttft_ms: Option<f64>,
    mean_tpot_ms: Option<f64>,
    median_itl_ms: Option<f64>,
    // The rest needs `--save-detailed`, and `start_times` a recent vLLM.
    input_lens: Vec<u32>,
    output_lens: Vec<u32>,
    ttfts: Vec<f64>,
    itls: Vec<Vec<f64>>,
    start_times: Vec<f64>,
    errors: Vec<Option<String>>,
}

/// One result, or several in a row as `--append-result` writes them.
pub fn parse(
    text: &str,
    name: &str,
    server: &Scenario,
    warnings: &mut Vec<String>,
) -> Result<Vec<Benchmark>, String> {
    // Python writes these two words, which JSON lacks.
    let text = text.replace(": Infinity", ": 1e308").replace(": NaN", ": null");
    let results: Vec<BenchResult> = serde_json::Deserializer::from_str(&text)
        .into_iter()
        .collect::<Result<_, _>>()
        .map_err(|error| format!("not a result of `vllm bench serve`: {error}"))?;
    let label = |index: usize| match results.len() {
        1 => name.to_owned(),
        _ => format!("{name} #{}", index + 1),
    };
    let results = results.iter().enumerate();
    results.map(|(index, result)| result.benchmark(label(index), server, warnings)).collect()
}

impl BenchResult {
    fn benchmark(
        &self,
        label: String,
        server: &Scenario,
        warnings: &mut Vec<String>,
    ) -> Result<Benchmark, String> {
        let mut warn = |text: &str| warnings.push(format!("{label}: {text}"));
        let succeeded = self.succeeded()?;
        let lengths = if self.input_lens.is_empty() {
            warn("every request is given the mean lengths; benchmark with --save-detailed");
            self.mean_lengths()?
        } else {
            succeeded.iter().map(|&at| (self.input_lens[at], self.output_lens[at])).collect()
        };
        if lengths.iter().any(|&(input, output)| input.max(output) > MAX_REQUEST_TOKENS) {
            return Err(format!("a request has more than {MAX_REQUEST_TOKENS} tokens"));
        }
        if succeeded.len() < self.input_lens.len() {
            warn(&format!(
                "{} failed requests are left out",
                self.input_lens.len() - lengths.len()
            ));
        }
        if let Some(theirs) = self.model_id.as_deref().and_then(|id| MODELS.find(id))
            && Deployment::new(&server.timing).is_ok_and(|ours| {
                MODELS.find(ours.model_name).is_some() && ours.model_name != theirs.name
            })
        {
            warn(&format!("it measured {}, which is not the scenario's model", theirs.name));
        }

        let mut scenario = server.clone();
        let arrivals = match self.request_rate.as_f64().filter(|rate| (1e-6..1e9).contains(rate)) {
            Some(_) if !self.start_times.is_empty() => self.recorded_arrivals(&succeeded),
            Some(rate) if !self.is_held_back(rate) => {
                warn("it has no start_times, so arrivals are drawn at its request_rate");
                self.drawn_arrivals(rate, lengths.len(), server.seed)?
            }
            None if self.max_concurrency.is_none() && !self.start_times.is_empty() => {
                self.recorded_arrivals(&succeeded)
            }
            _ => {
                scenario.workload.concurrency = self.max_concurrency.filter(|&limit| limit > 0);
                vec![0; lengths.len()]
            }
        };
        let measurements = self.measurements(&succeeded);
        if measurements.is_empty() {
            return Err("it has neither ttfts and itls, nor mean_ttft_ms and mean_tpot_ms".into());
        }
        let requests = arrivals.into_iter().zip(lengths);
        let load = Load::served(requests.map(|(at, (input, output))| (at, input, output)));
        Ok(Benchmark { label, scenario, load, measurements })
    }

    /// The positions, in the detailed lists, of the requests that were served.
    fn succeeded(&self) -> Result<Vec<usize>, String> {
        let count = self.input_lens.len();
        let optional = [self.ttfts.len(), self.itls.len(), self.start_times.len()];
        if self.output_lens.len() != count || optional.iter().any(|&len| len != 0 && len != count) {
            return Err(
                "input_lens, output_lens, ttfts, itls and start_times differ in length".into()
            );
        }
        let has_error = |at: usize| matches!(self.errors.get(at), Some(Some(e)) if !e.is_empty());
        let succeeded: Vec<usize> = (0..count)
            .filter(|&at| self.input_lens[at] > 0 && self.output_lens[at] > 0 && !has_error(at))
            .collect();
        if count > 0 && succeeded.is_empty() {
            return Err("every request in it failed".into());
        }
        Ok(succeeded)
    }

    fn mean_lengths(&self) -> Result<Vec<(u32, u32)>, String> {
        if !(1..=MAX_REQUESTS).contains(&self.completed) || self.total_input_tokens == 0 {
            return Err("it has no input_lens, nor `completed` and total_input_tokens; \
                        write it with `vllm bench serve --save-result --save-detailed`"
                .into());
        }
        let mean = |total: u64| ((total as f64 / self.completed as f64).round() as u32).max(1);
        let lengths = (mean(self.total_input_tokens), mean(self.total_output_tokens));
        Ok(vec![lengths; self.completed as usize])
    }

    /// Whether the limit on concurrency, and not the rate, decided when requests were sent.
    fn is_held_back(&self, rate: f64) -> bool {
        self.max_concurrency.is_some()
            && self.request_throughput.is_some_and(|done| done < 0.8 * rate)
    }

    fn recorded_arrivals(&self, succeeded: &[usize]) -> Vec<Nanos> {
        const LATEST_SECONDS: f64 = 1e7;
        let starts = succeeded.iter().map(|&at| self.start_times[at]);
        let first = starts.clone().fold(f64::INFINITY, f64::min);
        starts.map(|start| from_ms((start - first).min(LATEST_SECONDS) * 1e3)).collect()
    }

    /// As the benchmark does it: gaps from a gamma distribution, scaled to give the exact rate.
    fn drawn_arrivals(&self, rate: f64, count: usize, seed: u64) -> Result<Vec<Nanos>, String> {
        let gamma = Gamma::new(self.burstiness.unwrap_or(1.0).min(1e6), 1.0)
            .map_err(|_| "burstiness must be above 0")?;
        let mut stream = random::stream(seed, "benchmark arrivals", 0);
        let times = std::iter::successors(Some(0.0), |time| Some(time + gamma.sample(&mut stream)));
        let times: Vec<f64> = times.take(count + 1).collect();
        let ms_per_unit = count as f64 * 1e3 / rate / times[count];
        Ok(times[..count].iter().map(|time| from_ms(time * ms_per_unit)).collect())
    }

    fn measurements(&self, succeeded: &[usize]) -> Vec<Measurement> {
        let gaps = |at: usize| self.itls.get(at).into_iter().flatten().map(|gap| gap * 1e3);
        let served = |&at: &usize| {
            let later_tokens = f64::from(self.output_lens[at] - 1);
            Some(Served {
                input_tokens: self.input_lens[at],
                ttft_ms: self.ttfts.get(at)? * 1e3,
                tpot_ms: Some(gaps(at).sum::<f64>() / later_tokens).filter(|ms| ms.is_normal()),
            })
        };
        let served: Vec<Served> = succeeded.iter().filter_map(served).collect();
        let lengths = served.iter().map(|request| request.input_tokens);
        let lengths_vary = lengths.clone().max() > lengths.min().map(|least| least * 2);
        let by_length = |figure: Figure| figure.of(&served).filter(|_| lengths_vary);
        let median_itl = median(succeeded.iter().flat_map(|&at| gaps(at)));
        [
            (Figure::MeanTtft, Figure::MeanTtft.of(&served).or(self.mean_ttft_ms), 0.5),
            (Figure::MedianTtft, Figure::MedianTtft.of(&served).or(self.median_ttft_ms), 0.5),
            (Figure::ShortTtft, by_length(Figure::ShortTtft), 0.5),
            (Figure::LongTtft, by_length(Figure::LongTtft), 0.5),
            (Figure::MeanTpot, Figure::MeanTpot.of(&served).or(self.mean_tpot_ms), 1.0),
            (Figure::MedianItl, median_itl.or(self.median_itl_ms), 1.0),
        ]
        .into_iter()
        .filter_map(|(figure, ms, weight)| Some(Measurement { figure, ms: ms?, weight }))
        .filter(|measurement| (1e-6..1e12).contains(&measurement.ms))
        .collect()
    }
}
