//! The words of a shell script's commands, with its own variables filled in. Nothing is run, and
//! the environment of this process is not read.
//!
//! Crates that split words know neither variables nor where a command ends.

use std::collections::{BTreeMap, BTreeSet};

use super::branches::Branches;

/// Stands for what only running the script would tell.
pub const UNKNOWN: char = '\u{fffc}';
/// All that variables may add to one script, in bytes.
const MOST_EXPANDED: usize = 4 << 20;
const MOST_NESTING: usize = 8;

/// Each holds one word, or those of an array.
pub type Variables = BTreeMap<String, Vec<String>>;

pub struct Command<'a> {
    /// Never empty.
    pub words: &'a [String],
    /// Those then in force.
    pub variables: &'a Variables,
    /// A word hangs on a branch or a file that only running the script would settle.
    pub is_guess: bool,
    /// The function that it stands in.
    pub function: Option<&'a str>,
}

/// Calls `found` with each simple command, whether or not its branch would run.
pub fn commands(script: &str, variables: &Variables, found: &mut dyn FnMut(Command<'_>)) {
    let script = mend_pasting(script);
    let (mut lexer, mut function) = (Lexer::new(&script, variables.clone()), None);
    while !lexer.rest.is_empty() {
        lexer.has_guessed = false;
        let (words, end) = lexer.command();
        lexer.branches.command(&words, end);
        match words.iter().map(String::as_str).collect::<Vec<_>>()[..] {
            [] => {}
            [.., name] if end == "()" => function = Some(name.to_owned()),
            ["function", name, "{"] => function = Some(name.to_owned()),
            ["}"] => function = None,
            ["source" | ".", file] if !file.ends_with("activate") => lexer.has_sourced = true,
            _ => {
                let (variables, function) = (&lexer.variables, function.as_deref());
                found(Command { words: &words, variables, is_guess: lexer.has_guessed, function });
            }
        }
    }
}

/// `text` with its variables filled in, as between double quotes.
pub fn expand(text: &str, variables: &Variables) -> String {
    Lexer::new("", variables.clone()).expand(text, 0)
}

/// Undoes what documents and other shells do to a command.
fn mend_pasting(script: &str) -> String {
    let mut mended = String::new();
    let lines = script.lines().map(|line| line.trim_end().replace('\u{a0}', " "));
    for line in lines.filter(|line| !line.trim_start().starts_with("```")) {
        let line = line.replace(['“', '”'], "\"").replace(['‘', '’'], "'");
        let line = format!(" {line}").replace(" –", " --").replace(" —", " --");
        let line = line.strip_prefix(" > ").unwrap_or(&line[1..]);
        let start = line.trim_start();
        if start.starts_with('#') && mended.ends_with("\\\n") {
            continue;
        }
        // No command starts with a flag, so its backslash was lost.
        if start.starts_with('-') && mended.ends_with('\n') && !mended.ends_with("\\\n") {
            mended.insert_str(mended.len() - 1, " \\");
        }
        match line.strip_suffix(" `").or(line.strip_suffix(" ^")) {
            Some(continued) => mended += &format!("{continued} \\\n"),
            None => mended += &format!("{line}\n"),
        }
    }
    mended
}

#[derive(Default)]
struct Lexer<'a> {
    rest: &'a str,
    variables: Variables,
    expanded: usize,
    branches: Branches,
    /// The variables whose value is a guess, and whether the command at hand has used one.
    guesses: BTreeSet<&'a str>,
    has_guessed: bool,
    /// It has read another file, which may set anything.
    has_sourced: bool,
}

/// The words of a command so far.
#[derive(Default)]
struct Words {
    done: Vec<String>,
    open: Option<String>,
}

impl Words {
    fn push(&mut self, text: &str) {
        self.open.get_or_insert_default().push_str(text);
    }

    fn end(&mut self) {
        self.done.extend(self.open.take());
    }

    /// Each piece after the first starts a word.
    fn push_all<'a>(&mut self, pieces: impl Iterator<Item = &'a str>) {
        for (index, piece) in pieces.enumerate() {
            if index > 0 {
                self.end();
            }
            self.push(piece);
        }
    }
}

impl<'a> Lexer<'a> {
    fn new(rest: &'a str, variables: Variables) -> Self {
        Self { rest, variables, ..Self::default() }
    }

