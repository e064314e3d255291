//! vLLM's Prometheus metrics, for each rank of each worker.

mod names;
mod scrape;
mod text;
mod totals;

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use self::names::{Counter, Measure};
pub use self::scrape::Scrape;
use self::totals::Totals;
use crate::base::time::Nanos;
use crate::engine::Pass;
use crate::event::{Event, Fact, Failure, Needs, Observer, Outcome, RequestRecord, Stage};
use crate::router::Place;
use crate::workload::RequestId;

#[derive(Default)]
pub struct Metrics {
    engines: BTreeMap<Place, Totals>,
    requests: FxHashMap<RequestId, TrackedRequest>,
    /// The choices of one prompt, from when the first of them ends until the last does.
    families: FxHashMap<u64, Family>,
}

/// What a client asked for, beyond what the simulation knows.
#[derive(Clone, Copy)]
pub struct Request {
    /// Its reply ends by itself, not at a limit.
    pub stops: bool,
    /// It is one of `n` choices, which have the same `family`.
    pub n: u32,
    pub family: u64,
}

#[derive(Default)]
struct Family {
    ended: u32,
    completed: u32,
    longest_output: u32,
}

#[derive(Default)]
struct TrackedRequest {
    /// None for a request of a burst.
    asked: Option<Request>,
    input_length: u32,
    cached_tokens: u32,
    /// Those that came up from a lower tier.
    loaded_tokens: u32,
    /// When and where it was first admitted.
    admitted: Option<(Nanos, Place)>,
    /// Where its KV is on its way to.
    deferred_at: Option<Place>,
    last_token: Option<Nanos>,
}

impl TrackedRequest {
    /// The prompt tokens that `place` did not compute, and those of them that it had to fetch.
    fn cached_at(&self, place: Place) -> (u32, u32) {
        let cached = self.cached_tokens.min(self.input_length);
        match self.admitted {
            Some((_, prefill)) if prefill != place => (self.input_length, self.input_length),
            _ => (cached, self.loaded_tokens.min(cached)),
        }
    }
}

impl Metrics {
    pub fn expect(&mut self, id: RequestId, asked: Request) {
        self.requests.entry(id).or_default().asked = Some(asked);
    }

    fn engine(&mut self, place: Place) -> &mut Totals {
        self.engines.entry(place).or_default()
    }

    /// Notes where the request waits for KV, if anywhere.
    fn defer(&mut self, request: RequestId, place: Option<Place>) {
        let Some(progress) = self.requests.get_mut(&request) else { return };
        if let Some(before) = std::mem::replace(&mut progress.deferred_at, place) {
            self.engine(before).deferred -= 1;
        }
        place.into_iter().for_each(|place| self.engine(place).deferred += 1);
    }

    /// A prompt counts on its prefill worker and on its decode worker, as it does in vLLM.
    fn first_token(&mut self, request: RequestId, place: Place, ttft: Nanos) {
        self.engine(place).time(Measure::FirstToken, ttft);
        let Some(progress) = self.requests.get(&request) else { return };
        let prefill = progress.admitted.map(|(_, first)| first).filter(|&first| first != place);
        for place in prefill.into_iter().chain([place]) {
            let (cached, external) = progress.cached_at(place);
            self.engines.entry(place).or_default().count_prompt(
                progress.input_length,
                cached,
                external,
            );
        }
    }

    /// vLLM sees a pass only by its output. So a prompt counts whole in the pass of its first
    /// token, and a pass with no output does not count.
    fn pass_ended(&mut self, at: Nanos, place: Place, pass: &Pass) {
        let (engine, mut tokens) = (self.engines.entry(place).or_default(), 0_u32);
        for work in pass.scheduled.iter().filter(|work| work.emits > 0) {
            let Some(progress) = self.requests.get_mut(&work.request) else { continue };
            engine.count(Counter::GenerationTokens, work.emits);
            let prompt = match progress.last_token.replace(at) {
                None => progress.input_length - progress.cached_at(place).0,
                Some(last) => {
                    engine.time(Measure::TokenGap, at - last);
                    // Only vLLM schedules its drafts as tokens; the others check all, every time.
                    let drafts =
                        if work.drafts > 0 { work.drafts } else { pass.shape.draft_tokens };
                    if work.is_decode && drafts > 0 {
                        engine.drafts.count(drafts, work.emits - 1);
                    }
                    0
                }
            };
            tokens = tokens.saturating_add(prompt + work.emits);
        }
        if tokens > 0 {
            engine.measure(Measure::PassTokens, tokens);
        }
    }

