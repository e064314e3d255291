//! One line of Prometheus's text format: `name{label="value",…} number [timestamp]`.
//!
//! The crates for it allocate every label of every line. This borrows them, and most lines are
//! dropped at their name.

use std::borrow::Cow;

use smallvec::SmallVec;

pub struct Sample<'a> {
    /// The values are still escaped.
    pub labels: SmallVec<[(&'a str, &'a str); 8]>,
    pub value: f64,
}

/// The line's name, and the rest of it.
pub fn split_name(line: &str) -> (&str, &str) {
    line.split_at(memchr::memchr3(b'{', b' ', b'\t', line.as_bytes()).unwrap_or(line.len()))
}

impl<'a> Sample<'a> {
    /// Reads what follows the name.
    pub fn parse(text: &'a str) -> Option<Self> {
        let mut labels = SmallVec::new();
        let mut rest = text.trim_ascii_start();
        if let Some(inside) = rest.strip_prefix('{') {
            rest = inside.trim_ascii_start();
            while !rest.starts_with('}') {
                let (name, after) = rest.split_at(rest.bytes().position(|byte| byte == b'=')?);
                let (value, after) = split_quoted(after[1..].trim_ascii_start())?;
                labels.push((name.trim_ascii_end(), value));
                rest = after.trim_ascii_start();
                rest = rest.strip_prefix(',').unwrap_or(rest).trim_ascii_start();
            }
            rest = &rest[1..];
        }
        Some(Self { labels, value: rest.split_ascii_whitespace().next()?.parse().ok()? })
    }

    pub fn label(&self, name: &str) -> Option<&'a str> {
        self.labels.iter().find(|label| label.0 == name).map(|label| label.1)
    }
}

/// What is between the quotes that `text` starts with, and what follows them.
fn split_quoted(text: &str) -> Option<(&str, &str)> {
    let text = text.strip_prefix('"')?;
    let mut end = 0;
    loop {
        end += memchr::memchr2(b'"', b'\\', text.as_bytes().get(end..)?)?;
        if text.as_bytes()[end] == b'"' {
            return Some((&text[..end], &text[end + 1..]));
        }
        end += 2;
    }
}

pub fn unescape(value: &str) -> Cow<'_, str> {
    if !value.contains('\\') {
        return value.into();
    }
    let parts = value.split(r"\\").map(|part| part.replace(r#"\""#, "\"").replace(r"\n", "\n"));
    parts.collect::<Vec<_>>().join(r"\").into()
}
