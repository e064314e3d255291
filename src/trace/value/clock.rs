//! Reads a trace's timestamps, and settles their unit on the first.

use rust_decimal::Decimal;

use super::date::Dates;
use super::{Notation, scaled};
use crate::base::time::SECOND;
use crate::scenario::{TimeUnit, TraceSettings};
use crate::trace::error::quote;
use crate::trace::summary::TimeStyle;

/// Seconds since 1970 from 2008 to 2039. A timestamp here, in any unit, is taken as a Unix time.
const RECENT: std::ops::Range<u64> = 1_200_000_000..2_200_000_000;

#[derive(Debug)]
pub struct Clock {
    /// Given, or settled by the first number.
    unit: Option<TimeUnit>,
    /// The unit that the format has, where the first number showed another.
    overruled: Option<TimeUnit>,
    is_unix: bool,
    style: Option<TimeStyle>,
    dates: Dates,
}

impl Clock {
    pub fn new(settings: &TraceSettings) -> Self {
        Self {
            unit: settings.time_unit,
            overruled: None,
            is_unix: false,
            style: None,
            dates: Dates::new(settings.date_order),
        }
    }

    pub fn style(&self) -> Option<TimeStyle> {
        self.style
    }

    /// Whether timestamps are in `unit` with nothing in their size to confirm it.
    pub fn is_relative_in(&self, unit: TimeUnit) -> bool {
        self.unit == Some(unit) && !self.is_unix
    }

    /// Nanoseconds on the trace's own clock. `usual` is the unit of the format, if it has one.
    pub fn read(
        &mut self,
        text: &str,
        usual: Option<TimeUnit>,
        notation: &mut Notation,
    ) -> Result<u64, String> {
        if !text.bytes().all(|byte| byte.is_ascii_digit()) && is_date(text) {
            let instant = self.dates.read(text)?;
            self.style.get_or_insert(TimeStyle::Dates);
            return Ok(instant);
        }
        let number = notation.decimal(text)?;
        let unit = self.unit.or_else(|| unix_unit(number)).or(usual).ok_or_else(|| {
            format!(
                "{} has no known unit; set workload.trace.time_unit to s, ms, us or ns",
                quote(text)
            )
        })?;
        let nanos = self.in_unit(text, number, unit)?;
        if self.unit.replace(unit).is_none() {
            self.is_unix = unix_unit(number).is_some();
            self.overruled = usual.filter(|&usual| usual != unit);
        }
        Ok(nanos)
    }

    /// For a field whose name states its unit.
    pub fn read_in(
        &mut self,
        text: &str,
        unit: TimeUnit,
        notation: &mut Notation,
    ) -> Result<u64, String> {
        self.in_unit(text, notation.decimal(text)?, unit)
    }

    fn in_unit(&mut self, text: &str, number: Decimal, unit: TimeUnit) -> Result<u64, String> {
        let style = TimeStyle::Numbers(unit);
        let nanos = scaled(number, unit.digits());
        let nanos = nanos.ok_or_else(|| {
            format!("{} is too large for a time in {}", quote(text), style.describe())
        })?;
        self.style.get_or_insert(style);
        Ok(nanos)
    }

    /// What was assumed.
    pub fn warnings(&self) -> impl Iterator<Item = String> {
        let name = |unit| TimeStyle::Numbers(unit).describe();
        let overruled = self.overruled.zip(self.unit).map(|(usual, unit)| {
            format!(
                "the timestamps look like Unix times in {}, and were read so, though this format \
                 has {}; set workload.trace.time_unit to be sure",
                name(unit),
                name(usual)
            )
        });
        overruled.into_iter().chain(self.dates.warnings())
    }
}

fn is_date(text: &str) -> bool {
    let has_two = |mark| text.bytes().filter(|&byte| byte == mark).count() == 2;
    // `1.234.567` is a number.
    let is_dotted = || has_two(b'.') && text.split('.').nth(1).is_some_and(|month| month.len() < 3);
    text.contains([':', '/']) || has_two(b'-') && !text.starts_with('-') || is_dotted()
}

fn unix_unit(number: Decimal) -> Option<TimeUnit> {
    use TimeUnit::*;
    let is_recent = |unit: &TimeUnit| {
        scaled(number, unit.digits()).is_some_and(|nanos| RECENT.contains(&(nanos / SECOND)))
    };
    [Seconds, Milliseconds, Microseconds, Nanoseconds].into_iter().find(is_recent)
}
