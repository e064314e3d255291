//! Lists, as JSON has them or as a CSV cell holds them: `[1, 2]`, `1 2`, `['a', 'b']`.

use std::borrow::Cow;

use jiter::{Jiter, JiterResult};
use xxhash_rust::xxh3::xxh3_64;

use super::number;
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

/// The next value of `json`, which `parser` is reading, as it is written.
pub fn next_json<'a>(parser: &mut Jiter<'_>, json: &'a str) -> JiterResult<&'a str> {
    let kind = parser.peek()?;
    let start = parser.current_index();
    parser.known_skip(kind)?;
    Ok(&json[start..parser.current_index()])
}

fn json_items(list: &str) -> JiterResult<Vec<Cow<'_, str>>> {
    let mut parser = Jiter::new(list.as_bytes()).with_allow_inf_nan();
    let (mut items, mut next) = (Vec::new(), parser.next_array()?);
    while next.is_some() {
        items.push(unquote(next_json(&mut parser, list)?));
        next = parser.array_step()?;
    }
    parser.finish().map(|()| items)
}

fn inside_brackets(list: &str) -> &str {
    list.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')).unwrap_or(list)
}

pub fn items(list: &str) -> Vec<Cow<'_, str>> {
    json_items(list).unwrap_or_else(|_| {
        let words = inside_brackets(list).split([',', ';', ' ']).filter(|word| !word.is_empty());
        words.map(|word| word.trim_matches('\'').into()).collect()
    })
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
    let mut rest = list.as_bytes();
    while !rest.is_empty() {
        let (id, length) =
            rest.first_chunk().and_then(short_number).or_else(|| any_number(rest))?;
        ids.push(id);
        rest = match &rest[length..] {
            [b',', b' ', rest @ ..] | [b',', rest @ ..] | rest @ [] => rest,
            _ => return None,
        };
    }
    Some(())
}

/// A number of one to seven digits at the start of `bytes`, and its length. All eight bytes are
/// worked on at once, as lanes of one integer.
fn short_number(bytes: &[u8; 8]) -> Option<(u64, usize)> {
    const EACH: u64 = 0x0101_0101_0101_0101;
    let digits = u64::from_le_bytes(*bytes) ^ (EACH * b'0' as u64);
    // A lane's top bit is set if it is above 9. A carry can only spoil lanes after such a one.
    let others = (digits.wrapping_add(EACH * (0x7f - 9)) | digits) & (EACH * 0x80);
    let length = others.trailing_zeros() as usize / 8;
    if !(1..8).contains(&length) {
        return None;
    }
    let digits = digits << (64 - 8 * length);
    let pairs = (digits * 10 + (digits >> 8)) & 0x00ff_00ff_00ff_00ff;
    let fours = (pairs * 100 + (pairs >> 16)) & 0x0000_ffff_0000_ffff;
    Some(((fours & 0xffff) * 10_000 + (fours >> 32), length))
}

fn any_number(bytes: &[u8]) -> Option<(u64, usize)> {
    let length = bytes.iter().take_while(|byte| byte.is_ascii_digit()).count();
    let add = |number: u64, digit: &u8| number.checked_mul(10)?.checked_add((digit - b'0').into());
    Some((bytes[..length].iter().try_fold(0, add)?, length)).filter(|_| length > 0)
}

fn id(text: &str) -> Result<u64, String> {
    const EXACT_IN_A_FLOAT: u64 = 1 << 53;
    const NO_VALUE: [&str; 8] = ["", "null", "none", "nan", "inf", "infinity", "true", "false"];
    let size = text.strip_prefix('-').unwrap_or(text);
    if NO_VALUE.iter().any(|word| size.eq_ignore_ascii_case(word)) || text.starts_with(['[', '{']) {
        return Err(format!("{} is not an id", quote(text)));
    }
    // A table with gaps in a column saves its integers as floats, and the largest lose digits.
    let as_float = number::parse(size).filter(|n| size.contains(['.', '+']) && n.is_integer());
    match as_float.map(|whole| u64::try_from(whole).ok().filter(|&id| id <= EXACT_IN_A_FLOAT)) {
        None => Ok(text.parse().unwrap_or_else(|_| xxh3_64(text.as_bytes()))),
        Some(Some(whole)) if size == text => Ok(whole),
        Some(Some(whole)) => id(&format!("-{whole}")),
        Some(None) => Err(format!("{} is not an exact id; write ids as integers", quote(text))),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn ids_of_every_length_read_back(wide in prop::collection::vec((any::<u64>(), 0..64_u32), 0..9)) {
            let written: Vec<u64> = wide.iter().map(|(id, shift)| id >> shift).collect();
            let spaced = format!("{written:?}");
            for list in [spaced.replace(' ', ""), spaced.replace(',', ""), spaced] {
                let mut read = Vec::new();
                push_ids(&list, &mut read).unwrap();
                prop_assert_eq!(&read, &written);
            }
        }
    }
}
