//! A shortcut through the JSON objects that nearly every trace is made of.

use memchr::{memchr, memchr2, memchr3};
use smallvec::SmallVec;

/// Keys and values as they are written, quotes and all.
pub type Members<'a> = SmallVec<[(&'a str, &'a str); 12]>;

/// The members of an object that has no escapes and no nesting but lists of bare values, or
/// nothing if it is any other text. Bare values are left for whoever reads them to check.
pub fn members(object: &str) -> Option<Members<'_>> {
    let mut members = Members::new();
    let mut rest = object.strip_prefix('{')?;
    loop {
        let (key, after) = string(rest.trim_ascii_start())?;
        let after = after.strip_prefix(':')?.trim_ascii_start();
        let (value, after) = match after.bytes().next()? {
            b'"' => string(after),
            b'[' => list(after),
            _ => bare(after),
        }?;
        members.push((key, value));
        match after.strip_prefix(',') {
            Some(more) => rest = more,
            None => return (after == "}").then_some(members),
        }
    }
}

fn string(text: &str) -> Option<(&str, &str)> {
    let inside = text.strip_prefix('"')?.as_bytes();
    let end = memchr2(b'"', b'\\', inside).filter(|&end| inside[end] == b'"')?;
    Some(text.split_at(end + 2))
}

fn list(text: &str) -> Option<(&str, &str)> {
    let end = memchr(b']', text.as_bytes())?;
    memchr3(b'"', b'[', b'{', &text.as_bytes()[1..end]).is_none().then(|| text.split_at(end + 1))
}

fn bare(text: &str) -> Option<(&str, &str)> {
    let end =
        text.bytes().position(|byte| !(byte.is_ascii_alphanumeric() || b"+-.".contains(&byte)))?;
    (end > 0).then(|| text.split_at(end))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_flat_objects_take_the_shortcut() {
        let flat = members(r#"{"a": -1.5e3,"é":"x}", "c": [1, 2]}"#).unwrap();
        assert_eq!(flat[..], [(r#""a""#, "-1.5e3"), (r#""é""#, r#""x}""#), (r#""c""#, "[1, 2]")]);
        for other in [
            r#"{"a": "\""}"#,
            r#"{"a": ["]"]}"#,
            r#"{"a": {}}"#,
            r#"{"a": 1,}"#,
            r#"{"a": 1}}"#,
            r#"{"a": [1"#,
        ] {
            assert_eq!(members(other), None, "{other}");
        }
    }
}
