//! What one engine has counted.

use super::names::{self, Counter, Measure};
use crate::base::time::{Nanos, to_seconds};
use crate::event::RequestRecord;

#[derive(Clone, Default)]
pub struct Totals {
    pub counters: [u64; Counter::ALL.len()],
    /// In the order of `names::FINISH_REASONS`.
    pub finished: [u64; names::FINISH_REASONS.len()],
    /// In the order of `names::PROMPT_SOURCES`.
    pub prompt_sources: [u64; names::PROMPT_SOURCES.len()],
    pub histograms: [Histogram; Measure::ALL.len()],
    pub drafts: Drafts,
    /// The requests that are now waiting for KV to reach this engine.
    pub deferred: u32,
}

#[derive(Clone, Default)]
pub struct Drafts {
    /// How often a request had drafts checked, and how many tokens those were.
    pub checks: u64,
    pub tokens: u64,
    /// By position.
    pub accepted: Vec<u64>,
}

impl Drafts {
    pub fn count(&mut self, tokens: u32, accepted: u32) {
        self.checks += 1;
        self.tokens += u64::from(tokens);
        self.accepted.resize(self.accepted.len().max(accepted as usize), 0);
        self.accepted[..accepted as usize].iter_mut().for_each(|count| *count += 1);
    }
}

#[derive(Clone, Default)]
pub struct Histogram {
    /// The values above the edge before and up to each edge, and last those above all.
    pub counts: [u64; names::MOST_EDGES + 1],
    pub sum: f64,
}

impl Totals {
    pub fn count(&mut self, counter: Counter, more: u32) {
        self.counters[counter as usize] += u64::from(more);
    }

    pub fn measure(&mut self, measure: Measure, value: impl Into<f64>) {
        let (histogram, value) = (&mut self.histograms[measure as usize], value.into());
        histogram.counts[measure.edges().partition_point(|&edge| edge < value)] += 1;
        histogram.sum += value;
    }

    pub fn time(&mut self, measure: Measure, time: Nanos) {
        self.measure(measure, to_seconds(time));
    }

    /// `cached` tokens were not computed here, and `external` of those came from elsewhere.
    pub fn count_prompt(&mut self, length: u32, cached: u32, external: u32) {
        self.count(Counter::PromptTokens, length);
        self.count(Counter::CachedPromptTokens, cached);
        let sources = self.prompt_sources.iter_mut();
        for (count, more) in sources.zip([length - cached, cached - external, external]) {
            *count += u64::from(more);
        }
    }

    pub fn count_end(&mut self, reason: &str) {
        let reasons = self.finished.iter_mut().zip(names::FINISH_REASONS);
        reasons.filter(|&(_, name)| name == reason).for_each(|(count, _)| *count += 1);
    }

    /// A request that completed, after waiting `queued` for its first admission.
    pub fn measure_request(&mut self, record: &RequestRecord, queued: Nanos) {
        self.time(Measure::Latency, record.latency());
        self.time(Measure::QueueTime, queued);
        self.time(Measure::PrefillTime, record.to_first_token.saturating_sub(queued));
        self.time(Measure::DecodeTime, record.to_last_token - record.to_first_token);
        self.time(Measure::InferenceTime, record.to_last_token.saturating_sub(queued));
        self.time(Measure::TimePerToken, record.tpot().unwrap_or(0.0) as Nanos);
        self.measure(Measure::PromptTokens, record.input_length);
        self.measure(Measure::GenerationTokens, record.output_length);
        self.measure(Measure::MaxTokens, record.requested_output_length);
        self.measure(Measure::ComputedTokens, record.input_length - record.cached_tokens);
        self.measure(Measure::Preemptions, record.preemptions);
    }
}
