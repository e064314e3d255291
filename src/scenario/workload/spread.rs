//! Quantities that are either fixed (`512`, `2s`) or drawn at random (`{mean: 512, stddev: 100}`).

use std::fmt;
use std::marker::PhantomData;

use schemars::JsonSchema;
use serde::de::{self, IntoDeserializer, value::MapAccessDeserializer};
use serde::{Deserialize, Deserializer, Serialize};

use crate::base::text::parse_count;
use crate::base::time::Duration;

/// A count of tokens, turns or requests.
pub type Amount = Quantity<u32, f64>;
/// A wait.
pub type Pause = Quantity<Duration, Duration>;

/// A fixed value, or how to draw one.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(untagged)]
pub enum Quantity<F, T> {
    /// Always this.
    Fixed(F),
    /// Drawn afresh each time.
    Drawn(Spread<T>),
}

/// A random value: `{mean, stddev}` is normal, `{mean}` exponential and `{min, max}` uniform.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Spread<T> {
    /// Default: told by the keys given.
    pub distribution: Option<Distribution>,
    /// The mean, before `min` and `max` apply.
    pub mean: Option<T>,
    /// normal, lognormal: the standard deviation of the value itself.
    pub stddev: Option<T>,
    /// Smaller draws are raised to this.
    pub min: Option<T>,
    /// Larger draws are lowered to this.
    pub max: Option<T>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Distribution {
    /// A bell curve, from `mean` and `stddev`.
    Normal,
    /// A long tail, as real lengths have, from `mean` and `stddev`.
    Lognormal,
    /// From `mean`.
    Exponential,
    /// Evenly from `min` to `max`.
    Uniform,
}

impl<T> Spread<T> {
    pub fn distribution(&self) -> Distribution {
        self.distribution.unwrap_or(match (&self.mean, &self.stddev) {
            (_, Some(_)) => Distribution::Normal,
            (Some(_), None) => Distribution::Exponential,
            (None, None) => Distribution::Uniform,
        })
    }
}

impl Pause {
    /// The same, counted in nanoseconds.
    pub fn in_nanos(self) -> Quantity<f64, f64> {
        let nanos = |duration: Duration| duration.0 as f64;
        match self {
            Self::Fixed(duration) => Quantity::Fixed(nanos(duration)),
            Self::Drawn(spread) => Quantity::Drawn(Spread {
                distribution: spread.distribution,
                mean: spread.mean.map(nanos),
                stddev: spread.stddev.map(nanos),
                min: spread.min.map(nanos),
                max: spread.max.map(nanos),
            }),
        }
    }
}

// Not derived: an untagged enum would hide which key of a spread is wrong.
impl<'de, F: Deserialize<'de>, T: Deserialize<'de>> Deserialize<'de> for Quantity<F, T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(QuantityVisitor(PhantomData))
    }
}

struct QuantityVisitor<F, T>(PhantomData<(F, T)>);

impl<'de, F: Deserialize<'de>, T: Deserialize<'de>> de::Visitor<'de> for QuantityVisitor<F, T> {
    type Value = Quantity<F, T>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a fixed value, or a spread like {mean: ..., stddev: ...}")
    }

    fn visit_u64<E: de::Error>(self, number: u64) -> Result<Self::Value, E> {
        F::deserialize(number.into_deserializer()).map(Quantity::Fixed)
    }

    fn visit_i64<E: de::Error>(self, number: i64) -> Result<Self::Value, E> {
        match u64::try_from(number) {
            Ok(number) => self.visit_u64(number),
            Err(_) => Err(E::custom(format!("{number} is negative"))),
        }
    }

    fn visit_f64<E: de::Error>(self, number: f64) -> Result<Self::Value, E> {
        if number.fract() == 0.0 {
            return self.visit_i64(number as i64);
        }
        F::deserialize(number.into_deserializer()).map(Quantity::Fixed)
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Self::Value, E> {
        // `5m` is minutes where a duration is wanted, and millions elsewhere.
        let as_written = F::deserialize(text.into_deserializer()).map(Quantity::Fixed);
        as_written.or_else(|error| self.visit_u64(parse_count(text).ok_or(error)?))
    }

    fn visit_map<A: de::MapAccess<'de>>(self, map: A) -> Result<Self::Value, A::Error> {
        Spread::deserialize(MapAccessDeserializer::new(map)).map(Quantity::Drawn)
    }
}
