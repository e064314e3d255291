//! Advice in words, for the terminal and the dashboard, and as JSON.

use serde_json::{Value, json};

use super::{Advice, Fix, Room};
use crate::base::text::{millis, number, percent, plural};
use crate::export::summary;
use crate::export::table::labelled;
use crate::launch::set_arguments;
use crate::report::{Report, Verdict};

const MARGIN: usize = 11;

impl Advice {
    /// All of it in one sentence.
    pub fn headline(&self) -> String {
        match (&self.diagnosis, self.fixes.first().filter(|fix| fix.slo_met)) {
            (None, _) => "The objective is met.".into(),
            (Some(found), Some(fix)) => {
                format!("The objective is missed. Cause: {}. Fix: {}.", found.name, fix.title)
            }
            (Some(found), None) => {
                format!("The objective is missed, and no fix meets it. Cause: {}.", found.name)
            }
        }
    }

    /// What stands below the fixes.
    pub fn caveats(&self) -> Vec<(&'static str, String)> {
        let notes = self.notes.iter().map(|note| ("Note", note.clone()));
        notes.chain([("Trust", self.trust.clone())]).collect()
    }

    /// What stands above the fixes, each line with its label.
    pub fn findings(&self) -> Vec<(&'static str, String)> {
        let verdicts = self.report.verdicts.iter();
        let mut lines: Vec<_> = verdicts.map(|it| ("Objective", summary::verdict(it))).collect();
        if !self.assumed.is_empty() {
            let text = format!(
                "The scenario has no objective, so a request is held to about three times its own \
                 work. State yours in place of {}",
                set_arguments(&self.assumed)
            );
            lines.push(("Assumed", text));
        }
        if let Some(found) = &self.diagnosis {
            lines.push(("Cause", format!("{}, governed by `{}`.", found.name, found.setting)));
            lines.push(("Evidence", found.explanation.clone()));
        }
        lines.extend(self.room.as_ref().map(|room| ("Room", room.describe(self.seeds))));
        if self.diagnosis.is_some() && !self.fixes.iter().any(|fix| fix.slo_met) {
            lines.push(("No fix", "Nothing that was tried meets the objective.".into()));
        }
        lines
    }

    /// What stands below a fix's title.
    pub fn details(&self, fix: &Fix) -> Vec<(&'static str, String)> {
        let seeds = match (fix.seeds_met, fix.seeds_run) {
            _ if fix.slo_met => format!(
                "Meets the objective on all {} seeds, at {} of a bound or less.",
                fix.seeds_run,
                percent(fix.excess)
            ),
            (0, _) => "Still misses the objective.".into(),
            (met, run) => {
                format!("Meets the objective on {met} of {} tried.", plural(run as u64, "seed"))
            }
        };
        let gpus = match fix.gpus.cmp(&self.gpus) {
            std::cmp::Ordering::Equal => format!("{}, as now", fix.gpus),
            _ => format!("{}, against {} now", fix.gpus, self.gpus),
        };
        let worse =
            if fix.worse.is_empty() { "nothing measured".into() } else { fix.worse.join("; ") };
        let mut lines = vec![
            ("effect", format!("{}. {seeds}", fix.effect)),
            ("worse", worse),
            ("GPUs", gpus),
            ("try", fix.arguments()),
        ];
        lines.extend((!fix.flags.is_empty()).then(|| ("flags", fix.flags.join(" "))));
        lines
    }

    pub fn to_text(&self) -> String {
        let line = |(label, text): (&str, String)| labelled(label, MARGIN, &text);
        let mut sections = vec![self.findings().into_iter().map(line).collect::<String>()];
        for (number, fix) in (1..).zip(&self.fixes) {
            let details = self.details(fix).into_iter().map(|(label, text)| match label {
                // What is to be copied stays on one line.
                "try" | "flags" => format!("  {label:0$}{text}\n", MARGIN - 2),
                _ => line((&format!("  {label}"), text)),
            });
            let title = line((&fix.label(number), fix.title.clone()));
            sections.push(title + &details.collect::<String>());
        }
        sections.push(self.caveats().into_iter().map(line).collect());
        sections.join("\n")
    }

