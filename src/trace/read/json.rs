//! JSON objects, one on each line or spread over many, in an array or not.
//!
//! Values stay slices of the line: no tree is built, and numbers keep all their digits.

use std::collections::BTreeMap;

use jiter::{Jiter, JiterError, JiterErrorType, JsonErrorType};
use rustc_hash::FxHashMap;
use serde_json::value::RawValue;
use smallvec::SmallVec;

use super::Reader;
use super::layout::{Field, Layout};
use super::record::Record;
use crate::trace::error::{Fault, WorkloadError, quote};
use crate::trace::foreign::{text_column, text_fault};
use crate::trace::limits;
use crate::trace::text::{CUT_OFF, Lines, is_remark};
use crate::trace::value::{items, next_json, normalize, unquote};

/// Keys are looked up once each, up to this many different ones.
const REMEMBERED_KEYS: usize = 1024;

const LINES: &str = "JSON Lines";
/// An array, or indented objects.
const FREE: &str = "JSON";

/// That of a file that starts with `line`, if it is JSON.
pub fn syntax_of(line: &str) -> Option<&'static str> {
    let line = line.trim();
    match line.strip_prefix('[').map(str::trim_start) {
        Some(rest) => (rest.is_empty() || rest.starts_with(['{', ']'])).then_some(FREE),
        None => {
            line.starts_with('{').then_some(if line.ends_with(['{', '[']) { FREE } else { LINES })
        }
    }
}

pub fn not_an_object(text: &str) -> Fault {
    Fault::new(format!("{} is not a JSON object", quote(text.trim())))
}

/// What the keys of one object, and of those inside it, have turned out to mean.
#[derive(Default)]
pub struct Keys {
    /// The normalized path to the object.
    path: String,
    meanings: FxHashMap<Box<str>, Meaning>,
    inner: Vec<Keys>,
    /// The keys that mean nothing.
    unread: Vec<String>,
}

#[derive(Clone, Copy)]
enum Meaning {
    Field(Field),
    /// An index into [`Keys::inner`].
    Object(usize),
    Nothing,
}

impl Keys {
    fn meaning(&mut self, key: &str, layout: &Layout) -> Meaning {
        if let Some(&known) = self.meanings.get(key) {
            return known;
        }
        let name = normalize(&unescape(key));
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
            self.unread.extend(matches!(meaning, Meaning::Nothing).then(|| unescape(key)));
        }
        meaning
    }

    fn fill<'a>(&mut self, record: &mut Record<'a>, object: &'a str) -> Result<(), Fault> {
        for (key, value) in members(object)? {
            match self.meaning(key, record.layout) {
                Meaning::Field(field)
                    if value != "null" && (value != "NaN" || field.is_length()) =>
                {
                    record.set(field, key, unquote(value))?;
                }
                Meaning::Object(index) if value.starts_with('{') => {
                    self.inner[index].fill(record, value)?;
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn into_unread(self) -> Vec<String> {
        self.unread.into_iter().chain(self.inner.into_iter().flat_map(Self::into_unread)).collect()
    }
}

type Members<'a> = SmallVec<[(&'a str, &'a str); 12]>;

/// Keys, and values as they are written, quotes and all. jiter knows Python's `NaN`, and serde_json
/// lets pass half an emoji, as at the end of a prompt that was cut.
fn members(object: &str) -> Result<Members<'_>, Fault> {
    let mut rest = object;
    python_members(&mut rest).or_else(|error| {
        let members: BTreeMap<&str, &RawValue> =
            serde_json::from_str(object).map_err(|_| syntax_fault(object, rest, &error))?;
        Ok(members.into_iter().map(|(key, value)| (key, value.get())).collect())
    })
}

/// An error's index is into what is left of `rest`.
fn python_members<'a>(rest: &mut &'a str) -> Result<Members<'a>, JiterError> {
    let parser = |json: &'a str| Jiter::new(json.as_bytes()).with_allow_inf_nan();
    let (mut json, mut members) = (parser(rest), SmallVec::new());
    let mut key_length = json.next_object_bytes()?.map(<[u8]>::len);
    while let Some(length) = key_length {
        let key = &rest[rest.bytes().take_while(|&byte| byte != b'"').count() + 1..][..length];
        json.peek()?;
        let start = json.current_index();
        let value = flat_list(&rest[start..]).map_or_else(|| next_json(&mut json, rest), Ok)?;
        members.push((key, value));
        *rest = &rest[start + value.len()..];
        json = parser(rest);
        key_length = json.next_key_bytes()?.map(<[u8]>::len);
    }
    json.finish().map(|()| members)
}