    fn next(&mut self) -> Option<char> {
        let next = self.rest.chars().next()?;
        self.rest = &self.rest[next.len_utf8()..];
        Some(next)
    }

    fn eat(&mut self, start: &str) -> bool {
        self.rest.strip_prefix(start).map(|rest| self.rest = rest).is_some()
    }

    /// Takes `end` too.
    fn until(&mut self, end: char) -> &'a str {
        let (before, after) = self.rest.split_once(end).unwrap_or((self.rest, ""));
        self.rest = after;
        before
    }

    /// Up to the bracket that closes one just taken.
    fn bracketed(&mut self, open: char, close: char) -> &'a str {
        let mut depth = 1;
        let end = self.rest.find(|c| {
            depth += i32::from(c == open) - i32::from(c == close);
            depth == 0
        });
        let (inside, after) = self.rest.split_at(end.unwrap_or(self.rest.len()));
        self.rest = after.get(1..).unwrap_or_default();
        inside
    }

    fn skip_blanks(&mut self) {
        while self.eat(" ") || self.eat("\t") || self.eat("\\\n") {}
    }

    /// With the operator that ends it.
    fn command(&mut self) -> (Vec<String>, &'a str) {
        const BEFORE_ASSIGNMENTS: [&str; 10] =
            ["export", "local", "readonly", "declare", "-a", "env", "ENV", "ARG", "do", "{"];
        let (mut words, mut here_document, mut writes_file) = (Words::default(), None, false);
        loop {
            self.skip_blanks();
            let after_descriptor = self.rest.trim_start_matches(|c: char| c.is_ascii_digit());
            let (name, after_name) = split_name(self.rest);
            if after_descriptor.starts_with(['<', '>']) || self.rest.starts_with("&>") {
                self.rest = after_descriptor.trim_start_matches(['<', '>', '&', '-']);
                self.skip_blanks();
                let mut target = Words::default();
                self.word(&mut target, false);
                match after_descriptor.starts_with("<<") {
                    true => here_document = target.done.pop(),
                    false => writes_file |= !after_descriptor.starts_with(">&"),
                }
            } else if self.eat("#") {
                self.until('\n');
                return (words.done, "\n");
            } else if self.rest.is_empty() || self.rest.starts_with(ends_command) {
                let end = self.operator();
                let is_printed = words.done.last().is_some_and(|it| it == "cat") && !writes_file;
                if let Some(last_line) = here_document.filter(|_| is_printed && end == "\n") {
                    while !self.rest.is_empty() && self.until('\n').trim() != last_line {}
                }
                return (words.done, end);
            } else if words.done.iter().take(2).all(|it| it == "do" || it == "{")
                && Branches::KEYWORDS.contains(&name)
                && after_name.starts_with(ends_word)
            {
                self.rest = after_name;
                self.branches.keyword(name);
            } else if words.done.len() == 1
                && name == "case"
                && ["do", "{"].contains(&&*words.done[0])
            {
                words.done.clear();
            } else if !(words.done.len() < 3
                && words.done.iter().all(|it| BEFORE_ASSIGNMENTS.contains(&&**it))
                && self.assignment())
            {
                self.word(&mut words, true);
            }
        }
    }

    fn operator(&mut self) -> &'a str {
        let is_double = ["&&", "||", ";;", "()"].iter().any(|it| self.rest.starts_with(it));
        let operator;
        (operator, self.rest) = self.rest.split_at(self.rest.len().min(1 + usize::from(is_double)));
        // A list goes on after a line's end.
        if operator == "&&" || operator == "||" {
            self.rest = self.rest.trim_start();
        }
        operator
    }

    /// Takes `NAME=word` or `NAME=(words)`, if that comes next.
    fn assignment(&mut self) -> bool {
        let (name, after) = split_name(self.rest);
        let appends = after.starts_with("+=");
        let Some(after) = after[usize::from(appends)..].strip_prefix('=') else { return false };
        // systemd's `ExecStart=/usr/bin/vllm serve` is a command.
        if name.is_empty() || name == "ExecStart" {
            return false;
        }
        self.rest = after;
        let (is_array, mut words) = (self.eat("("), Words::default());
        if !is_array {
            self.word(&mut words, false);
        }
        while is_array && !self.rest.is_empty() && !self.eat(")") {
            if self.eat("#") {
                self.until('\n');
            } else if self.rest.starts_with(ends_word) {
                self.next();
            } else {
                self.word(&mut words, true);
            }
        }
        if self.has_guessed || self.branches.is_guess() {
            self.guesses.insert(name);
        }
        if !self.branches.runs() {
            self.variables.entry(name.into()).or_default();
            return true;
        }
        let values = self.variables.entry(name.into()).or_default();
        match (appends, values.first_mut()) {
            (true, Some(first)) if !is_array => first.extend(words.done),
            (true, _) => values.extend(words.done),
            (false, _) => *values = words.done,
        }
        true
    }

    /// One word as written, which a variable outside quotes may `split` into several.
    fn word(&mut self, words: &mut Words, splits: bool) {
        while !self.rest.starts_with(ends_word) {
            match self.next() {
                None => break,
                Some('\'') => words.push(self.until('\'')),
                Some('"') => self.quoted(words),
                Some('\\') if self.eat("\n") => {}
                Some('\\') => words.push(&String::from_iter(self.next())),
                Some('`') => {
                    self.until('`');
                    words.push(&UNKNOWN.to_string());
                }
                Some('$') if splits => {
                    words.push_all(self.variable(0).join(" ").split_whitespace())
                }
                Some('$') => words.push(&self.variable(0).join(" ")),
                Some(plain) => words.push(plain.encode_utf8(&mut [0; 4])),
            }
        }
        words.end();
    }

    fn quoted(&mut self, words: &mut Words) {
        words.push("");
        while let Some(next) = self.next().filter(|&next| next != '"') {
            match next {
                '\\' if self.eat("\n") => {}
                '\\' if self.rest.starts_with(['"', '\\', '$', '`']) => {
                    words.push(&String::from_iter(self.next()));
                }
                '$' => words.push_all(self.variable(0).iter().map(String::as_str)),
                plain => words.push(plain.encode_utf8(&mut [0; 4])),
            }
        }
    }

    fn expand(&mut self, text: &'a str, nesting: usize) -> String {
        let (outer, mut expanded) = (std::mem::replace(&mut self.rest, text), String::new());
        while let Some(next) = self.next() {
            match next {
                '$' => expanded += &self.variable(nesting + 1).join(" "),
                plain => expanded.push(plain),
            }
        }
        self.rest = outer;
        expanded
    }

    /// What follows a `$`.
    fn variable(&mut self, nesting: usize) -> Vec<String> {
        let unknown = || vec![UNKNOWN.to_string()];
        let (name, operation) = if self.eat("{") {
            split_name(self.bracketed('{', '}'))
        } else if self.eat("(") {
            self.bracketed('(', ')');
            return unknown();
        } else if self.eat("@") || self.eat("*") {
            return unknown();
        } else {
            let name;
            (name, self.rest) = split_name(self.rest);
            if name.is_empty() {
                return vec!["$".into()];
            }
            (name, "")
        };
        let known = self.variables.get(name).filter(|_| self.expanded < MOST_EXPANDED).cloned();
        self.expanded += known.iter().flatten().map(|word| word.len() + 8).sum::<usize>();
        self.has_guessed |= self.guesses.contains(name) || self.has_sourced && known.is_none();
        let has_value = |words: &Vec<String>| words.iter().any(|word| !word.is_empty());
        let operation = operation.strip_prefix(':').unwrap_or(operation);
        let mut operand = || vec![self.expand(operation[1..].trim_matches(['"', '\'']), nesting)];
        let value = match operation.chars().next() {
            _ if nesting > MOST_NESTING => None,
            None | Some('?' | '[') => known,
            Some('-' | '=') => known.filter(has_value).or_else(|| Some(operand())),
            Some('+') => Some(known.filter(has_value).map(|_| operand()).unwrap_or_default()),
            Some(_) => None,
        };
        if let Some(value) = value.as_ref().filter(|_| operation.starts_with('=')) {
            self.variables.insert(name.into(), value.clone());
        }
        value.unwrap_or_else(unknown)
    }
}

fn split_name(text: &str) -> (&str, &str) {
    text.split_at(text.find(|c: char| !c.is_ascii_alphanumeric() && c != '_').unwrap_or(text.len()))
}

fn ends_command(next: char) -> bool {
    "\n;&|()".contains(next)
}

fn ends_word(next: char) -> bool {
    ends_command(next) || " \t<>".contains(next)
}
