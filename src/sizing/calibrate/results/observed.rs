//! What a benchmark tool saw, whichever it was, and the simulation that repeats it.

use rand_distr::{Distribution, Gamma};

use crate::base::random;
use crate::base::text::{count, millis, plural, sanitize, truncate};
use crate::base::time::{Nanos, from_ms};
use crate::scenario::{EngineKind, MAX_REQUEST_TOKENS, Scenario};
use crate::sizing::calibrate::benchmark::{Benchmark, Figure, Load, Measurement, Served};
use crate::sizing::calibrate::engine_of;
use crate::timing::{Deployment, MODELS};

const MAX_REQUESTS: f64 = 1e6;
/// With more tokens than this for each gap, a stream came in chunks. So it did if the median gap is
/// this many times the mean for a token, which passes with a prefill otherwise lift above it.
const CHUNKED: f64 = 1.5;

#[derive(Default)]
pub struct Observed {
    pub model: Option<String>,
    pub engine: Option<EngineKind>,
    pub tensor_parallel: Option<u64>,
    /// The requests a second that were asked for, and the shape of the gaps' gamma distribution.
    pub rate: Option<f64>,
    pub burstiness: Option<f64>,
    pub concurrency: Option<f64>,
    /// The requests a second that were served.
    pub throughput: Option<f64>,
    pub failed: usize,
    /// Those that were served, if the file lists them.
    pub requests: Vec<Request>,
    pub means: Means,
    /// Between two chunks of a stream.
    pub median_gap_ms: Option<f64>,
    /// How many such gaps the listed requests had, if that is known.
    pub gaps: usize,
    /// How to get a file that lists the requests.
    pub for_details: &'static str,
}

#[derive(Clone, Copy, Default)]
pub struct Request {
    pub start_seconds: Option<f64>,
    pub input_tokens: u32,
    pub output_tokens: u32,
    pub cached_tokens: Option<u32>,
    pub ttft_ms: Option<f64>,
    pub tpot_ms: Option<f64>,
}

/// Over the requests that were served.
#[derive(Default)]
pub struct Means {
    pub requests: f64,
    pub input_tokens: f64,
    pub output_tokens: f64,
    pub cached_tokens: Option<f64>,
    pub ttft_ms: Option<f64>,
    pub median_ttft_ms: Option<f64>,
    pub tpot_ms: Option<f64>,
}

impl Observed {
    pub fn benchmark(
        mut self,
        label: &str,
        server: &Scenario,
        warnings: &mut Vec<String>,
    ) -> Result<Benchmark, String> {
        let mut notes = self.mismatches(server);
        let listed = self.requests.len();
        self.requests.retain(|request| request.input_tokens > 0 && request.output_tokens > 0);
        self.failed += listed - self.requests.len();
        if self.requests.is_empty() {
            self.requests = self.mean_requests()?;
            notes.push(format!("every request is given the mean lengths; {}", self.for_details));
        }
        if self.requests.iter().any(|r| r.input_tokens.max(r.output_tokens) > MAX_REQUEST_TOKENS) {
            return Err(format!("a request has more than {} tokens", count(MAX_REQUEST_TOKENS)));
        }
        if self.failed > 0 {
            notes.push(format!(
                "left out {}",
                plural(self.failed as u64, "failed or unfinished request")
            ));
        }
        let start = |request: &Request| request.start_seconds.unwrap_or(0.0);
        self.requests.sort_by(|a, b| start(a).total_cmp(&start(b)));

        let mut scenario = server.clone();
        let arrivals = self.arrivals(&mut scenario, &mut notes)?;
        let requests = arrivals.into_iter().zip(&self.requests);
        let mut load = Load::served(requests.map(|(at, r)| (at, r.input_tokens, r.output_tokens)));
        // Each hits as much of one prefix as it did, and the first brings that into the cache.
        let cached = |index: usize| self.requests[index].cached_tokens.unwrap_or(0);
        if let Some(most) = (0..self.requests.len()).map(cached).max().filter(|&most| most > 0) {
            load.share(|index, input| {
                (0, if index == 0 { most } else { cached(index) }.min(input))
            });
        }
        let measurements = self.measurements(&mut notes)?;
        warnings.extend(notes.into_iter().map(|note| format!("{label}: {note}")));
        Ok(Benchmark { label: label.into(), scenario, load, measurements })
    }

    /// How the server that it measured differs from the scenario's.
    fn mismatches(&self, server: &Scenario) -> Vec<String> {
        let Ok(ours) = Deployment::new(&server.timing) else { return Vec::new() };
        let model = self.model.as_deref().filter(|name| !name.is_empty()).and_then(|name| {
            let (name, verdict) = match MODELS.find(name) {
                Some(theirs) if theirs.spec != *ours.model => (theirs.name.clone(), "is not"),
                None if MODELS.find(ours.model_name).is_some() => {
                    (truncate(&sanitize(name), 80).into_owned(), "is not known to be")
                }
                _ => return None,
            };
            let ours = ours.model_name;
            Some(format!(
                "it measured {name}, which {verdict} the scenario's model, {ours}; see timing.model"
            ))
        });
        let engine = self.engine.filter(|&theirs| theirs != engine_of(server));
        let gpus = self.tensor_parallel.filter(|&theirs| theirs != u64::from(ours.gpus));
        let differences = [
            model,
            engine
                .map(|_| "it measured another engine than the scenario's; see engine.kind".into()),
            gpus.map(|gpus| {
                format!("its server had a tensor_parallel of {gpus}, not {}", ours.gpus)
            }),
        ];
        differences.into_iter().flatten().collect()
    }