/// Hash ids are most of a trace's bytes, and are checked when they are read.
fn flat_list(json: &str) -> Option<&str> {
    let inside = json.strip_prefix('[')?.as_bytes();
    let end = memchr::memchr3(b']', b'[', b'"', inside).filter(|&end| inside[end] == b']')?;
    Some(&json[..end + 2])
}

fn unescape(key: &str) -> String {
    unquote(&format!("\"{key}\"")).into()
}

fn syntax_fault(object: &str, rest: &str, error: &JiterError) -> Fault {
    let rest = &rest[rest.floor_char_boundary(error.index)..];
    Fault::new(match &error.error_type {
        _ if !object.starts_with('{') => return not_an_object(object),
        _ if rest.trim().is_empty() => "the row seems cut off: its JSON object never ends".into(),
        JiterErrorType::JsonError(JsonErrorType::TrailingComma) => {
            "this is not valid JSON: a comma follows the last item".into()
        }
        cause => format!("this is not valid JSON: {cause} at {}", quote(rest)),
    })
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
    pub(super) fn read_json(&mut self, lines: &mut Lines) -> Result<(), WorkloadError> {
        let (mut layout, mut in_array) = (None, false);
        let (mut object, mut nesting) = (String::new(), Nesting::default());
        loop {
            let mut rest = lines.text.trim();
            while !rest.is_empty() && !self.is_done() {
                if object.is_empty() {
                    self.location.line = lines.number;
                    if is_remark(rest) {
                        break;
                    } else if self.syntax == LINES {
                        self.read_object(rest.trim_end_matches(','), &mut layout)?;
                        break;
                    } else if let Some(after) = rest.strip_prefix(['[', ']', ',']) {
                        in_array = rest.starts_with('[') || in_array && rest.starts_with(',');
                        rest = after.trim_start();
                        continue;
                    } else if !rest.starts_with('{') {
                        return Err(self.error(not_an_object(rest)));
                    }
                }
                let end = nesting.scan(rest);
                let (part, after) = rest.split_at(end.unwrap_or(rest.len()));
                object.extend([part, "\n"]);
                self.goes_on(lines.allow_row(object.len()).map(|()| true))?;
                rest = after.trim_start();
                if end.is_some() {
                    self.read_object(&object, &mut layout)?;
                    object.clear();
                }
            }
            if self.is_done() || !self.goes_on(lines.advance())? {
                break;
            }
        }
        if !object.is_empty() {
            self.bad_row(Fault::new(CUT_OFF))?;
        } else if in_array && !self.is_done() {
            self.bad_row(Fault::new("the file seems cut off: its array never ends"))?;
        }
        let unread = std::mem::take(&mut self.keys).into_unread();
        self.log
            .warn_of_file(self.location.file, layout.and_then(|layout| layout.warning(&unread)));
        Ok(())
    }

    /// The first object that can be read settles the file's `layout`.
    pub(super) fn read_object(
        &mut self,
        object: &str,
        layout: &mut Option<Layout>,
    ) -> Result<(), WorkloadError> {
        let layout = match layout {
            Some(layout) => layout,
            None => match self.layout_of(object) {
                Ok(found) => layout.insert(found),
                Err(fault) => return self.bad_row(fault),
            },
        };
        let mut record = Record::new(layout);
        let filled = self.keys.fill(&mut record, object);
        self.take(filled.map(|()| &record))
    }

    /// Calls `add` with each object in the list that `field` holds.
    pub(super) fn for_each_in(
        &mut self,
        record: &Record<'_>,
        field: Field,
        mut add: impl FnMut(&mut Self, &Record<'_>) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        let Some(list) = record.text(field) else { return Ok(()) };
        items(list).iter().enumerate().try_for_each(|(index, object)| {
            let mut inner = Record::new(record.layout);
            let added = self.keys.fill(&mut inner, object).and_then(|()| add(self, &inner));
            added.map_err(|fault| fault.within(&format!("{}.{index}", record.layout.name(field))))
        })
    }

    fn layout_of(&self, object: &str) -> Result<Layout, Fault> {
        let members = members(object)?;
        let names: Vec<String> = members.iter().map(|(key, _)| unescape(key)).collect();
        let text =
            text_column(&names).and_then(|index| text_fault(members[index].1, self.settings));
        text.map_or_else(|| self.layout_for(&names), Err)
    }
}
