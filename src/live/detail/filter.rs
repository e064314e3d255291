//! The filter of the Requests view.

use crate::condition::{Comparison, Quantity, split_comparison};
use crate::event::RequestRecord;
use crate::report::Rules;

type Figure = fn(&RequestRecord) -> f64;

const FIGURES: &[(&str, Quantity, Figure)] = &[
    ("ttft", Quantity::Time, |record| record.ttft().unwrap_or(record.latency()) as f64),
    ("itl", Quantity::Time, |record| record.tpot().unwrap_or(f64::NAN)),
    ("tpot", Quantity::Time, |record| record.tpot().unwrap_or(f64::NAN)),
    ("max_gap", Quantity::Time, |record| record.max_gap as f64),
    ("e2e", Quantity::Time, |record| record.latency() as f64),
    ("latency", Quantity::Time, |record| record.latency() as f64),
    ("arrival", Quantity::Time, |record| record.arrival as f64),
    ("input", Quantity::Count, |record| record.input_length.into()),
    ("output", Quantity::Count, |record| record.output_length.into()),
    ("cached", Quantity::Count, |record| record.cached_tokens.into()),
    ("preemptions", Quantity::Count, |record| record.preemptions.into()),
];

/// Terms that must all hold.
#[derive(Debug, Default)]
pub struct Filter(Vec<Term>);

#[derive(Debug)]
enum Term {
    Worker(u32),
    Status(String),
    Preempted,
    Missed,
    Compare(Figure, Comparison, f64),
    /// Part of its id, class or session, in lower case.
    Text(String),
}

impl std::str::FromStr for Filter {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        // `ttft > 2s` is one term, however it is spaced.
        let signs = ['<', '>', '='];
        let mut terms: Vec<String> = Vec::new();
        for word in text.to_lowercase().split_whitespace() {
            match terms.last_mut() {
                Some(last) if last.ends_with(signs) || word.starts_with(signs) => *last += word,
                _ => terms.push(word.into()),
            }
        }
        terms.into_iter().map(Term::read).collect::<Result<_, _>>().map(Self)
    }
}

impl Filter {
    pub fn accepts(&self, record: &RequestRecord, rules: &Rules) -> bool {
        self.0.iter().all(|term| term.holds(record, rules))
    }

    /// In units of work for every eight records tested.
    pub fn cost(&self) -> u64 {
        if self.0.iter().any(|term| matches!(term, Term::Text(_))) { 8 } else { 1 }
    }
}

impl Term {
    fn read(word: String) -> Result<Self, String> {
        if let Some((name, comparison, value)) = split_comparison(&word) {
            let Some(&(_, quantity, figure)) = FIGURES.iter().find(|known| known.0 == name) else {
                let names: Vec<_> = FIGURES.iter().map(|known| known.0).collect();
                return Err(format!("compare one of {}", names.join(", ")));
            };
            return Ok(Self::Compare(figure, comparison, quantity.read(value)?));
        }
        if let Some(Ok(worker)) = word.strip_prefix('w').map(str::parse) {
            return Ok(Self::Worker(worker));
        }
        Ok(match word.as_str() {
            "completed" | "rejected" | "failed" | "in_flight" => Self::Status(word),
            "preempt" | "preempted" => Self::Preempted,
            "missed" => Self::Missed,
            _ => Self::Text(word),
        })
    }

    fn holds(&self, record: &RequestRecord, rules: &Rules) -> bool {
        match self {
            Self::Worker(worker) => {
                [record.place, record.prefill_place].iter().flatten().any(|at| at.worker == *worker)
            }
            Self::Status(status) => record.outcome.status() == status,
            Self::Preempted => record.preemptions > 0,
            Self::Missed => rules.missed(record).is_some(),
            Self::Compare(figure, comparison, bound) => comparison.holds(figure(record), *bound),
            Self::Text(text) => {
                let (label, session) =
                    (record.label(), record.turn.as_ref().map(|at| &*at.session));
                let names = [Some(label.as_str()), session, rules.class_name(record.class)];
                names.iter().flatten().any(|name| name.to_lowercase().contains(text))
            }
        }
    }
}
