//! Text to tree, within limits on depth, size and what aliases may add.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use saphyr_parser::{Event, Parser, ScalarStyle, StrInput};

use super::{Node, Origin, Value};
use crate::base::text::{count, truncate};

pub(super) const MAX_DEPTH: usize = 32;
const MAX_VALUES: u64 = 1_000_000;
/// Each value that an alias repeats counts once, and once more for each byte of its text.
const MAX_REPEATED: u64 = 1_000_000;

#[derive(Debug)]
pub struct SyntaxError {
    pub line: u32,
    pub message: String,
}

/// Reads one document. An empty text is an empty value.
pub fn parse(text: &str) -> Result<Node, SyntaxError> {
    // The parser reads ahead to the end of a bracketed value, at some 100 bytes for each mark.
    let marks = text.bytes().filter(|byte| b",:[]{}&!*?\"'".contains(byte));
    if marks.count() as u64 > MAX_VALUES {
        return Err(SyntaxError { line: 1, message: too_many("punctuation marks") });
    }
    let mut builder = Builder {
        parser: Parser::new_from_str(text),
        text,
        line: 1,
        anchors: FxHashMap::default(),
        values: 0,
        repeated: 0,
    };
    let mut root = Node { origin: Origin::Line(1), value: Value::Null };
    loop {
        match builder.next()? {
            Event::StreamEnd => return Ok(root),
            Event::StreamStart | Event::DocumentStart(_) | Event::DocumentEnd => {}
            event => match (&root.value, builder.node(event, 0)?.0) {
                (Value::Null, node) => root = node,
                (_, Node { value: Value::Null, .. }) => {}
                _ => return Err(builder.error("a second document; keep one scenario in each file")),
            },
        }
    }
}

/// The size of a value with its aliases written out.
#[derive(Clone, Copy, Default)]
struct Extent {
    weight: u64,
    depth: usize,
}

impl Extent {
    fn enclose(&mut self, child: Self) {
        self.weight += child.weight;
        self.depth = self.depth.max(child.depth + 1);
    }
}

struct Builder<'a> {
    parser: Parser<'a, StrInput<'a>>,
    text: &'a str,
    /// Of the latest event.
    line: u32,
    anchors: FxHashMap<usize, (Value, Extent)>,
    values: u64,
    repeated: u64,
}

impl<'a> Builder<'a> {
    fn error(&self, message: impl Into<String>) -> SyntaxError {
        SyntaxError { line: self.line, message: message.into() }
    }

