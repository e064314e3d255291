//! Tree to typed value, with errors that name the key and the likely spelling.

use std::fmt::Display;
use std::ops::RangeInclusive;

use serde::de::value::{MapAccessDeserializer, StrDeserializer};
use serde::de::{self, DeserializeOwned, DeserializeSeed, Expected, Unexpected, Visitor};

use super::scalar::{Number, truth};
use super::{Node, Value};
use crate::base::text::{count, nearest, parse_count, truncate};
use crate::input::keys;
use crate::scenario::{COMMA_IN_BRACES, Invalid};

pub fn decode<T: DeserializeOwned>(node: &Node) -> Result<T, Invalid> {
    T::deserialize(node).map_err(|mut error| {
        error.path.reverse();
        Invalid::new(error.path.join("."), error.message)
    })
}

#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    /// Innermost first: each section adds its name as the error passes out through it.
    path: Vec<String>,
    message: String,
}

type Decoded<T> = Result<T, Error>;

impl Error {
    fn within(mut self, name: impl Display) -> Self {
        self.path.push(truncate(&name.to_string(), 60).into());
        self
    }
}

impl de::Error for Error {
    fn custom<T: Display>(message: T) -> Self {
        Self { path: Vec::new(), message: truncate(&message.to_string(), 800).into() }
    }

    fn invalid_type(found: Unexpected, expected: &dyn Expected) -> Self {
        Self::custom(format_args!("expected {expected}, found {found}"))
    }

    fn unknown_field(key: &str, known: &'static [&'static str]) -> Self {
        // Dynamo's old name for the prefill's weight looks more like another key.
        let meant = if key.ends_with("overlap_score_weight") { "prefill_load_scale" } else { key };
        let likely = nearest(meant, known.iter().copied()).map(str::to_owned);
        let advice = match likely.or_else(|| keys::home_of(meant)) {
            _ if key.len() == 3 && key.parse::<u16>().is_ok() => COMMA_IN_BRACES.into(),
            _ if key == "disable_overlap_schedule" => "write `async_scheduling: false`".into(),
            _ if key == "disable_radix_cache" => "write `enable_prefix_caching: false`".into(),
            Some(_) if key.contains('.') => "write each part of a dotted key as a section".into(),
            Some(likely) => format!("did you mean `{likely}`?"),
            None if known.is_empty() => "there are no other keys here".into(),
            None => format!("the keys here are {}", known.join(", ")),
        };
        Self::custom(format_args!("unknown key; {advice}")).within(key)
    }

    fn unknown_variant(word: &str, known: &'static [&'static str]) -> Self {
        let (word, choices) = (truncate(word, 40), known.join(", "));
        let likely = nearest(&word, known.iter().copied());
        let advice = likely.map(|likely| format!("; did you mean `{likely}`?")).unwrap_or_default();
        Self::custom(format_args!("`{word}` is not one of {choices}{advice}"))
    }

    fn missing_field(key: &'static str) -> Self {
        Self::custom("this key is required").within(key)
    }

    fn duplicate_field(key: &'static str) -> Self {
        Self::custom("given twice, under two of its names").within(key)
    }
}

impl Node {
    fn text(&self) -> Option<&str> {
        match &self.value {
            Value::Plain(text) | Value::Quoted(text) => Some(text),
            _ => None,
        }
    }

    fn mismatch(&self, expected: impl Display) -> Error {
        let found = match &self.value {
            Value::Null => "nothing".into(),
            Value::Plain(text) | Value::Quoted(text) => format!("`{}`", truncate(text, 40)),
            Value::List(_) => "a list".into(),
            Value::Map(_) => "a section".into(),
        };
        de::Error::custom(format_args!("expected {expected}, found {found}"))
    }

    fn number(&self) -> Option<Number> {
        let text = self.text()?;
        Number::parse(text).or_else(|| Some(Number::Whole(parse_count(text)?.into())))
    }

    fn whole<T: TryFrom<i128>>(&self, range: RangeInclusive<i128>) -> Decoded<T> {
        let whole = self.number().and_then(Number::whole);
        let whole = whole.ok_or_else(|| self.mismatch("a whole number"))?;
        T::try_from(whole).map_err(|_| match *range.start() {
            least if whole < least => {
                self.mismatch(format_args!("a number that is not below {least}"))
            }
            _ => self.mismatch(format_args!("at most {}", count(*range.end() as u64))),
        })
    }

    fn real(&self) -> Decoded<f64> {
        // `1,500` may be one and a half, and `5m` minutes or thousandths.
        let is_clear =
            |text: &str| Number::parse(text).is_some() || text.ends_with(['k', 'K', 'M']);
        match self.number().filter(|_| self.text().is_some_and(is_clear)).map(Number::real) {
            Some(real) if real.is_finite() => Ok(real),
            Some(_) => Err(self.mismatch("a finite number")),
            None => Err(self.mismatch("a number")),
        }
    }