    fn mean_requests(&self) -> Result<Vec<Request>, String> {
        let Means { requests, input_tokens, output_tokens, .. } = self.means;
        if requests.is_nan() || requests < 1.0 {
            return Err(
                "every request in it failed; see why in its errors, and benchmark again".into()
            );
        }
        if requests > MAX_REQUESTS {
            return Err(format!("it has over {} requests, the limit", count(MAX_REQUESTS as u64)));
        }
        let [input_tokens, output_tokens] =
            [input_tokens, output_tokens].map(|mean| mean.round() as u32);
        if input_tokens == 0 || output_tokens == 0 {
            return Err(format!(
                "it does not say how long its requests were; {}",
                self.for_details
            ));
        }
        let cached_tokens = self.means.cached_tokens.map(|mean| mean.round() as u32);
        let request = Request { input_tokens, output_tokens, cached_tokens, ..Request::default() };
        Ok(vec![request; requests as usize])
    }

    /// For a closed loop these are all 0, and `scenario` is given its concurrency.
    fn arrivals(
        &self,
        scenario: &mut Scenario,
        notes: &mut Vec<String>,
    ) -> Result<Vec<Nanos>, String> {
        const LATEST_SECONDS: f64 = 1e7;
        let starts: Option<Vec<f64>> = self.requests.iter().map(|r| r.start_seconds).collect();
        let rate = self.rate.filter(|rate| (1e-6..1e9).contains(rate));
        let clients = self.concurrency.map(|limit| limit as u32).filter(|&limit| limit > 0);
        // The limit on concurrency, and not the rate, may have decided when requests were sent.
        let is_held_back =
            |rate| clients.is_some() && self.throughput.is_some_and(|done| done < 0.8 * rate);
        match (starts, rate) {
            (Some(starts), _) if rate.is_some() || clients.is_none() => {
                let since_first = |start: &f64| (start - starts[0]).min(LATEST_SECONDS);
                Ok(starts.iter().map(|start| from_ms(since_first(start) * 1e3)).collect())
            }
            (_, Some(rate)) if !is_held_back(rate) => {
                notes.push(
                    "it has no start times, so arrivals are drawn at its request rate".into(),
                );
                self.drawn_arrivals(rate, scenario.seed)
            }
            _ => {
                scenario.workload.concurrency = clients;
                Ok(vec![0; self.requests.len()])
            }
        }
    }

    /// As the tools do it: gaps from a gamma distribution, scaled to give the exact rate.
    fn drawn_arrivals(&self, rate: f64, seed: u64) -> Result<Vec<Nanos>, String> {
        let count = self.requests.len();
        let gamma = Gamma::new(self.burstiness.unwrap_or(1.0).min(1e6), 1.0)
            .map_err(|_| "burstiness must be above 0")?;
        let mut stream = random::stream(seed, "benchmark arrivals", 0);
        let times = std::iter::successors(Some(0.0), |time| Some(time + gamma.sample(&mut stream)));
        let times: Vec<f64> = times.take(count + 1).collect();
        let ms_per_unit = count as f64 * 1e3 / rate / times[count];
        Ok(times[..count].iter().map(|time| from_ms(time * ms_per_unit)).collect())
    }

    fn measurements(&self, notes: &mut Vec<String>) -> Result<Vec<Measurement>, String> {
        let served = |request: &Request| {
            Some(Served {
                input_tokens: request.input_tokens,
                ttft_ms: request.ttft_ms?,
                tpot_ms: request.tpot_ms.filter(|ms| ms.is_normal()),
            })
        };
        let served: Vec<Served> = self.requests.iter().filter_map(served).collect();
        let lengths = served.iter().map(|request| request.input_tokens);
        let lengths_vary = lengths.clone().max() > lengths.min().map(|least| least * 2);
        let by_length = |figure: Figure| figure.of(&served).filter(|_| lengths_vary);
        let tpot = Figure::MeanTpot.of(&served).or(self.means.tpot_ms);
        let mut median_itl = self.median_gap_ms;
        let tokens: f64 = self.requests.iter().map(|r| f64::from(r.output_tokens - 1)).sum();
        let is_chunked = |gap: &mut f64| match self.gaps {
            0 => tpot.is_some_and(|tpot| *gap > CHUNKED * tpot),
            gaps => tokens > CHUNKED * gaps as f64,
        };
        if let Some(gap) = median_itl.take_if(is_chunked) {
            notes.push(format!(
                "its median gap of {} is between chunks of several tokens, and is not fitted",
                millis(gap)
            ));
        }
        let measurements: Vec<_> = [
            (Figure::MeanTtft, Figure::MeanTtft.of(&served).or(self.means.ttft_ms), 0.5),
            (Figure::MedianTtft, Figure::MedianTtft.of(&served).or(self.means.median_ttft_ms), 0.5),
            (Figure::ShortTtft, by_length(Figure::ShortTtft), 0.5),
            (Figure::LongTtft, by_length(Figure::LongTtft), 0.5),
            (Figure::MeanTpot, tpot, 1.0),
            (Figure::MedianItl, median_itl, 1.0),
        ]
        .into_iter()
        .filter_map(|(figure, ms, weight)| Some(Measurement { figure, ms: ms?, weight }))
        .filter(|measurement| (1e-6..1e12).contains(&measurement.ms))
        .collect();
        if measurements.is_empty() {
            return Err(
                "it has no TTFT and no time between tokens; benchmark with streaming".into()
            );
        }
        Ok(measurements)
    }
}