    pub fn to_json(&self) -> Value {
        let fix = |fix: &Fix| {
            json!({
                "title": fix.title,
                "set": fix.set,
                "slo_met": fix.slo_met,
                "gpus": fix.gpus,
                "flags": fix.flags,
                "effect": fix.effect,
                "worse": fix.worse,
                "seeds_met": fix.seeds_met,
                "seeds_run": fix.seeds_run,
                "longest_gap_ms": fix.report.itl.max,
                "slo": fix.report.to_json()["slo"],
            })
        };
        let room = |room: &Room| {
            json!({
                "seeds_met": room.seeds_met,
                "worst_share_of_bound": room.excess,
                "load": room.load,
                "missed_at_load": room.missed_at,
            })
        };
        let found = self.diagnosis.as_ref();
        json!({
            "slo_met": found.is_none(),
            "cause": found.map(|it| it.cause.key()),
            "setting": found.map(|it| &it.setting),
            "explanation": found.map(|it| it.explanation.clone())
                .or(self.room.as_ref().map(|room| room.describe(self.seeds))),
            "fixes": self.fixes.iter().map(fix).collect::<Value>(),
            "room": self.room.as_ref().map(room),
            "notes": self.notes,
            "assumed": self.assumed,
            "gpus": self.gpus,
            "longest_gap_ms": self.report.itl.max,
            "slo": self.report.to_json()["slo"],
            "seeds": self.seeds,
            "plain_runs": self.plain_runs,
            "trust": self.trust,
        })
    }
}

impl Fix {
    pub fn label(&self, number: usize) -> String {
        format!("{} {number}", if self.slo_met { "Fix" } else { "Nearest" })
    }

    /// Its `--set` arguments, quoted for a shell.
    pub fn arguments(&self) -> String {
        set_arguments(&self.set)
    }
}

impl Room {
    fn describe(&self, seeds: u32) -> String {
        let Some(load) = self.load else {
            return format!(
                "None: it is met on only {} of {seeds} seeds. For advice on the worst, add \
                 --set seed={}.",
                self.seeds_met, self.worst_seed,
            );
        };
        let more = match self.missed_at.map(number) {
            Some(missed) if load == 1.0 => format!("It is missed at {missed} times the load"),
            Some(missed) => {
                format!("It holds at {} times the load, but not at {missed}", number(load))
            }
            None => format!("It still holds at {} times the load", number(load)),
        };
        let share = percent(self.excess);
        format!("On {seeds} seeds, no figure passes {share} of its bound. {more}.")
    }
}

fn measured(verdict: &Verdict) -> String {
    millis(verdict.measured_ms)
}

/// Like `p99 TTFT at 3.9 s`.
pub fn figure(verdict: &Verdict) -> String {
    match verdict.measured_ms.is_finite() {
        true => format!("{} at {}", verdict.figure(), measured(verdict)),
        false => "too many requests lost".into(),
    }
}

/// What became of each bound that either run misses.
pub fn effect(before: &Report, after: &Report) -> String {
    let pairs = before.verdicts.iter().zip(&after.verdicts).filter(|(a, b)| !a.met || !b.met);
    let moved =
        pairs.map(|(from, to)| match (from.measured_ms.is_finite(), to.measured_ms.is_finite()) {
            (true, true) => {
                format!("{} goes from {} to {}", to.figure(), measured(from), measured(to))
            }
            (false, true) => format!("{} is {}, with few requests lost", to.figure(), measured(to)),
            (_, false) => format!("too many requests are lost for {}", to.figure()),
        });
    moved.collect::<Vec<_>>().join(", and ")
}

pub fn capitalised(text: &str) -> String {
    let mut letters = text.chars();
    letters.next().map(|first| first.to_uppercase().chain(letters).collect()).unwrap_or_default()
}

/// `a, b or c`.
pub fn listed(items: &[&str]) -> String {
    match items {
        [most @ .., last] if !most.is_empty() => format!("{} or {last}", most.join(", ")),
        _ => items.concat(),
    }
}