    /// A plain scalar for a type that takes several kinds of value.
    fn visit_plain<'de, V: Visitor<'de>>(&self, text: &str, visitor: V) -> Decoded<V::Value> {
        match (Number::parse(text), text) {
            // An id such as 007 keeps its spelling.
            (Some(Number::Whole(1..)), _) if text.starts_with("00") => visitor.visit_str(text),
            (Some(Number::Whole(whole)), _) => match (u64::try_from(whole), i64::try_from(whole)) {
                (Ok(whole), _) => visitor.visit_u64(whole),
                (_, Ok(whole)) => visitor.visit_i64(whole),
                _ => visitor.visit_str(text),
            },
            (Some(Number::Real(_)), _) => visitor.visit_f64(self.real()?),
            (None, "true" | "True" | "TRUE") => visitor.visit_bool(true),
            (None, "false" | "False" | "FALSE") => visitor.visit_bool(false),
            (None, _) => visitor.visit_str(text),
        }
    }

    /// The entries of a section. One of `optional` with no value counts as left out.
    fn entries(&self, optional: &[&str]) -> Decoded<Children<'_>> {
        let entries = match &self.value {
            Value::Map(entries) => entries.as_slice(),
            Value::Null => &[],
            _ => return Err(self.mismatch("a section of `key: value` pairs")),
        };
        let given = entries.iter().map(|(key, node)| (&**key, node));
        let given = given
            .filter(|(key, node)| !(matches!(node.value, Value::Null) && optional.contains(key)));
        Ok(Children { rest: given.collect::<Vec<_>>().into_iter(), current: None })
    }
}

macro_rules! whole_numbers {
    ($($method:ident $visit:ident $type:ty),+) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Decoded<V::Value> {
            visitor.$visit(self.whole(<$type>::MIN.into()..=<$type>::MAX.into())?)
        }
    )+};
}

impl<'de> de::Deserializer<'de> for &Node {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Decoded<V::Value> {
        match &self.value {
            Value::Null => visitor.visit_unit(),
            Value::Plain(text) => self.visit_plain(text, visitor),
            Value::Quoted(text) => visitor.visit_str(text),
            Value::List(_) => self.deserialize_seq(visitor),
            Value::Map(_) => self.deserialize_map(visitor),
        }
    }

    whole_numbers!(
        deserialize_u8 visit_u8 u8, deserialize_u16 visit_u16 u16, deserialize_u32 visit_u32 u32,
        deserialize_u64 visit_u64 u64, deserialize_i32 visit_i32 i32, deserialize_i64 visit_i64 i64
    );

    fn deserialize_f64<V: Visitor<'de>>(self, visitor: V) -> Decoded<V::Value> {
        visitor.visit_f64(self.real()?)
    }

    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Decoded<V::Value> {
        visitor
            .visit_bool(self.text().and_then(truth).ok_or_else(|| self.mismatch("true or false"))?)
    }

    fn deserialize_str<V: Visitor<'de>>(self, visitor: V) -> Decoded<V::Value> {
        visitor.visit_str(self.text().ok_or_else(|| self.mismatch("text"))?)
    }

    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Decoded<V::Value> {
        self.deserialize_str(visitor)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Decoded<V::Value> {
        match self.value {
            Value::Null => visitor.visit_none(),
            _ => visitor.visit_some(self),
        }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: &str, visitor: V) -> Decoded<V::Value> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Decoded<V::Value> {
        match &self.value {
            Value::List(items) => visitor.visit_seq(Items(items.iter().enumerate())),
            _ => Err(self.mismatch("a list, like [a, b]")),
        }
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Decoded<V::Value> {
        visitor.visit_map(self.entries(&[])?)
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Decoded<V::Value> {
        visitor.visit_map(self.entries(fields)?)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Decoded<V::Value> {
        match (&self.value, self.text()) {
            (_, Some(word)) => {
                // `vLLM`, `FP8` and `round-robin` can each mean only one thing.
                let plain = word.to_lowercase().replace('-', "_");
                let known = variants.iter().copied().find(|variant| *variant == plain);
                visitor.visit_enum(StrDeserializer::new(known.unwrap_or(word)))
            }
            (Value::Map(entries), _) if entries.len() == 1 => {
                visitor.visit_enum(MapAccessDeserializer::new(self.entries(&[])?))
            }
            _ => Err(self.mismatch(format_args!("one of {}", variants.join(", ")))),
        }
    }

    serde::forward_to_deserialize_any! {
        i8 i16 f32 char bytes byte_buf unit unit_struct tuple tuple_struct identifier ignored_any
    }
}

struct Items<'a>(std::iter::Enumerate<std::slice::Iter<'a, Node>>);

impl<'de> de::SeqAccess<'de> for Items<'_> {
    type Error = Error;

    fn next_element_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Decoded<Option<S::Value>> {
        let Some((position, item)) = self.0.next() else { return Ok(None) };
        seed.deserialize(item).map(Some).map_err(|error| error.within(position))
    }
}

struct Children<'a> {
    rest: std::vec::IntoIter<(&'a str, &'a Node)>,
    current: Option<(&'a str, &'a Node)>,
}

impl<'de> de::MapAccess<'de> for Children<'_> {
    type Error = Error;

    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Decoded<Option<S::Value>> {
        self.current = self.rest.next();
        self.current.map(|(key, _)| seed.deserialize(StrDeserializer::new(key))).transpose()
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Decoded<S::Value> {
        let (key, node) = self.current.ok_or_else(|| de::Error::custom("a value with no key"))?;
        seed.deserialize(node).map_err(|error| error.within(key))
    }
}
