//! `workload.synthetic`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Amount, Pause};
use crate::base::time::Duration;

/// Generated traffic. It ends at the first of `requests`, `conversations` and `duration`; with
/// none of them, after the last of `phases`, or else after 1000 requests.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct SyntheticSettings {
    /// How many requests, counting every turn.
    #[serde(alias = "num_requests")]
    pub requests: Option<u32>,
    /// How many conversations.
    #[serde(alias = "sessions", alias = "num_sessions")]
    pub conversations: Option<u32>,
    /// How long new requests or conversations keep arriving.
    pub duration: Option<Duration>,
    /// New requests or conversations each second. Default: 10.
    #[serde(alias = "qps")]
    pub rate: Option<f64>,
    /// How they are spaced. Default: poisson.
    pub arrivals: Option<Arrivals>,
    /// gamma: the shape of the gaps, 0.01 to 1000. 1 is Poisson; less is burstier. Default: 0.5.
    pub smoothness: Option<f64>,
    /// Stretches of different rates, one after another. They repeat until the traffic ends.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub phases: Vec<RatePhase>,
    /// The length of a prompt, its shared prefix included; in a conversation, of the first.
    /// Default: 512.
    pub input_tokens: Option<Amount>,
    /// The length of an output. Default: 128.
    pub output_tokens: Option<Amount>,
    /// Makes prompts start alike. Default: they share nothing.
    pub shared_prefix: Option<SharedPrefix>,
    /// Turns in a conversation. Each prompt repeats all earlier prompts and outputs. Default: 1,
    /// or 2 with `fan_out`.
    #[serde(alias = "turns_per_session")]
    pub turns: Option<Amount>,
    /// The new input of each later request of a conversation. Default: `input_tokens`.
    pub followup_tokens: Option<Amount>,
    /// The wait between the end of one turn and the next. Default: 0.
    pub think_time: Option<Pause>,
    /// Parallel requests between two turns. Each continues the conversation so far, and the next
    /// turn waits for them all and quotes their outputs. Default: 0.
    pub fan_out: Option<Amount>,
    /// Named kinds of traffic, mixed by share. What a class leaves out comes from the keys above.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub classes: Vec<TrafficClass>,
}

impl SyntheticSettings {
    /// Each class with its gaps filled in; without classes, one with no name.
    pub fn resolved_classes(&self) -> Vec<TrafficClass> {
        let resolve = |class: &TrafficClass| TrafficClass {
            input_tokens: class.input_tokens.or(self.input_tokens),
            output_tokens: class.output_tokens.or(self.output_tokens),
            shared_prefix: class.shared_prefix.or(self.shared_prefix),
            turns: class.turns.or(self.turns),
            followup_tokens: class.followup_tokens.or(self.followup_tokens),
            think_time: class.think_time.or(self.think_time),
            fan_out: class.fan_out.or(self.fan_out),
            ..class.clone()
        };
        if self.classes.is_empty() {
            return vec![resolve(&TrafficClass::default())];
        }
        self.classes.iter().map(resolve).collect()
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Arrivals {
    /// Independently, at random.
    #[default]
    Poisson,
    /// Evenly.
    Constant,
    /// With gamma-distributed gaps: see `smoothness`.
    Gamma,
    /// All at once; with `phases`, all those of a phase at its start.
    Burst,
}

/// A stretch of time with its own arrival rate.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RatePhase {
    /// How long it lasts.
    pub duration: Duration,
    /// Arrivals each second; 0 is a lull. Default: the `rate` beside `phases`.
    pub rate: Option<f64>,
    /// The rate moves in a straight line to this at the phase's end.
    pub ramp_to: Option<f64>,
}

/// Prompts start with one of a few prefixes, like system prompts. Give `tokens` or `ratio`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct SharedPrefix {
    /// How many different prefixes. Default: 1.
    pub groups: Option<u32>,
    /// The prefix is this many of the prompt's tokens, or all of a shorter prompt.
    pub tokens: Option<u32>,
    /// The prefix is this share of the prompt, 0 to 1.
    pub ratio: Option<f64>,
    /// synthetic: group k is drawn with weight 1 / k^skew, 0 to 10. Default: 0, evenly.
    pub skew: Option<f64>,
}

impl SharedPrefix {
    /// How much of a prompt of `input_length` is its group's.
    pub fn length(&self, input_length: u32) -> u32 {
        let by_ratio = || (self.ratio.unwrap_or(0.0) * f64::from(input_length)).round() as u32;
        self.tokens.unwrap_or_else(by_ratio).min(input_length)
    }
}

/// A named kind of traffic, with its own rows in the report.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TrafficClass {
    /// How `slo.classes` and `router.queue_classes` refer to it.
    pub name: String,
    /// Its weight among the classes; they need not add up to 1. Default: 1.
    pub share: Option<f64>,
    /// An engine's `priority` policy serves smaller first; the router's queue, larger. Default: 0.
    pub priority: Option<i32>,
    /// In the router's queue, a larger one always goes first. Default: 0.
    pub strict_priority: Option<u32>,
    /// The length of a prompt.
    pub input_tokens: Option<Amount>,
    /// The length of an output.
    pub output_tokens: Option<Amount>,
    /// Makes its prompts start alike. No prefix is shared between classes.
    pub shared_prefix: Option<SharedPrefix>,
    /// Turns in a conversation.
    pub turns: Option<Amount>,
    /// The new input of each later request of a conversation.
    pub followup_tokens: Option<Amount>,
    /// The wait between the end of one turn and the next.
    pub think_time: Option<Pause>,
    /// Parallel requests between two turns.
    pub fan_out: Option<Amount>,
}
