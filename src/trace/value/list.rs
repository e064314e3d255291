//! Lists, as JSON has them or as a CSV cell holds them: `[1, 2]`, `1 2`, `['a', 'b']`.

use std::borrow::Cow;

use serde_json::value::RawValue;
use xxhash_rust::xxh3::xxh3_64;

use super::number::Decimal;
use crate::trace::error::quote;

/// The content of a JSON string, or any other JSON value as it is written.
pub fn unquote(json: &str) -> Cow<'_, str> {
    match json.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) {
        Some(text) if text.contains('\\') => {
            serde_json::from_str(json).map_or(text.into(), Cow::Owned)
        }
        text => text.unwrap_or(json).into(),
    }
}

fn inside_brackets(list: &str) -> &str {
    list.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')).unwrap_or(list)
}

pub fn items(list: &str) -> Vec<Cow<'_, str>> {
    if let Ok(values) = serde_json::from_str::<Vec<&RawValue>>(list) {
        return values.into_iter().map(|value| unquote(value.get())).collect();
    }
    let words = inside_brackets(list).split([',', ';', ' ']).filter(|word| !word.is_empty());
    words.map(|word| word.trim_matches('\'').into()).collect()
}

/// Appends a list of hash ids. Only their equality matters, so one that is no `u64` is hashed.
pub fn push_ids(list: &str, ids: &mut Vec<u64>) -> Result<(), String> {
    let before = ids.len();
    if push_plain_ids(inside_brackets(list), ids).is_none() {
        ids.truncate(before);
        for item in items(list) {
            ids.push(id(&item)?);
        }
    }
    Ok(())
}

/// The usual case, and most of the bytes of a trace: nothing but digits, commas and spaces.
fn push_plain_ids(list: &str, ids: &mut Vec<u64>) -> Option<()> {
    let mut bytes = list.bytes();
    while let Some(first) = bytes.find(|&byte| byte != b' ') {
        let mut id = u64::from(char::from(first).to_digit(10)?);
        for byte in bytes.by_ref() {
            match byte {
                b'0'..=b'9' => id = id.checked_mul(10)?.checked_add((byte - b'0').into())?,
                b',' | b' ' => break,
                _ => return None,
            }
        }
        ids.push(id);
    }
    Some(())
}

fn id(text: &str) -> Result<u64, String> {
    const EXACT_IN_A_FLOAT: u64 = 1 << 53;
    const NO_VALUE: [&str; 8] = ["", "null", "none", "nan", "inf", "infinity", "true", "false"];
    let size = text.strip_prefix('-').unwrap_or(text);
    if NO_VALUE.iter().any(|word| size.eq_ignore_ascii_case(word)) || text.starts_with(['[', '{']) {
        return Err(format!("{} is not an id", quote(text)));
    }
    let as_float = Decimal::parse(size).filter(|_| size.contains(['.', '+']));
    let Some(number) = as_float else {
        return Ok(text.parse().unwrap_or_else(|_| xxh3_64(text.as_bytes())));
    };
    match number.shifted(0).filter(|&whole| number.is_whole() && whole <= EXACT_IN_A_FLOAT) {
        Some(whole) if size == text => Ok(whole),
        Some(whole) => id(&format!("-{whole}")),
        None => {
            Err(format!("{} is not an exact id; write ids as integers or strings", quote(text)))
        }
    }
}
