//! Reads a body in little more memory than it already takes.
//!
//! Whatever can be large stays text, a [`RawValue`], and lists are read an item at a time. As a tree
//! of values, 16 MB of JSON can take a gigabyte.

use std::fmt;

use serde::de::{self, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use super::error::ApiError;

/// Clients whose language has one kind of number send `2.0`, and shell scripts `"2"`.
#[derive(Clone, Copy)]
pub struct Whole(pub i64);

/// True or false, in any spelling that vLLM takes. Null is false.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Switch(pub bool);

/// The text of a number, a word or a string.
fn scalar<'a, D: Deserializer<'a>>(from: D) -> Result<&'a str, D::Error> {
    Ok(<&RawValue>::deserialize(from)?.get().trim_matches('"').trim())
}

impl<'a> Deserialize<'a> for Whole {
    fn deserialize<D: Deserializer<'a>>(from: D) -> Result<Self, D::Error> {
        let whole = scalar(from)?.parse().ok().filter(|number: &f64| number.fract() == 0.0);
        let whole = whole.map(|number| Self(number as i64));
        whole.ok_or_else(|| de::Error::custom("expected a whole number"))
    }
}

impl<'a> Deserialize<'a> for Switch {
    fn deserialize<D: Deserializer<'a>>(from: D) -> Result<Self, D::Error> {
        match scalar(from)?.to_ascii_lowercase().as_str() {
            "true" | "t" | "yes" | "y" | "on" | "1" | "1.0" => Ok(Self(true)),
            "false" | "f" | "no" | "n" | "off" | "0" | "0.0" | "null" => Ok(Self(false)),
            _ => Err(de::Error::custom("expected true or false")),
        }
    }
}

pub fn read_body<'a, T: Deserialize<'a>>(bytes: &'a [u8]) -> Result<T, ApiError> {
    if !bytes.trim_ascii_start().starts_with(b"{") {
        return Err(ApiError::malformed(None, "The body must be a JSON object."));
    }
    let not_json = |error| ApiError::malformed(None, format!("The body is not JSON: {error}."));
    let mut reader = serde_json::Deserializer::from_slice(bytes);
    let body = serde_path_to_error::deserialize(&mut reader).map_err(|error| {
        let (param, error) = (format!("{:.200}", error.path().to_string()), error.into_inner());
        if error.is_data() { mistyped(&param, &error) } else { not_json(error) }
    })?;
    reader.end().map_err(not_json)?;
    Ok(body)
}

/// Reads a part of the field `param`.
pub fn read<'a, T: Deserialize<'a>>(raw: &'a RawValue, param: &str) -> Result<T, ApiError> {
    T::deserialize(raw).map_err(|error| mistyped(param, &error))
}

/// Checked first, since serde's error for a string in an object's place holds it whole, escaped.
pub fn read_object<'a, T: Deserialize<'a>>(raw: &'a RawValue, param: &str) -> Result<T, ApiError> {
    if raw.get().starts_with('{') { read(raw, param) } else { Err(expected("an object", param)) }
}

pub fn expected(what: &str, param: &str) -> ApiError {
    ApiError::malformed(Some(param), format!("{param}: expected {what}."))
}

/// The same text however it was spaced and escaped.
pub fn compact(raw: &RawValue, param: &str) -> Result<String, ApiError> {
    let mut reader = serde_json::Deserializer::from_str(raw.get());
    let value = serde_transcode::Transcoder::new(&mut reader);
    serde_json::to_string(&value).map_err(|error| mistyped(param, &error))
}

/// Calls `take` on each item of a list, until it fails.
pub fn for_each<'a>(
    list: &'a RawValue,
    param: &str,
    mut take: impl FnMut(&'a RawValue) -> Result<(), ApiError>,
) -> Result<(), ApiError> {
    if !list.get().starts_with('[') {
        return Err(expected("a list", param));
    }
    let mut refusal = None;
    let goes_on = |item| take(item).map_err(|error| refusal = Some(error)).is_ok();
    let read = list.deserialize_seq(Items(goes_on));
    read.map_err(|error| refusal.unwrap_or_else(|| mistyped(param, &error)))
}

struct Items<F>(F);

impl<'a, F: FnMut(&'a RawValue) -> bool> Visitor<'a> for Items<F> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a list")
    }

    fn visit_seq<A: SeqAccess<'a>>(mut self, mut items: A) -> Result<(), A::Error> {
        while let Some(item) = items.next_element()? {
            if !(self.0)(item) {
                return Err(de::Error::custom("an item was refused"));
            }
        }
        Ok(())
    }
}

/// The string or number that an object has under `key`.
pub fn word_at(object: &[u8], key: &str) -> Option<String> {
    // Few bodies have it, and this spares the rest a second reading.
    memchr::memmem::find(object, key.as_bytes())?;
    let raw = serde_json::Deserializer::from_slice(object).deserialize_map(Field(key)).ok()??;
    let number = || serde_json::Number::deserialize(raw).map(|number| number.to_string());
    String::deserialize(raw).or_else(|_| number()).ok()
}

struct Field<'k>(&'k str);

impl<'a> Visitor<'a> for Field<'_> {
    type Value = Option<&'a RawValue>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'a>>(self, mut fields: A) -> Result<Self::Value, A::Error> {
        let mut found = None;
        while let Some((key, value)) = fields.next_entry::<String, _>()? {
            if key == self.0 {
                found = Some(value);
            }
        }
        Ok(found)
    }
}

/// The error's line and column are left out, as they may count from the start of a part.
fn mistyped(param: &str, error: &serde_json::Error) -> ApiError {
    let why = error.to_string();
    let why = why.rsplit_once(" at line ").map_or(&why[..], |(why, _)| why);
    ApiError::malformed(Some(param), format!("{param}: {why:.300}."))
}
