//! JSON objects, one on each line or spread over many, in an array or not.
//!
//! Values stay slices of the line: no tree is built, and numbers keep all their digits.

use std::collections::BTreeMap;
use std::fmt;

use rustc_hash::FxHashMap;
use serde::Deserializer;
use serde::de::{IgnoredAny, MapAccess, Visitor};
use serde_json::value::RawValue;

use super::layout::{Field, Layout, normalize};
use super::record::Record;
use super::{CUT_OFF, Reader, Stop, flat, is_remark};
use crate::trace::error::{Fault, WorkloadError, quote};
use crate::trace::limits;
use crate::trace::text::{Lines, Unreadable};
use crate::trace::value::unquote;

/// Keys are looked up once each, up to this many different ones.
const REMEMBERED_KEYS: usize = 1024;

#[derive(Clone, Copy)]
pub enum Framing {
    Lines,
    /// An array, or indented objects.
    Free,
}

impl Framing {
    /// That of a file that starts with `line`, if it is JSON.
    pub fn of(line: &str) -> Option<Self> {
        let line = line.trim();
        match line.strip_prefix('[').map(str::trim_start) {
            Some(rest) => (rest.is_empty() || rest.starts_with(['{', ']'])).then_some(Self::Free),
            None if line == "{" => Some(Self::Free),
            None => line.starts_with('{').then_some(Self::Lines),
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Lines => "JSON Lines",
            Self::Free => "JSON",
        }
    }
}

pub fn not_an_object(text: &str) -> Fault {
    Fault::new(format!("{} is not a JSON object", quote(text.trim())))
}

/// What is known of a file's objects from those before.
#[derive(Default)]
pub struct Objects {
    layout: Option<Layout>,
    keys: Keys,
}

impl Objects {
    pub fn with_layout(layout: Layout) -> Self {
        Self { layout: Some(layout), keys: Keys::default() }
    }
}

/// What the keys of one object, and of those inside it, have turned out to mean.
#[derive(Default)]
struct Keys {
    /// The normalized path to the object.
    path: String,
    meanings: FxHashMap<Box<str>, Meaning>,
    inner: Vec<Keys>,
}

#[derive(Clone, Copy)]
enum Meaning {
    Field(Field),
    /// An index into [`Keys::inner`].
    Object(usize),
    Nothing,
}

impl Keys {
    /// `key` is JSON, quotes and all.
    fn meaning(&mut self, key: &str, layout: &Layout) -> Meaning {
        if let Some(&known) = self.meanings.get(key) {
            return known;
        }
        let name = normalize(&unquote(key));
        let path = self.path.clone() + &name;
        let meaning = match layout.field(&path) {
            Some(field) => Meaning::Field(field),
            None if !name.is_empty() && layout.has_object(&path) => Meaning::Object(
                self.inner.iter().position(|inner| inner.path == path).unwrap_or_else(|| {
                    self.inner.push(Self { path, ..Self::default() });
                    self.inner.len() - 1
                }),
            ),
            None => Meaning::Nothing,
        };
        if self.meanings.len() < REMEMBERED_KEYS && key.len() < limits::NAME_BYTES {
            self.meanings.insert(key.into(), meaning);
        }
        meaning
    }

    fn set<'a>(
        &mut self,
        record: &mut Record<'a>,
        key: &'a str,
        value: &'a str,
    ) -> Result<(), Fault> {
        match self.meaning(key, record.layout) {
            Meaning::Field(field) if value != "null" => {
                record.set(field, &key[1..key.len() - 1], unquote(value))
            }
            Meaning::Object(index) if value.starts_with('{') => {
                self.inner[index].fill(record, value)
            }
            _ => Ok(()),
        }
    }

    fn fill<'a>(&mut self, record: &mut Record<'a>, object: &'a str) -> Result<(), Fault> {
        if let Some(members) = flat::members(object) {
            return members.iter().try_for_each(|&(key, value)| self.set(record, key, value));
        }
        let mut parser = serde_json::Deserializer::from_str(object);
        let filled = parser.deserialize_map(Filler { keys: self, record });
        filled
            .and_then(|filled| parser.end().map(|()| filled))
            .map_err(|error| syntax_fault(object, &error))?
    }
}

struct Filler<'a, 'b> {
    keys: &'b mut Keys,
    record: &'b mut Record<'a>,
}

impl<'a> Visitor<'a> for Filler<'a, '_> {
    type Value = Result<(), Fault>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'a>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        let mut outcome = Ok(());
        while let Some((key, value)) = map.next_entry::<&RawValue, &RawValue>()? {
            outcome = outcome.and_then(|()| self.keys.set(self.record, key.get(), value.get()));
        }
        Ok(outcome)
    }
}

