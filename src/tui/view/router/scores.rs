//! How each router's choice is put: the rule that settled it, and the figure that it went by.

use crate::base::text::{number, percent};
use crate::router::{Candidate, Reason, Score};
use crate::tui::widget::format;

/// The rule, in a line that fits 80 columns.
pub fn rule(reason: Reason) -> &'static str {
    use Reason::*;
    match reason {
        OwnPolicy => "a policy of your own chose",
        InTurn => "round_robin: each worker in turn, whatever the cost",
        AtRandom => "random: any worker, whatever the cost",
        FewestInFlight => "least_loaded: the fewest in flight wins, whatever the cost",
        LowestCost => "kv: the lowest cost wins; load adds to it, and overlap takes from it",
        SampledByCost => "kv, with a temperature: a lower cost is likelier to win",
        LocalPrefill => {
            "kv: this decode worker has enough of the prompt to compute the rest itself"
        }
        Imbalanced => "cache_aware: load is uneven, so the fewest in flight wins",
        LongestMatch => {
            "cache_aware: the first to be sent the longest match wins, whatever its load"
        }
        ShortMatch => "cache_aware: no match is long enough, so the fewest in flight wins",
        FewerTokens => {
            "power_of_two: of two drawn, the one with fewer tokens at the last poll wins"
        }
        FewerInFlight => "power_of_two: one of the two is not polled yet, so fewer in flight wins",
        HighestTotal => "llm_d: the highest total wins; queue and KV are as last scraped",
        NextOnRing => "session: the nearest point after the session's hash wins, whatever its load",
        NoSession => "session: this request has none, so the worker sent the fewest lately wins",
        LowestScore => {
            "vllm_dp: the lowest score wins; those sent since the snapshot count as waiting"
        }
        NamedRank => "vllm_dp: the request names its rank",
    }
}

/// The same in two words, for a router that has more than a cost to go by.
pub fn why(reason: Reason) -> Option<&'static str> {
    use Reason::*;
    Some(match reason {
        OwnPolicy | InTurn | AtRandom | FewestInFlight | LowestCost | SampledByCost => return None,
        LocalPrefill => "local prefill",
        Imbalanced => "uneven load",
        LongestMatch => "longest match",
        ShortMatch => "short match",
        FewerTokens => "fewer tokens",
        FewerInFlight => "not polled",
        HighestTotal => "highest total",
        NextOnRing => "next on ring",
        NoSession => "no session",
        LowestScore => "lowest score",
        NamedRank => "named rank",
    })
}

/// The one figure that its router compares. Nothing, if the router has none for it.
pub fn figure(candidate: &Candidate) -> Option<f64> {
    match candidate.score {
        Score::Cost => Some(candidate.cost),
        Score::Match { share } => Some(share.into()),
        Score::Pair { tokens, .. } => tokens.map(|tokens| tokens as f64),
        Score::Weighted { parts, .. } => Some(parts.into_iter().map(f64::from).sum()),
        Score::Ring { distance } => Some(distance.into()),
        Score::Recent { requests } => requests.map(f64::from),
        Score::Queues { total, .. } => Some(total.into()),
    }
}

pub fn figure_text(candidate: &Candidate) -> String {
    format::or_dash(figure(candidate), |figure| match candidate.score {
        Score::Cost => number(figure),
        Score::Match { .. } => percent(figure),
        Score::Ring { .. } => format!("{:.2}%", 100.0 * figure),
        Score::Pair { .. } | Score::Recent { .. } => format::tally(figure as u64),
        Score::Weighted { .. } => in_hundredths(figure),
        Score::Queues { .. } => number(figure),
    })
}

/// llm-d's totals are small, and a hundredth often decides between them.
pub fn in_hundredths(score: f64) -> String {
    if score < 1000.0 { format!("{score:.2}") } else { format::compact(score) }
}

/// Lower for a closer rival of the winner.
pub fn standing(candidate: &Candidate) -> f64 {
    let figure = figure(candidate).unwrap_or(-1.0);
    match candidate.score {
        Score::Match { .. } | Score::Weighted { .. } => -figure,
        Score::Pair { draw: Some(_), .. } => f64::NEG_INFINITY,
        _ => figure,
    }
}
