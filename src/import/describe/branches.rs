//! Which of a script's assignments would run, as far as its own text tells. What it does not tell is
//! taken as with no arguments and an empty environment, and is marked as a guess.

use super::shell::UNKNOWN;

#[derive(Clone, Copy, Default)]
struct Outcome {
    holds: bool,
    is_guess: bool,
}

/// An `if` or a `case`.
#[derive(Default)]
struct Branch {
    /// Of the arm at hand.
    arm: Outcome,
    has_run: bool,
    /// What a `case` matches, and whether a pattern comes next.
    subject: String,
    wants_pattern: bool,
}

#[derive(Default)]
pub struct Branches {
    open: Vec<Branch>,
    last: Outcome,
    /// Whether the command after `&&` or `||` runs.
    gate: Option<Outcome>,
}

impl Branches {
    pub const KEYWORDS: [&'static str; 6] = ["if", "then", "elif", "else", "fi", "esac"];
    /// Deeper ones are taken to run.
    const MOST_OPEN: usize = 64;

    pub fn runs(&self) -> bool {
        self.conditions().all(|it| it.holds)
    }

    pub fn is_guess(&self) -> bool {
        self.conditions().any(|it| it.is_guess)
    }

    fn conditions(&self) -> impl Iterator<Item = Outcome> {
        self.open.iter().take(Self::MOST_OPEN).map(|branch| branch.arm).chain(self.gate)
    }

    pub fn keyword(&mut self, keyword: &str) {
        match (keyword, self.open.last_mut()) {
            ("if", _) => self.open.push(Branch::default()),
            ("then", Some(branch)) => branch.enter(self.last),
            ("else", Some(branch)) => branch.enter(Outcome { holds: true, is_guess: false }),
            ("fi" | "esac", _) => drop(self.open.pop()),
            _ => {}
        }
    }

    /// `end` is the operator after the words.
    pub fn command(&mut self, mut words: &[String], end: &str) {
        if let [case, rest @ ..] = words
            && case == "case"
            && let Some(at) = rest.iter().position(|word| word == "in")
        {
            let subject = rest[..at].concat();
            self.open.push(Branch { subject, wants_pattern: true, ..Branch::default() });
            words = &rest[at + 1..];
        }
        match self.open.last_mut() {
            Some(case) if end == ";;" => (case.arm.holds, case.wants_pattern) = (false, true),
            Some(case) if case.wants_pattern && !words.is_empty() => {
                let (pattern, subject) = (words.concat(), case.subject.replace(UNKNOWN, ""));
                let holds = pattern.split_once('*').map_or(pattern == subject, |(start, end)| {
                    subject.starts_with(start) && subject.ends_with(end)
                });
                if !case.arm.holds {
                    case.enter(Outcome { holds, is_guess: subject != case.subject });
                }
                case.wants_pattern = end != ")";
            }
            _ => {}
        }
        if !words.is_empty() && self.gate.is_none_or(|gate| gate.holds) {
            // A command is expected to work, as `cd` does before `&&`.
            self.last = test(words).unwrap_or(Outcome { holds: true, is_guess: end != "&&" });
        }
        if words.is_empty() && end == "&&" && self.gate.is_none() {
            self.last = Outcome { holds: true, is_guess: false };
        }
        self.gate = match end {
            "&&" => Some(self.last),
            "||" => Some(Outcome { holds: !self.last.holds, ..self.last }),
            _ => None,
        };
    }
}

impl Branch {
    fn enter(&mut self, Outcome { holds, is_guess }: Outcome) {
        let is_guess = self.arm.is_guess || is_guess && !self.has_run;
        self.arm = Outcome { holds: holds && !self.has_run, is_guess };
        self.has_run |= holds;
    }
}

/// None if the words are no test.
fn test(words: &[String]) -> Option<Outcome> {
    let is_bracket = |word: &&String| ["[", "[[", "]", "]]", "test"].contains(&word.as_str());
    [words.first()?, words.last()?].iter().find(|word| is_bracket(word))?;
    let terms: Vec<_> = words.iter().filter(|word| !is_bracket(word)).collect();
    let known: Vec<_> = terms.iter().map(|term| term.replace(UNKNOWN, "")).collect();
    let known: Vec<_> = known.iter().map(String::as_str).collect();
    let (is_negated, known) = known.strip_prefix(&["!"]).map_or((false, &*known), |it| (true, it));
    let holds = match *known {
        ["-z"] => Some(true),
        [] | ["-n"] => Some(false),
        ["-z", text] => Some(text.is_empty()),
        [text] | ["-n", text] => Some(!text.is_empty()),
        [one, "=" | "==" | "-eq", other] => Some(one == other),
        [one, "!=" | "-ne", other] => Some(one != other),
        [one, order, other] => compare(one, order, other),
        _ => None,
    };
    let is_guess = holds.is_none() || terms.iter().any(|term| term.contains(UNKNOWN));
    Some(Outcome { holds: holds.unwrap_or(false) != is_negated, is_guess })
}

fn compare(one: &str, order: &str, other: &str) -> Option<bool> {
    let (one, other): (i64, i64) = (one.parse().ok()?, other.parse().ok()?);
    match order {
        "-gt" => Some(one > other),
        "-ge" => Some(one >= other),
        "-lt" => Some(one < other),
        "-le" => Some(one <= other),
        _ => None,
    }
}