fn syntax_fault(object: &str, error: &serde_json::Error) -> Fault {
    if !object.starts_with('{') {
        return not_an_object(object);
    }
    if error.is_eof() {
        return Fault::new("the row seems cut off: its JSON object never ends");
    }
    let line = object.lines().nth(error.line().saturating_sub(1)).unwrap_or(object);
    let (before, rest) = line.split_at(line.floor_char_boundary(error.column().saturating_sub(1)));
    let key = before.rsplit_once("\":").and_then(|(before, _)| before.rsplit('"').next());
    let word = rest.split([',', '}', ']']).next().unwrap_or(rest);
    match key {
        Some(key) if matches!(word, "NaN" | "Infinity") => {
            Fault::in_field(key, format!("`{word}` is not a usable number"))
        }
        _ if before.trim_end().ends_with(',') && rest.starts_with(['}', ']']) => {
            Fault::new("this is not valid JSON: a comma follows the last item")
        }
        _ => {
            let message = error.to_string();
            let cause = message.split(" at line ").next().unwrap_or_default();
            Fault::new(format!("this is not valid JSON: {cause} at {}", quote(rest)))
        }
    }
}

/// Follows brackets and strings across lines, to find where an object ends.
#[derive(Default)]
struct Nesting {
    depth: usize,
    in_string: bool,
    after_backslash: bool,
}

impl Nesting {
    /// The length of the rest of the object, if it ends in `text`.
    fn scan(&mut self, text: &str) -> Option<usize> {
        let end = text.bytes().position(|byte| {
            let is_escaped = std::mem::take(&mut self.after_backslash);
            match byte {
                b'\\' => self.after_backslash = !is_escaped,
                b'"' if !is_escaped => self.in_string = !self.in_string,
                b'{' if !self.in_string => self.depth += 1,
                b'}' if !self.in_string => self.depth -= 1,
                _ => {}
            }
            self.depth == 0
        });
        end.map(|end| end + 1)
    }
}

impl Reader<'_, '_> {
    /// Reads from the current line on.
    pub(super) fn read_json(&mut self, lines: &mut Lines, framing: Framing) -> Result<(), Stop> {
        match framing {
            Framing::Lines => self.read_object_lines(lines),
            Framing::Free => self.read_free_objects(lines),
        }
    }

    fn read_object_lines(&mut self, lines: &mut Lines) -> Result<(), Stop> {
        let mut objects = Objects::default();
        loop {
            let line = lines.line();
            self.location.line = line.number;
            let object = line.text.trim_ascii().trim_end_matches(',');
            if lines.is_unfinished()
                && object.starts_with('{')
                && Nesting::default().scan(object).is_none()
            {
                self.bad_row(Fault::new(CUT_OFF))?;
            } else if object.starts_with('{') || !is_remark(object) {
                self.read_object(object, &mut objects)?;
            }
            if self.is_done() || !lines.advance()? {
                return Ok(());
            }
        }
    }

    fn read_free_objects(&mut self, lines: &mut Lines) -> Result<(), Stop> {
        let mut objects = Objects::default();
        let (mut object, mut nesting, mut in_array) = (String::new(), Nesting::default(), false);
        loop {
            let line = lines.line();
            let mut rest = line.text.trim();
            while !rest.is_empty() && !self.is_done() {
                if object.is_empty() {
                    self.location.line = line.number;
                    if let Some(after) = rest.strip_prefix(['[', ']', ',']) {
                        in_array = rest.starts_with('[') || in_array && rest.starts_with(',');
                        rest = after.trim_start();
                        continue;
                    } else if is_remark(rest) {
                        break;
                    } else if !rest.starts_with('{') {
                        return Err(self.error(not_an_object(rest)).into());
                    }
                }
                let end = nesting.scan(rest);
                let (part, after) = rest.split_at(end.unwrap_or(rest.len()));
                object.extend([part, "\n"]);
                rest = after.trim_start();
                if end.is_some() {
                    self.read_object(&object, &mut objects)?;
                    object.clear();
                } else if object.len() > limits::LINE_BYTES {
                    return Err(Unreadable::too_long().into());
                }
            }
            if self.is_done() {
                return Ok(());
            } else if !lines.advance()? {
                break;
            }
        }
        if !object.is_empty() {
            self.bad_row(Fault::new(CUT_OFF))?;
        } else if in_array {
            self.bad_row(Fault::new("the file seems cut off: its array never ends"))?;
        }
        Ok(())
    }

    pub(super) fn read_object(
        &mut self,
        object: &str,
        objects: &mut Objects,
    ) -> Result<(), WorkloadError> {
        let layout = match &objects.layout {
            Some(layout) => layout,
            None => match self.layout_of(object) {
                Ok(layout) => objects.layout.insert(layout),
                Err(fault) => return self.bad_row(fault),
            },
        };
        let mut record = Record::new(layout);
        let filled = objects.keys.fill(&mut record, object);
        self.take(filled.map(|()| &record))
    }

    fn layout_of(&self, object: &str) -> Result<Layout, Fault> {
        if let Some(members) = flat::members(object) {
            return self.layout_for(
                &members.iter().map(|(key, _)| unquote(key).into()).collect::<Vec<_>>(),
            );
        }
        let keys: BTreeMap<String, IgnoredAny> =
            serde_json::from_str(object).map_err(|error| syntax_fault(object, &error))?;
        self.layout_for(&keys.into_keys().collect::<Vec<_>>())
    }
}
