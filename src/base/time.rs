//! Simulated time, as whole nanoseconds from the first arrival.

use std::borrow::Cow;
use std::fmt;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

/// An instant or a length of simulated time.
pub type Nanos = u64;

pub const MILLISECOND: Nanos = 1_000_000;
pub const SECOND: Nanos = 1_000_000_000;
/// No run goes past this (about 146 years), so adding two times cannot overflow.
pub const END_OF_TIME: Nanos = 1 << 62;

pub fn to_ms(time: Nanos) -> f64 {
    time as f64 / MILLISECOND as f64
}

pub fn to_seconds(time: Nanos) -> f64 {
    time as f64 / SECOND as f64
}

/// Rounds to the nearest nanosecond, within `0..=END_OF_TIME`.
#[inline]
pub fn round_nanos(nanos: f64) -> Nanos {
    ((nanos + 0.5) as i64).clamp(0, END_OF_TIME as i64) as Nanos
}

#[inline]
pub fn from_ms(ms: f64) -> Nanos {
    round_nanos(ms * MILLISECOND as f64)
}

/// A duration as a scenario writes it: `250ms`, `1.5s`, `2m`. It saves without loss.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Duration(pub Nanos);

impl std::str::FromStr for Duration {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parsed = humantime::parse_duration(text.trim()).map_err(|_| {
            format!("{text:?} is not a duration; write it with a unit, like 250ms, 30s or 2m")
        })?;
        match Nanos::try_from(parsed.as_nanos()) {
            Ok(nanos) if nanos < END_OF_TIME / 64 => Ok(Self(nanos)),
            _ => Err(format!("{text:?} is too long; the most is two years")),
        }
    }
}

impl fmt::Display for Duration {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            nanos if nanos % SECOND == 0 => write!(f, "{}s", nanos / SECOND),
            nanos if nanos % MILLISECOND == 0 => write!(f, "{}ms", nanos / MILLISECOND),
            nanos => write!(f, "{nanos}ns"),
        }
    }
}

impl Serialize for Duration {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Duration {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Visitor;
        impl de::Visitor<'_> for Visitor {
            type Value = Duration;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a duration with a unit, like 250ms, 30s or 2m")
            }

            fn visit_str<E: de::Error>(self, text: &str) -> Result<Duration, E> {
                text.parse().map_err(E::custom)
            }

            fn visit_u64<E: de::Error>(self, number: u64) -> Result<Duration, E> {
                self.visit_str(&number.to_string())
            }
        }
        deserializer.deserialize_any(Visitor)
    }
}

impl JsonSchema for Duration {
    fn schema_name() -> Cow<'static, str> {
        "Duration".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "description": "A duration with a unit, like 250ms, 30s or 2m.",
            "anyOf": [{"type": "string"}, {"const": 0}],
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_save_without_loss() {
        for nanos in [0, 1, 250 * MILLISECOND, 30 * SECOND, 42_180_000_001] {
            assert_eq!(Duration(nanos).to_string().parse(), Ok(Duration(nanos)));
        }
    }

    #[test]
    fn a_duration_needs_a_unit() {
        assert_eq!("1.5s".parse(), Ok(Duration(1500 * MILLISECOND)));
        assert!("30".parse::<Duration>().unwrap_err().contains("with a unit"));
    }
}