    fn next(&mut self) -> Result<Event<'a>, SyntaxError> {
        let (event, span) = match self.parser.next_event() {
            Some(Ok(next)) => next,
            Some(Err(error)) => {
                self.line = error.marker().line() as u32;
                let hint = pasting_damage(self.text).unwrap_or_default();
                return Err(self.error(format!("this is not valid YAML: {}{hint}", error.info())));
            }
            None => return Ok(Event::StreamEnd),
        };
        self.line = span.start.line() as u32;
        Ok(event)
    }

    fn node(&mut self, event: Event<'a>, depth: usize) -> Result<(Node, Extent), SyntaxError> {
        let origin = Origin::Line(self.line);
        self.check_depth(depth)?;
        self.values += 1;
        if self.values > MAX_VALUES {
            return Err(self.error(too_many("values")));
        }
        let mut extent = Extent { weight: 1, depth: 0 };
        let (anchor, value) = match event {
            Event::Alias(anchor) => (0, self.repeat(anchor, depth, &mut extent)?),
            Event::Scalar(text, style, anchor, tag) => {
                extent.weight += text.len() as u64;
                let is_text = tag.is_some_and(|tag| tag.suffix == "str");
                (anchor, scalar(&text, style == ScalarStyle::Plain && !is_text))
            }
            Event::SequenceStart(anchor, _) => (anchor, self.list(depth, &mut extent)?),
            Event::MappingStart(anchor, _) => (anchor, self.map(depth, &mut extent)?),
            _ => return Err(self.error("this is not valid YAML: a value is missing")),
        };
        if anchor != 0 {
            self.anchors.insert(anchor, (value.clone(), extent));
        }
        Ok((Node { origin, value }, extent))
    }

    fn check_depth(&self, depth: usize) -> Result<(), SyntaxError> {
        if depth > MAX_DEPTH {
            return Err(self.error(format!("nested more than {MAX_DEPTH} levels deep")));
        }
        Ok(())
    }

    fn repeat(
        &mut self,
        anchor: usize,
        depth: usize,
        into: &mut Extent,
    ) -> Result<Value, SyntaxError> {
        let Some((value, extent)) = self.anchors.get(&anchor).cloned() else {
            return Err(self.error("an alias cannot be used inside the value that it names"));
        };
        self.check_depth(depth + extent.depth)?;
        self.repeated += extent.weight;
        if self.repeated > MAX_REPEATED {
            let most = count(MAX_REPEATED);
            return Err(self.error(format!("aliases repeat more than {most} characters")));
        }
        *into = extent;
        Ok(value)
    }

    fn list(&mut self, depth: usize, extent: &mut Extent) -> Result<Value, SyntaxError> {
        let mut items = Vec::new();
        loop {
            let (item, size) = match self.next()? {
                Event::SequenceEnd => return Ok(Value::List(items.into())),
                event => self.node(event, depth + 1)?,
            };
            extent.enclose(size);
            items.push(item);
        }
    }

    fn map(&mut self, depth: usize, extent: &mut Extent) -> Result<Value, SyntaxError> {
        let mut entries = Vec::new();
        let mut lines = FxHashMap::default();
        let mut merged = Vec::new();
        loop {
            let key: Arc<str> = match self.next()? {
                Event::MappingEnd => break,
                Event::Scalar(key, ..) => key.into(),
                _ => return Err(self.error("a key must be a plain word")),
            };
            self.values += 1;
            let line = self.line;
            if let Some(first) = lines.insert(key.clone(), line) {
                let key = truncate(&key, 60);
                return Err(self.error(format!("`{key}` is given twice, here and on line {first}")));
            }
            let event = self.next()?;
            let (Node { value, .. }, size) = self.node(event, depth + 1)?;
            extent.enclose(size);
            extent.weight += key.len() as u64;
            if &*key == "<<" {
                self.merge(&value, &mut merged)?;
            } else {
                entries.push((key, Node { origin: Origin::Line(line), value }));
            }
        }
        entries
            .extend(merged.into_iter().filter(|(key, _)| lines.insert(key.clone(), 0).is_none()));
        Ok(Value::Map(entries.into()))
    }

    /// The entries that a YAML 1.1 merge key brings in, those that win first.
    fn merge(&self, value: &Value, into: &mut Vec<(Arc<str>, Node)>) -> Result<(), SyntaxError> {
        match value {
            Value::Map(entries) => into.extend(entries.iter().cloned()),
            Value::List(items) => {
                items.iter().try_for_each(|item| self.merge(&item.value, into))?
            }
            _ => return Err(self.error("`<<` takes a section, or a list of sections")),
        }
        Ok(())
    }
}

/// What copying from a web page leaves behind, and the parser does not name.
fn pasting_damage(text: &str) -> Option<String> {
    text.lines().zip(1..).find_map(|(line, number)| {
        if line.starts_with("```") {
            Some(format!("; remove the Markdown fence on line {number}"))
        } else {
            line.contains('\u{a0}')
                .then(|| format!("; line {number} has a no-break space, so retype its spaces"))
        }
    })
}

fn too_many(things: &str) -> String {
    format!("more than {} {things}; put the requests in a trace file", count(MAX_VALUES))
}

fn scalar(text: &str, plain: bool) -> Value {
    match text {
        "" | "~" | "null" | "Null" | "NULL" if plain => Value::Null,
        _ if plain => Value::Plain(text.into()),
        _ => Value::Quoted(text.into()),
    }
}
