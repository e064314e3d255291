//! How far an answer can be counted on beyond the runs that found it.

use crate::base::text::percent;
use crate::sizing::search::{Judgement, Trial};

/// Any timing is off by more than this.
const LEAST_HEADROOM: f64 = 0.02;

#[derive(Clone, Debug, serde::Serialize)]
pub struct Firmness {
    pub firm: bool,
    pub seeds: usize,
    pub seeds_met: usize,
    /// The share of its bound that the worst figure of any seed leaves.
    pub headroom: f64,
    /// The same in sentences.
    pub reason: String,
}

impl Firmness {
    /// `doubts` are clauses on what else was seen to be unsteady.
    pub(super) fn new(answer: &Judgement, mut doubts: Vec<String>) -> Self {
        let excesses: Vec<f64> = answer.trials.iter().map(Trial::excess).collect();
        let (seeds, seeds_met) = (excesses.len(), answer.seeds_met());
        let headroom = 1.0 - answer.excess();
        let spare = percent(headroom);
        let evidence = match seeds {
            _ if seeds_met < seeds => {
                doubts.insert(0, "nothing that was tried meets it on every seed".into());
                format!("It meets the objective on {seeds_met} of {seeds} seeds.")
            }
            1 => {
                doubts.insert(0, "one seed shows nothing of the others".into());
                format!("It meets the objective with {spare} to spare.")
            }
            _ if excesses.iter().all(|&excess| excess == excesses[0]) => format!(
                "It meets the objective with {spare} to spare, alike on all {seeds} seeds: other \
                 traffic would be a harder test."
            ),
            _ => {
                if answer.risk() > 1.0 {
                    doubts.insert(0, "the seeds differ enough that another may miss".into());
                }
                format!(
                    "It meets the objective on all {seeds} seeds, with {spare} or more to spare."
                )
            }
        };
        if seeds_met == seeds && headroom < LEAST_HEADROOM {
            doubts.push("it has next to no room".into());
        }
        let reason = match doubts.is_empty() {
            true => evidence,
            false => format!("{evidence} The edge is not firm: {}.", doubts.join("; ")),
        };
        Self { firm: doubts.is_empty(), seeds, seeds_met, headroom, reason }
    }
}
