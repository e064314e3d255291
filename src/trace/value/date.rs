//! Dates with times, as logs and spreadsheets write them. One with no offset is taken as UTC.

use time::{Date, Month};

use super::number::Decimal;
use crate::base::time::SECOND;
use crate::scenario::DateOrder;
use crate::trace::error::quote;

const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];
const UNIX_EPOCH_JULIAN_DAY: i32 = 2_440_588;

#[derive(Debug, Default)]
pub struct Dates {
    order: Option<DateOrder>,
    /// The date read last, and its days since 1970. Most rows repeat it.
    last: Option<(String, i64)>,
    /// `last` reads two ways, which is harmless for as long as no other date turns up.
    is_doubtful: bool,
    has_offsets: bool,
    has_local_times: bool,
}

impl Dates {
    pub fn new(order: Option<DateOrder>) -> Self {
        Self { order, ..Self::default() }
    }

    pub fn mixes_offsets_and_local_times(&self) -> bool {
        self.has_offsets && self.has_local_times
    }

    /// Nanoseconds since 1970.
    pub fn read(&mut self, text: &str) -> Result<u64, String> {
        let unreadable = || {
            format!(
                "{} is not a time; write a number, or a date like 2024-03-05 10:00:00.5",
                quote(text)
            )
        };
        let (date, time) = split(text);
        let days = match &self.last {
            Some((last, days)) if last == date => *days,
            _ => self.read_new_date(date)?.ok_or_else(unreadable)?,
        };
        let (nanos, offset_minutes) = time_of_day(time).ok_or_else(unreadable)?;
        self.has_offsets |= offset_minutes.is_some();
        self.has_local_times |= offset_minutes.is_none();
        let seconds = days * 86_400 - offset_minutes.unwrap_or(0) * 60;
        let instant = i128::from(seconds) * i128::from(SECOND) + i128::from(nanos);
        instant.try_into().map_err(|_| format!("{} is before 1970 or too far ahead", quote(text)))
    }

    fn read_new_date(&mut self, date: &str) -> Result<Option<i64>, String> {
        let Some(readings) = readings(date) else { return Ok(None) };
        let (days, is_doubtful) = match (readings, self.order) {
            (Readings::One(days), _) => (days, false),
            (Readings::Two { day_first, .. }, Some(DateOrder::DayFirst)) => (day_first, false),
            (Readings::Two { month_first, .. }, Some(DateOrder::MonthFirst)) => {
                (month_first, false)
            }
            (Readings::Two { day_first, month_first }, None) => {
                self.order = match (day_first, month_first) {
                    (Some(_), None) => Some(DateOrder::DayFirst),
                    (None, Some(_)) => Some(DateOrder::MonthFirst),
                    _ => None,
                };
                (day_first.or(month_first), self.order.is_none() && day_first != month_first)
            }
        };
        let Some(days) = days else { return Ok(None) };
        if let Some((last, _)) = self.last.as_ref().filter(|_| is_doubtful || self.is_doubtful) {
            return Err(format!(
                "{} is ambiguous; set workload.trace.date_order to day_first or month_first",
                quote(if is_doubtful { date } else { last })
            ));
        }
        self.is_doubtful = is_doubtful;
        self.last = Some((date.to_owned(), days));
        Ok(Some(days))
    }
}

/// The date, and the time of day, which starts with the hours before the first colon.
fn split(text: &str) -> (&str, &str) {
    let Some(colon) = text.find(':') else { return (text, "0:00") };
    let hours = text[..colon].trim_end_matches(|c: char| c.is_ascii_digit()).len();
    (text[..hours].trim_end_matches(['T', 't', ' ', ',', '_']), &text[hours..])
}

/// Days since 1970, where the date exists.
#[derive(Clone, Copy)]
enum Readings {
    One(Option<i64>),
    Two { day_first: Option<i64>, month_first: Option<i64> },
}

fn readings(date: &str) -> Option<Readings> {
    let parts: Vec<_> =
        date.split(['-', '/', '.', ' ', ',']).filter(|part| !part.is_empty()).take(4).collect();
    let [first, second, third] = parts[..] else { return None };
    Some(if first.len() == 4 && month_by_name(first).is_none() {
        Readings::One(days(first, second, third))
    } else if month_by_name(first).is_some() {
        Readings::One(days(third, first, second))
    } else if month_by_name(second).is_some() || date.contains('.') {
        Readings::One(days(third, second, first))
    } else {
        Readings::Two {
            day_first: days(third, second, first),
            month_first: days(third, first, second),
        }
    })
}

fn month_by_name(name: &str) -> Option<u8> {
    let name = name.to_lowercase();
    (1..)
        .zip(MONTHS)
        .find(|(_, month)| name.len() >= 3 && month.starts_with(&name))
        .map(|(number, _)| number)
}

fn days(year: &str, month: &str, day: &str) -> Option<i64> {
    let year = year.parse::<u16>().ok()? + if year.len() == 2 { 2000 } else { 0 };
    let month = Month::try_from(month.parse().ok().or_else(|| month_by_name(month))?).ok()?;
    let date = Date::from_calendar_date(year.into(), month, day.parse().ok()?).ok()?;
    Some((date.to_julian_day() - UNIX_EPOCH_JULIAN_DAY).into())
}

/// Nanoseconds since midnight, and the offset from UTC in minutes.
fn time_of_day(text: &str) -> Option<(u64, Option<i64>)> {
    let is_clock = |c: char| c.is_ascii_digit() || c == ':' || c == '.' || c == ',';
    let (clock, suffix) = text.split_at(text.find(|c| !is_clock(c)).unwrap_or(text.len()));
    let mut parts = clock.splitn(3, ':');
    let hours: u8 = parts.next()?.parse().ok()?;
    let minutes: u8 = parts.next()?.parse().ok()?;
    let nanos = match parts.next().unwrap_or("0") {
        seconds if seconds.contains(',') => Decimal::parse(&seconds.replace(',', ".")),
        seconds => Decimal::parse(seconds),
    };
    let nanos = nanos?.shifted(9)?;
    let suffix = suffix.trim();
    let (hours, zone) = match suffix.split_at_checked(2) {
        Some(("AM" | "am", zone)) if hours <= 12 => (hours % 12, zone.trim()),
        Some(("PM" | "pm", zone)) if hours <= 12 => (hours % 12 + 12, zone.trim()),
        _ => (hours, suffix),
    };
    let offset = if zone.is_empty() { None } else { Some(offset_minutes(zone)?) };
    let is_valid = hours < 24 && minutes < 60 && nanos < 61 * SECOND;
    is_valid.then(|| ((u64::from(hours) * 60 + u64::from(minutes)) * 60 * SECOND + nanos, offset))
}

fn offset_minutes(zone: &str) -> Option<i64> {
    let zone =
        zone.trim_end_matches("UTC").trim_start_matches("UTC").trim_start_matches("GMT").trim();
    if matches!(zone, "" | "Z" | "z") {
        return Some(0);
    }
    let size = zone.strip_prefix(['+', '-'])?;
    let (hours, minutes) = size
        .split_once(':')
        .or(size.split_at_checked(2).filter(|_| size.len() == 4))
        .unwrap_or((size, "0"));
    let (hours, minutes): (u8, u8) = (hours.parse().ok()?, minutes.parse().ok()?);
    let sign = if zone.starts_with('-') { -1 } else { 1 };
    (hours < 24 && minutes < 60).then(|| sign * (i64::from(hours) * 60 + i64::from(minutes)))
}