    fn ended(&mut self, record: &RequestRecord) {
        self.defer(record.id, None);
        let TrackedRequest { asked, admitted, .. } =
            self.requests.remove(&record.id).unwrap_or_default();
        let whole_family = self.leave_family(asked, record);
        let is_whole = record.output_length == record.requested_output_length;
        let reason = match record.outcome {
            Outcome::Completed if is_whole && asked.is_some_and(|asked| asked.stops) => "stop",
            Outcome::Completed => "length",
            // vLLM counts neither what it refuses nor what a client gives up on.
            Outcome::Rejected(_) | Outcome::Failed(Failure::Cancelled | Failure::TimedOut) => {
                return;
            }
            _ => "error",
        };
        let Some(engine) = record.place.map(|place| self.engine(place)) else { return };
        engine.count_end(reason);
        if let (Outcome::Completed, Some((admitted, _))) = (record.outcome, admitted) {
            engine.measure_request(record, admitted - record.arrival);
        }
        if let Some((n, longest_output)) = whole_family {
            engine.measure(Measure::Choices, n);
            engine.measure(Measure::MostGenerationTokens, longest_output);
        }
    }

    /// If this was the last of a prompt's choices to complete: their number and longest output.
    fn leave_family(
        &mut self,
        asked: Option<Request>,
        record: &RequestRecord,
    ) -> Option<(u32, u32)> {
        let has_completed = record.outcome == Outcome::Completed;
        let Some(asked) = asked else { return has_completed.then_some((1, record.output_length)) };
        let mut family = self.families.remove(&asked.family).unwrap_or_default();
        family.ended += 1;
        family.completed += u32::from(has_completed);
        family.longest_output = family.longest_output.max(record.output_length);
        let whole = (family.completed == asked.n).then_some((asked.n, family.longest_output));
        if family.ended < asked.n {
            self.families.insert(asked.family, family);
        }
        whole
    }
}

impl Observer for Metrics {
    fn observe(&mut self, at: Nanos, event: &Event<'_>) {
        match *event {
            Event::Arrived { request, spec } => {
                self.requests.entry(request).or_default().input_length = spec.input_length;
            }
            Event::Fact(Fact::Admitted { place, admission, again: false }) => {
                let progress = self.requests.entry(admission.request).or_default();
                (progress.admitted, progress.cached_tokens) = (Some((at, place)), admission.cached);
                let queried = progress.input_length;
                self.engine(place).count(Counter::CacheQueries, queried);
                self.engine(place).count(Counter::CacheHits, admission.cached);
            }
            Event::Fact(Fact::FirstToken { request, place, ttft }) => {
                self.first_token(request, place, ttft)
            }
            Event::Fact(Fact::Preempted { place, .. }) => {
                self.engine(place).count(Counter::Preemptions, 1)
            }
            Event::PassEnded { place, pass } => self.pass_ended(at, place, pass),
            Event::Fact(Fact::Loading { place, load }) => {
                self.requests.entry(load.request).or_default().loaded_tokens = load.tokens;
                self.defer(load.request, Some(place));
            }
            Event::Fact(Fact::TransferStarted { request, to, .. }) => self.defer(request, Some(to)),
            Event::Fact(Fact::Entered { request, stage })
                if !matches!(stage, Stage::Loading | Stage::Transfer) =>
            {
                self.defer(request, None);
            }
            Event::Ended(record) => self.ended(record),
            _ => {}
        }
    }

    fn needs(&self) -> Needs {
        Needs { every_pass: true, ..Needs::default() }
    }
}
